"""`Polytope.from_cobra` gives the set that the model's solver optimises over."""

import itertools
import math

import cobra
import numpy as np
import pytest
from cobra.flux_analysis.parsimonious import add_pfba
from cobra.util import fix_objective_as_constraint
from scipy.optimize import linprog

import convexmeasure as cm

from_cobra = cm.Polytope.from_cobra


def network(bounds, balances=(), solver="glpk"):
    model = cobra.Model()
    model.solver = solver
    reactions = [cobra.Reaction(f"v{j}", "", "", *ends) for j, ends in enumerate(bounds, 1)]
    for index, row in enumerate(balances):
        pool = cobra.Metabolite(f"pool{index}")
        for reaction, coefficient in zip(reactions, row, strict=True):
            reaction.add_metabolites({pool: coefficient})
    model.add_reactions(reactions)
    return model


def constrain(model, on_forward, on_reverse, **limits):
    terms = zip(model.reactions, on_forward, on_reverse, strict=True)
    total = sum(float(a) * r.forward_variable + float(b) * r.reverse_variable for r, a, b in terms)
    model.add_cons_vars(model.problem.Constraint(total, **limits))


def assert_volume(body, expected, **options):
    found = cm.volume(body, rng=0, **options)
    assert found.log_stderr < 0.03
    assert abs(found.log_value - math.log(expected)) <= 4.5 * found.log_stderr + 1e-9


@pytest.fixture(params=["glpk", "scipy"])
def split(request):
    return network([(0, 10), (0, 1000), (0, 1000)], [[1, -1, -1]], request.param)


def test_edited_coefficients(split):
    v2 = split.reactions.v2
    split.constraints.pool0.set_linear_coefficients({v2.forward_variable: -2})
    body = from_cobra(split)
    assert body.A_eq.tolist() == [[1, -2, -1]]
    assert_volume(body, 25 * math.sqrt(6))


def test_edited_limits_and_removed_rows():
    model = network([(0, 10), (0, 2), (0, 3)], [[1, -1, -1]])
    model.constraints.pool0.ub = 4
    model.reactions.v3.forward_variable.ub = 1
    assert_volume(from_cobra(model), 8)
    model.remove_cons_vars(model.constraints.pool0)
    assert_volume(from_cobra(model), 20)


def test_a_balance_that_was_replaced_under_its_name():
    model = network([(0, 1), (0, 1)], [[1, -1]])
    model.remove_cons_vars(model.constraints.pool0)
    model.solver.update()
    constrain(model, [1, 1], [-1, -1], ub=1, name="pool0")
    assert_volume(from_cobra(model), 0.5)


def test_extra_rows_and_variables():
    model = network([(0, 10), (0, 1000), (-5, 1000)], [[1, -1, -1]])
    _, v2, v3 = model.reactions
    leak = model.problem.Variable("leak", lb=2, ub=2)
    model.add_cons_vars([leak, model.problem.Variable("idle")])
    model.add_cons_vars(model.problem.Constraint(v2.forward_variable, lb=4, name="least"))
    model.add_cons_vars(model.problem.Constraint(2 * v3.flux_expression + 1, ub=7, name="most"))
    model.constraints.pool0.set_linear_coefficients({leak: -1})
    body = from_cobra(model)
    assert (body.A.tolist(), body.b.tolist()) == ([[0, 0, 2], [0, -1, 0]], [6, -4])
    assert (body.A_eq.tolist(), body.b_eq.tolist()) == ([[1, -1, -1]], [2])
    assert body._form.constraints.row_names == ("most", "least")
    leak.ub = 3
    with pytest.raises(ValueError, match="'leak', which is no flux"):
        from_cobra(model)
    leak.type = "integer"
    with pytest.raises(ValueError, match="'leak' must be integer"):
        from_cobra(model)


@pytest.mark.parametrize(
    ("on_forward", "on_reverse", "limits", "area"),
    [
        ([1, 0], [0, 0], {"ub": 2}, 7 * 10),
        ([1, 0], [0, 0], {"lb": 0, "ub": 0}, 5 * 10),
        ([0, 0], [-1, 0], {"lb": -1}, 6 * 10),
        ([1, 1], [1, 1], {"lb": 0, "ub": 3}, 18),
        ([1, 1], [0, 0], {"ub": 2}, 49 - 2),
    ],
)
def test_upper_limits_on_the_halves_of_fluxes(on_forward, on_reverse, limits, area):
    model = network([(-5, 5)] * 2)
    constrain(model, on_forward, on_reverse, **limits)
    body = from_cobra(model)
    assert isinstance(body, cm.Polytope)
    assert_volume(body, area)


@pytest.mark.parametrize(
    ("on_forward", "on_reverse", "limits"),
    [
        ([1, 1], [1, 1], {"lb": 1}),
        ([1, 1], [1, 1], {"lb": 3, "ub": 3}),
        ([1, -1], [1, -1], {"ub": 0}),
    ],
)
def test_limits_that_are_not_convex(on_forward, on_reverse, limits):
    model = network([(-5, 5)] * 2)
    constrain(model, on_forward, on_reverse, **limits)
    with pytest.raises(ValueError, match="not convex in the net flux of the reversible reaction"):
        from_cobra(model)


def test_total_flux_with_too_many_facets_to_list():
    # Ten weighted fluxes of either sign and two of one sign: a quarter of a cross-polytope.
    model = network([(-9, 9)] * 10 + [(0, 9), (-9, 0)])
    weights = np.linspace(1, 3, 12)
    constrain(model, weights, weights, ub=2)
    body = from_cobra(model)
    assert_volume(body, 2**10 * 2**12 / math.factorial(12) / weights.prod())
    points = cm.sample(body, 2000, rng=0).points
    assert body.contains(points).all()
    assert body.contains(np.eye(12)[0] * 2)
    # The gauge to the power of the dimension is uniform.
    shares = (np.abs(points) @ weights / 2) ** 12
    assert shares.max() <= 1
    assert shares.mean() == pytest.approx(0.5, abs=4.5 / math.sqrt(12 * 1000))


@pytest.mark.parametrize("seed", range(12))
def test_membership_agrees_with_the_split_program(seed):
    rng = np.random.default_rng(seed)
    count = (4, 14)[seed % 2]
    model = network(
        [[(-2, 3), (0, 2), (-3, -1)][k] for k in rng.choice(3, count, p=[0.8, 0.1, 0.1])]
    )
    first = model.reactions[0]
    first.bounds = (-2, 3)
    first.forward_variable.lb = 0.5
    halves = [[r.forward_variable for r in model.reactions]]
    halves.append([r.reverse_variable for r in model.reactions])
    bounds = np.array([(half.lb, half.ub) for half in itertools.chain(*halves)])
    points = rng.uniform(bounds[:count, 0] - bounds[count:, 1], bounds[:count, 1], (30, count))
    points = np.minimum(points, bounds[:count, 1] - bounds[count:, 0])
    on_forward = rng.normal(size=(2, count))
    on_reverse = rng.exponential(size=(2, count)) - on_forward
    typical = np.maximum(points, 0) @ on_forward.T + np.maximum(-points, 0) @ on_reverse.T
    limits = np.quantile(typical, 0.75, axis=0)
    constrain(model, on_forward[0], on_reverse[0], ub=limits[0])
    constrain(model, -on_forward[1], -on_reverse[1], lb=-limits[1])

    rows, net = np.hstack([on_forward, on_reverse]), np.hstack([np.eye(count), -np.eye(count)])
    expected = [linprog(0 * net[0], rows, limits, net, v, bounds).status == 0 for v in points]
    assert 0 < sum(expected) < len(expected)
    assert from_cobra(model).contains(points).tolist() == expected


@pytest.mark.parametrize(("share", "dim"), [(0.9, -1), (1, 0), (1.05, 24)])
def test_total_flux_about_its_least(share, dim):
    model = cobra.io.load_model("textbook")
    add_pfba(model, fraction_of_optimum=0.9)
    least = model.slim_optimize()
    fix_objective_as_constraint(model, fraction=share)
    body = from_cobra(model)
    assert body.dim == dim
    if dim >= 0:
        points = cm.sample(body, 100, rng=0).points
        assert body.contains(points).all()
        totals = np.abs(points).sum(axis=1) / least
        assert 1 - 1e-9 < totals.min() <= totals.max() < share + 1e-9


def test_the_least_total_flux_of_parallel_routes_is_a_simplex():
    model = network([(1, 1)] + [(-5, 5)] * 10, [[1] + [-1] * 10])
    constrain(model, [1] * 11, [1] * 11, ub=2)
    assert_volume(from_cobra(model), math.sqrt(10) / math.factorial(9), measure="hull")

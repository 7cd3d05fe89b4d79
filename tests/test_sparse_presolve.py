"""The sparse presolve keeps the guarantees of the dense one."""

import math

import numpy as np
import pytest
from checks import assert_agrees
from scipy import sparse

import convexmeasure as cm
from benches.cases import networks
from convexmeasure._bodies.presolve import presolve
from convexmeasure._runtime.call import Call

GROWTH = "BIOMASS_Ec_iJO1366_core_53p95M"
OPTIMUM = 0.9823718127269799


@pytest.fixture(autouse=True)
def no_dense_presolve(monkeypatch):
    def refuse(*_):
        raise AssertionError("the dense presolve ran")

    monkeypatch.setattr("convexmeasure._bodies.body.locate", refuse)


def chain(n, **bounds):
    steps = sparse.eye_array(n - 1, n) - sparse.eye_array(n - 1, n, k=1)
    return cm.Polytope(steps, np.zeros(n - 1), names=[f"x{j}" for j in range(n)], **bounds)


def random_network(rng):
    """Flows with dead ends, copied rows, fixed arcs and inequalities, in wild units."""
    nodes, arcs = 50, int(rng.integers(100, 140))
    unit = sparse.eye_array(nodes, format="csc")
    ends = rng.integers(nodes, size=(2, arcs))
    balances = (unit[:, ends[0]] - unit[:, ends[1]]).tocsr()
    rows = sparse.vstack([balances, 0.1 * balances[:5] + 0.7 * balances[5:10]])
    lower = rng.choice([0.0, -3.0], arcs, p=[0.85, 0.15])
    upper = rng.choice([0.0, 1.0, 1000.0], arcs, p=[0.05, 0.35, 0.6])
    caps = sparse.random_array((6, arcs), density=0.03, rng=rng)
    units = 10.0 ** rng.uniform(-8, 8, arcs)
    scaled = sparse.diags_array(10.0 ** rng.uniform(-8, 8, 55)) @ rows / units
    limits = rng.choice([0.0, 1.0], 6, p=[0.2, 0.8])
    bounds = {"lower": lower * units, "upper": upper * units}
    return cm.Polytope(caps / units, limits, A_eq=scaled, b_eq=np.zeros(55), **bounds)


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_have_the_hull_that_the_dense_presolve_finds(seed):
    body = random_network(np.random.default_rng(seed))
    dense = presolve(body._form.constraints, Call())
    found = body._sparse_problem(Call())
    assert (found.dim, found.declared_dim) == (dense.dim, dense.declared_dim)
    points = cm.sample(body, 32, walk="tableau", rng=0).points
    assert body.contains(points).all()
    assert np.array_equal(np.ptp(points, axis=0) > 0, dense.basis.any(axis=1))


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 1e100])
def test_units_do_not_matter(unit):
    given, log_volume = networks.tree_order(120)
    units = unit * 10.0 ** np.random.default_rng(0).uniform(-6, 6, 120)
    body = cm.Polytope(given["A"] / units, given["b"], lower=0, upper=units)
    assert_agrees(cm.volume(body, rng=0), log_volume + np.log(units).sum(), 0.03)


@pytest.mark.parametrize("width", [1e-3, 1e-9])
def test_thin_is_not_flat(width):
    body = chain(100, lower=1, upper=1 + width)
    exact = 100 * math.log((1 + width) - 1) - math.lgamma(101)
    assert body.dim == 100
    assert_agrees(cm.volume(body, rng=0), exact, 0.03)


@pytest.mark.parametrize(("excess", "dim"), [(0, 50), (1e-13, 50), (-1e-13, 50), (-1e-8, 582)])
def test_the_face_at_optimal_growth(flux_space, excess, dim):
    body = flux_space("iJO1366").with_bounds({GROWTH: (OPTIMUM * (1 + excess), None)})
    assert body.dim == dim
    samples = cm.sample(body, 64, rng=0)
    assert samples.converged and body.contains(samples.points).all()


def test_growth_beyond_the_optimum_is_refused(flux_space):
    body = flux_space("iJO1366").with_bounds({GROWTH: (OPTIMUM * (1 + 1e-8), None)})
    with pytest.raises(cm.EmptyBodyError, match=GROWTH):
        cm.sample(body, 10)


def test_refusals_name_the_rows():
    with pytest.raises(cm.EmptyBodyError, match=r"row 3 of A.*lower bound 0.6 of variable 'x3'"):
        cm.sample(chain(100, lower=0, upper=1).with_bounds({"x3": (0.6, 1), "x4": (0, 0.5)}), 1)
    pinched = chain(100, lower=0, upper=1).with_bounds({"x3": (0.5, 1), "x4": (0, 0.5)})
    with pytest.raises(cm.FlatBodyError, match=r"98 dimensions.*with 100.*row 3 of A"):
        cm.volume(pinched)
    open_ended = chain(100, lower=0, upper=1).with_bounds({"x99": (0, None)})
    assert open_ended.dim == 100
    with pytest.raises(cm.UnboundedBodyError, match="'x99' has no upper limit"):
        cm.volume(open_ended)
    given = networks.birkhoff(10).constraints
    with pytest.raises(cm.EmptyBodyError, match="of A_eq"):
        cm.sample(cm.Polytope(**given | {"b_eq": np.r_[1.001, np.ones(19)]}), 1)


def test_a_far_end_is_not_an_open_one():
    n = 100
    # Each pair lies in a turned square, and one of those is far longer than it is wide.
    turned = sparse.kron(sparse.eye_array(n // 2), np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]))
    body = cm.Polytope(turned, np.r_[1e11, np.ones(2 * n - 1)])
    assert body._sparse_problem(Call()).infinite_cause is None


def test_a_variable_that_is_in_every_row_fills_nothing():
    n = 20_000
    below_the_first = sparse.hstack([-np.ones((n, 1)), sparse.eye_array(n)])
    assert cm.Polytope(below_the_first, np.zeros(n), lower=0, upper=1).dim == n + 1


def test_a_variable_that_a_row_pins_at_zero_is_exactly_zero():
    rows = [[0.6, -0.3, 0], [-0.1, 0, 0]]
    body = cm.Polytope(A_eq=rows, b_eq=[-0.12, 0], lower=-5, upper=5)
    assert not cm.sample(body, 4, walk="tableau").points[:, 0].any()


def test_a_single_point():
    body = chain(100, lower=0, upper=1).with_bounds({"x0": (1, 1)})
    assert (cm.sample(body, 40).points == 1).all()
    assert cm.volume(body, measure="hull").value == 1

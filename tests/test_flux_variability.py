"""Flux ranges, `fraction_of_optimum` and knockouts, against cobra."""

import cobra
import numpy as np
import pytest
from bounds_cases import INF, ends, near, rescaled
from cobra.flux_analysis import flux_variability_analysis

import convexmeasure as cm
from convexmeasure._bodies.linear import ranges

GROWTH = "Biomass_Ecoli_core"


@pytest.fixture(scope="module")
def textbook():
    return cobra.io.load_model("textbook")


@pytest.fixture
def model(textbook):
    with textbook:
        yield textbook


def by_cobra(model, fraction):
    return flux_variability_analysis(model, fraction_of_optimum=fraction, processes=1).to_numpy().T


@pytest.mark.parametrize(
    ("objective", "direction", "fraction"),
    [
        (GROWTH, "max", 0),
        (GROWTH, "max", 0.9),
        (GROWTH, "max", 1),
        # A negative minimum, a positive minimum and a negative maximum.
        ("EX_o2_e", "min", 0.9),
        ("ATPM", "min", 1.5),
        ("EX_glc__D_e", "max", 2),
    ],
)
def test_flux_variability_matches_cobra(model, objective, direction, fraction):
    model.objective, model.objective_direction = objective, direction
    rows = len(model.constraints)
    body = cm.Polytope.from_cobra(model, fraction_of_optimum=fraction)
    assert len(model.constraints) == rows
    expected = near(by_cobra(model, fraction), 1e-7)
    assert ends(body) == expected
    other, units = rescaled(body, np.random.default_rng(4))
    assert ends(other) / units == expected


def test_flux_variability_under_a_limit_on_total_flux(model):
    total = sum(each.forward_variable + each.reverse_variable for each in model.reactions)
    model.add_cons_vars(model.problem.Constraint(total, ub=600, name="total"))
    body = cm.Polytope.from_cobra(model, fraction_of_optimum=0.9)
    assert not isinstance(body, cm.Polytope)
    assert ends(body) == near(by_cobra(model, 0.9), 1e-7)


def test_workers_do_not_change_a_bit(model, monkeypatch):
    monkeypatch.setattr(ranges, "PROGRAMS_PER_SOLVER", 10)
    monkeypatch.setattr(ranges, "PROGRAMS_PER_ROUND", 3)
    one, two = (ends(cm.Polytope.from_cobra(model), workers=count) for count in (1, 2))
    assert np.array_equal(one, two)
    assert one == near(by_cobra(model, 0), 1e-7)


def test_the_optimal_face_can_be_sampled(model):
    face = cm.Polytope.from_cobra(model, fraction_of_optimum=1)
    assert face.dim == 1
    growth = cm.sample(face, 20, rng=0).to_pandas()[GROWTH]
    assert growth.to_numpy() == pytest.approx(model.slim_optimize(), rel=1e-9)


@pytest.mark.parametrize(
    ("objective", "direction", "dim"), [("GLUt2r", "max", 23), ("GAPD", "min", 12)]
)
def test_an_optimum_of_zero_gives_its_face(model, objective, direction, dim):
    model.objective, model.objective_direction = objective, direction
    assert cm.Polytope.from_cobra(model, fraction_of_optimum=1).dim == dim


def test_the_objectives_constant_counts(model):
    best = model.slim_optimize()
    model.objective = model.problem.Objective(
        2 * model.reactions.get_by_id(GROWTH).flux_expression + 1
    )
    found = cm.Polytope.from_cobra(model, fraction_of_optimum=0.5).bounds().to_pandas()
    assert 2 * found.loc[GROWTH, "lower"] + 1 == pytest.approx(0.5 * (2 * best + 1))


@pytest.mark.parametrize(
    ("objective", "direction", "fraction", "advice"),
    [
        (GROWTH, "max", 1.01, "at most 1"),
        ("ATPM", "min", 0.9, "at least 1"),
        ("EX_glc__D_e", "max", 0.9, "at least 1"),
    ],
)
def test_a_fraction_beyond_the_optimum_is_explained(model, objective, direction, fraction, advice):
    model.objective, model.objective_direction = objective, direction
    with pytest.raises(cm.EmptyBodyError, match=advice):
        cm.Polytope.from_cobra(model, fraction_of_optimum=fraction)


def test_models_with_no_optimum(model):
    with model:
        model.reactions.ATPM.lower_bound = 999
        with pytest.raises(cm.EmptyBodyError, match="infeasible"):
            cm.Polytope.from_cobra(model, fraction_of_optimum=0.9)
    model.reactions.FRD7.upper_bound = model.reactions.SUCDi.upper_bound = INF
    model.objective = "FRD7"
    with pytest.raises(cm.UnboundedBodyError, match="objective is unbounded"):
        cm.Polytope.from_cobra(model, fraction_of_optimum=0.9)


@pytest.mark.parametrize("fraction", [np.nan, INF, "most", [0.5, 0.9], 1j])
def test_a_bad_fraction_is_named(model, fraction):
    with pytest.raises((TypeError, ValueError), match="fraction_of_optimum"):
        cm.Polytope.from_cobra(model, fraction_of_optimum=fraction)


def test_a_knockout_matches_cobra(model):
    body = cm.Polytope.from_cobra(model)
    before = ends(body)
    knockout = body.with_bounds({"PGI": (0, 0), "EX_o2_e": (-5, None)})
    model.reactions.PGI.knock_out()
    model.reactions.EX_o2_e.bounds = (-5, INF)
    assert ends(knockout) == near(by_cobra(model, 0), 1e-7)
    assert knockout.names == body.names
    assert np.array_equal(ends(body), before)

"""The calibration: its references, its judge, and a quick study of the library."""

import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from scipy import special, stats
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection

from benches.calibration import boxes, kinds, quick, runs, tables, verdict
from benches.calibration.problem import UNNAMED_METHOD, Problem, Reading
from benches.cases import (
    balls,
    bodies,
    cones,
    gaussians,
    limits,
    lopsided_polytopes,
    polyhedra,
    probits,
)
from benches.cases.events import independent_rows, with_copies
from benches.cases.factors import factor_event, one_factor, two_factor
from benches.cases.observations import with_observed
from benches.cases.quadrature import log_integral
from benches.cases.trees import chain, tree, tree_event

INF = np.inf
MODELS = (one_factor, two_factor, chain, tree, polyhedra.fan, polyhedra.polygons, boxes.wide_range)


def close(log_value):
    return pytest.approx(float(log_value), rel=1e-9, abs=1e-9)


def generators(count):
    return map(np.random.default_rng, range(count))


def assert_hit_rate(hits, log_probability):
    rate = min(math.exp(log_probability), 1.0)
    assert stats.binomtest(int(hits.sum()), len(hits), rate).pvalue > 1e-5


# The references.


@pytest.mark.parametrize("outside", [False, True])
def test_one_factor_agrees_with_mpmath(outside):
    loadings = np.array([0.9999995, -0.9999, 0.6, -0.3])
    residuals = np.sqrt(1 - loadings**2)
    lower, upper = np.array([[3.0, -INF, 1.0, -INF], [INF, -3.01, 1.001, 5.0]])
    if outside:
        lower, upper = np.array([[-7.0, -INF, -8.0, -INF], [7.1, 7.0, 7.5, 9.0]])

    def integrand(z):
        rows = zip(loadings, residuals, lower, upper, strict=True)
        inside = mpmath.fprod(
            mpmath.ncdf((high - a * z) / s) - mpmath.ncdf((low - a * z) / s)
            for a, s, low, high in rows
        )
        return mpmath.npdf(z) * (1 - inside if outside else inside)

    cuts = [-7.1, -7.01, -6.99, -6.9, 0, 7.09, 7.11] if outside else [2.99, 3.01, 3.1]
    with mpmath.workdps(25):
        expected = mpmath.log(mpmath.quad(integrand, [-12, *cuts, 12], method="gauss-legendre"))
    event = factor_event(loadings[:, None], residuals, lower, upper)
    assert event.log_probability(outside=outside) == close(expected)


def test_two_factors_agree_with_a_plain_grid():
    case = gaussians.two_factor(5, 2.0, INF, 3)
    loadings = np.random.default_rng(3).uniform(-0.4, 0.68, (5, 2))
    event = factor_event(loadings, np.sqrt(1 - (loadings**2).sum(axis=1)), case.lower, case.upper)
    assert event.log_probability() == close(case.log_probability)


def test_a_chain_agrees_with_the_transfer_operator():
    case = gaussians.autoregressive(12, -0.95, -0.5, 2.0)
    event = tree_event(np.arange(12) - 1, np.r_[0, [-0.95] * 11], case.lower, case.upper)
    np.testing.assert_allclose(event.A @ event.A.T, case.cov)
    assert event.log_probability() == close(case.log_probability)


@pytest.mark.parametrize("df", [None, 2.5])
@pytest.mark.parametrize(("mix", "outside"), [(limits.mixed, False), (limits.rare, True)])
def test_a_star_is_one_factor(df, mix, outside):
    loadings = np.array([0.99, -0.9999995, 0.5, -0.9, 0.97])
    residuals = np.sqrt(1 - loadings**2)
    for rng in generators(3):
        lower, upper = mix(rng, np.c_[loadings, np.diag(residuals)])
        star = tree_event(
            np.r_[-1, [0] * 5], np.r_[0, loadings], np.r_[-INF, lower], np.r_[INF, upper]
        )
        factor = factor_event(loadings[:, None], residuals, lower, upper)
        expected = factor.log_probability(df, outside=outside)
        assert star.log_probability(df, outside=outside) == close(expected)


@pytest.mark.parametrize("build", [probits.panels, probits.ordered_panels])
def test_a_panel_is_a_mixture_of_chains(build):
    (person,) = build(8, 1, seed=3)
    parents, correlations = np.arange(8) - 1, np.r_[0, [probits.RHO] * 7]
    effects, weights = special.roots_hermitenorm(30)
    logs = [
        tree_event(
            parents, correlations, person.lower - shift, person.upper - shift
        ).log_probability()
        for shift in probits.EFFECT * effects
    ]
    assert person.log_probability == close(special.logsumexp(logs, b=weights / weights.sum()))


@pytest.mark.parametrize("df", [None, 2.5])
def test_observed_rows_agree_with_an_integral_of_the_joint_density(df):
    event = independent_rows(np.array([0.5]), np.array([2.0]))
    joint, log_density = with_observed(np.random.default_rng(0), event, 2, df)
    cov = joint.A @ joint.A.T
    law = stats.multivariate_t(shape=cov, df=df) if df else stats.multivariate_normal(cov=cov)

    def log_f(x):
        return law.logpdf(np.c_[x, np.tile(joint.lower[1:], (len(x), 1))])

    expected = log_integral(log_f, [joint.lower[0], joint.upper[0]])
    assert log_density + event.log_probability(df and df + 2) == close(expected)


@pytest.mark.parametrize("df", [1, 3.3, 50])
def test_the_mixture_gives_students_law_and_the_f_law(df):
    tail = independent_rows(np.array([30.0]), np.array([INF]))
    assert tail.log_probability(df) == close(stats.t.logsf(30, df))
    assert tail.log_probability(df, outside=True) == close(stats.t.logcdf(30, df))
    assert balls.log_mass(12, 0.1, 0.0, df) == close(stats.f.logcdf(0.01 / 12, 12, df))


def test_a_far_ball_agrees_with_mpmath():
    terms = (
        mpmath.exp(-50) * 50**k / mpmath.factorial(k) * mpmath.gammainc(3 + k, 0, 0.02, True)
        for k in range(30)
    )
    assert balls.log_mass(6, 0.2, 10.0, None) == close(mpmath.log(mpmath.fsum(terms)))


def test_a_fan_agrees_with_owens_t():
    angles = np.linspace(0, 0.003, 50)
    event = polyhedra.polygon_event(angles, np.full(50, -INF), np.full(50, 4.0))
    expected = special.ndtr(-4) + 98 * special.owens_t(4, math.tan(angles[1] / 2))
    assert event.log_probability(outside=True) == close(math.log(expected))


@pytest.mark.parametrize("df", [None, 1.0, 20.0])
def test_a_cut_rectangle_is_a_polygon(df):
    event = polyhedra.simplex_event(np.array([6, -5.0]), np.array([0.4, 0.1]), np.array([0.3, 0.8]))
    angles = np.arctan2(event.A[:, 1], event.A[:, 0]) - 0.7
    polygon = polyhedra.polygon_event(angles, event.lower, event.upper)
    assert event.log_probability(df) == close(polygon.log_probability(df))


def test_a_far_simplex_agrees_with_a_product_rule():
    corner, edges = np.array([1.0, -4, 2, 0.5]), np.array([0.01, 0.3, 0.1, 0.2])
    nodes, weights = special.roots_sh_legendre(12)
    cube = np.stack(np.meshgrid(*[nodes] * 4), axis=-1).reshape(-1, 4)
    # Each coordinate takes its share of what the earlier ones left.
    left = np.cumprod(np.c_[np.ones(len(cube)), 1 - cube[:, :-1]], axis=1)
    masses = np.prod(np.meshgrid(*[weights] * 4), axis=0).ravel() * (left * edges).prod(axis=1)
    expected = masses @ stats.multivariate_t(np.zeros(4), df=5).pdf(corner + edges * left * cube)
    event = polyhedra.simplex_event(corner, edges, np.full(4, INF))
    assert event.log_probability(5) == close(math.log(expected))


def test_an_equal_range_is_the_studentized_range():
    event = polyhedra.range_event(np.zeros(6), np.ones(6), 3.0)
    assert event.log_probability(7) == close(stats.studentized_range.logcdf(3.0, 6, 7))


@pytest.mark.parametrize("df", [None, 4.0])
@pytest.mark.parametrize("model", MODELS)
def test_a_drawn_event_agrees_with_its_complement_and_with_counting(model, df):
    for rng in generators(1 if df else 4):
        event = with_copies(rng, model(rng, 4, limits.moderate), 2)
        inside, outside = (event.log_probability(df, outside=side) for side in (False, True))
        assert np.logaddexp(inside, outside) == close(0)
        inputs = boxes.disguised(rng, event, as_covariance=False)
        noise = rng.multivariate_normal(
            0 * inputs["mean"], inputs["cov"], 40_000, method="cholesky"
        )
        scales = np.sqrt(rng.chisquare(df, (len(noise), 1)) / df) if df else 1
        rows = (inputs["mean"] + noise / scales) @ inputs["A"].T
        assert_hit_rate(((inputs["lower"] <= rows) & (rows <= inputs["upper"])).all(axis=1), inside)


def test_sectors_agree_with_counting():
    for rng in generators(20):
        case = cones.product(rng, 3)
        points = rng.standard_normal((40_000, case.normals.shape[1]))
        assert_hit_rate((points @ case.normals.T >= 0).all(axis=1), case.log_fraction)


@pytest.mark.parametrize("name", ["cut_cube", "product", "forest"])
def test_polytopes_agree_with_qhull(name):
    for rng in generators(8):
        case = getattr(lopsided_polytopes, name)(rng, 4)
        dim = case.A.shape[1]
        case = lopsided_polytopes.mapped(rng, case, rng.normal(size=(dim, dim)), np.ones(dim))
        rows = np.c_[case.A, np.linalg.norm(case.A, axis=1)]
        center = linprog(-np.eye(dim + 1)[-1], rows, case.b, bounds=(None, None)).x[:-1]
        vertices = HalfspaceIntersection(np.c_[case.A, -case.b], center).intersections
        # Joggling, which facets with many vertices need, costs digits.
        found = math.log(ConvexHull(vertices, qhull_options="QJ").volume)
        assert found == pytest.approx(case.log_volume, abs=1e-5)


def test_hulls_and_zonotopes_agree_with_qhull():
    for rng in generators(5):
        points, log_volume = bodies.lopsided_hull(rng, 4)
        assert log_volume == close(math.log(ConvexHull(points).volume))
        rows, log_volume = bodies.lopsided_zonotope(rng, 3)
        corners = np.stack(np.meshgrid(*[[-1, 1]] * len(rows)), axis=-1).reshape(-1, len(rows))
        assert log_volume == close(math.log(ConvexHull(corners @ rows).volume))


# The judge.


def fake_problem(estimator, exact=0.0):
    """The estimator takes a generator and gives a `Reading`."""

    def function(rng, **_):
        return estimator(np.random.default_rng(rng))

    return Problem(function, {}, exact, "", read=lambda found: found)


def study(*estimators, exact=0.0):
    named = {f"fake/{number}": fake_problem(each, exact) for number, each in enumerate(estimators)}
    return [
        runs.run_problem(name, problem, kinds.seeds_of(name, 0, verdict.FULL_SEEDS))
        for name, problem in named.items()
    ]


def in_turn(*readings):
    remaining = itertools.cycle(readings)
    return lambda _: next(remaining)


def unmet(records, **options):
    return {each.figure for each in verdict.criteria(records, **options) if not each.met}


def fake(bias=0.0, spread=1.0, outliers=0.0, converges=1.0):
    def estimator(rng):
        value = 10.0 if rng.random() < outliers else rng.normal(bias, spread)
        return Reading(value, 1.0, (value - 1.96, value + 1.96), rng.random() < converges, "genz")

    return estimator


def test_the_judge_passes_an_honest_estimator_but_not_as_the_default_study():
    records = study(*[fake()] * 20)
    assert not unmet(records)
    assert unmet(records, is_default=True) == {"random problems", "estimators not reached"}


@pytest.mark.parametrize("bad", [fake(bias=1.2), fake(spread=1.6)])
def test_one_bad_problem_fails_among_many_good_ones(bad):
    records = study(bad, *[fake()] * 40)
    assert unmet(records) == {"problems that cover too seldom"}
    assert [record.name for record in records if verdict.fails(record)] == ["fake/0"]


@pytest.mark.parametrize(
    ("estimator", "figure"),
    [
        (fake(spread=1.12), "coverage"),
        (fake(spread=0.7), "coverage"),
        (fake(outliers=0.003), "runs 6 standard errors off"),
        (fake(converges=0.97), "converged"),
    ],
)
def test_a_slight_fault_in_every_problem_fails_overall(estimator, figure):
    assert figure in unmet(study(*[estimator] * 30))


def test_the_full_study_has_the_stated_thresholds():
    assert verdict.allowed_misses(200) == 26
    good = runs.Run(0, 0.0, 1.0, True, "genz", covered=True, far_off=False, is_precise=False)
    record = runs.Record("fake/0", "", [good] * 188 + [good._replace(covered=False)] * 12)
    assert not unmet([record] * 500)
    worse = replace(record, runs=[good._replace(covered=False), *record.runs[1:]])
    assert unmet([worse] + [record] * 499) == {"coverage"}


@pytest.mark.parametrize(("error", "fails"), [(0.9e-6, False), (1.5e-6, True), (math.nan, True)])
def test_a_deterministic_result_is_run_a_few_times_and_held_to_its_bound(error, fails):
    (record,) = study(lambda _: Reading(error, 1e-6, (-1, 1), True, "quadrature"))
    assert len(record.runs) == runs.DETERMINISTIC_SEEDS
    assert verdict.Tally([record]).problems == 0
    assert verdict.fails(record) == fails


def test_an_unnamed_method_counts_as_quadrature_only_if_the_seed_has_no_effect():
    beyond_its_bound = Reading(1.5e-6, 1e-6, (-1, 1), True, UNNAMED_METHOD)
    steady, random = study(
        in_turn(beyond_its_bound), lambda rng: fake()(rng)._replace(method=UNNAMED_METHOD)
    )
    assert "quadrature is off" in steady.fault
    assert random.is_random
    assert len(random.runs) == verdict.FULL_SEEDS


def test_a_deterministic_result_must_not_depend_on_the_seed():
    same = Reading(0.0, 1e-6, (-1, 1), True, "quadrature")
    (record,) = study(in_turn(same, same, same._replace(value=1e-12)))
    assert "differs between" in record.fault


def test_one_deterministic_run_does_not_excuse_the_random_ones():
    right = Reading(0.0, 1e-12, (0, 0), True, "quadrature")
    wrong = Reading(9.0, 0.1, (8, 10), True, "sequential")
    (record,) = study(in_turn(right, wrong))
    assert len(record.runs) == verdict.FULL_SEEDS
    assert verdict.covers_too_seldom(record)


@pytest.mark.parametrize("method", ["exact", "sequential"])
@pytest.mark.parametrize(
    ("value", "exact", "fails"), [(-INF, -INF, False), (-50.0, -INF, True), (-INF, -50.0, True)]
)
def test_zero_is_the_answer_for_an_empty_set_and_no_other(method, value, exact, fails):
    (record,) = study(in_turn(Reading(value, 0.0, (value, value), True, method)), exact=exact)
    assert verdict.fails(record) == fails


@pytest.mark.parametrize(("unconverged", "fails"), [(20, False), (21, True), (200, True)])
def test_a_problem_must_converge_nine_times_in_ten(unconverged, fails):
    good = runs.Run(0, 0.0, 1.0, True, "genz", covered=True, far_off=False, is_precise=False)
    others = [runs.Record("fake/1", "", [good] * 191 + [good._replace(covered=False)] * 9)] * 500
    its_runs = [good._replace(converged=False)] * unconverged + [good] * (200 - unconverged)
    record = runs.Record("fake/0", "", its_runs)
    assert verdict.fails(record) == fails
    assert unmet([record, *others]) == ({"problems that converge too seldom"} if fails else set())


@pytest.mark.parametrize(
    ("interval", "far_off"), [((8, 10), 200), ((-1, 19), 0), ((8, INF), 0), ((-INF, INF), 0)]
)
def test_an_unconverged_run_is_far_off_if_its_finite_interval_is(interval, far_off):
    records = study(in_turn(Reading(9.0, 0.5, interval, False, "genz")))
    assert verdict.Tally(records).far_off == far_off
    assert ("runs 6 standard errors off" in unmet(records)) == bool(far_off)


def test_coverage_is_reported_for_shortcuts_on_and_off(capsys):
    hit, miss = (Reading(x, 1.0, (x - 2, x + 2), True, "genz") for x in (0.0, 3.0))
    on = replace(fake_problem(in_turn(hit, miss)), shortcuts=True)
    off = fake_problem(in_turn(hit))
    tables.print_shortcuts([runs.run_problem("fake/0", each, range(10)) for each in (on, off)])
    printed = capsys.readouterr().out
    assert "| on | 1 | 0 | 10 | 50.0% |" in printed
    assert "| off | 1 | 0 | 10 | 100.0% |" in printed


@pytest.mark.parametrize(
    ("early", "late", "verdicts"), [(3, 200, [False]), (4, 26, [False] * 2), (4, 27, [False, True])]
)
def test_the_quick_study_judges_a_suspect_on_fresh_seeds(early, late, verdicts):
    hit, miss = (Reading(x, 1.0, (x - 2, x + 2), True, "genz") for x in (0.0, 3.0))
    readings = [miss] * early + [hit] * (25 - early) + [miss] * late + [hit] * (200 - late)
    records = quick.screen("fake/0", fake_problem(in_turn(*readings)))
    assert [verdict.fails(record) for record in records] == verdicts
    seeds = {run.seed for record in records for run in record.runs}
    assert len(seeds) == 25 + 200 * (len(records) - 1)


def test_a_slow_machine_cannot_fail_the_quick_study(monkeypatch):
    hours = itertools.count(step=3600.0).__next__
    monkeypatch.setattr(runs, "time", SimpleNamespace(monotonic=hours, process_time=hours))

    def function(rng, timeout, **_):
        assert timeout is None
        return fake()(np.random.default_rng(rng))

    problem = replace(fake_problem(None), function=function)
    assert not unmet(quick.screen("fake/0", problem))
    assert "too slow" in study(fake())[0].fault


@pytest.mark.parametrize("error", [ValueError, ZeroDivisionError])
def test_an_exception_is_a_failure(error):
    def estimator(_):
        raise error

    assert unmet(study(estimator)) == {"exceptions, broken bounds and stopped problems"}


def test_a_problem_that_keeps_timing_out_is_stopped():
    def function(**_):
        raise TimeoutError

    record = runs.run_problem("fake/0", Problem(function, {}, 0.0, ""), range(200), timeout=0.0)
    assert len(record.runs) == runs.MAX_TIMEOUTS
    assert verdict.fails(record)


def test_a_problem_depends_on_its_name_and_the_base_seed_alone():
    first, other_name, other_seed, again = (
        str(kinds.build(*key))
        for key in (("chain/3", 0), ("chain/4", 0), ("chain/3", 1), ("chain/3", 0))
    )
    assert first == again
    assert len({first, other_name, other_seed}) == 3
    assert kinds.select(["chain/3", "tre?", "fan/900"], 2) == [
        "chain/3",
        "tree/0",
        "tree/1",
        "fan/900",
    ]


# The library.


def test_intervals_cover_on_random_problems():
    """One test, so that no two processes run the study."""
    found = quick.study()
    assert not [(r.name, r.description, r.fault) for r in found if verdict.fails(r)]
    assert not [each for each in verdict.criteria(found) if not each.met]
    for method in verdict.RANDOM_METHODS:
        named_after_it = [record for record in found if kinds.kind_of(record.name) == method]
        assert set(verdict.Tally(named_after_it).methods) == {method}

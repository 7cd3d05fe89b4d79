"""Quadrature's `log_stderr` bounds its error for the doubles as given, however thin the set."""

import math

import mpmath as mp
import numpy as np
import pytest
import quadrature_cases as cases
from checks import assert_agrees
from scipy import integrate, stats

import convexmeasure as cm


def assert_bounded(found, log_exact, cap):
    assert abs(found.log_value - log_exact) <= found.log_stderr <= cap


@mp.workdps(cases.CONE_DIGITS)
def log_complement(log_value):
    return mp.log(-mp.expm1(log_value))


@pytest.mark.parametrize("angle", [1e-6, 1e-11, 1e-14])
@pytest.mark.parametrize("sign", [-1, 1])
def test_the_wedge_between_nearly_parallel_rows(angle, sign):
    found = cm.box_probability([0, -np.inf][::sign], [np.inf, 0][::sign], A=[[1, 0], [1, angle]])
    assert_bounded(found, cases.log_cone([[1, 0], [-1, angle]]), 1e-13)
    rows = [[1, 0], [sign, angle]]
    assert_bounded(cm.sector_fraction(rows), cases.log_cone(rows), 1e-13)


@pytest.mark.parametrize("dim", [4, 6, 20])
def test_a_thin_wedge_among_more_rows(dim):
    rows, angle = np.eye(dim), 1e-12
    rows[1, :2], rows[2:, 1] = (-1, angle), -1
    # The wedge is `angle * y` wide at the height `y`, which the other coordinates exceed.
    height = integrate.quad(lambda y: y * stats.norm.pdf(y) * stats.norm.sf(y) ** (dim - 2), 0, 9)
    log_exact = math.log(angle * height[0] * stats.norm.pdf(0))
    assert_agrees(cm.sector_fraction(rows, rtol=0.01, rng=0), log_exact, cap=0.005)


def test_rows_that_only_rounding_keeps_apart_enclose_nothing():
    rng = np.random.default_rng(0)
    for dim in [2, 3, 5, 30] * 25:
        rows = rng.normal(size=(min(dim, int(rng.integers(1, 4))), dim))
        assert cm.sector_fraction([*rows, -rng.uniform(0.3, 2, len(rows)) @ rows]).value == 0


@pytest.mark.parametrize("count", [2, 3])
def test_random_thin_cones_keep_their_digits(count):
    rng = np.random.default_rng(count)
    for dim in [count, count, 4, 8, 20] * 20:
        rows = cases.thin_cone(rng, count, dim, 1e-13)
        assert_bounded(cm.sector_fraction(rows), cases.log_cone(rows), 1e-10)
        if dim <= 8:
            cov = stats.wishart.rvs(2 * dim, np.eye(dim), random_state=rng)
            found = cm.box_probability(0, A=rows, cov=cov)
            assert_bounded(found, cases.log_cone(rows, cov), 1e-10)


def test_nearly_singular_orthants_keep_their_digits():
    rng = np.random.default_rng(1)
    factors = [cases.thin_cone(rng, dim, dim, 1e-6) for dim in [2, 3] * 100]
    for cov in [[[1, -1 + 1e-9], [-1 + 1e-9, 1]], *(factor @ factor.T for factor in factors)]:
        log_exact = cases.log_cone(cov=cov)
        assert_bounded(cm.orthant_probability(cov), log_exact, 1e-11)
        assert_bounded(cm.orthant_probability(cov, df=3), log_exact, 1e-11)
        assert_bounded(cm.box_loglikelihood(0, cov=cov), log_exact, 1e-11)
        outside = cm.orthant_probability(cov, complement=True)
        assert_bounded(outside, log_complement(log_exact), 1e-11)


@pytest.mark.parametrize(("dim", "count"), [(1, 6), (2, 6), (3, 6)])
def test_random_lopsided_boxes(dim, count):
    rng = np.random.default_rng(dim)
    for _ in range(count):
        box, loadings = cases.one_factor_box(rng, dim)
        log_exact = cases.log_one_factor(box, loadings)
        assert_bounded(cm.box_probability(**box), log_exact, 1e-6)
        assert_bounded(cm.box_loglikelihood(**box), log_exact, 1e-6)
        if log_exact > -20:
            outside = cm.box_probability(**box, complement=True)
            assert_bounded(outside, log_complement(log_exact), 1e-6)
        if dim == 2:
            assert_bounded(cm.box_probability(**box, df=1), cases.log_cauchy_pair(box), 1e-6)


@pytest.mark.parametrize("dim", [4, 5])
def test_random_lopsided_boxes_in_more_dimensions(dim):
    rng = np.random.default_rng(dim)
    for _ in range(2):
        box, loadings = cases.one_factor_box(rng, dim, least_noise=0.02)
        found, log_exact = cm.box_probability(**box, rng=0), cases.log_one_factor(box, loadings)
        if found.method == "quadrature":
            assert_bounded(found, log_exact, 1e-5)
        else:
            assert_agrees(found, log_exact, cap=1e-3)


def test_a_bound_above_rtol_is_not_converged():
    # The wedge's tip is at 1, where doubles are a fiftieth of its width apart.
    wedge = {"lower": [1, -1], "A": [[1, 0], [-1, 1e-14]]}
    with pytest.warns(cm.ConvergenceWarning, match="double precision"):
        found = cm.box_probability(**wedge)
    assert not found.converged
    assert_bounded(found, math.log(1e-14 * stats.norm.pdf(0) * stats.norm.pdf(1)), 0.5)
    with pytest.warns(cm.ConvergenceWarning, match="double precision"):
        assert not cm.orthant_probability([[2, 1], [1, 2]], rtol=1e-16).converged


@pytest.mark.parametrize("width", [1e-10, 1e-20, 1e-300])
def test_a_narrow_interval_keeps_its_width_beside_a_distant_mean(width):
    log_exact = math.log(width) + stats.norm.logpdf(width / 2, 1, math.sqrt(3))
    below, above = [0, -np.inf], [np.inf, width]
    for found in (
        cm.box_probability(0, width, mean=1, cov=3),
        cm.box_probability(0, width, mean=1 / 3, A=np.ones((1, 3))),
        cm.box_probability(below, above, mean=1, cov=np.full((2, 2), 3)),
        cm.probability(cm.Polytope([[1], [-7]], [width, 0]), cm.Gaussian(1, 3)),
    ):
        assert found.log_value == pytest.approx(log_exact, abs=1e-12)
    for dim in (1, 3, 5):
        lower, upper = [0] + [-np.inf] * (dim - 1), [width] + [np.inf] * (dim - 1)
        given = {"mean": np.ones((2, dim)), "cov": 3 * np.eye(dim), "order": np.arange(dim)[::-1]}
        found = cm.box_loglikelihood(lower, upper, **given)
        assert found.log_value == pytest.approx([log_exact] * 2, abs=1e-12)


@pytest.mark.parametrize("df", [None, 0.7, 6.0])
@pytest.mark.parametrize(("dim", "rows"), [(2, 2), (2, 5), (3, 3)])
@pytest.mark.parametrize("rtol", [1e-5, 0.05])
def test_quadrature_stops_at_a_given_rtol(dim, rows, df, rtol):
    rng = np.random.default_rng(rows)
    A = rng.standard_normal((8, rows, dim))
    # Boxes about points from the middle to the tails.
    inside = (A @ rng.standard_normal((8, dim, 1)))[..., 0] * np.linspace(0, 3, 8)[:, None]
    lower = np.where(rng.random((8, rows)) < 0.5, inside - rng.random((8, rows)), -np.inf)
    given = {"lower": lower, "upper": inside + rng.random((8, rows)), "A": A, "df": df}
    precise, rough = cm.box_probability(**given), cm.box_probability(**given, rtol=rtol)
    assert precise.log_stderr.max() < 1e-10 < rough.log_stderr.max() <= rtol / 1.96
    assert np.all(abs(rough.log_value - precise.log_value) <= rough.log_stderr + precise.log_stderr)


def test_many_rough_blocks_stay_within_rtol():
    cov = np.kron(np.eye(200), [[1, 0.9], [0.9, 1]])
    precise, rough = (cm.box_probability(0, cov=cov, rtol=rtol) for rtol in (None, 1e-3))
    log_exact = 200 * math.log(0.25 + math.asin(0.9) / (2 * math.pi))
    assert_bounded(precise, log_exact, 1e-9)
    assert_bounded(rough, log_exact, 1e-3 / 1.96)

"""Quadratic forms, the masses of ellipsoids, and complements of bodies."""

import math
import time

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from checks import assert_agrees, equicorrelated, skew
from scipy import stats

import convexmeasure as cm
from benches.calibration import quadratic as kinds
from benches.cases import quadratic as exact


def assert_bounded(found, log_exact, cap=1e-10):
    """Within its own bound, which is at most `cap`, or that share of a log that underflows."""
    assert found.converged
    assert found.log_stderr <= cap * (-log_exact if -math.inf < log_exact < -700 else 1)
    assert found.log_value == pytest.approx(log_exact, rel=2e-16, abs=found.log_stderr + 1e-40)


def above(*arguments, **keywords):
    return cm.quadratic_probability(*arguments, **keywords, complement=True)


def test_known_values():
    assert above(2, [0.6, 0.3, 0.1]).value == pytest.approx(0.1239590742, abs=5e-11)
    assert above(600, [3, 2, 1], df=2).log_value == pytest.approx(-98.4959226032, abs=5e-11)
    assert_bounded(above(50, [1, -2], df=2), -25 - math.log(3))


@pytest.mark.parametrize("draw", [kinds.exponentials, kinds.split_chi2, kinds.ratio])
def test_lopsided_forms(draw):
    for seed in range(25):
        problem = draw(np.random.default_rng(seed))
        assert_bounded(problem.call(0), problem.exact)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("df", [1e-12, 0.01, 1, 700])
def test_one_term(df, upper):
    for x in (1e-250, 1e-5, 3, 800, 1e9, 1e40):
        found = cm.quadratic_probability(-x, -1, df=df, complement=not upper)
        assert_bounded(found, exact.log_chi2(x, df, upper=upper))


@pytest.mark.parametrize("noncentrality", [300, 1e6, 1e14, 1e28])
def test_a_huge_noncentrality(noncentrality):
    for deviations in (-15, -0.5, 2, 60):
        x, upper = (math.sqrt(noncentrality) + deviations) ** 2, deviations > 0
        found = cm.quadratic_probability(x, 1, noncentrality=noncentrality, complement=upper)
        assert_bounded(found, exact.log_shifted_square(x, noncentrality, upper=upper))


@pytest.mark.parametrize("df", [2.0**-13, 1, 32])
def test_ten_thousand_terms(df):
    total = 10_000 * df
    for x, upper in ((total + 30 * math.sqrt(total), True), (0.97 * total, False)):
        found = cm.quadratic_probability(x, np.ones(10_000), df=df, complement=upper)
        assert_bounded(found, exact.log_chi2(x, total, upper=upper))


@pytest.mark.parametrize("x", [-40, 5, 90])
@pytest.mark.parametrize("shift", [-50, 50])
def test_a_small_weight_with_a_large_mean_shifts_the_limit(x, shift):
    # The second term is within 1e-14 of its mean, so the contour must bend as for x - shift.
    found = above(x, [1, shift * 2.0**-110, -2], df=[2, 2.0**110, 2])
    assert_bounded(found, exact.log_exponentials(x - shift, [1, -2], upper=True))


@pytest.mark.parametrize("x", [1e-3, 10, 200])
def test_a_leading_term_with_hardly_any_df(x):
    # With an exponential of mean 1, the tail is P(C > x) + E[exp(C - x); C <= x].
    with mp.workdps(30):
        shape = mp.mpf(1e-12) / 2
        within = mp.hyp1f1(shape, shape + 1, x / 2) * (x / 2) ** shape / mp.gamma(shape + 1)
        tail = mp.gammainc(shape, x / 2, regularized=True) + mp.exp(-x) * within
        assert_bounded(above(x, [1, 0.5], df=[1e-12, 2]), float(mp.log(tail)))


def test_extreme_scales():
    for unit in (1e-300, 1e300):
        assert_bounded(above(50 * unit, [unit, -2 * unit], df=2), -25 - math.log(3))
    assert_bounded(cm.quadratic_probability(1e-300, 1e300, df=2), -600 * math.log(10) - math.log(2))
    assert_bounded(above(1e5, [], sigma=2), stats.norm.logsf(5e4))
    assert above(1e300, 1e-300).value == 0


def test_the_edges_of_the_support_are_exact():
    x = [-np.inf, -1, 0, np.inf]
    assert cm.quadratic_probability(x, [1, 0, 2]).value.tolist() == [0, 0, 0, 1]
    assert above(np.negative(x), [-1, 0]).value.tolist() == [0, 0, 0, 1]
    for nothing in ([], [0, 0]):
        found = cm.quadratic_probability(x, nothing)
        assert found.value.tolist() == [0, 0, 1, 1]
        assert not found.log_stderr.any()


def test_a_batch_is_its_members_on_any_threads():
    rng = np.random.default_rng(0)
    x, sigma = rng.normal(0, 9, (150, 1)), [0, 0.5]
    weights, df = rng.normal(size=(2, 7)), rng.uniform(0.1, 3, (150, 1, 1))
    found = cm.quadratic_probability(x, weights, df=df, sigma=sigma, workers=3)
    for row, column in ((0, 0), (77, 1), (149, 0)):
        one = cm.quadratic_probability(
            x[row, 0], weights[column], df=df[row, 0], sigma=sigma[column]
        )
        assert found[row, column].log_value == one.log_value
    assert found.value + above(x, weights, df=df, sigma=sigma).value == pytest.approx(1, abs=1e-12)
    assert cm.quadratic_probability([], [1, 2]).value.shape == (0,)


def test_labels_name_the_batch_and_a_transposed_input_is_refused():
    weights = pd.DataFrame([[1.0, 2], [3, 4]], ["a", "b"])
    assert cm.quadratic_probability(1, weights).names == ("a", "b")
    with pytest.raises(ValueError, match="not in the same place"):
        cm.quadratic_probability(
            xr.DataArray([1, 2], dims="gene"), xr.DataArray(weights.values, dims=("term", "gene"))
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.nan}, "x is nan"),
        ({"weights": [1, np.inf]}, r"weights\[1\] is inf"),
        ({"df": [1, 0]}, r"df must be positive, but df\[1\] is 0"),
        ({"df": np.inf}, "df is inf"),
        ({"noncentrality": -1}, "noncentrality must not be negative"),
        ({"sigma": -1}, "sigma must not be negative"),
        ({"df": [1, 2, 3]}, "df has length 3, but weights has length 2"),
        ({"x": [1, 2, 3], "sigma": [1, 2]}, r"do not broadcast: x \(3,\), sigma \(2,\)"),
        ({"rtol": 0}, "rtol must be a positive"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        cm.quadratic_probability(**{"x": 1, "weights": [1, 2]} | change)


def test_limits_on_precision_and_time():
    with pytest.warns(cm.ConvergenceWarning, match="double precision"):
        assert not cm.quadratic_probability(1, [1, 2], rtol=1e-17).converged
    with pytest.raises(TimeoutError):
        cm.quadratic_probability(np.full(100_000, 1e3), np.ones(1000), timeout=0.01)


def test_lopsided_ellipsoids():
    for seed in range(15):
        problem = kinds.ellipsoid(np.random.default_rng(seed))
        assert_bounded(problem.call(0), problem.exact, cap=1e-4)


@pytest.mark.parametrize("outside", [False, True])
def test_an_ellipsoid_off_the_centre(outside):
    matrix, mean = skew(3, 5, seed=0), np.array([1.0, -2, 3])
    body = cm.Ball([0, 3, 4], 2 + 20 * outside).transform(matrix, mean)
    found = cm.probability(body, cm.Gaussian(mean, matrix @ matrix.T), complement=outside)
    assert found.method == "quadrature"
    assert_bounded(found, exact.log_chi2((2 + 20 * outside) ** 2, 3, 25, upper=outside))


def test_balls_of_extreme_sizes_and_singular_densities():
    tiny = cm.probability(cm.Ball([1, 0], 1e-200), cm.Gaussian())
    assert_bounded(tiny, -400 * math.log(10) - math.log(2) - 0.5)
    # The plane of the density cuts a disc of radius 4 from the ball.
    flat = cm.Gaussian([0, 0, 3], np.diag([1.0, 1, 0]))
    assert_bounded(cm.probability(cm.Ball([0, 0, 0], 5), flat, complement=True), -8)
    assert cm.probability(cm.Ball([0, 0, 0], 2), flat, complement=True).value == 1
    assert cm.probability(cm.Ball([0, 0], 1), cm.Gaussian(cov=0), complement=True).value == 0


def test_outside_a_ball_about_a_student_t():
    found = cm.probability(cm.Ball([1, 2, 3], 1e6), cm.StudentT(5, [1, 2, 3]), complement=True)
    assert_bounded(found, stats.f.logsf(1e12 / 3, 3, 5))


@pytest.mark.parametrize("df", [0.3, 4, 1e4])
@pytest.mark.parametrize(("center", "radius"), [(2, 30), (3, 2.5), (1e3, 1)])
def test_a_student_t_off_the_centre(center, radius, df):
    # On a line the ball is an interval.
    law, body = stats.t(df), cm.Ball([center], radius)
    low, high = law.logsf(center - radius), law.logsf(center + radius)
    outside = cm.probability(body, cm.StudentT(df), complement=True)
    log_outside = np.logaddexp(law.logcdf(center - radius), high)
    assert_agrees(outside, log_outside, 1e-10)
    if low > -700:
        inside = cm.probability(body, cm.StudentT(df))
        assert_agrees(inside, low + math.log(-math.expm1(high - low)), 1e-10)


def test_outside_a_polytope():
    density = cm.Gaussian(cov=equicorrelated(6))
    found = cm.probability(cm.Polytope(np.eye(6), np.full(6, 20)), density, complement=True, rng=0)
    # Two of the limits are broken together 1e-30 times as often as one.
    assert_agrees(found, math.log(6) + stats.norm.logsf(20), 1e-3)
    assert cm.probability(cm.Box([1], [0]), cm.Gaussian(), complement=True).value == 1


@pytest.mark.parametrize("df", [4, np.inf])
def test_outside_any_other_body_draws_are_counted(df):
    half = cm.Oracle(lambda x: x[:, 0] <= 3, [0, 0], vectorized=True)
    found, again = (
        cm.probability(half, cm.StudentT(df, [-1, 0], 4), complement=True, rng=0) for _ in range(2)
    )
    assert_agrees(found, stats.t.logsf(2, df), 0.026)
    assert (found.method, found.log_value) == ("monte-carlo", again.log_value)


def test_a_complement_that_no_draw_meets_gets_a_bound():
    body = cm.Ball([0, 0], 20, p=3)
    with pytest.warns(cm.ConvergenceWarning, match="limit on work"):
        found = cm.probability(body, cm.Gaussian(), complement=True, max_evaluations=3000, rng=0)
    assert found.interval() == pytest.approx((0, 1e-3))
    slow = cm.Oracle(lambda x: time.sleep(1e-3) is None, [0, 0])
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        assert not cm.probability(slow, cm.Gaussian(), complement=True, timeout=0.05).converged
    with pytest.raises(ValueError, match="only method"):
        cm.probability(body, cm.Gaussian(), complement=True, method="annealing")


@pytest.mark.parametrize(
    ("axes", "complement", "exact"),
    [([2, 2, 2e-7], False, 1.0851e-7), ([2, 2e7, 2e7], True, 2 * stats.norm.sf(2))],
)
def test_an_ellipsoid_whose_axes_are_blurred_is_measured_by_points(axes, complement, exact):
    turn = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3))).Q
    body = cm.Ball(np.zeros(3)).transform(turn * axes)
    found = cm.probability(body, cm.Gaussian(), complement=complement, rng=0)
    assert found.converged and found.value == pytest.approx(exact, rel=0.1)

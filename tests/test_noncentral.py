"""Boxes of a noncentral t."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_agrees, equicorrelated
from scipy import integrate, stats
from scipy.special import log_ndtr, ndtr

import convexmeasure as cm
from benches.cases.noncentral import NoncentralBox

INF = np.inf
DUNNETT = {
    "cov": equicorrelated(4),
    "df": 15,
    "noncentrality": math.sqrt(2) * np.array([0, 0.5, 1, 1.5]),
}
# The tolerance to ask of each, and the cap on its standard error.
METHODS = [("auto", None, 6e-4), ("genz", None, 6e-4), ("annealing", 0.1, 0.06)]


def over_scales(mass, df, start=0.0, end=8.0):
    """The log of the mean of `mass(s)` within those scales, by SciPy's quadrature."""
    peak = stats.chi.pdf(math.sqrt(df), df) * math.sqrt(df)

    def weighted(s):
        return peak * s ** (df - 1) * math.exp(df * (1 - s * s) / 2) * mass(s)

    return math.log(integrate.quad(weighted, start, end, epsabs=0, epsrel=1e-12, limit=200)[0])


@pytest.fixture(scope="module")
def dunnett_power():
    half, limits = np.full(4, math.sqrt(0.5)), np.full(4, 2.7274)
    box = NoncentralBox(half, half, np.arange(4), -limits, limits, DUNNETT["noncentrality"], 15)
    return box.log_probability(outside=True)


@pytest.mark.parametrize(("method", "rtol", "cap"), [*METHODS, ("sequential", None, 6e-4)])
def test_the_power_of_dunnetts_test(dunnett_power, method, rtol, cap):
    found = cm.box_probability(
        -2.7274, 2.7274, **DUNNETT, complement=True, method=method, rtol=rtol, rng=0
    )
    assert_agrees(found, dunnett_power, cap)
    # A t that is only shifted would have 0.331.
    assert math.exp(dunnett_power) == pytest.approx(0.3573, abs=1e-4)


@pytest.mark.parametrize(("limit", "df", "shift"), [(2, 5, 1), (50, 3, 50), (1000, 0.3, 900)])
def test_one_coordinate_has_scipys_distribution(limit, df, shift):
    given = {"upper": 3 + 2 * limit, "mean": 3, "cov": 4, "df": df, "noncentrality": 2 * shift}
    law = stats.nct(df, shift)
    assert_agrees(cm.box_probability(**given), law.logcdf(limit), 1e-10, 1e-9)
    assert_agrees(cm.box_probability(**given, complement=True), law.logsf(limit), 1e-10, 1e-9)


def test_a_far_tail_is_right_in_relative_terms():
    exact = over_scales(lambda s: ndtr(-30 * s - 5), 20, end=1)
    found = cm.box_probability(upper=30, df=20, noncentrality=-5, complement=True)
    assert_agrees(found, exact, 1e-10)
    assert found.value < 1e-30


@pytest.mark.parametrize(("method", "rtol", "cap"), METHODS)
@pytest.mark.parametrize("shifts", [(3, -2.5), (0.3, -0.5)])
def test_two_one_sided_tests_share_one_variable(shifts, method, rtol, cap):
    """Owen's Q. In the second case no scale near 1 lets both tests reject."""
    first, second = shifts
    end = (first - second) / 3.4
    exact = over_scales(lambda s: ndtr(-1.7 * s - second) - ndtr(1.7 * s - first), 20, end=end)
    given = {"cov": np.ones((2, 2)), "df": 20, "noncentrality": shifts}
    found = cm.box_probability([1.7, -INF], [INF, -1.7], **given, method=method, rtol=rtol, rng=0)
    assert_agrees(found, exact, cap)


@pytest.mark.parametrize("method", ["auto", "sequential"])
def test_a_set_that_is_empty_at_every_scale(method):
    given = {"cov": np.ones((2, 2)), "df": 5, "noncentrality": [-1, 1], "method": method}
    assert cm.box_probability([1, -INF], [INF, -1], **given).value == 0


@pytest.mark.parametrize("others", [0, 2, 6])
def test_a_coordinate_of_no_variance_limits_the_scale(others):
    """The first coordinate is ``1 / s``."""
    exact = over_scales(lambda s: ndtr(s - 0.5) ** others, 5, 0.5, 1)
    given = {"cov": np.diag([0] + [1] * others), "noncentrality": [1] + [0.5] * others, "df": 5}
    limits = [1] + [-INF] * others, [2] + [1] * others
    assert_agrees(cm.box_probability(*limits, **given, rng=0), exact, 6e-4)
    outside = cm.box_probability(*limits, **given, complement=True, rng=0)
    assert_agrees(outside, math.log(-math.expm1(exact)), 6e-4)


@pytest.mark.parametrize(("rtol", "method"), [(0.05, "union"), (1e-4, "sequential")])
def test_rare_exits_at_both_ends_of_the_scale(rtol, method):
    """Some limits break at small scales, some at large ones, and the last by the scale alone."""
    upper, shifts = np.array([6, 6, 7, -9, -9, -10]), np.array([1, 0, 2, -14.5, -15, -16])
    inside = over_scales(lambda s: -math.expm1(log_ndtr(upper * s - shifts).sum()), 60, 2 / 3, 3)
    exact = np.logaddexp(inside, stats.chi2.logcdf(60 * 4 / 9, 60))
    given = {"upper": [*upper, 3], "cov": np.diag([1] * 6 + [0]), "noncentrality": [*shifts, 2]}
    found = cm.box_probability(**given, df=60, complement=True, rtol=rtol, rng=0)
    assert_agrees(found, exact, rtol / 1.9)
    assert found.method == method
    assert_agrees(cm.box_probability(**given, df=60, rng=0), math.log(-math.expm1(exact)), 2e-5)


def test_large_shifts_make_walls_in_the_scale():
    upper, shifts = np.array([60, 80, -35, 2, 1]), np.array([50, 70, -45, 1, -1])
    exact = over_scales(lambda s: ndtr(upper * s - shifts).prod(), 4, 0.6, 1.6)
    assert_agrees(cm.box_probability(upper=upper, df=4, noncentrality=shifts, rng=0), exact, 6e-4)


def test_rows_take_the_noncentrality_of_the_coordinates():
    A, shifts = np.array([[1, -1, 0], [0, 2, 1], [-2, 2, 0]]), np.array([1.0, -0.5, 2])
    found = cm.box_probability(-3, [2, 3, 1], A=A, df=6, noncentrality=shifts)
    rows = {"cov": A[:2] @ A[:2].T, "noncentrality": A[:2] @ shifts}
    assert_agrees(found, cm.box_probability([-0.5, -3], [1.5, 3], **rows, df=6).log_value, 1e-10)


def test_where_the_scale_has_no_effect_it_is_a_mean():
    shifts, cov = np.array([0.3, -1, 2]), equicorrelated(3)
    cone = cm.orthant_probability(cov, df=3, noncentrality=shifts)
    assert_agrees(cone, cm.orthant_probability(cov, mean=shifts).log_value, 1e-11)
    gaussian = cm.box_probability(-1, 2, cov=cov, mean=0.5, noncentrality=shifts)
    assert_agrees(gaussian, cm.box_probability(-1, 2, cov=cov, mean=shifts + 0.5).log_value, 1e-11)


def test_a_batch_broadcasts_and_goes_to_an_executor():
    shifts, df = np.arange(3.0)[:, None, None], np.array([2, 9, INF])
    with ThreadPoolExecutor(1) as executor:
        found = cm.box_probability(upper=1.5, df=df, noncentrality=shifts, executor=executor)
    exact = np.c_[stats.nct.cdf(1.5, df[:2], shifts[:, 0]), ndtr(1.5 - shifts[:, 0])]
    assert found.value == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        ([0, np.nan], r"noncentrality\[1\] is nan"),
        ([INF, 0], r"noncentrality\[0\] is inf"),
        ([1, 2, 3], "noncentrality has length 3, but cov has length 2"),
        (np.ones((3, 2)), r"do not broadcast: df \(2,\), noncentrality \(3,\)"),
        ([0, 1e12], "noncentrality of limit 1 is more than"),
    ],
)
def test_bad_noncentralities_are_named(shifts, message):
    with pytest.raises(ValueError, match=message):
        cm.box_probability(upper=1, cov=np.eye(2), df=[3, 4], noncentrality=shifts)

"""Critical values with a mean and a scale, maxima to within `atol`, and rare complements."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_agrees
from scipy import stats
from scipy.special import log_ndtr, ndtr

import convexmeasure as cm
from benches.cases.factors import factor_event
from benches.cases.polyhedra import range_event

PAIRS = np.array([a - b for a, b in itertools.combinations(np.eye(4), 2)])


@pytest.mark.parametrize("two_sided", [True, False])
def test_independent_tests_with_means_and_scales_reach_each_level(two_sided):
    levels = np.array([[1e-6, 0.3], [0.95, 1 - 1e-9]])
    mean, deviations, scale = np.array([[0, -4, 1, 30], [1, 2, 0.1, 0.5], [1, 3, 0.2, 9]])
    found = cm.critical_value(
        levels, np.diag(deviations**2), mean=mean, scale=scale, two_sided=two_sided
    )
    limits = found.value[..., None] * scale
    tails = ndtr((mean - limits) / deviations) + two_sided * ndtr((-mean - limits) / deviations)
    logs = np.log1p(-tails).sum(axis=-1)
    assert logs == pytest.approx(np.log(levels), rel=1e-8, abs=0)
    assert found.converged.all() and found.stderr.max() < 1e-9
    assert found.interval()[0].shape == levels.shape


@pytest.mark.parametrize("df", [0.5, 4])
def test_the_least_level_keeps_its_digits(df):
    """So narrow an interval has a constant density."""
    found = cm.critical_value(1e-9, [[1]], df=df)
    assert 0 < found.stderr < 1e-10 * found.value
    assert abs(found.value - 1e-9 / (2 * stats.t.pdf(0, df))) <= found.stderr


def test_a_constant_coordinate_sets_a_least_value():
    found = cm.critical_value([0.5, 0.99], np.diag([0, 1]), mean=[-3, 0], scale=[2, 1])
    assert found.value == pytest.approx([1.5, stats.norm.ppf(0.995)])


def test_no_levels_give_no_values():
    assert cm.critical_value([], np.eye(2)).value.shape == (0,)


def test_an_unconverged_level_is_named():
    cov = 0.8 ** np.abs(np.subtract.outer(range(14), range(14))) + 0.1 * np.eye(14)
    with pytest.warns(cm.ConvergenceWarning, match="row 0 .* limit on work"):
        found = cm.critical_value([0.6], cov, rtol=1e-8, max_evaluations=100, rng=0)
    assert found.converged.tolist() == [False]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"level": [0.5, 1]}, "below 1, not 1.0"),
        ({"scale": [1, 0]}, r"scale\[1\] must be positive"),
        ({"scale": [1, 2, 3]}, "scale must be one number or 2"),
        ({"mean": np.zeros((3, 2))}, "mean must be one number or 2"),
        ({"cov": np.diag([1, 0])}, r"cov\[1, 1\] must be positive"),
        ({"cov": np.zeros((2, 2)), "scale": 1}, r"cov\[0, 0\] must be positive"),
    ],
)
def test_bad_inputs_of_a_critical_value(given, message):
    with pytest.raises(ValueError, match=message):
        cm.critical_value(**{"level": 0.9, "cov": np.eye(2)} | given)


def test_tukeys_value_for_four_groups():
    found = cm.critical_value([0.5, 0.95], PAIRS @ PAIRS.T, df=12)
    assert stats.studentized_range.cdf(found.value * 2**0.5, 4, 12) == pytest.approx(
        [0.5, 0.95], abs=1e-9
    )


@pytest.mark.parametrize(("width", "df"), [(2.0, 41), (40.0, 3)])
def test_the_range_of_four_unequal_groups(width, df):
    event = range_event(np.array([0, 0.3, -0.2, 0.1]), np.array([1, 0.5, 0.3, 0.7]), width)
    exact = event.log_probability(df, outside=True)
    given = {"lower": event.lower, "upper": event.upper, "A": event.A, "df": df}
    assert_agrees(cm.box_probability(**given, complement=True), exact, 1e-10, 1e-9)
    assert_agrees(cm.box_probability(**given), math.log(-math.expm1(exact)), 1e-10, 1e-9)


@pytest.mark.parametrize(("residual", "limit", "df"), [(0.03, 4.4, None), (0.6, 90.0, 1.6)])
def test_rare_limits_that_break_together_take_few_points(residual, limit, df):
    """The union sampler needs millions."""
    residuals, upper = residual * np.linspace(0.7, 1.3, 9), np.full(9, limit)
    event = factor_event(np.sqrt(1 - residuals**2)[:, None], residuals, upper - np.inf, upper)
    found = cm.box_probability(upper=upper, cov=event.A @ event.A.T, df=df, complement=True, rng=0)
    assert_agrees(found, event.log_probability(df, outside=True), 5.2e-4)
    assert found.evaluations < 1e6


def chances_of_independent(mean):
    """Of being the largest of unit normals, by the trapezoid rule."""
    gaps = np.subtract.outer(np.arange(-8, 8, 0.1) + max(mean), mean)
    others = log_ndtr(gaps).sum(axis=1, keepdims=True) - log_ndtr(gaps)
    return 0.1 * (np.exp(others) * stats.norm.pdf(gaps)).sum(axis=0)


def assert_within(found, exact, atol):
    lower, upper = found.interval(1 - 1e-5)
    assert ((lower <= exact + 1e-12) & (exact <= upper + 1e-12)).all()
    assert found.converged.all()
    assert (found.interval()[1] - found.value).max() <= 1.3 * atol


@pytest.mark.parametrize(("atol", "method"), [(3e-3, "monte-carlo"), (2e-5, "quadrature")])
def test_a_maximum_to_an_absolute_tolerance(atol, method):
    mean = np.r_[np.linspace(0, -3, 6), -5, -9, -12, -60]
    found = cm.probability_of_maximum(mean, np.eye(10) + 2, atol=atol, rng=0)
    assert_within(found, chances_of_independent(mean), atol)
    assert found.method[0] == method
    assert found.value[-2] == 0 < found[-2].interval()[1] < atol
    assert repr(found[-2]).startswith("Estimate(0 to ")
    # A product knows nothing of the bound, but must not claim an exact 0.
    assert (found[-2] * found[0]).interval()[1] > 0


def test_either_tolerance_ends_the_work():
    mean = np.arange(8.0)
    found = cm.probability_of_maximum(mean, atol=1e-9, rtol=0.01, max_evaluations=10**5, rng=0)
    assert_agrees(found[-1], math.log(chances_of_independent(mean)[-1]), 0.0052)


def test_the_maximum_of_a_wave_is_anywhere():
    """On a circle, a point's chance is the angle that is nearest to it."""
    angles = np.sort(np.random.default_rng(0).uniform(0, math.tau, 150))
    exact = (np.roll(angles, -1) - np.roll(angles, 1)) % math.tau / (2 * math.tau)
    cov = np.cos(np.subtract.outer(angles, angles))
    assert_within(cm.probability_of_maximum(0, cov, atol=1e-3, rng=0), exact, 1e-3)


def test_counted_copies_tie_in_each_member_and_on_an_executor():
    means = np.random.default_rng(0).normal(size=(2, 20))
    which = np.r_[np.arange(20), 3, 5]
    given = {"mean": means[:, which] - 1e-9 * (np.arange(22) == 21), "atol": 0.005, "rng": 0}
    given["cov"] = np.eye(20)[which][:, which]
    found = cm.probability_of_maximum(**given)
    exact = np.array([chances_of_independent(mean)[which] for mean in means])
    exact[:, -1] = 0
    assert_within(found, exact, 0.005)
    with ThreadPoolExecutor(1) as executor:
        assert (cm.probability_of_maximum(**given, executor=executor).value == found.value).all()


def test_candidates_that_draws_cannot_tell_apart_get_boxes():
    """Beside a mean of 1, the variation of all but the first is lost to rounding."""
    found = cm.probability_of_maximum([1] + [0] * 9, np.diag([1] + [1e-40] * 9), atol=0.01, rng=0)
    assert_within(found, np.r_[ndtr(1), [ndtr(-1) / 9] * 9], 0.01)


@pytest.mark.parametrize("atol", [0, -1, np.nan, np.inf])
def test_a_bad_atol(atol):
    with pytest.raises(ValueError, match="atol must be a positive number"):
        cm.probability_of_maximum([0, 1], atol=atol)


def test_a_common_term_leaves_the_chance_of_a_maximum_within_its_bound():
    variances, mean = 2.0 ** np.array([-12, -18, -2, -9]), [-0.04, 0.02, -0.08, 0.13]
    alone, shifted = (cm.probability_of_maximum(mean, c + np.diag(variances))[1] for c in (0, 1))
    assert abs(alone.log_value - shifted.log_value) <= alone.log_stderr + shifted.log_stderr


def test_an_rtol_beyond_rounding_still_gives_every_digit_of_a_critical_value():
    with pytest.warns(cm.ConvergenceWarning):
        found = cm.critical_value(0.95, np.eye(1), rtol=1e-15)
    assert found.value == pytest.approx(1.959963984540054, abs=1e-11)


def test_bounds_on_maxima_do_not_depend_on_their_blocks(monkeypatch):
    mean = -(np.arange(12.0) ** 2) / 4
    whole = cm.probability_of_maximum(mean, atol=0.01, rng=0).interval()[1]
    monkeypatch.setattr("convexmeasure._gaussian.candidates.BLOCK_ENTRIES", 60)
    in_blocks = cm.probability_of_maximum(mean, atol=0.01, rng=0).interval()[1]
    assert in_blocks[-5:] == pytest.approx(whole[-5:], rel=1e-9, abs=0) and whole[-1] > 0

"""Likelihoods, critical values and the chance of being the largest."""

import itertools
import math

import numpy as np
import pytest
from checks import equicorrelated
from scipy import stats

import convexmeasure as cm
from benches.cases import gaussians
from convexmeasure._gaussian import candidates


def test_the_gradient_of_a_quadrant():
    gradient = cm.box_loglikelihood(None, [0, 0], cov=equicorrelated(2), gradient=True).gradient
    assert gradient.upper[0] == pytest.approx(0.598413, abs=1e-6)
    assert gradient.cov[0, 1] == pytest.approx(0.275664, abs=1e-6)
    assert gradient.lower.tolist() == [0, 0]


@pytest.mark.parametrize("depth", [0, 8])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 20])
def test_gradients_match_finite_differences(n, depth):
    rng = np.random.default_rng(n)
    lower = rng.normal(depth - 1, 0.5, (3, n))
    upper = lower + rng.uniform(0.5, 3, (3, n))
    lower[:, 0], upper[:, -1] = -np.inf, np.inf
    root = rng.standard_normal((n, 2 * n))
    inputs = {
        "lower": lower,
        "upper": upper,
        "mean": rng.normal(0, 0.3, n),
        "cov": root @ root.T / (2 * n),
    }
    order = rng.permuted(np.tile(np.arange(n), (3, 1)), axis=1)
    gradient = cm.box_loglikelihood(**inputs, order=order, gradient=True).gradient
    for name, value in inputs.items():
        step = rng.standard_normal(value.shape) * 1e-6
        step = step + step.T if name == "cov" else step
        ends = [
            cm.box_loglikelihood(**inputs | {name: value + s}, order=order) for s in (step, -step)
        ]
        change = (ends[0].log_value - ends[1].log_value).sum() / 2
        assert getattr(gradient, name).shape == value.shape
        assert (getattr(gradient, name) * step).sum() == pytest.approx(change, rel=1e-5, abs=1e-11)


@pytest.mark.parametrize("n", [3, 6])
def test_likelihoods_are_right(n):
    cases = gaussians.probit_choices(n, 10, seed=1)
    upper, cov = (np.array([getattr(case, name) for case in cases]) for name in ("upper", "cov"))
    found = cm.box_loglikelihood(None, upper, cov=cov, n_points=8192)
    errors = found.log_value - [case.log_probability for case in cases]
    assert (abs(errors) <= 6 * found.log_stderr + 1e-11).all()
    assert found.log_stderr.max() < 1e-3


def test_the_order_must_be_a_permutation():
    with pytest.raises(ValueError, match="permutation"):
        cm.box_loglikelihood(None, [0, 0, 0], order=[0, 1, 1])


def pairs(groups):
    rows = np.array(
        [np.eye(groups)[i] - np.eye(groups)[j] for i, j in itertools.combinations(range(groups), 2)]
    )
    return rows @ rows.T


def test_critical_values_in_low_dimension():
    assert cm.critical_value(0.95, equicorrelated(3), df=12).value == pytest.approx(
        2.682870063, abs=1e-8
    )
    assert cm.critical_value(0.95, pairs(4)).value == pytest.approx(2.569031773, abs=1e-8)


@pytest.mark.parametrize("level", [1e-6, 0.3, 0.95, 1 - 1e-10])
@pytest.mark.parametrize("two_sided", [True, False])
def test_independent_tests_have_sidaks_value(level, two_sided):
    tail = -math.expm1(math.log1p(level - 1) / 7) / (1 + two_sided)
    found = cm.critical_value(level, np.diag(np.arange(1.0, 8)), two_sided=two_sided, rng=1)
    assert abs(found.value - stats.norm.isf(tail)) <= 4.5 * found.stderr + 1e-8
    assert found.stderr < 1e-3


@pytest.mark.parametrize(("groups", "df"), [(3, 10), (6, 20), (10, 45)])
def test_tukey_agrees_with_scipy(groups, df):
    found = cm.critical_value(0.95, pairs(groups), df=df, rng=1)
    assert (
        abs(found.value - stats.studentized_range.ppf(0.95, groups, df) / 2**0.5)
        <= 4.5 * found.stderr + 1e-7
    )
    assert found.converged and found.stderr < 3e-3


def test_dunnett_agrees_with_scipy():
    groups = np.random.default_rng(0).standard_normal((7, 5))
    result = stats.dunnett(*groups[1:], control=groups[0], rng=1)
    reach = result.confidence_interval(0.95).high - (groups[1:].mean(axis=1) - groups[0].mean())
    theirs = reach[0] / math.sqrt(groups.var(axis=1, ddof=1).mean() * 2 / 5)
    assert cm.critical_value(0.95, equicorrelated(6), df=28, rng=1).value == pytest.approx(
        theirs, abs=0.01
    )


def test_the_largest_of_three():
    found = cm.probability_of_maximum([0, 0.5, 1], np.eye(3))
    assert found.value == pytest.approx([0.150330583, 0.300925701, 0.548743717], abs=1e-9)


def test_one_coordinate_is_always_the_largest():
    case = gaussians.random_correlation(9, 0, 1, seed=1)
    found = cm.probability_of_maximum(np.random.default_rng(0).normal(size=(2, 9)), case.cov, rng=1)
    assert found.value.sum(axis=1) == pytest.approx([1, 1], abs=1e-3)
    assert cm.probability_of_maximum([3.0], [[1.0]]).value.tolist() == [1]


def test_the_maximum_of_a_smooth_process():
    x = np.linspace(0, 1, 15)
    found = cm.probability_of_maximum(
        np.sin(3 * x), np.exp(-(np.subtract.outer(x, x) ** 2) / 0.5), rtol=0.01, rng=1
    )
    assert found.value.sum() == pytest.approx(1, abs=0.01)


def test_the_maximum_of_extreme_inputs():
    close = np.array([0.3, 0.3 + 1e-9, 1])
    assert cm.probability_of_maximum(np.zeros(3), np.outer(close, close)).value == pytest.approx(
        [0.5, 0, 0.5]
    )
    assert cm.probability_of_maximum([0, 1], np.eye(2) * 1e308).value == pytest.approx([0.5, 0.5])
    assert cm.probability_of_maximum([0, 1e200, -1e200, 1, 2]).value.tolist() == [0, 1, 0, 0, 0]


def test_a_critical_value_at_the_edge_of_the_support():
    found = cm.critical_value(1e-6, [[1, -1], [-1, 1]], two_sided=False)
    assert found.value == pytest.approx(1e-6 * math.sqrt(math.pi / 2), rel=1e-6)
    with pytest.raises(ValueError, match="level must be at least"):
        cm.critical_value(1e-17, [[1]])


def test_a_copy_ties_with_its_original():
    root = np.random.default_rng(0).normal(size=(3, 3))[[0, 1, 2, 0]]
    found = cm.probability_of_maximum(np.zeros(4), root @ root.T)
    assert found.value == pytest.approx([0.2367, 0.2992, 0.4640, 0.2367], abs=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_copies_shifted_copies_and_near_copies(seed):
    rng = np.random.default_rng(seed)
    unit = 10 ** rng.uniform(-8, 8)
    root, mean = rng.normal(size=(3, 40)) * unit, rng.normal(size=3) * unit
    alone = cm.probability_of_maximum(mean, root @ root.T).value
    which = rng.permutation(np.r_[0:3, rng.integers(3, size=4)])
    # Each copy is rounded in its own way.
    factors = rng.uniform(1, 2, 7)
    roots, means = (
        root[which] * factors[:, None] / factors[:, None],
        mean[which] * factors / factors,
    )
    cov = roots @ roots.T
    assert cm.probability_of_maximum(means, cov).value == pytest.approx(alone[which], abs=1e-7)

    leads = rng.permutation(7)
    is_ahead = [lead == leads[which == own].max() for own, lead in zip(which, leads, strict=True)]
    shifted = cm.probability_of_maximum(means + 1e-11 * unit * leads, cov)
    assert shifted.value == pytest.approx(alone[which] * is_ahead, abs=1e-7)

    # With a little noise of its own, a copy wins half the time.
    which = [0, 1, 2, 0]
    noisy = (root @ root.T)[np.ix_(which, which)]
    noisy[3, 3] *= 1 + 10 ** rng.uniform(-13, -10)
    halved = alone[which] * [0.5, 1, 1, 0.5]
    assert cm.probability_of_maximum(mean[which], noisy).value == pytest.approx(halved, abs=1e-4)


@pytest.mark.parametrize("common", [1e5, 1e9, 1e13, 1e14, 3e14])
def test_a_common_variance_does_not_move_the_maximum(common):
    found = cm.probability_of_maximum([0, 1], np.eye(2) + common)
    assert found.value[0] == pytest.approx(stats.norm.cdf(-math.sqrt(0.5)), rel=1e-13)
    rng = np.random.default_rng(0)
    for _ in range(5):
        # Integers, so that the sum is exact.
        root, mean = rng.integers(-3, 4, (4, 4)), rng.normal(size=4)
        cov = root @ root.T + np.eye(4)
        expected = cm.probability_of_maximum(mean, cov).value
        found = cm.probability_of_maximum(mean, cov + common)
        assert found.value == pytest.approx(expected, rel=1e-9)


def test_a_batch_mixes_copies_common_variances_and_neither():
    root = np.random.default_rng(0).normal(size=(2, 3))[[0, 1, 0]]
    covs = [root @ root.T, np.eye(3) + 1e14, np.eye(3), np.zeros((3, 3)), np.ones((3, 3))]
    alone = [cm.probability_of_maximum([1, 0, 1], cov).value for cov in covs]
    assert cm.probability_of_maximum([1, 0, 1], covs).value == pytest.approx(np.array(alone))
    assert alone[1] == pytest.approx(alone[2], rel=1e-12)
    assert alone[3].tolist() == alone[4].tolist() == [1, 0, 1]


def test_groups_with_a_common_variance_each():
    cov = np.eye(4) + 1e14 * np.kron(np.eye(2), np.ones((2, 2)))
    within = stats.norm.cdf(np.array([-1, 1, -2, 2]) / math.sqrt(2))
    found = cm.probability_of_maximum([0, 1, 0, 2], cov)
    assert found.value == pytest.approx(within / 2, abs=1e-6)


def test_a_near_copy_among_many_coordinates():
    cov = np.eye(60)
    cov[:2, :2] = [[1, 1], [1, 1 + 2e-14]]
    mean = np.r_[0, 0, np.full(58, -30.0)]
    mean[2] = 0
    assert cm.probability_of_maximum(mean, cov, rng=0).value[:3] == pytest.approx(
        [0.25, 0.25, 0.5], abs=1e-4
    )


def test_constants_tie_up_to_rounding():
    found = cm.probability_of_maximum([0.1 + 0.2, 0.3, 0.3, 0.29], np.diag([0, 0, 1, 0]))
    assert found.value == pytest.approx([0.5, 0.5, 0.5, 0])


def test_the_blocks_of_a_maximum_share_the_timeout(monkeypatch):
    monkeypatch.setattr(candidates, "BLOCK_ENTRIES", 1)
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.probability_of_maximum(np.linspace(0, 1, 21), rtol=1e-11, timeout=0.4, rng=0)
    assert found.value.sum() == pytest.approx(1, abs=0.02)

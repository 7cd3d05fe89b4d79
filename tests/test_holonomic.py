"""Gaussian boxes of 6 to 19 dimensions are deterministic where that is faster, within a bound."""

import math
from contextvars import Context

import numpy as np
import pytest
from checks import assert_agrees, equicorrelated
from scipy import integrate, linalg, special, stats

import convexmeasure as cm
from benches.cases.gaussians import weyl_e8

pytestmark = pytest.mark.usefixtures("general")
# Of the reference's quadrature.
ACCURACY = 1e-12


def one_factor(rng, dim):
    """Loadings of either sign, near copies, tails and narrow intervals."""
    own = np.exp(rng.uniform(math.log(rng.choice([0.05, 0.5])), 0, dim))
    loadings = np.sqrt(1 - own**2) * rng.choice([1, 1, 1, -1], dim)
    lower = rng.normal(-0.5, rng.choice([0.3, 1.5]), dim)
    upper = lower + np.where(rng.random(dim) < 0.3, np.exp(rng.uniform(-3, 2, dim)), np.inf)
    factor = np.linspace(-12, 12, 4801)
    low, high = ((end - np.outer(factor, loadings)) / own for end in (lower, upper))
    side = np.where(low > 0, -1, 1)
    masses = side * (special.ndtr(side * high) - special.ndtr(side * low))
    exact = integrate.trapezoid(masses.prod(axis=1) * stats.norm.pdf(factor), factor)
    cov = np.outer(loadings, loadings) + np.diag(own**2)
    return {"lower": lower, "upper": upper, "cov": cov}, exact


@pytest.mark.filterwarnings("ignore::convexmeasure.ConvergenceWarning")
@pytest.mark.parametrize("rtol", [1e-3, 1e-10])
def test_the_bound_holds_on_lopsided_boxes(rtol):
    rng = np.random.default_rng(5)
    deterministic = 0
    for _ in range(60):
        box, exact = one_factor(rng, rng.integers(6, 9))
        found = cm.box_probability(**box, rtol=rtol, max_evaluations=1e5, rng=0)
        if found.method == "quadrature":
            deterministic += 1
            assert abs(found.log_value - math.log(exact)) <= found.log_stderr + ACCURACY
            assert found.converged == (found.log_stderr <= rtol)
    assert deterministic >= 40


@pytest.mark.parametrize("dim", [6, 11, 15])
def test_an_orthant_to_ten_digits(dim):
    found = cm.orthant_probability(equicorrelated(dim), rtol=1e-10)
    assert abs(found.log_value + math.log(dim + 1)) <= found.log_stderr <= 1e-10


def test_the_chamber_of_e8_is_one_of_its_images():
    found = cm.sector_fraction(weyl_e8().normals)
    assert found.method == "quadrature"
    assert abs(found.log_value + math.log(696_729_600)) <= min(found.log_stderr, 1e-8)


def test_far_limits_change_nothing():
    lower, upper = np.r_[np.zeros(7), -40, -1e300], np.r_[np.full(8, 11), 1e9]
    found = cm.box_probability(lower, upper, cov=equicorrelated(9), rtol=1e-10)
    assert abs(found.log_value + math.log(8)) <= found.log_stderr <= 1e-10


def test_points_take_over_where_the_terms_cancel():
    # Eight values rise, though their means fall steeply.
    order = np.diff(np.eye(8), axis=0)
    mean = -2.5 * np.arange(8)
    found = cm.box_probability(0, A=order, mean=mean, rng=0)
    assert found.method == "sequential"
    plain = cm.box_probability(0, A=order, mean=mean, method="genz", rtol=0.01, rng=1)
    assert_agrees(found, plain.log_value, cap=1e-3, slack=4 * plain.log_stderr)


def test_the_bounds_of_many_blocks_add_up_to_the_tolerance():
    rng = np.random.default_rng(2)
    for _ in range(40):
        block = stats.wishart.rvs(9, np.eye(7) / 9, random_state=rng)
        found = Context().run(
            cm.box_probability, 0.3, cov=linalg.block_diag(*[block] * 30), rtol=0.002
        )
        assert found.converged


def test_a_critical_value_returns_what_it_has_at_the_timeout():
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.critical_value(0.95, equicorrelated(12), rtol=1e-9, timeout=1, rng=0)
    assert found.value == pytest.approx(2.767, abs=0.02)

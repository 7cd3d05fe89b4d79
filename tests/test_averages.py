"""`expectation` and `moments`."""

import numpy as np
import pytest
from scipy import stats

import convexmeasure as cm

DISC = cm.Ball([0, 0])


def assert_average(found, exact, cap):
    assert found.converged and np.all(found.stderr <= cap)
    assert np.all(np.abs(found.value - exact) <= 4.5 * found.stderr + 1e-12)


def test_a_far_flat_simplex_has_the_moments_of_dirichlets_distribution():
    body = cm.Polytope(
        A_eq=[[1, 1, 1, 0]], b_eq=[3e6 + 1], lower=[1e6] * 3 + [7], upper=[None] * 3 + [7]
    )
    found = cm.moments(body, rng=0)
    assert_average(found.mean, [1e6 + 1 / 3] * 3 + [7], 0.0013)
    assert_average(found.cov, np.pad(stats.dirichlet([1, 1, 1]).cov(), (0, 1)), 3e-4)
    assert not found.cov.value[3].any()


def test_the_density_counts():
    found = cm.moments(cm.Polytope(lower=[0, 0]), cm.Exponential([1, 100]), atol=0.05, rng=0)
    assert_average(found.mean, [1, 0.01], np.array([0.025, 2.5e-4]))
    assert_average(found.cov, np.diag([1, 1e-4]), 0.025 * np.outer([1, 0.01], [1, 0.01]))


def test_a_function_keeps_its_shape_and_its_tolerance():
    found = cm.expectation(lambda x: x[:, :, None] * x[:, None], DISC, atol=0.001, rng=0)
    assert_average(found, np.eye(2) / 4, 0.0005)
    lower, upper = found.interval()
    assert lower.shape == (2, 2) and (upper - lower <= 0.002).all()
    height = cm.expectation(lambda x: x[:, 2], cm.Sector([[0, 0, 1]]), rng=0)
    assert_average(height, 0.5, 0.01 * np.sqrt(1 / 12) / 2)
    assert isinstance(height.value, float) and f"{height:.1f}" == "0.5" and 1 - height < 0.6


def test_an_event_that_is_never_seen_is_not_called_impossible():
    found = cm.expectation(lambda x: np.hypot(*x.T) < 1e-3, DISC, rng=0)
    assert found.value == 0 and found.interval()[1] > 1e-6
    finer = cm.expectation(lambda x: np.hypot(*x.T) < 1e-5, DISC, atol=1e-4, rng=0)
    assert finer.converged and 0 < finer.interval()[1] <= 1e-4


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit):
    found = cm.moments(cm.Box([0, 0], unit), atol=0.05, rng=0).cov
    assert (
        np.abs(found.value / unit**2 - np.eye(2) / 12).max()
        < 4.5 * found.stderr.max() / unit**2
        < 0.01
    )
    for atol in (None, 0.01 * unit**2, 1e300):
        square = cm.expectation(lambda x: (unit * x[:, 0]) ** 2, DISC, atol=atol, rng=0)
        assert abs(square / unit**2 - 0.25) < 4.5 * square.stderr / unit**2 < 0.023


def test_an_infinite_mean_does_not_converge():
    with pytest.warns(cm.ConvergenceWarning, match="limit on draws"):
        found = cm.expectation(lambda x: np.hypot(*x.T) ** -3, DISC, max_evaluations=200_000, rng=0)
    assert not found.converged and "converged=False" in repr(found)


@pytest.mark.parametrize("atol", [0.3, 1e6])
def test_a_heavy_tail_does_not_converge_however_loose_the_tolerance(atol):
    half_line, how = cm.Polytope(lower=[0]), {"atol": atol, "max_evaluations": 100_000, "rng": 0}
    with pytest.warns(cm.ConvergenceWarning, match="may be infinite"):
        assert not cm.expectation(lambda x: x, half_line, cm.StudentT(1), **how).converged
    with pytest.warns(cm.ConvergenceWarning, match="may be infinite"):
        assert not cm.moments(half_line, cm.StudentT(2), **how).converged
    found = cm.expectation(lambda x: x[:, 0], half_line, cm.StudentT(3), **how)
    assert_average(found, 2 * np.sqrt(3) / np.pi, 0.03)


@pytest.mark.parametrize(
    ("function", "exact"),
    [(lambda u: 1e3 * (u < 0.001), 1), (lambda u: np.maximum(u - 0.99, 0), 5e-5)],
)
def test_a_rare_bounded_value_is_no_heavy_tail(function, exact):
    found = cm.expectation(lambda x: function(x[:, 0]), cm.Box([0], 1), rng=0)
    assert_average(found, exact, exact / 4)


def test_the_covariances_of_many_coordinates_have_true_errors():
    units = np.geomspace(1e-3, 1e3, 150)
    found = cm.moments(cm.Box(np.zeros(150), units), atol=0.03, rng=0).cov
    areas = np.outer(units, units) / 12
    assert found.converged and (found.value == found.value.T).all()
    assert (found.interval()[1] - found.value <= 0.0301 * areas).all()
    errors = ((found.value - np.diag(np.diag(areas))) / found.stderr)[np.tril_indices(150)]
    assert 0.95 < errors.std() < 1.08 and np.abs(errors).max() < 5.5


def test_a_timeout_returns_what_there_is():
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.expectation(
            lambda x: x, DISC, atol=1e-9, max_evaluations=10**12, timeout=0.5, rng=0
        )
    assert (np.abs(found.value) < 5 * found.stderr).all()


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x[0], ValueError, r"for each point.*returned shape \(2,\)"),
        (lambda x: np.where(x > 0, x, np.nan), ValueError, r"function\(points\)\[.*\] is nan"),
        (lambda x: x + 1j, ValueError, "real numbers"),
        (lambda x: x[:, 5], IndexError, "out of bounds"),
        (3, TypeError, "must be callable"),
    ],
)
def test_a_bad_function_is_named(function, error, message):
    with pytest.raises(error, match=message):
        cm.expectation(function, DISC)


def test_bodies_with_no_moments_are_refused():
    with pytest.raises(cm.UnboundedBodyError):
        cm.moments(cm.Polytope(lower=[0, 0]))
    with pytest.raises(ValueError, match="beyond the limit of 15,000"):
        cm.moments(cm.Box(np.zeros(15_001), 1))

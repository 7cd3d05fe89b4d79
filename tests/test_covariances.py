"""Covariances that are singular, or off by rounding, in every call that takes one."""

import math

import numpy as np
import pytest
from scipy import linalg, stats

import convexmeasure as cm
from convexmeasure import _core, compat
from convexmeasure._runtime.call import Call


def simplex(dim):
    return cm.Polytope(A_eq=np.ones((1, dim)), b_eq=[1], lower=0)


def root(cov):
    return _core.covariance_root(np.array(cov, dtype=float), Call())


def sample_covariance(rng, dim, rank, dtype=float):
    """Singular, with unequal variances, computed in `dtype` and rounded to single precision."""
    data = rng.normal(size=(rank + 1, dim)) * 10 ** rng.uniform(-2, 2, dim)
    return np.cov(data.T, dtype=dtype).astype(np.float32)


def kernel(dim):
    points = np.linspace(0, 1, dim)
    return np.exp(-(np.subtract.outer(points, points) ** 2) / 0.5)


def test_a_gaussian_in_the_plane_of_a_simplex_has_mass_on_it():
    cov = 0.01 * (np.eye(3) - 1 / 3)
    for mean in ([0.7, 0.2, 0.1], [0.1, 0.2, 0.7]):
        found = cm.probability(simplex(3), cm.Gaussian(mean, cov))
        assert found.value == pytest.approx(0.88252, abs=1e-5)
    assert cm.probability(simplex(3), cm.Gaussian([0.7, 0.2, 0.1 + 1e-3], cov)).value == 0


def test_a_constant_meets_its_limit_within_the_tolerance_for_equalities():
    for scale in (1e-200, 1.0, 1e200):
        gaps = np.array([[0.0], [1.9], [2.1], [-2.1]]) * _core.TOLERANCE
        limits = scale * (1 + gaps)
        assert cm.box_probability(limits, limits, mean=scale, cov=0).value.tolist() == [1, 1, 0, 0]
    assert cm.box_probability(np.inf, mean=1, cov=0).value == 0


def test_rows_in_the_null_space_are_constant():
    rng = np.random.default_rng(0)
    for _ in range(400):
        dim = int(rng.choice([2, 3, 4, 6, 15, 40]))
        count, units = int(rng.integers(1, dim)), 10 ** rng.uniform(-3, 3, dim)
        axes = stats.ortho_group.rvs(dim, random_state=rng)
        factor = axes[:, count:] * 10 ** rng.uniform(-4, 0, dim - count) * units[:, None]
        rows, mean = axes[:, :count].T / units, rng.normal(size=dim) * units
        given = {"mean": mean, "cov": factor @ factor.T, "A": rows}
        assert cm.box_probability(rows @ mean, rows @ mean, **given).value == 1


def test_a_row_with_a_small_real_variance_is_not_constant():
    for cov, row in [
        ([[1, 1 - 1e-13], [1 - 1e-13, 1]], [1, -1]),
        ([[1, 1], [1, 1]], [1, -1 + 1e-11]),
        (np.diag([1, 1e-60]), [0, 1]),
    ]:
        assert cm.box_probability(0, cov=cov, A=[row]).value == pytest.approx(0.5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_singular_covariance_in_single_precision_keeps_its_entries(dtype):
    rng = np.random.default_rng(1)
    for dim in [2, 3, 4, 5, 8, 20, 60] * 12 + [300]:
        for rank in {1, int(rng.integers(1, dim)), dim - 1, max(dim - 2, 1)}:
            cov = sample_covariance(rng, dim, rank, dtype).astype(float)
            factor, deviations = root(cov), np.sqrt(cov.diagonal())
            misfit = (factor @ factor.T - cov) / np.outer(deviations, deviations)
            assert np.abs(misfit).max() < 3e-6 * math.sqrt(dim)


@pytest.mark.parametrize(("dim", "rank"), [(3, 1), (4, 2), (10, 4), (10, 9), (40, 5)])
def test_single_precision_gives_the_value_of_double_precision(dim, rank):
    factor = np.random.default_rng(dim).normal(size=(dim, rank))
    cov = factor @ factor.T
    limit, single = 1.5 * np.sqrt(cov.diagonal()), cov.astype(np.float32)
    exact = cm.box_probability(upper=limit, A=factor, rtol=0.005, rng=0).value
    mass = cm.probability(cm.Polytope(upper=limit), cm.Gaussian(cov=single), rtol=0.005, rng=1)
    for found in (
        cm.box_probability(upper=limit, cov=single, rtol=0.005, rng=2).value,
        mass.value,
        compat.multivariate_normal.cdf(limit, None, single, True, abseps=0.005, rng=3),
        compat.multivariate_t.cdf(limit, None, single, np.inf, True, random_state=4),
    ):
        assert found == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("dim", [5, 12, 30, 250])
def test_smooth_kernels_and_hilbert_matrices_are_covariances(dim, dtype):
    for cov in (kernel(dim).astype(dtype), linalg.hilbert(dim).astype(dtype)):
        factor = root(cov)
        assert np.abs(factor @ factor.T - cov).max() < 1e3 * np.finfo(dtype).eps
        assert cm.box_probability([0] + [-np.inf] * (dim - 1), cov=cov).value == pytest.approx(0.5)


CALLS = {
    "box": lambda cov: cm.box_probability(0, cov=cov, rng=0).value,
    "batch": lambda cov: cm.box_probability(0, cov=[cov] * 5, rng=0).value[0],
    "rows": lambda cov: cm.box_probability(0, cov=cov, A=np.eye(len(cov)), rng=0).value,
    "likelihood": lambda cov: cm.box_loglikelihood(0, cov=cov).log_value,
    "critical": lambda cov: cm.critical_value(0.9, cov, rtol=0.01, rng=0).value,
    "maximum": lambda cov: cm.probability_of_maximum(np.zeros(len(cov)), cov, rng=0).value[0],
    "sample": lambda cov: np.std(
        cm.sample(cm.Polytope(lower=np.zeros(len(cov))), 500, density=cm.Gaussian(cov=cov), rng=0)
    ),
    "mvnun": lambda cov: compat.mvnun([0] * len(cov), [9] * len(cov), [0] * len(cov), cov)[0],
    "normal": lambda cov: compat.multivariate_normal.cdf(0, cov=cov, abseps=1e-3, rng=0),
    "t": lambda cov: compat.multivariate_t.cdf(0, shape=cov, random_state=0),
}
# These read only the lower triangle, as SciPy documents.
TRIANGULAR = ("mvnun", "normal", "t")


@pytest.mark.parametrize("dim", [3, 6])
@pytest.mark.parametrize("name", CALLS)
def test_every_call_has_the_same_check(name, dim):
    call, cov = CALLS[name], (np.eye(dim) + 1) / 2
    tilt = np.zeros((dim, dim))
    tilt[0, 1] = 1
    assert call(cov + 1e-7 * tilt) == pytest.approx(
        call(cov), rel=0.1 if name == "sample" else 0.01
    )
    if name not in TRIANGULAR:
        with pytest.raises(ValueError, match=r"cov is not symmetric: \[0, 1\] is 0.51? but"):
            call(cov + 0.01 * tilt)
    with pytest.raises(ValueError, match="semidefinite: coordinates 0 and 1 have a correlation"):
        call(cov + tilt + tilt.T)
    with pytest.raises(ValueError, match=r"cov is not positive semidefinite$"):
        call(np.eye(dim) - 1.0001 / dim)


@pytest.mark.parametrize("dim", [5, 400])
def test_coordinates_without_limits_must_fit_too(dim):
    lower = [0] + [-np.inf] * (dim - 1)
    with pytest.raises(ValueError, match="not positive semidefinite"):
        cm.box_probability(lower, cov=np.eye(dim) - 1.001 / dim)
    assert cm.box_probability(lower, cov=np.eye(dim) - 1 / dim).value == pytest.approx(0.5)

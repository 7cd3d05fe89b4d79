"""Sparse and scalar inputs give a value or a refusal, and never a huge dense matrix."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import log_ndtr, logsumexp

import convexmeasure as cm

HUGE = 100_000


@pytest.fixture(autouse=True)
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def tridiagonal(size):
    return sparse.diags([0.3, 1.0, 0.3], [-1, 0, 1], shape=(size, size))


def test_a_huge_identity():
    found = cm.box_probability(0, cov=sparse.eye(HUGE))
    assert found.converged and found.log_value == pytest.approx(-HUGE * math.log(2), rel=1e-12)
    assert cm.box_probability(np.zeros(HUGE), cov=4).log_value == found.log_value
    assert cm.box_probability(np.zeros(HUGE)).log_value == found.log_value


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.coo_matrix, sparse.dia_array])
def test_a_diagonal_covariance(kind):
    rng = np.random.default_rng(0)
    variances, mean = rng.uniform(0.1, 9, 20_000), rng.normal(size=(2, 20_000))
    upper = rng.normal(2, 1, 20_000)
    found = cm.box_probability(upper=upper, mean=mean, cov=kind(sparse.diags(variances)))
    assert found.log_value == pytest.approx(log_ndtr((upper - mean) / variances**0.5).sum(axis=1))


@pytest.mark.parametrize("limit", [1, 4.5, 12, 50])
def test_the_complement_of_many_independent_coordinates(limit):
    upper = np.linspace(limit, limit + 1, 16_000)
    found = cm.box_probability(upper=2 * upper, cov=4, complement=True)
    exact = (
        math.log(-math.expm1(log_ndtr(upper).sum())) if limit < 9 else logsumexp(log_ndtr(-upper))
    )
    assert found.log_value == pytest.approx(exact, abs=1e-9)


def test_the_rounding_of_many_factors_counts_against_rtol():
    with pytest.warns(cm.ConvergenceWarning, match="double precision"):
        assert not cm.box_probability(-3, cov=sparse.eye(HUGE), rtol=1e-12).converged


def test_coordinates_that_do_not_vary():
    cov = sparse.diags(np.r_[1.0, np.zeros(HUGE - 1)])
    assert cm.box_probability(0, cov=cov).value == pytest.approx(0.5)
    assert cm.box_probability(0.1, cov=cov).log_interval() == (-np.inf, -np.inf)


def test_a_few_rows_of_many_independent_coordinates():
    rng = np.random.default_rng(0)
    A, mean = rng.normal(size=(2, HUGE)), rng.normal(size=HUGE)
    variances = rng.uniform(0, 2, HUGE) * (rng.random(HUGE) < 0.9)
    for cov, diagonal in [(sparse.diags(variances), variances), (3.0, 3.0)]:
        found = cm.box_probability(upper=[50, 100], A=A, mean=mean, cov=cov)
        small = cm.box_probability(upper=[50, 100], mean=A @ mean, cov=A * diagonal @ A.T)
        assert found.log_value == pytest.approx(small.log_value)


def test_a_student_t_with_a_diagonal_scale():
    upper = np.r_[1.0, np.full(1200, np.inf)]
    found = cm.box_probability(upper=upper, cov=4 * sparse.eye(1201), df=3)
    assert found.value == pytest.approx(stats.t.cdf(0.5, 3))


def test_sidaks_value_for_a_sparse_covariance():
    found = cm.critical_value(0.95, 2 * sparse.eye(2000))
    assert found.value == pytest.approx(stats.norm.isf(-math.expm1(math.log(0.95) / 2000) / 2))


@pytest.mark.parametrize("cov", [4.0, 4 * sparse.eye(20_000)], ids=["scalar", "sparse"])
def test_a_density_of_many_independent_coordinates(cov):
    found = cm.probability(cm.Polytope(upper=np.ones(20_000)), cm.Gaussian(cov=cov))
    assert found.log_value == pytest.approx(20_000 * log_ndtr(0.5))


@pytest.mark.parametrize(
    "call",
    [
        lambda: cm.box_probability(0, cov=tridiagonal(HUGE)),
        lambda: cm.box_probability(0, cov=tridiagonal(15_001)),
        lambda: cm.box_probability(0, cov=tridiagonal(HUGE), A=np.ones(HUGE)),
        lambda: cm.box_probability(0, A=sparse.eye(15_001)),
        lambda: cm.box_probability(0, A=sparse.eye(5000, HUGE)),
        lambda: cm.box_probability(1, cov=sparse.eye(HUGE), df=3),
        lambda: cm.box_probability(1, cov=sparse.eye(HUGE), method="genz"),
        lambda: cm.box_probability(sparse.eye(HUGE)),
        lambda: cm.box_loglikelihood(0, cov=sparse.eye(HUGE)),
        lambda: cm.box_loglikelihood(np.zeros(HUGE), cov=2),
        lambda: cm.probability_of_maximum(np.zeros(HUGE)),
        lambda: cm.probability_of_maximum(0, sparse.eye(HUGE)),
        lambda: cm.critical_value(0.9, tridiagonal(HUGE)),
        lambda: cm.sector_fraction(sparse.eye(15_001)),
        lambda: cm.Gaussian(cov=tridiagonal(HUGE)),
        lambda: cm.StudentT(3, shape=tridiagonal(HUGE)),
        lambda: cm.Sector(sparse.eye(HUGE)),
        lambda: cm.Sector.from_generators(sparse.eye(HUGE)),
        lambda: cm.Hull(sparse.eye(HUGE)),
        lambda: cm.Hull(sparse.eye(100, 10 * HUGE)),
        lambda: cm.probability(cm.Polytope(np.ones(20_000), 1, lower=0), cm.Gaussian()),
        lambda: cm.Zonotope(sparse.eye(HUGE)),
        lambda: cm.Ellipsoid([0, 0], sparse.eye(HUGE)),
        lambda: cm.Box(0, [1, 1]).transform(sparse.eye(HUGE)),
        lambda: cm.Box(0, [1, 1]).contains(sparse.eye(HUGE)),
    ],
)
def test_too_large_an_input_is_refused_before_it_is_dense(call):
    with pytest.raises(ValueError, match="GB"):
        call()


@pytest.mark.parametrize(("entry", "message"), [(-1, r"cov\[7, 7\] is negative"), (np.nan, "nan")])
def test_a_bad_variance_is_named(entry, message):
    variances = np.ones(HUGE)
    variances[7] = entry
    with pytest.raises(ValueError, match=message):
        cm.box_probability(0, cov=sparse.diags(variances))

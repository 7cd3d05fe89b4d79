import inspect
import pickle

import numpy as np
import pytest
from checks import equicorrelated
from scipy import stats

import convexmeasure as cm
from benches.cases.gaussians import random_walk
from convexmeasure.compat import multivariate_normal, multivariate_t, mvnun

COV = np.array([[2.0, 0.6, -0.3], [0.6, 1.0, 0.2], [-0.3, 0.2, 1.5]])
POINTS = np.random.default_rng(0).normal(size=(2, 4, 3))

# The points, the location, the matrix and the lower limit.
CALLS = {
    "defaults": (0.3, None, 1, None),
    "many in one dimension": ([0.1, 0.5, 2.0], 1, 4, None),
    "table in one dimension": ([[1, 2], [0, 1]], None, 1, None),
    "column of limits": ([1, 2], None, 1, [[0], [1]]),
    "one point": (POINTS[0, 0], [0.1, 0, -1], COV, None),
    "batch": (POINTS, None, COV, None),
    "squeezed": (POINTS[:1, :, None], None, COV, None),
    "scalar matrix": ([0.5, 1], [0, 0], 3, None),
    "diagonal matrix": ([0.5, 1], [0, 0], [1, 4], None),
    "reversed limits": (POINTS, None, COV, [0, -1, 0.5]),
    "batch of limits": ([1, 2, 3], None, COV, POINTS[0]),
    "scalar limit": ([1, 2, 3], None, COV, -1),
    "infinite": ([np.inf, 0, np.inf], None, COV, [0, -np.inf, -np.inf]),
    "no width": ([1, 1, 1], None, COV, [1, 0, 0]),
}

WALK = random_walk(9)
# Too long for quadrature within a few thousand points.
LONG_WALK = random_walk(14)


def assert_same(ours, theirs, atol):
    assert type(ours) is type(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(ours, theirs, atol=atol, rtol=0)


@pytest.mark.parametrize(("x", "mean", "cov", "lower"), CALLS.values(), ids=CALLS)
def test_normal_agrees_with_scipy(x, mean, cov, lower):
    theirs = stats.multivariate_normal(mean, cov, seed=0).cdf(x, lower_limit=lower)
    assert_same(multivariate_normal.cdf(x, mean, cov, lower_limit=lower), theirs, 5e-5)
    assert_same(multivariate_normal(mean, cov).cdf(x, lower_limit=lower), theirs, 5e-5)
    logs = multivariate_normal.logcdf(x, mean, cov, lower_limit=lower)
    assert_same(np.exp(logs), theirs + 0j if np.any(theirs < 0) else theirs, 5e-5)


@pytest.mark.parametrize("name", [name for name in CALLS if name != "table in one dimension"])
def test_t_agrees_with_scipy(name):
    x, loc, shape, lower = CALLS[name]
    theirs = stats.multivariate_t.cdf(x, loc, shape, 4, lower_limit=lower, random_state=0)
    ours = multivariate_t.cdf(x, loc, shape, 4, lower_limit=lower, random_state=0)
    assert_same(ours, theirs, 1e-3)
    assert_same(multivariate_t(loc, shape, 4).cdf(x, lower_limit=lower, random_state=0), ours, 0)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (multivariate_normal.cdf, stats.multivariate_normal.cdf),
        (multivariate_normal.logcdf, stats.multivariate_normal.logcdf),
        (multivariate_normal().cdf, stats.multivariate_normal().cdf),
        (multivariate_normal().logcdf, stats.multivariate_normal().logcdf),
        (multivariate_t, stats.multivariate_t),
        (multivariate_t.cdf, stats.multivariate_t.cdf),
        (multivariate_t().cdf, stats.multivariate_t().cdf),
    ],
)
def test_signatures_begin_as_scipys(ours, theirs):
    mine, wanted = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (ours, theirs)
    )
    assert mine[: len(wanted)] == wanted


def test_covariance_objects_and_the_lower_triangle():
    expected = multivariate_normal.cdf(POINTS, cov=COV)
    for cov in (stats.Covariance.from_precision(np.linalg.inv(COV)), np.tril(COV)):
        np.testing.assert_allclose(multivariate_normal.cdf(POINTS, cov=cov), expected, atol=1e-6)


def test_singular_matrices_need_permission():
    # Three vectors in the plane, whose sector is an eighth of the circle.
    normals = np.array([[1.0, 0], [0, 1], [1, -1]])
    for family in (multivariate_normal, multivariate_t):
        with pytest.raises(np.linalg.LinAlgError):
            family.cdf(np.zeros(3), None, normals @ normals.T)
        value = family.cdf(np.zeros(3), None, normals @ normals.T, allow_singular=True)
        assert value == pytest.approx(1 / 8, abs=5e-4)


@pytest.mark.parametrize(("abseps", "releps"), [(1e-5, 1e-5), (2e-6, 0), (0, 2e-5)])
def test_tolerances_are_met_in_every_row(abseps, releps):
    x = np.zeros((3, 8))
    x[1, 6:] = x[2, 7:] = np.inf
    exact = 1 / np.array([9, 7, 8])
    found = multivariate_normal.cdf(x, None, equicorrelated(8), abseps=abseps, releps=releps, rng=0)
    assert (np.abs(found - exact) <= 1.5 * np.maximum(abseps, releps * exact)).all()


def test_too_few_points_warn(general):
    with pytest.warns(cm.ConvergenceWarning, match="maxpts"):
        value = multivariate_normal.cdf(np.zeros(14), cov=LONG_WALK.cov, maxpts=2000, rng=0)
    assert value == pytest.approx(np.exp(LONG_WALK.log_probability), abs=5e-3)


def test_every_way_of_seeding_repeats():
    x, cov = np.zeros(7), equicorrelated(7)

    def through_the_attribute():
        frozen = multivariate_normal(cov=cov)
        frozen.random_state = 1
        return frozen.cdf(x)

    def through_numpy():
        multivariate_normal.random_state.seed(1)
        return multivariate_normal.cdf(x, cov=cov)

    for run in (
        lambda: multivariate_normal.cdf(x, cov=cov, rng=np.random.default_rng(1)),
        lambda: multivariate_normal(cov=cov, seed=1).cdf(x),
        lambda: multivariate_t.cdf(x, shape=cov, random_state=np.random.RandomState(1)),
        through_the_attribute,
        through_numpy,
    ):
        assert run() == run() == pytest.approx(1 / 8, abs=3e-4)


def test_tails_keep_their_relative_accuracy():
    found = multivariate_normal.logcdf([-40, -40, -40], cov=np.eye(3))
    assert found == pytest.approx(3 * stats.norm.logcdf(-40), abs=1e-6)
    assert multivariate_normal.cdf(np.inf, lower_limit=9) / stats.norm.sf(9) == pytest.approx(1)
    for x, df in ((-30, 10), (1, 0.5), (-3, np.inf)):
        found = multivariate_t.cdf([x, np.inf], shape=equicorrelated(2), df=df, random_state=0)
        assert found / stats.t.cdf(x, df) == pytest.approx(1, abs=2e-3)


def test_odd_points():
    for family in (multivariate_normal, multivariate_t):
        found = family.cdf([[np.nan, 0], [0, 0]], None, np.eye(2))
        np.testing.assert_allclose(found, [np.nan, 0.25], atol=1e-3)
        assert family.cdf(np.zeros((0, 2)), None, np.eye(2)).shape == (0,)
        with pytest.raises(ValueError, match="x must have 2 components"):
            family.cdf([0, 0, 0], None, np.eye(2))


def test_the_rest_is_scipys():
    frozen, theirs = (
        multivariate_normal(cov=COV, seed=3),
        stats.multivariate_normal(None, COV, seed=3),
    )
    frozen = pickle.loads(pickle.dumps(frozen))
    np.testing.assert_array_equal(frozen.rvs(2), theirs.rvs(2))
    np.testing.assert_array_equal(multivariate_normal.pdf(POINTS, cov=COV), theirs.pdf(POINTS))
    assert multivariate_t(df=np.inf).logcdf(-40) == pytest.approx(stats.norm.logcdf(-40))
    if hasattr(theirs, "marginal"):
        assert np.isfinite(frozen.marginal([0, 1]).logcdf([-60, -60]))


def test_mvnun_averages_the_kernels_in_the_columns():
    means = np.array([[0, 1, 2], [0.5, 0, -1]])
    each = [stats.norm.cdf([1, 2], mean) - stats.norm.cdf([-1, -np.inf], mean) for mean in means.T]
    value, inform = mvnun([-1, -np.inf], [1, 2], means, np.eye(2))
    assert (type(value), type(inform)) == (float, int)
    assert (value, inform) == (pytest.approx(np.prod(each, axis=1).mean()), 0)
    assert mvnun(0, np.inf, 0, 1) == (pytest.approx(0.5), 0)
    assert mvnun([1, 0], [0, 1], [0, 0], np.eye(2)) == (0.0, 0)
    with pytest.raises(ValueError, match="means must have shape"):
        mvnun([0, 0], [1, 1], means.T, np.eye(2))


def test_mvnun_reports_a_missed_tolerance_without_a_warning(general):
    problem = (LONG_WALK.lower, LONG_WALK.upper, np.zeros(14), LONG_WALK.cov)
    exact = np.exp(LONG_WALK.log_probability)
    assert mvnun(*problem) == (pytest.approx(exact, abs=2e-3), 1)
    assert mvnun(*problem, maxpts=10**7, abseps=1e-5) == (pytest.approx(exact, abs=2.5e-5), 0)


@pytest.mark.parametrize("width", [1e-12, 1e-20])
def test_a_narrow_interval_keeps_its_width_beside_the_mean(width):
    normal, cauchy = (width * family.pdf(1) for family in (stats.norm, stats.cauchy))
    for found, exact in [
        (multivariate_normal.cdf(width, 1, 1, lower_limit=0), normal),
        (multivariate_normal.cdf(0, 1, 1, lower_limit=width), -normal),
        (multivariate_normal.cdf([width, 1], [1, 1], lower_limit=[0, -np.inf]), normal / 2),
        (multivariate_t.cdf(width, 1, 1, lower_limit=0), cauchy),
        (mvnun([0], [width], [[1, -1]], [[1]])[0], normal),
    ]:
        assert found == pytest.approx(exact, rel=1e-10, abs=0)


def test_they_can_replace_scipys(monkeypatch):
    monkeypatch.setattr(stats, "multivariate_normal", multivariate_normal)
    monkeypatch.setattr(stats, "multivariate_t", multivariate_t)
    cov = [[1, 0.5], [0.5, 1]]
    assert stats.multivariate_normal.cdf([0, 0], cov=cov) == pytest.approx(1 / 3)
    assert stats.multivariate_t(shape=cov, df=3).cdf([0, 0]) == pytest.approx(1 / 3)
    assert stats.multivariate_normal.pdf(0) == pytest.approx(stats.norm.pdf(0))
    assert stats.multivariate_t.rvs(shape=cov, size=3, random_state=0).shape == (3, 2)

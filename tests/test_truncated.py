"""`box_moments` and `box_sample`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_distributed, assert_mean, equicorrelated
from scipy import sparse, stats

import convexmeasure as cm
from benches.cases.truncated import factor_moments

INF = np.inf
LOADINGS = np.array([0.9, -0.6, 0.3, 0.99, 0.7, -0.8, 0.5])
RESIDUALS = np.sqrt(1 - LOADINGS**2)
COV = np.outer(LOADINGS, LOADINGS) + np.diag(RESIDUALS**2)
BOXES = {
    "likely": ([0, -INF, -1, -INF, 0.5, -INF, -3], [INF, 0.5, 1, INF, INF, 1, 3]),
    "far": ([9, -INF, -INF, 8, 5, -7, -INF], [INF, -5, 4, INF, 6, -6, INF]),
    "narrow": ([1, -1, 0, -INF, 0.2, -INF, 0], [1 + 1e-6, INF, 1e-3, INF, 0.3, 0, INF]),
}


def case(name, dim, df=None):
    lower, upper = (np.array(ends[:dim], float) for ends in BOXES[name])
    exact = factor_moments(LOADINGS[:dim], RESIDUALS[:dim], lower, upper, df)
    return {"lower": lower, "upper": upper, "cov": COV[:dim, :dim], "df": df}, exact


def assert_moments(found, mean, cov, cap=0.006, rounding=1e-14):
    deviations = np.sqrt(np.diag(cov))
    for part, exact, unit in (
        (found.mean, mean, deviations),
        (found.cov, cov, np.outer(deviations, deviations)),
    ):
        assert part.converged and (part.stderr <= cap * unit + rounding).all()
        assert (np.abs(part.value - exact) <= 4.5 * part.stderr + 1e-8 * unit + rounding).all()


def assert_draws(points, mean, cov):
    assert_mean(points, mean)
    offsets = (points - mean) / np.sqrt(np.diag(cov))
    products = offsets[:, :, None] * offsets[:, None]
    assert_mean(products, cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov))))


def test_the_reference_matches_scipy():
    mean, cov = factor_moments(np.array([0.6]), np.array([0.8]), np.array([1.0]), np.array([2.5]))
    assert [mean[0], cov[0, 0]] == pytest.approx(stats.truncnorm(1, 2.5).stats(), rel=1e-10)
    mean, cov = factor_moments(
        np.array([0.6]), np.array([0.8]), np.array([-INF]), np.array([INF]), 5
    )
    assert [mean[0], cov[0, 0]] == pytest.approx([0, 5 / 3], abs=1e-9)


def test_ten_equicorrelated_coordinates_above_3():
    mean, variance, covariance = 3.765332, 0.284596, 0.025299  # By quadrature over the factor.
    cov = covariance + (variance - covariance) * np.eye(10)
    assert_moments(cm.box_moments(3, cov=equicorrelated(10), rng=0), np.full(10, mean), cov)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [(0, INF), ([0, -INF, -1] * 4, [INF, 0.5, 1] * 4), ([0, -INF, 60] * 4, INF), (-3.7, INF)],
    ids=["orthant", "sides", "far", "seldom"],
)
def test_control_variates_cut_the_error_and_keep_its_bar(lower, upper):
    loadings = np.linspace(-0.5, 0.6, 12) * (np.resize(lower, 12) < 60)
    residuals = np.sqrt(1 - loadings**2)
    lower, upper = np.resize(lower, 12).astype(float), np.resize(upper, 12)
    mean, cov = factor_moments(loadings, residuals, lower, upper)
    given = np.outer(loadings, loadings) + np.diag(residuals**2)
    found = cm.box_moments(np.tile(lower, (40, 1)), upper, cov=given, atol=0.2, rng=0)
    is_near = np.outer(*[lower < 60] * 2)
    units = np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
    assert (found.cov.stderr / units)[:, is_near].max() < 0.01
    for part, exact in ((found.mean, mean), (found.cov, cov)):
        # Among thousands of entries, Student's t passes 4.5 too often for that to be the limit.
        errors = np.abs(part.value - exact) / part.stderr
        assert errors.max() < 6 and np.mean(errors < 2.07) > 0.94
        assert (np.abs(part.value.mean(axis=0) - exact) < part.stderr.mean(axis=0)).all()


@pytest.mark.parametrize("name", BOXES)
@pytest.mark.parametrize(("dim", "df"), [(1, None), (3, None), (5, None), (7, None), (3, 9)])
def test_moments_and_draws_are_right(name, dim, df):
    given, exact = case(name, dim, df)
    found = cm.box_moments(**given, rng=0)
    assert_moments(found, *exact, cap=1e-5 if name == "likely" and dim <= 5 and not df else 0.006)
    assert np.linalg.eigvalsh(found.cov.value / np.sqrt(np.outer(*[np.diag(exact[1])] * 2)))[0] > 0
    one_each = cm.box_sample(**given, mean=np.zeros((8000, dim)), rng=0)
    stepped = cm.box_sample(**given, start=one_each, rng=1)
    assert (stepped != one_each).all()
    for points in (one_each, stepped, cm.box_sample(**given, size=8000, rng=2)):
        assert ((given["lower"] <= points) & (points <= given["upper"])).all()
        assert_draws(points, *exact)


@pytest.mark.parametrize("size", [1, 3])
def test_unlike_members_with_one_covariance_keep_their_own_laws(size):
    cases = [case(name, 7) for name in BOXES]
    lower, upper = np.where(LOADINGS > 0.6, 0, -INF), np.where(LOADINGS > 0.6, INF, 0)
    for ends in ((lower, upper), (-upper, -lower)):
        exact = factor_moments(LOADINGS, RESIDUALS, *ends)
        cases.append(({"lower": ends[0], "upper": ends[1]}, exact))
    shifts = np.random.default_rng(0).normal(0, 5, (3000 // size, len(cases), 7))
    lower, upper = (np.array([given[end] for given, _ in cases]) for end in ("lower", "upper"))
    for chosen in (slice(None), slice(-2, None)):
        mean = shifts[:, chosen]
        limits = lower[chosen] + mean, upper[chosen] + mean
        points = cm.box_sample(*limits, mean=mean, cov=COV, size=size, rng=0) - mean
        for own, (_, exact) in zip(np.moveaxis(points, 2, 0), cases[chosen], strict=True):
            assert len(np.unique(own[..., 3])) == 3000
            assert_draws(own.reshape(-1, 7), *exact)


def test_sweeps_forget_their_start_whatever_each_members_covariance():
    given, exact = case("likely", 3)
    units = np.geomspace(0.1, 10, 4000)[:, None]
    scaled = {"lower": units * given["lower"], "upper": units * given["upper"]}
    points = units * [3.0, -3, 0]
    for seed in range(12):
        points = cm.box_sample(
            **scaled, cov=units[..., None] ** 2 * COV[:3, :3], start=points, rng=seed
        )
    assert_draws(points / units, *exact)


@pytest.mark.parametrize("df", [None, 6.0])
def test_equal_limits_condition(df):
    slopes = COV[1:3, 0]
    spread = COV[1:3, 1:3] - np.outer(slopes, slopes)
    # A Student t gains a degree of freedom, and the scale (df + 2²) / (df + 1).
    cov = spread if df is None else spread * (df + 4) / (df - 1)
    given = {"lower": [2, -INF, -INF], "upper": [2, INF, INF], "cov": COV[:3, :3], "df": df}
    assert_moments(cm.box_moments(**given, rng=0), np.r_[2, 2 * slopes], np.pad(cov, (1, 0)))
    points = cm.box_sample(**given, size=20_000, rng=0)
    assert (points[:, 0] == 2).all()
    assert_draws(points[:, 1:], 2 * slopes, cov)


def test_rows_put_normals_in_order():
    given = {"lower": 0, "A": np.diff(np.eye(3), axis=0)}
    top, product = 1.5 / np.sqrt(np.pi), np.sqrt(3) / (2 * np.pi)
    mean = np.array([-top, 0, top])
    squares = np.eye(3) + product * np.array([[1, 1, -2], [1, -2, 1], [-2, 1, 1]])
    exact = mean, squares - np.outer(mean, mean)
    assert_moments(cm.box_moments(**given), *exact, cap=1e-8)
    assert_draws(cm.box_sample(**given, size=20_000, rng=0), *exact)
    assert_draws(cm.box_sample(**given, mean=np.full((20_000, 3), 2), rng=0) - 2, *exact)
    redundant = {"lower": 0, "A": [[-1, 1, 0], [0, -1, 1], [-1, 0, 1]]}
    assert_moments(cm.box_moments(**redundant, rng=0), *exact)
    assert_draws(cm.box_sample(**redundant, start=np.zeros((20_000, 3)), rng=0), *exact)


def test_a_singular_covariance_keeps_its_support():
    given = {"lower": [0, -INF], "upper": [INF, 2], "cov": [[1, 2], [2, 4]]}
    points = cm.box_sample(**given, size=4000, rng=0)
    assert points[:, 1] == pytest.approx(2 * points[:, 0])
    law = stats.truncnorm(0, 1)
    assert_distributed(points[:, 0], law.cdf)
    exact = law.mean() * np.array([1, 2]), law.var() * np.array(given["cov"])
    assert_moments(cm.box_moments(**given, rng=0), *exact)


def test_a_single_point_must_be_on_a_singular_support():
    given = {"mean": [1e4, 0, 7], "cov": [[1, 2, 0], [2, 4, 0], [0, 0, 0]]}
    point = np.array([1e4 + 0.3, 0.6, 7])
    assert (cm.box_sample(point, point, **given, rng=0) == point).all()
    for missed in point + np.array([[0.02, 0, 0], [0, 0, 1e-6]]):
        with pytest.raises(ValueError, match="misses"):
            cm.box_sample(missed, missed, **given)


def test_a_tiny_simplex_goes_to_the_walks():
    """Rejection would need 10! trials for a draw."""
    rows = np.r_[np.eye(10), np.ones((1, 10))]
    given = {"lower": np.r_[np.zeros(10), -INF], "upper": np.r_[np.full(10, INF), 1e-4], "A": rows}
    exact = np.full(10, 1e-4 / 11), 1e-8 * (11 * np.eye(10) - 1) / (11**2 * 12)
    assert_draws(cm.box_sample(**given, size=2000, rng=0), *exact)
    assert_moments(cm.box_moments(**given, atol=0.05, rng=0), *exact, cap=0.03)


def test_a_redundant_equality_changes_nothing():
    limits = [0.5, 0.7, 0.5 + 0.7]
    points = cm.box_sample(
        limits, limits, A=[[1, 0, 0], [0, 1, 0], [1, 1, 0]], df=3, size=3000, rng=0
    )
    assert_distributed(points[:, 2], stats.t(5, scale=np.sqrt((3 + 0.25 + 0.49) / 5)).cdf)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_do_not_matter(unit):
    given, (mean, cov) = case("likely", 3, 9)
    scaled = {name: unit * given[name] for name in ("lower", "upper")}
    found = cm.box_moments(**scaled, cov=unit**2 * given["cov"], df=9, rng=0)
    assert_moments(found, unit * mean, unit**2 * cov, rounding=0)


@pytest.mark.parametrize(
    ("upper", "mean", "law"),
    [(INF, -1e8, stats.expon(0, 1e-8)), (1e-15, 5, stats.uniform(0, 1e-15))],
)
def test_far_and_narrow_boxes_keep_their_digits(upper, mean, law):
    given = {"lower": [0], "upper": [upper], "mean": [mean]}
    for how in ({"size": 2000}, {"start": np.zeros((2000, 1))}):
        assert_distributed(cm.box_sample(**given, **how, rng=0)[:, 0], law.cdf)
    found = cm.box_moments(**given, atol=0.05, rng=0)
    assert_moments(found, np.full(1, law.mean()), np.full((1, 1), law.var()), cap=0.03, rounding=0)


def test_a_coordinate_that_is_pressed_on_its_limit_keeps_to_it():
    box = {"lower": [1e9, -INF], "upper": [INF, 0.1], "mean": [0, -1e8 / 3]}
    assert cm.box_sample(**box, cov=equicorrelated(2), size=50, rng=0)[:, 1].max() <= 0.1


def test_many_independent_coordinates_need_no_matrix():
    variances = np.geomspace(1e-3, 1e3, 100_000)
    points = cm.box_sample(3 * np.sqrt(variances), cov=sparse.diags_array(variances), rng=0)
    assert_distributed(points / np.sqrt(variances), stats.truncnorm(3, INF).cdf)


def test_each_member_of_a_batch_is_its_own():
    lower = np.array([[0.0], [10], [20]]) + np.zeros(6)
    means = np.array([0.0, 30]).reshape(2, 1, 1) + np.zeros(6)
    points = cm.box_sample(lower, mean=means, size=(50, 4), rng=0)
    assert points.shape == (50, 4, 2, 3, 6)
    exact = stats.truncnorm(lower - means, INF, means).mean()
    assert_mean(points.reshape(200, -1), exact.ravel())
    found = cm.box_moments(lower, mean=means, atol=0.05, rng=0)
    assert found.converged.shape == (2, 3) and found.cov.interval()[0].shape == (2, 3, 6, 6)
    assert (np.abs(found.mean.value - exact) <= 4.5 * found.mean.stderr + 1e-9).all()
    assert cm.box_sample(np.zeros((0, 3)), size=2).shape == (2, 0, 3)
    assert cm.box_moments(np.zeros((0, 3))).cov.value.shape == (0, 3, 3)


@pytest.mark.parametrize(
    "call",
    [
        lambda **how: cm.box_sample(0, mean=np.zeros((900, 7)), cov=COV, df=4, **how),
        lambda **how: cm.box_sample(0, cov=COV, size=20_000, **how),
        lambda **how: cm.box_sample(0, cov=COV, start=np.ones((20_000, 7)), **how),
        lambda **how: cm.box_moments(0, cov=COV, **how).cov.value,
        lambda **how: cm.box_moments(np.eye(7), cov=COV, atol=0.1, **how).cov.value,
    ],
)
def test_threads_and_executors_give_the_same_bits(call):
    with ThreadPoolExecutor(2) as executor:
        found = [
            call(rng=0, **how) for how in ({"workers": 1}, {"workers": 2}, {"executor": executor})
        ]
    assert (found[0] == found[1]).all() and (found[0] == found[2]).all()


@pytest.mark.parametrize("function", [cm.box_sample, cm.box_moments])
@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"lower": [[0, 0], [0, 2]], "upper": 1}, cm.EmptyBodyError, r"row 1 .*lower\[1\] is 2"),
        ({"lower": [[INF]]}, cm.EmptyBodyError, r"lower\[0\] is inf"),
        ({"lower": [[-1, 0], [1, 0]], "A": [[1], [-1]]}, cm.EmptyBodyError, "row 1 of the batch"),
        ({"lower": [0, 1], "cov": [[1, 0], [0, 0]]}, ValueError, "empty|misses"),
        ({"lower": [0, 1], "upper": [0, 1], "cov": np.ones((2, 2))}, cm.EmptyBodyError, "misses"),
        (
            {"lower": 0, "cov": [np.eye(3), 1.9 * np.eye(3) - 0.9]},
            ValueError,
            "row 1 .*semidefinite",
        ),
        ({"lower": [0, np.nan]}, ValueError, r"lower\[1\] is nan"),
    ],
)
def test_refusals_name_the_cause(function, given, error, message):
    with pytest.raises(error, match=message):
        function(**given)


def test_bad_keywords_are_named():
    with pytest.raises(ValueError, match=r"row 1 .*start\[0\] is -1, outside"):
        cm.box_sample([0, 0], start=[[1, 1], [-1, 1]])
    with pytest.raises(ValueError, match="a point has 2 coordinates"):
        cm.box_sample([0, 0], start=[1, 1, 1])
    with pytest.raises(TypeError, match="size must be an integer"):
        cm.box_sample([0], size=2.5)
    with pytest.raises(ValueError, match="beyond the limit of 80 GB"):
        cm.box_sample([0], size=10**11)
    with pytest.raises(ValueError, match="atol must be a positive number"):
        cm.box_moments([0], atol=0)


def test_heavy_tails_have_a_covariance_only_in_a_bounded_box():
    with pytest.raises(cm.UnboundedBodyError, match="covariance is infinite"):
        cm.box_moments([0, 0], df=2)
    variance = (3 - np.arctan(3)) / np.arctan(3)
    assert_moments(cm.box_moments([-3], [3], df=1, rng=0), np.zeros(1), np.array([[variance]]))
    cauchy = cm.box_sample([1e8], df=1, size=4000, rng=0)
    assert_distributed(1e8 / cauchy[:, 0], "uniform")


def test_a_limit_on_work_is_reported():
    with pytest.warns(cm.ConvergenceWarning, match="before atol was reached"):
        found = cm.box_moments(0, cov=COV, atol=1e-5, max_evaluations=10_000, rng=0)
    assert not found.converged
    limits = np.tile([0.3, 0.9], (3, 1))
    with pytest.warns(cm.ConvergenceWarning, match="3 of 3 rows.*timeout"):
        cm.box_moments(
            limits, limits, A=[[1, 1], [3, 3]], atol=1e-4, max_evaluations=10**12, timeout=1.5
        )
    with pytest.raises(TimeoutError):
        cm.box_sample(0, mean=np.zeros((200_000, 7)), cov=COV, timeout=0.02)


def test_a_large_box_that_rejects_too_often_is_drawn_all_the_same():
    block = np.array([[1, 0.9], [0.9, 1]])
    points = cm.box_sample(-1, 1, cov=np.kron(np.eye(150), block), size=400, rng=0)
    exact = cm.box_moments(-1, 1, cov=block).cov.value[0, 1]
    assert_mean((points[:, ::2] * points[:, 1::2]).mean(axis=1), exact)

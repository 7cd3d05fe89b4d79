"""Inputs on which a fit, a proposal or an error bar fails if it is made for symmetric ones."""

import itertools
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_agrees
from scipy import integrate, linalg, special, stats

import convexmeasure as cm


def autoregressive(n, rho):
    return linalg.toeplitz(rho ** np.arange(n))


def equicorrelated_log_tail(n, rho, limit):
    """That all are above the limit, by one integral over the common factor."""
    sharpness, edge = math.sqrt(rho / (1 - rho)), limit / math.sqrt(rho)

    def layer(u):
        return (
            math.exp(-((edge + u / sharpness) ** 2) / 2)
            / math.sqrt(2 * math.pi)
            / sharpness
            * special.ndtr(u) ** n
        )

    inner = integrate.quad(layer, -10, 12, epsabs=0, epsrel=1e-11)[0]
    return math.log(inner + special.ndtr(-edge - 12 / sharpness))


def assert_covers(run, log_exact, seeds=200, least=0.9):
    """A true 95% falls under 90% of 200 once in a thousand tries."""
    found = [run(seed) for seed in range(seeds)]
    assert all(estimate.converged for estimate in found)
    intervals = np.array([estimate.log_interval() for estimate in found])
    assert ((intervals[:, 0] <= log_exact) & (log_exact <= intervals[:, 1])).mean() >= least


@pytest.mark.parametrize(
    ("rho", "upper", "log_exact"),
    # By recursion along the chain.
    [(0.9, [0] + [3] * 5, -0.6931763989), (-0.9, [1] + [4] * 7, -0.1728864474)],
)
def test_seldom_broken_limits(rho, upper, log_exact):
    cov = autoregressive(len(upper), rho)
    assert_covers(lambda seed: cm.box_probability(upper=upper, cov=cov, rng=seed), log_exact)


def chain_log_probability(lower, upper, rho):
    """By Gauss-Legendre recursion, for limits that are finite or in reach of the last."""
    nodes, weights = np.polynomial.legendre.leggauss(500)
    before, masses = np.zeros(1), np.ones(1)
    for index, (low, high) in enumerate(zip(lower, upper, strict=True)):
        low, high, link = max(low, -9), min(high, 13), rho if index else 0
        points = (low + high) / 2 + (high - low) / 2 * nodes
        density = stats.norm.pdf(points[:, None], link * before, math.sqrt(1 - link**2))
        before, masses = points, density @ masses * weights * (high - low) / 2
    return math.log(masses.sum())


@pytest.mark.parametrize("method", ["auto", "genz"])
@pytest.mark.parametrize(("rho", "limit"), [(0.98, 5.5), (0.98, 6), (0.9, 6)])
def test_seldom_broken_limits_after_a_far_one(rho, limit, method):
    lower, upper = [3] + [-np.inf] * 5, [np.inf] + [limit] * 5
    cov = autoregressive(6, rho)
    assert_covers(
        lambda seed: cm.box_probability(lower, upper, cov=cov, method=method, rng=seed),
        chain_log_probability(lower, upper, rho),
    )


@pytest.mark.parametrize("df", [1e-4, 1e-8])
def test_a_student_with_next_to_no_freedom_sees_only_the_cone(df):
    found = cm.box_probability(1, cov=(np.eye(6) + 1) / 2, df=df, rtol=0.02, rng=0)
    assert_agrees(found, math.log(1 / 7), 0.011, slack=30 * df)


@pytest.mark.parametrize("total", [2, 3])
def test_a_cube_without_a_small_corner(total):
    body = cm.Polytope(-np.ones((1, 12)), [-total], lower=0, upper=1)
    terms = [(-1) ** k * math.comb(12, k) * (total - k) ** 12 for k in range(total)]
    log_exact = math.log1p(-sum(terms) / math.factorial(12))
    assert_covers(lambda seed: cm.volume(body, rng=seed), log_exact)


def test_the_complement_of_a_narrow_fan():
    angles = np.linspace(0, 0.003, 50)
    rows = np.c_[np.cos(angles), np.sin(angles)]
    exact = special.ndtr(-4) + 98 * special.owens_t(4, math.tan(angles[1] / 2))
    assert_covers(
        lambda seed: cm.box_probability(upper=4, A=rows, complement=True, rng=seed),
        math.log(exact),
        seeds=100,
        least=0.88,
    )


@pytest.mark.parametrize(("n", "rho", "limit"), [(30, 0.999999, 0), (8, 0.99, 2.5)])
def test_near_copies_of_a_row(n, rho, limit):
    cov = (1 - rho) * np.eye(n) + rho
    assert_covers(
        lambda seed: cm.box_probability(limit, cov=cov, rtol=0.01, rng=seed),
        equicorrelated_log_tail(n, rho, limit),
    )


@pytest.mark.parametrize(
    ("dim", "width", "df"), [(4, 0.01, 5), (4, 1e-7, 5), (8, 0.1, 2), (6, 1e-3, 30)]
)
@pytest.mark.parametrize("method", ["auto", "annealing"])
def test_student_mass_of_a_small_far_simplex(dim, width, df, method):
    body = cm.Polytope(np.ones((1, dim)), [dim + width], lower=1)
    # The density is all but linear across so small a set.
    points = 1 + width * np.random.default_rng(0).dirichlet(np.ones(dim + 1), 20_000)[:, :dim]
    density = stats.multivariate_t(np.zeros(dim), df=df).pdf(points).mean()
    log_exact = math.log(density) + dim * math.log(width) - math.lgamma(dim + 1)
    for seed in (2, 4, 5):
        found = cm.probability(body, cm.StudentT(df), method=method, rtol=0.05, rng=seed)
        assert_agrees(found, log_exact, 0.026, slack=1e-3)


def student_log_mixture(gaussian_log, df):
    """From the Gaussian's log probability at each scale, by the trapezoid rule in its log."""
    logs = np.arange(-40 / np.clip(df, 0.3, 4), 3.5 - math.log(min(df, 1)) / 2, 0.05)
    chi = stats.chi(df, scale=df**-0.5).logpdf(np.exp(logs)) + logs
    return special.logsumexp(chi + [gaussian_log(scale) for scale in np.exp(logs)]) + math.log(0.05)


def test_a_small_df_with_a_few_negative_limits_among_wide_ones():
    upper = np.tile([-0.34, 2.89, 4.5, 4.2], 4)
    log_exact = student_log_mixture(lambda scale: special.log_ndtr(scale * upper).sum(), 0.3)
    assert_covers(lambda seed: cm.box_probability(upper=upper, df=0.3, rng=seed), log_exact)


@pytest.mark.parametrize(
    ("angles", "limit"),
    [
        (np.linspace(-0.2, 0.2, 14), -3),
        (np.repeat([-2.916, -2.087, 0.016], 13) + 1e-3 * np.sin(np.arange(39)), 1.433),
    ],
)
def test_a_small_df_on_fans_in_the_plane(angles, limit):
    df, turns = 0.3, 2 * np.pi * (np.arange(200_000) + 0.5) / 200_000
    # Each direction is inside up to some radius or from it on, and radii have a closed form.
    cosines = np.cos(turns[:, None] - angles).max(axis=1)
    beyond = np.where(cosines * limit > 0, (1 + (limit / cosines) ** 2 / df) ** (-df / 2), 0)
    exact = np.mean(beyond if limit < 0 else 1 - beyond)
    rows = np.c_[np.cos(angles), np.sin(angles)]
    assert_covers(
        lambda seed: cm.box_probability(upper=limit, A=rows, df=df, rtol=0.01, rng=seed),
        math.log(exact),
    )


def test_a_tiny_df_in_a_long_box_around_the_origin():
    def gaussian_log(scale):
        return 6 * np.log(
            special.erf(0.5 * scale / 2**0.5) / 2 + special.erf(1e3 * scale / 2**0.5) / 2
        )

    found = cm.box_probability(-1e3, np.full(6, 0.5), df=0.003, max_evaluations=400_000, rng=1)
    assert_agrees(found, student_log_mixture(gaussian_log, 0.003), 6e-4)


def test_many_clusters_of_near_copies_in_a_students_tail():
    cov = np.kron(np.eye(25), 0.9999 + 0.0001 * np.eye(5))
    found = cm.box_probability(3, cov=cov, df=3, max_evaluations=10**6, rng=0)
    log_exact = student_log_mixture(
        lambda s: 25 * equicorrelated_log_tail(5, 0.9999, 3 * s) if s < 3 else -np.inf, 3
    )
    assert_agrees(found, log_exact, 0.006)


def smooth_kernel(length):
    sites = np.linspace(0, 1, 30)
    return np.exp(-0.5 * ((sites[:, None] - sites) / length) ** 2)


@pytest.mark.parametrize(
    ("cov", "middle", "log_scales"),
    [
        (smooth_kernel(0.3), np.zeros(30), (-3, 1.5)),
        (smooth_kernel(0.3), np.sin(np.linspace(0, 3, 30)), (-3, 1.5)),
        (smooth_kernel(1.0), np.sin(np.linspace(0, 3, 30)), (-3, 1.5)),
        (linalg.hilbert(12), np.full(12, 0.3), (-3, 1.5)),
        # Curves too wavy for their covariance, which only a tiny scale can reach.
        (smooth_kernel(1.0), np.sin(np.linspace(0, 6, 30)), (-9, -3.5)),
        (linalg.hilbert(15), np.sin(np.linspace(0, 6, 15)), (-13, -6)),
    ],
)
def test_student_in_narrow_bands_is_its_mixture_of_gaussians(cov, middle, log_scales):
    lower, upper = middle - 0.0075, middle + 0.0075
    found = cm.box_probability(lower, upper, cov=cov, df=5, rtol=0.02, rng=0)
    # The trapezoid rule in the log of the scale.
    scales, step = np.exp(np.arange(*log_scales, 0.2))[:, None], 0.2
    each = cm.box_probability(scales * lower, scales * upper, cov=cov, rtol=0.05, rng=1).log_value
    weights = stats.chi(5, scale=5**-0.5).logpdf(scales[:, 0]) + np.log(step * scales[:, 0])
    assert_agrees(found, special.logsumexp(each + weights), 0.011, slack=0.04)


@pytest.mark.parametrize("sides", [1000, 1001, 20_000])
def test_a_polygon_of_many_sides_is_rounded(sides):
    angles = 2 * np.pi * np.arange(sides) / sides
    rounding = cm.round_body(cm.Polytope(np.c_[np.cos(angles), np.sin(angles)], np.ones(sides)))
    # A coordinate of the unit disc has deviation 1/2.
    assert 0.5 / np.linalg.svd(rounding.matrix)[1] == pytest.approx([1, 1], abs=0.2)


@pytest.mark.parametrize("limit", [{"timeout": 60}, {"max_evaluations": 20_000}])
@pytest.mark.parametrize("seed", [0, 2])
def test_a_cross_polytope_by_its_32768_facets(seed, limit):
    facets = np.array(list(itertools.product([-1.0, 1.0], repeat=15)))
    found = cm.volume(cm.Polytope(facets, np.ones(len(facets))), **limit, rng=seed)
    assert_agrees(found, 15 * math.log(2) - math.lgamma(16), 0.026)


def test_a_run_that_is_stopped_far_too_early_claims_no_interval():
    differences = np.diff(np.eye(61), axis=0)
    with pytest.warns(cm.ConvergenceWarning):
        found = cm.sector_fraction(differences, method="genz", max_evaluations=1000, rng=0)
    assert found.log_stderr == math.inf
    assert found.interval() == (0, 1)


# The nugget keeps it from being a chain, which needs no points.
BLOCK = 0.9 * autoregressive(8, 0.6) + 0.1 * np.eye(8)
BLOCKS = linalg.block_diag(*[BLOCK] * 12)
# Too large for quadrature.
LARGE_BLOCK = 0.9 * autoregressive(20, 0.6) + 0.1 * np.eye(20)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("arguments", "power"),
    [
        ({"lower": 0, "cov": linalg.block_diag(*[LARGE_BLOCK] * 12)}, 12),
        ({"lower": np.zeros((12, 20)), "cov": LARGE_BLOCK}, 1),
        ({"lower": np.zeros((3, 20)), "cov": LARGE_BLOCK}, 1),
    ],
)
def test_blocks_and_rows_share_the_time(arguments, power, workers):
    one = cm.orthant_probability(LARGE_BLOCK, rtol=3e-4, rng=0).log_value
    with pytest.warns(cm.ConvergenceWarning, match="timeout"):
        found = cm.box_probability(**arguments, rtol=1e-9, timeout=0.5, workers=workers, rng=1)
    # A first pilot is enough for this, however slow the machine.
    assert np.all(np.abs(found.log_value - power * one) < 6 * found.log_stderr + 1e-3 * power)


@pytest.mark.parametrize("workers", [1, 3])
def test_rows_on_an_executor_share_the_time(workers):
    with ThreadPoolExecutor(workers) as executor, pytest.warns(cm.ConvergenceWarning, match="time"):
        found = cm.box_probability(
            np.zeros((12, 20)), cov=LARGE_BLOCK, rtol=1e-9, timeout=1, executor=executor, rng=1
        )
    one = cm.orthant_probability(LARGE_BLOCK, rtol=3e-4, rng=0).log_value
    assert (np.abs(found.log_value - one) < 6 * found.log_stderr + 1e-3).all()


@pytest.mark.parametrize("limit", [1.5, 4.5, 40])
def test_the_complement_of_independent_blocks(limit):
    one = cm.box_probability(upper=limit, cov=BLOCK, complement=True, rtol=2e-3, rng=0).log_value
    found = cm.box_probability(upper=limit, cov=BLOCKS, complement=True, rtol=0.01, rng=1)
    log_exact = math.log(1 - (1 - math.exp(one)) ** 12) if limit < 10 else one + math.log(12)
    assert_agrees(found, log_exact, 0.006, slack=4e-3)


def test_the_complement_of_many_independent_coordinates_needs_no_matrix():
    tracemalloc.start()
    found = cm.box_probability(upper=np.full(14_000, 5.0), complement=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.value == pytest.approx(-math.expm1(14_000 * special.log_ndtr(5)), rel=1e-9)
    assert peak < 50e6


def test_the_complement_of_many_rare_limits_takes_no_detour():
    cov = np.kron(np.eye(60), 0.9 + 0.1 * np.eye(5))
    keywords = {"upper": 4, "cov": cov, "df": 20, "max_evaluations": 200_000}
    outside = cm.box_probability(**keywords, complement=True, rng=0)
    inside = cm.box_probability(**keywords, method="sequential", rtol=0.003, rng=1)
    assert_agrees(outside, math.log(1 - inside.value), 0.006, slack=4.5 * inside.log_stderr / 0.04)


def test_rows_that_share_a_plane_but_for_rounding():
    rng = np.random.default_rng(0)
    angles, turn = np.linspace(0, 0.08, 5), stats.ortho_group.rvs(3, random_state=rng)
    rows = np.r_[np.c_[np.cos(angles), np.sin(angles), np.zeros(5)], [[0, 0, 1]]]
    lower, upper = np.r_[np.full(5, 2.0), 0], np.r_[np.full(5, 2.005), np.inf]
    tilted = rows @ turn + 1e-14 * rng.standard_normal((6, 3))
    found = cm.box_probability(lower, upper, A=tilted, df=26)
    in_plane = cm.box_probability(lower[:5], upper[:5], A=rows[:5, :2], df=26)
    assert_agrees(found, in_plane.log_value - math.log(2), 1e-7, slack=1e-9)

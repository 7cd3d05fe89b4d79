"""Gaussians and Student t's on bodies that are thin, badly scaled, or far from their centre."""

import math

import numpy as np
import pytest
from checks import assert_agrees, assert_distributed, assert_mean, skew
from scipy import stats

import convexmeasure as cm


def draw(body, density, n=2000, **keywords):
    samples = cm.sample(body, n, density=density, rng=1, timeout=60, **keywords)
    assert samples.converged and body.contains(samples.points).all()
    return samples.points


def test_a_gaussian_on_a_genome_scale_flux_space(flux_space):
    body = flux_space("iJO1366")
    # So narrow that the rounding errors of the body's own centre break the equalities.
    density = cm.Gaussian(cov=1e-6 * np.eye(body.ambient_dim))
    assert len(np.unique(draw(body, density, 100), axis=0)) == 100


@pytest.mark.parametrize("df", [math.inf, 2])
@pytest.mark.parametrize("variance", [1e-6, 1, 1e12])
def test_the_two_walks_agree_on_a_flux_space(flux_space, variance, df):
    body = flux_space("textbook")
    density = cm.StudentT(df, shape=variance * np.eye(body.ambient_dim))
    first, second = (draw(body, density, walk=walk) for walk in ("billiard", "sequential"))
    assert_mean(first - second, 0)


def test_the_standard_gaussian_on_a_genome_scale_flux_space(flux_space):
    assert len(np.unique(draw(flux_space("iJO1366"), cm.Gaussian(), 100), axis=0)) == 100


def test_a_gaussian_narrower_than_rounding_errors_is_refused(flux_space):
    with pytest.raises(ValueError, match="double precision"):
        cm.sample(flux_space("textbook"), 100, density=cm.Gaussian(cov=1e-20 * np.eye(95)), rng=1)


@pytest.mark.parametrize("variance", [1e-8, 1e-11])
def test_a_narrow_gaussian_finds_the_shortest_flux(flux_space, variance):
    body, identity = flux_space("textbook"), np.eye(95)
    shortest = draw(body, cm.Gaussian(cov=1e-6 * identity)).mean(axis=0)
    points = draw(body, cm.Gaussian(cov=variance * identity))
    assert np.abs(points - shortest).max() < 1e-2
    assert points.std(axis=0).max() < math.sqrt(variance)


@pytest.mark.parametrize("limit", [2e7, 1e8, 1e10])
def test_a_tail_that_doubles_barely_resolve(limit):
    excess = draw(cm.Polytope(lower=[limit]), cm.Gaussian(), 1000)[:, 0] - limit
    assert abs(excess.mean() - 1 / limit) < 0.2 / limit + 3 * np.spacing(limit)
    assert len(draw(cm.Polytope(lower=[limit]), cm.Gaussian(), 10)) == 10


@pytest.mark.parametrize("walk", ["auto", "billiard"])
@pytest.mark.parametrize("seed", range(10))
def test_a_gaussian_on_a_random_thin_box(seed, walk):
    rng = np.random.default_rng(seed)
    dim = rng.integers(2, 9)
    lower = rng.normal(size=dim) * 10 ** rng.uniform(-1, 1.5, dim)
    upper = np.where(rng.random(dim) < 0.25, np.inf, lower + 10 ** rng.uniform(-8, 1, dim))
    matrix = 10 ** rng.uniform(-6, 6, (dim, 1)) * skew(dim, 10, seed)
    body = cm.Polytope(lower=lower, upper=upper).transform(matrix)
    points = draw(body, cm.Gaussian(cov=matrix @ matrix.T), walk=walk)
    for column, low, high in zip(np.linalg.solve(matrix, points.T), lower, upper, strict=True):
        is_thin = high - low < 1e-4
        exact = stats.uniform(low, high - low) if is_thin else stats.truncnorm(low, high)
        assert_distributed(column, exact.cdf)


@pytest.mark.parametrize("walk", ["auto", "billiard"])
@pytest.mark.parametrize("seed", range(10))
def test_a_student_t_on_a_random_thin_slab(seed, walk):
    # Thin rows all but fix their coordinates, and the others are then a Student t again.
    rng = np.random.default_rng(seed)
    thin, free, df = rng.integers(1, 5), rng.integers(1, 5), rng.uniform(3, 8)
    corner = rng.normal(size=thin) * 10 ** rng.uniform(-1, 3)
    widths = (1 + np.abs(corner).max()) * 10 ** rng.uniform(-9, -4, thin)
    turn = skew(thin + free, 1, seed)
    box = cm.Polytope(
        lower=np.r_[corner, [0] * free], upper=np.r_[corner + widths, [np.inf] * free]
    )
    points = draw(box.transform(turn), cm.StudentT(df), walk=walk) @ turn
    for column in ((points[:, :thin] - corner) / widths).T:
        assert_distributed(column, stats.uniform.cdf)
    squares = (points[:, thin:] ** 2).sum(axis=1) * (df + thin) / (df + corner @ corner)
    assert_distributed(squares / free, stats.f(free, df + thin).cdf)


@pytest.mark.parametrize("limit", [1, 1e6, 1e12])
def test_the_billiard_follows_a_student_t_into_its_tail(limit):
    points = draw(cm.Polytope(lower=[limit]), cm.StudentT(3), walk="billiard")[:, 0]
    tails = stats.t.sf(points, 3) / stats.t.sf(1, 3) if limit == 1 else (limit / points) ** 3
    assert_distributed(tails, stats.uniform.cdf)


def test_a_student_ts_scale_mixes_though_no_coordinate_shows_it():
    points = draw(cm.Polytope(lower=np.zeros(100)), cm.StudentT(30), walk="billiard")
    assert_distributed((points**2).mean(axis=1), stats.f(100, 30).cdf)


def test_a_tail_far_beyond_doubles_is_refused():
    with pytest.raises(ValueError, match="double precision"):
        cm.sample(cm.Polytope(lower=[1e50, 0]), 1, density=cm.StudentT(5), walk="billiard")


@pytest.mark.parametrize("df", [0.5, 1])
def test_heavy_tails_on_a_long_thin_box(df):
    body = cm.Box([0, 0], [1e-7, 1e6])
    points = draw(body, cm.StudentT(df), walk="billiard")
    along = stats.t(df + 1, scale=math.sqrt(df / (df + 1)))
    assert_distributed(points[:, 1], lambda x: 2 * along.cdf(x) - 1)


@pytest.mark.parametrize("walk", ["auto", "billiard"])
def test_a_student_t_on_the_whole_space(walk):
    points = draw(cm.Polytope(lower=[None, None]), cm.StudentT(4), walk=walk)
    assert_distributed((points**2).sum(axis=1) / 2, stats.f(2, 4).cdf)


@pytest.mark.parametrize("df", [math.inf, 5])
@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("start", [1e3, 1e4, 1e6])
def test_an_oracle_whose_known_point_is_far_out(start, dim, df):
    half = cm.Oracle(lambda x: x[:, 0] >= 1, start * np.eye(dim)[0], vectorized=True)
    mass = cm.probability(half, cm.StudentT(df), rng=1, timeout=10)
    assert_agrees(mass, stats.t.logsf(1, df), 0.026)
    assert mass.evaluations < 300_000
    tails = stats.t.sf(draw(half, cm.StudentT(df))[:, 0], df)
    assert_distributed(tails / stats.t.sf(1, df), stats.uniform.cdf)


@pytest.mark.parametrize("distance", [1e3, 1e4, 1e6])
def test_a_gaussian_on_a_far_ball(distance):
    ball = cm.Ball([distance, 0, 0], 1)
    # At depth t the ball's section has the squared radius 2t - t², where the density is
    # φ(distance - 1 + t) / 2π to within 1 / distance.
    near = distance - 1
    log_exact = stats.norm.logpdf(near) - 2 * math.log(near)
    mass = cm.probability(ball, cm.Gaussian(), method="annealing", rng=1, timeout=10)
    assert_agrees(mass, log_exact, 0.026, slack=3 / distance)
    assert mass.evaluations < 300_000
    assert_distributed((draw(ball, cm.Gaussian())[:, 0] - near) * near, stats.gamma(2).cdf)


@pytest.mark.parametrize("distance", [1e4, 1e6])
def test_a_student_t_on_a_far_ball(distance):
    ball, density = cm.Ball([distance, 0, 0], 1), cm.StudentT(5)
    log_density = stats.multivariate_t(np.zeros(3), df=5).logpdf([distance, 0, 0])
    mass = cm.probability(ball, density, method="annealing", rng=1, timeout=10)
    assert_agrees(mass, log_density + math.log(4 * math.pi / 3), 0.026)
    radii = np.linalg.norm(draw(ball, density) - [distance, 0, 0], axis=1)
    assert_distributed(radii**3, stats.uniform.cdf)


@pytest.mark.parametrize("scale", [1e5, 1e6, 1e7])
def test_an_exponential_far_wider_than_the_start_of_an_oracle(scale):
    orthant = cm.Oracle(lambda x: (x >= 0).all(axis=1), np.ones(3), vectorized=True)
    drawn = cm.sample(orthant, 2000, density=cm.Exponential(1 / scale), rng=0)
    assert drawn.thin < 1000
    assert drawn.points.mean() == pytest.approx(scale, rel=0.08)


def test_a_student_t_on_a_plane_too_far_to_square():
    def largest_shares(total):
        simplex = cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[total], lower=0)
        return cm.sample(simplex, 4000, density=cm.StudentT(9), rng=0).points.max(axis=1) / total

    assert largest_shares(1e170).mean() == pytest.approx(largest_shares(1e6).mean(), abs=0.01)

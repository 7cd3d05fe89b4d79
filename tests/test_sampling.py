import math

import numpy as np
import pytest
from checks import assert_distributed, assert_mean, equicorrelated, skew
from scipy import stats

import convexmeasure as cm
from benches.cases import gaussians, polytopes

WALKS = ["grid", "hit-and-run", "billiard", "sequential"]
INF = math.inf


def draw(body, n=4000, **keywords):
    samples = cm.sample(body, n, rng=1, **keywords)
    assert samples.converged and samples.points.shape == (n, body.ambient_dim)
    assert body.contains(samples.points).all()
    return samples.points


@pytest.mark.parametrize("walk", WALKS)
def test_simplex(walk):
    points = draw(cm.Polytope(A_eq=np.ones((1, 5)), b_eq=[1], lower=0), walk=walk)
    for column in points.T:
        assert_distributed(column, stats.beta(1, 4).cdf)


@pytest.mark.parametrize("walk", WALKS)
def test_skewed_cube(walk):
    matrix = skew(5, 1000, seed=1)
    points = draw(cm.Box([0] * 5, [1] * 5).transform(matrix), walk=walk)
    for column in np.linalg.solve(matrix, points.T):
        assert_distributed(column, stats.uniform.cdf)


@pytest.mark.parametrize("walk", WALKS[:3])
def test_ball(walk):
    points = draw(cm.Ball([0] * 5, 1), walk=walk)
    assert_distributed(np.linalg.norm(points, axis=1) ** 5, stats.uniform.cdf)
    assert_distributed(points[:, 0], stats.beta(3, 3, -1, 2).cdf)


@pytest.mark.parametrize("walk", ["grid", cm.GridWalk(0.04)])
def test_the_grid_walk_is_uniform_up_to_a_corner_of_five_degrees(walk):
    slope = math.tan(math.radians(2.5))
    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    triangle = cm.Polytope([[-slope, 1], [-slope, -1], [1, 0]], [0, 0, 1]).transform(turn)
    x, y = (draw(triangle, 10_000, walk=walk) @ turn).T
    assert_distributed(x**2, stats.uniform.cdf)
    assert_distributed(y / (slope * x), stats.uniform(-1, 2).cdf)
    assert_mean(x < 0.15, 0.15**2)


def test_a_grid_that_is_too_coarse_is_refused():
    with pytest.raises(ValueError, match=r"too large.*fastest"):
        cm.sample(cm.Box([0] * 9, [1] * 9), 1, walk=cm.GridWalk(1.0))


@pytest.mark.parametrize("walk", WALKS[1:])
def test_truncated_gaussian(walk):
    body = cm.Polytope(lower=[0, 2, -1, None], upper=[None, None, 0.5, None])
    points = draw(body, density=cm.Gaussian([0, 0, 1, 7], np.diag([1, 1, 4, 9])), walk=walk)
    marginals = [
        stats.halfnorm,
        stats.truncnorm(2, INF),
        stats.truncnorm(-1, -0.25, 1, 2),
        stats.norm(7, 3),
    ]
    for column, marginal in zip(points.T, marginals, strict=True):
        assert_distributed(column, marginal.cdf)


@pytest.mark.parametrize("walk", WALKS[1:])
@pytest.mark.parametrize("df", [INF, 4])
def test_a_correlated_density_agrees_with_rejection(walk, df):
    density = cm.StudentT(df, [0.3, 0, 0, 0], equicorrelated(4))
    body = cm.Polytope([[1, 1, 0, 0], [0, 1, -1, 1]], [2, 1], lower=-0.5)
    rivals = stats.multivariate_t(density.loc, density.shape, df, seed=0).rvs(1_000_000)
    points, rivals = draw(body, density=density, walk=walk), rivals[body.contains(rivals)]
    for ours, theirs in zip(points.T, rivals.T, strict=True):
        assert_distributed(ours, stats.ecdf(theirs).cdf.evaluate)


def test_the_billiard_refuses_tails_beyond_its_precision():
    with pytest.raises(ValueError, match="cannot follow"):
        cm.sample(cm.Polytope(lower=[0, 0]), 1, density=cm.StudentT(1), walk="billiard")


@pytest.mark.parametrize("walk", WALKS[1:])
def test_exponential(walk):
    body = cm.Polytope(lower=[0, 0, -1], upper=[None, 1e-3, 1])
    points = draw(body, density=cm.Exponential([1e-4, 3e3, 0]), walk=walk)
    marginals = [stats.expon(scale=1e4), stats.truncexpon(3, scale=1 / 3e3), stats.uniform(-1, 2)]
    for column, marginal in zip(points.T, marginals, strict=True):
        assert_distributed(column, marginal.cdf)


def test_a_steep_exponential_and_one_of_infinite_mass():
    points = draw(cm.Box([0, 0], [1, 1]), density=cm.Exponential([1e9, -1e5]))
    assert_distributed(points[:, 0] * 1e9, stats.expon.cdf)
    assert_distributed((1 - points[:, 1]) * 1e5, stats.expon.cdf)
    with pytest.raises(cm.UnboundedBodyError, match="infinite mass"):
        cm.sample(cm.Polytope(lower=[0, 0]), 1, density=cm.Exponential([1, 0]))


def test_points_come_in_the_users_order():
    points = draw(cm.Polytope(lower=[0, 2, 1]), 40_000, density=cm.Gaussian())
    assert_mean(points, [0.797885, 2.373216, 1.525135])


@pytest.mark.parametrize("limit", [40, 1e4])
def test_far_tail(limit):
    points = draw(cm.Polytope(lower=[limit]), density=cm.Gaussian())
    assert_mean(points, 40.0249688472 if limit == 40 else limit + 1 / limit)


@pytest.mark.parametrize("df", [0.5, 3])
def test_a_students_tail(df):
    points = draw(cm.Polytope(lower=[100]), density=cm.StudentT(df))
    assert_distributed(stats.t.sf(points[:, 0], df) / stats.t.sf(100, df), stats.uniform.cdf)


def test_a_density_on_a_flat_body_is_conditioned():
    line = cm.Polytope(A_eq=[[0, 1]], b_eq=[3])
    assert_distributed(
        draw(line, density=cm.Gaussian(cov=equicorrelated(2)))[:, 0], stats.norm(1.5, 0.75**0.5).cdf
    )
    assert_distributed(
        draw(line, density=cm.StudentT(2))[:, 0], stats.t(3, scale=(11 / 3) ** 0.5).cdf
    )


def test_a_singular_gaussian():
    points = draw(cm.Polytope(lower=[0, None]), density=cm.Gaussian(cov=[[1, 2], [2, 4]]))
    assert np.allclose(points[:, 1], 2 * points[:, 0])
    assert_distributed(points[:, 0], stats.halfnorm.cdf)


def test_flat_bodies():
    segment = cm.Polytope([[-2, 1], [2, -1]], [0, 0], lower=[0, None], upper=[3, None])
    assert_mean(draw(segment), [1.5, 3])
    edge = draw(cm.Polytope([[-1, -1, 0]], [-8], lower=0, upper=4))
    assert (edge[:, :2] == 4).all()
    assert_distributed(edge[:, 2], stats.uniform(0, 4).cdf)
    assert draw(cm.Box([2, 3], [2, 3]), 3).tolist() == [[2, 3]] * 3


def test_mixed_units():
    points = draw(
        cm.Polytope(A_eq=[[1, 1, 1, 0]], b_eq=[1], lower=[0, 0, 0, 200], upper=[1, 1, 1, 900])
    )
    assert_distributed(points[:, 3], stats.uniform(200, 700).cdf)


def branch(least):
    return cm.Polytope(A_eq=[[1, -1, -1]], b_eq=[0], lower=[least, 0, 0], upper=[10, 1000, 1000])


def test_a_branch_is_not_stuck_at_zero_even_when_thin():
    assert_mean(draw(branch(0)), [20 / 3, 10 / 3, 10 / 3])
    thin = draw(branch(9.999999))
    assert_distributed(thin[:, 1] / thin[:, 0], stats.uniform.cdf)
    assert_distributed(thin[:, 0], stats.uniform(9.999999, 1e-6).cdf)


def test_a_models_extra_constraint():
    import cobra

    model, pool = cobra.Model(), cobra.Metabolite("pool")
    model.add_reactions(
        [cobra.Reaction(f"v{i}", upper_bound=cap) for i, cap in ((1, 10), (2, 1000), (3, 1000))]
    )
    for reaction, sign in zip(model.reactions, (1, -1, -1), strict=True):
        reaction.add_metabolites({pool: sign})
    model.add_cons_vars(model.problem.Constraint(model.reactions.v2.flux_expression, lb=4))
    table = cm.sample(cm.Polytope.from_cobra(model), 4000, rng=1).to_pandas()
    assert list(table) == ["v1", "v2", "v3"]
    assert_mean(table, [8, 6, 2])


@pytest.mark.parametrize(("name", "n"), [("textbook", 4000), ("iJO1366", 1000)])
def test_flux_samples_are_feasible_and_mixed(flux_space, name, n):
    body = flux_space(name)
    samples = cm.sample(body, n, rng=1)
    assert samples.converged and body.contains(samples.points).all()
    assert ((body.lower <= samples.points) & (samples.points <= body.upper)).all()
    assert np.isnan(samples.ess).any()
    assert np.nanmin(samples.ess) > 0.4 * n


def test_the_two_fast_walks_agree_on_e_coli_core(flux_space):
    first, second = (draw(flux_space("textbook"), 20_000, walk=walk) for walk in WALKS[2:])
    assert_mean(first - second, 0)


def test_a_long_billiard_run_stays_inside():
    case = polytopes.skewed(polytopes.birkhoff(4), 1e4, seed=1)
    points = draw(cm.Polytope(case.A, case.b), 400_000, walk="billiard")
    assert (points @ case.A.T - case.b).max() < 1e-10


def test_a_few_points_are_spread_like_independent_ones():
    body = cm.Polytope([[1] * 6], [1], lower=0)
    for walk in ("billiard", "hit-and-run"):
        firsts = [cm.sample(body, 1, walk=walk, rng=seed).points[0, 0] for seed in range(500)]
        assert_distributed(firsts, stats.beta(1, 6).cdf)


def test_a_walk_that_has_not_mixed_says_so():
    with pytest.warns(cm.ConvergenceWarning, match="not mixed"):
        samples = cm.sample(cm.Box([0] * 20, [1] * 20), 1000, walk="hit-and-run", thin=1, rng=1)
    assert not samples.converged and samples.rhat.max() > 1.1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("n", "thin"), [(1001, 1), (2000, 60), (40, 5)])
def test_diagnostics_agree_with_arviz(n, thin):
    import arviz

    samples = cm.sample(
        cm.Box([0] * 4, [1] * 4), n, walk="hit-and-run", thin=thin, n_chains=3, rng=1
    )
    data = arviz.convert_to_dataset(samples.chains)
    assert samples.ess == pytest.approx(arviz.ess(data)["x"].values, rel=1e-6)
    tail = arviz.ess(data, method="tail", prob=(0.05, 0.95))
    assert samples.ess_tail == pytest.approx(tail["x"].values, rel=1e-6)
    assert samples.rhat == pytest.approx(arviz.rhat(data)["x"].values, rel=1e-6)


def test_the_result():
    samples = cm.sample(cm.Box([0, 1], [1, 1]), 10, n_chains=4, rng=1)
    assert samples.chains.shape == (4, 3, 2) and np.asarray(samples).shape == (10, 2)
    assert np.isnan(samples.ess).all()


def test_sectors():
    assert cm.volume(cm.Sector.from_generators([[1, 0], [1, 1]])).value == pytest.approx(
        2 * math.pi / 8
    )
    assert cm.volume(cm.Sector([[1, 0], [1, 1]])).value == pytest.approx(2 * math.pi * 3 / 8)
    pyramid = cm.Sector.from_generators([[x, y, 1] for x in (-1, 0, 1) for y in (-1, 1)])
    assert cm.volume(pyramid).value == pytest.approx(4 * math.pi / 6)
    assert cm.fraction(cm.Sector([[1, 0, 0]]), pyramid).value == pytest.approx(0.5)
    assert cm.volume(cm.Sector.from_generators([[1, 0], [-1, 1], [-1, -1]])).value == pytest.approx(
        2 * math.pi
    )
    arc = cm.Sector.from_generators([[1, 0, 0], [0, 1, 0]])
    assert cm.volume(arc).value == 0
    assert cm.volume(arc, measure="hull").value == pytest.approx(math.pi / 2)
    assert_distributed(np.arccos(draw(arc)[:, 0]), stats.uniform(0, math.pi / 2).cdf)
    with pytest.raises(cm.EmptyBodyError):
        cm.sample(cm.Sector([[1, 0], [0, 1], [-1, -1]]), 1)


def test_a_tiny_sector_is_sampled_uniformly():
    points = draw(cm.Sector(gaussians.weyl_b(40).normals))
    rivals = np.sort(abs(np.random.default_rng(0).standard_normal((200_000, 40))))
    rivals /= np.linalg.norm(rivals, axis=1, keepdims=True)
    assert np.allclose(np.linalg.norm(points, axis=1), 1)
    for column in (0, 20, 39):
        assert_distributed(points[:, column], stats.ecdf(rivals[:, column]).cdf.evaluate)


def test_a_sector_in_many_dimensions():
    points = draw(cm.Sector(np.eye(2, 3000)), 1000)
    assert_distributed(points[:, 0] * 3000**0.5, stats.halfnorm.cdf)
    assert_distributed(points[:, 2] * 3000**0.5, stats.norm.cdf)


def test_a_thin_wedge():
    points = draw(cm.Sector([[1, 1e-9, 0], [-1, 1e-9, 0]]))
    assert_distributed(points[:, 2], stats.uniform(-1, 2).cdf)


@pytest.mark.parametrize("p", [1, 2, 3.5, 300])
def test_balls_are_drawn_directly(p):
    samples = cm.sample(cm.Ball([0] * 40, 1, p=p), 4000, rng=1)
    assert samples.walk == "direct"
    assert_distributed(np.linalg.norm(samples.points, p, axis=1) ** 40, stats.uniform.cdf)
    share = stats.beta(1 / p, 39 / p + 1)
    assert_distributed(abs(samples.points[:, 0]), lambda x: np.where(x**p > 0, share.cdf(x**p), x))


def test_an_unknown_kind_of_density_is_refused():
    class Cauchy(cm.Exponential.__base__):
        names, _parameters = None, ()

    with pytest.raises(TypeError, match="not a Cauchy"):
        cm.sample(cm.Box([0], [1]), 10, density=Cauchy())

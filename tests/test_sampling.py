import math

import numpy as np
import pytest
from checks import assert_distributed, assert_mean, equicorrelated, skew
from scipy import stats
from scipy.sparse.csgraph import connected_components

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


@pytest.mark.parametrize("seed", range(20))
def test_nearly_opposite_rows_cost_at_most_one_dimension(seed):
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(4, 15))
    row, middle = rng.standard_normal(dim), 1e3 + rng.random(dim)
    thickness = 10 ** rng.uniform(-14, -12)
    A = np.array([row, -row * (1 + 100 * thickness * rng.standard_normal(dim))])
    b = A @ middle + thickness * np.abs(row) @ middle
    body = cm.Polytope(A, b, lower=middle - 1, upper=middle + 1)
    assert body.dim >= dim - 1
    points = cm.sample(body, 200, rng=0).points
    assert body.contains(points).all() and points.std(axis=0).min() > 0.1


@pytest.mark.parametrize("seed", [15, 67, 108, 122, 363, 491, 643, 733, 796, 1892, 2010])
def test_each_pair_of_nearly_opposite_rows_costs_at_most_one_dimension(seed):
    """At these seeds the rows cancel only all together, or leave a gap just below zero."""
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(3, 20))
    A = rng.normal(size=(int(rng.integers(1, dim)), dim))
    middle = rng.random(dim) + rng.choice([1e3, 1e6])
    pairs = min(int(rng.integers(1, 3)), len(A))
    slacks, thickness = rng.random(len(A)), 10 ** rng.uniform(-14.5, -11.5)
    slacks[:pairs] = thickness * (np.abs(A) @ middle)[:pairs]
    tilt = thickness * middle.mean() * 10 ** rng.uniform(-2, 1)
    A = np.vstack([A, -A[:pairs] * (1 + tilt * rng.normal(size=(pairs, dim)))])
    b = A @ middle + np.r_[slacks, slacks[:pairs]]
    body = cm.Polytope(A, b, lower=middle - 1, upper=middle + 1)
    assert body.dim >= dim - pairs
    assert body.contains(cm.sample(body, 100, rng=0).points).all()


def test_an_equality_whose_other_side_is_rounded_keeps_its_whole_segment():
    body = cm.Polytope([[1, 3], [-0.333333333333, -1]], [1, -0.333333333333], lower=0)
    assert cm.volume(body, measure="hull").value == pytest.approx(np.hypot(1, 1 / 3))


@pytest.mark.parametrize("digits", range(8, 17))
def test_equalities_whose_other_sides_are_rounded_leave_the_rest_their_room(digits):
    A_eq, b_eq = np.array([[4, -2, 1, 2], [2, 4, -3, 5]]), np.array([5, 6])
    A = np.vstack([A_eq, np.round(-A_eq / 7, digits), np.ones(4)])
    point = np.array([1, 2, 3, 1])
    body = cm.Polytope(A, np.r_[b_eq, A[2:4] @ point, 20], lower=0)
    assert body.dim >= 2
    assert body.contains(cm.sample(body, 100, rng=0).points).all()


def test_exact_rows_of_very_unequal_weights_are_all_equalities():
    A = [[0, 0, 1], [2, 3, 1], [0, 2, 0], [-2, -19, -10001]]
    assert cm.Polytope(A, [-3, 6, 6, 29946], lower=[-2000, 3, -3], upper=[1000, 100, -2]).dim == 0
    A = [[0, -2, 1], [0, 3, 0], [-3, 2, 0], [12288, -8191.8779296875, -0.0625], [-1, -3, -2]]
    bounds = {"lower": [-16, -131071, -(2**-20)], "upper": [0.0625, 129, 262144]}
    assert cm.Polytope(A, [-2, 3, 2, -8191.8779296875, 65533], **bounds).dim == 0


@pytest.mark.parametrize("seed", [*range(20), 44, 247, 405])
def test_a_transport_of_very_unequal_masses_has_the_dimension_of_its_cycles(seed):
    rng = np.random.default_rng(seed)
    shape = sources, sinks = rng.integers(2, 6, 2)
    plan = rng.integers(1, 10, shape) * 2.0 ** rng.integers(-20, 20, shape)
    plan *= rng.random(shape) < 0.7
    upper = np.where(rng.random(shape) < 0.5, np.inf, plan * rng.choice([1, 2, 8], shape))
    A = np.r_[np.kron(np.eye(sources), np.ones(sinks)), -np.kron(np.ones(sources), np.eye(sinks))]
    # A route can change if the residual graph has a cycle through it.
    residual = np.zeros((sources + sinks,) * 2)
    residual[:sources, sources:], residual[sources:, :sources] = plan < upper, plan.T > 0
    count, part = connected_components(residual, connection="strong")
    routes = ((part[:sources, None] == part[sources:]) & (upper > 0)).sum()
    body = cm.Polytope(A, A @ plan.ravel(), lower=0, upper=upper.ravel())
    assert body.dim == routes - (sources + sinks) + count


def test_a_small_flow_that_carries_the_rounding_of_large_ones_is_accepted():
    tails = [10, 6, 2, 4, 5, 4, 0, 1, 3, 6, 2, 9, 6]
    heads = [8, 8, 5, 5, 1, 8, 4, 4, 10, 10, 9, 1, 0]
    S = np.eye(11)[:, tails] - np.eye(11)[:, heads]
    b = np.r_[-0.0039, -95e4, 930074, 0.0064, 21e3, 448926, 700000.0039, 0, 0, -45e4, -700000.0064]
    lower = np.zeros(13)
    lower[[3, 11]] = -0.045, 48e4
    upper = [1e3, 1e3, 610074, 21000.0076, 470000.093, 22e4, 0.0059, 0, 23000.0064, 700000.097]
    upper += [93e4, 480000.066, 180000.0039]
    assert cm.Polytope(np.r_[S, -S], np.r_[b, -b], lower=lower, upper=upper).dim == 0


def test_nearly_constant_rows_that_cancel_must_each_hold():
    row = np.array([1, 1e-12, 1e-12])
    given = {"A_eq": [[1, 0, 0]], "b_eq": [1], "lower": [-np.inf, 0, 0], "upper": [np.inf, 1, 1]}
    assert cm.Polytope([row, -row], [5, -5], **given).dim == -1


@pytest.mark.parametrize("seed", [13, 52, 82, 94, 128, 257, 650, 906])
def test_a_hull_meets_every_row_or_is_refused(seed):
    """Groups of rows nearly cancel, and are too nearly dependent for double precision."""
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(3, 9))
    middle, width = rng.random(dim) + rng.choice([0, 1e3, 1e6]), 10 ** rng.uniform(-3, 0)

    def blurred(rows, most):
        noise = 10 ** rng.uniform(-14, most) * rng.normal(size=rows.shape)
        return rows * (1 + noise * rng.integers(2))

    groups = []
    for _ in range(rng.integers(1, 4)):
        rows = rng.integers(-2, 3, (rng.integers(1, 3), dim)).astype(float)
        if groups and rng.random() < 0.5:
            rows[0] = groups[0][0]
        rows = blurred(rows, -5)
        groups.append(np.vstack([rows, blurred(-rows.sum(axis=0), -6)]))
    A = np.vstack(groups)
    b = A @ middle + rng.choice([0, 1e-15, 1e-13]) * (np.abs(A) @ middle)
    body = cm.Polytope(A, b, lower=middle - width, upper=middle + width)
    try:
        assert body.contains(cm.sample(body, 20, rng=0).points).all()
    except ValueError as refusal:
        assert "too thin or too skewed" in str(refusal)


@pytest.mark.parametrize(("seed", "dim"), [(419, 8), (461, 12), (533, 6), (599, 5)])
def test_equalities_that_pin_most_variables_leave_the_rest_their_room(seed, dim):
    """The dimensions are those of exact rational elimination."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(10, 36))
    shapes = [(int(rng.integers(1, 2 * count)), count), (int(rng.integers(0, count - 1)), count)]
    A, A_eq = (
        rng.normal(size=shape) * (rng.random(shape) < 3 / count) * 10 ** rng.uniform(-3, 3, shape)
        for shape in shapes
    )
    point = rng.random(count) * (rng.random(count) > 0)
    b = A @ point + 10 ** rng.uniform(-5, 0, len(A))
    upper = 1 + 10 ** rng.uniform(-2, 5, count)
    body = cm.Polytope(A, b, A_eq=A_eq, b_eq=A_eq @ point, lower=0, upper=upper)
    assert body.dim == dim
    assert body.contains(cm.sample(body, 100, walk="billiard", rng=0).points).all()


def test_a_bound_that_only_a_tight_row_pins_stays_pinned():
    assert cm.Polytope([[1, 1, 1]], [1.01], lower=[0.01, 1, 0]).dim == 0
    for upper in (1, 1e-6):
        edge = cm.Polytope([[1, 1]], [1e6 + 8e-7], lower=[1e6, 0], upper=[1e6, upper])
        assert edge.contains(cm.sample(edge, 10, rng=0).points).all()


def test_plain_contradictions_are_empty_in_any_units():
    assert cm.Polytope(A_eq=[[1, 1]], b_eq=[1e11], lower=0, upper=1).dim == -1
    assert cm.Polytope(A_eq=[[1, 1]], b_eq=[1], lower=0, upper=1e-11).dim == -1
    rows = [[1, 1, 0, 0, 0], [-1, -1, *[1.8e-6] * 3]]
    assert cm.Polytope(rows, [2e6 + 0.9, -2e6 + 4.3], lower=1e6, upper=1e6 + 1).dim == -1

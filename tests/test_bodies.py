"""One contract for every kind of body, also when it is hidden behind a membership test."""

import itertools
import math
import pickle

import numpy as np
import pytest
from checks import assert_agrees, assert_distributed, assert_mean, skew
from scipy import special, stats

import convexmeasure as cm

CORNERS = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
FACES = np.vstack([0.5 + np.eye(3) / 2, 0.5 - np.eye(3) / 2])
MAP = skew(4, 30, seed=1)


def correlations(order):
    units = np.eye(order)
    pairs = itertools.combinations(range(order), 2)
    return cm.Spectrahedron(
        units, [np.outer(units[i], units[j]) + np.outer(units[j], units[i]) for i, j in pairs]
    )


def half_ball_mean(dim):
    return math.gamma(dim / 2 + 1) / (math.sqrt(math.pi) * math.gamma((dim + 3) / 2))


# Each body with its volume and its centroid.
BODIES = {
    "simplex": (cm.Polytope([[1] * 4], [1], lower=0), 1 / 24, [0.2] * 4),
    "box": (cm.Box([0, -1e-6, 5], [1e6, 1e-6, 6]), 2, [5e5, 0, 5.5]),
    "interval": (cm.Ball([3], 2), 4, [3]),
    "ball": (cm.Ball([1, 2, 3], 2), 32 * math.pi / 3, [1, 2, 3]),
    "1-ball": (cm.Ball([0] * 5, 1, p=1), 2**5 / 120, [0] * 5),
    "4-ball": (cm.Ball([0] * 6, 1, p=4), 26.69748041, [0] * 6),
    "max-ball": (cm.Ball([1, 1], 3, p=math.inf), 36, [1, 1]),
    "ellipsoid": (cm.Ellipsoid([1] * 4, MAP @ MAP.T), math.pi**2 / 2 * 900, [1] * 4),
    "hull": (cm.Hull(np.vstack([CORNERS, CORNERS, FACES, [[0.5] * 3]])), 1, [0.5] * 3),
    "zonotope": (cm.Zonotope([[1, 0], [0, 1], [1, 1]], [5, 0]), 12, [5, 0]),
    "spectrahedron": (correlations(3), math.pi**2 / 2, [0] * 3),
    "image": (cm.Ball([0] * 4, 1, p=1).transform(MAP, [1, 2, 3, 4]), 2 / 3 * 900, [1, 2, 3, 4]),
    "intersection": (
        cm.Ball([0] * 10, 1) & cm.Polytope(lower=[0] * 10),
        0.00249039457,
        [half_ball_mean(10)] * 10,
    ),
    "lens": (
        cm.Ball([0, 0, 0], 1) & cm.Ball([1.9, 0, 0], 1),
        math.pi * 5.9 * 0.01 / 12,
        [0.95, 0, 0],
    ),
}


@pytest.fixture(
    params=[(name, hidden) for name in BODIES for hidden in (False, True)], ids=str, scope="module"
)
def case(request):
    name, hidden = request.param
    body, volume, centroid = BODIES[name]
    if hidden:
        body = cm.Oracle(body.contains, cm.sample(body, 1, rng=0).points[0], vectorized=True)
    return body, math.log(volume), np.array(centroid, float)


@pytest.mark.parametrize("method", ["auto", "annealing", "nested-balls"])
def test_volume(case, method):
    body, log_volume, centroid = case
    if method == "nested-balls" and isinstance(body, cm.Oracle) and body.ambient_dim >= 4:
        pytest.skip("it is slow, and smaller oracles take the same path")
    found = cm.volume(body, method=method, rtol=0.1, rng=1)
    assert_agrees(found, log_volume, 0.051, slack=1e-8)
    assert found.dim == body.dim == body.ambient_dim == len(centroid)


def test_samples(case):
    body, _, centroid = case
    samples = cm.sample(body, 2000, rng=1)
    assert samples.converged and body.contains(samples.points).all()
    assert_mean(samples.points, centroid)
    assert min(samples.ess.min(), samples.ess_tail.min()) > 800


def test_membership(case):
    body, _, centroid = case
    assert body.contains(centroid) is True
    assert body.contains([[centroid, centroid + 1e7]]).tolist() == [[True, False]]
    with pytest.raises(ValueError, match="coordinates"):
        body.contains(np.zeros(len(centroid) + 1))


def test_a_plane_through_the_centroid_of_an_image_leaves_a_fair_share(case):
    body, log_volume, centroid = case
    dim = len(centroid)
    lifted = body.transform(np.vstack([2 * np.eye(dim), np.zeros(dim)]), 1.0)
    assert_agrees(cm.volume(lifted, rtol=0.1, rng=1), log_volume + dim * math.log(2), 0.051, 1e-8)
    normal = np.eye(1, dim + 1)
    halves = [cm.Polytope(sign * normal, [sign * (2 * centroid[0] + 1)]) for sign in (1, -1)]
    sides = [
        lifted.intersect(half, interior_point=np.r_[2 * centroid, 0] + 1 - 0.01 * half.A[0])
        for half in halves
    ]
    shares = [cm.fraction(side, lifted, rtol=0.1, rng=2).value for side in sides]
    assert sum(shares) == pytest.approx(1, abs=0.15)
    assert min(shares) > 0.3


def test_gaussian_mass_is_the_mean_density_times_the_volume(case):
    body, log_volume, centroid = case
    points = cm.sample(body, 20_000, rng=1).points
    cov = 4 * np.atleast_2d(np.cov(points.T))
    white = np.linalg.solve(np.linalg.cholesky(cov), (points - centroid).T)
    logs = stats.norm.logpdf(white).sum(axis=0) - np.linalg.slogdet(cov)[1] / 2
    found = cm.probability(body, cm.Gaussian(centroid, cov), rtol=0.05, rng=1)
    assert_agrees(found, log_volume + special.logsumexp(logs) - math.log(len(logs)), 0.026, 0.02)


def test_rounding(case):
    body, log_volume, _ = case
    rounding = cm.round_body(body)
    points = cm.sample(rounding.body, 1000, rng=1).points
    variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T)))
    assert 0.4 < variances[0] <= variances[-1] < 2.5
    assert body.contains(points @ rounding.matrix.T + rounding.shift).all()
    assert rounding.body.contains(
        rounding.inner_radius * points / np.linalg.norm(points, axis=1)[:, None]
    ).all()
    restored = rounding.body.transform(rounding.matrix, rounding.shift)
    assert_agrees(cm.volume(restored, rtol=0.1, rng=1), log_volume, 0.051, 1e-8)


def test_bodies_are_immutable_and_can_be_pickled(case):
    body = case[0]
    with pytest.raises(AttributeError):
        body.dim = 3
    copy = pickle.loads(pickle.dumps(body))
    assert np.array_equal(cm.sample(copy, 5, rng=1).points, cm.sample(body, 5, rng=1).points)


@pytest.mark.parametrize("name", BODIES)
def test_the_ellipsoid_method_certifies_both_radii(name):
    body = BODIES[name][0]
    rounding, dim = cm.round_body(body, method="ellipsoid"), body.dim
    points = cm.sample(rounding.body, 2000, rng=1).points
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    assert lengths.max() <= rounding.outer_radius <= 2.001 * dim**1.5 * rounding.inner_radius
    assert rounding.body.contains(rounding.inner_radius * points / lengths).all()
    assert body.contains(points @ rounding.matrix.T + rounding.shift).all()


@pytest.mark.parametrize("method", ["isotropic", "ellipsoid"])
def test_a_cut_cone_can_be_made_round(method):
    body = cm.SecondOrderCone(np.eye(2, 3), [0, 0], [0, 0, 1]) & cm.Polytope([[0, 0, 1]], [1])
    rounding = cm.round_body(body, method=method)
    points = cm.sample(rounding.body, 200, rng=1).points
    assert body.contains(points @ rounding.matrix.T + rounding.shift).all()
    restored = rounding.body.transform(rounding.matrix, rounding.shift)
    assert_agrees(cm.volume(restored, rng=1), math.log(math.pi / 3), 0.026, 1e-8)


def test_bodies_copy_their_input():
    center = np.zeros(2)
    ball = cm.Ball(center, 1)
    center += 5
    assert ball.contains([0, 0]) and not ball.center.flags.writeable


def test_boundary_points_are_contained():
    assert cm.Ball([1e6, 0], 0.1).contains([1e6 + 0.1, 0])
    points = np.random.default_rng(0).standard_normal((40, 5))
    assert cm.Hull(points).contains(points).all()
    assert correlations(3).contains([1, 1, 1])


def test_a_ball_whose_volume_underflows():
    assert cm.volume(cm.Ball(np.zeros(500), 1)).log_value == pytest.approx(-847.8627603, abs=1e-7)


def test_the_hull_of_a_cross_polytope():
    found = cm.volume(cm.Hull(np.vstack([np.eye(15), -np.eye(15)])), rng=1)
    assert_agrees(found, 15 * math.log(2) - math.lgamma(16), 0.025)


def test_a_zonotope_is_sampled_by_volume_and_not_by_coefficients():
    points = cm.sample(cm.Zonotope([[1, 0], [0, 1], [1, 1]]), 20_000, rng=1).points
    assert_mean(points[:, 0] ** 2, 10 / 9)


def test_flat_hulls_and_zonotopes():
    triangle = cm.Hull(np.eye(3))
    with pytest.raises(cm.FlatBodyError, match="span only 2"):
        cm.volume(triangle)
    assert cm.volume(triangle, measure="hull").value == pytest.approx(math.sqrt(3) / 2)
    assert triangle.contains(cm.sample(triangle, 100, rng=1).points).all()
    assert cm.volume(cm.Zonotope([[3, 4], [6, 8]]), measure="hull").value == pytest.approx(30)
    assert cm.sample(cm.Hull([[1, 2]] * 3), 2).points.tolist() == [[1, 2]] * 2


def test_a_portfolio_simplex_cut_by_a_variance_ellipsoid():
    cov = 0.02 * (np.eye(6) + 0.3) * np.outer(*[np.linspace(0.7, 1.5, 6)] * 2)
    simplex = cm.Polytope(A_eq=np.ones((1, 6)), b_eq=[1], lower=0)
    calm = simplex & cm.Ellipsoid(np.zeros(6), 0.011 * np.linalg.inv(cov))
    draws = np.random.default_rng(0).dirichlet(np.ones(6), 2_000_000)
    kept = draws[((draws @ cov) * draws).sum(axis=1) <= 0.011]
    log_share = math.log(len(kept) / len(draws))
    assert calm.dim == 5
    assert_agrees(cm.fraction(calm, simplex, rtol=0.02, rng=1), log_share, 0.01, 0.01)
    points = cm.sample(calm, 4000, rng=1).points
    assert calm.contains(points).all()
    assert_distributed(points[:, 0], stats.ecdf(kept[:, 0]).cdf.evaluate)
    assert cm.probability(calm, cm.Gaussian()).value == 0
    assert cm.round_body(calm).matrix.shape == (6, 5)
    weighted = cm.sample(calm, 4000, density=cm.Exponential([9, 0, 0, 0, 0, 0]), rng=1).points
    assert_mean(weighted, np.average(kept, axis=0, weights=np.exp(-9 * kept[:, 0])))


def test_disjoint_and_touching_intersections():
    ball = cm.Ball([0, 0, 0], 1)
    assert cm.volume(ball & cm.Ball([2.1, 0, 0], 1)).value == 0
    assert cm.volume(ball & cm.Polytope(A_eq=[[1, 0, 0]], b_eq=[1.5])).value == 0
    with pytest.raises(cm.EmptyBodyError):
        cm.sample(ball & cm.Polytope([[1, 1, 1]], [-2]), 1)
    with pytest.raises(cm.FlatBodyError):
        cm.volume(ball & cm.Ball([2, 0, 0], 1))


def test_the_section_of_a_ball_is_exact():
    disc = cm.Ball([0, 0, 0], 1) & cm.Polytope(A_eq=[[0, 0, 2]], b_eq=[1])
    assert_agrees(cm.volume(disc), math.log(0.75 * math.pi), 0)


@pytest.mark.parametrize("radius", [0.01, 3, 100])
@pytest.mark.parametrize(("method", "cap"), [("auto", 1e-10), ("annealing", 0.026)])
def test_the_mass_of_a_ball(radius, method, cap):
    ball = cm.Ball(np.zeros(8), radius)
    found = cm.probability(ball, cm.Gaussian(), method=method, rng=1)
    assert_agrees(found, stats.chi.logcdf(radius, 8), cap)
    exact = stats.f.logcdf(radius**2 / 8, 8, 5)
    assert_agrees(cm.probability(ball, cm.StudentT(5), method=method, rng=1), exact, cap)


def test_the_mass_of_a_distant_ball():
    found = cm.probability(cm.Ball([30, 0, 0, 0], 2), cm.Gaussian(), method="annealing", rng=1)
    terms = stats.poisson.logpmf(np.arange(200), 450) + stats.chi2.logcdf(4, 4 + 2 * np.arange(200))
    assert_agrees(found, special.logsumexp(terms), 0.026)


def test_an_unbounded_spectrahedron():
    hyperbola = cm.Spectrahedron([[0, 1], [1, 0]], [[[1, 0], [0, 0]], [[0, 0], [0, 1]]])
    with pytest.raises(cm.UnboundedBodyError):
        cm.volume(hyperbola)
    x = np.linspace(1e-3, 10, 10_000)
    exact = math.log((stats.norm.pdf(x) * stats.norm.sf(1 / x)).sum() * (x[1] - x[0]))
    assert_agrees(cm.probability(hyperbola, cm.Gaussian(), rng=1), exact, 0.026)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cm.Ball([0, 0], -1), "radius"),
        (lambda: cm.Ball([0, 0], 1, p=0.5), "at least 1"),
        (lambda: cm.Ball([0, np.nan], 1), r"center\[1\] is nan"),
        (lambda: cm.Ellipsoid([0, 0], [[1, 2], [2, 1]]), "matrix is not positive"),
        (lambda: cm.Ellipsoid([0, 0], np.eye(3)), "shape"),
        (lambda: cm.Hull([]), "points"),
        (lambda: cm.Zonotope([[1, 0]], [0, 0, 0]), "center has length 3"),
        (lambda: cm.Spectrahedron(np.eye(2), [[[0, 1], [0, 0]]]), r"F\[0\] is not symmetric"),
        (lambda: cm.Ball([0, 0], 1).transform([[1, 1], [2, 2]]), "full column rank"),
        (lambda: cm.Ball([0, 0], 1) & cm.Ball([0], 1), "2 and 1"),
        (lambda: cm.volume(cm.Ball([0, 0], 1), method="sequential"), "needs a polytope"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(("radius", "side"), [(1, 1e20), (1e-15, math.inf), (1e15, math.inf)])
def test_parts_at_unlike_scales(radius, side):
    share = cm.fraction(cm.Box([0, 0], [side, side]), cm.Ball([0, 0], radius), rng=1)
    assert_agrees(share, math.log(0.25), 0.026)


def test_curved_bodies_and_sectors_match_labels():
    from pandas import DataFrame, Series

    center = Series({"a": 0, "b": 100})
    quadrant = cm.Box(Series({"b": 100, "a": 0}), Series({"a": 9, "b": 109}))
    for body, area in [
        (cm.Ball(center, 1), math.pi),
        (cm.Ellipsoid(center, DataFrame(np.diag([4, 1]), ["b", "a"], ["b", "a"])), 2 * math.pi),
        (cm.Zonotope(DataFrame(np.diag([2, 1]), columns=["b", "a"]), center), 8),
        (cm.Oracle(lambda x: abs(x - [0, 100]).sum() <= 1, center), 2),
        (cm.Ball([0, 0], 1).transform(DataFrame(np.eye(2), ["b", "a"]), center), math.pi),
    ]:
        inner = Series({"b": 100.1, "a": 0.1})
        for both in (
            body.intersect(quadrant, interior_point=inner),
            quadrant.intersect(body, interior_point=inner),
        ):
            assert_agrees(cm.volume(both, rtol=0.1, rng=1), math.log(area / 4), 0.051)
        assert cm.sample(body, 50, rng=1).to_pandas()["b"].min() > 97
    first, second = (cm.Sector(DataFrame([[1, 0]], columns=list(order))) for order in ("ab", "ba"))
    assert cm.volume(first & second).value == pytest.approx(math.pi / 2)

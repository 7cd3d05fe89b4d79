"""Exact volumes of hulls and their intersections, and the limits on their work."""

import itertools
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from checks import assert_agrees, skew
from scipy import spatial, special

import convexmeasure as cm

SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1.0]])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


@pytest.fixture
def facets_made(monkeypatch):
    """The size of each hull that Qhull is asked for."""
    sizes, convex_hull = [], spatial.ConvexHull

    def counting(*arguments, **keywords):
        hull = convex_hull(*arguments, **keywords)
        sizes.append(len(hull.simplices))
        return hull

    monkeypatch.setattr(spatial, "ConvexHull", counting)
    return sizes


@pytest.mark.parametrize("shape", [(18, 10), (400, 4), (100, 7), (3000, 5), (32, 30), (70_000, 2)])
def test_hulls_with_few_facets_are_exact(shape):
    points = normal(*shape)
    expected = math.log(spatial.ConvexHull(points).volume)
    assert_agrees(cm.volume(cm.Hull(points), method="exact"), expected, 0, slack=1e-8)


def test_hull_of_a_grid_is_exact():
    points = np.array(list(itertools.product(range(4), repeat=5)))
    assert_agrees(cm.volume(cm.Hull(points), method="exact"), 5 * math.log(3), 0, slack=1e-8)


def test_polytope_with_few_vertices_is_exact():
    # A corner of the 10-simplex is cut off.
    body = cm.Polytope(np.ones(10), [1], lower=0, upper=[0.5] + [np.inf] * 9)
    expected = math.log1p(-(0.5**10)) - math.lgamma(11)
    assert_agrees(cm.volume(body, method="exact"), expected, 0, slack=1e-8)


@pytest.mark.parametrize("shape", [(200, 10), (100, 20), (200, 60)])
def test_hopeless_hulls_are_refused_after_bounded_work(shape, facets_made):
    with pytest.raises(ValueError, match="no exact method"):
        cm.volume(cm.Hull(normal(*shape)), method="exact")
    assert 0 < max(facets_made) <= 150_000
    assert sum(facets_made) <= 300_000


def test_auto_gives_up_on_qhull_early(facets_made):
    assert cm.volume(cm.Hull(normal(200, 8)), rtol=0.3, rng=0).method == "annealing"
    assert 0 < sum(facets_made) <= 6000


def test_an_earlier_auto_does_not_change_exact():
    body = cm.Hull(normal(100, 7))
    estimate = cm.volume(body, rng=0)
    assert_agrees(estimate, cm.volume(body, method="exact").log_value, 0.03)
    assert cm.volume(body, rng=0).log_value == estimate.log_value


@pytest.mark.parametrize("method", ["exact", "auto"])
@pytest.mark.parametrize(
    ("other", "area"),
    [
        (cm.Hull(SQUARE + 0.5), 0.25),
        (cm.Hull(SQUARE), 1.0),
        (cm.Hull(SQUARE + np.array([0.999, 0])), 0.001),
        (cm.Box([0.5, 0.5], [2, 2]), 0.25),
        (cm.Polytope([[1, 1]], [0.5]), 0.125),
        (cm.Zonotope([[0.5, 0], [0, 0.25], [0, 0.25]]), 0.25),
        (cm.Ball([0, 0], 1, p=1), 0.5),
        (cm.Polytope(A_eq=[[1, -1]], b_eq=[0]), math.sqrt(2)),
    ],
)
def test_overlaps_with_a_square_are_exact(other, area, method):
    assert_agrees(cm.volume(cm.Hull(SQUARE) & other, method=method), math.log(area), 0, slack=1e-9)


@pytest.mark.parametrize("dim", [1, 2, 3, 4, 5])
def test_overlaps_of_skewed_cubes_are_exact(dim):
    matrix, shift = skew(dim, 100, seed=dim), np.random.default_rng(dim).uniform(-0.8, 0.8, dim)
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=dim)))
    both = cm.Hull(corners @ matrix.T) & cm.Zonotope(matrix.T / 2, matrix @ shift)
    expected = np.log(1 - np.abs(shift)).sum() + np.linalg.slogdet(matrix)[1]
    assert_agrees(cm.volume(both, method="exact"), expected, 0, slack=1e-8)


@pytest.mark.parametrize(("count", "dim"), [(11, 10), (14, 10), (22, 20), (500, 4)])
def test_cones_with_few_facets_are_listed(count, dim):
    # The extra rays are inside the orthant.
    rays = np.vstack([np.eye(dim), np.abs(normal(count - dim, dim))]) @ skew(dim, 1, seed=0)
    share = cm.sector_fraction(cm.Sector.from_generators(rays).normals, rng=0)
    assert_agrees(share, -dim * math.log(2), 1e-3, slack=1e-9)


def test_cone_of_eleven_extreme_rays():
    # The last ray adds a simplicial cone across the orthant's facet x[0] = 0.
    rays = np.vstack([np.eye(10), np.r_[-1, np.ones(9)]])
    beyond = cm.sector_fraction(np.linalg.inv(rays[1:]).T, rng=1, rtol=1e-4).value
    share = cm.sector_fraction(cm.Sector.from_generators(rays).normals, rng=0)
    assert_agrees(share, math.log(2.0**-10 + beyond), 1e-3, slack=1e-4)


def test_cones_with_too_many_facets_are_refused():
    with pytest.raises(ValueError, match="too many to list"):
        cm.Sector.from_generators(np.abs(normal(200, 20)))


@pytest.mark.parametrize("p", [1, 2])
def test_a_large_ball_needs_no_matrix(p):
    dim = 3000
    cm.sample(cm.Ball([0, 0]), 4, rng=0)
    tracemalloc.start()
    try:
        ball = pickle.loads(pickle.dumps(cm.Ball(np.ones(dim), 2, p)))
        found, points = cm.volume(ball), cm.sample(ball, 8, rng=0).points
        assert ball.contains(points).all()
        assert not ball.contains(1 + 1.01 * (points - 1)).any()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < dim**2
    unit = dim * special.gammaln(1 + 1 / p) - special.gammaln(1 + dim / p)
    assert_agrees(found, unit + dim * math.log(4), 0, slack=1e-9)


def test_diagonal_maps_are_not_factorised(monkeypatch):
    axes = np.linspace(1, 2, 300)
    expected = cm.volume(cm.Ball(np.zeros(300))).log_value + np.log(axes).sum()
    for name in ("inv", "qr", "slogdet"):
        monkeypatch.delattr(np.linalg, name)
    ellipsoid = cm.Ellipsoid(np.zeros(300), np.diag(axes**2))
    for body in (ellipsoid, cm.Ball(np.zeros(300)).transform(np.diag(axes))):
        assert_agrees(cm.volume(body), expected, 0, slack=1e-9)
        assert body.contains(cm.sample(body, 8, rng=0).points).all()


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_a_large_cloud_is_exact_by_default(dim):
    points, units = normal(100_000, dim), np.array([1e-7, 1, 1e9])[:dim]
    size = spatial.ConvexHull(points).volume if dim > 1 else np.ptp(points)
    found = cm.volume(cm.Hull((points + 100) * units))
    assert_agrees(found, math.log(size * units.prod()), 0, slack=1e-9)


def test_a_polygon_of_many_vertices_is_exact_by_default():
    count = 70_000
    angles = np.arange(count) * 2 * np.pi / count
    found = cm.volume(cm.Hull(np.c_[np.cos(angles), np.sin(angles)]))
    assert_agrees(found, math.log(count / 2 * math.sin(2 * np.pi / count)), 0, slack=1e-9)


@pytest.mark.parametrize("dim", [2, 3])
def test_a_large_cloud_keeps_the_vertices_that_barely_stick_out(dim):
    rng = np.random.default_rng(0)
    cloud = rng.random((6000, dim))
    cloud[:200, 0] = 1 + 2e-11 * rng.random(200)
    assert cm.Hull(cloud).contains(cloud[:200]).all()


@pytest.mark.parametrize("shape", [(400, 4), (5000, 5)])
def test_many_points_with_few_facets_are_exact_by_default(shape):
    points = normal(*shape)
    expected = math.log(spatial.ConvexHull(points).volume)
    assert_agrees(cm.volume(cm.Hull(points)), expected, 0, slack=1e-8)

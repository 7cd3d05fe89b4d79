"""Samples, volumes and masses of bodies with curved walls, and of narrow cones."""

import math

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees, assert_distributed, assert_mean, skew
from scipy import stats

import convexmeasure as cm
from benches.cases import walls

pytestmark = pytest.mark.usefixtures("general")


def draw(body, **options):
    samples = cm.sample(body, 2000, rng=0, **options)
    assert samples.walk == "billiard" and body.contains(samples.points).all()
    return samples.points


@pytest.mark.parametrize("method", ["auto", "annealing"])
@pytest.mark.parametrize("model", [walls.lens, walls.cut_cone, walls.cylinders, walls.diamond])
def test_volumes(model, method):
    for dim in (2, 14):
        body, exact, _ = model(np.random.default_rng(dim), dim)
        matrix = skew(dim, 1e3, 0)
        found = cm.volume(body.transform(matrix, 5), method=method, rng=0)
        assert_agrees(found, exact + np.linalg.slogdet(matrix).logabsdet, 0.026)


@pytest.mark.parametrize("method", ["auto", "annealing"])
@pytest.mark.parametrize("model", [walls.cone_mass, walls.slice_mass])
def test_gaussian_masses(model, method):
    for dim in (2, 5, 14):
        body, exact, _ = model(np.random.default_rng(dim), dim)
        assert_agrees(cm.probability(body, cm.Gaussian(), method=method, rng=0), exact, 0.026)


def test_a_cut_ball_takes_few_points():
    body = cm.Ball(np.zeros(100)) & cm.Polytope(-np.eye(5, 100), np.zeros(5))
    found = cm.probability(body, cm.Gaussian(), rng=0)
    assert_agrees(found, stats.chi.logcdf(1, 100) - 5 * math.log(2), 0.026)
    assert found.method == "sequential" and found.evaluations < 2e5


@pytest.mark.parametrize("p", [1, 2])
def test_points_of_a_cut_ball_have_a_uniform_gauge(p):
    points = draw(cm.Ball(np.zeros(30), 1, p) & cm.Polytope(-np.eye(9, 30), np.zeros(9)))
    assert_distributed(np.linalg.norm(points, p, axis=1) ** 30, "uniform")
    assert_mean(points[:, -1], 0)


def test_a_half_ball_in_many_dimensions():
    points = draw(cm.Ball(np.zeros(300)) & walls.last_between(300, 0, np.inf))
    assert_distributed(np.linalg.norm(points, axis=1) ** 300, "uniform")


@pytest.mark.parametrize("radius", [1, 1e-2, 1e-7, 1e5])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_slanted_cylinder_is_endless_however_thin(radius, is_cut):
    axis = np.array([1, 2, 3]) / 14**0.5
    body = cm.SecondOrderCone(np.eye(3) - np.outer(axis, axis), 0, d=radius)
    lids = cm.Polytope([axis, -axis], [1, 1])
    assert_agrees(cm.volume(body & lids, rng=0), math.log(2 * math.pi * radius**2), 0.026)
    with pytest.raises(cm.UnboundedBodyError):
        cm.volume(body & cm.Polytope([[2, -1, 0], [1, 1, -1]], [0, 0]) if is_cut else body)


def test_an_exponential_density_on_an_endless_cone():
    points = draw(walls.round_cone(6, 0.01), density=cm.Exponential(3 * np.eye(6)[-1]))
    assert_distributed(points[:, -1], stats.gamma(6, scale=1 / 3).cdf)
    ratios = np.linalg.norm(points[:, :-1], axis=1) / (0.01 * points[:, -1])
    assert_distributed(ratios**5, "uniform")


def test_a_gaussian_in_an_endless_cylinder():
    points = draw(cm.SecondOrderCone(np.eye(3, 5), 0, d=1), density=cm.Gaussian(np.full(5, 2.0)))
    law = stats.ncx2(3, 12)
    assert_distributed(law.cdf(np.square(points[:, :3]).sum(axis=1)) / law.cdf(1), "uniform")
    assert_distributed(points[:, 4], stats.norm(2).cdf)


def test_portfolios_agree_with_another_walk():
    body = walls.portfolios(12, 0, tracking=0.02, turnover=0.25)
    other = cm.sample(body, 2000, walk="hit-and-run", rng=0).points
    assert_mean(draw(body) - other, 0)


def test_a_paraboloid():
    # |x|² <= y is |(2 x, y - 1)| <= y + 1.
    bowl = cm.SecondOrderCone(np.diag([2, 2, 1]), [0, 0, -1], [0, 0, 1], 1)
    cup = bowl & walls.last_between(3, -np.inf, 4)
    assert_agrees(cm.volume(cup, rng=0), math.log(8 * math.pi), 0.026)
    found = cup.bounds()
    np.testing.assert_allclose([found.lower, found.upper], [[-2, -2, 0], [2, 2, 4]], atol=1e-6)
    with pytest.raises(cm.UnboundedBodyError):
        cm.volume(bowl)


@pytest.mark.parametrize("slope", [0, 0.6])
def test_a_conic_section_may_be_bounded(slope):
    ellipse = cm.SecondOrderCone([[1, 0], [0, 1], [0, 0]], 0, [slope, 0], 1)
    assert_agrees(cm.volume(ellipse, rng=0), math.log(math.pi / (1 - slope**2) ** 1.5), 0.026)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_cone_takes_the_scale_of_what_cuts_it(size):
    body = walls.round_cone(3, 0.5) & cm.Box([-size] * 3, [size] * 3)
    assert_agrees(cm.volume(body, rng=0), math.log(math.pi / 12) + 3 * math.log(size), 0.026)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (cm.SecondOrderCone([[1, 0]], 0, d=-1), cm.EmptyBodyError),
        (cm.SecondOrderCone([[1, 0], [0, 0]], [0, 2], d=1), cm.EmptyBodyError),
        (walls.round_cone(3, 1) & walls.last_between(3, -1, -1), cm.EmptyBodyError),
        (walls.round_cone(3, 1) & cm.Ball([0, 0, -2]), cm.EmptyBodyError),
        (cm.SecondOrderCone(np.eye(2), 0), cm.FlatBodyError),
        (cm.SecondOrderCone([[1, 0]], 0, d=1), cm.UnboundedBodyError),
    ],
)
def test_a_cone_that_has_no_uniform_points_says_why(body, error):
    with pytest.raises(error):
        cm.sample(body, 10)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 0], 0), "A must"),
        (([[1, 0]], [0, 0]), "b must have 1 entries"),
        (([[1, 0]], 0, [1, 2, 3]), "c must have 2 entries"),
        (([[1, 0]], 0, None, np.nan), "d "),
    ],
)
def test_bad_cones(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        cm.SecondOrderCone(*arguments)


def test_a_small_cone_far_from_the_origin():
    cone = cm.SecondOrderCone(np.eye(2, 3), [-2040919, 2555665], [0, 0, 1], -418099)
    found = cm.volume(cone & cm.Polytope([[0, 0, 1]], [418099.125]), rng=0)
    assert_agrees(found, math.log(math.pi * 0.125**3 / 3), 0.026)


def test_the_bounds_of_endless_sections():
    parabola = cm.SecondOrderCone(np.diag([2, 1]), [0, -1], [0, 1], 1).transform(np.eye(2), 1e4)
    np.testing.assert_allclose(parabola.bounds().lower, [-np.inf, 1e4], rtol=0, atol=1e-6)
    found = (walls.round_cone(3, 1) & cm.Polytope([[-1, 0, 1]], [1])).bounds()
    np.testing.assert_allclose(found.lower, [-0.5, -np.inf, 0], atol=1e-6)
    assert np.isposinf(found.upper).all()


def test_an_integral_over_a_long_slanted_paraboloid():
    turn = skew(4, 1, 0)
    bowl = cm.SecondOrderCone(np.diag([40, 40, 40, 1]), [0, 0, 0, -1], [0, 0, 0, 1], 1)
    found = cm.integral(bowl.transform(turn, 10), cm.Exponential(0.01 * turn[:, -1]), rng=0)
    exact = math.log(4 / 3 * math.pi * 0.05**3 * math.gamma(2.5) / 0.01**2.5)
    assert_agrees(found, exact - 0.1 * turn[:, -1].sum(), 0.026)


def test_a_cone_matches_labels():
    A = pd.DataFrame([[1, 0, 0], [0, 2, 0]], index=["u", "v"], columns=["x", "y", "t"])
    cone = cm.SecondOrderCone(A, pd.Series({"v": -2, "u": 0}), pd.Series({"t": 1, "x": 0, "y": 0}))
    assert cone.names == ("x", "y", "t")
    assert cone.contains([[0, 1, 0], [0, 0, 1.9], [0, 0, 2]]).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("aperture", "method"), [(1e-4, "auto"), (0.03, "auto"), (1e-4, "annealing")]
)
def test_a_narrow_cone_over_a_cube(aperture, method):
    normals, exact = walls.cone_over_cube(24, aperture, seed=0)
    assert_agrees(cm.sector_fraction(normals, method=method, rtol=0.05, rng=0), exact, 0.026)

"""Regions far smaller or larger than the curved bodies that they lie in: right, or refused."""

import math

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees, assert_distributed
from scipy import stats

import convexmeasure as cm

ORIGIN = np.zeros(3)
# The matrices [[a, c], [c, b]]: a circular cone of half-angle 45° in (a, b, √2 c).
CONE = cm.Spectrahedron(np.zeros((2, 2)), [[[1, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 1], [1, 0]]])
LOG_CONE_SHARE = math.log((1 - math.sqrt(0.5)) / 2)
PARABOLA = cm.Spectrahedron([[1, 0], [0, 0]], [[[0, 1], [1, 0]], [[0, 0], [0, 1]]])
DISC_MATRICES = np.array([[[1, 0], [0, 1]], [[1, 0], [0, -1]], [[0, 1], [1, 0]]])
DISC = cm.Spectrahedron(DISC_MATRICES[0], DISC_MATRICES[1:])
SIMPLEX = cm.Hull(np.r_[np.eye(3), [ORIGIN]])
# Each has the origin on its boundary, and comes with its share of a small ball there.
CORNERS = {
    "hull": (SIMPLEX, 1 / 8),
    "zonotope": (cm.Zonotope(np.eye(3), np.ones(3)), 1 / 8),
    "ball": (cm.Ball([1, 0, 0], 1), 1 / 2),
    # The facets x + y ± z >= 0 meet at an inner angle of arccos(-1/3).
    "diamond": (cm.Ball([0.5, 0.5, 0], 1, p=1), math.acos(-1 / 3) / (2 * math.pi)),
    "spectrahedron": (
        cm.Spectrahedron([[1, 1], [1, 1]], [[[1, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 1], [1, 0]]]),
        1 / 2,
    ),
    "oracle": (
        cm.Oracle(lambda x: x[:, 0] >= 1, [2, 0, 0], vectorized=True).transform(
            np.eye(3), [-1, 0, 0]
        ),
        1 / 2,
    ),
}


@pytest.mark.parametrize("seed", range(16))
def test_a_cone_of_matrices_under_a_density_in_any_units(seed):
    rng = np.random.default_rng(seed)
    first, second = 10 ** rng.uniform(-20, 20, 2)
    units = np.array([first, second, math.sqrt(first * second / 2)])
    density = cm.StudentT([math.inf, 1, 4][seed % 3], shape=np.diag(units**2))
    assert_agrees(cm.probability(CONE, density, rng=0, timeout=20), LOG_CONE_SHARE, 0.03)
    a, b, c = (cm.sample(CONE, 500, density=density, rng=0, timeout=20).points / units).T
    cosines = (a + b) / np.sqrt(2 * (a * a + b * b + c * c))
    assert_distributed(cosines, stats.uniform(math.sqrt(0.5), 1 - math.sqrt(0.5)).cdf)


@pytest.mark.parametrize("unit", [1e-30, 1e-12, 1e13])
def test_a_cone_of_matrices_under_an_exponential_in_any_units(unit):
    density = cm.Exponential([1 / unit, 1 / unit, 0])
    points = cm.sample(CONE, 500, density=density, rng=0).points / unit
    assert_distributed(points[:, 0] + points[:, 1], stats.gamma(3).cdf)


@pytest.mark.parametrize("height", [1e-8, 1e-12, 1e-18, 1e-40])
def test_a_parabola_cut_near_its_vertex(height):
    body = PARABOLA & cm.Polytope([[0, 1]], [height])
    log_exact = math.log(4 / 3) + 1.5 * math.log(height)
    assert_agrees(cm.volume(body, rng=0), log_exact, 0.03)
    x, y = cm.sample(body, 500, rng=0).points.T
    assert (x * x <= y).all()
    assert_distributed((y / height) ** 1.5, stats.uniform.cdf)
    rounding = cm.round_body(body)
    assert_agrees(
        cm.volume(rounding.body, rng=0), log_exact - np.linalg.slogdet(rounding.matrix)[1], 0.03
    )


@pytest.mark.parametrize("size", [1e-40, 1e-12, 1e13])
def test_a_cone_of_matrices_cut_at_any_scale(size):
    far = 1e5 * max(size, 1)
    by_trace = CONE & cm.Polytope([[1, 1, 0]], [size], lower=-far, upper=far)
    assert_agrees(cm.volume(by_trace, rng=0), math.log(math.pi / 12 * size**3), 0.03)
    ellipsoid = cm.Ellipsoid(ORIGIN, np.diag([1, 1, 0.5]) * size**2)
    assert_agrees(cm.fraction(CONE, ellipsoid, rng=0), LOG_CONE_SHARE, 0.03)


@pytest.mark.parametrize("angle", np.linspace(0, 6, 9))
def test_a_plane_that_touches_a_spectrahedron_leaves_no_interior(angle):
    touching = cm.Polytope([[math.cos(angle), math.sin(angle)]], [-1])
    assert cm.volume(DISC & touching, measure="ambient").value == 0


@pytest.mark.parametrize("factor", [3e5, 1e6])
def test_ill_conditioned_matrices_of_a_round_body(factor):
    change = np.array([[factor, factor], [0, 1]])
    constant, *slopes = change.T @ DISC_MATRICES @ change
    disc = cm.Spectrahedron(constant, slopes)
    assert_agrees(cm.volume(disc, rng=0), math.log(math.pi), 0.03)
    assert np.hypot(*cm.sample(disc, 2000, rng=0).points.T).max() < 1.001


@pytest.mark.parametrize("kind", CORNERS)
def test_a_narrow_density_on_the_boundary_is_right_or_refused(kind):
    body, share = CORNERS[kind]
    refusals = {}
    for deviation in (1e-7, 1e-11, 1e-13, 1e-15, 1e-17, 1e-25):
        try:
            found = cm.probability(body, cm.Gaussian(ORIGIN, deviation**2), rng=0)
        except ValueError as error:
            refusals[deviation] = str(error)
        else:
            assert_agrees(found, math.log(share), 0.03)
    assert 1e-7 not in refusals
    assert all("boundary" in text and "double precision" in text for text in refusals.values())
    with pytest.raises(ValueError, match=r"boundary.*double precision"):
        cm.sample(body, 100, density=cm.Gaussian(ORIGIN, 1e-17**2), rng=0)


@pytest.mark.parametrize("deviation", [1e-12, 1e-30])
@pytest.mark.parametrize("kind", CORNERS)
def test_a_narrow_density_well_inside_is_not_refused(kind, deviation):
    density = cm.Gaussian([0.3, 0.3, 0.1], deviation**2)
    assert_agrees(cm.probability(CORNERS[kind][0], density, rng=0), 0.0, 0.03)


def test_a_thin_slab_through_a_body_is_not_refused():
    slab = cm.Ball(ORIGIN) & cm.Box([0, -2, -2], [1e-20, 2, 2])
    assert_agrees(cm.volume(slab, rng=0), math.log(math.pi * 1e-20), 0.03)


def test_a_region_lost_in_a_boundary_is_not_called_flat():
    narrow = cm.Gaussian(ORIGIN, 1e-40)
    for cut in (cm.Box(ORIGIN - 1e-20, 1e-20), cm.Polytope([[1, 1, 1]], [1e-20])):
        with pytest.raises(ValueError, match="double precision"):
            cm.probability(SIMPLEX & cut, narrow)
    with pytest.raises(ValueError, match="double precision"):
        cm.fraction(CORNERS["ball"][0], cm.Ball(ORIGIN, 1e-14))


def test_a_body_too_far_out_in_a_tail_is_refused_as_that():
    disc, density = cm.Ball([0, 0], 1), cm.Gaussian([-1e8 / math.sqrt(2)] * 2)
    with pytest.raises(ValueError, match="too far out in the density's tail"):
        cm.sample(disc, 100, density=density, rng=0)
    with pytest.raises(ValueError, match="too far out in the density's tail"):
        cm.probability(disc, density, method="annealing", rng=0)


@pytest.mark.parametrize("center", [0, 0.5])
@pytest.mark.parametrize(("size", "limit"), [(1e-70, "limit of 1e-60"), (1e70, "limit of 1e60")])
def test_an_oracle_beyond_the_limits_of_size_is_told_them(size, limit, center):
    with pytest.raises(ValueError, match=limit):
        cm.volume(cm.Oracle(lambda x: abs(x).max() <= size, ORIGIN + center * size))


def test_an_oracle_is_found_off_the_line_between_the_known_points():
    simplex = cm.Polytope(A_eq=[np.ones(4)], b_eq=[1], lower=0)
    corner = cm.Oracle(lambda x: x[:, 0] >= 0.5, np.ones(4), vectorized=True)
    assert_agrees(cm.fraction(corner, simplex, rng=0), math.log(1 / 8), 0.03)
    with pytest.raises(ValueError, match="make it the Oracle's interior_point"):
        cm.fraction(cm.Oracle(lambda x: x[0] >= 0.999, np.ones(4)), simplex)


@pytest.mark.parametrize("curved", [False, True])
def test_a_rounding_leads_back_to_the_labels(curved):
    body = cm.Box(pd.Series({"a": 0, "b": 0}), pd.Series({"a": 1, "b": 10}))
    rounding = cm.round_body(body & cm.Ball([0, 0], 9) if curved else body)
    restored = rounding.body.transform(rounding.matrix, rounding.shift)
    assert restored.names == rounding.names == ("a", "b")
    assert restored.contains(pd.Series({"b": 5, "a": 0.5}))
    assert isinstance(rounding.body, cm.Polytope) != curved
    assert rounding.body.names is rounding.body.transform(np.eye(2)).names is None


def far_cylinder(axes, far, radius):
    return cm.SecondOrderCone(np.eye(3)[axes], [-far, -far], d=radius)


@pytest.mark.parametrize(("far", "radius"), [(1e9, 1e6), (1e12, 1e9), (1e10, 1e3), (1e-3, 1e-9)])
def test_unbounded_parts_meet_wherever_their_lines_cross(far, radius):
    upright, lying = far_cylinder([0, 1], far, radius), far_cylinder([1, 2], far, radius)
    slab = cm.Box([-np.inf, -np.inf, 0], [np.inf, np.inf, radius])
    orthant = cm.Box(np.zeros(3), np.inf)
    for body, volume in [
        (upright & slab, math.pi),
        (upright & slab & orthant, math.pi),
        (upright & lying, 16 / 3),
        (upright & lying & orthant, 16 / 3),
    ]:
        assert_agrees(cm.volume(body, rng=0), math.log(volume * radius**3), 0.03)
    assert (upright & cm.Box(-np.inf, [0, np.inf, np.inf])).dim == -1


@pytest.mark.parametrize("jitter", [1e-11, 1e-13, 1e-30, -1e-13])
def test_a_jitter_on_a_matrix_cone_changes_nothing(jitter):
    cone = cm.Spectrahedron(jitter * np.eye(2), DISC_MATRICES)
    assert_agrees(cm.probability(cone, cm.Gaussian(), rng=0), LOG_CONE_SHARE, 0.03)
    capped = cone & cm.Polytope([[1, 0, 0]], [1])
    assert_agrees(cm.volume(capped, rng=0), math.log(math.pi / 3), 0.03)


@pytest.mark.parametrize("steepness", [1e-9, 1e-5, 1e5])
def test_the_tip_of_a_paraboloid_is_found_in_any_units(steepness):
    height = [0, 0, 1 / steepness]
    bowl = cm.SecondOrderCone([[2, 0, 0], [0, 2, 0], height], [0, 0, -1], height, 1)
    assert -1e-6 * steepness < bowl.bounds().lower[2] <= 0

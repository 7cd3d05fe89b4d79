"""Bodies at the edges of double precision: extreme units, doubtful ranks and equalities."""

import math

import numpy as np
import pytest
from checks import assert_agrees, skew
from scipy import integrate, stats

import convexmeasure as cm

ORIGIN = np.zeros(3)
OCTANT = cm.Polytope(lower=ORIGIN)
SIGNS = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1.0)])


def cube_as_spectrahedron(units):
    slopes = [np.diag(np.r_[row, -row]) for row in np.diag(1 / units)]
    return cm.Spectrahedron(np.eye(6), slopes)


# Each is symmetric in the signs of its coordinates, and comes with its volume in units of 1.
BODIES = {
    "ball": (lambda units: cm.Ball(ORIGIN).transform(np.diag(units)), 4 * math.pi / 3),
    "diamond": (lambda units: cm.Ball(ORIGIN, p=1).transform(np.diag(units)), 4 / 3),
    "hull": (lambda units: cm.Hull(SIGNS * units), 8),
    "zonotope": (lambda units: cm.Zonotope(np.diag(units)), 8),
    "spectrahedron": (cube_as_spectrahedron, 8),
    "polytope": (lambda units: cm.Polytope(SIGNS / units, np.ones(8)), 4 / 3),
}
UNITS = [(1e-300,) * 3, (1e-20,) * 3, (1e300,) * 3, (1e200, 1e-200, 1.0)]


def test_volume_of_a_tiny_octant():
    found = cm.volume(cm.Ball(ORIGIN, 1e-165) & OCTANT, rng=0)
    assert found.dim == 3
    assert_agrees(found, math.log(math.pi / 6) + 3 * math.log(1e-165), 0.03)


@pytest.mark.parametrize("units", UNITS, ids=str)
@pytest.mark.parametrize("kind", BODIES)
def test_units_do_not_matter(kind, units):
    make, volume = BODIES[kind]
    units = np.array(units)
    whole = make(units)
    part = whole & OCTANT
    expected = math.log(volume / 8) + np.log(units).sum()
    assert_agrees(cm.volume(part, rng=0), expected, 0.03, slack=1e-9)
    assert_agrees(cm.fraction(OCTANT, whole, rng=0), -math.log(8), 0.03, slack=1e-9)
    points = cm.sample(part, 200, rng=0).points
    assert part.contains(points).all()
    assert not whole.contains(points + 2 * units).any()
    assert not whole.contains([1.7e308, -1.7e308, 1.7e308])
    assert ((points / units).std(axis=0) > 0.1).all()
    deviations = np.linalg.norm(cm.round_body(part).matrix / units[:, None], axis=1)
    np.testing.assert_allclose(deviations, (points / units).std(axis=0), rtol=0.5)


@pytest.mark.parametrize("unit", [1e-200, 1e-20, 1e200])
def test_flat_hulls_are_cut_at_any_scale(unit):
    square = cm.Hull(unit * np.array([[x, y, x] for x in (-1, 1) for y in (-1, 1)]))
    found = cm.volume(square & OCTANT, measure="hull", rng=0)
    assert_agrees(found, math.log(2) / 2 + 2 * math.log(unit), 0.03, slack=1e-9)


def test_a_tiny_oracle_is_cut():
    cube = cm.Oracle(lambda x: (np.abs(x) <= 1e-30).all(axis=1), ORIGIN, vectorized=True)
    assert_agrees(cm.volume(cube & OCTANT, rng=0), 3 * math.log(1e-30), 0.03)


@pytest.mark.parametrize("large", ["ball", "hull", "spectrahedron"])
@pytest.mark.parametrize("small", ["ball", "spectrahedron", "polytope"])
def test_parts_of_unlike_sizes(small, large):
    make, volume = BODIES[small]
    both = make(np.full(3, 1e-50)) & BODIES[large][0](np.full(3, 1e50))
    expected = math.log(volume) + 3 * math.log(1e-50)
    assert_agrees(cm.volume(both, rng=0), expected, 0.03, slack=1e-9)


@pytest.mark.parametrize("density", [cm.Gaussian(), cm.StudentT(3)], ids=repr)
@pytest.mark.parametrize("radius", [1e20, 1e300])
def test_mass_on_a_body_that_dwarfs_the_density(radius, density):
    found = cm.probability(cm.Ball(ORIGIN, radius) & OCTANT, density, rng=0)
    assert_agrees(found, -math.log(8), 0.03)


def test_mass_on_a_body_that_the_density_dwarfs():
    found = cm.probability(cm.Ball(ORIGIN, 1e-300) & OCTANT, cm.Gaussian(), rng=0)
    assert_agrees(found, math.log(math.pi / 6) + 3 * math.log(1e-300 * stats.norm.pdf(0)), 0.03)


@pytest.mark.parametrize("distance", [1e13, 1e20])
def test_a_ball_far_narrower_than_its_distance_keeps_its_volume(distance):
    center = np.full(3, distance)
    ball = cm.Ball(center)
    assert_agrees(cm.volume(ball & OCTANT), math.log(4 * math.pi / 3), 0)
    assert_agrees(cm.volume(ball & cm.Polytope(lower=center), rng=0), math.log(math.pi / 6), 0.03)


def test_a_cube_narrower_than_rounding_is_not_a_declared_point():
    with pytest.raises(cm.FlatBodyError):
        cm.volume(cm.Ball(np.full(3, 1e20), 1, np.inf))


def test_a_radius_that_cannot_be_divided_by_is_refused():
    with pytest.raises(ValueError, match="too small for double precision"):
        cm.Ball([1e300, 0], 1e-300)


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_sectors_at_any_scale(unit):
    sector = cm.Sector(unit * np.array([[1, 0], [1, 1]]))
    points = unit * np.array([[5, -1], [-1, 0], [1, -2]])
    assert sector.contains(points).tolist() == [True, False, False]
    units = np.array([unit, 1 / unit])
    spanned = cm.Sector.from_generators(np.array([[1, 1], [1, 2]]) * units)
    points = np.array([[1, 1.5], [1, 0.9], [1, 2.1]]) * units
    assert spanned.contains(points).tolist() == [True, False, False]


@pytest.mark.parametrize("dim", range(10, 24))
def test_the_moment_curve_keeps_its_dimension_or_is_refused(dim):
    points = np.arange(1.0, dim + 2)[:, None] ** np.arange(1, dim + 1)
    edges = points[1:] - points[0]
    # Vandermonde's determinant.
    log_determinant = sum(math.lgamma(k + 1) for k in range(1, dim + 1))
    ball = cm.Ball(np.zeros(dim))
    makers = [
        (lambda: cm.Hull(points), -math.lgamma(dim + 1)),
        (lambda: cm.Zonotope(edges / 2), 0.0),
        (lambda: cm.Box(np.zeros(dim), 1).transform(edges.T), 0.0),
        (lambda: ball.transform(edges.T), cm.volume(ball).log_value),
    ]
    for make, log_factor in makers:
        if (body := unless_refused(make)) is not None:
            assert body.dim == dim
            assert_agrees(cm.volume(body), log_determinant + log_factor, 0, slack=1e-3)
        assert body is not None or dim > 14
    sector = unless_refused(lambda: cm.Sector.from_generators(edges))
    assert sector is None or len(sector.normals) == dim


def unless_refused(make):
    try:
        return make()
    except ValueError as error:
        if "double precision" in str(error) or "full column rank" in str(error):
            return None
        raise


@pytest.mark.parametrize("seed", range(20))
def test_points_that_are_flat_but_for_rounding_are_flat(seed):
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(2, 12))
    rank = int(rng.integers(1, dim))
    basis = skew(dim, 10 ** rng.uniform(0, 6), seed)[:rank]
    points = rng.standard_normal((30, rank)) @ basis + 100 * rng.standard_normal(dim)
    hull = cm.Hull(points * 10 ** rng.uniform(-100, 100, dim))
    assert hull.dim == rank


SIMPLEX = cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[1], lower=0)
ON_THE_PLANE = 0.01 * (np.eye(3) - 1 / 3)


def mass_on_the_simplex(mean):
    """Given x[0], the rest is shared about evenly, with variance 0.01 / 2."""

    def section(first):
        second = stats.norm(mean[1] - (first - mean[0]) / 2, math.sqrt(0.005))
        density = stats.norm.pdf(first, mean[0], math.sqrt(0.02 / 3))
        return density * (second.cdf(1 - first) - second.cdf(0))

    return integrate.quad(section, 0, 1)[0]


@pytest.mark.parametrize("mean", [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
@pytest.mark.parametrize(
    "body", [SIMPLEX, cm.Hull(np.eye(3)), SIMPLEX & cm.Ball(ORIGIN, 2)], ids=repr
)
def test_a_singular_gaussian_on_its_own_simplex(body, mean):
    found = cm.probability(body, cm.Gaussian(mean, ON_THE_PLANE), rng=0)
    assert_agrees(found, math.log(mass_on_the_simplex(mean)), 0.03, slack=1e-7)
    assert cm.probability(body, cm.Gaussian(np.add(mean, 1e-3), ON_THE_PLANE)).value == 0


@pytest.mark.parametrize("curved", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_a_singular_density_lives_on_its_own_subspace(seed, curved):
    rng = np.random.default_rng(seed)
    dim = int(rng.integers(3, 7))
    rank = int(rng.integers(2, dim))
    axes = np.linalg.qr(rng.standard_normal((dim, dim)))[0]
    units = 10 ** rng.uniform(-6, 6, dim)
    root = units[:, None] * axes[:, :rank] * np.geomspace(1, 1e-4, rank)
    normals, cut = axes[:, rank:].T / units, axes[:, 0] / units
    mean = units * rng.standard_normal(dim) * (seed % 3)
    # Another point of the subspace gives the limits, so they carry rounding error.
    limits = normals @ (mean + root @ rng.standard_normal(rank))
    body = cm.Polytope([cut], [cut @ mean], A_eq=normals, b_eq=limits)
    if curved:
        body = body & cm.Ellipsoid(mean, np.diag((20 * units) ** 2))
    density = cm.Gaussian(mean, root @ root.T)
    assert_agrees(cm.probability(body, density, rng=0), -math.log(2), 0.03, slack=1e-6)
    points = cm.sample(body, 400, density=density, rng=0).points
    assert body.contains(points).all()
    spread = ((points - mean) / units) @ axes[:, 1]
    assert spread.std() == pytest.approx(np.linalg.norm(root[:, 1] / units), rel=0.25)

"""`body.project`."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from checks import assert_agrees, skew
from scipy import optimize, sparse, spatial

import convexmeasure as cm

MIXTURE = cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[1], lower=0, upper=[0.5, 1, 1], names=list("abc"))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_volume(body, expected, **keywords):
    found = cm.volume(body, method="exact", **keywords)
    assert_agrees(found, math.log(expected), 0, slack=1e-7)


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_a_polytope_in_unlike_units_has_the_image_of_its_vertices(rank):
    A, matrix = normal(16, 6, seed=rank), normal(rank, 6, seed=9)
    A = np.vstack([A, -A.sum(axis=0)])
    corners = spatial.HalfspaceIntersection(np.c_[A, -np.ones(17)], np.zeros(6)).intersections
    images = corners @ matrix.T
    units, outputs = np.geomspace(1e-8, 1e8, 6), np.geomspace(1e5, 1e-9, rank)
    body = cm.Polytope(A / units, 1 + A @ np.full(6, 1e4))
    shadow = body.project(outputs[:, None] * matrix / units)
    hull = spatial.ConvexHull(images) if rank > 1 else None
    assert_volume(shadow, outputs.prod() * (hull.volume if hull else np.ptp(images)))
    assert len(shadow.points) == (len(hull.vertices) if hull else 2)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_a_large_sparse_polytope(offset):
    # Any three members of a rising sequence fill a simplex.
    count = 600
    units = 10.0 ** np.random.default_rng(0).integers(-6, 6, count)
    steps = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(count - 1, count))
    rows = steps @ sparse.diags_array(1 / units)
    body = cm.Polytope(rows, np.zeros(count - 1), lower=offset * units, upper=(offset + 1) * units)
    shadow = body.project([500, 3, 77])
    assert_volume(shadow, units[[500, 3, 77]].prod() / 6)


def test_a_production_envelope_has_the_optima_of_its_model():
    cobra = pytest.importorskip("cobra")
    model = cobra.io.load_model("textbook")
    chosen = ["EX_ac_e", "Biomass_Ecoli_core", "EX_o2_e"]
    fluxes = cm.Polytope.from_cobra(model)
    envelope = fluxes.project(chosen)
    assert envelope.names == tuple(chosen)
    for direction in normal(8, 3) * [1, 20, 1]:
        costs = pd.Series(-direction, chosen).reindex(fluxes.names, fill_value=0.0)
        limits = np.c_[fluxes.lower, fluxes.upper]
        best = optimize.linprog(costs, A_eq=fluxes.A_eq, b_eq=fluxes.b_eq, bounds=limits)
        assert (envelope.points @ direction).max() == pytest.approx(-best.fun, abs=1e-6)


def test_a_polygon_has_its_vertices_in_order():
    x, y = MIXTURE.project(["a", "b"]).points.T
    assert len(x) == 4
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(3 / 8)


def test_flat_images_have_their_own_dimension():
    assert_volume(MIXTURE.project(["c", "a", "b"]), 3 / 8 * math.sqrt(3), measure="hull")
    assert MIXTURE.project([[0.1, 0.1, 0.1], [1, 0, 0]]).dim == 1
    point = MIXTURE.project([[1, 1, 1]])
    assert point.dim == 0
    assert point.points == pytest.approx(1)
    # Six outputs, of which only two are independent.
    body = cm.Polytope(np.ones((1, 8)), [1], lower=0)
    matrix = normal(6, 2)
    shadow = body.project(matrix @ np.eye(2, 8))
    assert_volume(shadow, math.sqrt(np.linalg.det(matrix.T @ matrix)) / 2, measure="hull")


def test_terms_that_cancel_add_no_dimension():
    shares = np.random.default_rng(0).dirichlet(np.ones(3), 20)
    matrix = [[1, 1, 1], [1, 0, 0]]
    assert cm.Hull(shares - 1 / 3).project(matrix).dim == 1
    assert cm.Zonotope(shares - 1 / 3).project(matrix).dim == 1
    assert cm.Ball([0, 0]).transform((shares[:2] - 1 / 3).T).project(matrix).dim == 1


def test_hulls_zonotopes_and_boxes_in_many_dimensions():
    points, matrix = normal(12, 9), normal(6, 9, seed=1)
    expected = spatial.ConvexHull(points @ matrix.T).volume
    assert_volume(cm.Hull(points).project(matrix), expected)
    square = skew(9, 10, seed=0)
    assert_volume(
        cm.Hull(points).transform(square).project(matrix @ np.linalg.inv(square)), expected
    )
    both = np.vstack([matrix.T, -matrix.T])
    assert_volume(cm.Ball(np.ones(9), p=1).project(matrix), spatial.ConvexHull(both).volume)
    tiles = sum(abs(np.linalg.det(matrix[:, s])) for s in itertools.combinations(range(9), 6))
    for cube in (cm.Box(np.zeros(9), 1), cm.Zonotope(np.eye(9) / 2, np.full(9, 0.5))):
        shadow = cube.project(matrix)
        assert isinstance(shadow, cm.Zonotope)
        assert_volume(shadow, tiles)
        assert shadow.center == pytest.approx(matrix.sum(axis=1) / 2)


def test_ellipsoids_keep_their_kind():
    root, center, matrix = normal(30, 30), normal(30, seed=1), normal(7, 30, seed=2)
    shadow = pickle.loads(pickle.dumps(cm.Ellipsoid(center, root @ root.T).project(matrix)))
    square = matrix @ root @ root.T @ matrix.T
    assert shadow.matrix == pytest.approx(square)
    assert_volume(shadow, 16 * math.pi**3 / 105 * math.sqrt(np.linalg.det(square)))
    rim = (
        normal(5, 7) @ np.linalg.cholesky(square).T / np.linalg.norm(normal(5, 7), axis=1)[:, None]
    )
    assert shadow.contains(matrix @ center + 0.999 * rim).all()
    assert not shadow.contains(matrix @ center + 1.001 * rim).any()


def test_sections_and_other_norms():
    disc = cm.Ball([0, 0, 0], 5) & cm.Polytope(A_eq=[[0, 0, 1]], b_eq=[3])
    assert_volume(disc.project([0, 1]), 16 * math.pi)
    area = 4 * math.gamma(1 + 1 / 3) ** 2 / math.gamma(1 + 2 / 3)
    assert_volume(cm.Ball(np.arange(5), 2, p=3).project([4, 1]), 4 * area)


def test_intersections_of_hulls():
    cube = np.array(list(itertools.product((0, 1.0), repeat=3)))
    assert_volume((cm.Hull(cube) & cm.Hull(cube + 0.5)).project([0, 2]), 0.25)
    assert_volume((cm.Hull(cube) & cm.Polytope([[1, 1, 1]], [1])).project([0, 2]), 0.5)
    assert_volume((cm.Hull(cube) & cm.Hull(cube + np.array([1, 0, 0]))).project([1, 2]), 1)


def test_labels():
    assert MIXTURE.project([2, -3]).names == ("c", "a")
    assert MIXTURE.project("b").names == ("b",)
    assert cm.Box([0, 0], [1, 2]).project([1]).names is None
    assert cm.Box(0, pd.Series({7: 1, 0: 2})).project([0]).upper == 2
    frame = pd.DataFrame({"c": [0, 1], "a": [4, 0], "b": [0, 0]}, ["cost", "yield"])
    for matrix in (frame, frame[["c", "a"]]):
        shadow = MIXTURE.project(matrix)
        assert shadow.names == ("cost", "yield")
        assert shadow.bounds().upper == pytest.approx([2, 1])


def test_only_the_image_must_be_bounded():
    body = cm.Polytope([[1, 1, 0], [1, 0, -1]], [1, 0], lower=0, names=list("xyz"))
    assert_volume(body.project(["x", "y"]), 0.5)
    for unbounded in (body, cm.Polytope(lower=0, upper=[1, 1, np.inf], names=list("xyz"))):
        with pytest.raises(cm.UnboundedBodyError, match="'z' has no upper limit"):
            unbounded.project(["x", "z"])


@pytest.mark.parametrize(
    ("body", "onto", "error", "message"),
    [
        (cm.Polytope([[1, 1]], [-1], lower=0), [0], cm.EmptyBodyError, "empty"),
        (cm.Box([0, 2], [1, 1]), [0], cm.EmptyBodyError, "empty"),
        (cm.Polytope(np.ones((1, 6)), [1], lower=0), range(5), ValueError, "at most 4"),
        (cm.Ball([0, 0]) & cm.Box([0, 0], 1), [0], ValueError, "cut or intersected"),
        (cm.Oracle(lambda x: x @ x <= 1, [0, 0]), [0], TypeError, "Oracle"),
        (MIXTURE, ["a", "d"], ValueError, "'d'"),
        (MIXTURE, [3], ValueError, "position 3"),
        (MIXTURE, [1, 1, 0], ValueError, "twice"),
        (MIXTURE, [0.5, 1, 2], ValueError, "matrix of one row"),
        (MIXTURE, pd.Series({"a": 1, "b": 2}), ValueError, "matrix of one row"),
        (MIXTURE, [True, False], ValueError, "mask"),
        (MIXTURE, [], ValueError, "at least one"),
        (MIXTURE, [[1, 2]], ValueError, "3 columns"),
    ],
)
def test_refusals_name_the_cause(body, onto, error, message):
    with pytest.raises(error, match=message):
        body.project(onto)


def test_a_far_diamond_keeps_its_shape():
    image = cm.Ball([1e13, 0, 0], 1, p=1).project([0, 1])
    assert image.dim == 2 and cm.volume(image).value == pytest.approx(2)


def test_a_cylinder_is_refused_by_name():
    with pytest.raises(ValueError, match="cylinder"):
        cm.SecondOrderCone(np.eye(2, 3), 0, d=1).project([0, 1])


def test_a_flat_hull_holds_its_points_where_coordinates_are_zero():
    for rng in map(np.random.default_rng, range(60)):
        weights = rng.standard_normal((6, 2)) * (rng.random((6, 2)) < 0.6)
        points = weights @ (rng.standard_normal((2, 4)) * (rng.random((2, 4)) < 0.7))
        assert cm.Hull(points).contains(points).all()

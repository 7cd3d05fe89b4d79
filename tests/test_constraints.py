"""Reading constraints as users bring them, and combining them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from convexmeasure._bodies.constraints import Constraints
from convexmeasure._bodies.image import image as image_of
from convexmeasure._runtime.call import Call
from convexmeasure._sampling.snap import snap

parse = Constraints.parse
MATRIX = np.array([[1, 0, 2], [0, 3, 0]])


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, np.float32, np.uint8, scipy.sparse.csr_matrix],
)
def test_matrix_types(convert):
    given = pickle.loads(pickle.dumps(parse(convert(MATRIX), [[1], [2]], lower=[0, None, 1])))
    assert given.A.tolist() == MATRIX.tolist()
    assert given.A.dtype == np.float64
    assert given.A.flags.c_contiguous
    assert not given.A.flags.writeable
    assert given.lower.tolist() == [0, -np.inf, 1]
    assert (given.b.shape, given.A_eq.shape, given.names) == ((2,), (0, 3), None)


def test_input_is_copied_and_infinite_rows_are_dropped():
    matrix = MATRIX.astype(float)
    given = parse(matrix, [np.inf, 2])
    matrix[:] = 0
    assert given.A.tolist() == [[0, 3, 0]]


def test_labels_are_matched():
    given = parse(
        pd.DataFrame(MATRIX, index=["p", "q"], columns=["x", "y", "z"]),
        pd.Series({"q": 2, "p": 1}),
        A_eq=pd.Series({"z": 3, "x": 1, "y": 2}),
        b_eq=1,
        lower=pd.Series({"y": 5, "z": 6, "x": 4}),
        upper=pd.Series([7, 8, 9]),
    )
    assert given.names == ("x", "y", "z")
    assert (given.b.tolist(), given.A_eq.tolist()) == ([1, 2], [[1, 2, 3]])
    assert (given.lower.tolist(), given.upper.tolist()) == ([4, 5, 6], [7, 8, 9])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs variables"),
        ({"A": MATRIX}, "together"),
        ({"A": MATRIX, "b": [1, 2, 3]}, "2 rows"),
        ({"A": [[1, np.nan]], "b": 1}, r"A\[0, 1\] is nan"),
        ({"A": [[1, 2], [3]], "b": 1}, "rectangular"),
        ({"A_eq": MATRIX, "b_eq": [0, np.inf]}, r"b_eq\[1\] is inf"),
        ({"A": MATRIX, "b": 1, "lower": [0, 0]}, "3 variables"),
        ({"lower": [0, 0], "names": ["a", "a"]}, "'a' twice"),
        ({"lower": pd.Series({"a": 0, "b": np.nan})}, "variable 'b'"),
        ({"lower": pd.Series({"a": 0}), "upper": pd.Series({"c": 1})}, "'c'"),
        ({"lower": pd.Series({"a": 0, "b": 0}), "upper": pd.Series({"a": 1})}, "lacks.*'b'"),
        ({"A": scipy.sparse.eye(10**6 + 1), "b": 1}, "1,000,001 variables"),
        ({"A": scipy.sparse.coo_array((10**10, 2)), "b": 1}, "10,000,000,000 rows"),
        ({"A": np.broadcast_to(1.0, (1000, 10**6)), "b": 1}, "8.0 GB.*sparse"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        parse(**arguments)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_contains_has_a_relative_tolerance(unit):
    given = parse([1, 0], 0.6 * unit, A_eq=[1, 1], b_eq=unit, lower=0)
    points = [[0.5, 0.5 + 1e-13], [0.5, 0.5 + 1e-11], [0.7, 0.3], [-1e-20, 1], [np.nan, np.inf]]
    assert given.contains(unit * np.array(points)).tolist() == [True] + [False] * 4


def test_snap_repairs_rows_with_tiny_terms():
    given = parse(A_eq=[[1, -1, 0, 0], [0, 1, -1, 0], [0, 0, 1, 1]], b_eq=[0, 0, 1], lower=0)
    points = np.array([[1e-8 + 1e-16, 1e-8, 1e-8, 1 - 1e-8], [1, 1, 1, -1e-17]])
    assert not given.contains(points).any()
    snapped = points.copy()
    snap(given, snapped, Call())
    assert given.contains(snapped).all()
    np.testing.assert_allclose(snapped, points, rtol=0, atol=1e-15)


def test_stack_matches_labels():
    first = parse(lower=0, upper=[1, 9], names=["x", "y"])
    both = first.stack(parse([1, 2], 3, upper=[5, 6], names=["y", "x"]))
    assert (both.A.tolist(), both.upper.tolist()) == ([[2, 1]], [1, 5])
    with pytest.raises(ValueError, match="'z'"):
        first.stack(parse(lower=0, names=["x", "z"]))


@pytest.mark.parametrize("height", [3, 5])
@pytest.mark.parametrize("seed", range(10))
def test_image_with_wild_units(height, seed):
    rng = np.random.default_rng(seed)
    rows, units = 10 ** rng.uniform(-12, 12, height), 10 ** rng.uniform(-12, 12, 3)
    matrix = rows[:, None] * rng.standard_normal((height, 3)) / units
    given, shift = parse(1 / units, 2, lower=0, upper=units), rows * rng.standard_normal(height)
    points = units * rng.uniform(-0.2, 1.2, (200, 3))
    image, mapped = image_of(given, matrix, shift), points @ matrix.T + shift
    assert np.array_equal(image.contains(mapped), given.contains(points))
    assert len(image.b_eq) == height - 3
    assert image.contains(mapped * (1 + 1e-6)).any() == (height == 3)


def test_image_needs_full_rank():
    with pytest.raises(ValueError, match="full column rank"):
        image_of(parse(lower=[0, 0]), np.array([[0.1, 0.3], [0.7, 2.1]]), np.zeros(2))


def test_factors():
    given = parse([[1, 0, 0, 1], [0, 0, 0, 0]], [1, 2], A_eq=[0, 0, 1, 1], b_eq=1, lower=range(4))
    (first, joined), (second, alone) = given.factors()
    assert (first.tolist(), second.tolist()) == ([0, 2, 3], [1])
    assert (joined.A.tolist(), joined.A_eq.tolist()) == ([[1, 0, 1], [0, 0, 0]], [[0, 1, 1]])
    assert (alone.A.shape, alone.lower.tolist(), alone.names) == ((0, 1), [1], (1,))

"""`Polytope.with_bounds`: its keys, its values and its errors."""

import numpy as np
import pytest
from bounds_cases import INF

import convexmeasure as cm


def test_with_bounds_takes_positions_and_none():
    box = cm.Box([0, 0, 0], [1, 1, 1])
    other = box.with_bounds({np.int64(2): np.array([-1, 5]), 0: (None, None)})
    assert (other.lower.tolist(), other.upper.tolist()) == ([-INF, 0, -1], [INF, 1, 5])
    assert (box.lower.tolist(), box.upper.tolist()) == ([0, 0, 0], [1, 1, 1])
    assert cm.volume(box.with_bounds({})).value == pytest.approx(1)
    assert box.with_bounds({1: (0.5, 0.5)}).dim == 2
    assert box.with_bounds({1: (2, 1)}).dim == -1


def test_integer_names_are_not_positions():
    body = cm.Polytope(lower=0, upper=1, names=[1, 0])
    assert body.with_bounds({0: (0, 7)}).upper.tolist() == [1, 7]


@pytest.mark.parametrize(
    ("names", "changes", "message"),
    [
        (["x", "y"], {"z": (0, 1)}, "'z', which no coordinate"),
        (["x", "y"], {0: (0, 1)}, "0, which no coordinate"),
        (None, {"x": (0, 1)}, "positions from 0 to 1"),
        (None, {2: (0, 1)}, "positions from 0 to 1"),
        (None, {-1: (0, 1)}, "positions from 0 to 1"),
        (None, {0: 1}, "must be a pair"),
        (None, {0: None}, "must be a pair"),
        (None, {0: (0, 1, 2)}, "must be a pair"),
        (None, {0: (np.nan, 1)}, "lower bound of 0"),
        (None, {0: (0, "one")}, "upper bound of 0"),
        (None, [(0, 1), (0, 1)], "must be a mapping"),
    ],
)
def test_bad_bounds_are_named(names, changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cm.Polytope(lower=[0, 0], upper=1, names=names).with_bounds(changes)

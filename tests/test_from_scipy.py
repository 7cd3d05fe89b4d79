import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint
from scipy.sparse import csr_array

import convexmeasure as cm

BAND = LinearConstraint([[1, 1]], 1, 2)


@pytest.mark.parametrize(
    ("constraints", "bounds", "volume"),
    [
        (BAND, Bounds(0, np.inf), 1.5),
        (BAND, (0, None), 1.5),
        (BAND, [(0, None)], 1.5),
        (BAND, [(0, 1), (None, None)], 1),
        (BAND, np.array([[0, 1], [0, 1]]), 0.5),
        (([[1, 1]], 1, 2), Bounds([0, 0]), 1.5),
        ([BAND, LinearConstraint(csr_array([[1, -1]]), -1, 1)], None, 1),
        ((BAND, BAND, (np.eye(2), 0, np.inf)), None, 1.5),
        (LinearConstraint([[1, 1], [1, 0]], [1, -np.inf], [1, np.inf]), Bounds(0, 1), 2**0.5),
        (LinearConstraint([1, 1], 2, 1), Bounds(0, 1), 0),
        (LinearConstraint([1, 1], np.inf, np.inf), Bounds(0, 1), 0),
        ([], Bounds([0, 0], [2, 3]), 6),
        (LinearConstraint(csr_array([[1, 1]], dtype=np.uint8), 1, 2), (0, None), 1.5),
        (LinearConstraint(csr_array([[True, True]]), 1, 2), (0, None), 1.5),
    ],
)
def test_volumes(constraints, bounds, volume):
    assert cm.volume(cm.Polytope.from_scipy(constraints, bounds)).value == pytest.approx(volume)


def test_no_bound_is_implied():
    assert cm.Polytope.from_scipy(BAND).contains([-5, 6.5])


def test_one_variable_may_have_only_one_bound():
    ray = cm.Polytope.from_scipy([], [(2, None)])
    assert (ray.lower.tolist(), ray.upper.tolist()) == ([2], [np.inf])


@pytest.mark.parametrize(
    ("constraints", "bounds", "cause"),
    [
        (NonlinearConstraint(sum, 0, 1), None, "not a NonlinearConstraint"),
        ({"type": "ineq", "fun": sum}, None, "not a dict"),
        ([BAND, LinearConstraint([1, 1, 1])], None, r"columns: \[2, 3\]"),
        (LinearConstraint([1, 1], np.nan), None, r"constraints\[0\].lb"),
        (LinearConstraint(csr_array([[1, np.nan]]), 0), None, r"A\[0, 1\] is nan"),
        (BAND, [(0, 1, 2)], "a pair"),
        (BAND, Bounds([0, 0, 0]), "2 variables"),
    ],
)
def test_refusals(constraints, bounds, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        cm.Polytope.from_scipy(constraints, bounds)


LIMITS = pd.DataFrame({"lb": [0.0, 1.0], "ub": [5.0, 2.0]}, index=["y", "x"])


@pytest.mark.parametrize(
    "bounds",
    [
        LIMITS,
        LIMITS[["ub", "lb"]],
        (LIMITS.lb, LIMITS.ub[::-1]),
        pd.Series({"y": (0, 5), "x": (1, 2)}),
        [LIMITS.loc["x"], LIMITS.loc["y"]],
    ],
)
def test_labels_are_matched(bounds):
    first = pd.DataFrame([[1, 2], [3, 4]], index=["p", "q"], columns=["x", "y"])
    second = pd.DataFrame([[6, 5]], columns=["y", "x"])
    rows = [(first, -np.inf, pd.Series({"q": 20, "p": 10})), (second, -np.inf, 30)]
    body = cm.Polytope.from_scipy(rows, bounds)
    assert body.names == ("x", "y")
    assert (body.A.tolist(), body.b.tolist()) == ([[1, 2], [3, 4], [5, 6]], [10, 20, 30])
    assert (body.lower.tolist(), body.upper.tolist()) == ([1, 0], [2, 5])


def test_labels_that_differ_are_refused():
    with pytest.raises(ValueError, match="labels of bounds"):
        cm.Polytope.from_scipy((pd.DataFrame({"x": [1], "z": [1]}), 0, 1), LIMITS)
    assert cm.Polytope.from_scipy(None, LIMITS).names == ("y", "x")


@pytest.mark.parametrize("matrix", [np.ones((1, 2)), pd.DataFrame({"x": [1], "y": [1]})])
@pytest.mark.parametrize("index", [None, ["l", "u"]])
def test_two_series_that_may_be_pairs_are_refused(matrix, index):
    bounds = [pd.Series([0, 1], index), pd.Series([2, 3], index)]
    with pytest.raises(ValueError, match="two pairs"):
        cm.Polytope.from_scipy((matrix, 0, 9), bounds)


def test_two_series_that_are_sides():
    assert cm.Polytope.from_scipy(None, (LIMITS.lb, LIMITS.ub)).upper.tolist() == [5, 2]
    bounds = [pd.Series([0, 1, 2]), pd.Series([3, 4, 5])]
    assert cm.Polytope.from_scipy(None, bounds).upper.tolist() == [3, 4, 5]
    bounds = [pd.Series({"y": 0, "x": 1}), pd.Series({"y": 2, "x": 3})]
    rows = (pd.DataFrame({"x": [1], "y": [1]}), 0, 9)
    assert cm.Polytope.from_scipy(rows, bounds).upper.tolist() == [3, 2]

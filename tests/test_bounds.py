"""`bounds()`, against formulas and SciPy."""

import itertools
import pickle
import signal
import threading
import time

import numpy as np
import pytest
from bounds_cases import INF, ends, near, rescaled
from scipy.optimize import linprog

import convexmeasure as cm
from convexmeasure._bodies.barrier.support import remainder


def entry(order, row, column):
    matrix = np.zeros((order, order))
    matrix[row, column] = matrix[column, row] = 1
    return matrix


FIRST, MIXED, SECOND = entry(2, 0, 0), entry(2, 0, 1), entry(2, 1, 1)
PARABOLA = cm.Spectrahedron(FIRST, [MIXED, SECOND])
HYPERBOLA = cm.Spectrahedron(MIXED, [FIRST, SECOND])
CONE = cm.Spectrahedron(0 * FIRST, [FIRST, MIXED, SECOND])
SQUARE = np.array([*itertools.product([0.0, 1.0], repeat=2)])


def by_linprog(body):
    """None if the body is empty."""
    found = np.zeros((2, body.ambient_dim))
    given = (body.A, body.b, body.A_eq, body.b_eq, np.c_[body.lower, body.upper])
    for (side, sign), column in itertools.product(enumerate((1, -1)), range(body.ambient_dim)):
        # SciPy's presolve calls some unbounded programs infeasible.
        best = linprog(sign * np.eye(body.ambient_dim)[column], *given, options={"presolve": False})
        if best.status == 2:
            return None
        found[side, column] = sign * {0: best.fun, 3: -INF}[best.status]
    return found


def test_random_polytopes_match_scipy_in_any_units():
    rng, kinds = np.random.default_rng(0), set()
    for _ in range(30):
        dim, rows, equalities = rng.integers([1, 0, 0], [6, 8, 3])
        shape = (rows + equalities, dim)
        matrix = rng.integers(-2, 3, shape) * (rng.random(shape) < 0.6)
        body = cm.Polytope(
            matrix[:rows],
            rng.integers(-1, 4, rows),
            A_eq=matrix[rows:],
            b_eq=rng.choice([0, 0, 1], equalities),
            lower=rng.choice([-INF, 0, -1], dim),
            upper=rng.choice([INF, INF, 0, 2], dim),
        )
        expected = by_linprog(body)
        kinds.add("empty" if expected is None else bool(np.isinf(expected).any()))
        for each, units in ((body, 1.0), rescaled(body, rng)):
            if expected is None:
                with pytest.raises(cm.EmptyBodyError):
                    each.bounds()
            else:
                assert ends(each) / units == near(expected)
    assert len(kinds) == 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (cm.Box([0, -INF], [1, 2]), [[0, -INF], [1, 2]]),
        (cm.Polytope([[1, 2]], [4], lower=0, upper=1e300), [[0, 0], [4, 2]]),
        (cm.Ball([1, 2], 3, p=1.5), [[-2, -1], [4, 5]]),
        (cm.Ball([1, 2], 0), [[1, 2], [1, 2]]),
        (cm.Ellipsoid([1, 0], [[4, 1], [1, 9]]), [[-1, -3], [3, 3]]),
        (cm.Hull(SQUARE), [[0, 0], [1, 1]]),
        (cm.Zonotope([[1, -2], [1, 1]], [1, 0]), [[-1, -3], [3, 3]]),
        (cm.Ball([0, 0]).transform([[3, 4], [0, 1]], [1, 0]), [[-4, -1], [6, 1]]),
        (cm.Ball([0, 0]).transform([[3, 4], [0, 1], [1, 0]]), [[-5, -1, -1], [5, 1, 1]]),
        (cm.Ball([0, 0], p=1).transform([[3, 4], [0, 1]]), [[-4, -1], [4, 1]]),
        (cm.Hull(SQUARE).transform([[1, 1], [1, -1]]), [[0, -1], [2, 1]]),
        (cm.Zonotope(np.eye(2)).transform([[1, 1], [0, 3]]), [[-2, -3], [2, 3]]),
        (cm.Hull(np.eye(3)).transform(np.diag([1, 2, 3])), [[0, 0, 0], [1, 2, 3]]),
        (cm.Ball([0, 0], 5) & cm.Polytope(A_eq=[[0, 1]], b_eq=[3]), [[-4, 3], [4, 3]]),
        (cm.Ball([0, 0], 5) & cm.Box([1, 2], [1, 2]), [[1, 2], [1, 2]]),
        (cm.Hull(SQUARE) & cm.Hull(np.add(SQUARE, [1, 0.5])), [[1, 0.5], [1, 1]]),
    ],
)
def test_formulas_and_linear_programs_are_exact(body, expected):
    assert ends(body) == near(expected, 1e-13)


@pytest.mark.parametrize("seed", range(6))
def test_a_far_polytope_keeps_the_digits_that_it_has(seed):
    rng = np.random.default_rng(seed)
    rows, (first, second) = rng.normal(size=(40, 6)), rng.normal(size=(2, 6))
    whole = cm.Polytope(rows, np.ones(40))
    flat = whole & cm.Polytope(A_eq=[first, second, first + second], b_eq=[0, 0, 0])
    hull = whole & cm.Hull(rng.normal(size=(40, 6)))
    for body, distance in ((whole, 1e10), (flat, 1e8), (hull, 1e3)):
        found = ends(body.transform(np.eye(6), distance)) - distance
        assert found == near(ends(body), 1e-12 * distance)


@pytest.mark.parametrize("p", [1, 1.1, 2, 3, 50])
def test_a_cap_is_enclosed_tightly_in_any_units(p):
    side = (1 - 0.5**p) ** (1 / p)
    units = np.array([1e-8, 1.0, 1e8])
    cap = cm.Ball(np.zeros(3), p=p) & cm.Polytope([[-1, 0, 0]], [-0.5])
    found = ends(cap.transform(np.diag(units))) / units
    excess = (found - [[0.5, -side, -side], [1, side, side]]) * [[-1], [1]]
    assert excess.min() > -1e-14 and excess.max() < 2e-9


def test_a_thin_lens_keeps_its_digits():
    half = np.sqrt(1 - 0.9999**2)
    lens = cm.Ball([0, 0]) & cm.Ball([1.9998, 0])
    assert ends(lens) == near([[0.9998, -half], [1, half]], 1e-10)


def test_a_bound_that_is_reached_is_returned_exactly():
    assert (cm.Ball([0, 0]) & cm.Box([0, 0.1], [2, 2])).bounds().lower.tolist() == [0, 0.1]


@pytest.mark.parametrize("kind", [cm.Hull, cm.Zonotope])
@pytest.mark.parametrize("shape", [(8, 2), (200, 4)])
def test_the_barrier_agrees_with_the_simplex_method(kind, shape):
    rng = np.random.default_rng(1)
    cut = kind(rng.normal(size=shape)) & cm.Polytope(rng.normal(size=(2, shape[1])), [0.3, 0.1])
    assert ends(cut & cm.Ball(np.zeros(shape[1]), 1000)) == near(ends(cut), 1e-7)


def test_correlations_are_bounded_by_the_known_ones():
    body = cm.Spectrahedron(np.eye(3), [entry(3, 0, 1), entry(3, 0, 2), entry(3, 1, 2)])
    assert ends(body) == near([[-1] * 3, [1] * 3])
    # The third lies within a b ± sqrt((1 - a²) (1 - b²)).
    known = body & cm.Box([0.6, 0.8, -INF], [0.6, 0.8, INF])
    assert ends(known) == near([[0.6, 0.8, 0], [0.6, 0.8, 0.96]])


def test_a_shared_null_space_does_no_harm():
    turn = np.linalg.qr(np.random.default_rng(2).normal(size=(3, 3)))[0]
    constant, *slopes = turn @ [np.diag([1, 1, 0]), entry(3, 0, 1), np.diag([1, -1, 0])] @ turn.T
    assert ends(cm.Spectrahedron(constant, slopes)) == near([[-1, -1], [1, 1]])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        # No ray moves x, and yet it has no limit.
        (PARABOLA, [[-INF, 0], [INF, INF]]),
        (PARABOLA.transform([[1, 1], [0, 1]]), [[-0.25, 0], [INF, INF]]),
        # No point attains these.
        (HYPERBOLA, [[0, 0], [INF, INF]]),
        (HYPERBOLA & cm.Polytope([[1, 0]], [4]), [[0, 0.25], [4, INF]]),
        (CONE, [[0, -INF, 0], [INF, INF, INF]]),
        (cm.Spectrahedron(np.eye(2), [MIXED, 0 * MIXED]), [[-1, -INF], [1, INF]]),
    ],
)
def test_unbounded_spectrahedra(body, expected):
    assert ends(body) == near(expected, 1e-6)


@pytest.mark.parametrize("far", [1e-8, 1e12, 1e20])
def test_a_cut_sets_the_scale_of_an_unbounded_spectrahedron(far):
    found = ends(PARABOLA & cm.Polytope([[0, 1]], [far])) / [far**0.5, far]
    assert found == near([[-1, 0], [1, 1]])
    found = ends(CONE & cm.Polytope([[1, 0, 1]], [far])) / far
    assert found == near([[0, -0.5, 0], [1, 0.5, 1]])


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0, 4, 6], 2), ([0, 1, 2], INF), ([1, 10, 100], INF), ([0, 1, 1], 0), ([1, 1, 0.9], 0)],
)
def test_what_a_sequence_has_yet_to_gain(values, expected):
    assert remainder(values) == expected


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (cm.Box([1], [0]), cm.EmptyBodyError),
        (cm.Hull(SQUARE) & cm.Hull(SQUARE + 2), cm.EmptyBodyError),
        (cm.Ball([0, 0]) & cm.Ball([3, 0]), cm.EmptyBodyError),
        (PARABOLA & cm.Polytope([[0, 1]], [-1]), cm.EmptyBodyError),
        (cm.Ball([0, 0]) & cm.Ball([2, 0]), cm.FlatBodyError),
        (cm.Oracle(lambda x: x @ x <= 1, [0, 0]) & cm.Box([0, 0], [1, 1]), TypeError),
    ],
)
def test_refusals(body, error):
    with pytest.raises(error):
        body.bounds()


def test_an_empty_polytope_with_dependent_rows_is_called_empty():
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(40):
        rows = rng.choice([0, 1, -1, 2, -3, 5], (90, 120), p=[0.97] + [0.006] * 5)
        point = rng.integers(0, 4, 120) * (rng.random(120) < 0.2)
        A, A_eq = rows[:30], np.r_[rows[30:], rows[30:33] + rows[33:36]]
        b = A @ point - (np.arange(30) < 10)
        if linprog(np.zeros(120), A, b, A_eq, A_eq @ point, (0, 10)).status == 2:
            refused += 1
            with pytest.raises(cm.EmptyBodyError):
                cm.Polytope(A, b, A_eq=A_eq, b_eq=A_eq @ point, lower=0, upper=10).bounds()
    assert refused > 20


@pytest.mark.parametrize("size", [2, 120])
def test_rounding_does_not_empty_a_polytope(size):
    row = np.r_[1.0, -1.0, np.zeros(size - 2)]
    touching = cm.Polytope(row, 0.3 - 0.1 - 0.2, A_eq=row, b_eq=0, lower=0, upper=1)
    assert touching.dim == size - 1
    assert touching.bounds().upper.tolist() == [1] * size
    crossed = cm.Polytope(lower=np.full(size, 0.1 + 0.2), upper=np.r_[0.3, np.ones(size - 1)])
    assert crossed.bounds().upper[:2].tolist() == [0.3, 1]


def test_a_huge_bound_erases_no_limit():
    body = cm.Polytope([[0, 1, 1, 0]], [1], lower=[0.1 + 0.2, 0, 0, 0], upper=[0.3, 5, 5, 1e15])
    assert body.bounds().upper.tolist() == [0.3, 1, 1, 1e15]
    empty = cm.Polytope(np.r_[1, 1, np.zeros(98)], -1, lower=0, upper=np.r_[1e30, np.ones(99)])
    assert empty._form.constraints.without_residues() is None and empty.dim == -1


def test_the_result_is_labelled_and_is_the_callers_own():
    body = cm.Polytope([[1, 2]], [4], lower=0, names=["x", "y"])
    found = body.bounds()
    table = found.to_pandas().to_dict("index")
    assert table == {"x": {"lower": 0, "upper": 4}, "y": {"lower": 0, "upper": 2}}
    found.upper[:] = 9
    assert pickle.loads(pickle.dumps(body.bounds())).upper.tolist() == [4, 2]
    assert cm.Ball([0, 0]).bounds().to_pandas().index.tolist() == [0, 1]


def slow_polytope():
    return cm.Polytope(np.random.default_rng(3).normal(size=(900, 300)), np.ones(900))


@pytest.mark.parametrize("is_curved", [False, True])
def test_a_timeout_leaves_no_thread(is_curved):
    body = slow_polytope()
    body = cm.Ball(np.zeros(150), p=3) & cm.Box(0, np.ones(150)) if is_curved else body
    before, start = set(threading.enumerate()), time.monotonic()
    with pytest.raises(TimeoutError, match="during the search for bounds"):
        body.bounds(timeout=0.2)
    assert time.monotonic() - start < 3
    assert set(threading.enumerate()) <= before


def test_ctrl_c_leaves_no_thread(ctrl_c):
    body, before = slow_polytope(), set(threading.enumerate())
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    start = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            body.bounds(timeout=20)
    finally:
        timer.cancel()
        timer.join()
    assert time.monotonic() - start < 3
    assert set(threading.enumerate()) <= before


def test_ctrl_c_while_a_thread_starts_leaves_no_thread(monkeypatch):
    start, started = threading.Thread.start, []

    def start_and_interrupt(thread):
        start(thread)
        started.append(thread)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        slow_polytope().bounds()
    assert [thread.is_alive() for thread in started] == [False]

"""The presolve: hulls, refusals, independence of units, and the frame that it returns."""

import math
import pickle
import signal
import subprocess
import sys
import threading
import time
from importlib import resources
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial import ConvexHull, HalfspaceIntersection

from benches.cases import polytopes
from convexmeasure import EmptyBodyError, Polytope
from convexmeasure._bodies.constraints import Constraints
from convexmeasure._bodies.presolve import presolve
from convexmeasure._bodies.presolve.margin import MarginProgram
from convexmeasure._runtime.call import Call
from convexmeasure._sampling.snap import snap


def reduce(*args, **kwargs):
    return checked(Constraints.parse(*args, **kwargs))


def checked(constraints):
    reduced = presolve(constraints, Call())
    assert (reduced.b > 0).all()
    points = reduced.origin + points_of(reduced) @ reduced.basis.T
    assert constraints.contains(np.clip(points, constraints.lower, constraints.upper)).mean() > 0.9
    snap(constraints, points, Call())
    assert constraints.contains(points).all()
    return reduced


def points_of(reduced):
    """Points on random rays from the origin, most of the way to the boundary."""
    rays = np.random.default_rng(0).standard_normal((50, reduced.dim))
    speeds = (rays @ reduced.A.T / reduced.b).max(axis=1, initial=0.01, keepdims=True)
    return 0.95 * rays / speeds


def log_volume(reduced):
    assert reduced.unbounded_cause is None
    if reduced.dim == 0:
        return reduced.log_jacobian
    if reduced.dim == 1:
        ends = reduced.b / reduced.A[:, 0]
        return math.log(ends[ends > 0].min() - ends[ends < 0].max()) + reduced.log_jacobian
    corners = HalfspaceIntersection(np.c_[reduced.A, -reduced.b], np.zeros(reduced.dim))
    hull = ConvexHull(corners.intersections, qhull_options="QJ")
    return math.log(hull.volume) + reduced.log_jacobian


FLUX = {"A_eq": [1, -1, -1], "b_eq": 0, "upper": [10, 1000, 1000]}
SUMS = {"A_eq": [[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]], "b_eq": 1, "lower": 0, "upper": 1}
WILD = {"lower": [1e6, 0, 0, 0], "upper": [1.2e6, 1, 1, 1]}
MIXED = {"lower": [0, 0, 0, 200], "upper": [1, 1, 1, 900]}
TRIANGLE = [[-1, 0], [0, -1], [1, 1]]
# The arguments, the declared and the true dimension, and the volume in the hull.
KNOWN = {
    "wild scales": ({"A": [0, 1e16, 1e16, 0], "b": 1e16, **WILD}, 4, 4, 1e5),
    "tiny is not flat": ({"lower": [2e-12, 0], "upper": [5e-12, 1000]}, 2, 2, 3e-9),
    "interval": ({"lower": 2, "upper": 7}, 1, 1, 5),
    "point": ({"lower": [1, 2], "upper": [1, 2]}, 0, 0, 1),
    "corner": ({"A": [1, 2, 3], "b": 6, "lower": 0}, 3, 3, 6),
    "two rows": (
        {"A": [[-2, 1], [2, -1]], "b": 0, "lower": [0, None], "upper": [3, None]},
        *(2, 1, 3 * 5**0.5),
    ),
    "no pair": ({"A": [-1, -1, 0], "b": -8, "lower": 0, "upper": 4}, 3, 1, 4),
    "redundant tight row": ({"A": [1] * 5, "b": 2, **SUMS}, 3, 3, 6**0.5 / 2),
    "rounded up": ({"A": TRIANGLE, "b": [-0.1, -0.2, 0.3]}, 2, 0, 1),
    "rounded down": ({"A": TRIANGLE, "b": [-0.1, -0.7, 0.8]}, 2, 0, 1),
    "mixed units": ({"A_eq": [1, 1, 1, 0], "b_eq": 1, **MIXED}, 3, 3, 350 * 3**0.5),
    "feasible zero": ({"lower": 0, **FLUX}, 2, 2, 50 * 3**0.5),
    "thin": ({"lower": [9.999999, 0, 0], **FLUX}, 2, 2, 1e-5 * 3**0.5),
    "cycle": (
        {"A": [[1, -1, 0], [0, 1, -1], [-1, 0, 1]], "b": 0, "lower": 0, "upper": 1},
        *(3, 1, 3**0.5),
    ),
    "loose bounds": (
        {"A": [[1, 1], [1, -1], [-1, 1], [-1, -1]], "b": 1, "lower": -1e30, "upper": 1e30},
        *(2, 2, 2),
    ),
    "extreme": ({"lower": [-1e300, 0], "upper": [1e300, 1e-300]}, 2, 2, 2),
    "long": ({"A": [1, 1e-30], "b": 1, "lower": 0}, 2, 2, 5e29),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_polytopes(name):
    arguments, declared_dim, dim, volume = KNOWN[name]
    reduced = reduce(**arguments)
    assert (reduced.declared_dim, reduced.dim) == (declared_dim, dim)
    assert bool(reduced.flat_cause) == (dim < declared_dim)
    assert log_volume(reduced) == pytest.approx(math.log(volume), abs=1e-6)


def test_fixed_variables_are_exact():
    reduced = reduce([-1, -1, 0], -0.6, lower=0, upper=0.3, names=["x", "y", "z"])
    assert reduced.origin[:2].tolist() == [0.3, 0.3]
    assert not reduced.basis[:2].any()
    assert "upper bound 0.3 of variable 'x'" in reduced.flat_cause


def test_a_huge_box_does_not_overflow():
    reduced = reduce(lower=np.full(120, -1000), upper=1000)
    sides = 2 * reduced.b.max() / np.abs(reduced.A).max()
    assert reduced.log_jacobian + 120 * math.log(sides) == pytest.approx(912.1082951)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"A": [[1], [-1]], "b": [0, -1]}, "row 0 of A and row 1 of A"),
        ({"A": [[1], [1], [-1]], "b": [np.inf, 0, -1]}, "row 1 of A and row 2 of A"),
        ({"lower": [0, 2], "upper": 1, "names": ["a", "b"]}, "bound 2 of variable 'b'"),
        ({"lower": [0, np.inf]}, "variable 1"),
        ({"A": [[0, 0]], "b": -1e-20}, "row 0 of A"),
        ({"A": [[1, 1]], "b": -np.inf}, "row 0 of A"),
        ({"A_eq": [[1, 1], [2, 2]], "b_eq": [1, 3]}, "of A_eq"),
        ({"A": TRIANGLE, "b": [-0.1, -0.2, 0.3 - 1e-10]}, "row 2 of A"),
        ({"A": [[1, -1, 0], [0, 1, -1], [-1, 0, 1]], "b": [0, 0, -1]}, "row 1 of A"),
    ],
)
def test_empty(arguments, cause):
    with pytest.raises(EmptyBodyError, match=cause):
        reduce(**arguments)


@pytest.mark.parametrize(
    ("arguments", "dim", "cause"),
    [
        ({"A": [[1, 0, 0], [-1, 0, 0]], "b": 1}, 3, "variable 1 has no upper"),
        ({"lower": [None, None]}, 2, "variable 0"),
        ({"upper": [0, 0]}, 2, "variable 0 has no lower"),
        ({"A_eq": [1, 1], "b_eq": 1}, 1, "direction"),
        ({"A": [[1, -1], [-1, 1]], "b": 1}, 2, "direction"),
        ({"A": [[1, -1], [-1, 1], [-1, -1]], "b": 1}, 2, "1 in variable 0 and 1 in variable 1"),
        ({"A": [[1, -2], [-2, 1]], "b": 0}, 2, "direction"),
        ({"A": [[1, -1, 0], [0, 1, -1], [-1, 0, 1]], "b": 0}, 1, "direction"),
    ],
)
def test_unbounded(arguments, dim, cause):
    reduced = reduce(**arguments)
    assert reduced.dim == dim
    assert cause in reduced.unbounded_cause
    assert np.abs(reduced.origin).max() < 100


@pytest.mark.parametrize("lower_rows", [0, 1])
@pytest.mark.parametrize("condition", [1, 1e4, 1e8])
def test_skewed_prisms_are_unbounded(lower_rows, condition):
    base = polytopes.cut_cube(7, 3)
    A = np.vstack([np.c_[base.A, np.zeros(15)], -np.eye(8)[8 - lower_rows :]])
    prism = polytopes.Case(A, np.r_[base.b, np.zeros(lower_rows)], None)
    case = polytopes.skewed(prism, condition, seed=1)
    reduced = reduce(case.A, case.b)
    assert reduced.dim == 8
    assert reduced.unbounded_cause


@pytest.mark.parametrize("seed", range(40))
def test_rounding_does_not_close_a_flat_skewed_prism(seed):
    A, b, A_eq, *_ = hidden_simplex(np.random.default_rng(seed))
    skew = polytopes.skewed(polytopes.Case(np.eye(7), np.zeros(7), None), 1e6, seed).A
    # Without its first and fourth row, the simplex opens into a quadrant times a line.
    rows = [1, 2, 4, 5, 6, 7]
    reduced = reduce(A[rows] @ skew, np.zeros_like(b[rows]), A_eq=A_eq @ skew, b_eq=0)
    assert reduced.dim == 3
    assert reduced.unbounded_cause


@pytest.mark.parametrize("condition", [1, 1e4, 1e8, 1e10])
def test_the_frame_is_the_dikin_ellipsoid_at_the_centre(condition):
    case = polytopes.skewed(polytopes.cut_cube(30, 5), condition, seed=2)
    reduced = reduce(case.A, case.b)
    rows = reduced.A / reduced.b[:, None]
    assert np.linalg.norm(rows.sum(axis=0)) < 0.25
    np.testing.assert_allclose(rows.T @ rows, np.eye(30), atol=1e-3)
    assert reduced.log_jacobian == pytest.approx(np.linalg.slogdet(reduced.basis)[1], abs=1e-4)


@pytest.mark.parametrize(("gap", "dim"), [(1e-6, 3), (1e-10, 3), (1e-15, 1), (0, 1), (-1e-15, 1)])
@pytest.mark.parametrize("hidden", [False, True])
def test_thin_is_not_flat(gap, dim, hidden):
    cycle = np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]])
    A, b = (np.kron(np.eye(2), cycle), [0, 0, gap, 0, 0, 0]) if hidden else (cycle, [0, 0, gap])
    assert reduce(A, b, lower=1, upper=2).dim == dim + hidden


def test_redundant_rows_go():
    A = [[1, 1, 0], [2, 2, 0], [1, 1, 0], [1, 2, 3], [0, 0, 0]]
    assert len(reduce(A, [1, 2, 5, 100, 0], lower=0, upper=1).b) == 5
    assert len(reduce(A_eq=np.ones(6), b_eq=1, lower=0, upper=1).b) == 6
    diamond = polytopes.cross_polytope(3)
    assert len(reduce([*diamond.A, [1, 2, 3]], [*diamond.b, 1e3]).b) == 8


def hidden_simplex(rng):
    """A simplex in 3 of 7 rotated variables. One equality is declared and three are hidden."""
    flat = np.vstack([np.eye(3), -rng.uniform(0.5, 2, 3)])
    A = np.zeros((8, 7))
    A[:4, :3], A[4:, 3:6] = polytopes.simplex(3).A, flat
    rotation, shift = np.linalg.qr(rng.standard_normal((7, 7)))[0], rng.standard_normal(7)
    A, A_eq = A @ rotation, rotation[6:]
    return A, np.eye(8)[3] + A @ shift, A_eq, A_eq @ shift, rotation[:3].T


def exact_log_stretch(basis):
    """By the Cauchy-Binet formula, whose terms cannot cancel."""
    minors = [np.linalg.det(np.array(rows)) for rows in combinations(basis, basis.shape[1])]
    return math.log(np.linalg.norm(minors))


@pytest.mark.parametrize("seed", range(30))
def test_units_order_and_duplicates_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    A, b, A_eq, b_eq, hull = hidden_simplex(rng)
    rows = rng.permutation(np.r_[:8, rng.integers(8, size=3)])
    weights, units = (10 ** rng.uniform(-12, 12, size) for size in (11, 7))
    reduced = reduce(
        weights[:, None] * A[rows] / units, weights * b[rows], A_eq=A_eq / units, b_eq=b_eq
    )
    assert (reduced.declared_dim, reduced.dim, len(reduced.b)) == (6, 3, 4)
    expected = exact_log_stretch(units[:, None] * hull) - math.log(6)
    assert log_volume(reduced) == pytest.approx(expected, abs=1e-6)


def test_the_jacobian_sees_a_tiny_side_beside_huge_ones():
    reduced = reduce(A_eq=[1, -3, 0], b_eq=0, lower=0, upper=[3e12, 1e12, 1e-12])
    assert log_volume(reduced) == pytest.approx(math.log(10**0.5), abs=1e-6)


def test_redundant_equalities_may_carry_rounding_noise():
    A_eq = [[1, -1, 0], [0, 1, -1], [1, 0, -1]]
    assert reduce(A_eq=A_eq, b_eq=[1e-17, 0, 0], lower=1, upper=2).dim == 1


@pytest.mark.parametrize(
    ("name", "dim", "optimal_dim"),
    [("textbook", 24, 1), ("iJO1366", 582, None)],
)
def test_metabolic_models(name, dim, optimal_dim):
    cobra = pytest.importorskip("cobra")
    model = cobra.io.read_sbml_model(str(resources.files("cobra.data") / f"{name}.xml.gz"))
    reduced = checked(Polytope.from_cobra(model)._form.constraints)
    assert reduced.dim == dim < reduced.declared_dim
    assert reduced.unbounded_cause is None
    # Fixing the fluxes whose reduced costs in GLPK are not zero gives these dimensions too.
    if optimal_dim is not None:
        cobra.util.fix_objective_as_constraint(model)
        assert checked(Polytope.from_cobra(model)._form.constraints).dim == optimal_dim


@pytest.mark.parametrize("seed", range(20))
def test_optimal_faces_with_multipliers_of_every_size(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(60, 20)) * (rng.random((60, 20)) < 0.3)
    A[np.arange(60), np.arange(60) % 20] = 2.0
    # The first rows meet at the origin, and an objective that they add up to is greatest there.
    count = rng.integers(8, 18)
    b = np.r_[np.zeros(count), rng.uniform(0.1, 1, 60 - count)]
    objective = 10 ** rng.uniform(-10, 0, count) @ A[:count]
    assert reduce(np.vstack([A, -objective]), np.r_[b, 0], lower=-1, upper=1).dim == 20 - count


def test_results_repeat_and_pickle():
    A, b, A_eq, b_eq, _ = hidden_simplex(np.random.default_rng(0))
    first, second = (reduce(A, b, A_eq=A_eq, b_eq=b_eq) for _ in range(2))
    second = pickle.loads(pickle.dumps(second))
    assert np.array_equal(first.basis, second.basis)
    assert not second.basis.flags.writeable


def test_small_bodies_need_no_solver():
    script = """
import sys
from convexmeasure._runtime.call import Call
from convexmeasure._bodies.constraints import Constraints
from convexmeasure._bodies.presolve import presolve
presolve(Constraints.parse(A_eq=[1] * 10, b_eq=1, lower=0, upper=0.2), Call())
assert not {"scipy", "highspy", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("error", [TimeoutError, KeyboardInterrupt])
def test_a_long_program_stops_quickly_and_silently(error, capfd, ctrl_c):
    case, call = polytopes.random_facets(500, 2000, seed=0), Call(timeout=60)
    program = MarginProgram(case.A, np.linspace(0, 1, 2000), call)
    if error is TimeoutError:
        program._call = Call(timeout=0.2)
    else:
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    start = time.monotonic()
    with pytest.raises(error):
        program.solve()
    assert time.monotonic() - start < 1.5
    assert capfd.readouterr() == ("", "")


def test_no_solver_thread_outlives_a_timeout():
    # The solver hears the interrupt late, as it does in a long factorisation.
    case, resumed = polytopes.random_facets(50, 200, seed=0), threading.Event()
    program = MarginProgram(case.A, np.linspace(0, 1, 200), Call(timeout=1e-9))
    run = program._highs.run
    program._highs = SimpleNamespace(run=lambda: resumed.wait() and run())
    before, timer = set(threading.enumerate()), threading.Timer(0.6, resumed.set)
    timer.start()
    with pytest.raises(TimeoutError):
        program.solve()
    assert set(threading.enumerate()) <= before | {timer}


def test_a_script_may_end_just_after_a_timeout():
    script = """
import numpy as np
from convexmeasure._runtime.call import Call
from convexmeasure._bodies.presolve.margin import MarginProgram
program = MarginProgram(np.random.default_rng(0).normal(size=(2000, 500)), np.ones(2000), Call())
program._call = Call(timeout=0.01)
try:
    program.solve()
except TimeoutError:
    print("timed out")
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert (ended.stdout.strip(), ended.stderr) == (b"timed out", b"")

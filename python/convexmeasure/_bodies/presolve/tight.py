"""Finds the rows that leave no room, by linear programs whose answers are checked.

The program pushes a point away from every row. If it cannot, its multipliers name rows that cancel.
Those are recomputed by elimination, so no tolerance of the solver's decides what is flat.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices
from .margin import MarginProgram
from .section import null_space
from .system import times

# A margin this far above the solver's tolerance is real.
CLEAR_MARGIN = 1e-5
# Each round magnifies the slacks by at most this, which the solver's tolerance can resolve.
ZOOM = 1e6
MAX_ZOOMS = 10
# Rows farther away are moved in: that only shortens a step, and keeps the numbers tame.
FAR = 1e9
# Directions in which the rows change less than this share of the most are lines.
SINGULAR = 1e-14
# Rows cancel if every column's sum is under this share of its terms.
CANCELLED = 1e-14
# The same after an elimination, which tracks the rounding errors itself.
ELIMINATED = 1e-10

# Takes rows that cancel, their weights and a point nearby; says whether they are equalities.
Judge = Callable[[Indices, Array, Array], bool]


def push_inside(A: Array, b: Array, start: Array, judge: Judge, call: Call) -> tuple[Array, bool]:
    """A point slack on all rows of `A @ z <= b` but the equalities, and whether it surely is."""
    is_open = np.ones(len(b), dtype=bool)
    point = start
    for matrix, frame in _coordinates(A):
        zoom = 1 / max(1.0, float((times(A, point) - b).max()))
        for _ in range(MAX_ZOOMS):
            base = point
            program = MarginProgram(matrix, np.minimum(zoom * (b - times(A, base)), FAR), call)
            margin = None
            while solution := program.solve():
                step, margin, multipliers = solution
                point = base + (step if frame is None else times(frame, step)) / zoom
                rows, weights = _cancelling(A, multipliers, call)
                if margin <= CLEAR_MARGIN and not _are_positive(weights[is_open[rows]]):
                    # The solver may have stopped a few pivots short, where no rows cancel.
                    if program.sharpen():
                        continue
                    rows, weights = _polished(A, multipliers)
                new = is_open[rows]
                if not (_are_positive(weights[new]) and judge(rows, weights, point)):
                    break
                is_open[rows] = False
                if not is_open.any():
                    return point, True
                program.exempt(rows[new])
            slack = float((b - times(A, point))[is_open].min())
            inside = margin is not None and margin > CLEAR_MARGIN and slack > 0
            # Zooming would magnify the rounding in the new equalities: they must go first.
            if inside or not is_open.all():
                return point, inside
            if margin is None:
                break
            zoom /= max(abs(slack) * zoom, abs(margin), 1 / ZOOM)
    return point, False


def _coordinates(A: Array) -> Iterator[tuple[Array, Array | None]]:
    """The rows as they are, and then with their skew taken out, which costs their sparsity."""
    yield A, None
    left, singular, right = np.linalg.svd(A, full_matrices=False)
    kept = singular > SINGULAR * singular[0]
    yield left[:, kept], right[kept].T / singular[kept]


def _cancelling(A: Array, multipliers: Array, call: Call) -> tuple[Indices, Array]:
    """The rows that cancel with weights near the multipliers, if any do, and those weights."""
    rows = np.flatnonzero(multipliers)
    basis, free, _ = null_space(A[rows].T[A[rows].any(axis=0)], call)
    weights = times(basis, multipliers[rows][free])
    # A pivot that is mostly rounding error gives weights that leave a remainder.
    if not _cancel(A[rows].T, weights, ELIMINATED):
        return rows[:0], weights[:0]
    return rows[weights != 0], weights[weights != 0]


def _polished(A: Array, multipliers: Array) -> tuple[Indices, Array]:
    """The same by least squares, where elimination took a light row's part for rounding error."""
    rows = np.flatnonzero(multipliers)
    terms = A[rows].T[A[rows].any(axis=0)] * multipliers[rows]
    terms /= np.abs(terms).sum(axis=1, keepdims=True)
    factors = 1 - np.linalg.lstsq(terms, terms.sum(axis=1), rcond=CANCELLED)[0]
    if not _cancel(terms, factors, CANCELLED):
        return rows[:0], factors[:0]
    return rows, multipliers[rows] * factors


def _cancel(terms: Array, weights: Array, share: float) -> bool:
    sums, sizes = times(terms, weights), times(np.abs(terms), np.abs(weights))
    return not (np.abs(sums) > share * sizes).any()


def _are_positive(weights: Array) -> bool:
    return len(weights) > 0 and bool((weights > 0).all())

"""Removes the rounding error from computed points of a polytope.

A coordinate's error is a share of its usual size. At the rare point where all the terms of an
equality are far smaller than usual, that error exceeds the row's tolerance. Under a density that is
far narrower than the body, that can be so at every point.
"""

import numpy as np

from .. import _core
from .._bodies.constraints import TOLERANCE, Constraints
from .._inputs.arrays import Array
from .._runtime.call import Call

# Leaves room for the rounding of the test itself.
TRIGGER = TOLERANCE / 2
# A repair can upset rows that share its variables; each round takes those in too.
MAX_ROUNDS = 20
# From this many misses, if they are also this share of the points, one joint repair comes first.
MIN_JOINT_MISSES = 4
MIN_JOINT_SHARE = 0.25
# Rows of a joint repair that are independent by less than this are left to each point's own.
MIN_SINGULAR_VALUE = 1e-8
# That repair takes points in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 20
TOO_NARROW = (
    "the points cannot be made to meet the equalities in double precision: the density is too "
    "narrow beside the body; widen it, or tighten the bounds"
)


def snap(constraints: Constraints, points: Array, call: Call) -> None:
    """Clip to the bounds, and restore equalities by the least relative change, in place."""
    A, b = constraints.A_eq, constraints.b_eq
    lower, upper = constraints.lower, constraints.upper
    if not len(b) and not np.isfinite(lower).any() and not np.isfinite(upper).any():
        return
    missed = _core.clip_and_check(points, constraints, TRIGGER, call)
    if many_miss := len(missed) >= max(MIN_JOINT_MISSES, MIN_JOINT_SHARE * len(points)):
        _repair_together(constraints, points, call)
        missed = _core.clip_and_check(points, constraints, TRIGGER, call)
        # Some coordinates then hold nothing but rounding errors, which a repair would only hide.
        if 2 * len(missed) > len(points):
            raise ValueError(TOO_NARROW)
    if not missed:
        return
    rows, columns = np.nonzero(A)
    for index in missed:
        x = points[index]
        involved = np.zeros(len(b), dtype=bool)
        for _ in range(MAX_ROUNDS):
            call.check()
            terms = A[rows, columns] * x[columns]
            sizes = np.bincount(rows, np.abs(terms), len(b)) + np.abs(b) + np.finfo(float).tiny
            residuals = (np.bincount(rows, terms, len(b)) - b) / sizes
            if not (broken := np.abs(residuals) > TRIGGER).any():
                break
            involved |= broken
            room = _room(constraints, x)
            effects = A[involved] * room / sizes[involved, None]
            x -= room * np.linalg.lstsq(effects, residuals[involved], rcond=None)[0]
            # Where only zeros meet a row, what rounding leaves of them would break it again.
            x[np.abs(x) < TOLERANCE * room] = 0.0
            np.clip(x, lower, upper, out=x)
        else:
            if many_miss:
                raise ValueError(TOO_NARROW)


def _room(constraints: Constraints, x: Array) -> Array:
    """The size against which a change of each coordinate is judged."""
    return np.minimum(np.minimum(x - constraints.lower, constraints.upper - x), np.abs(x))


def _repair_together(constraints: Constraints, points: Array, call: Call) -> None:
    """The least change relative to each coordinate's usual room, by one factorisation for all."""
    A, b = constraints.A_eq, constraints.b_eq
    blocks = np.array_split(points, -(-points.size // BLOCK_ENTRIES))
    room = _room(constraints, blocks[0]).mean(axis=0)
    sizes = np.abs(A) @ room
    rows = np.flatnonzero(sizes)
    columns = np.flatnonzero(room)
    effects = A[np.ix_(rows, columns)] * room[columns] / sizes[rows, None]
    repair = room[columns, None] * np.linalg.pinv(effects, MIN_SINGULAR_VALUE) / sizes[rows]
    for block in blocks:
        call.check()
        block[:, columns] -= (block @ A.T - b)[:, rows] @ repair.T

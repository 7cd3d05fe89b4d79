"""Boxes under a precision: on the sparse field itself, or by the covariance of what is limited."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._bodies.rows import Indices
from .._core import Goal, RawEstimate
from .._densities.precision import Limits, Precision, inverses, reciprocal
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.diagonal import MAX_DENSE
from .._runtime import shortcuts
from .._runtime.call import Call
from .batches import MAX_LIMITS, Boxes

# Up to this many limits, quadrature on their covariance is quick and far finer than the default.
FEW_LIMITS = 5


def spread_of(precision: Any) -> Precision | Array:
    """What `Boxes.parse` takes as its `cov`."""
    if not is_sparse(precision):
        precision = as_array(precision, "precision", copy=False)
        if not precision.ndim:
            return reciprocal(precision)
        if precision.ndim > 2 or precision.shape[-1] <= FEW_LIMITS:
            return inverses(precision)
    return Precision.parse(precision)


def on_field(
    boxes: Boxes, df: Array, method: str, goal: Goal, call: Call, *, complement: bool
) -> list[RawEstimate] | None:
    """An estimate for each member, or None if `with_covariance` should serve."""
    assert boxes.precision is not None
    if _needs_covariance(boxes, df, method):
        return None
    field = boxes.precision.core
    limited = len(_limited(boxes))
    may_recurse = method == "auto" and shortcuts.enabled()
    if may_recurse and limited <= FEW_LIMITS:
        return None
    found = []
    count = math.prod(boxes.shape)
    for index, limits in enumerate(_members(boxes)):
        own, share = goal.on_stream(index), call.shared_by(count - index)
        exact = may_recurse and field.by_recursion(limits, own, share, complement=complement)
        if not exact and shortcuts.enabled() and field.prefers_dense(limited, call):
            return None
        found.append(exact or field.by_sampling(limits, own, share, complement=complement))
    return found


def _needs_covariance(boxes: Boxes, df: Array, method: str) -> bool:
    if boxes.A is not None or method not in ("auto", "sequential"):
        return True
    if (df == np.inf).all():
        return False
    # The scale of a t has no effect on a cone.
    mean = 0.0 if boxes.mean is None else boxes.mean
    return not all((np.isinf(ends) | (ends == mean)).all() for ends in (boxes.lower, boxes.upper))


def _limited(boxes: Boxes) -> Indices:
    """The rows that some member limits."""
    is_limited = (boxes.lower != -np.inf) | (boxes.upper != np.inf)
    return np.flatnonzero(is_limited.any(axis=tuple(range(is_limited.ndim - 1))))


def _members(boxes: Boxes) -> Iterator[Limits]:
    shifts = (each for each in (boxes.mean, boxes.noncentrality) if each is not None)
    mean = sum(shifts, np.zeros(boxes.dim))
    shape = (*boxes.shape, boxes.dim)
    arrays = [np.broadcast_to(each, shape) for each in (boxes.lower, boxes.upper, mean)]
    return (Limits(*(each[index] for each in arrays)) for index in np.ndindex(boxes.shape))


def with_covariance(boxes: Boxes, call: Call) -> Boxes:
    """The same events with a dense covariance, of no more rows than need one."""
    precision, A = boxes.precision, boxes.A
    assert precision is not None
    limited = _limited(boxes)
    rows = limited if len(limited) else np.arange(min(boxes.size, 1))
    # Rows that depend on each other keep more digits beside the whole covariance.
    if A is not None and (A.ndim > 2 or boxes.dim <= max(MAX_DENSE, len(rows))):
        _check_dense(boxes.dim)
        return replace(boxes, cov=precision.covariance(None, call), precision=None)
    _check_dense(len(rows))

    def of_rows(vectors: Array | None) -> Array | None:
        if vectors is None:
            return None
        return vectors.take(rows, -1) if A is None else vectors @ A[rows].T

    return Boxes(
        boxes.lower.take(rows, -1),
        boxes.upper.take(rows, -1),
        of_rows(boxes.mean),
        precision.covariance(precision.picking(rows) if A is None else A[rows], call),
        None,
        len(rows),
        len(rows),
        boxes.shape,
        noncentrality=of_rows(boxes.noncentrality),
    )


def inversion_error(precision: Precision, log_value: Any, call: Call) -> Array:
    """What the rounding of `with_covariance` can do to a log probability. A certainty has none."""
    is_certain = np.isinf(log_value) | (log_value == 0)
    return np.where(is_certain, 0.0, 1 + np.abs(log_value)) * precision.core.rounding(call)


def is_too_rough(log_stderr: Any, error: Any, goal: Goal) -> Any:
    """Whether that error takes an interval beyond the goal, and by more than a hair."""
    return (2 * (log_stderr + error) > goal.rtol) & (error > goal.rtol / 100)


def _check_dense(size: int) -> None:
    if size > MAX_LIMITS:
        raise ValueError(
            f'with A, df or a method other than "auto" and "sequential", a precision needs a dense '
            f"covariance; this one has {size:,} rows, beyond the limit of {MAX_LIMITS:,}, and "
            f"would need about {6 * 8 * size**2 / 1e9:,.0f} GB"
        )

"""The boxes as the core's truncated distributions take them, and one of them as a body."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._bodies.polytope import Polytope
from .._densities.elliptical import Elliptical, StudentT
from .._errors import EmptyBodyError
from .._gaussian.batches import Boxes, check_dimensions
from .._gaussian.box_axes import CORE_AXES
from .._inputs.arrays import Array
from .._results.estimate import member_name
from .._runtime.call import Call


def written_out(boxes: Boxes) -> Boxes:
    """With a mean and a whole covariance, each shared or one for each member."""
    check_dimensions(boxes.dim)
    boxes = boxes.dense()
    mean = np.zeros(boxes.dim) if boxes.mean is None else boxes.mean
    cov = np.eye(boxes.dim) if boxes.cov is None else boxes.cov
    whole = Boxes(boxes.lower, boxes.upper, mean, cov, boxes.A, boxes.size, boxes.dim, boxes.shape)
    return whole.all_per_member() if boxes.shape else whole


class Target(NamedTuple):
    """A member as the walks take it, in offsets from `origin`."""

    body: Polytope
    density: Elliptical
    origin: Array
    # Of the coordinates themselves; infinite under `A`.
    limits: tuple[ArrayLike, ArrayLike]

    def restore(self, offsets: Array) -> Array:
        """In the user's coordinates, and within limits that rounding could pass."""
        return np.asarray(np.clip(self.origin + offsets, *self.limits))


@contextmanager
def as_target(boxes: Boxes, df: Array, index: int) -> Iterator[Target]:
    """The member with that flat index. A refusal within the block names it."""

    def own(name: str, array: Array) -> Array:
        pieces = array.reshape(-1, *array.shape[array.ndim - CORE_AXES[name] :])
        return np.asarray(pieces[index % len(pieces)])

    assert boxes.mean is not None and boxes.cov is not None
    lower, upper = own("lower", boxes.lower), own("upper", boxes.upper)
    mean, cov = own("mean", boxes.mean), own("cov", boxes.cov)
    # Offsets from the nearest corner keep the digits of a far or narrow box.
    origin = np.clip(mean, lower, upper) if boxes.A is None else np.zeros(boxes.dim)
    limits = (lower, upper) if boxes.A is None else (-np.inf, np.inf)
    try:
        if boxes.A is None:
            body = Polytope(lower=lower - origin, upper=upper - origin)
        else:
            body = _between(lower, own("A", boxes.A), upper)
        if body.dim == 0:
            _require_support(body.bounds().lower + origin, mean, cov)
        yield Target(body, StudentT(float(own("df", df)), mean - origin, cov), origin, limits)
    except ValueError as error:
        if not boxes.shape:
            raise
        raise type(error)(f"{member_name(index, boxes.shape)} of the batch: {error}") from None


def _require_support(point: Array, mean: Array, cov: Array) -> None:
    """Refuse a box of one point that a singular density cannot reach."""
    root = _core.covariance_root(cov, Call())
    if root.shape[1] == len(point):
        return
    units = np.sqrt(np.where(cov.diagonal() > 0, cov.diagonal(), 1.0))
    scaled = root / units[:, None]
    # These rows span the directions in which the density is constant.
    rows = (np.eye(len(point)) - scaled @ np.linalg.pinv(scaled)) / units
    limits = rows @ point
    if _core.supporting_equalities(limits, rows, limits, mean, cov, Call()) is None:
        raise EmptyBodyError(
            "the density is singular, and the space that it lives in misses the box"
        )


def _between(lower: Array, A: Array, upper: Array) -> Polytope:
    is_equality = lower == upper
    has_lower, has_upper = np.isfinite([lower, upper]) & ~is_equality
    rows = np.vstack([A[has_upper], -A[has_lower]])
    limits = np.r_[upper[has_upper], -lower[has_lower]]
    return Polytope(rows, limits, A_eq=A[is_equality], b_eq=lower[is_equality])

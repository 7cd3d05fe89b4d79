"""Checked float64 copies of what users pass as arrays."""

import math
import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core

Array = NDArray[np.float64]

# The most entries that a dense matrix of ours may have.
MAX_ENTRIES = 250_000_000


def is_sparse(value: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices or arrays."""
    return hasattr(type(value), "tocoo")


def check_dense_size(shape: tuple[int, ...], name: str) -> None:
    """Refuse to make an array of that shape if it is too large."""
    if (entries := math.prod(shape)) > MAX_ENTRIES:
        raise ValueError(
            f"{name} has shape {shape} and would need {8e-9 * entries:,.1f} GB as a dense array; "
            f"the limit is {MAX_ENTRIES:,} entries"
        )


def subscript(place: Sequence[Any]) -> str:
    """An entry's place as messages write it; nothing for a scalar."""
    return f"[{', '.join(map(str, place))}]" if len(place) else ""


def as_array(
    value: Any, name: str, ndim: int | None = None, *, infinite: bool = False, copy: bool = True
) -> Array:
    """C-ordered, with no NaN, and with no infinity unless `infinite` allows it."""
    if hasattr(type(value), "toarray"):
        check_dense_size(value.shape, name)
        value = value.toarray()
        copy = False
    if isinstance(value, np.ndarray) and hasattr(value, "mask") and np.any(value.mask):
        raise ValueError(f"{name} has masked entries")
    try:
        given = np.asarray(value)
        if given.dtype.kind not in "biufO":
            raise TypeError(f"got {given.dtype}")
        array = given.astype(np.float64, order="C", copy=copy or not given.flags.aligned)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, but has shape {array.shape}")
    if (bad := _core.first_bad(array, infinite)) is not None:
        where = np.unravel_index(bad, array.shape)
        raise ValueError(f"{name}{subscript(where)} is {array[where]}")
    return array


def power_of_two(sizes: ArrayLike) -> Array:
    """The greatest that is within each positive size: a unit that changes no digit."""
    return np.asarray(np.ldexp(0.5, np.frexp(sizes)[1]))


def require_memory(entries: int, user: str) -> None:
    """Ask for room for that many numbers now, since a refusal in the core ends the process."""
    try:
        mmap.mmap(-1, 8 * max(entries, 1)).close()
    except OSError:
        raise MemoryError(
            f"{user} needs about {8e-9 * entries:,.1f} GB of memory, which the system refuses"
        ) from None

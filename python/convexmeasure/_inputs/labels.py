"""Matching inputs by their labels, and naming variables and rows in messages."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Array, as_array
from .frames import Index, dimension_names, indexes

Labels = tuple[Hashable, ...]
# The positions to take, or None to leave an axis as it is.
Order = NDArray[np.intp] | None
# For each xarray dimension that an axis has met: whether it lies along it, and in what input.
Dimensions = Mapping[Hashable, tuple[bool, str]]

MAX_LISTED = 6


class Axis:
    """An axis that several inputs share, such as the coordinates or the rows of a matrix.

    The first labels that it meets set its order. Later ones must be the same labels, in any order.
    An input with no labels is taken to be in the axis's order. A data frame's default numbering is
    matched like any labels, but counts as none beside labels that share nothing with it.

    An xarray dimension that lies along the axis in one input must not lie across it in another.

    Lengths are left for the caller to check.
    """

    def __init__(
        self,
        labels: Index | None = None,
        source: str = "the body",
        dimensions: Dimensions | None = None,
    ) -> None:
        self.labels = labels
        self.source = source
        self.dimensions = dict(dimensions or {})
        self._has_reordered = False
        self._orders: dict[tuple[str, int], Order] = {}

    @classmethod
    def of(cls, value: Any, axis: int, name: str) -> Axis:
        """The axis that starts from that one of `value`, counted from the end."""
        shared = cls(index_of(value, axis), name)
        shared.claim(value, axis, name)
        return shared

    @property
    def names(self) -> Labels | None:
        """The labels as a body keeps them."""
        return None if self.labels is None else as_labels(self.labels, self.source)

    def claim(self, value: Any, axis: int | None, name: str) -> None:
        """Note that this is that axis of `value`, counted from the end; None if it is not known."""
        if axis is not None and (own := dimension_names(value)):
            places = enumerate(own, -len(own))
            self.join({dim: (place == axis, name) for place, dim in places if dim is not None})

    def join(self, dimensions: Dimensions) -> None:
        """Refuse an xarray dimension that its position would pair with another than itself."""
        for dimension, (is_along, name) in dimensions.items():
            was_along, source = self.dimensions.setdefault(dimension, (is_along, name))
            if is_along != was_along:
                raise ValueError(
                    f"the dimension {dimension!r} is not in the same place in {name} as in "
                    f"{source}; transpose them so that any batch comes first, in one order, "
                    "then the rows, and the coordinates last"
                )

    def order(self, labels: Index | None, name: str) -> Order:
        """What brings the input `name`, which has those labels, into the axis's order."""
        if labels is None:
            return None
        if self.labels is None:
            self.labels, self.source = labels, name
        if _are_equal(labels, self.labels):
            return None
        given = set(labels)
        expected = set(self.labels)
        if given != expected:
            is_disjoint = given.isdisjoint(expected)
            # Two numberings differ only in length, which may broadcast.
            if is_numbering(labels) and (is_disjoint or is_numbering(self.labels)):
                return None
            if is_disjoint and is_numbering(self.labels) and not self._has_reordered:
                self.labels, self.source = labels, name
                return None
            raise ValueError(_mismatch(labels, name, self.labels, self.source))
        self._has_reordered = True
        own = as_labels(labels, name)
        return positions(as_labels(self.labels, self.source), own, self.source)

    def match(self, value: Any, array: Array, name: str, axis: int = -1) -> Array:
        """The array of `value` with that axis, counted from the end, in this axis's order."""
        self.claim(value, axis, name)
        return self._take(array, self.order(index_of(value, axis), name), name, axis)

    def match_square(self, value: Any, array: Array, name: str) -> Array:
        """The same for both of the last two axes. One with no labels follows the other.

        The matrix is symmetric, so the names of its dimensions say nothing.
        """
        if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
            return array
        columns = Axis(index_of(value, -1), f"the header of {name}")
        rows = columns.order(index_of(value, -2), f"the index of {name}")
        order = self.order(columns.labels, name)
        if order is not None:
            rows = order if rows is None else rows[order]
        return self._take(self._take(array, rows, name, -2), order, name, -1)

    def vector(self, value: Any, name: str, *, infinite: bool = False) -> Array:
        """A checked copy in this axis's order. A frame of one row or one column is a vector."""
        array = as_array(value, name, infinite=infinite)
        if not (own := indexes(value)):
            return array
        if len(own) == 2 and 1 in array.shape:
            array = array.ravel()
        self.claim(value, vector_axis(value), name)
        return self._take(array, self.order(vector_index(value), name), name, -1)

    def restore(self, array: Array, name: str) -> Array:
        """Undo what was done to the input `name`, on another array of its shape."""
        for (matched, axis), order in self._orders.items():
            if matched == name and order is not None:
                array = array.take(np.argsort(order), axis)
        return array

    def _take(self, array: Array, order: Order, name: str, axis: int) -> Array:
        self._orders[name, axis] = order
        return array if order is None else array.take(order, axis)


def index_of(value: Any, axis: int) -> Index | None:
    """The labels along an axis, counted from the end; None if there are none or no such axis."""
    own = indexes(value)
    return own[axis] if len(own) >= -axis else None


def vector_axis(value: Any) -> int | None:
    """Which axis of a labelled vector is its own. It may be a frame of one row or one column."""
    count = len(indexes(value))
    if count != 2:
        return -1 if count == 1 else None
    # In a single cell, either label could be the vector's own name.
    long_axes = [axis for axis, length in enumerate(np.shape(value), -2) if length != 1]
    return long_axes[0] if len(long_axes) == 1 else None


def vector_index(value: Any) -> Index | None:
    """The labels of a vector."""
    axis = vector_axis(value)
    return None if axis is None else index_of(value, axis)


def positions(labels: Sequence[Hashable], among: Index, name: str) -> NDArray[np.intp]:
    """Where each of the labels that the input `name` holds stands `among` the coordinates'."""
    place = {label: index for index, label in enumerate(as_tuple(among))}
    if unknown := [repr(label) for label in dict.fromkeys(labels) if label not in place]:
        raise ValueError(f"{name} has {listing(unknown)}, which no coordinate has as its label")
    return np.array([place[label] for label in labels], np.intp)


def places_of(
    keys: Sequence[Hashable], names: Labels | None, count: int, name: str
) -> NDArray[np.intp]:
    """The same among `count` coordinates. If those have no names, the keys are positions."""
    if names is not None:
        return positions(keys, names, name)
    for key in keys:
        if not isinstance(key, int | np.integer) or not 0 <= key < count:
            raise ValueError(
                f"{name} has {key!r}, but the body has no names, so the keys must be "
                f"positions from 0 to {count - 1}"
            )
    return np.array(keys, np.intp)


def as_tuple(labels: Iterable[Hashable]) -> Labels:
    """With Python's own numbers and strings in place of NumPy's."""
    return tuple(labels.tolist() if hasattr(labels, "tolist") else labels)


def as_labels(labels: Iterable[Hashable], name: str) -> Labels:
    """The labels as a tuple, refused if any repeats."""
    if isinstance(labels, str):
        raise TypeError(f"{name} must be a sequence of labels, not one string")
    result = as_tuple(labels)
    if len(set(result)) < len(result):
        raise ValueError(f"{name} has the label {Counter(result).most_common(1)[0][0]!r} twice")
    return result


def _are_equal(first: Index, second: Index) -> bool:
    if hasattr(first, "equals") and hasattr(second, "equals"):
        return bool(first.equals(second))
    return first is second or as_tuple(first) == as_tuple(second)


def is_numbering(labels: Index) -> bool:
    """Whether they are what pandas or polars gives an axis that has no labels."""
    return all(label in (index, f"column_{index}") for index, label in enumerate(labels))


def _mismatch(labels: Index, name: str, expected: Index, source: str) -> str:
    given = set(labels)
    wanted = set(expected)
    unknown = listing([repr(label) for label in labels if label not in wanted])
    missing = listing([repr(label) for label in expected if label not in given])
    faults = [unknown and f"has {unknown}", missing and f"lacks {missing}"]
    return (
        f"the labels of {name} are not those of {source}: it {', and '.join(filter(None, faults))}"
        "; to match by position, drop the labels"
    )


def label_of(labels: Labels | None, index: int) -> str:
    """The label if there is one, or else the position."""
    return str(index) if labels is None else repr(labels[index])


def listing(items: Sequence[str]) -> str:
    """The items as an English list, cut short if it is long."""
    if len(items) > MAX_LISTED:
        items = [*items[: MAX_LISTED - 1], f"{len(items) - MAX_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

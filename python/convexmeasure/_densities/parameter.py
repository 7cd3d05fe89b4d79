"""A density's vector or matrix, and its match with the coordinates of a body."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.diagonal import sparse_diagonal
from .._inputs.labels import Axis, Labels, Order, as_tuple
from .precision import Precision


class Parameter:
    """A vector or a symmetric matrix, in the order of the density's `coordinates`."""

    def __init__(self, value: Any, name: str, ndim: int, coordinates: Axis) -> None:
        self.name = name
        self.ndim = ndim
        self.coordinates = coordinates
        diagonal = sparse_diagonal(value, name) if ndim == 2 else None
        # Of a large sparse diagonal matrix, `array` holds only the diagonal.
        self.is_diagonal = diagonal is not None
        if diagonal is not None:
            self.array = diagonal
        elif ndim == 2:
            self.array = coordinates.match_square(value, as_array(value, name), name)
        else:
            self.array = coordinates.vector(value, name)
        shape = self.array.shape
        if shape and not self.is_diagonal and (len(shape) != ndim or len(set(shape)) != 1):
            raise ValueError(
                f"{name} must be a {'square matrix' if ndim == 2 else 'vector'}, "
                f"but has shape {shape}"
            )
        self.array.flags.writeable = False

    def value(self) -> Any:
        """As the density shows it: in the order that it was given in."""
        if self.is_diagonal:
            return _diagonal_matrix(self.array)
        return self.coordinates.restore(self.array, self.name)

    def fitted(self, dim: int, names: Labels | None) -> Any:
        """For a body with these coordinates. A scalar fills a vector; for a matrix it stays one."""
        if not self.array.ndim:
            return self.array if self.ndim == 2 else np.full(dim, self.array)
        order = self._order(dim, names)
        ordered = self.array if order is None else self.array[np.ix_(*[order] * self.array.ndim)]
        return _diagonal_matrix(ordered) if self.is_diagonal else ordered

    def _order(self, dim: int, names: Labels | None) -> Order:
        order = Axis(names).order(self.coordinates.labels, "the density")
        if self.length != dim:
            raise ValueError(
                f"{self.name} has length {self.length}, but the body has {dim} coordinates"
            )
        return order

    @property
    def length(self) -> int | None:
        """None for a scalar."""
        return len(self.array) if self.array.ndim else None

    def key(self) -> Hashable:
        """Equal for equal values."""
        return self.array.shape, self.array.tobytes()

    def __repr__(self) -> str:
        return f"{self.name}={np.array2string(self.array, threshold=8)}"


class PrecisionParameter(Parameter):
    """A precision matrix, which stays sparse. It is fitted as a `Precision`."""

    def __init__(self, value: Any, coordinates: Axis) -> None:
        self.name = "precision"
        self.coordinates = coordinates
        self._is_sparse = is_sparse(value)
        if not self._is_sparse:
            value = coordinates.match_square(value, as_array(value, self.name), self.name)
        self._precision = Precision.parse(value)

    def value(self) -> Any:
        rows = self._precision.rows
        return rows.scipy if self._is_sparse else self.coordinates.restore(rows.array, self.name)

    def fitted(self, dim: int, names: Labels | None) -> Precision:
        return self._precision.reordered(self._order(dim, names))

    @property
    def length(self) -> int:
        return self._precision.dim

    def key(self) -> Hashable:
        return self.name, *(part.tobytes() for part in self._precision.rows.compressed)

    def __repr__(self) -> str:
        nonzeros = len(self._precision.rows.compressed.values)
        return f"precision=<{self.length} sites, {nonzeros} non-zeros>"


def names_of(coordinates: Axis) -> Labels | None:
    """Labels may repeat until they have to be matched with a body's."""
    return None if coordinates.labels is None else as_tuple(coordinates.labels)


def _diagonal_matrix(diagonal: Array) -> Any:
    from scipy.sparse import dia_array

    return dia_array((diagonal[None], [0]), shape=(len(diagonal), len(diagonal)))

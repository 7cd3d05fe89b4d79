"""The rows of constraints, which stay dense or sparse as they were given."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs.arrays import Array, check_dense_size

Indices = NDArray[np.intp]


class Compressed(NamedTuple):
    """Row `i` has the non-zeros from `starts[i]` to `starts[i + 1]`, in the order of `columns`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: Array


class SparseRows:
    """A read-only sparse matrix. Its other forms are made on first use, and are not pickled."""

    def __init__(self, compressed: Compressed, width: int) -> None:
        for array in compressed:
            array.flags.writeable = False
        self.compressed = compressed
        self.shape = (len(compressed.starts) - 1, width)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.compressed, self.shape[1])

    @classmethod
    def of(cls, matrix: Any) -> SparseRows:
        """A copy of a SciPy matrix, with repeated entries summed and zeros dropped."""
        own = matrix.tocsr(copy=True)
        own.sum_duplicates()
        own.eliminate_zeros()
        starts, columns = (part.astype(np.int64, copy=False) for part in (own.indptr, own.indices))
        values = own.data.astype(np.float64, copy=False)
        return cls(Compressed(starts, columns, values), own.shape[1])

    @cached_property
    def scipy(self) -> Any:
        """As a `csr_array` that shares the values."""
        from scipy.sparse import csr_array

        starts, columns, values = self.compressed
        return csr_array((values, columns, starts), shape=self.shape)

    @cached_property
    def array(self) -> Array:
        """The dense form. `dense` checks its size first."""
        starts, columns, values = self.compressed
        array = np.zeros(self.shape)
        array[np.repeat(np.arange(len(array)), np.diff(starts)), columns] = values
        array.flags.writeable = False
        return array


type Rows = Array | SparseRows


def dense(rows: Rows, name: str) -> Array:
    """Refused, under that name, if it is too large."""
    if not isinstance(rows, SparseRows):
        return rows
    check_dense_size(rows.shape, f"the sparse matrix {name}")
    return rows.array


def compressed(rows: Rows) -> Compressed:
    """The non-zeros."""
    if isinstance(rows, SparseRows):
        return rows.compressed
    height, width = rows.shape
    places = (rows != 0).ravel().nonzero()[0].astype(np.int64, copy=False)
    starts = places.searchsorted(np.arange(0, (height + 1) * width, width))
    return Compressed(starts.astype(np.int64, copy=False), places % width, rows.take(places))


def as_sparse(rows: Rows) -> SparseRows:
    """The same rows, in sparse storage."""
    return rows if isinstance(rows, SparseRows) else SparseRows(compressed(rows), rows.shape[1])


def operator(rows: Rows) -> Any:
    """A NumPy or a SciPy array, either of which has `@`, `abs`, `T` and indexing by rows."""
    return rows.scipy if isinstance(rows, SparseRows) else rows


def count_nonzeros(rows: Rows) -> int:
    """At no cost for sparse rows."""
    if isinstance(rows, SparseRows):
        return len(rows.compressed.values)
    return int(np.count_nonzero(rows))


def used_columns(rows: Rows) -> NDArray[np.bool_]:
    """Whether each column has a non-zero."""
    if isinstance(rows, SparseRows):
        return np.bincount(rows.compressed.columns, minlength=rows.shape[1]) > 0
    return np.asarray(rows.any(axis=0))


def leading_columns(rows: Rows) -> Indices:
    """The column of each row's first non-zero; -1 if it has none."""
    if not isinstance(rows, SparseRows):
        pattern = rows != 0
        return np.where(pattern.any(axis=1), pattern.argmax(axis=1), -1)
    starts, columns, _ = rows.compressed
    leading = np.full(rows.shape[0], -1, np.intp)
    is_filled = starts[:-1] < starts[1:]
    leading[is_filled] = columns[starts[:-1][is_filled]]
    return leading


def take_rows(rows: Rows, chosen: Indices) -> Rows:
    """Those rows, in that order."""
    return SparseRows.of(rows.scipy[chosen]) if isinstance(rows, SparseRows) else rows[chosen]


def take_columns(rows: Rows, chosen: Indices) -> Rows:
    """Those columns, in that order."""
    if isinstance(rows, SparseRows):
        return SparseRows.of(rows.scipy[:, chosen])
    return rows.take(chosen, axis=1)


def stack_rows(blocks: Sequence[Rows]) -> Rows:
    """One block below the other; sparse if any of them is."""
    arrays = [block for block in blocks if not isinstance(block, SparseRows)]
    if len(arrays) == len(blocks):
        return np.vstack(arrays)
    starts, columns, values = zip(*map(compressed, blocks), strict=True)
    ends = np.concatenate([[0], *map(np.diff, starts)]).cumsum(dtype=np.int64)
    joined = Compressed(ends, np.concatenate(columns), np.concatenate(values))
    return SparseRows(joined, blocks[0].shape[1])


def diagonal_blocks(rows: Rows, chosen: list[Indices], columns: list[Indices]) -> list[Rows]:
    """For each group, its chosen rows in its increasing columns, which hold all their non-zeros."""
    if not isinstance(rows, SparseRows):
        return [rows[own[:, None], group] for own, group in zip(chosen, columns, strict=True)]
    places = np.zeros(rows.shape[1], np.int64)
    for group in columns:
        places[group] = np.arange(len(group))
    starts, old_columns, values = compressed(take_rows(rows, np.concatenate(chosen)))
    new_columns = places[old_columns]
    blocks: list[Rows] = []
    first = 0
    for own, group in zip(chosen, columns, strict=True):
        ends = starts[first : first + len(own) + 1]
        span = slice(ends[0], ends[-1])
        block = Compressed(ends - ends[0], new_columns[span], values[span])
        blocks.append(SparseRows(block, len(group)))
        first += len(own)
    return blocks

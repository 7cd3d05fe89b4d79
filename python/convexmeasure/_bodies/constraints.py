"""Linear inequalities, equalities and bounds, in the user's own variables."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.arrays import Array
from .._inputs.labels import Axis, Labels
from .parse import find_variables, parse_bound, parse_rows
from .rows import (
    Compressed,
    Rows,
    SparseRows,
    compressed,
    count_nonzeros,
    dense,
    diagonal_blocks,
    leading_columns,
    operator,
    stack_rows,
    take_columns,
)
from .rows import Indices as Indices
from .sizes import check_stored_size

Mask = NDArray[np.bool_]

# A row holds if it is violated by at most this share of |b| + |a|·|x|.
TOLERANCE = _core.TOLERANCE
# What a short sum that should be 0 leaves, as a share of its terms.
RESIDUE = 1e-15
# Points are tested in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False)
class Constraints:
    """`A @ x <= b`, `A_eq @ x == b_eq` and `lower <= x <= upper`. `parse` takes raw input."""

    # The matrices as they were given, dense or sparse.
    stored_A: Rows
    b: Array
    stored_A_eq: Rows
    b_eq: Array
    lower: Array
    upper: Array
    names: Labels | None = None
    # What messages call the rows of A and A_eq, where that is not their position.
    row_names: Labels | None = None
    equality_names: Labels | None = None

    def __post_init__(self) -> None:
        for array in (self.stored_A, self.b, self.stored_A_eq, self.b_eq, self.lower, self.upper):
            if not isinstance(array, SparseRows):
                array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that the copy is read-only too.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @classmethod
    def parse(
        cls,
        A: Any = None,
        b: Any = None,
        *,
        A_eq: Any = None,
        b_eq: Any = None,
        lower: Any = None,
        upper: Any = None,
        names: Any = None,
    ) -> Constraints:
        """Checked copies of lists, arrays, sparse matrices or labelled data."""
        bounds = {"lower": lower, "upper": upper}
        count, names = find_variables({"A": A, "A_eq": A_eq}, bounds, names)
        A, b, row_names = parse_rows(A, b, "", count, names)
        A_eq, b_eq, equality_names = parse_rows(A_eq, b_eq, "_eq", count, names)
        lower = parse_bound(lower, "lower", -np.inf, count, names)
        upper = parse_bound(upper, "upper", np.inf, count, names)
        return cls(A, b, A_eq, b_eq, lower, upper, names, row_names, equality_names)

    @property
    def A(self) -> Array:
        """Dense. From sparse storage it is made on first use, or refused if it is too large."""
        return dense(self.stored_A, "A")

    @property
    def A_eq(self) -> Array:
        """Dense, as `A` is."""
        return dense(self.stored_A_eq, "A_eq")

    @cached_property
    def compressed_A(self) -> Compressed:
        """The non-zeros of `A`, from either storage."""
        return compressed(self.stored_A)

    @cached_property
    def compressed_A_eq(self) -> Compressed:
        """The non-zeros of `A_eq`, from either storage."""
        return compressed(self.stored_A_eq)

    def uncrossed(self) -> Constraints:
        """With equal bounds where only rounding has crossed them."""
        is_touching = np.isclose(self.lower, self.upper, rtol=TOLERANCE, atol=0.0)
        return replace(
            self, lower=np.where(is_touching, np.minimum(self.lower, self.upper), self.lower)
        )

    def without_residues(self) -> Constraints | None:
        """With 0 for each limit that excludes 0 and may be its rounding; None if there is none.

        Only the sizes of the points can tell. The bounds of the row's variables stand in for those.
        """
        sizes = np.nan_to_num(np.abs([self.lower, self.upper]), posinf=0.0).max(axis=0)
        # A few huge bounds stand for none.
        sizes = np.minimum(sizes, np.median(sizes[sizes > 0])) if sizes.any() else sizes
        noise, noise_eq = (
            RESIDUE * (abs(operator(rows)) @ sizes) for rows in (self.stored_A, self.stored_A_eq)
        )
        b = np.where((-noise <= self.b) & (self.b < 0), 0.0, self.b)
        b_eq = np.where(np.abs(self.b_eq) <= noise_eq, 0.0, self.b_eq)
        is_changed = (b != self.b).any() or (b_eq != self.b_eq).any()
        return replace(self, b=b, b_eq=b_eq) if is_changed else None

    @cached_property
    def nonzeros(self) -> int:
        """How many `A` and `A_eq` have together."""
        return count_nonzeros(self.stored_A) + count_nonzeros(self.stored_A_eq)

    @property
    def ambient_dim(self) -> int:
        """The number of variables."""
        return len(self.lower)

    @property
    def has_rows(self) -> bool:
        """Whether there is any constraint but the bounds."""
        return bool(len(self.b) or len(self.b_eq))

    @property
    def is_whole_space(self) -> bool:
        """Whether there are no rows and no bounds."""
        if self.has_rows:
            return False
        return bool((self.lower == -np.inf).all() and (self.upper == np.inf).all())

    def contains(self, points: Array) -> Mask:
        """Whether each point meets every constraint, within the tolerance."""
        block = max(1, BLOCK_ENTRIES // (len(self.b) + len(self.b_eq) + self.ambient_dim))
        A, A_eq = operator(self.stored_A), operator(self.stored_A_eq)
        kinds = [
            _Limits(lambda x: self.lower[:, None] - x, self.lower),
            _Limits(lambda x: x - self.upper[:, None], self.upper),
            _Limits(lambda x: A @ x - self.b[:, None], self.b, abs(A)),
            _Limits(lambda x: np.abs(A_eq @ x - self.b_eq[:, None]), self.b_eq, abs(A_eq)),
        ]
        inside = np.zeros(len(points), dtype=bool)
        for start in range(0, len(points), block):
            # Each point is a column here, since NumPy is slow to reduce short rows.
            x = np.ascontiguousarray(points[start : start + block].T)
            largest = np.abs(x).max(axis=0, initial=0.0)
            holds = np.isfinite(largest)
            for kind in kinds:
                kind.strike(holds, x, largest)
            inside[start : start + block] = holds
        return inside

    def stack(self, other: Constraints) -> Constraints:
        """The intersection. Variables are matched by label if both sides have labels."""
        if other.ambient_dim != self.ambient_dim:
            raise ValueError(
                f"cannot intersect sets in {self.ambient_dim} and {other.ambient_dim} variables"
            )
        pairs = [(self.stored_A, other.stored_A), (self.stored_A_eq, other.stored_A_eq)]
        _check_stacked_size(pairs, self.ambient_dim)
        variables = Axis(self.names, "the first body")
        if (order := variables.order(other.names, "the second body")) is None:
            order = np.arange(self.ambient_dim)
        else:
            pairs = [(own, take_columns(added, order)) for own, added in pairs]
        A, A_eq = map(stack_rows, pairs)
        return Constraints(
            A,
            np.concatenate([self.b, other.b]),
            A_eq,
            np.concatenate([self.b_eq, other.b_eq]),
            np.maximum(self.lower, other.lower[order]),
            np.minimum(self.upper, other.upper[order]),
            variables.names,
            _joined(self.row_names, len(self.b), other.row_names, len(other.b)),
            _joined(self.equality_names, len(self.b_eq), other.equality_names, len(other.b_eq)),
        )

    def factors(self, without: Mask | None = None) -> list[tuple[Indices, Constraints]]:
        """The groups of variables that share no row, each with its constraints.

        Rows with no variable go to the first variable's group. `without` marks variables to leave
        out, whose groups must have no rows.
        """
        both = stack_rows([self.stored_A, self.stored_A_eq]) if self._has_sparse_rows else None
        pattern = np.vstack([self.A != 0, self.A_eq != 0]) if both is None else compressed(both)
        group_of = _core.linked_columns(pattern, self.ambient_dim)
        if not group_of.any():
            return [(np.arange(self.ambient_dim), self)]
        wanted = np.unique(group_of if without is None else group_of[~without])
        variables = _members(group_of, wanted)
        rows, equalities = (
            _members(group_of[np.maximum(leading_columns(stored), 0)], wanted)
            for stored in (self.stored_A, self.stored_A_eq)
        )
        blocks = diagonal_blocks(self.stored_A, rows, variables)
        blocks_eq = diagonal_blocks(self.stored_A_eq, equalities, variables)
        parts = map(self._part, variables, rows, equalities, blocks, blocks_eq, strict=True)
        return list(zip(variables, parts, strict=True))

    @property
    def _has_sparse_rows(self) -> bool:
        return isinstance(self.stored_A, SparseRows) or isinstance(self.stored_A_eq, SparseRows)

    def _part(
        self, variables: Indices, rows: Indices, equalities: Indices, A: Rows, A_eq: Rows
    ) -> Constraints:
        return Constraints(
            A,
            self.b[rows],
            A_eq,
            self.b_eq[equalities],
            self.lower[variables],
            self.upper[variables],
            _chosen(self.names, variables),
            _chosen(self.row_names, rows),
            _chosen(self.equality_names, equalities),
        )


def tolerance(sizes: Array, limits: Array | None = None) -> Array:
    """How far rows may miss their limits, at points where `|a|·|x|` has those sizes."""
    terms = sizes if limits is None else sizes + np.where(np.isfinite(limits), np.abs(limits), 0.0)
    # Terms that overflow must not excuse every miss.
    return np.asarray(TOLERANCE * np.minimum(terms, sys.float_info.max))


class _Limits:
    """One kind of constraint. Bounds have no `absolute` coefficients."""

    def __init__(
        self, excess: Callable[[Array], Array], limits: Array, absolute: Any = None
    ) -> None:
        self.excess = excess
        self.limits = limits
        self.absolute = absolute
        self.largest_limit = np.abs(limits[np.isfinite(limits)]).max(initial=0.0)
        with np.errstate(over="ignore"):
            self.widest = 1.0 if absolute is None else np.max(absolute.sum(axis=1), initial=0.0)

    def strike(self, holds: Mask, x: Array, largest: Array) -> None:
        """Clear `holds` for the columns of `x` that miss a limit by more than its tolerance."""
        if not len(self.limits):
            return
        with np.errstate(invalid="ignore", over="ignore"):
            excess = self.excess(x)
            worst = excess.max(axis=0)
            # Only a near miss needs the sizes of each row's own terms.
            holds &= ~(worst > 2 * tolerance(self.widest * largest + self.largest_limit))
            if len(doubtful := np.flatnonzero(holds & ~(worst <= 0))):
                sizes = np.abs(x[:, doubtful])
                sizes = sizes if self.absolute is None else self.absolute @ sizes
                allowed = tolerance(sizes, self.limits[:, None])
                holds[doubtful] = (excess[:, doubtful] <= allowed).all(axis=0)


def _check_stacked_size(pairs: list[tuple[Rows, Rows]], variables: int) -> None:
    dense_rows = nonzeros = 0
    for first, second in pairs:
        if isinstance(first, SparseRows) or isinstance(second, SparseRows):
            nonzeros += count_nonzeros(first) + count_nonzeros(second)
        else:
            dense_rows += len(first) + len(second)
    check_stored_size(variables, dense_rows=dense_rows, nonzeros=nonzeros)


def _members(groups: Indices, wanted: Indices) -> list[Indices]:
    """For each wanted group, the places where `groups` has it, in increasing order."""
    order = groups.argsort(kind="stable")
    ordered = groups[order]
    starts, ends = ordered.searchsorted(wanted), ordered.searchsorted(wanted, "right")
    return [order[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def _chosen(labels: Labels | None, indices: Indices) -> Labels:
    """Positions become labels, so that messages about a part still fit the whole."""
    return tuple(index if labels is None else labels[index] for index in indices.tolist())


def _joined(first: Labels | None, count: int, second: Labels | None, more: int) -> Labels | None:
    """The labels of `count` rows and then `more`. Rows with none get their positions."""
    if first is None and second is None:
        return None
    return (*(first or range(count)), *(second or range(count, count + more)))

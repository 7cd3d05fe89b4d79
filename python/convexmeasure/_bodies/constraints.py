"""Linear inequalities, equalities and bounds, in the user's own variables."""

import sys
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.arrays import Array
from .._inputs.labels import Axis, Labels
from .parse import check_size, find_variables, parse_bound, parse_rows

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# A row holds if it is violated by at most this share of |b| + |a|·|x|.
TOLERANCE = _core.TOLERANCE
# Points are tested in blocks of about this many numbers, which bounds the memory.
BLOCK_ENTRIES = 1 << 20


@dataclass(frozen=True, eq=False)
class Constraints:
    """`A @ x <= b`, `A_eq @ x == b_eq` and `lower <= x <= upper`. `parse` takes raw input."""

    A: Array
    b: Array
    A_eq: Array
    b_eq: Array
    lower: Array
    upper: Array
    names: Labels | None = None
    # What messages call the rows of A and A_eq, where that is not their position.
    row_names: Labels | None = None
    equality_names: Labels | None = None

    def __post_init__(self) -> None:
        for array in (self.A, self.b, self.A_eq, self.b_eq, self.lower, self.upper):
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
    def ambient_dim(self) -> int:
        """The number of variables."""
        return len(self.lower)

    @property
    def has_rows(self) -> bool:
        """Whether there is any constraint but the bounds."""
        return bool(len(self.b) or len(self.b_eq))

    def contains(self, points: Array) -> Mask:
        """Whether each point meets every constraint, within the tolerance."""
        block = max(1, BLOCK_ENTRIES // (len(self.b) + len(self.b_eq) + self.ambient_dim))
        inside = np.zeros(len(points), dtype=bool)
        absolute = np.abs(self.A).T
        absolute_eq = np.abs(self.A_eq).T
        for start in range(0, len(points), block):
            x = points[start : start + block]
            with np.errstate(invalid="ignore", over="ignore"):
                size = np.abs(x)
                inside[start : start + block] = (
                    np.isfinite(x).all(axis=1)
                    & _holds(self.lower - x, size, self.lower)
                    & _holds(x - self.upper, size, self.upper)
                    & _holds(x @ self.A.T - self.b, size @ absolute, self.b)
                    & _holds(np.abs(x @ self.A_eq.T - self.b_eq), size @ absolute_eq, self.b_eq)
                )
        return inside

    def stack(self, other: Constraints) -> Constraints:
        """The intersection. Variables are matched by label if both sides have labels."""
        if other.ambient_dim != self.ambient_dim:
            raise ValueError(
                f"cannot intersect sets in {self.ambient_dim} and {other.ambient_dim} variables"
            )
        check_size(sum(len(part.b) + len(part.b_eq) for part in (self, other)), self.ambient_dim)
        variables = Axis(self.names, "the first body")
        if (order := variables.order(other.names, "the second body")) is None:
            order = np.arange(self.ambient_dim)
        return Constraints(
            np.vstack([self.A, other.A.take(order, axis=1)]),
            np.concatenate([self.b, other.b]),
            np.vstack([self.A_eq, other.A_eq.take(order, axis=1)]),
            np.concatenate([self.b_eq, other.b_eq]),
            np.maximum(self.lower, other.lower[order]),
            np.minimum(self.upper, other.upper[order]),
            variables.names,
            _joined(self.row_names, len(self.b), other.row_names, len(other.b)),
            _joined(self.equality_names, len(self.b_eq), other.equality_names, len(other.b_eq)),
        )

    def factors(self) -> list[tuple[Indices, Constraints]]:
        """The groups of variables that share no row, each with its constraints.

        Rows with no variable go to the first group.
        """
        pattern = np.vstack([self.A != 0, self.A_eq != 0])
        groups = _core.linked_columns(pattern)
        if len(groups) == 1:
            return [(np.arange(self.ambient_dim), self)]
        leading = pattern.argmax(axis=1)
        group_of = np.empty(self.ambient_dim, np.intp)
        for number, group in enumerate(groups):
            group_of[group] = number
        parts = []
        for number, variables in enumerate(map(np.array, groups)):
            chosen = group_of[leading] == number
            rows, equalities = map(np.flatnonzero, np.split(chosen, [len(self.b)]))
            parts.append((variables, self._part(variables, rows, equalities)))
        return parts

    def _part(self, variables: Indices, rows: Indices, equalities: Indices) -> Constraints:
        return Constraints(
            self.A[np.ix_(rows, variables)],
            self.b[rows],
            self.A_eq[np.ix_(equalities, variables)],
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


def _holds(excess: Array, sizes: Array, limits: Array) -> Mask:
    return np.asarray((excess <= tolerance(sizes, limits)).all(axis=1))


def _chosen(labels: Labels | None, indices: Indices) -> Labels:
    """Positions become labels, so that messages about a part still fit the whole."""
    return tuple(index if labels is None else labels[index] for index in indices.tolist())


def _joined(first: Labels | None, count: int, second: Labels | None, more: int) -> Labels | None:
    """The labels of `count` rows and then `more`. Rows with none get their positions."""
    if first is None and second is None:
        return None
    return (*(first or range(count)), *(second or range(count, count + more)))

"""Constraints in the user's terms, for the messages of both presolves.

Rows are numbered through `A`, then `A_eq`, then each variable's lower and upper bound.
"""

from collections.abc import Iterable

import numpy as np

from .._errors import EmptyBodyError
from .._inputs.arrays import Array
from .._inputs.labels import label_of, listing
from .constraints import Constraints


def describe_rows(given: Constraints, rows: Iterable[int]) -> str:
    """As a list in words."""
    first_bound = len(given.b) + len(given.b_eq)

    def name(row: int) -> str:
        if row < len(given.b):
            return f"row {label_of(given.row_names, row)} of A"
        if row < first_bound:
            return f"row {label_of(given.equality_names, row - len(given.b))} of A_eq"
        variable, end = divmod(row - first_bound, 2)
        side = ("lower", "upper")[end]
        limit = (given.lower, given.upper)[end][variable]
        return f"the {side} bound {limit:g} of {_variable(given, variable)}"

    return listing([name(row) for row in sorted(set(rows))])


def empty_error(rows: str, *, is_alone: bool) -> EmptyBodyError:
    """For described rows that contradict each other, alone or with the equalities."""
    others = "" if is_alone else " along with the other constraints"
    return EmptyBodyError(f"the polytope is empty: no point meets {rows}{others}")


def flat_cause(rows: str) -> str:
    """For described inequalities that leave no room."""
    return f"every point meets {rows} with equality"


def describe_ray(given: Constraints, ray: Array) -> str:
    """For a direction that nothing limits, without its minor components."""
    moving = np.flatnonzero(ray).tolist()
    if len(moving) == 1:
        side = "upper" if ray[moving[0]] > 0 else "lower"
        return f"{_variable(given, moving[0])} has no {side} limit"
    shares = ray / np.abs(ray).max()
    parts = [f"{shares[j]:.3g} in {_variable(given, j)}" for j in moving]
    return f"nothing limits the direction with {listing(parts)}"


def _variable(given: Constraints, index: int) -> str:
    return f"variable {label_of(given.names, index)}"

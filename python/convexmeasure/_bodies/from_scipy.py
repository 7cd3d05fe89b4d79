"""Constraints as `scipy.optimize` and solvers state them: rows between two limits, and bounds."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.frames import indexes
from .._inputs.labels import Axis, Labels, index_of, vector_index
from .constraints import Constraints
from .parse import sparse_rows

_UPPER_WORDS = {"upper", "upper_bound", "ub", "max", "maximum", "high", "hi"}


def two_sided(
    matrix: Any,
    low: Array,
    high: Array,
    lower: Any,
    upper: Any,
    names: Labels | None = None,
    rows: Labels | None = None,
) -> Constraints:
    """`low <= matrix @ x <= high`, for a NumPy array or a `csr_array`. Messages use `rows`."""
    is_equality = (low == high) & np.isfinite(low)
    equal = np.flatnonzero(is_equality)
    below = np.flatnonzero(~is_equality & (high < np.inf))
    above = np.flatnonzero(~is_equality & (low > -np.inf))
    stack = sparse.vstack if is_sparse(matrix) else np.vstack
    constraints = Constraints.parse(
        stack([matrix[below], -matrix[above]]),
        np.concatenate([high[below], -low[above]]),
        A_eq=matrix[equal],
        b_eq=high[equal],
        lower=lower,
        upper=upper,
        names=names,
    )
    labels = rows or range(len(low))
    return replace(
        constraints,
        row_names=tuple(labels[row] for row in (*below, *above)),
        equality_names=tuple(labels[row] for row in equal),
    )


def constraints_from_scipy(constraints: Any, bounds: Any) -> Constraints:
    """The rows stay sparse if any of the matrices is."""
    variables = Axis()
    listed = enumerate(_listed(constraints))
    parts = [_rows(each, f"constraints[{at}]", variables) for at, each in listed]
    lower, upper = _bounds(bounds, variables)
    if not parts:
        return Constraints.parse(lower=lower, upper=upper, names=variables.names)
    matrices, lows, highs = zip(*parts, strict=True)
    if len(widths := {matrix.shape[1] for matrix in matrices}) > 1:
        raise ValueError(f"the constraints differ in their numbers of columns: {sorted(widths)}")
    if any(map(is_sparse, matrices)):
        matrix = sparse.vstack([sparse.csr_array(each) for each in matrices], format="csr")
    else:
        matrix = np.vstack(matrices)
    low, high = np.concatenate(lows), np.concatenate(highs)
    return two_sided(matrix, low, high, lower, upper, variables.names)


def _listed(constraints: Any) -> list[Any]:
    if constraints is None:
        return []
    if not isinstance(constraints, list | tuple):
        return [constraints]
    # A lone (A, lb, ub) starts with a matrix, and a sequence of them with another triple.
    first = constraints[0] if len(constraints) == 3 else ()
    return [tuple(constraints)] if _is_matrix(first) else list(constraints)


def _is_matrix(value: Any) -> bool:
    return isinstance(value, list) or hasattr(value, "shape")


def _aligned(constraint: tuple[Any, ...], name: str, variables: Axis) -> tuple[Any, ...]:
    """`(A, lb, ub)` matched by their labels, which a `LinearConstraint` would drop."""
    matrix, *limits = constraint
    rows = Axis.of(matrix, -2, f"the rows of {name}.A")
    if indexes(matrix):
        matrix = variables.match(matrix, as_array(matrix, f"{name}.A"), f"{name}.A")
    for at, (side, limit) in enumerate(zip(("lb", "ub"), limits, strict=False)):
        if indexes(limit):
            limits[at] = rows.vector(limit, f"{name}.{side}", infinite=True)
    return matrix, *limits


def _rows(constraint: Any, name: str, variables: Axis) -> tuple[Any, Array, Array]:
    from scipy.optimize import LinearConstraint

    if isinstance(constraint, tuple):
        constraint = LinearConstraint(*_aligned(constraint, name, variables))
    if not isinstance(constraint, LinearConstraint):
        kind = type(constraint).__name__
        raise TypeError(
            f"{name} must be a LinearConstraint, not a {kind}; a convex set that a function "
            "describes is an Oracle"
        )
    matrix = constraint.A
    if is_sparse(matrix):
        # As doubles, since rows are negated, which unsigned integers and booleans cannot be.
        matrix = sparse_rows(matrix, f"{name}.A").scipy
    else:
        matrix = as_array(matrix, f"{name}.A", 2)
    low = as_array(constraint.lb, f"{name}.lb", infinite=True)
    high = as_array(constraint.ub, f"{name}.ub", infinite=True)
    return matrix, np.broadcast_to(low, matrix.shape[0]), np.broadcast_to(high, matrix.shape[0])


def _bounds(bounds: Any, variables: Axis) -> tuple[Any, Any]:
    if bounds is None:
        return None, None
    if not indexes(bounds) and hasattr(bounds, "lb") and hasattr(bounds, "ub"):
        return _side(bounds.lb, "bounds.lb", variables), _side(bounds.ub, "bounds.ub", variables)
    if isinstance(bounds, list | tuple) and len(bounds) == 2 and any(map(_is_by_variable, bounds)):
        if _may_be_pairs(bounds[0], bounds[1], variables):
            raise ValueError(
                "bounds may be two pairs (min, max), or the lower and the upper bounds of two "
                "variables; pass tuples, a Bounds, or a frame with the columns 'lower' and 'upper'"
            )
        return _side(bounds[0], "bounds[0]", variables), _side(bounds[1], "bounds[1]", variables)
    own = indexes(bounds)
    # A Series may hold a pair in each entry.
    pairs = np.array(np.asarray(bounds).tolist() if own else bounds, dtype=object)
    if pairs.ndim not in (1, 2) or pairs.shape[-1] != 2 or any(map(np.ndim, pairs.flat)):
        raise ValueError("bounds must be a Bounds, a pair (min, max), or a pair for each variable")
    if len(own) == pairs.ndim and own[-1] is not None and _is_upper(next(iter(own[-1]))):
        pairs = pairs[..., ::-1]
    if own and pairs.ndim == 2 and (order := variables.order(own[0], "bounds")) is not None:
        pairs = pairs[order]
    lower, upper = np.squeeze(pairs).T.tolist()
    # Both sides must be given for a lone pair to count as a variable.
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


def _is_upper(label: Any) -> bool:
    return str(label).lower() in _UPPER_WORDS


def _is_by_variable(value: Any) -> bool:
    """Whether it is a labelled vector, other than one variable's (min, max)."""
    labels = index_of(value, -1)
    return labels is not None and not (len(labels) == 2 and any(map(_is_upper, labels)))


def _may_be_pairs(first: Any, second: Any, variables: Axis) -> bool:
    """Only the variables' names, or a Series named like `upper`, tell two sides from two pairs."""
    if not np.shape(first) == np.shape(second) == (2,) or _is_upper(getattr(second, "name", "")):
        return False
    found = (index_of(first, -1), index_of(second, -1))
    labels = {label for index in found if index is not None for label in index}
    return labels == {0, 1} or labels != set(variables.names or ())


def _side(bound: Any, name: str, variables: Axis) -> Any:
    order = variables.order(vector_index(bound), name)
    # `Bounds` keeps a number as an array of one.
    values = np.squeeze(np.asarray(bound))[()]
    return values if order is None else values[order]

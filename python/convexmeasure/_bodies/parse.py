"""Checks the arrays that describe a polytope, and lines them up by label."""

from typing import Any

import numpy as np

from .._inputs.arrays import MAX_ENTRIES, Array, as_array
from .._inputs.frames import indexes
from .._inputs.labels import (
    Axis,
    Dimensions,
    Labels,
    as_labels,
    as_tuple,
    index_of,
    label_of,
    vector_axis,
    vector_index,
)

# Twice the largest genome-scale models. The presolve holds several dense matrices of this size.
MAX_VARIABLES = 20_000


def check_size(rows: int, variables: int) -> None:
    """Refuse a problem whose dense form would be too large."""
    if variables > MAX_VARIABLES or rows * variables > MAX_ENTRIES:
        gigabytes = 8e-9 * (rows + variables) * variables
        raise ValueError(
            f"{rows:,} rows in {variables:,} variables need at least {gigabytes:,.1f} GB; the "
            f"limits are {MAX_VARIABLES:,} variables and {MAX_ENTRIES:,} matrix entries"
        )


def _shape(value: Any) -> tuple[int, ...]:
    """The shape that the value will have, found without converting it."""
    if hasattr(value, "shape"):
        return tuple(value.shape)
    if isinstance(value, list | tuple | range):
        return (len(value), *(_shape(value[0]) if value else ()))
    return ()


def find_variables(
    matrices: dict[str, Any], bounds: dict[str, Any], names: Any
) -> tuple[int, Labels | None]:
    """The number of variables and their labels, from the first argument that shows each."""
    given = {name: value for name, value in (matrices | bounds).items() if value is not None}
    variables = Axis(None if names is None else as_labels(names, "names"), "names")
    shapes = {name: _shape(value) for name, value in given.items()}
    for name, value in given.items():
        variables.order(index_of(value, -1) if name in matrices else vector_index(value), name)
        if name in bounds and shapes[name][1:] == (1,):
            shapes[name] = shapes[name][:1]
    labels = variables.names
    counts = [shape[-1] for shape in shapes.values() if shape not in [(), (0,)]]
    if labels is not None:
        count = len(labels)
    elif counts:
        count = counts[0]
    else:
        # Two plain numbers as bounds are an interval.
        count = 1 if given.keys() == bounds.keys() else 0
    if not count:
        raise ValueError("a polytope needs variables: give A, A_eq, or bounds with an entry each")
    rows = [shape[0] for name, shape in shapes.items() if name in matrices and len(shape) == 2]
    check_size(sum(rows), max([count, *counts]))
    return count, labels


def variable_dimensions(matrices: dict[str, Any], bounds: dict[str, Any]) -> Dimensions:
    """The xarray dimensions of the arguments, which must agree on which one holds the variables."""
    variables = Axis()
    for name, value in (matrices | bounds).items():
        variables.claim(value, -1 if name in matrices else vector_axis(value), name)
    return variables.dimensions


def parse_rows(
    matrix: Any, limits: Any, suffix: str, count: int, names: Labels | None
) -> tuple[Array, Array, Labels | None]:
    """`A` and `b`, or `A_eq` and `b_eq`, and the labels of the rows."""
    left, right = f"A{suffix}", f"b{suffix}"
    if matrix is None and limits is None:
        return np.zeros((0, count)), np.zeros(0), None
    if matrix is None or limits is None:
        raise ValueError(f"{left} and {right} must be given together")
    rows = Axis(names).match(matrix, as_array(matrix, left), left)
    row_axis = Axis.of(matrix, -2, f"the rows of {left}")
    if rows.ndim == 1:
        rows = rows[None] if rows.size else rows.reshape(0, count)
    if rows.ndim != 2:
        raise ValueError(f"{left} must be a matrix or one row, but has shape {rows.shape}")
    if rows.shape[1] != count:
        raise ValueError(f"{left} has {rows.shape[1]} columns, but there are {count} variables")
    values = _vector(row_axis.vector(limits, right, infinite=not suffix), len(rows))
    if values.shape != (len(rows),):
        raise ValueError(f"{right} has shape {values.shape}, but {left} has {len(rows)} rows")
    labels = None if row_axis.labels is None else as_tuple(row_axis.labels)
    if (binding := values < np.inf).all():
        return rows, values, labels
    kept = tuple(labels[row] if labels else row for row in np.flatnonzero(binding).tolist())
    return rows[binding], values[binding], kept


def _vector(array: Array, length: int) -> Array:
    """Repeats a scalar, and flattens a single row or column."""
    if array.ndim == 0:
        return np.full(length, array)
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def parse_bound(bound: Any, name: str, absent: float, count: int, names: Labels | None) -> Array:
    """One bound for each variable; None stands for `absent`."""
    if bound is None:
        return np.full(count, absent)
    own = vector_index(bound)
    own = None if own is None else as_tuple(own)
    if indexes(bound):
        bound = np.asarray(bound)
    is_objects = isinstance(bound, list | tuple) or getattr(bound, "dtype", None) == np.object_
    if is_objects and _shape(bound):
        bound = [absent if entry is None else entry for entry in bound]
    try:
        values = _vector(as_array(bound, name, infinite=True), count)
    except ValueError:
        for index, entry in enumerate(bound if len(_shape(bound)) == 1 else []):
            if isinstance(entry, float) and np.isnan(entry) and len(own or names or ()) > index:
                variable = label_of(own or names, index)
                raise ValueError(f"{name} is nan for variable {variable}") from None
        raise
    if (order := Axis(names).order(own, name)) is not None:
        values = values[order]
    if values.shape != (count,):
        raise ValueError(f"{name} has shape {values.shape}, but there are {count} variables")
    return values

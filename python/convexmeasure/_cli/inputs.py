"""The arrays that a command is given, read and lined up by their labels."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._bodies.body import Body
from .._files.read import read
from .._files.spreadsheet import Names
from .._files.tables import Table, read_arrays, read_table
from .._inputs.arrays import Array
from .._inputs.labels import Axis, Labels, listing
from .sbml import is_sbml, read_sbml

VECTORS = ("b", "b_eq", "lower", "upper", "mean", "rate")
# These have an entry for each row of their matrix, and all else has one for each variable.
LIMITS = {"b": "A", "b_eq": "A_eq"}
TABLE_SUFFIXES = (".csv", ".tsv", ".npy")


def option(key: str) -> str:
    return "--" + key.replace("_", "-")


@dataclass(frozen=True)
class Inputs:
    """The body in the file, if any, and the arrays, with their variables in one order."""

    body: Body | None
    arrays: dict[str, Array]
    names: Labels | None
    dim: int


def read_inputs(options: argparse.Namespace) -> Inputs:
    texts = {key: text for key in options.keys if (text := getattr(options, key)) is not None}
    tables = {key: _read_option(key, text) for key, text in texts.items()}
    path = options.file
    body = None
    choices = ", ".join(map(option, options.keys))
    if path is None:
        if not tables:
            raise ValueError(f"give a FILE, or arrays with {choices}")
    elif path.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(f"{path}: say what this table holds, with one of {choices}")
    elif path.suffix.lower() == ".npz":
        for key, array in read_arrays(path).items():
            if key not in options.keys:
                raise ValueError(f"{path}: the key {key!r} is not one of {', '.join(options.keys)}")
            if key in tables:
                raise ValueError(f"{key} is given both in {path} and by {option(key)}")
            tables[key] = Table(array)
    else:
        body = read_sbml(path) if is_sbml(path) else read(path)
    return _lined_up(body, {key: _shaped(key, table) for key, table in tables.items()})


def _read_option(key: str, text: str) -> Table:
    try:
        numbers = np.array([float(word) for word in text.split(",")])
    except ValueError:
        if not text:
            raise ValueError(f"{option(key)} is empty") from None
        return read_table(Path(text))
    return Table(numbers.squeeze())


def _shaped(key: str, table: Table) -> Table:
    """A number, a vector or a matrix, whose `names` are those of its last axis."""
    values = table.values
    if key not in VECTORS:
        if values.ndim > 2:
            raise ValueError(f"{key} must be a matrix, but has shape {values.shape}")
        is_number = key == "cov" and not values.ndim
        return table if is_number else replace(table, values=np.atleast_2d(values))
    if values.ndim < 2:
        return table
    if values.ndim > 2 or 1 not in values.shape:
        raise ValueError(f"{key} must be one row or one column, but has shape {values.shape}")
    return Table(values.ravel(), table.row_names if values.shape[1] == 1 else table.names)


def _lined_up(body: Body | None, tables: dict[str, Table]) -> Inputs:
    by_variable = {key: t for key, t in tables.items() if key not in LIMITS and t.values.ndim}
    orders = {"the file": body.names} if body else {}
    matrices_first = sorted(by_variable, key=lambda key: key in VECTORS)
    orders |= {key: by_variable[key].names for key in matrices_first}
    # Words name the variables better than the numbering of a data frame does.
    names = min(filter(None, orders.values()), key=_is_numbering, default=None)
    widths = {"the file": body.ambient_dim} if body else {}
    arrays = {key: table.values for key, table in tables.items()}
    for key, table in by_variable.items():
        arrays[key] = _in_order(table.values, table.names, names, key)
        widths[key] = table.values.shape[-1]
    for key, matrix in LIMITS.items():
        if key in tables and matrix in tables:
            arrays[key] = _in_order(arrays[key], tables[key].names, tables[matrix].row_names, key)
    if cov := by_variable.get("cov"):
        if cov.values.shape[0] != cov.values.shape[1]:
            raise ValueError(f"cov must be square, but has shape {cov.values.shape}")
        # Rows with no names of their own are in the order of the columns.
        rows = cov.row_names if cov.row_names and not _is_numbering(cov.row_names) else cov.names
        arrays["cov"] = _in_order(arrays["cov"].T, rows, names, "cov").T
    if len(set(widths.values())) > 1:
        counts = listing([f"{width} in {key}" for key, width in widths.items()])
        raise ValueError(f"the numbers of variables differ: {counts}")
    _refuse_unknown_order(orders)
    names = None if names and _is_numbering(names) else names
    return Inputs(body, arrays, names, next(iter(widths.values()), 1))


def _refuse_unknown_order(orders: dict[str, Labels | None]) -> None:
    named = {own: key for key, own in orders.items() if own and not _is_numbering(own)}
    unnamed = [key for key, own in orders.items() if own not in named]
    if len(named) > 1 and unnamed:
        raise ValueError(
            f"{listing(list(named.values()))} list the variables in different orders, "
            f"so {unnamed[0]} needs names too"
        )


def _is_numbering(names: Labels) -> bool:
    """What pandas (from 0) and R (from 1) write for an axis with no labels."""
    return any(names == tuple(map(str, range(first, first + len(names)))) for first in (0, 1))


def _in_order(array: Array, own: Names | None, wanted: Labels | None, key: str) -> Array:
    if own is None or wanted is None:
        return array
    if set(own) != set(wanted) and (_is_numbering(own) or _is_numbering(wanted)):
        return array
    order = Axis(wanted, "the other inputs").order(own, key)
    return array if order is None else array[..., order]

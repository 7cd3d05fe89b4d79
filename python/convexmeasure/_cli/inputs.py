"""The arrays that a command is given, read and lined up by their labels."""

import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .._bodies.body import Body
from .._files.model import Objective
from .._files.read import TABLE_SUFFIXES, read_model
from .._files.source import load
from .._files.spelling import Names, is_numbering
from .._files.tables import Table, read_arrays, read_table
from .._inputs.arrays import Array
from .._inputs.labels import Axis, Labels, as_labels, listing, positions

VECTORS = ("b", "b_eq", "lower", "upper", "mean", "rate", "dirichlet")
# These have an entry for each row of their matrix, and all else has one for each variable.
LIMITS = {"b": "A", "b_eq": "A_eq"}
# These may name only some of the variables, and leave the others with no bound.
ABSENT = {"lower": -np.inf, "upper": np.inf}


def option(key: str) -> str:
    return "--" + key.replace("_", "-")


@dataclass(frozen=True)
class Inputs:
    """The body in the file, if any, and the arrays, with their variables in one order."""

    body: Body | None
    arrays: dict[str, Array]
    names: Labels | None
    dim: int
    objective: Objective | None = None


def read_inputs(options: argparse.Namespace) -> Inputs:
    texts = {key: text for key in options.keys if (text := getattr(options, key)) is not None}
    tables: dict[str, Table] = {}
    body = objective = None
    choices = ", ".join(map(option, options.keys))
    if options.file is None and not texts:
        raise ValueError(f"give a FILE, or arrays with {choices}")
    if options.file is not None:
        source = load(options.file)
        if source.suffix in TABLE_SUFFIXES:
            raise source.error(f"say what this table holds, with one of {choices}")
        if source.suffix != ".npz":
            body, objective = read_model(source)
        else:
            for key, array in read_arrays(source).items():
                if key not in options.keys:
                    raise source.error(f"the key {key!r} is not one of {', '.join(options.keys)}")
                if key in texts:
                    raise ValueError(f"{key} is given both in {source.path} and by {option(key)}")
                tables[key] = _shaped(key, Table(array), frozenset())
    for key in sorted(texts, key=lambda key: key in VECTORS):
        known = _known_names(key, body, tables)
        tables[key] = _shaped(key, _read_option(key, texts[key], known), known)
    return replace(_lined_up(body, tables), objective=objective)


def _known_names(key: str, body: Body | None, tables: dict[str, Table]) -> frozenset[str]:
    """Those that the inputs so far give the entries of `key`."""
    if key in LIMITS:
        sources: list[Labels | None] = (
            [tables[LIMITS[key]].row_names] if LIMITS[key] in tables else []
        )
    else:
        sources = [table.names for other, table in tables.items() if other not in VECTORS]
        sources.append(body.names if body else None)
    named = [names for names in sources if names and not is_numbering(names)]
    return frozenset(str(name) for names in named for name in names)


def _read_option(key: str, text: str, known: frozenset[str]) -> Table:
    try:
        numbers = np.array([float(word) for word in text.split(",")])
    except ValueError:
        if not text:
            raise ValueError(f"{option(key)} is empty") from None
        if re.fullmatch(r"[-+\[(]*[\d.]+[,; ].*", text) and not Path(text).exists():
            cause = f"{text!r} is neither a file nor a row of numbers such as 1,-2.5,inf"
            raise ValueError(f"{option(key)}: {cause}") from None
        return read_table(text, known, is_list=key in VECTORS)
    return Table(numbers.squeeze())


def _shaped(key: str, table: Table, known: frozenset[str]) -> Table:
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
        cause = f"{key} must be one row or one column, but has shape {values.shape}"
        if values.shape[1:] == (2,) and not table.names and (values == values.round()).all():
            cause += "; if the commas are decimal marks, add a first line sep=;"
        raise ValueError(cause)
    if values.size == 1 and known.issuperset(table.names or [""]):
        return Table(values.ravel(), table.names)
    return Table(values.ravel(), table.row_names if values.shape[1] == 1 else table.names)


def _completed(key: str, table: Table, names: Labels | None) -> Table:
    """Bounds that name only some of the variables, with none for the others."""
    if key not in ABSENT or not table.names or not names or is_numbering(table.names):
        return table
    if len(table.names) >= len(names):
        return table
    values = np.full(len(names), ABSENT[key])
    values[positions(as_labels(table.names, key), names, key)] = table.values
    return Table(values, tuple(map(str, names)))


def _lined_up(body: Body | None, tables: dict[str, Table]) -> Inputs:
    by_variable = {key: t for key, t in tables.items() if key not in LIMITS and t.values.ndim}
    names = _variables(body, by_variable)
    by_variable = {key: _completed(key, table, names) for key, table in by_variable.items()}
    orders = {"the file": body.names} if body else {}
    orders |= {key: table.names for key, table in by_variable.items()}
    widths = {"the file": body.ambient_dim} if body else {}
    arrays = {key: table.values for key, table in tables.items()}
    for key, table in by_variable.items():
        arrays[key] = _in_order(table.values, table.names, names, key)
        widths[key] = table.values.shape[-1]
    if len(widths) > 1 and "dirichlet" in widths and not by_variable["dirichlet"].names:
        # It may have one more entry, for the share that the variables leave.
        del widths["dirichlet"]
    for key, matrix in LIMITS.items():
        if key in tables and matrix in tables:
            arrays[key] = _in_order(arrays[key], tables[key].names, tables[matrix].row_names, key)
    if cov := by_variable.get("cov"):
        if cov.values.shape[0] != cov.values.shape[1]:
            raise ValueError(f"cov must be square, but has shape {cov.values.shape}")
        # Rows with no names of their own are in the order of the columns.
        rows = cov.row_names if cov.row_names and not is_numbering(cov.row_names) else cov.names
        arrays["cov"] = _in_order(arrays["cov"].T, rows, names, "cov").T
    if len(set(widths.values())) > 1:
        counts = listing([f"{width} in {key}" for key, width in widths.items()])
        raise ValueError(f"the numbers of variables differ: {counts}")
    _refuse_unknown_order(orders)
    names = None if names and is_numbering(names) else names
    return Inputs(body, arrays, names, next(iter(widths.values()), 1))


def _variables(body: Body | None, tables: dict[str, Table]) -> Labels | None:
    """The names of the file, of a matrix, or of the longest vector."""

    def rank(key: str) -> tuple[bool, int]:
        return (True, -tables[key].values.size) if key in VECTORS else (False, 0)

    named = [body.names if body else None, *(tables[key].names for key in sorted(tables, key=rank))]
    # Words name the variables better than the numbering of a data frame does.
    return min(filter(None, named), key=is_numbering, default=None)


def _refuse_unknown_order(orders: dict[str, Labels | None]) -> None:
    named = {own: key for key, own in orders.items() if own and not is_numbering(own)}
    unnamed = [key for key, own in orders.items() if own not in named]
    if len(named) > 1 and unnamed:
        raise ValueError(
            f"{listing(list(named.values()))} list the variables in different orders, "
            f"so {unnamed[0]} needs names too"
        )


def _in_order(array: Array, own: Names | None, wanted: Labels | None, key: str) -> Array:
    if own is None or wanted is None:
        return array
    if set(own) != set(wanted) and (is_numbering(own) or is_numbering(wanted)):
        return array
    order = Axis(wanted, "the other inputs").order(own, key)
    return array if order is None else array[..., order]

"""Matrices in and points out, as CSV or as NumPy's own files."""

import codecs
import errno
import io
import os
import tempfile
import uuid
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from .._inputs.arrays import Array, as_array
from .cells import LineError, TableWarning
from .source import Source, load, require_size
from .spelling import Names, as_text_cell
from .spreadsheet import parse_table

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".parquet", ".feather", ".rds")


@dataclass(frozen=True, eq=False)
class Table:
    """A matrix of shape `(rows, columns)`, with the names that the file gives its axes."""

    values: Array
    names: Names | None = None
    row_names: Names | None = None
    # Such names may be no more than a remark.
    has_names_from_comment: bool = False


def read_table(
    path: str | os.PathLike[str],
    known: frozenset[str] = frozenset(),
    *,
    is_list: bool = False,
    allows_blanks: bool = False,
) -> Table:
    """Reads `.npy`, where a vector becomes one column, or else delimited text.

    Infinities are allowed and missing values are not. A `ValueError` gives the file and the cause.
    The other arguments are as for `parse_table`.
    """
    source = load(path)
    if source.suffix in _WORKBOOKS:
        raise source.error(f"{source.suffix} files are not read; save the table as CSV")
    if source.suffix == ".npy":
        with _numpy_file(source) as file:
            values = _read_array(file, "the array")
        if values.ndim > 2 or values.size == 0:
            raise source.error(f"expected a vector or a matrix, not shape {values.shape}")
        return Table(values if values.ndim == 2 else values.reshape(-1, 1))

    def warn(line: int, doubt: str) -> None:
        warnings.warn(f"{source.path}, line {line}: {doubt}", TableWarning, stacklevel=1)

    try:
        text = source.text()
        return Table(*parse_table(text, known, warn, is_list=is_list, allows_blanks=allows_blanks))
    except LineError as error:
        raise ValueError(f"{source.path}, {error}") from None


def read_arrays(source: Source) -> dict[str, Array]:
    """Reads every array of an `.npz` file, keeping its shape."""
    arrays = {}
    with _numpy_file(source) as file, zipfile.ZipFile(file) as archive:
        require_size(sum(member.file_size for member in archive.infolist()))
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[name] = _read_array(stream, name)
    return arrays


@contextmanager
def _numpy_file(source: Source) -> Iterator[IO[bytes]]:
    try:
        yield io.BytesIO(source.data)
    except Exception as error:
        # A damaged file can raise anything, and ask for any amount of memory.
        raise source.error(f"cannot be read as NumPy numbers: {error}") from None


def _read_array(file: IO[bytes], name: str) -> Array:
    return as_array(np.lib.format.read_array(file, allow_pickle=False), name, infinite=True)


def check_destination(path: Path) -> None:
    """Refuses a path that `write_points` cannot write to, and leaves nothing behind."""
    if path.suffix.lower() not in (".csv", ".npy"):
        raise ValueError(f"{path}: the output can be written to .csv or .npy")
    with _blaming(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def write_points(
    path: str | os.PathLike[str],
    points: Array,
    names: Sequence[str] | None = None,
    row_names: Sequence[str] | None = None,
) -> None:
    """Writes one point a row to `.csv` or `.npy`. The file appears whole or not at all.

    Only CSV keeps the names, as its header and its first column.
    """
    path = Path(path)
    check_destination(path)
    points = as_array(points, "points", 2, infinite=True)
    if names is not None and len(names) != points.shape[1]:
        raise ValueError(f"there are {len(names)} names for {points.shape[1]} coordinates")
    with _blaming(path), _replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, points)
        else:
            write_csv(file, points, names, row_names)


def write_csv(
    file: IO[bytes],
    points: Array,
    names: Sequence[str] | None,
    row_names: Sequence[str] | None = None,
) -> None:
    """One point a row, with every digit, below the names and after the row's, if there are any."""
    # Without the byte-order mark, Excel garbles what is not ASCII.
    if not "".join([*(names or ()), *(row_names or ())]).isascii():
        file.write(codecs.BOM_UTF8)
    if names is not None:
        corner = ['""'] if row_names else []
        file.write(f"{','.join([*corner, *map(_quoted, names)])}\n".encode())
    labels = [f"{_quoted(name)}," for name in row_names] if row_names else [""] * len(points)
    for label, point in zip(labels, points, strict=True):
        file.write(f"{label}{','.join(map(repr, point.tolist()))}\n".encode())


def _quoted(name: str) -> str:
    """So that no spreadsheet splits it at a delimiter of its own."""
    return '"' + as_text_cell(name).replace('"', '""') + '"'


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Errors name the user's path, and not a temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    # Not from tempfile, whose files only their owner may read.
    target = path.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)

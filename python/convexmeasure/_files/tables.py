"""Matrices in and points out, as CSV or as NumPy's own files."""

import csv
import errno
import io
import os
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from .._inputs.arrays import Array, as_array
from .spreadsheet import LineError, Names, as_text_cell, parse_table

# What NumPy and zipfile raise on damaged files. A damaged header can ask for any amount of memory.
_DAMAGE = (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, eq=False)
class Table:
    """A matrix of shape `(rows, columns)`, with the names that the file gives its axes."""

    values: Array
    names: Names | None = None
    row_names: Names | None = None


def read_table(path: str | os.PathLike[str]) -> Table:
    """Reads `.npy`, where a vector becomes one column, or else CSV or TSV in UTF-8.

    Infinities are allowed and missing values are not. A `ValueError` gives the file and the cause.
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        with _numpy_file(path) as file:
            values = _read_array(file, "the array")
        if values.ndim > 2 or values.size == 0:
            raise ValueError(f"{path}: expected a vector or a matrix, not shape {values.shape}")
        return Table(values if values.ndim == 2 else values.reshape(-1, 1))
    try:
        return Table(*parse_table(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise ValueError(f"{path}: this is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except LineError as error:
        raise ValueError(f"{path}, {error}") from None


def read_arrays(path: str | os.PathLike[str]) -> dict[str, Array]:
    """Reads every array of an `.npz` file, keeping its shape."""
    arrays = {}
    with _numpy_file(Path(path)) as file, zipfile.ZipFile(file) as archive:
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            with archive.open(member) as stream:
                arrays[name] = _read_array(stream, name)
    return arrays


@contextmanager
def _numpy_file(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        try:
            yield file
        except _DAMAGE as error:
            raise ValueError(f"{path}: cannot be read as NumPy numbers: {error}") from None


def _read_array(file: IO[bytes], name: str) -> Array:
    return as_array(np.lib.format.read_array(file, allow_pickle=False), name, infinite=True)


def check_destination(path: Path) -> None:
    """Refuses a path that `write_points` cannot write to, and leaves nothing behind."""
    if path.suffix.lower() not in (".csv", ".npy"):
        raise ValueError(f"{path}: points can be written to .csv or .npy")
    with _blaming(path):
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def write_points(
    path: str | os.PathLike[str], points: Array, names: Sequence[str] | None = None
) -> None:
    """Writes one point a row to `.csv` or `.npy`. The file appears whole or not at all.

    Only CSV keeps the names, as its header.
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
            write_csv(file, points, names)


def write_csv(file: IO[bytes], points: Array, names: Sequence[str] | None) -> None:
    """One point a row, with every digit, below the names if there are any."""
    if names is not None:
        header = io.StringIO()
        # Quoted, so that no spreadsheet splits a name at a delimiter of its own.
        writer = csv.writer(header, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(map(as_text_cell, names))
        # Without the byte-order mark, Excel garbles what is not ASCII.
        file.write(header.getvalue().encode("ascii" if "".join(names).isascii() else "utf-8-sig"))
    file.writelines(f"{','.join(map(repr, point.tolist()))}\n".encode() for point in points)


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

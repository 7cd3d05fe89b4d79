"""Tables of numbers in the CSV and TSV that spreadsheets, R and pandas save."""

import csv
import io
import math
import re
from dataclasses import dataclass

import numpy as np

from .._inputs.arrays import Array

Names = tuple[str, ...]

_NUMBER = re.compile(r"[+-]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)", re.I)
_MISSING = re.compile(r"|[+-]?nan|n/?a|null|none|#[a-z/0]+[!?]?", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_WORD_START = re.compile(r"[^\W\d]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONVERTED_WORD = re.compile(rf"true|false|{_MONTH}[-/., ]*[0-9][-/.,: 0-9]*", re.I)
# What pandas calls a column of row labels that it has read back as data.
_UNNAMED = ("", "Unnamed: 0")


class LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


@dataclass
class _Row:
    line: int
    cells: list[str]
    starts_quoted: bool
    empty_after: int


def as_text_cell(name: str) -> str:
    """The name, behind an apostrophe if a spreadsheet would take it for anything but text."""
    is_text = _WORD_START.match(name) and _is_name(name) and not _CONVERTED_WORD.fullmatch(name)
    return name if is_text and name not in _UNNAMED else f"'{name}"


def parse_table(text: str) -> tuple[Array, Names | None, Names | None]:
    """The numbers, and the names of their columns and of their rows if the table has them."""
    rows, delimiter = _split(text)
    header = rows.pop(0) if _is_header(rows) else None
    if header and not rows:
        raise LineError(header.line, "there are no numbers below this header")
    row_names = _take_row_labels(header, rows) if header else None
    first = header or rows[0]
    for row in rows:
        count, expected = (len(each.cells) + bool(row_names) for each in (row, first))
        if count < expected <= count + row.empty_after:
            raise LineError(row.line, "a cell is empty")
        if count != expected:
            cause = f"{count} cells, but line {first.line} has {expected}"
            raise LineError(row.line, f"{cause}; the file must hold one full table and no more")
    values = np.array([[_number(row, cell) for cell in row.cells] for row in rows])
    _check_decimal_marks(rows, delimiter)
    if header is None:
        _refuse_numbered_header(rows)
        return values, None, None
    if "" in header.cells:
        raise LineError(header.line, f"column {header.cells.index('') + 1} has no name")
    return values, _as_names(header.cells), row_names


def _as_names(cells: list[str]) -> Names:
    return tuple(cell.removeprefix("'") for cell in cells)


def _is_name(cell: str) -> bool:
    return not (_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def _delimiter(lines: list[str]) -> str:
    """That of the last row, which holds numbers. A header's names might hold any delimiter."""
    last = next((line for line in reversed(lines) if line.strip(" \t\n,;")), "")
    unquoted = re.sub(r'"[^"]*"', "", last)
    if ";" in unquoted:
        return ";"
    # A tab after a comma or at the end of the line is only padding.
    return "\t" if re.search(r"[^,]\t+\S", unquoted) else ","


def _split(text: str) -> tuple[list[_Row], str]:
    """The rows that are not blank, without the empty cells around the table."""
    lines = list(io.StringIO(text.replace("\N{MINUS SIGN}", "-")))
    if declared := re.match(r'"?sep=(.)', text):
        delimiter = declared[1]
        lines[0] = "\n"
    else:
        delimiter = _delimiter(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    line = 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            # A lone "" is how pandas writes a missing value in a single column.
            if cells or lines[line - 1].strip() == '""':
                is_quoted = lines[line - 1].startswith('"')
                rows.append(_Row(line, cells or [""], is_quoted, len(record) - len(cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"this is not valid CSV: {error}") from None
    if not rows:
        raise LineError(1, "the file is empty")
    while all(len(row.cells) > 1 and not row.cells[0] for row in rows):
        for row in rows:
            del row.cells[0]
    return rows, delimiter


def _is_header(rows: list[_Row]) -> bool:
    cells = rows[0].cells
    if len(cells) > 1 and cells[0] in _UNNAMED:
        if all(map(_is_name, cells[1:])):
            return True
        # Over row labels, pandas numbers the columns that have no names.
        if cells[1:] == _numbering(len(cells) - 1):
            labels = [row.cells[0] for row in rows[1:]]
            if cells[0] or labels == _numbering(len(labels)) or any(map(_is_name, labels)):
                return True
            cause = "a cell is empty; if this row is a header, give the columns names in words"
            raise LineError(rows[0].line, cause)
        # Otherwise the corner may just as well be a missing number.
        return len(rows) > 1 and all(_is_name(row.cells[0]) for row in rows[1:])
    # Text such as 5%, (2) or 1O is more likely a faulty number.
    has_word = any(_is_name(cell) and re.match(r"'|\W*[^\W\d]", cell) for cell in cells)
    if has_word and any(map(_NUMBER.fullmatch, cells)):
        cause = "this row mixes text and numbers; a header must give every column a name in words"
        raise LineError(rows[0].line, cause)
    # In a single column, nothing beside it shows that "about 5" is a faulty number.
    is_column = all(len(row.cells) == 1 for row in rows)
    if has_word and is_column and any(map(_NUMBER.fullmatch, cells[0].split())):
        cause = f"{cells[0][:40]!r} may be a header or a faulty number; keep only words or a number"
        raise LineError(rows[0].line, cause)
    return has_word


def _numbering(count: int) -> list[str]:
    return [str(index) for index in range(count)]


def _take_row_labels(header: _Row, rows: list[_Row]) -> Names | None:
    are_text = all(_is_name(row.cells[0]) for row in rows)
    if len(header.cells) == len(rows[0].cells) - 1:
        # R's write.table puts nothing above the labels, and quotes them.
        if not (are_text or all(row.starts_quoted for row in rows)):
            return None
    elif len(header.cells) > 1 and (header.cells[0] in _UNNAMED or _are_words(rows)):
        del header.cells[0]
    else:
        return None
    labels = [row.cells.pop(0) for row in rows]
    if re.fullmatch(r"(grand )?totals?:?|sum:?", labels[-1], re.I):
        raise LineError(rows[-1].line, f"{labels[-1]!r} seems to sum the rows; remove or rename it")
    return _as_names(labels)


def _are_words(rows: list[_Row]) -> bool:
    """Whether the first column is labels, and not numbers with units such as 5% or $5."""
    return all(_is_name(row.cells[0]) and _WORD_START.match(row.cells[0]) for row in rows)


def _number(row: _Row, cell: str) -> float:
    if not _NUMBER.fullmatch(cell):
        cause = f"{cell[:40]!r} is not a plain number" if cell else "a cell is empty"
        raise LineError(row.line, cause)
    value = float(cell.replace(",", "."))
    if math.isinf(value) and "inf" not in cell.lower():
        raise LineError(row.line, f"{cell[:40]!r} is beyond the range of double precision")
    return value


def _check_decimal_marks(rows: list[_Row], delimiter: str) -> None:
    """Refuses a point or comma that may not be what it was read as."""
    points, commas = (
        [(row.line, cell) for row in rows for cell in row.cells if mark in cell] for mark in ".,"
    )
    if points and commas:
        (line, cell), (other_line, other) = commas[0], points[0]
        cause = f"{cell!r} has a comma, but {other!r} on line {other_line} has a point"
        raise LineError(line, f"{cause}; use one decimal mark and no thousands separator")
    # Semicolons go with decimal commas, and other delimiters with decimal points.
    unusual = points if delimiter == ";" else commas
    if unusual and all(_THOUSANDS.fullmatch(cell) for _, cell in unusual):
        line, cell = unusual[0]
        cause = f"{cell!r} may be a decimal or a number of thousands"
        raise LineError(line, f"{cause}; save with commas between cells and points in decimals")
    if delimiter == "," and not points:
        for row in rows:
            if any(re.match(r"0[0-9]", cell) for cell in row.cells[1:]):
                cause = "a comma here seems to be inside a number; use decimal points"
                raise LineError(row.line, cause)


def _refuse_numbered_header(rows: list[_Row]) -> None:
    first, *rest = rows
    all_decimals = all(not cell.lstrip("+-").isdigit() for row in rest for cell in row.cells)
    if rest and all_decimals and first.cells == _numbering(len(first.cells)):
        cause = "this row may be data or pandas' column numbers; remove it, or add a row of names"
        raise LineError(first.line, cause)

"""Delimited text as rows of cells, without the blanks and comments around the table."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Takes a line, and what is doubtful about it.
Warn = Callable[[int, str], None]

# In order of preference: a comma may be a decimal mark, and a bar or a space part of a name.
_DELIMITERS = "\t;,| "
_COMMENT = re.compile(r"\s*#(\s|$)")
_HAS_NUMBER = re.compile(r'(?<![^\s;,|"])[-+−]?([.,]?[0-9]|inf|∞)', re.I)
_MISLEADING = re.compile(
    r"(?<=[,;])\s+|(?<= ) +"  # Padding.
    r"|\t(?=[^\t]*\t)"  # All tabs but one, since empty cells at the ends vary their count.
    r"|;(?= *[^\W\d][^;,]*,[^;]*$)"  # A semicolon in a name, as in a;b,1.
)


class LineError(ValueError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class TableWarning(UserWarning):
    """A table was read in one of two ways that its cells allow."""


@dataclass(slots=True)
class Row:
    line: int
    cells: list[str]
    # The first line of the row as it stands in the file.
    text: str
    empty_after: int = 0


@dataclass
class Sheet:
    """The comments are split as the rows are, and keep their `#`."""

    rows: list[Row]
    comments: list[Row]
    delimiter: str
    is_declared: bool


def split(text: str) -> Sheet:
    lines = list(io.StringIO(text))
    declared = re.match(r'"?sep=(.)', text)
    if declared:
        lines[0] = "\n"
    marked = {number: line for number, line in enumerate(lines, 1) if _COMMENT.match(line)}
    for number in marked:
        lines[number - 1] = "\n"
    delimiter = declared[1] if declared else _sniff(lines)
    if delimiter in '"#':
        raise LineError(1, f"{delimiter} cannot be the delimiter; use commas, semicolons or tabs")
    rows = _rows(lines, delimiter)
    if not rows:
        raise LineError(1, "the file is empty")
    comments = [_comment(number, line, delimiter) for number, line in marked.items()]
    return Sheet(rows, comments, delimiter, bool(declared))


def _sniff(lines: list[str]) -> str:
    """From two rows in the middle, since a title, a header or a note may hold any delimiter."""
    filled = [line for line in lines if line.strip(_DELIMITERS + "\n")]
    filled[1:] = filter(_HAS_NUMBER.search, filled[1:])
    sample = [_MISLEADING.sub("", line.strip()) for line in filled[len(filled) // 2 :][:2]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    try:
        return sniffer.sniff("\n".join(sample), _DELIMITERS).delimiter
    except csv.Error:
        # The sniffer has no other answer for a single column.
        return ","


def _reader(lines: list[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _trimmed(record: list[str]) -> list[str]:
    cells = list(map(str.strip, record))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _comment(line: int, text: str, delimiter: str) -> Row:
    try:
        return Row(line, _trimmed(next(_reader([text.strip()], delimiter))), text)
    except csv.Error as error:
        raise LineError(line, f"this comment cannot be read: {error}") from None


def _rows(lines: list[str], delimiter: str) -> list[Row]:
    """Those that are not blank, without the empty cells at their ends."""
    reader = _reader(lines, delimiter, strict=True)
    rows = []
    line = 1
    try:
        for record in reader:
            cells = _trimmed(record)
            # A lone "" is how pandas writes a missing value in a single column.
            if cells or lines[line - 1].strip() == '""':
                rows.append(Row(line, cells or [""], lines[line - 1], len(record) - len(cells)))
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(line, f"this is not valid CSV: {error}") from None
    return rows

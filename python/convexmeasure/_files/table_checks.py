"""Refusals and warnings about the cells that are left as a table's numbers."""

from .cells import LineError, Row, Warn
from .decimals import NUMBER
from .spelling import AS_NAME, is_whole, is_word, numbering


def check_lengths(first: Row, rows: list[Row], *, labels: bool) -> None:
    expected = len(first.cells)
    for row in rows:
        count = len(row.cells)
        if count < expected <= count + row.empty_after:
            raise LineError(row.line, "a cell is empty")
        if count != expected:
            cause = f"{count + labels} cells, but line {first.line} has {expected + labels}"
            cause += "; the file must hold one full table and no more"
            if count == expected + 1 and row is rows[0] and not labels:
                cause += ". If the rows start with row names, start the header with an empty cell"
            pair = row if count == 2 else first
            if {count, expected} == {1, 2} and NUMBER.fullmatch(pair.text.strip()):
                cause += ". If the commas are decimal marks, add a first line sep=;"
            raise LineError(row.line, cause)


def refuse_mixed_labels(rows: list[Row]) -> None:
    """Either the word or the number may be at fault."""
    word = next((row for row in rows if is_word(row.cells[0])), None)
    numbers = [row.cells[0] for row in rows if NUMBER.fullmatch(row.cells[0])] if word else []
    if word and numbers and len(word.cells) > 1:
        number = min(numbers, key=str.isdigit)
        cause = f"the first column has both the number {number[:40]!r} and {word.cells[0][:40]!r}"
        raise LineError(word.line, f"{cause}; if these are labels, {AS_NAME}")


def warn_of_row_numbers(rows: list[Row], warn: Warn) -> None:
    column = [row.cells[0] for row in rows]
    # R counts from 1, but a mere 1 above 2 is too common in data.
    start = int(column[0] == "1")
    if len(rows[0].cells) > 1 and len(rows) > 1 + start and column == numbering(len(rows), start):
        cause = "the first column is read as data, but may be row numbers; if so, remove it"
        warn(rows[0].line, f"{cause}, and if not, write {start} as {start}.0")


def check_numbered_header(rows: list[Row], warn: Warn) -> None:
    first, *rest = rows
    if not rest or first.cells != numbering(len(first.cells)):
        return
    columns = list(zip(*(row.cells for row in rest), strict=True))
    decimal = [column for column in columns if not any(map(is_whole, column))]
    # What writes 1.0 all down a column would not write a bare 0 at its top.
    if decimal == columns or any(cell.endswith(".0") for column in decimal for cell in column):
        cause = "this row may be data or pandas' column numbers; remove it, or add a row of names"
        raise LineError(first.line, cause)
    if any(cell != "0" for column in columns for cell in column):
        cause = "this row is read as data, but may be pandas' column numbers; if so, remove it"
        warn(first.line, f"{cause}, and if not, write 0 as 0.0")

"""Whether a table's first column labels its rows."""

import re

from .cells import LineError, Row, Warn
from .comments import MAY_BE_ROW
from .decimals import NUMBER
from .headers import names_both_sides
from .spelling import (
    UNNAMED,
    Names,
    as_names,
    is_name,
    is_numbering,
    is_whole,
    is_word,
    may_be_label,
    numbering,
)


def has_named_index(rows: list[Row], known: frozenset[str], warn: Warn) -> bool:
    """Whether the first row is pandas' name for the labels, and then its column numbers."""
    first, *rest = rows
    name, *numbers = first.cells
    if not (rest and numbers and is_word(name)) or numbers != numbering(len(numbers)):
        return False
    if name in known or known.issuperset(numbers) or not _are_labels(rest, known):
        return False
    labels = {row.cells[0] for row in rest}
    if labels == known:
        return True
    if not labels <= known and any(is_whole(cell) for row in rest for cell in row.cells[1:]):
        return False
    warn(first.line, f"this row is read as pandas' header; if {name!r} is a label, write 0 as 0.0")
    return True


def _has_quoted_labels(rows: list[Row]) -> bool:
    """R quotes the labels and not the numbers."""
    return all(
        row.text.startswith('"')
        and row.text.count('"') == 2
        and may_be_label(row.cells[0])
        and len(row.cells) > 1
        and NUMBER.fullmatch(row.cells[1])
        for row in rows
    )


def has_bare_quoted_labels(rows: list[Row], known: frozenset[str], warn: Warn) -> bool:
    """With no header, quotes alone make labels of no numbers but R's 1, 2, 3, ..."""
    if not _has_quoted_labels(rows):
        return False
    labels = [row.cells[0] for row in rows]
    if labels == numbering(len(rows), 1) or known.issuperset(labels) or any(map(is_name, labels)):
        return True
    cause = "the quoted first column is read as data, but may be row labels; if so, remove it"
    warn(rows[0].line, f"{cause}, and if not, remove the quotes")
    return False


def is_bare_list(rows: list[Row], known: frozenset[str]) -> bool:
    """Whether the first row is already a label with its numbers."""
    label, *rest = rows[0].cells
    if not rest or not all(map(NUMBER.fullmatch, rest)) or known.issuperset(rest):
        return False
    if label in known:
        return _are_labels(rows, known)
    if label in UNNAMED or not is_word(label) or not _are_labels(rows, known):
        return False
    if rest == numbering(len(rest)):
        cause = "this row may be data or pandas' column numbers; give the columns names in words"
        raise LineError(rows[0].line, cause)
    return True


def has_row_labels(header: Row, rows: list[Row], delimiter: str, known: frozenset[str]) -> bool:
    if len(header.cells) == len(rows[0].cells) - 1:
        # R's write.table puts nothing above the labels. Before a comma, 1 and 2 may start decimals.
        labels = [row.cells[0] for row in rows]
        if all(row.text.startswith('"') for row in rows):
            return True
        may_be_decimals = delimiter == "," and not any("." in row.text for row in rows)
        if (
            not (may_be_decimals and len(header.cells) == 1)
            and len(rows) > 1
            and is_numbering(labels)
        ):
            _refuse_thousands(rows, delimiter)
            return True
        return all(any(map(is_name, label.split())) for label in labels)
    if len(header.cells) == 1 or (header.cells[0] in known and not is_name(rows[0].cells[0])):
        return False
    if header.cells[0] in UNNAMED or names_both_sides([header, *rows]):
        return True
    return _has_quoted_labels(rows) or _are_labels(rows, known)


def _refuse_thousands(rows: list[Row], delimiter: str) -> None:
    mark = {" ": "space", ",": "comma"}.get(delimiter)
    thousands = rf"(?<![\w.])[0-9]{{1,3}}{delimiter}[0-9]{{3}}\b"
    if mark and all(re.search(thousands, row.text) for row in rows):
        cause = f"this row may start with its number, or have a {mark} between thousands"
        raise LineError(rows[0].line, f"{cause}; remove the row numbers or those {mark}s")


def has_labels_after_index(
    header: Row, index: Names, rows: list[Row], known: frozenset[str]
) -> bool:
    """pandas and R also write their own numbering, in front of a frame's column of names."""
    if len(header.cells) < 2 or header.cells[0] in known or not all(map(str.isdigit, index)):
        return False
    return all(row.cells for row in rows) and _are_labels(rows, known)


def _are_labels(rows: list[Row], known: frozenset[str]) -> bool:
    """Whether the first column is labels, and not numbers of which some are faulty."""
    cells = [row.cells[0] for row in rows]
    if known.issuperset(cells):
        return True
    if not all(map(may_be_label, cells)):
        return False
    identifiers = sum(cell.isdigit() and cell not in known for cell in cells)
    return 2 * identifiers < len(cells) and any(map(is_word, cells))


def take_row_labels(rows: list[Row]) -> Names:
    labels = [row.cells.pop(0) for row in rows]
    for row in rows:
        if row.text.lstrip().startswith("#"):
            raise LineError(row.line, MAY_BE_ROW)
    if re.fullmatch(r"(grand )?totals?:?|sum:?", labels[-1], re.I):
        raise LineError(rows[-1].line, f"{labels[-1]!r} seems to sum the rows; remove or rename it")
    return as_names(labels)

"""What kind of text a cell is, by its spelling alone."""

import re
from collections.abc import Hashable, Sequence

from .decimals import NUMBER

Names = tuple[str, ...]

# The case matters, since Na is sodium.
_MISSING = re.compile(r"|[+-]?(nan|NaN|NAN)|N/?A|n/a|<NA>|null|NULL|None|#[A-Z/0]+[!?]?|#+")
# As in flour, 2-propanol and 13dpg_c. Text such as 5%, (2) or 5mg is more likely a faulty number.
_WORD = re.compile(r"'|\W*[^\W\d]|[0-9]\S*[-_][^\W\d]")
_LETTER = re.compile(r"[^\W\d]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONVERTED_WORD = re.compile(rf"true|false|{_MONTH}[-/., ]*[0-9][-/.,: 0-9]*", re.I)
# What pandas calls a column of row labels that it has read back as data.
UNNAMED = ("", "Unnamed: 0")
AS_NAME = "put an apostrophe before a name that is a number, as in '7203"


def is_name(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell))


def is_word(cell: str) -> bool:
    return bool(_WORD.match(cell)) and is_name(cell)


def is_whole(cell: str) -> bool:
    return cell.lstrip("+-").isdigit()


def may_be_label(cell: str) -> bool:
    return cell.isdigit() or is_word(cell) or (is_name(cell) and bool(_LETTER.search(cell)))


def numbering(count: int, first: int = 0) -> list[str]:
    return [str(index) for index in range(first, first + count)]


def is_numbering(names: Sequence[Hashable]) -> bool:
    """What pandas (from 0) and R (from 1) write for an axis with no labels."""
    return any(list(names) == numbering(len(names), first) for first in (0, 1))


def as_text_cell(name: str) -> str:
    """The name, behind an apostrophe if a spreadsheet would take it for anything but text."""
    is_text = _LETTER.match(name) and is_name(name) and not _CONVERTED_WORD.fullmatch(name)
    return name if is_text and name not in UNNAMED else f"'{name}"


def as_names(cells: list[str]) -> Names:
    return tuple(cell.removeprefix("'") for cell in cells)

"""The numbers in a table's cells, with either decimal mark, and never by a guess."""

import math
import re
from contextlib import suppress

import numpy as np

from .._inputs.arrays import Array
from .cells import LineError, Row

NUMBER = re.compile(
    r"[-+−]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+−]?[0-9]+)?|inf(inity)?|∞)", re.I | re.A
)
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_LEADING_ZERO = re.compile(r"0[0-9]")
_AS_PYTHON = str.maketrans({",": ".", "−": "-", "∞": "inf"})


def read_numbers(rows: list[Row], delimiter: str) -> Array:
    """The rows must be of one length."""
    text = "\0".join(["\0".join(row.cells) for row in rows])
    values = _all_at_once(text, len(rows) * len(rows[0].cells)).reshape(len(rows), -1)
    for index in np.flatnonzero(~np.isfinite(values).all(axis=1)).tolist():
        values[index] = [_number(rows[index], cell) for cell in rows[index].cells]
    _check_decimal_marks(rows, delimiter, has_point="." in text, has_comma="," in text)
    return values


def refuse_separating_commas(rows: list[Row], delimiter: str, *, is_bare: bool) -> None:
    """Refuses commas that may stand between numbers, where the delimiter only pads or ends a row.

    A table that `is_bare` has no header and no labels, which would show its width.
    """
    if delimiter == ",":
        return
    for row in rows:
        if "," not in row.text or '"' in row.text:
            continue
        # A comma at the end of a number leaves it the same either way.
        cells = [cell for cell in row.cells if "," in cell[:-1]]
        is_padded = any(cell.startswith(",") or cell.endswith(",") for cell in row.cells)
        is_alone = is_bare and len(row.cells) == 1
        if cells and (is_alone or delimiter == " " or (delimiter == "\t" and is_padded)):
            cause = f"the comma in {cells[0][:40]!r} may be a decimal mark or separate two numbers"
            advice = "keep only commas between cells, or name the delimiter in a first line"
            raise LineError(row.line, f"{cause}; {advice} such as sep=;")


def _all_at_once(text: str, count: int) -> Array:
    """What is not finite here needs a closer look."""
    # Python also takes underscores, and the digits of other scripts.
    if text.isascii() and "_" not in text and text.count("\0") == count - 1:
        with suppress(ValueError):
            return np.fromiter(map(float, text.replace(",", ".").split("\0")), float, count)
    return np.full(count, np.nan)


def _number(row: Row, cell: str) -> float:
    if not NUMBER.fullmatch(cell):
        cause = f"{cell[:40]!r} is not a plain number" if cell else "a cell is empty"
        if len(row.cells) > 1 and len(cell) > 3 and cell.isalpha():
            cause += "; only the first column may hold text, below a header"
        elif re.search(r"[0-9][\t;| ]+[-+]?[0-9]", cell):
            cause += "; if it is several, give every row as many cells"
            cause += ", or name the delimiter in a first line such as sep=;"
        raise LineError(row.line, cause)
    spelled = cell.translate(_AS_PYTHON)
    value = float(spelled)
    if math.isinf(value) and "inf" not in spelled.lower():
        raise LineError(row.line, f"{cell[:40]!r} is beyond the range of double precision")
    return value


def _check_decimal_marks(
    rows: list[Row], delimiter: str, *, has_point: bool, has_comma: bool
) -> None:
    """Refuses a point, comma or space that may not be what it was read as."""

    def first_with(mark: str) -> tuple[int, str]:
        return next((row.line, cell) for row in rows for cell in row.cells if mark in cell)

    if has_point and has_comma:
        (line, cell), (other_line, other) = first_with(","), first_with(".")
        cause = f"{cell[:40]!r} has a comma, but {other[:40]!r} on line {other_line} has a point"
        raise LineError(line, f"{cause}; use one decimal mark and no thousands separator")
    # Semicolons go with decimal commas, and other delimiters with decimal points.
    unusual, is_used = (".", has_point) if delimiter == ";" else (",", has_comma)
    marked = (cell for row in rows for cell in row.cells if unusual in cell)
    if is_used and all(map(_THOUSANDS.fullmatch, marked)):
        line, cell = first_with(unusual)
        cause = f"{cell!r} may be a decimal or a number of thousands"
        raise LineError(line, f"{cause}; save with commas between cells and points in decimals")
    if delimiter == " " or (delimiter == "," and not has_point):
        for row in rows:
            if any(map(_LEADING_ZERO.match, row.cells[1:])):
                mark = "comma" if delimiter == "," else "space"
                cause = f"a {mark} here seems to be inside a number"
                raise LineError(row.line, f"{cause}; use decimal points and no thousands separator")

"""Delimited text, taken apart into its header, its row labels and its numbers."""

from dataclasses import replace

import numpy as np

from .._inputs.arrays import Array
from .blanks import Blank, fill_blanks
from .cells import LineError, Row, Warn, split
from .comments import settle_comments
from .decimals import read_numbers, refuse_separating_commas
from .headers import column_names, header_in, is_header, without_margins
from .row_labels import (
    has_bare_quoted_labels,
    has_labels_after_index,
    has_named_index,
    has_row_labels,
    is_bare_list,
    take_row_labels,
)
from .spelling import Names
from .table_checks import (
    check_lengths,
    check_numbered_header,
    refuse_mixed_labels,
    warn_of_row_numbers,
)


def parse_table(
    text: str, known: frozenset[str], warn: Warn, *, is_list: bool, allows_blanks: bool
) -> tuple[Array, Names | None, Names | None, bool]:
    """The numbers, any names of their columns and rows, and whether the header was a comment.

    `known` are names from other inputs, which count as names here even if they are numbers. A
    table that `is_list` has a row for each item, and may label those with no header above.
    If it `allows_blanks`, they are NaN.
    """
    sheet = split(text)
    comment = settle_comments(sheet, known)
    rows = without_margins(sheet.rows)
    row_names: Names | None
    if allows_blanks and sheet.delimiter != " ":
        fill_blanks(rows)
    if has_named_index(rows, known, warn):
        header: Row | None = replace(rows[0], cells=rows.pop(0).cells[1:])
        row_names = take_row_labels(rows)
    elif has_bare_quoted_labels(rows, known, warn) or (is_list and is_bare_list(rows, known)):
        header, row_names = None, take_row_labels(rows)
    else:
        header = rows.pop(0) if is_header(rows, known) else None
        if header and not rows:
            raise LineError(header.line, "there are no numbers below this header")
        is_labelled = header and has_row_labels(header, rows, sheet.delimiter, known)
        if header and is_labelled and len(header.cells) != len(rows[0].cells) - 1:
            del header.cells[0]
        row_names = take_row_labels(rows) if is_labelled else None
        if header and row_names and has_labels_after_index(header, row_names, rows, known):
            del header.cells[0]
            row_names = take_row_labels(rows)
    check_lengths(header or rows[0], rows, labels=bool(row_names))
    if not sheet.is_declared:
        refuse_separating_commas(rows, sheet.delimiter, is_bare=not (header or row_names))
    if not row_names and (header or is_list):
        refuse_mixed_labels(rows)
    values = read_numbers(rows, sheet.delimiter)
    if allows_blanks:
        values[np.array([[isinstance(cell, Blank) for cell in row.cells] for row in rows])] = np.nan
    header = header or header_in(comment, rows, known, is_labelled=bool(row_names))
    if not (row_names or is_list or (header and header.cells[0] in known)):
        warn_of_row_numbers(rows, warn)
    if header is None:
        if not row_names:
            check_numbered_header(rows, warn)
        return values, None, row_names, False
    return values, column_names(header), row_names, header is comment

"""Where a table starts, and whether its first row or a comment names the columns."""

from collections import Counter

from .cells import LineError, Row
from .comments import may_be_prose
from .decimals import NUMBER
from .spelling import AS_NAME, UNNAMED, Names, as_names, is_name, is_word, numbering


def without_margins(rows: list[Row]) -> list[Row]:
    """Without titles above a header, and without empty columns on the left."""
    rows = rows[_count_titles(rows) :]
    margin = min(next((at for at, cell in enumerate(row.cells) if cell), 0) for row in rows)
    for row in rows:
        del row.cells[:margin]
    return rows


def _count_titles(rows: list[Row]) -> int:
    """With no header below it, a title may be the header of a column of decimal commas."""
    count = 0
    for index, row in enumerate(rows):
        filled = list(filter(None, row.cells))
        if not all(map(is_word, filled)):
            break
        if len(filled) > 1:
            return index
        # In a single column, only a blank line tells a title and a header from a faulty number.
        if (
            index
            and filled
            and (row.line > rows[index - 1].line + 1 or rows[index - 1].cells == [""])
        ):
            count = index
    return count


def is_header(rows: list[Row], known: frozenset[str]) -> bool:
    first = rows[0]
    cells = first.cells
    if len(cells) > 1 and cells[0] in UNNAMED:
        return _is_header_with_corner(rows, known)
    if len(rows) > 1 and _has_numbers_as_names(rows, known):
        return True
    words = sum(map(is_word, cells))
    numbers = list(filter(NUMBER.fullmatch, cells))
    # A few whole numbers among words are identifiers.
    if words and numbers and not (words > len(numbers) and all(map(str.isdigit, numbers))):
        cause = "this row mixes text and numbers; give every column a name in a header, and"
        raise LineError(first.line, f"{cause} {AS_NAME}")
    # In a single column, nothing beside it shows that "about 5" is a faulty number.
    is_column = all(len(row.cells) == 1 for row in rows)
    if words and is_column and any(map(NUMBER.fullmatch, cells[0].split())):
        cause = f"{cells[0][:40]!r} may be a header or a faulty number; keep only words or a number"
        raise LineError(first.line, cause)
    return words > 0


def _has_numbers_as_names(rows: list[Row], known: frozenset[str]) -> bool:
    """Whether something other than their spelling shows the first row's cells to be names."""
    cells = rows[0].cells
    if known.issuperset(cells) or (len(cells) > 1 and known.issuperset(cells[1:])):
        return True
    return _is_quoted_alone(rows) or (is_word(cells[0]) and names_both_sides(rows))


def _is_quoted_alone(rows: list[Row]) -> bool:
    """R quotes names and not numbers. A spreadsheet quotes any cell that has a comma."""
    cells = rows[0].cells
    return (
        rows[0].text.count('"') >= 2 * len(cells)
        and not any(row.text.rstrip().endswith('"') for row in rows[1:])
        and all(cell.isdigit() or is_word(cell) for cell in cells if cell)
    )


def names_both_sides(rows: list[Row]) -> bool:
    """As in a covariance."""
    names = rows[0].cells[1:]
    return len(names) == len(rows) - 1 > 1 and names == [row.cells[0] for row in rows[1:]]


def _is_header_with_corner(rows: list[Row], known: frozenset[str]) -> bool:
    corner, *names = rows[0].cells
    if any(map(is_word, names)) or all(map(is_name, names)) or known.issuperset(names):
        return True
    if names_both_sides(rows) or _is_quoted_alone(rows):
        return True
    labels = [row.cells[0] for row in rows[1:]]
    # Over row labels, pandas numbers the columns that have no names.
    if names == numbering(len(names)):
        are_labels = labels == numbering(len(labels)) or known.issuperset(labels)
        if corner or are_labels or any(map(is_name, labels)):
            return True
        cause = "a cell is empty; if this row is a header, give the columns names in words"
        raise LineError(rows[0].line, cause)
    # Otherwise the corner may just as well be a missing number.
    return bool(labels) and all(map(is_name, labels))


def header_in(
    comment: Row | None, rows: list[Row], known: frozenset[str], *, is_labelled: bool
) -> Row | None:
    """The comment, if it has a name for each column."""
    if comment is None or not any(is_word(cell) or cell in known for cell in comment.cells):
        return None
    width = len(rows[0].cells)
    if is_labelled and len(comment.cells) == width + 1:
        del comment.cells[0]
    if len(comment.cells) != width:
        return None
    if is_labelled or not may_be_prose(comment, rows, known):
        return comment
    if width == 1:
        return None
    cause = "this line may be a comment or a header; delete it, or only its # if these are names"
    raise LineError(comment.line, cause)


def column_names(header: Row) -> Names:
    if "" in header.cells:
        raise LineError(header.line, f"column {header.cells.index('') + 1} has no name")
    names = as_names(header.cells)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise LineError(header.line, f"the header has {name[:40]!r} twice; rename one")
    return names

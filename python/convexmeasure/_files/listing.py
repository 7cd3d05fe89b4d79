"""The syntax of cdd's and lrs's `.ine` and `.ext` files, read into exact numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

from . import keywords

Exact = int | Fraction
# A line's number, from 1, and its words.
Line = tuple[int, list[str]]
Lines = Iterator[Line]

# Far beyond a double, since a row may be rescaled, yet quick to expand into digits.
_MAX_EXPONENT = 9999
# Converting digits takes quadratic time: 0.2 s for this many, and 20 s for a million.
_MAX_LENGTH = 100_000
_COMMENT = re.compile(r"[*#%].*")
_COUNT = re.compile(r"[0-9]{1,18}")
# What lrs writes for a row count that it does not know yet. Any other star starts a comment.
_UNKNOWN_COUNT = re.compile(r"^\s*\*{3,}(?=\s+[0-9]+\s+(integer|rational|real)\b)")
_RATIO = re.compile(r"([+-]?[0-9]+)(?:/([+-]?[0-9]+))?")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e([+-]?[0-9]+))?")
_APPENDED = ("begin", "ecd_file:", "ead_file:", "icd_file:", "iad_file:")
_AS_COMMENT = "start the line with * to make it a comment"


@dataclass(frozen=True)
class Row:
    line: int
    numbers: list[Exact]
    has_decimals: bool


@dataclass
class Listing:
    """What a file says, before any of it is rounded."""

    path: Path
    representation: str | None = None
    columns: int = 0
    rows: list[Row] = field(default_factory=list)
    # The line that names each linearity row, by the row's index from 0.
    linearity: dict[int, int] = field(default_factory=dict)
    nonnegative_line: int | None = None
    zonotope_line: int | None = None

    def error(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {line}: {cause}")


def read_listing(path: Path, content: str) -> Listing:
    text = content.lower().replace("\N{MINUS SIGN}", "-").split("\n")
    split = (_COMMENT.sub("", _UNKNOWN_COUNT.sub("?", line)).split() for line in text)
    lines = ((number, words) for number, words in enumerate(split, 1) if words)
    listing = Listing(path)
    begin = _read_header(listing, lines)
    if begin is None:
        raise listing.error(len(text), "the file ends with no 'begin' line")
    end = _read_rows(listing, *begin, lines)
    _read_options(listing, chain([end], lines))
    for index, line in listing.linearity.items():
        if not 0 <= index < len(listing.rows):
            cause = f"linearity names row {index + 1}, but the rows are 1 to {len(listing.rows)}"
            raise listing.error(line, cause)
    return listing


def _read_header(listing: Listing, lines: Lines) -> Line | None:
    """Returns the line of `begin` and the words after it. Free text may start like a keyword."""
    phrase = ""
    for line, words in lines:
        text = " ".join(words)
        is_option = len(words) == 1 or not words[1].isalpha()
        # A keyword's numbers may follow on later lines.
        phrase = f"{phrase[:80]} {text}" if _COUNT.fullmatch(words[0]) else text
        if words[0] == "begin" and (len(words) == 1 or _COUNT.fullmatch(words[1])):
            return line, words[1:]
        if kind := keywords.REPRESENTATION.match(text):
            _set_representation(listing, line, kind[1])
        elif text == "hull":
            _set_representation(listing, line, "v")
        elif text in keywords.ZONOTOPE:
            listing.zonotope_line = line
        elif text == "nonnegative":
            listing.nonnegative_line = line
        elif words[0] in keywords.LINEARITY and is_option:
            _read_linearity(listing, line, words, lines)
        elif words[0] in keywords.REFUSED and len(words) > 1 and _COUNT.fullmatch(words[1]):
            raise listing.error(line, f"'{words[0]}' {keywords.REFUSED[words[0]]}")
        elif meant := keywords.misspelt(phrase):
            cause = f"{phrase[:40]!r} may be meant as '{meant}'; correct it, or {_AS_COMMENT}"
            raise listing.error(line, cause)
    return None


def _read_options(listing: Listing, lines: Lines) -> None:
    """What follows `end`. There is no free text here, so every word must be known."""
    takes_numbers = False
    for line, words in lines:
        if words and words[0] in _APPENDED:
            _skip_appended(listing, line, words, lines)
            continue
        for at, word in enumerate(words):
            if takes_numbers and (_RATIO.fullmatch(word) or _DECIMAL.fullmatch(word)):
                continue
            takes_numbers = word in keywords.IDLE_WITH_NUMBERS
            if word in keywords.LINEARITY:
                _read_linearity(listing, line, words[at:], lines)
                break
            if word == "hull":
                _set_representation(listing, line, "v")
            elif word not in keywords.IDLE:
                raise listing.error(line, f"{word[:40]!r} {_why_refused(word)}")


def _why_refused(word: str) -> str:
    if word in ("nonnegative", *keywords.ZONOTOPE) or keywords.REPRESENTATION.match(word):
        return "must come before 'begin', and a file can hold only one polyhedron"
    unknown = f"after 'end' is no known option, and may change the set; remove it, or {_AS_COMMENT}"
    return keywords.REFUSED.get(word, unknown)


def _skip_appended(listing: Listing, line: int, words: list[str], lines: Lines) -> None:
    """cdd appends lists of incidences and adjacencies. Unlike a polyhedron they have no type."""
    for at, more in chain([(line, words)], lines):
        if not {"integer", "rational", "real"}.isdisjoint(more):
            raise listing.error(at, "a second polyhedron starts here; keep one in each file")
        if "end" in more:
            return


def _set_representation(listing: Listing, line: int, kind: str) -> None:
    if listing.representation not in (None, kind):
        raise listing.error(line, "the file claims both an H- and a V-representation")
    listing.representation = kind


def _read_linearity(listing: Listing, line: int, words: list[str], lines: Lines) -> None:
    numbers: list[int] = []
    for _, more in chain([(line, words[1:])], lines):
        if not all(map(_COUNT.fullmatch, more)):
            break
        numbers += map(int, more)
        if numbers and len(numbers) == numbers[0] + 1:
            listing.linearity.update((row - 1, line) for row in numbers[1:])
            return
    raise listing.error(line, f"'{words[0]}' must be followed by a count and that many row numbers")


def _read_rows(listing: Listing, line: int, first_words: list[str], lines: Lines) -> Line:
    """Returns the line of `end` and the words after it."""
    words = [(line, word) for word in first_words]
    for line, more in lines:
        if "end" in more:
            words += [(line, word) for word in more[: more.index("end")]]
            end = line, more[more.index("end") + 1 :]
            break
        words += [(line, word) for word in more]
    else:
        raise listing.error(line, "the file stops before 'end'")

    size_line = next((at for at, _ in words), line)
    size = " ".join(word for _, word in words[:3])
    match = re.fullmatch(rf"(\?|{_COUNT.pattern}) ({_COUNT.pattern}) [a-z]+", size)
    if not match:
        raise listing.error(size_line, "'begin' must be followed by 'rows columns type'")
    stated_rows, stated_columns = match.groups()
    listing.columns = columns = int(stated_columns)
    if columns < 2:
        raise listing.error(size_line, f"a row needs at least 2 columns, not {columns}")

    # Most files repeat a few numbers many times.
    parse = cache(_parse_number)
    for start in range(3, len(words), columns):
        row = words[start : start + columns]
        numbers = []
        for line, word in row:
            try:
                numbers.append(parse(word))
            except ValueError as error:
                raise listing.error(line, f"{word[:40]!r} {error}") from None
        if len(row) < columns:
            cause = f"the last row has {len(row)} of the {columns} numbers that the header gives it"
            raise listing.error(line, cause)
        has_decimals = any("." in word or "e" in word for _, word in row)
        first_line, _ = row[0]
        listing.rows.append(Row(first_line, numbers, has_decimals))
    if stated_rows != "?" and int(stated_rows) != len(listing.rows):
        cause = f"the header says {stated_rows} rows, but there are {len(listing.rows)}"
        raise listing.error(size_line, cause)
    if not listing.rows:
        raise listing.error(size_line, "there are no rows")
    return end


def _parse_number(word: str) -> Exact:
    if len(word) > _MAX_LENGTH:
        raise ValueError(f"starts a word of more than {_MAX_LENGTH:,} characters")
    # Decimal, unlike int, takes more than 4,300 digits.
    if ratio := _RATIO.fullmatch(word):
        numerator, denominator = (int(Decimal(part)) for part in ratio.groups("1"))
        if denominator == 0:
            raise ValueError("divides by zero")
        return numerator if denominator == 1 else Fraction(numerator, denominator)
    decimal = _DECIMAL.fullmatch(word)
    if not decimal:
        raise ValueError("is not an integer, a fraction p/q or a decimal with a point")
    if abs(float(decimal[1] or 0)) > _MAX_EXPONENT:
        raise ValueError(f"has an exponent beyond ±{_MAX_EXPONENT}")
    return Fraction(Decimal(word))

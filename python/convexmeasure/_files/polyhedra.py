"""The polyhedron in an `.ine` or `.ext` file, in double precision."""

import math
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._bodies.sizes import fits_dense
from .._inputs.arrays import Array
from .listing import Exact, Listing, Row, read_listing
from .source import Source

# A body counts as flat where its width is below this share of its position.
_RESOLUTION = Fraction(1, 10**12)
# A row within this many powers of two of 1 keeps its scale: its squares are still doubles.
_ORDINARY_EXPONENT = 300


@dataclass(frozen=True, eq=False)
class HalfSpaces:
    """The points with `A @ x <= b` and `A_eq @ x == b_eq`."""

    A: Array
    b: Array
    A_eq: Array
    b_eq: Array


@dataclass(frozen=True, eq=False)
class Generators:
    """The hull of the points, plus the cone of the rays and the span of the lines; one a row."""

    points: Array
    rays: Array
    lines: Array


@dataclass(frozen=True, eq=False)
class Segments:
    """The sum of the segments from `-g` to `g`, for the rows `g` of `generators`."""

    generators: Array


def parse_polyhedron(source: Source) -> HalfSpaces | Generators | Segments:
    """Reads a file of cdd, lrs or volesti. A `ValueError` gives the file, line and cause."""
    listing = read_listing(source.path, source.text())
    # Above a stated H-representation, "zonotope" is only the title.
    if listing.zonotope_line is not None and listing.representation != "h":
        return _segments(listing, listing.zonotope_line)
    if listing.representation == "v":
        return _generators(listing)
    may_be_points = all(row.numbers[0] in (0, 1) for row in listing.rows)
    if listing.representation is None and source.suffix == ".ext" and may_be_points:
        raise listing.error(
            listing.rows[0].line,
            "these rows may be points, as .ext says, or inequalities, which are the default; "
            "write V-representation or H-representation before 'begin'",
        )
    return _half_spaces(listing)


def _segments(listing: Listing, line: int) -> Segments:
    if listing.representation or listing.linearity or listing.nonnegative_line:
        raise listing.error(
            line,
            "a zonotope has no V-representation, hull, linearity or nonnegative; "
            "if this line is only a title, start it with *",
        )
    for row in listing.rows:
        if row.numbers[0] != 1:
            cause = "a row of a zonotope is 1 and a generator; inequalities need H-representation"
            raise listing.error(row.line, cause)
    return Segments(np.array([_rounded(listing, row, row.numbers[1:]) for row in listing.rows]))


def _half_spaces(listing: Listing) -> HalfSpaces:
    _refuse_thin_slabs(listing)
    rows = np.array(
        [_rounded(listing, row, _rescaled(row.numbers, row.numbers[1:])) for row in listing.rows]
    )
    is_equality = np.isin(np.arange(len(rows)), list(listing.linearity))
    inequalities = rows[~is_equality]
    equalities = rows[is_equality]
    if listing.nonnegative_line is not None:
        dim = listing.columns - 1
        if not fits_dense(dim, dim):
            cause = f"'nonnegative' adds {dim:,} dense rows, which is too many; remove it"
            raise listing.error(listing.nonnegative_line, f"{cause}, and give lower bounds of 0")
        inequalities = np.vstack([inequalities, np.eye(dim, dim + 1, 1)])
    # Subtracting from zero, unlike negating, leaves no -0.
    return HalfSpaces(
        0.0 - inequalities[:, 1:], inequalities[:, 0], 0.0 - equalities[:, 1:], equalities[:, 0]
    )


def _generators(listing: Listing) -> Generators:
    if listing.nonnegative_line is not None:
        raise listing.error(listing.nonnegative_line, "'nonnegative' needs an H-representation")
    points: list[Row] = []
    rays: list[list[float]] = []
    lines: list[list[float]] = []
    for index, row in enumerate(listing.rows):
        weight, *coordinates = row.numbers
        if weight == 0:
            if any(coordinates):
                direction = _rounded(listing, row, _rescaled(coordinates, coordinates))
                (lines if index in listing.linearity else rays).append(direction)
        elif weight != 1:
            cause = "a row of a V-representation starts with 1 for a point or 0 for a ray"
            raise listing.error(row.line, cause)
        elif index in listing.linearity:
            cause = f"linearity names row {index + 1}, a point, but only a ray can be a line"
            raise listing.error(listing.linearity[index], cause)
        else:
            points.append(row)
    _refuse_thin_spreads(listing, points)
    dim = listing.columns - 1
    # Rays alone are a cone at the origin.
    positions = [_rounded(listing, row, row.numbers[1:]) for row in points] or [[0.0] * dim]
    return Generators(*(np.array(rows).reshape(-1, dim) for rows in (positions, rays, lines)))


def _size(number: Exact) -> Exact:
    return -number if number < 0 else number


def _rescaled(numbers: Sequence[Exact], direction: Sequence[Exact]) -> Sequence[Exact]:
    """The numbers, times a power of two if the direction is too large or small for doubles."""
    sized = filter(None, direction if any(direction) else numbers)
    exponent = max(
        (n.numerator.bit_length() - n.denominator.bit_length() for n in sized), default=0
    )
    if abs(exponent) <= _ORDINARY_EXPONENT:
        return numbers
    factor = Fraction(2) ** -exponent
    return [number * factor for number in numbers]


def _rounded(listing: Listing, row: Row, numbers: Sequence[Exact]) -> list[float]:
    # Exact numbers are slow to compare, so their doubles are judged.
    with suppress(OverflowError):
        rounded = list(map(float, numbers))
        if min(map(abs, compress(rounded, numbers)), default=1) >= sys.float_info.min:
            return rounded
    raise listing.error(row.line, "this row is beyond the range of double precision")


def _is_unresolved(low: Exact, high: Exact, rows: tuple[Row, Row]) -> bool:
    """Whether exact rows have a gap that would be taken for rounding error.

    Between decimals such a gap is rounding error, made by whatever wrote them.
    """
    is_exact = not any(row.has_decimals for row in rows)
    return is_exact and 0 < _size(high - low) < _RESOLUTION * (_size(low) + _size(high))


def _beyond_precision(listing: Listing, rows: tuple[Row, Row], what: str) -> ValueError:
    first, second = sorted(row.line for row in rows)
    return listing.error(
        second,
        f"this row and the one on line {first} {what} by less than {float(_RESOLUTION):g} of "
        "their size, which double precision cannot resolve; move the origin into the body, or "
        "use exact arithmetic (lrs, cdd)",
    )


class _Face(NamedTuple):
    limit: Fraction
    row: Row


# The column, numerator and denominator of each entry that is not 0. The first entry is ±1, since a
# common denominator could have as many digits as the whole row.
_Direction = tuple[tuple[int, int, int], ...]


def _direction(normal: list[Exact], scale: Exact) -> _Direction:
    """`normal / scale`, in integers since a `Fraction` is slow to make and to hash."""
    top, bottom = (1 / Fraction(scale)).as_integer_ratio()
    entries = []
    for column, number in enumerate(normal):
        if number:
            p, q = number.numerator * top, number.denominator * bottom
            divisor = math.gcd(p, q)
            entries.append((column, p // divisor, q // divisor))
    return tuple(entries)


def _refuse_thin_slabs(listing: Listing) -> None:
    # For each direction, the least c with c + direction · x >= 0.
    tightest: dict[_Direction, _Face] = {}
    for index, row in enumerate(listing.rows):
        offset, *normal = row.numbers
        if row.has_decimals or not any(normal):
            continue
        scale = _size(next(filter(None, normal)))
        for signed in (scale, -scale) if index in listing.linearity else (scale,):
            direction = _direction(normal, signed)
            limit = Fraction(offset, signed)
            if direction not in tightest or limit < tightest[direction].limit:
                tightest[direction] = _Face(limit, row)
    for direction, (limit, row) in tightest.items():
        opposite = tightest.get(tuple((column, -p, q) for column, p, q in direction))
        if opposite and _is_unresolved(-limit, opposite.limit, (row, opposite.row)):
            raise _beyond_precision(listing, (row, opposite.row), "are opposite faces that differ")


def _refuse_thin_spreads(listing: Listing, points: list[Row]) -> None:
    for column, values in enumerate(zip(*(row.numbers for row in points), strict=True)):
        low, high = min(values), max(values)
        rows = points[values.index(low)], points[values.index(high)]
        if _is_unresolved(low, high, rows):
            what = f"are the extremes of coordinate {column}, and differ"
            raise _beyond_precision(listing, rows, what)

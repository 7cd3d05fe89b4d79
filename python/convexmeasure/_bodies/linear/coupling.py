"""Removes the variables that must be zero, or a multiple of another.

Most fluxes of a metabolic network are such, so fewer and smaller programs are left.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._errors import EmptyBodyError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices, Mask, tolerance
from ..image import CANCELLED
from .region import EMPTY, Region

# A round that removes under this share of the variables costs more than it saves.
MIN_REMOVED = 0.002


class Coupled(NamedTuple):
    """Variable `i` is `factors[i]` times the region's variable `leaders[i]`, if that is not 0."""

    region: Region
    leaders: Indices
    factors: Array


def couple(region: Region, call: Call) -> Coupled:
    """The region that is left has no row of zeros. Raises `EmptyBodyError` if that shows."""
    region.require_ordered()
    leaders, factors = np.arange(len(region.lower)), np.ones(len(region.lower))
    while True:
        call.check()
        width = len(region.lower)
        step = _substitute(region, *_multiples(region, _zeros(region)))
        live = np.flatnonzero(factors)
        factors[live] *= step.factors[leaders[live]]
        leaders[live] = step.leaders[leaders[live]]
        region = step.region
        if not 0 < len(region.lower) < (1 - MIN_REMOVED) * width:
            return Coupled(region, leaders, factors)


def _zeros(region: Region) -> Mask:
    """The variables that their bounds hold at 0, or a row in which no term can offset another."""
    rows, columns = region.entry_rows, region.matrix.indices
    is_positive = region.matrix.data > 0
    can_rise, can_fall = region.upper > 0, region.lower < 0
    height = len(region.low)
    adds = np.bincount(rows, np.where(is_positive, can_rise[columns], can_fall[columns]), height)
    takes = np.bincount(rows, np.where(is_positive, can_fall[columns], can_rise[columns]), height)
    is_single = np.diff(region.matrix.indptr) == 1
    is_forcing = ((region.high == 0) & (takes == 0)) | ((region.low == 0) & (adds == 0))
    is_forcing |= is_single & (region.low == 0) & (region.high == 0)
    is_zero = ~can_rise & ~can_fall
    is_zero[columns[is_forcing[rows]]] = True
    if (is_zero & ((region.lower > 0) | (region.upper < 0))).any():
        raise EmptyBodyError(EMPTY)
    return np.asarray(is_zero)


def _multiples(region: Region, is_zero: Mask) -> tuple[Indices, Array]:
    """Each variable's leader and factor, from equalities `a x + b y = 0`. No leader follows."""
    matrix = region.matrix
    is_pair = (np.diff(matrix.indptr) == 2) & (region.low == 0) & (region.high == 0)
    places = matrix.indptr[:-1][is_pair, None] + np.arange(2)
    leaders, factors = np.arange(len(is_zero)), np.where(is_zero, 0.0, 1.0)
    followers: set[int] = set(np.flatnonzero(is_zero).tolist())
    leading: set[int] = set()
    pairs = zip(matrix.indices[places].tolist(), matrix.data[places].tolist(), strict=True)
    for (x, y), (a, b) in pairs:
        if x in followers or y in followers or (x in leading and y in leading):
            continue
        leader, follower, factor = (y, x, -b / a) if y in leading else (x, y, -a / b)
        leaders[follower], factors[follower] = leader, factor
        leading.add(leader)
        followers.add(follower)
    return leaders, factors


def _substitute(region: Region, leaders: Indices, factors: Array) -> Coupled:
    live = np.flatnonzero(factors)
    kept, places = np.unique(leaders[live], return_inverse=True)
    mapping = csr_array((factors[live], (live, places)), shape=(len(factors), len(kept)))
    sums = region.matrix @ mapping
    matrix = csr_array(sums.multiply(abs(sums) > CANCELLED * (abs(region.matrix) @ abs(mapping))))
    matrix.eliminate_zeros()
    is_used = np.diff(matrix.indptr) > 0
    with np.errstate(over="ignore"):
        ends = np.sort(np.array([region.lower, region.upper])[:, live] / factors[live], axis=0)
    lower, upper = np.full(len(kept), -np.inf), np.full(len(kept), np.inf)
    np.maximum.at(lower, places, ends[0])
    np.minimum.at(upper, places, ends[1])
    is_unmet = ~is_used & ((region.low > 0) | (region.high < 0))
    if is_unmet.any() or (lower > upper + tolerance(np.abs(upper))).any():
        raise EmptyBodyError(EMPTY)
    rows = np.flatnonzero(is_used)
    left = Region(
        matrix[rows], region.low[rows], region.high[rows], np.minimum(lower, upper), upper
    )
    numbers = np.zeros(len(factors), np.intp)
    numbers[live] = places
    return Coupled(left, numbers, factors)

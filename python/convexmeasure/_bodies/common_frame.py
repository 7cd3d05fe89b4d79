"""Finds a point that several parts share, and coordinates at the scale of their intersection."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np

from .. import _core
from .._errors import EmptyBodyError, FlatBodyError
from .._inputs.arrays import Array
from .._runtime.call import Call
from .form import Part
from .image import CANCELLED
from .least_squares import least_squares
from .scales import require_resolved
from .shapes import Affine, widths

# Without a bounded part, a common point is sought this far away, in the parts' own scales.
SEARCH_RADIUS = 1e8
# The first cut takes a search far out, so a near point is sought first.
NEAR_RADII = (1e1, 1e3, 1e6)
# Frames whose places and scales differ by less than this factor need only one search.
ALIKE = 1e2
# Parts that follow others first count as this far away, and then adapt in that many rounds.
FIRST_DISTANCE = 1e12
REWEIGHTINGS = 4


class Centered(NamedTuple):
    """A part whose map sends an interior point to the origin."""

    part: Part
    # The offsets from that point, in the part's own scale. They leave out the directions in which
    # the part has whole lines, since it has neither a place nor a scale along those.
    offsets: Affine


def common_frame(centered: list[Centered], call: Call) -> Affine:
    """A frame at about the scale of the intersection, whose origin is interior."""
    parts = [each.part for each in centered]
    frame = least_squares([part.into for part in parts]).frame
    if any(part.is_bounded for part in parts):
        return _within_bounded(parts, frame, call)
    refusals: list[ValueError] = []
    searched: list[Affine] = []
    for guess in _guesses(centered, frame):
        if any(_are_alike(guess, earlier) for earlier in searched):
            continue
        searched.append(guess)
        for radius in (*NEAR_RADII, SEARCH_RADIUS):
            try:
                point = _core.common_point(parts, _widened(guess, radius), call)
                return Affine(guess.matrix, point)
            except (EmptyBodyError, FlatBodyError) as refusal:
                widest = refusal
        refusals.append(widest)
    raise refusals[0]


def _are_alike(first: Affine, second: Affine) -> bool:
    """Whether each frame lies well within the search about the other."""
    relative = (first.inverse().after(second), second.inverse().after(first))
    return all(np.abs(np.c_[matrix, shift]).max() < ALIKE for matrix, shift in relative)


def _widened(frame: Affine, factor: float) -> Affine:
    with np.errstate(over="ignore"):
        return Affine(frame.matrix * factor, frame.shift)


def _guesses(centered: list[Centered], rough: Affine) -> Iterator[Affine]:
    """Frames in which unbounded parts may meet: between them all, and then led by some of them."""
    if len(centered) == 1:
        yield rough
        return
    offsets = [each.offsets for each in centered]
    may_share_lines = all(each.offsets is not each.part.into for each in centered)
    lines = [_along_shared_lines(offsets, rough)] if may_share_lines else []
    yield least_squares([*offsets, *lines]).frame
    alone = np.eye(len(offsets), dtype=bool)
    for leads in np.unique(np.vstack([alone, ~alone]), axis=0):
        yield _led_by([*compress(offsets, leads), *lines], list(compress(offsets, ~leads)))
    yield rough


def _led_by(leaders: list[Affine], followers: list[Affine]) -> Affine:
    """At the leaders' place. Far from its own centre, a follower's scale is that distance."""
    distances = [np.full(len(own.shift), FIRST_DISTANCE) for own in followers]
    for _ in range(REWEIGHTINGS):
        scaled = map(_scaled_down, followers, distances, strict=True)
        frame = least_squares([*leaders, *scaled]).frame
        distances = [abs(own(frame.shift)) for own in followers]
    return frame


def _scaled_down(offsets: Affine, distances: Array) -> Affine:
    factors = 1 / np.maximum(distances, 1)
    return Affine(offsets.matrix * factors[:, None], offsets.shift * factors)


def _along_shared_lines(offsets: list[Affine], rough: Affine) -> Affine:
    """The offsets in the rough frame that none of the others sees."""
    rows = np.vstack([own.matrix for own in offsets]) @ rough.matrix
    rows = rows[rows.any(axis=1)]
    rows /= widths(rows)[:, None]
    units = np.where(rows.any(axis=0), widths(rows.T), 1.0)
    _, sizes, right = np.linalg.svd(rows / units, full_matrices=len(rows) < len(units))
    lines = right[np.count_nonzero(sizes > CANCELLED) :] / units
    return Affine(np.linalg.qr(lines.T).Q.T, np.zeros(len(lines))).after(rough.inverse())


def _within_bounded(parts: list[Part], frame: Affine, call: Call) -> Affine:
    def common_point(search: Affine) -> Affine:
        return Affine(frame.matrix, _core.common_point(parts, search, call))

    bounded = [part for part in parts if part.is_bounded]
    into_unit_balls = [
        Affine(part.into.matrix / part.radius, part.into.shift / part.radius) for part in bounded
    ]
    search = least_squares(into_unit_balls).frame
    nearby = _widened(frame, SEARCH_RADIUS)
    if (widths(search.matrix) > widths(nearby.matrix)).all():
        # At the scale of the bounded parts, the others would round away.
        with suppress(EmptyBodyError, FlatBodyError):
            return common_point(nearby)
    try:
        # At a common point, the sum of squares is at most the number of bounded parts.
        return common_point(_widened(search, math.sqrt(len(bounded)) * 1.001))
    except FlatBodyError:
        require_resolved(float(widths(part.into.matrix @ frame.matrix).max()) for part in bounded)
        raise

"""Judges rows that cancel: which of them are equalities, and which then follow from those."""

from typing import NamedTuple

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..constraints import TOLERANCE, Indices, Mask
from .dependence import plays
from .section import UNLIMITED, Section
from .system import Certificate, Verdict, times

# Rows whose entries agree this closely, after scaling, differ by rounding alone.
PARALLEL = 2e-14
# A row that follows from rows this much heavier than itself magnifies their rounding too much.
LIGHT = 1e-2
# In a sum of rows that cancel, a term under this share of the largest is only a trace.
TRACE = 1e-3
# A trace under this share comes from rounded coefficients.
FAINT = 1e-8
# Our arithmetic errs by less than this share of the tolerance.
OWN_ROUNDING = 2e-3
# A row whose slack may cover this share of its range is no equality.
ROOMY = 1e-3
# A row's greatest slack is a few times its slack at the centre.
SLIVER = 0.1


class _Finding(NamedTuple):
    """Rows that leave no room, and what becomes of each."""

    certificate: Certificate
    verdict: Verdict


def settle(section: Section, chosen: Indices, weights: Array, z: Array) -> bool:
    """Make equalities of rows that cancel with these weights. False if they leave room near z.

    Raises `EmptyBodyError` if one of them plainly holds nowhere.
    """
    if found := _certify(section, chosen, weights, z):
        section.system.accept(*found)
    return found is not None


def slivers(section: Section, slacks: Array, z: Array) -> Indices:
    """The rows whose slack at the centre z is tiny, beside both their terms and their range."""
    tolerances = TOLERANCE * section.sizes(np.arange(len(slacks)), z)
    thin = np.flatnonzero(slacks <= SLIVER * tolerances)
    swings = np.abs(section.swings(thin, section.system.narrowed_spans)).sum(axis=1)
    return np.compress(ROOMY * swings >= tolerances[thin], thin)


def merge_parallel(section: Section) -> bool:
    """Keep the tightest of parallel rows. True if opposite ones turned out to be equalities."""
    A, b, system = section.A, section.b, section.system
    if len(b) < 2:
        return False
    leading = A[np.arange(len(b)), (A != 0).argmax(axis=1)]
    group = _core.parallel_groups(A, PARALLEL)
    if group.max() + 1 == len(group):
        return False
    side = 2 * group + (leading > 0)
    distance = b / np.abs(leading)
    order = np.lexsort((distance, side))
    tightest = order[np.concatenate([[True], side[order[1:]] != side[order[:-1]]])]
    system.active[section.rows] = False
    system.active[section.rows[tightest]] = True

    facing = np.flatnonzero(group[tightest[1:]] == group[tightest[:-1]])
    pairs = np.column_stack([tightest[facing], tightest[facing + 1]])
    noise = (section.magnitudes / np.abs(leading))[pairs].max(axis=1, initial=0.0)
    closed = pairs[distance[pairs].sum(axis=1) <= TOLERANCE * noise]
    z = np.zeros(len(section.free))
    for pair in closed:
        settle(section, pair, 1 / np.abs(leading[pair]), z)
    flat = not system.active[section.rows[tightest]].all()
    section.keep(np.sort(tightest))
    return flat


def _certify(section: Section, chosen: Indices, weights: Array, z: Array) -> _Finding | None:
    system = section.system
    gap = float((weights * section.b[chosen]).sum())
    sizes = section.sizes(chosen, z)
    if gap > TOLERANCE * (np.abs(weights) * sizes).max():
        return None
    noise = TOLERANCE * float((np.abs(weights) * section.magnitudes[chosen]).max())
    total = _Sum(section, chosen, weights, sizes, gap, noise)
    # Nearly dependent equalities can swell the tolerance beyond a variable's bounds.
    if gap > ROOMY * total.moves(system.given_spans).max():
        return None
    _refuse_unreachable(section, chosen, sizes)
    # Ranges can shrink to the tolerance itself, so exact rows are judged by the bounds alone.
    if is_rounded := total.seems_rounded(system.narrowed_spans):
        found = total.judge(system.narrowed_spans, is_rounded)
        if not (found and found.verdict.is_near):
            return found
        # The ranges may have come from the rows that are to go.
        ranges, _ = system.narrow(system.bounds, after=found.verdict)
        again = total.judge(system.spans(ranges), is_rounded)
        if again is None or again.verdict == found.verdict:
            return again
    return total.judge(system.given_spans, is_rounded)


class _Sum(NamedTuple):
    """Rows that cancel, with their `Section.sizes`. See `Certificate` for the rest."""

    section: Section
    chosen: Indices
    weights: Array
    sizes: Array
    gap: float
    noise: float

    def seems_rounded(self, spans: Array) -> bool:
        """Whether the rows were rounded apart: they leave a real gap, or need a faint trace."""
        moves = self.moves(spans)
        is_faint = moves.min() < FAINT * moves.max() < UNLIMITED
        return bool(is_faint or abs(self.gap) > OWN_ROUNDING * self.noise)

    def moves(self, spans: Array) -> Array:
        """What each row can change the sum by, if the variables move that far."""
        section, chosen = self.section, self.chosen
        own = section.system.values(section.rows[chosen], spans, absolute=True)
        return np.asarray(np.abs(self.weights) * section.row_scales[chosen] * own)

    def judge(self, spans: Array, is_rounded: bool) -> _Finding | None:
        """Nearly opposite rows cancel only with traces of others, which need not be equalities."""
        section, chosen, weights, sizes, gap, noise = self
        terms = np.abs(weights) * sizes
        is_open = section.system.active[section.rows[chosen]]
        heaviest = terms.max(where=is_open, initial=0.0)
        allowed = TOLERANCE * heaviest
        # The tolerance of rows that are settled already is not the open ones' to use.
        if is_rounded and gap > allowed:
            return None
        moves = self.moves(spans)
        # Either the gap leaves a trace room, or the tolerance cannot tell that it does not.
        most = max(abs(gap) / ROOMY, allowed if is_rounded else noise)
        if gap > noise:
            most = max(most, TRACE * moves.max())
        is_trace = is_open & (terms < TRACE * heaviest) & (moves < most) & (gap >= -allowed)
        if moves[is_trace].sum() > allowed:
            if is_rounded:
                return None
            is_trace[:] = False
        chosen, weights, sizes, is_open = (a[~is_trace] for a in (chosen, weights, sizes, is_open))
        rows = section.rows[chosen]
        absorber = int(rows[_absorber(is_open, np.abs(weights), terms[~is_trace], gap)])
        others = rows != absorber
        verdict = _verdict(section, chosen[others], sizes[others], absorber, spans)
        if is_trace.any() and verdict.dropped:
            verdict = verdict._replace(is_near=True)
        weights = weights * section.row_scales[chosen]
        return _Finding(Certificate(rows, weights, gap, absorber, noise), verdict)


def _absorber(is_open: Mask, weights: Array, terms: Array, gap: float) -> int:
    """The row that will follow from the others: one with room for the gap, and not a light one."""
    has_room = is_open & (abs(gap) <= TOLERANCE * terms)
    if has_room.any():
        is_open = has_room & (weights >= LIGHT * weights[has_room].max())
    return int(np.where(is_open, terms, -1.0).argmax())


def _verdict(
    section: Section, others: Indices, sizes: Array, absorber: int, spans: Array
) -> Verdict:
    """A row that the others all but fix would take a dimension that only rounding shows."""
    active = section.system.active
    # Those that are equalities already come first, so that the rest are judged by them.
    order = active[section.rows[others]].argsort(kind="stable")
    rows = section.rows[others[order]].tolist()
    swings = section.swings(others[order], spans)
    found = plays(swings[:, swings.any(axis=0)], TOLERANCE * sizes[order], 1 / ROOMY)
    fixed = {rows[at]: play for at, play in found.items() if active[rows[at]]}
    tight = [row for row in rows if active[row] and row not in fixed]
    if tight and fixed:
        # The rest are judged again once these are equalities.
        return Verdict(tight, [], is_near=False)
    tight += [row for row, play in fixed.items() if play >= 1]
    dropped = [absorber, *(row for row, play in fixed.items() if play < 1)]
    return Verdict(tight, dropped, is_near=bool(fixed))


def _refuse_unreachable(section: Section, chosen: Indices, sizes: Array) -> None:
    """A certificate shows only the sum of the slacks, which a row that never holds can keep."""
    system = section.system
    slacks = section.b[chosen] - times(section.A[chosen], section.project(system.start))
    slacks += np.abs(section.swings(chosen, system.given_spans)).sum(axis=1)
    for at in np.flatnonzero(slacks < -TOLERANCE * sizes).tolist():
        gap = slacks[at] / section.row_scales[chosen[at]]
        system.refuse_or_defer(Certificate.of_row(int(section.rows[chosen[at]]), gap))

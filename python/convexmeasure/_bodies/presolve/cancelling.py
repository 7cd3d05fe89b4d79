"""Judges rows that cancel: which of them are equalities, and which then follow from those."""

import numpy as np

from ... import _core
from ..._inputs.arrays import Array
from ..constraints import TOLERANCE, Indices, Mask
from .dependence import plays
from .section import ROOMY, Section
from .system import Certificate, Verdict, times

# Rows whose entries agree this closely, after scaling, differ by rounding alone.
PARALLEL = 2e-14
# A row that follows from rows this much heavier than itself magnifies their rounding too much.
LIGHT = 1e-2
# In a sum of rows that cancel, a term under this share of the largest is only a trace.
TRACE = 1e-3


def certify(section: Section, chosen: Indices, weights: Array, z: Array) -> Certificate | None:
    """The certificate of rows that cancel with these weights, unless they leave room near z."""
    system = section.system
    found = _judge(section, chosen, weights, z, system.spans(system.ranges))
    if found and found.verdict.is_near:
        # The ranges may have come from the rows that are to go.
        spans = system.spans(system.ranges_after(found.verdict))
        found = _judge(section, chosen, weights, z, spans)
    if found:
        _refuse_unreachable(section, chosen, z)
    return found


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
        if certificate := certify(section, pair, 1 / np.abs(leading[pair]), z):
            system.accept(certificate)
    flat = not system.active[section.rows[tightest]].all()
    section.keep(np.sort(tightest))
    return flat


def _judge(
    section: Section, chosen: Indices, weights: Array, z: Array, spans: Array
) -> Certificate | None:
    """`spans` says how far each variable can move."""
    system = section.system
    gap = float((weights * section.b[chosen]).sum())
    terms = np.abs(weights) * section.sizes(chosen, z)
    allowed = TOLERANCE * terms.max()
    if gap > allowed:
        return None
    rows, own_weights = section.rows[chosen], weights * section.row_scales[chosen]

    def swings(spans: Array) -> Array:
        return np.asarray(np.abs(own_weights) * system.values(rows, spans, absolute=True))

    # Nearly dependent equalities can swell the tolerance beyond a variable's bounds.
    if gap > ROOMY * swings(system.spans(system.bounds)).max():
        return None
    noise = TOLERANCE * float((np.abs(weights) * section.magnitudes[chosen]).max())
    # Nearly opposite rows cancel only with a trace of others, to which the gap leaves room.
    is_trace = (terms < TRACE * terms.max()) & (gap >= -allowed)
    moves = swings(spans)
    is_trace &= moves < max(abs(gap) / ROOMY, allowed, TRACE * moves.max() if gap > noise else 0.0)
    if moves[is_trace].sum() > allowed:
        return None
    chosen, rows, kept = chosen[~is_trace], rows[~is_trace], ~is_trace
    absorber = int(rows[_absorber(system.active[rows], np.abs(weights[kept]), terms[kept], gap)])
    verdict = _verdict(section, chosen[rows != absorber], absorber, z, spans)
    if is_trace.any() and verdict.dropped:
        verdict = verdict._replace(is_near=True)
    return Certificate(rows, own_weights[kept], gap, absorber, noise, verdict)


def _absorber(is_open: Mask, weights: Array, terms: Array, gap: float) -> int:
    """The row that will follow from the others: one with room for the gap, and not a light one."""
    has_room = is_open & (abs(gap) <= TOLERANCE * terms)
    if has_room.any():
        is_open = has_room & (weights >= LIGHT * weights[has_room].max())
    return int(np.where(is_open, terms, -1.0).argmax())


def _verdict(section: Section, others: Indices, absorber: int, z: Array, spans: Array) -> Verdict:
    """A row that the others all but fix would take a dimension that only rounding shows."""
    active = section.system.active
    # Those that are equalities already come first, so that the rest are judged by them.
    others = others[active[section.rows[others]].argsort(kind="stable")]
    rows = section.rows[others].tolist()
    swings = section.swings(others, spans)
    found = plays(swings[:, swings.any(axis=0)], TOLERANCE * section.sizes(others, z), 1 / ROOMY)
    fixed = {rows[at]: play for at, play in found.items() if active[rows[at]]}
    tight = [row for row in rows if active[row] and row not in fixed]
    if tight and fixed:
        # The rest are judged again once these are equalities.
        return Verdict(tight, [], is_near=False)
    tight += [row for row, play in fixed.items() if play >= 1]
    dropped = [absorber, *(row for row, play in fixed.items() if play < 1)]
    return Verdict(tight, dropped, is_near=bool(fixed))


def _refuse_unreachable(section: Section, chosen: Indices, z: Array) -> None:
    """A certificate shows only the sum of the slacks, which a row that never holds can keep."""
    system = section.system
    slacks = section.b[chosen] - times(section.A[chosen], section.project(system.start))
    slacks += np.abs(section.swings(chosen, system.spans(system.bounds))).sum(axis=1)
    for at in np.flatnonzero(slacks < -TOLERANCE * section.sizes(chosen, z)).tolist():
        gap = slacks[at] / section.row_scales[chosen[at]]
        system.refuse_or_defer(Certificate.of_row(int(section.rows[chosen[at]]), gap))

"""The presolve's loop: solve the equalities, look for the centre, and else for more equalities."""

from functools import partial

import numpy as np

from ..._inputs.arrays import Array, power_of_two, require_memory
from ..._runtime.call import Call
from ..constraints import Constraints
from ..shapes import widths
from ..sizes import check_size
from .cancelling import merge_parallel, settle, slivers
from .interior import Interior, has_clear_slack, quick_interior, thorough_interior
from .reduced import Reduced, assemble, lift_frame
from .section import Section
from .system import TOO_THIN, System, times
from .tight import push_inside

# From this many variables on, a body with some hidden equalities is searched for more before
# Newton's method is tried, since a failed try costs more than the linear program.
LARGE = 200
# A variable that is a sum of terms this much larger than itself carries too much rounding error.
MAX_CANCELLATION = 16.0
# So does one whose value, where the free ones are zero, is this many times its size.
MAX_EXPANSION = 1e3
# It holds at least that many square matrices, and copies of the rows.
SQUARES, COPIES = 6, 3


def presolve(constraints: Constraints, call: Call) -> Reduced:
    """The constraints in their true affine hull.

    Raises `EmptyBodyError` if no point meets them, and `ValueError` if rounding hides the answer.
    """
    rows = len(constraints.b) + len(constraints.b_eq)
    dim = constraints.ambient_dim
    check_size(rows, dim, "the presolve for this call")
    require_memory((SQUARES * dim + COPIES * rows) * dim, "the presolve for this call")
    # Bounds near the largest float stand for infinity, and sums of them may well become it.
    with np.errstate(over="ignore"), call.phase("presolve (hidden equalities: 0)"):
        system = System(constraints, call)
        section, interior = _find_interior(system, system.start, searched=False)
        origin, basis = lift_frame(section, interior)
        if _cancels(section, origin, basis):
            section, interior = _find_interior(system, origin, searched=True)
            origin, basis = lift_frame(section, interior)
        return assemble(section, interior, origin, basis)


def _find_interior(system: System, point: Array, *, searched: bool) -> tuple[Section, Interior]:
    """Every round but the last settles a row, or widens the scales once and for all."""
    while True:
        system.call.report(f"presolve (hidden equalities: {len(system.hidden)})")
        section = Section(system)
        if _widen_scales(section) or merge_parallel(section):
            continue
        start = section.project(point)
        interior = None
        search_first = system.hidden and len(start) >= LARGE and len(section.b) and not searched
        if not search_first and (interior := quick_interior(section, start)):
            if has_clear_slack(section, interior):
                return section, interior
            start = interior.center if interior.outer_radius < np.inf else start
        known = len(system.hidden)
        judge = partial(settle, section)
        start, searched = push_inside(section.A, section.b, start, judge, system.call)
        if len(system.hidden) > known:
            point = section.lift(start)
            continue
        if (
            search_first
            and (interior := quick_interior(section, start))
            and has_clear_slack(section, interior)
        ):
            return section, interior
        interior = thorough_interior(section, start)
        if interior is None:
            raise ValueError(TOO_THIN)
        # Rows that cancel only up to rounding enclose a sliver, which has no certificate.
        thin = slivers(section, interior.b, interior.center)
        if not thin.size:
            return section, interior
        system.tighten(int(section.rows[thin[0]]))


def _widen_scales(section: Section) -> bool:
    """Take the variables' sizes as scales if the constants dwarf them, and say whether they did.

    A free variable that is all but pinned, away from zero, has huge slopes. Their cancellation with
    the constants would pass for a lack of room.
    """
    system = section.system
    sizes = power_of_two(np.maximum(np.abs(system.start), system.scales))
    if (sizes <= system.scales).all() or (np.abs(section.shift) <= MAX_EXPANSION * sizes).all():
        return False
    system.scales = sizes
    return True


def _cancels(section: Section, origin: Array, basis: Array) -> bool:
    """Whether other free variables would be more accurate. If so, the real scales are adopted."""
    if not section.dependent.any():
        return False
    sizes = np.abs(origin) + widths(basis)
    terms = np.abs(section.shift) + times(np.abs(section.basis), section.project(sizes))
    if (terms <= MAX_CANCELLATION * sizes).all():
        return False
    section.system.scales = power_of_two(sizes)
    return True

"""From the solver's forward and reverse variables, `f` and `r`, to the net fluxes `v = f - r`.

A term `a f + b r` is `a v` if `b = -a`. Otherwise it depends on how `v` is split. If `a + b > 0`,
an upper limit is met most easily by the least split, in which `f` or `r` is at its lower bound:

    a f + b r = (a + b) / 2 * (|v - k| + f_min + r_min) + (a - b) / 2 * v,   k = f_min - r_min.

That one split serves every such row, so the result is exactly the solver's set.
"""

import numpy as np

from ..._inputs.arrays import Array, as_array
from ..constraints import Constraints
from ..rows import SparseRows, stack_rows
from ..sizes import check_stored_size
from .norms import NormLimit
from .solver import Program


def in_net_fluxes(program: Program) -> tuple[Constraints, list[NormLimit]]:
    """The linear constraints, and the limits that involve absolute values."""
    forward, reverse = program.forward, program.reverse
    low, high = as_array(
        [program.low, program.high], "the limits of the model's constraints", infinite=True
    )
    # Where one half of a flux is held fixed, the other half is the flux, up to a sign and a shift.
    forward_fixed = forward.lower == forward.upper
    reverse_fixed = reverse.lower == reverse.upper
    held = np.select([reverse_fixed, forward_fixed], [reverse.lower, forward.lower], 0.0)
    is_split = ~(forward_fixed | reverse_fixed)
    only_reverse = forward_fixed & ~reverse_fixed
    matrix = (forward.coefficients * ~only_reverse - reverse.coefficients * only_reverse).tocsr()
    check_stored_size(len(program.reactions), nonzeros=matrix.nnz)
    uneven = forward.coefficients + reverse.coefficients
    offsets = uneven @ held
    is_linear = abs(uneven) @ is_split == 0

    norm_limits = [
        limit
        for row in np.flatnonzero(~is_linear).tolist()
        for sign, end in ((1.0, high[row]), (-1.0, low[row]))
        if (limit := _norm_limit(program, row, sign, sign * end))
    ]
    equal = np.flatnonzero(is_linear & (low == high))
    below = np.flatnonzero(is_linear & (low != high) & (high < np.inf))
    above = np.flatnonzero(is_linear & (low != high) & (low > -np.inf))
    low, high = low - offsets, high - offsets
    constraints = Constraints(
        stack_rows([SparseRows.of(matrix[below]), SparseRows.of(-matrix[above])]),
        np.concatenate([high[below], -low[above]]),
        SparseRows.of(matrix[equal]),
        as_array(high[equal], "the model's right-hand sides"),
        as_array(forward.lower - reverse.upper, "the model's lower bounds", infinite=True),
        as_array(forward.upper - reverse.lower, "the model's upper bounds", infinite=True),
        program.reactions,
        tuple(program.rows[row] for row in (*below, *above)),
        tuple(program.rows[row] for row in equal),
    )
    return constraints, norm_limits


def _norm_limit(program: Program, row: int, sign: float, limit: float) -> NormLimit | None:
    """`sign * row <= limit`, or None if the variables' bounds imply it."""
    forward, reverse = program.forward, program.reverse
    on_forward = sign * forward.coefficients[[row]].toarray()[0]
    on_reverse = sign * reverse.coefficients[[row]].toarray()[0]
    greatest = _greatest(on_forward, forward.lower, forward.upper)
    greatest += _greatest(on_reverse, reverse.lower, reverse.upper)
    if greatest <= limit:
        return None

    weights = (on_forward + on_reverse) / 2
    is_split = (forward.lower < forward.upper) & (reverse.lower < reverse.upper)
    has_least_split = np.isfinite(forward.lower) & np.isfinite(reverse.lower)
    is_convex = (weights == 0) | (has_least_split & ((weights > 0) | ~is_split))
    if not is_convex.all():
        raise ValueError(
            f"the constraint {program.rows[row]!r} is not convex in the net flux of the reversible "
            f"reaction {program.reactions[is_convex.argmin()]!r}, and the solver can meet it by "
            "running that reaction both ways at once: write it with flux_expression, or fix the "
            "reaction's direction"
        )
    least_forward = np.where(weights != 0, forward.lower, 0.0)
    least_reverse = np.where(weights != 0, reverse.lower, 0.0)
    return NormLimit(
        program.rows[row],
        weights,
        least_forward - least_reverse,
        (on_forward - on_reverse) / 2,
        limit - float(weights @ (least_forward + least_reverse)),
    )


def _greatest(coefficients: Array, lower: Array, upper: Array) -> float:
    ends = np.select([coefficients > 0, coefficients < 0], [upper, lower], 0.0)
    return float(coefficients @ ends)

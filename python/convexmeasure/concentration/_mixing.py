"""The conductance of a cut and the relaxation time of a walk."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body, require_body
from .._inputs.arrays import Array
from .._results.estimate import warn
from .._runtime import shortcuts
from .._runtime.call import Call
from .._runtime.goal import Rng, one_of
from .._sampling.walks import GridWalk
from ._chains import DRAWS, Chains, GridChains, SamplerChains
from ._inputs import as_length, as_plane
from ._measurement import Measurement, computed, measure
from ._slowest import Search

# A node within this many steps of the cut is on it, whatever the rounding error.
ON_THE_CUT = 1e-9
# The search for the slowest function goes on until its shortfall is within this share of rtol.
# On boxes with nearly equal sides, that leaves a bias of a third of a standard error.
SHORTFALL_SHARE = 0.3
# Beyond this, the slowest function lives in rare corners. On simplices of 10 to 16 dimensions,
# still rarer ones then hid 2 to 13% of the relaxation time.
MAX_KURTOSIS = 25


def conductance(
    body: Body,
    normal: ArrayLike,
    step: float,
    *,
    offset: float = 0.0,
    start: ArrayLike | None = None,
    rtol: float = 0.05,
    rng: Rng = None,
    max_steps: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
) -> Measurement:
    """The chance that a step of the lazy grid walk leaves the smaller side of a cut, when on it.

    The body need not be convex.

    Parameters
    ----------
    normal, offset
        One side is ``normal @ x <= offset``.
    step
        The distance between neighbouring nodes.
    start
        A node of the grid, by default an interior point. With several points the chains are dealt
        to the nodes nearest to them, so that a neck which no chain passes cannot go unseen.
    rtol
        The wanted half-width of the 95% interval, over the value.
    max_steps
        The limit on the steps of all chains together: by default 2e9 in a polytope, otherwise 2e8.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> found = conductance(cm.Box([0], [4]), [1], 1, offset=2, start=[0.5], rtol=0.01, rng=0)
    >>> abs(found.value - 1 / 8) < 0.003
    True
    """
    unit, level = as_plane(body, normal, offset)
    spacing = float(as_length(step, "step", 0))
    tolerance = float(as_length(rtol, "rtol", 0))
    with Call(workers, timeout) as call:
        chains = GridChains(body, spacing, start, max_steps, rng, call)
        slope = unit @ chains.output.matrix
        level += ON_THE_CUT * spacing - float(unit @ chains.output.shift)

        def means(draws: Array) -> Array:
            # Counting each node's edges across the cut is steadier than waiting for crossings.
            heights = draws @ slope - level
            above = heights > 0
            edges = np.zeros(heights.shape)
            toward = np.where(above, -1.0, 1.0)
            for axis, rise in enumerate(slope):
                if (near := (heights + toward * abs(rise) > 0) != above).any():
                    neighbours = draws[near]
                    neighbours[:, axis] += toward[near] * np.sign(rise)
                    edges[near] += chains.contains(neighbours)
            # An edge is seen from both its ends, and tried in one step out of 4 dim.
            return np.array([edges.mean(axis=1) / (8 * len(slope)), above.mean(axis=1)])

        pilot = chains.warm_up()
        if not np.ptp(np.sign(pilot @ slope - level)):
            raise ValueError(
                "the walk saw only one side of the cut: the cut misses the body, or one side is "
                "tiny, or it lies behind a narrow neck and needs a start of its own"
            )
        return measure(chains, pilot, means, lambda m: m[0] / np.minimum(m[1], 1 - m[1]), tolerance)


def relaxation_time(
    body: Body,
    walk: GridWalk | str,
    *,
    start: ArrayLike | None = None,
    rtol: float = 0.05,
    rng: Rng = None,
    max_steps: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
) -> Measurement:
    """``1 / (1 - r)`` in steps, where a step multiplies the slowest correlation by `r`.

    On a grid with few nodes, `r` is computed as the walk's second eigenvalue. Otherwise it is
    measured on the slowest function that a search finds among combinations of the coordinates and
    of ramps toward the body's corners, and approaches that eigenvalue from below.

    Parameters
    ----------
    walk
        `GridWalk(step)`, which needs no convexity; or "hit-and-run" or "billiard", as `sample`
        runs them in the rounded body.
    start, rtol, max_steps
        As for `conductance`. `start` is for the grid walk alone.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> round(relaxation_time(cm.Box([0], [3]), cm.GridWalk(1), start=[0.5], rng=0).value)
    4
    """
    require_body(body, "body")
    tolerance = float(as_length(rtol, "rtol", 0))
    with Call(workers, timeout) as call:
        if isinstance(walk, GridWalk):
            # SciPy is slow to import.
            from ._spectrum import list_grid, spectral_gap

            grid = GridChains(body, walk.step, start, max_steps, rng, call)
            if shortcuts.enabled() and (graph := list_grid(grid)):
                if not graph.has_every_start:
                    warn("the walk has not mixed and never will: no path of nodes joins the starts")
                    return Measurement(math.inf, 0.0, converged=False, steps=0)
                gap, error = spectral_gap(graph, call)
                return computed(1 / gap, error / gap**2, tolerance)
            chains: Chains = grid
        else:
            one_of(walk, "walk, unless it is a GridWalk,", ("hit-and-run", "billiard"))
            if start is not None:
                raise ValueError("start is only for a GridWalk")
            chains = SamplerChains(body, walk, max_steps, rng, call)
        return _measure_relaxation(chains, tolerance)


def _measure_relaxation(chains: Chains, rtol: float) -> Measurement:
    search = Search(chains)
    search.refine(SHORTFALL_SHARE * rtol)

    def means(draws: Array) -> Array:
        values = search.slowest(draws)
        products = (values[:, : DRAWS - lag] * values[:, lag:] for lag in search.lags)
        squares = values**2
        return np.array([terms.mean(axis=1) for terms in (values, *products, squares, squares**2)])

    def formula(m: Array) -> Array:
        mean, near, far, *_ = m
        return search.time((far - mean**2) / (near - mean**2))

    def doubt(m: Array) -> str | None:
        *_, square, fourth_power = m
        if fourth_power <= MAX_KURTOSIS * square**2:
            return None
        return (
            "the walk is slowest in corners that it seldom visits, so the relaxation time may be "
            "greater than the interval says; take the value as a lower bound"
        )

    return measure(
        chains, search.pilot, means, formula, rtol, shortfall=search.shortfall, doubt=doubt
    )

"""The chance that each coordinate of a Gaussian vector is the largest."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._core import Goal
from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis, index_of
from .._results.estimate import Estimate, Records, finish_batch
from .._runtime.call import Call
from .._runtime.goal import Rng, parse_goal, positive_tolerance
from .batches import Boxes
from .box_axes import BoxAxes
from .boxes import default_rtol
from .candidates import Candidates

if TYPE_CHECKING:
    from concurrent.futures import Executor

# No box is asked for a looser tolerance than this, at which error bars are tested.
LOOSEST = 0.1


def probability_of_maximum(
    mean: ArrayLike,
    cov: ArrayLike | None = None,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """For each coordinate of a Gaussian vector, the probability that none is larger.

    Leading axes broadcast into a batch, and the last axis is in the order of `mean`. Coordinates
    that are equal up to rounding tie, and each of them counts as the largest. That takes a
    variance of their difference below 3.6e-15 of their own; a larger one is taken as exact.

    Parameters
    ----------
    atol
        0.001 asks for each probability within about 0.001, 19 times in 20, which is far less work
        for many coordinates. A hopeless one may then get the value 0, with an interval that
        reaches up to a bound. If `rtol` is given too, each probability meets one of the two.

    Examples
    --------
    >>> probability_of_maximum([0, 0.5, 1]).value.round(6).tolist()
    [0.150331, 0.300926, 0.548744]
    """
    # The mean comes first, since the result stands beside it.
    axes = BoxAxes(Axis(index_of(mean, -1), "mean"), mean=mean, cov=cov)
    mean, cov = axes.inputs.values()
    given = Boxes.parse(None, None, as_array(mean, "mean"), cov, None).dense()
    shape = (*given.shape, given.dim)
    goal = parse_goal(rtol, default_rtol(given.dim - 1), max_evaluations, rng)
    tolerance = positive_tolerance(atol, "atol", 0.0)
    with Call(workers, timeout, progress, executor) as call:
        candidates = Candidates.of(given, call)
        if atol is None:
            records, ceilings = candidates.by_boxes(np.arange(math.prod(shape)), goal, call), None
        else:
            least_rtol = 0.0 if rtol is None else goal.rtol
            records, ceilings = _within(candidates, tolerance, least_rtol, goal, call)
    names = axes.coordinates.labels
    # A single labelled mean may have been repeated for all coordinates.
    names = names if names is not None and len(names) == given.dim else None
    found = finish_batch(records, shape, (*axes.batch_labels(given.shape), names))
    return found if ceilings is None else replace(found, _ceiling=ceilings.reshape(shape))


def _within(
    candidates: Candidates, atol: float, rtol: float, goal: Goal, call: Call
) -> tuple[Records, Array]:
    """A record for each candidate, and a bound for each that is reported as 0."""
    count, dim = candidates.means.shape
    bounds = candidates.bounds(call).ravel()
    records = np.zeros(count * dim, candidates.by_boxes(np.arange(0), goal, call).dtype)
    # Until it has an estimate, a candidate is known only by its bound.
    records["log_value"] = -np.inf
    records["log_stderr"] = np.where(bounds > 0, np.inf, 0.0)
    records["dof"] = np.inf
    records["method"] = _core.METHODS.index("quadrature")
    records["shortfall"] = -1
    ceilings = bounds.copy()
    # Together, those that are let go hold less than the tolerance.
    is_open = bounds > min(atol, LOOSEST) / dim
    contenders = is_open.sum() / max(count, 1)
    if _core.counts_maxima(dim, candidates.rank, contenders, atol, rtol):
        for member in range(count):
            own = slice(member * dim, (member + 1) * dim)
            phase = call.shared_by(count - member)
            if counted := candidates.by_counts(member, atol, goal.on_stream(member), phase):
                records[own], ceilings[own] = counted
                is_open[own] = False
    chosen = np.flatnonzero(is_open)
    records[chosen] = _by_boxes(candidates, chosen, bounds[chosen], atol, rtol, goal, call)
    return records, ceilings


def _by_boxes(
    candidates: Candidates,
    chosen: NDArray[np.intp],
    bounds: Array,
    atol: float,
    rtol: float,
    goal: Goal,
    call: Call,
) -> Records:
    """Each to the relative tolerance that its size calls for."""
    loosest = max(LOOSEST, rtol)
    records = candidates.by_boxes(chosen, goal.with_rtol(loosest), call.shared_by(4))
    # A box is done if its probability's bound is so small that `loosest` meets `atol`, or if
    # quadrature bounds its error by `atol`. For the others this was a pilot.
    is_settled = (records["dof"] == np.inf) & (records["log_stderr"] * bounds <= atol)
    is_open = (np.log1p(atol / bounds) < loosest) & ~is_settled
    sizes = np.exp(np.fmin(records["log_value"] + 4 * records["log_stderr"], np.log(bounds)))
    needed = np.maximum(np.log1p(atol / np.maximum(sizes, atol)), rtol)
    # A batch has one tolerance, so the boxes go in groups by powers of 2.
    halvings = np.ceil(np.log2(loosest / needed)).clip(0)
    groups = np.unique(halvings[is_open]).tolist()
    for done, halving in enumerate(groups):
        group = is_open & (halvings == halving)
        own = goal.with_rtol(min(needed[group].min(), loosest))
        own = own.on_stream((1 + done) * candidates.means.size)
        spent = records["evaluations"][group]
        try:
            records[group] = candidates.by_boxes(
                chosen[group], own, call.shared_by(len(groups) - done)
            )
        except TimeoutError:
            records["shortfall"][group] = _core.OUT_OF_TIME
        else:
            records["evaluations"][group] += spent
    return records

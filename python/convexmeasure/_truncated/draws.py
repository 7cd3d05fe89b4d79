"""Draws of a Gaussian or Student t that is cut to a box."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._gaussian.batches import Boxes, common_shape
from .._gaussian.box_axes import matched
from .._inputs.arrays import Array, as_array
from .._inputs.freedom import degrees_of_freedom
from .._results.estimate import member_name, warn
from .._runtime.call import Call
from .._runtime.goal import Rng, seed_from
from .._sampling.sample import check_output_size, draw
from .members import as_target, written_out

if TYPE_CHECKING:
    from concurrent.futures import Executor

# A walk's own thinning leaves a correlation of about 0.1, and this leaves 0.01.
THINNING = 2


def box_sample(
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    A: ArrayLike | None = None,
    df: ArrayLike | None = None,
    size: int | Sequence[int] | None = None,
    start: ArrayLike | None = None,
    rng: Rng = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Array:
    """Independent draws of a Gaussian or Student t `X`, given that ``lower <= A @ X <= upper``.

    Leading axes broadcast into a batch, and the result has the shape ``(*size, *batch, dim)``.

    Parameters
    ----------
    lower, upper, mean, cov, A, df
        As in `box_probability`. Where `lower` equals `upper`, `X` is conditioned on that value.
    size
        The draws of each member of the batch; by default one, with no axis of its own.
    start
        Points in the box. The result is then one sweep of the Gibbs sampler from them, which is
        far cheaper and leaves the distribution invariant. With `A`, or a covariance that is all
        but singular, it is an independent draw all the same.

    Examples
    --------
    >>> means = np.array([[0.0, 1], [-1, 2], [5, -5]])
    >>> latent = box_sample(0, mean=means, cov=[[1, 0.5], [0.5, 1]], rng=0)
    >>> latent.shape, bool((latent >= 0).all())
    ((3, 2), True)
    """
    _, given = matched(lower=lower, upper=upper, mean=mean, cov=cov, A=A, df=df, start=start)
    lower, upper, mean, cov, A, df, start = given
    freedom = degrees_of_freedom(df)
    boxes = Boxes.parse(lower, upper, mean, cov, A, freedom.shape)
    draws = _shape_of(size)
    starts = None
    if start is not None:
        boxes, starts = _with_starts(boxes, as_array(start, "start", copy=False), draws)
        draws = ()
    shape = (*draws, *boxes.shape, boxes.dim)
    check_output_size(math.prod(shape))
    points = np.empty(shape)
    seed = seed_from(rng)
    with Call(workers, timeout, progress, executor) as call:
        if points.size:
            _fill(points, _coordinates_apart(boxes, freedom), freedom, starts, seed, call)
    return points


def _shape_of(size: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, () if size is None else np.atleast_1d(size)))
    except TypeError:
        raise TypeError(f"size must be an integer or a tuple of them, not {size!r}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"size must not be negative, but is {size}")
    return shape


def _with_starts(boxes: Boxes, start: Array, draws: tuple[int, ...]) -> tuple[Boxes, Array]:
    """A batch in which each draw is a member, and the point of each."""
    if start.shape[-1:] != (boxes.dim,):
        raise ValueError(f"start has shape {start.shape}, but a point has {boxes.dim} coordinates")
    shape = common_shape({"the draws": (*draws, *boxes.shape), "start": start.shape[:-1]})
    check_output_size(math.prod(shape) * boxes.dim)
    starts = np.ascontiguousarray(np.broadcast_to(start, (*shape, boxes.dim)))
    return replace(boxes, shape=shape), starts


def _coordinates_apart(boxes: Boxes, df: Array) -> Boxes:
    """Many independent coordinates as a last axis of the batch, so that no matrix is formed."""
    if boxes.variances is None or boxes.A is not None or df.ndim or df < math.inf:
        return boxes
    mean = None if boxes.mean is None else boxes.mean[..., None]
    lower, upper = boxes.lower[..., None], boxes.upper[..., None]
    return Boxes(
        lower, upper, mean, boxes.variances[:, None, None], None, 1, 1, (*boxes.shape, boxes.dim)
    )


def _fill(
    points: Array, boxes: Boxes, df: Array, starts: Array | None, seed: int, call: Call
) -> None:
    boxes = written_out(boxes)
    df = boxes.per_member(df, 0)
    by_member = points.reshape(-1, math.prod(boxes.shape), boxes.dim)
    for index in _core.box_draws(boxes, df, starts, points, seed, call):
        with as_target(boxes, df, index) as target:
            count, own_seed = THINNING * len(by_member), seed_from([seed, index])
            found = draw(target.body, count, target.density, "auto", None, None, own_seed, call)
        by_member[:, index] = target.restore(found.points[::THINNING])
        if not found.converged:
            where = f" in {member_name(index, boxes.shape)}" if boxes.shape else ""
            warn(f"the {found.walk} walk has not mixed{where}, so the draws are not independent")

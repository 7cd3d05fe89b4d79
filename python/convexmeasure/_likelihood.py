"""Log probabilities of boxes that are smooth in their inputs, for optimisers."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Array
from ._batches import Boxes
from ._box_axes import BoxAxes, are_plain
from ._call import Call, positive_integer
from ._estimate import last_names
from ._frames import Index
from ._goal import Rng, seed_from
from ._labels import Labels, index_of, positions

if TYPE_CHECKING:
    from concurrent.futures import Executor


@dataclass(frozen=True, eq=False)
class Gradient:
    """The gradient of the log probability in each input, shaped like that input.

    A labelled input's gradient has that input's type, labels and order.
    An input that rows share gets the sum over those rows. `cov` is symmetric, with
    ``d log p = sum(gradient.cov * d_cov)``.
    """

    lower: Any
    upper: Any
    mean: Any
    cov: Any


@dataclass(frozen=True, eq=False)
class LogLikelihood:
    """Each row's log probability and its standard error, and the gradient if it was asked for."""

    log_value: Any
    log_stderr: Any
    gradient: Gradient | None
    _indexes: tuple[Index | None, ...] = field(default=(), repr=False)

    @property
    def names(self) -> Labels | None:
        """The labels of the rows, if they have any; with several axes, those of the last."""
        return last_names(self._indexes)


def box_loglikelihood(
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    n_points: int = 1024,
    order: ArrayLike | None = None,
    rng: Rng = 0,
    gradient: bool = False,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> LogLikelihood:
    """``log P(lower <= X <= upper)`` for a Gaussian `X`, as a smooth function of the inputs.

    Leading axes broadcast into a batch. The points are fixed by `rng`, and nothing is pivoted, so
    the gradient is exactly that of the value returned. Up to 3 dimensions both are exact.

    Parameters
    ----------
    cov
        Positive definite.
    n_points
        The most points that a row gets, but at least 248.
    order
        The order in which the coordinates are integrated, for all rows or for each, as their
        positions or their labels. The least likely first is best.

    Examples
    --------
    >>> fit = box_loglikelihood(upper=[0, 0], cov=[[1, 0.5], [0.5, 1]], gradient=True)
    >>> fit.gradient.upper.round(6).tolist()
    [0.598413, 0.598413]
    """
    axes = None
    if not are_plain(lower, upper, mean, cov, order):
        axes = BoxAxes(lower=lower, upper=upper, mean=mean, cov=cov)
        lower, upper, mean, cov = axes.inputs.values()
        order = None if order is None else _order_by_label(order, axes)
    boxes = Boxes.parse(lower, upper, mean, cov, None).dense()
    shape, dim, count = boxes.shape, boxes.dim, math.prod(boxes.shape)
    center = np.zeros(dim) if boxes.mean is None else boxes.mean
    spread = np.eye(dim) if boxes.cov is None else boxes.cov
    # The core subtracts the mean, since that can round the ends of a narrow interval together.
    limits = [np.empty((*shape, dim)) for _ in range(2)]
    limits[0][...], limits[1][...] = boxes.lower, boxes.upper
    places = None if order is None else _permutations(order, shape, dim)
    if places is not None:
        limits = [_permuted(limit, places, 1) for limit in limits]
        center, spread = _permuted(center, places, 1), _permuted(spread, places, 2)
    options = (positive_integer(n_points, "n_points"), seed_from(rng), bool(gradient))
    with Call(workers, timeout, progress, executor) as call:
        inputs, mean_rows = (limits[0], limits[1], boxes.spread(spread, 2)), boxes.spread(center, 1)
        found = _core.box_likelihoods(inputs, (count, dim), options, call.settings(), mean_rows)
    log_value, log_stderr = (part.reshape(shape) if shape else float(part[0]) for part in found[:2])
    labels = axes.batch_labels(shape) if axes else ()
    if not gradient:
        return LogLikelihood(log_value, log_stderr, None, labels)
    slopes = []
    for part, given, core in zip(found[2:], (lower, upper, mean, cov), (1, 1, 1, 2), strict=True):
        slope = part.reshape(*shape, *[dim] * core)
        if places is not None:
            slope = _permuted(slope, np.argsort(places), core)
        wanted = (dim,) * core if given is None else np.shape(given)
        slopes.append(
            _summed(
                np.trace(slope, axis1=-2, axis2=-1) if core == 2 and not wanted else slope, wanted
            )
        )
    if axes:
        slopes = list(map(axes.like_input, slopes, axes.inputs))
    return LogLikelihood(log_value, log_stderr, Gradient(*slopes), labels)


def _order_by_label(order: Any, axes: BoxAxes) -> NDArray[Any]:
    """The order as positions among the matched coordinates, with its rows in the batch's order."""
    entries: NDArray[Any] = axes.match_batch(order, np.asarray(order), "order", 1)
    if not entries.ndim:
        return entries
    if entries.dtype.kind in "iu" and (np.sort(entries) == np.arange(entries.shape[-1])).all():
        # The positions that `argsort` finds in a labelled array are among its own labels.
        own = axes.coordinates.order(index_of(order, -1), "order")
        return entries if own is None else np.argsort(own)[entries]
    if axes.coordinates.labels is None:
        return entries
    # As objects, since NumPy would turn a list of numbers and strings into strings.
    given = np.array(order, dtype=object) if isinstance(order, list | tuple) else entries
    return positions(given.ravel().tolist(), axes.coordinates.labels, "order").reshape(given.shape)


def _permutations(order: ArrayLike, shape: tuple[int, ...], dim: int) -> NDArray[np.intp]:
    places = np.asarray(order)
    if places.shape not in ((dim,), (*shape, dim)):
        raise ValueError(f"order must have shape {(dim,)} or {(*shape, dim)}, not {places.shape}")
    if places.dtype.kind not in "iu" or (np.sort(places) != np.arange(dim)).any():
        raise ValueError(f"order must be a permutation of the labels, or of 0 to {dim - 1}")
    return places.astype(np.intp)


def _permuted(array: Array, places: NDArray[np.intp], core: int) -> Array:
    """With each of the last `core` axes in that order."""
    leading = np.broadcast_shapes(array.shape[:-core], places.shape[:-1])
    array = np.broadcast_to(array, leading + array.shape[-core:])
    places = np.broadcast_to(places, leading + places.shape[-1:])
    if core == 2:
        array, places = np.take_along_axis(array, places[..., None], -2), places[..., None, :]
    return np.ascontiguousarray(np.take_along_axis(array, places, -1))


def _summed(slope: Array, shape: tuple[int, ...]) -> Array:
    """The sum over the axes along which an input of that shape was broadcast."""
    extra = slope.ndim - len(shape)
    axes = (*range(extra), *(extra + axis for axis, length in enumerate(shape) if length == 1))
    return np.asarray(slope.sum(axes)).reshape(shape) if axes else slope

"""The distribution of a quadratic form of Gaussian variables: the generalised chi-square."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs.arrays import Array, as_array, subscript
from .._inputs.frames import Index, indexes
from .._results.estimate import Estimate, finish, finish_batch
from .._runtime.call import Call
from .._runtime.goal import positive_tolerance
from .batches import common_length, common_shape, per_member
from .box_axes import BoxAxes, are_plain

DEFAULT_RTOL = 1e-10
# These have an axis of terms after those of the batch.
BY_TERM = ("weights", "df", "noncentrality")


class Forms(NamedTuple):
    """The events `sum(weights * chi2(df, noncentrality)) + sigma * Z <= x`, as the core takes them.

    Each array holds one piece, or one for each member. One `df` may serve all terms.
    """

    x: Array
    weights: Array
    df: Array
    noncentrality: Array
    sigma: Array


def quadratic_probability(
    x: ArrayLike,
    weights: ArrayLike,
    *,
    df: ArrayLike = 1,
    noncentrality: ArrayLike = 0,
    sigma: ArrayLike = 0,
    complement: bool = False,
    rtol: float | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The probability that ``sum(weights * chi2(df, noncentrality)) + sigma * Z <= x``.

    The chi-squares and the standard normal `Z` are independent. The result is deterministic, and
    its `log_stderr` is a bound on its relative error, however far out in either tail.

    Parameters
    ----------
    x, sigma
        All their axes belong to the batch. `x` may be infinite.
    weights, df, noncentrality
        Terms lie along the last axis, and leading axes broadcast into the batch. Weights have
        either sign, and `df` is any positive number. The noncentrality is the sum of the squared
        means, as in `scipy.stats.ncx2`.
    complement
        Gives the probability of exceeding `x`.
    rtol
        The bound to reach; by default 1e-10.

    Examples
    --------
    >>> round(quadratic_probability(2, [0.6, 0.3, 0.1], complement=True).value, 10)
    0.1239590742
    >>> quadratic_probability([50, 5000], [1, -2], df=2, complement=True).log_value.round(6)
    array([  -26.098612, -2501.098612])
    """
    given = {"x": x, "weights": weights, "df": df, "noncentrality": noncentrality, "sigma": sigma}
    arrays = {
        name: as_array(value, name, infinite=name == "x", copy=False)
        for name, value in given.items()
    }
    _require(arrays["df"] > 0, arrays["df"], "df", "be positive")
    for name in ("noncentrality", "sigma"):
        _require(arrays[name] >= 0, arrays[name], name, "not be negative")
    axes = None if are_plain(*given.values()) else _match_labels(given, arrays)
    forms, shape = _broadcast(arrays)
    tolerance = positive_tolerance(rtol, "rtol", DEFAULT_RTOL)
    with Call(workers, timeout, progress) as call:
        if not shape:
            found = _core.quadratic_probability(forms, tolerance, call, complement=bool(complement))
            return finish(found)
        records = _core.quadratic_probabilities(
            forms, math.prod(shape), tolerance, call, complement=bool(complement)
        )
    labels: tuple[Index | None, ...] = axes.batch_labels(shape) if axes else ()
    return finish_batch(records, shape, labels)


def _require(holds: np.ndarray, array: Array, name: str, rule: str) -> None:
    if not holds.all():
        where = np.unravel_index(holds.argmin(), array.shape)
        raise ValueError(f"{name} must {rule}, but {name}{subscript(where)} is {array[where]}")


def _match_labels(given: dict[str, ArrayLike], arrays: dict[str, Array]) -> BoxAxes:
    """Brings the labelled ones of `arrays` into one order, with terms as coordinates."""
    axes = BoxAxes()
    labelled = {name: value for name, value in given.items() if indexes(value)}
    for name, value in labelled.items():
        arrays[name] = axes.match_batch(value, arrays[name], name, int(name in BY_TERM))
    for name, value in labelled.items():
        axes.claim_batch(value, name, int(name in BY_TERM))
        if name in BY_TERM:
            arrays[name] = axes.coordinates.match(value, arrays[name], name)
    return axes


def _broadcast(arrays: dict[str, Array]) -> tuple[Forms, tuple[int, ...]]:
    """The forms, and the shape of their batch."""
    by_term = {name: np.atleast_1d(arrays[name]) for name in BY_TERM}
    count = common_length({name: part for name, part in by_term.items() if part.shape[-1] != 1})
    if by_term["weights"].shape[-1] != count:
        by_term["weights"] = np.repeat(by_term["weights"], count, axis=-1)
    arrays = arrays | by_term
    leading = {name: part.shape[: part.ndim - (name in BY_TERM)] for name, part in arrays.items()}
    shape = common_shape(leading)
    pieces = {name: per_member(part, shape, int(name in BY_TERM)) for name, part in arrays.items()}
    return Forms(**pieces), shape

"""Gaussian and Student t probabilities of boxes, orthants and sectors."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.frames import indexes
from .._inputs.freedom import degrees_of_freedom
from .._results.estimate import Estimate, finish_batch
from .._runtime import shortcuts
from .._runtime.call import Call
from .._runtime.goal import Goal, Rng, one_of
from .batches import Boxes
from .box_axes import BoxAxes, are_plain

if TYPE_CHECKING:
    from concurrent.futures import Executor

METHODS = ("auto", "genz", "sequential", "annealing")
# Up to this many constraints the default tolerance is the tighter one.
FEW_CONSTRAINTS = 20


def default_rtol(constraints: int) -> float:
    """For Gaussian boxes and sectors."""
    return 1e-3 if constraints <= FEW_CONSTRAINTS else 1e-2


def probabilities(
    boxes: Boxes, df: Array, method: str, goal: Goal, call: Call, *, complement: bool = False
) -> Array:
    """One row of `Fields` for each box."""
    one_of(method, "method", METHODS)
    count = math.prod(boxes.shape)
    if count == 0 or boxes.size == 0:
        return np.tile([-np.inf if complement else 0.0, 0, np.inf, 0, 0, 0], (count, 1))
    if boxes.variances is not None and boxes.A is None:
        # Only as a product of its intervals does the box need no matrix.
        is_product = method == "auto" and (df == np.inf).all() and shortcuts.enabled()
        boxes = boxes if is_product else boxes.dense()
    cov, cov_axes = (boxes.cov, 2) if boxes.variances is None else (boxes.variances, 1)
    inputs: list[Array | None] = [boxes.lower, boxes.upper, boxes.mean, cov, boxes.A, df]
    if boxes.shape:
        cores = zip(inputs, (1, 1, 1, cov_axes, 2, 0), strict=True)
        inputs = [None if array is None else boxes.spread(array, core) for array, core in cores]
    options = (method, complement, not shortcuts.enabled())
    sizes = (boxes.size, boxes.dim, boxes.shape)
    return _core.box_probabilities(tuple(inputs), sizes, options, goal, call.settings())


def box_probability(
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    A: ArrayLike | None = None,
    df: ArrayLike | None = None,
    complement: bool = False,
    method: str = "auto",
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The probability that ``lower <= A @ X <= upper`` for a Gaussian or Student t vector `X`.

    Leading axes of all the arrays broadcast into a batch. Labelled inputs are matched by label,
    and a labelled batch is in the order of the first argument that labels it.

    Parameters
    ----------
    lower, upper
        The limits; they may be infinite, and are so by default.
    mean, cov
        By default zero and the identity. `cov` may be singular, sparse, or one variance for all.
    A
        One constraint a row; by default the identity.
    df
        Makes ``X = mean + Z / sqrt(chi2 / df)``, with `cov` the covariance of `Z`.
    complement
        Gives the probability of being outside, to the same relative accuracy however small.
    method
        "auto", "genz" (the plain method), "sequential" (guided) or "annealing".
    rtol
        The wanted half-width of the 95% interval of the log value. The default is 0.001 up to
        20 constraints and 0.01 beyond.

    Examples
    --------
    >>> round(box_probability(upper=[0, 0], cov=[[1, 0.5], [0.5, 1]]).value, 12)
    0.333333333333
    """
    axes = None
    if not are_plain(lower, upper, mean, cov, A, df):
        axes = BoxAxes(lower=lower, upper=upper, mean=mean, cov=cov, A=A, df=df)
        lower, upper, mean, cov, A, df = axes.inputs.values()
    freedom = degrees_of_freedom(df)
    boxes = Boxes.parse(lower, upper, mean, cov, A, freedom.shape)
    goal = Goal.parse(rtol, default_rtol(boxes.size), max_evaluations, rng)
    with Call(workers, timeout, progress, executor) as call:
        table = probabilities(boxes, freedom, method, goal, call, complement=bool(complement))
    return finish_batch(table, boxes.shape, axes.batch_labels(boxes.shape) if axes else ())


def orthant_probability(
    cov: ArrayLike, *, mean: ArrayLike | None = None, **keywords: Any
) -> Estimate:
    """The probability that every coordinate of a Gaussian vector is at least 0.

    The keywords are those of `box_probability`.

    Examples
    --------
    >>> round(orthant_probability((np.eye(3) + 1) / 2).value, 12)
    0.25
    """
    return box_probability(0.0, mean=mean, cov=cov, **keywords)


def sector_fraction(normals: ArrayLike, **keywords: Any) -> Estimate:
    """The share of the unit sphere where ``normals @ x >= 0``, for any number of normals.

    The keywords are those of `box_probability`.

    Examples
    --------
    >>> round(sector_fraction([[1, 0], [1, 1]]).value, 12)
    0.375
    """
    if not indexes(normals) and not is_sparse(normals):
        normals = as_array(normals, "normals", copy=False)
    return box_probability(0.0, A=normals, **keywords)

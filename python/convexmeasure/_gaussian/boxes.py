"""Gaussian and Student t probabilities of boxes, orthants and sectors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._core import Goal, RawEstimate
from .._densities.precision import check_one_spread
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.frames import indexes
from .._inputs.freedom import degrees_of_freedom
from .._results.estimate import Estimate, Records, finish, finish_batch
from .._runtime import shortcuts
from .._runtime.call import Call
from .._runtime.goal import Rng, one_of, parse_goal
from .batches import Boxes
from .box_axes import matched
from .fields import inversion_error, is_too_rough, on_field, spread_of, with_covariance

if TYPE_CHECKING:
    from concurrent.futures import Executor

METHODS = ("auto", "genz", "sequential", "annealing")
# Up to this many constraints the default tolerance is the tighter one.
FEW_CONSTRAINTS = 20


def default_rtol(constraints: int) -> float:
    """For Gaussian boxes and sectors."""
    return 1e-3 if constraints <= FEW_CONSTRAINTS else 1e-2


def probability_of(
    box: Boxes, df: Array, method: str, goal: Goal, call: Call, *, complement: bool = False
) -> RawEstimate:
    """Of one box."""
    box = _checked(box, df, method)
    if box.precision is not None:
        if on_sites := on_field(box, df, method, goal, call, complement=complement):
            return on_sites[0]
        dense = with_covariance(box, call)
        found = probability_of(dense, df, method, goal, call, complement=complement)
        error = float(inversion_error(box.precision, found.log_value, call))
        return found.widened(error, is_too_rough(found.log_stderr, error, goal))
    allowed = shortcuts.enabled()
    return _core.box_probability(
        box, df, goal, call, method=method, complement=complement, shortcuts=allowed
    )


def probabilities(
    boxes: Boxes, df: Array, method: str, goal: Goal, call: Call, *, complement: bool = False
) -> Records:
    """Of a batch, flattened."""
    boxes = _checked(boxes, df, method)
    if boxes.precision is not None:
        if (found := on_field(boxes, df, method, goal, call, complement=complement)) is not None:
            return _core.as_records(found)
        dense = with_covariance(boxes, call)
        records = probabilities(dense, df, method, goal, call, complement=complement)
        errors = inversion_error(boxes.precision, records["log_value"], call)
        is_spoilt = is_too_rough(records["log_stderr"], errors, goal) & (records["shortfall"] < 0)
        records["shortfall"][is_spoilt] = _core.TOO_FINE
        records["log_stderr"] = records["log_stderr"] + errors
        return records
    boxes = boxes.all_per_member()
    df = boxes.per_member(df, 0)
    allowed = shortcuts.enabled()
    return _core.box_probabilities(
        boxes, df, goal, call, method=method, complement=complement, shortcuts=allowed
    )


def _checked(boxes: Boxes, df: Array, method: str) -> Boxes:
    """Refuses an unknown method, and a diagonal that would become too large a matrix."""
    one_of(method, "method", METHODS)
    if boxes.variances is None or boxes.A is not None:
        return boxes
    # Only as a product of its intervals does the box need no matrix.
    is_product = method == "auto" and (df == np.inf).all() and shortcuts.enabled()
    return boxes if is_product else boxes.dense()


def box_probability(
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    precision: Any = None,
    A: ArrayLike | None = None,
    df: ArrayLike | None = None,
    noncentrality: ArrayLike | None = None,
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
    precision
        The inverse of the covariance, in its place. A sparse one may have 100,000 sites and more.
    A
        One constraint a row; by default the identity.
    df
        Makes ``X = mean + Z / sqrt(chi2 / df)``, with `cov` the covariance of `Z`.
    noncentrality
        Makes that ``X = mean + (Z + noncentrality) / sqrt(chi2 / df)``, as for test statistics
        under an alternative. It has an entry for each coordinate. For a Gaussian it adds to `mean`.
    complement
        Gives the probability of being outside, to the same relative accuracy however small.
    method
        "auto", "genz" (the plain method), "sequential" (guided) or "annealing".
    rtol
        0.01 asks for an answer within about 1%, 19 times in 20: it is the half-width of the 95%
        interval of the log value. The default is 0.001 up to 20 constraints and 0.01 beyond.
        Up to 5 dimensions quadrature goes far beyond the default, but stops sooner for an `rtol`
        that is given. In more, it stops once its bound on the error is within ``rtol / 2``.

    Examples
    --------
    >>> round(box_probability(upper=[0, 0], cov=[[1, 0.5], [0.5, 1]]).value, 12)
    0.333333333333
    """
    axes, given = matched(
        lower=lower,
        upper=upper,
        mean=mean,
        cov=cov,
        precision=precision,
        A=A,
        df=df,
        noncentrality=noncentrality,
    )
    lower, upper, mean, cov, precision, A, df, noncentrality = given
    check_one_spread(cov, precision)
    spread = cov if precision is None else spread_of(precision)
    freedom = degrees_of_freedom(df)
    boxes = Boxes.parse(lower, upper, mean, spread, A, freedom.shape, noncentrality)
    goal = parse_goal(rtol, default_rtol(boxes.size), max_evaluations, rng)
    if rtol is not None:
        goal = goal.with_slack()
    with Call(workers, timeout, progress, executor) as call:
        if not boxes.shape:
            found = probability_of(boxes, freedom, method, goal, call, complement=bool(complement))
            return finish(found)
        records = probabilities(boxes, freedom, method, goal, call, complement=bool(complement))
    return finish_batch(records, boxes.shape, axes.batch_labels(boxes.shape) if axes else ())


def orthant_probability(
    cov: ArrayLike | None = None, *, mean: ArrayLike | None = None, **keywords: Any
) -> Estimate:
    """The probability that every coordinate of a Gaussian vector is at least 0.

    The keywords are those of `box_probability`.

    Examples
    --------
    >>> round(orthant_probability((np.eye(3) + 1) / 2).value, 12)
    0.25
    """
    if cov is None and mean is None and keywords.get("precision") is None:
        raise TypeError("orthant_probability needs cov or precision")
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

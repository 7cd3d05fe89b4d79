"""The mean and the covariance of a Gaussian or Student t that is cut to a box."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._densities.parameter import names_of
from .._gaussian.batches import Boxes
from .._gaussian.box_axes import matched
from .._inputs.arrays import Array, check_dense_size
from .._inputs.freedom import degrees_of_freedom
from .._results.average import Moments, average
from .._results.estimate import member_name, warn
from .._runtime.call import Call
from .._runtime.goal import Rng, seed_from
from .._sampling.averages import CHAINS, Tolerance
from .._sampling.expectation import moments_by_chains, parse_tolerance
from .members import as_target, written_out

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Arrays(NamedTuple):
    """What the core fills, by member."""

    mean: Array
    cov: Array
    mean_stderr: Array
    cov_stderr: Array


def box_moments(
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    A: ArrayLike | None = None,
    df: ArrayLike | None = None,
    atol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Moments:
    """The mean and covariance of a Gaussian or Student t `X`, given ``lower <= A @ X <= upper``.

    Leading axes broadcast into a batch. A covariance is always positive semidefinite.

    Parameters
    ----------
    lower, upper, mean, cov, A, df
        As in `box_probability`. Where `lower` equals `upper`, `X` is conditioned on that value.
    atol
        The wanted half-width of the 95% intervals, in the truncated standard deviations: for a
        covariance, in the product of two. The default is 0.01. A Gaussian with up to 5 limited
        coordinates usually gets six digits or more, by quadrature.

    Examples
    --------
    >>> half = box_moments(lower=[0])
    >>> f"{half.mean:.6f} {half.cov:.6f}"
    '[0.797885] [[0.363380]]'
    """
    axes, given = matched(lower=lower, upper=upper, mean=mean, cov=cov, A=A, df=df)
    lower, upper, mean, cov, A, df = given
    freedom = degrees_of_freedom(df)
    boxes = Boxes.parse(lower, upper, mean, cov, A, freedom.shape)
    shape, dim = boxes.shape, boxes.dim
    check_dense_size((*shape, dim, dim), "the covariance")
    tolerance = parse_tolerance(atol, max_evaluations, in_deviations=True)
    count = math.prod(shape)
    cores = [(dim,), (dim, dim)]
    out = Arrays(*(np.empty((count, *core)) for core in cores * 2))
    dof, shortfalls = np.empty(0), dict[int, str]()
    seed = seed_from(rng)
    with Call(workers, timeout, progress, executor) as call:
        if count:
            goal = _core.Goal(math.inf, max_evaluations and tolerance.max_draws, seed)
            dof, shortfalls = _fill(out, written_out(boxes), freedom, goal, tolerance, seed, call)

    converged = np.ones(count, np.bool_)
    if shortfalls:
        converged[list(shortfalls)] = False
        first = min(shortfalls)
        where = f" in {len(shortfalls)} of {count} rows, first in {member_name(first, shape)}"
        warn(f"the moments are not converged{where if shape else ''}: {shortfalls[first]}")

    means, covs = (
        average(
            value.reshape(shape + core),
            stderr.reshape(shape + core),
            converged.reshape(shape),
            dof.reshape(shape + (1,) * len(core)),
        )
        for value, stderr, core in zip(out[:2], out[2:], cores, strict=True)
    )
    return Moments(means, covs, names_of(axes.coordinates) if axes else None)


def _fill(
    out: Arrays,
    boxes: Boxes,
    df: Array,
    goal: _core.Goal,
    tolerance: Tolerance,
    seed: int,
    call: Call,
) -> tuple[Array, dict[int, str]]:
    """Returns each member's degrees of freedom, and why some are not converged."""
    df = boxes.per_member(df, 0)
    records, declined = _core.box_moments(boxes, df, out, goal, tolerance.atol, call)
    dof, codes = records["dof"], records["shortfall"]
    shortfalls = {
        index: _core.ATOL_SHORTFALLS[codes[index]] for index in (codes >= 0).nonzero()[0].tolist()
    }
    for done, index in enumerate(declined):
        own_seed, share = seed_from([seed, index]), call.shared_by(len(declined) - done)
        with as_target(boxes, df, index) as target:
            found, shortfall = moments_by_chains(
                target.body, target.density, tolerance, own_seed, share
            )
        out.mean[index] = target.restore(found.mean.value)
        rounding = np.spacing(np.abs(target.origin)) * (found.mean.value != 0)
        out.mean_stderr[index] = np.hypot(found.mean.stderr, rounding)
        out.cov[index], out.cov_stderr[index] = found.cov.value, found.cov.stderr
        dof[index] = CHAINS - 1
        shortfalls.pop(index, None)
        if shortfall:
            shortfalls[index] = shortfall
    return dof, shortfalls

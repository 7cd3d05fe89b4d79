"""The mean of a function on a body, and the body's own mean and covariance."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body
from .._bodies.sector import Sector
from .._densities.density import Density
from .._inputs.arrays import Array
from .._results.average import Average, Moments, average
from .._results.estimate import warn
from .._results.samples import Samples
from .._runtime.call import Call, positive_integer
from .._runtime.goal import Rng, positive_tolerance, seed_from
from .averages import CHAINS, DEFAULT_MAX_DRAWS, Tolerance, chain_length, run_chains
from .products import Products
from .sample import check_target, draw
from .summaries import Values

if TYPE_CHECKING:
    from concurrent.futures import Executor

# In standard deviations.
DEFAULT_ATOL = 0.01
# The covariance and its errors then take 3.6 GB.
MAX_MOMENTS_DIM = 15_000


def expectation(
    function: Callable[[Array], ArrayLike],
    body: Body | Sector,
    density: Density | None = None,
    *,
    atol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Average:
    """The mean of `function` under the density, cut to the body; by default uniform.

    Parameters
    ----------
    function
        It takes points of the shape ``(n, ambient_dim)``, all in the body, and returns a number
        or an array for each. It runs on the calling thread. If its largest values do not show
        that it has a variance, the result is not converged.
    atol
        The wanted half-width of each entry's 95% interval; by default 1% of that entry's
        standard deviation.
    max_evaluations
        A limit on the points; 10 million by default. A pilot always runs.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> distance = cm.expectation(lambda x: np.hypot(*x.T), cm.Ball([0, 0]), rng=0)
    >>> f"{distance:.2f}"
    '0.67'
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not a {type(function).__name__}")
    check_target(body, density)
    tolerance = parse_tolerance(atol, max_evaluations, in_deviations=atol is None)
    unit = None
    if atol is not None:
        # The tolerance sets the unit, which is a power of two so that constants stay exact.
        share, exponent = math.frexp(tolerance.atol)
        tolerance, unit = replace(tolerance, atol=2 * share), math.ldexp(0.5, exponent)
    values = Values(function, unit)
    with Call(workers, timeout, progress, executor) as call:
        found = run_chains(rounds(body, density, seed_from(rng), call), values, tolerance, call)
    if found.shortfall:
        warn(f"the expectation is not converged: {found.shortfall}")
    value, stderr = ((values.units * part).reshape(values.shape or ()) for part in found[:2])
    return average(value, stderr, not found.shortfall, CHAINS - 1)


def moments(
    body: Body | Sector,
    density: Density | None = None,
    *,
    atol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Moments:
    """The mean and the covariance of the density, cut to the body; by default the body's own.

    Parameters
    ----------
    atol
        The wanted half-width of the 95% intervals, in standard deviations: for a covariance, in
        the product of two. The default is 0.01.
    max_evaluations
        A limit on the points; 10 million by default. A pilot always runs.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> triangle = cm.Polytope([[1, 1]], [3], lower=0)
    >>> cm.moments(triangle, rng=0).mean.value.round(1).tolist()
    [1.0, 1.0]
    """
    check_target(body, density)
    tolerance = parse_tolerance(atol, max_evaluations, in_deviations=True)
    with Call(workers, timeout, progress, executor) as call:
        found, shortfall = moments_by_chains(body, density, tolerance, seed_from(rng), call)
    if shortfall:
        warn(f"the moments are not converged: {shortfall}")
    return found


def moments_by_chains(
    body: Body | Sector, density: Density | None, tolerance: Tolerance, seed: int, call: Call
) -> tuple[Moments, str | None]:
    """With the reason why they are not converged, if there is one."""
    if (dim := body.ambient_dim) > MAX_MOMENTS_DIM:
        raise ValueError(
            f"a covariance of {dim:,} coordinates is beyond the limit of {MAX_MOMENTS_DIM:,}; "
            "use expectation for the entries that you need"
        )
    products = Products(dim)
    found = run_chains(rounds(body, density, seed, call), products, tolerance, call)
    mean, cov = products.moments(found.values, found.stderrs)
    return Moments(
        Average(*mean, not found.shortfall, CHAINS - 1),
        Average(*cov, not found.shortfall, CHAINS - 1),
        body.names,
    ), found.shortfall


def parse_tolerance(atol: float | None, max_draws: int | None, *, in_deviations: bool) -> Tolerance:
    """From a public function's keywords."""
    most = (
        DEFAULT_MAX_DRAWS if max_draws is None else positive_integer(max_draws, "max_evaluations")
    )
    return Tolerance(positive_tolerance(atol, "atol", DEFAULT_ATOL), in_deviations, most)


def rounds(
    body: Body | Sector, density: Density | None, seed: int, call: Call
) -> Callable[[], Samples]:
    """What makes each round of chains."""
    seeds = np.random.default_rng(seed)
    count = CHAINS * chain_length(body.ambient_dim)
    return lambda: draw(body, count, density, "auto", CHAINS, None, seed_from(seeds), call)

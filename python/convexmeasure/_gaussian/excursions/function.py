"""The excursion function of a Gaussian field."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ..._densities.elliptical import Gaussian
from ..._densities.precision import Precision
from ..._inputs.arrays import Array
from ..._inputs.labels import Axis
from ..._results.estimate import warn
from ..._results.excursions import Excursions
from ..._runtime.call import Call
from ..._runtime.goal import Rng, one_of, positive_tolerance, seed_from
from .counts import Counts
from .draws import DenseField, SparseField

if TYPE_CHECKING:
    from concurrent.futures import Executor

DEFAULT_ATOL = 0.005
# Finer tolerances would take more than a billion draws.
MIN_ATOL = 2e-5


def excursions(
    gaussian: Gaussian,
    level: ArrayLike,
    *,
    side: str = "above",
    atol: float | None = None,
    rng: Rng = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Excursions:
    """The excursion function of Bolin and Lindgren (2015), from which sets of sites follow.

    Sites are ranked by their own chance of exceeding the level. The function at a site is the
    chance that it and all before it do so together.

    Parameters
    ----------
    gaussian
        The field, with a covariance or a precision. A sparse precision stays sparse.
    level
        One for all sites, or one for each.
    side
        "above" or "below".
    atol
        The half-width of the 95% interval of each value of the function; 0.005 by default.

    Examples
    --------
    >>> found = excursions(Gaussian([4.0, 0.0, 3.0]), 0.0, rng=0)
    >>> found.set(0.95).tolist()
    [True, False, True]
    """
    from scipy.special import ndtr

    if not isinstance(gaussian, Gaussian):
        raise TypeError(f"gaussian must be a Gaussian, not a {type(gaussian).__name__}")
    one_of(side, "side", ("above", "below"))
    atol = positive_tolerance(atol, "atol", DEFAULT_ATOL)
    if atol < MIN_ATOL:
        raise ValueError(f"atol must be at least {MIN_ATOL}, not {atol}")
    sites = Axis(gaussian.names, "the Gaussian")
    level = sites.vector(level, "level", infinite=True)
    dim = gaussian._dim() or level.size
    if level.shape not in ((), (dim,)):
        raise ValueError(f"level has shape {level.shape}, but there are {dim} sites")
    mean, spread = gaussian._fitted(dim, None)
    # The field less its mean is symmetric, so a site fails where that is at most its threshold.
    thresholds = level - mean if side == "above" else mean - level
    seed = seed_from(rng)
    with Call(workers, timeout, progress, executor) as call:
        is_sparse = isinstance(spread, Precision)
        field = SparseField(spread, call) if is_sparse else DenseField(spread, dim, call)
        scores = _scores(thresholds, field.deviations)
        order = np.argsort(scores, kind="stable")
        ranked = thresholds[order]
        counts = Counts(ndtr(scores[order]), ndtr(-scores[order]), atol)
        counts.simulate(lambda ranks: field.simulator(order[ranks], ranked[ranks]), seed, call)
    if not (converged := not counts.pairs_wanted()):
        warn("the excursion function is not converged: the timeout came before atol was reached")
    function, stderr = (by_rank[np.argsort(order)] for by_rank in counts.estimates())
    return Excursions(function, stderr, ndtr(-scores), converged, sites.names)


def _scores(thresholds: Array, deviations: Array) -> Array:
    """In deviations. A constant that equals its level does not exceed it."""
    certain = np.where(thresholds < 0, -np.inf, np.inf)
    return np.divide(thresholds, deviations, out=certain, where=deviations > 0)

"""Square roots of covariances in which one coordinate copies another, exactly or nearly.

Whether a coordinate beats its copy depends on the direction of their difference, however small it
is. So a difference must be zero where it is rounding error, and kept where it is not.
"""

from __future__ import annotations

import numpy as np

from . import _core
from ._arrays import Array
from ._call import Call

# Entries that differ by this share of their scale differ by rounding alone.
ROUNDING = 16 * np.finfo(float).eps
# Two coordinates are close if the variance of their difference is below this share of their own.
CLOSE = 1e-10


def roots_with_copies(covs: Array, call: Call) -> Array:
    """A square root of each matrix, padded with zeros, in which copies have equal rows."""
    roots = np.zeros_like(covs)
    halves = covs.diagonal(axis1=1, axis2=2) / 2
    with np.errstate(under="ignore"):
        close = covs >= (1 - CLOSE) * (halves[:, :, None] + halves[:, None, :])
    has_pairs = (close.sum(axis=(1, 2)) > covs.shape[-1]).tolist()
    for index, cov in enumerate(covs):
        root = _core.covariance_root(cov, call.settings())
        roots[index, :, : root.shape[1]] = root
        if has_pairs[index]:
            originals = _originals(cov, close[index])
            _add_remainder(roots[index], root.shape[1], cov, _near_copies(close[index], originals))
            roots[index] = roots[index, originals]
    return roots


def _originals(cov: Array, close: Array) -> list[int]:
    """For each coordinate, the first whose covariances are all the same up to rounding."""
    deviations, originals = np.sqrt(cov.diagonal()), list(range(len(cov)))
    for copy, earlier in np.argwhere(np.tril(close, -1)).tolist():
        if originals[copy] == copy and originals[earlier] == earlier:
            noise = ROUNDING * deviations[earlier] * deviations
            if (np.abs(cov[copy] - cov[earlier]) <= noise).all():
                originals[copy] = earlier
    return originals


def _near_copies(close: Array, originals: list[int]) -> list[int]:
    """The coordinates that are close to another but copy none."""
    distinct = np.unique(originals)
    return list(distinct[close[np.ix_(distinct, distinct)].sum(axis=1) > 1])


def _add_remainder(root: Array, rank: int, cov: Array, rows: list[int]) -> None:
    """Give those rows back the variance that fell below the root's cutoff for its rank."""
    deviations = np.sqrt(cov.diagonal()[rows])
    scales = np.where(deviations > 0, deviations, 1.0)[:, None]
    units = root[rows] / scales
    variances, axes = np.linalg.eigh(cov[np.ix_(rows, rows)] / scales / scales.T - units @ units.T)
    kept = np.flatnonzero(variances > ROUNDING / 2)[::-1][: len(root) - rank]
    root[rows, rank : rank + len(kept)] = scales * axes[:, kept] * np.sqrt(variances[kept])

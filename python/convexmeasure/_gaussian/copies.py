"""Square roots of covariances in which one coordinate copies another, exactly or nearly.

Whether a coordinate beats its copy depends on the direction of their difference, however small it
is. So a difference must be zero where it is rounding error, and kept where it is not.
"""

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs.arrays import Array
from .._runtime.call import Call

# Entries that differ by this share of their scale differ by rounding alone.
ROUNDING = 16 * np.finfo(float).eps
# Two coordinates are close if the variance of their difference is below this share of their own.
CLOSE = 1e-4
# So few coordinates may get quadrature, whose bound would show the four digits lost at that share.
FEW, CLOSE_AMONG_FEW = 20, 0.05


def roots_of_differences(covs: Array, call: Call) -> Array:
    """For each matrix, a square root less some common row. Copies get equal rows."""
    roots = np.zeros_like(covs)
    for index, cov in enumerate(covs):
        root = _core.covariance_root(cov, call)
        roots[index, :, : root.shape[1]] = root
    with np.errstate(under="ignore"):
        halves = covs.diagonal(axis1=1, axis2=2) / 2
        share = CLOSE_AMONG_FEW if covs.shape[-1] <= FEW else CLOSE
        close = covs >= (1 - share) * (halves[:, :, None] + halves[:, None, :])
        if (paired := close.sum(axis=(1, 2)) > covs.shape[-1]).any():
            halved = covs[paired] / 2
            roots[paired] = _refined(roots[paired], halved + halved.swapaxes(1, 2), close[paired])
    return roots


def _refined(roots: Array, covs: Array, close: NDArray[np.bool_]) -> Array:
    """Better rows than the roots', from the steps between close coordinates."""
    members = np.arange(len(covs))[:, None]
    own = np.arange(covs.shape[-1])
    variances = covs.diagonal(axis1=1, axis2=2)[:, :, None]
    deviations = np.sqrt(np.abs(variances))
    # The variances of the differences from earlier coordinates. Close numbers subtract exactly.
    excess = variances - np.where(close, covs, variances)
    distances = np.where(close & (own < own[:, None]), excess + excess.swapaxes(1, 2), np.inf)
    originals = _originals(covs, deviations, distances <= ROUNDING * variances)
    is_distinct = (originals == own)[:, :, None]
    # A coordinate's parent is the nearest of the earlier close ones, or what that one copies.
    parents = originals[members, distances.argmin(axis=2)]
    has_parent = distances.min(axis=2, keepdims=True) < np.inf
    scales = np.where(deviations > 0, deviations, 1.0)

    def steps(rows: Array) -> Array:
        return np.where(is_distinct, rows - has_parent * rows[members, parents], 0.0)

    target = steps(steps(covs).swapaxes(1, 2)) / scales / scales.swapaxes(1, 2)

    def error(rows: Array) -> Array:
        return np.asarray(np.abs(rows @ rows.swapaxes(1, 2) - target).max(axis=(1, 2)))

    fine = _pivoted_roots(target)
    # A matrix with larger errors, as of single precision, has no such fine steps to find.
    is_better = error(fine) <= error(steps(roots) / scales) + ROUNDING
    rows = fine * scales
    # Without the first row, those close to it are small and keep their digits in the sums.
    rows -= ~has_parent * rows[:, :1]
    for child in own[1:]:
        rows[:, child] += has_parent[:, child] * rows[members[:, 0], parents[:, child]]
    return np.where(is_better[:, None, None], rows, roots)[members, originals]


def _originals(covs: Array, deviations: Array, may_copy: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each coordinate, the first that rounding alone could have set apart from it."""
    own = np.arange(covs.shape[-1])
    originals = np.tile(own, (len(covs), 1))
    for earlier in own[may_copy.any(axis=(0, 1))]:
        is_free = originals == own
        if (candidates := may_copy[:, :, earlier] & is_free & is_free[:, [earlier]]).any():
            noise = ROUNDING * deviations[:, [earlier]] * deviations.swapaxes(1, 2)
            agrees = (np.abs(covs - covs[:, [earlier]]) <= noise).all(axis=2)
            originals[candidates & agrees] = earlier
    return originals


def _pivoted_roots(matrices: Array) -> Array:
    """Cholesky factors that stop where the variance left is rounding error.

    LAPACK takes one matrix at a time, which is slow for a batch of small ones.
    """
    roots = np.zeros_like(matrices)
    members = np.arange(len(matrices))
    left = matrices.diagonal(axis1=1, axis2=2).copy()
    for column in range(matrices.shape[-1]):
        pivots = left.argmax(axis=1)
        variances = left[members, pivots, None]
        if not (variances > ROUNDING / 2).any():
            break
        deviations = np.sqrt(np.where(variances > ROUNDING / 2, variances, np.inf))
        earlier = roots[:, :, :column]
        rest = matrices[members, pivots] - np.matvec(earlier, earlier[members, pivots])
        roots[:, :, column] = np.where(left > -np.inf, rest / deviations, 0.0)
        left -= roots[:, :, column] ** 2
        # Marks the coordinate as done.
        left[members, pivots] = -np.inf
    return roots

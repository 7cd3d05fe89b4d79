"""Functions of the point among whose combinations a walk's slowest mode is sought."""

import numpy as np

from .._inputs.arrays import Array
from .._results.diagnostics import varies

# Combinations with less than this share of the greatest variance are constant but for rounding.
MIN_VARIANCE = 1e-10
# There is a ramp for each dimension and this many more, up to the limit. With that, 295 of 300
# random cut boxes have a combination within 1.5% of their relaxation time; with no ramp, 194.
EXTRA_RAMPS, MAX_RAMPS = 12, 64
# Whitened points count as one within this squared distance.
APART = 1e-6
# Rounds of the iteration that turns a ramp toward its corner.
TURNS = 3


class Features:
    """Whitened coordinates, and ramps ``max(u @ x, 0)²`` toward the corners of the body.

    A walk lingers in corners and round bends, which linear functions do not tell apart.
    """

    def __init__(self, pilot: Array) -> None:
        self._center = pilot.mean(axis=(0, 1))
        # One draw in four shows the shape as well as all, since neighbours are correlated.
        offsets = (pilot[:, ::4] - self._center).reshape(-1, pilot.shape[-1])
        ranges = np.where(varies(pilot), np.ptp(pilot, axis=(0, 1)), np.inf)
        scaled = offsets / ranges
        self._white = whitening(scaled.T @ scaled / len(scaled)) / ranges[:, None]
        self._corners = _corners(offsets @ self._white)

    def __call__(self, draws: Array) -> Array:
        points = (draws - self._center) @ self._white
        return np.concatenate([points, _ramps(points, self._corners)], axis=-1)


def whitening(covariance: Array) -> Array:
    """Columns that make uncorrelated combinations of variance 1, leaving out constant ones."""
    scales = np.sqrt(np.diagonal(covariance))
    scales[scales == 0] = np.inf
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    kept = variances > MIN_VARIANCE * variances[-1]
    return np.asarray(axes[:, kept] / np.sqrt(variances[kept]) / scales[:, None])


def _corners(points: Array) -> Array:
    """Unit columns toward points that are far from the centre and from each other."""
    squares = np.vecdot(points, points)
    distances = squares
    chosen: list[np.intp] = []
    # A small grid runs out of nodes.
    while len(chosen) < min(points.shape[1] + EXTRA_RAMPS, MAX_RAMPS) and distances.max() > APART:
        chosen.append(farthest := distances.argmax())
        from_farthest = squares - 2 * (points @ points[farthest]) + squares[farthest]
        distances = np.minimum(distances, from_farthest)
    corners = points[chosen].T
    # In many dimensions no draw comes near a corner, but the tail behind it leans that way.
    for _ in range(TURNS):
        corners = points.T @ _ramps(points, corners)
        corners /= np.linalg.norm(corners, axis=0)
    return corners


def _ramps(points: Array, corners: Array) -> Array:
    heights = points @ corners
    np.maximum(heights, 0, out=heights)
    return np.square(heights, out=heights)

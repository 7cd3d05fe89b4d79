"""The vertices of a polytope of few dimensions that is known only by its extreme points.

This is the convex hull method of Lassez and Lassez (1992). The hull of the points so far lies
inside the polytope. The extreme point along a facet's normal either confirms it or is added.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space, solve_triangular
from scipy.spatial import ConvexHull, KDTree, QhullError

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices
from ..shapes import Affine

# The facets of a hull grow with the square of its vertices up to here, and with the cube from 6.
MAX_DIM = 4
MAX_VERTICES = 50_000
# A point is beyond a facet if it is so by this share of the polytope's width.
MIN_GAIN = 1e-10

# From a direction to a point of the polytope that is farthest along it.
type Extreme = Callable[[Array], Array]


class TooManyDimensionsError(ValueError):
    """The polytope has more than `MAX_DIM` dimensions."""


def vertices(extreme: Extreme, noise: Array, call: Call) -> Array:
    """In a polygon they are in order. `noise` bounds the error of each coordinate of a point."""
    # In these units a width is real if it is above 1.
    units = np.where(noise > 0, noise, 1.0)
    points, edges = _spanning(lambda direction: extreme(direction / units) / units, len(units))
    origin = points[0]
    if not len(edges):
        return np.asarray(origin[None] * units)
    # The polytope is round in the coordinates that have those edges as their axes.
    orthogonal, triangle = np.linalg.qr(edges.T)
    duals = solve_triangular(triangle, orthogonal.T)
    into_round = Affine(duals / units, -duals @ origin)
    hull = InnerHull(extreme, into_round, units, points * units)
    found = hull.complete(call) if len(edges) > 1 else hull.points[-2:]
    if len(edges) == len(units):
        return found
    # A solver's errors must not pass for further dimensions.
    edges[:, np.abs(edges).max(axis=0) <= 1] = 0.0
    return np.asarray((origin + into_round(found) @ edges) * units)


def _spanning(extreme: Extreme, dim: int) -> tuple[Array, Array]:
    """Pairs of points and their differences, which span the polytope (Betke and Henk, 1993).

    Each pair is extreme along a direction across all the earlier differences.
    """
    points: list[Array] = []
    edges: list[Array] = []
    left = np.eye(dim)
    while len(left):
        low, high = extreme(-left[0]), extreme(left[0])
        if left[0] @ (high - low) <= np.abs(left[0]).sum():
            left = left[1:]
            continue
        if len(edges) == MAX_DIM:
            raise TooManyDimensionsError
        points += [low, high]
        edges.append(high - low)
        left = null_space((left @ edges[-1])[None]).T @ left
    return np.array(points or [low]), np.array(edges)


class InnerHull:
    """Points of the polytope, each with the supporting planes that it is known to lie on."""

    def __init__(self, extreme: Extreme, into_round: Affine, noise: Array, points: Array) -> None:
        self._extreme = extreme
        self._into_round = into_round
        self._noise = noise
        self.points = points
        self._round = into_round(points)
        self._planes: list[set[int]] = [set() for _ in points]
        self._programs = 0

    def complete(self, call: Call) -> Array:
        """Add points until every simplex of the boundary lies on a supporting plane."""
        while True:
            known = len(self.points)
            if known > MAX_VERTICES:
                raise ValueError(
                    f"the projection has over {MAX_VERTICES:,} vertices; project onto fewer "
                    "dimensions, or take those columns of a sample"
                )
            # Many points share a facet, and joggling copes with that at any precision.
            hull = ConvexHull(self._round, qhull_options="QJ")
            # The leaves of a tree put like normals together, which suits a warm-started solver.
            for facet in KDTree(hull.equations[:, :-1], leafsize=1).indices:
                call.report(f"projection (vertices: {len(self.points)})")
                self._try(hull.simplices[facet], hull.equations[facet, :-1], known)
            if len(self.points) == known:
                return self.points[self._corners(hull.vertices)]

    def _try(self, simplex: Indices, normal: Array, known: int) -> None:
        """Confirm a facet of the hull of the first `known` points, or find a point beyond it."""
        if set.intersection(*(self._planes[corner] for corner in simplex)):
            return
        direction = normal @ self._into_round.matrix
        slack = max(MIN_GAIN, float(np.abs(direction) @ self._noise))
        limit = (self._round[simplex] @ normal).max() + slack
        if (self._round[known:] @ normal > limit).any():
            return
        point = self._extreme(direction)
        self._programs += 1
        image = self._into_round(point)
        heights = self._round @ normal
        # Joggling may leave a known point just beyond the facet, and it must not come again.
        if image @ normal > max(limit, heights.max() + slack / 2):
            self.points = np.vstack([self.points, point])
            self._round = np.vstack([self._round, image])
            self._planes.append({self._programs})
        else:
            for index in {*simplex, *np.flatnonzero(heights >= image @ normal - slack)}:
                self._planes[index].add(self._programs)

    def _corners(self, candidates: Indices) -> Indices:
        """Without the points that only joggling has made vertices."""
        # In the plane, merging edges that are in line up to rounding is safe.
        options = f"C-{MIN_GAIN / 100}" if self._round.shape[1] == 2 else None
        try:
            return np.asarray(ConvexHull(self._round, qhull_options=options).vertices)
        except QhullError:
            return candidates

"""Facets by Qhull, in runs that are sure to be short: it cannot be interrupted."""

import bisect
import math

import numpy as np

from .._inputs.arrays import Array
from .._runtime.call import Call
from .constraints import TOLERANCE, Indices
from .shapes import Facets

# Qhull makes about this many facets in half a second, in up to `CHEAP_DIM` dimensions.
MAX_FACETS = 60_000
CHEAP_DIM = 9
# Sorting this many coordinates among the facets takes about as long.
MAX_COORDINATES = 2_000_000


def facet_limit(dim: int) -> int:
    """The most facets to list. Beyond `CHEAP_DIM`, one costs in proportion to `dim²`."""
    return MAX_FACETS * CHEAP_DIM**2 // max(dim, CHEAP_DIM) ** 2


def max_facets(vertices: int, dim: int) -> int:
    """McMullen's upper bound, for more vertices than dimensions."""
    half, other = dim // 2, (dim - 1) // 2
    return math.comb(vertices - other - 1, half) + math.comb(vertices - half - 1, other)


def _triangulate(points: Array, limit: int, call: Call) -> Indices | None:
    """The simplices of the hull's boundary; None once Qhull has made more than `limit` of them.

    A hull that is small even at worst is made whatever the limit. Others are made again and again,
    stopping at more vertices each time, as many as the facets so far show to be affordable.
    """
    count, dim = points.shape
    limit = min(limit, facet_limit(dim))
    is_small = dim <= CHEAP_DIM and max_facets(count, dim) <= MAX_FACETS
    if not is_small and (limit <= dim or points.size > MAX_COORDINATES):
        return None
    from scipy.spatial import ConvexHull

    # Joggling gives a triangulation with no overlaps, and never merges facets, which can be slow.
    if is_small:
        return np.asarray(ConvexHull(points, qhull_options="QJ").simplices)
    vertices = dim + 1
    facets = dim + 1
    while facets <= limit:
        call.check()
        # Facets are taken to grow at the rate of the upper bound, up to twice the limit.
        allowed = max_facets(vertices, dim) * 2 * limit // facets
        more = range(vertices + 1, count + 1)
        vertices += max(bisect.bisect(more, allowed, key=lambda n: max_facets(n, dim)), 1)
        # TAn stops Qhull when it has n vertices besides those of its first simplex.
        hull = ConvexHull(points, qhull_options=f"QJ TA{vertices - dim - 1}")
        if len(hull.vertices) < vertices or vertices >= count:
            return np.asarray(hull.simplices)
        facets = len(hull.simplices)
    return None


def hull_log_volume(points: Array, limit: int, call: Call) -> float | None:
    """Of round points whose hull holds the origin; None if it has too many facets."""
    dim = points.shape[1]
    if dim == 1:
        return math.log(np.ptp(points))
    if (simplices := _triangulate(points, limit, call)) is None:
        return None
    return math.log(np.abs(np.linalg.det(points[simplices])).sum()) - math.lgamma(dim + 1)


def hull_facets(points: Array, limit: int, call: Call) -> Facets | None:
    """Of the hull of round points, with unit normals; None if it has too many facets."""
    if points.shape[1] == 1:
        return Facets(np.array([[1.0], [-1.0]]), np.array([points.max(), -points.min()]))
    if _triangulate(points, limit, call) is None:
        return None
    from scipy.spatial import ConvexHull, QhullError

    call.check()
    try:
        planes = np.unique(ConvexHull(points).equations, axis=0)
    except QhullError:
        return None
    return Facets(planes[:, :-1], -planes[:, -1])


def cone_facets(generators: Array) -> Array:
    """The inward normals of the cone that round, full-rank rows span."""
    count, dim = generators.shape
    if count == dim:
        return np.asarray(np.linalg.inv(generators).T, dtype=np.float64)
    units = generators / np.linalg.norm(generators, axis=1, keepdims=True)
    facets = hull_facets(np.vstack([np.zeros(dim), units]), facet_limit(dim), Call())
    if facets is None:
        raise ValueError(
            f"the facets of a cone of {count} generators in {dim} dimensions are too many to list; "
            "give its normals instead"
        )
    normals, distances = facets
    return np.asarray(-normals[np.abs(distances) < TOLERANCE])

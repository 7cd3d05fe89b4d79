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
# Up to this dimension there are under two facets a point, and an estimate never beats Qhull.
LINEAR_DIM = 3
# If all of these points are vertices, Qhull then takes about two seconds.
MAX_LINEAR_POINTS = 250_000
# An estimate's programs grow with the points, so this many facets for each cost little beside it.
FACETS_PER_POINT = 8
# Fewer points than this are not worth a run of Qhull to thin them out.
MIN_THINNED = 4096
# A trial on one point in this many shows whether most are interior.
TRIAL_STRIDE = 17
# With a larger share of vertices, thinning and then measuring takes longer than measuring alone.
MAX_VERTEX_SHARE = 1 / 8


def facet_limit(dim: int) -> int:
    """The most facets to list. Beyond `CHEAP_DIM`, one costs in proportion to `dim²`."""
    return MAX_FACETS * CHEAP_DIM**2 // max(dim, CHEAP_DIM) ** 2


def max_facets(vertices: int, dim: int) -> int:
    """McMullen's upper bound, for more vertices than dimensions."""
    half, other = dim // 2, (dim - 1) // 2
    return math.comb(vertices - other - 1, half) + math.comb(vertices - half - 1, other)


def without_interior(points: Array) -> Array:
    """Round points with the same hull: a large cloud in few dimensions loses its interior."""
    count, dim = points.shape
    if count < MIN_THINNED or dim > LINEAR_DIM:
        return points
    if dim == 1:
        return points[[points.argmin(), points.argmax()]]
    from scipy.spatial import ConvexHull, QhullError

    try:
        trial = points[::TRIAL_STRIDE]
        if len(ConvexHull(trial, qhull_options="QJ").vertices) > MAX_VERTEX_SHARE * len(trial):
            return points
        # Joggling can hide a vertex, so the points within 1e-9 of a facet stay too. In the plane
        # it is not needed, since edges merge quickly.
        hull = ConvexHull(points, qhull_options="Qc" if dim == 2 else "QJ Qc U1e-9")
    except QhullError:
        return points
    return points.take(np.union1d(hull.simplices, hull.coplanar[:, 0]), axis=0)


def _is_small(count: int, dim: int) -> bool:
    """Whether Qhull is quick on that many points, however they lie."""
    return dim <= CHEAP_DIM and max_facets(count, dim) <= MAX_FACETS


def _joggled_simplices(points: Array) -> Indices:
    """Joggling gives a triangulation with no overlaps, and never merges facets, which is slow."""
    from scipy.spatial import ConvexHull

    return np.asarray(ConvexHull(points, qhull_options="QJ").simplices)


def _triangulate(points: Array, limit: int, call: Call) -> Indices | None:
    """The simplices of the hull's boundary; None once Qhull has made more than `limit` of them.

    The hull is made again and again, stopping at more vertices each time, as many as the facets so
    far show to be affordable.
    """
    count, dim = points.shape
    limit = min(limit, facet_limit(dim))
    if limit <= dim or points.size > MAX_COORDINATES:
        return None
    from scipy.spatial import ConvexHull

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
    count, dim = points.shape
    if dim == 1:
        return math.log(np.ptp(points))
    simplices: Indices | None
    if _is_small(count, dim) or (dim <= LINEAR_DIM and count <= MAX_LINEAR_POINTS):
        simplices = _joggled_simplices(points)
    elif (simplices := _triangulate(points, max(limit, FACETS_PER_POINT * count), call)) is None:
        return None
    return math.log(np.abs(np.linalg.det(points[simplices])).sum()) - math.lgamma(dim + 1)


def hull_facets(points: Array, limit: int, call: Call) -> Facets | None:
    """Of the hull of round points, with unit normals; None if it has too many facets."""
    if points.shape[1] == 1:
        return Facets(np.array([[1.0], [-1.0]]), np.array([points.max(), -points.min()]))
    if not _is_small(*points.shape) and _triangulate(points, limit, call) is None:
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

"""The vertices of a polytope's image, from linear programs that each start where the last ended."""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from ..._errors import UnboundedBodyError
from ..._inputs.arrays import Array
from ..._inputs.labels import Labels, label_of
from ..._runtime.call import Call
from ..form import Form, half_spaces, unconstrained
from ..geometry import Geometry
from ..highs import SHARPENING, Threads, UnsolvedError
from ..image import CANCELLED
from ..linear.coupling import couple
from ..linear.lifting import lifted
from ..linear.ranges import ORIGIN_ZOOM
from ..linear.region import Region
from ..linear.simplex import SOLVER_NOISE, Simplex, in_fitting_units
from ..shapes import Facets, Intersection, widths
from .lassez import vertices

# What the presolve and a few products leave of a sum that should be 0, as a share of its terms.
ROUNDING = 1e-13


def unbounded_error(names: Labels | None, coordinate: int, sign: float) -> UnboundedBodyError:
    """For an image with no end along that axis."""
    side = "upper" if sign > 0 else "lower"
    return UnboundedBodyError(
        f"the projection is unbounded: its coordinate {label_of(names, coordinate)} has no {side} "
        "limit; intersect the body with a Box first"
    )


def located_vertices(
    geometry: Geometry, matrix: csr_array, names: Labels | None, call: Call
) -> Array:
    """From the presolved body, which is round and has no equalities left."""
    frame, shift = geometry.output
    center = matrix @ shift
    sizes = abs(matrix) @ widths(frame) if geometry.dim else np.zeros(len(center))
    slopes = matrix @ frame
    slopes[np.abs(slopes) <= CANCELLED * sizes[:, None]] = 0.0
    if not slopes.any():
        return np.asarray(center[None])
    shape = geometry.shape
    last = shape.shapes[-1] if isinstance(shape, Intersection) else shape
    rows = unconstrained(geometry.dim)
    if isinstance(last, Facets):
        # A facet that is far away in these coordinates has a tiny normal.
        lengths = widths(last.A)
        kept = lengths > 0
        rows = half_spaces(last.A[kept] / lengths[kept, None], last.b[kept] / lengths[kept])
    region = lifted(Form(rows, geometry.parts))
    slopes = np.pad(slopes, [(0, 0), (0, len(region.lower) - geometry.dim)])
    noise = 100 * ROUNDING * sizes
    try:
        return np.asarray(center + _solve(region, slopes, noise, names, call))
    except UnsolvedError:
        return np.asarray(center + region_vertices(region, csr_array(slopes), names, call))


def region_vertices(given: Region, matrix: csr_array, names: Labels | None, call: Call) -> Array:
    """From the rows as they are, however large and sparse. The map acts on the first variables."""
    region, leaders, factors = couple(given, call)
    live = np.flatnonzero(factors[: matrix.shape[1]])
    shape = (matrix.shape[1], len(region.lower))
    substitution = csr_array((factors[live], (live, leaders[live])), shape=shape)
    slopes = (matrix @ substitution).toarray()
    slopes[np.abs(slopes) <= CANCELLED * (abs(matrix) @ abs(substitution)).toarray()] = 0.0
    if not len(region.lower):
        return np.zeros((1, matrix.shape[0]))
    return _in_units(region, slopes, names, call, may_move=True)


def _in_units(
    region: Region, slopes: Array, names: Labels | None, call: Call, *, may_move: bool
) -> Array:
    def solve(scaled: Region, units: Array) -> Array:
        own = slopes * units
        with Threads(1, call) as threads:
            first = Simplex(scaled, threads.stop)
            (vertex,) = threads.run([first.find_point])
            if is_far := may_move and scaled.is_far(vertex):
                (refined,) = threads.run([partial(first.refine, vertex, ORIGIN_ZOOM)])
                vertex = vertex if refined is None else refined
        if is_far:
            # Magnified, rows that agree only up to rounding may leave no point at all.
            with suppress(ValueError):
                near = _in_units(scaled.moved_to(vertex), own, names, call, may_move=False)
                return np.asarray(own @ vertex + near)
        noise = np.abs(own) @ (SOLVER_NOISE + ROUNDING * np.abs(vertex))
        return _solve(scaled, own, noise, names, call)

    return in_fitting_units(region, solve, call)


def _solve(region: Region, slopes: Array, noise: Array, names: Labels | None, call: Call) -> Array:
    columns = np.flatnonzero(slopes.any(axis=0))
    slopes = slopes[:, columns]

    def farthest(direction: Array) -> Array | None:
        costs = -direction @ slopes
        costs[np.abs(costs) <= CANCELLED * (np.abs(direction) @ np.abs(slopes))] = 0.0
        if costs.any():
            costs /= np.abs(costs).max()
        # Sharper costs resolve a smaller slope, but rounding may then pass for one.
        with suppress(UnsolvedError):
            if (point := simplex.minimize(columns, SHARPENING * costs)) is not None:
                return point
        return simplex.minimize(columns, costs)

    def extreme(direction: Array) -> Array:
        if (point := farthest(direction)) is not None:
            return np.asarray(slopes @ point[columns])
        for coordinate, sign in np.ndindex(len(slopes), 2):
            side = 1.0 - 2 * sign
            if farthest(side * (np.arange(len(slopes)) == coordinate)) is None:
                raise unbounded_error(names, coordinate, side)
        raise UnsolvedError

    with Threads(1, call) as threads:
        simplex = Simplex(region, threads.stop)
        threads.run([simplex.find_point])
        return threads.run([partial(vertices, extreme, noise, call)])[0]

"""The optimum of one linear program, to rounding error."""

import math

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..highs import MAX_COST, SHARPENING, Threads, UnsolvedError
from ..image import CANCELLED
from .region import Region
from .simplex import Simplex, in_fitting_units

# Each refinement magnifies the errors by one of these, until the data's own rounding shows.
ZOOMS = (1.0, 2.0**10, 2.0**20)
# The solver's tolerance at the last of those. As a limit, noise about 0 would be taken as real.
RESOLUTION = 1e-9 / ZOOMS[-1]


def least_value(region: Region, costs: Array, call: Call) -> float:
    """Of `costs @ x`; minus infinity if there is none. Raises `EmptyBodyError`.

    A value that is off by a solver's tolerance would cut out nothing, or a sliver, in place of the
    optimal face.
    """
    region.require_ordered()

    def solve(scaled: Region, units: Array) -> float:
        with Threads(1, call) as threads:
            simplex = Simplex(scaled, threads.stop)
            (point,) = threads.run([lambda: _optimal_vertex(simplex, costs * units)])
        if point is None:
            return -math.inf
        terms = costs * units * np.where(np.abs(point) < RESOLUTION, 0.0, point)
        value = math.fsum(terms)
        return value if abs(value) > CANCELLED * np.abs(terms).sum() else 0.0

    return in_fitting_units(region, solve, call)


def _optimal_vertex(simplex: Simplex, costs: Array) -> Array | None:
    start = simplex.find_point()
    if not len(columns := np.flatnonzero(costs)):
        return start
    costs = costs[columns] / np.abs(costs).max()
    if (point := simplex.minimize(columns, costs)) is None:
        return None
    for factor in (SHARPENING, MAX_COST):
        try:
            sharper = simplex.minimize(columns, factor * costs)
        except UnsolvedError:
            sharper = None
        if sharper is None:
            # Rounding has passed for a slope, so the last costs are put back.
            simplex.minimize(columns, factor / SHARPENING * costs)
            break
        point = sharper
    for zoom in ZOOMS:
        if (refined := simplex.refine(point, zoom)) is None:
            break
        point = refined
    return point

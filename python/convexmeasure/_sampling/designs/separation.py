"""Keeps the points of a design apart from each other, and from those that it has to avoid."""

import numpy as np
from scipy.spatial import KDTree

from ..._inputs.arrays import Array

# While points move a little, only this many neighbours of each can come too close.
NEIGHBORS = 12


def gaps(points: Array, fixed: Array) -> Array:
    """Each point's distance from the nearest other one, fixed or not; infinite if it is alone."""
    return np.asarray(KDTree(np.vstack([points, fixed])).query(points, k=2)[0][:, 1])


class Springs:
    """Between each point and its neighbours. They push while they are shorter than `gap`."""

    def __init__(self, points: Array, fixed: Array, gap: float) -> None:
        sites = np.vstack([points, fixed])
        count = min(NEIGHBORS + 1, len(sites))
        neighbors = KDTree(sites).query(points, k=count)[1].ravel()
        own = np.arange(len(points)).repeat(count)
        pairs = np.unique(np.minimum(own, neighbors) * len(sites) + np.maximum(own, neighbors))
        pairs = np.array(np.divmod(pairs, len(sites)))
        self._ends = pairs[:, pairs[0] < pairs[1]]
        self._gap = gap

    def energy(self, sites: Array) -> tuple[float, Array]:
        """The sum of the squares of the relative shortfalls, and its gradient in the sites."""
        gradient = np.zeros(sites.shape)
        first, second = self._ends
        steps = sites[first] - sites[second]
        lengths = np.sqrt(np.einsum("ij,ij->i", steps, steps))
        if not len(short := np.flatnonzero((lengths < self._gap) & (lengths > 0))):
            return 0.0, gradient
        shortfalls = 1 - lengths[short] / self._gap
        forces = (2 * shortfalls / (self._gap * lengths[short]))[:, None] * steps[short]
        np.subtract.at(gradient, first[short], forces)
        np.add.at(gradient, second[short], forces)
        return float(shortfalls @ shortfalls), gradient

    def relaxed(self, sites: Array) -> Array:
        """Each end of a short spring has moved by a third of its shortfall."""
        return np.asarray(sites - self._gap**2 / 6 * self.energy(sites)[1])

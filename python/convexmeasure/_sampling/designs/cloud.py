"""A cloud of points, sorted again and again into the Voronoi cells of moving sites."""

import numpy as np
from scipy.sparse import csc_array
from scipy.spatial import KDTree

from ..._bodies.constraints import Indices
from ..._inputs.arrays import Array

# A block of this many distances stays in the cache.
BLOCK_ENTRIES = 1 << 17
# A tree is faster than a product of matrices from this many sites times `2**dim`.
TREE_SITES = 150
# Up to this many entries, a dense matrix of weights is faster to make than a sparse one.
MAX_DENSE_WEIGHTS = 1 << 14


class Cloud:
    """Points and sites are rows, within a few units of the origin."""

    def __init__(self, points: Array) -> None:
        self.points = points
        self._squares = np.einsum("ij,ij->i", points, points)
        # Single precision is twice as fast, and near ties do not matter.
        self._lifted = np.ones((len(points), points.shape[1] + 1), np.float32)
        self._lifted[:, :-1] = points
        self._places = np.arange(len(points) + 1)

    def nearest(self, sites: Array) -> tuple[Indices, Array]:
        """Each point's nearest site, and its squared distance from that."""
        count, dim = sites.shape
        if count >= TREE_SITES * 2**dim:
            distances, owners = KDTree(sites).query(self.points)
            return owners, distances**2
        terms = np.empty((dim + 1, count), np.float32)
        terms[:-1], terms[-1] = -2 * sites.T, np.einsum("ij,ij->i", sites, sites)
        owners, squares = np.empty(len(self.points), np.intp), self._squares.copy()
        step = max(BLOCK_ENTRIES // count, 64)
        for first in range(0, len(owners), step):
            block = slice(first, first + step)
            # The squared distances, less the point's own square.
            partial = self._lifted[block] @ terms
            owners[block] = own = partial.argmin(axis=1)
            squares[block] += partial.take(self._places[: len(own)] * count + own)
        return owners, np.maximum(squares, np.finfo(float).eps, out=squares)

    def pulls(self, sites: Array, owners: Indices, weights: Array) -> tuple[Array, Array]:
        """For each site, the weighted sum of the steps to its points, and their total weight."""
        shape = len(sites), len(owners)
        if len(sites) * len(owners) <= MAX_DENSE_WEIGHTS:
            members = np.zeros(shape)
            members[owners, self._places[:-1]] = weights
        else:
            members = csc_array((weights, owners, self._places), shape=shape)
        totals = np.bincount(owners, weights, len(sites)).astype(float)
        return members @ self.points - totals[:, None] * sites, totals

"""A body in the coordinates in which a design's distances are measured."""

from dataclasses import replace

import numpy as np

from ..._bodies.constraints import Mask
from ..._bodies.form import Form, with_bounds_as_rows
from ..._bodies.image import product
from ..._bodies.shapes import Facets, widths
from ..._inputs.arrays import Array

# With more entries than this in its rows, a polytope is asked only for membership.
MAX_ROW_ENTRIES = 100_000
# The slacks of one block of points stay in the cache, unless it would have too few points.
BLOCK_ENTRIES, MIN_BLOCK = 1 << 16, 64
# Steps towards the facets that a point is beyond. One is enough on a box.
PROJECTIONS = 3
# Points are kept this far inside the facets, as a share of the centre's distance from them.
MARGIN = 1e-9
# A step that still ends outside is cut back towards a point this far from its start to the centre.
RETREAT = 0.02
# Where only membership is known, a step is halved this many times at most.
HALVINGS = 3


class ScaledBody:
    """Each coordinate has a range of 1, and the axes are an orthonormal basis of the affine hull.

    The origin is the mean of a sample, which is interior.
    """

    def __init__(self, form: Form, sample: Array, ranges: Array, dim: int) -> None:
        self._varying = np.flatnonzero(ranges)
        self._ranges = ranges[self._varying]
        self._origin = sample[0] + (ranges > 0) * (sample - sample[0]).mean(axis=0)
        self._basis = None
        if dim < len(self._varying):
            some = sample[:: max(len(sample) // (2 * dim + 50), 1), self._varying]
            steps = (some[1:] - some[0]) / self._ranges
            self._basis = np.linalg.svd(steps, full_matrices=False)[2][:dim]
        self.dim = len(self._varying) if self._basis is None else len(self._basis)

        given = form.constraints
        # The basis keeps the equalities.
        rest = replace(given, stored_A_eq=np.zeros((0, len(ranges))), b_eq=np.zeros(0))
        self._tested: Form | None = replace(form, constraints=rest)
        self._facets = Facets(np.zeros((0, self.dim)), np.zeros(0))
        if (len(given.b) + 2 * len(ranges)) * len(ranges) <= MAX_ROW_ENTRIES:
            self._facets = self._facets_of(*with_bounds_as_rows(rest))
            self._tested = self._tested if form.parts else None

    def _facets_of(self, lower: Array, rows: Array, upper: Array) -> Facets:
        """With unit normals, and without the rows that are constant or out of reach."""
        values = rows @ self._origin
        scaled = rows[:, self._varying] * self._ranges
        slopes = scaled if self._basis is None else product(scaled, self._basis.T)
        lengths = widths(slopes)
        is_varying = np.tile(lengths > MARGIN * widths(scaled), 2)
        lengths = np.tile(lengths, 2)[is_varying]
        normals = np.vstack([slopes, -slopes])[is_varying] / lengths[:, None]
        with np.errstate(over="ignore"):
            distances = np.r_[upper - values, values - lower][is_varying] / lengths
        is_near = (distances > 0) & (distances < 2 * len(self._varying) ** 0.5)
        return Facets(normals[is_near], distances[is_near] * (1 - MARGIN))

    def to_scaled(self, points: Array) -> Array:
        """A point off the affine hull counts as its nearest point in that."""
        scaled = (points - self._origin)[:, self._varying] / self._ranges
        return np.ascontiguousarray(scaled if self._basis is None else scaled @ self._basis.T)

    def to_body(self, points: Array) -> Array:
        """In the user's coordinates."""
        steps = points if self._basis is None else points @ self._basis
        found = np.tile(self._origin, (len(points), 1))
        found[:, self._varying] += steps * self._ranges
        return found

    def move(self, starts: Array, targets: Array) -> Array:
        """Points of the body near the targets. The starts are in it."""
        ends = targets.copy()
        for block in self._blocks(len(ends)):
            self._bring_within_facets(starts[block], ends[block])
        if self._tested is not None:
            outside = np.arange(len(ends))
            for _ in range(HALVINGS):
                outside = outside[~self._contains(ends[outside])]
                ends[outside] = (ends[outside] + (1 - RETREAT) * starts[outside]) / 2
            ends[outside] = starts[outside]
        return ends

    @property
    def is_listed(self) -> bool:
        """Whether a short list of facets is the whole of it, so that membership is cheap."""
        return self._tested is None

    @property
    def axes(self) -> Array:
        """The user's coordinate axes as rows, projected on the affine hull."""
        return np.eye(self.dim) if self._basis is None else self._basis.T

    def contains(self, points: Array) -> Mask:
        """Whether each point is in the body."""
        normals, distances = self._facets
        inside = np.ones(len(points), bool)
        for block in self._blocks(len(points)):
            inside[block] = (normals @ points[block].T <= distances[:, None]).all(axis=0)
        if self._tested is not None:
            inside[inside] = self._contains(points[inside])
        return inside

    def _contains(self, points: Array) -> Mask:
        assert self._tested is not None
        return self._tested.contains(self.to_body(points))

    def _blocks(self, points: int) -> list[slice]:
        """Of points that are held to the facets together. With no facet there are none."""
        if not (facets := len(self._facets.b)):
            return []
        length = max(BLOCK_ENTRIES // facets, MIN_BLOCK)
        return [slice(first, first + length) for first in range(0, points, length)]

    def _bring_within_facets(self, starts: Array, ends: Array) -> None:
        normals, distances = self._facets
        # Each point is a column here, since NumPy is slow to reduce short rows.
        limits = distances[:, None]
        outside = np.flatnonzero((normals @ ends.T > limits).any(axis=0))
        if not len(outside):
            return
        points = ends[outside].T
        for _ in range(PROJECTIONS):
            # Onto the plane that the broken rows add up to, each weighted by its excess.
            excess = normals @ points
            np.maximum(np.subtract(excess, limits, out=excess), 0.0, out=excess)
            step = normals.T @ excess
            squares = np.einsum("ij,ij->j", step, step) + np.finfo(float).tiny
            points = points - step * (np.einsum("ij,ij->j", excess, excess) / squares)
        anchors = (1 - RETREAT) * starts[outside].T
        slacks = np.maximum(limits - normals @ anchors, np.finfo(float).eps * limits)
        overshoot = (normals @ (points - anchors) / slacks).max(axis=0, initial=1.0)
        ends[outside] = (anchors + (points - anchors) / overshoot).T

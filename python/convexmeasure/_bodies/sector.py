"""Regions of the unit sphere that are cut out by a cone."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis, Dimensions, Labels
from .body import Caching, as_points
from .combinations import as_vectors
from .constraints import tolerance
from .image import CANCELLED, left_inverse
from .least_squares import whitening
from .polytope import Polytope
from .qhull import cone_facets
from .spans import requiring_clear_rank, spanning_rows

# No double has a larger binary exponent, of either sign.
MAX_EXPONENT = 1074


def cone_normals(generators: Array) -> Array:
    """Rows with ``normals @ x >= 0`` exactly on the cone that the generators span."""
    rays = generators[generators.any(axis=1)]
    if not len(rays):
        return np.vstack([np.eye(generators.shape[1]), -np.eye(generators.shape[1])])
    # Lengths are made alike in units that are alike, or else small coordinates would be lost.
    units = np.abs(rays).max(axis=0)
    rays = rays / np.abs(rays / np.where(units > 0, units, 1.0)).max(axis=1, keepdims=True)
    with requiring_clear_rank("generators"):
        inverse, relations = left_inverse(spanning_rows(rays, units).T)
    white = inverse.T @ whitening(rays @ inverse.T)
    normals = cone_facets(rays @ white) @ white.T
    # Rounding error must not pass for a coefficient.
    sizes = np.abs(normals) * units
    normals[sizes < CANCELLED * sizes.max(axis=1, keepdims=True)] = 0.0
    return np.vstack([normals, relations, -relations])


def _rescaled(vectors: Array) -> Array:
    """Exact multiples whose entries lie evenly about 1, so that products stay within range."""
    exponents = np.frexp(vectors)[1]
    present = vectors != 0
    highest = exponents.max(axis=-1, keepdims=True, where=present, initial=-MAX_EXPONENT)
    lowest = exponents.min(axis=-1, keepdims=True, where=present, initial=MAX_EXPONENT)
    return np.asarray(np.ldexp(vectors, -(highest + lowest) // 2))


class Sector(Caching):
    """The unit vectors with ``normals @ x >= 0``.

    A sector is not a body, but `volume` (its surface measure), `fraction` and `sample` take it.

    Examples
    --------
    >>> Sector([[1, 0], [1, 1]]).contains([[5, -1], [-1, 0]]).tolist()
    [True, False]
    """

    normals: Array
    names: Labels | None
    _dimensions: Dimensions | None = None

    def __init__(self, normals: ArrayLike) -> None:
        rows = np.atleast_2d(as_array(normals, "normals"))
        if rows.ndim != 2 or not rows.shape[1]:
            raise ValueError(f"normals must hold one normal a row, but has shape {rows.shape}")
        self._set(normals=rows, _kept={})
        self._named(Axis.of(normals, -1, "normals"))

    @classmethod
    def from_generators(cls, generators: ArrayLike) -> Sector:
        """The unit vectors in the cone that the rows span."""
        sector = cls(cone_normals(as_vectors(generators, "generators")))
        return sector._named(Axis.of(generators, -1, "generators"))

    def _named(self, coordinates: Axis) -> Sector:
        self._set(names=coordinates.names, _dimensions=coordinates.dimensions)
        return self

    @property
    def ambient_dim(self) -> int:
        """The number of coordinates of a point."""
        return int(self.normals.shape[1])

    @property
    def cone(self) -> Polytope:
        """All the non-negative multiples of the sector's vectors."""
        return self._keep("cone", self._make_cone)

    def _make_cone(self) -> Polytope:
        cone = Polytope(-self.normals, np.zeros(len(self.normals)), names=self.names)
        cone._set(_dimensions=self._dimensions)
        return cone

    def contains(self, points: ArrayLike) -> Any:
        """Whether each point's direction is in the sector, up to rounding error."""
        array = as_points(points, self.ambient_dim, self.names, self._dimensions)
        if not np.isfinite(array).all():
            raise ValueError("a point with an infinite coordinate has no direction")
        normals = self._keep("rescaled", lambda: _rescaled(self.normals).T)
        inside = (array @ normals >= -tolerance(np.abs(array) @ np.abs(normals))).all(axis=-1)
        return bool(inside) if array.ndim == 1 else inside

    def __and__(self, other: Sector) -> Sector:
        if not isinstance(other, Sector):
            return NotImplemented
        if other.ambient_dim != self.ambient_dim:
            raise ValueError(
                f"cannot intersect sectors in {self.ambient_dim} and {other.ambient_dim} dimensions"
            )
        coordinates = Axis(self.names, "the first sector", self._dimensions)
        coordinates.join(other._dimensions or {})
        order = coordinates.order(other.names, "the second sector")
        theirs = other.normals if order is None else other.normals[:, order]
        return Sector(np.vstack([self.normals, theirs]))._named(coordinates)

    def __repr__(self) -> str:
        return f"Sector({len(self.normals)} normals, ambient_dim={self.ambient_dim})"

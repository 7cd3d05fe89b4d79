"""Bodies given by points or generators."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.labels import Axis
from .._runtime.call import Call
from .body import Body
from .curved import as_center
from .form import Part
from .least_squares import whitening
from .qhull import without_interior
from .shapes import Affine, Segments, Vertices
from .sizes import check_size
from .spans import Spanned, in_span

if TYPE_CHECKING:
    from .projection.onto import Onto


def as_vectors(value: ArrayLike, name: str) -> Array:
    """A checked matrix with at least one row and one column."""
    if is_sparse(value):
        check_size(max(np.shape(value)), np.shape(value)[-1])
    vectors = as_array(value, name, 2)
    if not vectors.size:
        raise ValueError(
            f"{name} must have at least one row and one column, not shape {vectors.shape}"
        )
    check_size(max(vectors.shape), vectors.shape[1])
    return vectors


# Points whose range is below this share of their centre would lose their shape in its digits.
MIN_RANGE = 1e-8


class Hull(Body, spanned_as=Vertices):
    """The convex hull of `points`, one a row. Repeated and interior points do no harm."""

    points: Array

    def __init__(self, points: ArrayLike) -> None:
        def part(coordinates: Array) -> Part:
            coordinates = without_interior(coordinates)
            into = _core.enclosing_frame(coordinates, Call()).inverse()
            images = into(coordinates)
            return Part(Vertices(images), into, float(np.linalg.norm(images, axis=1).max()))

        vectors = as_vectors(points, "points")
        # NumPy is several times faster along the columns of a tall matrix if they are contiguous.
        tall = np.asfortranarray(vectors)
        form = in_span(vectors[0], tall - tall[0], np.abs(tall).max(axis=0), "points", part)
        coordinates = Axis.of(points, -1, "points")
        super().__init__(form, coordinates.names, coordinates.dimensions, points=vectors)

    @classmethod
    def _of_spanned(cls, spanned: Spanned) -> Body:
        center, vectors = spanned.center, spanned.vectors
        ranges = np.ptp(vectors, axis=0)
        if ((ranges > 0) & (ranges < MIN_RANGE * np.abs(center))).any():
            return cls(vectors).transform(np.eye(len(center)), center)
        return cls(center + vectors)

    def _image(self, onto: Onto, call: Call) -> Spanned:
        return Spanned.mapped(Vertices, np.zeros(self.ambient_dim), self.points, onto.matrix)

    def _extents(self, call: Call) -> Array:
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])


class Zonotope(Body, spanned_as=Segments):
    """The points ``center + c @ generators`` with every coefficient in [-1, 1]."""

    generators: Array
    center: Array

    def __init__(self, generators: ArrayLike, center: ArrayLike | None = None) -> None:
        def part(coordinates: Array) -> Part:
            white = whitening(coordinates)
            # The whitened generators have singular values of 1, which bounds every combination.
            into = Affine(white.T, np.zeros(len(white)))
            return Part(Segments(coordinates @ white), into, len(coordinates) ** 0.5)

        vectors = as_vectors(generators, "generators")
        coordinates = Axis.of(generators, -1, "generators")
        point = np.zeros(vectors.shape[1]) if center is None else as_center(center, coordinates)
        if len(point) != vectors.shape[1]:
            raise ValueError(
                f"center has length {len(point)}, but a generator has length {vectors.shape[1]}"
            )
        form = in_span(point, vectors, np.abs(vectors).max(axis=0), "generators", part)
        super().__init__(
            form, coordinates.names, coordinates.dimensions, generators=vectors, center=point
        )

    @classmethod
    def _of_spanned(cls, spanned: Spanned) -> Body:
        return cls(spanned.vectors, spanned.center)

    def _image(self, onto: Onto, call: Call) -> Spanned:
        return Spanned.mapped(Segments, self.center, self.generators, onto.matrix)

    def _extents(self, call: Call) -> Array:
        reach = np.abs(self.generators).sum(axis=0)
        return np.array([self.center - reach, self.center + reach])

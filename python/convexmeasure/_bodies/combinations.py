"""Bodies given by points or generators."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.labels import Axis
from .._runtime.call import Call
from .body import Body
from .constraints import TOLERANCE
from .curved import as_center
from .form import Form, Part, half_spaces, unconstrained
from .image import RankError, left_inverse
from .qhull import without_interior
from .shapes import Affine, Segments, Vertices, whitening
from .sizes import check_size

# Extents that count as rounding error must be this many times smaller than all that do not.
RANK_GAP = 1e3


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


def spanning_rows(vectors: Array, sizes: Array) -> Array:
    """Some of the rows that span all of them, up to rounding of coordinates of those sizes.

    Raises `RankError` if their extents fade into the rounding error with no gap to mark the rank.
    """
    from scipy.linalg import qr

    scaled = vectors / np.where(sizes > 0, sizes, 1.0)
    triangle, order = qr(scaled.T, mode="r", pivoting=True)
    extents = np.abs(triangle.diagonal())
    rank = np.count_nonzero(extents > TOLERANCE)
    if 0 < rank < len(extents) and extents[rank - 1] < RANK_GAP * extents[rank]:
        raise RankError
    return np.asarray(vectors[order[:rank]])


@contextmanager
def requiring_clear_rank(name: str) -> Iterator[None]:
    """Turns a `RankError` into a refusal that names the user's input."""
    try:
        yield
    except RankError:
        raise ValueError(
            f"the {name} are so nearly flat that double precision cannot tell how many dimensions "
            "they span; give them in coordinates that are better conditioned"
        ) from None


def _in_span(
    origin: Array, vectors: Array, sizes: Array, name: str, make: Callable[[Array], Part]
) -> Form:
    """The body that `make` builds from the vectors' coordinates in their own span."""
    with requiring_clear_rank(name):
        basis = spanning_rows(vectors, sizes).T
        dim, rank = basis.shape
        if rank == 0:
            form = Form(replace(unconstrained(dim), stored_A_eq=np.eye(dim), b_eq=origin.copy()))
        else:
            part = make(vectors @ left_inverse(basis).matrix.T)
            form = Form(unconstrained(rank), (part,)).image(Affine(basis, origin))
    if rank == dim:
        return form
    # The user declared no equality, so these are stated as pairs of inequalities.
    A, b = form.constraints.A_eq, form.constraints.b_eq
    flat = half_spaces(np.vstack([A, -A]), np.concatenate([b, -b]))
    return Form(flat, form.parts, flat_cause=f"the {name} span only {rank} dimensions")


class Hull(Body):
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
        form = _in_span(vectors[0], tall - tall[0], np.abs(tall).max(axis=0), "points", part)
        coordinates = Axis.of(points, -1, "points")
        super().__init__(form, coordinates.names, coordinates.dimensions, points=vectors)

    def _extents(self, call: Call) -> Array:
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])


class Zonotope(Body):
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
        form = _in_span(point, vectors, np.abs(vectors).max(axis=0), "generators", part)
        super().__init__(
            form, coordinates.names, coordinates.dimensions, generators=vectors, center=point
        )

    def _extents(self, call: Call) -> Array:
        reach = np.abs(self.generators).sum(axis=0)
        return np.array([self.center - reach, self.center + reach])

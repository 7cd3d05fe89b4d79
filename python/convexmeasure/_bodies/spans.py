"""The span of some vectors up to rounding, and the bodies that they make within it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Array
from .constraints import TOLERANCE
from .form import Form, Part, half_spaces, unconstrained
from .image import CANCELLED, RankError, left_inverse
from .shapes import Affine

# Extents that count as rounding error must be this many times smaller than all that do not.
RANK_GAP = 1e3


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


def in_span(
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
    # A term that is only rounding error would refuse the points where all the others are 0.
    noise = CANCELLED * (np.abs(A) @ sizes)
    A = np.where((sizes > 0) & (np.abs(A) * sizes <= noise[:, None]), 0.0, A)
    b = np.where(np.abs(b) <= noise, 0.0, b)
    flat = half_spaces(np.vstack([A, -A]), np.concatenate([b, -b]))
    return Form(flat, form.parts, flat_cause=f"the {name} span only {rank} dimensions")


class Spanned(NamedTuple):
    """About a centre, the hull or the zonotope of some vectors, or the ellipsoid of those axes."""

    # `Vertices`, `Segments` or `UnitBall`.
    kind: type
    center: Array
    vectors: Array
    # For each coordinate, the size of the terms that the vectors were summed from.
    sizes: Array

    @classmethod
    def mapped(cls, kind: type, center: Array, vectors: Array, matrix: Any) -> Spanned:
        """The image of such a body under a sparse matrix."""
        used = np.unique(matrix.indices)
        rows, columns = matrix[:, used], vectors.T[used]
        sizes = (abs(rows) @ np.abs(columns)).max(axis=1)
        return cls(kind, matrix @ center, (rows @ columns).T, sizes)

    def flattened(self, *, is_affine: bool) -> Spanned:
        """Without the extents that are only what rounding left of terms that cancel.

        Such an extent can be all that a coordinate has, and would then pass for a dimension.
        """
        origin = self.vectors[0] if is_affine else np.zeros(len(self.center))
        units = np.where(self.sizes > 0, self.sizes, 1.0)
        scaled = (self.vectors - origin) / units
        is_constant = np.abs(scaled).max(axis=0) <= TOLERANCE
        scaled[:, is_constant] = 0.0
        with requiring_clear_rank("projected vectors"):
            basis = spanning_rows(scaled, np.ones(len(units)))
        if len(basis) == len(units):
            return self
        weights = np.linalg.lstsq(basis.T, scaled.T, rcond=None)[0]
        return self._replace(vectors=origin + weights.T @ basis * units)

"""A Gaussian's precision matrix, which stays sparse."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._bodies.body import Caching
from .._bodies.rows import Indices, Rows, SparseRows, compressed
from .._bodies.sizes import MAX_NONZEROS, MAX_VARIABLES
from .._inputs.arrays import Array, as_array, is_sparse, subscript
from .._runtime.call import Call

# A dense precision is as good as singular if its scaled eigenvalues are further apart.
MAX_CONDITION = 1e13


class Limits(NamedTuple):
    """A box and a mean, with an entry for each site."""

    lower: Array
    upper: Array
    mean: Array


class Precision(Caching):
    """A checked, exactly symmetric matrix. The core finds out whether it is definite."""

    rows: SparseRows

    def __init__(self, rows: SparseRows) -> None:
        self._set(rows=rows, _kept={})

    @classmethod
    def parse(cls, value: Any) -> Precision:
        """From one dense or sparse matrix."""
        from scipy.sparse import csr_array

        matrix: Any = value if is_sparse(value) else as_array(value, "precision", copy=False)
        _check_square(matrix.shape, is_stack=False)
        nonzeros = matrix.nnz if is_sparse(matrix) else np.count_nonzero(matrix)
        if matrix.shape[0] > MAX_VARIABLES or nonzeros > MAX_NONZEROS:
            raise ValueError(
                f"precision has {matrix.shape[0]:,} sites and {nonzeros:,} non-zeros; "
                f"the limits are {MAX_VARIABLES:,} and {MAX_NONZEROS:,}"
            )
        if matrix.dtype.kind not in "biuf":
            raise ValueError(f"precision must hold real numbers, not {matrix.dtype}")
        matrix = csr_array(matrix, dtype=np.float64)
        if not np.isfinite(matrix.data).all():
            entries = matrix.tocoo()
            first = np.isfinite(entries.data).argmin()
            place = f"{entries.row[first]}, {entries.col[first]}"
            raise ValueError(f"precision[{place}] is {entries.data[first]}")
        roots = _roots(matrix.diagonal())
        excess = (matrix - matrix.T).tocoo()
        is_off = abs(excess.data) > _core.ASYMMETRY * roots[excess.row] * roots[excess.col]
        if is_off.any():
            raise _asymmetric(matrix, (excess.row[is_off][0], excess.col[is_off][0]))
        return cls(SparseRows.of(matrix / 2 + matrix.T / 2))

    @property
    def dim(self) -> int:
        """The number of sites."""
        return self.rows.shape[0]

    @property
    def core(self) -> _core.Field:
        """It keeps the order of elimination and the sites' variances."""
        return self._keep("core", lambda: _core.Field(self.rows.compressed))

    def reordered(self, order: Indices | None) -> Precision:
        """With the sites in that order."""
        if order is None:
            return self
        return Precision(SparseRows.of(self.rows.scipy[order][:, order]))

    def covariance(self, of: Rows | None, call: Call) -> Array:
        """That of ``of @ X``, or of all sites."""
        return self.core.covariance(compressed(self.picking() if of is None else of), call)

    def picking(self, sites: Indices | None = None) -> SparseRows:
        """The rows that pick these sites, or all."""
        from scipy.sparse import eye_array

        identity = eye_array(self.dim, format="csr")
        return SparseRows.of(identity if sites is None else identity[sites])


def inverses(precisions: Array) -> Array:
    """The covariances of dense precisions, which are small or have leading axes."""
    _check_square(precisions.shape, is_stack=True)
    roots = _roots(np.diagonal(precisions, axis1=-2, axis2=-1))
    scales = roots[..., None] * roots[..., None, :]
    scaled = precisions / scales
    if (is_off := abs(scaled - scaled.mT) > _core.ASYMMETRY).any():
        raise _asymmetric(precisions, tuple(np.argwhere(is_off)[0]))
    scaled = (scaled + scaled.mT) / 2
    spectra = np.linalg.eigvalsh(scaled)
    if (is_singular := spectra[..., 0] * MAX_CONDITION <= spectra[..., -1]).any():
        member = subscript(np.argwhere(is_singular)[0].tolist())
        raise ValueError(
            f"precision{member} is not positive definite, "
            "or is too nearly singular for double precision"
        )
    inverse = np.linalg.inv(scaled)
    return np.ascontiguousarray((inverse + inverse.mT) / (2 * scales))


def reciprocal(precision: Array) -> Array:
    """The variance that one precision for all coordinates gives."""
    if not precision > 0:
        raise ValueError(f"precision must be positive, not {precision}")
    return 1 / precision


def check_one_spread(cov: Any, precision: Any) -> None:
    """Refuse both at once."""
    if cov is not None and precision is not None:
        raise ValueError("give cov or precision, not both")


def _check_square(shape: tuple[int, ...], *, is_stack: bool) -> None:
    has_axes = len(shape) >= 2 if is_stack else len(shape) == 2
    if not has_axes or shape[-1] != shape[-2] or not shape[-1]:
        raise ValueError(f"precision must be a square matrix, but has shape {shape}")


def _roots(diagonal: Array) -> Array:
    if (diagonal <= 0).any():
        place = tuple(np.argwhere(diagonal <= 0)[0])
        entry = subscript((*place, place[-1]))
        raise ValueError(f"precision is not positive definite: {entry} is {diagonal[place]}")
    return np.sqrt(diagonal)


def _asymmetric(matrix: Any, place: tuple[int, ...]) -> ValueError:
    mirror = (*place[:-2], place[-1], place[-2])
    advice = "" if matrix[place] and matrix[mirror] else "; give both triangles"
    return ValueError(
        f"precision is not symmetric: {subscript(place)} is {matrix[place]} "
        f"but {subscript(mirror)} is {matrix[mirror]}{advice}"
    )

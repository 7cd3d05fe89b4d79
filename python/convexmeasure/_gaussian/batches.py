"""Checks and broadcasts the arrays that describe a batch of Gaussian boxes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._densities.precision import Precision
from .._inputs.arrays import Array, as_array, is_sparse, require_memory
from .._inputs.diagonal import MAX_DENSE, sparse_diagonal
from .box_axes import CORE_AXES, SQUARE

MAX_LIMITS = 15_000
# The square matrices that the integrator holds.
MATRICES = 6


def check_dimensions(dim: int) -> None:
    """Refuse a box whose matrices would be too large."""
    if dim > MAX_LIMITS:
        raise ValueError(
            f"{dim:,} dimensions are beyond the limit of {MAX_LIMITS:,}, "
            f"and would need about {MATRICES * 8e-9 * dim**2:,.0f} GB"
        )
    if dim > MAX_DENSE:
        require_memory(MATRICES * dim**2, f"a box in {dim:,} dimensions")


@dataclass(slots=True)
class Boxes:
    """The events `lower <= A X <= upper`. Each array has its own leading axes."""

    lower: Array
    upper: Array
    mean: Array | None
    cov: Array | None
    A: Array | None
    # The numbers of limits and of coordinates, and the shape of the batch.
    size: int
    dim: int
    shape: tuple[int, ...]
    # In place of `cov`, for many independent coordinates.
    variances: Array | None = None
    noncentrality: Array | None = None
    # In place of `cov`. The functions of `fields` take such boxes.
    precision: Precision | None = None

    @classmethod
    def parse(
        cls,
        lower: Any,
        upper: Any,
        mean: Any,
        cov: Any,
        A: Any,
        leading: tuple[int, ...] = (),
        noncentrality: Any = None,
    ) -> Boxes:
        """Scalars are repeated along the last axis, and a scalar `cov` multiplies the identity."""
        variances = precision = None
        if isinstance(cov, Precision):
            precision, cov = cov, None
        elif type(cov) is not np.ndarray and is_sparse(cov):
            if (variances := sparse_diagonal(cov, "cov")) is None:
                check_dimensions(min(cov.shape))
            else:
                cov = None
        if A is not None and is_sparse(A):
            check_dimensions(min(A.shape))
        lower = None if lower is None else as_array(lower, "lower", infinite=True, copy=False)
        upper = None if upper is None else as_array(upper, "upper", infinite=True, copy=False)
        mean = None if mean is None else as_array(mean, "mean", copy=False)
        cov = None if cov is None else as_array(cov, "cov", copy=False)
        A = None if A is None else np.atleast_2d(as_array(A, "A", copy=False))
        if noncentrality is not None:
            noncentrality = as_array(noncentrality, "noncentrality", copy=False)
        size, dim = box_sizes(lower, upper, mean, cov, A, variances, noncentrality, precision)
        if dim == 0:
            raise ValueError("there must be at least one coordinate")
        if dim > MAX_DENSE and precision is None:
            # The default with `A` stays None, since the limits are then not independent.
            is_isotropic = A is None if cov is None else not cov.ndim
            if variances is None and is_isotropic:
                variances = np.full(dim, 1.0 if cov is None else cov)
                cov = None
            if variances is None or A is not None:
                check_dimensions(min(size, dim))
        lower = _repeated(-np.inf if lower is None else lower, size)
        upper = _repeated(np.inf if upper is None else upper, size)
        mean = None if mean is None else _repeated(mean, dim)
        if cov is not None and not cov.ndim:
            cov = cov * np.eye(dim)
        shapes = {"lower": lower.shape[:-1], "upper": upper.shape[:-1], "df": leading}
        for name, array, core in (("mean", mean, 1), ("cov", cov, 2), ("A", A, 2)):
            shapes[name] = () if array is None else array.shape[:-core]
        if noncentrality is not None:
            noncentrality = _repeated(noncentrality, dim)
            shapes["noncentrality"] = noncentrality.shape[:-1]
        shape = common_shape(shapes)
        return cls(
            lower, upper, mean, cov, A, size, dim, shape, variances, noncentrality, precision
        )

    def dense(self) -> Boxes:
        """The same boxes with no `variances`, if a matrix of their size is allowed."""
        if self.variances is None:
            return self
        check_dimensions(self.dim)
        cov = None if (self.variances == 1).all() else np.diag(self.variances)
        return replace(self, cov=cov, variances=None)

    def all_per_member(self) -> Boxes:
        """The same boxes, with `per_member` applied to each array."""
        arrays: dict[str, Any] = {
            name: self.per_member(array, CORE_AXES[name])
            for name in ("lower", "upper", "mean", "noncentrality", "cov", "A")
            if (array := getattr(self, name)) is not None
        }
        return replace(self, **arrays)

    def per_member(self, array: Array, core: int) -> Array:
        """As the function of that name, for this batch."""
        return per_member(array, self.shape, core)


def per_member(array: Array, shape: tuple[int, ...], core: int) -> Array:
    """The array as the core takes it: one piece that all members share, or one for each."""
    leading = array.shape[: array.ndim - core]
    if leading == shape or math.prod(leading) == 1:
        return array
    return np.ascontiguousarray(np.broadcast_to(array, shape + array.shape[len(leading) :]))


def box_sizes(
    lower: Any,
    upper: Any,
    mean: Any,
    cov: Any,
    A: Any,
    variances: Any = None,
    noncentrality: Any = None,
    precision: Precision | None = None,
) -> tuple[int, int]:
    """The numbers of limits and of coordinates, from arrays of NumPy, JAX or PyTorch, or None."""
    if cov is None:
        cov = variances
    elif cov.ndim and (cov.ndim < 2 or cov.shape[-1] != cov.shape[-2]):
        raise ValueError(f"cov must be a square matrix, but has shape {tuple(cov.shape)}")
    coordinates = {"cov": cov, "mean": mean, "noncentrality": noncentrality}
    if precision is not None:
        coordinates = {"precision": np.empty((0, precision.dim))} | coordinates
    if A is None:
        dim = common_length(coordinates | {"lower": lower, "upper": upper})
        return dim, dim
    size = common_length({"a column of A": A.swapaxes(-1, -2), "lower": lower, "upper": upper})
    dim = common_length({"a row of A": A} | coordinates)
    return size, dim


def common_length(arrays: Mapping[str, Array | None]) -> int:
    """Of the last axes. The first array sets it; a later vector may have length 1."""
    first = ""
    length = 1
    for name, array in arrays.items():
        if array is not None and array.ndim:
            if not first:
                first, length = name, array.shape[-1]
            elif array.shape[-1] != length and (array.shape[-1] != 1 or name in SQUARE):
                raise ValueError(
                    f"{name} has length {array.shape[-1]}, but {first} has length {length}"
                )
    return length


def _repeated(value: Any, length: int) -> Array:
    if isinstance(value, float) or not value.ndim:
        filled = np.empty(length)
        filled.fill(value)
        return filled
    return value if value.shape[-1] == length else np.repeat(value, length, axis=-1)


def common_shape(shapes: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    """What the inputs' leading axes broadcast to."""
    if not any(shapes.values()):
        return ()
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise ValueError(f"the leading axes do not broadcast: {listed}") from None

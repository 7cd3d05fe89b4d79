"""The densities that can weight a body."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array, as_array, is_sparse
from ._body import Immutable
from ._boxes import degrees_of_freedom
from ._call import Call
from ._diagonal import sparse_diagonal
from ._labels import Axis, Labels, as_tuple
from ._shapes import Affine


class Parameter:
    """A vector or a symmetric matrix, in the order of the density's `coordinates`."""

    def __init__(self, value: Any, name: str, ndim: int, coordinates: Axis) -> None:
        self.name, self.ndim, self.coordinates = name, ndim, coordinates
        diagonal = sparse_diagonal(value, name) if ndim == 2 else None
        # Of a large sparse diagonal matrix, `array` holds only the diagonal.
        self.is_diagonal = diagonal is not None
        if diagonal is not None:
            self.array = diagonal
        elif ndim == 2:
            self.array = coordinates.match_square(value, as_array(value, name), name)
        else:
            self.array = coordinates.vector(value, name)
        shape = self.array.shape
        if shape and not self.is_diagonal and (len(shape) != ndim or len(set(shape)) != 1):
            raise ValueError(
                f"{name} must be a {'square matrix' if ndim == 2 else 'vector'}, "
                f"but has shape {shape}"
            )
        self.array.flags.writeable = False

    def value(self) -> Any:
        """As the density shows it: in the order that it was given in."""
        if self.is_diagonal:
            return _diagonal_matrix(self.array)
        return self.coordinates.restore(self.array, self.name)

    def fitted(self, dim: int, names: Labels | None) -> Any:
        """For a body with these coordinates. A scalar fills a vector; for a matrix it stays one."""
        if not self.array.ndim:
            return self.array if self.ndim == 2 else np.full(dim, self.array)
        order = Axis(names).order(self.coordinates.labels, "the density")
        if len(self.array) != dim:
            raise ValueError(
                f"{self.name} has length {len(self.array)}, but the body has {dim} coordinates"
            )
        ordered = self.array if order is None else self.array[np.ix_(*[order] * self.array.ndim)]
        return _diagonal_matrix(ordered) if self.is_diagonal else ordered


def _names(coordinates: Axis) -> Labels | None:
    """Labels may repeat until they have to be matched with a body's."""
    return None if coordinates.labels is None else as_tuple(coordinates.labels)


def _diagonal_matrix(diagonal: Array) -> Any:
    from scipy.sparse import dia_array

    return dia_array((diagonal[None], [0]), shape=(len(diagonal), len(diagonal)))


class Density(Immutable):
    """A weight on the points of a body. `names` holds the labels of its coordinates, if any."""

    names: Labels | None
    _parameters: tuple[Parameter, ...]
    df: float = math.inf

    def _key(self) -> Hashable:
        """Equal for equal densities, so that they share their preparation."""
        arrays = tuple((p.array.shape, p.array.tobytes()) for p in self._parameters)
        return type(self).__name__, self.df, self.names, arrays

    def __repr__(self) -> str:
        given = [f"{p.name}={np.array2string(p.array, threshold=8)}" for p in self._parameters]
        freedom = [f"df={self.df}"] if self.df < math.inf else []
        return f"{type(self).__name__}({', '.join(freedom + given)})"


class Elliptical(Density):
    """A Student t, or with infinite `df` a Gaussian."""

    def __init__(self, df: float, keywords: tuple[str, str], location: Any, scale: Any) -> None:
        coordinates = Axis()
        spread = Parameter(1.0 if scale is None else scale, keywords[1], 2, coordinates)
        center = Parameter(0.0 if location is None else location, keywords[0], 1, coordinates)
        if center.array.ndim and spread.array.ndim and len(center.array) != len(spread.array):
            raise ValueError(
                f"{center.name} has length {len(center.array)}, "
                f"but {spread.name} has shape {spread.value().shape}"
            )
        self._set(df=df, names=_names(coordinates), _parameters=(center, spread))
        self._set(**{center.name: center.value(), spread.name: spread.value()})

    def _fitted(self, dim: int, names: Labels | None) -> tuple[Array, Any]:
        """The centre, and the scale matrix as `box_probability` takes it: None for the identity."""
        center, spread = self._parameters
        is_identity = not spread.array.ndim and spread.array == 1
        return center.fitted(dim, names), None if is_identity else spread.fitted(dim, names)

    def _frame(self, dim: int, names: Labels | None, call: Call) -> Affine:
        """The map from the standard distribution, in as many dimensions as the rank."""
        center, spread = self._fitted(dim, names)
        if spread is None:
            return Affine(np.eye(dim), center)
        if is_sparse(spread):
            spread = spread.toarray()
        matrix = spread if spread.ndim else np.diag(np.full(dim, spread))
        return Affine(_core.covariance_root(matrix, call.settings()), center)


class Gaussian(Elliptical):
    """The normal density; by default with mean zero and the identity as covariance."""

    mean: Array
    cov: Array

    def __init__(self, mean: ArrayLike | None = None, cov: ArrayLike | None = None) -> None:
        super().__init__(math.inf, ("mean", "cov"), mean, cov)


class StudentT(Elliptical):
    """The density of ``loc + Z / sqrt(chi2 / df)``, where `Z` has the covariance `shape`."""

    loc: Array
    shape: Array

    def __init__(
        self, df: float, loc: ArrayLike | None = None, shape: ArrayLike | None = None
    ) -> None:
        freedom = float(degrees_of_freedom(as_array(df, "df", 0, infinite=True)))
        super().__init__(freedom, ("loc", "shape"), loc, shape)


class Exponential(Density):
    """Proportional to ``exp(-rate @ x)``; for `sample` only."""

    rate: Array

    def __init__(self, rate: ArrayLike) -> None:
        coordinates = Axis()
        parameter = Parameter(rate, "rate", 1, coordinates)
        self._set(_parameters=(parameter,), names=_names(coordinates), rate=parameter.array)

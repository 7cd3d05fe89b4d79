"""The Gaussian and Student t densities."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._bodies.shapes import Affine
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.freedom import degrees_of_freedom
from .._inputs.labels import Axis, Labels
from .._runtime.call import Call
from .density import Density
from .parameter import Parameter, names_of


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
        self._set(df=df, names=names_of(coordinates), _parameters=(center, spread))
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

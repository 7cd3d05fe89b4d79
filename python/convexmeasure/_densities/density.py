"""What all densities share."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from .._bodies.body import Immutable
from .._inputs.labels import Labels
from .parameter import Parameter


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

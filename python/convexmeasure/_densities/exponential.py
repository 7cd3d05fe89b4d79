"""The exponential density."""

from __future__ import annotations

from numpy.typing import ArrayLike

from .._inputs.arrays import Array
from .._inputs.labels import Axis
from .density import Density
from .parameter import Parameter, names_of


class Exponential(Density):
    """Proportional to ``exp(-rate @ x)``; for `sample` only."""

    rate: Array

    def __init__(self, rate: ArrayLike) -> None:
        coordinates = Axis()
        parameter = Parameter(rate, "rate", 1, coordinates)
        self._set(_parameters=(parameter,), names=names_of(coordinates), rate=parameter.array)

"""Means of any sign and shape, with their error bars."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.labels import Labels
from .estimate import half_width
from .number import LikeItsValue


@dataclass(frozen=True, eq=False, repr=False)
class Average(LikeItsValue):
    """A mean with its error bar. It formats, compares and computes as its `value` does.

    Attributes
    ----------
    value
        A number or an array.
    stderr
        The standard error of each entry. For quadrature it is a bound on the error.
    converged
        Whether `atol` was met and the error bar can be trusted; in a batch, for each member.
    """

    value: Any
    stderr: Any
    converged: Any
    # It broadcasts to `stderr`.
    _dof: Any = field(default=math.inf)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of each entry."""
        reach = half_width(self.stderr, self._dof, confidence)
        return self.value - reach, self.value + reach

    def __repr__(self) -> str:
        reach = np.max(half_width(self.stderr, self._dof, 0.95), initial=0.0)
        if np.ndim(self.value):
            shown = f"{np.array2string(self.value, precision=4, threshold=16)} ± at most"
        else:
            shown = f"{self.value:.6g} ±"
        doubt = "" if np.all(self.converged) else ", converged=False"
        return f"Average({shown} {reach:.2g}{doubt})"


@dataclass(frozen=True, eq=False)
class Moments:
    """The `mean` and the covariance `cov` of a distribution, each an `Average`.

    `names` holds the labels of the coordinates, if there are any.
    """

    mean: Average
    cov: Average
    names: Labels | None = None

    @property
    def converged(self) -> Any:
        """Whether both are; in a batch, for each member."""
        return self.mean.converged


def average(value: Array, stderr: Array, converged: Any, dof: Any) -> Average:
    """With plain numbers in place of arrays that have no axes."""
    converged = converged if getattr(converged, "ndim", 0) else bool(converged)
    if not value.ndim:
        return Average(float(value), float(stderr), converged, dof)
    return Average(value, stderr, converged, dof)

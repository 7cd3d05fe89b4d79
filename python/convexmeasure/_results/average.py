"""Means of any sign and shape, with their error bars."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.labels import Labels
from .display import convergence, counted, short_names, table, to_precision
from .estimate import half_width
from .number import LikeItsValue

# The rows and columns of a covariance that a notebook shows.
MAX_SHOWN_COVARIANCE = 6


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
        return f"Average({with_error_bar(self.value, self.stderr, self.converged, self._dof)})"

    def _repr_html_(self) -> str:
        shape = np.shape(self.value)
        size = f" of shape {shape}" if shape else ""
        caption = f"Average{size}: {convergence(self.converged)}"
        return table(caption, ["value", "± (95%)"], shape, self._cells)

    def _cells(self, place: tuple[int, ...]) -> list[str]:
        """One entry, and the half-width of its 95% interval."""
        value, stderr, dof = (
            np.broadcast_to(part, np.shape(self.value))[place]
            for part in (self.value, self.stderr, self._dof)
        )
        reach = half_width(stderr, dof, 0.95)
        return [to_precision(value, reach), f"{reach:.2g}"]


@dataclass(frozen=True, eq=False, repr=False)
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

    def __repr__(self) -> str:
        return f"Moments(mean={self.mean!r}, cov={self.cov!r}, names={short_names(self.names)})"

    def _repr_html_(self) -> str:
        def cells(place: tuple[int, ...]) -> list[str]:
            variance = self.cov.value[*place, place[-1]]
            return [*self.mean._cells(place), f"{math.sqrt(max(variance, 0.0)):.3g}"]

        *batch, dim = shape = self.mean.value.shape
        size = f" in a batch of shape {tuple(batch)}" if batch else ""
        caption = f"Moments of {counted(dim, 'coordinate')}{size}: {convergence(self.converged)}"
        means = table(caption, ["mean", "± (95%)", "sd"], shape, cells, [self.names])
        return means if batch else means + self._covariance_html()

    def _covariance_html(self) -> str:
        dim = len(self.cov.value)
        count = min(dim, MAX_SHOWN_COVARIANCE)

        def cells(place: tuple[int, ...]) -> list[str]:
            return [f"{entry:.3g}" for entry in self.cov.value[*place, :count]]

        header = [str(name) for name in (self.names or range(dim))[:count]]
        caption = "Covariance" if count == dim else f"Covariance of the first {count}"
        return table(caption, header, (count,), cells, [self.names])


def with_error_bar(value: Any, stderr: Any, converged: Any, dof: Any) -> str:
    """A number or an array, and the half-width of its 95% interval."""
    reach = np.max(half_width(stderr, dof, 0.95), initial=0.0)
    if np.ndim(value):
        shown = f"{np.array2string(value, precision=4, threshold=16)} ± at most"
    else:
        shown = f"{value:.6g} ±"
    flag = "" if np.all(converged) else ", converged=False"
    return f"{shown} {reach:.2g}{flag}"


def average(value: Array, stderr: Array, converged: Any, dof: Any) -> Average:
    """With plain numbers in place of arrays that have no axes."""
    converged = converged if getattr(converged, "ndim", 0) else bool(converged)
    if not value.ndim:
        return Average(float(value), float(stderr), converged, dof)
    return Average(value, stderr, converged, dof)

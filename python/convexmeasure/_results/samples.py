"""Random points with their diagnostics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.arrays import Array
from .._inputs.labels import Labels
from . import diagnostics

# The `walk` of points that were placed, and not drawn.
DESIGN = "design"


@dataclass(frozen=True, eq=False, repr=False)
class Samples:
    """The result of `sample` or `design`. ``numpy.asarray`` gives its `points`.

    Attributes
    ----------
    points
        Shape ``(n, ambient_dim)``.
    chains
        The same draws with shape ``(chain, draw, ambient_dim)``, as ArviZ takes them; perhaps a
        few more.
    converged
        Whether the draws passed a cheap check of their autocorrelation.
    walk, thin
        The walk that was used, and its steps from one draw to the next. The points of a
        "design" are not random, so their diagnostics are NaN.
    evaluations
        The moves, bounces, proposals or membership tests of this call.
    names
        The labels of the coordinates, if the body has any.
    """

    points: Array
    chains: Array
    converged: bool
    walk: str
    thin: int
    evaluations: int
    names: Labels | None = None

    @cached_property
    def ess(self) -> Array:
        """Each coordinate's bulk effective size; NaN if it is fixed or the chains are short."""
        return self._diagnose(diagnostics.bulk_size)

    @cached_property
    def ess_tail(self) -> Array:
        """Each coordinate's tail effective size."""
        return self._diagnose(diagnostics.tail_size)

    @cached_property
    def rhat(self) -> Array:
        """Each coordinate's rank-normalised split R-hat."""
        return self._diagnose(diagnostics.rhat)

    def _diagnose(self, statistic: Callable[[Array], Array]) -> Array:
        if self.walk == DESIGN:
            return np.full(self.points.shape[1], np.nan)
        return diagnostics.by_coordinate(statistic, self.chains)

    def to_pandas(self) -> Any:
        """The points as a `pandas.DataFrame`, with the body's names as its columns."""
        import pandas

        return pandas.DataFrame(self.points, columns=self.names and list(self.names), copy=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.points, dtype=dtype) if copy else np.asarray(self.points, dtype=dtype)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        count, dim = self.points.shape
        details = f"ambient_dim={dim}, walk={self.walk!r}, converged={self.converged}"
        return f"Samples({count} points, {details})"

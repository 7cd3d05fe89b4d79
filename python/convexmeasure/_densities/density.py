"""What all densities share."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._bodies.body import Body, Immutable
from .._bodies.geometry import Geometry
from .._bodies.problem import Problem, Weight
from .._bodies.sparse import LogTerms
from .._inputs.labels import Labels
from .._runtime.call import Call
from .parameter import Parameter


class Density(Immutable):
    """A weight on the points of a body. `names` holds the labels of its coordinates, if any.

    A kind of density sets `_kind` and `_parameters`, which the core's kind of that name reads.
    """

    _kind: ClassVar[str] = ""
    names: Labels | None
    _parameters: tuple[Parameter, ...]
    df: float = math.inf

    def _locate(self, body: Body, call: Call) -> Geometry:
        """Coordinates of the body that resolve this density's mass."""
        return body._geometry(call)

    def _problem(self, body: Body, call: Call) -> Problem:
        """This density on a body that is more than a point."""
        fitted = {p.name: p.fitted(body.ambient_dim, body.names) for p in self._parameters}
        geometry = self._locate(body, call)
        flat = {name: np.ravel(value) for name, value in fitted.items()}
        return Problem.of(geometry, Weight(self._kind, flat, geometry.output))

    def _log_terms(self, body: Body) -> LogTerms | None:
        """The log density as a sum over coordinates, if it is one of degree 2 at most."""
        return None

    def _key(self) -> Hashable:
        """Equal for equal densities, so that they share their preparation."""
        arrays = tuple((p.array.shape, p.array.tobytes()) for p in self._parameters)
        return type(self).__name__, self.df, self.names, arrays

    def __repr__(self) -> str:
        given = [f"{p.name}={np.array2string(p.array, threshold=8)}" for p in self._parameters]
        freedom = [f"df={self.df}"] if self.df < math.inf else []
        return f"{type(self).__name__}({', '.join(freedom + given)})"


def require_density(value: Any) -> None:
    """Refuse anything but a density that the core knows."""
    if not isinstance(value, Density) or value._kind not in _core.DENSITIES:
        raise TypeError(
            "density must be one of this package's, such as Gaussian(mean, cov), "
            f"not a {type(value).__name__}"
        )

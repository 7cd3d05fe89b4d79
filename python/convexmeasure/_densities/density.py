"""What all densities share, and their product."""

import math
from collections.abc import Hashable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .. import _core
from .._bodies.body import Body, Immutable
from .._bodies.problem import AnyWeight, Multiplied, Problem, Weight
from .._bodies.shapes import Affine
from .._bodies.sparse import LogTerms
from .._inputs.labels import Labels
from .._runtime.call import Call
from .parameter import Parameter


class Factor(NamedTuple):
    """A density in a body's own coordinates, and the log of the constant that the weight lacks."""

    weight: AnyWeight
    log_constant: float = 0.0


class Density(Immutable):
    """A weight on the points of a body. `names` holds the labels of its coordinates, if any.

    A kind of density sets `_kind` and `_parameters`, which the core's kind of that name reads.
    """

    _kind: ClassVar[str] = ""
    names: Labels | None = None
    _parameters: tuple[Parameter, ...] = ()
    df: float = math.inf

    def __mul__(self, other: Density) -> Density:
        if not isinstance(other, Density):
            return NotImplemented
        return Product(self._factors + other._factors)

    @property
    def _factors(self) -> tuple[Density, ...]:
        return (self,)

    def _is_known(self) -> bool:
        """Whether the core can evaluate it."""
        return self._kind in _core.DENSITIES

    def _factor(self, body: Body, call: Call) -> Factor:
        """All that a general walk, an integral or a product needs."""
        fitted = {
            p.name: np.ravel(p.fitted(body.ambient_dim, body.names)) for p in self._parameters
        }
        return Factor(Weight(self._kind, fitted, Affine.identity(body.ambient_dim)))

    def _sampled(self, body: Body, call: Call) -> Problem | None:
        """On a body that is more than a point, up to a constant, if it has exact flights."""
        if (residuals := self._residuals(body, call)) is None:
            return None
        geometry = body._geometry(call)
        return Problem.of(geometry, squares(residuals.after(geometry.output)))

    def _residuals(self, body: Body, call: Call) -> Affine | None:
        """The map whose squared length is minus twice the log density, if there is one."""
        return None

    def _log_terms(self, body: Body) -> LogTerms | None:
        """The log density as a sum over coordinates, if it is one of degree 2 at most."""
        return None

    def _key(self) -> Hashable:
        """Equal for equal densities, so that they share their preparation."""
        arrays = tuple(parameter.key() for parameter in self._parameters)
        return type(self).__name__, self.df, self.names, arrays

    def _key_on(self, body: Body, call: Call) -> Hashable:
        """The same for a density that can change between calls."""
        return self._key()

    def __repr__(self) -> str:
        given = [repr(parameter) for parameter in self._parameters]
        freedom = [f"df={self.df}"] if self.df < math.inf else []
        return f"{type(self).__name__}({', '.join(freedom + given)})"


class Product(Density):
    """What ``first * second`` makes. Each factor is matched with the body by itself."""

    factors: tuple[Density, ...]

    def __init__(self, factors: tuple[Density, ...]) -> None:
        self._set(factors=factors)

    @property
    def _factors(self) -> tuple[Density, ...]:
        return self.factors

    def _is_known(self) -> bool:
        return all(factor._is_known() for factor in self.factors)

    def _factor(self, body: Body, call: Call) -> Factor:
        weights, constants = zip(*(each._factor(body, call) for each in self.factors), strict=True)
        return Factor(Multiplied(list(weights), Affine.identity(body.ambient_dim)), sum(constants))

    def _residuals(self, body: Body, call: Call) -> Affine | None:
        maps = [each for factor in self.factors if (each := factor._residuals(body, call))]
        if len(maps) < len(self.factors):
            return None
        matrices, shifts = zip(*maps, strict=True)
        return Affine(np.vstack(matrices), np.concatenate(shifts))

    def _log_terms(self, body: Body) -> LogTerms | None:
        terms = [each for factor in self.factors if (each := factor._log_terms(body))]
        if len(terms) < len(self.factors):
            return None
        slopes, precisions, means = map(np.array, zip(*terms, strict=True))
        return LogTerms.pooled(slopes.sum(0), precisions.sum(0), (precisions * means).sum(0))

    def _key_on(self, body: Body, call: Call) -> Hashable:
        return tuple(factor._key_on(body, call) for factor in self.factors)

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


def squares(residuals: Affine) -> Weight:
    """``exp(-norm(residuals(x))**2 / 2)``."""
    return Weight("measurements", {}, residuals)


def require_density(value: Any) -> None:
    """Refuse anything but a density that the core knows."""
    if not isinstance(value, Density) or not value._is_known():
        advice = "; wrap a log density in LogDensity(...)" if callable(value) else ""
        raise TypeError(
            "density must be one of this package's, such as Gaussian(mean, cov), "
            f"not a {type(value).__name__}{advice}"
        )

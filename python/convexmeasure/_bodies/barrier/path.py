"""Follows the central path of a sum of barriers (Boyd and Vandenberghe, 2004, chapter 11)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..least_squares import triangularized
from ..shapes import Affine
from .terms import StalledError, Term

# A point is central if its Newton step is this short under the Hessian.
CENTERED = 0.25
# Then its gap is under this many times that of the exact centre.
GAP_MARGIN = 1.4
# The weight on the objective grows by this factor from one centre to the next.
GROWTH = 20.0
# A step must gain this share of what its slope promises.
SUFFICIENT = 0.2
MAX_NEWTON_STEPS = 400
# The gap that is aimed at, as a share of the distance from the centre to the optimum.
RTOL = 1e-9


class Iterate(NamedTuple):
    """A point, with each term's own variables."""

    point: Array
    owns: list[Array]

    def moved(self, step: Iterate, length: float) -> Iterate:
        """By that multiple of the step."""
        owns = [own + length * change for own, change in zip(self.owns, step.owns, strict=True)]
        return Iterate(self.point + length * step.point, owns)


class Optimum(NamedTuple):
    """The greatest value is at most `gap` above `value`, which `point` has at that weight."""

    value: float
    gap: float
    # What the gap is small beside.
    scale: float
    point: Array
    weight: float


class System:
    """The Newton system at one iterate, for any objective."""

    def __init__(self, terms: list[Term], at: Iterate) -> None:
        self.at = at
        try:
            pairs = zip(terms, at.owns, strict=True)
            self._models = [term.model(at.point, own) for term, own in pairs]
            maps = [Affine(model.rows, model.residuals) for model in self._models]
            (triangle, self._residuals), _ = triangularized(maps)
            # It maps the unit ball onto the Dikin ellipsoid, which lies within the body.
            self.frame = solve_triangular(triangle, np.eye(len(at.point)))
        except ValueError:
            # The system is singular, or has overflowed.
            raise StalledError from None

    def step(self, pull: Array) -> tuple[Iterate, float]:
        """The Newton step for the barrier less `pull @ x`, and its squared length."""
        scaled = pull @ self.frame - self._residuals
        step = self.frame @ scaled
        owns, lengths = zip(*(model.own_step(step) for model in self._models), strict=True)
        return Iterate(step, list(owns)), float(scaled @ scaled) + sum(lengths)


class Path:
    """Raises `StalledError` unless the terms have an analytic centre within `reach`."""

    def __init__(self, terms: list[Term], dim: int, call: Call, reach: float = math.inf) -> None:
        self._terms, self._call, self._reach = terms, call, reach
        origin = Iterate(np.zeros(dim), [term.start for term in terms])
        if self._barrier(origin) == math.inf:
            raise StalledError
        self._center = self._centered(System(terms, origin), np.zeros(dim), 1.0)
        if not np.abs(self._center.frame).max() < reach:
            raise StalledError

    def maximize(self, direction: Array, unit: float = math.inf) -> Optimum:
        """As accurately as rounding allows. A width beyond `unit` does not widen the tolerance."""
        system = self._center
        width = float(np.linalg.norm(direction @ system.frame))
        degree = sum(term.degree for term in self._terms)
        base = float(direction @ system.at.point) if unit == math.inf else 0.0
        best = Optimum(base, math.inf, width, system.at.point, 0.0)
        weight, length = 1 / width, 1.0
        while best.gap > RTOL * best.scale:
            try:
                system = self._centered(system, weight * direction, length)
            except StalledError:
                break
            value = float(direction @ system.at.point)
            scale = max(min(width, unit), abs(value - base))
            best = Optimum(value, GAP_MARGIN * degree / weight, scale, system.at.point, weight)
            # The path is nearly linear in 1 / weight, and Newton's step overshoots by the growth.
            growth = min(GROWTH, max(2.0, 2 * best.gap / (RTOL * scale)))
            weight, length = weight * growth, 1 / growth
        return best

    def _centered(self, system: System, pull: Array, length: float) -> System:
        """At the least of the barrier less `pull @ x`. The first step is tried at that length."""
        for _ in range(MAX_NEWTON_STEPS):
            self._call.check()
            step, squared = system.step(pull)
            if squared <= CENTERED**2:
                return system
            at = self._descend(system.at, step, squared, float(pull @ step.point), length)
            if not np.abs(at.point).max() < self._reach:
                break
            system, length = System(self._terms, at), 1.0
        raise StalledError

    def _descend(
        self, at: Iterate, step: Iterate, squared: float, gain: float, length: float
    ) -> Iterate:
        before = self._barrier(at)
        # But for rounding, a step of twice this length would do.
        shortest = min(length, 0.5 / (1 + math.sqrt(squared))) / 2
        while length > shortest > 0:
            trial = at.moved(step, length)
            if self._barrier(trial) - before <= length * (gain - SUFFICIENT * squared):
                return trial
            length /= 2
        raise StalledError

    def _barrier(self, at: Iterate) -> float:
        pairs = zip(self._terms, at.owns, strict=True)
        return sum(term.value(at.point, own) for term, own in pairs)

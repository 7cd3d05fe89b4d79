"""A body as a product of smaller ones, each presolved by itself."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._bodies.body import Body
from .._bodies.constraints import TOLERANCE
from .._bodies.polytope import polytope_of
from .._core import Goal, RawEstimate
from .._runtime import shortcuts
from .._runtime.call import Call


@dataclass(frozen=True)
class Factors:
    """A body that is not empty, as a product of intervals and of other bodies."""

    bodies: list[Body]
    log_intervals: float
    dim: int
    declared_dim: int
    flat_cause: str

    @classmethod
    def of(cls, body: Body, method: str, call: Call) -> Factors:
        """Raises `EmptyBodyError`."""
        splits = method in ("auto", "exact") and shortcuts.enabled() and not body._form.parts
        bodies, widths = body._keep("factors", lambda: _split(body)) if splits else ([body], [])
        geometries = [factor._geometry(call) for factor in bodies]
        return cls(
            bodies,
            math.fsum(map(math.log, widths)),
            len(widths) + sum(geometry.dim for geometry in geometries),
            len(widths) + sum(geometry.reduced.declared_dim for geometry in geometries),
            next((geometry.flat_cause for geometry in geometries if geometry.flat_cause), ""),
        )

    def require_bounded(self, call: Call) -> None:
        """Refuse a product with an unbounded polytope in it."""
        for body in self.bodies:
            body._problem(call).core.require_finite()

    def volume(self, method: str, walk: str, goal: Goal, call: Call) -> RawEstimate:
        """The product's volume in its own affine hull."""
        problems = [body._problem(call).core for body in self.bodies]
        allowed = shortcuts.enabled()
        found = _core.measure(problems, goal, call, method=method, walk=walk, shortcuts=allowed)
        return found.scaled(self.log_intervals)


def _split(body: Body) -> tuple[list[Body], list[float]]:
    """The factors of a polytope. Those that are intervals come as their widths."""
    given = body._form.constraints
    with np.errstate(invalid="ignore", over="ignore"):
        widths = given.upper - given.lower
        is_interval = np.isfinite(widths) & (widths > 100 * TOLERANCE * np.abs(given.upper))
    is_interval &= ~(given.A.any(axis=0) | given.A_eq.any(axis=0))
    if is_interval.all() and not given.has_rows:
        return [], widths.tolist()
    factors = given.factors()
    if len(factors) == 1:
        return [body], []
    bodies: list[Body] = []
    intervals = []
    for variables, part in factors:
        if is_interval[variables[0]] and not part.has_rows:
            intervals.append(float(widths[variables[0]]))
        else:
            bodies.append(polytope_of(part))
    return bodies, intervals

"""A body as a product of smaller ones, each presolved by itself."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._bodies.body import Body
from .._bodies.constraints import TOLERANCE
from .._bodies.polytope import polytope_of
from .._bodies.rows import leading_columns, used_columns
from .._bodies.sparse import SparseProblem, has_fallback
from .._core import Goal, RawEstimate
from .._errors import NotSparseError
from .._runtime import shortcuts
from .._runtime.call import Call


@dataclass(frozen=True)
class Factors:
    """A body that is not empty, as a product of intervals and of other bodies."""

    bodies: list[Body]
    # For each of those; None if it is left to the dense methods.
    sparse: list[SparseProblem | None]
    log_intervals: float
    dim: int
    declared_dim: int
    flat_cause: str

    @classmethod
    def of(cls, body: Body, method: str, walk: str, call: Call) -> Factors:
        """Raises `EmptyBodyError`."""
        splits = method in ("auto", "exact") and shortcuts.enabled() and not body._form.parts
        bodies, widths = body._keep("factors", lambda: _split(body)) if splits else ([body], [])
        may_be_sparse = method in ("auto", "exact", "annealing")
        sparse = [
            factor._sparse_problem(call, is_forced=walk == "tableau") if may_be_sparse else None
            for factor in bodies
        ]
        hulls = [own or factor._geometry(call) for own, factor in zip(sparse, bodies, strict=True)]
        return cls(
            bodies,
            sparse,
            math.fsum(map(math.log, widths)),
            len(widths) + sum(hull.dim for hull in hulls),
            len(widths) + sum(hull.declared_dim for hull in hulls),
            next((hull.flat_cause for hull in hulls if hull.flat_cause), ""),
        )

    def require_bounded(self, call: Call) -> None:
        """Refuse a product with an unbounded polytope in it."""
        for sparse, body in zip(self.sparse, self.bodies, strict=True):
            (sparse or body._problem(call).core).require_finite()

    def volume(self, method: str, walk: str, goal: Goal, call: Call) -> RawEstimate:
        """The product's volume in its own affine hull."""
        pairs = zip(self.sparse, self.bodies, strict=True)
        problems = [(sparse or body._problem(call)).core for sparse, body in pairs]
        allowed = shortcuts.enabled()
        try:
            found = _core.measure(problems, goal, call, method=method, walk=walk, shortcuts=allowed)
        except NotSparseError:
            is_forced = walk == "tableau"
            if not all(has_fallback(body._form, is_forced=is_forced) for body in self.bodies):
                raise
            return replace(self, sparse=[None] * len(self.bodies)).volume(method, walk, goal, call)
        return found.scaled(self.log_intervals)


def _split(body: Body) -> tuple[list[Body], list[float]]:
    """The factors of a polytope. Intervals come as their widths, and points not at all."""
    given = body._form.constraints
    with np.errstate(invalid="ignore", over="ignore"):
        widths = given.upper - given.lower
        is_interval = np.isfinite(widths) & (widths > 100 * TOLERANCE * np.abs(given.upper))
        is_point = widths == 0
    is_alone = is_interval | is_point
    stored = (given.stored_A, given.stored_A_eq)
    is_alone &= ~(used_columns(given.stored_A) | used_columns(given.stored_A_eq))
    # Rows with no variable go to the first one's factor.
    if is_alone[0] and given.has_rows:
        is_alone[0] = all((leading_columns(rows) >= 0).all() for rows in stored)
    own_widths = widths[is_alone & is_interval].tolist()
    if is_alone.all():
        return [], own_widths
    parts = [part for _, part in given.factors(without=is_alone)]
    if parts[0] is given:
        return [body], []
    return [polytope_of(part) for part in parts], own_widths

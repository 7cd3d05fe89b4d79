"""A Dirichlet density on a body, in the logs of the shares. There it has no poles."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._bodies.body import Body
from .._bodies.constraints import TOLERANCE
from .._bodies.problem import AnyWeight, Chart, OnLogShares, Problem, Target
from .._bodies.shapes import Affine, ByLogShares, Facets, Shape, intersection, preimage, widths
from .._inputs.arrays import Array
from .._runtime.call import Call
from .dirichlet import Simplex

# The core measures no bounded body in these coordinates, so it need not find out.
UNBOUNDED = "the logs of shares have no least value"


@dataclass(frozen=True)
class LogShares:
    """The body is `logs = basis @ y` for the `y` in `straight`, less what the rest cuts off."""

    body: Body
    simplex: Simplex
    # Orthonormal, along the body.
    basis: Array
    # With `equalities @ shares == 0` on the body, and orthonormal.
    equalities: Array
    straight: Facets
    # The rows of the simplex that are curved in the logs.
    bent: Array
    start: Array

    @classmethod
    def of(cls, body: Body, simplex: Simplex, call: Call) -> LogShares:
        """Of a body that is more than a point."""
        geometry = body._geometry(call)
        hull = simplex.shares.after(geometry.output)
        center = hull(geometry.start)
        axes = np.linalg.qr(np.c_[hull.matrix, center], mode="complete").Q
        basis = axes[:, : geometry.dim]
        equalities = np.ascontiguousarray(axes[:, geometry.dim + 1 :].T)
        rows = simplex.rows[(simplex.rows > 0).any(axis=1)]
        rows = rows[widths(rows @ basis) > TOLERANCE * widths(rows)]
        # A limit on the ratio of two shares is one on the difference of their logs.
        is_ratio = (np.count_nonzero(rows, axis=1) == 2) & (not len(equalities))
        ratios = rows[is_ratio]
        limits = np.log(-ratios.min(axis=1) / ratios.max(axis=1))
        straight = Facets(np.sign(ratios) @ basis, limits)
        start = np.log(center.clip(np.finfo(float).tiny)) @ basis
        return cls(body, simplex, basis, equalities, straight, rows[~is_ratio], start)

    @property
    def is_straight(self) -> bool:
        """Whether the body is a polyhedron in the logs, and those are quick to undo."""
        return not (len(self.bent) or len(self.equalities) or self.body._form.parts)

    def problem(self, other: AnyWeight | None, log_constant: float, *, is_alone: bool) -> Problem:
        """With another density of the body's coordinates, and both their constants."""
        count, dim = len(self.basis), self.body.ambient_dim
        to_logs = Affine(self.basis, np.zeros(count))
        to_body = Affine(np.eye(dim, count), np.zeros(dim))
        shape: Shape = self.straight
        if not self.is_straight:
            parts = [
                preimage(part.shape, part.into.after(to_body)) for part in self.body._form.parts
            ]
            rest = ByLogShares(self.equalities, self.bent, intersection(parts) if parts else None)
            shape = intersection([shape, preimage(rest, to_logs)])
        other = other and other._replace(into=other.into.after(to_body))
        target = Target(shape, OnLogShares(self.equalities, self.simplex.alpha, other, to_logs))
        # The Gram determinant of all the equalities, and of the basis in the body's coordinates.
        log_jacobian = math.log(count - np.square(self.equalities.sum(axis=1)).sum())
        log_jacobian += math.log1p(-np.square(self.basis[dim:]).sum()) / 2
        log_factor = log_jacobian + log_constant
        is_plain = is_alone and not len(self.equalities)
        plain = (self.simplex.alpha, np.ascontiguousarray(self.simplex.rows)) if is_plain else None
        core = _core.Problem(target, self.start, to_logs, log_factor, UNBOUNDED, plain)
        return Problem(target, core, Chart(self.equalities, dim))

"""Volumes, and one volume's share of another."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._bodies.body import Body, require_body
from .._bodies.constraints import TOLERANCE
from .._bodies.polytope import polytope_of
from .._bodies.sector import Sector
from .._bodies.shapes import upper_triangle
from .._errors import EmptyBodyError, FlatBodyError
from .._gaussian.batches import Boxes
from .._gaussian.boxes import default_rtol, probabilities
from .._inputs.freedom import GAUSSIAN
from .._results.estimate import Estimate, Fields, product
from .._runtime import shortcuts
from .._runtime.call import Call
from .._runtime.goal import Goal, Rng, one_of
from .exact import ball_log_volume, exact_log_volume
from .position import round_polytope, round_uniform

if TYPE_CHECKING:
    from concurrent.futures import Executor

DEFAULT_RTOL = 0.05
METHODS = ("auto", "exact", "sequential", "annealing", "nested-balls")
ZERO = Fields(-math.inf)


def volume(
    body: Body | Sector,
    *,
    method: str = "auto",
    measure: str = "declared",
    walk: str | None = None,
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The volume of a body, or the surface measure of a sector.

    Parameters
    ----------
    method
        "auto", "exact", "sequential" (for polytopes), "annealing" or "nested-balls".
    measure
        "declared" measures in the affine space of the equalities that were given, and raises
        `FlatBodyError` if the body is flatter than that. "hull" measures in the body's true affine
        hull, and "ambient" in the whole space.
    walk
        For "nested-balls": "hit-and-run" (the default) or "grid".
    rtol
        The wanted half-width of the 95% interval of the log volume; by default 0.05.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> cm.volume(cm.Polytope([[1, 2, 3]], [6], lower=0))
    Estimate(6, dim=3, method='exact')
    """
    one_of(measure, "measure", ("declared", "hull", "ambient"))
    if walk is not None:
        one_of(walk, "walk", ("hit-and-run", "grid"))
        if method != "nested-balls":
            raise ValueError('walk is only for method="nested-balls"')
    with Call(workers, timeout, progress, executor) as call:
        if isinstance(body, Sector):
            goal = Goal.parse(rtol, default_rtol(len(body.normals)), max_evaluations, rng)
            return _surface(body, method, measure, goal, call)
        require_body(body, "body")
        one_of(method, "method", METHODS)
        goal = Goal.parse(rtol, DEFAULT_RTOL, max_evaluations, rng)
        try:
            factors = Factors.of(body, method, call)
        except EmptyBodyError:
            return ZERO.finish(body.ambient_dim)
        except FlatBodyError:
            if measure != "ambient":
                raise
            return ZERO.finish(body.ambient_dim)
        if measure == "ambient" and factors.dim < body.ambient_dim:
            return ZERO.finish(body.ambient_dim)
        factors.require_bounded(call)
        if measure == "declared" and factors.dim < factors.declared_dim:
            raise FlatBodyError(
                f"the body has {factors.dim} dimensions, "
                f"but was declared with {factors.declared_dim}: "
                f'{factors.flat_cause}. Use measure="hull" to measure it in its own {factors.dim} '
                'dimensions, or measure="ambient" to get 0'
            )
        return factors.volume(method, walk, goal, call).finish(factors.dim)


def fraction(
    part: Body | Sector,
    whole: Body | Sector,
    *,
    method: str = "auto",
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The share of `whole` that lies in `part`, both measured in the hull of `whole`.

    It is a ratio of two volumes, so a tiny share is as accurate as a large one.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> round(cm.fraction(cm.Polytope([[1, 1]], [1]), cm.Box([0, 0], [1, 1])).value, 12)
    0.5
    """
    with Call(workers, timeout, progress, executor) as call:
        if isinstance(part, Sector) and isinstance(whole, Sector):
            both = part & whole
            goal = Goal.parse(rtol, default_rtol(len(both.normals)), max_evaluations, rng)
            below = _sector_share(whole, method, goal.of_factor(0, 2), call.shared_by(2))
            if below.log_value == -math.inf:
                raise FlatBodyError(
                    "the whole sector has no interior, so no share of it is defined"
                )
            above = _sector_share(both, method, goal.of_factor(1, 2), call)
        elif isinstance(part, Body) and isinstance(whole, Body):
            one_of(method, "method", METHODS)
            goal = Goal.parse(rtol, DEFAULT_RTOL, max_evaluations, rng)
            outer = Factors.of(whole, method, call)
            outer.require_bounded(call)
            try:
                inner = Factors.of(whole & part, method, call)
            except (EmptyBodyError, FlatBodyError):
                return ZERO.finish()
            if inner.dim < outer.dim:
                return ZERO.finish()
            below = outer.volume(method, None, goal.of_factor(0, 2), call.shared_by(2))
            above = inner.volume(method, None, goal.of_factor(1 << 32, 2), call)
        else:
            raise TypeError("part and whole must be two bodies or two sectors")
    ratio = product([above, below.inverse()])
    return ratio._replace(log_value=min(ratio.log_value, 0.0)).finish()


def _sector_share(sector: Sector, method: str, goal: Goal, call: Call) -> Fields:
    boxes = Boxes.parse(0.0, None, None, None, sector.normals)
    return Fields(*probabilities(boxes, GAUSSIAN, method, goal, call)[0].tolist())


def _surface(sector: Sector, method: str, measure: str, goal: Goal, call: Call) -> Estimate:
    dim, share = sector.ambient_dim, _sector_share(sector, method, goal, call)
    if share.log_value == -math.inf and measure == "hull":
        reduced = sector.cone._geometry(call).reduced
        if reduced.dim:
            dim, triangle = reduced.dim, upper_triangle(reduced.basis)
            share = _sector_share(
                Sector(-np.linalg.solve(triangle.T, reduced.A.T).T), method, goal, call
            )
    return share.shifted(ball_log_volume(dim) + math.log(dim)).finish(dim - 1)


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
            body._geometry(call).require_bounded()

    def volume(self, method: str, walk: str | None, goal: Goal, call: Call) -> Fields:
        """In the hull."""
        found, unknown = [Fields(self.log_intervals)], []
        for body in self.bodies:
            geometry = body._geometry(call)
            if geometry.dim == 0:
                continue
            if method == "exact" or (method == "auto" and shortcuts.enabled()):
                call.check()
                if (log_volume := _exact(body, method, call)) is not None:
                    found.append(Fields(log_volume))
                    continue
            if method == "exact":
                raise ValueError('no exact method is quick enough for this body; use method="auto"')
            unknown.append(body)
        for index, body in enumerate(unknown):
            share = call.shared_by(len(unknown) - index)
            found.append(_estimate(body, method, walk, goal.of_factor(index, len(unknown)), share))
        return product(found)


def _split(body: Body) -> tuple[list[Body], list[float]]:
    """The factors of a polytope. Those that are plain intervals come as their widths."""
    given = body._form.constraints
    with np.errstate(invalid="ignore", over="ignore"):
        widths = given.upper - given.lower
        is_plain = np.isfinite(widths) & (widths > 100 * TOLERANCE * np.abs(given.upper))
    is_plain &= ~(given.A.any(axis=0) | given.A_eq.any(axis=0))
    if is_plain.all() and not len(given.b) and not len(given.b_eq):
        return [], widths.tolist()
    factors = given.factors()
    if len(factors) == 1:
        return [body], []
    bodies: list[Body] = []
    intervals = []
    for variables, part in factors:
        if is_plain[variables[0]] and not len(part.b) and not len(part.b_eq):
            intervals.append(float(widths[variables[0]]))
        else:
            bodies.append(polytope_of(part))
    return bodies, intervals


def _exact(body: Body, method: str, call: Call) -> float | None:
    geometry, insist = body._geometry(call), method == "exact"
    # In a list, so that a failure is kept too.
    return body._keep(
        f"exact for {method}", lambda: [exact_log_volume(geometry, call, insist=insist)]
    )[0]


def _estimate(body: Body, method: str, walk: str | None, goal: Goal, call: Call) -> Fields:
    geometry = body._geometry(call)
    if not geometry.parts and method != "nested-balls":
        polytope = round_polytope(body, call)
        found = polytope.volume(method, goal, call.settings())
        return Fields(*found).shifted(geometry.log_jacobian + polytope.log_determinant)
    if method == "sequential":
        raise ValueError('the sequential method needs a polytope; use method="auto"')
    rounded = round_uniform(body, call)
    settings = call.settings(rounded.shape)
    if method == "nested-balls":
        step_size = None if walk == "grid" else rounded.step_size
        found = _core.nested_ball_volume(rounded.shape, step_size, goal, rounded.queries, settings)
    else:
        found = _core.annealed_mass(rounded.shape, None, goal, rounded.queries, settings)
    return Fields(*found).shifted(rounded.log_jacobian)

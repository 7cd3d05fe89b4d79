"""Volumes, and one volume's share of another."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._bodies.body import Body, require_body
from .._bodies.geometry import Geometry
from .._bodies.least_squares import upper_triangle
from .._bodies.sector import Sector
from .._core import Goal, RawEstimate
from .._errors import EmptyBodyError, FlatBodyError
from .._gaussian.batches import Boxes
from .._gaussian.boxes import default_rtol, probability_of
from .._inputs.freedom import GAUSSIAN
from .._results.estimate import Estimate, finish
from .._runtime.call import Call
from .._runtime.goal import Rng, one_of, parse_goal
from .factors import Factors

if TYPE_CHECKING:
    from concurrent.futures import Executor

DEFAULT_RTOL = 0.05
MEASURES = ("declared", "hull", "ambient")
METHODS = ("auto", "exact", "sequential", "annealing", "nested-balls")
METHOD_OF_WALK = {"hit-and-run": "nested-balls", "grid": "nested-balls", "tableau": "annealing"}
ZERO = RawEstimate(-math.inf)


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
        For "nested-balls": "hit-and-run" (the default) or "grid". For "annealing" of a
        polytope, "tableau" insists on the method for large sparse ones.
    rtol
        The default, 0.05, asks for an answer within about 5%, 19 times in 20. It is the half-width
        of the 95% interval of the log volume.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> cm.volume(cm.Polytope([[1, 2, 3]], [6], lower=0))
    Estimate(6, dim=3, method='exact')
    """
    one_of(measure, "measure", MEASURES)
    if walk is not None:
        one_of(walk, "walk", tuple(METHOD_OF_WALK))
        if method != METHOD_OF_WALK[walk]:
            raise ValueError(f'walk="{walk}" is only for method="{METHOD_OF_WALK[walk]}"')
    with Call(workers, timeout, progress, executor) as call:
        if isinstance(body, Sector):
            goal = parse_goal(rtol, default_rtol(len(body.normals)), max_evaluations, rng)
            return _surface(body, method, measure, goal, call)
        require_body(body, "body")
        one_of(method, "method", METHODS)
        goal = parse_goal(rtol, DEFAULT_RTOL, max_evaluations, rng)
        factors = measurable(body, partial(Factors.of, body, method, walk or "auto", call), measure)
        if factors is None:
            return finish(ZERO, body.ambient_dim)
        factors.require_bounded(call)
        if measure == "declared":
            require_declared(factors)
        return finish(factors.volume(method, walk or "auto", goal, call), factors.dim)


def measurable[Hull: (Factors, Geometry)](
    body: Body, locate: Callable[[], Hull], measure: str
) -> Hull | None:
    """What `locate` finds of the body; None if it is empty, or flat in the ambient measure."""
    try:
        hull = locate()
    except EmptyBodyError:
        return None
    except FlatBodyError:
        if measure != "ambient":
            raise
        return None
    return None if measure == "ambient" and hull.dim < body.ambient_dim else hull


def require_declared(hull: Factors | Geometry) -> None:
    """Refuse a body that is flatter than its equalities say."""
    if hull.dim < hull.declared_dim:
        raise FlatBodyError(
            f"the body has {hull.dim} dimensions, but was declared with {hull.declared_dim}: "
            f'{hull.flat_cause}. Use measure="hull" to measure it in its own {hull.dim} '
            'dimensions, or measure="ambient" to get 0'
        )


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
            goal = parse_goal(rtol, default_rtol(len(both.normals)), max_evaluations, rng)
            denominator = _sector_share(whole, method, goal.of_factor(0, 2), call.shared_by(2))
            if denominator.log_value == -math.inf:
                raise FlatBodyError(
                    "the whole sector has no interior, so no share of it is defined"
                )
            numerator = _sector_share(both, method, goal.of_factor(1, 2), call)
        elif isinstance(part, Body) and isinstance(whole, Body):
            one_of(method, "method", METHODS)
            goal = parse_goal(rtol, DEFAULT_RTOL, max_evaluations, rng)
            outer = Factors.of(whole, method, "auto", call)
            outer.require_bounded(call)
            try:
                inner = Factors.of(whole & part, method, "auto", call)
            except EmptyBodyError, FlatBodyError:
                return finish(ZERO)
            if inner.dim < outer.dim:
                return finish(ZERO)
            denominator = outer.volume(method, "auto", goal.of_factor(0, 2), call.shared_by(2))
            numerator = inner.volume(method, "auto", goal.of_factor(1, 2), call)
        else:
            raise TypeError("part and whole must be two bodies or two sectors")
    return finish(numerator.over(denominator).at_most_one())


def _sector_share(sector: Sector, method: str, goal: Goal, call: Call) -> RawEstimate:
    boxes = Boxes.parse(0.0, None, None, None, sector.normals)
    return probability_of(boxes, GAUSSIAN, method, goal, call)


def _surface(sector: Sector, method: str, measure: str, goal: Goal, call: Call) -> Estimate:
    dim = sector.ambient_dim
    share = _sector_share(sector, method, goal, call)
    if share.log_value == -math.inf and measure == "hull":
        reduced = sector.cone._geometry(call).reduced
        if reduced.dim:
            dim = reduced.dim
            triangle = upper_triangle(reduced.basis)
            # The same sector, in orthonormal coordinates of its cone's hull.
            within_hull = Sector(-np.linalg.solve(triangle.T, reduced.A.T).T)
            share = _sector_share(within_hull, method, goal, call)
    log_sphere = math.log(2) + dim / 2 * math.log(math.pi) - math.lgamma(dim / 2)
    return finish(share.scaled(log_sphere), dim - 1)

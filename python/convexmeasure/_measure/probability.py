"""The mass that a Gaussian or Student t puts on a body."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._bodies.body import Body, body_of, require_body
from .._bodies.form import with_bounds_as_rows
from .._bodies.problem import Problem
from .._bodies.shapes import Affine
from .._core import Goal, RawEstimate
from .._densities.elliptical import Elliptical, Gaussian, StudentT
from .._densities.mass import locate_mass
from .._errors import EmptyBodyError, FlatBodyError
from .._gaussian.batches import Boxes
from .._gaussian.boxes import default_rtol, probability_of
from .._results.estimate import Estimate, finish
from .._runtime import shortcuts
from .._runtime.call import Call, positive_integer
from .._runtime.goal import Rng, one_of, parse_goal, positive_tolerance, seed_from
from .ellipsoids import Principal, is_ellipsoid, mass_of_ellipsoid, principal_axes
from .outside import DEFAULT_DRAWS, count_outside
from .volume import DEFAULT_RTOL, ZERO

if TYPE_CHECKING:
    from concurrent.futures import Executor

# The logs of the least masses that counting and annealing resolve better than rounded axes do.
LEAST_COUNTED, LEAST_ANNEALED = -10.0, -1e4


def probability(
    body: Body,
    density: Gaussian | StudentT,
    *,
    complement: bool = False,
    method: str = "auto",
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The probability that a draw from the density lies in the body; 0 if the body is flat.

    On a polytope the methods and the default `rtol` are those of `box_probability`. An ellipsoid
    or a Euclidean ball has a deterministic answer, by the method of `quadratic_probability`.
    Other bodies are annealed, by default to an `rtol` of 0.05.

    Parameters
    ----------
    complement
        Gives the probability of being outside. For a polytope and an ellipsoid it has the
        same relative accuracy however small. For other bodies draws are counted, which at the
        defaults reaches `rtol` down to about 2e-4.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> wedge = cm.Polytope([[1, 0], [0, 1], [1, -1]], [0, 0, 0])
    >>> round(cm.probability(wedge, cm.Gaussian()).value, 12)
    0.125
    >>> round(cm.probability(cm.Ball([0, 0], 100), cm.Gaussian(), complement=True).log_value, 8)
    -5000.0
    """
    require_body(body, "body")
    if not isinstance(density, Elliptical):
        raise TypeError(f"density must be a Gaussian or a StudentT, not {type(density).__name__}")
    with Call(workers, timeout, progress, executor) as call:
        goal = partial(parse_goal, rtol, max_evaluations=max_evaluations, rng=rng)
        if not complement:
            return finish(mass_on(body, density, method, goal, call))
        if not body._form.parts:
            return finish(_of_polytope(body, density, method, goal, call, complement=True))
        if method != "auto":
            raise ValueError(f'outside a curved body the only method is "auto", not {method!r}')
        rtol = positive_tolerance(rtol, "rtol", DEFAULT_RTOL)
        most = DEFAULT_DRAWS if max_evaluations is None else max_evaluations
        most = positive_integer(most, "max_evaluations")
        return _outside_curved(body, density, rtol, most, rng, call)


def mass_on(
    body: Body, density: Elliptical, method: str, goal: Callable[[float], Goal], call: Call
) -> RawEstimate:
    """`goal` takes the default `rtol`."""
    if body._form.parts:
        one_of(method, "method", ("auto", "annealing"))
        return _of_curved(body, density, method, goal(DEFAULT_RTOL), call)
    return _of_polytope(body, density, method, goal, call, complement=False)


def _of_polytope(
    body: Body,
    density: Elliptical,
    method: str,
    goal: Callable[[float], Goal],
    call: Call,
    *,
    complement: bool,
) -> RawEstimate:
    given = body._form.constraints
    mean, cov = density._fitted(body.ambient_dim, body.names)
    if given.has_rows:
        lower, A, upper = with_bounds_as_rows(given)
        boxes = Boxes.parse(lower, upper, mean, cov, A)
    else:
        boxes = Boxes.parse(given.lower, given.upper, mean, cov, None)
    aim = goal(default_rtol(boxes.size))
    return probability_of(boxes, np.array(density.df), method, aim, call, complement=complement)


def _standardized(body: Body, density: Elliptical, call: Call) -> tuple[Body, Affine] | bool:
    """The body in the coordinates in which the density is the standard one, and the map from those.

    If the density is a point or misses the body, whether it lies inside.
    """
    try:
        frame = density._frame(body, call)
    except EmptyBodyError:
        return False
    if not frame.matrix.size:
        return bool(body.contains(frame.shift))
    key = ("standard", density._key())
    return body._keep(key, lambda: body_of(body._form.pull_back(frame))), frame


def _principal(body: Body, standard: Body, frame: Affine) -> Principal | None:
    """The axes, if the density sees the body as an ellipsoid."""
    if not shortcuts.enabled() or not is_ellipsoid(standard._form):
        return None
    return standard._keep("axes", lambda: principal_axes(body._form.parts[0].into, frame))


def _is_best(found: RawEstimate, least_log: float) -> bool:
    """Whether quadrature beats a random method that serves down to that log mass.

    Where rounding may hide even the log's first digits, that method does better or names the cause.
    """
    is_deep = -math.inf < found.log_value < least_log
    return found.log_stderr <= DEFAULT_RTOL * (-found.log_value if is_deep else 0.5)


def _outside_curved(
    body: Body, density: Elliptical, rtol: float, most: int, rng: Rng, call: Call
) -> Estimate:
    if isinstance(seen := _standardized(body, density, call), bool):
        return finish(ZERO if seen else RawEstimate(0.0))
    standard, frame = seen
    axes = _principal(body, standard, frame)
    found = axes and mass_of_ellipsoid(axes, density.df, rtol, call, complement=True)
    if found and _is_best(found, LEAST_COUNTED):
        return finish(found)
    return count_outside(standard._form, density.df, rtol, most, seed_from(rng), call)


def _of_curved(body: Body, density: Elliptical, method: str, goal: Goal, call: Call) -> RawEstimate:
    if isinstance(seen := _standardized(body, density, call), bool):
        return RawEstimate(0.0) if seen else ZERO
    standard, frame = seen
    axes = _principal(body, standard, frame) if method == "auto" else None
    found = axes and mass_of_ellipsoid(axes, density.df, goal.rtol, call, complement=False)
    if found and _is_best(found, LEAST_ANNEALED):
        return found
    try:
        geometry = standard._keep("mass", lambda: locate_mass(standard._form, density.df, call))
    except EmptyBodyError, FlatBodyError:
        return ZERO
    if geometry.dim < standard.ambient_dim:
        return ZERO
    weight = density._weight(geometry.output, density.df)
    problem = standard._keep("weighted", lambda: Problem.of(geometry, weight))
    mass = _core.measure([problem.core], goal, call, method=method, walk="auto", shortcuts=False)
    return mass.at_most_one()

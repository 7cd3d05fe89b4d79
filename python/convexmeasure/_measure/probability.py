"""The mass that a Gaussian or Student t puts on a body."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._bodies.body import Body, body_of, require_body
from .._bodies.form import with_bounds_as_rows
from .._bodies.problem import Problem
from .._core import Goal, RawEstimate
from .._densities.elliptical import Elliptical, Gaussian, StudentT
from .._densities.mass import locate_mass
from .._errors import EmptyBodyError, FlatBodyError
from .._gaussian.batches import Boxes
from .._gaussian.boxes import default_rtol, probability_of
from .._results.estimate import Estimate, finish
from .._runtime.call import Call
from .._runtime.goal import Rng, one_of, parse_goal
from .volume import DEFAULT_RTOL, ZERO

if TYPE_CHECKING:
    from concurrent.futures import Executor


def probability(
    body: Body,
    density: Gaussian | StudentT,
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
    """The probability that a draw from the density lies in the body; 0 if the body is flat.

    On a polytope the methods and the default `rtol` are those of `box_probability`. Other bodies
    are annealed, by default to an `rtol` of 0.05.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> wedge = cm.Polytope([[1, 0], [0, 1], [1, -1]], [0, 0, 0])
    >>> round(cm.probability(wedge, cm.Gaussian()).value, 12)
    0.125
    """
    require_body(body, "body")
    if not isinstance(density, Elliptical):
        raise TypeError(f"density must be a Gaussian or a StudentT, not {type(density).__name__}")
    with Call(workers, timeout, progress, executor) as call:
        goal = partial(parse_goal, rtol, max_evaluations=max_evaluations, rng=rng)
        return finish(mass_on(body, density, method, goal, call))


def mass_on(
    body: Body, density: Elliptical, method: str, goal: Callable[[float], Goal], call: Call
) -> RawEstimate:
    """`goal` takes the default `rtol`."""
    if body._form.parts:
        one_of(method, "method", ("auto", "annealing"))
        return _of_curved(body, density, method, goal(DEFAULT_RTOL), call)
    given = body._form.constraints
    mean, cov = density._fitted(body.ambient_dim, body.names)
    if given.has_rows:
        lower, A, upper = with_bounds_as_rows(given)
        boxes = Boxes.parse(lower, upper, mean, cov, A)
    else:
        boxes = Boxes.parse(given.lower, given.upper, mean, cov, None)
    return probability_of(boxes, np.array(density.df), method, goal(default_rtol(boxes.size)), call)


def _of_curved(body: Body, density: Elliptical, method: str, goal: Goal, call: Call) -> RawEstimate:
    """In the coordinates in which the density is the standard one."""
    try:
        frame = density._frame(body, call)
    except EmptyBodyError:
        return ZERO
    if not frame.matrix.size:
        return RawEstimate(0.0) if body.contains(frame.shift) else ZERO
    standard = body._keep(
        ("standard", density._key()), lambda: body_of(body._form.pull_back(frame))
    )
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

"""The mass that a Gaussian or Student t puts on a body."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._bodies.body import Body, body_of, require_body
from .._bodies.form import with_bounds_as_rows
from .._densities.elliptical import Elliptical, Gaussian, StudentT
from .._errors import EmptyBodyError, FlatBodyError
from .._gaussian.batches import Boxes
from .._gaussian.boxes import default_rtol, probabilities
from .._results.estimate import Estimate, Fields, finish_batch
from .._runtime.call import Call
from .._runtime.goal import Goal, Rng, one_of
from .mass import density_frame, locate_mass
from .position import round_elliptical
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
        if body._form.parts:
            one_of(method, "method", ("auto", "annealing"))
            return _annealed(
                body, density, Goal.parse(rtol, DEFAULT_RTOL, max_evaluations, rng), call
            ).finish()
        given, (mean, cov) = body._form.constraints, density._fitted(body.ambient_dim, body.names)
        is_box = not len(given.b) and not len(given.b_eq)
        lower, A, upper = (given.lower, None, given.upper) if is_box else with_bounds_as_rows(given)
        boxes = Boxes.parse(lower, upper, mean, cov, A)
        goal = Goal.parse(rtol, default_rtol(boxes.size), max_evaluations, rng)
        return finish_batch(probabilities(boxes, np.array(density.df), method, goal, call), ())


def _annealed(body: Body, density: Elliptical, goal: Goal, call: Call) -> Fields:
    try:
        frame = density_frame(body, density, call)
    except EmptyBodyError:
        return ZERO
    if not frame.matrix.size:
        return Fields(0.0) if body.contains(frame.shift) else ZERO
    standard = body._keep(
        ("standard", density._key()), lambda: body_of(body._form.pull_back(frame))
    )
    try:
        geometry = standard._keep("mass", lambda: locate_mass(standard._form, density.df, call))
    except (EmptyBodyError, FlatBodyError):
        return ZERO
    if geometry.dim < standard.ambient_dim:
        return ZERO
    rounded = standard._keep(
        "weighted", lambda: round_elliptical(geometry, geometry.output, density.df, call)
    )
    found = _core.annealed_mass(
        rounded.shape, rounded.weight, goal, rounded.queries, call.settings(rounded.shape)
    )
    mass = Fields(*found).shifted(rounded.log_jacobian)
    return mass._replace(log_value=min(mass.log_value, 0.0))

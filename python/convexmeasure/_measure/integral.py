"""The integral of a density over a body."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._bodies.body import Body, require_body
from .._core import Goal, RawEstimate
from .._densities.density import Density, require_density
from .._densities.elliptical import Elliptical
from .._densities.general import general_problem
from .._results.estimate import Estimate, finish
from .._runtime.call import Call
from .._runtime.goal import Rng, one_of, parse_goal
from .probability import mass_on
from .volume import DEFAULT_RTOL, MEASURES, ZERO, measurable, require_declared

if TYPE_CHECKING:
    from concurrent.futures import Executor


def integral(
    body: Body,
    density: Density,
    *,
    measure: str = "declared",
    rtol: float | None = None,
    rng: Rng = None,
    max_evaluations: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Estimate:
    """The integral of the density over the body; for a prior times a likelihood, the evidence.

    A tail or a pole that shows it to be infinite raises a `ValueError`.

    Parameters
    ----------
    measure
        As for `volume`, which is the integral of 1.
    rtol
        The default, 0.05, asks for an answer within about 5%, 19 times in 20.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> f"{cm.integral(cm.Polytope(lower=[0, 0]), cm.Exponential([2, 5]), rtol=0.01, rng=0):.2f}"
    '0.10'
    """
    require_body(body, "body")
    require_density(density)
    one_of(measure, "measure", MEASURES)
    goal = parse_goal(rtol, DEFAULT_RTOL, max_evaluations, rng)
    with Call(workers, timeout, progress, executor) as call:
        if (geometry := measurable(body, lambda: body._geometry(call), measure)) is None:
            return finish(ZERO, body.ambient_dim)
        if measure == "declared":
            require_declared(geometry)
        return finish(_in_hull(body, density, goal, call), geometry.dim)


def _in_hull(body: Body, density: Density, goal: Goal, call: Call) -> RawEstimate:
    geometry = body._geometry(call)
    if geometry.dim == 0:
        weight, log_constant = density._factor(body, call)
        return RawEstimate(
            _core.log_densities(weight, geometry.output.shift[None])[0] + log_constant
        )
    if isinstance(density, Elliptical) and geometry.dim == body.ambient_dim:
        return mass_on(body, density, "auto", lambda _: goal, call)
    problem = general_problem(density, body, call)
    return _core.measure([problem.core], goal, call, method="auto", walk="auto", shortcuts=False)

"""The exponential density."""

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body
from .._bodies.form import half_spaces
from .._bodies.geometry import Geometry, locate_jointly
from .._bodies.pencils import OFF_SCALE, has_spectrahedron
from .._bodies.problem import Problem
from .._bodies.sparse import LogTerms
from .._inputs.arrays import Array
from .._inputs.labels import Axis
from .._runtime.call import Call
from .density import Density
from .parameter import Parameter, names_of


class Exponential(Density):
    """Proportional to ``exp(-rate @ x)``; not for `probability`."""

    _kind = "exponential"
    rate: Array

    def __init__(self, rate: ArrayLike) -> None:
        coordinates = Axis()
        parameter = Parameter(rate, "rate", 1, coordinates)
        self._set(_parameters=(parameter,), names=names_of(coordinates), rate=parameter.array)

    def _log_terms(self, body: Body) -> LogTerms:
        (parameter,) = self._parameters
        zeros = np.zeros(body.ambient_dim)
        return LogTerms(-parameter.fitted(body.ambient_dim, body.names), zeros, zeros)

    def _sampled(self, body: Body, call: Call) -> Problem:
        geometry = self._locate(body, call)
        return Problem.of(geometry, self._factor(body, call).weight._replace(into=geometry.output))

    def _locate(self, body: Body, call: Call) -> Geometry:
        """The body's own, unless a spectrahedron is centred at another scale than the rate's.

        Only near the origin can doubles resolve a far smaller scale, so the mass is sought there.
        """
        geometry = body._geometry(call)
        (parameter,) = self._parameters
        rate = parameter.fitted(body.ambient_dim, body.names)
        steepness = np.abs(rate @ geometry.output.matrix).max()
        if not has_spectrahedron(geometry.parts) or 1 / OFF_SCALE < steepness < OFF_SCALE:
            return geometry
        # On a cone at the origin, the mean of `rate @ x` is the dimension.
        bulk = half_spaces(np.array([rate]), np.full(1, float(geometry.dim)))
        return locate_jointly(body._form, body._form.constraints.stack(bulk), call) or geometry

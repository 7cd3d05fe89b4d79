"""The sampler of a Gaussian with a sparse precision in a box."""

import numpy as np

from .. import _core
from .._bodies.body import Body
from .._densities.density import Density
from .._densities.elliptical import Gaussian
from .._densities.precision import Limits, Precision
from .._errors import EmptyBodyError
from .._inputs.labels import label_of
from .._runtime import shortcuts
from .._runtime.call import Call


def field_sampler(body: Body, density: Density | None, call: Call) -> _core.Sampler | None:
    """None leaves the body to the other samplers."""
    if not isinstance(density, Gaussian) or density.precision is None:
        return None
    if body._form.parts or body._form.constraints.has_rows:
        return None
    dim = body.ambient_dim
    mean, precision = density._fitted(dim, body.names)
    if not isinstance(precision, Precision):
        return None
    if shortcuts.enabled() and precision.core.prefers_dense(dim, call):
        return None
    box = body._form.constraints.uncrossed()
    is_empty = (box.lower > box.upper) | (box.lower == np.inf) | (box.upper == -np.inf)
    if is_empty.any():
        site = int(is_empty.argmax())
        name = label_of(body.names, site)
        raise EmptyBodyError(
            f"the box is empty: coordinate {name} must be at least {box.lower[site]} "
            f"and at most {box.upper[site]}"
        )
    return precision.core.sampler(Limits(box.lower, box.upper, mean), call)

"""Round affine copies of bodies."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body, body_of, require_body
from .._bodies.form import Form, Part, unconstrained
from .._bodies.geometry import Geometry
from .._bodies.polytope import Polytope
from .._bodies.shapes import Facets, Intersection, Preimage, Shape, preimage
from .._errors import FlatBodyError
from .._inputs.arrays import Array
from .._inputs.labels import Labels
from .._runtime.call import Call
from .._runtime.goal import one_of


@dataclass(frozen=True, eq=False)
class Rounding:
    """A round copy of a body. The original is ``body.transform(matrix, shift)``.

    The copy holds the ball of `inner_radius` around the origin and lies in that of `outer_radius`,
    which is infinite where the method certifies none. `names` labels the rows of `matrix` and
    `shift`, if the original has labels.
    """

    body: Body
    matrix: Array
    shift: Array
    inner_radius: float
    outer_radius: float
    names: Labels | None = None


class RoundBody(Body):
    """A round copy of a labelled body. Its image under its own `Rounding` has the labels again."""

    _matrix: Array
    _original_names: Labels

    def transform(self, matrix: ArrayLike, shift: ArrayLike | None = None) -> Body:
        """The set ``{matrix @ x + shift}``, for a matrix of full column rank."""
        image = super().transform(matrix, shift)
        if image.names is None and np.array_equal(matrix, self._matrix):
            return body_of(image._form, self._original_names)
        return image


class RoundPolytope(RoundBody, Polytope):
    """The same for a polytope."""


def round_body(
    body: Body,
    *,
    method: str = "isotropic",
    timeout: float | None = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> Rounding:
    """An affine copy of the body that is round and full-dimensional.

    Parameters
    ----------
    method
        "isotropic" brings the mean near zero and the covariance near the identity. "ellipsoid"
        certifies both radii; it needs separating planes, which an `Oracle` lacks.
    """
    require_body(body, "body")
    one_of(method, "method", ("isotropic", "ellipsoid"))
    if method == "ellipsoid" and any(part.is_test for part in body._form.parts):
        raise ValueError(
            "the ellipsoid method needs separating planes, which a membership test does not give; "
            'use method="isotropic"'
        )
    with Call(workers, timeout, progress) as call:
        geometry = body._geometry(call)
        if geometry.dim == 0:
            raise FlatBodyError("the body is a single point, which cannot be made round")
        found = body._problem(call).core.sandwich(call, certified=method == "ellipsoid")
    output = geometry.output.after(found.frame)
    copy = _as_body(preimage(geometry.shape, found.frame), geometry)
    if body.names is not None:
        form = copy._form
        copy = object.__new__(RoundBody if form.parts else RoundPolytope)
        Body.__init__(copy, form, _matrix=output.matrix.copy(), _original_names=body.names)
    return Rounding(
        copy, output.matrix, output.shift, found.inner_radius, found.outer_radius, body.names
    )


def _as_body(shape: Shape, original: Geometry) -> Body:
    radii = {id(part.shape): part.radius for part in original.parts}
    space = unconstrained(original.dim)
    form = Form(space, hints=(np.zeros(original.dim),))
    for leaf in shape.shapes if isinstance(shape, Intersection) else [shape]:
        match leaf:
            case Facets(A, b):
                form = form.intersect(Polytope(A, b)._form)
            case Preimage(inner, frame):
                # A cone is wrapped in a `Preimage` among the parts, and has no radius.
                part = Part(inner, frame, radii.get(id(inner), math.inf))
                form = form.intersect(Form(space, (part,)))
    return body_of(form)

"""The public face of rounding."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._bodies.body import Body, body_of, require_body
from .._bodies.form import Form, Part, unconstrained
from .._bodies.polytope import Polytope
from .._bodies.shapes import Affine, Shape, preimage
from .._errors import FlatBodyError
from .._inputs.arrays import Array
from .._inputs.labels import Labels
from .._runtime.call import Call
from .._runtime.goal import one_of
from .position import round_uniform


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
        if (dim := body._geometry(call).dim) == 0:
            raise FlatBodyError("the body is a single point, which cannot be made round")
        isotropic = round_uniform(body, call)
        shape, output = isotropic.shape, isotropic.output
        if method == "isotropic":
            inner, outer = _core.inner_radius(shape, call.settings()), math.inf
        else:
            frame, inner, outer = _core.sandwich(shape, call.settings())
            shape, output = preimage(shape, Affine(*frame)), output.after(Affine(*frame))
    copy = _as_body(shape, body, dim)
    if body.names is not None:
        form, copy = copy._form, object.__new__(RoundBody if copy._form.parts else RoundPolytope)
        Body.__init__(copy, form, _matrix=output.matrix.copy(), _original_names=body.names)
    return Rounding(copy, output.matrix.copy(), output.shift.copy(), inner, outer, body.names)


def _as_body(shape: Shape, original: Body, dim: int) -> Body:
    radii = {id(part.shape): part.radius for part in original._geometry(Call()).parts}
    form = Form(unconstrained(dim), hints=(Affine.identity(dim).shift,))
    for leaf in shape[1] if shape[0] == "intersection" else [shape]:
        if leaf[0] == "polytope":
            form = form.intersect(Polytope(*leaf[1:])._form, ())
        else:
            form = form.intersect(
                Form(unconstrained(dim), (Part(leaf[1], leaf[2], radii[id(leaf[1])]),)), ()
            )
    return body_of(form)

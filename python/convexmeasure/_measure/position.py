"""A body, or a density on it, in near-isotropic position."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .. import _core
from .._bodies.body import Body
from .._bodies.geometry import Geometry
from .._bodies.shapes import Affine, Dilation, Shape, preimage
from .._inputs.arrays import Array
from .._runtime.call import Call

# Uniform, the slope of an exponential, or the whitening map and df of a Student t.
Weight: TypeAlias = Array | tuple[Affine, float] | None


@dataclass(frozen=True, eq=False)
class Round:
    """The body is the image of `shape` under `output`; the origin is interior to `shape`."""

    shape: Shape
    weight: Weight
    output: Affine
    log_jacobian: float
    # Places for chains to start, and a step size for a walk that knows only membership.
    points: Array
    step_size: float
    queries: float = 0.0


def round_polytope(body: Body, call: Call) -> _core.RoundPolytope:
    """By expectation propagation, from the presolve's coordinates."""
    geometry = body._geometry(call)
    geometry.require_bounded()
    A, b = geometry.reduced.A, geometry.reduced.b
    return body._keep(
        "polytope", lambda: _core.RoundPolytope(A, b, np.zeros(geometry.dim), call.settings())
    )


def round_uniform(body: Body, call: Call, *, convex: bool = True) -> Round:
    """By the cheapest means that the body allows."""
    geometry = body._geometry(call)

    def known(frame: Affine, shape: Shape) -> Round:
        log_jacobian, dim = geometry.log_jacobian + frame.log_determinant(), geometry.dim
        return Round(
            shape, None, geometry.output.after(frame), log_jacobian, np.zeros((1, dim)), 2 / dim
        )

    def make() -> Round:
        if not geometry.parts:
            polytope = round_polytope(body, call)
            return known(Affine(*polytope.frame()), ("polytope", *polytope.facets()))
        if (part := geometry.sole_part) and part.shape[0] == "ball":
            scaling = Dilation.of(_ball_deviation(*part.shape[1:]), np.zeros(geometry.dim))
            return known(part.into.inverse().after(scaling), preimage(part.shape, scaling))
        return by_sampling(geometry, None, call, convex=convex)

    return body._keep("round" if convex else "round, perhaps not convex", make)


def by_sampling(geometry: Geometry, weight: Weight, call: Call, *, convex: bool = True) -> Round:
    """By the covariance of samples. `weight` is given in the geometry's coordinates."""
    found = _core.isotropic(geometry.shape, weight, geometry.start, convex, call.settings())
    frame = Affine(*found[0])
    if isinstance(weight, tuple):
        weight = (weight[0].after(frame), weight[1])
    elif weight is not None:
        weight = weight @ frame.matrix
    log_jacobian = geometry.log_jacobian + frame.log_determinant()
    return Round(
        preimage(geometry.shape, frame),
        weight,
        geometry.output.after(frame),
        log_jacobian,
        *found[1:],
    )


def round_elliptical(geometry: Geometry, whiten: Affine, df: float, call: Call) -> Round:
    """For the standard Student t of the image under `whiten`.

    With finite `df` the result is the cone over the body, where tails are light. Its `output` gives
    `(s * x, s)` for a point `x`.
    """
    if df < math.inf:
        geometry = replace(
            geometry,
            shape=("cone", geometry.shape),
            start=np.r_[geometry.start, 1.0],
            output=geometry.output.homogeneous(1.0),
            log_jacobian=geometry.log_jacobian + math.log(df) / 2,
        )
        whiten = whiten.homogeneous(math.sqrt(df))
    return by_sampling(geometry, (whiten, df), call)


def _ball_deviation(dim: int, p: float) -> float:
    """The standard deviation of a coordinate in the unit ball of the p-norm."""
    logs = (
        math.lgamma(3 / p)
        - math.lgamma(1 / p)
        + math.lgamma(dim / p + 1)
        - math.lgamma((dim + 2) / p + 1)
    )
    return math.exp(logs / 2)

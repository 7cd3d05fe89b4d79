"""Chooses and prepares the sampler for a body, a density and a walk."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._bodies.body import Body, body_of
from .._bodies.form import unconstrained
from .._bodies.geometry import Geometry
from .._bodies.presolve import presolve
from .._bodies.shapes import Affine, Shape, least_squares, preimage, upper_triangle
from .._densities.density import Density
from .._densities.elliptical import Elliptical
from .._densities.exponential import Exponential
from .._errors import UnboundedBodyError
from .._inputs.arrays import Array, as_array
from .._measure.mass import crop_to_mass, density_frame, extent, is_off_scale, locate_exponential
from .._measure.position import Round, by_sampling, round_elliptical, round_polytope, round_uniform
from .._runtime import shortcuts
from .._runtime.call import Call
from .direct import DirectBall, OnePoint

POLYTOPE_WALKS = ("auto", "billiard", "sequential")
# With fewer degrees of freedom, an unbounded body has points too far out for single precision.
LEAST_BILLIARD_DF = 3
# Rounding in the coordinates of a body this many deviations large moves a density by 1e-7 of one.
MAX_EXTENT = 1e9


@dataclass(frozen=True)
class GridWalk:
    """The lazy walk on the grid of that `step`, in the user's own coordinates and with no rounding.

    It needs no convexity, but its time to mix grows as ``dim * (width / step)**2``.
    """

    step: float

    def __post_init__(self) -> None:
        if as_array(self.step, "step", 0) <= 0:
            raise ValueError(f"step must be positive, not {self.step}")


@dataclass(frozen=True, eq=False)
class Prepared:
    """A sampler, with the shape that an executor needs for it."""

    sampler: _core.Sampler | DirectBall | OnePoint
    shape: Shape | None = None


def prepare(
    body: Body, density: Density | None, walk: str | GridWalk, thin: int | None, call: Call
) -> Prepared:
    """Kept with the body, so that a second call starts at once."""

    def make() -> Prepared:
        geometry = body._geometry(call)
        if geometry.dim == 0:
            return Prepared(OnePoint(geometry.output.shift))
        if density is not None and (isinstance(walk, GridWalk) or walk == "grid"):
            raise ValueError("the grid walk samples only the uniform density")
        if isinstance(walk, GridWalk):
            return _on_grid(geometry, walk.step, thin, call)
        if isinstance(density, Elliptical):
            return _elliptical(body, density, walk, call)
        if isinstance(density, Exponential):
            rate = density._parameters[0].fitted(body.ambient_dim, body.names)
            geometry = locate_exponential(body._form, geometry, rate, call)
            return _exponential(geometry, -rate @ geometry.output.matrix, walk, call)
        part = geometry.sole_part
        if walk == "auto" and part and part.shape[0] == "ball" and shortcuts.enabled():
            return Prepared(DirectBall(part.shape[2], geometry.output.after(part.into.inverse())))
        if not geometry.parts and walk in POLYTOPE_WALKS:
            return Prepared(
                round_polytope(body, call).sampler(walk, geometry.output, call.settings())
            )
        return _of_round(round_uniform(body, call, convex=walk != "grid"), walk, call)

    key = (
        density and density._key(),
        walk,
        thin if isinstance(walk, GridWalk) else None,
        shortcuts.enabled(),
    )
    return body._keep(key, make)


def _of_round(rounded: Round, walk: str, call: Call) -> Prepared:
    start = (rounded.points, rounded.step_size)
    sampler = _core.Sampler.of_body(
        rounded.shape, rounded.weight, walk, start, rounded.output, call.settings()
    )
    return Prepared(sampler, rounded.shape)


def _on_grid(geometry: Geometry, step: float, thin: int | None, call: Call) -> Prepared:
    geometry.require_bounded()
    frame = Affine(user_axes(geometry), geometry.start)
    if geometry.parts:
        # The walk's enlargement is about this point, and the less room it has the more is wasted.
        center = _core.roomier_center(preimage(geometry.shape, frame), call.settings())
        frame = Affine(frame.matrix, frame(center))
    shape = preimage(geometry.shape, frame)
    output = geometry.output.after(frame)
    return Prepared(_core.Sampler.on_grid(shape, step, thin, output, call.settings()), shape)


def user_axes(geometry: Geometry) -> Array:
    """The user's unit axes in the geometry's coordinates; orthonormal ones in a flat hull."""
    matrix = geometry.output.matrix
    return np.linalg.inv(matrix if len(matrix) == geometry.dim else upper_triangle(matrix)).astype(
        np.float64
    )


def _elliptical(body: Body, density: Elliptical, walk: str, call: Call) -> Prepared:
    frame, df = density_frame(body, density, call), density.df
    if not frame.matrix.size:
        if not body.contains(frame.shift):
            raise ValueError("the density is a single point, and that is outside the body")
        return Prepared(OnePoint(frame.shift))
    if frame.matrix.shape[1] < body.ambient_dim:
        # A singular density lives in a subspace, so only the body's section there matters.
        geometry = body_of(body._form.pull_back(frame))._geometry(call)
        whiten, geometry = geometry.output, replace(geometry, output=frame.after(geometry.output))
        if geometry.dim == 0:
            return Prepared(OnePoint(geometry.output.shift))
    else:
        geometry = body._geometry(call)
        whiten = frame.inverse().after(geometry.output)
    is_bounded = geometry.reduced.unbounded_cause is None
    if (size := extent(whiten)) > MAX_EXTENT or is_off_scale(geometry, whiten):
        near = crop_to_mass(body._form.pull_back(frame), geometry.dim, size, df, call)
        if near is not None:
            whiten, geometry = near.output, replace(near, output=frame.after(near.output))

    # On a flat body the density is that of the same family, conditioned on the hull.
    standard, distance = least_squares([whiten])
    if df < math.inf:
        conditional = df + len(whiten.shift) - geometry.dim
        standard, df = (
            Affine(standard.matrix * math.sqrt((df + distance) / conditional), standard.shift),
            conditional,
        )
    if not geometry.parts and walk in POLYTOPE_WALKS:
        may_round = df >= LEAST_BILLIARD_DF or is_bounded
        facets, output = (
            _facets(preimage(geometry.shape, standard)),
            geometry.output.after(standard),
        )
        sampler = _core.Sampler.of_elliptical(facets, df, walk, may_round, output, call.settings())
        if sampler is None and may_round:
            sampler = _core.Sampler.of_rounded_elliptical(
                _facets(geometry.shape), whiten, density.df, geometry.output, call.settings()
            )
        if sampler is not None:
            return Prepared(sampler)
    geometry = geometry.seen_through(standard)
    return _of_round(
        round_elliptical(geometry, Affine.identity(geometry.dim), df, call), walk, call
    )


def _facets(polytope: Shape) -> tuple[Array, Array]:
    """The rows and limits. A fit wants a row, and one with no limit changes nothing."""
    _, A, b = polytope
    return (A, b) if len(b) else (np.eye(1, A.shape[1]), np.array([np.inf]))


def _exponential(geometry: Geometry, slope: Array, walk: str, call: Call) -> Prepared:
    if geometry.parts:
        return _of_round(by_sampling(geometry, slope, call), walk, call)
    # The mass is finite exactly if the part where the density is high is bounded, and that part's
    # centre is a good place to start from.
    A, b = geometry.reduced.A, geometry.reduced.b
    high = replace(unconstrained(geometry.dim), A=np.vstack([A, -slope]), b=np.r_[b, geometry.dim])
    core = presolve(high, call)
    if core.unbounded_cause is not None:
        raise UnboundedBodyError(
            "the exponential density has infinite mass: the body is unbounded in a direction in "
            "which rate @ x does not grow"
        )
    frame = Affine(core.basis, core.origin)
    geometry, slope = replace(geometry, start=core.origin).seen_through(frame), slope @ frame.matrix
    polytope = _core.RoundPolytope(geometry.shape[1], geometry.shape[2], slope, call.settings())
    if walk in POLYTOPE_WALKS:
        return Prepared(polytope.sampler(walk, geometry.output, call.settings()))
    frame = Affine(*polytope.frame())
    geometry = replace(geometry, start=frame.shift).seen_through(frame)
    return _of_round(by_sampling(geometry, slope @ frame.matrix, call), walk, call)

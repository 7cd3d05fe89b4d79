"""The body, sector and density that a command's inputs describe."""

import operator
from functools import reduce

import numpy as np

from .._bodies.body import Body
from .._bodies.combinations import Hull
from .._bodies.polytope import Polytope
from .._bodies.sector import Sector
from .._densities.density import Density
from .._densities.elliptical import Gaussian, StudentT
from .._densities.exponential import Exponential
from .inputs import Inputs

CONSTRAINTS = ("A", "b", "A_eq", "b_eq", "lower", "upper")


def body_from(inputs: Inputs) -> Body:
    """The intersection of all that is given."""
    parts = [inputs.body] if inputs.body else []
    if "points" in inputs.arrays:
        parts.append(Hull(inputs.arrays["points"]))
    if given := {key: inputs.arrays[key] for key in CONSTRAINTS if key in inputs.arrays}:
        # A bound of full length gives the dimension, where the others may be plain numbers.
        lower = given.pop("lower", -np.inf) + np.zeros(inputs.dim)
        parts.append(Polytope(**given, lower=lower, names=inputs.names))
    if not parts:
        raise ValueError("no set is given; use a FILE, --A and --b, --lower, --upper or --points")
    return reduce(operator.and_, parts)


def is_sector(inputs: Inputs) -> bool:
    return "normals" in inputs.arrays or "generators" in inputs.arrays


def sector_from(inputs: Inputs) -> Sector:
    """The intersection of all that is given."""
    if mixed := [key for key in (*CONSTRAINTS, "points") if key in inputs.arrays]:
        raise ValueError(f"a sector is given by normals or generators, and cannot have {mixed[0]}")
    parts = [_directions_of(inputs.body)] if inputs.body else []
    if "normals" in inputs.arrays:
        parts.append(Sector(inputs.arrays["normals"]))
    if "generators" in inputs.arrays:
        parts.append(Sector.from_generators(inputs.arrays["generators"]))
    if not parts:
        raise ValueError("no sector is given; use --normals or --generators")
    return reduce(operator.and_, parts)


def _directions_of(cone: Body) -> Sector:
    if not isinstance(cone, Polytope) or cone.b.any() or cone.b_eq.any() or _has_bounds(cone):
        raise ValueError(
            "the file is not a cone at the origin: it must hold rays, or rows with b = 0"
        )
    return Sector(np.vstack([-cone.A, cone.A_eq, -cone.A_eq]))


def _has_bounds(body: Polytope) -> bool:
    return bool(np.isfinite([body.lower, body.upper]).any())


def elliptical_from(inputs: Inputs, df: float | None) -> Gaussian | StudentT:
    mean, cov = inputs.arrays.get("mean"), inputs.arrays.get("cov")
    return Gaussian(mean, cov) if df is None else StudentT(df, mean, cov)


def density_from(inputs: Inputs, df: float | None, gaussian: bool) -> Density | None:
    """None for the uniform density."""
    is_elliptical = gaussian or df is not None or "mean" in inputs.arrays or "cov" in inputs.arrays
    if "rate" not in inputs.arrays:
        return elliptical_from(inputs, df) if is_elliptical else None
    if is_elliptical:
        raise ValueError("--rate cannot be combined with --gaussian, --mean, --cov or --df")
    return Exponential(inputs.arrays["rate"])

"""Checks of lengths and hyperplanes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body, require_body
from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis


def as_length(value: ArrayLike, name: str, ndim: int | None = None, *, zero: bool = False) -> Array:
    """Positive, or with `zero` not negative."""
    array = as_array(value, name, ndim)
    if (array < 0 if zero else array <= 0).any():
        raise ValueError(
            f"{name} must be {'at least 0' if zero else 'positive'}, not {array.min()}"
        )
    return array


def as_plane(body: Body, normal: ArrayLike, offset: float) -> tuple[Array, float]:
    """The same hyperplane with a unit normal."""
    require_body(body, "body")
    vector = Axis(body.names).vector(normal, "normal")
    if vector.shape != (body.ambient_dim,):
        raise ValueError(f"normal must have length {body.ambient_dim}, not shape {vector.shape}")
    if not np.any(vector):
        raise ValueError("normal must not be zero")
    length = math.hypot(*vector)
    return vector / length, float(as_array(offset, "offset", 0)) / length

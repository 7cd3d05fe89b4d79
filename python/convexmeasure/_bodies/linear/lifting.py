"""Hulls, zonotopes and balls of the 1-norm as linear rows, in extra variables for their weights."""

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack, vstack

from ..._inputs.arrays import Array
from ..form import Form, Part
from ..image import CANCELLED
from ..shapes import Segments, UnitBall, Vertices
from .region import Region


def lifted(form: Form) -> Region:
    """A region whose first variables range over the form, all of whose parts are polyhedral."""
    own = Region.of(form.constraints)
    if not form.parts:
        return own
    links, weights = zip(*map(_weights, form.parts), strict=True)
    regions = [own, *weights]
    on_weights = block_diag([own.matrix[:, :0], *(each.matrix for each in weights)])
    return Region(
        csr_array(hstack([vstack([own.matrix, *links]), on_weights])),
        np.concatenate([each.low for each in regions]),
        np.concatenate([each.high for each in regions]),
        np.concatenate([each.lower for each in regions]),
        np.concatenate([each.upper for each in regions]),
    )


def _weights(part: Part) -> tuple[csr_array, Region]:
    """The terms of the part's rows in the body's variables, and the rest of those rows.

    They say that `into(x)` is a weighted sum of vectors, and may limit the sum of the weights.
    """
    matrix, shift = part.into
    # The shape is round, so its coordinates share a unit, and rounding shows beside the greatest.
    link = -_without_noise(matrix, np.abs(matrix).max(axis=0))
    shift = np.where(np.abs(shift) > CANCELLED * min(part.radius, 1.0), shift, 0.0)
    match part.shape:
        case Segments(generators):
            ones = np.ones(len(generators))
            vectors = _without_noise(generators.T, np.abs(generators).max(axis=1))
            return link, Region(vectors, shift, shift, -ones, ones)
        case Vertices(points):
            vectors, least_sum = _without_noise(points.T, np.abs(points).max()), 1.0
        case shape:
            assert isinstance(shape, UnitBall)
            vectors, least_sum = hstack([eye_array(shape.dim), -eye_array(shape.dim)]), -np.inf
    count = vectors.shape[1]
    rows = csr_array(vstack([vectors, csr_array(np.ones((1, count)))]))
    low, high = np.r_[shift, least_sum], np.r_[shift, 1.0]
    link = csr_array(vstack([link, csr_array((1, matrix.shape[1]))]))
    return link, Region(rows, low, high, np.zeros(count), np.full(count, np.inf))


def _without_noise(matrix: Array, sizes: Array) -> csr_array:
    """Entries that are only rounding error would mislead the choice of units."""
    return csr_array(np.where(np.abs(matrix) > CANCELLED * sizes, matrix, 0.0))

"""Where in a body a Gaussian or Student t has its mass: on which equalities, and how far out."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _core
from .._bodies.constraints import TOLERANCE, Constraints
from .._bodies.form import Form, nearest
from .._bodies.geometry import Geometry, locate, locate_jointly
from .._bodies.pencils import OFF_SCALE, has_spectrahedron
from .._bodies.scales import MISMATCH, require_resolved, within_box
from .._bodies.shapes import Affine, is_diagonal, widths
from .._errors import EmptyBodyError, FlatBodyError
from .._inputs.arrays import Array, is_sparse
from .._runtime.call import Call

# A large body is sought within these many deviations of a density's centre.
SEARCH_RADII = (1e1, 1e2, 1e4, 1e6)
# The share of a Student t's mass that cropping may lose.
CROPPED_SHARE = 1e-8


def into_equalities(frame: Affine, cov: Any, given: Constraints, call: Call) -> Affine:
    """A density's map from the standard one, moved exactly into the equalities that it lies on.

    Raises `EmptyBodyError` if the density is singular and lies off the constraints.
    """
    # The terms of a row cannot cancel if they are independent, or if it is a bound.
    if cov is None or is_sparse(cov) or not cov.ndim or is_diagonal(cov):
        return frame
    rows = np.vstack([given.A, given.A_eq])
    upper = np.r_[given.b, given.b_eq]
    if not len(rows):
        return frame
    lower = np.r_[np.full(len(given.b), -np.inf), given.b_eq]
    rows = np.ascontiguousarray(rows)
    equalities = _core.supporting_equalities(lower, rows, upper, frame.shift, cov, call)
    if equalities is None and frame.matrix.shape[1] < given.ambient_dim:
        raise EmptyBodyError(
            "the density is singular, and the space that it lives in misses the body"
        )
    if not equalities:
        return frame
    indices, misses = map(np.array, zip(*equalities, strict=True))
    return _projected(frame, rows[indices], misses)


def _projected(frame: Affine, rows: Array, misses: Array) -> Affine:
    """The nearest map on which the rows are constant, at their central values plus `misses`."""
    # Each coordinate moves in proportion to its deviation, so that units do not matter.
    deviations = widths(frame.matrix)
    lengths = widths(rows * deviations)
    normals = rows * deviations / lengths[:, None]
    moves = deviations[:, None] * np.linalg.pinv(normals, TOLERANCE)
    root = frame.matrix - moves @ (rows @ frame.matrix / lengths[:, None])
    # The axes that held only rounding are gone.
    varying = deviations > 0
    _, sizes, axes = np.linalg.svd(root[varying] / deviations[varying, None], full_matrices=False)
    if sizes[-1] <= TOLERANCE:
        root = root @ axes[sizes > TOLERANCE].T
    return Affine(root, frame.shift + moves @ (misses / lengths))


def extent(frame: Affine) -> float:
    """The largest coordinate of the image of the unit ball."""
    return float((np.abs(frame.shift) + widths(frame.matrix)).max())


def is_off_scale(geometry: Geometry, whiten: Affine) -> bool:
    """Whether a spectrahedron is centred at another scale than that of the density."""
    if not has_spectrahedron(geometry.parts):
        return False
    return extent(whiten) > OFF_SCALE or bool(np.linalg.norm(whiten.matrix, -2) < 1 / OFF_SCALE)


def locate_mass(form: Form, df: float, call: Call) -> Geometry:
    """Of the part of the body that holds its mass under the standard Student t."""
    try:
        geometry = locate(form, call)
    except FlatBodyError:
        # Parts may touch only up to rounding error, and still share much of a narrow density.
        bounded = (part for part in form.parts if part.is_bounded)
        require_resolved(float(np.linalg.norm(part.into.matrix, -2)) for part in bounded)
        raise
    size = extent(geometry.output)
    if size <= MISMATCH and not is_off_scale(geometry, geometry.output):
        return geometry
    return crop_to_mass(form, geometry.dim, size, df, call) or geometry


def crop_to_mass(form: Form, dim: int, size: float, df: float, call: Call) -> Geometry | None:
    """A smaller part of a body of that dimension and size, if one holds its standard t mass.

    In the coordinates of a far larger body, the density would round to a point.
    """
    origin = np.zeros(form.constraints.ambient_dim)

    def box(reach: float) -> Constraints:
        return within_box(form.constraints, origin, np.full(len(origin), reach))

    def cropped(reach: float) -> Geometry:
        return locate(replace(form, constraints=box(reach)), call)

    if has_spectrahedron(form.parts):
        # New coordinates are enough here, and nothing is cut off.
        for radius in SEARCH_RADII:
            with suppress(EmptyBodyError):
                if (whole := locate_jointly(form, box(radius), call)) and whole.dim == dim:
                    return whole
    for radius in SEARCH_RADII:
        # On a convex body, the share of the mass beyond `k * radius` is about `k ** -df` at most.
        log_reach = math.log(10 * radius) - math.log(CROPPED_SHARE) / df
        if log_reach >= math.log(size):
            break
        with suppress(EmptyBodyError, FlatBodyError):
            if (inner := cropped(radius)).dim == dim:
                wide = cropped(math.exp(log_reach))
                return replace(wide, start=nearest(wide.output, inner.output(inner.start)))
    return None

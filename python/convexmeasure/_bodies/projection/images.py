"""Chooses how a body is projected: by a formula, by linear programs, or by inverting the map."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..._errors import EmptyBodyError, FlatBodyError, NotSparseError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Constraints
from ..extents import is_polyhedral
from ..form import Form, Part, unconstrained
from ..geometry import Geometry
from ..image import RankError
from ..linear.lifting import lifted
from ..shapes import Affine, Segments, UnitBall, Vertices
from ..sizes import check_size
from ..spans import Spanned
from ..sparse import SparseProblem, stays_sparse
from .lassez import MAX_DIM, TooManyDimensionsError
from .onto import Onto
from .programs import located_vertices, region_vertices, unbounded_error

# Beyond this many variables, the dense presolve and its dense programs cost more than they save.
MAX_PRESOLVED = 200


def project(
    form: Form,
    onto: Onto,
    locate: Callable[[Call], Geometry],
    presolve_sparse: Callable[[Call], SparseProblem | None],
    call: Call,
) -> Spanned | Form:
    """The image, by the vectors that span it or else by its constraints."""
    if any(part.is_test for part in form.parts):
        if (image := _inverted(form, onto)) is None:
            raise TypeError(
                "an Oracle cannot be projected, since membership tests cannot show where a body "
                "ends; take those columns of a sample"
            )
        return image
    given = form.constraints
    if not form.parts and not given.has_rows:
        return _of_box(given, onto)
    is_linear = all(map(is_polyhedral, form.parts))
    if form.parts and (not is_linear or len(form.parts) == 1):
        with suppress(FlatBodyError):
            if (image_of_part := _of_lone_part(locate(call), onto)) is not None:
                return image_of_part
    if is_linear and onto.matrix.shape[0] <= MAX_DIM:
        return _of_polytope(form, onto, locate, presolve_sparse, call)
    if (image := _inverted(form, onto)) is not None:
        return image
    if not is_linear:
        raise ValueError(
            "this body cannot be projected exactly: a spectrahedron, a cone or cylinder, a cut or "
            "intersected curved body, and a p-norm ball under a general matrix have no image of a "
            "known kind; take those columns of a sample, or use bounds() for one coordinate"
        )
    try:
        return _of_polytope(form, onto, locate, presolve_sparse, call)
    except TooManyDimensionsError:
        raise ValueError(
            f"a polytope can be projected onto at most {MAX_DIM} dimensions, and this image has "
            "more, so its vertices may be too many to list; take those columns of a sample"
        ) from None


def _inverted(form: Form, onto: Onto) -> Form | None:
    """The image under a map that loses nothing; None for any other."""
    height, width = onto.matrix.shape
    if height >= width:
        with suppress(RankError):
            return form.image(Affine(onto.matrix.toarray(), np.zeros(height)))
    return None


def _of_box(box: Constraints, onto: Onto) -> Spanned | Form:
    """A box or a zonotope."""
    box = box.uncrossed()
    lower, upper = box.lower, box.upper
    if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise EmptyBodyError("the box is empty: a lower bound is above its upper one")
    entries = onto.matrix.tocoo()
    for sign in (1.0, -1.0):
        ends = np.where(sign * entries.data > 0, upper[entries.col], lower[entries.col])
        if len(endless := entries.row[np.isinf(ends)]):
            raise unbounded_error(onto.names, int(endless[0]), sign)
    if (places := onto.places) is not None:
        return Form(replace(unconstrained(len(places)), lower=lower[places], upper=upper[places]))
    used = np.unique(entries.col)
    matrix = onto.matrix[:, used]
    low, high = lower[used] / 2, upper[used] / 2
    generators = matrix.toarray().T * (high - low)[:, None]
    if not len(used):
        generators = np.zeros((1, matrix.shape[0]))
    return Spanned(Segments, matrix @ (low + high), generators, np.abs(generators).max(axis=0))


def _of_lone_part(geometry: Geometry, onto: Onto) -> Spanned | Form | None:
    """Of an affine copy of a hull, a zonotope or a ball, or of a section of an ellipsoid."""
    if not geometry.dim:
        point = onto.matrix @ geometry.output.shift
        return Spanned(Vertices, np.zeros(len(point)), point[None], np.abs(point))
    if (part := geometry.lone_part) is None or not part.is_bounded:
        return None
    frame, shift = geometry.output.after(part.into.inverse())
    center, shape = onto.matrix @ shift, part.shape
    if not isinstance(shape, UnitBall):
        assert isinstance(shape, Vertices | Segments)
        return Spanned.mapped(type(shape), shift, shape[0] @ frame.T, onto.matrix)
    if shape.p == 2:
        return Spanned.mapped(UnitBall, shift, frame.T, onto.matrix)
    if shape.p == 1:
        axes = Spanned.mapped(Vertices, shift, frame.T, onto.matrix)
        return axes._replace(vectors=np.vstack([axes.vectors, -axes.vectors]))
    return _of_norm_ball(shape.p, onto.matrix @ frame, center)


def _of_norm_ball(p: float, matrix: Array, center: Array) -> Form | None:
    """Dropping coordinates leaves a ball of the same norm."""
    kept = matrix[:, matrix.any(axis=0)]
    dim = kept.shape[1]
    if dim:
        check_size(len(kept), dim)
        part = Part(UnitBall(dim, p), Affine.identity(dim), max(1.0, dim ** (1 / 2 - 1 / p)))
        with suppress(RankError):
            return Form(unconstrained(dim), (part,)).image(Affine(kept, center))
    return None


def _of_polytope(
    form: Form,
    onto: Onto,
    locate: Callable[[Call], Geometry],
    presolve_sparse: Callable[[Call], SparseProblem | None],
    call: Call,
) -> Spanned:
    """The form may have hulls, zonotopes and balls of the 1-norm in it."""
    given = form.constraints.uncrossed()
    points = None
    if form.parts or (given.ambient_dim <= MAX_PRESOLVED and not stays_sparse(form)):
        # Parts that only touch have no interior point, but linear programs need none.
        with suppress(FlatBodyError):
            points = located_vertices(locate(call), onto.matrix, onto.names, call)
    else:
        # The presolve finds a fixed variable to rounding, where a solver leaves it some range.
        with suppress(NotSparseError):
            if sparse := presolve_sparse(call):
                given = replace(given, lower=sparse.core.lower, upper=sparse.core.upper)
    if points is None:
        region = lifted(replace(form, constraints=given))
        points = region_vertices(region, onto.matrix, onto.names, call)
    return Spanned(Vertices, np.zeros(points.shape[1]), points, np.abs(points).max(axis=0))

"""What all bodies share."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._errors import EmptyBodyError, NotSparseError
from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis, Dimensions, Labels
from .._results.bounds import Bounds
from .._runtime.call import Call
from .constraints import Mask
from .extents import extents
from .form import Form
from .geometry import Geometry, locate
from .image import RankError
from .problem import Problem
from .shapes import Affine, Vertices
from .spans import Spanned
from .sparse import LogTerms, SparseProblem, presolve_sparse, stays_sparse

if TYPE_CHECKING:
    from .projection.onto import Onto

# Preparations are kept for this many densities and walks; the oldest goes first.
MAX_KEPT = 16
MISSING = object()


class Immutable:
    """Attributes are set once, through `_set`."""

    def _set(self, **attributes: Any) -> None:
        for value in attributes.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)


class Caching(Immutable):
    """Keeps what is derived from its attributes. A pickle leaves that out."""

    _kept: dict[Hashable, Any]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def _keep[T](self, key: Hashable, make: Callable[[], T]) -> T:
        """`make()`, from the first call with that key. Of the tuple keys only the latest stay.

        It must be deterministic, so that two threads that both make it agree.
        """
        kept: T = self._kept.get(key, MISSING)
        if kept is MISSING:
            kept = self._kept.setdefault(key, make())
            evictable = [each for each in list(self._kept) if isinstance(each, tuple)]
            for old in evictable[:-MAX_KEPT]:
                self._kept.pop(old, None)
        return kept


def as_points(
    points: Any, dim: int, names: Labels | None = None, dimensions: Dimensions | None = None
) -> Array:
    """Points along the last axis. Labelled ones are put in the order of `names`."""
    array = as_array(points, "points", infinite=True, copy=False)
    array = Axis(names, dimensions=dimensions).match(points, array, "points")
    if array.ndim == 0 or array.shape[-1] != dim:
        raise ValueError(f"points must have {dim} coordinates, but have shape {array.shape}")
    return array


class Body(Caching):
    """A convex set. Bodies are immutable and can be pickled.

    Preparation (the affine hull, a centre, rounding, tuned walks) runs on first need and is kept.
    """

    _form: Form
    _dimensions: Dimensions | None = None
    # The class of images and intersections that have no curved part.
    _linear_kind: ClassVar[type[Body]]
    # The class of each kind of projection.
    _spanned_kinds: ClassVar[dict[type, type[Body]]] = {}

    def __init_subclass__(
        cls, is_linear_kind: bool = False, spanned_as: type | None = None
    ) -> None:
        if spanned_as is not None:
            Body._spanned_kinds[spanned_as] = cls
        if is_linear_kind:
            Body._linear_kind = cls

    def __init__(
        self,
        form: Form,
        names: Labels | None = None,
        dimensions: Dimensions | None = None,
        **attributes: Any,
    ) -> None:
        if names is not None:
            form = replace(form, constraints=replace(form.constraints, names=names))
        self._set(_form=form, _dimensions=dimensions, _kept={}, **attributes)

    def _geometry(self, call: Call) -> Geometry:
        return self._keep("geometry", lambda: locate(self._form, call))

    def _problem(self, call: Call) -> Problem:
        """Under the uniform density."""
        return self._keep("problem", lambda: Problem.of(self._geometry(call)))

    def _sparse_problem(
        self, call: Call, terms: LogTerms | None = None, *, is_forced: bool = False
    ) -> SparseProblem | None:
        """None leaves the body to the dense presolve. The one with no terms is kept."""
        if not is_forced and not stays_sparse(self._form):
            return None
        make = partial(presolve_sparse, self._form, terms, call, is_forced=is_forced)
        return make() if terms else self._keep("forced" if is_forced else "sparse", make)

    @property
    def ambient_dim(self) -> int:
        """The number of coordinates of a point."""
        return self._form.constraints.ambient_dim

    @property
    def dim(self) -> int:
        """The dimension of the affine hull; -1 for the empty set."""
        try:
            return (self._sparse_problem(Call()) or self._geometry(Call())).dim
        except EmptyBodyError:
            return -1

    @property
    def names(self) -> Labels | None:
        """The labels of the coordinates, if they have any."""
        return self._form.constraints.names

    def contains(self, points: ArrayLike) -> Any:
        """Whether each point, along the last axis, is in the body, up to rounding error."""
        array = as_points(points, self.ambient_dim, self.names, self._dimensions)
        inside: Mask = self._form.contains(array.reshape(-1, self.ambient_dim))
        return bool(inside[0]) if array.ndim == 1 else inside.reshape(array.shape[:-1])

    def bounds(
        self,
        *,
        timeout: float | None = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> Bounds:
        """The least and greatest value of each coordinate; infinite where there is none.

        On a flux space this is flux variability analysis. An empty body raises `EmptyBodyError`,
        and an `Oracle` is refused. Where a curved body is cut, and on a spectrahedron, the values
        are rounded outwards by about 1e-9 of their range.

        Examples
        --------
        >>> import convexmeasure as cm
        >>> cm.Polytope([[1, 2]], [4], lower=0).bounds().upper
        array([4., 2.])
        """
        with (
            Call(workers, timeout, progress) as call,
            call.phase("search for bounds (programs: 0)"),
        ):
            lower, upper = self._keep("extents", lambda: self._extents(call)).copy()
        return Bounds(lower, upper, self.names)

    def _extents(self, call: Call) -> Array:
        """The least values, and the greatest."""
        form = self._form
        if form.parts:
            return extents(form, self._geometry, call)
        given = form.constraints.uncrossed()
        # The presolve finds a fixed variable to rounding, where a solver leaves it some range.
        sparse = None
        with suppress(NotSparseError):
            sparse = self._sparse_problem(call)
        if sparse:
            with suppress(ValueError):
                pinned = replace(given, lower=sparse.core.lower, upper=sparse.core.upper)
                return extents(Form(pinned), self._geometry, call)
        try:
            return extents(Form(given), self._geometry, call)
        except ValueError:
            # The presolve has the last word on whether there is a point.
            if not self._sparse_problem(call):
                self._geometry(call)
            if (cleaned := given.without_residues()) is None:
                raise
        return extents(Form(cleaned), self._geometry, call)

    def transform(self, matrix: ArrayLike, shift: ArrayLike | None = None) -> Body:
        """The set ``{matrix @ x + shift}``, for a matrix of full column rank."""
        inputs = Axis(self.names, dimensions=self._dimensions)
        linear = inputs.match(matrix, as_array(matrix, "matrix", 2), "matrix")
        if linear.shape[1] != self.ambient_dim:
            raise ValueError(
                f"matrix must have {self.ambient_dim} columns, but has shape {linear.shape}"
            )
        outputs = Axis.of(matrix, -2, "the rows of matrix")
        offset = outputs.vector(0.0 if shift is None else shift, "shift")
        if offset.shape not in ((), linear.shape[:1]):
            raise ValueError(f"shift must have length {len(linear)}, but has shape {offset.shape}")
        forward = Affine(linear, offset + np.zeros(len(linear)))
        try:
            form = self._form.image(forward)
        except RankError as error:
            raise ValueError(str(error)) from None
        return body_of(form, outputs.names, outputs.dimensions)

    def project(
        self, onto: Any, *, timeout: float | None = None, progress: bool | None = None
    ) -> Body:
        """The body's shadow on some coordinates, or its image ``{onto @ x}`` under any matrix.

        A hull, a zonotope and an ellipsoid keep their kind, in any dimension. A polytope gives the
        `Hull` of its image's vertices, in up to 4 dimensions; a polygon's `points` are in order.
        An empty body raises `EmptyBodyError`, and an unbounded image `UnboundedBodyError`.

        Parameters
        ----------
        onto
            A list of names or positions, or a matrix. The labels of its rows become the names, and
            if its columns are labelled it needs only those that it uses.

        Examples
        --------
        >>> import convexmeasure as cm
        >>> mixture = cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[1], lower=0, names=["a", "b", "c"])
        >>> shadow = mixture.project(["c", "a"])
        >>> shadow.names, round(cm.volume(shadow).value, 12)
        (('c', 'a'), 0.5)
        """
        from .projection.onto import parse_onto

        parsed = parse_onto(onto, self.ambient_dim, self.names, self._dimensions)
        with Call(None, timeout, progress) as call, call.phase("projection (vertices: 0)"):
            image = self._image(parsed, call)
        if isinstance(image, Form):
            return body_of(image, parsed.names, parsed.dimensions)
        flattened = image.flattened(is_affine=image.kind is Vertices)
        body = self._spanned_kinds[image.kind]._of_spanned(flattened)
        Body.__init__(body, body._form, parsed.names, parsed.dimensions)
        return body

    def _image(self, onto: Onto, call: Call) -> Spanned | Form:
        from .projection.images import project

        return project(self._form, onto, self._geometry, self._sparse_problem, call)

    @classmethod
    def _of_spanned(cls, spanned: Spanned) -> Body:
        """Only the classes in `_spanned_kinds` have it."""
        raise NotImplementedError

    def intersect(self, other: Body, *, interior_point: ArrayLike | None = None) -> Body:
        """The points that both bodies share; also written ``a & b``.

        If one of them is an `Oracle`, an interior point is looked for among their known points and
        between them. Give `interior_point` where that fails.
        """
        if not isinstance(other, Body):
            raise TypeError(
                f"a body can only be intersected with a body, not a {type(other).__name__}"
            )
        shared = Axis(dimensions=self._dimensions)
        shared.join(other._dimensions or {})
        form = self._form.intersect(other._form)
        if interior_point is None:
            return body_of(form, None, shared.dimensions)
        point = as_points(
            interior_point, self.ambient_dim, form.constraints.names, shared.dimensions
        )
        point = point.reshape(self.ambient_dim).copy()
        body = body_of(self._form.intersect(other._form, (point,)), None, shared.dimensions)
        if not body.contains(point):
            raise ValueError("interior_point is outside the intersection")
        return body

    def __and__(self, other: Body) -> Body:
        return self.intersect(other) if isinstance(other, Body) else NotImplemented

    def __repr__(self) -> str:
        return f"{type(self).__name__}(ambient_dim={self.ambient_dim})"


def body_of(form: Form, names: Labels | None = None, dimensions: Dimensions | None = None) -> Body:
    """A `Polytope` if the form has no curved part."""
    body = object.__new__(Body if form.parts else Body._linear_kind)
    Body.__init__(body, form, names, dimensions)
    return body


def require_body(value: Any, name: str) -> None:
    """Refuse anything but a body."""
    if not isinstance(value, Body):
        raise TypeError(
            f"{name} must be a body, such as Polytope(A, b), not a {type(value).__name__}"
        )

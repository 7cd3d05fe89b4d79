"""A body known only by a membership test."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array
from .._inputs.compiled import UserFunction
from .._inputs.labels import Axis
from .body import Body
from .constraints import Mask
from .curved import as_center
from .form import Form, Part, unconstrained
from .shapes import Affine, Tested


class MembershipTest(UserFunction):
    """From points to booleans."""

    name = "membership test"
    signature = "int (const double *x, int dim, void *data)"
    c_types = ("int", "double*", "int", "void*")

    def __init__(self, function: Any, dim: int, vectorized: bool) -> None:
        super().__init__(function, vectorized)
        self.dim = dim

    def __call__(self, points: Array) -> Mask:
        given = self.function(points) if self.vectorized else [self.function(x) for x in points]
        answers = np.asarray(given)
        if not self.vectorized and answers.shape[1:] == (1,):
            answers = answers[:, 0]
        if answers.shape != points.shape[:1]:
            if self.vectorized:
                raise ValueError(
                    f"a vectorized contains must return shape {points.shape[:1]} for points of "
                    f"shape {points.shape}, but returned shape {answers.shape}"
                )
            raise ValueError(
                "contains must return one boolean for a point, "
                f"but returned shape {answers.shape[1:]}"
            )
        are_booleans = answers.dtype == bool or (
            answers.dtype.kind in "iu" and np.isin(answers, (0, 1)).all()
        )
        if not are_booleans:
            raise TypeError(f"contains must return booleans, but returned {answers.tolist()[0]!r}")
        return answers.astype(bool, copy=False)


class Oracle(Body):
    """The points that `contains` accepts: a convex set, of any size and shape.

    Parameters
    ----------
    contains
        A function from a point to a boolean. Or a compiled function
        ``int f(const double *x, int dim, void *data)``, as a numba cfunc, a ctypes function or a
        `scipy.LowLevelCallable`, which runs on all cores and so must be thread-safe.
    interior_point
        A point that is inside and not on the boundary.
    vectorized
        Whether `contains` takes an array of shape ``(k, dim)`` and returns `k` booleans.

    Examples
    --------
    >>> diamond = Oracle(lambda x: abs(x).sum(axis=1) <= 1, [0, 0], vectorized=True)
    >>> diamond.contains([0.3, 0.3])
    True
    """

    interior_point: Array

    def __init__(
        self,
        contains: Callable[[Array], Any] | Any,
        interior_point: ArrayLike,
        *,
        vectorized: bool = False,
    ) -> None:
        coordinates = Axis()
        point = as_center(interior_point, coordinates, "interior_point")
        test = MembershipTest(contains, len(point), bool(vectorized))
        part = Part(Tested(test), Affine.identity(len(point)))
        form = Form(unconstrained(len(point)), (part,), hints=(point,))
        super().__init__(form, coordinates.names, coordinates.dimensions, interior_point=point)
        if not self.contains(point):
            raise ValueError("interior_point is outside the body: contains refuses it")

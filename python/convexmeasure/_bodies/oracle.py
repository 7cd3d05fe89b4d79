"""A body known only by a membership test."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Array
from .._inputs.labels import Axis
from .body import Body
from .constraints import Mask
from .curved import as_center
from .form import Form, Part, unconstrained
from .shapes import Affine, Tested

SIGNATURE = "int (const double *x, int dim, void *data)"


class MembershipTest:
    """A user's membership test as the core calls it: on a batch, or through `pointers`."""

    def __init__(self, function: Any, dim: int, vectorized: bool) -> None:
        self.function = function
        self.dim = dim
        self.vectorized = vectorized
        self.pointers = _pointers(function)
        if self.pointers is None and not callable(function):
            raise TypeError(f"contains must be a function, not a {type(function).__name__}")
        if self.pointers is not None and vectorized:
            raise ValueError(
                "a compiled test takes one point at a time, so it cannot be vectorized"
            )

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process.
        return type(self), (self.function, self.dim, self.vectorized)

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


def _pointers(function: Any) -> tuple[int, int] | None:
    """The addresses of a compiled function and of its data, after a check of its signature."""
    import ctypes

    if type(function).__name__ == "LowLevelCallable":
        if re.sub(r"\bconst\b|\s", "", function.signature) != "int(double*,int,void*)":
            raise ValueError(f"a compiled test must be {SIGNATURE}, not {function.signature}")
        # SciPy names the capsule by the signature, and keeps the data as its context.
        capsule = tuple.__getitem__(function, 0)
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )
        context = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
            ("PyCapsule_GetContext", ctypes.pythonapi)
        )
        return pointer(capsule, function.signature.encode()), context(capsule) or 0
    if hasattr(function, "address") and hasattr(function, "ctypes"):
        function = function.ctypes
    if not isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return None
    found = (function.restype, *(function.argtypes or ()))
    if found != (ctypes.c_int, ctypes.POINTER(ctypes.c_double), ctypes.c_int, ctypes.c_void_p):
        result, *arguments = (getattr(kind, "__name__", "void") for kind in found)
        raise ValueError(
            f"a compiled test must be {SIGNATURE}, not {result} ({', '.join(arguments)})"
        )
    if not (address := ctypes.cast(function, ctypes.c_void_p).value):
        raise ValueError("the compiled test is a null pointer")
    return address, 0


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

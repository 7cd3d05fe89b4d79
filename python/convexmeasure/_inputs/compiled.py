"""A user's function, in Python or compiled."""

import re
from typing import Any, ClassVar


class UserFunction:
    """As the core calls it: on a batch of points, or through `pointers` to its code and data."""

    # What messages call it, its compiled form, and that form's result and argument types.
    name: ClassVar[str]
    signature: ClassVar[str]
    c_types: ClassVar[tuple[str, ...]]

    def __init__(self, function: Any, vectorized: bool) -> None:
        self.function = function
        self.vectorized = vectorized
        self.pointers = self._pointers()
        if self.pointers is None and not callable(function):
            raise TypeError(f"{self.name} must be a function, not a {type(function).__name__}")
        if self.pointers is not None and vectorized:
            raise ValueError(
                f"a compiled {self.name} takes one point at a time, so it cannot be vectorized"
            )

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Addresses mean nothing in another process.
        self.__dict__.update(state)
        self.pointers = self._pointers()

    def _pointers(self) -> tuple[int, int] | None:
        """After a check of the signature."""
        import ctypes

        function = self.function
        wanted = f"a compiled {self.name} must be {self.signature}"
        if type(function).__name__ == "LowLevelCallable":
            result, *arguments = self.c_types
            if (
                re.sub(r"\bconst\b|\s", "", function.signature)
                != f"{result}({','.join(arguments)})"
            ):
                raise ValueError(f"{wanted}, not {function.signature}")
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
        types = {
            "void": None,
            "int": ctypes.c_int,
            "double": ctypes.c_double,
            "double*": ctypes.POINTER(ctypes.c_double),
            "void*": ctypes.c_void_p,
        }
        found = [function.restype, *(function.argtypes or ())]
        if found != [types[each] for each in self.c_types]:
            result, *arguments = (getattr(kind, "__name__", "void") for kind in found)
            raise ValueError(f"{wanted}, not {result} ({', '.join(arguments)})")
        if not (address := ctypes.cast(function, ctypes.c_void_p).value):
            raise ValueError(f"the compiled {self.name} is a null pointer")
        return address, 0

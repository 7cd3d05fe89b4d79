"""What lets a result stand for its value."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs.arrays import Array

type Operation = Callable[[Any, Any], Any]


def _value_of(operand: Any) -> Any:
    return operand._number if isinstance(operand, LikeItsValue) else operand


def _on_values(operation: Operation) -> Operation:
    return lambda own, other: operation(own.value, _value_of(other))


def _reflected(operation: Operation) -> Operation:
    return lambda own, other: operation(other, own.value)


class LikeItsValue:
    """Formats, compares and computes as `value` does. The results are plain, with no error bar."""

    @property
    def _number(self) -> Any:
        return self.value  # type: ignore[attr-defined]

    def _compare(self, other: Any, operation: Operation) -> Any:
        return operation(self._number, _value_of(other))

    def __float__(self) -> float:
        return float(self._number)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._number, dtype=dtype)

    def __format__(self, spec: str) -> str:
        if not spec:
            return repr(self)
        formatter = {"float_kind": lambda entry: format(entry, spec)}
        return np.array2string(np.asarray(self._number), formatter=formatter)  # type: ignore[arg-type]

    def __hash__(self) -> int:
        return object.__hash__(self) if np.ndim(self._number) else hash(self._number)

    def __eq__(self, other: object) -> Any:
        return self._compare(other, operator.eq)

    def __ne__(self, other: object) -> Any:
        return self._compare(other, operator.ne)

    def __lt__(self, other: Any) -> Any:
        return self._compare(other, operator.lt)

    def __le__(self, other: Any) -> Any:
        return self._compare(other, operator.le)

    def __gt__(self, other: Any) -> Any:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Any) -> Any:
        return self._compare(other, operator.ge)

    def __neg__(self) -> Any:
        return -self._number

    def __abs__(self) -> Any:
        return abs(self._number)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._number, digits)

    __add__, __radd__ = _on_values(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _on_values(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _on_values(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _on_values(operator.truediv), _reflected(operator.truediv)
    __pow__, __rpow__ = _on_values(operator.pow), _reflected(operator.pow)

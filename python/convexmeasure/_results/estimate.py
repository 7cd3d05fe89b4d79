"""A measure with its error bar."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import RawEstimate
from .._errors import ConvergenceWarning
from .._inputs.arrays import Array
from .._inputs.frames import Index, pandas_table
from .._inputs.labels import Axis, Labels, as_tuple
from .display import convergence, counted, table
from .indexing import Indexes, by_position, labels_left
from .number import LikeItsValue, Operation

# The estimates of a batch, with the fields of `RawEstimate`. `method` and `shortfall` are places in
# the core's `METHODS` and `SHORTFALLS`, and the latter is -1 for an estimate that is converged.
type Records = NDArray[np.void]
BY_MEMBER = ("log_value", "log_stderr", "converged", "method", "evaluations", "_dof", "_ceiling")


def warn(message: str) -> None:
    """Issue a `ConvergenceWarning` at the user's line."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(package,))


def half_width(stderr: Any, dof: Any, confidence: float) -> Any:
    """Of the two-sided interval by Student's t."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence}")
    if np.ndim(stderr) == 0 and stderr == 0:
        return 0.0
    dofs = np.asarray(dof, dtype=np.float64)
    quantiles = _core.student_quantiles(1 - confidence, dofs.ravel()).reshape(dofs.shape)
    return _plain(quantiles * stderr)


def member_name(index: int, shape: Sequence[int]) -> str:
    """What messages call the member with that flat index, in a batch of that shape."""
    return f"row {', '.join(map(str, np.unravel_index(index, shape)))}"


def last_names(indexes: tuple[Index | None, ...]) -> Labels | None:
    """The labels along the last of a batch's axes."""
    return as_tuple(indexes[-1]) if indexes and indexes[-1] is not None else None


def _plain(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value


def _item(part: Any) -> Any:
    """Python's own number or string in place of an array with no axes."""
    return part if np.ndim(part) else np.asarray(part).item()


def _exp(log_value: Any) -> Any:
    with np.errstate(over="ignore", under="ignore"):
        return _plain(np.exp(log_value))


def scientific(log_value: float, digits: int) -> str:
    """`exp(log_value)` to that many significant digits, also where it is no float."""
    if not 700 < abs(log_value) < math.inf:
        return f"{math.exp(log_value):.{digits}g}"
    if abs(log_value) > 1e15:
        return f"exp({log_value:.{digits}g})"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    mantissa, carry = f"{10**fraction:.{digits - 1}e}".split("e")
    return f"{mantissa}e{int(exponent) + int(carry):+d}"


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(LikeItsValue):
    """A volume or probability with its error bar. In a batch the fields are arrays.

    It formats, compares and computes as its `value` does. The product or the ratio of two is an
    `Estimate`, whose error bar takes theirs as independent. A batch has a length and indices.

    Attributes
    ----------
    log_value
        The natural log of the value. It is right even where `value` underflows or overflows.
    log_stderr
        The standard error of `log_value`, so about the relative error. For quadrature it is a
        bound on the error, and for a closed form 0.
    converged
        Whether `rtol` was met and the error bar can be trusted.
    method
        The method that was used.
    evaluations
        The points, bounces or membership tests that it took, rounding included.
    dim
        The dimension in which a volume is measured; None for a probability.
    """

    log_value: Any
    log_stderr: Any
    converged: Any
    method: Any
    evaluations: Any
    dim: int | None = None
    _dof: Any = field(default=math.inf)
    # The labels along each axis of a batch, if any input had labels.
    _indexes: tuple[Index | None, ...] = ()
    # A ratio may exceed 1 though it has no `dim`.
    _is_ratio: bool = False
    # Where a probability is reported as 0 with an infinite `log_stderr`, its 95% upper bound.
    _ceiling: Any = field(default=math.inf)

    @property
    def names(self) -> Labels | None:
        """The labels along the last axis of a batch, if it has any."""
        return last_names(self._indexes)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each member of a batch, under its labels.

        The columns are `value`, the ends `lower` and `upper` of its 95% interval, and the fields.
        """
        lower, upper = self.interval()
        columns = {"value": self.value, "lower": lower, "upper": upper}
        for name in ("log_value", "log_stderr", "converged", "method", "evaluations"):
            columns[name] = getattr(self, name)
        return pandas_table(columns, *self._indexes)

    @property
    def value(self) -> Any:
        """The value itself."""
        return _exp(self.log_value)

    def log_interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of `log_value`."""
        reach = half_width(self.log_stderr, self._dof, confidence)
        with np.errstate(invalid="ignore"):
            upper = np.where(np.isinf(reach), np.inf, self.log_value + reach)
        if (is_bounded := np.isinf(reach) & (self.log_value == -np.inf)).any():
            # The bound on an event that no draw met grows as the log of the chance of a miss.
            widening = max(math.log1p(-confidence) / math.log(0.05), 1.0)
            with np.errstate(divide="ignore"):
                upper = np.where(is_bounded, np.log(widening * self._ceiling), upper)
        is_probability = self.dim is None and not self._is_ratio
        return self.log_value - reach, _plain(np.minimum(upper, 0.0) if is_probability else upper)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of `value`."""
        lower, upper = self.log_interval(confidence)
        return _exp(lower), _exp(upper)

    def _compare(self, other: Any, operation: Operation) -> Any:
        """Two estimates compare by their logs, which do not underflow."""
        if isinstance(other, Estimate):
            return operation(self.log_value, other.log_value)
        return super()._compare(other, operation)

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        if not np.ndim(self.log_value):
            raise TypeError("a single estimate has no length and no members")
        return len(self.log_value)

    def __getitem__(self, key: Any) -> Estimate:
        """As in NumPy; a string picks the member of that label."""
        len(self)
        items = by_position(key, self._indexes)
        return self._with(lambda part: part[items], labels_left(items, self._indexes))

    def _with(self, change: Callable[[Any], Any], indexes: Indexes) -> Estimate:
        """With that change to each field that has an entry for each member."""
        shape = np.shape(self.log_value)
        parts = {name: change(np.broadcast_to(getattr(self, name), shape)) for name in BY_MEMBER}
        return replace(
            self, _indexes=indexes, **{name: _item(part) for name, part in parts.items()}
        )

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Estimate):
            return self.value * other
        dims = [dim for dim in (self.dim, other.dim) if dim is not None]
        is_ratio = self._is_ratio or other._is_ratio
        return replace(_product(self, other), dim=sum(dims) if dims else None, _is_ratio=is_ratio)

    def __truediv__(self, other: Any) -> Any:
        if not isinstance(other, Estimate):
            return self.value / other
        if np.any(np.isneginf(other.log_value)):
            raise ZeroDivisionError("division by an estimate of zero")
        ratio = _product(self, replace(other, log_value=-other.log_value))
        return replace(ratio, dim=self.dim if other.dim is None else None, _is_ratio=True)

    def __repr__(self) -> str:
        if np.ndim(self.log_value):
            values = np.array2string(self.value, precision=4, threshold=8)
            if np.isfinite(self._ceiling).any():
                # It was asked for an absolute tolerance.
                worst = np.max(self.interval()[1] - self.value)
                return (
                    f"Estimate({values} ± at most {worst:.2g}, converged={np.all(self.converged)})"
                )
            worst = 100 * np.max(half_width(self.log_stderr, self._dof, 0.95), initial=0.0)
            return f"Estimate({values} ± at most {worst:.2g}%, converged={np.all(self.converged)})"
        parts = [self._with_error()]
        if self.dim is not None:
            parts.append(f"dim={self.dim}")
        parts.append(f"method={self.method!r}")
        if not self.converged:
            parts.append("converged=False")
        return f"Estimate({', '.join(parts)})"

    def _digits(self) -> tuple[int, float]:
        """How many digits of a single estimate to show, and its relative 95% half-width."""
        reach = half_width(self.log_stderr, self._dof, 0.95)
        if math.isnan(reach):
            reach = math.inf
        if reach < 1e-11:
            # An error beyond the twelve digits that are shown goes unmentioned.
            return 12, 0.0
        return max(3, 1 - math.floor(math.log10(min(reach, 1.0)))), reach

    def _with_error(self) -> str:
        digits, reach = self._digits()
        if not reach:
            return scientific(self.log_value, digits)
        if self.log_value == -math.inf and self._ceiling < math.inf:
            return f"0 to {self._ceiling:.2g}"
        return f"{scientific(self.log_value, digits)} ± {100 * reach:.2g}%"

    def _repr_html_(self) -> str:
        def cells(place: tuple[int, ...]) -> list[str]:
            member = self._with(lambda part: part[place], ())
            digits, reach = member._digits()
            ends = " to ".join(scientific(end, digits) for end in member.log_interval())
            converged = "yes" if member.converged else "NO"
            return [member._with_error(), ends if reach else "", member.method, converged]

        shape = np.shape(self.log_value)
        size = f" of shape {shape}" if shape else ""
        space = "" if self.dim is None else f" in {counted(self.dim, 'dimension')}"
        caption = f"Estimate{size}{space}: {convergence(self.converged)}"
        header = ["value", "95% interval", "method", "converged"]
        return table(caption, header, shape, cells, self._indexes)


class Factors(NamedTuple):
    """What the core needs of a flat batch to multiply it."""

    log_value: Array
    log_stderr: Array
    dof: Array
    converged: NDArray[np.bool_]


def _product(first: Estimate, second: Estimate) -> Estimate:
    """Of independent estimates, which broadcast and are matched by label. It has no `dim`."""
    shape = np.broadcast_shapes(np.shape(first.log_value), np.shape(second.log_value))
    indexes = []
    for place, length in enumerate(shape, -len(shape)):
        axis = Axis(_labels_at(first, place, length), "the first estimate")
        if (order := axis.order(_labels_at(second, place, length), "the second")) is not None:
            second = second._with(partial(np.take, indices=order, axis=place), second._indexes)
        indexes.append(axis.labels)
    flat = [
        each._with(lambda part: np.broadcast_to(part, shape).ravel(), ())
        for each in (first, second)
    ]
    found = _core.products(*(Factors(e.log_value, e.log_stderr, e._dof, e.converged) for e in flat))
    later = np.frompyfunc(partial(max, key=_core.METHODS.index), 2, 1)
    product = Estimate(
        found["log_value"],
        found["log_stderr"],
        found["shortfall"] < 0,
        later(flat[0].method, flat[1].method),
        flat[0].evaluations + flat[1].evaluations,
        _dof=found["dof"],
    )
    has_labels = any(labels is not None for labels in indexes)
    return product._with(lambda part: part.reshape(shape), tuple(indexes) if has_labels else ())


def _labels_at(estimate: Estimate, place: int, length: int) -> Index | None:
    """Along that axis from the end, unless the estimate is repeated along it."""
    has_axis = len(estimate._indexes) >= -place and np.shape(estimate.log_value)[place] == length
    return estimate._indexes[place] if has_axis else None


def finish(found: RawEstimate, dim: int | None = None) -> Estimate:
    """The public result, with a warning if it is not converged."""
    if shortfall := found.shortfall:
        warn(f"the estimate is not converged: {shortfall}")
    converged = shortfall is None
    return Estimate(
        found.log_value,
        found.log_stderr,
        converged,
        found.method,
        found.evaluations,
        dim,
        found.dof,
    )


def finish_batch(
    records: Records, shape: Sequence[int], indexes: tuple[Index | None, ...] = ()
) -> Estimate:
    """The public result for a batch of that shape, which has at least one axis."""
    records = records.reshape(shape)
    records.flags.writeable = False
    converged = records["shortfall"] < 0
    if not converged.all():
        first = int(converged.argmin())
        shortfall = _core.SHORTFALLS[records["shortfall"].flat[first]]
        warn(
            f"{converged.size - converged.sum()} of {converged.size} estimates are not converged; "
            f"in {member_name(first, shape)} {shortfall}"
        )
    codes = records["method"].astype(np.uint8)
    labels = np.array(_core.METHODS, dtype=object)
    is_mixed = codes.size == 0 or codes.min() < codes.max()
    methods = labels[codes] if is_mixed else np.broadcast_to(labels[codes.flat[0], ...], shape)
    converged.flags.writeable = methods.flags.writeable = False
    return Estimate(
        records["log_value"],
        records["log_stderr"],
        converged,
        methods,
        records["evaluations"],
        None,
        records["dof"],
        indexes,
    )

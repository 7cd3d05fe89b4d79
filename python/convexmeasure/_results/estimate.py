"""A measure with its error bar."""

import math
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._core import RawEstimate
from .._errors import ConvergenceWarning
from .._inputs.arrays import Array
from .._inputs.frames import Index
from .._inputs.labels import Labels, as_tuple

# The estimates of a batch, with the fields of `RawEstimate`. `method` and `shortfall` are places in
# the core's `METHODS` and `SHORTFALLS`, and the latter is -1 for an estimate that is converged.
type Records = NDArray[np.void]


def warn(message: str) -> None:
    """Issue a `ConvergenceWarning` at the user's line."""
    package = os.path.dirname(os.path.dirname(__file__))
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, ConvergenceWarning, stacklevel=level)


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


def _level(labels: Index | None, length: int) -> Any:
    """The labels of an axis for pandas, which would take a tuple for a single label."""
    if labels is None:
        return range(length)
    return list(labels) if type(labels) is tuple else labels


def _plain(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value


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
class Estimate:
    """A volume or probability with its error bar. In a batch the fields are arrays.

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

    @property
    def names(self) -> Labels | None:
        """The labels along the last axis of a batch, if it has any."""
        return last_names(self._indexes)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each member of a batch, under its labels.

        The columns are `value`, the ends `lower` and `upper` of its 95% interval, and the fields.
        """
        import pandas

        shape = np.shape(self.log_value) or (1,)
        indexes = self._indexes or [None] * len(shape)
        levels = [_level(labels, length) for labels, length in zip(indexes, shape, strict=True)]
        if len(levels) > 1:
            levels = [pandas.Index(level).to_flat_index() for level in levels]
        index = levels[0] if len(levels) == 1 else pandas.MultiIndex.from_product(levels)
        lower, upper = self.interval()
        columns = {"value": self.value, "lower": lower, "upper": upper}
        for name in ("log_value", "log_stderr", "converged", "method", "evaluations"):
            columns[name] = getattr(self, name)
        return pandas.DataFrame({name: np.ravel(part) for name, part in columns.items()}, index)

    @property
    def value(self) -> Any:
        """The value itself."""
        return _exp(self.log_value)

    def log_interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of `log_value`."""
        reach = half_width(self.log_stderr, self._dof, confidence)
        with np.errstate(invalid="ignore"):
            upper = np.where(np.isinf(reach), np.inf, self.log_value + reach)
        return self.log_value - reach, _plain(np.minimum(upper, 0.0) if self.dim is None else upper)

    def interval(self, confidence: float = 0.95) -> tuple[Any, Any]:
        """The ends of the confidence interval of `value`."""
        lower, upper = self.log_interval(confidence)
        return _exp(lower), _exp(upper)

    def __float__(self) -> float:
        return float(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype=dtype)

    def __repr__(self) -> str:
        reach = half_width(self.log_stderr, self._dof, 0.95)
        if np.ndim(self.log_value):
            values = np.array2string(self.value, precision=4, threshold=8)
            worst = 100 * np.max(reach, initial=0.0)
            return f"Estimate({values} ± at most {worst:.2g}%, converged={np.all(self.converged)})"
        if math.isnan(reach):
            reach = math.inf
        if reach < 1e-11:
            # An error beyond the twelve digits that are shown goes unmentioned.
            parts = [scientific(self.log_value, 12)]
        else:
            digits = max(3, 1 - math.floor(math.log10(min(reach, 1.0))))
            parts = [f"{scientific(self.log_value, digits)} ± {100 * reach:.2g}%"]
        if self.dim is not None:
            parts.append(f"dim={self.dim}")
        parts.append(f"method={self.method!r}")
        if not self.converged:
            parts.append("converged=False")
        return f"Estimate({', '.join(parts)})"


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

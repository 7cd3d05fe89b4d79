"""Checks the inputs of a likelihood, and finds the members that have a NaN."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._bodies.constraints import Mask
from .._inputs.arrays import Array, as_array, check_dense_size, is_sparse
from .._inputs.frames import labelled_like
from .._inputs.freedom import GAUSSIAN
from .._results.estimate import member_name
from .batches import Boxes, check_dimensions
from .box_axes import CORE_AXES, MAY_BE_INFINITE, are_plain
from .likelihood_axes import LikelihoodAxes

# The inputs that have a gradient, in the core's order.
NAMES = ("lower", "upper", "mean", "cov", "A", "df")
DF = NAMES.index("df")
UNIT_WEIGHT = np.array(1.0)


class Arrays(NamedTuple):
    """The inputs as the core takes them."""

    lower: Array
    upper: Array
    mean: Array
    cov: Array
    A: Array | None
    df: Array
    observed: Array | None
    order: Array | None
    weights: Array


@dataclass(slots=True)
class Inputs:
    """Checked and matched. Each array keeps its own leading axes, so none is repeated."""

    # In the order of `NAMES`; only `A` can be None.
    arrays: list[Any]
    observed: Array | None
    order: Array | None
    shape: tuple[int, ...]
    axes: LikelihoodAxes | None

    @classmethod
    def parse(cls, given: tuple[Any, ...], observed: Any, order: Any, allows_nan: bool) -> Inputs:
        """A member with a NaN is refused, or else marked for the core by a `df` of NaN."""
        try:
            return cls._parse_numbers(given, observed, order)
        except ValueError:
            faults = [_faults(value, name) for value, name in zip(given, NAMES, strict=True)]
            if all(fault is None for fault in faults):
                raise

        # The faults go through the same matching and broadcasting as the numbers.
        cleaned, marks = list(given), list(given)
        for index, (name, value, fault) in enumerate(zip(NAMES, given, faults, strict=True)):
            if fault is not None:
                cleaned[index] = labelled_like(value, np.where(fault, 1.0, _dense(value, name)))
                marks[index] = labelled_like(value, fault.astype(np.float64))
        inputs = cls._parse_numbers(tuple(cleaned), observed, order)
        marked = cls._parse_numbers(tuple(marks), observed, order)
        for name, value, fault, mark in zip(NAMES, given, faults, marked.arrays, strict=True):
            if fault is None:
                continue
            entries = mark
            if name == "upper" and inputs.observed is not None:
                entries = np.where(inputs.observed, 0.0, mark)
            members = entries.any(axis=tuple(range(-CORE_AXES[name], 0)))
            if not members.any():
                continue
            if not allows_nan:
                raise _refusal(value, name, members, inputs)
            inputs.arrays[DF] = np.where(members, np.nan, inputs.arrays[DF]).copy()
        return inputs

    @classmethod
    def _parse_numbers(cls, given: tuple[Any, ...], observed: Any, order: Any) -> Inputs:
        axes = None
        mask = None if observed is None else _mask(observed)
        if not are_plain(*given, observed, order):
            axes = LikelihoodAxes(**dict(zip(NAMES, given, strict=True)))
            given = tuple(axes.inputs.values())
            mask = None if mask is None else axes.match_other(observed, mask, "observed", 1)
            order = None if order is None else axes.order_by_label(order)
        lower, upper, mean, cov, A, df = given
        df = GAUSSIAN if df is None else as_array(df, "df", infinite=True, copy=False)
        boxes = Boxes.parse(lower, upper, mean, cov, A, df.shape).dense()
        # The covariance of all the rows of `A` is formed, however low its rank.
        check_dimensions(max(boxes.size, boxes.dim))
        mean = np.zeros(boxes.dim) if boxes.mean is None else boxes.mean
        cov = np.eye(boxes.dim) if boxes.cov is None else boxes.cov
        shape = boxes.shape
        if mask is not None:
            mask = _for_each_limit(mask, boxes.size)
            shape = _joined(shape, mask, "observed")
        if order is not None:
            order = _permutations(order, boxes.size)
            shape = _joined(shape, order, "order")
        return cls([boxes.lower, boxes.upper, mean, cov, boxes.A, df], mask, order, shape, axes)

    def for_core(self, weights: Any, allows_nan: bool) -> Arrays:
        """The arrays, with the weights of the gradient beside them."""
        weights = self._weights(weights, allows_nan)
        return Arrays._make((*self.arrays, self.observed, self.order, weights))

    def _weights(self, weights: Any, allows_nan: bool) -> Array:
        """Checked, and in the batch's order."""
        if weights is None:
            return UNIT_WEIGHT
        try:
            array = as_array(weights, "weights", copy=False)
        except ValueError:
            if not allows_nan or _faults(weights, "weights") is None:
                raise
            array = np.array(weights, np.float64, order="C")
        if not are_plain(weights):
            self.axes = self.axes or LikelihoodAxes(**dict.fromkeys(NAMES))
            array = self.axes.match_other(weights, array, "weights", 0)
        lengths = zip(array.shape[::-1], self.shape[::-1], strict=False)
        if array.ndim > len(self.shape) or any(own not in (1, wanted) for own, wanted in lengths):
            raise ValueError(
                f"weights has shape {array.shape}, but the batch has shape {self.shape}"
            )
        return array


def _faults(value: Any, name: str) -> Mask | None:
    """Which entries are NaN, or wrongly infinite; None if none are, or if they are no numbers."""
    if value is None or np.ma.is_masked(value):
        return None
    try:
        array = _dense(value, name)
        array = array.astype(np.float64, casting="unsafe" if array.dtype == object else "same_kind")
    except TypeError, ValueError, OverflowError:
        return None
    faults = np.isnan(array) if name in MAY_BE_INFINITE else ~np.isfinite(array)
    return faults if faults.any() else None


def _dense(value: Any, name: str) -> Array:
    if is_sparse(value) and not np.isfinite(value.tocoo().data).all():
        check_dense_size(value.shape, name)
        value = value.toarray()
    return np.asarray(value)


def _refusal(value: Any, name: str, members: Mask, inputs: Inputs) -> ValueError:
    """The error for an input that has faults in those members."""
    fault = f"{name} has a nan" + ("" if name in MAY_BE_INFINITE else " or an infinity")
    if members.ndim and all(inputs.shape):
        first = int(np.broadcast_to(members, inputs.shape).argmax())
        return ValueError(f"{member_name(first, inputs.shape)} of the batch: {fault}")
    # This names the first such entry, which in `upper` may be one that is ignored.
    if name != "upper" or inputs.observed is None:
        try:
            as_array(value, name, infinite=name in MAY_BE_INFINITE)
        except ValueError as error:
            return error
    return ValueError(fault)


def _mask(observed: Any) -> Array:
    mask = as_array(observed, "observed", copy=False)
    if getattr(observed, "dtype", None) != np.bool_ and ((mask != 0) & (mask != 1)).any():
        raise ValueError("observed must be a mask of True and False, with an entry for each limit")
    return mask


def _for_each_limit(mask: Array, size: int) -> Array:
    if mask.shape[-1:] == (size,):
        return mask
    if mask.shape[-1:] not in ((), (1,)):
        raise ValueError(f"observed has length {mask.shape[-1]}, but there are {size} limits")
    return np.repeat(np.atleast_1d(mask), size, axis=-1)


def _joined(shape: tuple[int, ...], vectors: Array, name: str) -> tuple[int, ...]:
    """The shape of the batch once those vectors are part of it."""
    own = vectors.shape[:-1]
    if own in ((), shape):
        return shape
    try:
        return np.broadcast_shapes(shape, own)
    except ValueError:
        raise ValueError(
            f"the leading axes do not broadcast: {name} {own}, the others {shape}"
        ) from None


def _permutations(order: Any, size: int) -> Array:
    places = np.asarray(order)
    if places.shape[-1:] != (size,):
        raise ValueError(f"order must have shape {(size,)} for each row, not {places.shape[-1:]}")
    if places.dtype.kind not in "iu" or (np.sort(places) != np.arange(size)).any():
        raise ValueError(f"order must be a permutation of the labels, or of 0 to {size - 1}")
    return places.astype(np.float64, order="C")

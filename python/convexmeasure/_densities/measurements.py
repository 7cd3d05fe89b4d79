"""The likelihood of independent normal readings."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body
from .._bodies.constraints import Indices
from .._bodies.shapes import Affine
from .._bodies.sparse import LogTerms
from .._inputs.arrays import Array, as_array
from .._inputs.labels import Axis, Labels, as_tuple, index_of, is_numbering, label_of, places_of
from .._runtime.call import Call
from .density import Density, Factor, squares
from .parameter import names_of


class Measurements(Density):
    """The likelihood of readings with independent normal errors. It is flat in other directions.

    Parameters
    ----------
    values
        A dict or Series of some coordinates by name, or by position if the body has no names. An
        array holds one reading of every coordinate, or of every row of `A`.
    sd
        The errors' standard deviations: one for all, or one for each reading.
    A
        If given, the readings are of ``A @ x``. A data frame needs only the columns that it uses.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> split = cm.Polytope(A_eq=[[1, 1]], b_eq=[10], lower=0, names=["left", "right"])
    >>> draws = cm.sample(split, 1000, density=cm.Measurements({"left": 3}, 0.1), rng=0)
    >>> draws.points.mean(axis=0).round(1).tolist()
    [3.0, 7.0]
    """

    _kind = "measurements"
    values: Array
    sd: Array
    A: Array | None
    # Whether `names` are the keys of a mapping, and so surely meant.
    _is_keyed: bool

    def __init__(
        self,
        values: Mapping[Any, float] | ArrayLike,
        sd: Mapping[Any, float] | ArrayLike,
        *,
        A: ArrayLike | None = None,
    ) -> None:
        readings = Axis()
        found = np.atleast_1d(_vector(values, "values", readings))
        # Only the readings' own labels name coordinates.
        names = names_of(readings)
        deviations = _vector(sd, "sd", readings)
        if found.ndim > 1 or not len(found):
            raise ValueError(f"values must hold one reading or more, but has shape {found.shape}")
        if deviations.shape not in ((), found.shape):
            raise ValueError(f"sd has shape {deviations.shape}, but there are {len(found)} values")
        deviations = deviations + np.zeros(len(found))
        if deviations.min() <= 0:
            first = int(deviations.argmin())
            raise ValueError(
                f"sd must be positive, but is {deviations[first]} for {label_of(names, first)}; "
                "make an exact reading an equality of the body"
            )
        matrix = None
        if A is not None:
            matrix = readings.match(A, as_array(A, "A", 2), "A", -2)
            if len(matrix) != len(found):
                raise ValueError(f"A has {len(matrix)} rows, but there are {len(found)} values")
            names = None if (columns := index_of(A, -1)) is None else as_tuple(columns)
        is_keyed = A is None and isinstance(values, Mapping)
        self._set(values=found, sd=deviations, A=matrix, names=names, _is_keyed=is_keyed)

    def _places(self, body: Body) -> Indices:
        """Of the coordinates that the readings, or the columns of `A`, stand for."""
        name, count = ("values", len(self.values)) if self.A is None else ("A", self.A.shape[1])
        if not _goes_by_position(self.names, body.names, self._is_keyed):
            return places_of(self.names or (), body.names, body.ambient_dim, name)
        if count != body.ambient_dim:
            raise ValueError(
                f"{name} is for {count} coordinates, but the body has {body.ambient_dim}; "
                "label it to give only some of them"
            )
        return np.arange(count)

    def _residuals(self, body: Body, call: Call) -> Affine:
        rows = np.zeros((len(self.values), body.ambient_dim))
        given = np.eye(len(self.values)) if self.A is None else self.A
        np.add.at(rows.T, self._places(body), given.T)
        return Affine(rows / self.sd[:, None], -self.values / self.sd)

    def _factor(self, body: Body, call: Call) -> Factor:
        log_constant = -float(np.log(self.sd * math.sqrt(2 * math.pi)).sum())
        return Factor(squares(self._residuals(body, call)), log_constant)

    def _log_terms(self, body: Body) -> LogTerms | None:
        if self.A is not None:
            return None
        places = self._places(body)
        precisions, pulls = (
            np.bincount(places, terms / self.sd**2, body.ambient_dim) for terms in (1, self.values)
        )
        return LogTerms.pooled(np.zeros(body.ambient_dim), precisions, pulls)

    def _key(self) -> Hashable:
        arrays = (self.values, self.sd) if self.A is None else (self.values, self.sd, self.A)
        return "Measurements", self.names, self._is_keyed, *(array.tobytes() for array in arrays)

    def __repr__(self) -> str:
        values, sd = (np.array2string(each, threshold=8) for each in (self.values, self.sd))
        return f"Measurements(values={values}, sd={sd})"


def _vector(value: Any, name: str, readings: Axis) -> Array:
    """In the order of the readings. A mapping's keys are its labels."""
    if not isinstance(value, Mapping):
        return readings.vector(value, name)
    array = as_array(list(value.values()), name)
    order = readings.order(tuple(value), name)
    return array if order is None else array[order]


def _goes_by_position(labels: Labels | None, names: Labels | None, is_keyed: bool) -> bool:
    """Whether the labels say nothing, as a data frame's default numbering does."""
    if labels is None:
        return True
    return not is_keyed and is_numbering(labels) and set(labels).isdisjoint(names or ())

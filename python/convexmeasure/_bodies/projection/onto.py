"""What a body is projected onto: a matrix, or some of its coordinates."""

from collections.abc import Hashable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._inputs.arrays import as_array, is_sparse
from ..._inputs.frames import indexes
from ..._inputs.labels import (
    Axis,
    Dimensions,
    Labels,
    as_labels,
    as_tuple,
    index_of,
    is_numbering,
    places_of,
    positions,
)
from ..constraints import Indices

ONE_ROW = "for one weighted sum, give a matrix of one row"


class Onto(NamedTuple):
    """A linear map, and the labels of its rows."""

    matrix: csr_array
    names: Labels | None
    dimensions: Dimensions | None
    # The coordinates that it picks, if it was given so.
    places: Indices | None = None


def parse_onto(onto: Any, dim: int, names: Labels | None, dimensions: Dimensions | None) -> Onto:
    """For a body with `dim` coordinates that have those labels."""
    if isinstance(onto, Mapping | Set):
        raise TypeError(f"onto must be a list of coordinates or a matrix, not {onto!r}")
    if (keys := _keys(onto, names)) is None:
        return _by_matrix(onto, dim, Axis(names, dimensions=dimensions))
    if not keys:
        raise ValueError("onto must have at least one coordinate")
    places = _places(keys, dim, names)
    if len(set(places.tolist())) < len(places):
        raise ValueError(f"onto has a coordinate twice; {ONE_ROW}")
    count = len(places)
    matrix = csr_array((np.ones(count), (np.arange(count), places)), shape=(count, dim))
    return Onto(matrix, names and tuple(names[place] for place in places), dimensions, places)


def _keys(onto: Any, names: Labels | None) -> Labels | None:
    """The coordinates that are asked for; None if it is a matrix."""
    if is_sparse(onto) or len(getattr(onto, "shape", ())) > 1:
        return None
    known = set(names or ())

    def is_key(value: Any) -> bool:
        # A tuple may be a label, as in a MultiIndex, or a row of numbers.
        if isinstance(value, tuple):
            return all(isinstance(part, Hashable) for part in value) and value in known
        return isinstance(value, str) or not np.iterable(value)

    if is_key(onto):
        return (onto.item() if isinstance(onto, np.ndarray) else onto,)
    keys = as_tuple(np.asarray(onto) if hasattr(onto, "dims") else onto)
    if not all(map(is_key, keys)):
        return None
    is_labelled = any(own is not None and not is_numbering(own) for own in indexes(onto))
    if is_labelled and np.asarray(onto).dtype.kind in "iuf":
        raise ValueError(f"onto is a labelled vector of numbers; {ONE_ROW}")
    return keys


def _places(keys: Labels, dim: int, names: Labels | None) -> Indices:
    if any(isinstance(key, bool | np.bool_) for key in keys):
        raise ValueError("onto must list coordinates, and not be a mask; use numpy.flatnonzero")
    has_numbers = any(isinstance(name, int | float | np.number) for name in names or ())
    if not has_numbers and any(isinstance(key, float | np.floating) for key in keys):
        raise ValueError(f"onto is a vector of numbers that are not positions; {ONE_ROW}")
    if has_numbers or not all(isinstance(key, int | np.integer) for key in keys):
        return places_of(keys, names, dim, "onto")
    places = np.array(keys, np.intp)
    if (is_outside := (places < -dim) | (places >= dim)).any():
        raise ValueError(
            f"onto has the position {places[is_outside][0]}, but the body has {dim} coordinates"
        )
    return places % dim


def _by_matrix(onto: Any, dim: int, inputs: Axis) -> Onto:
    array = as_array(onto, "onto", 2)
    header = index_of(onto, -1)
    is_named = inputs.labels is not None and header is not None and not is_numbering(header)
    if is_named and array.shape[1] < dim:
        assert inputs.labels is not None
        assert header is not None
        # Of a model's thousands of coordinates, only those that are used need a column.
        inputs.claim(onto, -1, "onto")
        given, array = array, np.zeros((len(array), dim))
        array[:, positions(as_labels(header, "onto"), inputs.labels, "onto")] = given
    else:
        array = inputs.match(onto, array, "onto")
    if not len(array) or array.shape[1] != dim:
        raise ValueError(f"onto must have some rows and {dim} columns, but has shape {array.shape}")
    outputs = Axis.of(onto, -2, "the rows of onto")
    return Onto(csr_array(array), outputs.names, outputs.dimensions)

"""Lines up the labelled inputs of a batch of Gaussian boxes, and labels its results."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._inputs.arrays import Array, as_array
from .._inputs.frames import PLAIN_TYPES, Index, indexes, labelled_like
from .._inputs.labels import Axis, index_of

# How many of each input's last axes describe one box; those before them make the batch.
CORE_AXES = {"lower": 1, "upper": 1, "mean": 1, "cov": 2, "A": 2, "df": 0, "start": 1}
CORE_AXES |= {"noncentrality": 1, "scale": 1, "precision": 2}
SQUARE = ("cov", "precision")
MAY_BE_INFINITE = ("lower", "upper", "df")


def are_plain(*inputs: Any) -> bool:
    """A quick test that there are no labels to match."""
    return PLAIN_TYPES.issuperset(map(type, inputs))


class BoxAxes:
    """The axes that the inputs share. `inputs` holds them with the labelled ones as arrays.

    The coordinates take the order of the first labelled one of `cov`, `mean`, `noncentrality`, `A`,
    `lower` and `upper`, unless `coordinates` has one. The batch takes that of the first labelled
    argument.
    """

    def __init__(self, coordinates: Axis | None = None, **given: Any) -> None:
        self._given = given
        self.inputs = dict(given)
        self.coordinates = coordinates or Axis()
        self._limits = self.coordinates if given.get("A") is None else Axis()
        # By their place from the end of the batch's shape, as broadcasting pairs them.
        self._batch: defaultdict[int, Axis] = defaultdict(Axis)
        self._broadcast_labels: dict[int, Index] = {}
        labelled = [name for name, value in given.items() if indexes(value)]
        for name in labelled:
            array = as_array(given[name], name, infinite=name in MAY_BE_INFINITE, copy=False)
            self.inputs[name] = self.match_batch(given[name], array, name, CORE_AXES[name])
        for name in (name for name in labelled if name not in SQUARE):
            self.claim_batch(given[name], name, CORE_AXES[name])
        for name in (*SQUARE, "mean", "noncentrality", "A", "lower", "upper", "start", "scale"):
            if name in labelled:
                self.inputs[name] = self._match_core(given[name], self.inputs[name], name)

    def match_batch(self, value: Any, array: Array, name: str, core: int) -> Array:
        """The array of `value` with all but its last `core` axes in the batch's order."""
        for place in range(core - array.ndim, 0):
            axis = place - core
            self._batch[place].claim(value, axis, name)
            if array.shape[axis] != 1:
                array = self._batch[place].match(value, array, name, axis)
            elif (labels := index_of(value, axis)) is not None:
                # An axis of length 1 serves every member, whatever it is called.
                self._broadcast_labels.setdefault(place, labels)
        return array

    def claim_batch(self, value: Any, name: str, core: int) -> None:
        """An input that lacks an axis of the batch must not have its dimension elsewhere."""
        for place, axis in self._batch.items():
            axis.claim(value, place - core, name)

    def _match_core(self, value: Any, array: Array, name: str) -> Array:
        if name in SQUARE:
            return self.coordinates.match_square(value, array, name)
        if name == "A":
            array = self._limits.match(value, array, name, -2)
        last = self._limits if name in ("lower", "upper") else self.coordinates
        return last.match(value, array, name)

    def batch_labels(self, shape: tuple[int, ...]) -> tuple[Index | None, ...]:
        """The labels along each axis of a batch of that shape."""
        found = []
        for place, length in enumerate(shape, -len(shape)):
            labels = self._broadcast_labels.get(place) if length == 1 else self._batch[place].labels
            found.append(labels)
        return tuple(found)

    def like_input(self, array: Array, name: str) -> Any:
        """An array shaped like that input, in the order and the type that the input came in."""
        for axis in {self.coordinates, self._limits, *self._batch.values()}:
            array = axis.restore(array, name)
        return labelled_like(self._given[name], np.asarray(array))


def matched(**given: Any) -> tuple[BoxAxes | None, Iterable[Any]]:
    """The axes of the inputs if any has labels, and the inputs in their order."""
    if are_plain(*given.values()):
        return None, given.values()
    axes = BoxAxes(**given)
    return axes, axes.inputs.values()

"""Lines up the labelled inputs that only a likelihood has, and puts its scores back in order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.arrays import Array
from .._inputs.labels import index_of, positions
from .box_axes import BoxAxes


class LikelihoodAxes(BoxAxes):
    """The axes of a batch of boxes, for `observed`, `order` and `weights` too."""

    def match_other(self, value: Any, array: Array, name: str, core: int) -> Array:
        """The array of `value` in the batch's order, with a core axis in that of the limits."""
        array = self.match_batch(value, array, name, core)
        for place, axis in self._batch.items():
            axis.claim(value, place - core, name)
        return self._limits.match(value, array, name) if core else array

    def order_by_label(self, order: Any) -> NDArray[Any]:
        """The order as positions among the matched limits, with its members in batch order."""
        entries: NDArray[Any] = self.match_batch(order, np.asarray(order), "order", 1)
        if not entries.ndim:
            return entries
        if entries.dtype.kind in "iu" and (np.sort(entries) == np.arange(entries.shape[-1])).all():
            # The positions that `argsort` finds in a labelled array are among its own labels.
            own = self._limits.order(index_of(order, -1), "order")
            return entries if own is None else np.argsort(own)[entries]
        if self._limits.labels is None:
            return entries
        # As objects, since NumPy would turn a list of numbers and strings into strings.
        given = np.array(order, dtype=object) if isinstance(order, list | tuple) else entries
        return positions(given.ravel().tolist(), self._limits.labels, "order").reshape(given.shape)

    def scores_of(self, array: Array, name: str) -> Array:
        """With the last axes in the order that the input came in. The members keep the batch's."""
        for axis in {self.coordinates, self._limits}:
            array = axis.restore(array, name)
        return array

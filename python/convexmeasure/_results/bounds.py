"""The range of each coordinate of a body."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._inputs.arrays import Array
from .._inputs.labels import Labels


@dataclass(frozen=True, eq=False)
class Bounds:
    """The result of `Body.bounds`. It unpacks as ``lower, upper``.

    Attributes
    ----------
    lower, upper
        The least and the greatest value of each coordinate; infinite where there is none.
    names
        The labels of the coordinates, if the body has any.
    """

    lower: Array
    upper: Array
    names: Labels | None = None

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each coordinate, under its label."""
        import pandas

        index = self.names and pandas.Index(list(self.names), tupleize_cols=False)
        return pandas.DataFrame({"lower": self.lower, "upper": self.upper}, index, copy=True)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.lower, self.upper))

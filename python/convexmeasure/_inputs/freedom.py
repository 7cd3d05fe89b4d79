"""The degrees of freedom of a Student t."""

from typing import Any

import numpy as np

from .arrays import Array, as_array

GAUSSIAN = np.array(np.inf)


def degrees_of_freedom(df: Any) -> Array:
    """Checked, and infinite for a Gaussian."""
    if df is None:
        return GAUSSIAN
    array = as_array(df, "df", infinite=True)
    if not (array > 0).all():
        raise ValueError(f"df must be positive, not {array.min()}")
    return array

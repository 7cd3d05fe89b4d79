"""The classical inequalities. Each takes numbers or arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime.call import positive_integer
from ._inputs import as_length


def sign_tail_bound(t: ArrayLike) -> Any:
    """Chernoff's upper bound on ``P(abs(a @ x) > t)``, for independent signs and a unit vector `a`.

    It is ``2 exp(-t**2 / 2)``, or 1 if that is less.
    """
    return np.minimum(2 * np.exp(-(as_length(t, "t", zero=True) ** 2) / 2), 1.0)


def cube_slab_bound(t: ArrayLike) -> Any:
    """A lower bound on the share of a unit cube within `t` of any hyperplane through its centre.

    It is ``1 - 2 exp(-6 t**2)``, or 0 if that is more, in every dimension.
    """
    # A coordinate has a twelfth of a sign's variance, and tails at least as light.
    return 1 - sign_tail_bound(as_length(t, "t", zero=True) * 12**0.5)


def isoperimetric_bound(diameter: ArrayLike) -> Any:
    """A lower bound on a cut's area over the smaller side's volume, in a convex body."""
    return 1 / as_length(diameter, "diameter")


def conductance_bound(diameter: ArrayLike, dim: int, step: ArrayLike) -> Any:
    """The lower bound on `conductance` that `isoperimetric_bound` gives as the grid gets fine.

    It is ``step / (4 dim diameter)``.
    """
    # A cut is crossed by at least area / step**(dim - 1) edges, each tried with chance 1 / (4 dim).
    edge_chance = 1 / (4 * positive_integer(dim, "dim"))
    return isoperimetric_bound(diameter) * as_length(step, "step") * edge_chance

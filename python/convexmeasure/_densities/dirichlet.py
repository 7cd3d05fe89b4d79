"""The Dirichlet density."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._bodies.body import Body
from .._bodies.constraints import TOLERANCE
from .._bodies.form import with_bounds_as_rows
from .._bodies.problem import Weight
from .._bodies.shapes import Affine, widths
from .._inputs.arrays import Array
from .._inputs.labels import Axis, label_of, positions
from .._runtime.call import Call
from .density import Density, Factor
from .parameter import Parameter, names_of

# What a linear program or a curved body's bounds may leave of a share that is at least 0.
SLACK = 1e-7


class Simplex(NamedTuple):
    """A body's shares, and a Dirichlet density of them."""

    # From a point of the body to all its shares.
    shares: Affine
    alpha: Array
    # The body's inequalities, as `rows @ shares <= 0`.
    rows: Array
    log_constant: float


class Dirichlet(Density):
    """Proportional to ``prod(x**(alpha - 1))``, on a body within the simplex.

    The body's coordinates are shares that sum to 1. With one more `alpha` than coordinates, the
    last share is what they leave. The density integrates to 1 over the whole simplex, so its
    `integral` over a part is that part's probability.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> ordered = cm.Polytope([[1, -1]], [0], A_eq=[[1, 1]], b_eq=[1], lower=0)
    >>> f"{cm.integral(ordered, cm.Dirichlet([1, 2]), rtol=0.004, rng=0):.2f}"
    '0.75'
    """

    _kind = "dirichlet"
    alpha: Array

    def __init__(self, alpha: ArrayLike) -> None:
        coordinates = Axis()
        parameter = Parameter(alpha, "alpha", 1, coordinates)
        names = names_of(coordinates)
        if parameter.array.size == 0 or parameter.array.min() <= 0:
            bad = np.flatnonzero(parameter.array <= 0)
            found = (
                f"{parameter.array.flat[bad[0]]} for {label_of(names, bad[0])}"
                if len(bad)
                else "empty"
            )
            raise ValueError(f"alpha must be positive, but is {found}")
        self._set(_parameters=(parameter,), names=names, alpha=parameter.array)

    def _factor(self, body: Body, call: Call) -> Factor:
        simplex = self._simplex(body, call)
        weight = Weight(self._kind, {"alpha": simplex.alpha}, simplex.shares)
        return Factor(weight, simplex.log_constant)

    def _simplex(self, body: Body, call: Call) -> Simplex:
        """Refuses a body that is not within the simplex."""
        dim = body.ambient_dim
        output = body._geometry(call).output
        varies = np.abs(output.matrix.sum(axis=0)) > TOLERANCE * np.abs(output.matrix).sum(axis=0)
        sums_to_one = not varies.any() and abs(output.shift.sum() - 1) <= dim * TOLERANCE
        is_last_implied = self.alpha.shape == (dim + 1,) or not (self.alpha.ndim or sums_to_one)
        if is_last_implied:
            alpha = self._with_last_implied(body)
            shares = Affine(np.vstack([np.eye(dim), -np.ones(dim)]), np.r_[np.zeros(dim), 1.0])
        else:
            alpha = self._parameters[0].fitted(dim, body.names)
            shares = Affine.identity(dim)
            if not sums_to_one:
                raise ValueError(
                    "a Dirichlet needs a body within the simplex, but its coordinates need not sum "
                    "to 1; add that equality, or one more alpha for the share that they leave"
                )
        rows = _homogeneous_rows(body, len(alpha))
        body._keep(
            f"within {len(alpha)} shares", lambda: _require_positive(body, shares, rows, call)
        )
        log_constant = math.lgamma(alpha.sum()) - math.fsum(map(math.lgamma, alpha))
        # The simplex is that much larger than its shadow on all coordinates but one.
        log_constant -= 0.0 if is_last_implied else math.log(dim) / 2
        return Simplex(shares, alpha, rows, log_constant)

    def _with_last_implied(self, body: Body) -> Array:
        """The implied share's label is the one that the body lacks."""
        if self.names is None or body.names is None or set(self.names).isdisjoint(body.names):
            return np.full(body.ambient_dim + 1, self.alpha)
        own = positions(body.names, self.names, "the body")
        return np.concatenate([self.alpha[own], np.delete(self.alpha, own)])


def _homogeneous_rows(body: Body, count: int) -> Array:
    """Each limit is written as a multiple of the sum of that many shares."""
    lower, rows, upper = with_bounds_as_rows(body._form.constraints)
    rows = np.pad(rows, [(0, 0), (0, count - body.ambient_dim)])
    above, below = lower > -np.inf, upper < np.inf
    return np.vstack([rows[below] - upper[below, None], lower[above, None] - rows[above]])


def _require_positive(body: Body, shares: Affine, rows: Array, call: Call) -> None:
    """Refuse a body on which a share can be negative or is always 0."""
    geometry = body._geometry(call)
    hull = shares.after(geometry.output)
    lone = rows[np.count_nonzero(rows, axis=1) == 1]
    is_shown = (lone < 0).any(axis=0).all() or any(part.is_test for part in body._form.parts)
    least = np.zeros(1) if is_shown else body.transform(*shares)._extents(call)[0]
    labels = None if body.names is None else (*body.names, "the last")
    if least.min() < -SLACK:
        share = label_of(labels, int(least.argmin()))
        raise ValueError(
            f"a Dirichlet needs a body within the simplex, but share {share} can be "
            f"{least.min():.3g} there"
        )
    if (is_zero := np.abs(hull.shift) + widths(hull.matrix) <= TOLERANCE**1.5).any():
        share = label_of(labels, int(is_zero.argmax()))
        raise ValueError(
            f"share {share} is 0 on the whole body, where a Dirichlet has no density; leave it out"
        )

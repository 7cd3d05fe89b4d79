"""Limits on weighted sums of absolute fluxes, such as the total flux, as parts of a body.

A limit with k fluxes of unknown sign has 2**k facets. A few are listed; more become a 1-norm ball.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..._errors import EmptyBodyError
from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import TOLERANCE, Constraints, Indices
from ..form import Form, Part, half_spaces
from ..presolve import presolve
from ..rows import stack_rows
from ..shapes import Affine, UnitBall
from ..sizes import check_size, check_stored_size

# Up to 256 facets are listed, which keeps the body a polytope, with its quicker methods.
MAX_LISTED_SIGNS = 8


@dataclass(frozen=True, eq=False)
class NormLimit:
    """`weights @ abs(v - kinks) + slopes @ v <= limit`."""

    name: str
    weights: Array
    kinks: Array
    slopes: Array
    limit: float

    @property
    def unsigned(self) -> Indices:
        """The fluxes that appear in an absolute value."""
        return np.flatnonzero(self.weights)

    def with_signs(self, signs: Array) -> NormLimit:
        """With `sign * x` in place of `abs(x)` wherever the sign is not 0."""
        signed = signs * self.weights
        return replace(
            self,
            weights=np.where(signs == 0, self.weights, 0.0),
            slopes=self.slopes + signed,
            limit=self.limit + float(signed @ self.kinks),
        )

    def within(self, given: Constraints) -> NormLimit:
        """Without the absolute values whose signs the bounds fix."""
        known = [given.lower >= self.kinks, given.upper <= self.kinks]
        return self.with_signs(np.select(known, [1.0, -1.0], 0.0))

    def facets(self, signs: Array) -> Constraints:
        """One for each vector in `signs`, which has an entry for each unsigned flux."""
        signed = np.zeros((len(signs), len(self.weights)))
        signed[:, self.unsigned] = signs * self.weights[self.unsigned]
        rows = half_spaces(self.slopes + signed, self.limit + signed @ self.kinks)
        return replace(rows, row_names=(self.name,) * len(signs))


def with_norm_limits(given: Constraints, limits: list[NormLimit]) -> Form:
    """The points that meet the constraints and the limits."""
    given, limits = _list_small(given, limits)
    if not limits:
        return Form(given)
    try:
        given, center = _locate(given, limits)
    except EmptyBodyError:
        nowhere = replace(limits[0], slopes=np.zeros(given.ambient_dim), limit=-1.0)
        return Form(given.stack(nowhere.facets(np.zeros((1, len(nowhere.unsigned))))))
    given, limits = _list_small(given, limits)
    # The facets above the centre change nothing, but they show the presolve where the body is.
    for limit in limits:
        given = given.stack(limit.facets(np.sign(center - limit.kinks)[None, limit.unsigned]))
    return Form(given, tuple(_ball(limit, given) for limit in limits), hints=(center,))


def _list_small(given: Constraints, limits: list[NormLimit]) -> tuple[Constraints, list[NormLimit]]:
    """The constraints with all the facets of the limits that have few, and the other limits."""
    limits = [limit.within(given) for limit in limits]
    small = [limit for limit in limits if len(limit.unsigned) <= MAX_LISTED_SIGNS]
    if small:
        count = sum(2 ** len(limit.unsigned) for limit in small)
        check_stored_size(given.ambient_dim, dense_rows=count)
        blocks = [limit.facets(_all_signs(len(limit.unsigned))) for limit in small]
        given = replace(
            given,
            stored_A=stack_rows([block.stored_A for block in (given, *blocks)]),
            b=np.concatenate([block.b for block in (given, *blocks)]),
            row_names=tuple(name for block in (given, *blocks) for name in block.row_names or ()),
        )
    return given, [limit for limit in limits if len(limit.unsigned) > MAX_LISTED_SIGNS]


def _all_signs(count: int) -> Array:
    return np.array(list(itertools.product((1.0, -1.0), repeat=count)))


def _locate(given: Constraints, limits: list[NormLimit]) -> tuple[Constraints, Array]:
    """The constraints with bounds for the signs that the limits force, and a central point.

    A limit that leaves no room, as at the least total flux, forces the signs of all its fluxes.
    It is then one linear row, and the body a face that a ball would only touch.
    """
    unsigned = np.unique(np.concatenate([limit.unsigned for limit in limits]))
    kinks = np.zeros(given.ambient_dim)
    for limit in limits:
        kinks[limit.unsigned] = limit.kinks[limit.unsigned]
    reduced = presolve(_lifted(given, limits, unsigned, kinks), Call())
    is_zero = (reduced.origin == 0) & ~reduced.basis.any(axis=1)
    never_above, never_below = (unsigned[half] for half in np.split(is_zero[len(kinks) :], 2))
    # One bound settles the sign, and two would declare an equality that the user did not.
    never_above = np.setdiff1d(never_above, never_below)
    lower, upper = given.lower.copy(), given.upper.copy()
    lower[never_below] = kinks[never_below]
    upper[never_above] = kinks[never_above]
    return replace(given, lower=lower, upper=upper), reduced.origin[: len(kinks)]


def _lifted(
    given: Constraints, limits: list[NormLimit], unsigned: Indices, kinks: Array
) -> Constraints:
    """In `(v, p, q)` with `v - kinks = p - q` and `p, q >= 0`, where the limits are linear."""
    count = len(unsigned)
    dim = given.ambient_dim
    check_size(len(given.b) + len(given.b_eq) + count, dim + 2 * count, "a limit on total flux")
    padding = ((0, 0), (0, 2 * count))
    rows = [np.r_[limit.slopes, np.tile(limit.weights[unsigned], 2)] for limit in limits]
    splits = np.hstack([unsigned[:, None] == np.arange(dim), -np.eye(count), np.eye(count)])
    return Constraints(
        np.vstack([np.pad(given.A, padding), rows]),
        np.r_[given.b, [limit.limit for limit in limits]],
        np.vstack([np.pad(given.A_eq, padding), splits]),
        np.r_[given.b_eq, kinks[unsigned]],
        np.r_[given.lower, np.zeros(2 * count)],
        np.r_[given.upper, np.full(2 * count, np.inf)],
    )


def _ball(limit: NormLimit, given: Constraints) -> Part:
    """The limit as a ball of the 1-norm.

    The linear terms' excess over their least value is never negative, so it is one more coordinate.
    """
    ends = np.select([limit.slopes > 0, limit.slopes < 0], [given.lower, given.upper], 0.0)
    if not np.isfinite(ends).all():
        reaction = (given.names or ())[np.isfinite(ends).argmin()]
        raise ValueError(
            f"the constraint {limit.name!r} limits many reversible fluxes, and then needs finite "
            f"bounds on {reaction!r}"
        )
    least = float(limit.slopes @ ends)
    unsigned = limit.unsigned
    absolute = (unsigned[:, None] == np.arange(given.ambient_dim)) * limit.weights
    matrix = np.vstack([absolute, limit.slopes])
    shift = -np.r_[absolute @ limit.kinks, least]
    # A part that is unbounded by itself gets no allowance for rounding from `contains`.
    radius = (limit.limit - least) * (1 + TOLERANCE)
    return Part(UnitBall(len(shift), 1.0), Affine(matrix / radius, shift / radius))

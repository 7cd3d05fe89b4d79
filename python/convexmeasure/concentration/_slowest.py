"""The search for the function of the point that a walk forgets most slowly."""

import math

import numpy as np

from .._inputs.arrays import Array
from ._chains import DRAWS, Chains
from ._features import Features, whitening

# The chains are summed in this many groups, so that halves of them can repeat the search.
GROUPS = 8
# Each row marks a half. Those of a Hadamard matrix overlap as little as can be.
_PARITIES = np.bitwise_count(np.arange(1, GROUPS)[:, None] & np.arange(GROUPS)) % 2
HALVES = np.vstack([_PARITIES, 1 - _PARITIES])
# A longer lag means that a round is not ten relaxation times long.
MAX_LAG = 16
# The search leaves this share of the remaining steps to the measurement.
MEASURED_SHARE = 0.2
# Between two looks at the shortfall, the rounds grow by a factor within these.
MIN_GROWTH, MAX_GROWTH = 1.25, 3.0


class Search:
    """The combination of `Features` with the greatest correlation at a lag.

    Attributes
    ----------
    lags
        In draws. Faster modes have mostly died by the first, and the slowest is near 1/e at the
        second.
    shortfall
        The share by which noise in the combination is expected to lower its relaxation time.
    """

    def __init__(self, chains: Chains) -> None:
        self._chains = chains
        while True:
            self.pilot = chains.warm_up()
            self._features = Features(self.pilot)
            values = self._grouped(self.pilot)
            far = _decay_lag(values)
            # The coordinates can look mixed while a slower function of them has not.
            if far <= MAX_LAG or not chains.lengthen():
                break
        self._pilot_means = self._features(self.pilot).mean(axis=(0, 1))
        self.lags = (far // 2, far)
        self._lag = far - far // 2
        self._variances, self._changes = _products(values), _changes(values, self._lag)
        self._solve()

    def refine(self, goal: float) -> None:
        """Walk on until the shortfall is within the goal, or the steps run short."""
        done, limit = 1, 1 + int((1 - MEASURED_SHARE) * self._chains.rounds_left())
        while self.shortfall > goal and done < limit:
            growth = min(max(self.shortfall / goal, MIN_GROWTH), MAX_GROWTH)
            more = min(math.ceil(done * growth), limit) - done
            for _ in range(more):
                values = self._grouped(self._chains.advance())
                self._variances += _products(values)
                self._changes += _changes(values, self._lag)
            done += more
            self._solve()

    def slowest(self, draws: Array) -> Array:
        """The combination's value at each draw, less its mean in the pilot."""
        return np.asarray(self._features(draws) @ self._weights - self._pilot_means @ self._weights)

    def time(self, decay: Array) -> Array:
        """The relaxation time in steps, if a correlation falls by this factor between the lags."""
        steps = self._lag * self._chains.thin
        # Over one step the factor may be negative, and has no root to take.
        return np.asarray(1 / (1 - (decay if steps == 1 else np.maximum(decay, 0) ** (1 / steps))))

    def _solve(self) -> None:
        """Set the weights and the shortfall from all rounds so far."""
        white = whitening(self._variances.sum(axis=0))
        # A mode's loss is 1 less its correlation at the lag, so the slowest comes first.
        losses, axes = np.linalg.eigh(white.T @ self._changes.sum(axis=0) @ white)
        modes, decays = white @ axes, 1 - losses
        self._weights = modes[:, 0]
        # A half's best combination is as far from that of all chains as this is from the truth.
        halves = np.tensordot(HALVES, self._changes - losses[0] * self._variances, 1)
        blend = np.mean(np.linalg.eigh(modes.T @ halves @ modes).eigenvectors[..., 0] ** 2, axis=0)
        if self.lags[0]:
            # The measurement sees only what is left of each mode at its first lag.
            blend *= np.maximum(decays, 0)
        with np.errstate(all="ignore"):
            kept = self.time(blend @ decays / blend.sum()) / self.time(decays[0])
        # NaN comes of a mode that has not decayed at all, and counts as the worst.
        self.shortfall = float(np.fmin(abs(1 - kept), 1))

    def _grouped(self, draws: Array) -> Array:
        """Centred features of the shape (group, draw, chain, feature)."""
        dim = draws.shape[-1]
        rows = draws.reshape(GROUPS, -1, DRAWS, dim).swapaxes(1, 2).reshape(-1, dim)
        values = self._features(rows)
        values -= values.mean(axis=0)
        return values.reshape(GROUPS, DRAWS, -1, values.shape[-1])


def _decay_lag(values: Array) -> int:
    """A lag at which the slowest correlation is about 1/e, or one beyond `MAX_LAG`."""
    white = whitening(_products(values).sum(axis=0))
    lag = 1
    while lag <= MAX_LAG:
        loss = np.linalg.eigvalsh(white.T @ _changes(values, lag).sum(axis=0) @ white)[0]
        # Doubling the lag would square the correlation.
        if 1 - loss < math.exp(-2 / 3):
            break
        lag *= 2
    return lag


def _changes(values: Array, lag: int) -> Array:
    """Each group's covariances at lag 0, less those at that lag."""
    return _products(values[:, lag:] - values[:, : DRAWS - lag]) / 2


def _products(values: Array) -> Array:
    rows = values.reshape(GROUPS, -1, values.shape[-1])
    return np.asarray(rows.mT @ rows / rows.shape[1])

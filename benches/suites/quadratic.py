"""Tails of quadratic forms, beside Davies's method in R's CompQuadForm."""

import math
from functools import partial

import numpy as np
from scipy import optimize

import convexmeasure as cm

from ..isolation import NoResultError
from ..options import Options
from ..peers import compquadform
from ..report import Table
from ..timing import seconds_per_call

# terms: the target in microseconds a row
TARGETS = {10: 10, 100: 18, 1000: 150}
TAILS = (1e-3, 1e-50)
ROWS = 200


def draw_weights(terms: int, seed: int = 0) -> np.ndarray:
    """A row of exponential weights for each member of the batch."""
    return np.random.default_rng(seed).exponential(size=(ROWS, terms))


def limit_of(weights: np.ndarray, tail: float) -> float:
    def miss(x: float) -> float:
        return cm.quadratic_probability(x, weights, complement=True).log_value - math.log(tail)

    return optimize.brentq(miss, 0, 1e5)


def microseconds(x: np.ndarray, weights: np.ndarray, df: np.ndarray | float = 1) -> float:
    solve = partial(cm.quadratic_probability, x, weights, df=df, complement=True, workers=1)
    return 1e6 * seconds_per_call(solve) / ROWS


def davies(x: float, weights: np.ndarray, exact: float, options: Options) -> tuple[object, object]:
    """Its microseconds, and its relative error."""
    try:
        if options.peers:
            seconds, value = compquadform.davies(x, weights)
            return 1e6 * seconds, abs(value / exact - 1)
    except NoResultError as error:
        return str(error), None
    return None, None


def run(options: Options) -> None:
    table = Table(
        "Quadratic forms",
        f"Microseconds for a row of a batch of {ROWS} on one core, with weights that the rows "
        "share, with their own, and with a different df for every term too. The bound is ours on "
        f"the relative error. Davies's method is asked for {compquadform.ACCURACY:g}, absolute.",
        ["Case", "Bound", "Shared", "Own", "Target", "Met", "Own df", "Davies", "Its error"],
    )
    for terms, target in TARGETS.items():
        for tail in TAILS:
            if not options.wants(name := f"quadratic-{terms}-{tail:g}"):
                continue
            weights = options.reseed(partial(draw_weights, terms))()
            x = np.array([limit_of(row, tail) for row in weights])
            found = cm.quadratic_probability(x, weights, complement=True)
            shared = microseconds(x[0] * np.linspace(0.99, 1.01, ROWS), weights[0])
            own = microseconds(x, weights)
            own_df = microseconds(x, weights, np.linspace(0.5, 1.5, terms))
            peer = davies(x[0], weights[0], found.value[0], options)
            bound = float(found.log_stderr.max())
            table.row(name, bound, shared, own, target, max(shared, own) <= target, own_df, *peer)

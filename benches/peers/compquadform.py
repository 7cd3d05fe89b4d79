"""R's CompQuadForm."""

import numpy as np

from ..timing import size_for
from .r_session import attached

# Absolute. Its default, 1e-4, leaves one digit of a p-value of 1e-3.
ACCURACY = 1e-9


def davies(x: float, weights: np.ndarray) -> tuple[float, float]:
    """The seconds of one call, and the upper tail that it gives."""
    with attached("CompQuadForm") as r:
        r.assign("weights", weights)
        call = f"suppressWarnings(davies({float(x)!r}, weights, acc = {ACCURACY}, lim = 1e6)$Qq)"

        def repeated(calls: int) -> tuple[float, np.ndarray]:
            return r.evaluate(f"for (i in 1:{calls}) tail <- {call}; tail")

        calls = size_for(0.3, lambda calls: repeated(calls)[0], start=1, most=10**5)
        seconds, [tail] = repeated(calls)
    return seconds / calls, float(tail)

"""A test of uniform points that holds in any polytope."""

from typing import Any

import numpy as np

SIDES = (("lower", -1), ("upper", 1))


def gauge_shares(points: np.ndarray, center: np.ndarray, dim: int, given: Any) -> np.ndarray:
    """For each point, the share of the body that its copy about `center` through the point holds.

    For uniform points these are uniform on [0, 1]. `center` must be interior and independent of
    them. `given` holds the keywords of the polytope.
    """
    # A coordinate that is fixed has no room, and says nothing.
    moving = np.ptp(points, axis=0) > 0
    ends = [np.broadcast_to(given.get(key, sign * np.inf), center.shape) for key, sign in SIDES]
    offsets = points[:, moving] - center[moving]
    gauges = [(offsets / (end - center)[moving]).max(axis=1) for end in ends]
    if (A := given.get("A")) is not None:
        gauges.append(((points - center) @ A.T / (given["b"] - A @ center)).max(axis=1))
    return np.max(gauges, axis=0) ** dim

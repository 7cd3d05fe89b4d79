"""Finds the rows that earlier ones all but fix."""

import numpy as np

from ..._inputs.arrays import Array

# What the factorisation may get wrong, as a share of a row's largest entry.
ROUNDING = 2e-14


def plays(swings: Array, tolerances: Array, most: float) -> dict[int, float]:
    """How many tolerances each row can move while earlier ones stand still, if fewer than `most`.

    `swings` has what each variable can change each row by. Rows that are found fix no later ones.
    """
    floors = ROUNDING * np.abs(swings).max(axis=1, initial=0.0)
    # From a Euclidean norm to a sum over the variables.
    factor = np.sqrt(swings.shape[1])
    found = {}
    # A row whose rounding exceeds that can neither be judged, nor judge others.
    kept = np.flatnonzero(factor * floors < most * tolerances)
    while len(kept):
        rests = np.abs(np.diagonal(np.linalg.qr(swings[kept].T, mode="r")))
        moves = factor * (np.pad(rests, (0, len(kept) - len(rests))) + floors[kept])
        if not (is_fixed := moves < most * tolerances[kept]).any():
            break
        first = int(is_fixed.argmax())
        found[int(kept[first])] = moves[first] / tolerances[kept[first]]
        kept = np.delete(kept, first)
    return found

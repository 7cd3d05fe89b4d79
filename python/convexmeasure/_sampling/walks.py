"""The walks that a caller can ask for."""

from dataclasses import dataclass

from .._inputs.arrays import as_array

WALKS = ("auto", "grid", "hit-and-run", "billiard", "sequential", "tableau", "hamiltonian")


@dataclass(frozen=True)
class GridWalk:
    """The lazy walk on the grid of that `step`, in the user's own coordinates and with no rounding.

    It needs no convexity, but its time to mix grows as ``dim * (width / step)**2``.
    """

    step: float

    def __post_init__(self) -> None:
        if as_array(self.step, "step", 0) <= 0:
            raise ValueError(f"step must be positive, not {self.step}")

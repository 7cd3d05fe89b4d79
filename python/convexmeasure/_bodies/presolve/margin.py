"""The one linear program that the presolve keeps warm in HiGHS."""

import threading

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices
from ..highs import MAX_COST, SHARPENING, Threads, add_rows, new_solver


class MarginProgram:
    """Maximises `margin <= 1` subject to `matrix @ step + margin <= slacks`."""

    def __init__(self, matrix: Array, slacks: Array, call: Call) -> None:
        import highspy

        self._call = call
        self._dim = matrix.shape[1]
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._stop = threading.Event()
        self._highs = new_solver(matrix.shape, self._stop)

        free = np.full(self._dim + 1, np.inf)
        self._highs.addVars(len(free), -free, np.append(free[1:], 1.0))
        self._cost = 1.0
        self._highs.changeColCost(self._dim, -self._cost)
        entries = np.column_stack([matrix, np.ones(len(matrix))])
        rows, columns = (indices.astype(np.int32) for indices in entries.nonzero())
        starts = np.searchsorted(rows, np.arange(len(matrix))).astype(np.int32)
        below = np.full(len(matrix), -np.inf)
        values = entries[rows, columns]
        add_rows(self._highs, len(matrix), below, slacks, len(rows), starts, columns, values)

    def exempt(self, rows: Indices) -> None:
        """Ask for no margin on these rows."""
        for row in rows.tolist():
            self._highs.changeCoeff(row, self._dim, 0.0)

    def sharpen(self) -> bool:
        """Ask for more accurate multipliers, unless they are at the limit of rounding already."""
        if self._cost >= MAX_COST:
            return False
        self._cost *= SHARPENING
        self._highs.changeColCost(self._dim, -self._cost)
        return True

    def solve(self) -> tuple[Array, float, Array] | None:
        """The step, the margin and the rows' multipliers, or None if the solver fails."""
        with Threads(1, self._call, self._stop) as thread:
            thread.run([self._highs.run])
        if self._highs.getModelStatus() != self._optimal:
            return None
        solution = self._highs.getSolution()
        values = np.array(solution.col_value)
        return values[:-1], float(values[-1]), -np.array(solution.row_dual) / self._cost

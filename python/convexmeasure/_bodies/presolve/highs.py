"""How HiGHS is set up and run, and the one linear program that the presolve keeps warm in it."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Self

import numpy as np

from ..._inputs.arrays import Array
from ..._runtime.call import Call
from ..constraints import Indices

POLL_SECONDS = 0.05
OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "solver": "simplex",
    # Primal, with no scaling beyond ours: ten times faster than the default on flux models.
    "simplex_strategy": 4,
    "simplex_scale_strategy": 0,
    # Its presolve cannot be interrupted, and has little left to find.
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    # The least that HiGHS allows; it treats smaller entries as zeros.
    "small_matrix_value": 1e-12,
}
# The simplex method takes a few iterations for each row and column, unless it cycles.
ITERATIONS_PER_LINE = 50
# HiGHS's tolerance on the multipliers is absolute, so a larger objective resolves smaller ones.
# At an optimum of a genome-scale model they range from 1 down to 1e-12.
SHARPENING = 1e3
MAX_COST = 1e6


def new_solver(shape: tuple[int, ...], stop: threading.Event) -> Any:
    """An empty `Highs` for a matrix of that shape, which gives up once `stop` is set."""
    import highspy

    solver: Any = highspy.Highs
    highs = solver()
    limit = min(1000 + ITERATIONS_PER_LINE * sum(shape), 2**31 - 1)
    for option, value in (OPTIONS | {"simplex_iteration_limit": limit}).items():
        highs.setOptionValue(option, value)
    highs.cbSimplexInterrupt.subscribe(lambda event: stop.is_set() and event.interrupt())
    return highs


class Threads:
    """Runs solvers apart from the calling thread, which stays free to hear signals.

    HiGHS keeps a scheduler for each thread, and fresh threads have none that a fork or another
    user of HiGHS could have left. An exception sets `stop`. Leaving the block waits for the
    threads: one still in HiGHS as Python exits aborts it.
    """

    def __init__(self, count: int, call: Call, stop: threading.Event | None = None) -> None:
        self.stop = stop or threading.Event()
        self._call = call
        self._prefix = f"convexmeasure-{id(self)}-"
        self._pool = ThreadPoolExecutor(count, self._prefix)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not None:
            self.stop.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        # The pool does not know a thread that it was starting when Ctrl-C came.
        for thread in threading.enumerate():
            if thread.name.startswith(self._prefix) and thread.is_alive():
                thread.join()

    def run[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """The results, in order. Tasks that end within one poll never look at the deadline."""
        running = [self._pool.submit(task) for task in tasks]
        while wait(running, POLL_SECONDS).not_done:
            self._call.check()
        return [task.result() for task in running]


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
        self._highs.addRows(len(matrix), below, slacks, len(rows), starts, columns, values)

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

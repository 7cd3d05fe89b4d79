"""How HiGHS is set up and run."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Self

from .._runtime.call import Call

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


class UnsolvedError(ValueError):
    """The solver gave no answer in these units."""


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


def add_rows(highs: Any, *rows: Any) -> None:
    """HiGHS leaves all the rows out if it dislikes one, and says so only by its status."""
    import highspy

    if highs.addRows(*rows) == highspy.HighsStatus.kError:
        raise UnsolvedError("the constraints span too many powers of ten for the linear solver")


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

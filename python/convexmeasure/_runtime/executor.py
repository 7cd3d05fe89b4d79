"""Hands the core's units of work to a `concurrent.futures.Executor`."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Executor, wait
from dataclasses import dataclass
from typing import Any

from .. import _core

# Every task carries the prepared problem, so there are no more than keep a cluster busy.
MAX_TASKS = 64
POLL_SECONDS = 0.1


def perform(version: str, seconds_left: float, task: tuple[Any, ...]) -> list[bytes]:
    """What a worker runs. The version comes first, since the rest may differ between versions."""
    if version != _core.__version__:
        raise RuntimeError(
            f"the executor's worker runs convexmeasure {_core.__version__}, but the caller runs "
            f"{version}; install the same version on every machine"
        )
    message, target, units = task
    return _core.serve(message, target, units, _core.Deadline(seconds_left))


def _standard(executor: Executor) -> Executor:
    """A Dask client has `submit`, but only its adapter's futures are ones that `wait` can take."""
    if hasattr(executor, "get_executor"):
        # Calls that are alike would share their tasks, and one's end would cancel the other's.
        adapter: Executor = executor.get_executor(pure=False)
        return adapter
    return executor


@dataclass(frozen=True)
class Remote:
    """The executor as the core calls it."""

    executor: Executor
    deadline: _core.Deadline
    show: Callable[[float, float], None]

    def __call__(self, message: bytes, target: Any, units: list[bytes]) -> list[bytes]:
        per_task = max(1, -(-len(units) // MAX_TASKS))
        executor = _standard(self.executor)
        futures = []
        try:
            for first in range(0, len(units), per_task):
                task = (message, target, units[first : first + per_task])
                # A running task cannot be cancelled, so it must know when to give up by itself.
                seconds_left = self.deadline.seconds_left()
                futures.append(executor.submit(perform, _core.__version__, seconds_left, task))
            while True:
                done, pending = wait(futures, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not pending:
                    return [output for future in futures for output in future.result()]
                self.deadline.check()
                self.show(len(done), len(futures))
        finally:
            for future in futures:
                future.cancel()

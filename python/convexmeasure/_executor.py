"""Hands the core's units of work to a `concurrent.futures.Executor`."""

from __future__ import annotations

from concurrent.futures import FIRST_EXCEPTION, Executor, wait
from dataclasses import dataclass

from . import _core
from ._call import Call
from ._shapes import Shape

# Every task carries the prepared problem, so there are no more than keep a cluster busy.
MAX_TASKS = 64
POLL_SECONDS = 0.1


def perform(kind: str, work: bytes, units: list[bytes], shape: Shape | None) -> list[bytes]:
    """What a worker runs."""
    return _core.serve(kind, work, units, shape, Call(workers=1).settings())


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
    call: Call
    shape: Shape | None

    def __call__(self, kind: str, work: bytes, units: list[bytes]) -> list[bytes]:
        each = max(1, -(-len(units) // MAX_TASKS))
        executor, futures = _standard(self.executor), []
        try:
            for first in range(0, len(units), each):
                task = (kind, work, units[first : first + each], self.shape)
                futures.append(executor.submit(perform, *task))
            while True:
                done, pending = wait(futures, POLL_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                if not pending:
                    return [output for future in futures for output in future.result()]
                self.call.check()
                self.call.show(len(done), len(futures))
        finally:
            for future in futures:
                future.cancel()

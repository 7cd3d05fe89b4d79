"""The keywords that every long call shares: threads, timeout, progress bar and executor."""

from __future__ import annotations

import copy
import operator
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

from .. import _core

if TYPE_CHECKING:
    from concurrent.futures import Executor

BAR_DELAY_SECONDS = 1.0
MAX_WORKERS = 1024


def positive_integer(value: Any, name: str) -> int:
    """The value as an int; floats such as 1e6 pass if they are whole."""
    try:
        is_whole_float = isinstance(value, float) and value.is_integer()
        number = int(value) if is_whole_float else operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not 1 <= number < 2**63:
        raise ValueError(f"{name} must be at least 1 and below 2**63, not {value}")
    return number


def worker_count(workers: Any) -> int | None:
    """The keyword, checked. None stands for every core, as -1 does in SciPy."""
    if workers is None or workers == -1:
        return None
    return min(positive_integer(workers, "workers"), MAX_WORKERS)


class Call:
    """One public call, as a context that its phases share. Leaving it closes the progress bar."""

    def __init__(
        self,
        workers: int | None = None,
        timeout: float | None = None,
        progress: bool | None = False,
        executor: Executor | None = None,
    ) -> None:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
        if executor is not None and not hasattr(executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
        self.workers = worker_count(workers) or 0
        self.executor = executor
        self._start = time.monotonic()
        self.deadline = _core.Deadline(timeout)
        self._progress = progress
        self._bar: Any = None
        self._phase = ""

    @classmethod
    def until(cls, deadline: _core.Deadline, workers: int) -> Call:
        """For a step that the core asks for."""
        call = cls(workers)
        call.deadline = deadline
        return call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def shared_by(self, phases: int) -> Call:
        """The call for the first of that many phases, which share the time left."""
        first = copy.copy(self)
        first.deadline = self.deadline.shared_by(phases)
        first.show = self.show  # type: ignore[method-assign]
        return first

    def check(self) -> None:
        """Raise `TimeoutError` once the timeout has passed."""
        self.deadline.check()

    @contextmanager
    def phase(self, description: str) -> Iterator[None]:
        """For work in Python, which the progress bar and a `TimeoutError` then name."""
        outer, self._phase = self._phase, description
        try:
            yield
        except TimeoutError:
            raise TimeoutError(_core.timeout_message(self._phase)) from None
        finally:
            self._phase = outer

    def report(self, description: str, done: int = 0, planned: int = 0) -> None:
        """Within `phase`, say how far it has come, and check the timeout."""
        self._phase = description
        self.show(done, planned)
        self.check()

    @property
    def watcher(self) -> Callable[[float, float, str | None], None] | None:
        """What the core tells of its progress."""
        return None if self._progress is False else self.show

    @property
    def remote(self) -> Callable[..., list[bytes]] | None:
        """What the core hands its units of work to."""
        if self.executor is None:
            return None
        from .executor import Remote

        return Remote(self.executor, self.deadline, self.show)

    def show(self, done: float, planned: float, phase: str | None = None) -> None:
        """Draw the bar, if one is wanted by now."""
        if self._bar is None:
            if self._progress is None:
                watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
                if not watched or time.monotonic() - self._start < BAR_DELAY_SECONDS:
                    return
            elif not self._progress:
                return
            from tqdm import tqdm

            layout = "convexmeasure {percentage:3.0f}%|{bar}| {elapsed} {desc}"
            self._bar = tqdm(total=1.0, leave=False, bar_format=layout)
        self._bar.n = min(done / planned, 1.0) if planned else 0.0
        self._bar.set_description_str(self._phase or phase or self._bar.desc)

"""The keywords that every long call shares: threads, timeout, progress bar and executor."""

from __future__ import annotations

import copy
import math
import operator
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from concurrent.futures import Executor

Settings = tuple[int, float | None, Callable[[float, float], None] | None, Any, int]

BAR_DELAY_SECONDS = 1.0
MAX_WORKERS = 1024


def positive_integer(value: Any, name: str) -> int:
    """The value as an int; floats such as 1e6 pass if they are whole."""
    try:
        number = (
            int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
        )
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not 1 <= number < 2**63:
        raise ValueError(f"{name} must be at least 1 and below 2**63, not {value}")
    return number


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
        every_core = workers is None or workers == -1
        self.workers = 0 if every_core else min(positive_integer(workers, "workers"), MAX_WORKERS)
        self.executor = executor
        self._start = time.monotonic()
        self._deadline = math.inf if timeout is None else self._start + timeout
        self._phases = 1
        self._progress = progress
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def seconds_left(self) -> float:
        """Infinite without a timeout."""
        return max(self._deadline - time.monotonic(), 0.0)

    def shared_by(self, phases: int) -> Call:
        """The call for the first of that many phases, among which the core shares the time left."""
        if phases == 1 or self._deadline == math.inf:
            return self
        first = copy.copy(self)
        first._phases *= phases
        first.show = self.show  # type: ignore[method-assign]
        return first

    def check(self) -> None:
        """Raise `TimeoutError` once the timeout has passed."""
        if self.seconds_left() == 0:
            raise TimeoutError("the timeout passed before there was a result")

    def settings(self, shape: Any = None) -> Settings:
        """What a function of the core takes as its `call`; `shape` goes along to an executor."""
        remote = None
        if self.executor is not None:
            from .executor import Remote

            remote = Remote(self.executor, self, shape)
        seconds_left = None if self._deadline == math.inf else self.seconds_left()
        show = None if self._progress is False else self.show
        return self.workers, seconds_left, show, remote, self._phases

    def show(self, done: float, planned: float) -> None:
        """Draw the bar, if one is wanted by now."""
        if self._bar is None:
            if self._progress is None:
                watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
                if not watched or time.monotonic() - self._start < BAR_DELAY_SECONDS:
                    return
            elif not self._progress:
                return
            from tqdm import tqdm

            layout = "convexmeasure {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(total=1.0, leave=False, bar_format=layout)
        self._bar.n = min(done / planned, 1.0) if planned else 0.0
        self._bar.refresh()

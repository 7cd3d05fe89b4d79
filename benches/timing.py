"""Clocks, and the choice of a size for a run of a wanted length."""

import time
from collections.abc import Callable
from typing import Any


def cpu_timed[T](call: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[float, T]:
    start = time.process_time()
    result = call(*args, **kwargs)
    return time.process_time() - start, result


def wall_timed[T](call: Callable[..., T], *args: Any, **kwargs: Any) -> tuple[float, T]:
    start = time.perf_counter()
    result = call(*args, **kwargs)
    return time.perf_counter() - start, result


def size_for(seconds: float, duration: Callable[[int], float], start: int, most: int) -> int:
    """The size, from ``start`` to ``most``, at which ``duration(size)`` is about ``seconds``."""
    size = start
    while size < most:
        shortfall = seconds / max(duration(size), 1e-6)
        # Short runs are mostly overhead, so they say little about much longer ones.
        size = min(max(start, round(size * min(shortfall, 20))), most)
        if shortfall < 1.5:
            break
    return size


def seconds_per_call(call: Callable[[], object], seconds: float = 0.3) -> float:
    def duration(calls: int) -> float:
        start = time.process_time()
        for _ in range(calls):
            call()
        return time.process_time() - start

    call()
    calls = size_for(seconds, duration, start=1, most=10**6)
    return duration(calls) / calls

"""A private switch for measuring the general methods on inputs that have special structure."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_enabled = ContextVar("convexmeasure_shortcuts", default=True)
enabled = _enabled.get


@contextmanager
def disabled() -> Iterator[None]:
    """Within this, closed forms and the splitting of products are not tried."""
    token = _enabled.set(False)
    try:
        yield
    finally:
        _enabled.reset(token)

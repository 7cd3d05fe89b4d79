"""The ways to run `host`, a NumPy function, on JAX's arrays, for results of the given types."""

import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from .._errors import ConvergenceWarning

Host = Callable[..., Sequence[Any]]

# `catch_warnings` restores the filters wrongly if two threads overlap in it.
_FILTERS = threading.Lock()


def eagerly(host: Host, types: Sequence[Any], operands: Sequence[Any]) -> Any:
    """Outside compiled code, where errors and warnings reach the caller as they are."""
    return [jnp.asarray(result) for result in _converted(host, types, *operands)]


def by_buffers(host: Host, types: Sequence[Any], operands: Sequence[Any]) -> Any:
    """In code compiled for the CPU.

    `pure_callback` has XLA's thread pool copy large operands, and waits for that forever once
    each thread of the pool is in a callback. This reads and writes XLA's buffers in place.
    """

    def fill(_: Any, outputs: Sequence[Any], *buffers: Any) -> None:
        for output, result in zip(outputs, _tolerantly(host, types, *buffers), strict=True):
            np.asarray(output)[...] = result

    return buffer_callback(fill, types)(*operands)


def by_copies(host: Host, types: Sequence[Any], operands: Sequence[Any]) -> Any:
    """In code compiled for an accelerator, whose buffers NumPy cannot read."""
    return jax.pure_callback(lambda *arrays: _tolerantly(host, types, *arrays), types, *operands)


def _converted(host: Host, types: Sequence[Any], *operands: Any) -> list[Any]:
    results = host(*map(np.asarray, operands))
    with np.errstate(over="ignore"):
        return [x.astype(kind.dtype, copy=False) for x, kind in zip(results, types, strict=True)]


def _tolerantly(host: Host, types: Sequence[Any], *operands: Any) -> list[Any]:
    """A warning that the filters turn into an error is shown instead: a callback may not raise."""
    try:
        return _converted(host, types, *operands)
    except ConvergenceWarning:
        with _FILTERS, warnings.catch_warnings(action="always", category=ConvergenceWarning):
            return _converted(host, types, *operands)

"""The state in which convexmeasure is measured."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import convexmeasure as cm
from convexmeasure._runtime import shortcuts


@contextmanager
def general_methods() -> Iterator[None]:
    """Turn off shortcuts for special structure. The tables report convergence themselves."""
    with shortcuts.disabled(), warnings.catch_warnings():
        warnings.simplefilter("ignore", cm.ConvergenceWarning)
        yield

"""From a user's constraints to a full-dimensional, centred polytope in their true affine hull."""

from .driver import presolve
from .reduced import Reduced

__all__ = ["Reduced", "presolve"]

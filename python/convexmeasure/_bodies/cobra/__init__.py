"""The flux space of a cobra model: the set that its solver optimises over, in the net fluxes."""

from typing import Any

from ..form import Form
from .fluxes import in_net_fluxes
from .norms import with_norm_limits
from .solver import read_solver


def flux_space(model: Any) -> Form:
    """Linear, unless a limit on total flux gives the set too many facets to list."""
    return with_norm_limits(*in_net_fluxes(read_solver(model)))

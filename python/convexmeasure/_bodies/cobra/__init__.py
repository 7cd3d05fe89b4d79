"""The flux space of a cobra model: the set that its solver optimises over, in the net fluxes."""

from typing import Any

from ..._inputs.arrays import as_array
from ..form import Form
from .fluxes import in_net_fluxes
from .norms import with_norm_limits
from .solver import read_solver


def flux_space(model: Any, fraction_of_optimum: float | None = None) -> Form:
    """Linear, unless a limit on total flux gives the set too many facets to list."""
    if fraction_of_optimum is None:
        return with_norm_limits(*in_net_fluxes(read_solver(model)))
    from .objective import near_optimum

    fraction = float(as_array(fraction_of_optimum, "fraction_of_optimum", 0))
    program = near_optimum(read_solver(model, with_objective=True), fraction)
    return with_norm_limits(*in_net_fluxes(program))

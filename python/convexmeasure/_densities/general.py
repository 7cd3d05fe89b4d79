"""Any density on a body, with its constant: what an integral and the Hamiltonian walk take."""

from .._bodies.body import Body
from .._bodies.problem import Multiplied, Problem
from .._runtime.call import Call
from .density import Density, Product
from .dirichlet import Dirichlet, Simplex
from .log_shares import LogShares


def general_problem(density: Density, body: Body, call: Call) -> Problem:
    """On a body that is more than a point. The body keeps it, with the modes that are found."""
    key = ("general", density._key_on(body, call))
    return body._keep(
        key, lambda: _in_log_shares(density, body, call) or _plain(density, body, call)
    )


def _plain(density: Density, body: Body, call: Call) -> Problem:
    geometry = body._geometry(call)
    weight, log_constant = density._factor(body, call)
    return Problem.of(geometry, Multiplied([weight], geometry.output), log_constant)


def _in_log_shares(density: Density, body: Body, call: Call) -> Problem | None:
    """If a Dirichlet has poles, or is by itself and needs no reflection at a curved limit."""
    simplices = [
        each._simplex(body, call) for each in density._factors if isinstance(each, Dirichlet)
    ]
    others = tuple(each for each in density._factors if not isinstance(each, Dirichlet))
    if not simplices:
        return None
    simplex = _product(simplices)
    has_poles = simplex.alpha.min() < 1
    if others and not has_poles:
        return None
    logs = LogShares.of(body, simplex, call)
    if not others:
        problem = logs.problem(None, simplex.log_constant, is_alone=len(simplices) == 1)
        return problem if has_poles or logs.is_straight or problem.core.is_direct(call) else None
    weight, log_constant = Product(others)._factor(body, call)
    return logs.problem(weight, simplex.log_constant + log_constant, is_alone=False)


def _product(simplices: list[Simplex]) -> Simplex:
    first, *rest = simplices
    alpha = first.alpha + sum(each.alpha - 1 for each in rest)
    if alpha.min() <= 0:
        raise ValueError(
            "the product of these Dirichlets has infinite mass: "
            f"its power of a share is {alpha.min() - 1:g}"
        )
    return first._replace(alpha=alpha, log_constant=sum(each.log_constant for each in simplices))

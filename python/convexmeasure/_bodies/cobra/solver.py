"""The linear program in a cobra model's solver.

The solver is what `optimize` obeys, and it may have been edited apart from the reactions.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..._inputs.arrays import Array
from ..._inputs.labels import listing
from ..sizes import check_stored_size

# The names of a row's variables, and their coefficients.
Terms = tuple[list[str], list[float]]


@dataclass(frozen=True, eq=False)
class Half:
    """The forward or the reverse variables, one for each reaction."""

    coefficients: csr_array
    lower: Array
    upper: Array


class Objective(NamedTuple):
    """Its coefficients on the forward and the reverse variables, and the rest of it."""

    forward: Array
    reverse: Array
    constant: float
    is_maximised: bool


@dataclass(frozen=True, eq=False)
class Program:
    """Rows that hold the sum of the terms of both halves between `low` and `high`."""

    forward: Half
    reverse: Half
    low: Array
    high: Array
    reactions: tuple[str, ...]
    rows: tuple[str, ...]
    objective: Objective | None = None


def read_solver(model: Any, *, with_objective: bool = False) -> Program:
    """Refuses what is not a linear program in the fluxes' variables."""
    if not all(hasattr(model, part) for part in ("reactions", "metabolites", "solver")):
        raise TypeError(f"model must be a cobra.Model, not {type(model).__name__}")
    # Both properties first apply the solver's pending changes.
    variables = list(model.solver.variables)
    rows = list(model.solver.constraints)
    reactions = tuple(reaction.id for reaction in model.reactions)
    if not reactions:
        raise ValueError("the model has no reactions")
    check_stored_size(len(reactions))
    if integers := [repr(v.name) for v in variables if v.type != "continuous"]:
        raise ValueError(f"the flux space is not convex: {listing(integers)} must be integer")

    columns = {variable.name: column for column, variable in enumerate(variables)}
    matrix = _matrix(model.solver, rows, columns)
    lower, upper = _limits(variables)
    try:
        forward = [columns[name] for name in reactions]
        reverse = [columns[reaction.reverse_id] for reaction in model.reactions]
    except KeyError as name:
        raise ValueError(f"the flux variable {name} was removed from the solver") from None

    is_extra = np.ones(len(variables), dtype=bool)
    is_extra[forward + reverse] = False
    is_constant = is_extra & (lower == upper)
    unknown = np.flatnonzero(is_extra & ~is_constant)
    using, used = matrix[:, unknown].nonzero()
    if len(using):
        row = rows[using[0]]
        variable = variables[unknown[used[0]]]
        raise ValueError(
            f"the constraint {row.name!r} uses the variable {variable.name!r}, "
            "which is no flux: make it a reaction, or write the constraint without it"
        )
    low, high = _limits(rows) - matrix @ np.where(is_constant, lower, 0.0)

    def half(indices: list[int]) -> Half:
        return Half(matrix[:, indices], lower[indices], upper[indices])

    row_names = tuple(row.name for row in rows)
    objective = None
    if with_objective:
        costs, constant = _costs(model.solver.objective, columns)
        if costs[unknown].any():
            variable = variables[unknown[costs[unknown].nonzero()[0][0]]]
            raise ValueError(f"the objective uses the variable {variable.name!r}, which is no flux")
        constant += float(costs @ np.where(is_constant, lower, 0.0))
        is_maximised = model.solver.objective.direction == "max"
        objective = Objective(costs[forward], costs[reverse], constant, is_maximised)
    return Program(half(forward), half(reverse), low, high, reactions, row_names, objective)


def _costs(objective: Any, columns: dict[str, int]) -> tuple[Array, float]:
    """The objective's coefficient on each variable, and its constant term."""
    if not objective.is_Linear:
        raise ValueError("fraction_of_optimum needs a linear objective")
    costs, constant = np.zeros(len(columns)), 0.0
    for term, coefficient in objective.expression.expand().as_coefficients_dict().items():
        if getattr(term, "is_Symbol", False):
            costs[columns[term.name]] += float(coefficient)
        else:
            constant += float(term * coefficient)
    if not np.isfinite(np.r_[costs, constant]).all():
        raise ValueError("the objective has a coefficient that is not finite")
    return costs, constant


def _limits(items: list[Any]) -> Array:
    lower = [-np.inf if item.lb is None else item.lb for item in items]
    upper = [np.inf if item.ub is None else item.ub for item in items]
    return np.array([lower, upper], dtype=float)


def _matrix(solver: Any, rows: list[Any], columns: dict[str, int]) -> csr_array:
    is_glpk = solver.interface.__name__.startswith("optlang.glpk")
    terms = _glpk_terms(solver.problem, rows) if is_glpk else [_terms(row) for row in rows]
    starts = np.cumsum([0, *(len(names) for names, _ in terms)])
    indices = np.array([columns[name] for names, _ in terms for name in names], dtype=np.intp)
    values = np.array([value for _, values in terms for value in values], dtype=float)
    if not (is_finite := np.isfinite(values)).all():
        at = is_finite.argmin()
        row = rows[np.searchsorted(starts, at, "right") - 1]
        variable = list(columns)[indices[at]]
        raise ValueError(f"the constraint {row.name!r} has {values[at]} of {variable!r}")
    return csr_array((values, indices, starts), shape=(len(rows), len(columns)))


def _terms(row: Any) -> Terms:
    if not row.is_Linear or getattr(row, "indicator_variable", None) is not None:
        raise ValueError(f"the constraint {row.name!r} is not linear")
    coefficients = row.get_linear_coefficients(row.variables)
    return [variable.name for variable in coefficients], list(coefficients.values())


def _glpk_terms(problem: Any, rows: list[Any]) -> list[Terms]:
    """From cobra's usual solver directly, since optlang builds a symbolic sum for each row."""
    import swiglpk as glpk  # type: ignore[import-untyped]

    # GLPK counts from 1.
    size = glpk.glp_get_num_cols(problem) + 1
    names = ["", *(glpk.glp_get_col_name(problem, column) for column in range(1, size))]
    indices = glpk.intArray(size)
    values = glpk.doubleArray(size)
    terms = []
    for row in rows:
        count = glpk.glp_get_mat_row(problem, glpk.glp_find_row(problem, row.name), indices, values)
        filled = range(1, count + 1)
        terms.append(([names[indices[at]] for at in filled], [values[at] for at in filled]))
    return terms

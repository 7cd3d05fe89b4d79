"""A polytope that the core presolves, samples and measures with no dense matrix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core
from .._errors import NotSparseError, UnboundedBodyError
from .._inputs.arrays import Array
from .._runtime.call import Call
from .form import Form
from .sizes import fits_dense
from .wording import describe_ray, describe_rows, empty_error, flat_cause


class LogTerms(NamedTuple):
    """The log density `sum(slopes * x - precisions * (x - means)**2 / 2)`."""

    slopes: Array
    precisions: Array
    means: Array

    @classmethod
    def pooled(cls, slopes: Array, precisions: Array, pulls: Array) -> LogTerms:
        """From each coordinate's sums of precisions, and of precisions times means."""
        means = np.divide(pulls, precisions, out=np.zeros(len(pulls)), where=precisions > 0)
        return cls(slopes, precisions, means)


@dataclass(frozen=True, eq=False)
class SparseProblem:
    """It answers as a `Geometry` does about its hull."""

    core: _core.SparseProblem
    dim: int
    declared_dim: int
    flat_cause: str
    # Why the mass is infinite; None if it is finite.
    infinite_cause: str | None

    def require_finite(self) -> None:
        """Refuse a polytope of infinite mass."""
        if self.infinite_cause is not None:
            raise UnboundedBodyError(self.infinite_cause)


def stays_sparse(form: Form) -> bool:
    """Whether calls with default settings go to the sparse presolve."""
    return not form.parts and _core.is_sparse(*_sizes(form))


def suits_tableau(form: Form, chains: int | None) -> bool:
    """Whether uniform draws first try the tableau walk, though the polytope may be small."""
    return not form.parts and _core.suits_tableau(*_sizes(form), chains)


def _sizes(form: Form) -> tuple[int, int, int]:
    given = form.constraints
    return given.ambient_dim, len(given.b) + len(given.b_eq), given.nonzeros


def has_fallback(form: Form, *, is_forced: bool) -> bool:
    """Whether the dense methods take over from a `NotSparseError`."""
    given = form.constraints
    return not is_forced and fits_dense(len(given.b) + len(given.b_eq), given.ambient_dim)


def presolve_sparse(
    form: Form, terms: LogTerms | None, call: Call, *, is_forced: bool
) -> SparseProblem | None:
    """None leaves the polytope to the dense presolve. Raises `EmptyBodyError`."""
    if form.parts:
        raise ValueError('the tableau walk needs a polytope; use walk="auto"')
    given = form.constraints
    may_give_way = has_fallback(form, is_forced=is_forced)
    try:
        found = _core.sparse_presolve(given, terms, may_give_way, call)
    except NotSparseError:
        if may_give_way:
            return None
        raise
    if (core := found.problem) is None:
        # The dense presolve judges a limit by the sizes of the points too.
        if may_give_way and given.without_residues():
            return None
        raise empty_error(describe_rows(given, found.contradictory), is_alone=not given.has_rows)
    is_flat = core.dim < core.declared_dim
    flatness = flat_cause(describe_rows(given, found.hidden)) if is_flat else ""
    infinite = None
    if found.ray is not None:
        subject = "the body is unbounded" if terms is None else "the density has infinite mass"
        infinite = f"{subject}: {describe_ray(given, found.ray)}"
    return SparseProblem(core, core.dim, core.declared_dim, form.flat_cause or flatness, infinite)

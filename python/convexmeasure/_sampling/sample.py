"""Nearly independent random points of a body or a sector."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _core
from .._bodies.body import Body, require_body
from .._bodies.problem import Chart, Problem
from .._bodies.sector import Sector
from .._bodies.sparse import (
    SparseProblem,
    has_fallback,
    presolve_sparse,
    stays_sparse,
    suits_tableau,
)
from .._densities.density import Density, require_density
from .._densities.elliptical import Gaussian
from .._densities.general import general_problem
from .._errors import EmptyBodyError, NotSparseError
from .._inputs.arrays import Array
from .._results.estimate import warn
from .._results.samples import Samples
from .._runtime import shortcuts
from .._runtime.call import Call, positive_integer
from .._runtime.goal import Rng, one_of, seed_from
from .field import field_sampler
from .snap import snap
from .walks import WALKS, GridWalk

if TYPE_CHECKING:
    from concurrent.futures import Executor

# 80 GB of output.
MAX_NUMBERS = 10**10
MAX_CHAINS = 10_000


def sample(
    body: Body | Sector,
    n: int,
    *,
    density: Density | None = None,
    walk: str | GridWalk = "auto",
    n_chains: int | None = None,
    thin: int | None = None,
    rng: Rng = None,
    timeout: float | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Samples:
    """`n` random points of a body, or unit vectors of a sector.

    The walk is warmed up and thinned so that every coordinate's effective size is about ``n / 2``
    or more. A walk that has not mixed says so, by `converged` and a `ConvergenceWarning`.

    Parameters
    ----------
    density
        `Gaussian`, `StudentT`, `Exponential`, `Measurements`, `Dirichlet`, `LogDensity` or a
        product of them; by default uniform.
    walk
        "auto", "billiard", "sequential", "tableau", "hamiltonian", "hit-and-run", "grid", or a
        `GridWalk`.
    n_chains, thin
        The number of chains, and the steps from one draw to the next; by default chosen for you.

    Examples
    --------
    >>> import convexmeasure as cm
    >>> mixture = cm.Polytope(A_eq=[[1, 1, 1]], b_eq=[1], lower=0)
    >>> cm.sample(mixture, 1000, rng=0).points.shape
    (1000, 3)
    """
    n = positive_integer(n, "n")
    chains = None if n_chains is None else positive_integer(n_chains, "n_chains")
    thin = None if thin is None else positive_integer(thin, "thin")
    if chains is not None and chains > MAX_CHAINS:
        raise ValueError(f"n_chains must be at most {MAX_CHAINS:,}, not {chains:,}")
    if not isinstance(walk, GridWalk):
        one_of(walk, "walk", WALKS)
    check_target(body, density)
    check_output_size(max(n, chains or 0) * body.ambient_dim)
    seed = seed_from(rng)
    with Call(workers, timeout, progress, executor) as call:
        samples = draw(body, n, density, walk, chains, thin, seed, call)
    if not samples.converged:
        advice = "try another walk" if thin is None else "raise thin, or leave it out"
        warn(f"the {samples.walk} walk has not mixed, so the points are not independent; {advice}")
    return samples


def check_target(body: Any, density: Any) -> None:
    """Refuse anything but a body with a density or none, or a sector with none."""
    if density is not None:
        require_density(density)
    if not isinstance(body, Sector):
        require_body(body, "body")
    elif density is not None:
        raise ValueError("a sector is sampled uniformly; for a density, sample its cone")


def check_output_size(numbers: int) -> None:
    """Refuse points with too many coordinates in all."""
    if numbers > MAX_NUMBERS:
        raise ValueError(
            f"the points would need {8 * numbers / 1e9:,.0f} GB, "
            f"beyond the limit of {8 * MAX_NUMBERS / 1e9:.0f} GB"
        )


class Prepared(NamedTuple):
    """A tuned sampler, and the problem that must outlive it."""

    sampler: _core.Sampler
    problem: Problem | SparseProblem | None = None
    chart: Chart | None = None


def _prepare(
    body: Body,
    density: Density | None,
    walk: str | GridWalk,
    chains: int | None,
    thin: int | None,
    call: Call,
) -> Prepared:
    """Kept with the body, so that a second call starts at once."""
    name, step = ("grid", float(walk.step)) if isinstance(walk, GridWalk) else (walk, None)
    grid_thin = None if step is None else thin
    allowed = shortcuts.enabled()
    # A given `thin` may be too few sweeps, where one step of a dense sampler is enough.
    tries_tableau = (
        (name, density, thin) == ("auto", None, None)
        and not stays_sparse(body._form)
        and suits_tableau(body._form, chains)
    )

    def make() -> Prepared:
        if tries_tableau and (prepared := _small_tableau(body, call)):
            return prepared
        if name in ("auto", "sequential") and (sampler := field_sampler(body, density, call)):
            return Prepared(sampler)
        if name in ("auto", "tableau") and (prepared := _prepare_sparse(body, density, name, call)):
            return prepared
        if density is None or body._geometry(call).dim == 0:
            problem = body._problem(call)
        else:
            problem = density._sampled(body, call) or general_problem(density, body, call)
        sampler = problem.core.sampler(
            call, walk=name, grid_step=step, grid_thin=grid_thin, shortcuts=allowed
        )
        return Prepared(sampler, problem, problem.chart)

    density_key = None if density is None else density._key_on(body, call)
    return body._keep((density_key, name, step, grid_thin, allowed, tries_tableau), make)


def _small_tableau(body: Body, call: Call) -> Prepared | None:
    """None leaves it to the dense samplers. Their presolve has the last word on the hull."""
    geometry = body._geometry(call)
    if not geometry.dim or geometry.unbounded_cause:
        return None
    # The sparse methods refuse some that the dense ones take.
    with suppress(ValueError):
        problem = presolve_sparse(body._form, None, call, is_forced=False)
        if problem and problem.dim == geometry.dim and not problem.infinite_cause:
            return Prepared(problem.core.sampler(call, is_auto=True), problem)
    return None


def _prepare_sparse(body: Body, density: Density | None, walk: str, call: Call) -> Prepared | None:
    """None leaves the body to the dense samplers."""
    is_forced = walk == "tableau"
    if not is_forced and not stays_sparse(body._form):
        return None
    terms = None
    if density is not None and (terms := density._log_terms(body)) is None:
        if not is_forced:
            return None
        raise ValueError(
            "the tableau walk follows an Exponential, Measurements of coordinates, a Gaussian with "
            'a positive diagonal covariance, or their products; use walk="auto"'
        )
    if (problem := body._sparse_problem(call, terms, is_forced=is_forced)) is None:
        return None
    problem.require_finite()
    may_give_way = has_fallback(body._form, is_forced=is_forced)
    is_auto = may_give_way if terms else not is_forced
    try:
        return Prepared(problem.core.sampler(call, is_auto=is_auto), problem)
    except NotSparseError:
        if may_give_way:
            return None
        raise


def draw(
    body: Body | Sector,
    n: int,
    density: Density | None,
    walk: str | GridWalk,
    count: int | None,
    thin: int | None,
    seed: int,
    call: Call,
) -> Samples:
    """In `count` chains, from arguments that have been checked."""
    if isinstance(body, Sector):
        return _directions(body, n, walk, count, thin, seed, call)
    prepared = _prepare(body, density, walk, count, thin, call)
    sampler = prepared.sampler
    count = count or sampler.chains_for(n)
    chart = prepared.chart
    width = body.ambient_dim if chart is None else chart.equalities.shape[1]
    chains = np.empty((count, -(-n // count), width))
    report = sampler.sample(chains, thin, seed, call)
    if chart is not None:
        chains = chart(chains, call)
    points = chains.reshape(-1, body.ambient_dim)
    snap(body._form.constraints, points, call)
    return Samples(
        points[:n], chains, report.mixed, sampler.walk, report.thin, report.evaluations, body.names
    )


class Span(NamedTuple):
    """An orthonormal basis of the span of a sector's normals, and the sector in that basis."""

    basis: Array
    sector: Sector


def _span_of(sector: Sector) -> Span:
    basis, triangle = np.linalg.qr(sector.normals.T)
    return Span(basis, Sector(triangle.T))


def _directions(
    sector: Sector,
    n: int,
    walk: str | GridWalk,
    count: int | None,
    thin: int | None,
    seed: int,
    call: Call,
) -> Samples:
    """A standard Gaussian point of the cone has a uniform direction."""
    dim = sector.ambient_dim
    # Only the normals' span is constrained, however many dimensions there are.
    is_wide = dim > 2 * len(sector.normals) > 0
    span = sector._keep("span", lambda: _span_of(sector)) if is_wide else None
    if span is None and sector.cone._geometry(call).dim == 0:
        raise EmptyBodyError("the sector is empty: only the zero vector meets all its normals")
    cone = sector.cone if span is None else span.sector.cone
    samples = draw(cone, n, Gaussian(), walk, count, thin, seed, call)
    chains = samples.chains
    if span is not None:
        chains = np.random.default_rng(seed).standard_normal((*chains.shape[:2], dim))
        for chain, drawn in zip(chains, samples.chains, strict=True):
            chain += (drawn - chain @ span.basis) @ span.basis.T
    chains /= np.sqrt(np.einsum("ijk,ijk->ij", chains, chains))[..., None]
    return replace(samples, points=chains.reshape(-1, dim)[:n], chains=chains, names=sector.names)

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ._bodies.constraints import Constraints, Indices, Mask
from ._bodies.form import Part
from ._bodies.problem import AnyWeight, Target
from ._bodies.rows import Compressed
from ._bodies.shapes import Affine, Shape
from ._bodies.sparse import LogTerms
from ._densities.precision import Limits
from ._gaussian.batches import Boxes
from ._gaussian.likelihood import Results
from ._gaussian.likelihood_inputs import Arrays
from ._gaussian.quadratic import Forms
from ._inputs.arrays import Array
from ._results.estimate import Factors, Records
from ._runtime.call import Call
from ._sampling.summaries import Summaries
from ._truncated.moments import Arrays as MomentArrays

__version__: str
TOLERANCE: float
ASYMMETRY: float
DENSITIES: list[str]
METHODS: list[str]
SHORTFALLS: list[str]
ATOL_SHORTFALLS: list[str]
OUT_OF_WORK: int
OUT_OF_TIME: int
TOO_FINE: int

# What every call shares.

class Deadline:
    def __init__(self, timeout: float | None) -> None: ...
    def shared_by(self, phases: int) -> Deadline: ...
    def within_share(self) -> Deadline: ...
    def seconds_left(self) -> float: ...
    def check(self) -> None: ...

def timeout_message(phase: str) -> str: ...

class Goal:
    rtol: float
    def __init__(self, rtol: float, max_evaluations: float | None, seed: int) -> None: ...
    def with_rtol(self, rtol: float) -> Goal: ...
    def with_slack(self) -> Goal: ...
    def on_stream(self, stream: int) -> Goal: ...
    def of_factor(self, index: int, count: int) -> Goal: ...

class RawEstimate:
    log_value: float
    log_stderr: float
    dof: float
    evaluations: int
    method: str
    shortfall: str | None
    def __init__(self, log_value: float) -> None: ...
    def scaled(self, log_factor: float) -> RawEstimate: ...
    def widened(self, log_error: float, is_too_rough: bool) -> RawEstimate: ...
    def at_most_one(self) -> RawEstimate: ...
    def over(self, other: RawEstimate) -> RawEstimate: ...

def products(first: Factors, second: Factors) -> Records: ...
def student_quantiles(miss: float, dof: Array) -> Array: ...
def first_bad(array: Array, allow_infinite: bool) -> int | None: ...
def predicted_seconds() -> float: ...
def serve(
    message: bytes, described: Target | None, units: list[bytes], deadline: Deadline
) -> list[bytes]: ...

# The planner.

class Problem:
    def __init__(
        self,
        described: Target,
        start: Array,
        output: Affine,
        log_jacobian: float,
        unbounded_cause: str | None,
        dirichlet: tuple[Array, Array] | None = None,
    ) -> None: ...
    def is_direct(self, call: Call) -> bool: ...
    def require_finite(self) -> None: ...
    def sampler(
        self,
        call: Call,
        *,
        walk: str,
        grid_step: float | None,
        grid_thin: int | None,
        shortcuts: bool,
    ) -> Sampler: ...
    def sandwich(self, call: Call, *, certified: bool) -> Sandwich: ...
    def user_axes(self, call: Call) -> Affine: ...

class Sandwich:
    frame: Affine
    inner_radius: float
    outer_radius: float

class Sampler:
    walk: str
    def chains_for(self, points: int) -> int: ...
    def sample(self, out: Array, thin: int | None, seed: int, call: Call) -> Report: ...

class Report:
    thin: int
    mixed: bool
    evaluations: int

class Field:
    def __init__(self, precision: Compressed) -> None: ...
    def deviations(self, call: Call) -> Array: ...
    def rounding(self, call: Call) -> float: ...
    def covariance(self, rows: Compressed, call: Call) -> Array: ...
    def prefers_dense(self, limited: int, call: Call) -> bool: ...
    def by_recursion(
        self, limits: Limits, goal: Goal, call: Call, *, complement: bool
    ) -> RawEstimate | None: ...
    def by_sampling(
        self, limits: Limits, goal: Goal, call: Call, *, complement: bool
    ) -> RawEstimate: ...
    def sampler(self, limits: Limits, call: Call) -> Sampler: ...
    def failures(self, sites: NDArray[np.int64], levels: Array, call: Call) -> Failures: ...

class Failures:
    def of_draws(self, draws: int, seed: int, call: Call) -> NDArray[np.int64]: ...

class SparseProblem:
    dim: int
    declared_dim: int
    lower: Array
    upper: Array
    def sampler(self, call: Call, *, is_auto: bool) -> Sampler: ...

class SparseOutcome:
    problem: SparseProblem | None
    contradictory: list[int]
    hidden: list[int]
    ray: Array | None

def is_sparse(variables: int, rows: int, nonzeros: int) -> bool: ...
def suits_tableau(variables: int, rows: int, nonzeros: int, chains: int | None) -> bool: ...
def sparse_presolve(
    constraints: Constraints, terms: LogTerms | None, has_fallback: bool, call: Call
) -> SparseOutcome: ...
def measure(
    factors: Sequence[Problem | SparseProblem],
    goal: Goal,
    call: Call,
    *,
    method: str,
    walk: str,
    shortcuts: bool,
) -> RawEstimate: ...
def as_records(estimates: list[RawEstimate]) -> Records: ...
def box_probability(
    boxes: Boxes,
    df: Array,
    goal: Goal,
    call: Call,
    *,
    method: str,
    complement: bool,
    shortcuts: bool,
) -> RawEstimate: ...
def box_probabilities(
    boxes: Boxes,
    df: Array,
    goal: Goal,
    call: Call,
    *,
    method: str,
    complement: bool,
    shortcuts: bool,
) -> Records: ...
def quadratic_probability(
    forms: Forms, rtol: float, call: Call, *, complement: bool
) -> RawEstimate: ...
def quadratic_probabilities(
    forms: Forms, count: int, rtol: float, call: Call, *, complement: bool
) -> Records: ...
def student_ellipsoid(forms: Forms, df: float, call: Call, *, complement: bool) -> RawEstimate: ...
def widened(found: RawEstimate, error: float, rtol: float) -> RawEstimate: ...
def counts_maxima(dim: int, rank: int, contenders: float, atol: float, rtol: float) -> bool: ...
def count_maxima(
    mean: Array, root: Array, atol: float, goal: Goal, call: Call
) -> tuple[Records, float] | None: ...
def box_draws(
    boxes: Boxes, df: Array, starts: Array | None, out: Array, seed: int, call: Call
) -> list[int]: ...
def box_moments(
    boxes: Boxes, df: Array, out: MomentArrays, goal: Goal, atol: float, call: Call
) -> tuple[Records, list[int]]: ...
def box_likelihoods(
    inputs: Arrays,
    results: Results,
    call: Call,
    *,
    points: int | None,
    seed: int,
    allows_invalid: bool,
) -> tuple[int, int | None]: ...
def clip_and_check(
    points: Array, constraints: Constraints, tolerance: float, call: Call
) -> list[int]: ...
def grid_nodes(
    shape: Shape, starts: Array, draws: int, thin: int, seed: int, call: Call
) -> Array: ...

# The steps of the presolve.

def contains(shape: Shape, points: Array, call: Call) -> Mask: ...
def log_densities(weight: AnyWeight, points: Array) -> Array: ...
def shares_from_logs(equalities: Array, points: Array, call: Call) -> Array: ...
def linked_columns(pattern: Mask | Compressed, width: int) -> Indices: ...
def enclosing_frame(points: Array, call: Call) -> Affine: ...
def spectrahedron_frame(constant: Array, coefficients: Array, call: Call) -> Affine: ...
def common_point(parts: Sequence[Part], search: Affine, call: Call) -> Array: ...
def supporting_equalities(
    lower: Array, rows: Array, upper: Array, mean: Array, cov: Array, call: Call
) -> list[tuple[int, float]] | None: ...
def negligible_share(least_deviation: float) -> float: ...
def covariance_root(cov: Array, call: Call) -> Array: ...

class Eliminated:
    free: list[int]
    coefficients: Array
    constants: Array
    magnitudes: Array
    log_pivots: float

class Centered:
    frame: Affine
    rows: Array
    limits: Array
    log_determinant: float
    outer_radius: float

class SparseRows:
    def __init__(self, blocks: list[tuple[Array, Array]]) -> None: ...
    def narrow(
        self, equalities: list[int], inequalities: list[int], bounds: Array, call: Call
    ) -> tuple[Array | None, Array]: ...
    def drop_implied(
        self, equalities: list[int], inequalities: list[int], bounds: Array
    ) -> Array: ...
    def eliminate(
        self,
        equalities: list[int],
        fixed: list[tuple[int, float]],
        others: list[int],
        scales: Array,
        call: Call,
    ) -> Eliminated: ...

class Verdict:
    stderrs: Array
    more_rounds: int
    converged: bool

def judge_chains(
    summaries: Summaries, atol: float, *, in_deviations: bool, done: int, left: int
) -> Verdict: ...
def parallel_groups(rows: Array, tolerance: float) -> Indices: ...
def find_center(
    rows: Array, limits: Array, start: Array, thorough: bool, call: Call
) -> tuple[Centered | None, Array | None]: ...

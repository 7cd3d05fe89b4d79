from collections.abc import Sequence
from typing import Any

from ._bodies.constraints import Mask
from ._bodies.shapes import Shape
from ._inputs.arrays import Array
from ._runtime.call import Settings
from ._runtime.goal import Goal

__version__: str
TOLERANCE: float

class SparseRows:
    def __init__(self, blocks: list[tuple[Array, Array]]) -> None: ...
    def narrow(
        self, equalities: list[int], inequalities: list[int], bounds: Array, call: Settings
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
        call: Settings,
    ) -> tuple[list[int], Array, Array, Array, float]: ...

def find_center(
    rows: Array, limits: Array, start: Array, thorough: bool, call: Settings
) -> tuple[tuple[tuple[Array, Array], Array, Array, float, float] | None, Array | None]: ...

Map = tuple[Array, Array]
Weight = Array | tuple[Map, float] | None

class RoundPolytope:
    log_determinant: float
    def __init__(self, rows: Array, limits: Array, slope: Array, call: Settings) -> None: ...
    def frame(self) -> Map: ...
    def facets(self) -> tuple[Array, Array]: ...
    def volume(self, method: str, goal: Goal, call: Settings) -> list[float]: ...
    def sampler(self, walk: str, output: Map, call: Settings) -> Sampler: ...

class Sampler:
    walk: str
    @staticmethod
    def of_elliptical(
        facets: tuple[Any, ...], df: float, walk: str, may_round: bool, output: Map, call: Settings
    ) -> Sampler | None: ...
    @staticmethod
    def of_rounded_elliptical(
        facets: tuple[Any, ...], whiten: Map, df: float, output: Map, call: Settings
    ) -> Sampler: ...
    @staticmethod
    def of_body(
        shape: Shape,
        weight: Weight,
        walk: str,
        start: tuple[Array, float],
        output: Map,
        call: Settings,
    ) -> Sampler: ...
    @staticmethod
    def on_grid(
        shape: Shape, step: float, thin: int | None, output: Map, call: Settings
    ) -> Sampler: ...
    def chains_for(self, points: int) -> int: ...
    def sample(
        self, out: Array, thin: int | None, seed: int, call: Settings
    ) -> tuple[int, bool, float]: ...

def clip_and_check(
    points: Array,
    bounds: tuple[Array, Array],
    equalities: tuple[Array, Array],
    tolerance: float,
    call: Settings,
) -> list[int]: ...
def first_bad(array: Array, allow_infinite: bool) -> int | None: ...
def product(factors: Sequence[Sequence[float]]) -> list[float]: ...
def parallelepiped_log_volume(rows: Array, limits: Array) -> float | None: ...
def contains(shape: Shape, points: Array, call: Settings) -> Mask: ...
def enclosing_frame(points: Array, call: Settings) -> Map: ...
def spectrahedron_frame(constant: Array, coefficients: Array, call: Settings) -> Map: ...
def common_point(parts: Sequence[tuple[Shape, Map]], search: Map, call: Settings) -> Array: ...
def isotropic(
    shape: Shape, weight: Weight, start: Array, convex: bool, call: Settings
) -> tuple[Map, Array, float, float]: ...
def sandwich(shape: Shape, call: Settings) -> tuple[Map, float, float]: ...
def roomier_center(shape: Shape, call: Settings) -> Array: ...
def inner_radius(shape: Shape, call: Settings) -> float: ...
def annealed_mass(
    shape: Shape, weight: Weight, goal: Goal, spent: float, call: Settings
) -> list[float]: ...
def nested_ball_volume(
    shape: Shape, step_size: float | None, goal: Goal, spent: float, call: Settings
) -> list[float]: ...
def grid_nodes(
    shape: Shape, starts: Array, step: float, draws: int, thin: int, seed: int, call: Settings
) -> Array: ...
def box_probabilities(
    inputs: tuple[Array | None, ...],
    sizes: tuple[int, int, tuple[int, ...]],
    options: tuple[str, bool, bool],
    goal: Goal,
    call: Settings,
) -> Array: ...
def box_likelihoods(
    inputs: tuple[Array | None, ...],
    values: tuple[Array, Array, Mask],
    gradient: list[Array | None] | None,
    scores: list[Array | None] | None,
    options: tuple[int | None, int, bool],
    call: Settings,
) -> tuple[int, int | None]: ...
def supporting_equalities(
    constraints: tuple[Array, Array, Array], mean: Array, cov: Array, call: Settings
) -> list[tuple[int, float]] | None: ...
def negligible_share(least_deviation: float) -> float: ...
def covariance_root(cov: Array, call: Settings) -> Array: ...
def serve(
    kind: str, work: bytes, units: list[bytes], shape: Shape | None, call: Settings
) -> list[bytes]: ...

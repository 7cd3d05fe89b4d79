"""SciPy's distribution functions, with its arguments and shapes, on this package's integrator.

SciPy's own constructors read the parameters, and whatever is not a distribution function is
forwarded to SciPy, so ``from convexmeasure.compat import multivariate_normal`` is the whole change.

Examples
--------
>>> float(multivariate_normal.cdf([0, 0], cov=[[1, 0.5], [0.5, 1]]).round(12))
0.333333333333
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from . import _core
from ._core import Goal
from ._gaussian.batches import Boxes
from ._gaussian.boxes import default_rtol, probabilities
from ._inputs.arrays import Array, as_array
from ._inputs.freedom import degrees_of_freedom
from ._results.estimate import Records, warn
from ._runtime.call import Call
from ._runtime.goal import parse_goal, seed_from

__all__ = ["multivariate_normal", "multivariate_t", "mvnun"]

# SciPy's tolerances bound three standard errors, where rtol bounds about two.
_STDERRS = 3.0
_RTOL_STDERRS = 2.1
# Rounding error allows no finer tolerance.
_MIN_RTOL = 1e-13


class _Accuracy(NamedTuple):
    maxpts: int | None
    abseps: float
    releps: float


class _Integrals(NamedTuple):
    """Signed probabilities of boxes."""

    sign: Array
    log_size: Array
    # Whether all have the package's usual relative accuracy, and whether all are within SciPy's.
    converged: bool
    within_tolerance: bool

    def value(self) -> Any:
        with np.errstate(under="ignore"):
            return np.squeeze(self.sign * np.exp(self.log_size))[()]

    def log(self) -> Any:
        negative = (self.sign < 0) & (self.log_size > -np.inf)
        logs = self.log_size + 1j * np.pi * negative if negative.any() else self.log_size
        return np.squeeze(logs)[()]


def _integrate(
    lower: Array,
    upper: Array,
    mean: Array,
    cov: Array,
    df: float | None,
    accuracy: _Accuracy,
    rng: Any,
) -> _Integrals:
    """A first pass finds the sizes that turn `abseps` into an rtol."""
    lower, upper, mean = np.broadcast_arrays(lower, upper, mean)
    if not (is_finite := np.isfinite(mean)).all():
        # SciPy allows any mean, where the integrator takes only finite ones.
        shift = np.where(is_finite, 0.0, mean)
        lower, upper, mean = lower - shift, upper - shift, np.where(is_finite, mean, 0.0)
    sign = np.where(upper < lower, -1.0, 1.0).prod(axis=-1)
    lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
    known = ~np.isnan(lower).any(axis=-1)
    lower, upper, mean = lower[known], upper[known], mean[known]
    cov = _mirrored(cov)
    freedom = degrees_of_freedom(df)
    is_legacy = isinstance(rng, np.random.RandomState)
    seed = seed_from(int.from_bytes(rng.bytes(8)) if is_legacy else rng)
    goal = parse_goal(None, default_rtol(len(cov)), accuracy.maxpts or None, seed)

    with Call(progress=None) as call:

        def solve(members: Any, goal: Goal) -> Records:
            boxes = Boxes.parse(lower[members], upper[members], mean[members], cov, None)
            return probabilities(boxes, freedom, "auto", goal, call)

        records = solve(slice(None), goal)
        log_size = records["log_value"]
        stderr = records["log_stderr"]
        converged = records["shortfall"] < 0
        absolute = accuracy.abseps * np.exp(np.minimum(-log_size, 600))
        allowed = np.maximum(absolute, max(accuracy.releps, _MIN_RTOL)) / _STDERRS
        # Members whose tolerances are within a factor of √2 share a call.
        rough = stderr > allowed
        grades = np.floor(2 * np.log2(_RTOL_STDERRS * allowed))
        for stream, grade in enumerate(np.unique(grades[rough]), 1):
            members = np.flatnonzero(rough & (grades == grade))
            finer = solve(members, goal.on_stream(stream << 32).with_rtol(2 ** (grade / 2)))
            better = finer["log_stderr"] < stderr[members]
            records[members[better]] = finer[better]
    logs = np.full(known.shape, np.nan)
    logs[known] = log_size
    return _Integrals(sign, logs, bool(converged.all()), bool((stderr <= allowed).all()))


def _mirrored(matrix: Array) -> Array:
    """The symmetric matrix with this lower triangle, which is all that SciPy documents reading."""
    return np.tril(matrix) + np.tril(matrix, -1).T


def _points(points: ArrayLike, dim: int, name: str) -> Array:
    """In one dimension their last axis may be left out."""
    array = np.asarray(points, dtype=float)
    if dim == 1 and array.shape[-1:] != (1,):
        array = array[..., None]
    if array.shape[-1:] not in ((), (1,), (dim,)):
        raise ValueError(f"{name} must have {dim} components, but has shape {array.shape}")
    return array


def _limits(dim: int, x: ArrayLike, lower_limit: ArrayLike | None) -> tuple[Array, Array]:
    lower = -np.inf if lower_limit is None else lower_limit
    return _points(lower, dim, "lower_limit"), _points(x, dim, "x")


def _freeze(construct: Callable[[Any], Any], matrix: Any) -> Any:
    """SciPy's distribution for that matrix, with this package's check that it is semidefinite."""
    try:
        return construct(matrix)
    except ValueError as error:
        if np.ndim(matrix) != 2 or "semidefinite" not in str(error):
            raise
    # SciPy allows only the rounding of double precision, and a root's product has no more.
    root = _core.covariance_root(_mirrored(as_array(matrix, "cov", 2)), Call())
    return construct(root @ root.T)


def _warn_unless(converged: bool) -> None:
    if not converged:
        warn("the integral did not reach its tolerance; a larger maxpts may help")


class _Forwarding:
    """Attributes that the class lacks are those of SciPy's object."""

    def __init__(self, original: Any) -> None:
        self.__dict__["_scipy"] = original

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._scipy, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._scipy, name, value)

    def _rng(self, given: Any) -> Any:
        return self.random_state if given is None else given

    def marginal(self, *args: Any, **keywords: Any) -> Any:
        """SciPy's marginal distribution, with this module's `cdf`."""
        return _frozen(self._scipy.marginal(*args, **keywords))


class _FrozenNormal(_Forwarding):
    """A multivariate normal distribution with fixed parameters."""

    def cdf(self, x: ArrayLike, *, lower_limit: ArrayLike | None = None, rng: Any = None) -> Any:
        """The probability between `lower_limit` and `x`. Each reversed pair flips the sign."""
        return self._integrals(x, lower_limit, rng).value()

    def logcdf(self, x: ArrayLike, *, lower_limit: ArrayLike | None = None, rng: Any = None) -> Any:
        """The log of `cdf`, also where that underflows; complex if any value is negative."""
        return self._integrals(x, lower_limit, rng).log()

    def _integrals(self, x: ArrayLike, lower_limit: ArrayLike | None, rng: Any) -> _Integrals:
        accuracy = _Accuracy(self.maxpts, self.abseps, self.releps)
        limits = _limits(self.dim, x, lower_limit)
        found = _integrate(*limits, self.mean, self.cov, None, accuracy, self._rng(rng))
        _warn_unless(found.converged and found.within_tolerance)
        return found


class _FrozenT(_Forwarding):
    """A multivariate Student t distribution with fixed parameters."""

    def cdf(
        self,
        x: ArrayLike,
        *,
        maxpts: int | None = None,
        lower_limit: ArrayLike | None = None,
        random_state: Any = None,
    ) -> Any:
        """The probability between `lower_limit` and `x`. Each reversed pair flips the sign."""
        # SciPy has no tolerance here: it spends its points, which at best buys about this error.
        accuracy = _Accuracy(maxpts, 1 / (maxpts or 1000 * self.dim), 0.0)
        limits = _limits(self.dim, x, lower_limit)
        found = _integrate(
            *limits, self.loc, self.shape, self.df, accuracy, self._rng(random_state)
        )
        _warn_unless(found.converged)
        return found.value()


def _frozen(original: Any) -> Any:
    return (_FrozenT if hasattr(original, "df") else _FrozenNormal)(original)


class _Normal(_Forwarding):
    """`scipy.stats.multivariate_normal`, with this package's `cdf` and `logcdf`."""

    def __call__(
        self,
        mean: ArrayLike | None = None,
        cov: Any = 1,
        allow_singular: bool = False,
        seed: Any = None,
        maxpts: int | None = None,
        abseps: float = 1e-5,
        releps: float = 1e-5,
    ) -> _FrozenNormal:
        """The distribution with these parameters fixed."""
        frozen = _freeze(lambda matrix: self._scipy(mean, matrix, allow_singular, seed), cov)
        frozen.maxpts = maxpts or frozen.maxpts
        frozen.abseps = abseps
        frozen.releps = releps
        return _FrozenNormal(frozen)

    def cdf(
        self,
        x: ArrayLike,
        mean: ArrayLike | None = None,
        cov: Any = 1,
        allow_singular: bool = False,
        maxpts: int | None = None,
        abseps: float = 1e-5,
        releps: float = 1e-5,
        *,
        lower_limit: ArrayLike | None = None,
        rng: Any = None,
    ) -> Any:
        """The probability between `lower_limit` and `x`. Each reversed pair flips the sign."""
        frozen = self(mean, cov, allow_singular, None, maxpts, abseps, releps)
        return frozen.cdf(x, lower_limit=lower_limit, rng=self._rng(rng))

    def logcdf(
        self,
        x: ArrayLike,
        mean: ArrayLike | None = None,
        cov: Any = 1,
        allow_singular: bool = False,
        maxpts: int | None = None,
        abseps: float = 1e-5,
        releps: float = 1e-5,
        *,
        lower_limit: ArrayLike | None = None,
        rng: Any = None,
    ) -> Any:
        """The log of `cdf`, also where that underflows; complex if any value is negative."""
        frozen = self(mean, cov, allow_singular, None, maxpts, abseps, releps)
        return frozen.logcdf(x, lower_limit=lower_limit, rng=self._rng(rng))


class _StudentT(_Forwarding):
    """`scipy.stats.multivariate_t`, with this package's `cdf`."""

    def __call__(
        self,
        loc: ArrayLike | None = None,
        shape: ArrayLike | None = 1,
        df: float | None = 1,
        allow_singular: bool = False,
        seed: Any = None,
    ) -> Any:
        """The distribution with these parameters fixed; a normal one if `df` is infinite."""
        return _frozen(
            _freeze(lambda matrix: self._scipy(loc, matrix, df, allow_singular, seed), shape)
        )

    def cdf(
        self,
        x: ArrayLike,
        loc: ArrayLike | None = None,
        shape: ArrayLike | None = 1,
        df: float | None = 1,
        allow_singular: bool = False,
        *,
        maxpts: int | None = None,
        lower_limit: ArrayLike | None = None,
        random_state: Any = None,
    ) -> Any:
        """The probability between `lower_limit` and `x`. Each reversed pair flips the sign."""
        # With an infinite df SciPy would freeze a normal, whose cdf has other keywords.
        frozen = self(loc, shape, 1 if df == math.inf else df, allow_singular)
        frozen.df = df or frozen.df
        rng = self._rng(random_state)
        return frozen.cdf(x, maxpts=maxpts, lower_limit=lower_limit, random_state=rng)


# SciPy's objects are taken now, since a program may go on to put these in their place.
multivariate_normal = _Normal(stats.multivariate_normal)
multivariate_t = _StudentT(stats.multivariate_t)


def _limit_vector(given: ArrayLike, name: str, dim: int) -> Array:
    limit = as_array(given, name, infinite=True).ravel()
    if limit.size != dim:
        raise ValueError(f"{name} must have length {dim}, not {limit.size}")
    return limit


def mvnun(
    lower: ArrayLike,
    upper: ArrayLike,
    means: ArrayLike,
    covar: ArrayLike,
    maxpts: int | None = None,
    abseps: float = 1e-6,
    releps: float = 1e-6,
) -> tuple[float, int]:
    """The mass of a box under an even mixture of Gaussian kernels, as SciPy once gave it.

    Parameters
    ----------
    lower, upper
        A reversed pair makes the box empty.
    means
        One mean, or one in each column of a ``(dim, kernels)`` array.
    maxpts
        The limit on the points for one kernel; by default ``1000 * dim``.

    Returns
    -------
    value, inform
        `inform` is 0 if each kernel's error is within `abseps` or `releps`, and otherwise 1.

    Examples
    --------
    >>> value, inform = mvnun([0, 0], [np.inf, np.inf], [0, 0], [[1, 0.5], [0.5, 1]])
    >>> round(value, 12), inform
    (0.333333333333, 0)
    """
    cov = np.atleast_2d(as_array(covar, "covar"))
    centers = np.atleast_1d(as_array(means, "means"))
    dim = len(cov)
    if cov.shape != (dim, dim):
        raise ValueError(f"covar must be a square matrix, but has shape {cov.shape}")
    if len(centers) != dim or centers.ndim > 2 or not centers.size:
        raise ValueError(f"means must have shape ({dim},) or ({dim}, n), not {centers.shape}")
    lower = _limit_vector(lower, "lower", dim)
    upper = np.maximum(lower, _limit_vector(upper, "upper", dim))
    accuracy = _Accuracy(maxpts or 1000 * dim, abseps, releps)
    # There is no argument for a seed, so a fixed one keeps programs repeatable.
    found = _integrate(lower, upper, centers.reshape(dim, -1).T, cov, None, accuracy, rng=0)
    return float(np.mean(found.value())), int(not found.within_tolerance)

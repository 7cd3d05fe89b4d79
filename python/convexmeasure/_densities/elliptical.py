"""The Gaussian and Student t densities."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._bodies.body import Body, body_of
from .._bodies.geometry import Geometry
from .._bodies.least_squares import triangularized
from .._bodies.problem import Problem, Weight
from .._bodies.shapes import Affine
from .._bodies.sizes import check_size
from .._bodies.sparse import LogTerms
from .._inputs.arrays import Array, as_array, is_sparse
from .._inputs.freedom import degrees_of_freedom
from .._inputs.labels import Axis, Labels
from .._runtime.call import Call
from .density import Density, Factor
from .mass import crop_to_mass, extent, into_equalities, is_off_scale
from .parameter import Parameter, PrecisionParameter, names_of
from .precision import Precision, check_one_spread, reciprocal

# In a body that spans this many standard deviations, rounding moves a density by 1e-7 of one.
MAX_EXTENT = 1e9


class Elliptical(Density):
    """A Student t, or with infinite `df` a Gaussian."""

    _kind = "elliptical"

    def __init__(self, df: float, location: Any, location_name: str, spread: Parameter) -> None:
        coordinates = spread.coordinates
        center = Parameter(0.0 if location is None else location, location_name, 1, coordinates)
        if None not in (center.length, spread.length) and center.length != spread.length:
            raise ValueError(
                f"{center.name} has length {center.length}, "
                f"but {spread.name} has shape {spread.value().shape}"
            )
        self._set(df=df, names=names_of(coordinates), _parameters=(center, spread))
        self._set(**{center.name: center.value(), spread.name: spread.value()})

    def _dim(self) -> int | None:
        """None if the parameters suit any number of coordinates."""
        center, spread = self._parameters
        return spread.length or center.length

    def _fitted(self, dim: int, names: Labels | None) -> tuple[Array, Any]:
        """The centre, and the scale matrix as `Boxes.parse` takes it: None for the identity."""
        center, spread = self._parameters
        is_identity = spread.length is None and spread.array == 1
        return center.fitted(dim, names), None if is_identity else spread.fitted(dim, names)

    def _log_terms(self, body: Body) -> LogTerms | None:
        if self.df < math.inf:
            return None
        center, spread = self._parameters
        dim = body.ambient_dim
        matrix = spread.fitted(dim, body.names)
        if isinstance(matrix, Precision):
            diagonal = matrix.rows.compressed.values
            mean = center.fitted(dim, body.names)
            return LogTerms(np.zeros(dim), diagonal, mean) if len(diagonal) == dim else None
        variances = matrix.diagonal() if matrix.ndim else np.full(dim, matrix)
        is_full = matrix.ndim and not is_sparse(matrix) and np.count_nonzero(matrix) > dim
        if is_full or variances.min() < np.finfo(float).tiny:
            return None
        return LogTerms(np.zeros(dim), 1 / variances, center.fitted(dim, body.names))

    def _frame(self, body: Body, call: Call) -> Affine:
        """The map from the standard distribution, in as many dimensions as the rank.

        Raises `EmptyBodyError` if the density is singular and lies off the body.
        """
        dim = body.ambient_dim
        check_size(0, dim, "this density")
        center, spread = self._fitted(dim, body.names)
        if spread is None:
            return Affine(np.eye(dim), center)
        if isinstance(spread, Precision):
            spread = spread.covariance(None, call)
        matrix = spread.toarray() if is_sparse(spread) else spread
        matrix = matrix if matrix.ndim else np.diag(np.full(dim, matrix))
        frame = Affine(_core.covariance_root(matrix, call), center)
        return into_equalities(frame, spread, body._form.constraints, call)

    def _weight(self, whiten: Affine, df: float) -> Weight:
        return Weight(self._kind, {"df": np.array([df])}, whiten)

    def _factor(self, body: Body, call: Call) -> Factor:
        whiten = self._whiten(body, call)
        dim = body.ambient_dim
        log_constant = whiten.log_determinant()
        if self.df < math.inf:
            from scipy.special import betaln

            # The beta function keeps the digits of a ratio of gammas at any df.
            log_constant += math.lgamma(dim / 2) - betaln(self.df / 2, dim / 2)
            log_constant -= dim / 2 * math.log(math.pi * self.df)
        return Factor(self._weight(whiten, self.df), log_constant)

    def _residuals(self, body: Body, call: Call) -> Affine | None:
        return self._whiten(body, call) if self.df == math.inf else None

    def _whiten(self, body: Body, call: Call) -> Affine:
        frame = self._frame(body, call)
        if frame.matrix.shape[1] < body.ambient_dim:
            raise ValueError(
                f"a singular {type(self).__name__} has no density to multiply or integrate; give "
                "the body its equalities, and the density a definite matrix"
            )
        return frame.inverse()

    def _sampled(self, body: Body, call: Call) -> Problem:
        frame = self._frame(body, call)
        if not frame.matrix.size:
            if not body.contains(frame.shift):
                raise ValueError("the density is a single point, and that is outside the body")
            return Problem.of_point(frame.shift)
        geometry, whiten = _section(body, frame, call)
        if geometry.dim == 0:
            return Problem.of(geometry)
        size = extent(whiten)
        if size > MAX_EXTENT or is_off_scale(geometry, whiten):
            near = crop_to_mass(body._form.pull_back(frame), geometry.dim, size, self.df, call)
            if near is not None:
                # The box that crops the body does not make its tails any lighter.
                reduced = replace(near.reduced, unbounded_cause=geometry.reduced.unbounded_cause)
                geometry = replace(near, reduced=reduced, output=frame.after(near.output))
                whiten = near.output
        whiten, df = _conditional(whiten, self.df)
        return Problem.of(geometry, self._weight(whiten, df))


def _section(body: Body, frame: Affine, call: Call) -> tuple[Geometry, Affine]:
    """The body within the frame's range, and the map from there to the frame's coordinates."""
    if frame.matrix.shape[1] == body.ambient_dim:
        geometry = body._geometry(call)
        return geometry, frame.inverse().after(geometry.output)
    geometry = body_of(body._form.pull_back(frame))._geometry(call)
    return replace(geometry, output=frame.after(geometry.output)), geometry.output


def _conditional(whiten: Affine, df: float) -> tuple[Affine, float]:
    """The square whitening map and the df of the same density. On a flat body it is conditioned."""
    square, distance = triangularized([whiten])
    if df == math.inf:
        return square, df
    conditional = df + len(whiten.shift) - len(square.shift)
    factor = math.sqrt(conditional) / math.hypot(math.sqrt(df), distance)
    return Affine(square.matrix * factor, square.shift * factor), conditional


def _scale(matrix: Any, name: str) -> Parameter:
    return Parameter(1.0 if matrix is None else matrix, name, 2, Axis())


class Gaussian(Elliptical):
    """The normal density; by default with mean zero and the identity as covariance.

    `precision` is the inverse of the covariance, in its place. If it is a matrix, `cov` is None.
    A sparse one stays sparse in a box, and in `excursions`.
    """

    mean: Array
    cov: Any = None
    precision: Any = None

    def __init__(
        self, mean: ArrayLike | None = None, cov: ArrayLike | None = None, *, precision: Any = None
    ) -> None:
        check_one_spread(cov, precision)
        if np.isscalar(precision) or getattr(precision, "shape", None) == ():
            self._set(precision=as_array(precision, "precision"))
            cov, precision = reciprocal(self.precision), None
        spread = _scale(cov, "cov") if precision is None else PrecisionParameter(precision, Axis())
        super().__init__(math.inf, mean, "mean", spread)


class StudentT(Elliptical):
    """The density of ``loc + Z / sqrt(chi2 / df)``, where `Z` has the covariance `shape`."""

    loc: Array
    shape: Array

    def __init__(
        self, df: float, loc: ArrayLike | None = None, shape: ArrayLike | None = None
    ) -> None:
        freedom = float(degrees_of_freedom(as_array(df, "df", 0, infinite=True)))
        super().__init__(freedom, loc, "loc", _scale(shape, "shape"))

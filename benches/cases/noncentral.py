"""Boxes of a noncentral t whose rows share one factor: an integral over that and the scale."""

import math
from dataclasses import dataclass

import numpy as np

from .factors import factor_event
from .quadrature import log_chi_density, log_integral

# The scale's density is followed this many e-folds to the left, beside those of the answer.
DEPTH = 40.0


@dataclass(frozen=True)
class NoncentralBox:
    """``lower <= (Z[variables] + shifts) / s <= upper``. Rows may repeat a variable."""

    loadings: np.ndarray
    residuals: np.ndarray
    variables: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    shifts: np.ndarray
    df: float

    @property
    def root(self) -> np.ndarray:
        """Of the rows' covariance."""
        return np.c_[self.loadings, np.diag(self.residuals)][self.variables]

    def _log_mass(self, scale: float, outside: bool) -> float:
        lower, upper = np.full((2, len(self.residuals)), [[-np.inf], [np.inf]])
        np.maximum.at(lower, self.variables, scale * self.lower - self.shifts)
        np.minimum.at(upper, self.variables, scale * self.upper - self.shifts)
        if (lower >= upper).any():
            return 0.0 if outside else -math.inf
        event = factor_event(self.loadings[:, None], self.residuals, lower, upper)
        return event.log_probability(outside=outside)

    def _kinks(self) -> np.ndarray:
        """The log scales at which two limits of one variable cross."""
        limits, shifts = np.r_[self.lower, self.upper], np.tile(self.shifts, 2)
        variables = np.tile(self.variables, 2)
        with np.errstate(all="ignore"):
            logs = np.log(np.subtract.outer(shifts, shifts) / np.subtract.outer(limits, limits))
        return logs[np.equal.outer(variables, variables) & np.isfinite(logs)]

    def log_probability(self, *, outside: bool = False) -> float:
        def log_f(log_scales: np.ndarray) -> np.ndarray:
            masses = [self._log_mass(math.exp(each), outside) for each in log_scales]
            return log_chi_density(log_scales, self.df) + masses

        drop = (DEPTH - self._log_mass(1.0, outside)) / self.df
        left, right = -drop - math.sqrt(drop), math.log1p(2 * (drop + math.sqrt(drop))) / 2
        edges = np.r_[left * np.geomspace(1, 1 / 27, 4), 0, right / 3, right, self._kinks()]
        with np.errstate(invalid="ignore", over="ignore"):
            return log_integral(log_f, edges.clip(left, right))

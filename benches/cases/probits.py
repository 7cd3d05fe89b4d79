"""The boxes of probit likelihoods. Outcomes are drawn from the model, so the rows are typical."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

from .gaussians import Case
from .panels import log_panel_mass, panel_covariance

# The deviation of a panel's random effect, and the correlation of successive errors.
EFFECT, RHO = 0.7, 0.9
ORDERED_CUTS = (-1.2, -0.4, 0.4, 1.2)
# The deviation of the mean, from one period to the next.
MEAN_SPREAD = 0.5
# Of a Gaussian process on the unit cube. Its noise has unit variance.
SIGNAL, LENGTH = 10.0, 0.2


def draw_outcomes(
    rng: Generator, mean: np.ndarray, cov: np.ndarray, cuts: Sequence[float] = (0.0,)
) -> tuple[np.ndarray, np.ndarray]:
    """The cuts below and above each coordinate of a draw, for each row of `mean`."""
    latent = mean + rng.standard_normal(mean.shape) @ np.linalg.cholesky(cov).T
    edges, category = np.r_[-np.inf, cuts, np.inf], np.searchsorted(cuts, latent)
    return edges[category], edges[category + 1]


def panels(periods: int, people: int, seed: int, cuts: Sequence[float] = (0.0,)) -> list[Case]:
    """Binary outcomes with a random effect and AR(1) errors."""
    rng, cov = np.random.default_rng(seed), panel_covariance(periods, EFFECT, RHO)
    mean = rng.normal(0, MEAN_SPREAD, (people, periods))
    lower, upper = draw_outcomes(rng, mean, cov, cuts)
    return [
        Case(cov, low, high, log_panel_mass(low, high, EFFECT, RHO))
        for low, high in zip(lower - mean, upper - mean, strict=True)
    ]


def ordered_panels(periods: int, people: int, seed: int) -> list[Case]:
    """Five ordered categories, so that most intervals have two ends."""
    return panels(periods, people, seed, ORDERED_CUTS)


def process_covariance(sites: np.ndarray, signal: float, length: float) -> np.ndarray:
    """A squared exponential kernel, plus the noise."""
    squares = cdist(sites, sites, "sqeuclidean")
    return signal**2 * np.exp(-squares / (2 * length**2)) + np.eye(len(sites))


def process_data(count: int, dim: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random sites, and the limits that the sign of the process sets at each."""
    rng = np.random.default_rng(seed)
    sites = rng.random((count, dim))
    return sites, *draw_outcomes(rng, np.zeros(count), process_covariance(sites, SIGNAL, LENGTH))


def gaussian_process(count: int, dim: int, seed: int, *, is_sorted: bool = False) -> Case:
    """Sorting the sites, by their first coordinate, leaves the probability as it is."""
    sites, lower, upper = process_data(count, dim, seed)
    order = np.argsort(sites[:, 0]) if is_sorted else np.arange(count)
    return Case(process_covariance(sites[order], SIGNAL, LENGTH), lower[order], upper[order], None)

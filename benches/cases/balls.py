"""Parts and masses of the Euclidean ball."""

from scipy import stats

from .quadrature import log_student_mixture


def cap_log_share(d: int, height: float) -> float:
    """Of the unit ball, where ``x_1 >= height``."""
    return float(stats.beta.logsf((1 + height) / 2, (d + 1) / 2, (d + 1) / 2))


def log_mass(d: int, radius: float, distance: float, df: float | None) -> float:
    """Of a ball that far from the centre of a Gaussian or t: the noncentral chi-square law."""

    def gaussian(scale: float) -> float:
        return float(stats.ncx2.logcdf((scale * radius) ** 2, d, (scale * distance) ** 2))

    return gaussian(1.0) if df is None else log_student_mixture(gaussian, df, d)

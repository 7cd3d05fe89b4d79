"""Tails of quadratic forms by formulas that invert nothing, in mpmath's precision."""

from collections.abc import Sequence

import mpmath as mp


def log_exponentials(
    x: float, weights: Sequence[float], sigma: float = 0.0, *, upper: bool
) -> float:
    """For distinct weights with 2 df each: by partial fractions, a signed mixture of terms."""
    sign = 1 if upper else -1
    for digits in (60, 240, 960, 3840):
        with mp.workdps(digits):
            means = [2 * sign * mp.mpf(weight) for weight in weights]
            parts = [
                mp.fprod(mean / (mean - other) for other in means if other != mean)
                * _exponential_tail(sign * mp.mpf(x), mean, mp.mpf(sigma))
                for mean in means
            ]
            total = mp.fsum(parts)
            if total >= mp.mpf(10) ** (45 - digits) * mp.fsum(parts, absolute=True):
                return float(mp.log(total))
    raise ArithmeticError("the partial fractions cancel too far")


def _exponential_tail(x: mp.mpf, mean: mp.mpf, sigma: mp.mpf) -> mp.mpf:
    """``P(mean * E + sigma * Z > x)`` for a standard exponential `E`."""
    if not sigma:
        return mp.exp(-max(x / mean, 0)) if mean > 0 else -mp.expm1(-max(x / mean, 0))
    sign, ratio = mp.sign(mean), sigma / mean
    tilted = mp.exp(ratio**2 / 2 - x / mean) * mp.ncdf(sign * (x / sigma - ratio))
    return mp.ncdf(-x / sigma) + sign * tilted


@mp.workdps(40)
def log_chi2(x: float, df: float, noncentrality: float = 0.0, *, upper: bool) -> float:
    """A Poisson mixture of incomplete gamma functions."""
    half, rate = mp.mpf(x) / 2, mp.mpf(noncentrality) / 2
    ends = (half, mp.inf) if upper else (0, half)
    total, weight, count = mp.mpf(0), mp.exp(-rate), 0
    while True:
        term = weight * mp.gammainc(mp.mpf(df) / 2 + count, *ends, regularized=True)
        total += term
        count += 1
        weight *= rate / count
        if not weight or term < 1e-25 * total:
            return float(mp.log(total))


@mp.workdps(40)
def log_ratio(weights: Sequence[float], df: Sequence[float]) -> float:
    """``P(weights[0] * chi2(df[0]) <= weights[1] * chi2(df[1]))``: the F distribution."""
    first, second = map(mp.mpf, weights)
    if second > first:
        with mp.workdps(400):
            rest = mp.betainc(df[1] / 2, df[0] / 2, 0, first / (first + second), regularized=True)
            return float(mp.log1p(-rest))
    share = mp.betainc(df[0] / 2, df[1] / 2, 0, second / (first + second), regularized=True)
    return float(mp.log(share))


@mp.workdps(400)
def log_shifted_square(x: float, noncentrality: float, *, upper: bool) -> float:
    """For one df, ``(Z + shift)²``, however large the shift."""
    root, shift = mp.sqrt(x), mp.sqrt(noncentrality)
    near, far = root - shift, -root - shift
    return float(mp.log(mp.ncdf(-near) + mp.ncdf(far) if upper else mp.ncdf(near) - mp.ncdf(far)))

"""Random lopsided problems in a few dimensions, and their values for the doubles as given."""

import itertools

import mpmath as mp
import numpy as np

DIGITS = 30
# The angle between two rows can be 1e-15, and their Gram matrix holds its square.
CONE_DIGITS = 80


def exact(array):
    return mp.matrix(np.asarray(array, dtype=float).tolist())


@mp.workdps(CONE_DIGITS)
def log_cone(rows=None, cov=None):
    """Of `rows @ X >= 0` for two or three rows, by Sheppard's and Girard's sums of angles."""
    rows = exact(np.eye(len(cov)) if rows is None else rows)
    gram = rows * rows.T if cov is None else rows * exact(cov) * rows.T
    pairs = itertools.combinations(range(gram.rows), 2)
    angles = sum(mp.acos(-gram[i, j] / mp.sqrt(gram[i, i] * gram[j, j])) for i, j in pairs)
    return mp.log(angles / (2 * mp.pi) if gram.rows == 2 else (angles - mp.pi) / (4 * mp.pi))


def thin_cone(rng, count, dim, least_angle):
    """Rows of any lengths, of which one is nearly a combination of one or two others."""
    rows = rng.normal(size=(count, dim))
    weights = rng.choice([-1, -1, 1], count - 1) * rng.uniform(0.3, 2, count - 1)
    weights[1:] *= rng.choice([0, 1])
    rows[-1] = weights @ rows[:-1] + least_angle ** rng.uniform(0.1, 1) * unit_across(
        rng, rows[:-1]
    )
    return rng.permutation(rows) * 10 ** rng.uniform(-2, 2, (count, 1))


def unit_across(rng, rows):
    """A unit vector that is orthogonal to the rows."""
    return np.linalg.qr(np.vstack([rows, rng.normal(size=rows.shape[1])]).T)[0][:, -1]


def one_factor_box(rng, dim, least_noise=1e-7):
    """The arguments of `box_probability`, and loadings whose products are exact in doubles."""
    units = 10 ** rng.uniform(-3, 3, dim)
    loadings = (rng.choice([-1, 1], dim) * units).astype(np.float32).astype(float)
    noise = units * np.where(rng.random(dim) < 0.6, least_noise ** rng.random(dim), 1)
    mean = units * rng.normal(size=dim) * rng.choice([0, 1, 100])
    point = mean + rng.choice([0, 1, 3]) * (loadings * rng.normal() + noise * rng.normal(size=dim))
    scales = [noise, noise, units, noise * 10 ** rng.uniform(-4, 0, dim), np.full(dim, np.inf)]
    below = np.choose(rng.integers(4, size=dim), scales) * rng.random(dim)
    above = np.choose(rng.choice([0, 2, 3, 4, 4, 4], dim), scales) * rng.random(dim)
    is_mirrored = rng.random(dim) < 0.5
    below, above = np.where(is_mirrored, [above, below], [below, above])
    cov = np.outer(loadings, loadings) + np.diag(noise**2)
    return {"lower": point - below, "upper": point + above, "mean": mean, "cov": cov}, loadings


def integral(function, steps, support=(-16, 16)):
    """Of a function that may change quickly about each step, given as its place and width."""
    reaches = [sign * reach for reach in (0, 2, 6, 14) for sign in (-1, 1)]
    cuts = {place + reach * width for place, width in steps for reach in reaches}
    cuts = {cut for cut in cuts | set(range(-12, 13, 3)) if support[0] < cut < support[1]}
    panels = list(itertools.pairwise(sorted(cuts | set(support))))
    # The rule's tolerance is absolute, so the integral is brought to about 1.
    size = mp.fsum((b - a) * function((a + b) / 2) for a, b in panels)
    parts = (
        mp.quad(lambda x: function(x) / size, ends, method="gauss-legendre") for ends in panels
    )
    return size * mp.fsum(parts)


def mass(lower, upper):
    lower, upper = (-upper, -lower) if lower > 0 else (lower, upper)
    below = [mp.ncdf(end) if abs(end) < 40 else float(end > 0) for end in (lower, upper)]
    return below[1] - below[0]


@mp.workdps(DIGITS)
def log_one_factor(box, loadings):
    """By one integral over the common factor."""
    rows = []
    for i, loading in enumerate(map(mp.mpf, loadings)):
        ends = [mp.mpf(box[side][i]) - box["mean"][i] for side in ("lower", "upper")]
        rows.append((ends, loading, mp.sqrt(box["cov"][i, i] - loading**2)))

    def given(factor):
        masses = (mass(*((end - a * factor) / noise for end in ends)) for ends, a, noise in rows)
        return mp.npdf(factor) * mp.fprod(masses)

    steps = [(end / a, noise / abs(a)) for ends, a, noise in rows for end in ends]
    return mp.log(integral(given, [step for step in steps if mp.isfinite(step[0])]))


@mp.workdps(DIGITS + 15)
def log_cauchy_pair(box):
    """For `df=1`. Given the first coordinate, the second has two degrees of freedom."""
    (first, link), (_, second) = exact(box["cov"]).tolist()
    correlation = link / mp.sqrt(first * second)
    across = mp.sqrt(1 - correlation**2)
    own, other = (
        [(mp.mpf(box[side][i]) - box["mean"][i]) / mp.sqrt(variance) for side in ("lower", "upper")]
        for i, variance in enumerate((first, second))
    )

    def given(angle):
        x = mp.tan(angle)
        scores = [(end - correlation * x) * mp.cos(angle) / across for end in other]
        low, high = (mp.sin(mp.atan(score)) for score in scores)
        return (high - low) / (2 * mp.pi)

    places = [mp.atan(end / correlation) for end in other if mp.isfinite(end)]
    steps = [(place, across * 30**power) for place in places for power in range(6)]
    return mp.log(integral(given, steps, tuple(map(mp.atan, own))))

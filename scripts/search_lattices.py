"""Search the rank-1 lattice rules in src/numeric/lattices.txt.

Run ``python scripts/search_lattices.py > src/numeric/lattices.txt``. Each line is a prime number
of points, a multiplier and a generating vector. The vector is found component by component with
the fast Fourier transform (Nuyens and Cools 2006) for the worst-case error in a weighted Korobov
space. The multiplier's powers make a vector that is equally good wherever one starts to read it.
Where components tie, rounding picks one, so another machine can find other vectors as good.
"""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

COMPONENTS = 100
BLOCK = 32  # The integrator takes points in blocks, so sizes sit just under a multiple of this.
LARGEST = 2**20
# A multiplier is judged on this many successive powers, each of this weight.
WINDOW, WINDOW_WEIGHT = 16, 0.1
# Its candidates times the size. In a large lattice most are good.
MULTIPLIER_WORK = 2**23


def weight(component: int) -> float:
    """Weights that decay to zero would let late components repeat early ones."""
    return max(0.5 / (component + 1) ** 1.2, 0.015)


def prime_factors(n: int) -> set[int]:
    for divisor in range(2, math.isqrt(n) + 1):
        if n % divisor == 0:
            return {divisor} | prime_factors(n // divisor)
    return {n}


def kernel_at(x: np.ndarray) -> np.ndarray:
    return 2 * np.pi**2 * (x * x - x + 1 / 6)


def search_multiplier(size: int) -> int:
    factors = 1 + WINDOW_WEIGHT * kernel_at(np.arange(size) / size)

    def error(multiplier: int) -> float:
        points = np.arange(size // 2 + 1)
        steps = (pow(multiplier, power, size) for power in range(WINDOW))
        return np.sum(math.prod(factors[points * step % size] for step in steps))

    candidates = np.random.default_rng(0).permutation(np.arange(2, size // 2 + 1))
    return min(sorted(candidates[: MULTIPLIER_WORK // size].tolist()), key=error)


def search(size: int) -> list[int]:
    half = (size - 1) // 2  # z and size - z give mirrored rules.
    orders = [(size - 1) // factor for factor in prime_factors(size - 1)]
    root = next(g for g in range(2, size) if all(pow(g, k, size) != 1 for k in orders))
    powers = np.array([pow(root, k, size) for k in range(half)])
    kernel = kernel_at(powers / size)
    length = next_fast_len(2 * half, real=True)
    spectrum = rfft(np.tile(kernel, 2), length)
    product, unused, vector = np.ones(half), np.ones(half, bool), []
    for component in range(COMPONENTS):
        errors = irfft(spectrum * rfft(product - 1, length).conj(), length)[:half]
        best = int(np.where(unused, errors, np.inf).argmin())
        vector.append(int(min(powers[best], size - powers[best])))
        product *= 1 + weight(component) * np.roll(kernel, -best)
        unused[best] = False
        unused |= not unused.any()
    return vector


if __name__ == "__main__":
    steps = 2 * int(math.log2(LARGEST / BLOCK))
    for blocks in sorted({round(2 ** (step / 2)) for step in range(steps + 1)}):
        size = next(n for n in range(blocks * BLOCK, 1, -1) if prime_factors(n) == {n})
        print(size, search_multiplier(size), *search(size))

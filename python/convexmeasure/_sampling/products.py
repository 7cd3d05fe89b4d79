"""The mean and the covariance that chains of draws show, in little more memory than the result.

The coordinates and their squares are judged chain by chain. That would take 32 matrices for the
other products, so those get their errors from the running sums of independent batches: groups of
the chains of one round.
"""

from collections.abc import Iterator

import numpy as np

from .._inputs.arrays import Array
from .summaries import Summaries, binary_units
from .tails import Tails

# The side of the squares in which a matrix is worked on, so that they stay in the cache.
TILE = 128
# No round has fewer batches.
MIN_BATCHES = 2


def _tiles(dim: int) -> Iterator[tuple[slice, slice]]:
    """Those that cover the lower triangle."""
    for row in range(0, dim, TILE):
        for column in range(0, row + 1, TILE):
            yield slice(row, row + TILE), slice(column, column + TILE)


class BatchedProducts:
    """The mean of the product of each pair of coordinates, on and below the diagonal."""

    def __init__(self, dim: int) -> None:
        self.sums = np.zeros((dim, dim))
        # Of each batch's squared sum over its number of draws.
        self.squares = np.zeros((dim, dim))
        self._rounds = self._batches = self.draws = 0

    def add(self, chains: Array) -> None:
        """The first round has a batch for each chain. Later ones need fewer, which cost less."""
        self._rounds += 1
        count = max(len(chains) >> (self._rounds - 1).bit_length(), MIN_BATCHES)
        batches = chains.reshape(count, -1, chains.shape[2])
        for rows, columns in _tiles(len(self.sums)):
            each = batches[:, :, rows].mT @ batches[:, :, columns]
            self.sums[rows, columns] += each.sum(axis=0)
            self.squares[rows, columns] += np.einsum("bij,bij->ij", each, each) / batches.shape[1]
        self._batches += count
        self.draws += count * batches.shape[1]

    def variances(self, tile: tuple[slice, slice]) -> Array:
        """Of the means."""
        spread = self.squares[tile] - self.sums[tile] ** 2 / self.draws
        return np.asarray(np.maximum(spread, 0) / ((self._batches - 1) * self.draws))

    def worst_stderr(self, variances: Array) -> float:
        """Off the diagonal, in the product of the two coordinates' deviations."""
        scales = 1 / np.where(variances > 0, variances, np.inf)
        worst = 0.0
        for rows, columns in _tiles(len(self.sums)):
            relative = self.variances((rows, columns)) * scales[rows, None] * scales[columns]
            if rows == columns:
                np.fill_diagonal(relative, 0)
            worst = max(worst, relative.max())
        return float(np.sqrt(worst))


class Products:
    """Summarises the offsets of the coordinates from the pilot's mean, and their products."""

    def __init__(self, dim: int) -> None:
        self._dim = dim
        self._center: Array | None = None
        self._units = np.ones(dim)
        self.restart()

    def restart(self) -> None:
        """Forget the draws so far."""
        self.tails = Tails()
        self._pairs = BatchedProducts(self._dim)

    def __call__(self, chains: Array) -> Summaries:
        if self._center is None:
            self._center = chains[0, 0] + (chains - chains[0, 0]).mean(axis=(0, 1))
            self._units = binary_units(chains - self._center)
        offsets = (chains - self._center) / self._units
        self._pairs.add(offsets)
        own = Summaries.of(offsets)
        squares = np.square(offsets, out=offsets)
        self.tails.add(squares)
        # The variances only scale the tolerance.
        of_squares = (squares.mean(axis=1), own.variances**2, own.extremes**2)
        means, variances, extremes = map(np.hstack, zip(own[:3], of_squares, strict=True))
        return Summaries(means, variances, extremes, own.draws)

    def unlisted_stderr(self, means: Array) -> float:
        """The worst of the products that the summaries leave out, given the summaries' means."""
        offset, squares = np.split(means, 2)
        return self._pairs.worst_stderr(squares - offset**2)

    def moments(self, values: Array, stderrs: Array) -> tuple[tuple[Array, Array], ...]:
        """The mean with its errors, and the covariance with its errors. This uses up the sums."""
        assert self._center is not None
        offset, squares = np.split(values, 2)
        offset_stderr, squares_stderr = np.split(stderrs, 2)
        # Points that round to few doubles have the variance of that rounding too.
        spacing = np.spacing(np.abs(self._center)) / self._units * (squares > 0)
        pairs, units = self._pairs, self._units
        cov, cov_stderr = pairs.sums, pairs.squares
        for rows, columns in _tiles(self._dim):
            value = cov[rows, columns] / pairs.draws - np.outer(offset[rows], offset[columns])
            stderr = np.sqrt(pairs.variances((rows, columns)))
            if rows == columns:
                np.fill_diagonal(stderr, np.hypot(squares_stderr[rows], spacing[rows] ** 2))
            by_offsets = np.outer(np.abs(offset[rows]), offset_stderr[columns])
            by_offsets += np.outer(offset_stderr[rows], np.abs(offset[columns]))
            areas = np.outer(units[rows], units[columns])
            for matrix, tile in ((cov, value), (cov_stderr, np.hypot(stderr, by_offsets))):
                if rows == columns:
                    tile[...] = np.tril(tile) + np.tril(tile, -1).T
                matrix[rows, columns] = areas * tile
                matrix[columns, rows] = (areas * tile).T
        mean = self._center + units * offset, units * np.hypot(offset_stderr, spacing)
        return mean, (cov, cov_stderr)

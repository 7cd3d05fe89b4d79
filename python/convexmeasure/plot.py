"""Pictures of samples. This module is provisional: its names and defaults may change.

It needs matplotlib, which is imported when a picture is drawn. Every function returns a pyplot
`Figure`, to be shown with ``matplotlib.pyplot.show()`` or kept with its ``savefig``.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._results.panels import Coordinate, choose
from ._results.samples import Samples
from ._runtime.call import positive_integer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["marginals", "pairs", "traces"]

Coordinates = Hashable | Iterable[Hashable] | None

# More chains than the colour cycle has colours cannot be told apart.
MAX_CHAINS = 8
# More points than this only blacken a scatter plot.
MAX_SCATTERED = 5000
# A name may hold a dollar sign or an underscore.
_PLAIN = {"parse_math": False, "usetex": False}


def marginals(
    samples: Samples | ArrayLike, coordinates: Coordinates = None, *, bins: int = 40
) -> Figure:
    """A histogram of each coordinate.

    Parameters
    ----------
    samples
        The result of `sample`, a data frame, or an array of shape ``(n, dim)`` or
        ``(chain, draw, dim)``.
    coordinates
        Names or indices. By default the first 12 coordinates that are not fixed.
    """
    chosen, note = choose(samples, coordinates, 12)
    columns = math.ceil(math.sqrt(len(chosen)))
    figure, axes = _grid(math.ceil(len(chosen) / columns), columns, (2.8, 2.0), note)
    for panel, coordinate in zip(axes.flat, chosen, strict=False):
        _histogram(panel, coordinate, bins)
        panel.set_xlabel(coordinate.name, **_PLAIN)
    for panel in axes.flat[len(chosen) :]:
        panel.remove()
    return figure


def pairs(
    samples: Samples | ArrayLike, coordinates: Coordinates = None, *, bins: int = 30
) -> Figure:
    """A scatter plot of each pair of coordinates, with their histograms on the diagonal.

    The arguments are those of `marginals`, but by default 5 coordinates are shown.
    """
    chosen, note = choose(samples, coordinates, 5)
    figure, axes = _grid(len(chosen), len(chosen), (2.0, 2.0), note, sharex="col")
    for (row, column), panel in np.ndenumerate(axes):
        if column > row:
            panel.remove()
            continue
        if column == row:
            _histogram(panel, chosen[row], bins)
        else:
            _scatter(panel, chosen[column], chosen[row])
            panel.tick_params(labelleft=column == 0)
            panel.yaxis.offsetText.set_visible(column == 0)
        if row == len(chosen) - 1:
            panel.set_xlabel(chosen[column].name, **_PLAIN)
        if column == 0 < row:
            panel.set_ylabel(chosen[row].name, **_PLAIN)
    return figure


def traces(samples: Samples | ArrayLike, coordinates: Coordinates = None) -> Figure:
    """Each coordinate from draw to draw, a line for each of the first 8 chains.

    Chains that have mixed overlap like noise. The arguments are those of `marginals`, but by
    default 6 coordinates are shown, and an array of shape ``(n, dim)`` is one chain.
    """
    chosen, note = choose(samples, coordinates, 6)
    count, draws = chosen[0].chains.shape
    if count > MAX_CHAINS:
        note = "; ".join(filter(None, [note, f"{MAX_CHAINS} of {count} chains"]))
    figure, axes = _grid(len(chosen), 1, (8.0, 1.5), note, sharex="col")
    for panel, coordinate in zip(axes.flat, chosen, strict=True):
        marker = "." if draws == 1 else ""
        panel.plot(coordinate.chains[:MAX_CHAINS].T, linewidth=0.6, alpha=0.8, marker=marker)
        panel.set_title(coordinate.name, loc="left", fontsize="medium", **_PLAIN)
    axes[-1, 0].set_xlabel("draw")
    return figure


def _grid(
    rows: int, columns: int, inches: tuple[float, float], note: str, **keywords: Any
) -> tuple[Figure, Any]:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("convexmeasure.plot needs matplotlib: pip install matplotlib") from error
    size = (columns * inches[0] + 0.6, rows * inches[1] + 0.6)
    figure, axes = pyplot.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **keywords
    )
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.locator_params(nbins=4)
        panel.ticklabel_format(scilimits=(-3, 4))
        panel.tick_params(labelsize="small")
    if note:
        figure.suptitle(note, fontsize="medium")
    return figure, axes


def _histogram(panel: Any, coordinate: Coordinate, bins: int) -> None:
    if coordinate.is_fixed:
        panel.plot(coordinate.points[[0, 0]], [0, 1])
        panel.set_title(f"fixed at {coordinate.points[0]:.6g}", fontsize="small")
    else:
        panel.hist(coordinate.points, positive_integer(bins, "bins"), histtype="stepfilled")
    panel.set_yticks([])
    panel.spines["left"].set_visible(False)


def _scatter(panel: Any, x: Coordinate, y: Coordinate) -> None:
    every = slice(None, None, math.ceil(len(x.points) / MAX_SCATTERED))
    size = np.clip(2000 / len(x.points), 1.5, 12)
    panel.scatter(x.points[every], y.points[every], size, alpha=0.5, linewidths=0, rasterized=True)

"""Histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._results.diagnostics import varies
from .._runtime.call import positive_integer
from ._canvas import (
    PLAIN,
    finish,
    given_axes,
    new_axes,
    next_colors,
    select_for_panels,
    wrapped,
)
from ._coordinates import Coordinate, Coordinates, Drawable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A peak this many times as high as another sample's runs off the top, so that the other shows.
MAX_PEAK_RATIO = 5.0


def marginals(
    samples: Drawable, coordinates: Coordinates = None, *, bins: int = 40, ax: Any = None
) -> Figure:
    """A histogram of each coordinate, scaled as a density.

    Parameters
    ----------
    samples
        The result of `sample`, a data frame, or an array of shape ``(n, dim)`` or
        ``(chain, draw, dim)``. A dict of them is overlaid, with its keys as the legend.
    coordinates
        Names or indices. By default the first 12 that are not fixed, or as many as `ax` has axes.
    ax
        A matplotlib `Axes`, or an array with one for each coordinate. By default a new figure.
    """
    bins = positive_integer(bins, "bins")
    axes = given_axes(ax)
    chosen, labels, _, note = select_for_panels(samples, coordinates, axes, default=12)
    if axes is None:
        columns = math.ceil(math.sqrt(len(chosen)))
        inches = (2.8, 2.0) if len(chosen) > 1 else (4.2, 2.6)
        axes = new_axes(math.ceil(len(chosen) / columns), columns, inches)
        for panel in axes.flat[len(chosen) :]:
            panel.remove()
    panels = list(axes.flat[: len(chosen)])
    colors = next_colors(panels, len(chosen[0].values))
    for panel, coordinate in zip(panels, chosen, strict=True):
        histogram(panel, coordinate, bins, colors)
        panel.set_xlabel(wrapped(coordinate.name), **PLAIN)
        if ax is None:
            hide_density_axis(panel)
    return finish(panels[0], ax is None, labels, colors, note)


def histogram(panel: Any, coordinate: Coordinate, bins: int, colors: Sequence[str]) -> None:
    """Of every sample, over the same bins. A fixed value is a line."""
    low, high = coordinate.limits
    peaks, beyond = [], []
    for (points, _, is_fixed), color in zip(coordinate.values, colors, strict=True):
        if is_fixed:
            # Unlike axvline, this always brings the value into view.
            along = panel.get_xaxis_transform()
            panel.plot(points[[0, 0]], [0, 1], color=color, linewidth=2, transform=along)
            continue
        counts, _ = np.histogram((points - low) / (high - low), bins, (0, 1))
        density = counts / len(points) * bins / (high - low)
        opacity = 0.15 if len(colors) > 1 else 0.6
        edges = np.linspace(low, high, bins + 1)
        bars = panel.stairs(density, edges, fill=True, facecolor=(color, opacity))
        bars.set(edgecolor=color, linewidth=1.3)
        peaks.append(density.max())
        beyond.append(1 - counts.sum() / len(points))
    if peaks and max(peaks) > MAX_PEAK_RATIO * min(peaks):
        panel.set_ylim(0, MAX_PEAK_RATIO * min(peaks))
    if not varies(np.array([[[low], [high]]]))[0]:
        remark(panel, f"fixed at {low:.6g}")
    elif any(beyond):
        remark(panel, f"{100 * max(beyond):.2g}% beyond the axis")


def remark(panel: Any, text: str) -> None:
    """Above the panel, unless the user has put a title there."""
    if not panel.get_title():
        panel.set_title(text, fontsize="small")


def hide_density_axis(panel: Any) -> None:
    """Its numbers say little, and take room."""
    panel.set_yticks([])
    panel.spines["left"].set_visible(False)

"""Chains from draw to draw."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._results.display import shortened
from ._canvas import (
    COLORS,
    MAX_NAME_LENGTH,
    PLAIN,
    finish,
    given_axes,
    new_axes,
    next_colors,
    select_for_panels,
)
from ._coordinates import Coordinates, Drawable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More chains than there are colours cannot be told apart.
MAX_CHAINS = len(COLORS)
# A panel has fewer pixels across than this.
MAX_DRAWS = 1000


def traces(samples: Drawable, coordinates: Coordinates = None, *, ax: Any = None) -> Figure:
    """Each coordinate from draw to draw, a line for each of the first 8 chains.

    Chains that have mixed overlap like noise. The arguments are those of `marginals`, but by
    default 6 coordinates are shown, and an array of shape ``(n, dim)`` is one chain. Overlaid
    samples share the 8 lines, and each has one colour.
    """
    axes = given_axes(ax)
    chosen, labels, _, note = select_for_panels(samples, coordinates, axes, default=6)
    if axes is None:
        axes = new_axes(len(chosen), 1, (8.0, 1.5), sharex="col")
    panels = list(axes.flat[: len(chosen)])
    shapes = np.array([each.chains.shape for each in chosen[0].values])
    count, draws = shapes.max(axis=0).tolist()
    lines = min(count, MAX_CHAINS // len(shapes))
    step = math.ceil(draws / MAX_DRAWS)
    colors = next_colors(panels, len(labels) if labels else lines)
    for panel, coordinate in zip(panels, chosen, strict=True):
        for number, values in enumerate(coordinate.values):
            at = np.arange(0, values.chains.shape[1], step)
            for line, chain in enumerate(values.chains[:lines]):
                color = colors[number if labels else line]
                marker = "." if len(at) == 1 else ""
                panel.plot(at, chain[at], color=color, linewidth=0.6, alpha=0.7, marker=marker)
        name = shortened(coordinate.name, MAX_NAME_LENGTH)
        panel.set_title(name, loc="left", fontsize="medium", **PLAIN)
    panels[-1].set_xlabel("draw")
    if ax is None:
        panels[-1].ticklabel_format(axis="x", style="plain")
    chains = f"{lines} of {count} chains" if count > lines else ""
    thinning = f"1 draw in {step}" if step > 1 else ""
    return finish(panels[0], ax is None, labels, colors, note, chains, thinning)

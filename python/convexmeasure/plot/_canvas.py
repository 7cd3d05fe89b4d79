"""The figure and its panels, with their colours, names and legend."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from .._inputs.frames import optional_library
from .._inputs.labels import Labels
from .._results.display import shortened
from ._coordinates import Selection, select

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
# A name may hold a dollar sign or an underscore.
PLAIN = {"parse_math": False, "usetex": False}
# A longer line would squeeze its panel, or run into the next.
LINE_LENGTH = 22
MAX_NAME_LENGTH = 60
LEGEND_CHARACTERS_PER_INCH = 12
# The points keep this much of a panel, however long its legend is.
MIN_HEIGHT_SHARE = 0.25

# How many samples each panel holds, so that a later call goes on to the next colours.
_colors_used: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


def given_axes(ax: Any) -> Any:
    """The user's axes as an array, or None."""
    if ax is None:
        return None
    kind = optional_library("matplotlib.axes", "convexmeasure.plot").Axes
    axes = np.asarray(ax, dtype=object)
    if not axes.size or not all(isinstance(panel, kind) for panel in axes.flat):
        raise TypeError(f"ax must be a matplotlib Axes or an array of them, not {ax!r}")
    return axes


def select_for_panels(samples: Any, wanted: Any, axes: Any, default: int) -> Selection:
    """The coordinates of a picture with a panel for each. The user's axes must be enough."""
    selection = select(samples, wanted, default if axes is None else axes.size)
    count = len(selection.coordinates)
    if axes is not None and axes.size < count:
        raise ValueError(f"{count} coordinates need as many axes, but ax has {axes.size}")
    check_colors(selection.labels)
    return selection


def check_colors(labels: Labels | None) -> None:
    """Refuse more samples than there are colours."""
    if labels and len(labels) > len(COLORS):
        raise ValueError(
            f"at most {len(COLORS)} can be told apart in one picture, not {len(labels)}"
        )


def new_axes(rows: int, columns: int, inches: tuple[float, float], **keywords: Any) -> Any:
    """The panels, each of that size, of a new figure."""
    pyplot = optional_library("matplotlib.pyplot", "convexmeasure.plot")
    size = (columns * inches[0] + 0.6, rows * inches[1] + 0.6)
    _, axes = pyplot.subplots(
        rows, columns, figsize=size, squeeze=False, layout="constrained", **keywords
    )
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
        panel.locator_params(nbins=4)
        panel.ticklabel_format(scilimits=(-3, 4))
        panel.tick_params(labelsize="small")
    return axes


def next_colors(panels: Sequence[Any], count: int) -> list[str]:
    """A colour for each of that many samples, which none of the panels has yet."""
    first = max(_colors_used.get(panel, 0) for panel in panels)
    _colors_used.update(dict.fromkeys(panels, first + count))
    return [COLORS[(first + offset) % len(COLORS)] for offset in range(count)]


def wrapped(name: str) -> str:
    """In short lines, which end at a space or an underscore where they can."""
    lines = [""]
    for word in re.findall(r"[^\s_-]*[\s_-]?", shortened(name, MAX_NAME_LENGTH)):
        for part in textwrap.wrap(word, LINE_LENGTH, drop_whitespace=False):
            if len(lines[-1] + part.rstrip()) > LINE_LENGTH:
                lines.append("")
            lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)


def finish(
    panel: Any, is_own: bool, labels: Labels | None, colors: Sequence[str], *notes: str
) -> Figure:
    """Our own figure gets the notes and the legend. On the user's, that panel gets the legend."""
    figure: Figure = panel.get_figure(root=True)
    if is_own and (note := "; ".join(filter(None, notes))):
        figure.suptitle(note, fontsize="medium", wrap=True)
    if labels is None:
        return figure
    from matplotlib.patches import Patch

    handles = [Patch(color=color) for color in colors]
    texts = [shortened(str(label), MAX_NAME_LENGTH) for label in labels]
    # Matplotlib may drop a label that starts with an underscore, so the texts are set afterwards.
    if is_own:
        width = LEGEND_CHARACTERS_PER_INCH * figure.get_figwidth()
        columns = max(1, int(width // (max(map(len, texts)) + 7)))
        where: dict[str, Any] = {"loc": "outside lower center", "ncols": columns}
        legend = figure.legend(handles, [""] * len(texts), frameon=False, **where)
    else:
        if earlier := panel.get_legend():
            handles = [*earlier.legend_handles, *handles]
            texts = [*(text.get_text() for text in earlier.get_texts()), *texts]
        legend = panel.legend(handles, [""] * len(texts), fontsize="small")
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, **PLAIN)
    return figure


def make_room_for_legend(panel: Any) -> None:
    """Raises the top of the view, since a body's points may fill every corner of it."""
    legend = panel.get_legend()
    if legend is None or not panel.get_autoscaley_on():
        return
    legend.set_loc("upper right")
    bottom, _ = panel.get_ylim()
    free = legend.get_window_extent().transformed(panel.transAxes.inverted()).y0
    to_data = panel.transAxes + panel.transData.inverted()
    _, top = to_data.transform((0, 1 / max(free, MIN_HEIGHT_SHARE)))
    panel.set_ylim(bottom, top, auto=None)

"""The surface that every plot is drawn on, in points from the top left corner.

Plots measure their text and place everything themselves, on one matplotlib axes. That needs no layout
pass and no tick objects, which are where matplotlib spends its time, and reads nothing from `rcParams`.
"""

from collections.abc import Iterable, Sequence
from math import ceil, cos, radians, sin
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import ArrayLike

from crossnma_nb.plots.export import Label, Plot
from crossnma_nb.plots.text import families_for, font, width, wrap
from crossnma_nb.plots.theme import INK, LEADING, MAX_HEIGHT, MUTED, SMALL, TEXT, WHITE, WIDTH

Align = Literal["left", "center", "right"]
_LEGIBLE_ZOOM = 0.75
_MOST_PAGES = 16  # a taller picture is more than browsers show


class Key(NamedTuple):
    """An entry of a legend. `shape` is "line", "dashed", "band" or a matplotlib marker."""

    label: str
    colour: str
    shape: str = "line"


class Canvas:
    """Collects marks in drawing order; `figure` then shrinks them to one page, if they stay legible."""

    def __init__(self, across: float = WIDTH) -> None:
        self.width = across
        self._marks: list[Any] = []

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        align: Align = "left",
        *,
        size: float = TEXT,
        colour: str = INK,
        bold: bool = False,
        angle: float = 0,
    ) -> None:
        """Write a line, or the lines that `wrap` gave, vertically centred on `y`."""
        block = [lines] if isinstance(lines, str) else lines
        for position, line in enumerate(block):
            if not line:
                continue
            drop = size * (0.35 + LEADING * (position - (len(block) - 1) / 2))
            label = Label(
                x + drop * sin(radians(angle)),
                y + drop * cos(radians(angle)),
                line,
                color=colour,
                horizontalalignment=align,
                fontproperties=font(size, bold, families_for(line)),
                rotation=angle,
                rotation_mode="anchor",
                usetex=False,
                parse_math=False,
            )
            self._marks.append(label)

    def lines(
        self, paths: Iterable[ArrayLike], colour: str, weight: float = 0.6, *, dashed: bool = False, alpha: float = 1
    ) -> None:
        """Stroke any number of paths, each a sequence of (x, y), as one artist."""
        style = (0, (max(3.5 / weight, 1.5), max(2 / weight, 0.8))) if dashed else "solid"
        self._patch(paths, fill=False, edgecolor=colour, linewidth=weight, linestyle=style, alpha=alpha)

    def fill(self, polygons: Iterable[ArrayLike], colour: str, alpha: float = 1) -> None:
        """Fill any number of polygons as one artist."""
        self._patch(polygons, facecolor=colour, edgecolor="none", linewidth=0, alpha=alpha)

    def _patch(self, paths: Iterable[ArrayLike], **style: Any) -> None:
        if parts := [part for path in paths if len(part := np.asarray(path, float))]:
            points = np.concatenate(parts).round(2)
            codes = np.full(len(points), Path.LINETO)
            codes[np.cumsum([0, *map(len, parts[:-1])])] = Path.MOVETO
            self._marks.append(PathPatch(Path(points, codes), joinstyle="round", snap=False, **style))

    def tiles(self, boxes: ArrayLike, colours: Any) -> None:
        """Fill boxes that each have their own colour, with one artist for each colour."""
        shades, which = np.unique(colours, axis=0, return_inverse=True)
        corners = np.asarray(boxes)
        for position, shade in enumerate(shades):
            self.fill(corners[which.ravel() == position], to_hex(shade), shade[3])

    def dots(
        self, x: ArrayLike, y: ArrayLike, colour: str, size: ArrayLike = 4.5, shape: str = "o", alpha: float = 1
    ) -> None:
        """Draw markers, with one artist for each diameter, the largest underneath."""
        x, y, size = np.broadcast_arrays(np.atleast_1d(x), y, (2 * np.asarray(size)).round() / 2)
        for diameter in np.unique(size)[::-1]:
            chosen = size == diameter
            style: dict[str, Any] = {"mfc": colour, "mec": WHITE, "mew": 0.35, "ms": diameter, "alpha": alpha}
            self._marks.append(
                Line2D(x[chosen].round(2), y[chosen].round(2), ls="none", marker=shape, snap=False, **style)
            )

    def legend(self, keys: Iterable[Key], top: float, left: float = 2) -> float:
        """Flow a legend across the canvas, and return where it ends."""
        x, y, bottom = left, top + 6, top
        for key in keys:
            label = wrap(key.label, self.width - left - 22, SMALL, lines=1)
            length = 18 + width(label[0], SMALL)
            if x > left and x + length > self.width:
                x, y = left, y + 11
            if key.shape == "band":
                self.fill([box(x, y - 3.5, x + 14, y + 3.5)], key.colour)
            elif key.shape in ("line", "dashed"):
                self.lines([[(x, y), (x + 14, y)]], key.colour, 1.5, dashed=key.shape == "dashed")
            else:
                self.dots(x + 9, y, key.colour, 5.5, key.shape)
            self.text(x + 18, y, label, size=SMALL)
            x, bottom = x + length + 12, y + 6
        return bottom

    def note(self, text: str, top: float, *, size: float = SMALL, colour: str = MUTED) -> float:
        """Write a paragraph across the canvas, and return where it ends."""
        lines = wrap(text, 0.94 * self.width, size, lines=6)  # hinted type in a PNG runs a little wider
        height = LEADING * size * len(lines) + 3
        self.text(2, top + height / 2, lines, size=size, colour=colour)
        return top + height

    def figure(self, bottom: float) -> Figure:
        """The finished figure, which ends just below `bottom`."""
        height = bottom + 3
        zoom = min(1.0, WIDTH / self.width, MAX_HEIGHT / height)
        if zoom < _LEGIBLE_ZOOM:  # better larger than a page than unreadable
            zoom = min(1.0, _MOST_PAGES * MAX_HEIGHT / height)
        inches = (zoom * self.width / 72, zoom * height / 72)
        figure = Plot(figsize=inches, dpi=150, facecolor=WHITE, frameon=True)
        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, self.width), ylim=(height, 0))
        axes.set_axis_off()
        for mark in self._marks:
            if zoom < 1:
                _shrink(mark, zoom)
            mark.set_zorder(1)
            mark.set_clip_on(False)
            axes.add_artist(mark)
        return figure


def _shrink(mark: Any, zoom: float) -> None:
    if isinstance(mark, Label):
        mark.set_fontsize(max(1.0, zoom * float(mark.get_fontsize())))
    elif isinstance(mark, Line2D):
        mark.set_markersize(zoom * mark.get_markersize())
    else:
        mark.set_linewidth(zoom * mark.get_linewidth())


def box(left: float, top: float, right: float, bottom: float) -> list[tuple[float, float]]:
    """The corners of a rectangle."""
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def even_pages(items: int, most: int) -> list[slice]:
    """The fewest pages of at most `most` items, about equally full."""
    pages = max(1, ceil(items / max(1, most)))
    return [slice(ceil(items * page / pages), ceil(items * (page + 1) / pages)) for page in range(pages)]

"""A pair of axes on a canvas, and grids of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossnma_nb.plots.canvas import Canvas
from crossnma_nb.plots.scale import Scale
from crossnma_nb.plots.text import widest, width, wrap
from crossnma_nb.plots.theme import GRID, LEADING, MAX_HEIGHT, MUTED, SMALL, TEXT

UNIT = Scale(0, 1)


@dataclass(frozen=True)
class Facet:
    """A rectangle of the canvas that takes values in the data's units."""

    canvas: Canvas
    left: float
    top: float
    right: float
    bottom: float
    x: Scale
    y: Scale = UNIT

    def across(self, values: ArrayLike) -> NDArray[np.float64]:
        return self.left + (self.right - self.left) * self.x.share(values)

    def down(self, values: ArrayLike) -> NDArray[np.float64]:
        return self.bottom - (self.bottom - self.top) * self.y.share(values)

    def points(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        return np.column_stack(np.broadcast_arrays(self.across(x), self.down(y)))

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, weight: float = 1.2, dashed: bool = False) -> None:
        self.canvas.lines([self.points(x, y)], colour, weight, dashed=dashed)

    def band(self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, colour: str, alpha: float = 0.2) -> None:
        outline = np.vstack([self.points(x, lower), self.points(x, upper)[::-1]])
        self.canvas.fill([outline[np.isfinite(outline).all(axis=1)]], colour, alpha)

    def vertical(self, x: float, colour: str = MUTED, dashed: bool = False) -> None:
        self.line(x, [self.y.low, self.y.high], colour, 0.7, dashed)

    def horizontal(self, y: float, colour: str = MUTED, dashed: bool = False) -> None:
        self.line([self.x.low, self.x.high], y, colour, 0.7, dashed)

    def x_axis(self, title: str = "", *, labelled: bool = True, grid: bool = False) -> float:
        """Draw the axis under the panel, and return where it ends."""
        ticks, y = self.x.ticks(self.right - self.left), self.bottom
        places = self.across(list(ticks))
        if grid:
            self.canvas.lines([[(x, self.top), (x, y)] for x in places], GRID, 0.5)
        marks = [[(x, y), (x, y + 2.5)] for x in places]
        self.canvas.lines([[(self.left, y), (self.right, y)], *marks], MUTED)
        for x, label in zip(places, ticks.values(), strict=True) if labelled else ():
            half = width(label, SMALL) / 2 + 0.5
            self.canvas.text(min(max(x, half), self.canvas.width - half), y + 8, label, "center", size=SMALL)
        return self.x_title(title, y + 13)

    def x_title(self, title: str, top: float) -> float:
        """Centre a title under the panel, and return where it ends."""
        if not title:
            return top
        middle = (self.left + self.right) / 2
        lines = wrap(title, 2 * min(middle, self.canvas.width - middle) - 4)
        height = LEADING * TEXT * len(lines) + 4
        self.canvas.text(middle, top + height / 2, lines, "center")
        return top + height

    def y_axis(self, *, labelled: bool = True) -> None:
        """Draw grid lines, and their values to the left."""
        ticks = self.y.ticks(self.bottom - self.top, upright=True)
        places = self.down(list(ticks))
        self.canvas.lines([[(self.left, y), (self.right, y)] for y in places], GRID, 0.5)
        for y, label in zip(places, ticks.values(), strict=True) if labelled else ():
            self.canvas.text(self.left - 4, y, label, "right", size=SMALL)


def _y_title(canvas: Canvas, title: str, y: Scale, top: float, height: float, panel_height: float) -> float:
    """Write the title of a vertical axis, and return where the panels can start."""
    lines = wrap(title, height, lines=2)
    room = LEADING * TEXT * len(lines) + 4
    canvas.text(room / 2, top + height / 2, lines, "center", angle=90)
    return room + 6 + widest([list(y.ticks(panel_height, upright=True).values())], SMALL)


def single(x: Scale, y: Scale, x_title: str, y_title: str, height: float = 230) -> tuple[Facet, float]:
    """A new canvas with one panel and its axes, and where they end."""
    canvas = Canvas()
    facet = Facet(canvas, _y_title(canvas, y_title, y, 8, height, height), 8, canvas.width - 10, 8 + height, x, y)
    facet.y_axis()
    return facet, facet.x_axis(x_title)


def multiples(
    titles: Sequence[object],
    x: Scale | Sequence[Scale],
    y: Scale | None,
    x_title: str = "",
    y_title: str = "",
    beneath: float = 0,
) -> tuple[list[Facet], float]:
    """A new canvas with a titled panel for each name, and where they end.

    The panels share `y`, or have no vertical axis. They share `x` unless it holds a scale for each.
    `beneath` leaves further room under each panel.
    """
    count = len(titles)
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4 if count <= 24 else 5
    canvas = Canvas()
    each_labelled = not isinstance(x, Scale) or count > 45  # beyond a page, the last row's labels are out of sight
    rows, size = ceil(count / columns), TEXT if columns < 4 else SMALL
    names = [
        wrap(title, (canvas.width - 55) / columns - 12, size, lines=3 if count <= 24 else 2, bold=True)
        for title in titles
    ]
    heading = LEADING * size * max(map(len, names)) + 7
    foot = beneath + (15 if each_labelled else 6)
    height = max(30, min(0.5 * canvas.width / columns, 190, (MAX_HEIGHT - 50) / rows - heading - foot))
    step = heading + height + foot
    left = _y_title(canvas, y_title, y, 0, rows * step, height) if y else 6
    pitch = (canvas.width - left + 6) / columns
    facets = []
    for position, name in enumerate(names):
        row, column = divmod(position, columns)
        start, top = left + column * pitch, row * step + heading
        scale = x if isinstance(x, Scale) else x[position]
        facet = Facet(canvas, start, top, start + pitch - 12, top + height, scale, y or UNIT)
        canvas.text(start, top - 4 - LEADING * size * len(name) / 2, name, size=size, bold=True)
        if y:
            facet.y_axis(labelled=column == 0)
        facet.x_axis(labelled=each_labelled or position + columns >= count)
        facets.append(facet)
    whole = Facet(canvas, left, 0, canvas.width - 6, facets[-1].bottom, UNIT)
    return facets, whole.x_title(x_title, whole.bottom + 13 + beneath)

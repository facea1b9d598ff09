"""Named rows down the left of a canvas, which several plots share."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from crossnma_nb.errors import InputError
from crossnma_nb.plots.canvas import Canvas, box
from crossnma_nb.plots.text import widest, wrap
from crossnma_nb.plots.theme import LEADING, MAX_HEIGHT, SMALL, STRIPE, TEXT


class RowNames:
    """Wrapped names, with the size of type and the row heights that suit them."""

    def __init__(self, names: Iterable[object], least: float = 13, room: float = 165) -> None:
        given = list(names)
        require_rows(given)
        self.size = TEXT if len(given) <= 25 else SMALL
        self.names = [wrap(name, room, self.size, lines=3 if len(given) <= 15 else 2) for name in given]
        self.width = widest(self.names, self.size) + 10
        self.heights = np.array([max(least, LEADING * self.size * len(name) + 2) for name in self.names])

    def draw(self, canvas: Canvas, top: float, striped: bool = True) -> NDArray[np.float64]:
        """Write the names, and return the edges of their rows."""
        edges = top + np.concatenate([[0], self.heights.cumsum()])
        if striped:
            canvas.fill([box(0, edges[n], canvas.width, edges[n + 1]) for n in range(0, len(edges) - 1, 2)], STRIPE)
        for name, y in zip(self.names, middles(edges), strict=True):
            canvas.text(3, y, name, size=self.size)
        return edges


def middles(edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The points halfway between successive edges."""
    return (edges[:-1] + edges[1:]) / 2


def split_rows(heights: Sequence[float], room: float, keep_together: Sequence[object] = ()) -> list[slice]:
    """Pages of about equal height. A page breaks where `keep_together` changes, if it can."""
    total = float(np.sum(heights))
    target = total / np.ceil(total / room)
    pages, start, used, last_change = [], 0, 0.0, 0
    for row, height in enumerate(heights):
        if not keep_together or keep_together[row] != keep_together[row - 1]:
            last_change = row
        if row > start and (used + height > room or (used >= target and last_change == row)):
            end = last_change if last_change > (start + row) / 2 else row
            pages.append(slice(start, end))
            start, used = end, float(np.sum(heights[end:row]))
        used += height
    return [*pages, slice(start, len(heights))]


def row_pages(names: Iterable[object]) -> list[slice]:
    """Pages of `RowNames` at full size."""
    # A short page has larger type, so allow for that where names are long.
    heights = RowNames(names).heights
    return split_rows(list(np.where(heights > 13, 22, 13)), MAX_HEIGHT - 70)


def require_rows(rows: Iterable[object]) -> None:
    """Refuse to draw an empty figure."""
    if not list(rows):
        raise InputError("There is nothing to plot: the table has no rows.")

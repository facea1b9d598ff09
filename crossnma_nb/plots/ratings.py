"""A grid of judgements, as words on their colours."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, box
from crossnma_nb.plots.rows import RowNames, middles, row_pages
from crossnma_nb.plots.text import wrap
from crossnma_nb.plots.theme import INK, MUTED, SMALL

_HEADING = 22
_FILLS = {
    theme.GREEN: ("no concerns", "low risk"),
    theme.YELLOW: ("some concerns",),
    theme.VERMILION: ("major concerns", "high risk"),
    theme.GRID: ("not assessable",),
}
_COLOURS = {word: colour for colour, words in _FILLS.items() for word in words}


def ratings(table: pd.DataFrame) -> Figure:
    """Draw CINeMA's judgements, from a table of comparisons by domains."""
    rows, canvas = RowNames(table.index, room=135), Canvas()
    edges, pitch = rows.draw(canvas, _HEADING, striped=False), (canvas.width - rows.width) / table.shape[1]
    colours = table.map(_COLOURS.__getitem__).to_numpy()
    lefts = rows.width + pitch * np.arange(table.shape[1])
    for colour in _FILLS:  # first, so that they do not dim the words
        cells = np.argwhere(colours == colour)
        boxes = [box(lefts[x] + 0.5, edges[y] + 0.5, lefts[x] + pitch - 0.5, edges[y + 1] - 0.5) for y, x in cells]
        canvas.fill(boxes, colour, 0.5)
    for left, (domain, words) in zip(lefts, table.items(), strict=True):
        heading = wrap(domain, pitch - 2, SMALL, lines=2, bold=True)
        canvas.text(left + pitch / 2, _HEADING / 2, heading, "center", size=SMALL, bold=True)
        for word, y in zip(words, middles(edges), strict=True):
            colour = MUTED if _COLOURS[word] == theme.GRID else INK
            canvas.text(left + pitch / 2, y, word, "center", size=6.5, colour=colour)
    return canvas.figure(
        canvas.note("These are suggestions from fixed rules, for the authors to judge.", edges[-1] + 3)
    )


def ratings_pages(table: pd.DataFrame) -> list[Figure]:
    """Draw `ratings` at full size, on as many pages as it needs."""
    return [ratings(table.iloc[page]) for page in row_pages(table.index)]

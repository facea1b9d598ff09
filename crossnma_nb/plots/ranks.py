"""Rank probabilities, and rankings on several outcomes."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from crossnma_nb.formatting import percent
from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, box
from crossnma_nb.plots.facets import multiples, single
from crossnma_nb.plots.rows import RowNames, middles, require_rows
from crossnma_nb.plots.scale import Scale
from crossnma_nb.plots.scatter import label_points
from crossnma_nb.plots.text import wrap
from crossnma_nb.plots.theme import BLUE, LEADING, SMALL

_RANK = "Rank (1 is best)"
_SHADES = LinearSegmentedColormap.from_list("sucra", ["#fafafa", "#5aa5d6"])
_MOST_NAMED_POINTS = 20


def rankogram(probabilities: pd.DataFrame) -> Figure:
    """Draw each treatment's probability of each rank, from a table of treatments by ranks 1 to K."""
    require_rows(probabilities.index)
    values = probabilities.to_numpy(float)
    ranks = np.arange(1, values.shape[1] + 1)
    x, y = Scale(0.5, len(ranks) + 0.5, whole=True), Scale(0, np.ceil(5 * values.max()) / 5, percent=True)
    facets, bottom = multiples(list(probabilities.index), x, y, _RANK, "Probability")
    for facet, row in zip(facets, values, strict=True):
        bars = zip(facet.across(ranks - 0.42), facet.down(row), facet.across(ranks + 0.42), strict=True)
        facet.canvas.fill([box(a, top, b, facet.bottom) for a, top, b in bars if top < facet.bottom - 0.02], BLUE)
    return facets[0].canvas.figure(bottom)


def sucra(probabilities: pd.DataFrame) -> Figure:
    """Draw cumulative rank curves, highest SUCRA first, from a table of treatments by ranks 1 to K."""
    require_rows(probabilities.index)
    cumulative = probabilities.to_numpy(float).cumsum(axis=1)
    ranks = np.arange(1, cumulative.shape[1] + 1)
    areas = cumulative[:, :-1].mean(axis=1)
    order = np.argsort(-areas, kind="stable")
    x, y = Scale(1, len(ranks), whole=True), Scale(0, 1, percent=True)
    facets, bottom = multiples(list(probabilities.index[order]), x, y, _RANK, "Probability of this rank or better")
    for facet, curve, area in zip(facets, cumulative[order], areas[order], strict=True):
        # Steps, because the area under them is exactly the SUCRA.
        steps, heights = ranks.repeat(2)[1:], curve.repeat(2)[:-1]
        facet.band(steps, 0, heights, BLUE)
        facet.line(steps, heights, BLUE, 1)
        if area > 0.5:
            facet.canvas.text(facet.right - 3, facet.bottom - 6, f"SUCRA {percent(area)}", "right", size=SMALL)
        else:
            facet.canvas.text(facet.left + 3, facet.top + 6, f"SUCRA {percent(area)}", size=SMALL)
    return facets[0].canvas.figure(bottom)


def outcomes(table: pd.DataFrame) -> Figure:
    """Draw SUCRA values from 0 to 1, given as treatments by outcomes.

    Two outcomes give a scatter plot, if every treatment has both and there is room to name them all.
    Anything else gives a heat table.
    """
    require_rows(table.index)
    if table.shape[1] == 2 and len(table) <= _MOST_NAMED_POINTS and table.notna().all(axis=None):
        scale = Scale(-0.04, 1.04, percent=True)
        facet, bottom = single(scale, scale, f"SUCRA: {table.columns[0]}", f"SUCRA: {table.columns[1]}", 320)
        places = facet.points(table.iloc[:, 0], table.iloc[:, 1])
        facet.canvas.dots(places[:, 0], places[:, 1], BLUE, size=6)
        if not label_points(facet, places, dict(enumerate(table.index))):
            return facet.canvas.figure(facet.canvas.note("The upper right is better on both outcomes.", bottom))
    return _heat_table(table)


def _heat_table(table: pd.DataFrame) -> Figure:
    rows = RowNames(table.index)
    canvas = Canvas(max(theme.WIDTH, rows.width + 36 * table.shape[1]))
    pitch = min(160, (canvas.width - rows.width) / table.shape[1])
    headings = [wrap(name, pitch - 4, SMALL, lines=4, bold=True) for name in table.columns]
    top = LEADING * SMALL * max(map(len, headings)) + 6
    edges = rows.draw(canvas, top, striped=False)
    for column, heading in enumerate(headings):
        left, values = rows.width + column * pitch, table.iloc[:, column].to_numpy(float)
        canvas.text(left + pitch / 2, top / 2, heading, "center", size=SMALL, bold=True)
        boxes = [box(left + 0.4, edges[n] + 0.4, left + pitch - 0.4, edges[n + 1] - 0.4) for n in range(len(values))]
        canvas.tiles(boxes, _SHADES(values))
        for y, value in zip(middles(edges), values, strict=True):
            canvas.text(left + pitch / 2, y, percent(value), "center", size=rows.size)
    return canvas.figure(canvas.note("SUCRA for each outcome: higher and darker is better.", edges[-1] + 3))

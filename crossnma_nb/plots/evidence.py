"""Plots with a row for each comparison: its studies' covariates, and their contributions."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, Key, box, even_pages
from crossnma_nb.plots.facets import Facet
from crossnma_nb.plots.rows import RowNames, middles, row_pages
from crossnma_nb.plots.scale import Scale
from crossnma_nb.plots.text import wrap
from crossnma_nb.plots.theme import WIDTH

_RISKS = {
    "low": Key("Low risk of bias", theme.BLUE, "band"),
    "unclear": Key("Unclear", theme.YELLOW, "band"),
    "high": Key("High", theme.VERMILION, "band"),
    "": Key("Not rated", theme.RULE, "band"),
}
_MOST_COVARIATES = 3


def contributions(table: pd.DataFrame, risk: pd.Series) -> Figure:
    """Draw each study's share of each estimate as stacked bars, coloured by risk of bias.

    Parameters
    ----------
    table
        Comparisons by studies; each row sums to 1.
    risk
        Indexed by study: "low", "unclear", "high", or "" where it was not rated.
    """
    rows, canvas = RowNames(table.index, room=200), Canvas()
    edges = rows.draw(canvas, 2, striped=False)
    facet = Facet(canvas, rows.width, 2, WIDTH - 12, edges[-1] + 2, Scale(0, 1, percent=True))
    ratings = risk.reindex(table.columns).astype(object)
    ratings = ratings.where(ratings.isin(list(_RISKS)), "").to_numpy()
    starts, keys, joins = np.zeros(len(table)), [], []
    for rating, key in _RISKS.items():
        shares = -np.sort(-np.nan_to_num(table.to_numpy(float)[:, ratings == rating]), axis=1)
        if not shares.size:
            continue
        ends, bars = starts[:, None] + shares.cumsum(axis=1), []
        for y, start, own, places in zip(middles(edges), facet.across(starts), shares, facet.across(ends), strict=True):
            bars.append(box(start, y - 4.8, places[-1], y + 4.8))
            joins += [[(x, y - 4.8), (x, y + 4.8)] for x in places[own > 0.006]]  # finer would hide the colour
        canvas.fill(bars, key.colour)
        starts = ends[:, -1]
        keys.append(key)
    canvas.lines(joins, theme.WHITE, 0.5)
    return canvas.figure(canvas.legend(keys, facet.x_axis("Contribution of each study to the estimate")))


def contributions_pages(table: pd.DataFrame, risk: pd.Series) -> list[Figure]:
    """Draw `contributions` at full size, on as many pages as it needs."""
    return [contributions(table.iloc[page], risk) for page in row_pages(table.index)]


def covariates(table: pd.DataFrame) -> Figure:
    """Draw study means by comparison, to judge transitivity.

    `table` has columns covariate, comparison, study, mean and n. A bubble's area follows n.
    """
    return _covariates(table, list(table["comparison"].unique()), list(table["covariate"].unique()))


def covariates_pages(table: pd.DataFrame) -> list[Figure]:
    """Draw `covariates` at full size, on as many pages as it needs, with the same axes."""
    comparisons, names = list(table["comparison"].unique()), list(table["covariate"].unique())
    return [
        _covariates(table, comparisons[rows], names[columns])
        for columns in even_pages(len(names), _MOST_COVARIATES)
        for rows in row_pages(pd.Index(comparisons))
    ]


def _covariates(table: pd.DataFrame, comparisons: list[str], names: list[str]) -> Figure:
    rows = RowNames(comparisons)
    canvas = Canvas(max(WIDTH, rows.width + 80 * len(names)))
    edges = rows.draw(canvas, 2)
    pitch, places = (canvas.width - rows.width) / len(names), pd.Series(middles(edges), comparisons)
    bottom = 0.0
    for position, name in enumerate(names):
        own, left = table[table["covariate"] == name], rows.width + position * pitch
        facet = Facet(canvas, left + 4, 2, left + pitch - 10, edges[-1] + 2, Scale.covering(own["mean"], margin=0.08))
        end = facet.x_axis(grid=True)
        title = wrap(name, pitch - 8)
        canvas.text((facet.left + facet.right) / 2, end + 2 + 5 * len(title), title, "center")
        bottom = max(bottom, end + 4 + 10 * len(title))
        own = own[own["comparison"].isin(comparisons)]
        sizes = np.maximum(3.5, 11 * np.sqrt(np.nan_to_num(own["n"].to_numpy(float) / table["n"].astype(float).max())))
        canvas.dots(facet.across(own["mean"]), places[own["comparison"]], theme.BLUE, sizes, alpha=0.65)
    return canvas.figure(canvas.note("Each bubble is a study's mean; its area follows the study's size.", bottom))

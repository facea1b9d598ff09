"""Small multiples of curves with uncertainty bands."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Key, even_pages
from crossnma_nb.plots.facets import Facet, multiples
from crossnma_nb.plots.rows import require_rows
from crossnma_nb.plots.scale import Scale
from crossnma_nb.plots.text import wrap
from crossnma_nb.plots.theme import BLUE, MUTED, ORANGE, VERMILION


def curves(
    table: pd.DataFrame,
    *,
    x_label: str,
    y_label: str,
    log: bool,
    null: float | None,
    points: pd.DataFrame | None = None,
    marks: pd.DataFrame | None = None,
) -> Figure:
    """Draw an effect and its interval against a continuous quantity, in panels that share their axes.

    Parameters
    ----------
    table
        Columns panel, x, lower, median and upper.
    x_label, y_label
        The titles of the axes.
    log, null
        Whether the vertical axis is logarithmic, and its value for no effect.
    points
        Studies, drawn as bubbles: columns panel, x, y and size, which sets the area.
    marks
        Where a conclusion changes: columns panel and x.
    """
    require_rows(table.index)
    points = pd.DataFrame(columns=["panel", "x", "y", "size"]) if points is None else points
    marks = pd.DataFrame(columns=["panel", "x"]) if marks is None else marks
    x = Scale.covering(table["x"], points["x"], marks["x"], margin=0.04)
    y = Scale.covering(table[["lower", "median", "upper"]], points["y"], null, log=log)
    groups = dict(list(table.groupby("panel", sort=False)))
    facets, bottom = multiples(list(groups), x, y, x_label, y_label)
    largest = 13 if len(groups) <= 9 else 8
    for facet, (name, rows) in zip(facets, groups.items(), strict=True):
        along, lower, median, upper = rows.sort_values("x")[["x", "lower", "median", "upper"]].to_numpy(float).T
        facet.band(along, lower, upper, BLUE)
        if null is not None:
            facet.horizontal(null)
        if len(own := points[points["panel"] == name]):
            areas = np.nan_to_num(own["size"].to_numpy(float) / points["size"].max())
            sizes = np.maximum(3, largest * np.sqrt(areas))
            facet.canvas.dots(facet.across(own["x"]), facet.down(own["y"]), ORANGE, sizes, alpha=0.75)
        facet.line(along, median, BLUE)
        for mark in marks["x"][marks["panel"] == name]:
            facet.vertical(mark, VERMILION, dashed=True)
    keys = [Key("Median", BLUE), Key("Interval", theme.PALE_BLUE, "band")]
    keys += [Key("Study", ORANGE, "o")] * bool(len(points))
    keys += [Key("The conclusion changes", VERMILION, "dashed")] * bool(len(marks))
    return facets[0].canvas.figure(facets[0].canvas.legend(keys, bottom))


def survival(observed: pd.DataFrame, fitted: pd.DataFrame) -> Figure:
    """Draw observed survival as dots on the fitted curves, in a panel for each study.

    Both tables have columns study, treatment, time and survival; `fitted` also has lower and upper.
    """
    both = pd.concat([observed, fitted], ignore_index=True)
    require_rows(both.index)
    studies = dict(list(both.groupby("study", sort=False)))
    times = [Scale(0, rows["time"].max() or 1) for rows in studies.values()]
    treatments = list(both["treatment"].unique())
    shared = len({theme.colour(n) for n in range(len(treatments))}) == len(treatments)
    beneath = 0 if shared else 4 + 8 * both.groupby("study")["treatment"].nunique().max()
    facets, bottom = multiples(list(studies), times, Scale(0, 1, percent=True), "Time", "Survival", beneath)
    for facet, rows in zip(facets, studies.values(), strict=True):
        arms = rows.sort_values("time", kind="stable").groupby("treatment", sort=False)
        for position, (name, arm) in enumerate(arms):
            colour = theme.colour(treatments.index(name) if shared else position)
            _arm(facet, arm[arm.index < len(observed)], arm[arm.index >= len(observed)], colour)
            if not shared:  # too few colours for one legend, so each panel names its arms
                y = facet.bottom + 17 + 8 * position
                facet.canvas.lines([[(facet.left, y), (facet.left + 6, y)]], colour, 1.5)
                facet.canvas.text(facet.left + 8, y, wrap(name, facet.right - facet.left - 4, 6.5, lines=1), size=6.5)
    keys = [Key(str(name), theme.colour(n)) for n, name in enumerate(treatments) if shared]
    keys += [Key("Kaplan-Meier", MUTED, "o"), Key("Fitted, with its interval", MUTED)]
    return facets[0].canvas.figure(facets[0].canvas.legend(keys, bottom))


def survival_pages(observed: pd.DataFrame, fitted: pd.DataFrame) -> list[Figure]:
    """Draw `survival` with at most twenty studies on a page."""
    studies = pd.concat([observed["study"], fitted["study"]]).unique()
    return [
        survival(*(table[table["study"].isin(studies[page])] for table in (observed, fitted)))
        for page in even_pages(len(studies), 20)
    ]


def _arm(facet: Facet, observed: pd.DataFrame, fitted: pd.DataFrame, colour: str) -> None:
    if len(fitted):
        facet.band(fitted["time"], fitted["lower"], fitted["upper"], colour, 0.15)
        facet.line(fitted["time"], fitted["survival"], colour, 1)
    if len(observed):
        # Steps on a coarse grid would lie above the true curve, and look like a poor fit.
        facet.canvas.dots(facet.across(observed["time"]), facet.down(observed["survival"]), colour, 3.5)

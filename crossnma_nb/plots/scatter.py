"""Scatter plots that name their notable points."""

from collections.abc import Mapping
from itertools import product
from statistics import NormalDist

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Key, box
from crossnma_nb.plots.facets import Facet, single
from crossnma_nb.plots.rows import require_rows
from crossnma_nb.plots.scale import Scale
from crossnma_nb.plots.text import widest, wrap
from crossnma_nb.plots.theme import BLUE, LEADING, MUTED, SMALL, VERMILION

_MOST_LABELS = 30
_MOST_COLOURED_COMPARISONS = 12
_Z95 = NormalDist().inv_cdf(0.975)
_DIRECTIONS = np.array([(1, 0), (-1, 0), (0, -1), (0, 1), *product((0.75, -0.75), repeat=2)])


def label_points(facet: Facet, places: NDArray[np.float64], labels: Mapping[int, object]) -> int:
    """Name points, by position, at the nearest free spot. Return how many names found no room."""
    taken = np.empty((0, 4))
    avoided, named = places, 0
    for point, label in list(labels.items())[:_MOST_LABELS]:
        lines = wrap(label, 140, SMALL, lines=2)
        half = np.array([widest([lines], SMALL) / 2 + 1, LEADING * SMALL * len(lines) / 2 + 0.5])
        others = places[np.linalg.norm(places - places[point], axis=1) > 3]
        for distance, direction in product((5, 10, 16, 26, 38, 56, 80), _DIRECTIONS):
            leader = places[point] + np.arange(3, distance + 1)[:, None] * direction
            spot = np.r_[leader[-1] + np.sign(direction) * half, half]
            # A bare name beside two points would be ambiguous, so it needs more space than one on a leader.
            bare = distance == 5
            unclear = _within(others, np.r_[spot[:2], half + 7]) if bare else _crosses(leader, others)
            if unclear or not _is_free(facet, spot, taken, avoided) or any(_within(leader, t) for t in taken):
                continue
            (left, top), (right, bottom) = spot[:2] - half, spot[:2] + half
            facet.canvas.fill([box(left, top, right, bottom)], theme.WHITE, 0.8)
            facet.canvas.text(spot[0], spot[1], lines, "center", size=SMALL)
            if not bare:
                facet.canvas.lines([leader[[0, -1]]], MUTED, 0.4)
            taken, avoided, named = np.vstack([taken, spot]), np.vstack([avoided, leader]), named + 1
            break
    return len(labels) - named


def _within(points: NDArray[np.float64], spot: NDArray[np.float64]) -> bool:
    """Whether any point lies in a box, given as its centre and half its size."""
    return bool((np.abs(points - spot[:2]) < spot[2:]).all(axis=1).any())


def _crosses(leader: NDArray[np.float64], points: NDArray[np.float64]) -> bool:
    return bool((np.linalg.norm(leader[::2, None] - points, axis=2) < 2.5).any())


def _is_free(facet: Facet, spot: NDArray[np.float64], taken: NDArray[np.float64], points: NDArray[np.float64]) -> bool:
    centre, half = spot[:2], spot[2:]
    inside = (centre - half >= (facet.left, facet.top)) & (centre + half <= (facet.right, facet.bottom))
    on_label = (np.abs(taken[:, :2] - centre) < taken[:, 2:] + half).all(axis=1).any()
    return bool(inside.all()) and not on_label and not _within(points, np.r_[centre, half + 2])


def labelled_scatter(
    facet: Facet, bottom: float, x: ArrayLike, y: ArrayLike, labels: ArrayLike, flagged: ArrayLike, note: str
) -> Figure:
    """Finish a panel with points, of which the flagged are marked and named, the outermost first."""
    places, marked, names = facet.points(x, y), np.asarray(flagged, bool), np.asarray(labels, object)
    facet.canvas.dots(places[~marked, 0], places[~marked, 1], BLUE, alpha=0.75)
    facet.canvas.dots(places[marked, 0], places[marked, 1], VERMILION, size=5, shape="D")
    outermost = np.argsort(-np.linalg.norm(places - np.nanmedian(places, axis=0), axis=1), kind="stable")
    unnamed = label_points(facet, places, {point: names[point] for point in outermost if marked[point]})
    if unnamed:
        note += f" There is no room to name {unnamed} of the {marked.sum()} marked points."
    return facet.canvas.figure(facet.canvas.note(note, bottom + 2))


def deviance_against_deviance(table: pd.DataFrame, remark: str = "") -> Figure:
    """Draw deviances under consistency (x) and unrelated means (y), from columns label, x, y and flagged."""
    require_rows(table.index)
    scale = Scale.covering(0, table["x"], table["y"])
    facet, bottom = single(scale, scale, "Deviance, consistency model", "Deviance, unrelated mean effects", 290)
    facet.line([scale.low, scale.high], [scale.low, scale.high], MUTED, 0.7, dashed=True)
    note = "Points well below the line fit better when consistency is not assumed." + remark
    return labelled_scatter(facet, bottom, table["x"], table["y"], table["label"], table["flagged"], note)


def leverage(table: pd.DataFrame) -> Figure:
    """Draw leverage against signed deviance residual, from columns label, residual, leverage and flagged."""
    require_rows(table.index)
    x, y = table["residual"], table["leverage"]
    scales = Scale.covering(-2.1, 2.1, x, -x), Scale.covering(0, 4.2, y)
    facet, bottom = single(*scales, "Deviance residual", "Leverage")
    for total in (1, 2, 3, 4):
        along = np.sqrt(total) * np.linspace(-1, 1, 61)
        facet.line(along, total - along**2, MUTED if total == 3 else theme.RULE, 0.7, dashed=total != 3)
    note = "The curves are x² + y = 1, 2, 3 and 4. A point outside the solid one adds more than 3 to the DIC."
    return labelled_scatter(facet, bottom, x, y, table["label"], table["flagged"], note)


def surprises(table: pd.DataFrame, limit: float) -> Figure:
    """Draw studies' distances from the others' prediction, from columns label, z and flagged."""
    require_rows(table.index)
    ordered = table.sort_values("z")
    expected = [NormalDist().inv_cdf(0.5 + (n + 0.5) / len(table) / 2) for n in range(len(table))]
    x, y = Scale.covering(0, expected), Scale.covering(0, ordered["z"], 1.1 * limit)
    facet, bottom = single(x, y, "Distance expected by chance", "Distance from the others' prediction, in SDs")
    facet.line([0, min(x.high, y.high)], [0, min(x.high, y.high)], MUTED, 0.7, dashed=True)
    facet.line([x.low, x.high], [limit, limit], VERMILION, 0.7)
    note = "Each point is a study. By chance, one network in twenty has a study above the solid line."
    return labelled_scatter(facet, bottom, expected, ordered["z"], ordered["label"], ordered["flagged"], note)


def qq(values: pd.Series) -> Figure:
    """Draw a normal Q-Q plot of study baselines, indexed by study, naming those two SDs from the mean."""
    ordered = values.dropna().sort_values()
    require_rows(ordered.index)
    expected = np.array([NormalDist().inv_cdf((n + 0.5) / len(ordered)) for n in range(len(ordered))])
    mean, sd = ordered.mean(), ordered.std() if len(ordered) > 1 else 0.0
    x = Scale.covering(expected)
    ends = np.array([x.low, x.high])
    title = "Study baseline" if values.name is None else str(values.name)
    facet, bottom = single(x, Scale.covering(ordered, mean + sd * ends), "Normal quantile", title)
    facet.line(ends, mean + sd * ends, MUTED, 0.7, dashed=True)
    note = "Points near the line agree with a normal distribution. Any beyond two SDs of the mean are named."
    return labelled_scatter(facet, bottom, expected, ordered, ordered.index, (ordered - mean).abs() > 2 * sd, note)


def funnel(table: pd.DataFrame) -> Figure:
    """Draw a comparison-adjusted funnel plot, from columns comparison, effect (centred) and se."""
    require_rows(table.index)
    deepest = 1.06 * table["se"][np.isfinite(table["se"])].max()
    x = Scale.covering(table["effect"], -table["effect"], [-_Z95 * deepest, _Z95 * deepest])
    y = Scale(0, deepest, reverse=True)
    facet, bottom = single(x, y, "Effect, centred on its comparison's estimate", "Standard error")
    outline = facet.points([-_Z95 * deepest, 0, _Z95 * deepest], [deepest, 0, deepest])
    facet.canvas.fill([outline], BLUE, 0.06)
    facet.canvas.lines([outline], MUTED, 0.7, dashed=True)
    facet.vertical(0)
    coloured = table["comparison"].nunique() <= _MOST_COLOURED_COMPARISONS
    groups = table.groupby("comparison", sort=False) if coloured else [("Study comparison", table)]
    keys = []
    for position, (name, rows) in enumerate(groups):
        keys.append(key := Key(str(name), theme.colour(position), theme.marker(position)))
        facet.canvas.dots(facet.across(rows["effect"]), facet.down(rows["se"]), key.colour, 5, key.shape, 0.85)
    return facet.canvas.figure(facet.canvas.legend([*keys, Key("95% limits", MUTED, "dashed")], bottom + 2))

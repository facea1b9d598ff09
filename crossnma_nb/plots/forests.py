"""Forest plots: estimates and intervals in rows, with their numbers at the right."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossnma_nb import formatting
from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, Key, box
from crossnma_nb.plots.facets import Facet
from crossnma_nb.plots.rows import require_rows, split_rows
from crossnma_nb.plots.scale import Scale, drawable
from crossnma_nb.plots.text import one_line, widest, width, wrap
from crossnma_nb.plots.theme import LEADING, MUTED, SMALL, TEXT, WIDTH
from crossnma_nb.results.summaries import INTERVAL

_PREDICTED = ["predicted_lower", "predicted_upper"]
_ESTIMATE = "Estimate (interval)"
_HEADING = 15


def forest(
    table: pd.DataFrame,
    *,
    axis_label: str,
    log: bool,
    null: float | None,
    favours: tuple[str, str] | None = None,
    heading: str = _ESTIMATE,
) -> Figure:
    """Draw a forest plot as one figure, however long.

    Parameters
    ----------
    table
        Columns label, lower, median and upper, on the scale to be shown. Optional columns:
        predicted_lower and predicted_upper; group, for headings; series, for colours and a legend
        (successive rows of one label then share it); note, for further text at the right.
    axis_label
        What the numbers are.
    log
        Whether the axis is logarithmic. Limits that are infinite or far beyond the rest end in arrows.
    null
        The value of no effect, or None for no such line.
    favours
        What values to the left and to the right of `null` mean.
    heading
        The title of the column of numbers, such as "Median (95% CrI)".
    """
    return _Forest.plan(table, axis_label, log, null, favours, heading).draw(slice(None))


def forest_pages(
    table: pd.DataFrame,
    *,
    axis_label: str,
    log: bool,
    null: float | None,
    favours: tuple[str, str] | None = None,
    heading: str = _ESTIMATE,
) -> list[Figure]:
    """Draw `forest` at full size on as many pages as it needs, all with the same axis and colours."""
    plan = _Forest.plan(table, axis_label, log, null, favours, heading)
    rows = plan.rows
    heights = rows["height"] + _HEADING * _changes(rows["group"]) * (rows["group"] != "")
    together = rows["group"] if rows["group"].any() else rows["block"]
    return [plan.draw(page) for page in split_rows(list(heights), theme.MAX_HEIGHT - 95, list(together))]


def rank_intervals(table: pd.DataFrame) -> Figure:
    """Draw each treatment's mean rank and interval, best first.

    `table` is indexed by treatment, with columns mean_rank, lower, upper and studies.
    """
    ranked = table.sort_values("mean_rank", kind="stable")
    rows = ranked[["lower", "upper"]].assign(label=ranked.index, median=ranked["mean_rank"])
    ends = ranked[["lower", "upper"]].map(lambda rank: formatting.tick(round(rank, 1)))
    columns = {
        "Mean rank (interval)": [
            f"{mean:.1f} ({low} to {high})" for mean, (low, high) in zip(rows["median"], ends.to_numpy(), strict=True)
        ],
        "Studies": [formatting.count(studies) for studies in ranked["studies"]],
    }
    plan = _Forest.plan(rows, "Rank (1 is best)", False, None, None)
    return replace(
        plan, columns=columns, scale=Scale(0.5, max(len(table), table["upper"].max()) + 0.5, whole=True)
    ).draw(slice(None))


@dataclass(frozen=True)
class _Forest:
    rows: pd.DataFrame
    columns: dict[str, list[str]]
    series: list[str]
    scale: Scale
    size: float
    axis_label: str
    null: float | None
    favours: tuple[str, str] | None

    @classmethod
    def plan(
        cls,
        table: pd.DataFrame,
        axis_label: str,
        log: bool,
        null: float | None,
        favours: tuple[str, str] | None,
        heading: str = _ESTIMATE,
    ) -> _Forest:
        require_rows(table.index)
        rows = table.reset_index(drop=True).reindex(columns=[*INTERVAL, *_PREDICTED]).astype(float)
        for name in ("label", "group", "series", "note"):
            rows[name] = ["" if pd.isna(text) else str(text) for text in table.get(name, [""] * len(table))]
        series = list(rows["series"].unique())
        rows = rows.iloc[np.argsort(pd.factorize(rows["group"])[0], kind="stable")].reset_index(drop=True)
        starts = _changes(rows["label"]) | _changes(rows["group"]) | ~_changes(rows["series"])
        rows["block"] = starts.cumsum()
        size = TEXT if len(rows) <= 25 else SMALL
        columns = _columns(rows, heading)
        spare = WIDTH - sum(widest([[name, *cells]], size) + 12 for name, cells in columns.items())
        rows["lines"] = [wrap(label, max(70, min(175, spare - 150)), size) for label in rows["label"]]
        sharing = rows.groupby("block")["block"].transform("size")
        least = np.where(sharing > 1, size + 3.5, 2 * size if len(rows) <= 25 else 12.5)
        rows["height"] = np.maximum(least, (LEADING * size * rows["lines"].map(len) + 3) / sharing)
        return cls(rows, columns, series, _scale(rows, log, null), size, axis_label, null, favours)

    def draw(self, page: slice) -> Figure:
        widths = [
            max(widest([cells], self.size), width(name, SMALL, True)) + 10 for name, cells in self.columns.items()
        ]
        left = max(widest(list(self.rows["lines"]), self.size), 20) + 14
        canvas = Canvas(max(WIDTH, left + 120 + sum(widths)))
        rows, bottom = self._labels(canvas, self.rows.iloc[page], top=15)
        facet = Facet(canvas, left, 15, canvas.width - sum(widths) - 4, bottom + 2, self.scale)
        for right, (name, cells) in zip(facet.right + 1 + np.cumsum(widths), self.columns.items(), strict=True):
            canvas.text(right, 7, name, "right", size=SMALL, bold=True)
            for y, cell in zip(rows["y"], cells[page], strict=True):
                canvas.text(right, y, cell, "right", size=self.size)
        canvas.lines([[(0, 14.5), (canvas.width, 14.5)]], theme.RULE)
        if self.null is not None:
            x, half = float(facet.across(self.null)), rows["height"] / 2
            spans = zip(rows["y"] - half, rows["y"] + half, strict=True)
            canvas.lines([[(x, a), (x, b)] for a, b in [*spans, (bottom, bottom + 2)]], MUTED, 0.7)
        keys = [self._series(facet, rows[rows["series"] == name], n) for n, name in enumerate(self.series)]
        keys = [key for key in keys if key.label]
        if rows[_PREDICTED].notna().any(axis=None):
            keys.append(Key("Prediction interval", theme.PALE_BLUE, "band"))
        return canvas.figure(canvas.legend(keys, facet.x_title(self.axis_label, self._favours(facet, facet.x_axis()))))

    def _labels(self, canvas: Canvas, rows: pd.DataFrame, top: float) -> tuple[pd.DataFrame, float]:
        """Write headings and labels; return the rows with their positions, and where they end."""
        headed = _changes(rows["group"]) & (rows["group"] != "")
        ends = top + (rows["height"] + _HEADING * headed).cumsum()
        rows = rows.assign(top=ends - rows["height"], y=ends - rows["height"] / 2, end=ends)
        blocks = rows.groupby("block").agg(top=("top", "min"), end=("end", "max"), lines=("lines", "first"))
        canvas.fill([box(0, b.top, canvas.width, b.end) for b in blocks.iloc[1::2].itertuples()], theme.STRIPE)
        for row in rows[headed].itertuples():
            heading = wrap(row.group, canvas.width - 6, self.size, lines=1, bold=True)
            canvas.text(2, row.top - 6, heading, size=self.size, bold=True)
        for block in blocks.itertuples():
            canvas.text(8 if headed.any() else 2, (block.top + block.end) / 2, block.lines, size=self.size)
        return rows, float(ends.iloc[-1])

    def _series(self, facet: Facet, rows: pd.DataFrame, position: int) -> Key:
        key = Key(self.series[position], theme.colour(position), theme.marker(position))
        _intervals(facet, rows[[*_PREDICTED, "y"]], key.colour, weight=4.5, alpha=0.22)
        _intervals(facet, rows[["lower", "upper", "y"]], key.colour, weight=1.2, alpha=1)
        inside = rows[rows["median"].between(self.scale.low, self.scale.high)]
        facet.canvas.dots(facet.across(inside["median"]), inside["y"], key.colour, 5, key.shape)
        return key

    def _favours(self, facet: Facet, top: float) -> float:
        if self.favours is None or self.null is None:
            return top
        x = float(facet.across(self.null))
        left = wrap(f"← {self.favours[0]}", min(x - 8, 190), SMALL)
        right = wrap(f"{self.favours[1]} →", min(facet.canvas.width - x - 8, 190), SMALL)
        height = LEADING * SMALL * max(len(left), len(right)) + 3
        facet.canvas.text(x - 5, top + height / 2, left, "right", size=SMALL, colour=MUTED)
        facet.canvas.text(x + 5, top + height / 2, right, size=SMALL, colour=MUTED)
        return top + height


def _changes(column: pd.Series) -> pd.Series:
    return column != column.shift()


def _columns(rows: pd.DataFrame, heading: str) -> dict[str, list[str]]:
    columns = {one_line(heading): formatting.intervals(rows[INTERVAL].to_numpy())}
    if rows[_PREDICTED].notna().any(axis=None):
        columns["Prediction"] = formatting.intervals(rows[_PREDICTED].to_numpy())
    if rows["note"].any():
        columns[""] = [wrap(note, 120, lines=1)[0] for note in rows["note"]]
    return columns


def _scale(rows: pd.DataFrame, log: bool, null: float | None) -> Scale:
    """Cover every limit, except those so far out that they would squash all the other rows."""
    values = drawable(rows[[*INTERVAL, *_PREDICTED]], log)
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = np.log10(rows[["lower", "upper"]].to_numpy()) if log else rows[["lower", "upper"]].to_numpy()
        lengths = ends[:, 1] - ends[:, 0]
    usable = np.isfinite(lengths) & (lengths > 0)
    if usable.any():
        usual = np.quantile(lengths[usable], 0.5, method="lower")
        informative = ends[usable & (lengths <= 10 * usual)]
        reach = 2 * np.ptp(informative)
        values = values[(values >= informative.min() - reach) & (values <= informative.max() + reach)]
    return Scale.covering(10**values if log else values, null, log=log)


def _intervals(facet: Facet, rows: pd.DataFrame, colour: str, weight: float, alpha: float) -> None:
    lower, upper, y = rows.dropna().to_numpy().T
    spans = zip(facet.across(lower), facet.across(upper), y, strict=True)
    facet.canvas.lines([[(a, at), (b, at)] for a, b, at in spans], colour, weight, alpha=alpha)
    half = 1.8 + weight / 2
    for beyond, edge, tip in ((lower < facet.x.low, facet.left, -5), (upper > facet.x.high, facet.right, 5)):
        arrows = [[(edge, at - half), (edge + tip, at), (edge, at + half)] for at in y[beyond]]
        facet.canvas.fill(arrows, colour, alpha)

"""League tables as heat maps: each cell is its row's treatment against its column's."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from crossnma_nb.errors import InputError, suggestion
from crossnma_nb.formatting import interval_parts
from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Canvas, Key, box, even_pages
from crossnma_nb.plots.rows import require_rows
from crossnma_nb.plots.text import one_line, widest, wrap
from crossnma_nb.plots.theme import LEADING, MAX_HEIGHT, SMALL, TEXT, WIDTH
from crossnma_nb.results.summaries import INTERVAL

Better = Literal["lower", "higher"]
ROW_BETTER, COLUMN_BETTER = "#74b3dc", "#f0a860"
_SHADES = LinearSegmentedColormap.from_list("league", [COLUMN_BETTER, "#fafafa", ROW_BETTER], N=63)
_SMALLEST = 6.0  # the smallest type in a cell
_NAME_ROOM = 100
_NOTES = 62  # the most height that the reading direction and the legend take


def league(table: pd.DataFrame, *, order: Sequence[str], log: bool, null: float, better: Better, label: str) -> Figure:
    """Draw a whole league as one figure. Where the numbers would not be legible, it shows colours alone.

    Parameters
    ----------
    table
        Columns treatment, versus, lower, median and upper, for every ordered pair, on the scale to be shown.
    order
        The treatments, as they run down and across.
    log, null
        Whether the measure is a ratio, and its value for no effect.
    better
        Whether "lower" or "higher" values favour the row's treatment.
    label
        The name of the measure, such as "Odds ratio".
    """
    return _League(table, order, log, null, better, label).whole()


def league_pages(
    table: pd.DataFrame, *, order: Sequence[str], log: bool, null: float, better: Better, label: str
) -> list[Figure]:
    """Draw `league` on as many pages as it takes to print every estimate and interval."""
    return _League(table, order, log, null, better, label).pages()


class _League:
    def __init__(
        self, table: pd.DataFrame, order: Sequence[str], log: bool, null: float, better: Better, label: str
    ) -> None:
        require_rows(order)
        if better not in ("lower", "higher"):
            raise InputError(f"better = {better!r} is not valid. {suggestion(better, ['lower', 'higher'])}")
        self.names, self.null, self.better, self.label = list(order), null, better, label
        count = len(self.names)
        cells = table.set_index(["treatment", "versus"])[INTERVAL]
        self.values = cells.reindex(list(product(self.names, repeat=2))).to_numpy(float, copy=True)
        self.values = self.values.reshape(count, count, 3)
        self.values[np.diag_indices(count)] = np.nan
        median, lower, upper = np.moveaxis(self.values, 2, 0)
        self.clear = (lower > null) | (upper < null)
        with np.errstate(divide="ignore"):
            gain = (np.log(median / null) if log else median - null) * (1 if better == "higher" else -1)
        sizes = np.abs(gain[np.isfinite(gain)])
        strongest = (np.quantile(sizes, 0.95) if sizes.size else 0) or 1
        self.colours = _SHADES(0.5 + np.clip(gain / strongest, -1, 1) / 2)
        self.colours[np.isnan(gain)] = (0.85, 0.86, 0.88, 1)
        self.size = TEXT if count <= 6 else SMALL
        self.left = widest([wrap(name, _NAME_ROOM, self.size) for name in self.names], self.size) + 8

    def _texts(self, stacked: bool) -> dict[tuple[int, int], list[str]]:
        texts = {}
        for row, column in np.argwhere(~np.isnan(self.values[..., 0])).tolist():
            middle, low, high = interval_parts(*self.values[row, column].tolist())
            texts[row, column] = [middle, f"({low} to", f"{high})"] if stacked else [middle, f"({low} to {high})"]
        return texts

    def _on_one_page(self) -> Figure | None:
        count, everything = len(self.names), range(len(self.names))
        pitch = min(110, (WIDTH - self.left) / count)
        for stacked in (False, True) if count <= 16 else ():
            texts = self._texts(stacked)
            size = min(self.size, (pitch - 3) / max(widest(list(texts.values()), 1), 1))
            if size >= _SMALLEST:
                height = max(LEADING * size * (2 + stacked) + 5, 30 if count <= 12 else 0)
                return self._draw(everything, everything, pitch, height, texts, size)
        return None

    def whole(self) -> Figure:
        count = len(self.names)
        pitch = max((WIDTH - self.left) / count, 8.5)
        return self._on_one_page() or self._draw(range(count), range(count), pitch, min(pitch, 24), {}, 0)

    def pages(self) -> list[Figure]:
        if figure := self._on_one_page():
            return [figure]
        texts, everything, size, height = self._texts(False), range(len(self.names)), 6.5, 20
        columns = even_pages(len(everything), int((WIDTH - self.left) / (widest(list(texts.values()), size) + 4)))
        rows = even_pages(len(everything), int((MAX_HEIGHT - _NOTES - _NAME_ROOM) / height))
        pitch = (WIDTH - self.left) / columns[0].stop
        return [self._draw(everything[r], everything[c], pitch, height, texts, size) for r in rows for c in columns]

    def _draw(
        self,
        rows: range,
        columns: range,
        pitch: float,
        height: float,
        texts: dict[tuple[int, int], list[str]],
        size: float,
    ) -> Figure:
        canvas = Canvas(max(WIDTH, self.left + pitch * len(columns)))
        top = self._column_names(canvas, columns, pitch, self._reading(canvas, rows, columns))
        x = self.left + pitch * np.arange(len(columns))
        y = top + height * np.arange(len(rows))
        boxes = [box(a + 0.4, b + 0.4, a + pitch - 0.4, b + height - 0.4) for b in y for a in x]
        canvas.tiles(boxes, self.colours[np.ix_(rows, columns)].reshape(-1, 4))
        for row, middle in zip(rows, y + height / 2, strict=True):
            name = wrap(self.names[row], self.left - 8, self.size, lines=self._lines_within(height))
            canvas.text(self.left - 4, middle, name, "right", size=self.size)
            for column, centre in zip(columns, x + pitch / 2, strict=True):
                for n, line in enumerate(lines := texts.get((row, column), [])):
                    at = middle + LEADING * size * (n - (len(lines) - 1) / 2)
                    canvas.text(centre, at, line, "center", size=size, bold=not n and bool(self.clear[row, column]))
        keys = [Key("Favours the row", ROW_BETTER, "band"), Key("Favours the column", COLUMN_BETTER, "band")]
        excludes = f"the interval excludes {self.null:g}"
        if not texts:
            down, across = np.nonzero(self.clear)
            canvas.dots(x[across] + pitch / 2, y[down] + height / 2, theme.INK, 3)
            keys.append(Key(excludes.capitalize(), theme.INK, "o"))
        bottom = canvas.legend(keys, y[-1] + height + 4)
        marks = f" Bold: {excludes}." if texts else ""
        return canvas.figure(canvas.note(f"Deeper colours are larger estimated effects.{marks}", bottom))

    def _lines_within(self, room: float) -> int:
        return int(np.clip(room / (LEADING * self.size), 1, 3))

    def _reading(self, canvas: Canvas, rows: range, columns: range) -> float:
        words = (
            f"{one_line(self.label)}: the treatment in the row against the treatment in the column. "
            f"Values {'below' if self.better == 'lower' else 'above'} {self.null:g} favour the row."
        )
        if len(rows) * len(columns) < len(self.names) ** 2:
            words += f" Rows {rows[0] + 1}–{rows.stop} and columns {columns[0] + 1}–{columns.stop}"
            words += f" of {len(self.names)}."
        return canvas.note(words, 0, size=TEXT, colour=theme.INK) + 4

    def _column_names(self, canvas: Canvas, columns: range, pitch: float, top: float) -> float:
        """Write the names level where no word would be broken, and otherwise upright."""
        level = [wrap(name, pitch - 4, self.size, lines=6) for name in self.names]
        upright = (
            any(" ".join(lines) != one_line(name) for lines, name in zip(level, self.names, strict=True)) and pitch < 70
        )
        names = [wrap(name, _NAME_ROOM, self.size, lines=self._lines_within(pitch)) for name in self.names]
        bottom = top + (widest(names, self.size) if upright else LEADING * self.size * max(map(len, level)))
        for position, column in enumerate(columns):
            x = self.left + pitch * (position + 0.5)
            if upright:
                canvas.text(x, bottom, names[column], size=self.size, angle=90)
            else:
                y = bottom - LEADING * self.size * len(level[column]) / 2
                canvas.text(x, y, level[column], "center", size=self.size)
        return bottom + 3

"""The network graph: treatments round a circle, joined where studies compare them."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from crossnma_nb.formatting import count
from crossnma_nb.plots import theme
from crossnma_nb.plots.canvas import Align, Canvas, Key
from crossnma_nb.plots.rows import require_rows
from crossnma_nb.plots.text import widest, wrap
from crossnma_nb.plots.theme import LEADING, SMALL, TEXT, WIDTH

_RANDOMISED, _NON_RANDOMISED, _PARTICIPANTS = "#77828f", theme.VERMILION, "#a5dfcd"
_MOST_LEVEL_NAMES = 14
_MOST_COUNTED_EDGES = 36
_MOST_BOLD_EDGES = 120


def network(treatments: pd.DataFrame, comparisons: pd.DataFrame) -> Figure:
    """Draw the evidence network.

    Parameters
    ----------
    treatments
        Indexed by name, with columns studies and participants. A node's area follows its participants,
        or its studies where any treatment's participants are unknown.
    comparisons
        Columns treatment and versus, and the study counts studies, rct, nrs and participant_studies.
    """
    require_rows(treatments.index)
    total = len(treatments)
    level = total <= _MOST_LEVEL_NAMES
    size = TEXT + 0.5 if level else SMALL
    names = [wrap(name, 100, size, lines=3 if total <= 20 else 2) for name in treatments.index]
    measure = "participants" if treatments["participants"].notna().all() else "studies"
    largest = min(30, 620 / total) if total <= 50 else 9
    room = widest(names, size) + largest / 2 + 7
    radius = max(min(60 + 10 * total, WIDTH / 2 - room), total * 1.5 * max(map(len, names)))
    # No node lies at a pole, where level names would meet. The first is at the upper left.
    first = np.pi if total % 2 else np.pi / 2 + np.pi / total
    angles = first + 2 * np.pi * np.arange(total) / total
    directions = np.column_stack([np.cos(angles), -np.sin(angles)])
    reach = radius * np.abs(directions[:, 1]).max() + 26 + 6 * max(map(len, names)) if level else radius + room
    canvas = Canvas(max(WIDTH, 2 * (radius + room)))
    places = np.array([canvas.width / 2, reach]) + radius * directions
    amounts = treatments[measure].to_numpy(float)
    diameters = np.maximum(3.5, largest * np.sqrt(amounts / max(amounts.max(), 1)))
    ends = np.stack([places[treatments.index.get_indexer(comparisons[end])] for end in ("treatment", "versus")], 1)
    keys = _edges(canvas, ends, comparisons)
    counted = len(comparisons) <= _MOST_COUNTED_EDGES and level and _counts(canvas, ends, comparisons["studies"])
    canvas.dots(places[:, 0], places[:, 1], theme.BLUE, size=diameters)
    for name, place, direction, diameter in zip(names, places, directions, diameters, strict=True):
        _name(canvas, name, place + direction * (diameter / 2 + 4), direction, size, level)
    words = f"A circle's area follows the number of {measure}, and a line's width the number of studies"
    words += ", which is written on it." if counted else f" (at most {count(comparisons['studies'].max())})."
    return canvas.figure(canvas.note(words, canvas.legend(keys, 2 * reach)))


def _name(
    canvas: Canvas, name: list[str], at: NDArray[np.float64], direction: NDArray[np.float64], size: float, level: bool
) -> None:
    align: Align = "left" if direction[0] > 0 else "right"
    if level:
        x = at[0] + 4 * direction[0] * abs(direction[1])
        canvas.text(x, at[1] + direction[1] ** 3 * LEADING * size * len(name) / 2, name, align, size=size)
    else:
        canvas.text(at[0], at[1], name, align, size=size, angle=np.degrees(np.arctan(-direction[1] / direction[0])))


def _edges(canvas: Canvas, ends: NDArray[np.float64], comparisons: pd.DataFrame) -> list[Key]:
    """Draw the two designs side by side, over a band where there are participant data."""
    rct, nrs, participants = comparisons[["rct", "nrs", "participant_studies"]].to_numpy(float).T
    thickest = 6 if len(ends) <= _MOST_COUNTED_EDGES else 3.5
    per_study = min(thickest / 4, thickest / (rct + nrs).max(initial=1))
    solid, dashed = (np.where(studies > 0, np.maximum(0.6, per_study * studies), 0) for studies in (rct, nrs))
    along = ends[:, 1] - ends[:, 0]
    sideways = along[:, ::-1] * [1, -1] / np.maximum(np.hypot(*along.T), 1e-9)[:, None]
    gap = 1.0 * ((rct > 0) & (nrs > 0))
    band = (solid + dashed + gap + thickest * 0.8) * (participants > 0)
    ink = min(1, _MOST_BOLD_EDGES / len(ends)) ** 0.75 if len(ends) else 1  # or a dense network is a grey disc
    layers = [
        (Key("With participant data", _PARTICIPANTS, "band"), band, 0 * gap),
        (Key("Randomised", _RANDOMISED), solid, -(dashed + gap) / 2),
        (Key("Non-randomised", _NON_RANDOMISED, "dashed"), dashed, (solid + gap) / 2),
    ]
    for key, weights, shifts in layers:
        by_weight = defaultdict(list)
        for edge in np.flatnonzero(weights):
            by_weight[ink * round(weights[edge], 1)].append(ends[edge] + ink * shifts[edge] * sideways[edge])
        for weight, paths in by_weight.items():
            canvas.lines(paths, key.colour, weight, dashed=key.shape == "dashed")
    return [key for key, weights, _ in (*layers[1:], layers[0]) if weights.any()]


def _counts(canvas: Canvas, ends: NDArray[np.float64], studies: pd.Series) -> bool:
    """Write each count where its line is clearest of the others, unless some would overlap."""
    start, along = ends[:, 0], ends[:, 1] - ends[:, 0]
    shares = 0.5 + np.array([0, *np.outer(np.arange(1, 9) * 0.04, [1, -1]).ravel()])
    placed = np.empty((0, 2))
    for edge in range(len(ends)):
        options = start[edge] + shares[:, None] * along[edge]
        offsets = options[:, None] - start
        nearest = np.clip((offsets * along).sum(2) / np.maximum((along**2).sum(1), 1e-9), 0, 1)
        to_lines = np.delete(np.linalg.norm(offsets - nearest[..., None] * along, axis=2), edge, 1)
        free = np.linalg.norm(options[:, None] - placed, axis=2).min(1, initial=99) > 13
        free &= np.abs(shares - 0.5) <= max(0, 0.5 - 22 / max(np.hypot(*along[edge]), 1))  # off the nodes
        if not free.any():
            return False
        placed = np.vstack([placed, options[free][to_lines.min(1, initial=12)[free].argmax()]])
    canvas.dots(placed[:, 0], placed[:, 1], theme.WHITE, size=12)
    for (x, y), number in zip(placed, studies, strict=True):
        canvas.text(x, y, count(number), "center", size=SMALL)
    return True

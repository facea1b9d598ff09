"""Fitting a table to the width of a page."""

from dataclasses import dataclass

import numpy as np

from crossnma_nb.plots.canvas import even_pages
from crossnma_nb.plots.text import width
from crossnma_nb.plots.theme import WIDTH

PADDING = 4.0  # at each side of a cell, in points
GAP = 8.0  # more, before text that follows numbers
_SIZES = (8.5, 7.5)
_LONGEST_WORD = 110  # anything longer is broken
_COMFORTABLE = 80  # the narrowest that a column of sentences gets


@dataclass(frozen=True)
class Part:
    """Some columns, by position, with widths in points that fill the page at this size of type."""

    columns: list[int]
    widths: list[float]
    size: float


def fit(columns: list[list[str]], numeric: list[bool]) -> list[Part]:
    """Wrap text, then use smaller type, then split the columns into parts that repeat the leading names.

    Each of `columns` is a header followed by its cells.
    """
    gaps = GAP * (np.diff(np.array(numeric, int), prepend=0) < 0)
    for size in _SIZES:
        least, natural = (
            np.reshape([_needs(*column, size) for column in zip(columns, numeric, strict=True)], (-1, 2)).T + gaps
        )
        if least.sum() <= WIDTH:
            break
    names = [0, 1] if numeric[:3] == [False, False, True] else [0]
    names, rest = names[: len(columns)], list(range(len(names), len(columns)))
    for most in range(max(len(rest), 1), 0, -1):
        groups = [names + rest[page] for page in even_pages(len(rest), most)]
        if all(least[group].sum() <= WIDTH for group in groups):
            break
    return [Part(group, _shared(least[group], natural[group]), size) for group in groups if group]


def _needs(texts: list[str], numeric: bool, size: float) -> tuple[float, float]:
    """A column's width with all the wrapping that is acceptable, and with none."""
    header, cells = texts[0], set(texts[1:])
    words = [width(word, size, bold=True) for word in header.split()]
    words += [width(word, size) for word in {word for cell in cells for word in cell.split()}]
    longest = max((width(cell, size) for cell in cells), default=0)
    least = max(min(max(words, default=0), _LONGEST_WORD), min(longest, 130 if numeric else _COMFORTABLE))
    natural = max(least, min(longest, WIDTH), min(width(header, size, bold=True), 150))
    return 1.02 * least + 2 * PADDING, 1.02 * natural + 2 * PADDING


def _shared(least: np.ndarray, natural: np.ndarray) -> list[float]:
    if natural.sum() <= WIDTH:
        widths = natural + (WIDTH - natural.sum()) / len(natural)
    elif least.sum() >= WIDTH:
        widths = least * WIDTH / least.sum()
    else:
        widths = least + (natural - least) * (WIDTH - least.sum()) / (natural - least).sum()
    return widths.round(2).tolist()

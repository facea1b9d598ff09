"""Numbers as people type them."""

import re
import unicodedata
from collections.abc import Iterable

from crossnma_nb.data.labels import DASHES, NO_LABEL, fold, tidy

HUGE = 1e100  # beyond this lie only infinity and programs' own codes for missing
NO_NUMBER = NO_LABEL | {"--", "?", "nr", "n.a", "n.r", "missing", "notreported", "ref", "reference"}


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{grouping} ']\d{{3}})+|\d+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_missing(cell: object) -> bool:
    """Whether a cell is empty or says that there is no value."""
    return fold(tidy(cell)) in NO_NUMBER


def readings(cell: object) -> dict[str, float]:
    """Decimal mark -> the cell's value with that mark; empty if it is no finite number with either."""
    if isinstance(cell, int | float):
        found = dict.fromkeys(_PATTERNS, float(cell))
    else:
        text = unicodedata.normalize("NFKC", tidy(cell)).translate(DASHES).replace("·", ".")
        found = {
            mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
            for mark, pattern in _PATTERNS.items()
            if pattern.fullmatch(text)
        }
    return {mark: value for mark, value in found.items() if abs(value) < HUGE}


def evident_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks that some cell leaves no doubt about, as "0,5" does and "1,234" does not."""
    marked = (cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell))
    return {mark for found in map(readings, marked) if len(found) == 1 for mark in found}

"""An axis: where values fall on the canvas, and which of them get a tick."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossnma_nb.formatting import tick
from crossnma_nb.plots.text import width
from crossnma_nb.plots.theme import SMALL


@dataclass(frozen=True)
class Scale:
    """The range of an axis. `whole` keeps ticks to whole numbers, and `percent` labels shares."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    percent: bool = False
    reverse: bool = False

    @classmethod
    def covering(cls, *values: ArrayLike | None, log: bool = False, margin: float = 0.05) -> Self:
        """A range that holds all the finite values, with a margin at both ends."""
        found = drawable(np.concatenate([np.ravel(np.asarray(part, float)) for part in values]), log)
        low, high = (found.min(), found.max()) if found.size else (0.0, 0.0)
        extra = margin * (high - low) if high - low > 1e-9 * abs(high) else max(0.5, 0.05 * abs(high))
        ends = np.array([low - extra, high + extra])
        low, high = 10 ** ends.clip(-300, 300) if log else ends
        return cls(float(low), float(high), log)

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """How far along the axis values lie, from 0 to 1; those beyond it stop at its ends."""
        held, low, high = np.clip(np.asarray(values, float), self.low, self.high), self.low, self.high
        if self.log:
            held, low, high = np.log10(held), log10(low), log10(high)
        return (high - held if self.reverse else held - low) / (high - low)

    def ticks(self, length: float, upright: bool = False) -> dict[float, str]:
        """The densest round values whose labels stay apart on an axis of this length."""
        slack = 1e-9 * (self.low if self.log else self.high - self.low)
        gap = min(22, 3 + length / 14)
        ends: dict[float, str] = {}
        for candidates in self._candidates():
            values = [value for value in candidates if self.low - slack <= value <= self.high + slack]
            if len(values) < 2:
                continue
            labels = [f"{tick(100 * value)}%" if self.percent else tick(value) for value in values]
            sizes = [SMALL if upright else width(label, SMALL) for label in labels]
            places = zip(length * self.share(values), sizes, strict=True)
            if all(abs(b - a) >= (first + second) / 2 + gap for (a, first), (b, second) in pairwise(places)):
                return dict(zip(values, labels, strict=True))
            if not ends or length * np.ptp(self.share(values)) >= (sizes[0] + sizes[-1]) / 2 + gap:
                ends = {values[0]: labels[0], values[-1]: labels[-1]}  # the roundest that stay apart
        return ends or {self.low: tick(self.low)}

    def _candidates(self) -> Iterator[list[float]]:
        if self.log and self.high / self.low > 5:
            powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
            for steps in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3))[self.high / self.low > 10 :]:
                yield [step * 10.0**power for power in powers for step in steps]
            for stride in (1, 2, 3, 5, 10, 20, 50, 100):
                yield [10.0**power for power in powers if power % stride == 0]
            return
        finest = floor(log10((self.high - self.low) / 20))
        for step in (first * 10.0**power for power in range(finest, finest + 3) for first in (1, 2, 5)):
            if step >= 1 or not self.whole:
                values = [step * n for n in range(floor(self.low / step), ceil(self.high / step) + 1)]
                if self.whole and 0 < self.low <= 1:  # ranks start at 1
                    values = [value + 1 for value in values] if step == 2 else sorted({1, *values})
                yield values


def drawable(values: ArrayLike, log: bool) -> NDArray[np.float64]:
    """The values that an axis can hold, as base-ten logarithms on a log axis."""
    found = np.asarray(values, float)
    found = found[np.isfinite(found)]
    return np.log10(found[found > 0]) if log else found

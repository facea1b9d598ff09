"""How numbers and users' text are written, alike in plots, tables and sentences."""

import math
import re
from collections.abc import Callable, Iterable
from statistics import median_low

MISSING = "–"
_MOST_DECIMALS = 6
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x85\u2028\u2029]")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def plain(text: object) -> str:
    """Text that every format can hold: a control character becomes a visible replacement mark."""
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", str(text)))


def number(value: float, decimals: int | None = None) -> str:
    """Write a number with a true minus sign, and never as zero unless it is zero.

    Parameters
    ----------
    value
        NaN is written as a dash. Tiny and huge values get a power of ten.
    decimals
        By default 2 below ten, 1 below a hundred and none above, or two significant digits below 0.01.
    """
    size = abs(value)
    if math.isnan(size):
        return MISSING
    if math.isinf(size):
        digits = "∞"
    elif _needs_power(size):
        return _with_power(value, 1)
    else:
        if decimals is None:
            decimals = _decimals_for(size, 2) if 0 < size < 0.01 else _usual_decimals(size)
        if size and not round(size, decimals):
            decimals = _decimals_for(size, 1)
        digits = f"{size:,.{decimals}f}"
    return f"−{digits}" if value < 0 else digits


def interval_parts(estimate: float, lower: float, upper: float, decimals: int | None = None) -> tuple[str, str, str]:
    """An estimate and its limits, with enough digits to show the interval's width, and at least `decimals`."""
    needed = _to_show_width(lower, upper)
    middle, low, high = (_to_decimals(value, needed, decimals) for value in (estimate, lower, upper))
    return middle, low, high


def _to_show_width(lower: float, upper: float) -> int | None:
    width = float(upper) - float(lower)
    return _decimals_for(width, 2) if 0 < width < math.inf else None


def _to_decimals(value: float, needed: int | None, least: int | None) -> str:
    """A value down to the decimal place that is needed, which is negative for tens, hundreds and so on."""
    size = abs(value)
    if needed is not None and _needs_power(size):
        return _with_power(value, min(max(1, needed + math.floor(math.log10(size))), 12))
    if least is None or size >= 1000:
        least = _usual_decimals(size)
    return number(value, max(min(needed or 0, _MOST_DECIMALS), least))


def _needs_power(size: float) -> bool:
    return 1e6 <= size < math.inf or 0 < size < 1e-4


def _with_power(value: float, decimals: int) -> str:
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa.replace('-', '−')}×10{str(int(exponent)).translate(_SUPERSCRIPT)}"


def interval(estimate: float, lower: float, upper: float, decimals: int | None = None) -> str:
    """Write an estimate with its limits, as in "0.12 (0.07 to 0.21)"."""
    if math.isnan(lower) and math.isnan(upper):
        return number(estimate, decimals)
    return "{} ({} to {})".format(*interval_parts(estimate, lower, upper, decimals))


def limits(lower: float, upper: float, decimals: int | None = None) -> str:
    """Write limits alone, as in "0.07 to 0.21"."""
    if math.isnan(lower) and math.isnan(upper):
        return MISSING
    return "{1} to {2}".format(*interval_parts(lower, lower, upper, decimals))


def intervals(rows: Iterable[Iterable[float]]) -> list[str]:
    """Write a column of `interval`s, or of `limits` from rows of two, with the same decimals throughout.

    Only a far narrower interval than the rest has more, and only a value in the thousands fewer.
    """
    table = [[float(value) for value in row] for row in rows]
    smallest = min((abs(value) for row in table for value in row if math.isfinite(value)), default=0)
    decimals = 2 if smallest < 2 else 1 if smallest < 100 else 0  # two near 0 and 1, where no effect lies
    if needed := [max(places, decimals) for row in table if (places := _to_show_width(*row[-2:])) is not None]:
        decimals = min(max(needed), median_low(needed) + 1, _MOST_DECIMALS)
    write: Callable[..., str] = limits if table and len(table[0]) == 2 else interval
    return [write(*row, decimals) for row in table]


def count(value: float) -> str:
    """Write a whole number in full, as in "12,000"."""
    return f"{round(value):,}".replace("-", "−") if math.isfinite(value) else number(value)


def percent(share: float, decimals: int = 0) -> str:
    """Write a share as a percentage that is 0% or 100% only when it is exactly so."""
    if not math.isfinite(share):
        return number(share)
    step = 10.0**-decimals
    rounded = round(100 * share, decimals)
    if share > 0 and rounded == 0:
        return f"<{step:.{decimals}f}%"
    if share < 1 and rounded == 100:
        return f">{100 - step:.{decimals}f}%"
    return f"{rounded:.{decimals}f}%".replace("-", "−")


def p_value(value: float) -> str:
    """Write a p value to three decimals where it is small, and as "<0.001" below that."""
    return "<0.001" if value < 0.001 else number(value, 3 if value < 0.1 else 2)


def tick(value: float) -> str:
    """Write a round number with no trailing zeros, for an axis."""
    if value and not 1e-4 <= abs(value) < 1e7:
        mantissa, exponent = f"{value:.6e}".split("e")
        power = f"10{str(int(exponent)).translate(_SUPERSCRIPT)}"
        return power if float(mantissa) == 1 else f"{float(mantissa):g}×{power}".replace("-", "−")
    return f"{value + 0.0:,.10g}".replace("-", "−")


def _usual_decimals(size: float) -> int:
    return 2 if size < 9.995 else 1 if size < 99.95 else 0


def _decimals_for(size: float, significant: int) -> int:
    return significant - 1 - math.floor(math.log10(size))


def listed(names: Iterable[object], most: int = 12) -> str:
    """The names with commas between them, cut short if they are many."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def counted(count: float, one: str, many: str = "") -> str:
    """A count with its noun, such as "1 study" or "2,400 participants"."""
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"

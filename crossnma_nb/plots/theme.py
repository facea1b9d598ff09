"""Sizes, in points, and the colour-blind-safe palette of Okabe and Ito."""

MM = 72 / 25.4
WIDTH = 170 * MM
MAX_HEIGHT = 215 * MM  # an A4 page, less its margins, a heading and a caption

TEXT = 8.0
SMALL = 7.0
LEADING = 1.2

INK = "#1c2430"
MUTED = "#5b6573"
RULE = "#c3c9d1"
GRID = "#e7eaee"
STRIPE = "#f4f6f8"
WHITE = "#ffffff"

BLUE = "#0072b2"
VERMILION = "#d55e00"
GREEN = "#009e73"
PURPLE = "#cc79a7"
ORANGE = "#e69f00"
SKY = "#56b4e9"
YELLOW = "#f0e442"
PALE_BLUE = "#cce3f0"

_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
_MARKERS = ("s", "o", "D", "^", "v", "P")


def colour(series: int) -> str:
    """The colour of the series with this position."""
    return _COLOURS[series % len(_COLOURS)]


def marker(series: int) -> str:
    """A shape for each series, so that a figure also reads in grey."""
    return _MARKERS[series % len(_MARKERS)]

"""Choosing fonts, and measuring and wrapping text before anything is drawn."""

import re
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags

from crossnma_nb.formatting import plain
from crossnma_nb.plots.theme import TEXT

# These share their metrics, so an SVG laid out with one reads well with another.
LATIN_FONTS = ("Arial", "Liberation Sans", "Helvetica")
_SCRIPT_FONTS = (
    ("DejaVu Sans",),  # comes with matplotlib
    ("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei"),
    ("Hiragino Sans", "Yu Gothic", "IPAGothic"),
    ("Apple SD Gothic Neo", "Malgun Gothic", "NanumGothic"),
    ("Noto Sans Devanagari", "Nirmala UI"),
    ("Noto Sans Thai", "Thonburi"),
    ("Arial Unicode MS", "WenQuanYi Zen Hei"),
)
_WORD = re.compile(r"[^ /+-]*[ /+-]+|[^ /+-]+")


@cache
def families() -> tuple[str, ...]:
    """The first installed font for each script, in the order in which they are tried."""
    installed = {entry.name for entry in fontManager.ttflist}
    found = ([name for name in names if name in installed] for names in (LATIN_FONTS, *_SCRIPT_FONTS))
    return tuple(names[0] for names in found if names)


@lru_cache(maxsize=256)
def font(size: float, bold: bool, names: tuple[str, ...]) -> FontProperties:
    """A font with every property given, so that none comes from `rcParams`."""
    weight = "bold" if bold else "normal"
    return FontProperties(
        family=list(names), style="normal", variant="normal", weight=weight, stretch="normal", size=size
    )


def families_for(text: str) -> tuple[str, ...]:
    """Only the fonts that this text needs: each further one slows drawing."""
    return families()[:1] if text.isascii() else families()[: 1 + max(_glyph(c, False)[0] for c in text)]


@lru_cache(maxsize=65536)
def _glyph(character: str, bold: bool) -> tuple[int, float]:
    """Which family has the character, and its advance at a size of one point."""
    for position, name in enumerate(families()):
        face = get_font(findfont(font(TEXT, bold, (name,))))
        if face.get_char_index(ord(character)):
            face.set_size(100, 72)
            glyph = face.load_char(ord(character), LoadFlags.NO_HINTING)
            return position, glyph.linearHoriAdvance / 65536 / 100
    return 0, 1.15


def width(text: str, size: float = TEXT, bold: bool = False) -> float:
    """The width of one line, in points."""
    return size * sum(_glyph(character, bold)[1] for character in text)


def one_line(text: object) -> str:
    """Printable text with single spaces."""
    return " ".join(plain(text).split())


def wrap(text: object, room: float, size: float = TEXT, *, lines: int = 3, bold: bool = False) -> list[str]:
    """Break text into at most `lines` lines no wider than `room`.

    Text that is still too long loses its middle, since names often differ only in a final dose or year.
    """
    rest = one_line(text)
    wrapped: list[str] = []
    while rest[_fitting(rest, room, size, bold) :]:
        if len(wrapped) == lines - 1:
            half = (room - size) / 2
            head, tail = _fitting(rest, half, size, bold), _fitting(rest[::-1], half, size, bold)
            return [*wrapped, f"{rest[:head]}…{rest[-tail:]}"]
        fitting = _fitting(rest, room, size, bold)
        ends = [word.end() for word in _WORD.finditer(rest[: fitting + 2])]
        end = max((end for end in ends if len(rest[:end].rstrip()) <= fitting), default=fitting)
        wrapped.append(rest[:end].rstrip())
        rest = rest[end:].lstrip()
    return [*wrapped, rest]


def _fitting(text: str, room: float, size: float, bold: bool) -> int:
    """How many leading characters fit; at least one, so that wrapping always advances."""
    for position, character in enumerate(text):
        room -= size * _glyph(character, bold)[1]
        if room < -1e-6:
            return max(position, 1)
    return len(text)


def widest(blocks: list[list[str]], size: float = TEXT, bold: bool = False) -> float:
    """The width of the longest line among wrapped texts."""
    return max((width(line, size, bold) for lines in blocks for line in lines), default=0.0)

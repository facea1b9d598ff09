"""Figures as SVG and PNG, with the same bytes for the same figure."""

from hashlib import sha256
from io import StringIO
from math import cos, radians, sin
from typing import Any

import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text

from crossnma_nb.plots.text import LATIN_FONTS, width
from crossnma_nb.plots.typesetting import picture

_ANCHORS = {"left": ("start", 0.0), "center": ("middle", 0.5), "right": ("end", 1.0)}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Label(Text):
    """One line of literal text on its baseline. It skips `Text`'s layout, most of the cost of a table."""

    def set_clip_path(self, *_: Any, **__: Any) -> None:
        """A label is never clipped, and the path that its axes offer costs more than the label."""

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        x, y = self.get_transform().transform(self.get_position())
        if isinstance(renderer, _SvgRenderer):
            renderer.draw_label(self, x, y)
            return
        length = width(self.get_text(), float(self.get_fontsize()), self.get_fontweight() == "bold")
        shift = np.asarray(renderer.points_to_pixels(length)) * _ANCHORS[self.get_horizontalalignment()][1]
        angle = self.get_rotation()
        x, y = x - shift * cos(radians(angle)), y - shift * sin(radians(angle))
        if renderer.flipy():
            y = renderer.get_canvas_width_height()[1] - y
        context = renderer.new_gc()
        context.set_foreground(self.get_color())
        renderer.draw_text(context, x, y, self.get_text(), self.get_fontproperties(), angle, mtext=self)
        context.restore()


class _SvgRenderer(RendererSVG):
    """Searchable text and repeatable ids, which matplotlib offers only through global `rcParams`."""

    def _make_id(self, type: str, content: Any) -> str:
        return type + sha256(str(content).encode()).hexdigest()[:10]

    def draw_label(self, label: Label, x: float, y: float) -> None:
        names = dict.fromkeys([*label.get_fontfamily(), *LATIN_FONTS])
        position = f"translate({x:.2f} {self.height - y:.2f})"
        attributes = {
            "transform": position + (f" rotate({-angle:.2f})" if (angle := label.get_rotation()) else ""),
            "font-family": ",".join([*names, "sans-serif"]),
            "font-size": f"{label.get_fontsize():.3g}",
            "font-weight": str(label.get_fontweight()),
            "text-anchor": _ANCHORS[label.get_horizontalalignment()][0],
            "fill": to_hex(label.get_color()),
        }
        self.writer.element("text", label.get_text(), attrib=attributes)


def to_svg(figure: Figure) -> bytes:
    """Draw a figure as a UTF-8 SVG file, whose text can be searched and edited."""
    buffer = StringIO()
    across, down = (72 * figure.get_size_inches()).round(2)
    renderer = _SvgRenderer(across, down, buffer, metadata=_NO_METADATA)
    shown_at = figure.dpi
    figure.set_dpi(72)
    try:
        figure.draw(renderer)
    finally:
        figure.set_dpi(shown_at)
    renderer.finalize()
    drawing = buffer.getvalue()
    return drawing[drawing.index("<svg") :].encode()


def to_png(figure: Figure, dpi: float = 200) -> bytes:
    """Draw a figure as a PNG file, at `dpi` dots to the inch."""
    return picture(to_svg(figure), dpi)


class Plot(Figure):
    """A matplotlib figure that a notebook shows even when pyplot was never imported."""

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {"image/png": to_png(self)}, {"image/png": {"width": round(110 * self.get_figwidth())}}

"""Running Typst, which typesets the PDF and turns figures into Word's pictures."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import typst

_PICTURE = b'#set page(width: auto, height: auto, margin: 0pt)\n#image("figure.svg")'


def typeset(main: str, files: Mapping[str, bytes], **options: Any) -> Any:
    """Compile one of the files, in a folder that holds nothing else."""
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return typst.compile(str(Path(folder, main)), root=folder, font_paths=_fonts(), **options)


def picture(svg: bytes, dpi: float) -> bytes:
    """A figure as a PNG file, in less than half the time that matplotlib takes."""
    return typeset("picture.typ", {"picture.typ": _PICTURE, "figure.svg": svg}, format="png", ppi=dpi)


@cache
def _fonts() -> typst.Fonts:
    """The system's fonts and matplotlib's, which the figures were measured with; found once."""
    return typst.Fonts(font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])

"""Running Typst, which typesets the PDF and turns figures into pictures."""

import struct
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import typst

_PICTURE = b'#set page(width: auto, height: auto, margin: 0pt)\n#image("figure.svg")'
_PNG_HEADER = 33  # bytes, with the signature


def typeset(main: str, files: Mapping[str, bytes], **options: Any) -> Any:
    """Compile one of the files, in a folder that holds nothing else."""
    with TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return typst.compile(str(Path(folder, main)), root=folder, font_paths=_fonts(), **options)


def picture(svg: bytes, dpi: float) -> bytes:
    """An SVG file as a PNG file. Where there is much text, that takes a third of matplotlib's time."""
    png = typeset("picture.typ", {"picture.typ": _PICTURE, "figure.svg": svg}, format="png", ppi=dpi)
    # Journals ask for the resolution, which Typst leaves out. Pillow could add it only by compressing again.
    chunk = b"pHYs" + struct.pack(">IIB", *[round(dpi / 0.0254)] * 2, 1)
    return png[:_PNG_HEADER] + struct.pack(">I13sI", 9, chunk, zlib.crc32(chunk)) + png[_PNG_HEADER:]


@cache
def _fonts() -> typst.Fonts:
    """The system's fonts and matplotlib's, which the figures were measured with; found once."""
    return typst.Fonts(font_paths=[str(Path(matplotlib.get_data_path(), "fonts", "ttf"))])

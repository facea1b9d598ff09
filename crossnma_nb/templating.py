"""The Jinja environment that renders every template."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape


@cache
def environment(overrides: Path | None = None) -> Environment:
    """Templates are looked up in `overrides` first, then among the package's own."""
    shipped = Path(str(files("crossnma_nb.templates")))
    return Environment(
        loader=FileSystemLoader([overrides, shipped] if overrides else shipped),
        autoescape=select_autoescape(["html", "html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )

"""Where the workbench keeps uploads and exports, and how the browser fetches them."""

import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from itertools import count
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import quote

from crossnma_nb.errors import CrossnmaError
from crossnma_nb.output import write_atomically

UPLOADS, EXPORTS = "crossnma-data", "crossnma-results"
SMALL_DOWNLOAD = 1_000_000  # bytes; a larger file comes from the server, if it can
LARGEST_INLINE = 15_000_000  # browsers stall on links that hold much more


def safe_name(name: str) -> str:
    """A file name that stays in its folder and is valid on every system."""
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r'[<>:"|?*\x00-\x1f]', "_", last)[-120:].strip(". ") or "file"


def _numbered(folder: Path, name: str) -> Iterator[Path]:
    first = folder / safe_name(name)
    yield first
    yield from (first.with_stem(f"{first.stem}-{number}") for number in count(2))


def write_new(folder: Path, name: str, write: Callable[[Path], object]) -> Path:
    """Have `write` fill a file of this name, numbered if the name is taken. Nothing is overwritten."""
    for path in _numbered(folder, name):
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it may hold participants' rows
            if os.path.lexists(path):
                continue
            path.touch(exist_ok=False)  # claims the name against another workbench in this folder
        except OSError as error:
            raise CrossnmaError(f"Could not write in {folder}: {error.strerror}.") from None
        break
    try:
        write(path)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return path


def keep(folder: Path, name: str, content: bytes) -> Path:
    """The file in `folder` with this content, written unless it is there already."""
    for path in _numbered(folder, name):
        if not path.exists():
            break
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return path
    return write_new(folder, name, lambda path: write_atomically(path, content))


def shown_path(path: Path, folder: Path) -> str:
    """Relative to the folder where it lies inside it."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def data_uri(name: str, content: bytes) -> str:
    return f"data:{guess_type(name)[0] or 'application/octet-stream'};base64,{b64encode(content).decode()}"


def download_address(path: Path) -> str | None:
    """A link to the file, or None where it is too large for one and no server offers it."""
    size = path.stat().st_size
    if size > SMALL_DOWNLOAD and (served := _served_address(path)):
        return served
    return data_uri(path.name, path.read_bytes()) if size <= LARGEST_INLINE else None


def _served_address(path: Path) -> str | None:
    """Its address on the Jupyter server that started this kernel."""
    try:
        from jupyter_server.serverapp import list_running_servers
    except ModuleNotFoundError:
        return None
    for server in list_running_servers():
        root = Path(server["root_dir"]).resolve()
        if str(server["pid"]) == os.environ.get("JPY_PARENT_PID") and path.is_relative_to(root):
            return f"{server['base_url']}files/{quote(path.relative_to(root).as_posix())}?download=1"
    return None

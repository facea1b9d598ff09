"""Writing files so that a failed or interrupted write leaves the earlier file whole."""

import os
from pathlib import Path
from secrets import token_hex

from crossnma_nb.errors import CrossnmaError


def write_atomically(path: str | Path, content: bytes | str) -> Path:
    """Write beside the target, then rename over it."""
    target = Path(path)
    partial = target.with_name(f".{target.name}.{token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise CrossnmaError(
            f"Could not write {target}: {error.strerror}. Any earlier file of that name is unchanged."
        ) from error
    return target

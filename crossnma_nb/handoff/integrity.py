"""Whether an archive's files are as they were written. They are read within limits, and none is unpacked."""

import hashlib
import json
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from crossnma_nb.data import SIZE_LIMITS
from crossnma_nb.errors import InputError
from crossnma_nb.formatting import listed
from crossnma_nb.handoff import sealing

MOST_BYTES = SIZE_LIMITS["unpacked bytes"]
MOST_TEXT = 2**25  # bytes of a manifest, analysis file or results


def member_text(archive: zipfile.ZipFile, name: str) -> str:
    if archive.getinfo(name).file_size > MOST_TEXT:
        raise InputError(f"{name} in the archive has more than {MOST_TEXT:,} bytes, which is the limit.")
    return member_bytes(archive, name).decode()


def member_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as file:  # a bare read() would inflate past a size that was stated falsely
        return file.read(archive.getinfo(name).file_size)


def changes(archive: zipfile.ZipFile, path: Path) -> Iterator[str]:
    """A sentence for each way in which the archive differs from its manifest and checksums."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    if len(members) > sealing.MOST_FILES or sum(m.file_size for m in members) > MOST_BYTES:
        raise InputError(f"{path} is past the limit of {sealing.MOST_FILES:,} files or {MOST_BYTES:,} unpacked bytes.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise zipfile.BadZipFile  # other methods are inflated with no bound
    uses = Counter(member.filename for member in archive.infolist())
    if unsafe := [name for name, count in uses.items() if count > 1 or not _stays_inside(name)]:
        yield f"These names are repeated, or lead outside the archive. Do not unpack it: {listed(unsafe)}."
        return
    manifest = json.loads(member_text(archive, sealing.MANIFEST))
    found = {}
    for member in members:
        with archive.open(member) as file:
            found[member.filename] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    listing = found.pop(sealing.CHECKSUMS)
    stated = manifest["files"] | {sealing.MANIFEST: found[sealing.MANIFEST]}
    kinds = {
        "Changed": [name for name in stated if name in found and found[name] != stated[name]],
        "Missing": [name for name in stated if name not in found],
        "Added": [name for name in found if name not in stated],
    }
    yield from (f"{kind}: {listed(names)}." for kind, names in kinds.items() if names)
    if any(kinds.values()):
        return
    if listing != sealing.digest(sealing.checksum_list(found)):
        yield f"Changed: {sealing.MANIFEST} or {sealing.CHECKSUMS}."
    elif sealing.seal_is_broken(path, archive.comment):
        yield "The zip file itself has changed since it was written."
    elif manifest["format"] > sealing.FORMAT:
        raise InputError(f"{path} is from a later version. Upgrade crossnma_nb to verify it.")


def _stays_inside(name: str) -> bool:
    return not (name.startswith("/") or "\\" in name or ":" in name or ".." in name.split("/"))

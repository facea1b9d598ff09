"""The zip file of an archive, and its checksums."""

import hashlib
import re
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

FORMAT = 1
MANIFEST, CHECKSUMS, ANALYSIS, RESULTS = "manifest.json", "SHA256SUMS", "analysis.toml", "results.json"
MOST_FILES = 5_000
_SEAL = b"sha256 of all bytes before it: "
_DIGEST = 64


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum_list(digests: Mapping[str, str]) -> bytes:
    """In the form that `sha256sum -c` reads."""
    return "".join(f"{digests[name]}  {name}\n" for name in sorted(digests)).encode()


def sealed(files: Mapping[str, bytes]) -> bytes:
    """A zip of the files and their checksums. Its comment is a checksum of the zip's own bytes."""
    listing = checksum_list({name: digest(content) for name, content in files.items()})
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {**files, CHECKSUMS: listing}.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=3)
        archive.comment = _SEAL + b"0" * _DIGEST
    body = buffer.getvalue()[:-_DIGEST]
    return body + digest(body).encode()


def seal_is_broken(path: Path, comment: bytes) -> bool:
    """An archive that was unpacked and zipped again has no seal, and is judged by its files alone."""
    content = path.read_bytes()
    if not comment and _SEAL not in content[-len(_SEAL) - _DIGEST :]:
        return False
    return hashlib.sha256(memoryview(content)[:-_DIGEST]).hexdigest().encode() != content[-_DIGEST:]


def data_name(kind: str, original: str) -> str:
    """Where a data file lies in an archive. Only the ending of its name is kept, which tells its format."""
    ending = re.search(r"(\.[A-Za-z0-9]{1,8})?(\.(gz|bz2|xz|zip))?$", original)
    return f"data/{kind}{ending[0].lower() if ending else ''}"

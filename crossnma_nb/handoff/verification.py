"""Verify an archive that may come from anyone.

None of its code or templates is run. Only its data tables are unpacked, under names that are chosen here.
"""

import json
import tomllib
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, Literal

from crossnma_nb.analysis import Analysis
from crossnma_nb.errors import ConvergenceWarning, InputError, SamplingError
from crossnma_nb.formatting import counted, listed, plain
from crossnma_nb.handoff import sealing
from crossnma_nb.handoff.agreement import ERRORS, disagreements
from crossnma_nb.handoff.integrity import MOST_BYTES, changes, member_bytes, member_text
from crossnma_nb.model.options import Sampling
from crossnma_nb.output import write_atomically
from crossnma_nb.progress import Watcher

MOST_SAMPLING = {"chains": 4, "min_ess": 4_000, "max_draws": 50_000}
_REPEATED_CHECKS = {"node_splits": "node_split", "unrelated_means": "unrelated_means"}  # by their keys in results.json
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_BEYOND = (
    "Only results.json's effects, parameters, ranks, absolute effects, fit, populations, survival, node splits and "
    "unrelated means can be compared with a refit; not its other checks, nor the report, figures, draws, saved fit, "
    "notebook or JAGS files.",
    "Checksums do not show who made the archive, or that its data are true. Compare its SHA-256 with the author's.",
)


@dataclass(frozen=True)
class Finding:
    """One thing that was, or could not be, checked."""

    status: Literal["passed", "FAILED", "not checked"]
    text: str


@dataclass(frozen=True, repr=False)
class Verification:
    """What `verify` found. It is true if nothing failed; `reproduced` says whether a refit agreed too."""

    findings: tuple[Finding, ...]
    sha256: str
    reproduced: bool = False

    @property
    def ok(self) -> bool:
        return all(finding.status != "FAILED" for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if not self.ok:
            verdict = "FAILED: do not rely on this archive."
        elif self.reproduced:
            verdict = "VERIFIED: the files are unchanged, and a refit agrees with the results."
        else:
            verdict = "PARTLY VERIFIED: the files are unchanged, but the results were not reproduced."
        # An archive's text must not start a line, where it could pass for a finding.
        lines = [f"{f.status:>11}  {' '.join(plain(f.text).split()):.2000}" for f in self.findings]
        return "\n".join([verdict, *lines, f"SHA-256 of the archive: {self.sha256}"])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(repr(self))}</pre>'


def verify(
    path: str | Path,
    *,
    participants: str | Path | None = None,
    refit: bool = True,
    progress: Watcher | bool = True,
    cancel: Event | None = None,
    executor: Executor | None = None,
) -> Verification:
    """Check an archive's checksums, refit it where there are data, and say what could not be checked.

    Parameters
    ----------
    participants
        The participant file, where the archive was written without it.
    refit
        False checks the checksums alone.
    progress, cancel, executor
        As for `Analysis.fit`.

    Raises
    ------
    InputError
        If a file cannot be opened, or the archive is past the size limits.
    """
    path = Path(path)
    sha256, given = _digest_of(path, MOST_BYTES), Path(participants) if participants else None
    try:
        with zipfile.ZipFile(path) as archive:
            problems = list(changes(archive, path))
    except InputError:
        raise
    except (*_DAMAGE, *_MALFORMED):
        problems = ["This is not a whole archive: it is damaged, cut short, or lacks a readable manifest."]
    if problems:
        return Verification(tuple(Finding("FAILED", text) for text in problems), sha256)
    with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
        findings = [Finding("passed", "Every file matches its checksum, and none is missing or added.")]
        control = {"progress": progress, "cancel": cancel, "executor": executor}
        skipped = Finding("not checked", "The results, because no refit was asked for.")
        findings += _reproduce(archive, Path(folder), given, control) if refit else [skipped]
    reproduced = findings[-1].status == "passed"
    return Verification((*findings, *(Finding("not checked", text) for text in _BEYOND)), sha256, reproduced)


def _digest_of(path: Path, most_bytes: float = float("inf")) -> str:
    try:
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path} has more than {most_bytes:,} bytes, which is the limit.")
        return sealing.file_digest(path)
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None


def _reproduce(archive: zipfile.ZipFile, folder: Path, given: Path | None, control: Mapping[str, Any]) -> list[Finding]:
    """The last finding is the refit's."""
    given_digest = _digest_of(given) if given else None
    try:
        manifest, stated = (json.loads(member_text(archive, name)) for name in (sealing.MANIFEST, sealing.RESULTS))
        tables = tomllib.loads(member_text(archive, sealing.ANALYSIS))
        tables["data"] |= _unpacked_data(archive, tables["data"], folder)
        if "participants" in tables["data"] and tables["data"]["participants"] is None:
            [entry] = [entry for entry in manifest["data"] if entry["kind"] == "participants"]
            if given is None:
                need = f"The archive has no participant rows. Give {entry['original_name']} with --participants."
                return [Finding("not checked", f"The results. {need}")]
            if given_digest not in (entry["sha256"], entry["original_sha256"]):
                return [Finding("FAILED", f"{given.name} is not the participant file that was analysed.")]
            tables["data"]["participants"] = given
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = _bounded_analysis(tables).fit(**control)
        if not fit.converged:
            return [Finding("not checked", "The results, because the refit did not converge within verify's limits.")]
        fit.run_checks([name for key, name in _REPEATED_CHECKS.items() if stated.get(key)], **control)
        wrong, compared = disagreements(stated, fit)
    except (InputError, SamplingError) as error:
        return [Finding("FAILED", f"The archive's analysis could not be refitted. {error}")]
    except _MALFORMED:
        return [Finding("FAILED", "The archive's manifest, analysis file or results are not in the expected form.")]
    if stated.get("converged") is not True:
        return [Finding("FAILED", "The archived fit did not converge, by its own account.")]
    if wrong:
        return [Finding("FAILED", f"A refit contradicts results.json: {listed(wrong, 8)}.")]
    agreed = f"A refit agrees with {counted(compared, 'number')} of results.json, within {ERRORS} Monte Carlo errors."
    return [Finding("passed", agreed)]


def _unpacked_data(archive: zipfile.ZipFile, data: Mapping[str, Any], folder: Path) -> dict[str, Path | None]:
    """Each table's file in `folder`, or None for participants that were withheld."""
    paths: dict[str, Path | None] = {}
    for kind in (kind for kind in ("aggregate", "participants") if kind in data):
        name = sealing.data_name(kind, data[kind][-40:])
        if data[kind] != name:
            raise InputError(f"data.{kind} must name a file of the archive, such as data/{kind}.csv.")
        is_withheld = kind == "participants" and name not in archive.namelist()
        paths[kind] = None if is_withheld else write_atomically(folder / name, member_bytes(archive, name))
    return paths


def _bounded_analysis(tables: Mapping[str, Any]) -> Analysis:
    """Without its report's templates or its checks, and with a limit on its sampling."""
    sampling = Sampling(**tables.get("sampling", {}))
    limits = {name: min(getattr(sampling, name), most) for name, most in MOST_SAMPLING.items()}
    kept = {name: table for name, table in tables.items() if name not in ("report", "checks")}
    kept["sampling"] = sampling.replace(**limits, likelihood="auto")
    return Analysis(**kept)

"""From fits to a report's file."""

from __future__ import annotations  # or inspect.signature() fails on names that only mypy imports

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from crossnma_nb.errors import InputError
from crossnma_nb.output import write_atomically
from crossnma_nb.report.contents import compose
from crossnma_nb.report.document import Document
from crossnma_nb.report.formats import render, renderer

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit
    from crossnma_nb.progress import Watcher


def write_report(fits: Fit | Sequence[Fit], path: str | Path, **options: Any) -> Path:
    """Write a report in the format of the file's ending: .html, .pdf, .docx or .xlsx.

    The options are those of `build_report`. If writing fails, an earlier file of that name stays whole.
    """
    return write_atomically(path, report_bytes(fits, Path(path).suffix[1:].lower(), **options))


def report_bytes(fits: Fit | Sequence[Fit], format: str, **options: Any) -> bytes:
    """A report as the bytes of an "html", "pdf", "docx" or "xlsx" file, with the options of `build_report`."""
    renderer(format)  # refused before the checks take their time
    return render(build_report(fits, **options), format)


def build_report(
    fits: Fit | Sequence[Fit],
    *,
    title: str | None = None,
    checks: Sequence[str] | bool | None = None,
    progress: Watcher | bool = True,
    cancel: Event | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Document:
    """Build the document once, for `formats.render` to give in any format.

    Parameters
    ----------
    fits
        A fit, or one for each outcome of a review.
    title
        By default the analysis's title.
    checks
        The checks to run first: their names, True for all that apply, or False for none. By default those of
        `checks.run`, or else all that apply. Checks that a fit holds already are reported, and not run again.
    progress, cancel, executor
        As for `Analysis.fit`.
    **options
        Those of `Report`. They override the `[report]` table of the (first) analysis.
    """
    outcomes = list(fits) if isinstance(fits, Sequence) else [fits]
    if not outcomes or not all(hasattr(fit, "run_checks") for fit in outcomes):
        raise InputError("A report needs a fit, or a list of fits: call `analysis.fit()` first.")
    report = outcomes[0].analysis.report.replace(**options)
    if report.sections is None or {"summary", "checks"} & set(report.sections):
        for fit in outcomes:
            _run_checks(fit, checks, progress=progress, cancel=cancel, executor=executor)
    return compose(outcomes, report, title)


def _run_checks(fit: Fit, checks: Sequence[str] | bool | None, **control: Any) -> None:
    wanted = fit.analysis.checks.run if checks is None else checks
    if wanted is not None and not wanted:
        return
    names = None if wanted is None or isinstance(wanted, bool) else wanted
    fit.run_checks(names, **control)

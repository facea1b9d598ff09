"""Gather everything that a reviewer needs into one zip file."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, wait
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crossnma_nb.engine.costs import MOST_EXACT_LINES
from crossnma_nb.engine.workers import Control, Progress
from crossnma_nb.errors import Cancelled, InputError
from crossnma_nb.fit import Fit
from crossnma_nb.handoff import sealing
from crossnma_nb.handoff.data_files import DataFile, stage_data
from crossnma_nb.handoff.integrity import MOST_BYTES
from crossnma_nb.handoff.notebook import notebook_kernel
from crossnma_nb.handoff.plain_jags import DATA, jags_files
from crossnma_nb.output import write_atomically
from crossnma_nb.progress import Watcher, controlled
from crossnma_nb.results.estimation import export_model
from crossnma_nb.results.summaries import by_treatment
from crossnma_nb.templating import environment

if TYPE_CHECKING:
    from crossnma_nb.report.document import Document

MOST_DRAWS = 20_000  # rows of draws.csv
_REPORTS = {"report.html": "html", "report.pdf": "pdf", "report.docx": "docx", "tables.xlsx": "xlsx"}


def write_handoff(
    fit: Fit,
    path: str | Path,
    *,
    participants: bool = False,
    whole_files: bool = False,
    notebook: bool = True,
    checks: Sequence[str] | bool | None = None,
    progress: Watcher | bool = True,
    cancel: Event | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Path:
    """Write the reviewer's archive, a zip file. It needs the `handoff` extra, and the analysis's data files.

    Parameters
    ----------
    participants
        Include the participants' rows: their table, and the JAGS data. By default neither is in the archive.
    whole_files
        Copy data files as they are. By default only the sheet and columns that were analysed go in.
    notebook
        Include a notebook that repeats the analysis and its report. It is executed, which takes as long again.
    checks, progress, cancel, executor, **options
        As for `write_report`.
    """
    if not isinstance(fit, Fit):
        raise InputError("An archive holds one fit. For several outcomes, write an archive for each.")
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch).resolve()
        staged, entries = stage_data(fit, folder, participants, whole_files)
        execute = stack.enter_context(notebook_kernel(folder)) if notebook else None
        from crossnma_nb.report.formats import renderer  # matplotlib is slow to import, and `verify` needs none
        from crossnma_nb.report.writing import build_report

        renderers = {name: renderer(format) for name, format in _REPORTS.items()}
        document = build_report(fit, checks=checks, progress=progress, cancel=cancel, executor=executor, **options)
        control = stack.enter_context(controlled(progress, cancel, executor))
        files = _analysis_files(staged, folder, document, options) | {"draws.csv": _draws(fit)}
        files |= {entry.path: (folder / entry.path).read_bytes() for entry in entries if entry.included}
        withheld = next((entry for entry in entries if not entry.included), None)
        executing = execute(list(fit.checks), withheld.path if withheld else "") if execute else None
        _stage(control, "Writing the JAGS model", 0.1)
        files |= _plain_model(staged, control, with_data=withheld is None)
        jobs = {name: partial(render, document) for name, render in renderers.items()} | _figures(document)
        files = _rendered(jobs, control) | files
        if executing:
            while wait([executing], timeout=0.2).not_done:
                _stage(control, "Executing the notebook", 0.7)
            files["reproduce.ipynb"] = executing.result()
    files = _described(fit, files, entries)
    if sum(map(len, files.values())) > MOST_BYTES:
        raise InputError(
            f"The archive would unpack to more than {MOST_BYTES:,} bytes, which `verify` refuses. "
            "Leave the participants out, or fit with fewer draws."
        )
    return write_atomically(path, sealing.sealed(files))


def _stage(control: Control, name: str, fraction: float) -> None:
    if control.cancel.is_set():
        raise Cancelled("The archive was cancelled.")
    control.tell(Progress(name, fraction))


def _rendered(jobs: Mapping[str, Callable[[], bytes]], control: Control) -> dict[str, bytes]:
    files = {}
    for done, (name, job) in enumerate(jobs.items()):
        _stage(control, "Writing the report", 0.2 + 0.5 * done / len(jobs))
        files[name] = job()
    return files


def _figures(document: Document) -> dict[str, Callable[[], bytes]]:
    """What makes each figure's files, which are named by its number in the report."""
    from crossnma_nb.report.document import Figure, walk

    def file(figure: Figure, ending: str, page: int) -> bytes:
        return (figure.svgs if ending == "svg" else figure.pngs)[page]

    jobs: dict[str, Callable[[], bytes]] = {}
    for number, figure in enumerate((b for b in walk(document.blocks) if isinstance(b, Figure)), 1):
        topic = "".join(c if c.isascii() and c.isalnum() else "-" for c in figure.id)[:40]
        for page in range(len(figure.pages)):
            name = f"figures/{number:02}-{topic}" + (f"-{page + 1}" if len(figure.pages) > 1 else "")
            jobs |= {f"{name}.{ending}": partial(file, figure, ending, page) for ending in ("svg", "png")}
    return jobs


def _analysis_files(staged: Fit, folder: Path, document: Document, options: dict[str, Any]) -> dict[str, bytes]:
    """The analysis file, results and saved fit. They are written in `folder`, so their paths stay inside it."""
    from crossnma_nb.report.outline import logo

    options, written = dict(options), []
    title = options.pop("title", None) or staged.analysis.title
    if picture := logo(document):
        written.append(write_atomically(folder / "logo.png", picture))
    # Templates are code, which no reviewer should have to run.
    report = options | {"templates": None, "logo": written[0] if written else None}
    staged = replace(staged, analysis=staged.analysis.with_options(report=report).replace(title=title))
    written += [
        staged.analysis.save(folder / sealing.ANALYSIS),
        staged.save_results(folder / sealing.RESULTS),
        staged.save(folder / "fit.crossnma"),
    ]
    return {path.name: path.read_bytes() for path in written}


def _draws(fit: Fit) -> bytes:
    """Joint draws, a row each, so that an economic model keeps their correlations."""
    named = fit.reported_draws()
    if fit.has_baseline:
        named |= by_treatment(fit.absolute_draws(), [f"{fit.absolute_kind()}[{name}]" for name in fit.treatments])
    chains, draws = next(iter(named.values())).shape
    kept = np.linspace(0, draws - 1, min(draws, MOST_DRAWS // chains)).round().astype(int)
    columns = {"chain": np.repeat(np.arange(chains) + 1, len(kept)), "draw": np.tile(kept + 1, chains)}
    columns |= {name: values[:, kept].ravel() for name, values in named.items()}
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.8g", lineterminator="\n").encode()


def _plain_model(fit: Fit, control: Control, with_data: bool) -> dict[str, bytes]:
    try:
        model = export_model(fit.full_network(), fit.spec, fit.settings, control)
    except InputError:  # the same model has been fitted, so only its size can be refused
        return {}
    files = jags_files(model, fit.spec.sampling.seed)
    return {f"jags/{name}": content for name, content in files.items() if with_data or name != DATA}


def _described(fit: Fit, files: dict[str, bytes], entries: list[DataFile]) -> dict[str, bytes]:
    """The files, after a README and with a manifest."""
    readme = environment().get_template("handoff/README.txt.j2")
    text = readme.render(
        fit=fit, files=files, data=entries, most_rows=f"{MOST_EXACT_LINES:,}", most_draws=f"{MOST_DRAWS:,}"
    )
    files = {"README.txt": text.encode()} | files
    manifest = {
        "format": sealing.FORMAT,
        "title": fit.analysis.title,
        "created": fit.created,
        "converged": fit.converged,
        "versions": fit.versions,
        "data": [asdict(entry) for entry in entries],
        "files": {name: sealing.digest(content) for name, content in files.items()},
    }
    return files | {sealing.MANIFEST: (json.dumps(manifest, indent=2, ensure_ascii=False) + "\n").encode()}

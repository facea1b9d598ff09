"""The files that the workbench writes, and the Python that does the same analysis."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import crossnma_nb as cn
from crossnma_nb.analysis import Analysis
from crossnma_nb.fit import Fit
from crossnma_nb.widgets import files
from crossnma_nb.widgets.review import GROUPS, KINDS
from crossnma_nb.widgets.state import EXAMPLE_FOLDER, WorkbenchState

REPORTS = {"report.html": "HTML", "report.pdf": "PDF", "report.docx": "Word", "report.xlsx": "Excel"}
OTHERS = {"handoff.zip": "Handoff archive", "results.json": "results.json", "fit.crossnma": "Saved fit"}


def _writer(name: str, fit: Fit, controls: dict[str, Any]) -> Callable[[Path], object]:
    if name in REPORTS:
        return lambda path: cn.write_report(fit, path, **controls)
    return {
        "handoff.zip": lambda path: cn.write_handoff(fit, path, **controls),
        "results.json": fit.save_results,
        "fit.crossnma": fit.save,
    }[name]


def export(state: WorkbenchState, name: str) -> None:
    """Start writing one of `REPORTS` or `OTHERS` from the current fit. It then joins `state.exported`."""
    with state.lock:
        write, run = _writer(name, state.current_fit(), dict(state.controls)), state.shown

        def work() -> Path:
            path = files.write_new(state.folder / files.EXPORTS, name, write)
            state.cancelled.clear()  # too late: the file is there, and the user must hear of it
            return path

        def finish(path: Path) -> None:
            state.count_checks()  # a report runs those that it needs
            if state.shown is run and not state.stale:
                state.exported = (*state.exported, path)
            else:
                state.notice = f"{path.name} was written from {run.label}, before your last change."

        state.start(f"Writing {name}", work, finish)


def save_analysis(state: WorkbenchState, name: str = "analysis.toml") -> Path:
    """Write the analysis file in the workbench's folder, never over another.

    An example's data, or a DataFrame of study results, get a file there for it to point to.
    """
    analysis, uploads = state.analysis, state.folder / files.UPLOADS
    kept: dict[str, Path] = {}
    for kind in KINDS:
        origin = analysis.data.origin(kind)
        if isinstance(origin, Path) and origin.parent == EXAMPLE_FOLDER:
            kept[kind] = files.keep(uploads, origin.name, origin.read_bytes())
        elif isinstance(origin, pd.DataFrame) and kind == "aggregate":
            text = origin.to_csv(index=any(origin.index.names), decimal=analysis.data.decimal or ".")
            kept[kind] = files.keep(uploads, "aggregate.csv", text.encode(analysis.data.encoding or "utf-8"))
    name = name if name.endswith(".toml") else f"{name}.toml"
    return files.write_new(state.folder, name, analysis.with_options(data=kept).save)


def python_code(analysis: Analysis, folder: Path) -> str:
    """A script for the same analysis, to run in `folder`. Every value is written as a literal."""
    lines = []
    for table, values in analysis.to_dict(folder).items():
        if table not in GROUPS:
            lines.append(f"    {table}={values!r},")
            continue
        arguments = [f"{name}={_literal(analysis, table, name, value)}" for name, value in values.items()]
        listed = ", ".join(arguments)
        listed = listed if len(listed) < 70 else "".join(f"\n        {text}," for text in arguments) + "\n    "
        lines.append(f"    {table}=cn.{GROUPS[table].__name__}({listed}),")
    frames = [kind for kind in KINDS if isinstance(analysis.data.origin(kind), pd.DataFrame)]
    start = ["import crossnma_nb as cn", "", *(f"# `{kind}` is your DataFrame." for kind in frames)]
    return "\n".join([*start, "analysis = cn.Analysis(", *lines, ")", "fit = analysis.fit()", ""])


def _literal(analysis: Analysis, table: str, name: str, value: Any) -> str:
    held = getattr(getattr(analysis, table), name)
    if isinstance(held, pd.DataFrame):
        return name
    return repr(str(held) if isinstance(held, Path) and value.startswith("..") else value)

"""The workbench's one state object: the options so far, what they amount to, and the runs."""

import time
import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import traitlets

from crossnma_nb import examples
from crossnma_nb.analysis import Analysis
from crossnma_nb.checks.check import Check
from crossnma_nb.checks.options import Checks
from crossnma_nb.data.settings import Kind
from crossnma_nb.errors import ConvergenceWarning, CrossnmaError, InputError, refuse, suggestion
from crossnma_nb.fit import Fit
from crossnma_nb.widgets import files
from crossnma_nb.widgets.dependents import with_changes
from crossnma_nb.widgets.jobs import Jobs, warm_up
from crossnma_nb.widgets.review import GROUPS, KINDS, Review, Tables, file_versions, review

EXAMPLE_FOLDER = Path(examples.__file__).resolve().parent
type Origin = str | Path | pd.DataFrame

warnings.filterwarnings("ignore", category=ConvergenceWarning, module=__name__)  # the page says so itself


@dataclass(frozen=True, eq=False)
class Run:
    """One finished fit, numbered from 1. `basis` is everything that decided it."""

    number: int
    fit: Fit
    basis: object
    seconds: float
    _checks: dict[Checks, dict[str, Check]] = field(default_factory=dict)

    def under(self, analysis: Analysis) -> Fit:
        """The fit with a later title, report text and options of checks. Checks made under others stay apart."""
        wanted, own = (found.checks.replace(run=None) for found in (analysis, self.fit.analysis))
        checks = self.fit.checks if wanted == own else self._checks.setdefault(wanted, {})
        return replace(self.fit, analysis=analysis, checks=checks)

    @property
    def label(self) -> str:
        return f"Run {self.number}"


def default_of(table: str, name: str) -> Any:
    """None where the option is required."""
    field = GROUPS[table].model_fields[name]
    return None if field.is_required() else field.get_default(call_default_factory=True)


def _is_default(table: str, name: str, value: Any) -> bool:
    return value is None or (not isinstance(value, pd.DataFrame) and value == default_of(table, name))


class WorkbenchState(Jobs):
    """Everything that the panels show and change. It needs no browser.

    Parameters
    ----------
    analysis
        An `Analysis` or the path of an analysis file to start from.
    folder
        Where typed paths start from, and uploads and exports are kept; by default the current folder.
    executor
        Where fits run; by default on worker processes, which are started now.
    """

    title = traitlets.Unicode()
    review: Any = traitlets.Any(Review(), help="The `Review` of the options as they stand.")
    runs: Any = traitlets.Tuple(help="Every finished `Run`, oldest first.")
    shown: Any = traitlets.Any(None, help="The `Run` whose results are on show.")
    stale = traitlets.Bool(help="Whether the data or options differ from those of the run on show.")
    replaced: Any = traitlets.Any(None, help="The title and options that `undo` would bring back.")
    checked = traitlets.Int(help="Counts the batches of checks that have finished.")
    exported: Any = traitlets.Tuple(help="The files written from the run on show, while it is current.")

    def __init__(
        self,
        analysis: Analysis | str | Path | None = None,
        *,
        folder: str | Path = ".",
        executor: Executor | None = None,
    ) -> None:
        super().__init__()
        self.folder, self.executor = Path(folder).resolve(), executor
        self.tables: Tables = {name: {} for name in GROUPS}
        if analysis is not None:
            self.load(analysis)
        self.warm_up()

    def warm_up(self) -> None:
        if self.executor is None:
            warm_up()

    def get(self, table: str, name: str) -> Any:
        """An option's value, or its default."""
        return self.tables[table].get(name, default_of(table, name))

    def set(self, table: str, **changes: Any) -> None:
        """Change options, as in `set("model", better="lower")`; None restores the default.

        A value that is not valid is kept, and listed among the `problems`.
        """
        known = GROUPS[table].model_fields
        refuse(f"'{name}' is not an option. {suggestion(name, known)}" for name in changes if name not in known)
        with self.lock:
            self._adopt(with_changes(self.tables, table, changes))

    def set_title(self, title: str) -> None:
        with self.lock:
            self.title = title
            self.refresh()

    def use(self, kind: Kind, origin: Origin | None) -> None:
        """Take a path or a DataFrame as the "aggregate" or "participants" data; None removes that file."""
        if isinstance(origin, pd.DataFrame):
            origin = origin.copy()  # or a later edit would change the data behind a current fit
        elif origin is not None:
            origin = self.resolve(origin)
        with self.lock:
            is_last = not any(other in self.tables["data"] for other in KINDS if other != kind)
            if self.is_example and (origin is not None or is_last):
                self.clear()  # nothing of an example may carry over to the user's own data
            self.set("data", **{kind: origin})

    def upload(self, kind: Kind, name: str, content: bytes) -> None:
        """Keep an uploaded file in the folder, where an analysis file can point to it, and use it."""
        self.use(kind, files.keep(self.folder / files.UPLOADS, name, content))

    def resolve(self, path: str | Path) -> Path:
        return (self.folder / Path(path).expanduser()).resolve()

    def load(self, analysis: Analysis | str | Path) -> None:
        """Replace all options with those of an `Analysis` or an analysis file."""
        if not isinstance(analysis, Analysis):
            analysis = Analysis.from_toml(self.resolve(analysis))
        tables = {name: dict(getattr(analysis, name)) for name in GROUPS}
        for kind in KINDS:
            if (origin := tables["data"][kind]) is not None:
                tables["data"][kind] = origin.resolve() if isinstance(origin, Path) else origin.copy()
        self._replace(analysis.title, tables)

    def clear(self) -> None:
        """Start again with no data and default options. The runs stay."""
        self._replace("", {name: {} for name in GROUPS})

    def undo(self) -> None:
        """Bring back the user's own analysis that the last `load` or `clear` replaced."""
        with self.lock:
            earlier, self.replaced = self.replaced, None
            self._replace(*earlier)

    def _replace(self, title: str, tables: Tables) -> None:
        with self.lock:
            if any(self.tables.values()) and not self.is_example:
                self.replaced = (self.title, self.tables)
            self.title = title
            self._adopt(tables)

    def refresh(self) -> None:
        """Look at the data files again, in case they have been edited."""
        with self.lock:
            self._adopt(self.tables)

    def _adopt(self, tables: Tables) -> None:
        self.tables = {
            table: {name: value for name, value in values.items() if not _is_default(table, name, value)}
            for table, values in tables.items()
        }
        try:
            found = review(self.title, self.tables, self.review)
        except Exception:
            self.review = Review(problems=("These data and options could not be checked.",))
            self._mark()
            raise
        if "measure" not in self.tables["model"] and (measure := found.reading.evident_measure()):
            self.set("model", measure=measure)
            return
        with self.hold_trait_notifications():
            self.review = found
            self._mark()

    @property
    def is_example(self) -> bool:
        origins = [self.get("data", kind) for kind in KINDS]
        return any(isinstance(origin, Path) and origin.parent == EXAMPLE_FOLDER for origin in origins)

    @property
    def problems(self) -> tuple[str, ...]:
        """All that blocks a run."""
        return self.review.problems

    @property
    def analysis(self) -> Analysis:
        """The options as they stand. Raises `InputError` while they are incomplete."""
        if self.review.analysis is None:
            raise InputError(self.problems)
        return self.review.analysis

    def _basis(self) -> object:
        """The title, the report's text and the choice of checks change no estimate, so they are not part of it."""
        if (analysis := self.review.analysis) is None:
            return None
        return analysis.data, analysis.spec, file_versions(self.tables["data"])

    def _mark(self) -> None:
        self.stale = self.shown is not None and self.shown.basis != self._basis()
        if self.stale:
            self.exported = ()

    def show(self, run: Run) -> None:
        """Put a run's results on show. The options stay as they are."""
        with self.lock, self.hold_trait_notifications():
            self.shown, self.exported = run, ()
            self._mark()

    def restore(self) -> None:
        """Go back to the data and options of the run on show, keeping the title and the report's text."""
        kept = {name: self.tables[name] for name in ("report", "checks")}
        with self.lock:
            self.load(self.shown.fit.analysis.replace(title=self.title))
            self._adopt({**self.tables, **kept})
        if self.stale:
            raise CrossnmaError(f"The data files have been edited since {self.shown.label}. Run again.")

    @property
    def fit(self) -> Fit | None:
        """The fit of the options as they stand; None before any run. A stale one is refused."""
        with self.lock:
            if self.shown is None:
                return None
            self.refresh()
            if self.stale:
                raise CrossnmaError(
                    f"The data or options have changed since {self.shown.label}. Run again, or go back to its "
                    f"options. In Python, the earlier fit is `runs[{self.shown.number - 1}].fit`."
                )
            return self.fit_on_show

    @property
    def fit_on_show(self) -> Fit:
        return self.shown.fit if self.stale else self.shown.under(self.analysis)

    def current_fit(self) -> Fit:
        if (fit := self.fit) is None:
            raise CrossnmaError("There are no results yet. Press Run first.")
        return fit

    @property
    def controls(self) -> Mapping[str, Any]:
        """The keywords that let a fit or its checks be watched and cancelled."""
        return {"progress": self.tell, "cancel": self.cancelled, "executor": self.executor}

    def run(self) -> None:
        """Start a fit in the background. `wait` blocks until it has ended."""
        with self.lock:
            self.refresh()
            refuse(self.problems)
            analysis, basis, started = self.analysis, self._basis(), time.perf_counter()

            def finish(fit: Fit) -> None:
                run = Run(len(self.runs) + 1, fit, basis, time.perf_counter() - started)
                with self.hold_trait_notifications():
                    self.runs = (*self.runs, run)
                    self.show(run)

            self.start("Starting", lambda: analysis.fit(**self.controls), finish)

    def run_checks(self, names: Sequence[str] | None = None) -> None:
        """Start the named checks of the run on show, or all that apply, in the background."""
        fit = self.current_fit()
        self.start("Checks", lambda: fit.run_checks(names, **self.controls), lambda _: self.count_checks())

    def count_checks(self) -> None:
        self.checked += 1

    @traitlets.observe("notice")
    def _replace_workers(self, _: object) -> None:
        if self.cancelled.is_set():  # cancelling ends them
            self.warm_up()

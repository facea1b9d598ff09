"""`Analysis`: data and options together, as a TOML file or as Python objects."""

import os
import platform
import tomllib
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import fields
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Any, Self

import pandas as pd
import tomlkit
from pydantic import Field

from crossnma_nb.checks.check import Check
from crossnma_nb.checks.options import Checks
from crossnma_nb.data import Data, Network, read_network
from crossnma_nb.engine.diagnostics import array_stats
from crossnma_nb.engine.workers import start_workers
from crossnma_nb.errors import Cancelled, ConvergenceWarning, InputError, refuse
from crossnma_nb.fit import Fit
from crossnma_nb.model.build import build_model, prepare
from crossnma_nb.model.options import Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.model.validation import option_problems
from crossnma_nb.options import Options
from crossnma_nb.output import write_atomically
from crossnma_nb.progress import Watcher, controlled
from crossnma_nb.report.options import Report
from crossnma_nb.results.estimation import estimate
from crossnma_nb.results.options import Survival, Target
from crossnma_nb.results.participant_summaries import summarise_participants
from crossnma_nb.results.storage import unpack
from crossnma_nb.results.targets import check_options

TABLES = (
    "data",
    "model",
    "regression",
    "bias",
    "baseline",
    "target",
    "survival",
    "priors",
    "sampling",
    "checks",
    "report",
)
PATHS = {"data": ("aggregate", "participants"), "report": ("logo", "templates")}


class Analysis(Specification):
    """One analysis. Each group of options may be given as its class or as a dict.

    Examples
    --------
    >>> Analysis(data={"aggregate": arms}, model={"measure": "OR", "better": "lower"}).fit()
    """

    title: str = Field("", description="The title of the analysis and of its report.")
    data: Data
    target: Target = Field(default_factory=Target)
    survival: Survival = Field(default_factory=Survival)
    checks: Checks = Field(default_factory=Checks)
    report: Report = Field(default_factory=Report)

    @classmethod
    def from_toml(cls, path: str | Path) -> Self:
        """Read an analysis file. Its paths are relative to it."""
        try:
            tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot open {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not an analysis file in UTF-8. `crossnma-nb init DATA` writes one.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{path} is not valid TOML: {error}. Put text in quotes, and write paths with forward slashes."
            ) from None
        return cls.from_dict(tables, Path(path).parent)

    @classmethod
    def from_dict(cls, tables: Mapping[str, Any], folder: str | Path = ".") -> Self:
        """From the tables of an analysis file in `folder`."""

        def resolved(_: str, value: Any) -> Any:
            return Path(folder, Path(value).expanduser()).resolve() if isinstance(value, str) else value

        return cls(**_with_paths(tables, resolved))

    def to_dict(self, folder: str | Path | None = None) -> dict[str, Any]:
        """The tables of the analysis file, with the options that are not at their defaults.

        Paths are relative to `folder`, or bare file names without one. A DataFrame has no path, and stands as
        "aggregate.csv" or "participants.csv".
        """

        def written(key: str, value: Path | pd.DataFrame) -> str:
            if isinstance(value, pd.DataFrame):
                return f"{key}.csv"
            relative = value.name if folder is None else os.path.relpath(value.resolve(), Path(folder).resolve())
            return Path(relative).as_posix()

        tables = {name: found for name in TABLES if (found := _changed(getattr(self, name)))}
        return ({"title": self.title} if self.title else {}) | _with_paths(tables, written)

    def to_toml(self, folder: str | Path | None = None) -> str:
        """The text of the analysis file; see `to_dict`."""
        return tomlkit.dumps(self.to_dict(folder))

    def save(self, path: str | Path) -> Path:
        """Write the analysis file. The data must be in files."""
        refuse(
            f"data.{key} is a DataFrame, which an analysis file cannot hold. Save it with `to_csv` and give its path."
            for key in PATHS["data"]
            if isinstance(getattr(self.data, key), pd.DataFrame)
        )
        return write_atomically(path, self.to_toml(Path(path).parent))

    def with_options(self, **tables: Mapping[str, Any]) -> Self:
        """A copy with some options changed, as in `with_options(model={"effects": "common"})`."""
        known = {name: getattr(self, name).replace(**changes) for name, changes in tables.items() if name in TABLES}
        return self.replace(**(tables | known))

    @property
    def spec(self) -> Specification:
        """The options that decide the model."""
        return Specification(**{name: getattr(self, name) for name in Specification.model_fields})

    def prepare(self) -> tuple[Network, Settings]:
        """Read and check the data: the studies to analyse, and the reference, centres and default priors."""
        try:
            network = read_network(self.data, self.model.measure, self.columns)
        except InputError as error:
            raise InputError([*error.problems, *option_problems(self)]) from None
        network, settings = prepare(network, self)
        check_options(self.target, self.survival, network, self, settings)
        return network, settings

    def network(self) -> Network:
        """The studies to analyse. Raises `InputError` with every problem that would stop a fit."""
        network, settings = self.prepare()
        build_model(network, self.spec, settings)
        return network

    def fit(
        self, *, progress: Watcher | bool = True, cancel: Event | None = None, executor: Executor | None = None
    ) -> Fit:
        """Sample until converged, and run the checks that `checks.run` names.

        Parameters
        ----------
        progress
            Whether to show a progress bar; or a function, which is called with a `Progress`.
        cancel
            Set it from another thread to stop the run, which then raises `Cancelled`. If the checks had begun,
            that error's `fit` is the finished fit, as a `KeyboardInterrupt`'s is.
        executor
            Where the work runs; by default, on worker processes that stay warm between fits.
        """
        if executor is None:
            start_workers()
            array_stats()  # imported while the workers start
        network, settings = self.prepare()
        with controlled(progress, cancel, executor) as control:
            found = estimate(network, self.spec, settings, control)
        fit = Fit(
            **{field.name: getattr(found, field.name) for field in fields(found)},
            analysis=self,
            checks={},
            versions=_versions() | {"JAGS": found.sampling.jags_version},
            created=date.today().isoformat(),
            participant_summaries=summarise_participants(found, network),
            fitted_data=network,
        )
        if not fit.converged:
            warnings.warn(fit.notes[0], ConvergenceWarning, stacklevel=2)
        try:
            fit.run_checks(self.checks.run or (), progress=progress, cancel=cancel, executor=executor)
        except (Cancelled, KeyboardInterrupt) as stop:
            stop.fit = fit  # type: ignore[union-attr]
            stop.add_note("The fit and its finished checks are this error's `fit`: in a notebook, sys.last_value.fit.")
            raise
        return fit

    def __repr__(self) -> str:
        return self.to_toml()

    __str__ = __repr__


def _changed(options: Options) -> dict[str, Any]:
    known = type(options).model_fields
    return {
        name: _changed(value) if isinstance(value, Options) else list(value) if isinstance(value, tuple) else value
        for name, value in options
        if isinstance(value, pd.DataFrame) or value != known[name].get_default(call_default_factory=True)
    }


def _with_paths(tables: Mapping[str, Any], change: Callable[[str, Any], Any]) -> dict[str, Any]:
    changed = {
        name: {key: change(key, value) if key in keys else value for key, value in tables[name].items()}
        for name, keys in PATHS.items()
        if isinstance(tables.get(name), Mapping)
    }
    return {**tables, **changed}


@cache
def _versions() -> dict[str, str]:
    packages = ("crossnma-nb", "pyjags", "numpy", "scipy", "pandas", "arviz-stats")
    return {name: version(name) for name in packages} | {"Python": platform.python_version()}


def load_fit(path: str | Path) -> Fit:
    """Reopen a fit that `Fit.save` wrote, with its checks. Nothing is sampled, and no data file is read."""
    content = unpack(path, [Check])
    try:
        analysis = Analysis.from_dict(content.pop("analysis"), Path(path).parent)
        return Fit(**content, analysis=analysis, spec=analysis.spec)
    except KeyError, TypeError, AttributeError:
        raise InputError(f"{path} is not a saved fit. Fit the analysis again.") from None

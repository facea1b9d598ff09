"""`Fit`: a fitted analysis, with its tables, plots, checks and reports."""

from __future__ import annotations  # or inspect.signature() fails on names that only mypy imports

import json
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import pandas as pd

from crossnma_nb.checks.check import Check
from crossnma_nb.checks.refits import RefitResult
from crossnma_nb.checks.running import run_checks
from crossnma_nb.data import Network, read_network
from crossnma_nb.errors import InputError
from crossnma_nb.formatting import interval, intervals
from crossnma_nb.model.build import prepare
from crossnma_nb.model.options import Baseline
from crossnma_nb.output import write_atomically
from crossnma_nb.progress import Watcher, controlled
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.options import Target
from crossnma_nb.results.populations import Populations, populations
from crossnma_nb.results.storage import pack
from crossnma_nb.results.summaries import INTERVAL
from crossnma_nb.results.survival import SurvivalResults
from crossnma_nb.templating import environment

if TYPE_CHECKING:
    from crossnma_nb.analysis import Analysis
    from crossnma_nb.plots.of_fit import FitPlots


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimate):
    """What `Analysis.fit` returns and `load_fit` reopens. Its tables are those of `Estimate`.

    Attributes
    ----------
    checks
        The checks run so far, by name. They are saved with the fit.
    versions
        Of the software that made it.
    participant_summaries
        For populations and survival: small tables that stand in for the participants' rows.
    """

    analysis: Analysis
    checks: dict[str, Check]
    versions: dict[str, str]
    created: str  # an ISO date
    participant_summaries: dict[str, pd.DataFrame] = field(default_factory=dict)
    fitted_data: Network | None = None  # with its participants, so never saved
    # For a later check that needs the same refit, or the same check under other options. Never saved.
    refits_made: dict[Hashable, RefitResult] = field(default_factory=dict)

    @property
    def plot(self) -> FitPlots:
        """The plots: `fit.plot.forest()`, `fit.plot.league()` and so on."""
        from crossnma_nb.plots.of_fit import FitPlots  # matplotlib is slow to import

        return FitPlots(self)

    def populations(
        self, of: str | Sequence[str] | Target | pd.DataFrame | None = None, *, baseline: str | Baseline | None = None
    ) -> Populations:
        """An integrated fit's effects, ranks and absolute outcomes in whole populations.

        Parameters
        ----------
        of
            A study or several; a `Target`; or a row for each person of a target, which reaches no output.
            By default the analysis's target, if it has one, and every study.
        baseline
            For a target: the study whose baseline it takes, or its own average outcome under the reference.
        """
        return self._usual_populations if of is None and baseline is None else self._populations(of, baseline)

    @cached_property
    def _usual_populations(self) -> Populations:
        return self._populations(None, None)

    def _populations(self, of: Any, baseline: str | Baseline | None) -> Populations:
        people = self.participant_summaries.get("covariates", pd.DataFrame())
        if of is None:
            target = self.analysis.target
            return populations(self, people, None, None if target == Target() else target, baseline)
        if isinstance(of, Target | pd.DataFrame | dict):
            return populations(self, people, [], Target(**of) if isinstance(of, dict) else of, baseline)
        studies = [of] if isinstance(of, str | int) else of
        return populations(self, people, [str(name) for name in studies], None, baseline)

    def survival(self, times: Sequence[float] | float | None = None, **options: Any) -> SurvivalResults:
        """Survival at chosen times, its restricted mean, and curves, from participants' event times.

        `times`, `horizon` and `extrapolate` replace the analysis's options of `Survival`.
        """
        if not self.knots:
            raise InputError("Survival needs a study in the main model with participants' times and status.")
        changes = options if times is None else {**options, "times": times}
        return SurvivalResults(self, self.participant_summaries, self.analysis.survival.replace(**changes))

    def full_network(self, all_designs: bool = False) -> Network:
        """The studies analysed with their participants, for a refit. A reopened fit reads its files again.

        With `all_designs`, also any non-randomised studies that the fit left out.
        """
        widens = all_designs and self.spec.bias.drops_nrs
        if not widens and (self.fitted_data or "participants" not in set(self.network.studies["format"])):
            return self.fitted_data or self.network
        try:
            network = read_network(self.analysis.data, self.network.measure, self.spec.columns)
        except InputError as error:
            raise InputError(f"The fit's data files are needed, and cannot be read again. {error}") from None
        if network.checksums != self.network.checksums:
            raise InputError("The data files have changed since this fit was made. Fit the analysis again.")
        return network if widens else prepare(network, self.spec)[0]

    def run_checks(
        self,
        names: Sequence[str] | None = None,
        *,
        progress: Watcher | bool = True,
        cancel: Event | None = None,
        executor: Executor | None = None,
    ) -> dict[str, Check]:
        """Run the named checks, or all that apply, in one batch. Those run before are not repeated."""
        with controlled(progress, cancel, executor) as control:
            return run_checks(self, names, control)

    def check(self, name: str) -> Check:
        """One check, such as "node_split"."""
        return self.run_checks([name])[name]

    def report(self, path: str | Path, **options: Any) -> Path:
        """Write the report in the format of the file's ending: .html, .pdf, .docx or .xlsx.

        The options are those of `write_report`.
        """
        from crossnma_nb.report.writing import write_report  # matplotlib is slow to import

        return write_report(self, path, **options)

    def results(self) -> dict[str, Any]:
        """What results.json holds, with the checks run so far."""
        results = super().results()
        parts: dict[str, Populations | SurvivalResults] = {"survival": self.survival()} if self.knots else {}
        parts |= {"populations": self.populations()} if self.copula else {}
        for name, part in parts.items():
            results[name] = part.results()
            results["notes"] += part.notes
        for check in self.checks.values():
            results |= check.results
            results["notes"] += check.notes
        checks = {name: check.summary() for name, check in self.checks.items()}
        return results | {"checks": checks, "versions": self.versions}

    def save_results(self, path: str | Path) -> Path:
        """Write `results` as JSON."""
        return write_atomically(path, json.dumps(self.results(), indent=2, ensure_ascii=False, allow_nan=False) + "\n")

    def save(self, path: str | Path) -> Path:
        """Write the fit, for `load_fit` to reopen without a refit. It holds no participant rows."""
        content = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        del content["spec"], content["fitted_data"], content["refits_made"]
        return write_atomically(path, pack(content | {"analysis": self.analysis.to_dict(Path(path).parent)}))

    def _headline(self) -> str:
        model = self.spec.model
        return (
            f"{self.measure.name.capitalize()}s against {self.reference}, {model.effects} effects, from "
            f"{len(self.network.studies)} studies; {model.better} is better."
        )

    def _overview(self) -> Any:
        """The main table, as text: best ranked first."""
        ranks, effects = self.ranks(), self.effects()
        cells = dict(zip(effects.index, intervals(effects[INTERVAL].to_numpy()), strict=True))
        columns = {
            "Median (95% interval)": ranks.index.map(cells).fillna("reference"),
            "SUCRA": ranks["sucra"].map("{:.2f}".format),
        }
        return ranks[[]].assign(**columns).rename_axis(None)

    def _parameter_lines(self) -> list[str]:
        table = self.parameters()[INTERVAL].head(8)
        return [f"{name} {interval(*row)}" for name, row in table.iterrows()]

    def __repr__(self) -> str:
        parts = [self._headline(), self._overview().to_string(), *self._parameter_lines(), *self.notes]
        return "\n".join(parts if self.converged else ["NOT CONVERGED", *parts])

    def _repr_html_(self) -> str:
        template = environment().get_template("notebook/fit.html")
        return template.render(
            fit=self, headline=self._headline(), table=self._overview(), parameters=self._parameter_lines()
        )

"""`fit.plot`: each plot of a fit, from its tables."""

from __future__ import annotations  # or inspect.signature() fails on names that only mypy imports

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crossnma_nb import plots
from crossnma_nb.data import comparison_table, covariate_table, treatment_table
from crossnma_nb.errors import InputError
from crossnma_nb.formatting import number
from crossnma_nb.model.distributions import parse_distribution
from crossnma_nb.model.effects import Values
from crossnma_nb.model.observed import observed_contrasts, observed_levels
from crossnma_nb.model.options import BASELINE_RISK, Baseline
from crossnma_nb.model.settings import study_means
from crossnma_nb.plots.marks import mark_not_converged
from crossnma_nb.results.estimate import Scale
from crossnma_nb.results.summaries import by_treatment
from crossnma_nb.results.survival import DIFFERENCE

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


@dataclass(frozen=True)
class FitPlots:
    """Each method gives a matplotlib figure. With `pages=True`, a long plot is a list of page-high figures.

    `at`, `population`, `versus`, `scale`, `among` and `baseline` are those of the fit's tables.
    """

    fit: Fit

    def marked(self, drawn: Any) -> Any:
        """A figure, or pages of one, saying so if the fit did not converge."""
        if not self.fit.converged:
            for figure in drawn if isinstance(drawn, list) else [drawn]:
                mark_not_converged(figure)
        return drawn

    def axis(self, scale: Scale = "natural", baseline: Baseline | None = None) -> dict[str, Any]:
        """How effects on a scale are drawn: `axis_label`, `log` and `null`."""
        is_ratio, names = self.fit.is_ratio(scale), self.fit.scales(baseline)
        return {"axis_label": names.get(scale, names["natural"]).capitalize(), "log": is_ratio, "null": float(is_ratio)}

    def _at(self, at: Values | None, but: str = "") -> str:
        values = [f"{name} {number(value)}" for name, value in self.fit.values_at(at).items() if name != but]
        return f", at {', '.join(values)}" if 0 < len(values) <= 3 else ""

    def network(self) -> Figure:
        """The treatments, and the studies that compare them."""
        return plots.network(treatment_table(self.fit.network), comparison_table(self.fit.network))

    def forest(
        self,
        at: Values | None = None,
        *,
        versus: str | None = None,
        scale: Scale = "natural",
        population: Values | None = None,
        baseline: Baseline | None = None,
        pages: bool = False,
    ) -> Any:
        """Each treatment against the reference, best first, with prediction intervals."""
        fit, versus = self.fit, self.fit.comparator(versus)
        is_lower = fit.spec.model.better == "lower"
        table = fit.effects(at, versus=versus, scale=scale, population=population, baseline=baseline)
        table = table.sort_values("median", ascending=is_lower).rename_axis("label").reset_index()
        axis = self.axis(scale, baseline)
        axis["axis_label"] += f" against {versus}{self._at(at)}"
        return self._forest(table, axis, True, pages, versus)

    def league(
        self,
        at: Values | None = None,
        *,
        scale: Scale = "natural",
        population: Values | None = None,
        baseline: Baseline | None = None,
        pages: bool = False,
    ) -> Any:
        """Every treatment against every other, as a heatmap, best ranked first."""
        fit, axis = self.fit, self.axis(scale, baseline)
        table = fit.comparisons(at, scale=scale, population=population, baseline=baseline)
        order, label = list(fit.ranks(at, population=population).index), axis.pop("axis_label") + self._at(at)
        draw: Callable[..., Any] = plots.league_pages if pages else plots.league
        return self.marked(draw(table, order=order, better=fit.spec.model.better, label=label, **axis))

    def rankogram(
        self, at: Values | None = None, *, among: Sequence[str] | None = None, population: Values | None = None
    ) -> Figure:
        """Each treatment's probability of each rank."""
        table = self.fit.rank_probabilities(at, among=among, population=population)
        return self.marked(plots.rankogram(table.iloc[np.argsort(table.to_numpy() @ table.columns, kind="stable")]))

    def sucra(
        self, at: Values | None = None, *, among: Sequence[str] | None = None, population: Values | None = None
    ) -> Figure:
        """Cumulative rank curves, with the area under each."""
        return self.marked(plots.sucra(self.fit.rank_probabilities(at, among=among, population=population)))

    def ranks(
        self, at: Values | None = None, *, among: Sequence[str] | None = None, population: Values | None = None
    ) -> Figure:
        """Mean ranks with their 95% intervals."""
        table = self.fit.ranks(at, among=among, population=population)
        return self.marked(plots.rank_intervals(table.join(treatment_table(self.fit.network)["studies"])))

    def absolute(
        self, at: Values | None = None, *, population: Values | None = None, baseline: Baseline | None = None
    ) -> Figure:
        """The density of each treatment's risk, rate or mean."""
        fit = self.fit
        draws = by_treatment(fit.absolute_draws(at, population, baseline), fit.treatments)
        ordered = {name: draws[name].ravel() for name in fit.ranks(at, population=population).index}
        time = (baseline or fit.spec.baseline).time
        label = fit.absolute_kind(baseline).capitalize() + (f" by time {time:g}" if time else "")
        return self.marked(plots.densities(ordered, axis_label=label))

    def baselines(self) -> Figure:
        """A normal Q-Q plot of the studies' baselines, which the baseline model takes to be normal."""
        if self.fit.baseline is None:
            raise InputError("This fit has no baseline model: its baseline was given, or no study shows one.")
        return plots.qq(self.fit.baseline.observed)

    def regression(self, covariate: str, at: Values | None = None, *, among: Sequence[str] | None = None) -> Figure:
        """Each treatment's effect across a covariate, with the studies that compare it with the reference."""
        fit, axis = self.fit, self.axis()
        table = fit.effect_curves(covariate, at).rename(columns={"treatment": "panel"})
        points = self._bubbles(covariate)
        if among is not None:
            names = [fit.treatments[fit.position(name)] for name in among]
            table, points = (rows[rows["panel"].isin(names)] for rows in (table, points))
        y_label = f"{axis.pop('axis_label')} against {fit.reference}"
        x_label = "Baseline level, on the link scale" if covariate == BASELINE_RISK else covariate
        return self.marked(plots.curves(table, x_label=x_label, y_label=y_label, points=points, **axis))

    def _bubbles(self, covariate: str) -> pd.DataFrame:
        fit, hedges = self.fit, self.fit.spec.model.hedges
        pairs = observed_contrasts(fit.network, hedges)
        flipped = pairs.assign(treatment=pairs["versus"], versus=pairs["treatment"], effect=-pairs["effect"])
        pairs = pd.concat([pairs, flipped]).query("versus == @fit.reference and treatment != versus")
        if covariate == BASELINE_RISK:
            by_study = (
                observed_levels(fit.network, hedges)
                .query("treatment == @fit.reference")
                .groupby("study")["level"]
                .mean()
            )
        else:
            by_study = study_means(fit.network, covariate)
        effect = np.exp(pairs["effect"]) if fit.measure.is_ratio else pairs["effect"]
        columns = {
            "panel": pairs["treatment"],
            "x": pairs["study"].map(by_study),
            "y": effect,
            "size": pairs["se"] ** -2,
        }
        return pd.DataFrame({name: values.to_numpy() for name, values in columns.items()})

    def covariates(self, *, pages: bool = False) -> Any:
        """The studies' mean covariates by comparison, to judge transitivity."""
        network = self.fit.network
        if not len(network.covariate_means.columns):
            raise InputError("This fit has no covariates. Name some in regression.covariates.")
        names, edges = self.fit.treatments, network.graph.edges
        pairs = sorted(sorted(map(self.fit.position, edge)) for edge in edges)
        comparisons = [
            (f"{names[b]} vs {names[a]}", study) for a, b in pairs for study in edges[names[a], names[b]]["studies"]
        ]
        table = pd.DataFrame(comparisons, columns=["comparison", "study"]).merge(covariate_table(network), on="study")
        return plots.covariates_pages(table) if pages else plots.covariates(table)

    def traces(self, names: Sequence[str] | None = None, *, pages: bool = False) -> Any:
        """Each chain's trace and density, for all reported parameters or those named."""
        draws = self.fit.reported_draws(names)
        return self.marked(plots.traces_pages(draws) if pages else plots.traces(draws))

    def priors(self, names: Sequence[str] | None = None) -> Figure:
        """Priors against posteriors, for all parameters with a prior of their own or those named."""
        texts = self.fit.priors["prior"]
        panels = {
            name: (draws.ravel(), parse_distribution(text).scipy.pdf)
            for name, draws in self.fit.reported_draws(names).items()
            if (text := texts.get("effect" if name.startswith("effect[") else name))
        }
        return self.marked(plots.prior_posterior(panels))

    def check(self, name: str, *, pages: bool = False) -> Any:
        """The plot of one check, which is run first if it has not been."""
        from crossnma_nb.plots.of_checks import check_plot

        return self.marked(check_plot(self.fit, self.fit.check(name), pages=pages))

    def populations(self, of: Any = None, *, baseline: Any = None, pages: bool = False) -> Any:
        """Conditional and marginal effects against the reference, in the populations of `Fit.populations`."""
        fit, axis, found = self.fit, self.axis(), self.fit.populations(of, baseline=baseline)
        kinds = {"Conditional": found.effects()}
        if found.having("marginal") and fit.measure.is_ratio:
            kinds["Marginal"] = found.effects(marginal=True)
        table = pd.concat(kinds, names=["series", "group", "label"]).reset_index()
        table = table.iloc[np.argsort(table.groupby(["group", "label"], sort=False).ngroup(), kind="stable")]
        axis["axis_label"] += f" against {fit.reference}"
        return self._forest(table if len(kinds) > 1 else table.drop(columns="series"), axis, True, pages)

    def survival(self, *, studies: Sequence[str] | None = None, pages: bool = False) -> Any:
        """Kaplan-Meier estimates at round times, with the fitted curves, in each study or those named."""
        found = self.fit.survival()
        observed, fitted = found.kaplan_meier(), found.fitted(studies=studies)
        draw: Callable[..., Any] = plots.survival_pages if pages else plots.survival
        return self.marked(
            draw(observed if studies is None else observed[observed["study"].isin(fitted["study"])], fitted)
        )

    def restricted_mean(self, *, versus: str | None = None, pages: bool = False, **options: Any) -> Any:
        """Differences in restricted mean survival in each study's population; options are `Fit.survival`'s."""
        found, versus = self.fit.survival(**options), self.fit.comparator(versus)
        table = found.restricted_mean(versus=versus, studies=found.largest(found.horizon))
        return self.mean_differences(table, versus, found.horizon, pages=pages)

    def mean_differences(self, table: pd.DataFrame, versus: str, horizon: float, *, pages: bool = False) -> Any:
        """The plot of `restricted_mean`, from a table of them that is already in hand."""
        table = table.dropna(subset="difference").reset_index()
        rows = table.assign(
            group=table["study"] + table["extrapolated"].map({True: " (extrapolated)", False: ""}),
            label=table["treatment"],
            **{limit: table[column] for limit, column in DIFFERENCE.items()},
        )
        label = f"Difference from {versus} in mean time without the event, up to {horizon:g}"
        return self._forest(rows, {"axis_label": label, "log": False, "null": 0.0}, False, pages, versus)

    def _forest(
        self, rows: pd.DataFrame, axis: dict[str, Any], as_outcome: bool, pages: bool, versus: str | None = None
    ) -> Any:
        """`as_outcome` says whether the axis rises with the outcome, or falls with it."""
        sides = ("Favours treatment", f"Favours {self.fit.comparator(versus)}")
        favours = sides if (self.fit.spec.model.better == "lower") == as_outcome else sides[::-1]
        draw: Callable[..., Any] = plots.forest_pages if pages else plots.forest
        return self.marked(draw(rows, favours=favours, heading="Median (95% CrI)", **axis))

    def weights(self) -> Figure:
        """The importance weights that restored the exact likelihood."""
        return self.marked(plots.weights(self.fit.weights))

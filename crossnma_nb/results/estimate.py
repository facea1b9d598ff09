"""The tables of a fitted model.

Every method that takes `at` (a person's covariates, such as `{"age": 38}`) and `population` (the mean covariates
around that person, when interactions are split) works from the draws in hand, with no refit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import logit

from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.formatting import interval
from crossnma_nb.model.effects import Values
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Baseline
from crossnma_nb.results import ranking
from crossnma_nb.results.baseline import standard_normals
from crossnma_nb.results.posterior import Posterior
from crossnma_nb.results.summaries import INTERVAL, as_summaries, by_treatment, compare_pairs, exponentiated, summarise

# The measure itself; its link, such as the log odds ratio; or, from absolute effects, another ratio or a difference.
Scale = Literal["natural", "link", "OR", "RR", "RD"]
RESULTS_FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Posterior):
    """A fitted model's effects, leagues, ranks, absolute effects and fit."""

    def scales(self, baseline: Baseline | None = None) -> dict[Scale, str]:
        """The scales that this fit can be shown on, each with its name."""
        scales: dict[Scale, str] = {"natural": self.measure.name}
        if self.measure.is_ratio:
            scales["link"] = self.measure.link_name
        if (self.has_baseline or baseline) and self.absolute_kind(baseline) == "risk":
            others: dict[Scale, str] = {"OR": "odds ratio", "RR": "risk ratio", "RD": "risk difference"}
            scales |= {scale: name for scale, name in others.items() if scale != self.network.measure}
        elif (self.has_baseline or baseline) and self.measure.is_ratio:
            scales["RD"] = "rate difference"
        return scales

    def is_ratio(self, scale: Scale) -> bool:
        return scale in ("OR", "RR") or (scale == "natural" and self.measure.is_ratio)

    def _on_scale(self, scale: Scale, at: Values | None, population: Values | None, baseline: Baseline | None) -> Array:
        """Draws whose differences are the comparisons on that scale, or their logs."""
        if scale in ("natural", "link", self.network.measure):
            return self.effect_draws(at, population)
        if scale not in get_args(Scale):
            raise InputError(f"There is no scale '{scale}'. {suggestion(scale, get_args(Scale))}")
        absolute = self.absolute_draws(at, population, baseline)
        if scale not in self.scales(baseline):
            raise InputError(f"The scale '{scale}' needs risks. Choose from: {', '.join(self.scales(baseline))}.")
        if scale == "RD":
            return absolute
        risk = np.clip(absolute, 1e-300, 1 - 1e-15)
        return np.log(risk) if scale == "RR" else logit(risk)

    def effects(
        self,
        at: Values | None = None,
        *,
        versus: str | None = None,
        scale: Scale = "natural",
        population: Values | None = None,
        baseline: Baseline | None = None,
    ) -> pd.DataFrame:
        """Each treatment against the reference, or against `versus`.

        `p_better` is the probability that it is the better of the two. With random effects, on the natural and
        link scales, `predicted_lower` and `predicted_upper` bound the true effect in a new, unbiased study.
        """
        against = self.position(versus)
        values = self._on_scale(scale, at, population, baseline)
        differences = by_treatment(values - values[..., [against]], self.treatments)
        del differences[self.treatments[against]]

        def summary(shift: Array | float) -> pd.DataFrame:
            shown = {
                name: exponentiated(draws + shift) if self.is_ratio(scale) else draws + shift
                for name, draws in differences.items()
            }
            return summarise(shown, "treatment")

        table = summary(0.0)
        sign = 1 if self.spec.model.better == "higher" else -1
        table["p_better"] = [np.mean(sign * draws > 0) for draws in differences.values()]
        if "tau" in self.parameter_draws and scale in ("natural", "link", self.network.measure):
            new_study = self.parameter_draws["tau"] * standard_normals(values.shape[:2], self.spec.sampling.seed, 0)
            table[["predicted_lower", "predicted_upper"]] = summary(new_study)[["lower", "upper"]]
        return table

    def comparisons(
        self,
        at: Values | None = None,
        *,
        scale: Scale = "natural",
        population: Values | None = None,
        baseline: Baseline | None = None,
    ) -> pd.DataFrame:
        """The league as numbers: a row for each `treatment` against each other, `versus`."""
        return compare_pairs(self._on_scale(scale, at, population, baseline), self.treatments, self.is_ratio(scale))

    def league(
        self,
        at: Values | None = None,
        *,
        scale: Scale = "natural",
        population: Values | None = None,
        baseline: Baseline | None = None,
    ) -> pd.DataFrame:
        """Medians with 95% intervals, of the row's treatment against the column's; best ranked first."""
        pairs = self.comparisons(at, scale=scale, population=population, baseline=baseline)
        pairs["cell"] = [interval(*row) for row in pairs[INTERVAL].to_numpy()]
        order = self.ranks(at, population=population).index
        square = pairs.pivot(index="treatment", columns="versus", values="cell")
        return square.reindex(index=order, columns=order.rename("versus")).fillna("")

    def rank_probabilities(
        self, at: Values | None = None, *, among: Sequence[str] | None = None, population: Values | None = None
    ) -> pd.DataFrame:
        """The probability of each rank, 1 being best, among all treatments or some."""
        return ranking.rank_probabilities(*self.loss_draws(at, population, among))

    def ranks(
        self, at: Values | None = None, *, among: Sequence[str] | None = None, population: Values | None = None
    ) -> pd.DataFrame:
        """SUCRA, the rank's mean, SD and quantiles, and the probabilities of best and worst; best first."""
        return ranking.rank_summary(self.rank_probabilities(at, among=among, population=population))

    def probability_better(self, at: Values | None = None, *, population: Values | None = None) -> pd.DataFrame:
        """The probability that the row's treatment is better than the column's."""
        return ranking.probability_better(*self.loss_draws(at, population))

    def absolute(
        self, at: Values | None = None, *, population: Values | None = None, baseline: Baseline | None = None
    ) -> pd.DataFrame:
        """Each treatment's risk, rate or mean, under this fit's baseline or another."""
        return summarise(by_treatment(self.absolute_draws(at, population, baseline), self.treatments), "treatment")

    def nnt(
        self,
        at: Values | None = None,
        *,
        versus: str | None = None,
        population: Values | None = None,
        baseline: Baseline | None = None,
    ) -> pd.DataFrame:
        """Numbers needed to treat: the reciprocals of the median gain in risk and of its 95% limits.

        A positive number is for one more person to benefit, a negative one for one more to be harmed. Where
        `best_case` and `worst_case` differ in sign, the interval passes through infinity (Altman 1998).
        """
        if self.absolute_kind(baseline) != "risk":
            raise InputError("Numbers needed to treat need risks, and this fit's absolute effects are not risks.")
        table = self.effects(at, versus=versus, scale="RD", population=population, baseline=baseline)
        gains = table[["median", "upper", "lower"]] if self.spec.model.better == "higher" else -table[INTERVAL]
        return (1 / gains).set_axis(["nnt", "best_case", "worst_case"], axis=1).join(table["p_better"])

    def effect_curves(self, covariate: str, at: Values | None = None, *, scale: Scale = "natural") -> pd.DataFrame:
        """Each treatment's effect, as `effects` gives it, across the range of one covariate, `x`."""
        columns = {column.name: column for column in self.settings.covariates}
        if covariate not in columns:
            raise InputError(f"'{covariate}' is not a covariate of the model. {suggestion(covariate, columns)}")
        grid = np.linspace(columns[covariate].lowest, columns[covariate].highest, 15)
        curves = {x: self.effects({**(at or {}), covariate: x}, scale=scale) for x in grid}
        return pd.concat(curves, names=["x"]).reset_index()

    def parameters(self) -> pd.DataFrame:
        """Heterogeneity, interactions and bias, with slopes per unit of the covariate."""
        return summarise(self.parameter_draws, "parameter", self.diagnostics)

    def reported_draws(self, names: Sequence[str] | None = None) -> dict[str, Array]:
        """Everything that had to converge: the effects as "effect[treatment]", then the parameters."""
        effects = by_treatment(self.effect_draws(), [f"effect[{name}]" for name in self.treatments])
        found = {name: draws for name, draws in effects.items() if name in self.diagnostics} | self.parameter_draws
        refuse(
            f"There is no parameter '{name}'. {suggestion(name, found)}" for name in names or () if name not in found
        )
        return {name: found[name] for name in names or found}

    def summary(self) -> pd.DataFrame:
        """The effects on the link scale and the parameters, with R-hat, ESS and the mean's Monte Carlo error."""
        table = summarise(self.reported_draws(), "parameter", self.diagnostics)
        return table.assign(mcse=table["sd"] / np.sqrt(table["ess"]))

    def deviance(self) -> dict[str, float]:
        """Residual deviance, pD, DIC and the number of data points, as in NICE TSD 2."""
        deviance, leverage = float(self.studies["deviance"].sum()), float(self.studies["leverage"].sum())
        points = int(self.studies["data_points"].sum())
        return {"residual_deviance": deviance, "pD": leverage, "DIC": deviance + leverage, "data_points": points}

    def to_arviz(self) -> Any:
        """The draws as ArviZ's DataTree: `effect` by treatment, and each parameter."""
        from arviz_base import from_dict

        draws = {"effect": self.effect_draws()[..., 1:]}
        draws |= {
            name.replace("/", "∕"): values for name, values in self.parameter_draws.items()
        }  # "/" is a path there
        return from_dict(
            {"posterior": draws}, coords={"treatment": list(self.treatments[1:])}, dims={"effect": ["treatment"]}
        )

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        table, ranks = self.summary(), self.ranks().reindex(self.treatments)
        effects = {f"effect[{name}]": name for name in self.treatments if f"effect[{name}]" in self.diagnostics}
        results = {
            "format": RESULTS_FORMAT,
            "measure": self.network.measure,
            "better": self.spec.model.better,
            "reference": self.reference,
            "studies": len(self.network.studies),
            "converged": self.converged,
            "at": self.values_at(),
            "effects": as_summaries(table.loc[list(effects)].rename(effects)),
            "parameters": as_summaries(table.drop(list(effects))),
            **{column: ranks[column].to_dict() for column in ("sucra", "mean_rank", "p_best")},
            "fit": self.deviance(),
            "priors": self.priors["prior"].to_dict(),
        }
        if self.has_baseline:
            absolute = by_treatment(self.absolute_draws(), self.treatments)
            results["absolute"] = as_summaries(summarise(absolute, "treatment", diagnostics=True))
        if "bias_probability" in self.studies:
            results["bias_probability"] = self.studies["bias_probability"].to_dict()
        return results | {"notes": list(self.notes)}

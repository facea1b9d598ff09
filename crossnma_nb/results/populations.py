"""An integrated fit's results in whole populations (Phillippo et al. 2020).

A *conditional* effect is the mean of people's own effects on the link scale. A *marginal* one compares the
population's average outcomes, as a trial in it would.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.formatting import listed
from crossnma_nb.model.families import NORMAL, POISSON, Array, Family
from crossnma_nb.model.options import Baseline
from crossnma_nb.model.validation import baseline_problems
from crossnma_nb.results import ranking
from crossnma_nb.results.baseline import baseline_levels
from crossnma_nb.results.estimate import Estimate, Scale
from crossnma_nb.results.mixes import Mix
from crossnma_nb.results.options import Target
from crossnma_nb.results.study_model import StudyModel, effects_in, interactions, pooled_slopes, study_moments
from crossnma_nb.results.summaries import as_summaries, by_treatment, exponentiated, summarise
from crossnma_nb.results.targets import baseline_studies, mix_of_rows, study_problems, target_moments

TARGET = "Target population"
FEWEST_POINTS = 128
MOST_ESTIMATES = 400  # populations times treatments, unless they are asked for by name


@dataclass(frozen=True, eq=False)
class Population:
    """Draws, with the treatments on the last axis. `marginal` is on the link scale, up to a constant."""

    means: Array
    conditional: Array
    marginal: Array | None = None
    absolute: Array | None = None
    baseline: str = "none"  # its source, in words


@dataclass(frozen=True, eq=False, repr=False)
class Populations:
    """What `Fit.populations` returns. Each table has a row for each population and treatment."""

    fit: Estimate
    members: dict[str, Population]
    notes: tuple[str, ...] = ()

    def having(self, quantity: str) -> dict[str, Array]:
        """The "conditional", "marginal" or "absolute" draws of each population that has them."""
        found = {name: getattr(member, quantity) for name, member in self.members.items()}
        return {name: draws for name, draws in found.items() if draws is not None}

    def _table(self, quantity: str, tabulate: Callable[[Array], pd.DataFrame]) -> pd.DataFrame:
        if not (draws := self.having(quantity)):
            raise InputError(" ".join([f"There are no {quantity} effects here.", *self.notes]))
        return pd.concat({name: tabulate(values) for name, values in draws.items()}, names=["population"])

    def covariates(self) -> pd.DataFrame:
        """Each population's mean covariates, and where its baseline comes from."""
        names, members = [c.name for c in self.fit.settings.covariates], self.members.values()
        table = pd.DataFrame([m.means for m in members], pd.Index(list(self.members), name="population"), names)
        table.insert(len(names), "baseline from", [m.baseline for m in members], allow_duplicates=True)
        return table

    def effects(self, *, marginal: bool = False, versus: str | None = None, scale: Scale = "natural") -> pd.DataFrame:
        """Each treatment against the reference or `versus`. Marginal effects may be on the scale "RD", "RR" or "OR"."""
        fit, against = self.fit, self.fit.position(versus)
        others = {"risk": ["OR", "RR", "RD"], "rate": ["RD"], "mean": []}[fit.measure.absolute] * marginal
        if scale not in (scales := ["natural", "link", *others]):
            kind = "marginal" if marginal else "conditional"
            raise InputError(f"These {kind} effects have no scale '{scale}'. {suggestion(scale, scales)}")

        def tabulate(values: Array) -> pd.DataFrame:
            if scale in ("OR", "RR"):
                values = (logit if scale == "OR" else np.log)(np.clip(values, 1e-300, 1 - 1e-15))
            differences = values - values[..., [against]]
            shown = exponentiated(differences) if fit.is_ratio(scale) else differences
            table = summarise(by_treatment(shown, fit.treatments), "treatment")
            table["p_better"] = np.mean(self._loss(differences) < 0, axis=(0, 1))
            return table.drop(fit.treatments[against])

        return self._table("absolute" if scale in others else "marginal" if marginal else "conditional", tabulate)

    def _loss(self, values: Array) -> Array:
        return values if self.fit.spec.model.better == "lower" else -values

    def ranks(self, *, marginal: bool = False) -> pd.DataFrame:
        """The columns of `Fit.ranks`, best first in each population."""
        return self._table(
            "marginal" if marginal else "conditional",
            lambda values: ranking.rank_summary(ranking.rank_probabilities(self._loss(values), self.fit.treatments)),
        )

    def absolute(self) -> pd.DataFrame:
        """Each treatment's average risk, rate or mean."""
        return self._table("absolute", lambda values: summarise(by_treatment(values, self.fit.treatments), "treatment"))

    def results(self) -> dict[str, Any]:
        """Its entry in results.json, with effects on the link scale."""
        treatments, names = self.fit.treatments, [c.name for c in self.fit.settings.covariates]

        def summaries(values: Array, first: int) -> dict[str, Any]:
            draws = by_treatment(values[..., first:], treatments[first:])
            return as_summaries(summarise(draws, "treatment", diagnostics=True))

        found: dict[str, Any] = {
            name: {"means": dict(zip(names, member.means.tolist(), strict=True)), "baseline": member.baseline}
            for name, member in self.members.items()
        }
        for kind in ("conditional", "marginal"):
            for name, values in self.having(kind).items():
                ranks = ranking.rank_summary(ranking.rank_probabilities(self._loss(values), treatments))
                found[name][kind] = {
                    "effects": summaries(values - values[..., :1], 1),
                    **ranks.loc[list(treatments), ["sucra", "mean_rank", "p_best"]].to_dict(),
                }
        for name, values in self.having("absolute").items():
            found[name]["absolute"] = summaries(values, 0)
        return found

    def __repr__(self) -> str:
        return "\n".join([self.covariates().to_string(float_format="{:.4g}".format), *self.notes])


def average_outcome(family: Family, mix: Mix, level: Array, slopes: Array) -> Array:
    """The population's risk, rate or mean, from the (chains, draws) level at its mean covariates."""
    if family is NORMAL:
        return level
    return mix.average(family.inverse, level, slopes)


def _level_giving(family: Family, mix: Mix, average: Array, slopes: Array) -> Array:
    """The level at the mean covariates for which the population's average, on the link scale, is that given."""
    level = average
    for _ in range(200):  # the average moves with the level and never faster, so this cannot overshoot
        gap = average - family.level(average_outcome(family, mix, level, slopes))
        level = level + gap
        if np.abs(gap).max() < 1e-7:
            break
    return level


def _population(fit: Estimate, mix: Mix, baseline: str | Baseline) -> Population:
    family, mean = fit.measure.family, mix.mean
    conditional = fit.coefficients.at(mean, mean)
    found = Population(mean, conditional, conditional if family is NORMAL else None)
    if fit.network.measure == "HR":
        return found
    negligible = 1e-6 * np.array([covariate.sd for covariate in fit.settings.covariates])
    level, source, is_needed = None, "none", np.ptp(mix.points, axis=0) > negligible
    if isinstance(baseline, str):
        study = StudyModel.of(fit, baseline)
        slopes, source = study.prognostic_slopes(), baseline
        is_needed |= np.abs(mean - study.mean) > negligible
        level = study.reference_levels()[..., 0] + np.nan_to_num(slopes) @ (mean - study.mean)
    else:
        slopes = pooled_slopes(fit) if family is not NORMAL else np.zeros_like(interactions(fit, 0))
    if np.isnan(slopes[..., is_needed]).any():
        return found
    slopes, effects = np.nan_to_num(slopes), effects_in(fit, mean)
    if isinstance(baseline, Baseline):
        given = baseline_levels(baseline, None, fit.network.measure, effects.shape[:2], fit.spec.sampling.seed)
        if given is not None:
            level, source = _level_giving(family, mix, given, slopes), "given"
        elif family is not POISSON:  # a ratio of average rates is the same at any baseline
            return found
    levels = effects if level is None else level[..., None] + effects
    outcomes = np.stack(
        [average_outcome(family, mix, levels[..., k], slopes + interactions(fit, k)) for k in range(levels.shape[-1])],
        axis=-1,
    )
    marginal = conditional if family is NORMAL else family.level(outcomes)
    return replace(found, marginal=marginal, absolute=None if level is None else outcomes, baseline=source)


def _of_moments(fit: Estimate, means: Array, sds: Array, count: int = FEWEST_POINTS) -> Mix:
    assert fit.copula is not None
    return Mix.of(fit.copula.points(means, sds, max(count, fit.spec.regression.points)))


def _of_study(fit: Estimate, label: str, people: pd.DataFrame) -> Population:
    means, sds = study_moments(fit, label)
    if label not in baseline_studies(fit.network, fit.spec):
        conditional = fit.coefficients.at(means, means)
        return Population(means, conditional, conditional if fit.measure.family is NORMAL else None)
    own = people[people.index.get_level_values("arm").map(fit.network.arms["study"]) == label]
    return _population(fit, stored_mix(own) if len(own) else _of_moments(fit, means, sds), label)


def stored_mix(people: pd.DataFrame) -> Mix:
    """From some rows of the summary "covariates"."""
    return Mix.of(people.to_numpy(float), people.index.get_level_values("people").to_numpy(float))


def _of_target(fit: Estimate, target: Target | pd.DataFrame, baseline: str | Baseline | None) -> Population:
    assert fit.copula is not None
    if isinstance(target, Target):
        mix = _of_moments(fit, *target_moments(target, fit.network, fit.settings, fit.copula), 4 * FEWEST_POINTS)
        baseline = baseline or target.study
    else:
        mix = mix_of_rows(target, fit.network, fit.spec.regression.measured, fit.copula)
    baseline = baseline or fit.spec.baseline
    if isinstance(baseline, Baseline):
        refuse(baseline_problems(baseline, fit.network.measure))
    else:
        refuse(study_problems(baseline := str(baseline), fit.network, fit.spec))
    return _population(fit, mix, baseline)


def _notes(fit: Estimate, members: dict[str, Population]) -> Iterator[str]:
    lacking = [name for name, member in members.items() if member.absolute is None]
    if fit.network.measure == "HR":
        yield "A marginal hazard ratio changes with time, so populations have conditional effects only."
    elif fit.network.measure == "SMD" and lacking:
        yield "Standardised outcomes share no scale, so a population has absolute outcomes only from a given baseline."
    else:
        if studies := [name for name in lacking if name != TARGET]:
            yield f"These studies have no baseline in the fit, so nothing that needs one is given: {listed(studies)}."
        if TARGET in lacking:
            remedy = "Name a study in target.study, or give baseline.risk or baseline.distribution."
            if np.isnan(pooled_slopes(fit)).any():
                remedy = "Prognostic slopes are independent, so target.study must name one where all covariates vary."
            yield f"The target has no baseline, so nothing that needs one is given. {remedy}"
    if TARGET in members:
        means = zip(fit.settings.covariates, members[TARGET].means, strict=True)
        if beyond := [c.name for c, mean in means if not c.lowest - 1e-9 <= mean <= c.highest + 1e-9]:
            yield f"The target's mean {listed(beyond)} lies beyond the studies', so its results are extrapolated."


def populations(
    fit: Estimate,
    people: pd.DataFrame,
    studies: Sequence[str] | None,
    target: Target | pd.DataFrame | None,
    baseline: str | Baseline | None,
) -> Populations:
    """The target, if any, and the named studies or else all. `people` is the summary "covariates"."""
    if fit.copula is None:
        raise InputError("Results for populations need a fit with regression.integrate = true.")
    if baseline is not None and target is None:
        raise InputError("A study's population has its own baseline. Give a baseline only with a target.")
    known, notes = fit.network.studies.index, []
    if studies is None:
        most = max(1, MOST_ESTIMATES // len(fit.treatments))
        largest = fit.network.arms.groupby("study")["n"].sum().nlargest(most).index
        studies = list(known[known.isin(largest)])
        if len(known) > most:
            notes.append(f"Populations are given for the {most} largest studies; `fit.populations` takes any by name.")
    refuse(f"There is no study '{name}'. {suggestion(name, known)}" for name in studies if name not in known)
    if target is not None and TARGET in studies:
        raise InputError(f"A study is called '{TARGET}', which is the target's name. Rename the study.")
    members = {} if target is None else {TARGET: _of_target(fit, target, baseline)}
    members |= {label: _of_study(fit, label, people) for label in studies}
    return Populations(fit, members, (*notes, *_notes(fit, members)))

"""The draws of a fitted model, and the effects that follow from them at any covariates and baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.engine.sampler import SamplingRecord
from crossnma_nb.errors import InputError, refuse, suggestion
from crossnma_nb.model.effects import Effects, Values, covariate_values
from crossnma_nb.model.families import MEASURES, Array, MeasureInfo
from crossnma_nb.model.integration import Copula
from crossnma_nb.model.options import BASELINE_RISK, Baseline, Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.model.validation import baseline_problems, follow_up_problems
from crossnma_nb.options import as_list
from crossnma_nb.results.baseline import BaselineModel, absolute_kind, absolute_values, baseline_levels

UNBOUNDED_SD = 4  # of a log ratio


def reported_values(
    network: Network,
    spec: Specification,
    settings: Settings,
    at: Values | None = None,
    population: Values | None = None,
) -> tuple[Array, Array]:
    """The covariates of the person, and the means of the population, that results are given for."""
    regression = spec.regression
    if not all(isinstance(given, Mapping | None) for given in (at, population)):
        raise InputError(
            '`at` and `population` take covariate values, such as {"age": 38}. For a treatment, use versus=.'
        )
    person = covariate_values({**regression.at, **(at or {})}, settings.covariates, network.levels)
    # The studies' own population, so that the choice of centre does not change a person's effect.
    studied = {covariate.name: covariate.mean for covariate in settings.covariates}
    given = {**regression.population, **(population or {})}
    means = covariate_values({**studied, **given}, settings.covariates, network.levels, "population")
    return person, means


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """Arrays of draws are shaped (chains, draws), with the treatments on a last axis where there are several.

    Attributes
    ----------
    network
        The studies analysed, without their participants' rows.
    treatments
        The reference first.
    diagnostics
        R-hat and ESS of each parameter, and of each effect as "effect[treatment]".
    studies
        Each study's mean residual `deviance`, `leverage`, `data_points` and, under adjust1 and adjust2,
        `bias_probability`.
    priors
        By parameter: the `option` that sets its prior, the `prior` in numbers, and whether it is the `default`.
    stages
        The sampling of the other models behind this one: "non-randomised" and "baseline".
    study_draws
        For integrated and time-to-event studies: coefficient -> draws. "intercept[k]" is the first arm's level
        (the log hazard between the `knots`) at the study's mean covariates, "slope[x]" its slope per SD of x,
        and "contrast[a]" and "slope_contrast[x, a]" the differences of arm a from it. The reference's arm, if
        there is one, is first; the others keep their order in `network.arms`.
    """

    network: Network
    spec: Specification
    settings: Settings
    treatments: tuple[str, ...]
    coefficients: Effects
    parameter_draws: dict[str, Array]
    diagnostics: dict[str, tuple[float, float]]
    studies: pd.DataFrame
    priors: pd.DataFrame
    sampling: SamplingRecord
    stages: dict[str, SamplingRecord]
    weights: Array
    baseline: BaselineModel | None
    study_draws: dict[str, dict[str, Array]]
    knots: dict[str, tuple[float, ...]]
    copula: Copula | None
    notes: tuple[str, ...]

    @property
    def reference(self) -> str:
        return self.treatments[0]

    @property
    def measure(self) -> MeasureInfo:
        return MEASURES[self.network.measure]

    @property
    def converged(self) -> bool:
        return all(record.converged for record in (self.sampling, *self.stages.values()))

    @property
    def has_baseline(self) -> bool:
        return bool(self.baseline or self.spec.baseline.distribution or self.spec.baseline.risk)

    def position(self, treatment: str | None) -> int:
        """A treatment's place, which for None is the reference's."""
        if treatment is None:
            return 0
        if str(treatment) not in self.treatments:
            raise InputError(f"There is no treatment '{treatment}'. {suggestion(treatment, self.treatments)}")
        return self.treatments.index(str(treatment))

    def comparator(self, versus: str | None) -> str:
        """The treatment so called, or else the reference."""
        return self.treatments[self.position(versus)]

    def unbounded(self) -> list[str]:
        """The treatments whose ratio the data barely bound, so that the prior sets an end of its interval."""
        sds = self.effect_draws().std(axis=(0, 1)) * self.measure.is_ratio
        return [name for name, sd in zip(self.treatments, sds, strict=True) if sd > UNBOUNDED_SD]

    def values_at(self, at: Values | None = None) -> dict[str, float]:
        """The covariate values that results are given for: `at`, else `regression.at`, else the centre."""
        person = reported_values(self.network, self.spec, self.settings, at)[0]
        return dict(zip((covariate.name for covariate in self.settings.covariates), person.tolist(), strict=True))

    def effect_draws(self, at: Values | None = None, population: Values | None = None) -> Array:
        """Each treatment's effect against the reference, on the link scale."""
        return self.coefficients.at(*reported_values(self.network, self.spec, self.settings, at, population))

    def loss_draws(
        self, at: Values | None = None, population: Values | None = None, among: Sequence[str] | None = None
    ) -> tuple[Array, list[str]]:
        """The effects, signed so that lower is better, of all treatments or of some; and their names."""
        positions = list(dict.fromkeys(map(self.position, self.treatments if among is None else as_list(among))))
        if len(positions) < 2:
            raise InputError("Ranking needs at least two treatments.")
        sign = 1 if self.spec.model.better == "lower" else -1
        return sign * self.effect_draws(at, population)[..., positions], [self.treatments[k] for k in positions]

    def absolute_kind(self, baseline: Baseline | None = None) -> str:
        """What absolute effects are: "risk", "rate" or "mean"."""
        return absolute_kind(self.network, self._baseline(baseline))

    def _baseline(self, given: Baseline | None) -> Baseline:
        if not isinstance(given, Baseline | None):
            raise InputError("`baseline` takes a Baseline, such as cn.Baseline(risk=0.3).")
        return given or self.spec.baseline

    def absolute_draws(
        self, at: Values | None = None, population: Values | None = None, baseline: Baseline | None = None
    ) -> Array:
        """Each treatment's risk, rate or mean, under this fit's baseline or another."""
        options, shape = self._baseline(baseline), self.coefficients.at_centre.shape[:2]
        refuse([*baseline_problems(options, self.network.measure), *follow_up_problems(self.network, options)])
        levels = baseline_levels(options, self.baseline, self.network.measure, shape, self.spec.sampling.seed)
        if levels is None:
            raise InputError("Absolute effects need a baseline. Give baseline.risk or baseline.distribution.")
        person: list[Any]
        person, means = map(list, reported_values(self.network, self.spec, self.settings, at, population))
        if BASELINE_RISK in self.spec.regression.covariates:
            # The effects depend on the baseline, so the two must be one and the same in every draw.
            if BASELINE_RISK in {**self.spec.regression.at, **(at or {})} and baseline is None:
                levels = np.full(shape, person[-1])
            person[-1] = levels
        return absolute_values(levels[..., None] + self.coefficients.at(person, means), self.network, options)

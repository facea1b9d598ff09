"""Treatment effects and their interactions: where they sit in theta, and the one function that evaluates them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crossnma_nb.errors import InputError, suggestion
from crossnma_nb.model.design import Combination, Shared, Spread, combine
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Pooling, Priors, Specification
from crossnma_nb.model.settings import Covariate, Settings

ROUNDING = 0.015  # of published proportions

ByLabel = dict[str, Combination]
Values = Mapping[str, float | str]


@dataclass
class Parameters:
    """Every named quantity of a model, as a combination of theta. The reference's are empty."""

    effects: ByLabel = field(default_factory=dict)  # at the covariates' centres
    within: dict[str, ByLabel] = field(default_factory=dict)  # covariate -> treatment
    between: dict[str, ByLabel] = field(default_factory=dict)
    prognostic: dict[str, ByLabel] = field(default_factory=dict)  # covariate -> study, unless independent
    extra: ByLabel = field(default_factory=dict)  # a variant's columns
    reported: ByLabel = field(default_factory=dict)
    priors: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # name -> its prior, and covariate


class Declarer:
    """Adds named parameters to theta, each with the prior that the options give it."""

    def __init__(self, spec: Specification, settings: Settings) -> None:
        self.spec, self.settings = spec, settings
        self.shared, self.parameters = Shared(), Parameters()

    def coefficient(self, name: str, prior: str, covariate: Covariate | None = None) -> Combination:
        distribution = self.settings.prior(self.spec.priors, prior, covariate)
        self.parameters.priors[name] = (prior, covariate.name if covariate else None)
        self.parameters.reported[name] = self.shared.add(distribution, covariate.sd if covariate else 1.0)
        return self.parameters.reported[name]

    def departure(self, name: str) -> Combination:
        """A vague difference from the effects."""
        sd = max(self.settings.prior(priors, "effect").sd for priors in (self.spec.priors, Priors()))
        self.parameters.reported[name] = self.shared.add(Normal(0, sd))
        return self.parameters.reported[name]

    def spread(self, name: str, prior: str, covariate: Covariate | None = None) -> int:
        unit = covariate.sd if covariate else 1.0
        self.parameters.priors[name] = (prior, covariate.name if covariate else None)
        typical = 0.3 if prior == "log_bias_ratio_sd" else self.settings.scale / 5 / unit
        distribution = self.settings.prior(self.spec.priors, prior, covariate)
        return self.shared.add_spread(Spread(name, distribution, typical, unit))

    def slopes(self, kind: str, covariate: Covariate, labels: Sequence[str], pooling: Pooling) -> ByLabel:
        """A slope for each treatment or study, related as `pooling` says."""
        names = {label: f"{kind}[{covariate.name}, {label}]" for label in labels}
        if pooling == "independent":
            return {label: self.coefficient(name, "slope", covariate) for label, name in names.items()}
        mean = self.coefficient(f"{kind}[{covariate.name}]", "slope", covariate)
        if pooling == "common":
            return dict.fromkeys(labels, mean)
        spread = self.spread(f"{kind}_sd[{covariate.name}]", "slope_sd", covariate)
        [self.shared.means[spread]] = mean
        slopes = {label: mean | self.shared.add(spread, covariate.sd) for label in labels}
        if kind == "prognostic":
            self.shared.by_study[spread] = {label: max(slope) for label, slope in slopes.items()}
        self.parameters.reported |= {name: slopes[label] for label, name in names.items()}
        return slopes

    def interactions(self, covariate: Covariate, treatments: Sequence[str], varies_within: bool) -> None:
        regression, others = self.spec.regression, treatments[1:]
        # A lone interaction has nothing to be exchangeable with: its SD would be the prior's alone.
        within_pooling, between_pooling = (
            "common" if pooling == "exchangeable" and len(others) == 1 else pooling
            for pooling in (regression.interaction, regression.between_interaction or regression.interaction)
        )
        if not regression.is_split:
            within = between = self.slopes("interaction", covariate, others, within_pooling)
        elif varies_within:
            within = self.slopes("within", covariate, others, within_pooling)
            between = self.slopes("between", covariate, others, between_pooling)
        else:
            within = between = self.slopes("between", covariate, others, between_pooling)
        self.parameters.within[covariate.name] = {treatments[0]: {}} | within
        self.parameters.between[covariate.name] = {treatments[0]: {}} | between

    def effects(self, treatments: Sequence[str]) -> None:
        """Theta holds each effect at the covariates' means, where it is least tied to the interactions."""
        prior, effects = self.settings.prior(self.spec.priors, "effect"), self.parameters.effects
        effects[treatments[0]] = {}
        for treatment in treatments[1:]:
            to_centre = combine(
                *((c.centre - c.mean, self.parameters.between[c.name][treatment]) for c in self.settings.covariates)
            )
            flat = Normal(prior.mean, 1e4 * max(prior.sd, self.settings.scale))
            self.shared.effects.append(len(self.shared.priors))
            effects[treatment] = self.shared.add(flat if to_centre else prior) | to_centre
            if to_centre:  # the prior is on the effect at the centre
                self.shared.prior_rows.append((combine((1 / prior.sd, effects[treatment])), prior.mean / prior.sd))
                self.shared.vague_rows += 1


def covariate_values(
    given: Values, covariates: Sequence[Covariate], levels: Mapping[str, tuple[str, ...]], option: str = "at"
) -> Array:
    """One number for each covariate column: as given, or else its centre. A category is given by its name."""
    values = {covariate.name: covariate.centre for covariate in covariates}
    categories = {name: found for name, found in levels.items() if f"{name}={found[-1]}" in values}
    for name, value in given.items():
        if name in categories:
            if str(value) not in categories[name]:
                raise InputError(f"{option}: {name} has no category '{value}'. {suggestion(value, categories[name])}")
            values |= {f"{name}={level}": float(level == str(value)) for level in categories[name][1:]}
        elif name not in values:
            raise InputError(
                f"{option}: '{name}' is not a covariate of the model. {suggestion(name, [*values, *categories])}"
            )
        elif isinstance(value, str) or not np.isfinite(value):
            raise InputError(f"{option}: {name} = {value!r} must be a number.")
        else:
            values[name] = value
    for name, found in categories.items():
        shares = [values[f"{name}={level}"] for level in found[1:]]
        if min(shares) < 0 or sum(shares) > 1 + ROUNDING:
            raise InputError(f"{option}: the shares of {name}'s categories must be 0 or more, and add up to at most 1.")
    return np.array(list(values.values()), dtype=float)


@dataclass(frozen=True, eq=False)
class Effects:
    """Draws of the effects against the reference and of their interactions. The last axis is the treatment."""

    at_centre: Array  # (..., treatments)
    within: Array  # (covariates, ..., treatments)
    between: Array
    centre: Array

    def at(self, person: Iterable[Any], population: Iterable[Any]) -> Array:
        """The effects for a person with these covariates, in a population with those means.

        Each has a value for every covariate, which may be a number or vary from draw to draw.
        """
        effects = self.at_centre
        for within, between, own, mean, centre in zip(
            self.within, self.between, person, population, self.centre, strict=True
        ):
            effects = effects + within * np.expand_dims(own - mean, -1) + between * np.expand_dims(mean - centre, -1)
        return effects

"""From a network and options to a design."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crossnma_nb.data.network import Network
from crossnma_nb.errors import refuse
from crossnma_nb.formatting import listed
from crossnma_nb.model.bias import Adjustment, declare_bias
from crossnma_nb.model.design import Combination, Design, Study, Term, arm_shifts, combine, effect_loadings
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.effects import Declarer, Parameters, covariate_values
from crossnma_nb.model.families import MEASURES, Array
from crossnma_nb.model.integration import Copula, fit_copula, margin_problems
from crossnma_nb.model.observed import observed_levels, outcome_units
from crossnma_nb.model.options import BASELINE_RISK, Specification
from crossnma_nb.model.rows import Columns, Likelihood, from_arms, from_contrasts, from_participants
from crossnma_nb.model.settings import Covariate, Settings, arm_weights, settle, varying_within
from crossnma_nb.model.validation import data_problems, network_problems, nrs_problems, option_problems

Links = dict[Term, Combination]


@dataclass(frozen=True)
class Variant:
    """Extra columns for the fixed effects: how node splits and unrelated means differ from the main model.

    `columns` maps a parameter's name to its weight in each arm, by the arms' index. Each has a vague prior about 0
    whatever the prior of the effects, which would otherwise invent a conflict or hide one.
    """

    columns: Mapping[str, Mapping[int, float]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class BuiltModel:
    """A design, and the names that give its draws a meaning."""

    design: Design
    parameters: Parameters
    treatments: tuple[str, ...]  # the reference first
    copula: Copula | None
    knots: dict[str, tuple[float, ...]]
    notes: list[str]


def prepare(network: Network, spec: Specification) -> tuple[Network, Settings]:
    """Check the options against the data; give the studies to analyse and the settled defaults."""
    refuse([*option_problems(spec), *data_problems(network, spec)])
    is_nrs = network.studies["design"] == "nrs"
    if spec.bias.drops_nrs:
        eventless = network.eventless_arms
        network = replace(network, eventless_arms=eventless[eventless["design"] != "nrs"])
    if spec.bias.drops_nrs and is_nrs.any():
        note = f"The non-randomised studies were left out: {listed(network.studies.index[is_nrs], 50)}."
        kept = network.subset(network.studies.index[~is_nrs])
        if lost := [name for name in network.treatments if name not in kept.treatments]:
            note += f" No randomised trial has {listed(lost, 50)}."
        network = kept.noting(note)
    refuse(network_problems(network, spec))
    settings = settle(network, spec)
    refuse(nrs_problems(network, spec.bias, settings.reference))
    for option in ("center", "at", "population"):
        given = getattr(spec.regression, option)
        covariate_values(given, settings.covariates, network.levels, f"regression.{option}")
    return network, settings


def build_model(
    network: Network,
    spec: Specification,
    settings: Settings,
    variant: Variant | None = None,
    whole: Network | None = None,
) -> BuiltModel:
    """The design of `network`. Where that is one stage of a fit, `whole` decides which parameters exist."""
    return _Builder(network, whole or network, spec, settings, variant or Variant()).build()


class _Builder:
    def __init__(self, network: Network, whole: Network, spec: Specification, settings: Settings, variant: Variant):
        self.network, self.spec, self.settings, self.variant = network, spec, settings, variant
        self.declare = Declarer(spec, settings)
        self.parameters = self.declare.parameters
        self.family = MEASURES[network.measure].family
        self.treatments = (settings.reference, *(name for name in whole.treatments if name != settings.reference))
        self.measured = [covariate for covariate in settings.covariates if covariate.name != BASELINE_RISK]
        self.level = next((covariate for covariate in settings.covariates if covariate.name == BASELINE_RISK), None)
        self.intercept_prior: Normal = settings.prior(spec.priors, "intercept")
        self.copula = fit_copula(whole, spec.regression.measured) if spec.regression.integrate else None
        if self.copula:
            refuse(margin_problems(network, self.copula))
        self.knots: dict[str, tuple[float, ...]] = {}
        self._read_columns()
        self._declare_parameters(whole)

    def _read_columns(self) -> None:
        network, names = self.network, [covariate.name for covariate in self.measured]
        observed = observed_levels(network, self.spec.model.hedges)
        self.arms: Columns = {
            **{name: network.arms[name].to_numpy() for name in ("treatment", "n", "events", "exposure", "time")},
            **{name: observed[name].to_numpy() for name in ("level", "variance")},
            "id": network.arms.index.to_numpy(),
            "unit": outcome_units(network, self.spec.model.hedges),
            "weight": arm_weights(network),
            "means": network.covariate_means[names].to_numpy(),
            "sds": network.covariate_sds[names].to_numpy(),
        }
        self.people = {name: column.to_numpy() for name, column in network.participants.items()}
        self.people_covariates = network.participant_covariates[names].to_numpy(dtype=float)

    def _declare_parameters(self, whole: Network) -> None:
        declare, regression = self.declare, self.spec.regression
        self.heterogeneity = declare.spread("tau", "heterogeneity") if self.spec.model.effects == "random" else None
        for covariate in self.settings.covariates:
            varying = varying_within(whole, covariate)
            declare.interactions(covariate, self.treatments, varies_within=bool(varying))
            studies = [
                study
                for study, kind in self.network.studies["format"].items()
                if study in varying or (self.copula and kind != "contrasts")
            ]
            if studies and regression.prognostic_pooling != "independent":
                slopes = declare.slopes("prognostic", covariate, studies, regression.prognostic_pooling)
                self.parameters.prognostic[covariate.name] = slopes
                declare.shared.prognostic += sorted(set().union(*slopes.values()))
        declare.effects(self.treatments)
        self.extra: dict[int, list[tuple[float, Combination]]] = {}
        for name, weights in self.variant.columns.items():
            coefficient = self.parameters.extra[name] = declare.departure(name)
            for arm, weight in weights.items():
                self.extra.setdefault(arm, []).append((weight, coefficient))
        self.adjustment: Adjustment | None = declare_bias(self.network, declare) if self.spec.bias.adjusts else None
        if self.adjustment:
            self.arms["favoured"] = self.adjustment.favoured

    def build(self) -> BuiltModel:
        positions = self.network.arms.groupby("study", sort=False).indices
        is_other = self.arms["treatment"] != self.settings.reference
        studies = []
        for label, kind in self.network.studies["format"].items():
            order = positions[label][np.argsort(is_other[positions[label]], kind="stable")]
            studies.append(self._study(label, kind, {name: column[order] for name, column in self.arms.items()}))
        structure = self.adjustment.structure if self.adjustment else None
        design = Design(
            studies, self.declare.shared, self.heterogeneity, structure, self.level.centre if self.level else 0
        )
        notes = list(self.adjustment.notes) if self.adjustment else []
        formats = self.network.studies["format"]
        if self.copula and (formats == "contrasts").any():
            notes.append(
                "Contrasts have no baseline to integrate from, so these studies enter at their covariates' "
                f"means: {listed(formats.index[formats == 'contrasts'])}."
            )
        if self.copula and len(self.copula.correlation) > 1 and not (formats == "participants").any():
            notes.append("With no participant data, the covariates are integrated as if uncorrelated.")
        return BuiltModel(design, self.parameters, self.treatments, self.copula, self.knots, notes)

    def _study(self, label: str, kind: str, arms: Columns) -> Study:
        mean = np.average(arms["means"], axis=0, weights=arms["weight"]) if self.measured else np.empty(0)
        likelihood, sloped = self._likelihood(label, kind, arms, mean)
        if kind == "participants" and self.network.measure == "HR":
            self.knots[label] = likelihood.knots
        level = self.declare.shared.add(self.intercept_prior) if self.level else None
        names, priors, links, random = zip(
            *self._coefficients(label, arms, mean, likelihood, sloped, level), strict=True
        )
        order = sorted(range(len(names)), key=lambda index: priors[index] is None)
        linked = [index for index in order if priors[index] is None]
        rows, coefficients = likelihood.rows, tuple(names[index] for index in order)
        varies = self.heterogeneity is not None or bool(
            self.adjustment and self.adjustment.structure.spread is not None
        )
        terms = dict.fromkeys(term for link in links for term, combination in link.items() if combination)
        return Study(
            label=label,
            rows=rows if order == sorted(order) else replace(rows, matrix=rows.matrix[:, order]),
            coefficients=coefficients,
            free_priors=tuple(prior for prior in priors if prior is not None),
            links={term: [links[index].get(term, {}) for index in order] for term in terms},
            loadings=effect_loadings(tuple(random[index] and varies for index in linked), bool(level and random[0])),
            saturated=likelihood.saturated,
            data_points=likelihood.data_points,
            arm_events=likelihood.arm_events,
            arm_shifts=arm_shifts(coefficients),
            hidden_parameters=likelihood.hidden_parameters,
            level=next(iter(level)) if level else None,
            level_slope=self._mean_level_slope(arms["treatment"]),
            keep_draws=label in self.knots or bool(self.copula and likelihood.intercepts),
        )

    def _likelihood(self, label: str, kind: str, arms: Columns, mean: Array) -> tuple[Likelihood, list[Covariate]]:
        """The study's rows, and the covariates that have slopes within it."""
        sd = np.array([covariate.sd for covariate in self.measured])
        if kind == "contrasts":
            return from_contrasts(arms), []
        if kind == "arms" and self.copula:
            margins = zip(arms["means"], arms["sds"], strict=True)
            points = np.array([self.copula.points(*margin, self.spec.regression.points) for margin in margins])
            return from_arms(self.family, arms, (points - mean) / sd), self.measured
        if kind == "arms":
            return from_arms(self.family, arms), []
        span = slice(*np.searchsorted(self.people["arm"], [arms["id"].min(), arms["id"].max() + 1]))
        people = {name: column[span] for name, column in self.people.items()}
        by_id = np.argsort(arms["id"])
        people["arm"] = by_id[np.searchsorted(arms["id"][by_id], people["arm"])]
        people["outcome"] = people["outcome"] / arms["unit"][0]
        covariates = self.people_covariates[span]
        varies = np.ptp(covariates, axis=0) > 0
        likelihood = from_participants(label, self.family, arms, people, ((covariates - mean) / sd)[:, varies])
        return likelihood, [covariate for covariate, kept in zip(self.measured, varies, strict=True) if kept]

    def _coefficients(
        self,
        label: str,
        arms: Columns,
        mean: Array,
        likelihood: Likelihood,
        sloped: Sequence[Covariate],
        level: Combination | None,
    ) -> Iterator[tuple[str, Normal | None, Links, bool]]:
        """In the rows' order: each one's name, its prior if it is free, its links, and whether it is random."""
        treatments = arms["treatment"]
        first, *others = (self._against_reference(label, arms, arm, mean) for arm in range(len(treatments)))
        if level:  # a study without the reference keeps it as an empty arm, which its first arm differs from
            apart = combine((1, first["level"]), (-1, self._mean_level_slope(treatments)))
            links: Links = {
                **first,
                "plain": first["plain"] | level,
                "level": apart if any(other["level"] != first["level"] for other in others) else {},
            }
            yield "intercept[0]", None, links, treatments[0] != self.settings.reference
        else:
            yield from ((f"intercept[{k}]", self.intercept_prior, {}, False) for k in range(likelihood.intercepts))
        for covariate in sloped:
            shared_slope = self.parameters.prognostic.get(covariate.name, {}).get(label)
            within = self.parameters.within[covariate.name][treatments[0]]
            prior = self.settings.prior(self.spec.priors, "slope", covariate)
            self.parameters.priors.setdefault(f"slope[{covariate.name}]", ("slope", covariate.name))
            own = None if shared_slope else Normal(prior.mean * covariate.sd, prior.sd * covariate.sd)
            yield (
                f"slope[{covariate.name}]",
                own,
                {"plain": combine((covariate.sd, within | (shared_slope or {})))},
                False,
            )
        for arm, other in enumerate(others, 1):
            yield (
                f"contrast[{arm}]",
                None,
                {term: combine((1, other[term]), (-1, first[term])) for term in first},
                True,
            )
            for covariate in sloped:
                slopes = self.parameters.within[covariate.name]
                contrast = combine((covariate.sd, slopes[treatments[arm]]), (-covariate.sd, slopes[treatments[0]]))
                yield f"slope_contrast[{covariate.name}, {arm}]", None, {"plain": contrast}, False

    def _mean_level_slope(self, treatments: np.ndarray) -> Combination:
        """For a study without the reference: its arms' mean slope on the baseline level, where that matters.

        Such a study's prior is on its own arms' level, from which the reference's follows. A vague prior on the
        reference's level itself would pull the slope towards -1, the more the more such studies there are.
        """
        if self.level is None or treatments[0] == self.settings.reference:
            return {}
        slopes = [self.parameters.between[BASELINE_RISK][name] for name in treatments]
        return (
            {}
            if all(slope == slopes[0] for slope in slopes)
            else combine(*((1 / len(slopes), slope) for slope in slopes))
        )

    def _against_reference(self, label: str, arms: Columns, arm: int, mean: Array) -> Links:
        """An arm's expected difference from the reference, at the study's mean covariates."""
        treatment, between = arms["treatment"][arm], self.parameters.between
        effect = [(1.0, self.parameters.effects[treatment]), *self.extra.get(arms["id"][arm], ())]
        modified = [
            (value - c.centre, between[c.name][treatment]) for c, value in zip(self.measured, mean, strict=True)
        ]
        links: Links
        if self.adjustment and self.adjustment.structure.log_ratio is not None:
            links = {"scale": combine(*effect), "plain": combine(*modified)}
        else:
            links = {"plain": combine(*effect, *modified)}
        if self.adjustment:
            links["share"] = combine((arms["favoured"][arm], self.adjustment.mean_bias[label]))
        if self.level:
            links["level"] = between[BASELINE_RISK][treatment]
        return links

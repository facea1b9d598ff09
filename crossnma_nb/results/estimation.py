"""From a network and options to an `Estimate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.engine.export import PlainModel, plain_model
from crossnma_nb.engine.sampler import Draws, SamplingRecord, sample
from crossnma_nb.engine.workers import Control
from crossnma_nb.model.build import BuiltModel, Variant, build_model
from crossnma_nb.model.design import Combination, as_matrix
from crossnma_nb.model.effects import Effects
from crossnma_nb.model.external import add_prior, first_stage, split_by_design
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.results.baseline import fit_baseline
from crossnma_nb.results.cautions import cautions
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.posterior import reported_values
from crossnma_nb.results.summaries import by_treatment

# These act through each study's factors, so a test of the linear predictor's rank cannot judge them.
NOT_LINEAR = ("log_bias_ratio", "bias_log_odds", "bias_log_odds_slope")


def _evaluated(combinations: Sequence[Combination], theta: Array) -> Array:
    """(theta, ...) -> (combinations, ...)."""
    flat = theta.reshape(len(theta), -1)
    return (as_matrix(combinations, len(theta)) @ flat).reshape(len(combinations), *theta.shape[1:])


@dataclass(frozen=True, eq=False)
class _Naming:
    """Turns draws of theta, or any other vectors in its space, into named quantities."""

    model: BuiltModel
    settings: Settings
    values: tuple[Array, Array]

    def effects(self, theta: Array) -> Effects:
        parameters, treatments, covariates = (self.model.parameters, self.model.treatments, self.settings.covariates)

        def of_treatments(combinations: dict[str, Combination]) -> Array:
            return np.moveaxis(_evaluated([combinations[name] for name in treatments], theta), 0, -1)

        at_centre = of_treatments(parameters.effects)
        within, between = (
            np.reshape([of_treatments(slopes[c.name]) for c in covariates], (len(covariates), *at_centre.shape))
            for slopes in (parameters.within, parameters.between)
        )
        return Effects(at_centre, within, between, np.array([covariate.centre for covariate in covariates]))

    def linear(self, theta: Array) -> dict[str, Array]:
        names, reported = ([f"effect[{name}]" for name in self.model.treatments[1:]], self.model.parameters.reported)
        effects = by_treatment(self.effects(theta).at(*self.values)[..., 1:], names)
        return effects | dict(zip(reported, _evaluated(list(reported.values()), theta), strict=True))

    def spreads(self, draws: Draws) -> dict[str, Array]:
        return dict(zip((spread.name for spread in self.model.design.shared.spreads), draws.spreads, strict=True))

    def reported(self, draws: Draws) -> dict[str, Array]:
        return self.linear(draws.theta) | self.spreads(draws)

    def unidentified(self, directions: Array) -> list[str]:
        """The quantities that move along a direction which the data leave open."""
        if not directions.shape[1]:
            return []
        along, whole = self.linear(directions), self.linear(np.eye(len(directions)))
        options = {name: option for name, (option, _) in self.model.parameters.priors.items()}
        return [
            name
            for name in along
            if np.linalg.norm(along[name]) > 1e-4 * np.linalg.norm(whole[name]) and options.get(name) not in NOT_LINEAR
        ]


def _main_model(
    network: Network, spec: Specification, settings: Settings, variant: Variant | None, control: Control
) -> tuple[BuiltModel, dict[str, SamplingRecord]]:
    """Under the method `prior`, building the trials' model takes a fit of the other studies."""
    is_nrs = network.studies["design"] == "nrs"
    if spec.bias.method != "prior" or is_nrs.all() or not is_nrs.any():
        return build_model(network, spec, settings, variant), {}
    first = first_stage(network, spec, settings, variant)

    def carried(draws: Draws) -> dict[str, Array]:
        return {
            str(k): values for k, values in enumerate([*np.tensordot(first.carried, draws.theta, 1), *draws.spreads])
        }

    # Its Monte Carlo error passes into the prior unseen by the second stage's ESS, so it is kept small.
    longer = spec.sampling.replace(min_ess=4 * spec.sampling.min_ess)
    found = sample(first.model.design, longer, carried, control, "Non-randomised studies")
    model = build_model(split_by_design(network)[0], spec, settings, variant, whole=network)
    add_prior(model, first, found.draws.theta.reshape(len(found.draws.theta), -1), spec.bias)
    return model, {"non-randomised": found.record}


def estimate(
    network: Network,
    spec: Specification,
    settings: Settings,
    control: Control | None = None,
    variant: Variant | None = None,
) -> Estimate:
    """Fit a network that `model.build.prepare` has checked, or a part of one with the whole's `settings`."""
    control = control or Control()
    model, stages = _main_model(network, spec, settings, variant, control)
    naming = _Naming(model, settings, reported_values(network, spec, settings))
    found = sample(model.design, spec.sampling, naming.reported, control)
    wants_baseline = spec.baseline.model and not (spec.baseline.distribution or spec.baseline.risk)
    baseline = fit_baseline(network, spec, settings, control) if wants_baseline else None
    stages |= {"baseline": baseline.sampling} if baseline else {}
    reported = naming.reported(found.draws)
    parameters = naming.spreads(found.draws) | {name: reported[name] for name in model.parameters.reported}
    unidentified = naming.unidentified(found.uninformed)
    kept = [study for study in model.design.studies if study.keep_draws]
    fitted = Estimate(
        network=network.without_participants(),
        spec=spec,
        settings=settings,
        treatments=model.treatments,
        coefficients=naming.effects(found.draws.theta),
        parameter_draws=parameters,
        diagnostics=found.diagnostics,
        studies=found.studies,
        priors=_prior_table(model, spec, settings),
        sampling=found.record,
        stages=stages,
        weights=found.weights,
        baseline=baseline,
        study_draws={s.label: dict(zip(s.coefficients, found.draws.studies[s.label], strict=True)) for s in kept},
        knots=model.knots,
        copula=model.copula,
        notes=(*network.notes, *model.notes),
    )
    return replace(fitted, notes=(*cautions(fitted, reported, unidentified), *fitted.notes))


def _prior_table(model: BuiltModel, spec: Specification, settings: Settings) -> pd.DataFrame:
    covariates = {covariate.name: covariate for covariate in settings.covariates}
    has_intercepts = any("intercept[0]" in study.coefficients for study in model.design.studies)
    used = {"effect": ("effect", None)} | ({"intercept": ("intercept", None)} if has_intercepts else {})
    rows = {
        name: (
            option,
            str(settings.prior(spec.priors, option, covariates.get(column or ""))),
            getattr(spec.priors, option) is None,
        )
        for name, (option, column) in (used | model.parameters.priors).items()
    }
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="parameter"), ["option", "prior", "default"])


def export_model(
    network: Network, spec: Specification, settings: Settings, control: Control | None = None
) -> PlainModel:
    """The same model as one JAGS program with the exact likelihood. Its data hold the participants' rows."""
    control = control or Control()
    model, _ = _main_model(network, spec, settings, None, control)
    naming = _Naming(model, settings, reported_values(network, spec, settings))
    named = {
        name: {int(position): float(weights[position]) for position in np.flatnonzero(weights)}
        for name, weights in naming.linear(np.eye(model.design.width)).items()
    }
    return plain_model(model.design, named, spec.sampling, control)

"""The method `prior`: what the non-randomised studies identify becomes a prior for the trials."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
from scipy.linalg import qr, solve_triangular

from crossnma_nb.data.network import Network
from crossnma_nb.errors import InputError, refuse
from crossnma_nb.formatting import listed
from crossnma_nb.model.build import BuiltModel, Variant, build_model
from crossnma_nb.model.design import Combination, as_matrix, combine
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Bias, Regression, Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.model.validation import nrs_problems

Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FirstStage:
    """The model of the non-randomised studies, and the contrasts of its theta that are carried over."""

    model: BuiltModel
    carried: Array  # (contrasts, theta)
    labels: list[str]  # what each contrast is, in words


def split_by_design(network: Network) -> tuple[Network, Network]:
    """The randomised studies, and the others."""
    design = network.studies["design"]
    return network.subset(design.index[design == "rct"]), network.subset(design.index[design == "nrs"])


def _named(model: BuiltModel) -> dict[Key, Combination]:
    """Effects and interactions under keys that mean the same in both stages."""
    parameters = model.parameters
    named: dict[Key, Combination] = {("effect", name): value for name, value in parameters.effects.items()}
    for kind, slopes in (("between", parameters.between), ("within", parameters.within)):
        named |= {(kind, covariate, name): value for covariate in slopes for name, value in slopes[covariate].items()}
    return named | {("extra", name): value for name, value in parameters.extra.items()}


def first_stage(whole: Network, spec: Specification, settings: Settings, variant: Variant | None) -> FirstStage:
    """Its effects and slopes have vague, unrelated priors, or the second stage would count the user's twice."""
    bias, regression, nrs = spec.bias, spec.regression, split_by_design(whole)[1]
    refuse(nrs_problems(whole, bias, settings.reference))  # a refit may have lost the study that had it
    if bias.nrs_covariates:
        poolings = {name: getattr(regression, name) for name in ("interaction", "between_interaction")}
        regression = regression.replace(
            **{name: "independent" for name, kind in poolings.items() if kind == "exchangeable"}
        )
    else:
        regression, settings = Regression(), replace(settings, covariates=())
    first = Specification(
        model=spec.model.replace(effects=bias.nrs_effects),
        regression=regression,
        bias=Bias(method="naive"),
        priors=spec.priors.replace(effect=None, slope=None),
    )
    model = build_model(nrs, first, settings, variant, whole)
    if bias.nrs_prior == "marginal" and variant is None:
        joined = nx.node_connected_component(nrs.graph, settings.reference) - {settings.reference}
        names = [name for name in model.treatments if name in joined]
        carried = as_matrix([model.parameters.effects[name] for name in names], model.design.width)
        return FirstStage(model, carried.toarray(), [f"{name} against {settings.reference}" for name in names])
    return _identified(model, list(_contrasts(model, nrs, settings)))


def _contrasts(model: BuiltModel, nrs: Network, settings: Settings) -> Iterator[tuple[str, Combination]]:
    """Every contrast of effects or of slopes that a study makes, with its name in words."""
    treatments = nrs.arms.groupby("study")["treatment"].agg(list)
    slopes = {f"slope_contrast[{covariate.name}": covariate for covariate in settings.covariates}
    for study in model.design.studies:
        arms = sorted(treatments[study.label], key=lambda name: name != settings.reference)
        where = f" at the mean covariates of {study.label}" if settings.covariates else ""
        for name, link in zip(study.coefficients, study.links.get("plain", ()), strict=False):
            if link and (match := re.fullmatch(r"(contrast|slope_contrast\[.*)(?:\[|, )(\d+)]", name, re.DOTALL)):
                pair = f"{arms[int(match[2])]} against {arms[0]}"
                if covariate := slopes.get(match[1]):
                    yield f"{pair} per unit of {covariate.name}", combine((1 / covariate.sd, link))
                else:
                    yield pair + where, link


def _identified(model: BuiltModel, contrasts: list[tuple[str, Combination]]) -> FirstStage:
    """Carries over a largest independent set among the contrasts."""
    if not contrasts:
        raise InputError("The non-randomised studies compare no two treatments, so they give no prior.")
    matrix = as_matrix([link for _, link in contrasts], model.design.width).toarray()
    triangle, order = qr(matrix.T / np.linalg.norm(matrix, axis=1), mode="r", pivoting=True)
    kept = np.sort(order[: np.sum(np.abs(np.diag(triangle)) > 1e-9)])
    return FirstStage(model, matrix[kept], [contrasts[position][0] for position in kept])


def add_prior(main: BuiltModel, first: FirstStage, theta: Array, bias: Bias) -> None:
    """Give `main` the prior that the first stage's draws, shaped (theta, draws), lead to."""
    values = first.carried @ theta
    covariance = np.atleast_2d(np.cov(values)) / (1.0 if bias.weight is None else bias.weight)
    if bias.nrs_prior == "marginal":
        covariance = np.diag(np.diag(covariance))
    # Restate the contrasts in named quantities, which the second stage has too.
    named, in_main = _named(first.model), _named(main)
    in_first = as_matrix(list(named.values()), first.model.design.width).toarray()
    weights = np.linalg.lstsq(in_first.T, first.carried.T)[0].T
    is_shifted = np.array([key[0] == "effect" and bool(value) for key, value in named.items()])
    mean = values.mean(axis=1) + bias.shift * weights @ is_shifted
    main.notes.append(_described(first.labels, mean, covariance, bias))
    root = np.linalg.cholesky(covariance)
    for row, value in zip(*(solve_triangular(root, part, lower=True) for part in (weights, mean)), strict=True):
        kept = np.abs(row) > 1e-12 * np.abs(row).max()
        terms = [(weight, in_main[key]) for weight, key, keep in zip(row, named, kept, strict=True) if keep]
        main.design.shared.prior_rows.append((combine(*terms), float(value)))


def _described(labels: list[str], mean: Array, covariance: Array, bias: Bias) -> str:
    priors = (
        f"{label} normal({centre:.3g}, {sd:.3g})"
        for label, centre, sd in zip(labels, mean, np.sqrt(covariance.diagonal()), strict=True)
    )
    related = "" if len(labels) == 1 else ", independent" if bias.nrs_prior == "marginal" else ", correlated"
    return (
        f"The non-randomised studies enter as priors on the link scale{related}, and so are not in the deviance: "
        f"{listed(priors, 20)}."
    )

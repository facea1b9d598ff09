"""The method `prior`: what the non-randomised studies identify becomes a prior for the trials."""

from dataclasses import dataclass, replace

import networkx as nx
import numpy as np
from scipy.linalg import qr, solve_triangular

from crossnma_nb.data.network import Network
from crossnma_nb.errors import InputError
from crossnma_nb.model.build import BuiltModel, Variant, build_model
from crossnma_nb.model.design import Combination, as_matrix, combine
from crossnma_nb.model.families import Array
from crossnma_nb.model.options import Bias, Regression, Specification
from crossnma_nb.model.settings import Settings

Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FirstStage:
    """The model of the non-randomised studies, and the contrasts of its theta that are carried over."""

    model: BuiltModel
    carried: Array  # (contrasts, theta)


def split_by_design(network: Network) -> tuple[Network, Network]:
    """The randomised studies, and the others."""
    design = network.studies["design"]
    return network.subset(design.index[design == "rct"]), network.subset(design.index[design == "nrs"])


def _named(model: BuiltModel) -> dict[Key, Combination]:
    """Effects and interactions under keys that mean the same in both stages."""
    parameters = model.parameters
    named: dict[Key, Combination] = {("effect", name): value for name, value in parameters.effects.items()}
    for kind, slopes in (("between", parameters.between), ("within", parameters.within)):
        named |= {
            (kind, covariate, name): value
            for covariate in slopes
            for name, value in slopes[covariate].items()
        }
    return named | {("extra", name): value for name, value in parameters.extra.items()}


def first_stage(
    whole: Network, spec: Specification, settings: Settings, variant: Variant | None
) -> FirstStage:
    """Its effects and slopes have vague, unrelated priors, or the second stage would count the user's twice."""
    bias, regression, nrs = spec.bias, spec.regression, split_by_design(whole)[1]
    if settings.reference not in nrs.treatments and (bias.shift or bias.nrs_prior == "marginal"):
        option = "shift" if bias.shift else "nrs_prior = 'marginal'"
        raise InputError(
            f"bias.{option} is against the reference, {settings.reference}, which no non-randomised study has. "
            f"Remove it, or choose the reference from: {', '.join(nrs.treatments)}."
        )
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
        carried = [model.parameters.effects[name] for name in model.treatments if name in joined]
        return FirstStage(model, as_matrix(carried, model.design.width).toarray())
    return FirstStage(model, _identified(model))


def _identified(model: BuiltModel) -> Array:
    """A largest independent set among the contrasts that the studies make."""
    contrasts = [
        link
        for study in model.design.studies
        for name, link in zip(study.coefficients, study.links.get("plain", ()), strict=False)
        if link and name.startswith(("contrast[", "slope_contrast["))
    ]
    if not contrasts:
        raise InputError("The non-randomised studies compare no two treatments, so they give no prior.")
    matrix = as_matrix(contrasts, model.design.width).toarray()
    triangle, order = qr(matrix.T, mode="r", pivoting=True)
    sizes = np.abs(np.diag(triangle))
    return matrix[np.sort(order[: np.sum(sizes > 1e-9 * sizes[0])])]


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
    root = np.linalg.cholesky(covariance)
    for row, value in zip(
        *(solve_triangular(root, part, lower=True) for part in (weights, mean)), strict=True
    ):
        kept = np.abs(row) > 1e-12 * np.abs(row).max()
        terms = [(weight, in_main[key]) for weight, key, keep in zip(row, named, kept, strict=True) if keep]
        main.design.shared.prior_rows.append((combine(*terms), float(value)))

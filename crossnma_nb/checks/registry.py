"""The table of checks, in the order of a report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from crossnma_nb.checks import (
    back_calculation,
    cinema,
    contributions,
    designs,
    funnel,
    hazards,
    integration,
    model_fit,
    node_split,
    outliers,
    sensitivity,
    unrelated_means,
)
from crossnma_nb.checks.check import Check
from crossnma_nb.checks.refits import RefitResults, Refits

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


@dataclass(frozen=True)
class Entry:
    """One check. Either of its functions may raise `NotAssessable`."""

    title: str
    conclude: Callable[[Fit, RefitResults], Check]
    refits: Callable[..., Refits] = lambda fit: {}
    applies: Callable[[Fit], bool] = lambda fit: True  # whether it runs unasked
    needs: tuple[str, ...] = ()  # earlier checks that `conclude` reads from `fit.checks`
    all_designs: bool = False  # `refits` also takes the network that has the non-randomised studies too
    no_results: Mapping[str, Any] = field(default_factory=dict)  # its keys in results.json when not assessable


CHECKS = {
    "model_fit": Entry("Common against random effects", model_fit.conclude, model_fit.refits),
    "outliers": Entry("Outlying studies", outliers.conclude),
    "node_split": Entry("Node-splitting", node_split.conclude, node_split.refits, no_results={"node_splits": []}),
    "unrelated_means": Entry("Unrelated mean effects", unrelated_means.conclude, unrelated_means.refits),
    "back_calculation": Entry("Back-calculation", back_calculation.conclude, back_calculation.refits),
    "proportional_hazards": Entry("Proportional hazards", hazards.conclude, applies=hazards.applies),
    "integration_points": Entry("Integration points", integration.conclude_points, applies=integration.is_approximate),
    "mean_covariates": Entry(
        "Integration against mean covariates",
        integration.conclude_means,
        integration.mean_refits,
        integration.integrates,
    ),
    "designs": Entry(
        "Designs side by side", designs.conclude_methods, designs.method_refits, designs.applies, all_designs=True
    ),
    "nrs_weight": Entry(
        "Weight of non-randomised evidence",
        designs.conclude_weights,
        designs.weight_refits,
        designs.has_nrs,
        all_designs=True,
    ),
    "heterogeneity_priors": Entry(
        "Other heterogeneity priors", sensitivity.conclude_priors, sensitivity.prior_refits, sensitivity.is_random
    ),
    "leave_one_out": Entry("Leaving out each study", sensitivity.conclude_studies, sensitivity.study_refits),
    "without_high_risk": Entry(
        "Leaving out high-risk studies", sensitivity.conclude_high_risk, sensitivity.high_risk_refits
    ),
    "funnel": Entry("Small-study effects", funnel.conclude),
    "contributions": Entry("Contributions", contributions.conclude),
    "cinema": Entry(
        "Suggested CINeMA concerns", cinema.conclude, needs=("node_split", "unrelated_means", "contributions")
    ),
}

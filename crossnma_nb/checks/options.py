"""The `[checks]` table of an analysis."""

from typing import Literal

from pydantic import Field

from crossnma_nb.options import Options

CheckName = Literal[
    "model_fit",
    "outliers",
    "node_split",
    "unrelated_means",
    "back_calculation",
    "proportional_hazards",
    "integration_points",
    "mean_covariates",
    "designs",
    "nrs_weight",
    "heterogeneity_priors",
    "leave_one_out",
    "without_high_risk",
    "funnel",
    "contributions",
    "cinema",
]


class Checks(Options):
    """Which checks to run, and the judgements that they need from the author."""

    run: tuple[CheckName, ...] | None = Field(
        default=None, description="`fit` runs those named; unless some are named, a report runs all that apply."
    )
    important_difference: float | None = Field(
        default=None,
        gt=0,
        description="For CINeMA: the smallest effect that matters, as a ratio such as 1.25 or as a difference.",
    )
    reporting_bias: Literal["low risk", "some concerns", "high risk"] | None = Field(
        default=None, description="For CINeMA: your judgement of the risk that results went unreported."
    )
    min_ess: int | None = Field(
        default=None, ge=100, description="The effective sample size of each refit; by default half of the main fit's."
    )
    most_refits: int | None = Field(
        default=None, ge=1, description="The most refits in one check; by default enough for all but large networks."
    )

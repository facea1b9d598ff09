"""The options of a model: one class for each table of the analysis file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from crossnma_nb.data.network import Measure
from crossnma_nb.model.distributions import parse_distribution
from crossnma_nb.options import Options, as_list

BASELINE_RISK = "baseline_risk"

Pooling = Literal["common", "exchangeable", "independent"]
Variation = Literal["random", "common"]
CovariateValues = dict[str, float | str]


def _option(default: Any, text: str, **limits: Any) -> Any:
    return Field(default=default, description=text, **limits)


class Model(Options):
    """What is compared, and how."""

    measure: Measure = Field(description="The measure of effect, which must suit the outcome in the data.")
    better: Literal["lower", "higher"] = Field(
        description="Which direction of the outcome is good. It drives every rank, colour and sentence."
    )
    reference: str | None = _option(
        None,
        "The treatment that others are compared with; by default a control, else the best connected.",
        coerce_numbers_to_str=True,
    )
    effects: Variation = _option("random", "Whether true effects vary between studies, or are the same in all.")
    hedges: bool = _option(False, "For SMD from arms or participants: apply Hedges' small-sample correction.")


class Regression(Options):
    """Covariates that may modify the effects."""

    covariates: Annotated[tuple[str, ...], BeforeValidator(as_list)] = _option(
        (), "Columns that may modify the effects; 'baseline_risk' is the modelled reference-arm level."
    )
    split: bool | None = _option(
        None, "Estimate within-study and between-study interactions apart. On, unless integrating."
    )
    interaction: Pooling = _option("exchangeable", "How interactions relate across treatments.")
    between_interaction: Pooling | None = _option(
        None, "When split, how between-study interactions relate across treatments; by default as above."
    )
    prognostic: Pooling | None = _option(
        None, "How prognostic slopes relate across studies: independent, or common when integrating."
    )
    center: dict[str, float] = _option({}, "Where each covariate is centred; by default its overall mean.")
    at: CovariateValues = _option({}, "The covariate values at which results are reported; by default the centre.")
    population: CovariateValues = _option(
        {}, "When split, the mean covariates of the population around that person; by default the studies'."
    )
    integrate: bool = _option(
        False, "Average the participant model over each aggregate arm's covariates, against aggregation bias."
    )
    points: int = _option(128, "When integrating, the number of points in each arm.", ge=8, le=4096)

    @property
    def is_split(self) -> bool:
        return not self.integrate if self.split is None else self.split

    @property
    def prognostic_pooling(self) -> Pooling:
        return self.prognostic or ("common" if self.integrate else "independent")

    @property
    def measured(self) -> tuple[str, ...]:
        """The covariates that are columns of the data."""
        return tuple(name for name in self.covariates if name != BASELINE_RISK)


class Bias(Options):
    """How randomised and non-randomised evidence are combined."""

    method: Literal["naive", "rct_only", "prior", "adjust1", "adjust2"] | None = _option(
        None, "How non-randomised or high-risk studies count. Required when a study is not randomised."
    )
    form: Literal["additive", "multiplicative", "both"] = _option(
        "additive", "For adjust1: whether bias shifts a study's effect, scales it, or both."
    )
    effect: Variation | None = _option(
        None, "Whether the size of bias varies between studies: common for adjust1, random for adjust2."
    )
    covariate: str | None = _option(None, "A study-level column that predicts the probability of bias.")
    weight: float | None = _option(None, "The weight that suspect evidence keeps, from 0 to 1.", ge=0, le=1)
    shift: float = _option(0.0, "For prior: added to the non-randomised effects, on the link scale.")
    nrs_effects: Variation = _option("common", "For prior: the model for the non-randomised studies.")
    nrs_prior: Literal["joint", "marginal"] = _option(
        "joint", "For prior: keep the correlation of the effects, or give each treatment its own prior."
    )
    nrs_covariates: bool = _option(True, "For prior: adjust the non-randomised studies for the covariates.")

    @property
    def adjusts(self) -> bool:
        return self.method in ("adjust1", "adjust2")

    @property
    def is_random(self) -> bool:
        return self.effect == "random" if self.effect else self.method == "adjust2"

    @property
    def drops_nrs(self) -> bool:
        return self.method == "rct_only" or (self.method == "prior" and self.weight == 0)


class Baseline(Options):
    """The outcome under the reference, which turns relative effects into absolute ones."""

    distribution: str | None = _option(None, "A given baseline on the link scale, such as normal(-2.2, 0.55).")
    risk: float | None = _option(None, "A given risk under the reference.", gt=0, lt=1)
    time: float | None = _option(None, "For hazard ratios: the time by which risks are reported.", gt=0)
    predictive: bool = _option(True, "Use the baseline of a new study, rather than the studies' mean.")
    model: bool = _option(True, "With no given baseline, estimate one from the reference arms.")

    @field_validator("distribution", mode="before")
    @classmethod
    def _readable(cls, value: object) -> str | None:
        return None if value is None else str(parse_distribution(str(value), ("normal",)))


_LOCATION = ("normal",)
_SPREAD = ("uniform", "halfnormal", "lognormal", "gamma")
_PROBABILITY = ("beta",)


def _prior(kinds: tuple[str, ...], text: str) -> Any:
    return _option(None, text, json_schema_extra={"kinds": list(kinds)})


class Priors(Options):
    """Priors as text or as distributions. Any that is left out gets a default scaled to the data."""

    effect: str | None = _prior(_LOCATION, "Each treatment's effect against the reference, on the link scale.")
    intercept: str | None = _prior(_LOCATION, "Each study's outcome in its first arm, on the link scale.")
    heterogeneity: str | None = _prior((*_SPREAD, "turner"), "The SD of true effects between studies, tau.")
    slope: str | None = _prior(_LOCATION, "Interactions and prognostic slopes, per unit of the covariate.")
    slope_sd: str | None = _prior(_SPREAD, "The SD of exchangeable slopes, per unit of the covariate.")
    bias: str | None = _prior(_LOCATION, "The mean additive bias, on the link scale.")
    bias_sd: str | None = _prior(_SPREAD, "The SD of additive bias between studies.")
    log_bias_ratio: str | None = _prior(_LOCATION, "The log of the factor by which bias scales an effect.")
    log_bias_ratio_sd: str | None = _prior(_SPREAD, "The SD of that log factor between studies.")
    high_rct: str | None = _prior(_PROBABILITY, "The probability of bias in a high-risk randomised trial.")
    low_rct: str | None = _prior(_PROBABILITY, "The probability of bias in a low-risk randomised trial.")
    high_nrs: str | None = _prior(_PROBABILITY, "The probability of bias in a high-risk non-randomised study.")
    low_nrs: str | None = _prior(_PROBABILITY, "The probability of bias in a low-risk non-randomised study.")
    unclear: str | None = _prior(_PROBABILITY, "The probability of bias where the risk is unclear.")
    bias_log_odds: str | None = _prior(_LOCATION, "The log odds of bias at the mean of the bias covariate.")
    bias_log_odds_slope: str | None = _prior(_LOCATION, "The change in those log odds per SD of the covariate.")
    baseline_sd: str | None = _prior(_SPREAD, "The SD of the reference arms' outcome between studies.")

    @classmethod
    def kinds(cls, name: str) -> tuple[str, ...]:
        """The kinds of distribution that a prior accepts."""
        extra: Any = cls.model_fields[name].json_schema_extra
        return tuple(extra["kinds"])

    @field_validator("*", mode="before")
    @classmethod
    def _readable(cls, value: object, info: ValidationInfo) -> str | None:
        return None if value is None else str(parse_distribution(str(value), cls.kinds(str(info.field_name))))


class Sampling(Options):
    """How long to sample."""

    seed: int = _option(1, "The same seed gives the same result, on any number of cores.", ge=0)
    chains: int = _option(4, "The number of independent chains.", ge=2, le=32)
    min_ess: int = _option(
        2000, "Sample until every reported parameter has this effective size, and R-hat is at most 1.01.", ge=100
    )
    max_draws: int = _option(200_000, "Per chain; then stop, and report no convergence.", ge=50, le=5_000_000)
    likelihood: Literal["auto", "exact"] = _option(
        "auto", "'exact' gives JAGS every row: the same answer, much more slowly."
    )


class Specification(Options):
    """Everything about a model but its data."""

    model: Model
    regression: Regression = Field(default_factory=Regression)
    bias: Bias = Field(default_factory=Bias)
    baseline: Baseline = Field(default_factory=Baseline)
    priors: Priors = Field(default_factory=Priors)
    sampling: Sampling = Field(default_factory=Sampling)

    @property
    def columns(self) -> tuple[str, ...]:
        """The covariates that must be read from the data."""
        extra = (self.bias.covariate,) if self.bias.covariate else ()
        return tuple(dict.fromkeys(self.regression.measured + extra))

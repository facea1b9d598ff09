"""The words on the controls. An option or choice that is not listed here is named after itself."""

from crossnma_nb.checks.registry import CHECKS
from crossnma_nb.data import LAYOUTS
from crossnma_nb.model.families import MEASURES

OPTIONS = {
    "data.columns": "Columns of either file",
    "data.exclude_treatments": "Treatments left out",
    "data.rename": "Rename or merge",
    "data.component": "Keep the group with",
    "data.spread": "Spread column holds",
    "data.scale": "Contrasts are",
    "data.confidence": "Confidence level",
    "data.multi_arm_correlation": "Multi-arm correlation",
    "data.decimal": "Decimal mark",
    "data.participant_sheet": "Sheet",
    "model.better": "Better outcome",
    "model.hedges": "Hedges' correction",
    "regression.split": "Split interactions",
    "regression.interaction": "Interactions",
    "regression.between_interaction": "Between studies",
    "regression.prognostic": "Prognostic slopes",
    "regression.center": "Centres",
    "regression.at": "Report at",
    "regression.integrate": "Integrate (ML-NMR)",
    "regression.points": "Integration points",
    "bias.form": "Form of bias",
    "bias.effect": "Size of bias",
    "bias.covariate": "Bias covariate",
    "bias.nrs_effects": "First-stage effects",
    "bias.nrs_prior": "Prior carried over",
    "bias.nrs_covariates": "Adjust first stage",
    "baseline.model": "Estimate a baseline",
    "baseline.predictive": "For a new study",
    "target.sds": "SDs",
    "target.study": "Baseline from",
    "survival.horizon": "Restricted mean up to",
    "priors.effect": "Treatment effects",
    "priors.intercept": "Study intercepts",
    "priors.slope": "Covariate slopes",
    "priors.slope_sd": "SD of slopes",
    "priors.bias": "Mean bias",
    "priors.bias_sd": "SD of bias",
    "priors.log_bias_ratio_sd": "SD of the log bias ratio",
    "priors.high_rct": "Bias in high-risk trials",
    "priors.low_rct": "Bias in low-risk trials",
    "priors.high_nrs": "Bias in high-risk non-randomised studies",
    "priors.low_nrs": "Bias in low-risk non-randomised studies",
    "priors.unclear": "Bias where the risk is unclear",
    "priors.baseline_sd": "SD of baselines",
    "sampling.min_ess": "Effective sample size",
    "sampling.max_draws": "Most draws",
    "checks.run": "Checks to run",
    "checks.min_ess": "ESS of each refit",
    "report.short": "Short report",
    "report.accent": "Accent colour",
    "report.warning": "Warning colour",
}

CHOICES = {
    "data.layout": {name: text.capitalize() for name, text in LAYOUTS.items()},
    "data.spread": {"sd": "Standard deviations", "se": "Standard errors"},
    "data.scale": {"ratio": "Ratios", "log": "Logs of ratios"},
    "data.decimal": {".": "Point", ",": "Comma"},
    "model.measure": {name: f"{measure.name.capitalize()} ({name})" for name, measure in MEASURES.items()},
    "model.better": {"lower": "Lower is better", "higher": "Higher is better"},
    "model.effects": {"random": "Random effects", "common": "Common effect"},
    "regression.covariates": {"baseline_risk": "Baseline risk"},
    "checks.run": {name: entry.title for name, entry in CHECKS.items()},
    "bias.method": {
        "naive": "Pool all studies alike (naive)",
        "rct_only": "Randomised trials only (rct_only)",
        "prior": "Non-randomised as a prior (prior)",
        "adjust1": "Bias in some studies (adjust1)",
        "adjust2": "Mixture of biased and not (adjust2)",
    },
}


def spelled_out(name: str) -> str:
    return name.replace("_", " ").capitalize()


def option_label(table: str, name: str) -> str:
    return OPTIONS.get(f"{table}.{name}") or spelled_out(name)


def choice_label(table: str, name: str, choice: str) -> str:
    return CHOICES.get(f"{table}.{name}", {}).get(choice) or spelled_out(choice)

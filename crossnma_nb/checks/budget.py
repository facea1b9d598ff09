"""How many refits a check may make. Fixed rules decide, never the clock, so that any machine gives one report."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

STUDIES_REFITTED = 10_000  # by one check, over all its refits
FEWEST_REFITS = 5
# What else costs about as much as one aggregate study, and what one study may cost
ROWS_PER_STUDY = 300
BIAS_COST, EXACT_COST = 3, 36
SLOPE_COST = 3  # of planning for one covariate in one study of participants
# Draws for each effective one: about four times the usual, which is how much longer a slow model may take.
TOLERATED_DRAWS = 9


def most_refits(fit: Fit) -> int:
    """Fewer for a large network, and for a model whose main fit was slow to sample."""
    studies, arms, record = fit.network.studies, fit.network.arms, fit.sampling
    has_people, covariates = studies["format"] == "participants", len(fit.settings.covariates)
    # With no covariates, participants collapse to arms.
    rows = arms["n"][arms["study"].map(has_people)].sum() / ROWS_PER_STUDY if covariates else 0
    slopes = covariates * has_people.sum()
    cost_of_draw = (
        len(studies) * (BIAS_COST if fit.spec.bias.adjusts else 1)
        + EXACT_COST * len(record.exact_studies) * record.thin
        + covariates * (rows + slopes)
    )
    draws = record.chains * record.draws / max(fit.spec.sampling.min_ess, record.min_ess)
    size = max(len(studies) + rows + SLOPE_COST * slopes, cost_of_draw * draws / TOLERATED_DRAWS)
    return fit.analysis.checks.most_refits or max(FEWEST_REFITS, int(STUDIES_REFITTED / size))

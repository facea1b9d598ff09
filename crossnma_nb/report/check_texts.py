"""How each check is made, and what its figure shows, in a report's words."""

from crossnma_nb.report.document import Text
from crossnma_nb.report.sections import works

_CHANGES = (
    "Default priors and covariate centres stay as in the main analysis. A change counts only where the fits differ "
    "by more than Monte Carlo error."
)

METHODS: dict[str, Text] = {
    "model_fit": "Both models were fitted to the same data. A lower DIC is better, and a model that fits has a "
    "residual deviance near its number of data points.",
    "outliers": "Each study's crude effects were compared with what the other studies predict for it, in a normal "
    "approximation, with any heterogeneity estimated without it. A study is named if that p is below "
    "0.05 divided by the number of studies, and is then set aside while the rest are judged. If none is, each "
    "study's residual deviance is held to the same limit.",
    "node_split": "The model was refitted for each comparison that has independent indirect evidence, with the "
    "direct evidence free to differ from the rest. Multi-arm studies keep all their arms: the difference goes half "
    "to each arm of the pair, so other arms are compared with the pair's midpoint. p is twice the smaller tail of "
    "the difference's posterior.",
    "unrelated_means": "This model gives each comparison with a study's baseline arm its own mean. The baseline arm "
    "is the reference, or else the most studied treatment. The design-by-treatment test is the part of Cochran's Q "
    "that lies between sets of treatments, from the crude effects and this model's heterogeneity. It is not given "
    "where effects are adjusted for bias.",
    "back_calculation": [
        "The indirect estimate is the one that, pooled with the direct estimate, gives the network's ",
        works.HU,
        ". It takes both to be normal. A direct estimate from a pairwise fit has its own heterogeneity, which with "
        "one or two studies is mostly the prior's. Node-splitting is the sharper test.",
    ],
    "proportional_hazards": "A Cox model, with any covariates and their interactions, was fitted to each study "
    "alone. The score test asks whether its log hazard ratios between arms change with the rank of the event's "
    "time. The studies' statistics were also added up, and each p was held against 0.05 divided by the number of "
    "tests. The covariates' own hazard ratios were not tested.",
    "integration_points": "Each aggregate arm's average outcome was computed again with many more points, in a "
    "sample of the draws. The error is the root mean square of the difference on the link scale, divided by the "
    "standard error of the arm's observed outcome.",
    "mean_covariates": "The same model was refitted with each aggregate study at its mean covariates, as in "
    "ordinary meta-regression. In a non-linear model that is open to aggregation bias, so where the two differ the "
    f"integrated fit is the better founded. {_CHANGES}",
    "designs": f"Methods other than the main one have their default options. {_CHANGES}",
    "nrs_weight": "The non-randomised studies were fitted first, and gave the trials a prior whose covariance was "
    "divided by the weight. At 0 only the trials count. Tipping points are interpolated between the weights fitted.",
    "heterogeneity_priors": f"Each prior is on tau, the SD of true effects between studies. {_CHANGES}",
    "leave_one_out": f"The whole model was refitted without each study. {_CHANGES}",
    "without_high_risk": f"The same model was refitted to the remaining studies. {_CHANGES}",
    "funnel": "Each arm is compared with its study's most established one: a control, or else the most studied "
    "treatment. Comparisons made by one study are omitted. The test is Egger's regression, with a level for each "
    "comparison. For ratios and SMDs, whose standard errors depend on the effect, it is on the arms' sizes where "
    "they are known.",
    "contributions": "Each estimate is traced back along the paths of direct comparisons that carry it, in a normal "
    "approximation at the fitted heterogeneity. A path's share is split equally among its comparisons, and a "
    "comparison's among its studies by their weights.",
    "cinema": "CINeMA (Confidence in Network Meta-Analysis) asks for a judgement in six domains. These are "
    "suggestions from the rules below, applied to this model's own estimates; the judgement is the authors'.",
}

CAPTIONS = {
    "model_fit": "Effects under the common-effect and random-effects models.",
    "outliers": "How far each study lies from what the others predict; and aggregate studies' leverage against their "
    "deviance, averaged over their data points.",
    "node_split": "Direct, indirect and network estimates, as medians with 95% intervals.",
    "unrelated_means": "Each study's residual deviance with and without consistency.",
    "back_calculation": "Direct, back-calculated indirect, and network estimates, with 95% intervals.",
    "proportional_hazards": "Each study's hazard ratios before and after about half of its events, from Cox "
    "models, with 95% confidence intervals.",
    "integration_points": "The arms with the largest integration errors: medians with 95% intervals over the draws.",
    "mean_covariates": "Effects with aggregate arms integrated, and at their mean covariates.",
    "designs": "Effects under each way of handling design and bias.",
    "nrs_weight": "Effects, with 95% intervals, as the weight of non-randomised evidence runs from 0 to 1.",
    "heterogeneity_priors": "Effects under each heterogeneity prior.",
    "leave_one_out": "For each effect, the three studies whose omission moves it most, or up to six that change its "
    "conclusion.",
    "without_high_risk": "Effects with and without the studies at high risk of bias.",
    "funnel": "Comparison-adjusted funnel plot. Effects are on the link scale, such as log odds ratios.",
    "contributions": "Each study's contribution to each estimate, coloured by its risk of bias.",
    "cinema": "Suggested concerns for each comparison.",
}

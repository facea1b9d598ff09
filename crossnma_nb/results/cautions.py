"""What a reader must know before trusting a fit, in sentences."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from crossnma_nb.engine.diagnostics import RHAT_LIMIT
from crossnma_nb.engine.sampler import SamplingRecord
from crossnma_nb.model.distributions import Uniform, parse_distribution
from crossnma_nb.model.families import MEASURES, Array
from crossnma_nb.model.options import Specification
from crossnma_nb.model.validation import listed
from crossnma_nb.results.baseline import BaselineModel


def cautions(
    stages: Mapping[str, SamplingRecord],
    spec: Specification,
    draws: Mapping[str, Array],
    priors: pd.DataFrame,
    unidentified: Sequence[str],
    baseline: BaselineModel | None,
) -> Iterator[str]:
    yield from (_not_converged(name, record) for name, record in stages.items() if not record.converged)
    if unidentified:
        yield (
            f"The data cannot identify {listed(unidentified, 12)}: these estimates reflect their priors. "
            "Use fewer covariates, or common interactions."
        )
    if MEASURES[spec.model.measure].is_ratio:
        is_open = [name for name in draws if name.startswith("effect[") and np.std(draws[name]) > 4]
        if is_open := [name for name in is_open if name not in unidentified]:
            yield (
                f"The data barely bound {listed(is_open)}, as happens when the only arms have no events: the "
                "prior on effects sets at least one end of the interval."
            )
    for name, text in priors["prior"].items():
        prior = parse_distribution(text)
        if isinstance(prior, Uniform) and np.quantile(draws[name], 0.975) > 0.85 * prior.upper:
            yield (
                f"The posterior of {name} reaches the upper bound of its prior, {prior}, so the width of the "
                "intervals depends on that bound. Try a wider or an informative prior."
            )
    if baseline and len(baseline.observed) < 3:
        yield (
            f"The baseline rests on {'one study' if len(baseline.observed) == 1 else 'two studies'}, too few to "
            "show how it varies. For absolute effects, consider giving baseline.risk or baseline.distribution."
        )
    if baseline and spec.regression.measured:
        yield "The baseline is that of the reference arms as they were; it does not change with the covariates."


def _not_converged(stage: str, record: SamplingRecord) -> str:
    reached = (
        f"after {record.draws:,} draws in each of {record.chains} chains the {stage} model's smallest effective "
        f"sample size is {record.min_ess:,.0f} and its largest R-hat {record.max_rhat:.3f} (limit {RHAT_LIMIT})"
    )
    if record.weights_reliable:
        remedy = "Raise sampling.max_draws"
    else:
        reached, remedy = f"{reached}, and its importance weights are unreliable", "Try likelihood = 'exact'"
    return f"NOT CONVERGED: {reached}. Do not rely on these results. {remedy}, or simplify the model."

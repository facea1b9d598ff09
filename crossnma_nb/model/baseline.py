"""The baseline model: a separate random-effects model of the reference arms (Hu et al. 2020, NICE TSD 5)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.model.design import Design, Rows, Shared, Spread, Study
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.families import LOG, LOGIT, MEASURES, NORMAL, Family
from crossnma_nb.model.observed import arm_formats
from crossnma_nb.model.options import Specification
from crossnma_nb.model.rows import Columns, arm_events, arm_rows
from crossnma_nb.model.settings import Settings


@dataclass(frozen=True, eq=False)
class BaselineDesign:
    design: Design
    family: Family
    observed: pd.Series  # each study's crude level
    prior: Normal


def baseline_design(network: Network, spec: Specification, settings: Settings) -> BaselineDesign | None:
    """None where no study shows the reference's level on a scale that studies share."""
    if network.measure == "SMD":
        return None
    family = MEASURES[network.measure].family
    formats = arm_formats(network)
    # Event times have a hazard that changes, which no single level describes.
    has_level = (formats == "arms") | ((formats == "participants") & (network.measure != "HR"))
    arms = pd.concat([network.arms[has_level], network.eventless_arms], ignore_index=True)
    arms = arms[arms["treatment"] == settings.reference]
    given = network.studies["baseline"].dropna().drop(arms["study"], errors="ignore")
    if not len(arms) + len(given):
        return None
    if family is LOG:  # a normal distribution of log risks would put some risks above 1
        family, given = LOGIT, pd.Series(LOGIT.link(np.exp(np.minimum(given, -1e-6))), given.index)

    shared, prior = Shared(), settings.prior(spec.priors, "intercept")
    mean = shared.add(prior)
    columns: Columns = {name: arms[name].to_numpy() for name in ("events", "n", "exposure", "time")}
    columns |= {"level": arms["mean"].to_numpy(), "variance": arms["se"].to_numpy() ** 2}
    parts = {
        label: (family, {name: column[at] for name, column in columns.items()})
        for label, at in arms.groupby("study").indices.items()
    }
    # A level given without its standard error counts as known.
    known = np.array([(settings.scale / 100) ** 2])
    parts |= {label: (NORMAL, {"level": np.array([level]), "variance": known}) for label, level in given.items()}
    varies = len(parts) > 1
    spread = Spread("baseline_sd", settings.prior(spec.priors, "baseline_sd"), settings.level_range / 8)
    studies = [
        Study(
            label=label,
            rows=arm_rows(kind, study, np.ones((len(study["level"]), 1))),
            coefficients=("level",),
            free_priors=(),
            links={"plain": [mean]},
            loadings=np.ones((1, int(varies))),
            saturated=0.0,
            data_points=len(study["level"]),
            arm_events=arm_events(kind, study).sum(keepdims=True),
            arm_shifts=np.ones((1, 1)),
        )
        for label, (kind, study) in parts.items()
    ]
    observed = pd.Series({study.label: _crude_level(study.rows) for study in studies})
    return BaselineDesign(
        Design(studies, shared, shared.add_spread(spread) if varies else None), family, observed, prior
    )


def _crude_level(rows: Rows) -> float:
    level, precision = rows.family.crude(rows.y, rows.size)
    weight = rows.matrix[:, 0]
    return float(np.sum(precision * weight * (level - rows.offset)) / np.sum(precision * weight**2))

"""The problems that are benchmarked: bundled data, seeded simulations and published cases.

Every outcome is binary and every measure an odds ratio, which is what all the compared tools share.
"""

from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

LARGE_NETWORK_ESS = 2_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """A network and the model to fit to it.

    Attributes
    ----------
    aggregate, participants
        Long tables of `study`, `treatment`, `design` and the covariates, with `events` and `n` or `outcome`.
    task
        `fit` is one model, whose interactions are exchangeable and not split. `node_split` is the
        consistency model and every split. `integrated` is multilevel network meta-regression, with
        common interactions and prognostic slopes.
    centre
        Each covariate's name, and the value at which it is centred and effects are reported.
    effect_sd, slope_sd
        SDs of the normal priors on effects and intercepts, and on slopes.
    tau_upper, slope_sd_upper
        Upper bounds of the uniform priors on heterogeneity and on the SD of the interactions.
    """

    name: str
    reference: str
    aggregate: pd.DataFrame | None = field(default=None, repr=False)
    participants: pd.DataFrame | None = field(default=None, repr=False)
    better: Literal["lower", "higher"] = "lower"
    task: Literal["fit", "node_split", "integrated"] = "fit"
    effects: Literal["random", "common"] = "random"
    centre: dict[str, float] = field(default_factory=dict)
    effect_sd: float = 20.0
    tau_upper: float = 2.0
    slope_sd: float = 20.0
    slope_sd_upper: float = 2.0
    target_ess: int = 10_000

    @property
    def covariates(self) -> tuple[str, ...]:
        """The covariates' names."""
        return tuple(self.centre)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Whichever of `aggregate` and `participants` the problem has."""
        both = {"aggregate": self.aggregate, "participants": self.participants}
        return {kind: table for kind, table in both.items() if table is not None}

    @property
    def treatments(self) -> list[str]:
        """The reference, then the other treatments in sorted order."""
        names = {name for table in self.tables.values() for name in table["treatment"].unique()}
        return [self.reference, *sorted(names - {self.reference})]


def _simulated_arms(
    studies: int, treatments: int, event_rate: float, tau: float, random: np.random.Generator
) -> pd.DataFrame:
    """Draw a connected network, a fifth of it three-armed, with each arm's true log odds."""
    if not 2 <= treatments <= studies + 1:
        raise ValueError(f"{studies} studies can connect 2 to {studies + 1} treatments, not {treatments}.")
    effects = np.append(0.0, random.normal(-0.3, 0.3, treatments - 1))
    popularity = 1 / np.sqrt(np.arange(1, treatments + 1))  # older treatments have more trials
    rows = []
    for study in range(studies):
        if study + 1 < treatments:  # the first studies tie each treatment to an earlier one
            arms = np.array([random.integers(study + 1), study + 1])
        else:
            count = min(treatments, 2 + (random.random() < 0.2))
            arms = np.sort(random.choice(treatments, count, replace=False, p=popularity / popularity.sum()))
        baseline = random.normal(logit(event_rate), 0.4)
        log_odds = baseline + random.normal(effects[arms], tau / np.sqrt(2))
        rows += [(study, arm, value) for arm, value in zip(arms, log_odds, strict=True)]
    return pd.DataFrame(rows, columns=["study", "treatment", "log_odds"])


def _labelled(arms: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "study": arms["study"].map("S{:04d}".format),
            "treatment": arms["treatment"].map("T{:03d}".format),
            "design": "rct",
        }
    )


def simulate_trials(
    studies: int = 300,
    treatments: int = 20,
    *,
    arm_size: int = 150,
    event_rate: float = 0.3,
    tau: float = 0.25,
    seed: int = 1,
) -> Problem:
    """Simulate aggregate trials, with arms of a third to five thirds of `arm_size`."""
    random = np.random.default_rng(seed)
    arms = _simulated_arms(studies, treatments, event_rate, tau, random)
    n = np.ceil(arm_size * random.uniform(1 / 3, 5 / 3, studies)).astype(int)[arms["study"]]
    return Problem(
        name=f"{studies}_trials",
        reference="T000",
        aggregate=_labelled(arms).assign(events=random.binomial(n, expit(arms["log_odds"])), n=n),
        target_ess=LARGE_NETWORK_ESS,
    )


def simulate_participants(
    participants: int = 12_000,
    covariates: int = 3,
    *,
    studies: int = 12,
    treatments: int = 5,
    event_rate: float = 0.3,
    tau: float = 0.25,
    seed: int = 1,
) -> Problem:
    """Simulate trials in equal arms, whose continuous covariates are prognostic and modify the effects."""
    random = np.random.default_rng(seed)
    arms = _simulated_arms(studies, treatments, event_rate, tau, random)
    arm = np.arange(participants) * len(arms) // participants
    study, treatment, log_odds = (arms[column].to_numpy()[arm] for column in arms)
    values = random.normal(random.normal(0, 0.5, (studies, covariates))[study], 1)
    interactions = random.normal(0.15, 0.1, (treatments, covariates))
    interactions[0] = 0
    slopes = random.normal(0.3, 0.1, (studies, covariates))[study] + interactions[treatment]
    outcome = random.binomial(1, expit(log_odds + (slopes * values).sum(axis=1)))
    columns = {f"x{index + 1}": column for index, column in enumerate(values.T)}
    return Problem(
        name=f"{participants}_participants",
        reference="T000",
        participants=_labelled(arms).iloc[arm].reset_index(drop=True).assign(outcome=outcome, **columns),
        centre=dict.fromkeys(columns, 0.0),
        target_ess=LARGE_NETWORK_ESS,
    )


def _read(path: Path, *covariates: str) -> pd.DataFrame:
    table = pd.read_csv(path, dtype={"study": str, "treatment": str})
    wanted = ["study", "treatment", "design", "events", "n", "outcome"]
    wanted += [*covariates, *(f"{name}_sd" for name in covariates)]
    return table.assign(design=table.get("design", "rct")).filter(wanted)


def _classic(name: str, path: Path, reference: str, better: Literal["lower", "higher"]) -> Problem:
    """Aggregate trials under the vague priors of the NICE technical support documents."""
    return Problem(name=name, aggregate=_read(path), reference=reference, better=better, effect_sd=100.0, tau_upper=5.0)


def _mixed(name: str, folder: Path, reference: str, centre: dict[str, float]) -> Problem:
    return Problem(
        name=name,
        aggregate=_read(folder / "arms.csv", *centre),
        participants=_read(folder / "participants.csv", *centre),
        reference=reference,
        centre=centre,
    )


def bundled() -> list[Problem]:
    """Return the problems on the package's own examples."""
    examples = Path(str(files("crossnma_nb.examples")))
    smoking = _classic("smoking", examples / "smoking.csv", "No contact", "higher")
    return [
        _classic("cattle", examples / "cattle.csv", "A", "lower"),
        smoking,
        replace(smoking, name="smoking_splits", task="node_split"),
    ]


def published(cases: Path) -> list[Problem]:
    """Return the problems on published data that the package does not ship.

    Parameters
    ----------
    cases
        A folder with `cipriani2009/data.csv`, `thrombolytics/data.csv`, and `arms.csv` and
        `participants.csv` under both `ms` and `psoriasis`.
    """
    cipriani = _classic("cipriani2009", cases / "cipriani2009/data.csv", "fluoxetine", "higher")
    thrombolytics = _classic("thrombolytics_splits", cases / "thrombolytics/data.csv", "SK", "lower")
    population = {"duration": 18.0, "weight": 90.0, "bsa": 30.0, "prior_systemic": 0.6, "arthritis": 0.2}
    psoriasis = _mixed("psoriasis", cases / "psoriasis", "PBO", population)
    return [
        replace(_mixed("ms", cases / "ms", "A", {}), tau_upper=3.0),
        replace(_mixed("ms_age", cases / "ms", "A", {"age": 15.0}), tau_upper=1.33, slope_sd_upper=1.33),
        replace(cipriani, effect_sd=29.7, tau_upper=1.98, target_ess=LARGE_NETWORK_ESS),
        replace(thrombolytics, task="node_split", effects="common"),
        replace(psoriasis, task="integrated", effects="common", better="higher", target_ess=LARGE_NETWORK_ESS),
    ]


def problems(cases: Path | None = None) -> dict[str, Problem]:
    """Return every problem by name, the published ones only if their folder is given."""
    everything = [*bundled(), simulate_trials(), simulate_participants()]
    if cases is not None:
        everything += published(cases)
    return {problem.name: problem for problem in everything}

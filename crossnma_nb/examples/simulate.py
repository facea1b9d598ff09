"""The simulated examples and the truth behind them. No drug, study or person here is real.

`python -m crossnma_nb.examples.simulate` writes the three bundled files again.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

SEED = 2024

# Relapse: logit risk = baseline + prognosis + effect + interaction + heterogeneity + bias.
LOG_ODDS_RATIOS = {"Placebo": 0.0, "Alvexa": -0.45, "Borimab": -0.7, "Cedrafin": -0.95, "Dovatinib": -1.25}
CENTRE_AGE = 40.0  # the log odds ratios above hold at this age
AGE_INTERACTION = 0.03  # per year: every drug works less well in older people
AGE_SLOPE = -0.02
SEX_SLOPE = 0.2
AGE_SD = 9.0
TAU = 0.1
BASELINE_MEAN, BASELINE_SD = 0.1, 0.25
BIAS = -0.5  # added to the favoured arms of high-risk studies against placebo

# Survival: Weibull hazards in months, proportional between treatments.
LOG_HAZARD_RATIOS = {"Standard care": 0.0, "Elotrex": -0.35, "Fenzumab": -0.6}
WEIBULL_SHAPE = 1.2
HAZARD_CENTRE_AGE = 62.0
HAZARD_AGE_SLOPE = 0.02  # age is prognostic, and modifies no effect
FOLLOW_UP = (24.0, 48.0)  # censoring is uniform between these times


class Study(NamedTuple):
    name: str
    year: int
    treatments: tuple[str, ...]  # bias favours all but the first
    arm_size: int
    mean_age: float
    design: str
    rob: str
    shares_participants: bool = False


STUDIES = (
    Study("Alder", 2008, ("Placebo", "Alvexa"), 240, 34, "rct", "low", True),
    Study("Aspen", 2005, ("Placebo", "Alvexa"), 160, 41, "rct", "high"),
    Study("Beech", 2011, ("Placebo", "Borimab"), 250, 45, "rct", "low", True),
    Study("Birch", 2007, ("Placebo", "Borimab"), 180, 36, "rct", "high"),
    Study("Cedar", 2015, ("Placebo", "Alvexa", "Cedrafin"), 200, 39, "rct", "low", True),
    Study("Elm", 2013, ("Placebo", "Cedrafin"), 300, 47, "rct", "unclear"),
    Study("Hazel", 2019, ("Placebo", "Dovatinib"), 230, 37, "rct", "low", True),
    Study("Holly", 2016, ("Alvexa", "Borimab"), 280, 42, "rct", "low"),
    Study("Larch", 2020, ("Borimab", "Dovatinib"), 320, 38, "rct", "low"),
    Study("Maple", 2021, ("Cedrafin", "Dovatinib"), 260, 44, "rct", "unclear"),
    Study("Oak", 2018, ("Placebo", "Borimab", "Dovatinib"), 220, 33, "rct", "low"),
    Study("Pine", 2012, ("Placebo", "Cedrafin"), 240, 43, "nrs", "high", True),
    Study("Rowan", 2014, ("Placebo", "Dovatinib"), 400, 46, "nrs", "high"),
    Study("Willow", 2017, ("Alvexa", "Cedrafin"), 350, 40, "nrs", "low"),
)

# Name, treatments, arm size, mean age, and the Weibull scale under standard care.
SURVIVAL_TRIALS = (
    ("Avon 2016", ("Standard care", "Elotrex"), 180, 60, 24.0),
    ("Clyde 2018", ("Standard care", "Fenzumab"), 160, 65, 20.0),
    ("Severn 2020", ("Elotrex", "Fenzumab"), 170, 58, 27.0),
    ("Trent 2022", ("Standard care", "Elotrex", "Fenzumab"), 130, 63, 22.0),
)


def _relapses(study: Study, random: np.random.RandomState) -> pd.DataFrame:
    arm = np.repeat(np.arange(len(study.treatments)), study.arm_size)
    treatment = np.array(study.treatments)[arm]
    age = np.clip(random.normal(study.mean_age, AGE_SD, len(arm)), 18, 75).round().astype(int)
    sex = (random.uniform(size=len(arm)) < random.uniform(0.55, 0.75)).astype(int)
    against_placebo = "Placebo" in study.treatments
    effects = np.array([LOG_ODDS_RATIOS[name] for name in study.treatments])
    effects += random.normal(0, TAU / np.sqrt(2), len(effects))
    effects[1:] += BIAS * (study.rob == "high" and against_placebo)
    slope = AGE_SLOPE + AGE_INTERACTION * (treatment != "Placebo")
    logit = random.normal(BASELINE_MEAN, BASELINE_SD) + effects[arm] + slope * (age - CENTRE_AGE)
    risk = 1 / (1 + np.exp(-logit - SEX_SLOPE * sex))
    return pd.DataFrame(
        {
            "study": f"{study.name} {study.year}",
            "treatment": treatment,
            "outcome": (random.uniform(size=len(arm)) < risk).astype(int),
            "age": age,
            "sex": sex,
            "year": study.year,
            "design": study.design,
            "rob": study.rob,
            "favoured": (arm > 0).astype(int),
            "bias_group": int(against_placebo),
        }
    )


def _published(people: pd.DataFrame) -> pd.DataFrame:
    traits = {name: (name, "first") for name in ("year", "design", "rob", "favoured", "bias_group")}
    arms = people.groupby(["study", "treatment"], sort=False, as_index=False).agg(
        events=("outcome", "sum"),
        n=("outcome", "size"),
        age=("age", "mean"),
        age_sd=("age", "std"),
        sex=("sex", "mean"),
        **traits,
    )
    return arms.round({"age": 1, "age_sd": 1, "sex": 2})


def _survival(random: np.random.RandomState) -> pd.DataFrame:
    trials = []
    for name, treatments, arm_size, mean_age, scale in SURVIVAL_TRIALS:
        treatment = np.repeat(treatments, arm_size)
        age = random.normal(mean_age, AGE_SD, len(treatment)).round().astype(int)
        effect = np.array([LOG_HAZARD_RATIOS[given] for given in treatment])
        hazard = np.exp(effect + HAZARD_AGE_SLOPE * (age - HAZARD_CENTRE_AGE))
        death = scale * (random.exponential(size=len(age)) / hazard) ** (1 / WEIBULL_SHAPE)
        censoring = random.uniform(*FOLLOW_UP, len(age))
        time = np.ceil(100 * np.minimum(death, censoring)) / 100
        columns = {"treatment": treatment, "time": time, "status": (death <= censoring).astype(int)}
        trials.append(pd.DataFrame({"study": name, **columns, "age": age}))
    return pd.concat(trials, ignore_index=True)


def simulate(seed: int = SEED) -> dict[str, pd.DataFrame]:
    """Draw the simulated examples.

    Returns
    -------
    dict
        File name -> its table.
    """
    random = np.random.RandomState(seed)  # NumPy keeps this generator's stream the same in every version
    people = {study: _relapses(study, random) for study in STUDIES}
    shared = [rows for study, rows in people.items() if study.shares_participants]
    published = [_published(rows) for study, rows in people.items() if not study.shares_participants]
    return {
        "simulated_arms.csv": pd.concat(published, ignore_index=True),
        "simulated_participants.csv": pd.concat(shared, ignore_index=True),
        "simulated_survival.csv": _survival(random),
    }


if __name__ == "__main__":
    for file_name, table in simulate().items():
        table.to_csv(Path(__file__).with_name(file_name), index=False, lineterminator="\n")

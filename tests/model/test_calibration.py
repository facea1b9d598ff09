"""On data simulated from the prior, credible intervals cover the truth as often as they say.

Run with `-m validation -s` to see the table of docs/validation.md.
"""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.model.networks import STUDIES, fit

DATA_SETS = 200
PRIORS = {
    "effect": "normal(0, 0.7)",
    "intercept": "normal(-0.5, 0.7)",
    "heterogeneity": "halfnormal(0.3)",
    "slope": "normal(0, 0.04)",
    "slope_sd": "uniform(0, 0.03)",
    "bias": "normal(0, 0.6)",
    "bias_sd": "uniform(0, 0.5)",
}
OPTIONS = {
    "plain": {},
    "regression": {"regression": {"covariates": ["age"], "center": {"age": 50}, "population": {"age": 50}}},
    "bias": {"bias": {"method": "adjust2"}},
}
BIASED = {"high rct": 10 / 11, "low rct": 1 / 11, "high nrs": 30 / 31, "unclear rct": 1 / 2}
WITH_PARTICIPANTS = ("s1", "s2", "s3")


def from_prior(model, rng):
    truth = {"effect[B]": rng.normal(0, 0.7), "effect[C]": rng.normal(0, 0.7), "tau": abs(rng.normal(0, 0.3))}
    for kind in ("within", "between") if model == "regression" else ():
        mean, sd = rng.normal(0, 0.04), rng.uniform(0, 0.03)
        truth |= {f"{kind}[age]": mean, f"{kind}_sd[age]": sd}
        truth |= {f"{kind}[age, {name}]": rng.normal(mean, sd) for name in "BC"}
    if model == "bias":
        truth |= {"bias": rng.normal(0, 0.6), "bias_active": rng.normal(0, 0.6), "bias_sd": rng.uniform(0, 0.5)}
    return truth


def simulate_study(study, truth, rng, size):
    """Each arm's ages and outcomes, as rows of (arms, size) arrays."""

    def by_arm(pattern):
        return np.array([truth.get(pattern.format(name), 0.0) for name in study.arms])

    ages = rng.normal(rng.normal(50, 8), 10, (len(study.arms), size)).round()
    biased = "bias" in truth and rng.random() < BIASED[f"{study.rob} {study.design}"]
    mean_bias = [0, truth.get("bias", 0), truth.get("bias_active", 0)][study.bias_group]
    sd = np.hypot(truth["tau"], biased * truth.get("bias_sd", 0))
    arms = by_arm("effect[{}]") + by_arm("between[age, {}]") * (ages.mean() - 50)
    arms += biased * mean_bias * np.isin(list(study.arms), list(study.favours))
    arms += rng.normal(0, sd / np.sqrt(2), len(arms))
    eta = (rng.normal(-0.5, 0.7) + arms - arms[0])[:, None] + np.zeros(size)
    if "within[age]" in truth and study.Index in WITH_PARTICIPANTS:
        eta += (rng.normal(0, 0.04) + by_arm("within[age, {}]"))[:, None] * (ages - ages.mean())
    return ages, rng.binomial(1, expit(eta))


def simulate(truth, rng):
    people, arms = [], []
    for study in STUDIES.itertuples():
        ages, outcomes = simulate_study(study, truth, rng, size=int(rng.integers(25, 120)))
        for name, age, outcome in zip(study.arms, ages, outcomes, strict=True):
            arm = {"study": study.Index, "treatment": name, "favoured": int(name in study.favours)}
            arm |= {"design": study.design, "rob": study.rob, "bias_group": study.bias_group}
            if "within[age]" in truth and study.Index in WITH_PARTICIPANTS:
                people.append(pd.DataFrame(arm | {"age": age, "outcome": outcome}))
            else:
                arms.append(arm | {"age": age.mean(), "events": outcome.sum(), "n": len(outcome)})
    return {"aggregate": pd.DataFrame(arms)} | ({"participants": pd.concat(people)} if people else {})


@pytest.mark.validation
@pytest.mark.parametrize("model", OPTIONS)
def test_intervals_cover(model):
    positions, sampling = [], {"chains": 2, "min_ess": 200}
    for seed in range(DATA_SETS):
        rng = np.random.default_rng([seed, len(model)])
        truth = from_prior(model, rng)
        found = fit(simulate(truth, rng), priors=PRIORS, sampling=sampling | {"seed": seed}, **OPTIONS[model])
        assert found.converged
        positions.append({name: np.mean(draws < truth[name]) for name, draws in found.reported_draws().items()})
    for level in (0.95, 0.5):
        covered = (pd.DataFrame(positions) - 0.5).abs() < level / 2
        shares, overall = covered.mean(), covered.mean(axis=1)
        print(f"\n{model} {level:.0%}: {overall.mean():.1%} ± {overall.sem():.1%}", shares.round(3).to_dict())
        assert overall.mean() == pytest.approx(level, abs=3.5 * overall.sem())
        assert shares.to_numpy() == pytest.approx(level, abs=3.5 * np.sqrt(level * (1 - level) / DATA_SETS))

"""How often the checks raise a concern, over many simulated networks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import binom

from crossnma_nb.checks import funnel
from tests.checks.networks import checked, fitted, trials

NETWORKS, FUNNELS = 40, 300
SCENARIOS = {
    "clean": ({}, ("outliers", "node_split", "unrelated_means", "funnel")),
    "inconsistent": ({"AD": 1.5}, ("node_split", "unrelated_means")),
    "outlier": ({"S2": 1.5}, ("outliers",)),
}


@pytest.mark.validation
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_concerns_are_rare_in_clean_data_and_usual_where_a_fault_is_planted(scenario):
    planted, names = SCENARIOS[scenario]
    raised = dict.fromkeys(names, 0)
    for seed in range(NETWORKS):
        fit = fitted(trials(tau=0.1, seed=seed, planted=planted), "random")
        for name in names:
            raised[name] += checked(fit, name).concern
    print(scenario, raised)
    if planted:
        assert min(raised.values()) >= 0.9 * NETWORKS
    else:
        assert max(raised.values()) <= binom.ppf(0.995, NETWORKS, 0.05)


def sound_trials(arms, measure, effect, risk, tau, rng):
    """New results for two-arm trials of 20 to 500 people an arm, whose true effects do not depend on their size."""
    n = np.exp(rng.uniform(np.log(20), np.log(500), len(arms) // 2)).round().repeat(2)
    eta = rng.normal(0, 0.4, len(arms) // 2).repeat(2) + rng.normal(effect * (arms["treatment"] != "A"), tau / 2**0.5)
    if measure == "SMD":
        sd = np.sqrt(rng.chisquare(n - 1) / (n - 1))
        return arms.assign(n=n, mean=rng.normal(eta, n**-0.5), sd=sd, se=sd / np.sqrt(n))
    if measure == "IRR":
        return arms.assign(exposure=n, events=rng.poisson(n * risk * np.exp(eta)) * 1.0)
    risks = expit(logit(risk) + eta) if measure == "OR" else np.minimum(risk * np.exp(eta), 0.95)
    return arms.assign(n=n, events=rng.binomial(n.astype(int), risks) * 1.0)


@pytest.mark.validation
@pytest.mark.parametrize(
    ("measure", "effect", "risk"), [("OR", -1.4, 0.1), ("RR", -0.7, 0.2), ("IRR", -0.7, 0.2), ("SMD", 0.8, None)]
)
def test_the_funnel_test_keeps_its_level_under_large_effects(measure, effect, risk):
    """100 trials, so that a slight bias would show. Tau is taken as known, which saves a fit for each network."""
    rng, tau, alarms = np.random.default_rng(1), 0.3, 0
    arms = pd.DataFrame({"study": f"S{k}", "treatment": name} for k in range(100) for name in ("A", "BC"[k % 2]))
    fit = fitted(sound_trials(arms, measure, 0, 0.4, 0, rng), measure=measure, sampling={"min_ess": 100})
    for _ in range(FUNNELS):
        arms = sound_trials(fit.network.arms, measure, effect, risk, tau, rng)
        informative = arms["study"][arms["events"] != 0].unique()
        network = replace(fit.network, arms=arms).subset(informative)
        alarms += funnel.conclude(replace(fit, network=network, parameter_draws={"tau": np.array([tau])}), {}).concern
    print(measure, alarms / FUNNELS)
    assert binom.ppf(0.002, FUNNELS, 0.05) <= alarms <= binom.ppf(0.998, FUNNELS, 0.05)


def test_the_funnel_test_keeps_its_level_in_multi_arm_trials():
    rng, alarms, networks = np.random.default_rng(1), 0, 100
    arms = pd.DataFrame({"study": f"S{k}", "treatment": name} for k in range(20) for name in "ABCDEF")
    se = rng.uniform(0.1, 0.5, 20).repeat(6)
    fit = fitted(arms.assign(mean=rng.normal(0, se), se=se), sampling={"min_ess": 100})
    for _ in range(networks):
        network = replace(fit.network, arms=fit.network.arms.assign(mean=rng.normal(0, fit.network.arms["se"])))
        alarms += funnel.conclude(replace(fit, network=network), {}).concern
    assert alarms <= binom.ppf(0.998, networks, 0.05)

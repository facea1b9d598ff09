"""How often the checks raise a concern, over many simulated networks."""

import pytest
from scipy.stats import binom

from tests.checks.networks import checked, fitted, trials

NETWORKS = 40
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

"""The summarised and the exact likelihood give one posterior, and both agree with quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from crossnma_nb.engine import pilot, stacks
from crossnma_nb.engine.diagnostics import weights_are_reliable
from tests.engine.networks import assert_same_posterior, fit, trials

NETWORKS = {
    "dense": {"studies": 12, "treatments": 3, "size": 200, "risk": 0.3},
    "sparse": {"studies": 12, "treatments": 4, "size": 20, "risk": 0.15},
    "rare events": {"studies": 12, "treatments": 3, "size": 5000, "risk": 0.0006},
}
EXACT = {"likelihood": "exact"}


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("effects", ["random", "common"])
def test_summarised_and_exact_agree(name, effects):
    arms = trials(**NETWORKS[name])
    summarised, exact = fit(arms, "OR", effects), fit(arms, "OR", effects, sampling=EXACT)
    assert summarised.converged and exact.converged
    assert len(summarised.sampling.exact_studies) < len(exact.sampling.exact_studies) == len(exact.studies)
    assert_same_posterior(summarised, exact)
    for key in ("residual_deviance", "pD"):
        assert summarised.deviance()[key] == pytest.approx(exact.deviance()[key], abs=0.8)


@pytest.mark.parametrize("events", [0, 1, 3])
@pytest.mark.parametrize("likelihood", ["auto", "exact"])
def test_the_tail_of_a_lone_sparse_arm_matches_quadrature(events, likelihood):
    arms = pd.DataFrame({"study": "S", "treatment": ["T0", "T1"], "events": [12, events], "n": 60})
    priors = {"effect": "normal(0, 10)", "intercept": "normal(0, 10)"}
    found = fit(arms, "OR", "common", priors=priors, sampling={"min_ess": 6000, "likelihood": likelihood})
    effect, level = np.linspace(-50, 5, 2201), np.linspace(-4, 1, 201)[:, None]
    density = stats.binom.pmf(12, 60, expit(level)) * stats.binom.pmf(events, 60, expit(level + effect))
    density = (density * stats.norm.pdf(level, 0, 10)).sum(axis=0) * stats.norm.pdf(effect, 0, 10)
    cumulative = (np.cumsum(density) - density / 2) / density.sum()
    for share in (0.005, 0.025, 0.5, 0.975):
        below = np.mean(found.effect_draws()[..., 1] < np.interp(share, cumulative, effect))
        assert below == pytest.approx(share, abs=4 * np.sqrt(share * (1 - share) / 6000))


@pytest.fixture
def misplaced_summaries(monkeypatch):
    """Every other study's summary is far from its likelihood, and fitting it again does not help."""
    fitted_alone = stacks._fitted_alone

    def misplaced(*arguments):
        sites, centre = fitted_alone(*arguments)
        sites.shift[::2, 1] += 4 * np.sqrt(sites.precision[::2, 1])
        return sites, centre

    def misplace():
        monkeypatch.setattr(stacks, "_fitted_alone", misplaced)
        monkeypatch.setattr(stacks.Stack, "refined", lambda self, *_: self)

    return misplace


@pytest.mark.parametrize("pilot_notices", [True, False])
def test_poor_weights_make_the_worst_studies_exact(misplaced_summaries, monkeypatch, pilot_notices):
    arms = trials(**NETWORKS["dense"])
    sound = fit(arms)
    misplaced_summaries()
    if not pilot_notices:
        monkeypatch.setattr(pilot, "POOR_EFFICIENCY", 0)
    mended = fit(arms)
    assert sound.sampling.exact_studies == ()
    assert mended.converged and len(mended.sampling.exact_studies) >= 3
    assert_same_posterior(sound, mended)


def test_weights_that_cannot_be_mended_are_never_a_result(misplaced_summaries, monkeypatch):
    misplaced_summaries()
    monkeypatch.setattr(pilot, "MOST_EXACT_LINES", 0)
    with pytest.warns(UserWarning, match="importance weights are unreliable"):
        found = fit(trials(**NETWORKS["dense"]))
    assert not found.converged


def test_a_heavy_tail_counts_only_where_weights_vary():
    assert weights_are_reliable(0.95, 0.9)
    assert weights_are_reliable(0.3, 0.5)
    assert not weights_are_reliable(0.5, 0.9)
    assert not weights_are_reliable(0.005, 0.2)


@pytest.mark.parametrize(
    "prior", ["uniform(0.1, 2)", "halfnormal(0.5)", "lognormal(-1, 0.6)", "gamma(2, 0.3)", "turner(any, any)"]
)
def test_tau_keeps_its_prior_where_the_data_say_nothing(prior):
    from crossnma_nb.model.distributions import parse_distribution

    arms = pd.DataFrame({"study": "S", "treatment": ["T0", "T1"], "events": [30, 20], "n": 100})
    found = fit(arms, priors={"heterogeneity": prior, "effect": "normal(0, 1000)"})
    shares = parse_distribution(prior).scipy.cdf(found.parameter_draws["tau"])
    assert np.quantile(shares, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=4 * 0.5 / np.sqrt(2000))


def test_mirror_image_explanations_of_bias_get_equal_weight():
    """With every risk unclear, "these three are biased" fits exactly as well as "the other six are"."""
    rows = [(f"S{j}", arm, -1.0 * (arm == "T1" and j < 3), 0.05, "unclear") for j in range(9) for arm in ("T0", "T1")]
    arms = pd.DataFrame(rows, columns=["study", "treatment", "mean", "se", "rob"])
    found = fit(arms, "MD", "common", bias={"method": "adjust1"})
    assert found.converged
    assert found.studies["bias_probability"].to_numpy() == pytest.approx(0.5, abs=0.05)
    assert np.abs(found.parameter_draws["bias"]).min() > 0.7

"""Valid combinations of options fit, give every table and reopen equal. Invalid ones are refused."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import crossnma_nb as cn
from tests.model.networks import analysis, evidence, fit

FACTORS = {
    "measure": ["OR", "RR", "MD", "SMD", "IRR", "HR"],
    "formats": ["aaaaaaaa", "cccccccc", "pppppppp", "paapaapa", "pcapcacp"],
    "effects": ["random", "common"],
    "covariates": [(), ("age",), ("stage", "age"), ("baseline_risk",)],
    "levels": ["split", "joined", "integrated"],
    "interaction": ["common", "exchangeable", "independent"],
    "prognostic": ["common", "exchangeable", "independent"],
    "bias": [
        {"method": "naive"},
        {"method": "rct_only"},
        {"method": "prior", "weight": 0.5, "shift": 0.1},
        {"method": "prior", "nrs_prior": "marginal", "nrs_covariates": False, "nrs_effects": "random"},
        {"method": "adjust1", "covariate": "year"},
        {"method": "adjust1", "form": "multiplicative"},
        {"method": "adjust1", "form": "both", "effect": "random"},
        {"method": "adjust2"},
        {"method": "adjust2", "weight": 0.6},
    ],
}


def is_valid(measure, formats, effects, covariates, levels, prognostic, bias, **_):
    """The rules as the manual states them."""
    if "baseline_risk" in covariates and (
        measure == "SMD"
        or "c" in formats
        or (measure == "HR" and "p" in formats)
        or (bias["method"] == "prior" and bias.get("nrs_covariates", True))
    ):
        return False
    if levels == "integrated" and ("age" not in covariates or (prognostic == "independent" and "a" in formats)):
        return False
    if levels == "integrated" and formats == "aaaaaaaa" and measure not in ("MD", "SMD"):
        return False  # without an informative prior on the slopes
    return not (bias["method"].startswith("adjust") and "weight" in bias and effects == "common")


def random_choices(count, seed):
    rng = np.random.default_rng(seed)
    picks = np.column_stack([rng.integers(len(values), size=count) for values in FACTORS.values()])
    return [{name: FACTORS[name][k] for name, k in zip(FACTORS, row, strict=True)} for row in picks]


def covering(seed, traits):
    """Greedily, valid choices that between them have every valid pair of their `traits`."""
    pool = [choice for choice in random_choices(2000, seed) if is_valid(**choice)]
    left = [set(combinations(map(str, traits(choice).items()), 2)) for choice in pool]
    while covered := left[best := max(range(len(pool)), key=lambda k: len(left[k]))]:
        yield pool[best]
        left = [pairs - covered for pairs in left]


def main_traits(choice):
    return choice | {"bias": choice["bias"]["method"]}


def options_of(choice):
    regression = {name: choice[name] for name in ("covariates", "interaction", "prognostic")}
    regression |= {"split": choice["levels"] == "split", "integrate": choice["levels"] == "integrated", "points": 8}
    return {
        "data": evidence(choice["measure"], choice["formats"], size=25),
        "model": {"effects": choice["effects"]},
        "regression": regression,
        "bias": choice["bias"],
        "baseline": {"model": True},
    }


def named(choice):
    words = (value.values() if isinstance(value, dict) else np.ravel(value) for value in choice.values())
    return "-".join(str(word) for part in words for word in part)


def tables(found):
    shown = [found.summary(), found.ranks(), found.league(), found.studies, found.priors]
    shown += [found.effects(scale=scale) for scale in found.scales()]
    return shown + ([found.absolute()] if found.has_baseline else [])


def assert_sound_and_reopens(found, path):
    results = json.loads(json.dumps(found.results(), allow_nan=False))
    assert set(results["effects"]) == {"B", "C"}
    assert not any("cannot identify" in note for note in found.notes)
    reopened = cn.load_fit(found.save(path))
    assert reopened.results() == found.results()
    assert (reopened.spec, reopened.settings, reopened.copula) == (found.spec, found.settings, found.copula)
    for before, after in zip(tables(found), tables(reopened), strict=True):
        pd.testing.assert_frame_equal(before, after, check_exact=True)
    np.testing.assert_equal(reopened.study_draws, found.study_draws)


@pytest.mark.filterwarnings("ignore::crossnma_nb.ConvergenceWarning")
@pytest.mark.parametrize("choice", [*covering(1, main_traits)], ids=named)
def test_pairs_of_options_run(choice, tmp_path):
    sampling = {"chains": 2, "min_ess": 100, "max_draws": 100}
    assert_sound_and_reopens(fit(**options_of(choice), sampling=sampling), tmp_path / "saved.fit")


@pytest.mark.validation
@pytest.mark.parametrize("choice", [*covering(2, dict)], ids=named)
def test_combinations_converge(choice, tmp_path):
    sampling = {"chains": 2, "min_ess": 100, "max_draws": 20_000}
    found = fit(**options_of(choice), sampling=sampling)
    assert_sound_and_reopens(found, tmp_path / "saved.fit")
    if "baseline_risk" in choice["covariates"] and not found.converged:
        pytest.xfail("At a slope of -1 nothing holds the level of a study without the reference.")
    assert found.converged


@pytest.mark.validation
@pytest.mark.filterwarnings("ignore::crossnma_nb.ConvergenceWarning")
@pytest.mark.parametrize("choice", [*covering(5, main_traits)], ids=named)
def test_the_exact_likelihood_runs(choice, tmp_path):
    sampling = {"chains": 2, "min_ess": 100, "max_draws": 100, "likelihood": "exact"}
    assert_sound_and_reopens(fit(**options_of(choice), sampling=sampling), tmp_path / "saved.fit")


def test_combinations_outside_the_rules_are_refused():
    for choice in [choice for choice in random_choices(30, seed=4) if not is_valid(**choice)]:
        with pytest.raises(cn.InputError):
            analysis(**options_of(choice)).network()

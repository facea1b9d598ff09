"""What each arm shows before any modelling: its likelihood row, and a crude level for scaling and display."""

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.model.families import CLOGLOG, MEASURES, POISSON, Array


def outcome_units(network: Network, hedges: bool) -> Array:
    """For each arm, what its outcome is divided by: the study's pooled SD for SMD, otherwise 1."""
    arms = network.arms
    if network.measure != "SMD":
        return np.ones(len(arms))
    sd = arms["sd"].fillna(arms["se"] * np.sqrt(arms["n"]))
    freedom = (arms["n"] - 1).groupby(arms["study"]).transform("sum")
    pooled = np.sqrt(((arms["n"] - 1) * sd**2).groupby(arms["study"]).transform("sum") / freedom)
    correction = 1 - 3 / (4 * freedom - 1) if hedges else 1
    return (pooled / correction).fillna(1.0).to_numpy()


def arm_formats(network: Network) -> np.ndarray:
    return network.studies["format"].reindex(network.arms["study"]).to_numpy()


def observed_levels(network: Network, hedges: bool = False) -> pd.DataFrame:
    """Each arm's `level` on the link scale and its `variance`, with half an event added to counts.

    In contrast data the baseline arm's level is 0, so only differences within a study have meaning.
    """
    arms = {name: column.to_numpy() for name, column in network.arms.items()}
    family = MEASURES[network.measure].family
    formats = arm_formats(network)
    if family.distribution == "normal":
        units = outcome_units(network, hedges)
        level, variance = arms["mean"] / units, (arms["se"] / units) ** 2
    else:
        level, precision = family.crude(arms["events"], arms["exposure" if family is POISSON else "n"])
        if family is CLOGLOG:
            rates = POISSON.crude(arms["events"], arms["exposure"])
            by_time = level - np.log(np.nan_to_num(arms["time"], nan=1.0)), precision
            level, precision = np.where(formats == "participants", rates, by_time)
        variance = 1 / precision
    if (in_contrasts := formats == "contrasts").any():
        is_baseline = np.isnan(arms["diff"])
        own = pd.Series(np.where(is_baseline, np.nan_to_num(arms["se_diff"]) ** 2, 0.0))
        by_study = own.groupby(arms["study"])
        shared = np.where(by_study.transform("size") > 2, by_study.transform("sum"), 0.0)
        level = np.where(in_contrasts, np.nan_to_num(arms["diff"]), level)
        variance = np.where(in_contrasts, np.where(is_baseline, shared, arms["se_diff"] ** 2 - shared), variance)
    table = {"study": arms["study"], "treatment": arms["treatment"], "level": level, "variance": variance}
    return pd.DataFrame(table, index=network.arms.index)


def observed_contrasts(network: Network, hedges: bool = False) -> pd.DataFrame:
    """Every pair of arms within each study: `study`, `treatment`, `versus`, `effect` and `se`."""
    levels = observed_levels(network, hedges).reset_index(names="arm")
    pairs = levels.merge(levels, on="study", suffixes=("", "_versus")).query("arm > arm_versus")
    return pd.DataFrame(
        {
            "study": pairs["study"],
            "treatment": pairs["treatment"],
            "versus": pairs["treatment_versus"],
            "effect": pairs["level"] - pairs["level_versus"],
            "se": np.sqrt(pairs["variance"] + pairs["variance_versus"]),
        }
    ).reset_index(drop=True)

"""The bias-adjustment models, adjust1 and adjust2."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossnma_nb.data.network import Network
from crossnma_nb.errors import InputError
from crossnma_nb.formatting import listed
from crossnma_nb.model.design import BiasStructure, Combination
from crossnma_nb.model.effects import Declarer
from crossnma_nb.model.settings import study_means

GROUP_SUFFIXES = {1: "", 2: "_active"}  # group 0 has no mean bias


@dataclass(frozen=True, eq=False)
class Adjustment:
    structure: BiasStructure
    favoured: np.ndarray  # by arm
    mean_bias: dict[str, Combination]  # by study
    notes: list[str]


def declare_bias(network: Network, declare: Declarer) -> Adjustment:
    bias, spec = declare.spec.bias, declare.spec
    additive = bias.method == "adjust2" or bias.form != "multiplicative"
    multiplicative = bias.method == "adjust1" and bias.form != "additive"
    favoured, groups, notes = _directions(network, declare.settings.reference)
    has_direction = pd.Series(favoured).groupby(network.arms["study"].to_numpy()).std().reindex(groups.index) > 0

    def by_group(name: str, applies: pd.Series) -> dict[str, Combination]:
        present = sorted(set(groups[applies]) & set(GROUP_SUFFIXES))
        means = {group: declare.coefficient(name + GROUP_SUFFIXES[group], name) for group in present}
        return {study: means.get(group, {}) for study, group in groups.items()}

    mean_bias = by_group("bias", has_direction & additive)
    log_ratio = by_group("log_bias_ratio", groups > 0) if multiplicative else {}
    if not (any(mean_bias.values()) or any(log_ratio.values()) or bias.is_random or bias.weight):
        raise InputError(
            "No study has a direction of bias, so there is no bias to estimate. Mark the arms that bias would "
            "favour with 1 in a `favoured` column and the others with 0, with a `bias_group` of 1 or 2."
        )
    covariate, log_odds, probabilities = None, None, []
    if bias.covariate:
        covariate = _standardised_by_study(network, network.columns_of(bias.covariate)[0])
        log_odds = (
            declare.coefficient("bias_log_odds", "bias_log_odds"),
            declare.coefficient("bias_log_odds_slope", "bias_log_odds_slope"),
        )
    else:
        ratings = zip(network.studies["rob"], network.studies["design"], strict=True)
        names = [f"{rob}_{design}" if rob in ("low", "high") else "unclear" for rob, design in ratings]
        priors = {name: declare.settings.prior(spec.priors, name) for name in dict.fromkeys(names)}
        declare.parameters.priors |= {name: (name, None) for name in priors}
        probabilities = [priors[name] for name in names]
        if len(unrated := network.studies.index[network.studies["rob"] == ""]):
            notes.append(f"These studies have no risk-of-bias rating and count as unclear: {listed(unrated)}.")
    varying_ratio = multiplicative and bias.is_random
    structure = BiasStructure(
        groups=groups.to_numpy(),
        probabilities=probabilities,
        covariate=covariate,
        log_odds=log_odds,
        indicator=bias.method == "adjust1" or spec.model.effects == "random",
        log_ratio=list(log_ratio.values()) if multiplicative else None,
        log_ratio_spread=declare.spread("log_bias_ratio_sd", "log_bias_ratio_sd") if varying_ratio else None,
        spread=declare.spread("bias_sd", "bias_sd") if additive and bias.is_random and not bias.weight else None,
        weight=bias.weight,
    )
    return Adjustment(structure, favoured, mean_bias, notes)


def _directions(network: Network, reference: str) -> tuple[np.ndarray, pd.Series, list[str]]:
    """Which arms bias favours, and each study's bias group, filled in where the data do not say."""
    arms, studies = network.arms, network.studies
    is_reference = arms["treatment"] == reference
    has_reference = is_reference.groupby(arms["study"]).any().reindex(studies.index)
    marked = arms["favoured"].notna().groupby(arms["study"]).agg(["any", "all"]).reindex(studies.index)
    if len(partly := studies.index[marked["any"] & ~marked["all"]]):
        raise InputError(f"`favoured` is given for only some arms of: {listed(partly)}. Give 0 or 1 for each arm.")
    assumed, unknown = ~marked["all"] & has_reference, ~marked["all"] & ~has_reference
    favoured = arms["favoured"].fillna(1.0 - is_reference).to_numpy()
    groups = studies["bias_group"].fillna(2.0 - has_reference).mask(unknown, 0).astype(int)
    notes = []
    if assumed.any():
        notes.append(
            f"With no `favoured` value, bias is taken to favour the arms other than {reference} in: "
            f"{listed(studies.index[assumed])}."
        )
    if unknown.any():
        notes.append(
            f"With no `favoured` value and no {reference} arm, these studies are in bias group 0, which has no "
            f"mean bias: {listed(studies.index[unknown])}."
        )
    if (studies["bias_group"].isna() & marked["all"]).any():
        notes.append(f"With no `bias_group`, a study is in group 1 if it has a {reference} arm, else in group 2.")
    return favoured, groups, notes


def _standardised_by_study(network: Network, column: str) -> np.ndarray:
    values = study_means(network, column).to_numpy()
    centred = values - values.mean()
    return centred / centred.std() if np.ptp(values) > 1e-12 * np.abs(values).max() else np.zeros(len(values))

"""Whether stated results agree with a refit, within the Monte Carlo error of both."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import exprel

from crossnma_nb.engine.diagnostics import RHAT_LIMIT
from crossnma_nb.fit import Fit
from crossnma_nb.model.families import Array
from crossnma_nb.results.summaries import by_treatment

ERRORS = 5  # an archive has hundreds of numbers, and an honest one must pass with them all
_QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}
_LEAST_ESS = 100  # so that an archive cannot buy a wide margin by stating a tiny one

_SURVIVAL_TABLES = ("at_times", "restricted_mean")
_INTERVALS = (tuple(_QUANTILES), ("difference_lower", "difference", "difference_upper"))

Keys = tuple[str, ...]
Bounds = tuple[Keys, float, float]


def disagreements(stated: Mapping[str, Any], refit: Fit) -> tuple[list[str], int]:
    """A phrase for each stated result that the refit contradicts, and how many results were compared."""
    stated, found = _keyed(stated), _keyed(refit.results())
    facts = ("measure", "better", "reference", "studies")
    wrong = [f"{key} is {stated.get(key)!r:.60}, not {found[key]!r}" for key in facts if stated.get(key) != found[key]]
    for group in ("effects", "parameters", "absolute", "sucra", "populations"):
        if set(stated.get(group, ())) != set(found.get(group, ())):
            wrong.append(f"{group} has other entries than the refit")
    allowed = _Allowance(stated, found, refit)
    bounds = [*allowed.main(), *allowed.populations(), *allowed.survival(), *allowed.inconsistency()]
    for keys, low, high in bounds:
        value, slack = _number(stated, keys), 1e-9 * (abs(low) + abs(high))
        if not low - slack <= value <= high + slack:
            wrong.append(f"{' / '.join(keys)} is {value:.4g}, outside {low:.4g} to {high:.4g}")
    return wrong, len(bounds)


def _entry(tree: Any, keys: Keys) -> Any:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree


def _number(tree: Any, keys: Keys) -> float:
    value = _entry(tree, keys)
    return float(value) if isinstance(value, int | float) and abs(value) < 1e308 else np.nan


def _keyed(results: Mapping[str, Any]) -> dict[str, Any]:
    """With the lists of records as mappings, so that every number has keys."""

    def by(records: Any, *names: str) -> dict[str, Any]:
        return {", ".join(str(record[name]) for name in names): record for record in records}

    tables = results.get("survival", {})
    survival = {name: by(tables[name], "study", "treatment", "time") for name in _SURVIVAL_TABLES if name in tables}
    return {**results, "survival": survival, "node_splits": by(results.get("node_splits", ()), "treatment", "versus")}


@dataclass(frozen=True)
class _Allowance:
    """Where each stated number may lie, given the refit."""

    stated: Mapping[str, Any]
    found: Mapping[str, Any]
    refit: Fit

    def margin(self, keys: Keys, most_ess: float = np.inf) -> float:
        """The allowed error of a summary's mean, in posterior SDs."""
        sizes = np.fmax([_number(tree, (*keys, "ess")) for tree in (self.stated, self.found)], _LEAST_ESS)
        return ERRORS * float(np.sqrt(np.sum(1 / sizes.clip(max=most_ess))))

    @cached_property
    def widest(self) -> float:
        return max(self.margin(("effects", name)) for name in self.found["effects"])

    def summaries(self, keys: Keys, draws: Mapping[str, Array], most_ess: float = np.inf) -> Iterator[Bounds]:
        for name in _entry(self.found, keys):
            yield from _of_draws((*keys, name), draws[name].ravel(), self.margin((*keys, name), most_ess))

    def ranks(self, keys: Keys, table: pd.DataFrame) -> Iterator[Bounds]:
        for name, rank in table.iterrows():
            spreads = {"mean_rank": rank["sd"], "sucra": rank["sd"] / (len(table) - 1)}
            for key, spread in (spreads | {"p_best": np.sqrt(rank["p_best"] * (1 - rank["p_best"]))}).items():
                reach = self.widest * max(spread, self.widest)  # a rare rank may be in one run's draws only
                yield (*keys, key, str(name)), rank[key] - reach, rank[key] + reach

    def deviance(self, keys: Keys) -> Iterator[Bounds]:
        """It is near chi-squared, on about as many degrees of freedom as there are parameters."""
        own = _entry(self.found, keys)
        reach = self.widest * 2 * np.sqrt(2 * max(own["pD"], 1))
        for key, factor in {"residual_deviance": 1, "pD": 1, "DIC": 2, "data_points": 0}.items():
            yield (*keys, key), own[key] - factor * reach, own[key] + factor * reach

    def main(self) -> Iterator[Bounds]:
        refit = self.refit
        yield from self.summaries(("effects",), by_treatment(refit.effect_draws(), refit.treatments))
        yield from self.summaries(("parameters",), refit.parameter_draws)
        if refit.has_baseline:
            absolute = by_treatment(refit.absolute_draws(), refit.treatments)
            yield from self.summaries(("absolute",), absolute, self._baseline_ess)
        yield from self.ranks((), refit.ranks())
        yield from self.deviance(("fit",))

    @property
    def _baseline_ess(self) -> float:
        """Absolute effects are shuffled, which hides the autocorrelation of the baseline's draws."""
        return self.refit.baseline.sampling.min_ess if self.refit.baseline else np.inf

    def populations(self) -> Iterator[Bounds]:
        if "populations" not in self.found:
            return
        populations, treatments = self.refit.populations(), self.refit.treatments
        for kind in ("conditional", "marginal"):
            if draws := populations.having(kind):
                ranks = populations.ranks(marginal=kind == "marginal")
            for name, values in draws.items():
                keys = ("populations", name, kind)
                yield from self.summaries((*keys, "effects"), by_treatment(values - values[..., :1], treatments))
                yield from self.ranks(keys, ranks.loc[name])
        for name, values in populations.having("absolute").items():
            keys = ("populations", name, "absolute")
            yield from self.summaries(keys, by_treatment(values, treatments), self._baseline_ess)

    def survival(self) -> Iterator[Bounds]:
        margin = 2 * self.widest  # it rests on the studies' own hazards too, whose ESS is not known
        for table, records in self.found["survival"].items():
            for name, record in records.items():
                reach = margin * record["sd"]
                yield ("survival", table, name, "mean"), record["mean"] - reach, record["mean"] + reach
                for keys in _INTERVALS:
                    if keys[0] in record:
                        yield from _of_interval(("survival", table, name), {key: record[key] for key in keys}, margin)

    def inconsistency(self) -> Iterator[Bounds]:
        """Of what both runs have, and converged: a large network's splits are a choice that chance may alter."""
        splits = product(["node_splits"], self.found["node_splits"], ("direct", "indirect", "difference"))
        means = ("unrelated_means", "parameters")
        for keys in [*splits, *((*means, name) for name in _entry(self.found, means) or ())]:
            if all(_number(tree, (*keys, "rhat")) <= RHAT_LIMIT for tree in (self.stated, self.found)):
                limits = {key: _number(self.found, (*keys, key)) for key in _QUANTILES}
                yield from _of_interval(keys, limits, 1.5 * self.margin(keys))  # tails mix more slowly than the bulk


def _of_draws(keys: Keys, draws: Array, margin: float) -> Iterator[Bounds]:
    mean, variance = float(draws.mean()), float(draws.var(ddof=1))
    yield (*keys, "mean"), mean - margin * np.sqrt(variance), mean + margin * np.sqrt(variance)
    # Squares mix more slowly than the values whose ESS is known.
    reach = 2 * margin * float(np.std((draws - mean) ** 2))
    yield (*keys, "sd"), np.sqrt(max(variance - reach, 0)), np.sqrt(variance + reach)
    for name, level in _QUANTILES.items():
        reach = margin * np.sqrt(level * (1 - level))
        low, high = np.quantile(draws, np.clip([level - reach, level + reach], 0, 1))
        yield (*keys, name), low, high


def _of_interval(keys: Keys, limits: Mapping[str, float], margin: float) -> Iterator[Bounds]:
    """Where the draws are not kept: the errors of a lower limit, median and upper limit of a shifted lognormal."""
    lower, median, upper = limits.values()
    below, above = np.maximum([median - lower, upper - median], 1e-12)
    skew = np.log(above / below)
    # Each quantile's change for a step of one in its normal score, and that score's error
    steps = np.array([below / exprel(min(skew, 0)), (below + above) / 2, above / exprel(min(-skew, 0))]) / 1.96
    for (name, value), reach in zip(limits.items(), margin * steps * [2.67, 1.25, 2.67], strict=True):
        yield (*keys, name), value - reach, value + reach

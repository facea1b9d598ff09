"""Whether stated results agree with a refit, within the Monte Carlo error of both."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from crossnma_nb.fit import Fit
from crossnma_nb.model.families import Array
from crossnma_nb.results.summaries import by_treatment

ERRORS = 5  # an archive has hundreds of numbers, and an honest one must pass with them all
_QUANTILES = {"lower": 0.025, "median": 0.5, "upper": 0.975}
_LEAST_ESS = 100  # so that an archive cannot buy a wide margin by stating a tiny one

Bounds = tuple[tuple[str, ...], float, float]


def disagreements(stated: Mapping[str, Any], refit: Fit) -> tuple[list[str], int]:
    """A phrase for each stated result that the refit contradicts, and how many results were compared."""
    found = refit.results()
    facts = ("measure", "better", "reference", "studies")
    wrong = [f"{key} is {stated.get(key)!r:.60}, not {found[key]!r}" for key in facts if stated.get(key) != found[key]]
    for group in ("effects", "parameters", "absolute", "sucra"):
        if set(stated.get(group, ())) != set(found.get(group, ())):
            wrong.append(f"{group} has other entries than the refit")
    bounds = list(_bounds(stated, found, refit))
    for keys, low, high in bounds:
        value, slack = _number(stated, keys), 1e-9 * (abs(low) + abs(high))
        if not low - slack <= value <= high + slack:
            wrong.append(f"{' / '.join(keys)} is {value:.4g}, outside {low:.4g} to {high:.4g}")
    return wrong, len(bounds)


def _number(tree: Any, keys: tuple[str, ...]) -> float:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return float(tree) if isinstance(tree, int | float) and abs(tree) < 1e308 else np.nan


def _bounds(stated: Mapping[str, Any], found: Mapping[str, Any], refit: Fit) -> Iterator[Bounds]:
    draws = {"effects": by_treatment(refit.effect_draws(), refit.treatments), "parameters": refit.parameter_draws}
    if refit.has_baseline:
        draws["absolute"] = by_treatment(refit.absolute_draws(), refit.treatments)
    widest = 0.0
    for group, named in draws.items():
        for name, summary in found[group].items():
            # Absolute effects are shuffled, which hides the autocorrelation of the baseline's draws.
            most = refit.baseline.sampling.min_ess if group == "absolute" and refit.baseline else np.inf
            sizes = np.fmax([_number(stated, (group, name, "ess")), summary["ess"]], _LEAST_ESS).clip(max=most)
            margin = ERRORS * float(np.sqrt(np.sum(1 / sizes)))
            widest = max(widest, margin) if group == "effects" else widest
            yield from _of_summary((group, name), named[name].ravel(), margin)
    for name, rank in refit.ranks().iterrows():
        spreads = {"mean_rank": rank["sd"], "sucra": rank["sd"] / (len(refit.treatments) - 1)}
        for key, spread in (spreads | {"p_best": np.sqrt(rank["p_best"] * (1 - rank["p_best"]))}).items():
            reach = widest * max(spread, widest)  # a rare rank may be in one run's draws only
            yield (key, str(name)), rank[key] - reach, rank[key] + reach
    # The deviance is near chi-squared, on about as many degrees of freedom as there are parameters.
    reach = widest * 2 * np.sqrt(2 * max(found["fit"]["pD"], 1))
    for key, factor in {"residual_deviance": 1, "pD": 1, "DIC": 2, "data_points": 0}.items():
        yield ("fit", key), found["fit"][key] - factor * reach, found["fit"][key] + factor * reach


def _of_summary(keys: tuple[str, ...], draws: Array, margin: float) -> Iterator[Bounds]:
    """`margin` is the allowed error of a mean, in posterior SDs."""
    mean, variance = float(draws.mean()), float(draws.var(ddof=1))
    yield (*keys, "mean"), mean - margin * np.sqrt(variance), mean + margin * np.sqrt(variance)
    # Squares mix more slowly than the values whose ESS is known.
    reach = 2 * margin * float(np.std((draws - mean) ** 2))
    yield (*keys, "sd"), np.sqrt(max(variance - reach, 0)), np.sqrt(variance + reach)
    for name, level in _QUANTILES.items():
        reach = margin * np.sqrt(level * (1 - level))
        low, high = np.quantile(draws, np.clip([level - reach, level + reach], 0, 1))
        yield (*keys, name), low, high

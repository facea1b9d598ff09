"""Hu et al.'s consistency check: the indirect estimate that the network and a pairwise fit imply."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from crossnma_nb.checks import node_split
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.geometry import Pair
from crossnma_nb.checks.refits import Refit, RefitResult, RefitResults, Refits, depends_on_reference, refit_spec
from crossnma_nb.checks.tables import SIGNIFICANCE, as_measure, prefixed
from crossnma_nb.formatting import counted
from crossnma_nb.results.estimate import Estimate
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def _needs_whole_network(fit: Fit) -> bool:
    """One comparison's studies cannot estimate interactions or bias, nor stand in for a prior."""
    return depends_on_reference(fit.spec, fit.settings) or fit.spec.bias.method == "prior"


def _every_pair(found: Estimate) -> pd.DataFrame:
    return found.comparisons(scale="link").set_index(["treatment", "versus"])


def refits(fit: Fit) -> Refits:
    if _needs_whole_network(fit):
        return node_split.refits(fit)
    everything = frozenset(fit.network.studies.index)
    return {
        (a, b): Refit(f"of {a} vs {b} alone", refit_spec(fit), everything - set(studies), tabulate=_every_pair)
        for (a, b), studies in node_split.chosen_pairs(fit).items()
    }


def _direct(pair: Pair, result: RefitResult) -> pd.Series:
    return result.own_table.loc[pair if result.own_table.index.nlevels > 1 else "direct"]


def back_calculated(network: pd.DataFrame, direct: pd.DataFrame, noise: float = 0.0) -> pd.DataFrame:
    """The `mean` and `sd` that, pooled with the direct ones, give the network's; and the `p` of their difference.

    All are missing where the network's variance is not below the direct one by more than the share `noise`.
    """
    gain = (network["sd"] ** -2 - direct["sd"] ** -2).where(network["sd"] ** 2 < (1 - noise) * direct["sd"] ** 2)
    mean = (network["mean"] / network["sd"] ** 2 - direct["mean"] / direct["sd"] ** 2) / gain
    z = (direct["mean"] - mean) / np.sqrt(direct["sd"] ** 2 + 1 / gain)
    return pd.DataFrame({"mean": mean, "sd": gain**-0.5, "p": 2 * ndtr(-z.abs())})


def conclude(fit: Fit, results: RefitResults) -> Check:
    pairs, network = node_split.splittable(fit), node_split.network_limits(fit, results)
    direct = pd.DataFrame([_direct(*item) for item in results.items()]).reset_index(drop=True)
    # A variance from n effective draws has a relative variance of 2 / n. Inside two such errors, the
    # difference of the two precisions, which everything is divided by, would be noise.
    noise = 2 * np.sqrt(2 / fit.sampling.min_ess + 2 / refit_spec(fit).sampling.min_ess)
    found = back_calculated(network, direct, noise)
    if found["p"].isna().all():
        raise NotAssessable("no network estimate is clearly more precise than its direct one")
    reach = ndtri(1 - SIGNIFICANCE / 2) * found["sd"]
    indirect = found.assign(median=found["mean"], lower=found["mean"] - reach, upper=found["mean"] + reach)
    table = pd.DataFrame({"treatment": a, "versus": b, "studies": len(pairs[a, b])} for a, b in results)
    for name, part in {"direct": direct, "indirect": indirect, "network": network}.items():
        table = table.assign(**prefixed(name, as_measure(fit, part[INTERVAL]).to_numpy().T))
    table = table.assign(p=found["p"], converged=[result.converged for result in results.values()])
    sentence, concern = node_split.conflict_sentence(table, len(pairs))
    if missing := int(found["p"].isna().sum()):
        sentence += (
            f" {counted(missing, 'other is', 'others are')} not assessable, because the network estimate is not "
            "clearly more precise than the direct one."
        )
    notes = node_split.unsplit_notes(fit, "Back-calculation", len(pairs))
    if _needs_whole_network(fit):
        notes += (
            "Back-calculation takes its direct estimates from the node splits, since one comparison's studies "
            "cannot fit the rest of this model.",
        )
    return Check(sentence=sentence, table=table, concern=concern, notes=notes)

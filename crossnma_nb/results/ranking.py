"""Ranks from draws of a loss, shaped (..., treatments): the lowest loss has rank 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossnma_nb.model.families import Array
from crossnma_nb.results.summaries import PROBABILITIES


def rank_probabilities(loss: Array, treatments: Sequence[str]) -> pd.DataFrame:
    count = len(treatments)
    order = np.argsort(loss.reshape(-1, count), axis=1)
    tally = np.bincount((order * count + np.arange(count)).ravel(), minlength=count**2).reshape(count, count)
    return pd.DataFrame(
        tally / len(order), pd.Index(treatments, name="treatment"), pd.RangeIndex(1, count + 1, name="rank")
    )


def rank_summary(probabilities: pd.DataFrame) -> pd.DataFrame:
    shares, ranks = probabilities.to_numpy(), probabilities.columns.to_numpy()
    mean = shares @ ranks
    lower, median, upper = (1 + np.sum(shares.cumsum(axis=1) < level, axis=1) for level in PROBABILITIES)
    columns = {
        "sucra": (len(ranks) - mean) / (len(ranks) - 1),
        "mean_rank": mean,
        "sd": np.sqrt(np.maximum(shares @ ranks**2 - mean**2, 0)),
        "lower": lower,
        "median": median,
        "upper": upper,
        "p_best": shares[:, 0],
        "p_worst": shares[:, -1],
    }
    return pd.DataFrame(columns, probabilities.index).sort_values("mean_rank", kind="stable")


def probability_better(loss: Array, treatments: Sequence[str]) -> pd.DataFrame:
    flat = np.ascontiguousarray(loss.reshape(-1, len(treatments)).T)
    shares = np.array([np.count_nonzero(own < flat, axis=1) / flat.shape[1] for own in flat])
    np.fill_diagonal(shares, np.nan)
    return pd.DataFrame(shares, pd.Index(treatments, name="treatment"), pd.Index(treatments, name="versus"))

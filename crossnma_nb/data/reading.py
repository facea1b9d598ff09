"""From the user's tables to a `Network`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crossnma_nb.data.network import ARM_NUMBERS, Measure, Network, natural_order
from crossnma_nb.data.settings import Data
from crossnma_nb.errors import InputError

NAMES = {
    "trt": "treatment",
    "treat": "treatment",
    "r": "events",
    "unfavored": "favoured",
    "bias.group": "bias_group",
}


def _table(origin, columns):
    table = origin if isinstance(origin, pd.DataFrame) else pd.read_csv(origin)
    table = table.rename(columns=NAMES)
    table = table.assign(**{role: table[name] for role, name in columns.items() if name in table})
    return table.astype({"study": str, "treatment": str})


def read_network(data: Data, measure: Measure, covariates: Sequence[str] = ()) -> Network:
    """Read long tables."""
    names, parts, notes = list(covariates), [], []
    sd_names = [f"{name}_sd" for name in names]
    people = pd.DataFrame({"study": [], "treatment": [], "outcome": [], **{name: [] for name in names}})
    if data.aggregate is not None:
        arms = _table(data.aggregate, data.columns).assign(format="arms")
        if "diff" in arms:
            arms.loc[arms.groupby("study")["diff"].transform("count") > 0, "format"] = "contrasts"
        parts.append(arms)
    if data.participants is not None:
        people = _table(data.participants, data.columns)
        groups = people.groupby(["study", "treatment"])
        totals = groups.first().drop(columns=["time", "events"], errors="ignore")
        totals = totals.assign(n=groups.size(), format="participants")
        if measure in ("MD", "SMD"):
            totals = totals.assign(mean=groups["outcome"].mean(), sd=groups["outcome"].std())
        else:
            totals["events"] = groups["outcome"].sum()
        if measure in ("HR", "IRR"):
            totals["exposure"] = groups["time" if measure == "HR" else "exposure"].sum()
        totals[names], totals[sd_names] = groups[names].mean(), groups[names].std()
        parts.append(totals.reset_index())
    arms = pd.concat(parts, ignore_index=True)
    arms = arms[~arms["study"].isin(data.exclude)]
    for name in (*ARM_NUMBERS, *sd_names, "bias_group", "baseline"):
        arms[name] = arms[name].astype(float) if name in arms else np.nan
    for name, default in (("design", "rct"), ("rob", ""), ("indirectness", "")):
        arms[name] = arms.get(name, default)
    arms["se"] = arms["se"].fillna(arms["sd"] / np.sqrt(arms["n"]))
    arms["sd"] = arms["sd"].fillna(arms["se"] * np.sqrt(arms["n"]))
    order = sorted(
        arms.index, key=lambda i: (natural_order(arms["study"][i]), natural_order(arms["treatment"][i]))
    )
    arms = arms.loc[order].reset_index(drop=True)
    eventless = arms.groupby("study")["events"].transform("max") == 0
    shape = ["study", "treatment", *ARM_NUMBERS]
    left_out, arms = arms.loc[eventless, [*shape, "design"]], arms[~eventless].reset_index(drop=True)
    notes += [f"{study} has no events and was left out." for study in left_out["study"].unique()]
    keys = arms.loc[arms["format"] == "participants", ["study", "treatment"]].reset_index(names="arm")
    people = people.astype({"study": str, "treatment": str}).merge(keys).sort_values("arm", ignore_index=True)
    extra = {"HR": ["time"], "IRR": ["exposure"]}.get(measure, []) if len(people) else []
    traits = ["format", "design", "rob", "indirectness", "bias_group", "baseline"]
    network = Network(
        measure=measure,
        studies=arms.groupby("study", sort=False)[traits].first(),
        arms=arms[shape],
        covariate_means=arms[names].astype(float),
        covariate_sds=arms[sd_names].set_axis(names, axis=1),
        participants=people[["arm", "outcome", *extra]].astype({"outcome": float}),
        participant_covariates=people[names].astype(float),
        eventless_arms=left_out,
        notes=tuple(notes),
    )
    if len(groups := network.components()) > 1:
        raise InputError(f"The network is disconnected: {groups}.")
    return network

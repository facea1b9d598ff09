"""From the user's tables to one `Network`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from crossnma_nb.data.aggregate import read_aggregate
from crossnma_nb.data.contrasts import against_first_arm
from crossnma_nb.data.covariates import Block, read_covariates
from crossnma_nb.data.findings import Findings
from crossnma_nb.data.limits import check_limit
from crossnma_nb.data.naming import name_studies, name_treatments
from crossnma_nb.data.network import ARM_NUMBERS, Measure, Network, natural_order
from crossnma_nb.data.participants import (
    TIME_ROLE,
    People,
    canonical_order,
    moments,
    pooled_sd,
    read_participants,
    totals,
)
from crossnma_nb.data.requirements import MEASURES, check_columns, check_stated_columns
from crossnma_nb.data.selection import connected, informative, note_oddities, separate_files
from crossnma_nb.data.settings import Data
from crossnma_nb.data.sheet import Sheet
from crossnma_nb.data.traits import read_favoured, read_traits
from crossnma_nb.errors import InputError, suggestion

_ARM_COLUMNS = ["study", "treatment", *ARM_NUMBERS]
_STUDY_COLUMNS = ["format", "design", "rob", "indirectness", "bias_group", "baseline"]


@dataclass
class _Part:
    """What one file gave. `arm` in its mentions and people is the file's own numbering."""

    sheet: Sheet
    arms: pd.DataFrame
    mentions: pd.DataFrame
    people: People | None = None
    blocks: list[tuple[Block, np.ndarray]] = field(default_factory=list)  # with each row's arm in the network


def read_network(data: Data, measure: Measure, covariates: Sequence[str] = ()) -> Network:
    """Read and check the evidence.

    Parameters
    ----------
    data
        The files or DataFrames, and how to read them.
    measure
        The effect measure, which decides the columns that are needed.
    covariates
        The covariates that the model needs. Each must have a value for every arm and participant.

    Raises
    ------
    InputError
        With every problem that was found.
    """
    if measure not in MEASURES:
        raise InputError(f"measure = {measure!r} is not valid. {suggestion(measure, MEASURES)}")
    names = list(dict.fromkeys([covariates] if isinstance(covariates, str) else covariates))
    check_limit("covariates", len(names), "The analysis", "Use fewer.")
    findings = Findings()
    sheets = _open_sheets(data, measure, names, findings)
    parts = _read_parts(sheets, data, measure, findings)
    tables = [part.arms.assign(kind=part.sheet.kind).reset_index(names="arm") for part in parts]
    arms = pd.concat(tables, ignore_index=True)
    arms = arms.reindex(columns=arms.columns.union([*ARM_NUMBERS, "baseline", "level", "variance"]))
    separated = separate_files(arms, findings)
    findings.faulty.update(separated[arms["study"].isin(findings.faulty)])
    arms, eventless = informative(_ordered(arms.assign(study=separated)), measure, findings)
    arms = connected(arms, data.component, findings).reset_index(drop=True)
    for part in parts:
        _make_blocks(part, arms)
    blocks = [block for part in parts for block, _ in part.blocks]
    levels = read_covariates(blocks, names) if blocks else {}
    findings.refuse()
    network = _assemble(measure, parts, against_first_arm(arms), eventless)
    note_oddities(network.arms, findings)
    sources = tuple(sheet.source() for sheet in sheets)
    return replace(network, levels=levels, notes=tuple(dict.fromkeys(findings.notes)), sources=sources)


def _open_sheets(data: Data, measure: Measure, covariates: list[str], findings: Findings) -> list[Sheet]:
    if data.aggregate is None and data.participants is None:
        raise InputError("There are no data. Give an `aggregate` file, a `participants` file, or both.")
    sheets = []
    for kind in ("aggregate", "participants"):
        try:
            if data.origin(kind) is not None:
                sheets.append(Sheet.open(data, kind, findings))
        except InputError as error:
            findings.problems.extend(error.problems)
    if not findings.problems:
        check_stated_columns(sheets, data, covariates, findings)
    for sheet in sheets:
        check_columns(sheet, measure)
    findings.refuse()
    return sheets


def _read_parts(sheets: list[Sheet], data: Data, measure: Measure, findings: Findings) -> list[_Part]:
    name_studies(sheets, data, findings)
    treatments = name_treatments(sheets, data, findings)
    parts = []
    for sheet in (sheet for sheet in sheets if not sheet.cells.empty):
        if sheet.kind == "aggregate":
            part = _Part(sheet, *read_aggregate(sheet, measure, treatments))
        else:
            part = _Part(sheet, *read_participants(sheet, measure, treatments))
        if not part.arms.empty:
            part.arms = part.arms.join(read_traits(sheet, part.mentions), on="study").assign(
                favoured=read_favoured(sheet, part.mentions), treatment=part.arms["label"].map(treatments.final)
            )
            parts.append(part)
    if not parts:
        findings.refuse()
        raise InputError(" ".join(["No study is left to analyse.", *(f"{note:.400}" for note in findings.notes)]))
    return parts


def _ordered(arms: pd.DataFrame) -> pd.DataFrame:
    """By study and treatment, and arms that share both by their results, so that no file's order shows."""

    def ranks(column: pd.Series) -> pd.Series:
        if column.name not in ("study", "treatment", "label"):
            return column.astype(float).round(9)
        return column.map({name: rank for rank, name in enumerate(sorted(set(column), key=natural_order))})

    return arms.sort_values(
        ["study", "treatment", "n", "events", "mean", "se", "exposure", "level", "label"], key=ranks
    )


def _make_blocks(part: _Part, arms: pd.DataFrame) -> None:
    """Narrow a file to the arms that are analysed, so that only they need covariates."""
    own = arms[arms["kind"] == part.sheet.kind]
    position = np.full(part.mentions["arm"].max() + 1, -1)
    position[own["arm"]] = own.index
    if part.people is not None:
        part.people.keep(position[part.people.arm] >= 0)
        if len(own):
            part.blocks = [(Block(part.sheet, 0, slice(None)), position[part.people.arm])]
        return
    mentions = part.mentions[position[part.mentions["arm"]] >= 0]
    part.sheet.keep(part.sheet.study.isin(mentions["study"]).to_numpy())
    for slot, rows in mentions.groupby("slot"):
        block = Block(part.sheet, slot, part.sheet.cells.index.get_indexer(rows["row"]))
        part.blocks.append((block, position[rows["arm"]]))


def _assemble(measure: Measure, parts: list[_Part], arms: pd.DataFrame, eventless: pd.DataFrame) -> Network:
    columns = next(list(block.means) for part in parts for block, _ in part.blocks)
    means, sds = (pd.DataFrame(np.nan, arms.index, columns) for _ in range(2))
    names = ["arm", "outcome", *([TIME_ROLE[measure]] if measure in TIME_ROLE else [])]
    people, values = pd.DataFrame(columns=names, dtype=float).astype({"arm": np.int64}), means.iloc[:0]
    for part in (part for part in parts if part.blocks):
        if part.people is None:
            for target, name in ((means, "means"), (sds, "sds")):
                given = [pd.DataFrame(getattr(block, name), arm, columns, float) for block, arm in part.blocks]
                target.update(pd.concat(given).groupby(level=0).mean())
        else:
            people, values = _sorted_people(part.people, *part.blocks[0])
            _total_people(measure, people, values, arms, means, sds)
    studies = arms.groupby("study", sort=False)[_STUDY_COLUMNS].first()
    return Network(
        measure=measure,
        studies=studies.astype(dict.fromkeys(_STUDY_COLUMNS[:4], str)).set_axis(studies.index.astype(str)),
        arms=_shaped(arms),
        covariate_means=means,
        covariate_sds=sds,
        participants=people,
        participant_covariates=values,
        eventless_arms=_shaped(eventless).assign(design=eventless["design"].astype(str)).reset_index(drop=True),
    )


def _shaped(arms: pd.DataFrame) -> pd.DataFrame:
    return arms[_ARM_COLUMNS].astype({"study": str, "treatment": str} | dict.fromkeys(ARM_NUMBERS, float))


def _sorted_people(people: People, block: Block, arm: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    order = canonical_order(arm, [*people.values.values(), *block.means.values()])
    rows = pd.DataFrame(
        {name: column.take(order) for name, column in {"arm": arm, **people.values}.items()}, copy=False
    )
    values = {name: column.take(order) for name, column in block.means.items()}
    return rows, pd.DataFrame(values, rows.index, list(values), copy=False)


def _total_people(
    measure: Measure,
    people: pd.DataFrame,
    values: pd.DataFrame,
    arms: pd.DataFrame,
    means: pd.DataFrame,
    sds: pd.DataFrame,
) -> None:
    """Sum the sorted rows, so that not even the last digit of a total depends on the file's order."""
    arm, own = people["arm"].to_numpy(), (arms["format"] == "participants").to_numpy()
    sums = totals(arm, {name: column.to_numpy() for name, column in people.items()}, measure, len(arms))
    for name, total in sums.items():
        arms.loc[own, name] = total[own]
    if measure in ("MD", "SMD"):  # an arm of equal values borrows its study's variation
        pooled, sd = pooled_sd(arms[own]), arms["sd"][own]
        arms.loc[own, "se"] = sd.where(sd > 0, pooled) / np.sqrt(arms["n"][own])
    for name, column in values.items():
        mean, sd = moments(arm, column.to_numpy(), sums["n"])
        means.loc[own, name], sds.loc[own, name] = mean[own], sd[own]

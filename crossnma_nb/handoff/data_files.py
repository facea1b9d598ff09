"""The data of an archive: only the sheet and columns that were analysed, and participants only if asked for."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.analysis import Analysis
from crossnma_nb.data import Network, Source
from crossnma_nb.data.covariates import Block, is_category
from crossnma_nb.data.findings import Findings
from crossnma_nb.data.recognition import find_column, stated_columns
from crossnma_nb.data.sheet import Sheet, used
from crossnma_nb.errors import InputError
from crossnma_nb.fit import Fit
from crossnma_nb.handoff.sealing import data_name, digest
from crossnma_nb.output import write_atomically

_WORDED_ROLES = ("study", "treatment", "versus", "design", "rob", "indirectness")
_TEXT_ENDINGS = (".csv", ".tsv")
_SHEET_OPTIONS = {"aggregate": "sheet", "participants": "participant_sheet"}


@dataclass(frozen=True)
class DataFile:
    """One table's entry in the manifest."""

    kind: str
    path: str
    included: bool
    is_extract: bool  # written from the cells that were used, rather than copied
    sha256: str
    original_name: str
    original_sha256: str


def stage_data(fit: Fit, folder: Path, participants: bool, whole_files: bool) -> tuple[Fit, list[DataFile]]:
    """Put every table in `folder`, withheld ones too, and give the fit as if it had been made from there."""
    entries: list[DataFile] = []
    changes: dict[str, Path | None] = {}
    for source in fit.network.sources:
        kind, included = source.kind, participants or source.kind == "aggregate"
        entry = _stage(fit.analysis, source, folder, included, whole_files)
        entries.append(entry)
        changes |= {kind: folder / entry.path} | ({_SHEET_OPTIONS[kind]: None} if entry.is_extract else {})
    _refuse_leaks(entries)
    analysis = fit.analysis.with_options(data=changes)
    network = _same_network(analysis, fit.full_network())
    sources = replace(fit.network, sources=network.sources)
    return replace(fit, analysis=analysis, network=sources, fitted_data=network), entries


def _stage(analysis: Analysis, source: Source, folder: Path, included: bool, whole_files: bool) -> DataFile:
    origin = analysis.data.origin(source.kind)
    sheet = Sheet.open(analysis.data, source.kind, Findings())
    if sheet.table.sha256 != source.sha256:
        raise InputError(f"{source.name} has changed since this fit was made. Fit the analysis again.")
    cells = _used_cells(sheet, analysis.columns)
    if isinstance(origin, Path) and (whole_files or not included or _holds_only(origin, sheet, cells)):
        name, content, is_extract = data_name(source.kind, origin.name), origin.read_bytes(), False
    else:
        options = analysis.data
        separator = sheet.table.separator if sheet.table.separator in (",", ";", "\t") else ","
        text = cells.to_csv(index=False, sep=separator, decimal=options.decimal or ".", lineterminator="\n")
        name, is_extract = f"data/{source.kind}.csv", True
        content = text.encode(options.encoding or "utf-8", errors="replace")
    write_atomically(folder / name, content)
    return DataFile(source.kind, name, included, is_extract, digest(content), source.name, source.sha256)


def _holds_only(file: Path, sheet: Sheet, cells: pd.DataFrame) -> bool:
    """Whether a file is plain text with nothing in it but these columns."""
    is_bare = list(cells) == list(sheet.cells) and not sheet.table.notes
    return file.suffix.lower() in _TEXT_ENDINGS and bool(sheet.table.separator) and is_bare


def _used_cells(sheet: Sheet, covariates: tuple[str, ...]) -> pd.DataFrame:
    wanted: set[str | None] = {
        find_column(sheet.cells, name) for name in stated_columns(sheet.data, sheet.kind).values()
    }
    wanted |= set(sheet.roles.values())
    categories = {}
    for block in (Block(sheet, slot, slice(None)) for slot in sheet.slots):
        for name in covariates:
            column = block.find(name, f"{name}_mean", f"mean_{name}")
            wanted |= {column, block.find(f"{name}_sd", f"sd_{name}"), *block.proportions(name).values()}
            if column in sheet.table.value_labels and is_category(sheet, str(column)):
                categories[str(column)] = name
    worded = {column for role, column in sheet.roles.items() if role.partition(".")[0] in _WORDED_ROLES}
    columns: dict[str, Any] = {}
    for column in filter(wanted.__contains__, sheet.cells):
        if column in categories:  # labels may be numerals, which a text file would give back as numbers
            labels = sheet.labels(column)
            columns |= {f"{categories[column]}={level}": (labels == level).astype(int) for level in used(labels)}
        elif column in worded and column in sheet.table.value_labels:
            columns[column] = sheet.labels(column)
        else:
            columns[column] = sheet.cells[column]
    return pd.DataFrame(columns)


def _refuse_leaks(entries: list[DataFile]) -> None:
    withheld = {entry.sha256 for entry in entries if not entry.included}
    if any(entry.included and entry.sha256 in withheld for entry in entries):
        raise InputError(
            "The aggregate file also holds the participants' rows, so it cannot be handed on whole. Leave out "
            "`whole_files`, or ask for the participants too."
        )


def _same_network(analysis: Analysis, fitted: Network) -> Network:
    """The staged data as read, which must be the data that were fitted."""
    remedy = (
        "The columns that were analysed do not read back the same from a CSV file. Save the data as one plain "
        "table and fit that, or hand the files on as they are, with whole_files=True (--whole-files)."
    )
    try:
        network, _ = analysis.prepare()
    except InputError:
        raise InputError(remedy) from None
    tables = ("studies", "arms", "covariate_means", "covariate_sds", "participants", "participant_covariates")
    if not all(_alike(getattr(network, name), getattr(fitted, name)) for name in tables):
        raise InputError(remedy)
    return network


def _alike(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    if not (one.index.equals(other.index) and one.columns.equals(other.columns)):
        return False
    numbers = list(one.select_dtypes("number"))
    # Single-precision values are written with the digits that they have, and read back as doubles.
    close = np.allclose(one[numbers].to_numpy(float), other[numbers].to_numpy(float), 1e-6, 1e-12, equal_nan=True)
    return bool(close) and one.drop(columns=numbers).equals(other.drop(columns=numbers))

"""The `[data]` table of an analysis."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

from crossnma_nb.errors import InputError
from crossnma_nb.options import Options, as_list

Kind = Literal["aggregate", "participants"]
Layout = Literal["long", "wide", "pairs"]


def _path_or_frame(value: Any) -> Path | pd.DataFrame | None:
    if value is None or isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, str | Path):
        return Path(value)
    raise InputError(f"give a file's path or a pandas DataFrame, not a {type(value).__name__}.")


Origin = Annotated[Path | pd.DataFrame | None, PlainValidator(_path_or_frame), PlainSerializer(lambda origin: origin)]
Labels = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class Data(Options):
    """Where the evidence is, and how to read it. Only one of the two files is needed."""

    # Studies and treatments are often numbered, and `exclude = [3]` should mean the label "3".
    model_config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)

    aggregate: Origin = Field(default=None, description="The file or DataFrame of arm results, contrasts or both.")
    participants: Origin = Field(default=None, description="The file or DataFrame with one row per person.")
    columns: dict[str, str] = Field(
        default={}, description="Role = column, for either file, where a column's name is not recognised."
    )
    aggregate_columns: dict[str, str] = Field(
        default={}, description="As `columns`, for the aggregate file alone; an empty name switches a role off."
    )
    participant_columns: dict[str, str] = Field(
        default={}, description="As `columns`, for the participant file alone; an empty name switches a role off."
    )
    sheet: str | None = Field(
        default=None, description="The aggregate file's sheet, or its data frame in an R file, if it has several."
    )
    participant_sheet: str | None = Field(
        default=None, description="The participant file's sheet, or its data frame in an R file, if it has several."
    )
    layout: Layout | None = Field(
        default=None,
        description="Whether the aggregate file has a row per arm (long), study (wide) or pair (pairs); "
        "recognised from its columns by default.",
    )
    exclude: Labels = Field(default=(), description="Studies to leave out.")
    exclude_treatments: Labels = Field(default=(), description="Treatments whose arms are left out.")
    rename: dict[str, str] = Field(
        default={}, description="Treatment = new name; treatments given the same name are merged."
    )
    component: str | None = Field(
        default=None, description="In a disconnected network, keep only the group that holds this treatment."
    )
    spread: Literal["sd", "se"] | None = Field(
        default=None, description="What a column such as 'error' or 'SD/SE' holds, where its name does not say."
    )
    scale: Literal["ratio", "log"] | None = Field(
        default=None, description="Whether contrasts are ratios or their logs, where the data do not show it."
    )
    confidence: float = Field(
        default=0.95,
        gt=0.5,
        lt=1,
        description="The level of the confidence intervals, where the columns' names do not give it.",
    )
    multi_arm_correlation: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="The correlation to assume between a multi-arm study's contrasts where the data do not "
        "give it; 0.5 means equally precise arms.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, where numbers such as 1,234 could be read in two ways."
    )
    encoding: str | None = Field(
        default=None, description="The text files' encoding, such as 'cp1250', if accented letters come out wrong."
    )

    def origin(self, kind: Kind) -> Path | pd.DataFrame | None:
        """The file or DataFrame of one kind."""
        return self.aggregate if kind == "aggregate" else self.participants

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Data) and all(_same(value, getattr(other, name)) for name, value in self)

    def __hash__(self) -> int:
        return hash((self.exclude, self.sheet, self.layout))

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        fields = type(self).model_fields
        return [
            (name, f"<DataFrame of {len(value):,} rows>" if isinstance(value, pd.DataFrame) else value)
            for name, value in self
            if not _same(value, fields[name].default)
        ]


def _same(one: object, other: object) -> bool:
    if isinstance(one, pd.DataFrame):
        return one is other or one.equals(other)
    return not isinstance(other, pd.DataFrame) and one == other

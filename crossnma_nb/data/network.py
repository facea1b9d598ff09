"""The tidy, checked form of the evidence that everything downstream reads."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal, Self

import networkx as nx
import pandas as pd

Measure = Literal["OR", "RR", "MD", "SMD", "IRR", "HR"]

ARM_NUMBERS = ("n", "events", "mean", "sd", "se", "exposure", "time", "diff", "se_diff", "favoured")


@dataclass(frozen=True)
class Source:
    """One table that was read, and how it was understood."""

    kind: Literal["aggregate", "participants"]
    name: str  # the file's name without its folder, or "DataFrame"
    sha256: str
    rows: int
    layout: str  # in words, such as "one row per arm"
    columns: Mapping[str, str]  # role -> the column that was taken for it


@dataclass(frozen=True, eq=False)
class Network:
    """Studies, arms and participants, in an order that does not depend on the order of the files' rows.

    Attributes
    ----------
    studies
        Indexed by label. `format` is "participants", "arms" or "contrasts"; `design` is "rct" or "nrs";
        `rob` and `indirectness` are "low", "unclear", "high" or "" (not given); `bias_group` is 0, 1, 2 or
        NaN; `baseline` is the reference's level on the link scale where contrast data give it, else NaN.
    arms
        One row per arm of every study, sorted by study and treatment and indexed by a stable integer:
        `study`, `treatment` and the floats of `ARM_NUMBERS`, NaN where they do not apply. Participant
        studies have their arms' totals here. Continuous arms always have `se`; `exposure` is the arm's
        total time at risk. In contrast data `diff` is NaN for the study's baseline arm, whose `se_diff` is
        that arm's own standard error (the root of the contrasts' covariance; needed with three or more
        arms). `favoured` is 1 for an arm that bias would favour, 0 for the others, NaN where not given.
    covariate_means, covariate_sds
        Indexed as `arms`, a column per covariate; a category has an indicator column, named
        "sex=male", for each level but its first. Means are complete; SDs are NaN where not reported.
    levels
        Categorical covariate -> its levels, the first being the one without an indicator.
    participants
        Sorted by `arm`, the index in `arms`; `outcome`; and `time` (HR) or `exposure` (IRR).
    participant_covariates
        Indexed as `participants`, with the columns of `covariate_means`; complete.
    eventless_arms
        The arms, shaped as `arms`, of studies left out for having no events (or, for OR, only events),
        with their `design`. They still inform the baseline model.
    """

    measure: Measure
    studies: pd.DataFrame
    arms: pd.DataFrame
    covariate_means: pd.DataFrame
    covariate_sds: pd.DataFrame
    participants: pd.DataFrame
    participant_covariates: pd.DataFrame
    eventless_arms: pd.DataFrame
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()

    def __repr__(self) -> str:
        """Counts only: a display must not show participants' rows."""
        return (
            f"<Network of {len(self.treatments)} treatments and {len(self.studies)} studies, "
            f"measure {self.measure}, {len(self.participants):,} participant rows>"
        )

    @cached_property
    def graph(self) -> nx.Graph:
        """Treatments, joined where a study compares them. Each edge lists its `studies`."""
        by_study: dict[str, dict[str, None]] = {}
        for study, treatment in zip(self.arms["study"], self.arms["treatment"], strict=True):
            by_study.setdefault(study, {})[treatment] = None
        graph = nx.Graph()
        graph.add_nodes_from(sorted(set(self.arms["treatment"]), key=natural_order))
        for study, treatments in by_study.items():
            for pair in combinations(treatments, 2):
                graph.add_edge(*pair)
                graph.edges[pair].setdefault("studies", []).append(study)
        return graph

    @property
    def treatments(self) -> tuple[str, ...]:
        return tuple(self.graph)

    @property
    def checksums(self) -> tuple[str, ...]:
        """Of its sources: equal for networks that were read from the same data."""
        return tuple(source.sha256 for source in self.sources)

    def components(self) -> list[list[str]]:
        """The groups of treatments that studies connect, largest first."""
        groups = (sorted(group, key=natural_order) for group in nx.connected_components(self.graph))
        return sorted(groups, key=len, reverse=True)

    def columns_of(self, covariate: str) -> list[str]:
        """A covariate's columns in `covariate_means`."""
        if covariate in self.levels:
            return [f"{covariate}={level}" for level in self.levels[covariate][1:]]
        return [covariate]

    def subset(self, studies: Collection[str]) -> Self:
        """Only these studies. The result may be disconnected."""
        in_arms = self.arms["study"].isin(studies)
        in_people = self.participants["arm"].isin(self.arms.index[in_arms])
        return replace(
            self,
            studies=self.studies[self.studies.index.isin(studies)],
            arms=self.arms[in_arms],
            covariate_means=self.covariate_means[in_arms],
            covariate_sds=self.covariate_sds[in_arms],
            participants=self.participants[in_people],
            participant_covariates=self.participant_covariates[in_people],
        )

    def without_participants(self) -> Self:
        """Arm totals only: what may be saved, reported or handed on."""
        return replace(
            self,
            participants=self.participants.iloc[:0].copy(),
            participant_covariates=self.participant_covariates.iloc[:0].copy(),
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


def natural_order(label: str) -> tuple[tuple[str | int, ...], str]:
    """A sort key under which "Dose 2" comes before "Dose 10"."""
    parts = re.split(r"(\d{1,18})", label.casefold())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts)), label

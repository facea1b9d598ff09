"""What a half-made analysis amounts to: its previews, network, default priors, and all that blocks a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from crossnma_nb.analysis import TABLES, Analysis
from crossnma_nb.data import Data, Measure, Network, Preview, preview, read_network
from crossnma_nb.data.network import natural_order
from crossnma_nb.data.settings import Kind
from crossnma_nb.errors import InputError
from crossnma_nb.model.baseline import baseline_design
from crossnma_nb.model.build import build_model, prepare
from crossnma_nb.model.families import MEASURES
from crossnma_nb.model.options import Specification
from crossnma_nb.model.settings import Settings
from crossnma_nb.options import Options
from crossnma_nb.results.options import Survival, Target
from crossnma_nb.results.targets import check_options
from crossnma_nb.widgets.remedies import for_the_page

KINDS: tuple[Kind, ...] = get_args(Kind)
GROUPS: dict[str, Any] = {name: Analysis.model_fields[name].annotation for name in TABLES}
Tables = Mapping[str, Mapping[str, Any]]

NO_DATA = "Give a data file, or open an example, under Data."
UNCHOSEN = {
    "measure": "Choose the measure of effect, under Model.",
    "better": "Say whether a lower or a higher outcome is better, under Model.",
}


@dataclass(frozen=True, eq=False)
class Reading:
    """The data as read for one measure and set of covariates, kept while other options change."""

    key: object = None
    previews: Mapping[Kind, Preview] = field(default_factory=dict)
    network: Network | None = None
    problems: tuple[str, ...] = ()

    @property
    def measures(self) -> tuple[Measure, ...]:
        """Those that every file has the columns for."""
        files = self.previews.values()
        return tuple(name for name in get_args(Measure) if files and all(name in f.measures for f in files))

    def labels(self, what: str) -> list[str]:
        """The "studies", "treatments" or "covariates" of either file."""
        names = dict.fromkeys(name for found in self.previews.values() for name in getattr(found, what))
        return list(names) if what == "covariates" else sorted(names, key=natural_order)

    def evident_measure(self) -> Measure | None:
        """The usual measure for these columns. Unlabelled contrasts could be anything, so they have none."""
        roles = {role.partition(".")[0] for found in self.previews.values() for role in found.roles}
        if not self.measures or (roles & {"diff", "ratio"} and len(self.measures) > 1):
            return None
        people = self.previews.get("participants")
        preferred: list[Measure] = ["HR"] if people and "time" in people.roles else []
        preferred += ["IRR"] if "exposure" in roles else []
        return next(name for name in (*preferred, *self.measures) if name in self.measures)


@dataclass(frozen=True, eq=False)
class Draft:
    """The model built for one reading and set of options, kept while the title or the report's text changes.

    `priors` lists those that the model uses, each with the covariates that it applies to.
    """

    key: object = None
    settings: Settings | None = None
    priors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Review:
    """`analysis` is set once the options are complete and valid; it can run if there are no `problems`."""

    reading: Reading = field(default_factory=Reading)
    draft: Draft = field(default_factory=Draft)
    analysis: Analysis | None = None
    problems: tuple[str, ...] = (NO_DATA,)


def file_versions(data: Mapping[str, Any]) -> tuple[object, ...]:
    """Changes whenever a data file is written."""
    paths = [path for kind in KINDS if isinstance(path := data.get(kind), Path) and path.is_file()]
    return tuple((status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths))


def review(title: str, tables: Tables, earlier: Review) -> Review:
    """Take the options as far as they go. Nothing that is wrong with them is raised."""
    if not any(kind in tables["data"] for kind in KINDS):
        return Review()
    unchosen = [sentence for name, sentence in UNCHOSEN.items() if name not in tables["model"]]
    # Stand-ins let the network and priors be shown early. They never reach an analysis.
    stand_ins: Any = {"measure": "OR", "better": "lower"}
    groups, problems = _groups({**tables, "model": stand_ins | dict(tables["model"])})
    if "data" not in groups:
        return Review(replace(earlier.reading, key=None), problems=(*problems, *unchosen))
    spec = Specification(
        **{"model": stand_ins} | {name: groups[name] for name in Specification.model_fields if name in groups}
    )
    key = (groups["data"], tables["model"].get("measure"), spec.columns, file_versions(tables["data"]))
    reading = earlier.reading if key == earlier.reading.key else _read(key, groups["data"], key[1], spec.columns)
    analysis, draft = None if problems or unchosen else Analysis(title=title, **groups), Draft()
    if reading.network is not None and "measure" in tables["model"]:
        options = (spec, groups.get("target", Target()), groups.get("survival", Survival()))
        is_same = reading is earlier.reading and options == earlier.draft.key
        draft = earlier.draft if is_same else _draft(reading.network, *options)
    problems = [*reading.problems, *problems, *draft.problems, *(unchosen if reading.measures else ())]
    return Review(reading, draft, analysis, tuple(problems))


def _groups(tables: Tables) -> tuple[dict[str, Any], list[str]]:
    groups: dict[str, Options] = {}
    problems: list[str] = []
    for name, group in GROUPS.items():
        try:
            groups[name] = group(**tables[name])
        except InputError as error:
            problems += [f"{name.capitalize()}: {problem}" for problem in error.problems]
    return groups, problems


def _read(key: object, data: Data, measure: Measure | None, covariates: tuple[str, ...]) -> Reading:
    reading = Reading(key, {kind: preview(data, kind) for kind in KINDS if data.origin(kind) is not None})
    try:
        tried: Any = measure if measure in MEASURES else next(iter(reading.measures), "OR")
        return replace(reading, network=read_network(data, tried, covariates))
    except InputError as error:
        return replace(reading, problems=tuple(map(for_the_page, error.problems)))


def _draft(network: Network, spec: Specification, target: Target, survival: Survival) -> Draft:
    key = (spec, target, survival)
    try:
        network, settings = prepare(network, spec)
        check_options(target, survival, network, spec, settings)
        return Draft(key, settings, _priors_used(network, spec, settings))
    except InputError as error:
        return Draft(key, problems=tuple(error.problems))


def _priors_used(network: Network, spec: Specification, settings: Settings) -> dict[str, tuple[str, ...]]:
    model = build_model(network, spec, settings)
    used: dict[str, dict[str, None]] = {"effect": {}}
    for option, covariate in model.parameters.priors.values():
        used.setdefault(option, {}).update({covariate: None} if covariate else {})
    estimates_baseline = spec.baseline.model and not (spec.baseline.distribution or spec.baseline.risk)
    baseline = baseline_design(network, spec, settings) if estimates_baseline else None
    if baseline or any("intercept[0]" in study.coefficients for study in model.design.studies):
        used["intercept"] = {}
    if baseline and len(baseline.observed) > 1:
        used["baseline_sd"] = {}
    return {name: tuple(names) for name, names in used.items()}

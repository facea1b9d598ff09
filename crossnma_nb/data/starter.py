"""A commented analysis file to start from, written from the columns of the user's files."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import tomlkit

from crossnma_nb.data.network import Measure
from crossnma_nb.data.previews import Preview, preview
from crossnma_nb.data.reading import read_network
from crossnma_nb.data.requirements import MEASURES
from crossnma_nb.data.roles import LAYOUTS
from crossnma_nb.data.settings import Data, Kind
from crossnma_nb.errors import InputError, refuse
from crossnma_nb.formatting import counted, listed

_ARM_SIZED = 12  # more rows than this for each study's treatment are people, not arms


def starter_analysis(paths: Iterable[str | Path], relative_to: str | Path) -> str:
    """The text of an analysis file for one or two data files.

    It leaves `better`, and `bias.method` where one is needed, for the user to fill in, and is refused until
    they have.

    Parameters
    ----------
    paths
        An aggregate file, a participant file, or one of each, in any order.
    relative_to
        The folder in which the analysis file will be saved.
    """
    files: dict[Kind, tuple[Path, Preview]] = {}
    for path in map(Path, paths):
        found = _look(path)
        if found.kind in files:
            raise InputError(
                f"{files[found.kind][0].name} and {path.name} both look like {found.kind} data. "
                "Put their rows in one file."
            )
        files[found.kind] = path, found
    refuse([] if files else ["Give an aggregate file, a participant file, or one of each."])
    previews = [found for _, found in files.values()]
    measures = [measure for measure in MEASURES if all(measure in found.measures for found in previews)]
    if any("time" in found.roles for found in previews) and "HR" in measures:
        measures.sort(key=lambda measure: measure != "HR")
    data = Data.model_validate({kind: path for kind, (path, _) in files.items()})
    lines = [
        '# Fill in the lines marked "TO DO", then run: crossnma-nb check THIS_FILE',
        f"title = {_quoted(next(iter(files.values()))[0].stem)}",
        *_data_table(files, Path(relative_to)),
        *_model_table(previews, measures),
        *_regression_table(previews),
        *_findings(data, measures, previews),
    ]
    return "\n".join(lines) + "\n"


def _look(path: Path) -> Preview:
    """The preview of whichever kind the file is."""
    arms, people = (preview(Data(aggregate=path), "aggregate"), preview(Data(participants=path), "participants"))
    if not (arms.columns or people.columns or arms.sheets):
        raise InputError(people.problems)
    if arms.measures or not people.columns:
        return arms
    crowded = people.rows > _ARM_SIZED * max(1, len(people.studies)) and "n" not in arms.roles
    return people if crowded or not arms.columns or ("outcome" in people.roles and "n" not in arms.roles) else arms


def _quoted(value: str | list[str]) -> str:
    return tomlkit.item(value).as_string()


def _comment(text: str) -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.wrap(printable, 100, initial_indent="# ", subsequent_indent="#   ")


def _data_table(files: dict[Kind, tuple[Path, Preview]], folder: Path) -> Iterator[str]:
    yield "\n[data]"
    for kind, (path, found) in files.items():
        try:
            location = Path(os.path.relpath(path.resolve(), folder.resolve()))
        except ValueError:  # on another Windows drive
            location = path.resolve()
        yield f"{kind} = {_quoted(location.as_posix())}"
        if found.columns:
            layout = LAYOUTS[found.layout] if found.layout else "one row per participant"
            roles = ", ".join(
                role if role == column else f"{role} from '{column}'" for role, column in found.roles.items()
            )
            yield from _comment(f"{counted(found.rows, 'row')}, {layout}. Columns taken: {roles or 'none'}.")
        if len(found.sheets) > 1:
            option = "sheet" if kind == "aggregate" else "participant_sheet"
            yield from _comment(f"{'' if found.sheet else 'TO DO: choose one. '}Sheets: {listed(found.sheets)}.")
            yield f"{'' if found.sheet else '# '}{option} = {_quoted(found.sheet or found.sheets[0])}"
    yield '# columns = { study = "..." }   # role = column, to add to or overrule those above'
    yield "# exclude = []                  # studies to leave out"
    yield '# rename = { "old" = "new" }    # treatments given the same name are merged'


def _model_table(previews: Sequence[Preview], measures: Sequence[str]) -> Iterator[str]:
    yield "\n[model]"
    # Contrasts do not say what they are contrasts of, and a wrong measure would go unnoticed.
    if measures and not {"OR", "MD"} <= set(measures):
        yield f"measure = {_quoted(measures[0])}   # these columns allow {listed(measures)}"
    else:
        yield f"# TO DO: give the measure, one of {listed(measures or MEASURES)}."
        yield '# measure = ""'
    yield '# TO DO: is a "lower" or a "higher" outcome better? Every rank and conclusion depends on it.'
    yield '# better = ""'
    yield 'effects = "random"   # or "common"'
    if treatments := list(dict.fromkeys(name for found in previews for name in found.treatments)):
        yield from _comment(f"The reference is an evident control by default. Treatments: {listed(treatments, 40)}.")
    yield '# reference = ""'


def _regression_table(previews: Sequence[Preview]) -> Iterator[str]:
    if shared := [name for name in previews[0].covariates if all(name in found.covariates for found in previews)]:
        yield "\n# [regression]"
        yield from _comment(f"Columns that could be covariates: {listed(shared, 40)}.")
        yield f"# covariates = {_quoted(shared[:1])}"


def _findings(data: Data, measures: Sequence[Measure], previews: Sequence[Preview]) -> Iterator[str]:
    problems: Sequence[str] = ()
    try:
        network = read_network(data, measures[0] if measures else "OR")
        needs_method = bool((network.studies["design"] == "nrs").any())
    except InputError as error:
        problems, needs_method = error.problems, False
    if needs_method or any({"design", "rob"} & set(found.roles) for found in previews):
        yield "\n[bias]"
        opening = "TO DO: some studies are non-randomised, so" if needs_method else "If any study is non-randomised,"
        yield from _comment(
            f'{opening} say how designs are combined: "naive" pools them, '
            '"rct_only" leaves those studies out, '
            '"prior" turns them into a prior, and "adjust1" and "adjust2" model their bias.'
        )
        yield '# method = ""'
    if problems:
        yield "\n# TO DO: the data cannot be read as they stand."
        for problem in problems[:10]:
            yield from _comment(problem)

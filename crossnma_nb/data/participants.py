"""Read a participant table. Everything here works on whole columns, since there may be millions of rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from crossnma_nb.data.naming import Treatments
from crossnma_nb.data.network import Measure
from crossnma_nb.data.repeats import check_repeated_people
from crossnma_nb.data.roles import TRAITS
from crossnma_nb.data.sheet import YES_NO, Sheet, relabelled
from crossnma_nb.data.table import coded
from crossnma_nb.formatting import counted

TIME_ROLE = {"HR": "time", "IRR": "exposure"}
_EVENT_WORDS = YES_NO | {"event": 1.0, "noevent": 0.0, "censored": 0.0}


@dataclass
class People:
    """A column of values per name, with a row for each of the sheet's rows."""

    sheet: Sheet
    arm: np.ndarray = field(repr=False)
    values: dict[str, np.ndarray] = field(repr=False)

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.sheet.keep(rows)
            self.arm = self.arm[rows]
            self.values = {name: column[rows] for name, column in self.values.items()}


def read_participants(sheet: Sheet, measure: Measure, names: Treatments) -> tuple[pd.DataFrame, pd.DataFrame, People]:
    """The arms with their totals, a few rows that mention each arm's traits, and the people."""
    label = relabelled(sheet.treatments(), lambda typed: names.spelling.get(typed, ""))
    remedy = 'Fill it in, or delete the row. If it is really called NA, set rename = { NA = "its full name" }.'
    sheet.flag_cells(label == "", sheet.roles["treatment"], f"so the row has no treatment. {remedy}")
    wanted = ~label.isin(["", *names.excluded]).to_numpy()
    sheet.keep(wanted)
    size = len(label.cat.categories)
    arm, pairs = pd.factorize(sheet.study.cat.codes.to_numpy(np.int64) * size + label.cat.codes.to_numpy()[wanted])
    arms = pd.DataFrame(
        {"study": sheet.study.cat.categories[pairs // size], "label": label.cat.categories[pairs % size]}, dtype=object
    )
    people = People(sheet, arm, _outcomes(sheet, measure))
    _leave_out_unobserved(people, arms, measure)
    check_repeated_people(sheet)
    arms = arms.assign(format="participants", **totals(people.arm, people.values, measure, len(arms)))
    arms = arms[arms["n"] > 0]
    mentions = _mentions(people, len(pairs)).join(arms[["study", "label"]], on="arm")
    arms = arms.assign(row=mentions.groupby("arm")["row"].min())
    _check_sizes(sheet, arms)
    if measure in ("MD", "SMD"):
        _check_variation(sheet, arms)
    return arms, mentions, people


def _outcomes(sheet: Sheet, measure: Measure) -> dict[str, np.ndarray]:
    column = str(sheet.column("outcome"))
    binary = measure in ("OR", "RR", "HR")
    outcome = sheet.numbers(column, whole=measure == "IRR", words=_EVENT_WORDS if binary else {})
    if binary:
        complaint = f"but {measure} needs 1 for an event and 0 for none. Recode it, or choose another measure."
        sheet.flag_cells((outcome != 0) & (outcome != 1) & ~np.isnan(outcome), column, complaint)
    elif measure == "IRR":
        bad = (outcome < 0) | (outcome % 1 > 0)
        sheet.flag_cells(bad, column, "but IRR needs a count of events: 0, 1, 2 and so on. Correct it.")
    if measure not in TIME_ROLE:
        return {"outcome": outcome}
    column = str(sheet.column(TIME_ROLE[measure]))
    time = sheet.numbers(column)
    sheet.flag_cells(time < 0, column, "but a time cannot be negative. Correct it.")
    complaint = "but an event needs some time at risk. Give a short time, such as half of the smallest unit."
    sheet.flag_cells((time == 0) & (outcome > 0), column, complaint)
    return {"outcome": outcome, TIME_ROLE[measure]: time}


def _leave_out_unobserved(people: People, arms: pd.DataFrame, measure: Measure) -> None:
    observed = ~np.isnan(people.values["outcome"])
    if measure in TIME_ROLE:
        observed &= people.values[TIME_ROLE[measure]] > 0
    lost = np.bincount(people.arm[~observed], minlength=len(arms))
    faulty = arms["study"].isin(people.sheet.findings.faulty).to_numpy()
    people.sheet.findings.note_each(
        f"Participants without an outcome{' or follow-up' if measure in TIME_ROLE else ''} were left out: {{}}.",
        (f"{study}, {label}: {count:,}" for (study, label), count in zip(arms.to_numpy(), lost, strict=True) if count),
    )
    people.keep(observed | faulty[people.arm])


def moments(arm: np.ndarray, values: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each arm's mean and standard deviation, given its size; NaN where it has too few people."""
    mean = np.bincount(arm, values, len(n)) / np.where(n > 0, n, np.nan)
    squares = mean.take(arm)
    squares -= values
    squares *= squares
    return mean, np.sqrt(np.bincount(arm, squares, len(n)) / np.where(n > 1, n - 1, np.nan))


def totals(arm: np.ndarray, values: dict[str, np.ndarray], measure: Measure, arms: int) -> dict[str, np.ndarray]:
    """What each arm would publish."""
    found = {"n": np.bincount(arm, minlength=arms).astype(float)}
    if measure in ("MD", "SMD"):
        found["mean"], found["sd"] = moments(arm, values["outcome"], found["n"])
    else:
        found["events"] = np.bincount(arm, values["outcome"], arms)
    if measure in TIME_ROLE:
        found["exposure"] = np.bincount(arm, values[TIME_ROLE[measure]], arms)
    return found


def pooled_sd(arms: pd.DataFrame) -> pd.Series:
    """For each arm, the standard deviation within the arms of its study."""
    freedom = arms["n"] - 1
    squares = (arms["sd"] ** 2 * freedom).groupby(arms["study"]).transform("sum")
    return np.sqrt(squares / freedom.groupby(arms["study"]).transform("sum"))


def _check_sizes(sheet: Sheet, arms: pd.DataFrame) -> None:
    """Arms' totals are reported and saved, and those of one person would be that person's own values."""
    alone = arms[arms["n"] == 1]
    problem = (
        "the arm '{:.60}' has only one participant with an outcome, whose own values would be reported as "
        "its totals. Check the spelling of the study and the treatment, or delete the row."
    )
    sheet.flag(alone["row"], map(problem.format, alone["label"]))


def _check_variation(sheet: Sheet, arms: pd.DataFrame) -> None:
    varies = pooled_sd(arms) > 1e-12 * arms["mean"].abs()
    flat = arms[~varies & arms["study"].duplicated(keep=False) & ~arms["study"].isin(sheet.findings.faulty)]
    flat = flat.groupby("study").agg(row=("row", "min"), n=("n", "sum"))
    problem = (
        "the outcome does not vary within any arm ({}), so its residual variation cannot be estimated. "
        "If the rows are arms' means, give the file as `aggregate`; otherwise exclude the study."
    )
    sheet.flag(flat["row"], (problem.format(counted(n, "row")) for n in flat["n"]))


def _mentions(people: People, arms: int) -> pd.DataFrame:
    """The first row of each arm, and the first to give that arm each other value of a trait."""
    sheet, arm = people.sheet, people.arm
    first = np.full(arms, len(arm))
    np.minimum.at(first, arm, np.arange(len(arm)))
    chosen = [first[first < len(arm)]]
    for column in filter(None, map(sheet.column, TRAITS)):
        codes, values = coded(sheet.cells[column])
        differing = np.flatnonzero(codes != codes[first[arm]])
        _, firsts = np.unique(arm[differing] * len(values) + codes[differing] + 1, return_index=True)
        chosen.append(differing[firsts])
    positions = np.unique(np.concatenate(chosen))
    return pd.DataFrame({"row": sheet.cells.index[positions], "slot": 0, "arm": arm[positions]})


def canonical_order(arm: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Positions that sort people by arm, and within it in an order that their values alone decide.

    One sort on a hash of the values is several times faster than a sort on each column in turn.
    """
    mixed = np.zeros(len(arm), np.uint64)
    for column in columns:
        mixed ^= (column + 0.0).view(np.uint64)
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
        mixed *= np.uint64(0xBF58476D1CE4E5B9)
    return np.argsort((arm.astype(np.uint64) << np.uint64(44)) | (mixed >> np.uint64(20)))

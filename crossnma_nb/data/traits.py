"""Design, risk of bias and the other things that are true of a whole study."""

import numpy as np
import pandas as pd

from crossnma_nb.data.labels import fold
from crossnma_nb.data.roles import column_key
from crossnma_nb.data.sheet import YES_NO, Sheet
from crossnma_nb.data.trait_words import DESIGN_WORDS, RATING_WORDS, design_words
from crossnma_nb.formatting import listed

RATINGS = ("low", "unclear", "high")
_VOCABULARY = {
    "design": DESIGN_WORDS,
    "rob": RATING_WORDS,
    "indirectness": RATING_WORDS,
    "bias_group": {"0": "0", "1": "1", "2": "2"},
}


def read_traits(sheet: Sheet, mentions: pd.DataFrame) -> pd.DataFrame:
    """Each study's design, rob, indirectness and bias_group, from the rows that mention its arms."""
    rows = mentions.drop_duplicates("row")
    traits = pd.DataFrame(index=pd.Index(rows["study"].unique(), name="study"))
    for role in _VOCABULARY:
        column = sheet.column(role)
        traits[role] = _trait(sheet, rows, role, column) if column else None
    if traits["design"].notna().any():
        silent = rows.drop_duplicates("study")
        silent = silent[silent["study"].map(traits["design"]).isna() & ~silent["study"].isin(sheet.findings.faulty)]
        sheet.flag(silent["row"], ("its design is not given. Write rct or nrs." for _ in silent.index))
    traits = traits.fillna({"design": "rct", "rob": "", "indirectness": ""})
    return traits.astype({"design": str, "rob": str, "indirectness": str, "bias_group": float})


def _trait(sheet: Sheet, rows: pd.DataFrame, role: str, column: str) -> pd.Series:
    vocabulary = design_words(column) if role == "design" else _VOCABULARY[role]
    words = {word: value for value, names in vocabulary.items() for word in names.split()}
    labelled_codes = role == "bias_group" and column in sheet.table.value_labels
    cells = sheet.cells[column].loc[rows["row"]] if labelled_codes else sheet.labels(column).loc[rows["row"]]
    typed = pd.Series([f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in cells], rows.index)
    typed = typed.replace("nan", "")
    values = typed.map({text: words.get(fold(text)) or _word(text, words) for text in set(typed)})
    unknown = (typed != "") & values.isna()
    remedy = f'Write one of {", ".join(_VOCABULARY[role])}, or ignore the column with columns = {{ {role} = "" }}.'
    sheet.flag(rows["row"][unknown], (f"'{column}' is '{text:.40}'. {remedy}" for text in typed[unknown]))
    given = rows.assign(value=values).dropna(subset="value").drop_duplicates(["study", "value"])
    torn = given[given.duplicated("study")]
    if role in ("rob", "indirectness"):
        sheet.findings.note_each(f"Where `{role}` differs within a study, the worst was taken: {{}}.", torn["study"])
        given = given.iloc[np.argsort([-RATINGS.index(value) for value in given["value"]], kind="stable")]
    else:
        found = (listed(given["value"][given["study"] == study]) for study in torn["study"])
        sheet.flag(torn["row"], (f"'{column}' differs within the study ({text}). Give it one." for text in found))
    return given.drop_duplicates("study").set_index("study")["value"]


def _word(text: str, words: dict[str, str]) -> str | None:
    """Punctuation is ignored in words, but not in numbers: "-1" is not "1"."""
    key = column_key(text)
    return words.get(key) if key.isalpha() else None


def read_favoured(sheet: Sheet, mentions: pd.DataFrame) -> pd.Series:
    """Arm -> 1 if bias would favour it, 0 if not, and NaN where the study does not say."""
    values = pd.Series(np.nan, mentions.index)
    treatments = set(zip(mentions["study"], mentions["label"].map(fold), strict=True))
    for slot, part in mentions.groupby("slot"):
        if column := sheet.column("favoured", slot):
            by_arm = len(sheet.slots) == 1 or f"favoured.{slot}" in sheet.roles
            values[part.index] = _favoured(sheet, part, column, by_arm, treatments)
    by_arm = values.groupby(mentions["arm"])
    torn = mentions[by_arm.transform("max") > by_arm.transform("min")].drop_duplicates("arm")
    sheet.flag(torn["row"], (f"{name} is both favoured and not. Give the arm one value." for name in torn["label"]))
    if column_key(sheet.roles.get("favoured", "")).startswith("unfav"):
        sheet.findings.notes.append(
            f"'{sheet.roles['favoured']}' was read as in the R package crossnma: 0 marks the unfavoured arm."
        )
    flags = by_arm.max()
    some_favoured = flags.groupby(mentions.groupby("arm")["study"].first()).transform("max") == 1
    return flags.mask(some_favoured & flags.isna(), 0.0)


def _favoured(
    sheet: Sheet, part: pd.DataFrame, column: str, by_arm: bool, treatments: set[tuple[str, str]]
) -> list[float]:
    words = YES_NO | {"0": 0.0, "1": 1.0} if by_arm else {}
    cells = sheet.cells[column].loc[part["row"]]
    flags = []
    bad: dict[int, str] = {}
    for arm, cell, text in zip(part.itertuples(), cells, sheet.labels(column).loc[part["row"]], strict=True):
        if by_arm and cell in (0, 1):
            flags.append(float(cell))
        elif fold(text) in words:
            flags.append(words[fold(text)])
        elif (arm.study, fold(text)) in treatments:
            flags.append(float(fold(text) == fold(arm.label)))
        else:
            flags.append(np.nan)
            bad |= {arm.row: text} if text else {}
    remedy = "1 for an arm that bias would favour and 0 for the others, or " if by_arm else ""
    problems = (f"'{column}' is '{text:.40}'. Write {remedy}the favoured treatment's name." for text in bad.values())
    sheet.flag(list(bad), problems)
    return flags

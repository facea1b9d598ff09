"""The words for designs and ratings, and the columns that are known by holding them."""

import re

from crossnma_nb.data.labels import tidy
from crossnma_nb.data.numerals import is_missing
from crossnma_nb.data.roles import column_key
from crossnma_nb.data.table import Table, coded

RATING_WORDS = {
    "low": "low l 1 lowrisk lowriskofbias noconcerns",
    "unclear": "unclear u m 2 medium moderate some someconcerns someconcern unclearrisk moderaterisk "
    "unclearriskofbias noinformation",
    "high": "high h 3 highrisk highriskofbias serious seriousrisk critical criticalrisk majorconcerns",
}
DESIGN_WORDS = {
    "rct": "rct randomised randomized randomisedtrial randomizedtrial randomisedcontrolledtrial "
    "randomizedcontrolledtrial clusterrct parallelrct crossoverrct",
    "nrs": "nrs nrsi nrct nonrct nonrandomised nonrandomized nonrandomisedstudy nonrandomizedstudy obs "
    "observational observationalstudy cohort cohortstudy prospectivecohort retrospectivecohort casecontrol "
    "registry rwe rwd realworld quasirandomised quasirandomized quasiexperimental",
}
_RATINGS = set(" ".join(RATING_WORDS.values()).split())
_DESIGNS = set(" ".join(DESIGN_WORDS.values()).split())
_NOT_RANDOMISED = re.compile("cohort|observational|no[nt]random|casecontrol|registry|retrospective|quasi")
_YES, _NO = "yes y true 1", "no n false 0"

# Names that are a design's or a rating's only if the cells agree: "Study type" may hold "crossover".
_DESIGN_NAME = re.compile(r"(study|trial|design|evidence)(type|design)|typeof(study|trial|design|evidence)")
_ROB_NAME = re.compile(r"(overall)?(rob\d{1,2}|robinsi?|bias|biasrisk|riskofbias2)(overall)?")
_MOST_WORDS = 200


def design_words(column: str) -> dict[str, str]:
    """Design -> its words in this column. Under a name such as "RCT", yes and no are among them."""
    named = column_key(column.partition(" (")[0]).removeprefix("is")
    if named not in _DESIGNS:
        return DESIGN_WORDS
    return {design: f"{words} {_YES if named in words.split() else _NO}" for design, words in DESIGN_WORDS.items()}


def evident_trait(table: Table, column: str) -> str | None:
    """The role, `design` or `rob`, of a column whose name suggests one and whose cells bear it out."""
    key = column_key(column.partition(" (")[0])
    if _ROB_NAME.fullmatch(key):
        ratings = _words(table, column) & _RATINGS
        return "rob" if any(word.isalpha() or key != "bias" for word in ratings) else None
    if _DESIGN_NAME.fullmatch(key):
        words = _words(table, column)
        return "design" if words & _DESIGNS or any(map(_NOT_RANDOMISED.search, words)) else None
    if key.removeprefix("is") in _DESIGNS:
        words = _words(table, column)
        # A "cohort" or "obs" of 0 and 1 is as likely to number groups or observations.
        answers = set() if key in ("cohort", "obs") else {*_YES.split(), *_NO.split()}
        return "design" if words and words <= answers | _DESIGNS else None
    return None


def names_other_designs(table: Table, column: str) -> bool:
    """Whether a column, whatever its name, is mostly designs, and not only randomised ones."""
    if table.cells[column].dtype != "category" and column not in table.value_labels:
        return False
    words = _words(table, column)
    designs = words & _DESIGNS
    others = designs - set(DESIGN_WORDS["rct"].split())
    hinted = others or (designs and any(map(_NOT_RANDOMISED.search, words)))
    return bool(hinted) and 2 * len(designs) >= len(words)


def _words(table: Table, column: str) -> set[str]:
    """The keys of a column's values; none if they are too many to be a trait's."""
    values, labels = coded(table.cells[column])[1], table.value_labels.get(column, {})
    if len(values) > _MOST_WORDS:
        return set()
    texts = (tidy(labels.get(value, value)) for value in values if not is_missing(value))
    return {column_key(text) for text in texts if text != column or column_key(text) in _DESIGNS}  # no repeated header

"""What a column can mean, and the names that other tools and people give to each meaning."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from types import MappingProxyType

from crossnma_nb.data.settings import Kind

LAYOUTS = MappingProxyType(
    {"long": "one row per arm", "wide": "one row per study", "pairs": "one row per pair of arms"}
)

ROLES = MappingProxyType(
    {
        "study": "The study's name or number.",
        "treatment": "The treatment that the arm or participant was given.",
        "events": "The number of events in the arm.",
        "n": "The number of participants in the arm.",
        "mean": "The arm's mean outcome.",
        "sd": "The standard deviation of the outcome in the arm.",
        "se": "The standard error of the arm's mean.",
        "exposure": "The time at risk: the arm's total, or the participant's own.",
        "time": "The arm's length of follow-up, or the participant's time to the event or to censoring.",
        "diff": "The difference or log ratio against the study's baseline arm, for which it is empty.",
        "se_diff": "The standard error of the difference or log ratio; for a baseline arm, of that arm.",
        "outcome": "The participant's result: 0 or 1, a measurement, or a count.",
        "person": "The participant's identifier, which serves only to check that nobody is counted twice.",
        "design": "Whether the study is randomised (rct) or not (nrs).",
        "rob": "The study's risk of bias: low, unclear or high.",
        "favoured": "1 for an arm that bias would favour and 0 for the others, or the favoured treatment.",
        "bias_group": "1 for bias against an inactive control, 2 between active treatments, 0 for none.",
        "indirectness": "How indirect the study's evidence is: low, unclear or high.",
        "versus": "The treatment that the row's contrast is against, in a file with a row per pair.",
        "ratio": "The odds, risk, rate or hazard ratio, not logged, against the baseline arm.",
        "lower": "The lower confidence limit of the contrast.",
        "upper": "The upper confidence limit of the contrast.",
        "spread": "A standard deviation or a standard error, as the `spread` option says.",
        "baseline_variance": "The variance of the baseline arm of a multi-arm study given as contrasts.",
        "baseline": "The reference treatment's level on the link scale, in a study given as contrasts.",
        "arm_count": "The study's number of arms, in a file with a row per study.",
    }
)

TRAITS = ("design", "rob", "indirectness", "bias_group", "favoured")
PARTICIPANT_ROLES = ("study", "treatment", "person", "outcome", "time", "exposure", *TRAITS)
ARM_ROLES = ("treatment", "events", "n", "mean", "sd", "se", "spread", "exposure")
CONTRAST_ROLES = ("diff", "se_diff", "ratio", "lower", "upper")
NUMBERED_ROLES = (*ARM_ROLES, *CONTRAST_ROLES, "time", "favoured")
RESULT_ROLES = (*ARM_ROLES[1:], *CONTRAST_ROLES, "time", "outcome")

_RATIOS = {"OR": "or oddsratio", "RR": "rr riskratio relativerisk", "HR": "hr hazardratio", "IRR": "irr rateratio"}
_RATIO_NAMES = {name: measure for measure, names in _RATIOS.items() for name in names.split()}
_LOG_NAMES = {
    form.format(name): measure
    for name, measure in _RATIO_NAMES.items()
    for form in ("log{}", "ln{}", "{}log", "{}ln", "{}logscale")
}
_DIFFERENCE_NAMES = _LOG_NAMES | {"lor": "OR", "lrr": "RR", "lhr": "HR", "md": "MD", "smd": "SMD"}
MEASURE_OF_NAME = _RATIO_NAMES | _DIFFERENCE_NAMES
SCALELESS_NAMES = ("effect", "estimate", "effectsize", "effectestimate", "es")
AUTHOR_NAMES = ("author", "authors", "firstauthor")

_OCCASIONS = ("change", "changefrombaseline", "final", "endpoint", "post", "followup")
# What may stand in brackets without changing what a column holds: units, and how it is coded.
_PLAIN_REMARK = re.compile(
    r"(?:(?:[kmcdnpuμ]?(?:g|l|m|mol|eq|iu|u|s)[23]?|mcg|mmhg|kpa|kcal|kj|lbs?|bpm|°[cf]|%|percent"
    r"|(?:point|score|unit|sec|second|min|minute|hr|hour|day|wk|week|mo|month|yr|year)s?|[hdy]|1\.73m2"
    r"|(?:person|patient)-?(?:day|month|year)s)/?){1,4}"
    r"|n|no\.?|number|count|adjusted|column\d+|(?:95%)?(?:ci|cl|cri)|0/1|1/0|yes/no|y/n|1=(?:yes|event)(?:,0=\w+)?"
)
_LEVEL = re.compile(r"(?<![\d.])(\d\d?(?:[.,]\d+)?) ?%|(?<!\d)(80|90|95|97\.5|99)(?!\d)")


def _on_occasions(name: str) -> str:
    return " ".join(f"{name}{occasion} {occasion}{name}" for occasion in _OCCASIONS)


# Names are compared as `column_key` leaves them, and earlier ones are preferred.
_SHARED = {
    "study": "study studlab studyname studylabel studyid studyc studyn studyno studynumber trial trialname "
    f"trialid authoryear {' '.join(AUTHOR_NAMES)} id",
    "treatment": "treatment treatmentname treat trt trtc intervention drug trtn treatmentid treatmentcode "
    "treatmentgroup treatmentarm tx t arm group",
    "exposure": "exposure persontime personyears patientyears pyears pyrs timeatrisk",
    "design": "design studydesign",
    "rob": "rob riskofbias overallrob roboverall overallriskofbias",
    "favoured": "favoured favored unfav unfavored unfavoured",
    "bias_group": "biasgroup",
    "indirectness": "indirectness",
}
_AGGREGATE = _SHARED | {
    "events": "events event r responders nevents numberofevents numberofevent noofevents cases deaths",
    "n": "n samplesize total ntotal totaln totalnumber participants patients numberofparticipants "
    "numberofpatients randomised randomized analysed analyzed size",
    "mean": f"mean y {_on_occasions('mean')}",
    "sd": f"sd stddev stdev standarddeviation {_on_occasions('sd')}",
    "se": f"se stderr stderror standarderror sem {_on_occasions('se')}",
    "spread": "spread sdse sesd sdorse seorsd error dispersion variability",
    "exposure": _SHARED["exposure"] + " e",
    "time": "time followup followuptime",
    "diff": " ".join(["diff te difference differences meandifference yi", *_DIFFERENCE_NAMES, *SCALELESS_NAMES]),
    "se_diff": " ".join(["sediff sediffs sete sei", *(f"se{name} {name}se" for name in _DIFFERENCE_NAMES)]),
    "ratio": " ".join(["ratio", *_RATIO_NAMES]),
    "lower": "lower lowerci cilower lowerlimit lcl lci ll cistart cilow conflow cilb",
    "upper": "upper upperci ciupper upperlimit ucl uci ul ciend cihigh confhigh ciub",
    "versus": "versus vs comparator control",
    "baseline_variance": "baselinevariance vararm1 v",
    "baseline": "plalo baselinelogodds",
    "arm_count": "armcount na narms numberofarms",
}
_PARTICIPANTS = _SHARED | {
    "person": "usubjid "
    + " ".join(
        f"{who}{label}"
        for label in ("id", "no", "number", "")
        for who in ("person", "participant", "patient", "subject", "subj")
    )
    + " patid ptid pid",
    "outcome": "outcome status event events response responder y r value count",
    "time": "time eventtime survivaltime survtime timetoevent followup followuptime futime",
}
_MEANINGS = {
    kind: {name: (role, rank) for role, names in table.items() for rank, name in enumerate(names.split())}
    for kind, table in (("aggregate", _AGGREGATE), ("participants", _PARTICIPANTS))
}


def column_key(name: str) -> str:
    """A column's name without case, spaces or punctuation, so that `r[,1]`, `r..1.` and `R 1` agree."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def stem(name: str) -> str:
    """A column's key without its arm number or a remark in brackets."""
    whole = re.sub(r"\d", "", column_key(name))
    return whole if whole in _MEANINGS["aggregate"] else re.sub(r"\d", "", column_key(name.partition(" (")[0]))


@lru_cache(maxsize=4096)
def meaning(name: str, kind: Kind) -> tuple[str, int] | None:
    """The role that a column's name suggests, such as "n" or "events.2", and that name's rank for it."""
    name = _without_level(name)
    found = _look_up(name, kind) or _look_up(name.partition(" (")[0], kind)
    is_share = found and "%" in name and found[0].partition(".")[0] in ("events", "n")  # as in "Events (%)"
    return None if is_share else found


def _look_up(name: str, kind: Kind) -> tuple[str, int] | None:
    known, key = _MEANINGS[kind], column_key(name)
    if key in known:
        return known[key]
    if kind == "aggregate" and (parts := re.fullmatch(r"(\D+)(\d{1,2})(\D*)", key)):
        bare = parts[1] + parts[3]
        role, rank = known.get(bare) or known.get(re.sub(r"^arm|(in)?arm$", "", bare)) or ("", 0)
        if role in NUMBERED_ROLES:
            return f"{role}.{int(parts[2])}", rank
    return None


def is_qualified(name: str, kind: Kind) -> bool:
    """Whether a result's name has a remark that may change what it holds, as "Mean (baseline)" has."""
    name = _without_level(name)
    before, _, remark = name.partition(" (")
    found = _look_up(before, kind)
    if not found or (role := found[0].partition(".")[0]) not in RESULT_ROLES or _look_up(name, kind):
        return False
    is_synonym = _MEANINGS[kind].get(column_key(remark), ("", 0))[0] == role  # as in "N (analysed)"
    parts = re.split(r"[()]", unicodedata.normalize("NFKC", remark).casefold().replace(" ", ""))
    return not is_synonym and not all(map(_PLAIN_REMARK.fullmatch, filter(None, parts)))


def occasion(name: str) -> str:
    """Whether a name speaks of a "change" or of a "final" value; "" if of neither."""
    key = column_key(name)
    return "change" if "change" in key else "final" if any(word in key for word in _OCCASIONS) else ""


def percentage_named(name: str) -> float | None:
    """The percentage in the name of a confidence limit, such as "Lower (90% CI)", or of its estimate."""
    match = _LEVEL.search(name)
    if not match:
        return None
    rest = _LEVEL.sub("", name, count=1)
    role = (_look_up(rest, "aggregate") or ("", 0))[0]
    of_interval = re.match(r"(?i)[\W_]*(ci|cl|cri|conf\w*)(?![a-z])", name[match.end() :])
    if of_interval or role.startswith(("lower", "upper")):
        return float((match[1] or match[2]).replace(",", "."))
    return None


def _without_level(name: str) -> str:
    return name if percentage_named(name) is None else _LEVEL.sub("", name, count=1)


def roles_named(cells: Iterable[object]) -> int:
    """How many different roles a row names: the mark of a header."""
    names = [cell for cell in cells if isinstance(cell, str) and 0 < len(cell) < 60]
    found = (meaning(name, "aggregate") or meaning(name, "participants") for name in names)
    return len({role[0] for role in found if role})


def applies(role: str, kind: Kind) -> bool:
    """Whether a file of this kind can have the role."""
    if kind == "participants":
        return role in PARTICIPANT_ROLES
    base, dot, number = role.partition(".")
    if dot:
        return base in NUMBERED_ROLES and number.isdecimal()
    return role in ROLES and role not in ("outcome", "person")

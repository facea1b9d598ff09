"""The PRISMA-NMA checklist: where each item is, and what is left to the authors."""

from collections.abc import Sequence

import pandas as pd

from crossnma_nb.report.document import Block, Paragraph, Ref, Section, Table
from crossnma_nb.report.linking import ids
from crossnma_nb.report.options import Report
from crossnma_nb.report.sections import works

INCONSISTENCY = ("check-node_split", "check-unrelated_means")

# Item, topic, the ids of the parts that answer it, and what the authors must still add.
_ITEMS: tuple[tuple[str, str, tuple[str, ...], str], ...] = (
    ("1", "Title", (), ""),
    ("2", "Structured summary", ("summary",), "background, sources and registration"),
    ("3", "Rationale", ("rationale",), ""),
    ("4", "Objectives", (), ""),
    ("5", "Protocol and registration", ("protocol",), ""),
    ("6", "Eligibility criteria", ("eligibility", "notes"), "the criteria"),
    ("7", "Information sources", ("sources",), ""),
    ("8", "Search", ("search",), ""),
    ("9", "Study selection", ("selection",), ""),
    ("10", "Data collection process", ("collection",), ""),
    ("11", "Data items", ("provenance",), "items sought but not analysed"),
    ("S1", "Geometry of the network", ("measures", "geometry"), ""),
    ("12", "Risk of bias within studies: methods", ("bias_assessment", "bias-methods"), "how it was rated"),
    ("13", "Summary measures", ("measures",), ""),
    ("14", "Planned methods of analysis", ("methods",), ""),
    ("S2", "Assessment of inconsistency", INCONSISTENCY, ""),
    ("15", "Risk of bias across studies: methods", ("check-funnel",), "selective reporting"),
    ("16", "Additional analyses: methods", ("regression-methods", "check-methods"), "which were prespecified"),
    ("17", "Study selection: results", ("notes",), "numbers screened, and a flow diagram"),
    ("S3", "Presentation of network structure", ("network",), ""),
    ("S4", "Summary of network geometry", ("geometry",), ""),
    ("18", "Study characteristics", ("studies",), "populations, follow-up and citations"),
    ("19", "Risk of bias within studies: results", ("risk-of-bias", "bias"), "ratings by domain"),
    ("20", "Results of individual studies", ("studies",), ""),
    ("21", "Synthesis of results", ("results",), ""),
    ("S5", "Exploration for inconsistency", INCONSISTENCY, ""),
    ("22", "Risk of bias across studies: results", ("check-funnel",), "a judgement of reporting bias"),
    ("23", "Results of additional analyses", ("regression", "checks"), "any made elsewhere"),
    ("24", "Summary of evidence", ("summary",), "its relevance to decision makers"),
    ("25", "Limitations", ("limitations", "summary"), "limitations of the review"),
    ("26", "Conclusions", ("conclusions",), ""),
    ("27", "Funding", ("funding",), ""),
)


def prisma(blocks: Sequence[Block], prefixes: Sequence[str], report: Report, has_title: bool) -> Section:
    """`prefixes` are those of the outcomes' ids."""
    present, rows = ids(blocks), []
    stated = {"1": "Title page" * has_title, "4": "Summary" * bool(report.question and "summary" in present)}
    for item, topic, parts, wanting in _ITEMS:
        found = [p + part for part in parts for p in dict.fromkeys(["", *prefixes]) if p + part in present]
        where = [run for name in found for run in (", ", Ref(name))][1:]
        is_supplied = bool(parts) and parts[0] in Report.model_fields and parts[0] in present
        is_authors = not parts or parts[0] in Report.model_fields
        absent = "Not supplied" if is_authors else "Not in this report"
        rows.append((item, topic, where or stated.get(item) or absent, "" if is_supplied else wanting.capitalize()))
    frame = pd.DataFrame(rows, columns=["Item", "Topic", "Where", "For the authors to add"])
    about = Paragraph(["The items are those of the PRISMA extension for network meta-analyses ", works.PRISMA, "."])
    table = Table("prisma-items", "Where each item of PRISMA-NMA is reported.", frame)
    return Section("prisma", "PRISMA-NMA checklist", [about, table])

"""Documents with every kind of block."""

import numpy as np
import pandas as pd

from crossnma_nb import formatting, plots
from crossnma_nb.report.document import (
    Bullets,
    Callout,
    Cite,
    Code,
    Column,
    Document,
    Emphasis,
    Figure,
    Interval,
    Listing,
    Paragraph,
    Ref,
    Section,
    Strong,
    Table,
)
from tests.plots.gallery import gallery, names, ratios

FIRST, SECOND = (
    Cite("Author A. A made-up paper. J Examples 2020;1:1-9.", "10.0000/example"),
    Cite("Author B. Another. 2021."),
)


def effects(count):
    rng = np.random.default_rng(2)
    columns = {"studies": rng.integers(1, 9, count), **ratios(rng.normal(size=count), 0.3), "sucra": rng.random(count)}
    return pd.DataFrame(columns, pd.Index(names(count), name="treatment"))


def sample(treatments=5, figures=("network", "forest", "league_pages"), **options):
    """A report with a long table, a wide one and a wordy one."""
    draw = gallery(names(treatments))
    shown = [
        Column("treatment", "Treatment"),
        Column("studies", "Studies"),
        Interval("Odds ratio (95% CrI)"),
        Column("sucra", "SUCRA", formatting.percent),
    ]
    wide = pd.DataFrame(np.arange(75).reshape(3, 25) / 7, names(3), [f"Rank{n}" for n in range(1, 26)])
    items = pd.DataFrame(
        {
            "Item": ["S1", "21"],
            "Asks for": ["A description of the network. " * 5, "ab12" * 16],
            "Where": [Ref("results"), [Ref("effects"), " and ", Ref("wide")]],
        }
    )
    summary = [
        Callout("The fit did not converge", ["Do not rely on these numbers: see ", Ref("results"), "."], "warning"),
        Paragraph(
            [
                "The data are ",
                Emphasis("simulated"),
                " ",
                FIRST,
                SECOND,
                ". " + "A sentence of the summary, long enough to wrap. " * 4,
            ]
        ),
        Bullets(
            [
                [Strong("Main effect: "), "0.12 (0.07 to 0.21), in ", Ref("effects"), "."],
                ["Set by ", Code("better = 'lower'"), " ", FIRST, "."],
            ]
        ),
        Callout("Reading the ranks", "A rank alone does not show that a treatment is best."),
    ]
    tables = [
        Table("effects", "Effects against placebo.", effects(60), shown, "CrI, credible interval."),
        Table("wide", "A wide table.", wide),
        Table("items", "A checklist.", items),
    ]
    drawn = [
        Figure(name, f"The {name} plot of simulated data.", draw[name](), f"A {name} plot") for name in figures or draw
    ]
    blocks = [
        Section("summary", "Summary", summary),
        Section("results", "Results", [Section("tables", "Tables", tables), Section("figures", "Figures", drawn)]),
        Section(
            "appendix",
            "Appendix",
            [Listing("model {\n  for (i in 1:N) {\n    y[i] ~ dnorm(mu[i], 1)  # 阿司匹林\n  }\n}")],
        ),
    ]
    return Document(
        "Relapse at two years", blocks, "A network meta-analysis", ["A. Author", "李明"], "2 January 2027", **options
    )


def everywhere(text):
    """A document with `text` in every place that holds text, each time after its own marker."""
    marked = {place: f"{place}{text}" for place in PLACES}
    frame = pd.DataFrame({marked["header"]: [marked["cell"], text], "value": [1.5, 2.5]}, [marked["index"], "b"])
    rows = pd.DataFrame({"label": [marked["label"]], "lower": 0.5, "median": 1, "upper": 2})
    runs = [marked["paragraph"], Strong(marked["strong"]), Code(marked["code"]), Ref(text, marked["link"])]
    blocks = [
        Paragraph([*runs, Cite(marked["work"], text)]),
        Bullets([marked["bullet"]]),
        Callout(marked["callout"], marked["caution"], "warning"),
        Table("table", marked["caption"], frame, footnote=marked["footnote"]),
        Figure("figure", marked["legend"], plots.forest(rows, axis_label=text, log=True, null=1), text),
        Listing(marked["listing"]),
    ]
    return Document(
        marked["title"],
        [Section(text, marked["heading"], blocks)],
        marked["subtitle"],
        [marked["author"]],
        marked["date"],
    )


IN_WORKBOOK = [
    "title",
    "subtitle",
    "author",
    "date",
    "callout",
    "caution",
    "caption",
    "header",
    "index",
    "cell",
    "footnote",
]
IN_TEXT = [*IN_WORKBOOK, "heading", "paragraph", "strong", "code", "link", "work", "bullet", "legend", "listing"]
PLACES = [*IN_TEXT, "label"]

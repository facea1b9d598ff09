"""The Priors step: each prior in numbers, as a density and in words."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from math import log
from typing import Any

import ipywidgets as w

from crossnma_nb.errors import InputError
from crossnma_nb.model.distributions import KINDS, turner_table
from crossnma_nb.model.families import MEASURES
from crossnma_nb.model.options import Priors
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.controls import as_text
from crossnma_nb.widgets.labels import option_label, spelled_out
from crossnma_nb.widgets.meaning import density, meaning
from crossnma_nb.widgets.panel import Panel, column, html, offer, row, show, styled, write

KIND_LABELS = {
    "halfnormal": "Half-normal",
    "lognormal": "Log-normal",
    "gamma": "Gamma on 1/SD²",
    "turner": "Turner et al. 2015",
}
PARAMETER_LABELS = {"sd": "SD", "meanlog": "Mean of log", "sdlog": "SD of log", "a": "a", "b": "b"}


def starting_text(kind: str, median: float) -> str:
    """A prior of another kind with about the same median, for the user to adjust."""
    if kind == "turner":
        outcome, comparisons = next(iter(turner_table().items()))
        return f"turner({outcome}, {next(iter(comparisons))})"
    median = median if 1e-6 < median < 1e6 else 1.0
    numbers = {
        "uniform": (0, 2 * median),
        "halfnormal": (median / 0.674,),
        "lognormal": (log(median), 1),
        "gamma": (1, 0.693 * median**2),
    }
    return f"{kind}({', '.join(f'{value:.2g}' for value in numbers[kind])})"


class PriorCard(w.Box):
    """One prior's editor."""

    def __init__(self, panel: Panel, name: str) -> None:
        self.panel, self.state, self.name = panel, panel.state, name
        self.prior: Any = None
        self._drawn: object = None
        self.kind = panel.on(w.Dropdown(description="Distribution"), self._change_kind)
        self.numbers = [panel.on(w.Text(continuous_update=False), self._edit) for _ in range(2)]
        self.outcome = panel.on(w.Dropdown(description="Type of outcome"), self._pick)
        self.comparison = panel.on(w.Dropdown(description="Type of comparison"), self._pick)
        self.reset = panel.button("Use the default", lambda: self._set(None))
        self.heading, self.meaning, self.plot = html(), html(), html()
        turner = (styled(self.outcome, "wide"), styled(self.comparison, "wide"))
        inputs = styled(row(self.kind, *self.numbers, *turner, self.reset), "stacked")
        super().__init__([column(self.heading, inputs, self.meaning), self.plot])
        styled(self, "card", "prior", f"priors-{name}")

    def _set(self, text: str | None) -> None:
        self.state.set("priors", **{self.name: text})

    def _change_kind(self, kind: str) -> None:
        self._set(starting_text(kind, self.prior.scipy.median()))

    def _edit(self, _: str) -> None:
        count = len(fields(KINDS[self.kind.value]))
        self._set(f"{self.kind.value}({', '.join(box.value for box in self.numbers[:count])})")

    def _pick(self, _: str) -> None:
        comparisons = turner_table()[self.outcome.value]
        comparison = self.comparison.value if self.comparison.value in comparisons else next(iter(comparisons))
        self._set(f"turner({self.outcome.value}, {comparison})")

    def draw(self, settings: Any, covariates: Sequence[str], is_used: bool) -> None:
        text, measure = self.state.get("priors", self.name), self.state.get("model", "measure")
        if self._drawn == (now := (text, measure, settings, covariates, is_used)):
            return
        self._drawn = now
        show(self.reset, text)
        show(self.kind, settings)
        for part in () if settings else (*self.numbers, self.outcome, self.comparison, self.plot):
            show(part, False)
        write(self.meaning, markup.part("paragraph", text or ""))
        title, about = option_label("priors", self.name), Priors.model_fields[self.name].description
        badge = "not used by this model" if not is_used else "your own" if text else "default"
        write(self.heading, markup.part("heading", title, badge) + markup.part("help", about))
        columns = [column for column in settings.covariates if column.name in covariates] if settings else []
        try:
            priors = Priors(**{self.name: text})
        except InputError as error:  # the inputs keep what was typed
            write(self.meaning, markup.part("problem", str(error).removeprefix(f"{self.name}: ")))
            write(self.plot, "")
            return
        if settings:
            each = {column.name: settings.prior(priors, self.name, column) for column in columns}
            self.prior = next(iter(each.values())) if each else settings.prior(priors, self.name)
            self._draw_inputs(measure)
            sentence = meaning(self.name, self.prior, MEASURES[measure])
            if len(set(each.values())) > 1:
                listed = "; ".join(f"{name}, {prior}" for name, prior in each.items())
                sentence = f"For {columns[0].name}: {sentence} The defaults follow each covariate's SD: {listed}."
            write(self.meaning, markup.part("paragraph", sentence))
            axis = {"effect": MEASURES[measure].link_name.capitalize(), "heterogeneity": "Tau"}
            label = "Probability of bias" if self.prior.kind == "beta" else axis.get(self.name, title)
            write(self.plot, markup.picture(density(self.prior, label), f"The density of {self.prior}"))

    def _draw_inputs(self, measure: str) -> None:
        kind, values = self.prior.kind, asdict(self.prior)
        kinds = [name for name in Priors.kinds(self.name) if name != "turner" or measure == "OR" or name == kind]
        offer(self.kind, [(KIND_LABELS.get(name, name.capitalize()), name) for name in kinds], kind)
        self.kind.disabled = len(kinds) == 1
        numbers = [] if kind == "turner" else list(values.items())
        for position, box in enumerate(self.numbers):
            show(box, position < len(numbers))
            if position < len(numbers):
                name, value = numbers[position]
                box.description, box.value = PARAMETER_LABELS.get(name, spelled_out(name)), as_text(value)
        for menu in (self.outcome, self.comparison):
            show(menu, kind == "turner")
        if kind == "turner":
            table, outcome = turner_table(), values["outcome"]
            offer(self.outcome, [(spelled_out(name), name) for name in table], outcome)
            offer(self.comparison, [(spelled_out(name), name) for name in table[outcome]], values["comparison"])


class PriorsPanel(Panel):
    """See and change each prior that the model uses."""

    def build(self) -> Sequence[w.Widget]:
        self.cards: dict[str, PriorCard] = {}
        self.intro, self.list = html(), column()
        self._known: tuple[object, Any, Any] = (None, None, {})
        return [self.intro, self.list]

    def draw(self) -> None:
        found, tables = self.state.review, self.state.tables
        if found.draft.settings:
            self._known = (found.reading, found.draft.settings, found.draft.priors)
        # A prior that blocks the model must stay on show, or it could not be put right.
        _, settings, used = self._known if self._known[0] is found.reading else (None, None, {})
        names = [name for name in Priors.model_fields if name in used or name in tables["priors"]]
        names.sort(key=lambda name: name != "heterogeneity")  # the one that matters most
        for name in names:
            if name not in self.cards:
                self.cards[name] = PriorCard(self, name)
            self.cards[name].draw(settings, used.get(name, ()), name in used or not settings)
        self.list.children = [self.cards[name] for name in names]
        intro = "The defaults are scaled to these data. Spreads are standard deviations, never precisions."
        waiting = "The priors appear once the data and the model have no problems."
        write(self.intro, markup.part("help", intro) if settings else markup.message("note", "", [waiting]))

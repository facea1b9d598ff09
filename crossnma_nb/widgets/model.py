"""The Model step: only the choices that apply to these data."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.model.families import MEASURES
from crossnma_nb.model.options import BASELINE_RISK, Bias, Regression
from crossnma_nb.model.settings import default_reference
from crossnma_nb.model.validation import BIAS_OPTIONS
from crossnma_nb.results.options import Survival, Target
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.controls import Form
from crossnma_nb.widgets.panel import Panel, card, column, html, show, write

METHOD_HELP = {
    "naive": "Every study counts in full, whatever its design or risk of bias.",
    "rct_only": "The non-randomised studies are left out.",
    "prior": "The non-randomised studies are analysed first, and their result is the prior for the trials.",
    "adjust1": "Each study may be biased, as likely as its rating says; the size of the bias is estimated.",
    "adjust2": "Each study's effect is a blend of an unbiased and a biased one, weighted by its rating.",
}


class ModelPanel(Panel):
    """Choose the measure, direction, reference, covariates, bias method, baseline and sampling."""

    def build(self) -> Sequence[w.Widget]:
        self.forms = {
            "model": Form(self, "model", ["measure", "better", "reference", "effects"], listed=["reference"]),
            "regression": Form(self, "regression", ["covariates", "interaction"], listed=["covariates"]),
            "bias": Form(self, "bias", ["method"], listed=["covariate"]),
            "baseline": Form(self, "baseline", more="Baseline for absolute effects"),
            "target": Form(self, "target", more="Target population", listed=["study"]),
            "survival": Form(self, "survival", more="Survival times"),
            "sampling": Form(self, "sampling", more="Sampling"),
            "checks": Form(self, "checks", more="Checks to run with each fit"),
        }
        forms, self.method_help = self.forms, html()
        forms["bias"].children = [forms["bias"].children[0], self.method_help, forms["bias"].fold]
        self.regression = card("Effect modifiers", forms["regression"], forms["target"])
        self.bias = card("Study design and risk of bias", forms["bias"])
        advanced = card("Advanced", *(forms[name] for name in ("baseline", "survival", "sampling", "checks")))
        left = column(card("Comparison", forms["model"]), advanced)
        return [column(left, column(self.regression, self.bias), kind="pair")]

    def draw(self) -> None:
        self._draw_model()
        self._draw_regression()
        self._draw_bias()
        self._draw_baseline()
        self._draw_target_and_times()
        self.forms["sampling"].draw()
        self.forms["checks"].draw()

    def _draw_model(self) -> None:
        reading, settings = self.state.review.reading, self.state.review.draft.settings
        treatments = reading.network.treatments if reading.network else reading.labels("treatments")
        default = default_reference(reading.network) if reading.network else ""
        if settings and not self.state.get("model", "reference"):
            default = settings.reference
        self.forms["model"].draw(
            [] if self.state.get("model", "measure") == "SMD" else ["hedges"],
            {"reference": treatments} | ({"measure": reading.measures} if reading.measures else {}),
            {"reference": f"Default ({default})" if default else ""},
        )

    def _draw_regression(self) -> None:
        state, network = self.state, self.state.review.reading.network
        covariates = state.review.reading.labels("covariates")
        formats = set(network.studies["format"]) if network else set()
        has_levels = "contrasts" not in formats and not ("participants" in formats and network.measure == "HR")
        if network and has_levels and network.measure != "SMD":
            covariates.append(BASELINE_RISK)
        integrates, split = state.get("regression", "integrate"), state.get("regression", "split")
        hidden = [] if integrates else ["points"]
        if not (not integrates if split is None else split):
            hidden += ["between_interaction", "population"]
        if network and "participants" not in formats and not integrates:
            hidden += ["prognostic"]
        if not state.get("regression", "covariates"):
            hidden = [name for name in Regression.model_fields if name != "covariates"]
        self.forms["regression"].draw(hidden, {"covariates": covariates})
        show(self.regression, covariates or state.tables["regression"] or state.tables["target"])

    def _draw_bias(self) -> None:
        reading, method = self.state.review.reading, self.state.get("bias", "method")
        studies, covariates = (reading.network.studies if reading.network else None, reading.labels("covariates"))
        has_nrs = studies is not None and (studies["design"] == "nrs").any()
        can_adjust = studies is not None and ((studies["rob"] != "").any() or bool(covariates))
        methods = [m for m in Bias.choices("method") if (can_adjust if m.startswith("adjust") else has_nrs)]
        form = self.forms["bias"]
        form.draw(
            [name for name in Bias.model_fields if name not in ("method", *BIAS_OPTIONS.get(method, ()))],
            {"method": methods, "covariate": covariates},
            {"method": "Choose…" if has_nrs else "No adjustment", "covariate": "None: use the ratings"},
        )
        if has_nrs and not method:
            form.controls["method"].add_class("cn-needed")
        write(self.method_help, markup.message("note", "", [METHOD_HELP[method]]) if method in METHOD_HELP else "")
        show(self.bias, methods or self.state.tables["bias"])

    def _draw_target_and_times(self) -> None:
        state, reading = self.state, self.state.review.reading
        self.forms["target"].draw(
            [] if state.get("regression", "integrate") else Target.model_fields,
            {"study": reading.labels("studies")},
            {"study": "None: use a given baseline"},
        )
        has_times = state.get("model", "measure") == "HR" and "participants" in reading.previews
        self.forms["survival"].draw([] if has_times else Survival.model_fields)

    def _draw_baseline(self) -> None:
        measure = self.state.get("model", "measure")
        hidden = [] if measure == "HR" else ["time"]
        hidden += [] if measure in MEASURES and MEASURES[measure].absolute == "risk" else ["risk"]
        self.forms["baseline"].draw(hidden)

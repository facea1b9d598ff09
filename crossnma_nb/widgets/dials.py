"""The controls above the results: comparator, scale, baseline risk and covariates."""

from collections.abc import Callable
from math import ceil, floor, isclose, log, log10
from typing import Any

import ipywidgets as w
import numpy as np

from crossnma_nb.fit import Fit
from crossnma_nb.model.options import BASELINE_RISK, Baseline
from crossnma_nb.model.settings import Covariate
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.panel import Panel, offer, show, styled
from crossnma_nb.widgets.views import Choice


def _slider(label: str, covariate: Covariate, value: float) -> w.FloatSlider:
    lowest, highest = min(covariate.lowest, value), max(covariate.highest, value)
    power = floor(log10((highest - lowest or covariate.sd or 1.0) / 20))
    if not isclose(round(value, -power), value):  # a finer step, to start close to the value
        power -= 1
    step = 10.0**power
    return w.FloatSlider(
        round(value, -power),  # the browser would snap it to a step, which would count as a move
        min=floor(lowest / step) * step,
        max=max(ceil(highest / step), floor(lowest / step) + 1) * step,
        step=step,
        readout_format=f".{max(1, -power)}f",
        description=markup.label(label),
        description_allow_html=True,
    )


class Dials(w.Box):
    """Made for one fit. A covariate counts only once it is moved, so the first view is the fit's own."""

    def __init__(self, panel: Panel, fit: Fit, changed: Callable[[], object]) -> None:
        self.panel, self.fit, self.changed = panel, fit, changed
        self.moved: dict[str, dict[str, float | str]] = {"at": {}, "population": {}}
        self.has_risk = fit.measure.absolute == "risk" and (fit.absolute_kind() == "risk" or not fit.has_baseline)
        # Where the baseline risk modifies the effects, one control must set both.
        self.risk_modifies = self.has_risk and BASELINE_RISK in fit.spec.regression.covariates
        self.versus = self._menu("Against", [(name, name) for name in fit.treatments])
        self.scale = self._menu("Scale", [("", "natural")])
        self.parameter = self._menu("Traces of", [("Slowest to mix", ""), *((n, n) for n in fit.reported_draws())])
        self.covariate = self._menu("Covariate", [(c.name, c.name) for c in fit.settings.covariates])
        self.own_risk = w.Checkbox(description="Set the baseline risk", indent=False)
        self.risk = self._risk_slider()
        for widget in (self.own_risk, self.risk):
            panel.on(widget, lambda _: changed())
        self.at = self._covariate_controls("at")
        self.population = self._covariate_controls("population") if fit.spec.regression.is_split else {}
        menus = (self.versus, self.scale, self.parameter, self.covariate)
        super().__init__([*menus, *self.at.values(), *self.population.values(), self.own_risk, self.risk])
        styled(self, "row", "stacked", "dials")

    def _menu(self, label: str, options: list[tuple[str, str]]) -> w.Dropdown:
        return self.panel.on(w.Dropdown(options=options, description=label), lambda _: self.changed())

    def _risk_slider(self) -> w.FloatSlider:
        fit = self.fit
        risk = float(np.median(fit.absolute_draws()[..., 0])) if self.has_risk and fit.has_baseline else 0.2
        step = 0.005 if risk >= 0.02 else 0.0005
        start = float(np.clip(round(risk / step), 1, 199)) * step
        label = markup.label(f"Risk under {fit.reference}")
        slider = w.FloatSlider(
            start, min=step, max=199 * step, step=step, readout_format=".1%" if risk >= 0.02 else ".2%"
        )
        slider.description_allow_html, slider.description = True, label
        return styled(slider, "risk")

    def _covariate_controls(self, option: str) -> dict[str, Any]:
        fit, controls = self.fit, {}
        given, prefix = getattr(fit.spec.regression, option), "" if option == "at" else "Population's "
        columns = {covariate.name: covariate for covariate in fit.settings.covariates}
        for name in fit.spec.regression.covariates:
            if name in fit.network.levels and option == "at":
                choices = [("As reported", ""), *((level, level) for level in fit.network.levels[name])]
                label = markup.label(name)
                controls[name] = w.Dropdown(options=choices, description=label, description_allow_html=True)
            elif name in columns and not (name == BASELINE_RISK and (self.risk_modifies or prefix)):
                value = given.get(name, columns[name].centre)
                controls[name] = _slider(f"{prefix}mean {name}" if prefix else name, columns[name], value)
        for name, control in controls.items():
            self.panel.on(styled(control, option), self._mover(option, name, control.value))
        return controls

    def _mover(self, option: str, name: str, start: Any) -> Callable[[Any], None]:
        def move(value: Any) -> None:
            self.moved[option] = {k: v for k, v in self.moved[option].items() if k != name}
            if not (value == start if isinstance(value, str) else isclose(value, start, abs_tol=1e-12)):
                self.moved[option][name] = value
            self.changed()

        return move

    @property
    def baseline(self) -> Baseline | None:
        return Baseline(risk=self.risk.value, time=self.fit.spec.baseline.time) if self.own_risk.value else None

    def draw(self, used: tuple[str, ...], is_absolute: bool) -> None:
        """Show the controls that a tab uses."""
        scales = self.fit.scales(self.baseline)
        scale = self.scale.value if self.scale.value in scales else "natural"
        offer(self.scale, [(name.capitalize(), key) for key, name in scales.items()], scale)
        for name in ("versus", "scale", "parameter", "covariate"):
            show(getattr(self, name), name in used)
        for name in ("at", "population"):
            for control in getattr(self, name).values():
                show(control, name in used)
        by_scale = "scale" in used and (scale not in ("natural", "link") or not self.fit.has_baseline)
        matters = self.has_risk and "baseline" in used and (is_absolute or by_scale or self.risk_modifies)
        show(self.own_risk, matters)
        show(self.risk, matters and self.own_risk.value)

    def choice(self) -> Choice:
        at, baseline = dict(self.moved["at"]), self.baseline
        if self.risk_modifies and baseline:
            at[BASELINE_RISK] = float(self.fit.measure.family.link(np.array(baseline.risk))) - log(baseline.time or 1)
        return Choice(
            self.versus.value,
            self.scale.value,
            at,
            self.moved["population"],
            baseline,
            self.parameter.value or None,
            self.covariate.value,
        )

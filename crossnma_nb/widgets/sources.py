"""One data file: where it comes from, and what its columns mean."""

import os
from itertools import islice
from pathlib import Path

import ipywidgets as w
import pandas as pd
from IPython import get_ipython

from crossnma_nb.data import LAYOUTS, ROLES, Preview
from crossnma_nb.data.roles import ARM_ROLES, CONTRAST_ROLES, PARTICIPANT_ROLES, TRAITS, applies
from crossnma_nb.data.settings import Kind
from crossnma_nb.formatting import counted
from crossnma_nb.report.document import Table
from crossnma_nb.widgets import files, markup
from crossnma_nb.widgets.controls import OptionControl
from crossnma_nb.widgets.dependents import COLUMNS_OPTION, SHEET_OPTION
from crossnma_nb.widgets.panel import Fold, Panel, column, discard, html, offer, row, show, styled, write
from crossnma_nb.widgets.remedies import asks_for_columns, is_contested

TITLES = {"aggregate": "Study results", "participants": "Participant data"}
HELP = {
    "aggregate": "Arm results or contrasts: a row per arm, study or pair. CSV, Excel, Stata, SPSS, SAS or R.",
    "participants": "Optional: a row per person. These rows are never shown, or saved in the notebook.",
}
UPLOAD_LIMIT_RAISED = "CROSSNMA_NB_LARGE_UPLOADS"  # set by the commands `lab` and `app`
TABLE_ENDINGS = {".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".dta", ".sav", ".sas7bdat", ".rds", ".rda"}
MOST_MAPPED = 60


def notebook_frames() -> dict[str, pd.DataFrame]:
    """The DataFrames among the notebook's variables."""
    variables = dict(shell.user_ns) if (shell := get_ipython()) else {}
    return {k: v for k, v in variables.items() if isinstance(v, pd.DataFrame) and not k.startswith("_")}


def possible_roles(found: Preview) -> list[str]:
    """The roles that a column could take in this layout."""
    if found.kind == "participants":
        return list(PARTICIPANT_ROLES)
    plain = [role for role in ROLES if applies(role, "aggregate")]
    if found.layout == "long":
        return plain
    arms = max([2, *(int(role.partition(".")[2] or 0) for role in found.roles)])
    arms, by_arm = (arms + 1, (*ARM_ROLES, *CONTRAST_ROLES)) if found.layout == "wide" else (2, ARM_ROLES)
    numbered = [f"{role}.{arm}" for arm in range(1, arms + 1) for role in (*by_arm, "time", "favoured")]
    return ["study", *numbered, *(role for role in plain if role in TRAITS or role not in ("study", *by_arm))]


class Source(w.Box):
    """The card of the aggregate or the participant file."""

    def __init__(self, panel: Panel, kind: Kind) -> None:
        self.panel, self.state, self.kind = panel, panel.state, kind
        self.upload = panel.uploader("Upload", lambda name, content: self.state.upload(kind, name, content))
        hint = "or a file's path" + ("" if "VOILA_REQUEST_URL" in os.environ else ", or a DataFrame's name")
        self.path = panel.on(w.Combobox(placeholder=hint, continuous_update=False), self._typed)
        self.remove = panel.button("Remove", lambda: self.state.use(kind, None))
        self.sheet = OptionControl(panel, "data", SHEET_OPTION[kind], listed=True)
        self.summary, self.head, self.grid = html(), html(), column(kind="roles")
        self.roles: dict[str, w.Dropdown] = {}
        self.mapping = Fold("Columns and first rows" if kind == "aggregate" else "Columns", self.grid, self.head)
        self._frame_name, self._drawn = "", Preview(kind)
        large = "" if UPLOAD_LIMIT_RAISED in os.environ else " Above 10 MB, give the path instead of uploading."
        heading = markup.part("heading", TITLES[kind]) + markup.part("help", HELP[kind] + large)
        chooser = row(self.upload, styled(self.path, "grow"), self.remove)
        super().__init__([html(heading), chooser, self.sheet, self.summary, self.mapping])
        styled(self, "card", kind)

    def _typed(self, text: str) -> None:
        text, frames = text.strip().strip("\"'"), notebook_frames()  # file managers copy paths in quotes
        self._frame_name = text if text in frames else ""
        self.state.use(self.kind, frames.get(text, text or None))

    def draw(self) -> None:
        origin, found = self.state.get("data", self.kind), self.state.review.reading.previews.get(self.kind)
        nearby = (p.name for p in islice(self.state.folder.glob("*"), 2000) if p.suffix.lower() in TABLE_ENDINGS)
        self.path.options = [*notebook_frames(), *sorted(nearby)]
        if isinstance(origin, Path):
            self.path.value = origin.name if self.state.is_example else files.shown_path(origin, self.state.folder)
        else:
            self.path.value = "" if origin is None else self._frame_name or "(a DataFrame)"
        show(self.remove, origin is not None)
        self.sheet.draw(found.sheets if found else (), (found and found.sheet) or "Choose…")
        show(self.sheet, self.sheet.is_set or (found and len(found.sheets) > 1))
        show(self.mapping, found and found.columns)
        write(self.summary, self._summary(found) if found and found.columns else "")
        if found and found is not self._drawn:
            self._draw_columns(found)
            self._drawn = found

    def _summary(self, found: Preview) -> str:
        size = counted(found.rows, "row") + (f", {LAYOUTS[found.layout]}" if found.layout else "")
        return markup.part("roles", size, found.roles)

    def _draw_columns(self, found: Preview) -> None:
        names = list(dict.fromkeys([*found.columns[:MOST_MAPPED], *found.roles.values()]))
        if names != list(self.roles):
            old, self.roles = self.roles, {name: self._role_menu(name) for name in names}
            self.grid.children = list(self.roles.values())
            discard(old.values())
        problems = self.state.review.reading.problems
        # A role that two columns could have is left open, so that either can be chosen.
        role_of = {name: role for role, name in found.roles.items() if not is_contested(role, problems)}
        roles = dict.fromkeys([*possible_roles(found), *found.roles])
        for name, menu in self.roles.items():
            offer(menu, [("no role", ""), *((role, role) for role in roles)], role_of.get(name, ""))
            menu.tooltip = ROLES.get(menu.value.partition(".")[0], "It can still be a covariate.")
        # Until the columns are known to describe arms, the rows might be people's.
        table = Table("head", "The first rows", found.head.rename_axis("Row"))
        write(self.head, markup.blocks([table], downloads=False) if found.measures and len(found.head) else "")
        if found.columns and (not found.measures or asks_for_columns(problems)):
            self.mapping.toggle.value = True

    def _role_menu(self, name: str) -> w.Dropdown:
        menu = w.Dropdown(description=markup.label(name), description_allow_html=True)
        return self.panel.on(menu, lambda role: self.assign(name, role))

    def assign(self, name: str, role: str) -> None:
        """Give a column a role, or with "" none. Its former role is switched off."""
        stated = dict(self.state.get("data", COLUMNS_OPTION[self.kind]))
        stated |= {old: "" for old, held in {**self._drawn.roles, **stated}.items() if held == name}
        self.state.set("data", **{COLUMNS_OPTION[self.kind]: stated | ({role: name} if role else {})})

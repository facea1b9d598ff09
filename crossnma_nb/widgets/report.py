"""The Report step: what the authors add, and the files to download."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import ipywidgets as w

from crossnma_nb.analysis import Analysis
from crossnma_nb.report.options import Report
from crossnma_nb.widgets import files, markup
from crossnma_nb.widgets.controls import Form
from crossnma_nb.widgets.exports import OTHERS, REPORTS, export
from crossnma_nb.widgets.panel import Panel, card, column, html, row, styled, write


def saved_file(path: Path, folder: Path) -> str:
    """Where a file was written, with its link."""
    text = f"Saved as {files.shown_path(path, folder)}"
    return markup.part("saved", text, path.name, files.download_address(path))


class ReportPanel(Panel):
    """Write the report in each format, the handoff archive and the saved fit."""

    watches = ("review", "shown", "busy", "exported")

    def build(self) -> Sequence[w.Widget]:
        self.title = self.on(w.Text(description="Title", continuous_update=False), self.state.set_title)
        about = styled(html(markup.part("help", Analysis.model_fields["title"].description)), "under")
        fields = Report.model_fields
        prose = [name for name, field in fields.items() if "prose" in str(field.json_schema_extra)]
        first = ["authors", "outcome", "question", "conclusions", "short", "sections"]
        folded_prose = [name for name in prose if name not in first]
        self.forms = [
            Form(self, "report", first, more="More of your own text", elsewhere=set(fields) - set(folded_prose)),
            Form(self, "report", more="Logo, colours and more", elsewhere=(*first, *prose)),
        ]
        self.buttons = {
            name: self.button(label, partial(export, self.state, name), *["primary"][: name in REPORTS])
            for name, label in (REPORTS | OTHERS).items()
        }
        self.why, self.links = html(), html()
        self._listed: object = None
        downloads = card(
            "Write and download",
            self.why,
            html(markup.part("help", "The report, with the checks that apply. Those not yet run are run first.")),
            row(*(self.buttons[name] for name in REPORTS)),
            html(markup.part("help", "For a reviewer, or for other programs. None holds participants' rows.")),
            row(*(self.buttons[name] for name in OTHERS)),
            self.links,
        )
        text = card("What you add", column(self.title, about, kind="field"), *self.forms)
        return [column(text, downloads, kind="pair")]

    def draw(self) -> None:
        state = self.state
        self.title.value = state.title
        for form in self.forms:
            form.draw()
        why = "There are no results yet. Press Run." if state.shown is None else ""
        why = "The results are stale. Run again before you write a report." if state.stale else why
        write(self.why, why and markup.message("warning" if state.stale else "note", "", [why]))
        for button in self.buttons.values():
            button.disabled = state.busy or bool(why)
        if self._listed != state.exported:
            newest = {path.suffix: path for path in state.exported if path.exists()}
            write(self.links, "".join(saved_file(path, state.folder) for path in newest.values()))
            self._listed = state.exported

"""The way out of the workbench: the analysis file, the same in Python, and the JAGS model."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.widgets import files, markup
from crossnma_nb.widgets.exports import python_code, save_analysis
from crossnma_nb.widgets.panel import Panel, card, column, html, row, styled, write
from crossnma_nb.widgets.report import saved_file


class CodePanel(Panel):
    """Save or open an analysis file, and see the equivalent Python and the JAGS model."""

    watches = ("review", "shown")

    def build(self) -> Sequence[w.Widget]:
        self.name = styled(w.Text("analysis.toml", placeholder="The file's name"), "grow")
        self.save = self.button("Save", self._save, "primary")
        self.path = w.Combobox(placeholder="or the path of one to open", continuous_update=False)
        self.on(styled(self.path, "grow"), self._open)
        self.upload = self.uploader("Upload", self._receive, accept=".toml")
        self.toml, self.python, self.jags, self.saved = html(), html(), html(), html()
        about = "Every option, and where the data are. The command line can run it too."
        analysis_file = card(
            "Analysis file",
            html(markup.part("help", about)),
            row(self.save, self.name),
            row(self.upload, self.path),
            self.saved,
            self.toml,
            self.button("Start again", self.state.clear, "next"),
        )
        hint = html(markup.part("help", "In a notebook, the current fit is also workbench.fit."))
        python = card("The same in Python", hint, self.python)
        return [column(analysis_file, python, kind="pair"), card("JAGS model", self.jags)]

    def _save(self) -> None:
        path = save_analysis(self.state, self.name.value.strip() or "analysis")
        write(self.saved, saved_file(path, self.state.folder))

    def _receive(self, name: str, content: bytes) -> None:
        self._open(str(files.keep(self.state.folder, name, content)))

    def _open(self, text: str) -> None:
        if path := text.strip().strip("\"'"):
            self.state.load(path)
            write(self.saved, markup.message("good", "", [f"Opened {self.state.resolve(path).name}."]))
            self.path.value = ""

    def draw(self) -> None:
        state, analysis = self.state, self.state.review.analysis
        self.path.options = sorted(path.name for path in state.folder.glob("*.toml"))
        self.save.disabled = analysis is None
        waiting = markup.part("help", "This appears once the data, measure and direction are chosen.")
        write(self.saved, "")
        write(self.toml, markup.part("listing", analysis.to_toml(state.folder)) if analysis else waiting)
        write(self.python, markup.part("listing", python_code(analysis, state.folder)) if analysis else waiting)
        if state.shown is None or state.stale:
            write(self.jags, markup.part("help", "Press Run to see the model of the options as they stand."))
            return
        about = "As it was run. The handoff archive has it as a program that runs alone, with its data."
        write(self.jags, markup.part("help", about) + markup.part("listing", state.shown.fit.sampling.jags_code))

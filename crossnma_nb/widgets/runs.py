"""Earlier runs: what set each apart, and their results side by side."""

from collections.abc import Sequence

import ipywidgets as w

from crossnma_nb.widgets.panel import Panel, html


class RunsPanel(Panel):
    def build(self) -> Sequence[w.Widget]:
        return [html()]

    def draw(self) -> None:
        pass

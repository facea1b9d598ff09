"""A list of tick boxes, which stays quick however many names there are."""

from collections.abc import Callable, Collection, Mapping

import ipywidgets as w

from crossnma_nb.widgets import markup
from crossnma_nb.widgets.panel import Panel, column, html, show, styled, write

MOST_BOXES = 150
SEARCH_FROM = 30


class Ticks(w.Box):
    """`change` is called with the names that are ticked, whenever the user changes them."""

    def __init__(self, panel: Panel, change: Callable[[tuple[str, ...]], object]) -> None:
        self.panel, self.change = panel, change
        self.labels: Mapping[str, str] = {}
        self.ticked: set[str] = set()
        self.boxes: dict[str, w.Checkbox] = {}
        self._pool: list[w.Checkbox] = []
        self._shared = {"layout": w.Layout(), "style": w.Checkbox.style.klass()}  # two models fewer a box
        self.search = panel.on(w.Text(placeholder="Find by name"), lambda _: self._fill())
        self.grid, self.more = column(kind="ticks"), html()
        super().__init__([self.search, self.grid, self.more])
        styled(self, "column")

    def offer(self, labels: Mapping[str, str], ticked: Collection[str]) -> None:
        """Show a box for each name, with its label."""
        self.labels, self.ticked = labels, set(ticked)
        show(self.search, len(labels) > SEARCH_FROM)
        self._fill()

    def _fill(self) -> None:
        wanted = self.search.value.casefold() if len(self.labels) > SEARCH_FROM else ""
        names = [name for name, label in self.labels.items() if wanted in label.casefold()]
        while len(self._pool) < min(len(names), MOST_BOXES):
            box = w.Checkbox(indent=False, description_allow_html=True, **self._shared)
            self._pool.append(self.panel.on(box, lambda _: self._changed()))
        self.boxes = dict(zip(names, self._pool, strict=False))
        with self.panel.quietly():
            for name, box in self.boxes.items():
                box.description, box.value = markup.label(self.labels[name]), name in self.ticked
                box.tooltip = self.labels[name]
        self.grid.children = list(self.boxes.values())
        hidden = len(names) - len(self.boxes)
        write(self.more, markup.part("help", f"And {hidden:,} more: find them by name.") if hidden else "")

    def _changed(self) -> None:
        self.ticked -= set(self.boxes)
        self.ticked |= {name for name, box in self.boxes.items() if box.value}
        self.change(tuple(name for name in self.labels if name in self.ticked))

"""What every panel shares: the state, the stylesheet, and redrawing only while it is on show."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets as w

from crossnma_nb.widgets import markup
from crossnma_nb.widgets.state import WorkbenchState


def styled[W: w.DOMWidget](widget: W, *classes: str) -> W:
    for name in classes:
        widget.add_class(f"cn-{name}")
    return widget


def column(*children: w.Widget, kind: str = "column") -> w.Box:
    return styled(w.Box(children), kind)


def row(*children: w.Widget) -> w.Box:
    return column(*children, kind="row")


def html(value: str = "") -> w.HTML:
    return styled(w.HTML(value), "text")


def card(title: str, *children: w.Widget) -> w.Box:
    return column(html(markup.part("heading", title)), *children, kind="card")


def show(widget: w.DOMWidget, visible: object) -> None:
    (widget.remove_class if visible else widget.add_class)("cn-hidden")


def write(widget: w.HTML, value: str) -> None:
    """Fill an HTML widget, which takes no room while it is empty."""
    widget.value = value
    show(widget, value)


def offer(widget: Any, options: Iterable[tuple[str, Any]], value: Any) -> None:
    """Set a selection widget's options and value together."""
    if (options := tuple(options)) != tuple(widget.options):
        widget.options = options
    widget.value = value


def discard(widgets: Iterable[w.Widget]) -> None:
    """Close widgets that are no longer shown, or kernel and browser would keep them for ever."""
    for widget in widgets:
        discard(getattr(widget, "children", ()))
        for part in (widget.layout, getattr(widget, "style", None), widget):
            if part is not None:
                part.close()


class Fold(w.Box):
    """A heading that opens and closes what is under it."""

    def __init__(self, title: str, *children: w.Widget) -> None:
        self.toggle = styled(w.ToggleButton(description=title), "toggle")
        self.body = column(*children)
        super().__init__([self.toggle, self.body])
        styled(self, "column")
        show(self.body, False)
        self.toggle.observe(lambda change: show(self.body, change.new), "value")


class Panel(w.Box):
    """One part of the workbench. Panels that share a state follow each other, wherever they are shown.

    Parameters
    ----------
    state
        By default a new, empty one.
    """

    watches: tuple[str, ...] = ("review",)  # the state's traits that call for a redraw

    def __init__(self, state: WorkbenchState | None = None) -> None:
        super().__init__()
        self.state = state or WorkbenchState()
        self._active, self._outdated, self._drawing = True, False, False
        self._error = html()
        for name in ("cn-panel", "mathjax_ignore", "tex2jax_ignore"):
            self.add_class(name)
        with self.state.lock:
            with self.quietly():
                parts = self.build()
            above = [] if self._error in parts else [self._error]
            self.children = [styled(w.HTML(markup.stylesheet()), "hidden"), *above, *parts]
            styled(self._error, "error")
            self.state.observe(self.redraw, list(self.watches))
            self.state.observe(self._show_error, "error")
            self._show_error()
            self.redraw()

    def build(self) -> Sequence[w.Widget]:
        """Make the panel's widgets, once."""
        raise NotImplementedError

    def draw(self) -> None:
        """Bring them into line with the state."""
        raise NotImplementedError

    def redraw(self, _: object = None) -> None:
        self._outdated = not self._active
        if self._active:
            with self.state.guarded(), self.quietly():
                self.draw()

    def set_active(self, active: bool) -> None:
        """A panel that is out of sight puts off its drawing."""
        self._active = active
        if active and self._outdated:
            self.redraw()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Widgets changed in here are following the state, and must not write back to it."""
        before, self._drawing = self._drawing, True
        try:
            yield
        finally:
            self._drawing = before

    def act(self, action: Callable[..., object], *values: Any) -> None:
        """Do what the user asked for, and show any failure."""
        with self.state.guarded():
            if not self._drawing:
                self.state.error = ""
                action(*values)

    def on[W: w.Widget](self, widget: W, action: Callable[[Any], object]) -> W:
        """Call `action` with each value that the user gives the widget."""
        widget.observe(lambda change: self.act(action, change.new), "value")
        return widget

    def button(self, text: str, action: Callable[[], object], *classes: str) -> w.Button:
        button = styled(w.Button(description=text), *classes)
        button.on_click(lambda _: self.act(action))
        return button

    def uploader(self, text: str, action: Callable[[str, bytes], object], accept: str = "") -> w.FileUpload:
        widget = w.FileUpload(description=text, accept=accept)

        def receive(uploads: Sequence[Mapping[str, Any]]) -> None:
            if uploads:
                widget.value = ()  # a saved notebook would otherwise hold the file
                action(uploads[0]["name"], bytes(uploads[0]["content"]))

        return self.on(widget, receive)

    def __repr__(self) -> str:
        """Saved notebooks hold this in place of the widget."""
        return f"<{type(self).__name__}: it needs a running notebook with ipywidgets>"

    def _show_error(self, _: object = None) -> None:
        title, *lines = self.state.error.splitlines() or [""]
        write(self._error, title and markup.message("error", title, (x.removeprefix("- ") for x in lines)))

"""A control for any option, made from its definition, so that none can be out of reach."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import ipywidgets as w

from crossnma_nb.errors import InputError
from crossnma_nb.widgets import files, markup
from crossnma_nb.widgets.labels import choice_label, option_label
from crossnma_nb.widgets.panel import Fold, Panel, column, html, offer, show, styled, write
from crossnma_nb.widgets.review import GROUPS
from crossnma_nb.widgets.state import default_of
from crossnma_nb.widgets.ticks import Ticks


def _types(annotation: Any) -> Iterator[Any]:
    """The plain types that an annotation allows."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType, Annotated):
        for argument in get_args(annotation)[: 1 if origin is Annotated else None]:
            yield from _types(argument)
    else:
        yield origin or annotation


def as_number(text: str) -> float | str:
    """Text that is no number stays as it is, for the option's own check to refuse."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return text


def as_text(value: Any) -> str:
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


class OptionControl(w.Box):
    """One option's label, input and sentence of help. With `listed`, its choices come from the data."""

    def __init__(self, panel: Panel, table: str, name: str, listed: bool = False) -> None:
        self.panel, self.table, self.name = panel, table, name
        self.field = GROUPS[table].model_fields[name]
        self.types = set(_types(self.field.annotation))
        self.words = GROUPS[table].choices(name)
        self.input = self._make(option_label(table, name), listed or bool(self.words))
        self.problem = html()
        is_labelled = isinstance(self.input, w.Dropdown | w.Text | w.Textarea | w.ColorPicker)
        label = [] if is_labelled else [html(markup.part("label", option_label(table, name)))]
        if isinstance(self.input, w.Checkbox):  # its help is its own label, so that a click on it counts
            self.input.description, helps = self.field.description or "", []
        else:
            helps = [styled(html(markup.part("help", self.field.description or "")), "under")]
        entry = column(*label, self.input, kind="labelled") if label else self.input
        super().__init__([entry, *helps, styled(self.problem, "under")])
        styled(self, "field", f"{table}-{name}")

    def _make(self, label: str, has_choices: bool) -> Any:
        extra: Any = self.field.json_schema_extra or {}
        if tuple in self.types and has_choices:
            return Ticks(self.panel, self._tick)
        if has_choices or self.types == {bool, NoneType}:
            return self.panel.on(w.Dropdown(description=label), lambda v: self._set(None if v == "" else v))
        if bool in self.types:
            return self.panel.on(w.Checkbox(indent=False), self._set)
        if re.fullmatch(r"#[0-9a-f]{6}", str(self.field.default)):
            return self.panel.on(w.ColorPicker(description=label), self._set)
        widget = w.Text(description=label, continuous_update=False)
        if self.types & {tuple, dict} or extra.get("prose"):
            hint = "name = value, one on each line" if dict in self.types else ""
            hint = "One on each line" if tuple in self.types else hint
            widget = w.Textarea(description=label, continuous_update=False, rows=2, placeholder=hint)
        return self.panel.on(widget, lambda text: self._set(self._read(text)))

    def _set(self, value: Any) -> None:
        self.panel.state.set(self.table, **{self.name: value})

    def _tick(self, names: tuple[str, ...]) -> None:
        is_default = names == self.words if self._starts_full else not names
        self._set(None if is_default else names)

    @property
    def _starts_full(self) -> bool:
        """A list that may not be empty means all of its words until it is given."""
        return any(getattr(limit, "min_length", 0) for limit in self.field.metadata)

    def _read(self, text: str) -> Any:
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if not lines:
            return None
        if tuple in self.types:
            return tuple(lines)
        if dict in self.types:
            return self._read_pairs(lines)
        if Path in self.types:
            return self.panel.state.resolve(text.strip())
        return text.strip() if str in self.types else text.strip().replace("−", "-")

    def _read_pairs(self, lines: list[str]) -> Any:
        if not all("=" in line for line in lines):
            return "\n".join(lines)
        pairs = [line.partition(" = ") if " = " in line else line.rpartition("=") for line in lines]
        read = as_number if float in _types(get_args(self.field.annotation)[-1]) else str
        return {name.strip(): read(value.strip()) for name, _, value in pairs}

    def _written(self, value: Any) -> str:
        if isinstance(value, Mapping):
            return "\n".join(f"{name} = {as_text(item)}" for name, item in value.items())
        if isinstance(value, Path):
            return files.shown_path(value, self.panel.state.folder)
        return "\n".join(map(as_text, value)) if isinstance(value, tuple | list) else as_text(value)

    @property
    def is_set(self) -> bool:
        return self.name in self.panel.state.tables[self.table]

    def draw(self, choices: Sequence[str] | None = None, unset: str = "") -> None:
        """Show the state's value. `unset` names what happens when no choice is made."""
        value = self.panel.state.get(self.table, self.name)
        choices = self.words if choices is None else choices
        if isinstance(self.input, Ticks):
            ticked = self.words if value is None and self._starts_full else value or ()
            self.input.offer({name: self._label(name) for name in (*choices, *ticked)}, ticked)
        elif isinstance(self.input, w.Dropdown):
            offer(self.input, self._options(choices, value, unset), "" if value is None else value)
        elif isinstance(self.input, w.Checkbox | w.ColorPicker):
            self.input.value = value
        else:
            self.input.value = self._written(value)
        (self.add_class if self.field.is_required() and value is None else self.remove_class)("cn-needed")
        write(self.problem, "".join(markup.part("problem", text) for text in self._problems(value)))

    def _label(self, choice: str) -> str:
        is_own_word = choice in self.words or choice == "baseline_risk"
        return choice_label(self.table, self.name, choice) if is_own_word else choice

    def _options(self, choices: Sequence[str], value: Any, unset: str) -> list[tuple[str, Any]]:
        options: list[tuple[str, Any]] = [("Yes", True), ("No", False)]
        if bool not in self.types:
            names = dict.fromkeys([*choices, *([] if value is None else [value])])
            options = [(self._label(name), name) for name in names]
        if self.field.is_required():
            return options if value else [("Choose…", ""), *options]
        return [(unset or "Default", ""), *options] if default_of(self.table, self.name) is None else options

    def _problems(self, value: Any) -> list[str]:
        if not (self.is_set and self.panel.state.problems):
            return []
        try:
            GROUPS[self.table](**{self.name: value})
        except InputError as error:
            return [problem for problem in error.problems if problem.startswith(self.name)]
        return []


class Form(w.Box):
    """The controls of one table: those named `first`, then the rest, folded away under the title `more`.

    Options in `elsewhere` have controls of their own; those in `listed` get their choices from the data.
    """

    def __init__(
        self,
        panel: Panel,
        table: str,
        first: Sequence[str] = (),
        *,
        more: str = "More options",
        listed: Iterable[str] = (),
        elsewhere: Iterable[str] = (),
    ) -> None:
        rest = [name for name in GROUPS[table].model_fields if name not in (*first, *elsewhere)]
        self.controls = {name: OptionControl(panel, table, name, name in listed) for name in (*first, *rest)}
        self.fold = Fold(more, *(self.controls[name] for name in rest))
        super().__init__([*(self.controls[name] for name in first), self.fold])
        styled(self, "column")
        self.more = more

    def draw(
        self,
        hidden: Iterable[str] = (),
        choices: Mapping[str, Sequence[str]] | None = None,
        unset: Mapping[str, str] | None = None,
    ) -> None:
        """Options that do not apply are `hidden`, unless they are set: then they may need to be cleared."""
        shown = [c for name, c in self.controls.items() if c.is_set or name not in hidden]
        for name, control in self.controls.items():
            show(control, control in shown)
            control.draw((choices or {}).get(name), (unset or {}).get(name, ""))
        folded = [control for control in shown if control in self.fold.body.children]
        changed = sum(control.is_set for control in folded)
        self.fold.toggle.description = self.more + (f" ({changed} set)" if changed else "")
        show(self.fold, folded)

"""The base of every group of options: one frozen definition drives TOML, Python and the widgets."""

from collections.abc import Iterator
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from crossnma_nb.errors import InputError, suggestion


class Options(BaseModel):
    """A frozen group of options. Each field's `description` is its help text."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_problems(type(self), error)) from None

    def replace(self, **changes: Any) -> Self:
        """A checked copy with some options changed."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)

    @classmethod
    def choices(cls, name: str) -> tuple[str, ...]:
        """The words that an option accepts; empty where it is not a choice of words."""
        return tuple(_words(cls.model_fields[name].annotation))


def as_list(value: Any) -> Any:
    """Lets an option that takes a list take one bare value too."""
    return [value] if isinstance(value, str | int | float) else value


def _words(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from [argument] if isinstance(argument, str) else _words(argument)


def _problems(group: type[Options], error: ValidationError) -> Iterator[str]:
    for detail in error.errors():
        key = str(detail["loc"][0]) if detail["loc"] else ""
        cause = detail.get("ctx", {}).get("error")
        words = group.choices(key) if key in group.model_fields else ()
        if isinstance(cause, InputError):
            yield from (f"{key}: {problem}" if key else problem for problem in cause.problems)
        elif detail["type"] == "extra_forbidden":
            yield f"'{key}' is not an option. {suggestion(key, group.model_fields)}"
        elif detail["type"] == "missing":
            yield f"'{key}' is required." + (f" Choose from: {', '.join(words)}." if words else "")
        elif detail["type"] == "literal_error" and words:
            yield f"{key} = {detail['input']!r} is not valid. {suggestion(detail['input'], words)}"
        else:
            yield f"{key} = {detail['input']!r:.60} is not valid. {detail['msg']}."

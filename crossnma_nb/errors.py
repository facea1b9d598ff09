"""The errors that users see: each says what is wrong and what to do, with no traceback needed."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class CrossnmaError(Exception):
    """Base of every error that is a message to the user rather than a bug."""


class InputError(CrossnmaError, ValueError):
    """The data or options were refused. `problems` holds one sentence for each cause."""

    def __init__(self, problems: str | Iterable[str]) -> None:
        self.problems = (problems,) if isinstance(problems, str) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n".join([f"{len(self.problems)} problems:", *(f"- {text}" for text in self.problems)])


class SamplingError(CrossnmaError):
    """JAGS or a worker process failed."""


class Cancelled(CrossnmaError):
    """The user stopped the run. If `Analysis.fit` had got as far as its checks, `fit` is the finished fit."""

    fit: Any = None


class ConvergenceWarning(UserWarning):
    """A fit stopped before it had converged."""


def refuse(problems: Iterable[str]) -> None:
    """Raise one `InputError` with all the problems, if there are any."""
    if found := list(problems):
        raise InputError(found)


def needs_extra(job: str, package: object, extra: str) -> str:
    """The message for an optional package that is not installed."""
    return (
        f"{job} needs {package}, from the '{extra}' extra. In the project's folder, run `make install`, "
        f"or `pip install '.[{extra}]'` in your own environment."
    )


def suggestion(given: object, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid word, or lists them all."""
    by_folded = {word.casefold(): word for word in valid}
    if nearest := get_close_matches(str(given).casefold(), by_folded, n=1):
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}." if by_folded else "There are none to choose from."

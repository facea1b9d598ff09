"""What reading has turned up so far: problems that refuse the data, and notes that reach the report."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from crossnma_nb.data.network import natural_order
from crossnma_nb.errors import refuse

SHOWN_OF_A_KIND = 10
SHOWN_IN_ALL = 60


@dataclass
class Findings:
    """Problems are collected rather than raised, so that the user sees them all at once."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # These keep all their arms, so that one mistake does not also look like a disconnected network.
    faulty: set[str] = field(default_factory=set)

    def add_alike(self, problems: Iterable[str], count: int, place: str) -> None:
        """Record the first few of `count` problems of one kind."""
        self.problems.extend(islice(problems, SHOWN_OF_A_KIND))
        if count > SHOWN_OF_A_KIND:
            self.problems.append(f"{place}: and {count - SHOWN_OF_A_KIND:,} more like the last.")

    def note_each(self, sentence: str, names: Iterable[str]) -> None:
        """Note one sentence about all the names, which replace its `{}`, if there are any."""
        if found := sorted(set(names), key=natural_order):
            self.notes.append(sentence.replace("{}", "; ".join(found), 1))

    def refuse(self) -> None:
        """Raise the problems, if there are any."""
        problems = list(dict.fromkeys(self.problems))
        hidden = len(problems) - SHOWN_IN_ALL
        refuse(problems if hidden <= 0 else [*problems[:SHOWN_IN_ALL], f"... and {hidden:,} more."])

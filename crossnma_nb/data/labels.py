"""Names of studies, treatments and categories: tidy them, merge their spellings and spot near misses."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

import pandas as pd

from crossnma_nb.data.network import natural_order

DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-") | {"’": "'"})
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
NO_LABEL = frozenset({"", "na", "n/a", "nan", "#n/a", "<na>", "-", "null"})


def tidy(cell: object) -> str:
    """A cell as a label: 3.0 is "3", and stray spaces and invisible characters are gone."""
    if not isinstance(cell, str) and pd.isna(cell):
        return ""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", str(cell))).split())
    return text.partition(".")[0] if re.fullmatch(r"-?\d+\.0", text) else text


def fold(label: str) -> str:
    """What is left of a label without its case, spacing, kind of dash and final full stop."""
    text = unicodedata.normalize("NFKC", label).casefold().translate(DASHES)
    return re.sub(r"(?<!\d) | (?!\d)", "", text).rstrip(".")


def merge_spellings(labels: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Map each label to the commonest one that folds like it, and describe each merge.

    The labels come once for each use, or as a `Counter`.
    """
    counts = Counter(labels)
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], _oddity(label), label)):
        alike[fold(label)].append(label)
    chosen = {label: group[0] for group in alike.values() for label in group}
    return chosen, [f"'{label}' as '{kept}'" for label, kept in chosen.items() if label != kept]


def _oddity(label: str) -> tuple[bool, ...]:
    return (label != unicodedata.normalize("NFKC", label), label.endswith("."), label.islower(), label.isupper())


def near_misses(labels: Iterable[str]) -> Iterator[str]:
    """Pairs that differ only in punctuation, leading zeros, or one slip of the finger in a long word."""
    words = {
        label: [word.lstrip("0") for word in re.findall(r"[^\W\d_]+|\d+|[+<>]", label.casefold())]
        for label in sorted(labels, key=natural_order)
    }
    for (one, first), (other, second) in combinations(words.items(), 2):
        differing = [pair for pair in zip(first, second, strict=False) if pair[0] != pair[1]]
        mistyped = len(first) == len(second) and len(differing) == 1 and _one_slip(*differing[0])
        if mistyped or "".join(first) == "".join(second):
            yield f"'{one}' and '{other}'"


def _one_slip(one: str, other: str) -> bool:
    if min(len(one), len(other)) < 5 or one.isdigit():
        return False
    first, second = ({word, *(word[:i] + word[i + 1 :] for i in range(len(word)))} for word in (one, other))
    return not first.isdisjoint(second)

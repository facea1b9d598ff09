"""The data's problems as the page gives them: a remedy in the analysis file's words points to a control instead.

All that the workbench knows of the wording of those messages is here, and tests/widgets/test_remedies.py pins it.
"""

import re
from collections.abc import Iterable

_UNDER_COLUMNS = "under Columns"
_PLACES = {
    r"name it in \[data\], as in .*": f"give it that role {_UNDER_COLUMNS}.",
    r"Say which, as in columns = .*": f"Say which {_UNDER_COLUMNS}.",
    r"Check `\w+` in \[data\]": "Check the path",
    r"with `\w*sheet` in \[data\]": "under Sheet",
    r"in \[data\]": "under More options for reading",
}


def for_the_page(problem: str) -> str:
    for pattern, place in _PLACES.items():
        problem = re.sub(pattern, place, problem)
    return problem


def asks_for_columns(problems: Iterable[str]) -> bool:
    return any(_UNDER_COLUMNS in problem for problem in problems)


def is_contested(role: str, problems: Iterable[str]) -> bool:
    """Whether two columns could each have the role."""
    return any(f"each be `{role}`" in problem for problem in problems)

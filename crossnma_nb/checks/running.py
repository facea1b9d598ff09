"""Run checks as one batch of refits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from crossnma_nb.checks.check import Check
from crossnma_nb.engine.workers import Control

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


def run_checks(fit: "Fit", names: Sequence[str] | None, control: Control) -> dict[str, Check]:
    return {name: fit.checks[name] for name in names or fit.checks}

"""The design-by-treatment test: the part of Cochran's Q that lies between designs, or sets of treatments."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from crossnma_nb.checks.approximation import Arms
from crossnma_nb.checks.tables import SIGNIFICANCE, p_clause
from crossnma_nb.results.estimate import Estimate


class DesignTest(NamedTuple):
    q: float
    freedom: int
    p: float
    confounded: bool  # no design is repeated, so heterogeneity cannot be told from inconsistency, and is taken as 0

    @property
    def sentence(self) -> str:
        verdict = "points to inconsistency" if self.p < SIGNIFICANCE else "shows no clear inconsistency"
        if self.confounded:
            return (
                "No set of treatments is compared twice, so heterogeneity cannot be told from inconsistency. With "
                f"no heterogeneity, the design-by-treatment test {verdict} ({p_clause(self.p)})."
            )
        return f"The design-by-treatment test {verdict} ({p_clause(self.p)})."


def _designs(arms: Arms) -> list[np.ndarray]:
    table = pd.DataFrame({"study": arms.study, "treatment": arms.treatment})
    design = table["study"].map(table.groupby("study")["treatment"].agg(frozenset))
    return list(table.groupby(pd.factorize(design)[0]).indices.values())


def _within(arms: Arms, designs: list[np.ndarray], tau: float) -> float:
    """Q when each design has its own effects."""
    weights, total = arms.solved(tau).weight, 0.0
    for members in designs:
        study, treatment = (pd.factorize(column[members])[0] for column in (arms.study, arms.treatment))
        weight, values = weights[members], np.eye(treatment.max() + 1)[treatment]
        values[:, 0] = arms.level[members]  # in the place of the first treatment, which the others are against
        means = np.array([np.bincount(study, weight * column) / np.bincount(study, weight) for column in values.T])
        rows = np.sqrt(weight)[:, None] * (values - means.T[study])
        total += np.sum((rows[:, 0] - rows[:, 1:] @ np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]) ** 2)
    return total


def _tau_within(arms: Arms, designs: list[np.ndarray], freedom: int) -> float:
    """The heterogeneity at which Q within designs equals its degrees of freedom (Paule and Mandel)."""
    from scipy.optimize import brentq  # slow to import, and seldom needed

    def excess(tau: float) -> float:
        return _within(arms, designs, tau) - freedom

    largest = 2 * arms.fit.settings.scale
    if excess(0.0) <= 0:
        return 0.0
    return largest if excess(largest) >= 0 else float(brentq(excess, 0.0, largest, xtol=1e-4 * largest))


def design_by_treatment(fit: Estimate, tau: float | None = None) -> DesignTest | None:
    """None where the designs form no loop. `tau` must owe nothing to inconsistency; by default it is estimated."""
    arms = Arms.of(fit)
    designs = _designs(arms)
    contrasts = sum(len(set(arms.treatment[members])) - 1 for members in designs)
    # Most designs of a large network occur once, and are fitted exactly.
    designs = [members for members in designs if len(members) > len(set(arms.treatment[members]))]
    if not (freedom := contrasts - (len(fit.treatments) - 1)):
        return None
    repeats, is_random = len(arms.study) - len(fit.network.studies) - contrasts, "tau" in fit.parameter_draws
    if not (is_random and repeats):
        tau = 0.0
    elif tau is None:
        tau = _tau_within(arms, designs, repeats)
    between = max(arms.solved(tau).squares - _within(arms, designs, tau), 0.0)
    return DesignTest(between, freedom, float(chdtrc(freedom, between)), is_random and not repeats)

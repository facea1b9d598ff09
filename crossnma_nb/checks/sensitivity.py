"""Sensitivity to the heterogeneity prior, to each study, and to the studies at high risk of bias."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

import networkx as nx

from crossnma_nb.checks.approximation import Arms, median_tau
from crossnma_nb.checks.budget import most_refits
from crossnma_nb.checks.changes import WITHOUT, what_changes
from crossnma_nb.checks.check import Check, NotAssessable
from crossnma_nb.checks.geometry import study_graph
from crossnma_nb.checks.refits import Refit, RefitResults, Refits, refit_spec
from crossnma_nb.formatting import counted, listed
from crossnma_nb.model.distributions import Distribution, HalfNormal, Turner, Uniform

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

WITHOUT_HIGH_RISK = "Without high-risk studies"


def is_random(fit: Fit) -> bool:
    return fit.spec.model.effects == "random"


def _other_priors(fit: Fit) -> list[Distribution]:
    """A narrow, a moderate and a wide prior. For ratios and SMDs they have fixed sizes; an MD's follow its units."""
    unit = {"MD": fit.settings.scale / 2, "SMD": 0.5}.get(fit.network.measure, 1.0)
    narrow, moderate, wide = (float(f"{share * unit:.2g}") for share in (0.5, 1, 5))
    own = fit.settings.prior(fit.spec.priors, "heterogeneity")
    priors: list[Distribution] = [HalfNormal(narrow), HalfNormal(moderate), Uniform(0, wide)]
    if fit.network.measure == "OR":
        priors.insert(0, Turner("any", "any"))
    return [prior for prior in priors if prior != own]


def prior_refits(fit: Fit) -> Refits:
    if not is_random(fit):
        raise NotAssessable("a common-effect model has no heterogeneity")
    return {
        str(prior): Refit(f"with the prior {prior}", refit_spec(fit, priors={"heterogeneity": str(prior)}))
        for prior in _other_priors(fit)
    }


def conclude_priors(fit: Fit, results: RefitResults) -> Check:
    own = fit.settings.prior(fit.spec.priors, "heterogeneity")
    return what_changes(fit, results, f"Under {counted(len(results), 'other prior')} in place of {own}")


def study_refits(fit: Fit) -> Refits:
    """Every study; or, if they are too many, those that move the effects most in a normal approximation."""
    studies, most = fit.network.studies.index, most_refits(fit)
    if len(studies) < 2:
        raise NotAssessable("there is only one study")
    if len(studies) > most:
        influence = Arms.of(fit).solved(median_tau(fit)).deletions()["influence"]
        studies = studies[studies.isin(influence.nlargest(most).index)]
    spec = refit_spec(fit)
    return {WITHOUT + study: Refit(f"without {study}", spec, frozenset([study])) for study in studies}


def _cut_off(fit: Fit, graph: nx.Graph, left_out: Collection[str]) -> list[str]:
    rest = nx.restricted_view(graph, [(study,) for study in left_out], [])
    linked = nx.node_connected_component(rest, fit.reference)
    return [name for name in fit.treatments if name not in linked]


def conclude_studies(fit: Fit, results: RefitResults) -> Check:
    count, most, notes = len(fit.network.studies), most_refits(fit), []
    subject = "Leaving out each study in turn"
    if count > most:
        subject = f"Leaving out each of the {most} most influential studies in turn"
        notes.append(
            f"Leaving out each study covers {most} of {count:,}: those that move the effects most in a normal "
            "approximation. Raise checks.most_refits for the others."
        )
    check, graph = what_changes(fit, results, subject, tuple(notes)), study_graph(fit)
    bridges = sorted(node[0] for node in nx.articulation_points(graph) if isinstance(node, tuple))
    if not bridges:
        return check
    named = [f"{study} ({listed(_cut_off(fit, graph, [study]), 3)})" for study in bridges[:5]]
    sentence = (
        f" These studies are the only link to {fit.reference} of the treatments in brackets, so leaving one out "
        f"disconnects the network: {listed([*named, *bridges[5:]], 5)}."
    )
    return replace(check, sentence=check.sentence + sentence)


def high_risk(fit: Fit) -> list[str]:
    return list(fit.network.studies.index[fit.network.studies["rob"] == "high"])


def high_risk_refits(fit: Fit) -> Refits:
    studies, ratings = high_risk(fit), fit.network.studies["rob"]
    if (ratings == "").all():
        raise NotAssessable("the studies have no risk-of-bias ratings")
    if len(studies) in (0, len(ratings)):
        raise NotAssessable(f"{'every' if studies else 'no'} study is rated at high risk of bias")
    return {WITHOUT_HIGH_RISK: Refit("without high-risk studies", refit_spec(fit), frozenset(studies))}


def conclude_high_risk(fit: Fit, results: RefitResults) -> Check:
    studies = high_risk(fit)
    subject = f"Without the {counted(len(studies), 'study', 'studies')} at high risk of bias ({listed(studies, 5)})"
    check = what_changes(fit, results, subject)
    if lost := _cut_off(fit, study_graph(fit), studies):
        sentence = f"{check.sentence} No other evidence links {listed(lost)} to {fit.reference}."
        return replace(check, sentence=sentence, concern=True)
    return check

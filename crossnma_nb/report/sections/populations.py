"""Results in whole populations, and the methods of integration."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from crossnma_nb.formatting import counted, percent
from crossnma_nb.report.document import Block, Bullets, Column, Figure, Interval, Paragraph, Run, Table
from crossnma_nb.report.sections import works
from crossnma_nb.report.sections.wording import capital, in_prose, rounded, sentences, with_interval
from crossnma_nb.results.populations import TARGET, Populations
from crossnma_nb.results.summaries import INTERVAL

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit

_ROWS = (Column("population", "Population"), Column("treatment", "Treatment"))
_MOST_NAMED = 4
_MOST_DRAWN = 70  # rows of the figure where there is a target to draw alone; otherwise twice as many


def integration_methods(fit: Fit) -> Iterator[Run]:
    assert fit.copula is not None
    copula, formats = fit.copula, set(fit.network.studies["format"])
    margins = {
        kind: [name for name, binary in zip(copula.columns, copula.binary, strict=True) if binary == is_binary]
        for kind, is_binary in (("normal", False), ("Bernoulli", True))
    }
    release = tuple(map(int, fit.versions["crossnma-nb"].split(".")[:2]))  # a saved fit may be older
    described = "; ".join(f"{kind} for {in_prose(names, 50)}" for kind, names in margins.items() if names)
    yield "This was a multilevel network meta-regression "
    yield works.INTEGRATION
    yield ". " + sentences(
        sentences(
            "For each aggregate arm, the participant-level model was averaged over "
            f"{fit.spec.regression.points} quasi-random points with the arm's reported means and SDs.",
            f"Margins were {described}.",
            (
                "They were joined by a Gaussian copula with the correlations of the participant data."
                if "participants" in formats
                else "With no participant data, they were taken as uncorrelated."
            )
            * (len(copula.correlation) > 1),
            (
                "Each aggregate study's intercept prior was placed on its average level, not on that of a person "
                "at the mean, so that it favoured no slope."
            )
            * (fit.measure.is_ratio and release >= (0, 4)),
        )
        * ("arms" in formats),
        "Reported contrasts entered at their covariates' means." * ("contrasts" in formats),
        "A population's conditional effect is the mean of its members' effects on the link scale.",
        sentences(
            "Its absolute outcomes are averages over its covariates, and its marginal effects compare them.",
            "A study's population kept that study's baseline. Participants were represented by points with "
            "their means, covariances and approximate shape.",
        )
        * (fit.network.measure != "HR"),
        "These results use the network's mean effects, and so leave out heterogeneity"
        f"{' and the modelled bias' * fit.spec.bias.adjusts}." * ("tau" in fit.parameter_draws),
        "These results leave out the modelled bias." * (fit.spec.bias.adjusts and "tau" not in fit.parameter_draws),
    )


def _target(fit: Fit, found: Populations) -> str:
    if TARGET not in found.members:
        return ""
    source, sds = found.members[TARGET].baseline, fit.analysis.target.sds
    return sentences(
        f"The target's SDs are {in_prose((f'{rounded(sd)} for {name}' for name, sd in sds.items()), 50)}." * bool(sds),
        {"none": "", "given": f"Its average outcome under {fit.reference} is the given baseline."}.get(
            source, f"Its baseline is that of {source}, carried to its own covariates."
        ),
    )


def target_summary(fit: Fit) -> str:
    """The target's effects in a sentence or two, for the first page."""
    found = fit.populations()
    marginal = TARGET in found.having("marginal")
    effects, best = (found.effects(marginal=marginal).loc[TARGET], found.ranks(marginal=marginal).loc[TARGET].index)
    leading = [f"{with_interval(effects.loc[name])} for {name}" for name in best if name != fit.reference]
    return sentences(
        f"The {'marginal' if marginal else 'conditional'} {fit.measure.name} against {fit.reference} was "
        f"{in_prose(leading[:_MOST_NAMED])}{', the best ranked' * (len(leading) > _MOST_NAMED)}.",
        *(note for note in found.notes if "extrapolated" in note),
    )


def _table(fit: Fit, found: Populations) -> Table:
    is_risk, frame = fit.measure.absolute == "risk", found.ranks()[[]]
    columns: list[Column | Interval] = [*_ROWS]
    has_both = bool(found.having("marginal")) and fit.measure.is_ratio
    for kind in ("conditional", "marginal")[: 1 + has_both]:
        marginal = kind == "marginal"
        both = found.ranks(marginal=marginal)[["sucra"]].join(found.effects(marginal=marginal)[INTERVAL])
        frame = frame.join(both.add_prefix(f"{kind} "))
        header = f"{kind} {fit.measure.name}" if fit.measure.is_ratio else fit.measure.name
        columns += [
            Interval(capital(header), *(f"{kind} {limit}" for limit in INTERVAL)),
            Column(f"{kind} sucra", "SUCRA", percent),
        ]
    if found.having("absolute"):
        frame = frame.join(found.absolute()[INTERVAL] * (100 if is_risk else 1))
        columns.append(Interval(f"Average {fit.measure.absolute}{', %' * is_risk}"))
    caption = f"Results in each population, against {fit.reference}: medians with 95% CrI, best ranked first."
    return Table("population-effects", caption, frame.reset_index(), columns)


def _drawn(fit: Fit, found: Populations) -> tuple[Any, str]:
    """The populations of the figure, as `Fit.populations` takes them, and in words."""
    rows = len(found.members) * len(fit.treatments)
    if TARGET in found.members and rows > _MOST_DRAWN:
        return fit.analysis.target, "the target population"
    if rows > 2 * _MOST_DRAWN:
        sizes = fit.network.arms.groupby("study")["n"].sum()
        largest = list(sizes.nlargest(max(1, 2 * _MOST_DRAWN // len(fit.treatments))).index)
        return largest, f"the {counted(len(largest), 'largest population')}"
    return None, "each population"


def population_results(fit: Fit) -> Iterator[Block]:
    """For the report and the workbench."""
    found = fit.populations()
    kinds = (
        "A conditional effect is the average effect on a person in the population. A marginal effect compares the "
        "population's average outcomes, as a trial in it would, and is the one that a cost-effectiveness model needs."
        if fit.measure.is_ratio
        else "In this linear model, conditional and marginal effects are the same."
    )
    yield Paragraph(
        sentences(kinds, "They are free of the modelled bias." * fit.spec.bias.adjusts, _target(fit, found))
    )
    if found.notes:
        yield Bullets(found.notes)
    means = found.covariates()
    columns = [_ROWS[0], *map(Column, means.columns[:-1]), Column(means.columns[-1], "Baseline from")]
    yield Table("population-covariates", "Each population's mean covariates.", means, columns)
    drawn, where = _drawn(fit, found)
    yield Figure(
        "population-forest",
        f"{capital(fit.measure.name)}s against {fit.reference} in {where}.",
        fit.plot.populations(drawn, pages=True),
        f"A forest plot of each treatment's effect in {where}.",
    )
    yield _table(fit, found)

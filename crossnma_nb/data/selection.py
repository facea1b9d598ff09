"""Which studies can be analysed together: none counted twice, each with a comparison, all connected."""

import networkx as nx
import numpy as np
import pandas as pd

from crossnma_nb.data.findings import Findings
from crossnma_nb.data.labels import fold, near_misses, tidy
from crossnma_nb.data.network import Measure, natural_order
from crossnma_nb.errors import suggestion
from crossnma_nb.formatting import listed


def separate_files(arms: pd.DataFrame, findings: Findings) -> pd.Series:
    """Each arm's study, with a name that both files use for different studies made distinct."""
    is_people = arms["format"] == "participants"
    if is_people.all() or not is_people.any():
        return arms["study"]
    people, published = (_by_study(part) for part in (arms[is_people], arms[~is_people]))
    shared = people.keys() & published.keys()
    copies = {(name, name) for name in shared if _same_arms(people[name], published[name])}
    by_shape: dict[tuple, list[str]] = {}
    for name, results in people.items():
        by_shape.setdefault(tuple(arm[:2] for arm in results), []).append(name)
    for name, results in published.items():
        alike = by_shape.get(tuple(arm[:2] for arm in results), []) if len(results) > 1 else []
        copies |= {(other, name) for other in alike if _same_results(people[other], results)}
    problems = (
        f"Study {name} in the aggregate file "
        + ("is also" if name == other else f"has the same arms and results as study {other}")
        + " in the participant file, which would count it twice. Keep its participants alone with "
        f'exclude = ["{name} (aggregate)"]' + (", or rename one if they are two studies." if name == other else ".")
        for other, name in sorted(copies)
    )
    findings.add_alike(problems, len(copies), "The aggregate file")
    findings.note_each(
        "These names are in both files with different treatments, so each was taken as two studies, the "
        "aggregate one marked '(aggregate)': {}.",
        shared,
    )
    return arms["study"].mask(~is_people & arms["study"].isin(shared), arms["study"] + " (aggregate)")


def _by_study(arms: pd.DataFrame) -> dict[str, list[tuple]]:
    found: dict[str, list[tuple]] = {}
    ordered = arms.sort_values(["treatment", "n"])
    for study, *results in ordered[["study", "treatment", "n", "events", "mean", "sd"]].itertuples(index=False):
        found.setdefault(study, []).append(tuple(results))
    return found


def _same_arms(people: list[tuple], published: list[tuple]) -> bool:
    """The same treatments, or two arms of about the same sizes, as when only some arms were published."""
    sizes = {treatment: n for treatment, n, *_ in people}
    alike = {treatment for treatment, n, *_ in published if abs(sizes.get(treatment, np.inf) - n) <= 0.1 * n}
    return len(alike) > 1 or sizes.keys() == {arm[0] for arm in published}


def _same_results(people: list[tuple], published: list[tuple]) -> bool:
    """Equal counts of events, or means that agree as closely as rounded ones would."""
    return all(
        events == other[2] or abs(mean - other[3]) <= 0.01 * sd
        for (_, _, events, mean, sd), other in zip(people, published, strict=True)
    )


def informative(arms: pd.DataFrame, measure: Measure, findings: Findings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The arms to analyse, and those of the studies without events."""
    sound = ~arms["study"].isin(findings.faulty)
    single = sound & ~arms["study"].duplicated(keep=False)
    findings.note_each("Studies with a single arm compare nothing, and were left out: {}.", arms["study"][single])
    findings.note_each(
        "These single-arm studies have nearly the same name, and may be one study: {}.",
        near_misses(arms["study"][single].head(200)),
    )
    eventless = pd.Series(False, arms.index)
    extremes = {"no events": arms["events"] == 0}
    if measure == "OR":
        extremes["an event in everyone"] = arms["events"] == arms["n"]
    for what, extreme in extremes.items():
        found = sound & ~single & extreme.groupby(arms["study"]).transform("all")
        findings.note_each(
            f"Studies with {what} say nothing of the effects, and were left out: {{}}.", arms["study"][found]
        )
        eventless |= found
    return arms[~single & ~eventless], arms[eventless]


def connected(arms: pd.DataFrame, component: str | None, findings: Findings) -> pd.DataFrame:
    """The arms of a connected network: all of them, or the group that the user chose."""
    first = arms.groupby("study")["treatment"].transform("first")
    graph = nx.Graph(list(zip(first, arms["treatment"], strict=True)))
    groups = [sorted(group, key=natural_order) for group in nx.connected_components(graph)]
    groups.sort(key=lambda group: (-len(group), natural_order(group[0])))
    if component is not None and groups:
        chosen = [group for group in groups if fold(tidy(component)) in map(fold, group)]
        if not chosen:
            findings.problems.append(
                f"component: there is no treatment '{component}'. {suggestion(component, graph):.300}"
            )
            return arms
        inside = arms["treatment"].isin(chosen[0])
        findings.note_each(f"Treatments not connected to {component} were left out: {{}}.", arms["treatment"][~inside])
        findings.note_each("Their studies were left out with them: {}.", arms["study"][~inside])
        arms, groups = arms[inside], chosen
    if len(groups) > 1:
        shown = listed((f"({listed(group, 30)})" for group in groups), 20)
        findings.problems.append(
            f"The network is disconnected: no study links these {len(groups)} groups of "
            f"treatments: {shown}. Check "
            "their spelling, merge treatments with `rename`, "
            f'or keep one group with component = "{groups[0][0]}".'
        )
    elif not findings.problems and arms["treatment"].nunique() < 2:
        findings.problems.append("No study is left that compares two treatments.")
    else:
        return arms
    findings.problems[-1] += "".join(f" {note:.400}" for note in findings.notes if _explains_a_gap(note))
    return arms


def _explains_a_gap(note: str) -> bool:
    return any(words in note for words in ("left out", "excluded", "nearly the same"))


def note_oddities(arms: pd.DataFrame, findings: Findings) -> None:
    """Point out what is allowed but may be a mistake."""
    twins = arms[arms.duplicated(["study", "treatment"])]
    findings.note_each(
        "Arms of one study that share a treatment were kept as separate arms: {}.",
        twins["treatment"] + " in " + twins["study"],
    )
    results = arms[["n", "events", "mean", "se", "exposure", "diff", "se_diff"]].to_numpy(float)
    fingerprints: dict[str, list[object]] = {}
    for study, treatment, numbers in zip(arms["study"], arms["treatment"], np.nan_to_num(results), strict=True):
        fingerprints.setdefault(study, []).append((treatment, *numbers))
    alike: dict[tuple, list[str]] = {}
    for study, fingerprint in fingerprints.items():
        alike.setdefault(tuple(fingerprint), []).append(study)
    findings.note_each(
        "These studies have identical results, so check that they are not one trial entered twice: {}.",
        (" and ".join(names) for names in alike.values() if len(names) > 1),
    )

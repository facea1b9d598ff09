"""Results for each study and treatment stay within bounds, and say so."""

import pandas as pd
import pytest

import crossnma_nb as cn
from crossnma_nb.report.sections.populations import population_results
from crossnma_nb.report.sections.survival import survival_results
from tests.survival.test_survival import fitted, trial


def test_a_report_tabulates_survival_for_the_largest_studies_and_python_for_all(monkeypatch):
    fit = fitted(trial("Small", "AB", 1, 100), trial("Large", "BC", 2, 200))
    whole = fit.survival().restricted_mean()
    monkeypatch.setattr("crossnma_nb.results.survival.MOST_ESTIMATES", 3)
    found = fit.survival()
    pd.testing.assert_frame_equal(found.restricted_mean(), whole)
    assert {row["study"] for row in found.results()["at_times"]} == {"Small", "Large"}
    assert found.largest(found.horizon) == ["Large"]
    pd.testing.assert_frame_equal(found.restricted_mean(studies=["Small"]), whole.loc[["Small"]])
    assert "largest studies" in list(survival_results(fit))[1].items[-1]
    with pytest.raises(cn.InputError, match="Did you mean 'Small'"):
        found.at_times(studies=["Smal"])


def test_many_populations_are_drawn_for_the_largest(monkeypatch):
    fit = cn.example("relapse").with_options(regression={"integrate": True, "split": False}, sampling={"min_ess": 100})
    fit = fit.with_options(bias={"method": "naive"}).fit(executor=cn.InProcess(), progress=False)
    monkeypatch.setattr("crossnma_nb.report.sections.populations._MOST_DRAWN", len(fit.treatments))
    figure = next(block for block in population_results(fit) if getattr(block, "id", "") == "population-forest")
    assert figure.caption.endswith("in the 2 largest populations.")
    written = {label.get_text() for label in figure.pages[0].axes[0].texts}
    sizes = fit.network.arms.groupby("study")["n"].sum()
    assert written & set(sizes.index) == set(sizes.nlargest(2).index)

"""A target and survival times are kept by the workbench, and change its tabs without a refit."""

import crossnma_nb as cn
from crossnma_nb.widgets import markup
from crossnma_nb.widgets.exports import save_analysis
from crossnma_nb.widgets.state import WorkbenchState
from crossnma_nb.widgets.views import VIEWS, Choice


def test_a_target_and_times_need_no_refit_and_are_saved(tmp_path):
    analysis = cn.example("survival").with_options(
        regression={"covariates": ["age"], "integrate": True, "interaction": "common"}, sampling={"min_ess": 100}
    )
    state = WorkbenchState(analysis, folder=tmp_path, executor=cn.InProcess())
    state.run()
    state.wait()
    state.set("target", means={"age": 70.0})
    assert "target.sds lacks 'age'" in state.problems[0]
    state.set("target", sds={"age": 5.0})
    state.set("survival", times=("6", "18"))
    assert not state.stale
    for tab, words in {"populations": "Target population", "survival": "up to time 18"}.items():
        assert words in markup.blocks(VIEWS[tab].blocks(state.fit, Choice()), downloads=False, png=False)
    saved = cn.Analysis.from_toml(save_analysis(state))
    assert saved.target == cn.Target(means={"age": 70}, sds={"age": 5})
    assert saved.survival == cn.Survival(times=[6, 18])

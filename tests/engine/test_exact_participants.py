"""JAGS takes the many lines of an exact study as one vector."""

from dataclasses import replace

import numpy as np
import pytest

from crossnma_nb.engine import jags, stacks
from crossnma_nb.engine.planning import make_plan
from crossnma_nb.model.build import build_model
from tests.engine.networks import assert_same_posterior
from tests.model import networks

COVARIATES = {"covariates": ["age", "stage"], "interaction": "common"}
EXACT = {"likelihood": "exact"}


def exact_draws(analysis):
    """Each stack with its rows and a few draws of its coefficients, and the nodes that its likelihood is made of."""
    network, settings = analysis.prepare()
    design = build_model(network, analysis.spec, settings).design
    plan = make_plan(design, analysis.spec.sampling)
    families = {"_".join(stack.likelihood) for stack in plan.stacks}
    watched = [f"{name}_{'loss' if 'people' in name else 'eta'}" for name in families if "rows" not in name]
    program = replace(plan.program, monitors=("theta", "own", "response", *watched))
    nodes = jags.run_chain(program, plan.starts[0], seed=1, warm_up=5, draws=4, thin=1)[0]
    for stack in stacks.exact_stacks(plan.stacks):
        own, nodes["own"] = np.split(nodes["own"], [len(stack.members) * stack.size])
        yield stack, design.rows_of(stack.members), own.reshape(len(stack.members), stack.size, -1), nodes


@pytest.mark.parametrize("measure", ["OR", "RR", "IRR", "HR"])
def test_vectors_give_the_likelihood_of_the_rows(measure):
    regression = COVARIATES | {"integrate": True, "points": 32}
    data = networks.evidence(measure, "ppapca--")
    forms = set()
    for stack, rows, own, nodes in exact_draws(networks.analysis(data, regression=regression, sampling=EXACT)):
        family, form = stack.likelihood
        forms.add(form)
        if form == "people":
            loss, nodes[f"{family}_people_loss"] = np.split(nodes[f"{family}_people_loss"], [len(own)])
            assert np.ptp(loss + rows.log_likelihood(own), axis=1) == pytest.approx(0, abs=1e-8)
            assert loss.min() >= 1 and np.ptp(loss, axis=1).min() > 0.01
        elif form == "integrated":
            found = []
            for node in (f"{family}_{form}_eta", "response"):
                found.append(nodes[node][: rows.y.size])
                nodes[node] = nodes[node][rows.y.size :]
            eta = (rows.matrix @ own + rows.offset[..., None]).reshape(rows.y.size, 32, -1)
            level, raised = (rows.family.link(rows.family.inverse(eta + up).mean(axis=1)) for up in (0, 1e-6))
            assert found[0] == pytest.approx(level)
            assert found[1] == pytest.approx((raised - level) / 1e-6, abs=1e-4)
    assert forms == {"people", "integrated", "rows"}


@pytest.mark.validation
@pytest.mark.parametrize("measure", ["OR", "RR", "IRR", "HR"])
def test_exact_participants_with_exchangeable_slopes_agree_with_summarised_ones(measure):
    data, regression = networks.evidence(measure, "ppapppaa", size=50), {"covariates": ["age"], "split": False}
    exact = networks.fit(data, regression=regression, sampling=EXACT)
    assert "_people_zero" in exact.sampling.jags_code and "pooled_reply" in exact.sampling.jags_code
    summarised = networks.fit(data, regression=regression)
    assert exact.converged and summarised.converged
    assert_same_posterior(summarised, exact)

"""Small networks with known truths, and their fits."""

import numpy as np
import pandas as pd

import crossnma_nb as cn

TRUTH = {"A": 0.0, "B": -0.5, "C": -1.0, "D": -0.2}
LOOPS = ["AB"] * 4 + ["AC"] * 4 + ["BC"] * 3 + ["AD", "AD", "CD", "ABC"]


def trials(designs=LOOPS, *, tau=0.0, se=0.1, seed=1, planted=None):
    """Arm means. `planted` adds to the last arm of the studies with that label or design."""
    rng, rows = np.random.default_rng(seed), []
    for number, design in enumerate(designs, 1):
        study, level = f"S{number}", rng.normal()
        for treatment in design:
            own = se * rng.uniform(0.6, 1.6)
            mean = level + TRUTH[treatment] + rng.normal(0, np.hypot(own, tau / np.sqrt(2)))
            extra = (planted or {}).get(study, (planted or {}).get(design, 0)) * (treatment == design[-1])
            rows.append({"study": study, "treatment": treatment, "mean": mean + extra, "se": own, "n": 100})
    return pd.DataFrame(rows)


def contrasts(*rows):
    """Two-arm studies from (treatment, versus, difference, standard error), with any further columns."""
    arms = []
    for number, (treatment, versus, diff, se, *more) in enumerate(rows, 1):
        shared = {"study": f"S{number}", **(more[0] if more else {})}
        arms += [shared | {"treatment": versus}, shared | {"treatment": treatment, "diff": diff, "se_diff": se}]
    return pd.DataFrame(arms)


def fitted(arms, effects="common", *, participants=None, measure="MD", reference="A", **tables):
    data = {"aggregate": arms, "participants": participants}
    model = {"measure": measure, "better": "lower", "reference": reference, "effects": effects}
    analysis = cn.Analysis(data=data, model=model, baseline={"model": False}, **tables)
    return analysis.fit(executor=cn.InProcess())


def checked(fit, *names):
    found = fit.run_checks(names or None, executor=cn.InProcess())
    return found[names[0]] if len(names) == 1 else found


def least_squares(arms, tau=0.0, extra=None):
    """A plainly written arm-level model: the estimates, their covariance, and the residual sum of squares."""
    treatments = pd.get_dummies(arms["treatment"], dtype=float).iloc[:, 1:]
    design = pd.concat([treatments, extra, pd.get_dummies(arms["study"], dtype=float)], axis=1)
    sd = np.sqrt(arms["se"] ** 2 + tau**2 / 2)
    x, y = design.div(sd, axis=0), arms["mean"] / sd
    covariance = pd.DataFrame(np.linalg.pinv(x.T @ x), design.columns, design.columns)
    estimates = covariance @ (x.T @ y)
    return estimates, covariance, float(np.sum((y - x @ estimates) ** 2))

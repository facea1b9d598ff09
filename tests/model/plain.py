"""The models as the papers write them: a JAGS node for each row, and no code from the product.

Each arm has an error of variance 1/2, whose differences are random effects of variance 1 and correlation 1/2.
"""

import re

import numpy as np
import pandas as pd
import pyjags
from scipy.special import xlogy

PRIORS = {
    "effect": "normal(-0.2, 1)",
    "intercept": "normal(-0.5, 2)",
    "heterogeneity": "halfnormal(0.4)",
    "slope": "normal(0.02, 0.25)",
    "slope_sd": "uniform(0, 0.1)",
    "bias": "normal(0, 1)",
    "bias_sd": "uniform(0, 1)",
    "log_bias_ratio": "normal(0, 0.5)",
    "log_bias_ratio_sd": "uniform(0, 0.5)",
}
CENTRES = {"age": 45.0, "stage=late": 0.0, "stage=middle": 0.25, "baseline_risk": -0.5}
SLOPE = "dnorm(0.02, 16)"
BETAS = {"high rct": (10, 1), "low rct": (1, 10), "high nrs": (30, 1), "low nrs": (1, 30)}

CORE = """
d[1] <- 0
for (k in 2:3) { d[k] ~ dnorm(-0.2, 1) }
for (j in 1:J) {
  v[j] ~ dnorm(-0.5, 0.25)
  u[j] <- -0.5 + (v[j] + 0.5) / (1 %(implied)s)
}
for (a in 1:A) {
  e[a] ~ dnorm(0, 2)
  delta[a] <- d[t[a]] - d[t[b[a]]] + tau * inflation[s[a]] * (e[a] - e[b[a]])
  theta[a] <- delta[a] * factor[s[a]] + shift[a] %(between)s
}
for (i in 1:N) { eta[i] <- u[s[arm[i]]] + theta[arm[i]] %(within)s }
"""
BERNOULLI = "mu[i] <- 1 / (1 + exp(-eta[i]))\n y[i] ~ dbin(mu[i], size[i])"
LIKELIHOODS = {
    "OR": BERNOULLI,
    "RR": "mu[i] <- min(exp(eta[i]), 1 - 1e-9)\n y[i] ~ dbin(mu[i], size[i])\n one[i] ~ dbern(step(-eta[i]))",
    "HR": "mu[i] <- 1 - exp(-2 * exp(eta[i]))\n y[i] ~ dbin(mu[i], size[i])",
    "IRR": "mu[i] <- size[i] * exp(eta[i])\n y[i] ~ dpois(mu[i])",
    "MD": "mu[i] <- eta[i]\n precision[i] <- ifelse(person[i], exp(-2 * log_sd[s[arm[i]]]), size[i])\n"
    "y[i] ~ dnorm(mu[i], precision[i])",
}


class Plain:
    """Treatments A, B and C, from participants and arms, under `PRIORS` and `CENTRES`."""

    def __init__(self, evidence, effects="random", regression=None, bias=None):
        self.measure, self.names, self.code = evidence.measure.replace("SMD", "MD"), {}, []
        self.regression, self.bias, self.is_random = regression or {}, bias or {}, effects == "random"
        self.read(evidence)
        self.names |= {"effect[B]": ("d", 1), "effect[C]": ("d", 2)}
        self.code.append("tau ~ dnorm(0, 6.25) T(0,)" if self.is_random else "tau <- 0")
        self.names |= {"tau": ("tau", 0)} if self.is_random else {}
        self.code.append(CORE % self.covariate_terms())
        self.code.append(f"for (i in 1:N) {{ {LIKELIHOODS[self.measure]} }}")
        if self.measure == "MD":
            self.code.append("for (j in 1:J) { log_sd[j] ~ dunif(-5, 5) }")
        self.bias_terms()

    def read(self, evidence):
        people, arms = evidence.participants, evidence.arms
        people = people.assign(y=people["outcome"], size=people.get("exposure", 1.0), n=1, person=1)
        people = people.assign(**{f"stage={name}": people["stage"].eq(name) * 1.0 for name in ("late", "middle")})
        if self.measure == "MD":
            arms = arms.assign(y=arms["mean"], size=arms["n"] / arms["sd"] ** 2, person=0)
        else:
            arms = arms.assign(y=arms["events"], size=arms.get("exposure", arms["n"]), person=0)
        rows = self.rows = pd.concat([people, arms], ignore_index=True)
        if evidence.measure == "SMD":
            for _, study in rows.groupby("study"):
                variances = study.groupby("treatment")["y"].var() if study.person.any() else study["sd"] ** 2
                pooled = np.sqrt(variances.mean())  # the arms are equally large
                rows.loc[study.index, "y"] /= pooled
                rows.loc[study.index, "size"] *= pooled**2
        self.studies = rows.groupby("study").first()
        arms = rows.groupby(["study", "treatment"])["favoured"].first()
        if "baseline_risk" in self.regression.get("covariates", ()):  # an empty reference arm, as in TSD 3
            arms = arms.reindex(arms.index.union([(study, "A") for study in self.studies.index]), fill_value=0)
        study = self.studies.index.get_indexer(arms.index.get_level_values(0))
        self.data = {
            **{"J": len(self.studies), "A": len(arms), "N": len(rows), "one": np.ones(len(rows))},
            **{name: rows[name].to_numpy(float) for name in ("y", "size", "person")},
            "s": study + 1,
            "b": np.searchsorted(study, study) + 1,
            "t": ["ABC".index(name) + 1 for name in arms.index.get_level_values(1)],
            "favoured": arms.to_numpy(),
            "arm": arms.index.get_indexer(list(zip(rows["study"], rows["treatment"], strict=True))) + 1,
        }

    def slopes(self, node, kind, column, pooling, labels, first):
        """Elements `first` onwards of a vector of slopes."""
        members = {"common": f"<- {node}_mean", "independent": f"~ {SLOPE}"}
        member = members.get(pooling, f"<- {node}_mean + {node}_sd * {node}_z[k]")
        self.code.append(f"""
            {node}_mean ~ {SLOPE}
            {node}_sd ~ dunif(0, 0.1)
            for (k in {first}:{first + len(labels) - 1}) {{ {node}_z[k] ~ dnorm(0, 1)\n {node}[k] {member} }}
            {f"{node}[1] <- 0" if first == 2 else ""}""")
        if pooling != "independent":
            self.names[f"{kind}[{column}]"] = (f"{node}_mean", 0)
        if pooling == "exchangeable":
            self.names[f"{kind}_sd[{column}]"] = (f"{node}_sd", 0)
        if pooling == "exchangeable" or (pooling == "independent" and kind != "prognostic"):
            shown = [(k, label) for k, label in enumerate(labels, first - 1) if label]
            self.names |= {f"{kind}[{column}, {label}]": (node, k) for k, label in shown}

    def covariate_terms(self):
        options, rows, terms = self.regression, self.rows, {"between": "", "within": "", "implied": ""}
        within, split = options.get("interaction", "exchangeable"), options.get("split", True)
        between = options.get("between_interaction", within)
        columns = [c for name in options.get("covariates", ()) for c in CENTRES if c.split("=")[0] == name]
        for c, column in enumerate(columns):
            self.slopes(f"B{c}", "between" if split else "interaction", column, between, "BC", 2)
            mean = "u" if column == "baseline_risk" else f"m{c}"
            terms["between"] += f" + (B{c}[t[a]] - B{c}[t[b[a]]]) * ({mean}[s[a]] - ({CENTRES[column]}))"
            if column == "baseline_risk":  # without the reference, u follows from the study's own level
                arms = rows.groupby(["study", "treatment"]).size().unstack().notna()
                self.data["own"] = arms.div(arms.sum(axis=1), axis=0).mul(~arms["A"], axis=0).to_numpy()
                terms["implied"] = f"+ inprod(own[j, ], B{c})"
                continue
            means = (rows[column] * rows["n"]).groupby(rows["study"]).sum() / rows.groupby("study")["n"].sum()
            self.data[mean] = means.to_numpy()
            if rows["person"].any():
                self.data[f"x{c}"] = (rows["person"] * (rows[column] - rows["study"].map(means))).to_numpy()
                labels = self.studies.index.where(self.studies["person"] == 1, "")
                self.slopes(f"P{c}", "prognostic", column, options.get("prognostic", "independent"), labels, 1)
                if split:
                    self.slopes(f"W{c}", "within", column, within, "BC", 2)
                terms["within"] += f" + (P{c}[s[arm[i]]] + {'W' if split else 'B'}{c}[t[arm[i]]]) * x{c}[i]"
        return terms

    def bias_terms(self):
        bias, studies = self.bias, self.studies
        method, form, weight = bias.get("method"), bias.get("form", "additive"), bias.get("weight")
        adds, scales = method and form != "multiplicative", method and form != "additive"
        varies = bias.get("effect", "random" if method == "adjust2" else "common") == "random"
        betas = [BETAS.get(f"{row.rob} {row.design}", (1, 1)) for row in studies.itertuples()]
        self.data |= {"beta": betas, "group": studies["bias_group"].to_numpy() + 1}
        self.data["z"] = ((studies["year"] - studies["year"].mean()) / studies["year"].std(ddof=0)).to_numpy()
        probability = "<- ilogit(e0 + e1 * z[j])" if bias.get("covariate") else "~ dbeta(beta[j, 1], beta[j, 2])"
        self.code.append(f"""
            g[1] <- 0\n h[1] <- 0
            for (k in 2:3) {{ g[k] ~ dnorm(0, 1)\n h[k] ~ dnorm(0, 4) }}
            e0 ~ dnorm(0, 1 / 2.25)\n e1 ~ dnorm(0, 1)
            g_sd {"~ dunif(0, 1)" if varies and not weight else "<- 0"}
            h_sd {"~ dunif(0, 0.5)" if varies else "<- 0"}
            for (j in 1:J) {{
              pi[j] {probability}
              R[j] {"<- pi[j]" if method == "adjust2" and not self.is_random else "~ dbern(pi[j])"}
              h_z[j] ~ dnorm(0, 1)
              factor[j] <- {"pow(exp(h[group[j]] + h_sd * h_z[j]), R[j])" if scales else 1}
              q[j] ~ dbeta({weight / (1 - weight) if weight else 1}, 1)
              inflation[j] <- {"pow(q[j], -R[j] / 2)" if weight else 1}
            }}
            for (a in 1:A) {{
              g_z[a] ~ dnorm(0, 2)
              gamma[a] <- g[group[s[a]]] * (favoured[a] - favoured[b[a]]) + g_sd * (g_z[a] - g_z[b[a]])
              shift[a] <- {"R[s[a]] * gamma[a]" if adds else 0}
            }}""")
        for used, name, node in ((adds, "bias", "g"), (scales, "log_bias_ratio", "h")):
            if used:
                self.names |= {name: (node, 1), f"{name}_active": (node, 2)}
            if used and varies and not (weight and node == "g"):
                self.names[f"{name}_sd"] = (f"{node}_sd", 0)
        if bias.get("covariate"):
            self.names |= {"bias_log_odds": ("e0", 0), "bias_log_odds_slope": ("e1", 0)}

    def sample(self, draws):
        """Sets `draws`, by the product's names, and `biased`, `deviance` and `plugged_in`."""
        code = "model {\n" + "\n".join(self.code) + "\n}"
        words = set(re.findall(r"\w+", code))
        start = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": 7, "v": np.full(len(self.studies), -1.5)}
        data = {name: np.asarray(values, float) for name, values in self.data.items() if name in words}
        model = pyjags.Model(code, data=data, init=start, chains=1, adapt=1000, progress_bar=False)
        nodes = {node for node, _ in self.names.values()} | {"R", "mu"} | ({"precision"} & words)
        found = {name: x[..., 0] for name, x in model.sample(draws, vars=sorted(nodes), thin=2).items()}
        self.draws = {name: found[node][k] for name, (node, k) in self.names.items()}
        self.biased = dict(zip(self.studies.index, found["R"], strict=True))
        variance = 1 / found.get("precision", np.ones((1, 1)))
        self.deviance = self.deviance_at(found["mu"], variance)
        # pD is taken at the mean fitted values, and at each study's mean squared residual about them.
        rows, fitted = self.rows, found["mu"].mean(axis=1)
        squares = ((rows["y"] - fitted) ** 2).groupby(rows["study"]).transform("mean")
        variance = squares.where(rows["person"] == 1, variance[:, 0] * np.ones(len(rows))).to_numpy()
        self.plugged_in = self.deviance_at(fitted[:, None], variance[:, None])[0]
        return self

    def deviance_at(self, mu, variance):
        y, size, person = (self.data[name][:, None] for name in ("y", "size", "person"))
        if self.measure == "MD":
            return np.sum((y - mu) ** 2 / variance + person * np.log(variance), axis=0)
        if self.measure == "IRR":
            return 2 * np.sum(xlogy(y, y / mu) - y + mu, axis=0)
        return 2 * np.sum(xlogy(y, y / size / mu) + xlogy(size - y, (1 - y / size) / (1 - mu)), axis=0)

"""Structural models built by hand, so that an answer can be compared with its exact value."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import causalgp as cg
from causalgp.discovery.settings import Settings
from causalgp.scm.equation import Coefficients, Equation, Link
from causalgp.scm.model import SCM
from causalgp.scm.terms import Gaussian, Structure, Term
from causalgp.tables.panel import to_panel


@dataclass
class Constant:
    """A linear mechanism whose coefficients are independent normals. The last is the level."""

    terms: tuple
    mean: np.ndarray
    sd: np.ndarray
    periods = ()

    def evaluate(self, steps, causes):
        features = np.column_stack([causes, np.ones(len(steps))])
        return Gaussian(features @ self.mean, features * self.sd)

    def slope(self, term, steps):
        features = np.eye(len(self.mean))[[self.terms.index(term)] * len(steps)]
        return Gaussian(features @ self.mean, features * self.sd)

    def coefficients(self, rng, count):
        draws = (
            self.mean
            + self.sd * (rng.standard_normal((count, len(self.sd))) if rng else np.zeros((count, 1)))
        ).T
        return Coefficients(
            lambda s: np.tile(draws[:-1], (len(s), 1, 1)), lambda s: np.tile(draws[-1], (len(s), 1))
        )

    def bend(self, term, steps):
        return Gaussian(np.zeros(len(steps)), np.zeros((len(steps), 0)))

    def partners(self, term):
        return ()

    def jumps(self, term):
        return ()

    ramps = jumps

    def timescale(self, term):
        return np.inf


def built(weights, rows=600, *, hidden=(), shocks=None, doubtful=None, grounds=None, guessed=(), **fields):
    """A simulated record, and the model that made it, with all scales at (0, 1) and noise of variance 1.

    `weights` maps (cause, effect, lag) to a coefficient, and `doubtful` gives unlisted terms a mean of 0 and
    a standard deviation. `fields` give `level`, `likelihood`, `dispersion` or `sensor` by series.
    """
    rng, doubtful = np.random.default_rng(0), doubtful or {}
    names = sorted({name for edge in [*weights, *doubtful] for name in edge[:2]})
    given = {name: {key: values[name] for key, values in fields.items() if name in values} for name in names}
    levels = {name: each.pop("level", 0.0) for name, each in given.items()}
    true, residual = ({name: np.zeros(rows) for name in names} for _ in range(2))
    unseen = rng.normal(size=(len(hidden), rows))
    for t in range(rows):
        unseen[:, t] += [cause.persistence * h[t - 1] * (t > 0) for cause, h in zip(hidden, unseen)]
        for name in names:
            mean = levels[name] + sum(w * true[c][t - lag] for (c, e, lag), w in weights.items() if e == name)
            mean += sum(np.dot(c.loadings.get(name, (0, 0)), h[[t, t - 1]]) for c, h in zip(hidden, unseen))
            if (kind := given[name].get("likelihood")) == "bernoulli":
                true[name][t] = rng.random() < (mean := expit(mean))
            elif kind == "poisson":
                shape = 1 / given[name].get("dispersion", 1e-9)
                true[name][t] = rng.poisson((mean := np.exp(mean)) * rng.gamma(shape, 1 / shape))
            else:
                true[name][t] = mean + rng.normal() + (shocks or {}).get((name, t), 0)
            residual[name][t] = true[name][t] - mean
    data = pd.DataFrame(
        {n: true[n] + np.sqrt(given[n].get("sensor", 0)) * rng.normal(size=rows) for n in names}
    )

    def equation(name):
        edges = [edge for edge in [*weights, *doubtful] if edge[1] == name]
        mean = np.array([*(weights.get(edge, 0.0) for edge in edges), levels[name]])
        sd = np.array([*(doubtful.get(edge, 1e-6) for edge in edges), 1e-6])
        lags = {
            cause: tuple(sorted(k for c, e, k in weights if (c, e) == (cause, name))) for cause, *_ in edges
        }
        links = {
            cause: Link(1.0 if own else 0.2, 0.0, bool(own), own, (grounds or {}).get((cause, name), ""))
            for cause, own in lags.items()
        }
        noise = residual[name]
        if "likelihood" not in given[name] and not shocks:
            noise = (noise - noise.mean()) / noise.std()
        mechanism = Constant(tuple(Term(cause, lag) for cause, _, lag in edges), mean, sd)
        return Equation(mechanism, {}, noise, np.ones(rows), np.inf, 1.0, links, **given[name])

    directions = {(c, e): "undecided" if (c, e) in guessed else "given" for c, e, lag in weights if not lag}
    scales, equations = dict.fromkeys(names, (0.0, 1.0)), {name: equation(name) for name in names}
    model = SCM(to_panel(data), scales, equations, Structure(tuple(names), directions), tuple(hidden))
    checks = pd.DataFrame(
        0.5, names, ["rows", "hsic_p", "autocorrelation", "autocorrelation_p", "nonlinearity_p"]
    )
    return cg.Discovery(model, Settings(), checks.rename_axis("variable"))


@pytest.fixture(scope="session")
def build():
    return built

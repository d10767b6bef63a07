"""The model as a linear one: the average slope of each series on each term, in standard units."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from causalgp.scm.draws import stream
from causalgp.scm.likelihoods import fitted_means
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term, in_force

_PROBES = 32  # steps at which a strength is read, for its average


def average_slope(model: SCM, term: Term, effect: str, steps: np.ndarray) -> np.ndarray:
    """The posterior mean at each step."""
    slope = model.equations[effect].mechanism.slope(term, steps).mean * link_slope(model, term, effect)
    return slope * in_force(model.structure.windows, term, effect, steps)


def slope_draws(model: SCM, effect: str, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """Joint draws of all terms. The result takes steps, and gives (steps, terms, draws)."""
    equation, rng = model.equations[effect], stream(model, model.seed, effect, 1)
    mechanism = equation.mechanism
    factors = np.array([link_slope(model, term, effect) for term in mechanism.terms])
    if equation.bends:
        width = mechanism.slope(mechanism.terms[0], model.steps[:1]).cov_factor.shape[1]
        normals = rng.standard_normal((width, count))

        def slopes(steps: np.ndarray) -> np.ndarray:
            each = (mechanism.slope(term, steps) for term in mechanism.terms)
            return np.stack([slope.mean[:, None] + slope.cov_factor @ normals for slope in each], axis=1)

    draws = slopes if equation.bends else mechanism.coefficients(rng, count).slopes
    if equation.likelihood == "gaussian" and not model.structure.windows:
        return draws
    return lambda steps: draws(steps) * (factors * model.acting(effect, steps))[..., None]


def hidden_loadings(model: SCM) -> np.ndarray:
    """(lags 0 and 1, series, hidden causes)."""
    each = [[cause.loadings.get(name, (0, 0)) for cause in model.hidden] for name in model.names]
    factors = np.array([[link_slope(model, None, name)] for name in model.names])
    return np.reshape(each, (len(factors), len(model.hidden), 2)).transpose(2, 0, 1) * factors


def link_slope(model: SCM, term: Term | None, effect: str) -> float:
    """What turns a term's coefficient of log odds or log rate into the series' average change.

    A two-valued cause can't move a little, so its slope is that of the chord between its states.
    """
    equation, unit = model.equations[effect], model.scales[effect][1]
    if equation.likelihood == "gaussian":
        return 1.0
    means, (low, high) = fitted_means(model, effect), model.ranges[effect]
    binary = equation.likelihood == "bernoulli"
    output = (
        logit(((means - low) / (high - low)).clip(1e-9, 1 - 1e-9)) if binary else np.log(means.clip(1e-12))
    )
    span, where = 1e-4, np.zeros(1)
    if term and model.two_valued(term.cause) and term in equation.listed:
        off, on = model.ranges[term.cause]
        probes = np.linspace(0, model.steps[-1], _PROBES).astype(int)
        span = (
            equation.mechanism.slope(term, probes).mean.mean() * (on - off) / model.scales[term.cause][1]
            or span
        )
        cause = model.panel.lagged(model.names.index(term.cause), term.lag)[~np.isnan(equation.residual)]
        where = np.nan_to_num((cause - off) / (on - off))
    ends = output + span * np.array([-where, 1 - where])
    first, second = (high - low) * expit(ends) if binary else np.exp(ends)
    return float((second - first).mean() / span / unit)

"""The curves of one equation, with their bands: over time, and against one cause."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causalgp.analysis.bands import BAND, check_level
from causalgp.gp.blocks.locality import typical
from causalgp.scm.likelihoods import expectation
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term
from causalgp.stats.intervals import Z95

POINTS = 101
FEW_LEVELS = 20  # a cause with no more values than this is shown at just those


def coefficient(model: SCM, cause: str, effect: str, lag: int, level: float) -> pd.DataFrame:
    term, effect = model.term(cause, lag), model.name(effect, "the effect")
    z = ndtri((1 + check_level(level)) / 2)
    if term in model.equations[effect].mechanism.terms:
        knots = model.knots(effect)
        curve = model.strength(term, effect, knots)
        return _band(model, *(np.interp(model.steps, knots, values) for values in (curve.mean, z * curve.sd)))
    band = pd.DataFrame(0.0, model.panel.timeline.index, ["mean", "lower", "upper"])
    if belief := model.equations[effect].beliefs.get(term):
        ratio, reach = model.ratio(term.cause, effect), z * belief.error
        band["lower"] = ratio * min(0, belief.estimate - reach)
        band["upper"] = ratio * max(0, belief.estimate + reach)
    return band


def confounder(model: SCM, name: str, centred: bool) -> pd.DataFrame:
    name = model.name(name, "confounder")
    cycles = model.equations[name].mechanism.periods
    knots = model.steps if cycles else model.knots(name)
    terms = model.equations[name].mechanism.terms
    causes = np.array([model.scales[term.cause][0] if centred else 0.0 for term in terms])
    parts = [model.expected(name, part, causes) for part in np.array_split(knots, 1 + len(knots) // 4096)]
    mean, sd = np.hstack([(part.mean, part.sd) for part in parts])
    return _band(model, np.interp(model.steps, knots, mean), np.interp(model.steps, knots, Z95 * sd))


def _band(model: SCM, mean: np.ndarray, reach: np.ndarray) -> pd.DataFrame:
    columns = {"mean": mean, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame(columns, model.panel.timeline.index)


def response(model: SCM, cause: str, effect: str, lag: int, at: object = None) -> pd.DataFrame:
    """The effect's expected value against the cause's at one time (by default the last), with its 95% band.

    The other causes are held at values typical of that time. For a term that was tried and left out,
    the curve is flat and the band holds the slopes that the data allow.
    """
    term, effect, step = model.term(cause, lag), model.name(effect, "the effect"), model.step_at(at)
    equation, grid = model.equations[effect], _grid(_values(model, term))
    causes = np.empty((len(grid), len(equation.mechanism.terms)))
    for column, each in zip(causes.T, equation.mechanism.terms):
        column[:] = grid if each == term else typical(model.steps, _values(model, each), step)
    curve = model.expected(effect, np.full(len(grid), step), causes)
    below = above = Z95 * curve.sd
    if term not in equation.mechanism.terms and (belief := equation.beliefs.get(term)):
        away = (grid - typical(model.steps, _values(model, term), step)) * model.ratio(term.cause, effect)
        shift, reach = belief.estimate * away, Z95 * belief.error * np.abs(away)
        below, above = np.hypot(below, (reach - shift).clip(0)), np.hypot(above, (reach + shift).clip(0))
    values = np.column_stack([curve.mean, curve.mean - below, curve.mean + above])
    if equation.likelihood != "gaussian":
        values = model.scales[effect][0] + model.scales[effect][1] * expectation(model, effect, values)
    return pd.DataFrame(values, pd.Index(grid, name=term.cause), BAND)


def _values(model: SCM, term: Term) -> np.ndarray:
    return model.panel.values[:, model.names.index(term.cause)]


def _grid(values: np.ndarray) -> np.ndarray:
    """Even steps over the measured values, without the most extreme."""
    values = values[~np.isnan(values)]
    levels, (low, high) = np.unique(values), np.quantile(values, [0.005, 0.995])
    if len(levels) <= FEW_LEVELS:
        return levels
    return np.linspace(low, high, POINTS) if high > low else np.linspace(levels[0], levels[-1], POINTS)

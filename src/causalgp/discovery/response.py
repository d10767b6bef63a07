"""Response curves: what an equation makes of each value of one cause."""

import numpy as np
import pandas as pd

from causalgp.discovery.model import Z95, Model
from causalgp.discovery.terms import Term
from causalgp.gp.locality import typical

POINTS = 101
FEW_LEVELS = 20  # a cause with no more values than this is shown at just those


def response(model: Model, cause: str, effect: str, lag: int, at: object = None) -> pd.DataFrame:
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
    columns = {"mean": curve.mean, "lower": curve.mean - below, "upper": curve.mean + above}
    return pd.DataFrame(columns, pd.Index(grid, name=term.cause))


def _values(model: Model, term: Term) -> np.ndarray:
    return model.panel.values[:, model.names.index(term.cause)]


def _grid(values: np.ndarray) -> np.ndarray:
    """Even steps over the measured values, without the most extreme."""
    values = values[~np.isnan(values)]
    levels, (low, high) = np.unique(values), np.quantile(values, [0.005, 0.995])
    if len(levels) <= FEW_LEVELS:
        return levels
    return np.linspace(low, high, POINTS) if high > low else np.linspace(levels[0], levels[-1], POINTS)

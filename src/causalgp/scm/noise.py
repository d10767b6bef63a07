"""What an equation's posterior leaves to chance: its noise, and jumps that are still to come."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from causalgp.scm.equation import Equation, Mechanism
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term


def spread_evenly(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Uniform draws, one in each equal stratum along the last axis, which steadies means and quantiles."""
    return (shuffled(rng, *shape) + rng.random(shape)) / shape[-1]


def shuffled(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """The whole numbers below the length of the last axis, in a new order along each row."""
    return rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1)


def normal_between(low: np.ndarray, width: float) -> np.ndarray:
    """`Shocks.between` for the standard normal."""
    if not width:
        return ndtri(low.clip(1e-12))
    first, last = np.exp(-(ndtri(np.array([low, low + width]).clip(0, 1)) ** 2) / 2)
    return (first - last) / (width * np.sqrt(2 * np.pi))


class Shocks:
    """An equation's noise after a given row: its own residuals, at a level that reverts to the usual."""

    def __init__(self, equation: Equation, row: int, rng: np.random.Generator, count: int) -> None:
        used = np.flatnonzero(~np.isnan(equation.residual))
        shocks, levels = equation.shocks[used], np.log(equation.scale[used])
        self._sorted = np.sort(shocks) * equation.inflation
        self._totals = np.linspace(0, 1, len(used) + 1), np.append(0, np.cumsum(self._sorted)) / len(used)
        latest = max(int(np.searchsorted(used, row, side="right")) - 1, 0)
        # A row's level was estimated without the row itself, whose size is the latest news.
        news = (abs(shocks[latest]) / np.abs(shocks).mean() - 1) / (equation.memory + 1)
        self._usual, self._persistence = levels.mean(), _persistence(levels, equation.memory)
        self._excess = levels[latest] + np.log1p(news) - self._usual
        self._age = row - used[latest]
        self._wander = rng.choice(levels, count) - self._usual
        self._error = np.sqrt(len(used) / rng.chisquare(len(used), count))

    def level(self, ahead: np.ndarray) -> np.ndarray:
        """(steps, draws): the noise level so many steps after the row."""
        kept = np.exp(-(ahead[:, None] + self._age).clip(0) / self._persistence)
        return self._error * np.exp(self._usual + kept * self._excess + np.sqrt(1 - kept**2) * self._wander)

    def variance(self, ahead: int) -> float:
        return float(self._sorted.var() * (self.level(np.array([ahead])) ** 2).mean())

    def between(self, low: np.ndarray, width: float) -> np.ndarray:
        """The mean shock between the quantiles `low` and `low + width`; without width, that quantile."""
        if not width:
            size = len(self._sorted)
            return self._sorted[np.minimum(low * size, size - 1).astype(int)]
        first, last = np.interp([low, low + width], *self._totals)
        return (last - first) / width


def _persistence(levels: np.ndarray, memory: float) -> float:
    """The rows after which the level has forgotten itself: the memory, doubled while it has not."""
    centred = levels - levels.mean()
    while memory < len(levels) / 2:
        lag = int(memory)
        if centred[lag:] @ centred[:-lag] <= centred @ centred / np.e:
            break
        memory *= 2
    return memory


@dataclass(frozen=True)
class FutureJump:
    """A term that has jumped may jump again: in each draw, at a random step, to one of its past levels."""

    column: int | None  # among the mechanism's terms; None for the confounder term
    steps: np.ndarray
    sizes: np.ndarray

    def at(self, steps: np.ndarray) -> np.ndarray:
        """(steps, draws): what it has added to the term's strength."""
        return (steps[:, None] >= self.steps) * self.sizes


def future_jumps(model: SCM, name: str, rng: np.random.Generator, count: int) -> list[FutureJump]:
    """The lags of one link jump together."""
    chances: dict[str | None, np.ndarray] = {}
    mechanism, span, found = model.equations[name].mechanism, int(model.steps[-1]) + 1, []
    shown = {term.cause for term in model.equations[name].listed}
    for column, term in (*enumerate(mechanism.terms), (None, None)):
        if term and term.cause not in shown:
            continue
        if len(jumps := np.array(mechanism.jumps(term), dtype=int)):
            sizes = _curve(mechanism, term, jumps) - _curve(mechanism, term, jumps - 1)
            levels = np.append(-np.cumsum(sizes[::-1])[::-1], 0)  # against the latest
            # About half of the draws pick a level like the present one, hence twice the past rate.
            when, which = chances.setdefault(term.cause if term else None, spread_evenly(rng, 2, count))
            waits = -np.log1p(-when) * span / (2 * len(jumps))
            picks = np.searchsorted(jumps, which * span, side="right")
            found.append(FutureJump(column, span - 1 + np.ceil(waits), levels[picks]))
    return found


def _curve(mechanism: Mechanism, term: Term | None, steps: np.ndarray) -> np.ndarray:
    if term:
        return mechanism.slope(term, steps).mean
    return mechanism.evaluate(steps, np.zeros((len(steps), len(mechanism.terms)))).mean

"""Links: how late and how much one series acts on another, with the other causes held fixed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from causalgp.analysis.bands import BAND, interval
from causalgp.analysis.edges import SETTLED, direction_of
from causalgp.scm.equation import Link
from causalgp.scm.linearised import hidden_loadings, link_slope, slope_draws
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term

DRAWS = 1000
SETTLING = 0.1  # a response has settled once it stays within this share of its gain
_LONGEST = 200  # steps for which a response is followed
_PROBES = 64  # rows at which the strengths are read, for their average
_COLUMNS = {"cause": str, "effect": str, "probability": float, "settled": bool, "direction": str}
_COLUMNS |= {"varying": bool, "delay": int, "gain": float, "lower": float, "upper": float}
_COLUMNS |= {"measure": str, "nonlinear": bool}


@dataclass(frozen=True, eq=False)
class LinkEffect:
    """What a lasting rise of 1 in the cause does to the effect, with the strengths averaged over the record.

    Every figure is a row of the posterior's median and its 95% interval, in the link's `measure`.

    Attributes:
        gain: Where the effect ends up: the sum of the link's coefficients over 1 less that of the effect's
            own lags. It is infinite in the draws in which the effect never levels off.
        path: The effect at each step.
        course: "settles", "fades" (most of an early peak is lost again) or "grows" (no end is known).
        horizon: The step by which it has settled, that of the peak, or an early one.
        size: The effect then, in standard deviations of both series.
    """

    model: SCM
    cause: str
    effect: str
    gain: np.ndarray
    path: np.ndarray
    course: str
    horizon: int
    size: float
    _at_horizon: Callable[[np.ndarray], np.ndarray]

    @property
    def link(self) -> Link:
        return self.model.equations[self.effect].links[self.cause]

    @property
    def terms(self) -> list[Term]:
        return [Term(self.cause, lag) for lag in self.link.lags]

    @cached_property
    def direction(self) -> str:
        """The grounds of its least settled lag."""
        return min(
            (direction_of(self.model, term, self.effect) for term in self.terms), key=SETTLED.__contains__
        )

    @property
    def settled(self) -> bool:
        return self.direction in SETTLED

    @property
    def varying(self) -> bool:
        return self.link.varying > 0.5 or (self.cause, self.effect) in self.model.structure.windows

    @property
    def nonlinear(self) -> bool:
        return any(map(self.model.equations[self.effect].mechanism.partners, self.terms))

    @property
    def measure(self) -> str:
        return MEASURES[self.model.equations[self.effect].likelihood]

    @property
    def none(self) -> float:
        """The figure that means no effect."""
        return float(self.measure == "rate ratio")

    @property
    def headline(self) -> np.ndarray:
        """The one figure that tells its size."""
        return self.gain if self.course == "settles" else self.path[self.horizon]

    def at(self, steps: np.ndarray) -> np.ndarray:
        """`headline` with the link's strengths of each step. The effect's own dynamics stay the average."""
        return self._at_horizon(steps)

    @cached_property
    def history(self) -> pd.DataFrame:
        """`at` through the record, by time."""
        rows = np.unique(np.searchsorted(self.model.steps, self.model.knots(self.effect, 240)))
        return pd.DataFrame(self.at(self.model.steps[rows]), self.model.panel.timeline.index[rows], BAND)


MEASURES = {"gaussian": "change", "bernoulli": "probability", "poisson": "rate ratio"}


def link_effects(model: SCM) -> list[LinkEffect]:
    """Of every listed link between different series."""
    return [each for effect in model.names for each in _into(model, effect)]


def _into(model: SCM, effect: str) -> Iterator[LinkEffect]:
    links, (columns, lags) = model.equations[effect].links, model.places(effect)
    causes = [name for name in model.names if name != effect and name in links and links[name].listed]
    if not causes:
        return
    # The golden ratio's multiples keep in step with no swing.
    rows = np.sort(np.arange(4 * _PROBES) * 0.6180339887 % 1 * len(model.steps)).astype(int)
    draws = slope_draws(model, effect, DRAWS)
    slopes = np.mean([draws(part).mean(axis=0) for part in np.split(model.steps[rows], 4)], axis=0)
    own = columns == model.names.index(effect)
    length = max(min(_LONGEST, len(model.steps) // 4), lags.max() + 12)
    held = np.zeros((length + lags.max(), DRAWS))  # its answer to an input of 1; zeros stand before step 0
    for step in range(length):
        held[step] = (1 + (slopes[own] * held[step - lags[own]]).sum(axis=0)).clip(-1e30, 1e30)
    damping = 1 - slopes[own].sum(axis=0)
    final = np.where(damping > 0, 1 / damping.clip(1e-30), 1e60)
    for cause in causes:
        yield _effect(model, cause, effect, draws, slopes, held, final)


def _effect(
    model: SCM,
    cause: str,
    effect: str,
    draws: Callable[[np.ndarray], np.ndarray],
    slopes: np.ndarray,
    held: np.ndarray,
    final: np.ndarray,
) -> LinkEffect:
    columns, lags = model.places(effect)
    mine, length, delay = (
        columns == model.names.index(cause),
        len(held) - lags.max(),
        _delay(model, cause, effect),
    )
    path = _band(np.einsum("jd,hjd->hd", slopes[mine], held[np.arange(length)[:, None] - lags[mine]]))
    gain = _band(slopes[mine].sum(axis=0) * final)
    gain[np.abs(gain) > 1e30] *= np.inf
    # Far out, a slow response is mostly doubt, so a peak is sought where it is clearest.
    middle, clear = path[:, 0], (path[:, 1] * path[:, 2] > 0) & (np.arange(length) >= delay)
    peak = int(np.argmax(np.abs(middle) * clear)) if clear.any() else delay
    far = np.flatnonzero(np.abs(middle - gain[0]) > SETTLING * abs(gain[0]))
    settled = max(int(far.max(initial=-1)) + 1, delay)
    if middle[-1] * np.sign(middle[peak]) < abs(middle[peak]) / 2:
        course, horizon = "fades", peak
    elif np.isfinite(gain).all() and settled < length:
        course, horizon = "settles", settled
    else:
        course, horizon = "grows", min(delay + 10, peak if clear.any() else length)
    weights = final[None] if course == "settles" else held[horizon - lags[mine]]

    def told(standard: np.ndarray) -> np.ndarray:
        change = standard * model.scales[effect][1] / model.scales[cause][1]
        match model.equations[effect].likelihood:
            case "bernoulli":
                return change / np.ptp(model.ranges[effect])
            case "poisson":
                return np.exp((change / usual_rate).clip(max=700))
        return change

    def at_horizon(steps: np.ndarray) -> np.ndarray:
        parts = np.array_split(steps, 1 + len(steps) // _PROBES)
        return told(np.vstack([_band((draws(part)[:, mine] * weights).sum(axis=1)) for part in parts]))

    usual_rate = _rate_per_log(model, cause, effect)
    size = abs(gain[0] if course == "settles" else middle[horizon])
    return LinkEffect(model, cause, effect, told(gain), told(path), course, horizon, size, at_horizon)


def _delay(model: SCM, cause: str, effect: str) -> int:
    return model.equations[effect].links[cause].lags[0]


def _rate_per_log(model: SCM, cause: str, effect: str) -> float:
    """The change in a count that the link's linear form gives to a change of 1 in the log rate."""
    return model.scales[effect][1] * link_slope(model, Term(cause, _delay(model, cause, effect)), effect)


def _band(draws: np.ndarray) -> np.ndarray:
    ranked = np.sort(draws, axis=-1)
    return np.concatenate([ranked[..., DRAWS // 2, None], interval(ranked, 0.95)], axis=-1)


def link_table(effects: list[LinkEffect]) -> pd.DataFrame:
    def row(each: LinkEffect) -> tuple[object, ...]:
        belief = each.link.probability, each.settled, each.direction, each.varying
        return each.cause, each.effect, *belief, each.link.lags[0], *each.gain, each.measure, each.nonlinear

    return pd.DataFrame(map(row, effects), columns=list(_COLUMNS)).astype(_COLUMNS)


def hidden_table(model: SCM) -> pd.DataFrame:
    """For each series that a quick hidden cause reaches: how late, which way, and its share of the noise."""
    (now, before), rows = hidden_loadings(model), []
    memories = np.array([cause.persistence for cause in model.hidden])
    variances = (now**2 + before**2 + 2 * memories * now * before) / (1 - memories**2).clip(1e-6)
    for j, (label, cause) in enumerate(zip(model.hidden_names, model.hidden)):
        for i, name in enumerate(model.names):
            if any(loadings := cause.loadings.get(name, ())):
                total = variances[i].sum() + np.mean(model.noise_sd(name, model.steps) ** 2)
                delay = int(np.argmax(np.abs(loadings)))
                rows.append((label, name, variances[i, j] / total, delay, np.sign(loadings[delay])))
    columns = {"hidden": str, "series": str, "share": float, "delay": int, "sign": int}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)

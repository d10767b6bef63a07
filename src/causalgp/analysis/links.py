"""Links: how late and how much one series acts on another, with the other causes held fixed."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from causalgp.analysis.bands import ends
from causalgp.analysis.edges import SETTLED, acts, direction_of
from causalgp.scm.draws import term_count
from causalgp.scm.equation import Link
from causalgp.scm.linearised import hidden_loadings, link_slope, slope_draws
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term
from causalgp.scm.unoriented import as_drawn

SETTLING = 0.1  # a response has settled once it stays within this share of its gain
MEASURES = {"gaussian": "change", "bernoulli": "probability", "poisson": "rate ratio"}
_LONGEST = 200  # steps for which a response is followed
_BRIEF = 0.01  # the share of the record, at either extreme, that doesn't count for a link's range
_KNOTS = 120  # rows at which the strengths are read
_WORK = 2e7  # drawn coefficients, beyond which there are fewer draws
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
        span: The least and greatest of `history`, but for brief extremes.
        size: The greater of those, in standard deviations of both series.
        rows: Rows spread through the record.
        history: `headline` with the link's strengths on each of them, and the effect's average dynamics.
        contrast: The place among `rows` at which that is least like the last, and the paths at both.
    """

    model: SCM
    cause: str
    effect: str
    gain: np.ndarray
    path: np.ndarray
    course: str
    horizon: int
    span: np.ndarray
    size: float
    rows: np.ndarray
    history: np.ndarray
    contrast: tuple[int, np.ndarray, np.ndarray]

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
    def probability(self) -> float:
        """That the cause acts on the effect. One settled lag is enough for that."""
        model, effect = self.model, self.effect
        chances = (as_drawn(model, term, effect, direction_of(model, term, effect)) for term in self.terms)
        return self.link.probability * max(chances)

    @property
    def settled(self) -> bool:
        return self.direction in SETTLED

    @property
    def varying(self) -> bool:
        return self.link.varying > 0.5 or (self.cause, self.effect) in self.model.structure.windows

    @property
    def drifts(self) -> bool:
        """Whether it varies by enough to tell: more than half the width of its usual interval."""
        width = np.median(self.history[:, 2] - self.history[:, 1])
        return self.varying and bool(self.nonlinear or np.ptp(self.span) > width / 2)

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

    @property
    def delay(self) -> int:
        return self.link.lags[0]

    @cached_property
    def acts(self) -> np.ndarray:
        """On which of `rows` it shows: all if it is constant, or else those where its band is clear."""
        shows = (self.history[:, 1:] - self.none).prod(axis=1) > 0
        for term in self.terms if self.nonlinear else ():
            shows |= acts(self.model, term, self.effect, self.model.steps[self.rows])
        return shows | (not self.drifts)


def link_effects(model: SCM) -> list[LinkEffect]:
    """Of every listed link between different series."""
    found: list[LinkEffect] = []
    count = int(np.clip(_WORK / (_KNOTS * term_count(model)), 300, 1000))
    for effect, equation in model.equations.items():
        if causes := {term.cause for term in equation.listed} - {effect}:
            found += map(_Dynamics(model, effect, count).of, sorted(causes, key=model.names.index))
    return found


class _Dynamics:
    """Draws of one equation's strengths through the record, and of how its own lags pass an input on."""

    def __init__(self, model: SCM, effect: str, count: int) -> None:
        self.model, self.effect, (self.columns, self.lags) = model, effect, model.places(effect)
        self.rows = np.unique(np.searchsorted(model.steps, model.knots(effect, _KNOTS)))
        self.slopes = slope_draws(model, effect, count)(model.steps[self.rows])
        self.average = np.average(self.slopes, axis=0, weights=np.gradient(self.rows))
        own = self.columns == model.names.index(effect)
        self.length = max(min(_LONGEST, len(model.steps) // 4), self.lags.max() + 12)
        # The answer to a lasting input of 1. The zeros at its end stand for the steps before the first.
        self.held = np.zeros((self.length + self.lags.max(), count))
        for step in range(self.length):
            fed_back = (self.average[own] * self.held[step - self.lags[own]]).sum(axis=0)
            self.held[step] = (1 + fed_back).clip(-1e25, 1e25)
        damping = 1 - self.average[own].sum(axis=0)
        self.final = np.where(damping > 0, 1 / damping.clip(1e-25), 1e60)

    def of(self, cause: str) -> LinkEffect:
        mine = self.columns == self.model.names.index(cause)
        delay, lags = self.model.equations[self.effect].links[cause].lags[0], self.lags[mine]
        answers = self.held[np.arange(self.length)[:, None] - lags]

        def path(slopes: np.ndarray) -> np.ndarray:
            return _band(np.einsum("jd,hjd->hd", slopes[mine], answers))

        # A strength that changes sign averages to nothing, so its course is judged where it is greatest.
        strongest = self._extremes(np.abs(self.slopes[:, mine].mean(axis=2)).sum(axis=1))[1]
        varies = self.model.equations[self.effect].links[cause].varying > 0.5
        typical = self.slopes[strongest] if varies else self.average
        course, horizon = _course(path(typical), self._gain(typical[mine]), delay)
        weights = self.final if course == "settles" else answers[horizon]
        history = _band((self.slopes[:, mine] * weights).sum(axis=1))
        extremes, told = self._extremes(history[:, 0]), partial(self._told, Term(cause, delay))
        span = history[extremes, 0]
        other = int(extremes[np.abs(span - history[-1, 0]).argmax()])
        span[np.abs(span) < 0.03 * np.abs(span).max()] = 0  # "0 to 0.06" reads better than "0.0005 to 0.06"
        return LinkEffect(
            self.model,
            cause,
            self.effect,
            told(self._gain(self.average[mine])),
            told(path(self.average)),
            course,
            horizon,
            told(span),
            float(np.abs(span).max()),
            self.rows,
            told(history),
            (other, told(path(self.slopes[other])), told(path(self.slopes[-1]))),
        )

    def _extremes(self, values: np.ndarray) -> np.ndarray:
        """The places of the least and the greatest."""
        ranked = np.argsort(values)
        shares = np.cumsum(np.gradient(self.rows)[ranked])
        return ranked[np.searchsorted(shares, shares[-1] * np.array([_BRIEF, 1 - _BRIEF]))]

    def _gain(self, slopes: np.ndarray) -> np.ndarray:
        gain = _band(slopes.sum(axis=0) * self.final)
        return np.where(np.abs(gain) > 1e30, np.copysign(np.inf, gain), gain)

    def _told(self, term: Term, standard: np.ndarray) -> np.ndarray:
        """From standard units to the link's measure."""
        model, effect = self.model, self.effect
        per_unit = standard / model.scales[term.cause][1]
        match model.equations[effect].likelihood:
            case "bernoulli":
                return per_unit * model.scales[effect][1] / np.ptp(model.ranges[effect])
            case "poisson":
                return np.exp((per_unit / link_slope(model, term, effect)).clip(max=700))
        return per_unit * model.scales[effect][1]


def _course(path: np.ndarray, gain: np.ndarray, delay: int) -> tuple[str, int]:
    middle, clear = path[:, 0], (path[:, 1] * path[:, 2] > 0) & (np.arange(len(path)) >= delay)
    peak = int(np.argmax(np.abs(middle) * clear)) if clear.any() else delay  # far out it is mostly doubt
    if middle[-1] * np.sign(middle[peak]) < abs(middle[peak]) / 2:
        return "fades", peak
    if np.isfinite(gain).all():
        far = np.flatnonzero(np.abs(middle - gain[0]) > SETTLING * abs(gain[0]))
        if (settled := max(int(far.max(initial=-1)) + 1, delay)) < len(path):
            return "settles", settled
    return "grows", min(delay + 10, peak if clear.any() else len(path))


def _band(draws: np.ndarray) -> np.ndarray:
    ranked = np.sort(draws, axis=-1)
    return np.concatenate([ranked[..., ranked.shape[-1] // 2, None], ends(ranked, 0.95)], axis=-1)


def link_table(effects: list[LinkEffect]) -> pd.DataFrame:
    def row(each: LinkEffect) -> tuple[object, ...]:
        belief = each.probability, each.settled, each.direction, each.varying
        return each.cause, each.effect, *belief, each.delay, *each.gain, each.measure, each.nonlinear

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

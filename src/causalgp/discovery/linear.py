"""The linear time-dependent model: eq. 2 of Huang, Zhang and Schölkopf (2015)."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.terms import Fit, on_rows
from causalgp.gp.assessment import SLOW, Column
from causalgp.gp.basis import Interval, Layout
from causalgp.gp.evidence import SCALES
from causalgp.gp.refinement import Curves, Refined, Refinement, finish_together
from causalgp.gp.varying import Regression, Target, regress
from causalgp.scm.equation import Coefficients, Equation
from causalgp.scm.terms import Gaussian, Term


class Wave(NamedTuple):
    """A regressor of the confounder term: a cosine or a sine of time. At frequency 0, the level."""

    frequency: float
    shift: float = 0.0  # in turns

    def at(self, steps: np.ndarray) -> np.ndarray:
        return (
            np.cos(2 * np.pi * (self.frequency * steps - self.shift))
            if self.frequency
            else np.ones(len(steps))
        )


LEVEL = Wave(0.0)
SHORTEST_LEVEL = 12  # grid steps; a quicker confounder term would compete with a series' own lags


@dataclass(frozen=True)
class LinearMechanism:
    """A curve for each term, then one for each wave."""

    terms: tuple[Term, ...]
    waves: tuple[Wave, ...]
    curves: Curves
    timescales: tuple[float, ...]

    @property
    def periods(self) -> tuple[float, ...]:
        return tuple(sorted({1 / wave.frequency for wave in self.waves if wave.frequency}, reverse=True))

    def _place(self, term: Term | None) -> int:
        return self.terms.index(term) if term else len(self.terms) + self.waves.index(LEVEL)

    def features(self, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
        regressors = [*causes.T, *(wave.at(steps) for wave in self.waves)]
        return np.hstack([x[:, None] * self.curves.features(j, steps) for j, x in enumerate(regressors)])

    def evaluate(self, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        features = self.features(steps, causes)
        return Gaussian(features @ self.curves.mean, features @ self.curves.spread)

    def slope(self, term: Term, steps: np.ndarray) -> Gaussian:
        features, part = self.curves.features(self._place(term), steps), self.curves.part(self._place(term))
        return Gaussian(features @ self.curves.mean[part], features @ self.curves.spread[part])

    def partners(self, term: Term) -> tuple[Term, ...]:
        return ()

    def bend(self, term: Term, steps: np.ndarray) -> Gaussian:
        return Gaussian(np.zeros(len(steps)), np.zeros((len(steps), 0)))

    def jumps(self, term: Term | None) -> tuple[int, ...]:
        return self.curves.layouts[self._place(term)].breaks

    def timescale(self, term: Term | None) -> float:
        return self.timescales[self._place(term)]

    def sampler(self, rng: np.random.Generator, count: int) -> Callable[[int, np.ndarray], np.ndarray]:
        slopes, level = self.coefficients(rng, count)
        return lambda step, causes: (
            level(np.array([step]))[0] + (causes * slopes(np.array([step]))[0].T).sum(-1)
        )

    def coefficients(self, rng: np.random.Generator | None, count: int) -> Coefficients:
        curves, shape = self.curves, (count, self.curves.spread.shape[1])
        weights = (
            curves.mean[:, None] + curves.spread @ (rng.standard_normal(shape) if rng else np.zeros(shape)).T
        )

        def curve(j: int, steps: np.ndarray) -> np.ndarray:
            return curves.features(j, steps) @ weights[curves.part(j)]

        def slopes(steps: np.ndarray) -> np.ndarray:
            each = [curve(j, steps) for j in range(len(self.terms))]
            return np.reshape(each, (len(each), len(steps), count)).swapaxes(0, 1)

        def level(steps: np.ndarray) -> np.ndarray:
            waves = enumerate(self.waves, len(self.terms))
            return np.sum([wave.at(steps)[:, None] * curve(j, steps) for j, wave in waves], axis=0)

        return Coefficients(slopes, level)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        values = {
            "terms": self.terms,
            "waves": self.waves,
            "interval": [self.curves.interval.origin, self.curves.interval.length],
            "layouts": [[layout.waves, layout.breaks] for layout in self.curves.layouts],
        }
        return values, {
            "mean": self.curves.mean,
            "spread": self.curves.spread,
            "timescales": np.array(self.timescales),
        }

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "LinearMechanism":
        layouts = [Layout(waves, tuple(breaks)) for waves, breaks in values["layouts"]]
        return cls(
            tuple(Term(*term) for term in values["terms"]),
            tuple(Wave(*wave) for wave in values["waves"]),
            Curves(Interval(*values["interval"]), layouts, arrays["mean"], arrays["spread"]),
            tuple(arrays["timescales"].tolist()),
        )


@dataclass(frozen=True)
class LinearFitter:
    design: Design
    smoothness: str = "pooled"

    def _shortest(self, effect: str) -> float:
        """A series that rarely moves can't show quick change: a quick curve would just fit single moves."""
        return self.design.steps[-1] / 12 if self.design.series[effect].sticky else 0.0

    def _confounder(self, effect: str) -> dict[Hashable, Column]:
        steps, size = self.design.steps, self.design.series[effect].innovation
        shortest = max(SHORTEST_LEVEL, self._shortest(effect), 0.99 * SCALES[SLOW] * steps[-1])
        level = Column(
            LEVEL.at(steps),
            variance=9.0,
            unit=max(2 * size, 0.05),
            varying_odds=0.0,
            pooled=False,
            shortest=shortest,
        )
        shifts = self.design.series[effect].shifts
        columns: dict[Hashable, Column] = {
            LEVEL: replace(level, trend=size < 0.9, breaks=shifts, shared=self.design.common_shifts)
        }
        for frequency in self.design.cycles_for(effect):
            # A cycle's size and phase may drift, but only over many turns.
            slowly = max(3 / frequency, steps[-1] / 20)
            for wave in (Wave(frequency), Wave(frequency, 0.25))[: 1 if frequency == 0.5 else 2]:
                columns[wave] = Column(
                    wave.at(steps), None, 0.0, size**2, size, -1.5, slowly, may_jump=False, pooled=False
                )
        return columns

    def columns(self, effect: str, candidates: Mapping[Term, float]) -> dict[Hashable, Column]:
        columns, series = self._confounder(effect), self.design.series
        for term, log_odds in candidates.items():
            # A series that moves little from step to step can only have small coefficients on quick causes.
            unit = min(1.0, series[effect].innovation / series[term.cause].innovation)
            columns[term] = Column(
                *self.design.regressor(term, effect),
                log_odds,
                (0.6 * unit) ** 2,
                unit,
                shortest=self._shortest(effect),
            )
        return columns

    def fit(self, effect: str, candidates: Mapping[Term, float], start: Fit | None, thorough: bool) -> Fit:
        columns = self.columns(effect, candidates)
        own = [
            key
            for key in columns
            if isinstance(key, Wave) and effect in self.design.frequencies.get(key[0], ())
        ]
        # Starting with the likely terms saves a round of the search.
        first = (
            [Term(effect, 1), *own]
            if start is None
            else []
            if thorough
            else [t for t in candidates if not t.lag]
        )
        found = regress(self.design.target(effect), columns, first, start.state if start else None, thorough)
        terms = frozenset(key for key in found.shapes if isinstance(key, Term))
        beliefs = {key: belief for key, belief in found.beliefs.items() if isinstance(key, Term)}
        return Fit(terms, found.rows, found.residual, found.noise, found.complexity, beliefs, found)

    def neighbours(self, effect: str, others: list[str], lagged: Mapping[str, Fit]) -> set[str]:
        """Regress what the lags leave of `effect` on what they leave of the others (the paper's eq. 10)."""
        left = self.design.left_by(lagged)
        odds = min(-0.5, 1.5 - np.log(len(others)))  # liberal: the order search drops what is false
        columns: dict[Hashable, Column] = {
            name: Column(left.series[name].filled, log_odds=odds) for name in others
        }
        columns[LEVEL] = Column(LEVEL.at(left.steps), varying_odds=-20)
        target = left.target(effect)
        return {name for name in regress(target, columns).shapes if isinstance(name, str)}

    def delays(self, fits: Mapping[str, Fit], lags: range) -> dict[str, set[Term]]:
        return {name: set() for name in fits}

    def finish(self, fits: Mapping[str, Fit]) -> dict[str, Equation]:
        shapes = (fit.state.shapes[term] for fit in fits.values() for term in fit.terms)
        # A faint curve can only borrow from the others at length scales at which it was weighed.
        reach = min(int(np.median([shape.rung for shape in shapes if shape.rung >= 0] or [0])) + 1, SLOW)
        drafts = [
            draft(
                self.design.target(name),
                self.columns(name, dict.fromkeys(fit.terms, np.inf)),
                fit.state,
                reach,
            )
            for name, fit in fits.items()
        ]
        refined = finish_together(drafts, self.smoothness)
        return {effect: _equation(fit, each) for (effect, fit), each in zip(fits.items(), refined)}


def draft(target: Target, columns: Mapping[Hashable, Column], fit: Regression, reach: int = 0) -> Refinement:
    """Begin the final fit, with the terms before the waves."""
    keys: list[Any] = sorted(fit.shapes, key=lambda key: (isinstance(key, Wave), key))
    return Refinement(target, {key: columns[key] for key in keys}, fit, reach)


def _equation(fit: Fit, refined: Refined) -> Equation:
    terms, waves = tuple(refined.keys[: len(fit.terms)]), tuple(refined.keys[len(fit.terms) :])
    beliefs = {
        term: replace(fit.beliefs[term], varying_odds=odds) for term, odds in zip(terms, refined.varying_odds)
    }
    noise = refined.noise
    return Equation(
        LinearMechanism(terms, waves, refined.curves, tuple(refined.timescales)),
        fit.beliefs | beliefs,
        on_rows(refined.residual, fit.rows),
        on_rows(noise.scale, fit.rows),
        noise.memory,
        noise.inflation,
    )

"""The posterior of one linear equation: eq. 2 of Huang, Zhang and Schölkopf (2015)."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causalgp.gp.basis import Curves, Interval, Layout
from causalgp.gp.blocks.cycle import LEVEL, Wave
from causalgp.scm.equation import Coefficients
from causalgp.scm.terms import Gaussian, Term

CLEAR_CYCLE = 20.0  # its squared size in standard errors


@dataclass(frozen=True)
class LinearMechanism:
    """A curve for each regressor, then one for each wave. A regressor is one term, or a filter of several."""

    terms: tuple[Term, ...]
    taps: np.ndarray  # (terms, regressors)
    waves: tuple[Wave, ...]
    curves: Curves
    timescales: tuple[float, ...]  # of the curves

    @cached_property
    def periods(self) -> tuple[float, ...]:
        """Of the cycles that are clearly there. Among the many that are tried, a faint one may be chance."""
        squares, curves = Counter[float](), self.curves
        for wave, part in zip(self.waves, curves.parts[self.taps.shape[1] :]):
            variances = (curves.cov_factor[part] ** 2).sum(1)
            squares.update({wave.frequency: (curves.mean[part] ** 2 / variances.clip(1e-300)).sum()})
        return tuple(
            sorted((1 / f for f, square in squares.items() if f and square > CLEAR_CYCLE), reverse=True)
        )

    @cached_property
    def _taps_of(self) -> dict[Term | None, dict[int, float]]:
        """The curves that make up each term's coefficient, and their weights. None is the level."""
        taps = {
            term: {int(j): row[j] for j in np.flatnonzero(row)} for term, row in zip(self.terms, self.taps)
        }
        return taps | {None: {self.taps.shape[1] + self.waves.index(LEVEL): 1.0}}

    def features(self, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
        regressors = [*(causes @ self.taps).T, *(wave.at(steps) for wave in self.waves)]
        return np.hstack([x[:, None] * self.curves.features(j, steps) for j, x in enumerate(regressors)])

    def evaluate(self, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        features = self.features(steps, causes)
        return Gaussian(features @ self.curves.mean, features @ self.curves.cov_factor)

    def slope(self, term: Term, steps: np.ndarray) -> Gaussian:
        curves, taps = self.curves, self._taps_of[term].items()
        mean, factor = (
            sum(tap * curves.at(j, steps, weights) for j, tap in taps)
            for weights in (curves.mean[:, None], curves.cov_factor)
        )
        return Gaussian(np.ravel(mean), np.asarray(factor))

    def partners(self, term: Term) -> tuple[Term, ...]:
        return ()

    def bend(self, term: Term, steps: np.ndarray) -> Gaussian:
        return Gaussian(np.zeros(len(steps)), np.zeros((len(steps), 0)))

    def jumps(self, term: Term | None) -> tuple[int, ...]:
        return tuple(sorted({step for j in self._taps_of[term] for step in self.curves.layouts[j].jumps}))

    def ramps(self, term: Term | None) -> tuple[tuple[int, int], ...]:
        layouts = (self.curves.layouts[j] for j in self._taps_of[term])
        return tuple(
            sorted((start, start + w) for each in layouts for start, w in zip(each.breaks, each.widths) if w)
        )

    def timescale(self, term: Term | None) -> float:
        return min(self.timescales[j] for j in self._taps_of[term])

    def sampler(self, rng: np.random.Generator, count: int) -> Callable[[int, np.ndarray], np.ndarray]:
        slopes, level = self.coefficients(rng, count)
        return lambda step, causes: (
            level(np.array([step]))[0] + (causes * slopes(np.array([step]))[0].T).sum(-1)
        )

    def coefficients(self, rng: np.random.Generator | None, count: int) -> Coefficients:
        curves, shape, regressors = self.curves, (count, self.curves.cov_factor.shape[1]), self.taps.shape[1]
        normals = rng.standard_normal(shape) if rng else np.zeros(shape)
        weights = curves.mean[:, None] + curves.cov_factor @ normals.T
        varying = [j for j in range(regressors) if curves.layouts[j].size > 1]
        steady = [j for j in range(regressors) if j not in varying]
        constant = self.taps[:, steady] @ weights[[curves.parts[j].start for j in steady]]

        def slopes(steps: np.ndarray) -> np.ndarray:
            result = np.repeat(constant[None], len(steps), axis=0)
            for j in varying:
                terms = np.flatnonzero(self.taps[:, j])
                result[:, terms] += self.taps[terms, j, None] * curves.at(j, steps, weights)[:, None]
            return result

        def level(steps: np.ndarray) -> np.ndarray:
            waves = enumerate(self.waves, regressors)
            return np.sum(
                [wave.at(steps)[:, None] * curves.at(j, steps, weights) for j, wave in waves], axis=0
            )

        return Coefficients(slopes, level)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        curves = self.curves
        values = {
            "terms": self.terms,
            "waves": self.waves,
            "interval": [curves.interval.origin, curves.interval.length],
            "layouts": curves.layouts,
        }
        arrays = {"taps": self.taps, "mean": curves.mean, "spread": curves.cov_factor}
        return values, arrays | {"timescales": np.array(self.timescales)}

    @classmethod
    def restore(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> LinearMechanism:
        layouts = [Layout(waves, *map(tuple, changes)) for waves, *changes in values["layouts"]]
        return cls(
            tuple(Term(*term) for term in values["terms"]),
            arrays.get("taps", np.eye(len(values["terms"]))),  # version 1 has no filters
            tuple(Wave(*wave) for wave in values["waves"]),
            Curves(Interval(*values["interval"]), layouts, arrays["mean"], arrays["spread"]),
            tuple(arrays["timescales"].tolist()),
        )

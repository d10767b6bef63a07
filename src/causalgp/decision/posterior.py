"""The joint posterior of all intervention functions of one outcome, given trials.

E[outcome | do] is the prior's belief plus a residual GP, whose variances are learned from the trials. The
residual is what lets experiments overrule a poor mechanism, an effect that isn't identified, or a wrong graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do, Prior
from causalgp.gp.variances import Part, fit_variances, square_root

Array = np.ndarray

_SCALES = (0.12, 0.5)  # length scales, as shares of a lever's range
# The parts of the residual, in the order of Posterior._kernels. At each length scale: each lever's own
# curve, shared by all sets, and a surface for each set; each of them everywhere, and away from the data.
_RESIDUAL = [
    *(Part(0.003, 2.5), Part(0.08, 1.3), Part(0.002, 2.5), Part(0.03, 1.3)),
    *(Part(0.003, 2.5), Part(0.08, 1.3), Part(0.003, 2.5), Part(0.08, 1.3)),
    Part(1e-4, 4.0),  # levers that the graph says don't matter
]
_PRIOR = Part(1.0, 0.8, least=1.0)  # trials may show the prior too sure of itself, never too unsure
_NOISE_SHARES = np.geomspace(1e-4, 30, 23)


@dataclass(frozen=True)
class Points:
    """Settings as the posterior sees them. The first axis of every array runs over the settings."""

    mean: Array  # the prior's
    novelty: Array
    places: Array  # (settings, variables): from 0 to 1 across a lever's range; NaN if not set
    matters: Array  # (settings, variables): set, and a cause of the outcome under this intervention
    lever_novelty: Array
    factors: dict[str, Array]

    def __len__(self) -> int:
        return len(self.mean)

    def take(self, rows: Array) -> "Points":
        arrays = [getattr(self, part.name)[rows] for part in fields(self)[:-1]]
        return Points(*arrays, {key: factor[rows] for key, factor in self.factors.items()})  # type: ignore[call-arg]

    @staticmethod
    def join(parts: Sequence["Points"]) -> "Points":
        starts = np.cumsum([0, *map(len, parts)])
        factors: dict[str, Array] = {}
        for part, start in zip(parts, starts):
            for key, factor in part.factors.items():
                if key not in factors:
                    factors[key] = np.zeros((starts[-1], factor.shape[1]))
                factors[key][start : start + len(part)] = factor
        arrays = [np.concatenate([getattr(p, part.name) for p in parts]) for part in fields(Points)[:-1]]
        return Points(*arrays, factors)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Belief:
    """The posterior at some settings, in the outcome's units."""

    mean: Array
    variance: Array
    points: Points
    links: Array  # prior covariance with each trial

    @property
    def sd(self) -> Array:
        return np.sqrt(self.variance)

    def take(self, rows: Any) -> "Belief":
        return Belief(self.mean[rows], self.variance[rows], self.points.take(rows), self.links[rows])

    @staticmethod
    def join(parts: Sequence["Belief"]) -> "Belief":
        mean, variance, links = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("mean", "variance", "links")
        )
        return Belief(mean, variance, Points.join([part.points for part in parts]), links)


class Posterior:
    """A prior, conditioned on the results `y` of the trials `dos`.

    Args:
        levers: The range or choices of every variable that a setting may name.
        noise: The sd of a result about its mean, if it is known.
    """

    def __init__(
        self,
        prior: Prior,
        levers: Mapping[str, Lever],
        dos: Sequence[Do],
        y: Sequence[float],
        noise: float | None = None,
    ) -> None:
        self.prior, self._levers = prior, levers
        self._named = np.array([lever.categorical for lever in levers.values()], bool)
        parts = [_PRIOR, *_RESIDUAL]
        self._variances = np.array([part.median for part in parts])
        # A trial may be one noisy unit or the mean of many, so the prior of its noise is wide.
        usual = max(prior.run_variance, 1e-3)
        doubt = Part(0.15 * usual, 2.2, least=1e-7)
        if noise is not None:
            doubt = Part(max((noise / prior.spread) ** 2, 1e-7), 0.01, least=1e-7)
        self._trials = self._points(dos) if dos else None
        self._weights, self._shrink, level = np.zeros(0), np.zeros((0, 0)), doubt.median
        if self._trials is not None:
            surprise = (np.asarray(y, float) - prior.centre) / prior.spread - self._trials.mean
            kernels = self._kernels(self._trials, self._trials)
            roots = [square_root(kernel, 1e-9) for kernel in kernels]
            self._variances = fit_variances(roots, surprise, [*parts, doubt])[0][:-1]
            levels = usual * _NOISE_SHARES if noise is None else np.array([level])
            level = self._average_over_noise(
                np.tensordot(self._variances, kernels, 1), surprise, levels, doubt
            )
        self.noise_variance = level * prior.spread**2

    def at(self, dos: Sequence[Do]) -> Belief:
        points, spread = self._points(dos), self.prior.spread
        links = np.zeros((len(dos), 0)) if self._trials is None else self._kernel(points, self._trials)
        variance = self._kernel(points) - np.einsum("ij,ij->i", links @ self._shrink, links)
        mean = self.prior.centre + spread * (points.mean + links @ self._weights)
        return Belief(mean, spread**2 * np.maximum(variance, 1e-12), points, links)

    def covariance(self, a: Belief, b: Belief) -> Array:
        return self.prior.spread**2 * (self._kernel(a.points, b.points) - a.links @ self._shrink @ b.links.T)

    def _average_over_noise(self, kernel: Array, surprise: Array, levels: Array, doubt: Part) -> float:
        """Match the moments of the mixture over noise levels, which a few trials can't pin down."""
        values, vectors = np.linalg.eigh(kernel)
        totals = np.maximum(values, 0) + levels[:, None]
        rotated = vectors.T @ surprise
        misfit = (rotated**2 / totals + np.log(totals)).sum(1) + (
            np.log(levels / doubt.median) / doubt.width
        ) ** 2
        shares = np.exp((misfit.min() - misfit) / 2)
        shares /= shares.sum()
        weights = (rotated / totals) @ vectors.T
        self._weights = shares @ weights
        scatter = (weights - self._weights).T * np.sqrt(shares)
        self._shrink = (vectors * (shares @ (1 / totals))) @ vectors.T - scatter @ scatter.T
        return float(np.exp(shares @ np.log(levels)))

    def _points(self, dos: Sequence[Do]) -> Points:
        groups: dict[frozenset[str], list[int]] = {}
        for row, do in enumerate(dos):
            groups.setdefault(frozenset(do), []).append(row)
        points = Points.join([self._group([dos[row] for row in rows]) for rows in groups.values()])
        order = np.concatenate(list(groups.values()))
        return points if (np.diff(order) > 0).all() else points.take(np.argsort(order))

    def _group(self, dos: Sequence[Do]) -> Points:
        found, effective = self.prior.embed(dos), self.prior.effective(frozenset(dos[0]))
        places, lever_novelty = (
            np.full((len(dos), len(self._levers)), np.nan),
            np.zeros((len(dos), len(self._levers))),
        )
        for column, (name, lever) in enumerate(self._levers.items()):
            if name in dos[0]:
                places[:, column] = lever.places([do[name] for do in dos])
                lever_novelty[:, column] = found.lever_novelty.get(name, 0.0)
        matters = np.broadcast_to([name in effective for name in self._levers], places.shape)
        novelty = np.broadcast_to(found.novelty, len(dos))
        return Points(found.mean, novelty, places, matters, lever_novelty, found.factors)

    def _kernel(self, a: Points, b: Points | None = None) -> Array:
        return np.tensordot(self._variances, self._kernels(a, b), 1)

    def _kernels(self, a: Points, b: Points | None) -> Array:
        """Each part's covariance of every a with every b; without b, its variance at each a."""
        paired = b is None
        other = a if b is None else b

        def pair(operation: np.ufunc, left: Array, right: Array) -> Array:
            return operation(left, right) if paired else operation.outer(left, right)

        shape = (len(a),) if paired else (len(a), len(other))
        kernels = np.zeros((1 + len(_RESIDUAL), *shape))
        for key in sorted(a.factors.keys() & other.factors.keys()):
            left, right = a.factors[key], other.factors[key]
            kernels[0] += np.einsum("ij,ij->i", left, right) if paired else left @ right.T
        same, distance = np.ones(shape, bool), np.zeros(shape)
        for j, named in enumerate(self._named):
            set_a, set_b = ~np.isnan(a.places[:, j]), ~np.isnan(other.places[:, j])
            same &= pair(np.equal, a.matters[:, j], other.matters[:, j])
            if not (set_a.any() and set_b.any()):
                continue
            gap = pair(np.subtract, np.nan_to_num(a.places[:, j]), np.nan_to_num(other.places[:, j]))
            squared = (gap != 0) * 0.6 if named else gap**2
            both = pair(np.multiply, a.matters[:, j], other.matters[:, j])
            far = pair(np.multiply, a.lever_novelty[:, j], other.lever_novelty[:, j])
            distance += squared * both
            for k, scale in enumerate(_SCALES):
                curve = np.exp(-0.5 / scale**2 * squared)
                kernels[1 + 4 * k] += curve * both
                kernels[2 + 4 * k] += curve * far
            kernels[-1] += curve * pair(np.multiply, set_a & ~a.matters[:, j], set_b & ~other.matters[:, j])
        # More levers need a smoother surface, or no trial would say anything about its neighbours.
        size = np.maximum(a.matters.sum(1), 1).reshape(-1, *[1] * (len(shape) - 1))
        far = pair(np.multiply, a.novelty, other.novelty)
        for k, scale in enumerate(_SCALES):
            kernels[3 + 4 * k] = same * np.exp(-0.5 / scale**2 * distance / size)
            kernels[4 + 4 * k] = kernels[3 + 4 * k] * far
        return kernels if self.prior.shared else kernels * same

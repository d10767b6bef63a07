"""The joint posterior of all intervention functions of one outcome, given trials.

E[outcome | do] is the prior's belief plus a residual GP, whose variances are learned from the trials.
The residual lets experiments overrule a poor mechanism, an effect that isn't identified, or a wrong graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do, Drift, Prior
from causalgp.gp.additive.variances import Part, fit_variances, square_root

Array = np.ndarray

_SCALES = (0.07, 0.5)  # length scales, as shares of a lever's range
_FAINT = Part(2e-4, 3.5)  # among the data the prior is trusted until trials disagree
_PARTS = [
    Part(1.0, 0.8, least=1.0),  # the prior: trials may show it too sure of itself, never too unsure
    Part(1e-4, 4.0),  # levers that the graph says don't matter
    # Each lever's own curve, which all sets share: short and long, each everywhere and away from the data.
    *(_FAINT, Part(0.08, 1.3, kinship=1.2), _FAINT, Part(0.06, 1.0, kinship=1.0)),
    # The same for a surface that each set has to itself.
    *(_FAINT, Part(0.03, 1.0, kinship=1.2), _FAINT, Part(0.03, 1.3)),
]
_SMOOTHED_AWAY = 25  # times the short surface's usual variance, this is 3/4 of the roughness
_TRIAL_NOISE = Part(0.08, 2.0, least=1e-7)
_MOST_FITTED = 150  # trials from which the variances are learned
_NOISE_SHARES = np.geomspace(1e-4, 30, 23)


@dataclass(frozen=True)
class Points:
    """Settings as the posterior sees them. The first axis of every array runs over the settings."""

    mean: Array  # the prior's
    places: Array  # (settings, variables): from 0 to 1 across a lever's range; NaN if not set
    own: Array  # (settings, variables, scales, 3): amplitudes of a lever's curves: everywhere, away, idle
    joint: Array  # (settings, scales, 2): amplitudes of the set's surfaces: everywhere, away
    sets: Array  # a number that names the variables that matter
    factors: dict[str, Array]

    def __len__(self) -> int:
        return len(self.mean)

    def take(self, rows: Array) -> "Points":
        factors = {key: factor[rows] for key, factor in self.factors.items()}
        return Points(
            self.mean[rows], self.places[rows], self.own[rows], self.joint[rows], self.sets[rows], factors
        )

    @staticmethod
    def join(parts: Sequence["Points"]) -> "Points":
        starts = np.cumsum([0, *map(len, parts)])
        factors: dict[str, Array] = {}
        for part, start in zip(parts, starts):
            for key, factor in part.factors.items():
                if key not in factors:
                    factors[key] = np.zeros((starts[-1], factor.shape[1]))
                factors[key][start : start + len(part)] = factor
        arrays = zip(*((p.mean, p.places, p.own, p.joint, p.sets) for p in parts))
        mean, places, own, joint, sets = map(np.concatenate, arrays)
        return Points(mean, places, own, joint, sets, factors)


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
        drift: How the system has changed since each trial, if it changes.
    """

    def __init__(
        self,
        prior: Prior,
        levers: Mapping[str, Lever],
        dos: Sequence[Do],
        y: Sequence[float],
        noise: float | None = None,
        drift: Drift | None = None,
    ) -> None:
        self.prior, self._levers = prior, levers
        self._set_numbers: dict[frozenset[str], int] = {}
        self._named = np.array([lever.categorical for lever in levers.values()], bool)
        self._variances = np.array([part.median for part in _PARTS])
        # A trial may be one noisy unit or the mean of many, so the prior of its noise is wide.
        usual = max(prior.run_variance, 1e-3)
        doubt, levels = replace(_TRIAL_NOISE, median=_TRIAL_NOISE.median * usual), usual * _NOISE_SHARES
        if noise is not None:
            doubt = Part(max((noise / prior.spread) ** 2, 1e-7), 0.01, least=1e-7)
            levels = np.array([doubt.median])
        self._trials = self._points(dos) if dos else None
        self._weights, level = np.zeros(0), doubt.median
        self._shrink = self._typical_shrink = np.zeros((0, 0))
        drift = drift or Drift(np.zeros(len(dos)), np.zeros(len(dos)))
        self._fading = np.exp(-np.abs(drift.ages))
        if self._trials is not None:
            self._trials = replace(self._trials, factors=self._trials.factors | drift.factors)
            between = np.exp(-np.abs(np.subtract.outer(drift.ages, drift.ages)))
            surprise = (np.asarray(y, float) - drift.shift - prior.centre) / prior.spread - self._trials.mean
            rows = np.unique(np.linspace(0, len(dos) - 1, _MOST_FITTED).astype(int))
            some, apart = self._trials.take(rows), between[np.ix_(rows, rows)]
            roots = [
                square_root(self._kernel(some, some, only) * apart, 1e-9) for only in np.eye(len(_PARTS))
            ]
            self._variances = fit_variances(roots, surprise[rows], [*_PARTS, doubt])[0][:-1]
            level = self._average_over_noise(
                self._kernel(self._trials, self._trials) * between, surprise, levels, doubt
            )
        self.noise_variance = level * prior.spread**2

    def at(self, dos: Sequence[Do]) -> Belief:
        points, spread = self._points(dos), self.prior.spread
        links = np.zeros((len(dos), 0)) if self._trials is None else self._kernel(points, self._trials)
        links *= self._fading
        variance = self._diagonal(points) - np.einsum("ij,ij->i", links @ self._shrink, links)
        mean = self.prior.centre + spread * (points.mean + links @ self._weights)
        return Belief(mean, spread**2 * np.maximum(variance, 1e-12), points, links)

    def covariance(self, a: Belief, b: Belief, typical: bool = False) -> Array:
        """If `typical`, as if `noise_variance` were known. Planning a trial needs one noise level."""
        shrink = self._typical_shrink if typical else self._shrink
        return self.prior.spread**2 * (self._kernel(a.points, b.points) - a.links @ shrink @ b.links.T)

    def typical_variance(self, a: Belief) -> Array:
        change = np.einsum("ij,ij->i", a.links @ (self._shrink - self._typical_shrink), a.links)
        return np.maximum(a.variance + self.prior.spread**2 * change, 0)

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
        typical = float(np.exp(shares @ np.log(levels)))
        self._typical_shrink = (vectors / (np.maximum(values, 0) + typical)) @ vectors.T
        return typical

    def _points(self, dos: Sequence[Do]) -> Points:
        groups: dict[frozenset[str], list[int]] = {}
        for row, do in enumerate(dos):
            groups.setdefault(frozenset(do), []).append(row)
        points = Points.join([self._group([dos[row] for row in rows]) for rows in groups.values()])
        order = np.concatenate(list(groups.values()))
        return points if (np.diff(order) > 0).all() else points.take(np.argsort(order))

    def _group(self, dos: Sequence[Do]) -> Points:
        found, effective = self.prior.embed(dos), self.prior.effective(frozenset(dos[0]))
        places = np.full((len(dos), len(self._levers)), np.nan)
        own = np.zeros((*places.shape, len(_SCALES), 3))

        def away(novelty: Array | float) -> Array:
            """Far from the data a trend can stray ever further, but ripples don't grow."""
            ripples = np.minimum(2 * novelty, 1) * np.sqrt(found.roughness)
            return np.column_stack([ripples, novelty**2 / (1 + novelty)])

        for j, (name, lever) in enumerate(self._levers.items()):
            if name in dos[0]:
                places[:, j] = lever.places([do[name] for do in dos])
                own[:, j, :, 0 if name in effective else 2] = 1
                own[:, j, :, 1] = away(found.lever_novelty.get(name, 0.0))
        joint = np.ones((len(dos), len(_SCALES), 2))
        joint[:, :, 1] = away(found.novelty)
        joint[:, 0, 1] = np.sqrt(joint[:, 0, 1] ** 2 + _SMOOTHED_AWAY * found.roughness * found.vagueness)
        joint[:, 1, 1] = np.sqrt(joint[:, 1, 1] ** 2 + found.trend**2 / _PARTS[-1].median)
        sets = np.full(len(dos), self._set_numbers.setdefault(effective, len(self._set_numbers)))
        return Points(found.mean, places, own, joint, sets, found.factors)

    def _kernel(self, a: Points, b: Points, variances: Array | None = None) -> Array:
        """The prior covariance of every a with every b."""
        variances = self._variances if variances is None else variances
        own, joint = _split(variances)
        total, distance = np.zeros((2, len(a), len(b)))
        for key in sorted(a.factors.keys() & b.factors.keys()) if variances[0] else ():
            total += variances[0] * (a.factors[key] @ b.factors[key].T)
        for j, named in enumerate(self._named):
            rows, unset = np.flatnonzero(~np.isnan(a.places[:, j])), np.isnan(b.places[:, j])
            if not len(rows) or unset.all():
                continue
            # Where b doesn't set the lever, its amplitudes are 0 and any place will do.
            gap = np.subtract.outer(a.places[rows, j], np.where(unset, 0, b.places[:, j]))
            squared = (gap != 0) * 0.6 if named else gap**2
            left, right = a.own[rows, j], b.own[:, j]
            distance[rows] += squared * np.outer(left[:, 0, 0], right[:, 0, 0])
            total[rows] += sum(
                _curve(squared, scale) * ((left[:, k] * own[k]) @ right[:, k].T)
                for k, scale in enumerate(_SCALES)
                if own[k].any()
            )
        same = np.equal.outer(a.sets, b.sets)
        # More levers need a smoother surface, or no trial would say anything about its neighbours.
        squared = (distance / np.maximum(a.own[:, :, 0, 0].sum(1), 1)[:, None])[same]
        for k, scale in enumerate(_SCALES):
            if joint[k].any():
                total[same] += _curve(squared, scale) * ((a.joint[:, k] * joint[k]) @ b.joint[:, k].T)[same]
        return total if self.prior.shared else total * same

    def _diagonal(self, a: Points) -> Array:
        own, joint = _split(self._variances)
        prior = sum(np.einsum("ij,ij->i", factor, factor) for _, factor in sorted(a.factors.items()))
        return self._variances[0] * prior + (a.own**2 * own).sum((1, 2, 3)) + (a.joint**2 * joint).sum((1, 2))


def _split(variances: Array) -> tuple[Array, Array]:
    """The residual's variances, shaped like `Points.own` and `Points.joint`."""
    own, joint = variances[2:].reshape(2, len(_SCALES), 2)
    return np.column_stack([own, [0, variances[1]]]), joint


def _curve(squared: Array, scale: float) -> Array:
    return np.exp(np.maximum(-0.5 / scale**2 * squared, -60))

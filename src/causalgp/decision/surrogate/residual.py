"""The joint posterior of all intervention functions of one outcome, given trials.

E[outcome | do] is the prior's belief plus a residual GP, whose variances are learned from the trials.
The residual lets experiments overrule a poor mechanism, an effect that isn't identified, or a wrong graph.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do, Drift, Prior
from causalgp.decision.surrogate import hyperpriors as priors
from causalgp.decision.surrogate.belief import UNBOUNDED, Belief, Bounds, Scale, log_score
from causalgp.decision.surrogate.conditioning import CELLS, MANY, condition
from causalgp.gp.additive.variances import Part, fit_variances
from causalgp.gp.additive.weights import pivoted_root

Array = np.ndarray

_PARTS = [
    priors.PRIOR_INFLATION,
    priors.IDLE_LEVER,
    *(part for away in (*priors.LEVER_AWAY, *priors.SET_AWAY) for part in (priors.AMONG_DATA, away)),
]
_LONG = [4, 8]  # the long curves of each lever and of each set, among the data too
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

    def __getitem__(self, rows: Any) -> Points:
        factors = {key: factor[rows] for key, factor in self.factors.items()}
        return Points(
            self.mean[rows], self.places[rows], self.own[rows], self.joint[rows], self.sets[rows], factors
        )

    @staticmethod
    def join(parts: Sequence[Points]) -> Points:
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
class JointBelief(Belief):
    """A belief with what its covariance with another needs."""

    points: Points
    projected: Array  # prior covariances with the trials, in the basis of `Conditioned`


class ResidualGP:
    """A `Posterior`: a prior, conditioned on the results `y` of the trials `dos`.

    Args:
        levers: The range or choices of every variable that a setting may name.
        noise: The sd of a result about its mean, if it is known.
        drift: How the system has changed since each trial, if it changes.
        like: A fit to the earlier of these trials, whose variances are kept.
    """

    def __init__(
        self,
        prior: Prior,
        levers: Mapping[str, Lever],
        dos: Sequence[Do],
        y: Sequence[float],
        noise: float | None = None,
        drift: Drift | None = None,
        bounds: Bounds = UNBOUNDED,
        like: ResidualGP | None = None,
    ) -> None:
        self.prior, self._levers, self.spread = prior, levers, prior.spread
        self.scale, self.effort = Scale(bounds=bounds), 1 / 6  # the prior simulates each setting
        self._set_numbers: dict[frozenset[str], int] = {}
        self._named = np.array([lever.categorical for lever in levers.values()], bool)
        self._variances = np.array([part.median for part in _PARTS])
        # A trial may be one noisy unit or the mean of many, so the prior of its noise is wide.
        usual = max(prior.run_variance, 1e-3)
        doubt, levels = (
            replace(priors.TRIAL_NOISE, median=priors.TRIAL_NOISE.median * usual),
            usual * _NOISE_SHARES,
        )
        if noise is not None:
            doubt = Part(max((noise / prior.spread) ** 2, 1e-7), 0.01, least=1e-7)
            levels = np.array([doubt.median])
        self._trials = self._points(dos) if dos else None
        self._fit = condition(np.zeros((0, 0)), np.zeros(0), np.array([doubt.median]), np.zeros(1))
        drift = drift or Drift(np.zeros(len(dos)), np.zeros(len(dos)))
        self._fading = np.exp(-np.abs(drift.ages))
        if self._trials is not None:
            self._trials = replace(self._trials, factors=self._trials.factors | drift.factors)
            surprise = (np.asarray(y, float) - drift.shift - prior.centre) / prior.spread - self._trials.mean
            if like and len(dos) <= MANY:
                self._variances = like._variances
            else:
                rows = np.unique(np.linspace(0, len(dos) - 1, _MOST_FITTED).astype(int))
                some, apart = self._trials[rows], _alike(drift.ages[rows], drift.ages[rows])
                roots = [
                    pivoted_root(self._kernel(some, some, one) * apart, 1e-9).T for one in np.eye(len(_PARTS))
                ]
                variances = fit_variances(roots, surprise[rows], [*_PARTS, doubt])
                if noise is None and variances[-1] > usual:
                    variances = _doubting_the_prior(roots, surprise[rows], usual)
                self._variances, levels = variances[:-1], levels if len(dos) <= MANY else variances[-1:]
            log_prior = -0.5 * (np.log(levels / doubt.median) / doubt.width) ** 2
            self._fit = condition(self._lower_kernel(self._trials, drift.ages), surprise, levels, log_prior)
        self.noise_variance = self._fit.noise * prior.spread**2

    def at(self, dos: Sequence[Do], pending: Sequence[Do] = ()) -> JointBelief:
        points, spread = self._points(dos), self.spread
        links = np.zeros((len(dos), 0)) if self._trials is None else self._kernel(points, self._trials)
        projected = (links * self._fading) @ self._fit.basis
        shift, variance = self._fit.moments(projected, self._diagonal(points))
        mean, sd = self.prior.centre + spread * (points.mean + shift), spread * np.sqrt(variance)
        belief = JointBelief.of(self.scale, mean[:, None], sd[:, None], points=points, projected=projected)
        if not pending:
            return belief
        taught = (self.taught(belief, self.at(pending)) ** 2).sum(1)
        sd = np.sqrt(np.maximum(sd**2 - taught, 1e-12 * spread**2))
        return JointBelief.of(self.scale, mean[:, None], sd[:, None], points=points, projected=projected)

    def covariance(self, a: JointBelief, b: JointBelief, typical: bool = False) -> Array:
        """If `typical`, as if `noise_variance` were known. Planning a trial needs one noise level."""
        fit, total = self._fit, self._kernel(a.points, b.points)
        total -= (a.projected * (fit.precision if typical else fit.shrink)) @ b.projected.T
        if not typical:
            total += (a.projected @ fit.scatter) @ (b.projected @ fit.scatter).T
        return self.spread**2 * total

    def typical_variance(self, a: JointBelief) -> Array:
        return self.spread**2 * np.maximum(self._diagonal(a.points) - a.projected**2 @ self._fit.precision, 0)

    def taught(self, a: JointBelief, pending: JointBelief) -> Array:
        """How the mean at each of `a` moves with independent standard surprises in the pending results."""
        values, vectors = np.linalg.eigh(self.covariance(pending, pending, typical=True))
        whiten = vectors / np.sqrt(np.maximum(values, 0) + self.noise_variance)
        return self.covariance(a, pending, typical=True) @ whiten

    def difference_sd(self, a: Do, b: Do) -> float:
        pair, contrast = self.at([a, b]), np.array([1.0, -1.0])
        return float(np.sqrt(max(contrast @ self.covariance(pair, pair) @ contrast, 0))) * (a != b)

    def leave_one_out(self, results: Array) -> Array:
        return log_score(self.spread * self._fit.errors, self.spread**2 * self._fit.variances)[results]

    def doubts(self, do: Do) -> list[str]:
        return self.prior.doubts(do)

    def _points(self, dos: Sequence[Do]) -> Points:
        groups: dict[frozenset[str], list[int]] = {}
        for row, do in enumerate(dos):
            groups.setdefault(frozenset(do), []).append(row)
        points = Points.join([self._group([dos[row] for row in rows]) for rows in groups.values()])
        order = np.concatenate(list(groups.values()))
        return points if (np.diff(order) > 0).all() else points[np.argsort(order)]

    def _group(self, dos: Sequence[Do]) -> Points:
        found, effective = self.prior.embed(dos), self.prior.effective(frozenset(dos[0]))
        places = np.full((len(dos), len(self._levers)), np.nan)
        own = np.zeros((*places.shape, len(priors.RESIDUAL_SCALES), 3))

        def away(novelty: Array | float) -> Array:
            """Far from the data a trend can stray ever further, but ripples don't grow."""
            ripples = np.minimum(2 * novelty, 1) * np.sqrt(found.roughness)
            return np.column_stack([ripples, novelty**2 / (1 + novelty)])

        for j, (name, lever) in enumerate(self._levers.items()):
            if name in dos[0]:
                places[:, j] = lever.places([do[name] for do in dos])
                own[:, j, :, 0 if name in effective else 2] = 1
                own[:, j, :, 1] = away(found.lever_novelty.get(name, 0.0))
        joint = np.ones((len(dos), len(priors.RESIDUAL_SCALES), 2))
        joint[:, :, 1] = away(found.novelty)
        joint[:, 0, 1] = np.sqrt(
            joint[:, 0, 1] ** 2 + priors.SMOOTHED_AWAY * found.roughness * found.vagueness
        )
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
                for k, scale in enumerate(priors.RESIDUAL_SCALES)
                if own[k].any()
            )
        same = np.equal.outer(a.sets, b.sets)
        # More levers need a smoother surface, or no trial would say anything about its neighbours.
        squared = (distance / np.maximum(a.own[:, :, 0, 0].sum(1), 1)[:, None])[same]
        for k, scale in enumerate(priors.RESIDUAL_SCALES):
            if joint[k].any():
                total[same] += _curve(squared, scale) * ((a.joint[:, k] * joint[k]) @ b.joint[:, k].T)[same]
        return total if self.prior.shared else total * same

    def _lower_kernel(self, trials: Points, ages: Array) -> Array:
        """The trials' covariance on and below the diagonal, which is all that `condition` reads."""
        kernel, step = np.zeros((len(ages), len(ages))), max(CELLS // len(ages), 16)
        for start in range(0, len(ages), step):
            rows, before = slice(start, start + step), slice(start + step)
            kernel[rows, before] = self._kernel(trials[rows], trials[before]) * _alike(
                ages[rows], ages[before]
            )
        return kernel

    def _diagonal(self, a: Points) -> Array:
        own, joint = _split(self._variances)
        prior = sum(np.einsum("ij,ij->i", factor, factor) for _, factor in sorted(a.factors.items()))
        return self._variances[0] * prior + (a.own**2 * own).sum((1, 2, 3)) + (a.joint**2 * joint).sum((1, 2))


def _doubting_the_prior(roots: list[Array], surprise: Array, usual: float) -> Array:
    """The variances where results lie further from the prior than one unit's noise explains.

    Either they are unlucky or the prior is wrong, and the most probable variances take only one side. So
    the long curves get their posterior mean, which allows for both.
    """
    variances = fit_variances(roots, surprise, [*_PARTS, replace(priors.EXCESS_NOISE, median=usual)])
    variances[_LONG] = 0
    rest = sum(v * root @ root.T for v, root in zip(variances, roots)) + variances[-1] * np.eye(len(surprise))
    values, vectors = eigh(sum(roots[k] @ roots[k].T for k in _LONG), rest)
    doubt, sizes = priors.AMONG_DATA, np.geomspace(1e-5, 1e3, 33)
    totals = 1 + np.outer(sizes, np.maximum(values, 0))
    misfit = ((surprise @ vectors) ** 2 / totals + np.log(totals)).sum(1)
    variances[_LONG] = softmax(-(misfit + (np.log(sizes / doubt.median) / doubt.width) ** 2) / 2) @ sizes
    return variances


def _alike(ages: Array, others: Array) -> Array:
    """The correlation of the functions at two times."""
    return np.exp(-np.abs(np.subtract.outer(ages, others)))


def _split(variances: Array) -> tuple[Array, Array]:
    """The residual's variances, shaped like `Points.own` and `Points.joint`."""
    own, joint = variances[2:].reshape(2, len(priors.RESIDUAL_SCALES), 2)
    return np.column_stack([own, [0, variances[1]]]), joint


def _curve(squared: Array, scale: float) -> Array:
    return np.exp(np.maximum(-0.5 / scale**2 * squared, -60))

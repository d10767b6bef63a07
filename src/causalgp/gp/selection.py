"""Which terms are absent, constant or varying: Tipping and Faul's (2003) sweep, by groups of weights."""

from dataclasses import dataclass, replace

import numpy as np

from causalgp.gp.assessment import SLOW, Assessment, Column, assess, rungs_up_to
from causalgp.gp.evidence import (
    WAVES,
    constant_evidence,
    ladder_for,
)
from causalgp.gp.jumps import with_jumps
from causalgp.gp.pooling import pooled_priors
from causalgp.gp.posterior import Posterior, Shape, cholesky, solve_lower

# Finer rungs must earn their cubic cost. For a quick search and a thorough one: the finest rung that
# is free, and the evidence per row that a finer one must promise.
BUDGETS = {False: (8, 0.02), True: (SLOW, 0.004)}
HOPE = {False: -1.0, True: -4.0}  # the rough log odds at which a term is weighed exactly
SHARP = 6  # a curve that needs this rung may be hiding jumps
CLEAR = 6.0  # log odds that a small change elsewhere in the model won't overturn
MOST_WEIGHTS = 2500  # per regression


@dataclass(frozen=True)
class Belief:
    """What the data say of one term, given the others."""

    log_odds: float  # of being present
    varying_odds: float  # log odds of varying, if present
    estimate: float = 0.0  # as a constant
    error: float = np.inf


def _climbing(found: Assessment, top: int) -> bool:
    """Is the evidence still rising steeply at the finest rung tried?"""
    assert found.table is not None
    return top == 0 or found.table[:, top].max() > found.table[:, top - 1].max() + 1


def _luck(without: Posterior, beside: Posterior) -> float:
    """How much of a term's log likelihood a few coincidences could explain.

    It is the excess over a score test with White's variance, in which one event counts as one.
    """
    sums, before = without.sums, without.fitted()
    shares = sums.weights * (beside.fitted() - before) * (sums.target - before)
    return max(0.0, shares.sum() - shares.sum() ** 2 / (shares @ shares + 1e-300)) / 2


class Selection:
    """A greedy search over the terms of one weighted regression."""

    def __init__(
        self,
        posterior: Posterior,
        columns: list[Column],
        rows: int,
        tuned: dict[int, Assessment] | None = None,
        sparse: bool = False,
    ) -> None:
        """`tuned` are terms whose hyperparameters need no second look; the search adds to them.

        A `sparse` target moves in rare, large steps, which its Gaussian noise model doesn't expect.
        """
        self.posterior, self.columns, self.rows, self.sparse = posterior, columns, rows, sparse
        self.tuned = {} if tuned is None else tuned
        self.ladder = ladder_for(posterior.sums.bins)
        self.variances = np.array([column.variance for column in columns])
        self.costs = np.array([column.cost for column in columns])
        self.varying_odds = np.array([column.varying_odds for column in columns])
        limits = {s: min(self.ladder.top, self.ladder.rung_of(s)) for s in {c.shortest for c in columns}}
        self.limits = np.array([limits[column.shortest] for column in columns])
        (self.free, self.share), self.hope = BUDGETS[True], HOPE[True]
        self.exact: dict[int, Assessment] = {}  # assessments that still hold

    def run(self, thorough: bool, fresh: bool = False) -> bool:
        """Sweep until the terms settle, and say whether they changed. A `fresh` model may be far off."""
        (self.free, self.share), self.hope = BUDGETS[thorough], HOPE[thorough]
        before = self._structure()
        self._settle()
        if (thorough or fresh) and self._add_jointly():
            self._settle()
        if [j for j, varies in self._structure().items() if (thorough or varies) and self._swap(j)]:
            self._settle()
        if thorough and not self.sparse:
            self._admit_by_likeness()
        return self._structure() != before

    def _admit_by_likeness(self) -> None:
        """Weigh near misses again, under the prior that the clear curves imply for one more."""
        peers = {j: a.table for j, a in self.tuned.items() if self.columns[j].pooled and a.table is not None}
        for j, found in list(self.exact.items()):
            near = j not in self.posterior.shapes and found.gain > self.hope and self.columns[j].pooled
            if peers and near and found.table is not None:
                prior, odds = pooled_priors(
                    [*peers.values(), found.table], self.varying_odds[[*peers, j]].tolist()
                )[-1]
                column, rungs = replace(self.columns[j], varying_odds=odds), range(min(7, self.limits[j]) + 1)
                self.exact[j] = found = assess(self.posterior, j, column, rungs, grid_prior=prior)
                if found.gain > 0:
                    self.posterior = self.posterior.including(j, found.shape)

    def _structure(self) -> dict[int, bool]:
        return {j: shape.layout.size > 1 for j, shape in self.posterior.shapes.items()}

    def _settle(self) -> None:
        for _ in range(12):
            before = self._structure()
            gains, odds, hints = self._screen()
            promising = [j for j in np.argsort(-gains)[: (gains > self.hope).sum()] if j not in before]
            entering = [j for j in promising if j not in self.exact][:6]
            plain = sorted((j for j in before if not before[j]), key=lambda j: (self.costs[j] < -1, gains[j]))
            # Terms that vary are dear to weigh, so they wait until the others have come and gone.
            for j in [*plain, *entering]:
                doubtful = (
                    self.sparse or j not in before or (gains[j] < 3 and self.columns[j].log_odds < np.inf)
                )
                if j not in self.exact and (doubtful or odds[j] > -1):
                    self._revise(int(j), hints[j] if odds[j] > -1 else -1)
            for j in sorted((j for j in before if before[j]), key=lambda j: odds[j]):
                shape = self.posterior.shapes[j]
                sure = (
                    j in self.tuned
                    and odds[j] > CLEAR
                    and (shape.layout.breaks or abs(hints[j] - shape.rung) < 3)
                )
                if j not in self.exact and not sure:
                    self._revise(j, hints[j] if odds[j] > -1 else -1)
            if self._structure() == before:
                return

    def _screen(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rough log odds of each term and of its varying, and the rung that suits it."""
        posterior, sums = self.posterior, self.posterior.sums
        information, score = posterior.constants()
        evidence = constant_evidence(information, score, self.variances)
        scores = posterior.scores()
        left = posterior.partialled(scores)
        for j, part in posterior.slices.items():
            curve, own = posterior.curves[j], sums.products(j)[:, j]
            left[:, j], information[j] = scores[:, j], sums.squares[j]
            if len(curve) > 1:
                left[:, j] += own * (curve - curve @ own / max(own.sum(), 1e-300))
            variance = posterior.spread[part.start] @ posterior.spread[part.start]
            evidence[j] = (
                posterior.mean[part.start] ** 2 / variance + np.log(variance / self.variances[j])
            ) / 2
        by_rung = self.ladder.screen(left, information)
        rung = np.arange(by_rung.shape[1])
        promise = by_rung - by_rung[:, : self.free + 1].max(1, keepdims=True).clip(0)
        price = np.where(rung > self.free, np.maximum(WAVES[rung] / 4, self.share * self.rows), -np.inf)
        barred = (rung > self.limits[:, None]) | (promise < price)
        by_rung[barred] = -np.inf
        odds = self.varying_odds + np.logaddexp.reduce(by_rung, axis=1)
        return self.costs + evidence + np.logaddexp(0, odds), odds, by_rung.argmax(1)

    def _revise(self, j: int, hint: int) -> None:
        """Give term `j` its best shape, or drop it."""
        old, rest = self.posterior.shapes.get(j), self.posterior.without(j)
        start = max(hint, old.rung if old else -1)
        affordable = int((MOST_WEIGHTS - len(rest.roots) >= WAVES).sum()) - 1
        limit = min(self.limits[j], affordable, max(self.free, hint + (hint > self.free), start))
        top = min(max(start, 4), limit) if start >= 0 else -1
        found = assess(rest, j, self.columns[j], rungs_up_to(top))
        while 0 <= found.shape.rung == top < limit and _climbing(found, top):
            top += 1
            found = assess(rest, j, self.columns[j], rungs_up_to(top))
        jumps = len(old.layout.breaks) if old else 0
        # A smooth curve mimics a jump badly, and leaves a ripple that other series would explain.
        if self.columns[j].may_jump and (found.shape.rung >= SHARP or (jumps and found.shape.rung >= 0)):
            rungs = rungs_up_to(min(top, SHARP))
            fixed = with_jumps(rest, j, self.columns[j], found, rungs, jumps)
            if fixed.layout.breaks:
                found = replace(assess(rest, j, self.columns[j], rungs, fixed=fixed), varying_odds=np.inf)
        if self.sparse and found.gain > 0:
            found = replace(found, gain=found.gain - _luck(rest, rest.including(j, found.shape)))
        keep = found.gain > 0 or self.columns[j].log_odds == np.inf
        if keep != (old is not None) or (old and (old.layout.size > 1) != (found.shape.layout.size > 1)):
            self.exact.clear()
        self.exact[j] = found
        self.tuned.pop(j, None)
        if min(found.gain, found.varying_odds) > CLEAR:
            self.tuned[j] = found
        self.posterior = rest.including(j, found.shape) if keep else rest

    def _add_jointly(self) -> bool:
        """Admit terms that only matter together, such as the two lags of a difference."""
        outside = [j for j in range(len(self.columns)) if j not in self.posterior.shapes]
        if not 1 < len(outside) < self.rows / 3:
            return False
        roots = np.sqrt(self.variances[outside])
        factor = cholesky(self.posterior.joint_information()[np.ix_(outside, outside)], roots)
        inverse = solve_lower(factor, np.eye(len(outside)))
        mean, variance = (
            inverse.T @ inverse @ (roots * self.posterior.constants()[1][outside]),
            (inverse**2).sum(0),
        )
        gains = (mean**2 / variance + np.log(variance)) / 2 + self.costs[outside]
        added = {j: self.columns[j].constant() for j, gain in zip(outside, gains) if gain > 0}
        if len(added) < 2:
            return False
        self.posterior = Posterior(self.posterior.sums, {**self.posterior.shapes, **added})
        self.exact.clear()
        return True

    def _rivals(self, j: int) -> tuple[Posterior, np.ndarray, dict[int, Shape]]:
        """The model without term `j`, each absent term's log odds in its place, and shapes that vary."""
        rest, own, sums = self.posterior.without(j), self.posterior.shapes[j], self.posterior.sums
        gains, varying = self.costs + constant_evidence(*rest.constants(), self.variances), {}
        alike = sums.products(j)[:, :-1].sum(0) ** 2 / (sums.squares * sums.squares[j] + 1e-300)
        gains[list(self.posterior.shapes)], alike[list(self.posterior.shapes)] = -np.inf, 0
        for k in np.argsort(-alike)[: min(3, (alike > 0.4).sum()) * (own.layout.size > 1)]:
            shape = replace(own, log_prior=own.log_prior - self.costs[j] + self.costs[k])
            if (gain := rest.including(k, shape).log_evidence - rest.log_evidence) > gains[k]:
                gains[k], varying[int(k)] = gain, shape
        return rest, gains, varying

    def _swap(self, j: int) -> bool:
        if self.columns[j].log_odds == np.inf:
            return False
        rest, gains, varying = self._rivals(j)
        best = int(gains.argmax())
        if gains[best] <= max(0, self.posterior.log_evidence - rest.log_evidence) + 0.5:
            return False
        self.posterior = rest.including(best, varying.get(best) or self.columns[best].constant())
        self.exact.clear()
        return True

    def beliefs(self) -> list[Belief]:
        """The odds of every term. One that a look-alike could replace shares its odds with it."""
        gains, odds, _ = self._screen()
        information, score = self.posterior.constants()
        for j, found in self.exact.items():
            gains[j], odds[j] = found.gain, found.varying_odds if found.table is not None else odds[j]
        alone = self.costs + constant_evidence(information, score, self.variances)
        for j in self.posterior.shapes:
            if self.columns[j].log_odds == np.inf:
                gains[j] = np.inf
                continue
            rest, rivals, _ = self._rivals(j)
            own = self.posterior.log_evidence - rest.log_evidence
            # Only what a rival gains from this term's absence counts against this term.
            rivals[rivals < alone + 1] = -np.inf
            gains[j] = own - np.logaddexp(0, np.logaddexp.reduce(rivals))
            if self.sparse:
                gains[j] = min(gains[j], own - _luck(rest, self.posterior))
            outside = np.isfinite(rivals)
            gains[outside] = np.logaddexp(gains[outside], rivals[outside] - own)
        precision = information + 1 / self.variances
        return [Belief(*map(float, row)) for row in zip(gains, odds, score / precision, precision**-0.5)]

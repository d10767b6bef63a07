"""The evidence of columns: absent, constant, or varying and how."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from math import log
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from causalgp.gp.blocks.component import ModalRegressors
from causalgp.gp.blocks.curve import Assessment, assess
from causalgp.gp.blocks.jumps import with_jumps
from causalgp.gp.blocks.length_scales import SLOW, WAVES, affordable_rung, grid_for, rungs_up_to
from causalgp.gp.linalg import cov_factor, factorise, log_bayes_factor, precision
from causalgp.gp.pooling import pooled_priors
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.sums import Key

# Finer rungs must earn their cubic cost. For a quick search and a thorough one: the finest rung that
# is free, and the evidence per row that a finer one must promise.
BUDGETS = {False: (8, 0.02), True: (SLOW, 0.004)}
HOPE = {False: -1.0, True: -4.0}  # the rough log odds at which a term is weighed exactly
SHARP = {False: 6, True: 4}  # a curve that needs this rung may be hiding jumps
CLEAR = 6.0  # log odds that a small change elsewhere in the model won't overturn


def _climbing(found: Assessment, top: int) -> bool:
    """Is the evidence still rising steeply at the finest rung tried?"""
    assert found.table is not None
    return top == 0 or found.table[:, top].max() > found.table[:, top - 1].max() + 1


@lru_cache(maxsize=16)
def _least_promise(free: int, top: int, least: float) -> np.ndarray:
    """What each rung after the `free` one must gain on those, as a column."""
    return np.maximum(WAVES[free + 1 : top + 1, None] / 4, least)


class Clear(NamedTuple):
    """What is left of a tuned curve's assessment for the next search."""

    gain: float
    varying_odds: float
    log_prior: float  # of its hyperparameters, without the column's own cost


class CurveEvidence:
    def __init__(self, regressors: ModalRegressors, thorough: bool) -> None:
        self.regressors, columns = regressors, regressors.priors
        self.columns, self.links, self.grid = columns, regressors.links, grid_for(regressors.bins)
        self.variances = np.array([column.variance for column in columns])
        self.costs = np.array([column.cost for column in columns])
        self.varying_odds = np.array([column.varying_odds for column in columns])
        limits = {shortest: self.grid.rung_of(shortest) for shortest in {c.shortest for c in columns}}
        self.limits = np.array([limits[column.shortest] for column in columns])
        (self.free, share), self.hope, self.sharp = BUDGETS[thorough], HOPE[thorough], SHARP[thorough]
        self._beyond = np.arange(self.grid.top + 1)[:, None] > self.limits
        self._least = _least_promise(self.free, self.grid.top, share * len(regressors.steps))
        self.tuned: dict[int, Assessment] = {}  # curves whose hyperparameters need no second look
        self.jumpless: dict[int, int] = {}  # the rung at which a curve was searched for jumps in vain
        self._screened: dict[int, tuple[float, int]] = {}  # a tuned curve's rough odds and rung at that time
        self._factors = WeakKeyDictionary[Posterior, np.ndarray]()
        self._last: tuple[Posterior | None, tuple[np.ndarray, ...]] = None, ()  # that was screened, and how

    def forget(self) -> None:
        self.tuned.clear()
        self.jumpless.clear()

    def clear(self, blocks: Mapping[Key, BlockPrior]) -> dict[int, Clear]:
        return {
            j: Clear(found.gain, found.varying_odds, blocks[j].log_prior - self.columns[j].cost)
            for j, found in self.tuned.items()
            if j in blocks
        }

    def resumed(self, blocks: dict[Key, BlockPrior], clear: Mapping[int, Clear]) -> dict[Key, BlockPrior]:
        """Take up the blocks of an earlier search, which looked for jumps and tuned the clear curves."""
        self.jumpless = {j: prior.rung for j, prior in blocks.items() if not prior.layout.breaks}
        for j, (gain, odds, log_prior) in clear.items():
            if j in blocks and not blocks[j].constant:
                prior = replace(blocks[j], log_prior=log_prior + self.columns[j].cost)
                self.tuned[j] = Assessment(prior, gain, odds)
        return blocks | {j: found.prior for j, found in self.tuned.items()}

    def constant_odds(self, posterior: Posterior) -> np.ndarray:
        """Of each absent column, as a constant."""
        if (factors := self._factors.get(posterior)) is None:
            information, score = posterior.constants
            factors = posterior.entry_odds + log_bayes_factor(information, score * score, self.variances)
            factors.put(posterior.columns, -np.inf)
            self._factors[posterior] = factors
        return self.costs + factors

    def _screen(self, posterior: Posterior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rough log odds of each column and of its varying, and the rung that suits it."""
        sums, gains, scores = posterior.sums, self.constant_odds(posterior), posterior.scores()
        left, information = posterior.partialled(scores), posterior.constants[0].copy()
        present = np.array(posterior.columns, int)
        left[:, present], information[present] = scores.take(present, 1), sums.squares[present]
        trend = any(self.columns[j].nuisance and len(curve) > 1 for j, curve in posterior.curves.items())
        for j, curve in posterior.curves.items():
            if len(curve) > 1:
                own = sums.products(j)[:, j]
                left[:, j] += own * (curve - curve.dot(own) / max(sums.squares[j], 1e-300))
            elif trend and self.columns[j].trending:  # which would hide its changes
                left[:, j], information[j] = posterior.apart(scores, j)
        spreads = np.vecdot(posterior.cov_factor, posterior.cov_factor)
        for j in posterior.columns:  # the Savage-Dickey ratio of its constant
            column, first = self.columns[j], posterior.slices[j].start
            mean, spread = posterior.mean.item(first), spreads.item(first)
            gains[j] = (
                self.costs[j] + column.link_odds + (mean**2 / spread + log(spread / column.variance)) / 2
            )
        by_rung = self.grid.screen(left, information)
        free, dear = by_rung[: self.free + 1], by_rung[self.free + 1 :]
        np.putmask(dear, dear - free.max(0, initial=0) < self._least, -np.inf)
        np.putmask(by_rung, self._beyond, -np.inf)
        best = by_rung.max(0)
        odds = self.varying_odds + best + np.log(np.exp(by_rung - best).sum(0))
        return gains + np.logaddexp(0, odds), odds, by_rung.argmax(0)

    def due(self, posterior: Posterior, weighed: Collection[Key]) -> list[Key]:
        self._last = posterior, self._screen(posterior)
        (gains, odds, rungs), blocks = (each.tolist() for each in self._last[1]), posterior.blocks
        # The screen is exact for a constant. The terms of one link look alike, so they enter in turn.
        promising = [j for j, gain in enumerate(gains) if gain > 0 or (gain > self.hope and odds[j] > -1)]
        entering: dict[int, int] = {}
        for j in sorted(promising, key=gains.__getitem__, reverse=True):
            if j not in blocks and j not in weighed:
                entering.setdefault(self.links.item(j), j)

        def doubtful(j: int) -> bool:
            if blocks[j].constant:
                return odds[j] > -1 or (gains[j] < 3 and not self.columns[j].required)
            if j not in self.tuned:
                return True
            # Among look-alikes the screen misjudges a curve. Against strong evidence, only its changes count.
            then, rung = self._screened.setdefault(j, (odds[j], rungs[j]))
            if min(self.tuned[j].gain, self.tuned[j].varying_odds) < 4 * CLEAR:
                then, rung = np.inf, blocks[j].rung
            steady = blocks[j].layout.breaks or min(abs(rungs[j] - r) for r in (blocks[j].rung, rung)) < 3
            return not (steady and odds[j] > min(CLEAR, then - 2))

        present = [j for j in posterior.columns if doubtful(j)]
        plain = sorted(
            (j for j in present if blocks[j].constant), key=lambda j: (self.costs[j] < -2, gains[j])
        )
        # Terms that vary are dear to weigh, so they wait until the others have come and gone.
        varying = sorted((j for j in present if not blocks[j].constant), key=lambda j: odds[j])
        return [*plain, *list(entering.values())[:6], *varying]

    def weigh(self, posterior: Posterior, key: Key) -> tuple[Assessment, Posterior]:
        old, rest, column = posterior.blocks.get(key), posterior.without(key), self.columns[key]
        _, odds, rungs = self._last[1]
        hint = int(rungs[key]) if odds[key] > -1 else -1
        start = max(hint, old.rung if old else -1)
        limit = min(
            self.limits.item(key), affordable_rung(rest), max(self.free, hint + (hint > self.free), start)
        )
        top = min(max(start, 4), limit) if start >= 0 else -1
        found = assess(rest, key, column, rungs_up_to(top))
        while 0 <= found.prior.rung == top < limit and _climbing(found, top):
            top += 1
            found = assess(rest, key, column, rungs_up_to(top))
        jumps = len(old.layout.breaks) if old else 0
        # A smooth curve mimics a jump badly, and leaves a ripple that other series would explain.
        sharp = found.prior.rung >= self.sharp and found.prior.rung != self.jumpless.get(key)
        if column.may_jump and (sharp or (jumps and found.prior.rung >= 0)):
            slow = rungs_up_to(min(top, SHARP[False]))
            fixed = with_jumps(rest, key, column, found, slow, jumps)
            if fixed.layout.breaks:
                found = replace(assess(rest, key, column, slow, fixed=fixed), varying_odds=np.inf)
            else:
                self.jumpless[key] = found.prior.rung
        self.tuned.pop(key, None)
        self._screened.pop(key, None)
        if min(found.gain, found.varying_odds) > CLEAR:
            self.tuned[key] = found
        if found.gain <= 0 and not column.required and len(posterior.with_dependants([key])) == 1:
            return found, rest
        return found, posterior if old and old.constant and found.prior.constant else rest.including(
            {key: found.prior}
        )

    def stand_ins(self, posterior: Posterior, j: int) -> dict[int, Posterior]:
        own, sums = posterior.blocks[j], posterior.sums
        if own.constant or len(posterior.with_dependants([j])) > 1:
            return {}
        alike = sums.projection(j, own.layout)[0, :-1] ** 2 / (sums.squares * sums.squares[j] + 1e-300)
        alike[posterior.columns], alike[self.costs == -np.inf], rest = 0, 0, posterior.without(j)
        found = {}
        for k in np.argsort(-alike)[: min(3, (alike > 0.4).sum())].tolist():
            prior = replace(own, log_prior=own.log_prior - self.costs[j] + self.costs[k])
            found[k] = rest.including({k: prior})
            # One that is less alike could only do better by what the search would have added it for.
            if found[k].log_evidence < posterior.log_evidence - 3 * CLEAR:
                break
        return found

    def odds(self, posterior: Posterior, weighed: Mapping[Key, Assessment]) -> tuple[np.ndarray, np.ndarray]:
        last, screened = self._last
        # Curves that were only retuned since then leave the others' odds as they were.
        same = last and last.sums is posterior.sums and last.structure == posterior.structure
        gains, odds, _ = map(np.copy, screened if same else self._screen(posterior))
        for j, found in weighed.items():
            if isinstance(j, int):
                gains[j], odds[j] = found.gain, found.varying_odds if found.table is not None else odds[j]
        return gains, odds

    def together(self, posterior: Posterior, outside: list[int]) -> Posterior:
        """With those of these absent columns that only matter together, such as the two ends of a flow."""
        roots = np.sqrt(self.variances[outside])
        factor = factorise(precision(posterior.joint_information(outside, roots), roots))
        inverse = cov_factor(factor, np.ones(len(roots)))
        mean, variance = inverse @ ((roots * posterior.constants[1][outside]) @ inverse), (inverse**2).sum(1)
        gains = (mean**2 / variance + np.log(variance)) / 2 + (self.costs + posterior.entry_odds)[outside]
        added = {j: self.columns[j].constant() for j, gain in zip(outside, gains) if gain > 0}
        return posterior.including(added) if len(added) > 1 else posterior

    def weigh_by_peers(self, posterior: Posterior, j: int, near_miss: Assessment) -> Assessment:
        """An absent column's evidence, under the hyperparameters that the clear curves imply for one more."""
        peers = {k: a.table for k, a in self.tuned.items() if self.columns[k].pooled and a.table is not None}
        if not (
            peers and near_miss.gain > self.hope and self.columns[j].pooled and near_miss.table is not None
        ):
            return near_miss
        priors, odds = pooled_priors(
            np.array([*peers.values(), near_miss.table]), self.varying_odds[[*peers, j]]
        )
        column = replace(self.columns[j], varying_odds=float(odds[-1]))
        return assess(posterior, j, column, range(min(7, self.limits.item(j)) + 1), grid_prior=priors[-1])

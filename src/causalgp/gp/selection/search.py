"""A greedy search over the blocks of one weighted regression: Tipping and Faul's (2003) sweep, by blocks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from causalgp.gp.blocks.curve import Assessment
from causalgp.gp.blocks.smooth_part import SmoothPart
from causalgp.gp.posterior import Posterior
from causalgp.gp.selection.curves import CLEAR, CurveEvidence
from causalgp.gp.selection.evidence import Belief, TermEvidence
from causalgp.gp.selection.sandwich import sandwich_correction, tempered
from causalgp.gp.sums import Key

MOST_TOGETHER = 90  # columns; the cost is cubic, so past this only single lags are tried together
WORTHWHILE = 0.5  # log odds below which an exchange is not made
IDLE = -2.0  # log odds of a term that no retuning of the others will keep


class LinkOdds(NamedTuple):
    """Log odds that a link has any term at all."""

    overall: float
    given_others: float  # with the other links as they are: no rival may take its place, or it theirs


class Rivals(NamedTuple):
    """A regression that has lost some columns, and what could do their work."""

    rest: Posterior
    odds: np.ndarray  # by column, the log odds of the best such regression that has it, against `rest`
    best: Posterior


class Gain(NamedTuple):
    odds: float
    share: float  # of the log likelihood that the sandwich correction let count
    rest: Posterior


class Selection:
    """`curves` weighs the columns, and `others` any further kinds of block."""

    posterior: Posterior

    def __init__(self, curves: CurveEvidence, others: Sequence[TermEvidence] = ()) -> None:
        self.curves, self.columns, self.links = curves, curves.columns, curves.links
        self.kinds: list[TermEvidence] = [curves, *others]
        self.weighed: dict[Key, Assessment] = {}  # assessments that still hold
        self.refuted: dict[Key, float] = {}  # the log odds of links, and other blocks, that may not return
        self._defended: set[tuple[int, ...]] = set()  # columns whose best replacement fell clearly short
        self._confirmed: set[tuple[int, ...]] = set()  # columns that are clearly no coincidence
        self._gains: dict[tuple[int, ...], Gain] = {}  # the last of each, which the beliefs ask for again
        self._jointly = True  # are absent columns still to be tried together?

    def forget(self) -> None:
        """Take nothing as settled, as when the noise has shrunk and finer detail shows."""
        self.curves.forget()
        self._defended.clear()
        self._confirmed.clear()
        self._jointly = True

    def run(self, posterior: Posterior, thorough: bool, fresh: bool = False) -> None:
        """Sweep from `posterior` until the blocks settle. A `fresh` model may be far off."""
        self.posterior, self.weighed = posterior, {}
        self._settle()
        if (thorough or fresh) and self._jointly:
            self._try_together()
        # A quick search that goes on from another leaves the clear curves where that put them.
        stay = () if fresh else self.curves.tuned
        moves = [[j] for j in self.posterior.columns if thorough or not (self._plain(j) or j in stay)]
        moves += [terms for terms in self._present_links().values() if len(terms) > 1 and thorough]
        if [terms for terms in moves if tuple(terms) not in self._defended and self._exchange(terms)]:
            self._settle()
        if thorough:
            self._causes_first()
            self._admit_near_misses()

    def _try_together(self) -> None:
        before = self.posterior
        outside = [j for j, c in enumerate(self.columns) if j not in before.blocks and c.pooled]
        if len(outside) > MOST_TOGETHER:
            outside = [j for j in outside if not self.columns[j].spread]
        if 1 < len(outside) < len(before.sums.weights) / 3:
            self._move_to(self.curves.together(before, outside))
        self._jointly = self.posterior.blocks.keys() != before.blocks.keys()

    def _plain(self, j: int) -> bool:
        return self.posterior.blocks[j].constant and len(self.posterior.with_dependants([j])) == 1

    def _present_links(self) -> dict[int, list[int]]:
        links: dict[int, list[int]] = {}
        for j in self.posterior.columns:
            links.setdefault(int(self.links[j]), []).append(j)
        return links

    def _settle(self) -> None:
        for _ in range(16):
            before = self.posterior.structure
            for kind in self.kinds:
                for key in kind.due(self.posterior, self.weighed):
                    if not isinstance(key, int) and key in self.refuted:
                        continue
                    if key not in self.weighed or (self.weighed[key].gain <= 0 and not isinstance(key, int)):
                        found, posterior = kind.weigh(self.posterior, key)
                        self._take(posterior)
                        self.weighed[key] = found
            if self.posterior.structure == before:
                return

    def _take(self, posterior: Posterior) -> None:
        if posterior.structure != self.posterior.structure:
            self.weighed = {}
        self.posterior = posterior

    def _move_to(self, posterior: Posterior) -> None:
        if posterior is not self.posterior:
            self._take(posterior)
            self._settle()

    def _refilled(self, rest: Posterior, barred: np.ndarray) -> Posterior:
        """With the few constant terms that pay best, one after the other."""
        for _ in range(4):
            odds = np.where(barred, -np.inf, self.curves.constant_odds(rest))
            if odds[best := int(odds.argmax())] <= 0:
                break
            rest = rest.including({best: self.columns[best].constant()})
        return rest

    def _rivals(self, terms: list[int], barred: np.ndarray) -> Rivals:
        rest = self.posterior.without(*self.posterior.with_dependants(terms))
        odds, best = self.curves.constant_odds(rest), self._refilled(rest, barred)
        options = dict.fromkeys(list(best.blocks)[len(rest.blocks) :][:1], best)
        for kind in self.kinds if len(terms) == 1 else ():
            for k, rival in kind.stand_ins(self.posterior, terms[0]).items():
                if not barred[k] and rival.log_evidence > options.get(k, rest).log_evidence:
                    options[k] = rival
        for k, rival in options.items():
            odds[k] = max(odds[k], rival.log_evidence - rest.log_evidence)
        return Rivals(rest, odds, max([rest, *options.values()], key=lambda rival: rival.log_evidence))

    def _exchange(self, terms: list[int]) -> bool:
        """Drop these columns for whatever does their work better."""
        if any(self.columns[j].required or j not in self.posterior.blocks for j in terms):
            return False
        best = self._rivals(terms, np.zeros(len(self.columns), dtype=bool)).best
        if best.log_evidence < self.posterior.log_evidence - CLEAR:
            self._defended.add(tuple(terms))
        if best.log_evidence < self.posterior.log_evidence + WORTHWHILE:
            return False
        self._take(best)
        return True

    def _causes_first(self) -> None:
        """Offer the work of the cycles, then of the trend, to measured causes; keep the better result.

        Once a free function of time has absorbed a seasonal or slow cause, no single move brings it back.
        """
        nuisance = np.array([column.nuisance for column in self.columns])
        for required in (False, True):
            posterior, weighed, tuned = self.posterior, self.weighed, dict(self.curves.tuned)
            free = [j for j in posterior.columns if nuisance[j] and self.columns[j].required == required]
            if all(posterior.blocks[j].constant and required for j in free):
                continue
            stiff = posterior.without(*free).including(
                {j: self.columns[j].constant() for j in free if required}
            )
            causes = self._refilled(stiff, nuisance)
            lost, regained = (each.log_evidence - stiff.log_evidence for each in (posterior, causes))
            if not set(self.links[causes.columns]) - set(self.links[stiff.columns]) or regained <= lost / 3:
                continue
            if self._worth_settling(causes, [j for j in causes.columns if j not in stiff.blocks], free):
                self.curves.tuned = dict(tuned)
                self._move_to(causes)
            if self.posterior.log_evidence < posterior.log_evidence + WORTHWHILE:
                self.posterior, self.weighed, self.curves.tuned = posterior, weighed, tuned

    def _worth_settling(self, trial: Posterior, causes: list[int], free: list[int]) -> bool:
        """Does any of these causes keep a chance once the `free` functions of time are back and retuned?"""
        trial = trial.including({j: self.posterior.blocks[j] for j in free})
        for j in free:
            trial = self.curves.weigh(trial, j)[1]
        return any(trial.log_evidence - trial.without(j).log_evidence >= IDLE for j in causes)

    def _admit_near_misses(self) -> None:
        for j, found in list(self.weighed.items()):
            if isinstance(j, int) and j not in self.posterior.blocks and self.links[j] not in self.refuted:
                self.weighed[j] = again = self.curves.weigh_by_peers(self.posterior, j, found)
                if again.gain > 0:
                    self.posterior = self.posterior.including({j: again.prior})

    def _gain(self, terms: list[int]) -> Gain:
        """The log odds of these present terms, of one link, against their absence or their smooth parts."""
        posterior, regressors = self.posterior, self.curves.regressors
        rest = posterior.without(*posterior.with_dependants(terms))
        if (known := self._gains.get(tuple(terms))) and known.rest is rest:
            return known
        share, link = sandwich_correction(rest, posterior), rest.entry_odds[terms[0]]
        prior = link + max(self.columns[j].cost for j in terms)
        odds = prior + tempered(posterior.log_evidence - rest.log_evidence - prior, share)
        parts = {j: SmoothPart.of(regressors, j, posterior.blocks[j]) for j in terms if odds > 0}
        if any(parts.values()):
            odds = -np.logaddexp(-odds, -self._lead(parts, rest, share))
        self._gains[tuple(terms)] = gain = Gain(float(odds), share, rest)
        return gain

    def _lead(self, parts: Mapping[int, SmoothPart | None], rest: Posterior, share: float) -> float:
        """The log odds of a link's terms against their smooth parts. `share` is that of the whole link."""
        posterior, sums = self.posterior, self.posterior.sums
        # What their departures from those parts explain is nearly the same, and will do if it is a lot.
        departures = sum(
            posterior.on_rows(j) * (self.columns[j].values - (part.regressor if part else 0))
            for j, part in parts.items()
        )
        pulls = sums.weights * departures
        rough = pulls.dot(departures / 2 + sums.target - posterior.fitted) - rest.explained(pulls) / 2
        if share * rough > 8 * CLEAR:
            return share * rough
        shared = rest.including({part: posterior.blocks[j] for j, part in parts.items() if part})
        lead = posterior.log_evidence - shared.log_evidence - rest.entry_odds[next(iter(parts))]
        return min(lead, lead * sandwich_correction(shared, posterior))

    def _coincidence(self, terms: list[int]) -> Gain | None:
        if tuple(terms) in self._confirmed:
            return None
        if (gain := self._gain(terms)).odds > 2 * CLEAR:
            self._confirmed.add(tuple(terms))
        return gain if gain.odds < 0 else None

    def drop_coincidences(self) -> None:
        """Drop for good what fails the sandwich correction, or what a shared trend explains as well."""
        for _ in range(4):
            before = self.posterior
            for link, terms in self._present_links().items():
                if any(self.columns[j].required for j in terms):
                    continue
                if gain := self._coincidence(terms):
                    self.refuted[link], self.curves.costs[self.links == link] = gain.odds, -np.inf
                    self._take(gain.rest)
                    continue
                for j in terms if self.columns[terms[0]].smooth else ():
                    if len(self._present_links()[link]) > 1 and (gain := self._coincidence([j])):
                        self.curves.costs[j] = -np.inf
                        self._take(gain.rest)
            for key in [key for key in self.posterior.blocks if not isinstance(key, int)]:
                rest = self.posterior.without(key)
                share = sandwich_correction(rest, self.posterior)
                if tempered(self.posterior.log_evidence - rest.log_evidence, share) < 0:
                    self.refuted[key] = 0.0
                    self._take(rest)
            if self.posterior is before:
                return
            self._settle()

    def beliefs(self) -> tuple[list[Belief], list[LinkOdds]]:
        """The odds of each column, and of its link."""
        posterior, links = self.posterior, self.links
        gains, varying = np.logaddexp.reduce([kind.odds(posterior, self.weighed) for kind in self.kinds])
        given = np.array([self.refuted.get(link, -np.inf) for link in range(len(links))])
        gains = np.where(np.isfinite(given[links]), -np.inf, gains.clip(max=0))
        np.logaddexp.at(given, links, gains)
        overall, present = given.clip(max=0), self._present_links()
        for j in posterior.columns:
            alone = len(present[int(links[j])]) == 1
            gains[j] = np.inf if self.columns[j].required or alone else max(self._gain([j]).odds, 0)
        absent = ~np.isin(links, list(present))
        for link, terms in present.items():
            given[link], rivals = self._link_odds(terms)
            # A link that a look-alike could replace shares its odds with it.
            overall[link] = given[link] - np.logaddexp.reduce([0, *rivals])
            gains[absent] = np.logaddexp(gains, rivals - given[link])[absent]
            np.logaddexp.at(overall, links[absent], rivals[absent] - given[link])
        information, score = posterior.constants
        total = information + 1 / self.curves.variances
        rows = np.array([np.minimum(gains, overall[links]), varying, score / total, total**-0.5])
        by_link = {link: LinkOdds(float(overall[link]), float(given[link])) for link in set(links.tolist())}
        return list(map(Belief, *rows.tolist())), [by_link[link] for link in links.tolist()]

    def _link_odds(self, terms: list[int]) -> tuple[float, np.ndarray]:
        """The log odds of a present link, and of each other link's column in its place, against neither."""
        own = self.links == self.links[terms[0]]
        if any(self.columns[j].required for j in terms):
            return np.inf, np.full(len(own), -np.inf)
        rest, odds, _ = self._rivals(terms, own)
        gain, share, _ = self._gain(terms)
        behind = share * (odds - self.posterior.log_evidence + rest.log_evidence)
        # With other lags the link would be there all the same.
        other_lags = own & (np.arange(len(own)) != (terms[0] if len(terms) == 1 else -1))
        # Only what a rival gains from this link's absence counts against it.
        rivals = ~own & (odds > self.curves.constant_odds(self.posterior) + 1)
        total = gain + np.logaddexp.reduce([0, *behind[other_lags].clip(max=0)])
        return float(total), np.where(rivals, gain + behind, -np.inf)

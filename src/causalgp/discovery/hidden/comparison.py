"""Whether there are hidden causes and noisy sensors: the best systems with and without them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import comb, log

import numpy as np

from causalgp.discovery.hidden import priors
from causalgp.discovery.hidden.selection import Allowed, Choice, Selection
from causalgp.discovery.hidden.spectrum import Spectrum
from causalgp.discovery.hidden.starts import (
    apart,
    halfway,
    in_order,
    principal,
    sparsest_order,
    unlinked,
    with_one_more,
)
from causalgp.discovery.hidden.whittle import Likelihood, System

MOST_HIDDEN = 4
FEW = 12  # series, up to which a search starts from every edge
ONE_SIDED = 10  # times more of one series' noise than of any other's
CLEAR = 3.0  # standard errors
MANY = 20  # series, among which a few correlate as under a common cause by chance


def links_of(system: System) -> int:
    return int((system.edges.any(0) & ~np.eye(system.size, dtype=bool)).sum())


def score(choice: Choice) -> float:
    """The log odds by which systems of different kinds are compared, up to a constant."""
    has = choice.has
    # Links are dearer beside a hidden cause only for choosing them: that would favour the cause.
    refund = priors.LINK_COST * bool(has.hidden) * links_of(has)
    # The odds against just these series being reached, and being noisy.
    which = sum(log(comb(has.size, count)) for count in (*has.loadings.any(0).sum(0), has.sensors.sum()))
    refund += priors.SAME_SIGN * np.count_nonzero(choice.system.edges[0] * choice.system.edges[1] > 0)
    refund += (priors.HIDDEN_COST - priors.FURTHER_HIDDEN_COST) * max(has.hidden - 1, 0)
    return float(choice.score + refund - which - priors.SENSORS_COST * has.sensors.any())


def favoured(rivals: list[Choice]) -> list[Choice]:
    """Those that would be clearly better than the first, were they spared the cost of a hidden cause."""
    least = score(rivals[0]) - priors.HIDDEN_COST + priors.PLAUSIBLE
    return [each for each in rivals if score(each) >= least]


@dataclass(frozen=True)
class Comparison:
    spectrum: Spectrum
    allowed: Allowed
    suspected: bool = False  # whether something other than the spectrum points to a hidden cause

    @cached_property
    def hints_at_hidden(self) -> bool:
        """Sensor noise can drown a sluggish hidden cause at all but the low frequencies."""
        spectrum, low = self.spectrum, self.spectrum.frequencies < np.pi / 4
        return self.suspected or any(
            _share_a_cause(
                np.tensordot(counts, spectrum.periodogram.real, 1), 2 * counts.sum(), self.allowed.loadings
            )
            for counts in (spectrum.counts, spectrum.counts * low)
        )

    @property
    def hints_at_sensors(self) -> bool:
        """A noisy reading is improved by older ones, and by those of its effects."""
        terms = self.spectrum.lagged != 0
        links = terms.any(0) & ~np.eye(self.spectrum.size, dtype=bool)
        older = terms[2:].any() or not self.allowed.edges[2:].any()
        return bool(self.allowed.sensors.any() and (older or (links & links.T).any()))

    def rivals(self, most_links: float = np.inf) -> list[Choice]:
        """The best systems found of each kind, best first.

        Empty if all have more than `most_links` links.
        """
        found = self._search(most_links)
        return self._allowing_for_smoothing(found) if found and found[0].system.hidden else found

    def _allowing_for_smoothing(self, found: list[Choice]) -> list[Choice]:
        """With a hidden cause as a mere doubt, if it isn't needed where all series are smoothed alike.

        One filter on all series, such as a moving average or a haemodynamic response, gives each link all of
        its lags, while a hidden cause still needs one loading a series. So it can win by thrift alone.
        """
        plain = next(choice for choice in found if not choice.system.hidden)
        memory = np.median(plain.system.edges.diagonal(0, 1, 2), axis=1)
        if memory[2] >= 0:  # no smoother than a series that only fades
            return found
        spectrum, jacobian = self.spectrum.unsmoothed(memory)
        alike = Comparison(spectrum, self.allowed, suspected=True)._search(np.inf)
        cost = priors.SMOOTHING_COST + np.count_nonzero(memory) * log(spectrum.rows) / 2
        needed = any(each.system.hidden for each in favoured(alike))
        if needed or score(alike[0]) + jacobian - cost < score(found[0]):
            return found
        loss = score(found[0]) - score(plain) + priors.HIDDEN_COST / 2
        found = [replace(each, score=each.score - loss) if each.system.hidden else each for each in found]
        return sorted(found, key=score, reverse=True)

    def _search(self, most_links: float) -> list[Choice]:
        exact = replace(self.allowed, sensors=np.zeros_like(self.allowed.sensors))
        plain = Selection(self.spectrum, exact, 0)
        costs = System(
            self.spectrum.size, 0, plain.prices.each + plain.prices.opening * (plain.prices.groups >= 0)
        )
        start, clear = in_order(
            self.spectrum, sparsest_order(self.spectrum, np.where(exact.edges, costs.edges, np.inf))
        )
        sparsest = cache(lambda: plain.improve(plain.fit(start, clear)))
        hinted = self.hints_at_hidden and (start.size <= MANY or _has_dense_part(start, self.spectrum.rows))
        found = list(self._with_hidden_causes(most_links, sparsest)) if hinted else []
        if not found and links_of(start.like(clear)) > 2 * most_links:
            return []
        # Under a hidden cause of many series this search is long and hopeless: at best it could keep the fit
        # of all terms for a part of what the clear ones cost.
        hope = Likelihood(self.spectrum, start).value - plain.prices.of(clear & plain.allowed) / 3
        if start.size > FEW and found and max(map(score, found)) > hope:
            found.append(plain.fit(start, clear, 0))
        else:
            found += [sparsest(), *self._with_sensors(sparsest())]
        best = max(found, key=score).system
        if best.hidden and best.sensors.any():
            without = Selection(self.spectrum, exact, best.hidden)
            found.append(without.improve(without.fit(best, best.values != 0)))
        sparse = min(links_of(choice.system) for choice in found) <= most_links
        return sorted(found, key=score, reverse=True) if sparse else []

    def _shrunk(self, selection: Selection, start: System, first_lag: int = 0) -> Choice:
        """From `start` with every loading and sensor, and among few series with every link up to lag 1.

        Many series pin a hidden cause down whatever their links, so those can be added step by step.
        """
        has = _with_every_part(start)
        if start.size > FEW:
            return selection.fit(start, has.values, 4)
        has.edges[first_lag:2] = True
        return selection.shrink(start, has.values)

    def _with_sensors(self, plain: Choice) -> Iterator[Choice]:
        selection, has = Selection(self.spectrum, self.allowed, 0), plain.has
        has.sensors[:] = has.size <= FEW
        yield (near := selection.improve(selection.fit(plain.system, has.values)))
        # Same-time edges that stand in for sensor noise hold that search back, so one starts without any.
        # By chance each sensor gains a quarter: half a chi-square, whenever its variance comes out positive.
        hinted = near.score > plain.score + has.size / 4 if has.size <= FEW else score(near) > score(plain)
        if hinted or has.size <= 3:
            yield selection.improve(self._shrunk(selection, unlinked(plain.system), 1))

    def _with_hidden_causes(self, most_links: float, plain: Callable[[], Choice]) -> Iterator[Choice]:
        """The best systems found with one hidden cause, with two, and so on while that helps."""
        most, tries = min(MOST_HIDDEN, (int(self.allowed.loadings.sum()) - 1) // 2), []
        if most and self.spectrum.size <= FEW:
            # The full search is dear. It waits until a cause has gained something beside the plain edges.
            selection, start = Selection(self.spectrum, self.allowed, 1), halfway(plain().likelihood)
            tries.append(selection.improve(selection.fit(start, _with_every_part(start).values, 8)))
            if not self.suspected and score(tries[0]) < score(plain()) - priors.HIDDEN_COST - selection.occam:
                return
        start, to_beat = apart(self.spectrum), -np.inf
        best = Selection(self.spectrum, self.allowed, 0).fit(start, start.values != 0, 6)
        for hidden in range(1, most + 1):
            selection = Selection(self.spectrum, self.allowed, hidden)
            best = self._searched(selection, with_one_more(best.likelihood), tries if hidden == 1 else [])
            if links_of(best.system) > most_links:
                continue
            if not _is_hidden(best.system):
                return
            yield best
            if score(best) < to_beat or (tries and score(best) < score(plain())):
                return
            to_beat = score(best)

    def _searched(self, selection: Selection, start: System, tries: list[Choice]) -> Choice:
        """Few series leave a hidden cause loose, and the search has many optima: it gets several starts."""

        def searched(start: System, first_lag: int) -> Choice:
            return selection.improve(self._shrunk(selection, start, first_lag))

        def merit(choice: Choice) -> float:
            return score(choice) - priors.HIDDEN_COST * (not _is_hidden(choice.system))

        if start.size > FEW:
            return selection.narrowed(searched(start, 0))
        starts = [start]
        if start.hidden == 1:
            starts = [selection.fit(start, start.values != 0, 6).system, principal(self.spectrum)]
        best = max([*tries, *(searched(each, 0) for each in starts)], key=merit)
        # A hidden cause and a series with many effects easily take each other's place.
        for _ in range(3):
            again = max(searched(best.system, 1), searched(unlinked(best.system), 1), key=merit)
            if merit(again) < merit(best) + 0.5:
                break
            best = again
        return best


def _with_every_part(system: System) -> System:
    """Which parameters it has, with all loadings and sensors added."""
    has = system.like(system.values != 0)
    has.sensors[:] = has.loadings[:] = True
    return has


def _share_a_cause(covariance: np.ndarray, rows: float, among: np.ndarray) -> bool:
    """Do three series correlate as a common cause makes them, with no one series explaining a pair?"""
    sd, least = np.sqrt(covariance.diagonal()).clip(1e-9), CLEAR / np.sqrt(max(rows, 1))
    correlation = (covariance / np.outer(sd, sd)).clip(-0.9999, 0.9999)
    signs = np.sign(correlation) * (abs(correlation) > least) * np.outer(among, among)
    np.fill_diagonal(signs, 0)
    for given, row in enumerate(correlation):
        stays = (correlation - np.outer(row, row)) * signs > least * np.sqrt(np.outer(1 - row**2, 1 - row**2))
        stays[given] = stays[:, given] = True
        signs *= stays
    return bool((abs(signs) @ abs(signs) * abs(signs) + signs @ signs * signs).any())


def _has_dense_part(system: System, rows: float) -> bool:
    """Are there series that each share an edge with three of the others, as under a hidden cause of four?"""
    # Of all the pairs, fewer than one a series pass by chance.
    edges = system.edges[0] ** 2 * rows / system.noises[:, None] > 2 * np.log(system.size) + 4
    linked = edges | edges.T
    while len(linked) and (loose := linked.sum(0) < 3).any():
        linked = linked[np.ix_(~loose, ~loose)]
    return bool(len(linked))


def _is_hidden(system: System) -> bool:
    """Does each hidden cause reach three series, and is it more than the own noise of one of them?"""
    ratios = np.sort((system.loadings**2).sum(0) / (system.noises + system.sensors)[:, None], axis=0)
    return bool((ratios[-3] > 0).all() and (ratios[-1] < ONE_SIDED * ratios[-2].clip(0.1)).all())

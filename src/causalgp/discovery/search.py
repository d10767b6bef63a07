"""From a design to chosen terms: the lags, then the same-time order, then every equation in full."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import permutations

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import LEVEL, independence, measured
from causalgp.discovery.families import Family
from causalgp.discovery.lags import Candidates, farther_lags
from causalgp.discovery.order import OrderSearch, Rival, edges_of, same_time_causes
from causalgp.discovery.rules import Rules
from causalgp.discovery.terms import Fit, Structure, Term, Windows
from causalgp.discovery.turning import find_turns
from causalgp.discovery.workers import Workers


def same_time(causes: Iterable[str]) -> set[Term]:
    return {Term(cause, 0) for cause in causes}


class Search:
    def __init__(self, family: Family, design: Design, rules: Rules, workers: Workers) -> None:
        self.family, self.design, self.rules, self.workers = family, design, rules, workers
        self.candidates = Candidates.sparse(design.names, rules)
        self.lagged = {name: self.candidates.near() for name in design.names}  # the lags to try, by effect
        self.orders = OrderSearch(design.names, rules, self._fit_with_causes, workers.progress)
        self.reduced: dict[str, Fit] = {}  # the equations without same-time causes
        self.likely: dict[str, set[Term]] = {}  # the lagged terms that the order search tries

    def run(self) -> tuple[dict[str, Fit], Structure]:
        """Thorough fits of all equations. Afterwards `design` has the windows of edges that turn round."""
        order = self.orders.order
        known = not any(self.rules.allows(Term(b, 0), a) for i, a in enumerate(order) for b in order[i + 1 :])
        if not known or self.rules.lags is None:
            self._find_lags()
        if known:
            fits = self._in_full(self.reduced)
            return fits, Structure(order, dict.fromkeys(edges_of(fits), "given"))
        self._find_neighbours()
        rivals = self.orders.run()
        fits = self.orders.fits(self.orders.order)
        self.candidates = self.candidates.learned({name: fit.terms for name, fit in fits.items()})
        fits = self._in_full(fits)
        if self.orders.link(
            edges_of(fits)
        ):  # links too weak for the first screen; their direction is untested
            order, rivals = self.orders.order, self.orders.run()
            if self.orders.order != order:
                fits = self._in_full(self.orders.fits(self.orders.order))
        windows = find_turns(self.design.steps, fits, rivals, self._fit_in_windows)
        self.design = replace(self.design, windows=windows)
        directions = {edge: self._direction(*edge, fits, rivals.get(edge)) for edge in edges_of(fits)}
        plausible = {
            r.order: -r.margin.log_odds
            for e, r in rivals.items()
            if directions.get(e, "decided") != "decided"
        }
        return fits, Structure(self.orders.order, directions, plausible, windows)

    def fit_all(
        self, terms: Mapping[str, set[Term]], starts: Mapping[str, Fit], stage: str, thorough: bool = True
    ) -> dict[str, Fit]:
        jobs = [
            (name, self.candidates.of(name, each), starts.get(name), thorough) for name, each in terms.items()
        ]
        return dict(zip(terms, self.workers.map(self.family(self.design).fit, jobs, stage)))

    def _find_lags(self) -> None:
        self.reduced = self.fit_all(self.lagged, {}, "Finding lagged causes")
        for _ in range(4 if self.rules.lags is None else 0):
            farther = farther_lags(self.design, self.family(self.design), self.reduced)
            grown = {
                name: terms | farther[name] for name, terms in self.lagged.items() if farther[name] - terms
            }
            again = self.fit_all(grown, self.reduced, "Trying longer lags")
            settled = all(fit.terms == self.reduced[name].terms for name, fit in again.items())
            self.lagged |= grown
            self.reduced |= again
            if settled:
                break

    def _find_neighbours(self) -> None:
        names = self.design.names
        open_pairs = {(a, b) for a, b in permutations(names, 2) if self.rules.allows(Term(a, 0), b)}
        others = {a: [b for b in names if {(a, b), (b, a)} & open_pairs] for a in names}
        jobs = [(name, others[name], self.reduced) for name in names if others[name]]
        found = self.workers.map(self.family(self.design).neighbours, jobs, "Finding same-time links")
        self.orders.link((job[0], other) for job, each in zip(jobs, found) for other in each)
        self.orders.link(edges_of(self.reduced))  # the required ones
        for name in names:
            # Without its same-time causes, an equation shows their lagged causes too, or hides its own.
            around = (self.reduced[other].terms for other in (name, *self.orders.neighbours[name]))
            self.likely[name] = {term for terms in around for term in terms if term.lag}
            self.lagged[name] = self.lagged[name] | self.likely[name]
            self.orders.known[name][same_time_causes(self.reduced[name])] = self.reduced[name]

    def _fit_with_causes(self, wanted: list[tuple[str, frozenset[str], Fit | None]]) -> list[Fit]:
        # One prior for the whole search, or early fits could not be compared with later ones.
        candidates = Candidates.sparse(self.design.names, self.rules)
        jobs = [
            (name, candidates.of(name, self.likely[name] | same_time(c)), start, False)
            for name, c, start in wanted
        ]
        return self.workers.map(self.family(self.design).fit, jobs)

    def _in_full(self, starts: Mapping[str, Fit]) -> dict[str, Fit]:
        order = self.orders.order
        terms = {
            name: self.lagged[name] | same_time(order[: order.index(name)]) for name in self.design.names
        }
        return self.fit_all(terms, starts, "Fitting the equations")

    def _fit_in_windows(self, windows: Windows, effect: str, causes: frozenset[str], start: Fit) -> Fit:
        candidates = self.candidates.of(effect, self.lagged[effect] | same_time(causes))
        return self.family(replace(self.design, windows=windows)).fit(effect, candidates, start, True)

    def _direction(self, cause: str, effect: str, fits: Mapping[str, Fit], rival: Rival | None) -> str:
        def holds(cause: str, effect: str, fits: Mapping[str, Fit]) -> bool:
            sources = [measured(self.design, Term(cause, 0), effect), fits[cause].shocks]
            return independence(fits[effect].shocks, sources) >= LEVEL

        if not self.rules.allows(Term(effect, 0), cause):
            return "given"
        if (cause, effect) in self.design.windows:
            return "decided" if holds(cause, effect, fits) else "misfit"
        if holds(cause, effect, fits):
            return "decided" if rival and rival.margin.decisive else "undecided"
        if rival and not holds(effect, cause, self.orders.fits(rival.order)):
            return "hidden cause"
        return "misfit"

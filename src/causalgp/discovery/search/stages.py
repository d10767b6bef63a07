"""From a design to chosen terms: the lags, then the same-time order, then every equation in full."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import LEVEL, independence, measured
from causalgp.discovery.families import Family
from causalgp.discovery.lags import Candidates, farther_lags
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.lead_lag import CLEAR_LEAD, LEAST_SERIES, Lead, leads, standing_out
from causalgp.discovery.search.order import OrderSearch, Rival, edges_of, same_time_causes
from causalgp.discovery.search.turning import find_turns
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import Workers
from causalgp.scm.terms import Structure, Term, Windows, in_force

Edge = tuple[str, str]
# Neighbours times lagged terms in a typical equation. Past this, refitting the lags for every order
# takes too long, and orders are compared on the residuals alone, as in the paper's second step.
MOST_WORK = 120
TURN = 50  # steps by which the date of a turn may be off
SEARCH_ROWS = 100_000  # enough to find lags and an order by; the final equations use every row


def same_time(causes: Iterable[str]) -> set[Term]:
    return {Term(cause, 0) for cause in causes}


def _amid_guesses(directions: Mapping[Edge, str]) -> list[Edge]:
    """Decided edges whose many neighbours are nearly all guesses, as under a hidden common cause."""
    lonely = []
    for edge in (edge for edge, grounds in directions.items() if grounds == "decided"):
        near = [grounds for other, grounds in directions.items() if other != edge and set(other) & set(edge)]
        if len(near) >= 4 and near.count("decided") < len(near) / 3:
            lonely.append(edge)
    return lonely


class Search:
    def __init__(self, family: Family, design: Design, rules: Rules, workers: Workers) -> None:
        self.family, self.design, self.rules, self.workers = family, design, rules, workers
        self.sample = design.thinned(SEARCH_ROWS)
        self.thinned = self.sample is not design
        self.candidates = Candidates.sparse(design.names, rules)
        self.lagged = {name: self.candidates.near() for name in design.names}  # the lags to try, by effect
        self.orders = OrderSearch(design.names, rules, self._fit_with_causes, workers.progress)
        self.reduced: dict[str, Fit] = {}  # the equations without same-time causes
        self.likely: dict[str, set[Term]] = {}  # the lagged terms that the order search tries
        self.left: Design | None = None  # what the lags leave, if the order is searched on that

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
        if self._mostly_misfit():
            return self._despite_hidden_cause()
        rivals = self.orders.run()
        order, starts = self.orders.order, self._starts()
        chosen = {name: fit.terms | starts[name].terms for name, fit in self.orders.fits(order).items()}
        self.candidates = self.candidates.learned(chosen)
        fits = self._in_full(starts)
        # Links too weak for the first screen have not had their direction tested yet.
        if self.orders.link(edges_of(fits)):
            rivals = self.orders.run()
        if self.orders.order != order:
            fits = self._in_full(self._starts())
        return self._orient(fits, rivals)

    def _orient(self, fits: dict[str, Fit], rivals: dict[Edge, Rival]) -> tuple[dict[str, Fit], Structure]:
        """Find edges that turn round, judge each direction, and let timing improve the guesses."""
        windows = find_turns(self.sample.steps, fits, rivals, self._fit_in_windows)
        self.design = replace(self.design, windows=windows)
        directions = {edge: self._direction(*edge, fits, rivals.get(edge)) for edge in edges_of(fits)}
        free = [edge for edge, grounds in directions.items() if grounds != "given"]
        timing = leads(self.design) if free and not windows else {}
        against = {(a, b): timing[b, a] for a, b in free if timing.get((b, a), Lead()).strength > CLEAR_LEAD}
        # Staggered readings fit no order of this model, so they can make a wrong one look decided.
        directions |= {
            e: "misfit" for e, lead in against.items() if lead.staggered and directions[e] == "decided"
        }
        directions |= dict.fromkeys(_amid_guesses({edge: directions[edge] for edge in free}), "misfit")
        guesses = [edge for edge in free if directions[edge] != "decided"]
        turned = [(b, a) for a, b in guesses if (a, b) in against]
        firm = [edge for edge in directions if edge not in guesses]
        if turned and self.orders.follow(
            [*firm, *sorted(turned, key=timing.__getitem__, reverse=True), *guesses]
        ):
            fits = self._in_full(self._starts())
            rivals, before = self.orders.rivals(), directions
            directions = {edge: self._direction(*edge, fits, rivals.get(edge)) for edge in edges_of(fits)}
            # What only looks decided beside a guess that was turned is no surer than that guess.
            directions |= {e: "undecided" for e, d in directions.items() if d == "decided" != before.get(e)}
        plausible = {
            rival.order: -rival.margin.log_odds
            for edge, rival in rivals.items()
            if directions.get(edge, "decided") != "decided"
        }
        return fits, Structure(self.orders.order, directions, plausible, windows)

    def _mostly_misfit(self) -> bool:
        """Do most same-time edges fail their check, even after two sweeps for a better order?"""
        for _ in range(2 if len(self.design.names) >= LEAST_SERIES else 0):
            self.orders.sweep()
            fits = self.orders.fits(self.orders.order)
            edges = edges_of(fits)
            if len(edges) < len(fits) or sum(self._holds(*edge, fits) for edge in edges) > len(edges) / 3:
                return False
        return len(self.design.names) >= LEAST_SERIES

    def _despite_hidden_cause(self) -> tuple[dict[str, Fit], Structure]:
        """Keep only links that stand out, and point them by their timing."""
        (same, lagged), timing = standing_out(self.design), leads(self.design)
        # What moves only in rare steps, such as a set-point, is not driven by a restless hidden cause.
        series = self.design.series
        steered = [(a, b) for a, b in permutations(series, 2) if series[a].sticky and not series[b].sticky]
        timed = sorted((edge for edge in timing if edge in same), key=timing.__getitem__, reverse=True)
        self.orders.follow([*steered, *timed])
        same, lagged = same | set(steered), lagged | set(steered)
        order, terms = self.orders.order, {}
        for name in self.design.names:
            causes = {cause for cause in order[: order.index(name)] if (cause, name) in same}
            sources = causes | {name} | {cause for cause, effect in lagged if effect == name}
            terms[name] = {term for term in self.lagged[name] if term.cause in sources} | same_time(causes)
        fits = self.fit_all(terms, {}, "Fitting the equations", True)
        directions = {
            (a, b): "given" if self._given(a, b) else "misfit" if self._holds(a, b, fits) else "hidden cause"
            for a, b in edges_of(fits)
        }
        return fits, Structure(order, directions, confounded=True)

    def fit_all(
        self, terms: Mapping[str, set[Term]], starts: Mapping[str, Fit], stage: str, thorough: bool
    ) -> dict[str, Fit]:
        jobs = [
            (name, self.candidates.of(name, each), starts.get(name), thorough) for name, each in terms.items()
        ]
        fitter = self.family(self.design if thorough else self.sample)
        return dict(zip(terms, self.workers.map(fitter.fit, jobs, stage)))

    def _find_lags(self) -> None:
        self.reduced = self.fit_all(self.lagged, {}, "Finding lagged causes", False)
        for _ in range(4 if self.rules.lags is None else 0):
            farther = farther_lags(self.sample, self.family(self.sample), self.reduced)
            grown = {
                name: terms | farther[name] for name, terms in self.lagged.items() if farther[name] - terms
            }
            again = self.fit_all(grown, self.reduced, "Trying longer lags", False)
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
        found = self.workers.map(self.family(self.sample).neighbours, jobs, "Finding same-time links")
        self.orders.link((job[0], other) for job, each in zip(jobs, found) for other in each)
        self.orders.link(edges_of(self.reduced))  # the required ones
        for name in names:
            # Without its same-time causes, an equation shows their lagged causes too, or hides its own.
            around = (self.reduced[other].terms for other in (name, *self.orders.neighbours[name]))
            self.likely[name] = {term for terms in around for term in terms if term.lag}
            self.lagged[name] = self.lagged[name] | self.likely[name]
        work = sum(len(self.orders.neighbours[name]) * len(self.likely[name]) for name in names) / len(names)
        if work > MOST_WORK:
            self.left = self.sample.left_by(self.reduced)
            return
        for name, fit in self.reduced.items():
            self.orders.known[name][same_time_causes(fit)] = fit

    def _fit_with_causes(self, wanted: list[tuple[str, frozenset[str], Fit | None]]) -> list[Fit]:
        # One prior for the whole search, or early fits could not be compared with later ones.
        candidates = Candidates.sparse(self.design.names, self.rules)
        jobs = []
        for name, causes, start in wanted:
            offered = candidates.of(name, self.likely[name] | same_time(causes))
            if self.left:
                offered = {term: odds for term, odds in offered.items() if term.lag == 0}
            jobs.append((name, offered, start, False))
        return self.workers.map(self.family(self.left or self.sample).fit, jobs)

    def _starts(self) -> dict[str, Fit]:
        """The nearest things to the final equations that the search has fitted."""
        return self.reduced if self.left else self.orders.fits(self.orders.order)

    def _in_full(self, starts: Mapping[str, Fit]) -> dict[str, Fit]:
        order = self.orders.order
        terms = {
            name: self.lagged[name] | same_time(order[: order.index(name)]) for name in self.design.names
        }
        return self.fit_all(terms, {} if self.thinned else starts, "Fitting the equations", True)

    def _fit_in_windows(self, windows: Windows, effect: str, causes: frozenset[str], start: Fit) -> Fit:
        candidates = self.candidates.of(effect, self.lagged[effect] | same_time(causes))
        return self.family(replace(self.design, windows=windows)).fit(effect, candidates, start, True)

    def _given(self, cause: str, effect: str) -> bool:
        return not self.rules.allows(Term(effect, 0), cause)

    def _holds(self, cause: str, effect: str, fits: Mapping[str, Fit]) -> bool:
        """Is the effect's noise independent of the cause, and of the cause's noise?"""
        design = self.sample if len(fits[effect].rows) == len(self.sample.steps) else self.design
        sources = [measured(design, Term(cause, 0), effect), fits[cause].shocks]
        # Rows near a turn may be on its wrong side, which is no fault of either direction.
        clear = [
            in_force(self.design.windows, Term(cause, 0), effect, design.steps + d) for d in (-TURN, TURN)
        ]
        return independence(np.where(clear[0] & clear[1], fits[effect].shocks, np.nan), sources) >= LEVEL

    def _direction(self, cause: str, effect: str, fits: Mapping[str, Fit], rival: Rival | None) -> str:
        if self._given(cause, effect):
            return "given"
        turns = (cause, effect) in self.design.windows
        if self._holds(cause, effect, fits):
            return "decided" if turns or (rival and rival.margin.decisive) else "undecided"
        if rival and not turns and not self._holds(effect, cause, self.orders.fits(rival.order)):
            return "hidden cause"
        return "misfit"

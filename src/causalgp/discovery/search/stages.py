"""From a design to chosen terms: lags, hidden parts, the same-time order, then every equation in full."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import permutations

from causalgp.discovery.design import Design
from causalgp.discovery.families import Family
from causalgp.discovery.lags import Candidates
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.directions import holds, resting_on, taking_back
from causalgp.discovery.search.equations import Equations, same_time
from causalgp.discovery.search.hidden_parts import HiddenSearch
from causalgp.discovery.search.lead_lag import staggered
from causalgp.discovery.search.order import OrderSearch, Rival, edges_of, same_time_causes
from causalgp.discovery.search.precedence import Edge, with_precedence
from causalgp.discovery.search.slow_sampling import SHORTCUT_COST, shortcuts
from causalgp.discovery.search.turning import find_turns
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import Workers
from causalgp.scm.model import SCM
from causalgp.scm.terms import Structure, Term, Windows

# Neighbours times lagged terms in a typical equation. Past this, refitting the lags for every order
# takes too long, and orders are compared on the residuals alone, as in the paper's second step.
MOST_WORK = 120


class Search:
    def __init__(self, family: Family, design: Design, rules: Rules, workers: Workers) -> None:
        self.design, self.rules, self.names = design, rules, design.names
        self.equations = Equations(family, design, rules, workers)
        self.orders = OrderSearch(self.names, rules, self._fit_with_causes, workers.progress)
        self.likely: dict[str, set[Term]] = {}  # the lagged terms that the order search tries
        self.left: Design | None = None  # what the lags leave, if the order is searched on that
        self.hidden = HiddenSearch(self.equations, rules)
        self.thorough: dict[str, tuple[dict[Term, float], Fit]] = {}  # the last offers, and their fits
        self.doubts: dict[Edge, str] = {}  # why a lagged link is a guess

    @property
    def candidates(self) -> Candidates:
        return self.equations.candidates

    def run(self) -> tuple[dict[str, Fit], Structure]:
        """Thorough fits of all equations. Afterwards `design` has their windows and offsets."""
        order = self.orders.order
        known = all(self._given(a, b) for i, a in enumerate(order) for b in order[i + 1 :])
        self.equations.find_lags(self.rules.lags is None)
        self.hidden.run()
        self.equations.candidates = replace(self.candidates, rules=self.hidden.rules)
        if known:
            fits = self._in_full(self.equations.reduced)
            return fits, Structure(
                order, dict.fromkeys(edges_of(fits), "given"), confounded=bool(self.hidden.screened)
            )
        # Staggered readings fit no order of this model, and can make a wrong one look decided.
        rules = with_precedence(self.hidden.rules, staggered(self.design))
        self.orders = OrderSearch(self.names, rules, self._fit_with_causes, self.orders.progress)
        self._find_neighbours()
        rivals = self.orders.run()
        order, starts = self.orders.order, self._starts()
        chosen = {name: fit.terms | starts[name].terms for name, fit in self.orders.fits(order).items()}
        spectral = {name: self.hidden.terms(name) for name in self.names}
        self.equations.candidates = self.candidates.learned(spectral if self.hidden.parts else chosen)
        fits = self._in_full(starts)
        # Links too weak for the first screen have not had their direction tested yet.
        if self.orders.link(filter(self._open, edges_of(fits))):
            rivals = self.orders.run()
        if self.orders.order != order:
            fits = self._in_full(self._starts())
        return self._orient(fits, rivals)

    def refit(self, model: SCM) -> tuple[dict[str, Fit], Structure]:
        """Thorough fits in the model's order, of the terms that it tried, with hidden parts if it has any."""
        structure, equations = model.structure, self.equations
        tried = {name: set(equation.beliefs) for name, equation in model.equations.items()}
        equations.lagged = {name: {term for term in tried[name] if term.lag} for name in self.names}
        self.design = replace(self.design, windows=structure.windows)
        self.orders.order = structure.order
        if model.hidden or any(equation.sensor for equation in model.equations.values()):
            untried = {
                (c, e, lag)
                for c, e in permutations(self.names, 2)
                for lag in range(3)
                if Term(c, lag) not in tried[e]
            }
            equations.find_lags(False)
            self.hidden.rules = replace(self.rules, forbidden=self.rules.forbidden | untried)
            self.hidden.run()
        equations.candidates = self.candidates.learned(
            {name: one.listed for name, one in model.equations.items()}
        )
        fits = self._in_full({}, tried)
        self.doubts = {
            (c, e): k.grounds for e, one in model.equations.items() for c, k in one.links.items() if k.grounds
        }
        directions = {
            edge: structure.directions.get(edge, "given" if self._given(*edge) else "undecided")
            for edge in edges_of(fits)
        }
        return fits, replace(structure, directions=directions)

    def annotated(self, model: SCM) -> SCM:
        """The finished model with its hidden parts, and the grounds on which lagged links are guesses."""
        model, doubts = self.hidden.applied(model), self.doubts | self.hidden.doubts()
        equations = {}
        for effect, equation in model.equations.items():
            given = {term.cause for term in self.rules.requires(effect, 1) if term.lag}
            bent = {term.cause for term in equation.mechanism.terms if equation.mechanism.partners(term)}
            links = {}
            for cause, link in equation.links.items():
                grounds = doubts.get((cause, effect), "")
                # The spectrum sees only average slopes, and white errors make no link change or bend.
                unseen = grounds == "sensor noise" and (link.varying > 0.5 or cause in bent)
                links[cause] = replace(link, grounds="" if cause in given or unseen else grounds)
            equations[effect] = replace(equation, links=links)
        return replace(model, equations=equations)

    def _open(self, pair: Edge) -> bool:
        """Is the direction of a same-time edge between these two left to the order search?"""
        rules, (a, b) = self.orders.rules, pair
        return pair not in self.hidden.confounded and (
            rules.allows(Term(a, 0), b) or rules.allows(Term(b, 0), a)
        )

    def _find_neighbours(self) -> None:
        equations, reduced = self.equations, self.equations.reduced
        others = {a: [b for b in self.names if self._open((a, b))] for a in self.names}
        fitter, left = equations.family(equations.sample), equations.sample.left_by(reduced)
        jobs = [(name, others[name], reduced[name]) for name in self.names if others[name]]
        found = equations.workers.map(partial(fitter.neighbours, left), jobs, "Finding same-time links")
        self.orders.link((job[0], other) for job, each in zip(jobs, found) for other in each)
        self.orders.link(edges_of(reduced))  # the required ones
        for name in self.names:
            # Without its same-time causes, an equation shows their lagged causes too, or hides its own.
            around = (reduced[other].terms for other in (name, *self.orders.neighbours[name]))
            self.likely[name] = {term for terms in around for term in terms if term.lag}
            equations.lagged[name] = equations.lagged[name] | self.likely[name]
        work = sum(len(self.orders.neighbours[name]) * len(self.likely[name]) for name in self.names)
        if work > MOST_WORK * len(self.names):
            self.left = left
            return
        for name, fit in reduced.items():
            self.orders.known[name][same_time_causes(fit)] = fit

    def _fit_with_causes(self, wanted: list[tuple[str, frozenset[str], Fit | None]]) -> list[Fit]:
        # One prior for the whole search, or early fits could not be compared with later ones.
        equations, candidates = self.equations, Candidates.sparse(self.names, self.candidates.rules)
        jobs = []
        for name, causes, start in wanted:
            offered = candidates.of(name, self.likely[name] | same_time(causes))
            if self.left:
                offered = {term: odds for term, odds in offered.items() if term.lag == 0}
            jobs.append((name, offered, start, False))
        return equations.workers.map(equations.family(self.left or equations.sample).fit, jobs)

    def _starts(self) -> dict[str, Fit]:
        """The nearest things to the final equations that the search has fitted."""
        return self.equations.reduced if self.left else self.orders.fits(self.orders.order)

    def _in_full(
        self, starts: Mapping[str, Fit], terms: Mapping[str, set[Term]] | None = None
    ) -> dict[str, Fit]:
        equations, order = self.equations, self.orders.order
        terms = terms or {n: equations.lagged[n] | same_time(order[: order.index(n)]) for n in self.names}
        self.design = self.hidden.corrected(self.design, order, starts)
        offered = equations.offer({name: each | self.hidden.terms(name) for name, each in terms.items()})
        offered = {name: self.hidden.weighed(name, each) for name, each in offered.items()}
        for cause, effect in shortcuts(starts) if self.hidden.hopeful else ():
            offered[effect] |= {
                t: odds - SHORTCUT_COST for t, odds in offered[effect].items() if t.cause == cause
            }
        usable = equations.sample is equations.design
        starts = {name: fit for name, fit in starts.items() if usable and name not in self.design.offsets}
        # After a change of order most equations are as they were, or nearly.
        last = {name: each for name, each in self.thorough.items() if name not in self.design.offsets}
        kept = {name: fit for name, (tried, fit) in last.items() if tried == offered[name]}
        starts |= {name: fit for name, (_, fit) in last.items()}
        todo = {name: each for name, each in offered.items() if name not in kept}
        fits = kept | equations.fit(self.design, todo, starts, "Fitting the equations", True)
        self.thorough = {
            name: (offered[name], fits[name]) for name in fits if name not in self.design.offsets
        }
        return {name: self.hidden.calibrated(name, fits[name]) for name in self.names}

    def _fit_in_windows(self, windows: Windows, effect: str, causes: frozenset[str], start: Fit) -> Fit:
        candidates = self.candidates.of(effect, self.equations.lagged[effect] | same_time(causes))
        return self.equations.family(replace(self.design, windows=windows)).fit(
            effect, candidates, start, True
        )

    def _orient(self, fits: dict[str, Fit], rivals: dict[Edge, Rival]) -> tuple[dict[str, Fit], Structure]:
        """Find edges that turn round, judge each direction, and note the lagged links that rest on one."""
        windows = find_turns(self.equations.sample.steps, fits, rivals, self._fit_in_windows)
        self.design = replace(self.design, windows=windows)
        directions = {edge: self._direction(edge, fits, rivals.get(edge)) for edge in edges_of(fits)}
        strengths = {name: fit.strengths for name, fit in fits.items()}
        for edge, grounds in directions.items():
            if grounds not in ("given", "decided") and edge not in self.hidden.confounded:
                resting = resting_on(edge, self.equations.reduced, self.orders, rivals.get(edge))
                self.doubts |= dict.fromkeys(resting | taking_back(edge, strengths), "guessed same-time edge")
                if grounds == "hidden cause":  # which could as well reach one of the two later
                    self.doubts |= dict.fromkeys((edge, edge[::-1]), grounds)
        plausible = {
            rival.order: -rival.margin.log_odds
            for edge, rival in rivals.items()
            if directions.get(edge, "decided") != "decided"
        }
        return fits, Structure(self.orders.order, directions, plausible, windows, bool(self.hidden.screened))

    def _given(self, cause: str, effect: str) -> bool:
        return not self.rules.allows(Term(effect, 0), cause)

    def _direction(self, edge: Edge, fits: Mapping[str, Fit], rival: Rival | None) -> str:
        cause, effect = edge
        if self._given(cause, effect):
            return "given"
        if edge in self.hidden.confounded:
            return "hidden cause"
        turns = edge in self.design.windows
        if holds(self.design, cause, effect, fits):
            return "decided" if turns or (rival and rival.margin.decisive) else "undecided"
        if (
            rival
            and not turns
            and not holds(self.equations.sample, effect, cause, self.orders.fits(rival.order))
        ):
            return "hidden cause"
        return "misfit"

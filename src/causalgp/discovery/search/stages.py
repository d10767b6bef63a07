"""From a design to chosen terms: lags, hidden parts, the same-time order, then every equation in full."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations
from operator import call

from causalgp.discovery.design import Design
from causalgp.discovery.families import Family
from causalgp.discovery.lags import Candidates
from causalgp.discovery.rules import Rules
from causalgp.discovery.search.derived import GROUNDS, Derived
from causalgp.discovery.search.directions import holding, resting_on, taking_back
from causalgp.discovery.search.equations import Equations, same_time
from causalgp.discovery.search.hidden_parts import HiddenSearch
from causalgp.discovery.search.lead_lag import staggered
from causalgp.discovery.search.order import OrderSearch, Rival, edges_of, same_time_causes
from causalgp.discovery.search.order_fits import OrderFits, Question
from causalgp.discovery.search.precedence import Edge, with_precedence
from causalgp.discovery.search.slow_sampling import SHORTCUT_COST, shortcuts
from causalgp.discovery.search.turning import find_turns
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import Workers
from causalgp.scm.model import SCM
from causalgp.scm.terms import Structure, Term, Windows


class Search:
    def __init__(self, family: Family, design: Design, rules: Rules, workers: Workers) -> None:
        self.design, self.rules, self.names = design, rules, design.names
        self.equations = Equations(family, design, rules, workers)
        self.order_fits = OrderFits(self.equations)
        self.orders = OrderSearch(self.names, rules, self.order_fits)
        self.hidden = HiddenSearch(self.equations, rules)
        self.derived = Derived()
        self.thorough: dict[str, tuple[dict[Term, float], Fit]] = {}  # the last offers, and their fits
        self.doubts: dict[Edge, str] = {}  # why a lagged link is a guess
        self.unsure_forms: dict[Edge, str] = {}  # the same, for the derived series in the last fits

    @property
    def candidates(self) -> Candidates:
        return self.equations.candidates

    def run(self) -> tuple[dict[str, Fit], Structure]:
        """Thorough fits of all equations. Afterwards `design` has their windows and offsets."""
        order = self.orders.order
        known = all(self._given(a, b) for i, a in enumerate(order) for b in order[i + 1 :])
        self.equations.find_lags(self.rules.lags is None)
        self.derived = Derived.among(self.equations)
        self.hidden.rules = self.derived.narrowed(self.rules)
        # The search for hidden parts keeps to one core, and seldom changes which pairs are open.
        idle = self.equations.workers.cores > 1 and not known
        meanwhile = self.order_fits.neighbour_jobs(self._open) if idle else {}
        neighbours = self.hidden.run(meanwhile, self.derived.sources)
        self.equations.candidates = replace(self.candidates, rules=self.hidden.rules)
        if known:
            fits = self._in_full(self.equations.reduced)
            return fits, Structure(
                order, dict.fromkeys(edges_of(fits), "given"), confounded=bool(self.hidden.screened)
            )
        # Staggered readings fit no order of this model, and can make a wrong one look decided.
        rules = with_precedence(self.hidden.rules, [*self.derived.same_time, *staggered(self.design)])
        self.orders = OrderSearch(self.names, rules, self.order_fits)
        if self.hidden.parts is not None:  # a system fits the spectrum, and most of its directions will stand
            self.orders.begin_with(self.hidden.parts.same_time)
        self._find_neighbours(neighbours)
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
        self.doubts = {
            (c, e): k.grounds for e, one in model.equations.items() for c, k in one.links.items() if k.grounds
        }
        if model.latent or GROUNDS in self.doubts.values():
            equations.find_lags(False)
            self.derived = Derived.among(equations)
        if model.latent:
            untried = {
                (c, e, lag)
                for c, e in permutations(self.names, 2)
                for lag in range(3)
                if Term(c, lag) not in tried[e]
            }
            self.hidden.rules = replace(self.rules, forbidden=self.rules.forbidden | untried)
            self.hidden.run({}, self.derived.sources)
        equations.candidates = self.candidates.learned(
            {name: one.listed for name, one in model.equations.items()}
        )
        fits = self._in_full({}, tried)
        directions = {
            edge: structure.directions.get(edge, "given" if self._given(*edge) else "undecided")
            for edge in edges_of(fits)
        }
        return fits, replace(structure, directions=directions)

    def annotated(self, model: SCM) -> SCM:
        """The finished model with its hidden parts, and the grounds on which lagged links are guesses."""
        model, doubts = self.hidden.applied(model), self.unsure_forms | self.doubts | self.hidden.doubts()
        equations = {}
        for effect, equation in model.equations.items():
            given = {term.cause for term in self.rules.requires(effect, 1) if term.lag}
            bent = {term.cause for term in equation.mechanism.terms if equation.mechanism.partners(term)}
            links = {}
            for cause, link in equation.links.items():
                grounds = doubts.get((cause, effect), "")
                # The spectrum sees only average slopes, and white errors make no link change or bend.
                unseen = grounds == "sensor noise" and (link.varying > 0.5 or cause in bent)
                grounds = "" if cause in given or unseen else grounds
                links[cause] = link if grounds == link.grounds else replace(link, grounds=grounds)
            equations[effect] = replace(equation, links=links)
        return replace(model, equations=equations)

    def _open(self, pair: Edge) -> bool:
        """Is the direction of a same-time edge between these two left to the order search?"""
        rules, (a, b) = self.orders.rules, pair
        return pair not in self.hidden.confounded and (
            rules.allows(Term(a, 0), b) or rules.allows(Term(b, 0), a)
        )

    def _find_neighbours(self, known: Mapping[Question, set[str]]) -> None:
        jobs, reduced = self.order_fits.neighbour_jobs(self._open), self.equations.reduced
        left = {question: job for question, job in jobs.items() if question not in known}
        answers = self.equations.workers.map(call, list(zip(left.values())), "Finding same-time links")
        found = {**known, **dict(zip(left, answers))}
        self.orders.link((question[0], other) for question in jobs for other in found[question])
        self.orders.link(edges_of(reduced))  # the required ones
        self.order_fits.prepare(self.orders.neighbours)
        for name, fit in () if self.order_fits.on_residuals else reduced.items():
            self.orders.known[name][same_time_causes(fit)] = fit

    def _starts(self) -> dict[str, Fit]:
        """The nearest things to the final equations that the search has fitted."""
        return self.equations.reduced if self.order_fits.on_residuals else self.orders.fits(self.orders.order)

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
        guessed = {edge for edge in self.derived.same_time if not self._given(*edge)}
        self.unsure_forms = self.derived.doubts(fits, guessed)
        return {n: self.hidden.calibrated(n, self.derived.unrivalled(fits[n])) for n in self.names}

    def _fit_in_windows(self, windows: Windows, effect: str, causes: frozenset[str], start: Fit) -> Fit:
        candidates = self.candidates.of(effect, self.equations.lagged[effect] | same_time(causes))
        return self.equations.family(replace(self.design, windows=windows)).fit(
            effect, candidates, start, True
        )

    def _orient(self, fits: dict[str, Fit], rivals: dict[Edge, Rival]) -> tuple[dict[str, Fit], Structure]:
        """Find edges that turn round, judge each direction, and note the lagged links that rest on one."""
        windows = find_turns(self.equations.sample.steps, fits, rivals, self._fit_in_windows)
        self.design = replace(self.design, windows=windows)
        directions = self._directions(fits, rivals)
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

    def _directions(self, fits: Mapping[str, Fit], rivals: Mapping[Edge, Rival]) -> dict[Edge, str]:
        edges, turning, workers = edges_of(fits), self.design.windows, self.equations.workers
        tested = [edge for edge in edges if not self._given(*edge) and edge not in self.hidden.confounded]
        sound = holding(self.design, dict.fromkeys(tested, fits), workers)
        reverse = {
            edge[::-1]: self.orders.fits(rivals[edge].order)
            for edge in tested
            if edge not in sound and edge in rivals and edge not in turning
        }
        neither_way = reverse.keys() - holding(self.equations.sample, reverse, workers)

        def grounds(edge: Edge) -> str:
            if self._given(*edge):
                return "given"
            if edge in sound:
                decisive = edge in turning or (edge in rivals and rivals[edge].margin.decisive)
                return "decided" if decisive else "undecided"
            return "hidden cause" if edge in self.hidden.confounded or edge[::-1] in neither_way else "misfit"

        return {edge: grounds(edge) for edge in edges}

"""The equations by which same-time orders are compared."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial

from causalgp.discovery.design import Design
from causalgp.discovery.lags import Candidates
from causalgp.discovery.search.equations import Equations, fit_one, same_time
from causalgp.discovery.search.precedence import Edge
from causalgp.discovery.terms import Fit
from causalgp.scm.terms import Term

# Neighbours times lagged terms in a typical equation. Past this, refitting the lags for every order
# takes too long, and orders are compared on the residuals alone, as in the paper's second step.
MOST_WORK = 120

Question = tuple[str, tuple[str, ...]]  # a series, and the others with which it may share a same-time link


class OrderFits:
    def __init__(self, equations: Equations) -> None:
        self.equations = equations
        self.likely: dict[str, set[Term]] = {}  # the lagged terms to try
        self.on_residuals = False

    @cached_property
    def _left(self) -> Design:
        return self.equations.sample.left_by(self.equations.reduced)

    def neighbour_jobs(self, is_open: Callable[[Edge], bool]) -> dict[Question, Callable[[], set[str]]]:
        """Calls that find which of the open pairs may share a same-time link."""
        equations, names = self.equations, self.equations.design.names
        fitter = equations.family(equations.sample)
        find = partial(fitter.neighbours, self._left)
        return {
            (name, others): partial(find, name, others, equations.reduced[name] if fitter.bends else None)
            for name in names
            if (others := tuple(other for other in names if is_open((name, other))))
        }

    def prepare(self, neighbours: Mapping[str, Iterable[str]]) -> None:
        equations, work = self.equations, 0
        for name, others in neighbours.items():
            # Without its same-time causes, an equation shows their lagged causes too, or hides its own.
            around = [equations.reduced[other].terms for other in (name, *others)]
            self.likely[name] = {term for terms in around for term in terms if term.lag}
            equations.lagged[name] = equations.lagged[name] | self.likely[name]
            work += (len(around) - 1) * len(self.likely[name])
        self.on_residuals = work > MOST_WORK * len(neighbours)

    def __call__(self, wanted: list[tuple[str, frozenset[str], Fit | None]]) -> list[Fit]:
        equations = self.equations
        # One prior for the whole search, or early fits could not be compared with later ones.
        candidates, jobs = Candidates.sparse(equations.design.names, equations.candidates.rules), []
        for name, causes, start in wanted:
            offered = candidates.of(name, self.likely[name] | same_time(causes))
            if self.on_residuals:
                offered = {term: odds for term, odds in offered.items() if term.lag == 0}
            jobs.append((name, offered, start))
        fitter = equations.family(self._left if self.on_residuals else equations.sample)
        sizes = [start.state.size if start else 0 for *_, start in jobs]
        return equations.workers.map(partial(fit_one, fitter), jobs, "Ordering same-time causes", sizes)

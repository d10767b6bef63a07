"""Fitting all equations of a design, and the lags that are worth trying in them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from causalgp.discovery.design import Design
from causalgp.discovery.equations.fitter import Fitter
from causalgp.discovery.equations.links import without_idle_responses
from causalgp.discovery.families import Family
from causalgp.discovery.hidden.priors import OVERRULING
from causalgp.discovery.lags import Candidates, farther_lags
from causalgp.discovery.rules import Rules
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import Workers
from causalgp.scm.terms import Term

SEARCH_ROWS = 100_000  # enough to find lags and an order by; the final equations use every row


def same_time(causes: Iterable[str]) -> set[Term]:
    return {Term(cause, 0) for cause in causes}


def fit_one(
    fitter: Fitter, effect: str, offered: Mapping[Term, float], start: Fit | None, thorough: bool = False
) -> Fit:
    """`Fitter.fit`, made ready to be sent from the core that made it."""
    fit = fitter.fit(effect, offered, start, thorough)
    if thorough:
        return replace(fit, state=without_idle_responses(fit.state))
    fit.scored  # noqa: B018  (orders are compared by it)
    return fit


class Equations:
    def __init__(self, family: Family, design: Design, rules: Rules, workers: Workers) -> None:
        self.family, self.design, self.workers = family, design, workers
        self.sample = design.thinned(SEARCH_ROWS)
        self.candidates = Candidates.sparse(design.names, rules)
        self.lagged = {name: self.candidates.near() for name in design.names}  # the lags to try, by effect
        self.reduced: dict[str, Fit] = {}  # the sample's equations without same-time causes

    def fit(
        self,
        design: Design,
        offered: Mapping[str, Mapping[Term, float]],
        starts: Mapping[str, Fit],
        stage: str = "",
        thorough: bool = False,
    ) -> dict[str, Fit]:
        jobs = [(name, each, starts.get(name), thorough) for name, each in offered.items()]
        sizes = [starts[name].state.size if name in starts else 0 for name in offered]
        return dict(zip(offered, self.workers.map(partial(fit_one, self.family(design)), jobs, stage, sizes)))

    def offer(self, terms: Mapping[str, Iterable[Term]]) -> dict[str, dict[Term, float]]:
        return {name: self.candidates.of(name, each) for name, each in terms.items()}

    def find_lags(self, farther: bool) -> None:
        """Fit the reduced form; with `farther`, longer lags are added where its residuals point to them."""
        self.reduced = self.fit(self.sample, self.offer(self.lagged), {}, "Finding lagged causes")
        for _ in range(4 if farther else 0):
            hints = farther_lags(self.sample, self.family(self.sample), self.reduced)
            grown = {name: terms | hints[name] for name, terms in self.lagged.items() if hints[name] - terms}
            again = self.fit(self.sample, self.offer(grown), self.reduced, "Trying longer lags")
            settled = all(fit.terms == self.reduced[name].terms for name, fit in again.items())
            self.lagged |= grown
            self.reduced |= again
            if settled:
                break

    def sharp(self, design: Design, derived: Collection[str]) -> dict[str, Fit]:
        """The reduced form of the sample or of all rows, with single lags only.

        The `derived` series are dear as causes, so that they don't stand in for their sources.
        """
        terms = {}
        for name, fit in self.reduced.items():
            lagged = {term for term in fit.terms if term.lag}
            usable = set(fit.strengths) == lagged and all(term.cause not in derived for term in lagged)
            if design is not self.sample or not usable:
                strongest = sorted(fit.strengths, key=lambda term: -abs(fit.strengths[term]))
                terms[name] = self.lagged[name] | set(strongest[: 4 * len(fit.terms)])
        offered = {
            name: {t: odds - OVERRULING * (t.cause in derived) for t, odds in each.items() if t.lag}
            for name, each in self.offer(terms).items()
        }
        # Not from the reduced fits: what stands in for a lost spread response would hold the search back.
        return self.reduced | self.fit(replace(design, longest=0), offered, {})

"""The nonlinear model as the search for lags and orders sees it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from causalgp.discovery.design import Design, Series
from causalgp.discovery.linear import LinearFitter
from causalgp.discovery.nonlinear.delays import bent_delays
from causalgp.discovery.nonlinear.equation import EquationSearch
from causalgp.discovery.nonlinear.finishing import finished
from causalgp.discovery.nonlinear.remainder import lines_beside
from causalgp.discovery.terms import Fit
from causalgp.gp.modes import Modes
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term


def _gain(fit: Fit, other: Fit) -> float:
    """Log odds of one fit against another, on the rows that both have."""
    return float(np.nansum(fit.scored[0] - other.scored[0]) - fit.scored[1] + other.scored[1])


@dataclass(frozen=True)
class NonlinearFitter:
    design: Design
    # By the identity of a series, which is kept so that no other can take it. Fitters may share this.
    known: dict[int, tuple[Series, Modes]] = field(default_factory=dict)

    def _modes_of(self, name: str) -> Modes:
        series = self.design.series[name]
        if id(series) not in self.known:
            self.known[id(series)] = series, Modes.of(series.filled[series.present])
        return self.known[id(series)][1]

    def _modes(self, terms: Iterable[Term]) -> dict[Term, Modes]:
        return {term: self._modes_of(term.cause) for term in terms}

    def fit(self, effect: str, candidates: Mapping[Term, float], start: Fit | None, thorough: bool) -> Fit:
        search = EquationSearch(self.design, effect, candidates, self._modes(candidates))
        best = fit = search.run(start.state if start else None, thorough)
        # One move at a time can't take a term's work away from it, so try starting again without it.
        for term in search.doubles(fit) if thorough else ():
            fewer = {each: candidates[each] for each in candidates if each in best.terms and each != term}
            trial = self.fit(effect, fewer, best, False)
            best = trial if _gain(trial, best) > 0 else best
        return fit if best is fit else search.run(best.state, thorough)

    def neighbours(self, effect: str, others: list[str], lagged: Mapping[str, Fit]) -> set[str]:
        """The linear model's, and those that the equation takes up when it is offered them all."""
        odds = min(-0.5, 1.5 - np.log(len(others)))  # liberal: the order search drops what is false
        offered = dict.fromkeys([*sorted(lagged[effect].terms), *(Term(name, 0) for name in others)], odds)
        taken = {
            term.cause for term in self.fit(effect, offered, lagged[effect], False).terms if not term.lag
        }
        return taken | LinearFitter(self.design).neighbours(effect, others, lagged)

    def delays(self, fits: Mapping[str, Fit], lags: range) -> dict[str, set[Term]]:
        return bent_delays(self.design, fits, {name: self._modes_of(name) for name in fits}, lags)

    def finish(self, fits: Mapping[str, Fit]) -> dict[str, Equation]:
        fitter = lines_beside(self.design, {name: fit.state.offset for name, fit in fits.items()})
        linear = fitter.finish({name: fit.state.lines for name, fit in fits.items()})
        return {
            name: finished(self.design, name, fit.state, linear[name], self._modes(fit.terms))
            for name, fit in fits.items()
        }

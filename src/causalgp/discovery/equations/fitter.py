"""Choosing the terms of equations: eq. 2 of Huang, Zhang and Schölkopf (2015) or, with bends, eq. 3."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import Filter, Offer, columns_for, own_waves, taps_of, terms_of
from causalgp.discovery.equations.delays import bent_delays
from causalgp.discovery.equations.finishing import finish
from causalgp.discovery.equations.shortlist import shortlist, shortlisted_causes
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import ALONE, Workers
from causalgp.gp.blocks.curve import Column
from causalgp.gp.blocks.cycle import LEVEL
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.regression import Regression, regress, scatter_of, search_bins
from causalgp.scm.equation import Equation
from causalgp.scm.terms import Term

PILOT_ROWS = 30_000  # in longer records, spread responses must first show in a sample of this size


@dataclass(frozen=True)
class Fitter:
    design: Design
    smoothness: str = "pooled"
    bends: bool = False  # may causes act along curves?
    shortest: float = 0.0  # the least length scale of any curve, in grid steps

    def fit(self, effect: str, candidates: Mapping[Term, float], start: Fit | None, thorough: bool) -> Fit:
        """Choose among candidates, given with their prior log odds (infinite: required)."""
        design, filters = self.design, None
        if start and not thorough:
            filters = start.state.blocks
        elif (sample := design.thinned(PILOT_ROWS)) is not design:
            # The sample's regular gaps make a slow curve look like a quick one, which is dear to weigh.
            pilot = replace(self, design=sample, bends=False, shortest=design.steps[-1] / 100)
            filters = pilot.fit(effect, candidates, None, False).state.blocks
        offer = Offer(design, effect, candidates, self.shortest)
        columns = offer.single(self.bends)
        # Starting with the likely terms saves a round of the search.
        first: list[Any] = [] if thorough else [term for term in candidates if not term.lag]
        if start is None:
            first = [Term(effect, 1), *own_waves(design, effect, columns)]
        absent = shortlisted_causes(offer, start.state.blocks if start else first) if filters is None else ()
        columns |= offer.spread([cause for cause in offer.spreading if cause not in absent], filters)
        further = partial(shortlist, offer, absent) if absent else None
        target = design.target(effect)
        # Orders are compared by their joint likelihood, in which a category depends on the ones before it.
        if design.earlier.get(effect) and not thorough:
            target = replace(target, excluded=design.excluded(effect))
        found = regress(target, columns, first, start.state if start else None, thorough, filters, further)
        return self._as_fit(found)

    def rescored(self, effect: str, fit: Fit) -> Fit:
        """A fit that was made to fewer rows, with its terms and odds as they are and its noise on these."""
        target, found = self.design.target(effect), fit.state
        columns = columns_for(self.design, effect, list(found.averages), self.bends)
        scatter = scatter_of(target, columns, search_bins(int(target.steps[-1]) + 1), found.blocks)
        return self._as_fit(replace(found, scatter=scatter, jumpless=frozenset()))

    def _as_fit(self, found: Regression) -> Fit:
        _, rows, residual, noise = found.scatter
        slope = noise.slope.mean() if isinstance(noise, Discrete) else 1.0
        terms, strengths = set(), Counter[Term]()
        for key, average in found.averages.items():
            if isinstance(key, Term | Filter):
                taps = taps_of(self.design, key)
                terms.update(terms_of(key))
                strengths.update({term: slope * average * tap for term, tap in taps.items()})
        beliefs = {key: belief for key, belief in found.beliefs.items() if isinstance(key, Term)}
        return Fit(frozenset(terms), rows, residual, noise, found.complexity, beliefs, found, dict(strengths))

    def neighbours(self, left: Design, effect: str, others: Sequence[str], lagged: Fit | None) -> set[str]:
        """Which others may share a same-time link with `effect`.

        What the lags have `left` of it is regressed on what they left of the others (eq. 10). A bend shows
        only in the series themselves, and is looked for beside the `lagged` fit if that is given.
        """
        odds = min(-0.5, 1.5 - np.log(len(others)))  # liberal: the order search drops what is false
        columns: dict[Any, Column] = {
            name: Column(left.series[name].filled, log_odds=odds) for name in others
        }
        columns[LEVEL] = Column(left.wave(LEVEL), varying_odds=-20)
        found = {name for name in regress(left.target(effect), columns).blocks if isinstance(name, str)}
        if lagged:
            offered = dict.fromkeys([*(Term(name, 0) for name in others), *sorted(lagged.terms)], odds)
            found |= {term.cause for term in self.fit(effect, offered, lagged, False).terms if not term.lag}
        return found

    def delays(self, fits: Mapping[str, Fit], lags: range) -> dict[str, set[Term]]:
        """For each equation, terms at these lags that are worth a try though they show no correlation."""
        return bent_delays(self.design, fits, lags if self.bends else range(0))

    def finish(
        self, fits: Mapping[str, Fit], doubt: str = "", workers: Workers = ALONE
    ) -> dict[str, Equation]:
        """The posterior of every equation, from thorough fits. `Refinement.finish` explains `doubt`."""
        return finish(self.design, fits, self.smoothness, self.bends, doubt, workers)

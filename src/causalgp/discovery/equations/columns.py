"""An equation's candidates as the columns of a regression, each with its prior."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from math import log
from typing import Any, NamedTuple

import numpy as np

from causalgp.discovery.design import Design
from causalgp.gp import priors
from causalgp.gp.blocks.curve import Column
from causalgp.gp.blocks.cycle import LEVEL, Wave
from causalgp.gp.blocks.lag_response import LagResponse, lag_responses
from causalgp.gp.blocks.length_scales import SLOW
from causalgp.scm.terms import Term


class Filter(NamedTuple):
    """A cause whose effect is spread over lags in a fixed shape."""

    cause: str
    taps: tuple[float, ...]

    @property
    def decays(self) -> bool:
        return LagResponse(self.taps, 0.0).decays


def terms_of(key: Term | Filter) -> list[Term]:
    """The candidates that a regressor counts as. A spread response is offered along with lag 1."""
    return [key] if isinstance(key, Term) else [Term(key.cause, lag) for lag in (0, 1)[not key.taps[0] :]]


def taps_of(design: Design, key: Term | Filter) -> dict[Term, float]:
    """The weight of each lag in a regressor."""
    if isinstance(key, Term):
        return {key: 1.0}
    scale = design.filtered(*key).scale
    return {Term(key.cause, lag): scale * tap for lag, tap in enumerate(key.taps) if tap}


def _smooth_part(design: Design, key: Term | Filter, effect: str) -> np.ndarray:
    if key.cause not in design.smooth:
        return np.zeros(len(design.steps))
    smooth = design.smoothed
    return (smooth.regressor(key, effect) if isinstance(key, Term) else smooth.filtered(*key))[0]


def columns_of(
    design: Design, effect: str, candidates: Mapping[Term, float], filters: Any = None, bends: bool = False
) -> dict[Any, Column]:
    """The confounder term, the candidates, and the filters of each cause that is offered at lag 1.

    Args:
        candidates: With their prior log odds of being a link's only term.
        filters: The only spread responses of the past to try; None for all.
        bends: Whether the candidates may enter nonlinear components.
    """
    offer = Offer(design, effect, candidates)
    return offer.single(bends) | offer.spread(offer.spreading, filters)


class Offer:
    """The columns of `columns_of`, part by part. No curve has a length scale under `shortest` steps."""

    def __init__(
        self, design: Design, effect: str, candidates: Mapping[Term, float], shortest: float = 0.0
    ) -> None:
        self.design, self.effect, self.candidates, self._shortest = design, effect, candidates, shortest
        links = _link_odds(design, effect, candidates)
        self._links = {cause: _Link(design, cause, effect, odds, shortest) for cause, odds in links}
        # The causes that may act through filters, each with the odds of its lag 1.
        self.spreading = {
            cause: self._links[cause].odds + priors.FURTHER_TERM if odds == np.inf else odds
            for (cause, lag), odds in candidates.items()
            if lag == 1 and (cause, effect) not in design.sharp
        }

    def single(self, bends: bool) -> dict[Any, Column]:
        design, columns = self.design, _confounder(self.design, self.effect, self._shortest)
        for term, odds in self.candidates.items():
            regressor = design.regressor(term, self.effect)
            columns[term] = self._links[term.cause].column(term, regressor, odds + bends * priors.STRAIGHT)
            if bends:
                columns[term].modes = design.series[term.cause].modes
        return columns

    def shapes(self, cause: str) -> dict[Filter, float]:
        """The filters that this cause may act through, with their log odds against lag 1."""
        at_once = (cause, 0) in self.candidates and (cause, self.effect) not in self.design.windows
        return _shapes(cause, self.design.longest, cause == self.effect, at_once)

    def spread(self, causes: Iterable[str], filters: Any = None) -> dict[Any, Column]:
        """Those in `filters`, and of the others that are measured often enough, all or the same-time ones."""
        columns, named = {}, filters or ()
        for cause in causes:
            for key, odds in self.shapes(cause).items():
                if key in named or ((filters is None or key.taps[0]) and self.design.filtered(*key).usable):
                    columns[key] = self.response(key, odds)
        return columns

    def response(self, key: Filter, odds: float) -> Column:
        """For one of `shapes`, and its odds there."""
        return self._links[key.cause].column(
            key, self.design.filtered(*key), self.spreading[key.cause] + odds
        )


@lru_cache(maxsize=1024)
def _shapes(cause: str, longest: int, own: bool, at_once: bool) -> dict[Filter, float]:
    """A series' `own` past can only fade, and only a cause that may act `at_once` has a same-time filter."""
    return {
        Filter(cause, each.taps): each.log_odds
        for each in lag_responses(longest)
        if (each.decays or not own) and (at_once or not each.taps[0])
    }


class _Link:
    """What the columns of one cause in one equation have in common."""

    def __init__(self, design: Design, cause: str, effect: str, odds: float, shortest: float) -> None:
        self.design, self.cause, self.effect, self.odds = design, cause, effect, odds
        series, target = design.series[cause], design.series[effect]
        # A series that moves little from step to step can only have small coefficients on quick causes.
        self.unit = priors.LINK_UNITS.get(target.likelihood) or min(
            1.0, target.innovation / series.innovation
        )
        self.variance = (priors.SLAB_SD * self.unit) ** 2
        smooth = design.smooth.get(cause) if cause == effect else None
        self.trending = smooth is not None and smooth.spread**2 > series.spread**2 / 2
        # A curve that is quicker than a rare cause's events would fit each of them.
        self.shortest = [max(priors.SHORTEST * float(rows), shortest) for rows in series.spacing]

    def column(self, key: Term | Filter, regressor: Sequence[Any], odds: float) -> Column:
        """`regressor` begins with the values and where they were measured."""
        spread = isinstance(key, Filter)
        return Column(
            regressor[0],
            regressor[1],
            odds - self.odds,
            self.variance,
            self.unit,
            shortest=self.shortest[isinstance(key, Filter) and key.taps[-1] < 0],
            link=self.cause,
            link_odds=self.odds,
            spread=spread,
            trending=self.trending,
            smooth=None
            if self.cause == self.effect
            else partial(_smooth_part, self.design, key, self.effect),
        )


def columns_for(design: Design, effect: str, keys: list[Any], bends: bool) -> dict[Any, Column]:
    """Just these columns: single lags, then spread responses, then functions of time."""
    terms = [term for key in keys if not isinstance(key, Wave) for term in terms_of(key)]
    columns = columns_of(design, effect, dict.fromkeys(terms, 0.0), keys, bends)
    return {
        k: columns[k] for k in sorted(keys, key=lambda k: (isinstance(k, Wave), isinstance(k, Filter), k))
    }


def own_waves(design: Design, effect: str, columns: Iterable[Any]) -> list[Wave]:
    """The columns of the cycles that were found in the effect's own series."""
    return [key for key in columns if isinstance(key, Wave) and effect in design.frequencies.get(key[0], ())]


def _link_odds(design: Design, effect: str, candidates: Mapping[Term, float]) -> Iterator[tuple[str, float]]:
    """By cause, the part of a first term's prior odds that further terms of the link needn't pay again."""
    best = dict.fromkeys((term.cause for term in candidates), -log(len(design.series)))
    for term, odds in candidates.items():
        best[term.cause] = max(best[term.cause], odds)
    for cause, odds in best.items():
        yield cause, 0.0 if cause == effect else min(0.0, odds - priors.FURTHER_TERM)


def _confounder(design: Design, effect: str, shortest: float) -> dict[Any, Column]:
    """g(t) of eq. 2: a level that may drift and jump, and cycles."""
    steps, series = design.steps, design.series[effect]
    size = series.innovation if series.likelihood == "gaussian" else 1.0
    level = Column(
        design.wave(LEVEL),
        variance=priors.LEVEL_SD**2,
        unit=max(2 * size, 0.05),
        varying_odds=0.0,
        shortest=max(priors.SHORTEST_LEVEL, 0.99 * priors.SCALES[SLOW] * steps[-1], shortest),
        pooled=False,
        nuisance=True,
        trend=series.innovation < 0.9,
        breaks=series.shifts,
        shared=design.common_shifts,
    )
    columns = {LEVEL: level}
    for frequency in design.cycles_for(effect):
        # A cycle's size and phase may drift, but only over many turns.
        slowly = max(3 / frequency, steps[-1] / 20, shortest)
        for wave in (Wave(frequency), Wave(frequency, 0.25))[: 1 if frequency == 0.5 else 2]:
            columns[wave] = Column(
                design.wave(wave),
                log_odds=0.0,
                variance=size**2,
                unit=size,
                varying_odds=priors.CYCLE_VARYING,
                shortest=slowly,
                link=frequency,
                link_odds=priors.CYCLE,
                may_jump=False,
                pooled=False,
                nuisance=True,
            )
    return columns

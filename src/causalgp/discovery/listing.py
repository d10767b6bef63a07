"""Which links are reported: as many as the false discovery rate allows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from causalgp.scm.equation import Equation, Link
from causalgp.stats.fdr import discoveries


def _listed(
    pairs: Iterable[tuple[str, str]], chances: ArrayLike, required: ArrayLike, fdr: float
) -> np.ndarray:
    """Which of these (cause, effect) pass.

    Own lags and required edges are judged apart: they are all but certain, and would buy room for
    doubtful edges between series.
    """
    kind, chances = np.where(required, 2, [cause == effect for cause, effect in pairs]), np.asarray(chances)
    chosen = np.zeros(len(chances), dtype=bool)
    for each in range(3):
        chosen[kind == each] = discoveries(chances[kind == each], fdr)
    return chosen


def listed_rows(table: pd.DataFrame, fdr: float) -> np.ndarray:
    """Which rows of a table of causes, effects and log odds pass. Infinite odds mean required."""
    return _listed(zip(table.cause, table.effect), expit(table.log_odds), table.log_odds == np.inf, fdr)


def with_listing(equations: Mapping[str, Equation], fdr: float, select: bool) -> dict[str, Equation]:
    """Of the links that the fits kept, those that the rate allows stay listed; without `select`, all."""
    links = {
        (cause, effect): link.probability
        for effect, each in equations.items()
        for cause, link in each.links.items()
        if (link.listed if select else link.lags)
    }
    required = {
        (term.cause, effect)
        for effect, each in equations.items()
        for term, belief in each.beliefs.items()
        if belief.log_odds == np.inf
    }
    shown = set(links)
    if select:
        shown = set(compress(links, _listed(links, [*links.values()], [k in required for k in links], fdr)))
    return {
        effect: replace(
            each,
            links={
                c: link if link.listed == ((c, effect) in shown) else replace(link, listed=not link.listed)
                for c, link in each.links.items()
            },
        )
        for effect, each in equations.items()
    }


def with_links(equations: Mapping[str, Equation], fdr: float) -> dict[str, Equation]:
    """Version 1 weighed terms one by one. These are its equations with the links that they make up."""
    rows = [
        (*term, effect, belief.log_odds)
        for effect, equation in equations.items()
        for term in equation.mechanism.terms
        if (belief := equation.beliefs[term]).log_odds >= 0
    ]
    table = pd.DataFrame(rows, columns=["cause", "lag", "effect", "log_odds"]).astype({"log_odds": float})
    table = table[listed_rows(table, fdr)]
    shown = set(zip(table.cause, table.lag, table.effect))

    def link(cause: str, effect: str) -> Link:
        beliefs = {term.lag: each for term, each in equations[effect].beliefs.items() if term.cause == cause}
        lags = tuple(lag for lag in sorted(beliefs) if (cause, lag, effect) in shown)
        odds = max(belief.log_odds for belief in beliefs.values())
        varying = max(beliefs[lag].varying_odds for lag in lags or beliefs)
        return Link(float(expit(odds)), float(expit(varying)), bool(lags), lags)

    return {
        effect: replace(
            each, links={c: link(c, effect) for c in sorted({term.cause for term in each.beliefs})}
        )
        for effect, each in equations.items()
    }

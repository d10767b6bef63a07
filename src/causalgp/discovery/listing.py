"""Which links are reported: as many as the false discovery rate allows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from causalgp.scm.equation import Equation, Link
from causalgp.stats.fdr import discoveries


def listed(table: pd.DataFrame, required: Sequence[bool], fdr: float) -> np.ndarray:
    """Which rows of an edge table pass.

    Own lags and required edges are judged apart: they are all but certain, and would buy room for
    doubtful edges between series.
    """
    kind, chosen = np.where(required, 2, table.cause == table.effect), np.zeros(len(table), dtype=bool)
    for each in range(3):
        chosen[kind == each] = discoveries(table.probability.to_numpy()[kind == each], fdr)
    return chosen


def with_listing(equations: Mapping[str, Equation], fdr: float, select: bool) -> dict[str, Equation]:
    """Of the links that the fits kept, those that the rate allows stay listed; without `select`, all."""
    rows = [
        (
            cause,
            effect,
            link.probability,
            any(b.log_odds == np.inf for t, b in each.beliefs.items() if t.cause == cause),
        )
        for effect, each in equations.items()
        for cause, link in each.links.items()
        if (link.listed if select else link.lags)
    ]
    table = pd.DataFrame(rows, columns=["cause", "effect", "probability", "required"]).astype(
        {"probability": float}
    )
    table = table[listed(table, list(table.required), fdr)] if select else table
    shown = set(zip(table.cause, table.effect))
    return {
        effect: replace(
            each, links={c: replace(link, listed=(c, effect) in shown) for c, link in each.links.items()}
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
    table = table[listed(table.assign(probability=expit(table.log_odds)), table.log_odds == np.inf, fdr)]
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

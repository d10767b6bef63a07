"""The grounds for each same-time direction, and the lagged links that rest on a guess."""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import LEVEL, independence, measured
from causalgp.discovery.search.order import OrderSearch, Rival
from causalgp.discovery.search.precedence import Edge
from causalgp.discovery.terms import Fit
from causalgp.discovery.workers import Workers
from causalgp.scm.terms import Term, in_force

TURN = 50  # steps by which the date of a turn may be off


def holding(design: Design, fits: Mapping[Edge, Mapping[str, Fit]], workers: Workers) -> set[Edge]:
    """The edges, each in its own fits, whose effect's noise is independent of the cause and of its noise."""
    jobs = [(cause, effect, own[cause].shocks, own[effect].shocks) for (cause, effect), own in fits.items()]
    return set(compress(fits, workers.map(partial(_holds, design), jobs)))


def _holds(design: Design, cause: str, effect: str, source: np.ndarray, noise: np.ndarray) -> bool:
    sources = [measured(design, Term(cause, 0), effect), source]
    # Rows near a turn may be on its wrong side, which is no fault of either direction.
    clear = [in_force(design.windows, Term(cause, 0), effect, design.steps + d) for d in (-TURN, TURN)]
    return independence(np.where(clear[0] & clear[1], noise, np.nan), sources) >= LEVEL


def taking_back(guess: Edge, strengths: Mapping[str, Mapping[Term, Any]]) -> set[Edge]:
    """The lagged links that take back what a same-time edge passes on of its cause's past.

    `strengths` has each effect's terms. A strength may be an array by subject, with NaN for none.
    """
    (cause, effect), links = guess, set()
    own = strengths[effect]
    for source in {term.cause for term in own} - {effect}:
        terms = [term for term in own if term.cause == source and term.lag]
        passed = [own.get(Term(cause, 0), 0) * strengths[cause].get(term, 0) for term in terms]
        net = sum(np.nansum(each + own[term]) ** 2 for each, term in zip(passed, terms))
        if net < sum(np.nansum(each) ** 2 for each in passed):
            links.add((source, effect))
    return links


def _lagged_causes(fit: Fit) -> set[str]:
    return {term.cause for term in fit.terms if term.lag}


def resting_on(
    guess: Edge, reduced: Mapping[str, Fit], orders: OrderSearch, rival: Rival | None
) -> set[Edge]:
    """The lagged links that vanish if this same-time edge is only correlated noise, or is reversed."""
    cause, effect = guess
    passed_on = {cause, *_lagged_causes(reduced[cause])}
    links = {(source, effect) for source in passed_on - _lagged_causes(reduced[effect])}
    if rival:
        ours, theirs = orders.fits(orders.order), orders.fits(rival.order)
        links |= {
            (c, name) for name in ours for c in _lagged_causes(ours[name]) - _lagged_causes(theirs[name])
        }
    return {(a, b) for a, b in links if a != b}

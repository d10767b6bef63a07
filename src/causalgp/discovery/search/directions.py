"""The grounds for each same-time direction, and the lagged links that rest on a guess."""

from collections.abc import Mapping

import numpy as np

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import LEVEL, independence, measured
from causalgp.discovery.search.order import OrderSearch, Rival
from causalgp.discovery.search.precedence import Edge
from causalgp.discovery.terms import Fit
from causalgp.scm.terms import Term, in_force

TURN = 50  # steps by which the date of a turn may be off


def holds(design: Design, cause: str, effect: str, fits: Mapping[str, Fit]) -> bool:
    """Is the effect's noise independent of the cause, and of the cause's noise?"""
    sources = [measured(design, Term(cause, 0), effect), fits[cause].shocks]
    # Rows near a turn may be on its wrong side, which is no fault of either direction.
    clear = [in_force(design.windows, Term(cause, 0), effect, design.steps + d) for d in (-TURN, TURN)]
    return independence(np.where(clear[0] & clear[1], fits[effect].shocks, np.nan), sources) >= LEVEL


def _lagged_causes(fit: Fit) -> set[str]:
    return {term.cause for term in fit.terms if term.lag}


def resting_on(
    guess: Edge, reduced: Mapping[str, Fit], orders: OrderSearch, rival: Rival | None
) -> set[Edge]:
    """The lagged links that vanish if this same-time edge is only correlated noise, or points the other way.

    Such a term merely takes back what the edge passes on of its cause's past.
    """
    cause, effect = guess
    passed_on = {cause, *_lagged_causes(reduced[cause])}
    links = {(source, effect) for source in passed_on - _lagged_causes(reduced[effect])}
    if rival:
        ours, theirs = orders.fits(orders.order), orders.fits(rival.order)
        links |= {
            (c, name) for name in ours for c in _lagged_causes(ours[name]) - _lagged_causes(theirs[name])
        }
    return {(a, b) for a, b in links if a != b}

"""Links that a slow sampling makes out of two others."""

from collections.abc import Mapping

from causalgp.discovery.search.precedence import Edge
from causalgp.discovery.terms import Fit
from causalgp.scm.terms import Term

SHORTCUT_COST = 6.0  # log odds; such a link is of the order of two strengths' product, and so is faint


def shortcuts(fits: Mapping[str, Fit]) -> set[Edge]:
    """The pairs, both ways round, that an effect joins if it passes two links within a step.

    A cause that is quicker than the sampling acts at lags 0 and 1 with one sign. Some of it then also
    reaches its effects' effects at once, and makes the noise of two of its effects move together.
    """
    signs = {
        (cause, effect): strength * fit.strengths.get(Term(cause, 0), 0)
        for effect, fit in fits.items()
        for (cause, lag), strength in fit.strengths.items()
        if lag == 1 and cause != effect
    }
    quick = [link for link, sign in signs.items() if sign > 0]
    # The same-time part of a weak link may not have shown, so one quick link of the two is enough.
    pairs = {(a, d) for a, b in quick for c, d in signs if c == b}
    pairs |= {(b, d) for a, b in quick for c, d in signs if c == a}
    pairs |= {(c, b) for a, b in quick for c, d in signs if d == a}
    return {pair for a, b in pairs if a != b for pair in ((a, b), (b, a))}

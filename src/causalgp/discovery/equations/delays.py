"""Long delays that a correlation can't show, because the cause acts through a bend."""

from collections.abc import Mapping

import numpy as np
from scipy.special import chdtri

from causalgp.discovery.design import Design
from causalgp.discovery.terms import Fit, outages_cut
from causalgp.scm.terms import Term

BENDS = 4  # the modes of each cause that are tried


def bent_delays(design: Design, fits: Mapping[str, Fit], lags: range) -> dict[str, set[Term]]:
    """For each equation and cause, the lag at which the cause's bends match the residuals best."""
    names = design.names
    found: dict[str, set[Term]] = {name: set() for name in names}
    if not lags:
        return found
    steps = outages_cut(design.steps, lags.stop)
    shocks, bends = (np.zeros((steps[-1] + 1, len(names) * k), dtype=np.float32) for k in (1, BENDS))
    for i, (name, series) in enumerate(design.series.items()):
        shocks[steps, i] = np.nan_to_num(fits[name].shocks - np.nanmean(fits[name].shocks)).clip(-4, 4)
        own = series.modes.at(series.filled, BENDS + 1)[:, 1:] * series.present[:, None]
        bends[steps, i * BENDS : (i + 1) * BENDS] = own.clip(-4, 4)
    squares = shocks**2, bends**2
    strength = (
        np.array(
            [(shocks[k:].T @ bends[:-k]) ** 2 / (squares[0][k:].T @ squares[1][:-k] + 1e-9) for k in lags]
        )
        .reshape(len(lags), len(names), len(names), BENDS)
        .sum(-1)
    )
    for effect, cause in zip(*np.nonzero(strength.max(0) > chdtri(BENDS, 0.2 / (len(names) * len(lags))))):
        found[names[effect]].add(Term(names[cause], lags[strength[:, effect, cause].argmax()]))
    return found

"""Each series' own trend and cycles."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg.lapack import dtbtrs

from causalgp.discovery.design import Design
from causalgp.discovery.equations.columns import columns_of, own_waves
from causalgp.discovery.terms import on_rows
from causalgp.discovery.workers import Workers
from causalgp.gp.blocks.curve import Column
from causalgp.gp.blocks.cycle import LEVEL
from causalgp.gp.regression import regress
from causalgp.scm.terms import Term

LINE = "line"
MOST_ROWS = 30_000  # with more, a free trend fits so much better than a cause that the two aren't confused


def with_smooth_parts(design: Design, workers: Workers) -> Design:
    if len(design.steps) > MOST_ROWS:
        return design
    discrete = {n: s for n, s in design.series.items() if s.likelihood != "gaussian"}
    plain = replace(
        design, series=design.series | {n: replace(s, likelihood="gaussian") for n, s in discrete.items()}
    )
    found = zip(design.series.items(), workers.map(partial(_smooth, plain), [(n,) for n in design.names]))
    parts = {name: replace(series, filled=part) for (name, series), part in found if part is not None}
    return replace(design, smooth=parts)


def _smooth(design: Design, name: str) -> np.ndarray | None:
    """The series less what its noise has added, if an autoregression of it needs a function of time."""
    own = [Term(name, 1), Term(name, 2)]
    columns = columns_of(design, name, dict.fromkeys(own, 0.0), ())
    columns |= {term: replace(columns[term], varying_odds=-np.inf) for term in own}
    # Cosines follow a steep line too loosely: what they miss of it would count as the series' own departures.
    columns[LINE] = Column(
        np.interp(design.steps, design.steps[[0, -1]], [-2, 2]), None, -2.0, varying_odds=-np.inf
    )
    fit = regress(design.target(name), columns, [own[0], LINE, *own_waves(design, name, columns)])
    if fit.blocks[LEVEL].constant and fit.blocks.keys() <= {LEVEL, *own}:
        return None
    polynomial = np.array([1, *(-fit.averages.get(term, 0.0) for term in own)])
    polynomial /= max(1, np.abs(np.roots(polynomial)).max()) ** np.arange(3)  # keeps it stable
    noise = on_rows(fit.scatter.residual, fit.scatter.rows, 0.0)
    added = dtbtrs(np.repeat(polynomial[:, None], len(noise), axis=1), noise[:, None], uplo="L")[0]
    return design.series[name].filled - added[:, 0]

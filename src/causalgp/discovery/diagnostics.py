"""Checking fitted equations: is what they leave independent of their causes, and of its own past?"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from causalgp.discovery.design import Design
from causalgp.discovery.terms import Fit, on_rows
from causalgp.discovery.workers import Workers
from causalgp.scm.terms import Term
from causalgp.stats.hsic import hsic, kernel_features, normal_scores

LEVEL = 0.01  # a check fails below this p-value
MOST_ROWS = 20_000  # beyond this a test only gains the power to see flaws too small to matter


def _spread_out(rows: np.ndarray) -> np.ndarray:
    used = rows.nonzero()[0]
    return used[:: -(-len(used) // MOST_ROWS) or 1]


def independence(noise: np.ndarray, others: list[np.ndarray], jointly: bool = False) -> float:
    """The HSIC p-value of `noise` against each of `others`, Bonferroni-corrected. NaN marks a blank."""
    rows = _spread_out(~np.isnan(sum(others, noise)))
    if not others or len(rows) < 10:
        return 1.0
    scores = np.array([normal_scores(values[rows]) for values in (noise, *others)]).T
    own, *tried = (kernel_features(each[:, None]) for each in scores.T)
    if jointly and len(tried) > 1:
        tried.append(kernel_features(scores[:, 1:]))
    return min(1.0, len(tried) * min(hsic(own, each)[1] for each in tried))


def measured(design: Design, term: Term, effect: str) -> np.ndarray:
    values, present = design.regressor(term, effect)
    return np.where(present, values, np.nan)


def _scores(values: np.ndarray) -> np.ndarray:
    """Normal scores, zero where blank."""
    rows = ~np.isnan(values)
    return on_rows(normal_scores(values[rows]), rows, 0.0)


def _bends(values: np.ndarray) -> list[np.ndarray]:
    """The quadratic and cubic shapes of a cause that a straight line misses."""
    z = _scores(values)
    squares, between = z * z, (values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))
    if not between.any():  # two values can't bend
        return [0 * z, 0 * z]
    return [squares - z.dot(z) / len(z), z * (squares - squares.dot(squares) / max(z.dot(z), 1e-9))]


def _autocorrelation(shocks: np.ndarray, steps: np.ndarray) -> tuple[float, float]:
    """At lag 1, and the Box-Pierce p-value."""
    rows, statistics = ~np.isnan(shocks), []
    seen = shocks[rows].clip(-4, 4)
    values = on_rows(seen - seen.sum() / len(seen), rows, 0.0)
    for lag in range(1, min(11, len(steps) // 4)):
        products = values[lag:] * values[:-lag] * (steps[lag:] - steps[:-lag] == lag)
        statistics.append((products.sum(), products.dot(products) + 1e-12))
    total = sum(value**2 / variance for value, variance in statistics)
    return float(statistics[0][0] / (values @ values + 1e-12)), float(chdtrc(len(statistics), total))


def _against(noises: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """The chi-square of each noise against each bend, both in rows."""
    return (noises @ bends.T) ** 2 / (noises**2 @ (bends**2).T + 1e-9)


class _Alone(NamedTuple):
    """What one equation shows without the others."""

    checks: tuple[float, ...]
    noise: np.ndarray  # its normal scores
    bends: np.ndarray  # of its series a step earlier, and of its shocks
    further: np.ndarray  # the chi-squares of the noise against the bends of its terms at other lags than 1


def _alone(design: Design, name: str, shocks: np.ndarray, terms: list[Term]) -> _Alone:
    rows = _spread_out(np.ones(len(shocks), dtype=bool))
    causes = {term: measured(design, term, name) for term in terms}
    noise, count = _scores(shocks[rows]), int(np.count_nonzero(~np.isnan(shocks)))
    further = [_bends(values[rows]) for term, values in causes.items() if term.lag != 1]
    return _Alone(
        (count, independence(shocks, [*causes.values()], True), *_autocorrelation(shocks, design.steps)),
        noise,
        np.array([*_bends(measured(design, Term(name, 1), name)[rows]), *_bends(shocks[rows])]),
        _against(noise, np.reshape(further, (-1, len(rows)))),
    )


def check(design: Design, fits: Mapping[str, Fit], workers: Workers) -> pd.DataFrame:
    """For each variable: rows used, and the p-values of its checks."""
    jobs = [(name, fit.shocks, sorted(fit.terms)) for name, fit in fits.items()]
    found, earlier, table = workers.map(partial(_alone, design), jobs), design.earlier, []
    # A cause that only acts through a bend is in no linear equation, so every series is tried.
    across = _against(np.array([one.noise for one in found]), np.concatenate([one.bends for one in found]))
    for name, one, squares in zip(fits, found, across.reshape(len(fits), len(fits), -1)):
        # The categories of one column exclude each other, so their shocks are dependent under any model.
        apart = [
            n != name and n not in earlier.get(name, ()) and name not in earlier.get(n, ()) for n in fits
        ]
        tried = np.concatenate([squares[:, :2], squares[apart, 2:], one.further], axis=None)
        table.append((*one.checks, min(1.0, len(tried) * float(chdtrc(1, tried.max())))))
    columns = ["rows", "hsic_p", "autocorrelation", "autocorrelation_p", "nonlinearity_p"]
    return pd.DataFrame(table, pd.Index(list(fits), name="variable"), columns)

"""Checking fitted equations: is what they leave independent of their causes, and of its own past?"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from causalgp.discovery.design import Design
from causalgp.discovery.terms import Fit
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
    rows, scores = ~np.isnan(values), np.zeros(len(values))
    scores[rows] = normal_scores(values[rows])
    return scores


def _bends(values: np.ndarray) -> list[np.ndarray]:
    """The quadratic and cubic shapes of a cause that a straight line misses."""
    z = _scores(values)
    squares, between = z * z, (values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))
    if not between.any():  # two values can't bend
        return [0 * z, 0 * z]
    return [squares - z.dot(z) / len(z), z * (squares - squares.dot(squares) / max(z.dot(z), 1e-9))]


def _autocorrelation(shocks: np.ndarray, apart: list[np.ndarray]) -> tuple[float, float]:
    """At lag 1, and the Box-Pierce p-value. `apart` says by lag which rows are that many steps apart."""
    rows, values, statistics = ~np.isnan(shocks), np.zeros(len(shocks)), []
    seen = shocks[rows].clip(-4, 4)
    values[rows] = seen - seen.sum() / len(seen)
    for lag, pairs in enumerate(apart, 1):
        products = values[lag:] * values[:-lag] * pairs
        statistics.append((products.sum(), products.dot(products) + 1e-12))
    total = sum(value**2 / variance for value, variance in statistics)
    return float(statistics[0][0] / (values @ values + 1e-12)), float(chdtrc(len(statistics), total))


def _independent_of_causes(design: Design, name: str, shocks: np.ndarray, terms: list[Term]) -> float:
    return independence(shocks, [measured(design, term, name) for term in terms], jointly=True)


def check(design: Design, fits: Mapping[str, Fit], workers: Workers) -> pd.DataFrame:
    """For each variable: rows used, and the p-values of its checks."""
    rows, table = _spread_out(np.ones(len(design.steps), dtype=bool)), []
    shocks, earlier = {name: fit.shocks for name, fit in fits.items()}, design.earlier
    # A cause that only acts through a bend is in no linear equation, so every series is tried.
    last = [_bends(measured(design, Term(name, 1), name)[rows]) for name in fits]
    common = np.array([last, [_bends(shocks[name][rows]) for name in fits]]).reshape(-1, len(rows))
    squares, steps = common**2, design.steps
    apart = [steps[lag:] - steps[:-lag] == lag for lag in range(1, min(11, len(steps) // 4))]
    jobs = [(name, shocks[name], sorted(fit.terms)) for name, fit in fits.items()]
    for (name, _, terms), hsic_p in zip(jobs, workers.map(partial(_independent_of_causes, design), jobs)):
        # The categories of one column exclude each other, so their shocks are dependent under any model.
        own = [n == name or n in earlier.get(name, ()) or name in earlier.get(n, ()) for n in fits]
        tried = np.repeat([True] * len(fits) + [not each for each in own], 2)
        further = [_bends(measured(design, term, name)[rows]) for term in terms if term.lag != 1]
        bends, noise = np.reshape(further, (-1, len(rows))), _scores(shocks[name][rows])
        products = np.concatenate([(common @ noise)[tried], bends @ noise])
        variances = np.concatenate([(squares @ noise**2)[tried], bends**2 @ noise**2])
        strongest = (products**2 / (variances + 1e-9)).max()
        count = np.count_nonzero(~np.isnan(shocks[name]))
        nonlinearity_p = min(1.0, len(products) * float(chdtrc(1, strongest)))
        table.append((count, hsic_p, *_autocorrelation(shocks[name], apart), nonlinearity_p))
    columns = ["rows", "hsic_p", "autocorrelation", "autocorrelation_p", "nonlinearity_p"]
    return pd.DataFrame(table, pd.Index(list(fits), name="variable"), columns)

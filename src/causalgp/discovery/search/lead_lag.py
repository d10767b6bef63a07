"""What plain correlations can still say where the model doesn't fit.

Rain or news is a hidden cause that is too quick for the confounder terms. It makes every pair of
series significantly dependent, and it makes the shape of the noise a false guide to direction.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from causalgp.discovery.design import Design
from causalgp.scm.terms import Term

LEAST_SERIES = 8  # fewer have too few pairs to show what an unlinked pair looks like
LEAST_WORTH = 600  # the rows that a record counts as, however badly the model fits
MOST_ROWS = 200_000
LEVEL = 2e-4  # for each pair
CLEAR_LEAD = 4.0  # standard errors


def _now_and_past(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The centred series, and their first lags followed by their second."""
    columns = [
        design.regressor(Term(name, lag), "")[0][-MOST_ROWS:] for lag in range(3) for name in design.names
    ]
    values = np.array(columns).T[2:]
    values -= values.mean(0)
    return values[:, : len(design.names)], values[:, len(design.names) :]


def standing_out(design: Design) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """The (cause, effect) pairs whose same-time link, and whose lagged link, stands out from the rest.

    A link must hold given all other series, which stand in for the hidden cause, and is measured against
    the typical pair, which is taken to be unlinked (Efron's empirical null, 2004).
    """
    (now, past), size = _now_and_past(design), len(design.names)
    inverse = np.linalg.pinv(past.T @ past, hermitian=True)
    weights = inverse @ past.T @ now
    covariance = np.cov((now - past @ weights).T)
    precision, apart = np.linalg.pinv(covariance, hermitian=True), ~np.eye(size, dtype=bool)
    lags = np.arange(2 * size).reshape(2, size).T
    information = np.linalg.pinv(inverse[lags[:, :, None], lags[:, None]])

    def wald(coefficients: np.ndarray, variances: np.ndarray) -> np.ndarray:
        return np.einsum("cae,cab,cbe->ce", coefficients[lags], information, coefficients[lags]) / variances

    def clear(statistic: np.ndarray, freedom: int) -> np.ndarray:
        inflation = np.clip(
            np.median(statistic[apart]) / chdtri(freedom, 0.5), 1, max(1, len(now) / LEAST_WORTH)
        )
        return apart & (statistic > inflation * chdtri(freedom, LEVEL))

    same = clear(len(now) * precision**2 / np.outer(precision.diagonal(), precision.diagonal()), 1)
    # A lagged cause both foretells its effect and matters given the present of all the others.
    lagged = clear(wald(weights, covariance.diagonal()), 2) & clear(
        wald(weights @ precision, precision.diagonal()), 2
    )
    names = np.array(design.names, dtype=object)
    return set(zip(*names[np.argwhere(same).T])), set(zip(*names[np.argwhere(lagged).T]))


class Lead(NamedTuple):
    strength: float = 0.0  # in standard errors
    staggered: bool = False


def leads(design: Design) -> dict[tuple[str, str], Lead]:
    """The pairs (a, b) whose timing says that a comes first within a step.

    A cause that is slower than the sampling spills into the next step, so the series whose news is
    echoed a step later comes first. The exception is increments read at staggered times, such as returns
    up to different closing hours: there the echo is in the series read first. They are told apart by
    memory, since a real delay makes the follower correlate with its own past, and staggering doesn't.
    """
    (now, past), size = _now_and_past(design), len(design.names)
    own = [past[:, [i, i + size]] for i in range(size)]
    news = np.array([x - lags @ np.linalg.lstsq(lags, x)[0] for x, lags in zip(now.T, own)])
    news = (news / news.std(1, keepdims=True).clip(1e-12)).clip(-4, 4)
    news = (news - news.mean(1, keepdims=True)) / news.std(1, keepdims=True).clip(1e-12)
    rows, memory = len(now), (now * past[:, :size]).sum(0) / (now**2).sum(0).clip(1e-12)
    together, echo = news @ news.T / rows, news[:, :-1] @ news[:, 1:].T / rows
    strength, found = np.sign(together) * (echo - echo.T) * np.sqrt(rows / 2), {}
    for a, b in permutations(range(size), 2):
        if strength[a, b] > 0:
            expected = together[a, b] * echo[a, b]  # the follower's autocorrelation, were it a delay
            white = max(abs(memory[a]), abs(memory[b])) < 0.15
            staggered = white and expected > 2 / np.sqrt(rows) and memory[b] < expected / 2
            first, second = (b, a) if staggered else (a, b)
            found[design.names[first], design.names[second]] = Lead(float(strength[a, b]), bool(staggered))
    return found

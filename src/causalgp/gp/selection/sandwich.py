"""Discounting evidence that the noise model overstates."""

from math import log1p, sqrt
from typing import Any

import numpy as np

from causalgp.gp.posterior import Posterior

FEW_EVENTS = 3
OCCAM = 3.0  # what one weight costs; this part of a Bayes factor doesn't shrink with the likelihood


def sandwich_correction(rest: Posterior, full: Posterior) -> float:
    """The share of the log likelihood that `full` gains over `rest` which a robust score test confirms.

    The test sums the score over blocks of rows, and takes its variance from those sums (White, 1980; Liang
    and Zeger, 1986), so a run of correlated errors counts once. Its degrees of freedom are the rows that the
    gain rests on, so a few events prove nothing, however large.
    """
    sums, before = rest.sums, rest.fitted
    used, change = sums.weights > 0, full.fitted - before
    pull = sums.weights * change
    scores, information = (pull * (sums.target - before))[used], (pull * change)[used]
    if (total := scores.sum()) <= 0:
        return 1.0
    statistic = _statistic(scores, information)
    if statistic < 0.9 * total:  # one large event must not hide what all the other rows show
        others = information < np.partition(information, -FEW_EVENTS)[-FEW_EVENTS]
        statistic = max(statistic, _statistic(scores[others], information[others]))
    return float(statistic / total)


def _statistic(scores: np.ndarray, information: np.ndarray) -> float:
    """Twice the log likelihood ratio that a t statistic of these scores amounts to."""
    total, whole = float(scores.sum()), float(information.sum())
    if total <= 0:
        return 0.0
    leverage = information / whole
    rows = np.array([scores - total * leverage, leverage])
    # Errors that are slowly correlated show only in long blocks, and the others best in short ones.
    variance = max(total, whole, *[_variance(rows, round(len(scores) ** power)) for power in (1 / 3, 0.6)])
    # A normal regressor's effective rows, by this measure, are a third of its rows.
    freedom = 3 * max(1 / float(leverage @ leverage) - FEW_EVENTS, 1e-3)
    return freedom * log1p(total**2 / variance / freedom)


def _variance(rows: np.ndarray, length: int) -> float:
    """Of the total score, less two standard errors, so that a model that fits loses nothing."""
    errors, leverage = np.add.reduceat(rows, np.arange(0, rows.shape[1], length), axis=1)
    return float(errors @ (errors / np.maximum(1 - leverage, 0.01))) / (1 + 2 * sqrt(2 / len(errors)))


def tempered(log_factor: Any, share: float) -> Any:
    """A log Bayes factor whose likelihood counts only by this share."""
    return np.minimum(log_factor, share * (log_factor + OCCAM) - OCCAM)

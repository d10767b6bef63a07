"""Discounting evidence that the noise model overstates."""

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
    if scores.sum() <= 0:
        return 1.0
    # One large event must not hide what all the other rows show.
    others = information < np.partition(information, -FEW_EVENTS)[-FEW_EVENTS]
    statistic = max(_statistic(scores, information), _statistic(scores[others], information[others]))
    return float(statistic / scores.sum())


def _statistic(scores: np.ndarray, information: np.ndarray) -> float:
    """Twice the log likelihood ratio that a t statistic of these scores amounts to."""
    total = scores.sum()
    if total <= 0:
        return 0.0
    # Errors that are slowly correlated show only in long blocks, and the others best in short ones.
    lengths = (round(len(scores) ** power) for power in (1 / 3, 0.6))
    variance = max(total, information.sum(), *(_variance(scores, information, each) for each in lengths))
    # A normal regressor's effective rows, by this measure, are a third of its rows.
    freedom = 3 * max(information.sum() ** 2 / (information @ information) - FEW_EVENTS, 1e-3)
    return freedom * np.log1p(total**2 / variance / freedom)


def _variance(scores: np.ndarray, information: np.ndarray, length: int) -> float:
    """Of the total score, less two standard errors, so that a model that fits loses nothing."""
    starts = np.arange(0, len(scores), length)
    leverage = np.add.reduceat(information, starts) / information.sum()
    errors = (np.add.reduceat(scores, starts) - scores.sum() * leverage) ** 2 / (1 - leverage).clip(0.01)
    return errors.sum() / (1 + 2 * np.sqrt(2 / len(starts)))


def tempered(log_factor: float, share: float) -> float:
    """A log Bayes factor whose likelihood counts only by this share."""
    return min(log_factor, share * (log_factor + OCCAM) - OCCAM)

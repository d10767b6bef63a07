"""Pooling with the subject as the unit. Arrays have one row a subject and one column a term."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, stdtrit

from causalgp.gp.priors import SPIKE_SD

# As partial correlations: how much a strength may differ between subjects, and how large its mean may be.
SPREADS = np.array([0, *np.geomspace(0.02, 2, 11)])
_SPREAD_PRIOR = np.log([0.4, *[0.6 / 11] * 11])
SIZES = np.array([0.1, 0.3, 1.0])
COMMON = 0.25  # the share of subjects from which an edge belongs to the group
_SHARES = np.array([*np.arange(0.025, 1, 0.05), 1.0])  # of the subjects that have an edge
_SHARE_PRIOR = np.log([*[0.5 / 20] * 20, 0.5])


def mean_evidence(
    estimates: np.ndarray, variances: np.ndarray, unit: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Log evidence that the population's mean strength is no more than a bias of that size, and that it is.

    Subjects may differ under both hypotheses, so a few with a strong effect prove nothing.
    """
    total = variances + (SPREADS[:, None, None] * unit) ** 2
    precision = (1 / total).sum(1)
    mean = (estimates / total).sum(1) / precision
    scatter = (np.log(total) + (estimates - mean[:, None]) ** 2 / total).sum(1)
    shared = _SPREAD_PRIOR[:, None] - scatter / 2

    def evidence(variance: np.ndarray) -> np.ndarray:
        widening = 1 + precision * variance
        return logsumexp(shared - (np.log(widening) + precision * mean**2 / widening) / 2, axis=0)

    present = logsumexp([evidence(bias**2 + (size * unit) ** 2) for size in SIZES], axis=0)
    return evidence(bias**2), present - np.log(len(SIZES))


def common_odds(log_factors: np.ndarray, prior_odds: np.ndarray) -> np.ndarray:
    """Log odds that a term, of any sign or shape, is common in the population, from subjects' Bayes factors.

    The subject that shows it best is left out, so that no edge rests on one.
    """
    shares, log_factors = _SHARES[:, None, None], np.sort(log_factors, axis=0)[:-1]
    mixed = np.logaddexp(np.log(shares) + log_factors, np.log((1 - shares).clip(1e-300))).sum(1)
    weights = mixed + _SHARE_PRIOR[:, None]
    many, few = (logsumexp(weights[side], axis=0) for side in (_SHARES > COMMON, _SHARES < COMMON))
    return many - np.logaddexp(few, -prior_odds)


class Average(NamedTuple):
    """The population's mean strength."""

    mean: float
    error: float
    spread: float  # the standard deviation of the true strengths
    subjects: int

    @property
    def reach(self) -> float:
        """Half the width of its 95% interval."""
        return float(stdtrit(self.subjects - 1, 0.975) * self.error)


def average(estimates: np.ndarray, errors: np.ndarray) -> Average:
    """DerSimonian and Laird's random-effects mean, with Knapp and Hartung's error. NaN marks a blank."""
    known = ~np.isnan(estimates)
    estimates, variances, n = estimates[known], errors[known] ** 2, int(known.sum())
    if n < 2:
        return Average(float(estimates[0]) if n else np.nan, np.nan, np.nan, n)
    weights = 1 / variances
    scatter = weights @ (estimates - np.average(estimates, weights=weights)) ** 2
    between = max(0.0, (scatter - n + 1) / max(weights.sum() - weights @ weights / weights.sum(), 1e-300))
    weights = 1 / (variances + between)
    mean = np.average(estimates, weights=weights)
    excess = max(1.0, weights @ (estimates - mean) ** 2 / (n - 1))
    return Average(float(mean), float(np.sqrt(excess / weights.sum())), float(np.sqrt(between)), n)


def shrunk(pooled: Average, probability: float) -> Average:
    """Its posterior, if it is free with this probability, and otherwise too weak to tell from none."""
    weak = SPIKE_SD**2 / (1 + SPIKE_SD**2)
    factor, doubt = probability + (1 - probability) * weak, probability * (1 - probability)
    variance = factor * pooled.error**2 + doubt * ((1 - weak) * pooled.mean) ** 2
    return pooled._replace(mean=factor * pooled.mean, error=variance**0.5)

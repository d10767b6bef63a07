"""A link's gain in the group: where a lasting rise of 1 in the cause takes the average subject's effect."""

from typing import NamedTuple

import numpy as np

from causalgp.discovery.group.evidence import average, shrunk

_LEAST_ERROR = 0.01  # of a damping: it keeps subjects without any own lag from having all the weight


class Totals(NamedTuple):
    """By subject; NaN where one lacks the link."""

    sums: np.ndarray  # of the link's coefficients
    dampings: np.ndarray  # 1 less the sum of the effect's own coefficients
    covariance: np.ndarray  # of the two, with the subjects last


def gain(totals: Totals, likelihood: str, probability: float = 1.0) -> dict[str, float]:
    """The mean sum over the mean damping, with a 95% interval after Fieller (1954).

    A mean of the subjects' own ratios would be ruled by those whose damping is near zero.
    """
    sums, dampings, ((of_sums, shared), (_, of_dampings)) = totals
    damping = average(np.where(np.isnan(sums), np.nan, dampings), np.sqrt(of_dampings + _LEAST_ERROR**2))
    total = average(sums, np.sqrt(of_sums))
    if damping.mean > 0:
        ratio = total.mean / damping.mean
        errors = np.sqrt(of_sums - 2 * ratio * shared + ratio**2 * of_dampings)
        pooled = shrunk(average(sums - ratio * dampings, errors)._replace(mean=total.mean), probability)
        room = max(damping.mean**2 - damping.reach**2, 0.0)
        middle, reach = pooled.mean / damping.mean, pooled.reach / np.sqrt(room) if room else np.inf
        band = np.array([middle, middle - reach, middle + reach])
    else:
        band = np.array([np.copysign(np.inf, total.mean), -np.inf, np.inf])
    with np.errstate(over="ignore"):
        band = np.exp(band) if likelihood == "poisson" else band
    agreement = {"subjects": total.subjects, "same_sign": int((sums * total.mean > 0).sum())}
    return dict(zip(("gain", "lower", "upper"), band.tolist())) | agreement

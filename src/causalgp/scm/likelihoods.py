"""From what a mechanism gives to the series itself: its expectation and, for a count, its draws."""

import numpy as np
from scipy.special import expit, ndtri

from causalgp.scm.model import SCM

_SMALL = 15.0  # the mean count up to which the distribution is summed exactly


def expectation(model: SCM, name: str, output: np.ndarray) -> np.ndarray:
    """The series' mean in standard units, given its mechanism's output."""
    (centre, unit), (low, high) = model.scales[name], model.ranges[name]
    match model.equations[name].likelihood:
        case "bernoulli":
            return (low + (high - low) * expit(output) - centre) / unit
        case "poisson":
            return (np.exp(np.minimum(output, np.log(100 * max(high, 1)))) - centre) / unit
    return output


def fitted_means(model: SCM, name: str) -> np.ndarray:
    """The series' expectation on the rows that its equation used, in the user's units."""
    means = (
        model.panel.values[:, model.names.index(name)]
        - model.scales[name][1] * model.equations[name].residual
    )
    return means[~np.isnan(means)]


def count_quantiles(mean: np.ndarray, dispersion: float, levels: np.ndarray) -> np.ndarray:
    """Quantiles of the negative binomial with the variance mean + dispersion * mean**2.

    SciPy's take some microseconds each, and a long forecast needs millions.
    """
    mean, levels = np.broadcast_arrays(mean.clip(1e-12), levels.clip(1e-9, 1 - 1e-9))
    counts, large, dispersion = np.zeros(mean.shape), mean > _SMALL, max(dispersion, 1e-9)
    # Wilson and Hilferty's cube-root approximation to the gamma distribution with the same two moments.
    variance = (1 / mean[large] + dispersion) / 9
    counts[large] = np.rint(
        mean[large] * (1 - variance + np.sqrt(variance) * ndtri(levels[large])).clip(0) ** 3
    )
    places, m, left, k = np.flatnonzero(~large), mean[~large], levels[~large], 0
    chance, ratio = np.exp(-np.log1p(dispersion * m) / dispersion), m / (1 + dispersion * m)
    while len(places):
        on = (left > chance) & (chance > 1e-15)
        places, left, ratio, k = places[on], (left - chance)[on], ratio[on], k + 1
        chance = chance[on] * ratio * ((1 + dispersion * (k - 1)) / k)
        counts.flat[places] = k
    return counts

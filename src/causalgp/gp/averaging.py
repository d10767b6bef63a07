"""Averaging a regression over the links that are in doubt, as one Gaussian with the mixture's moments."""

from collections.abc import Iterable, Mapping

import numpy as np

from causalgp.gp.posterior import Posterior
from causalgp.gp.priors import SPIKE_SD


def model_average(
    posterior: Posterior,
    simpler: Iterable[tuple[Posterior, float]],
    absent: Mapping[int, tuple[float, float]],
    shrink: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance factor of the posterior's weights, then of a constant for each absent column.

    Args:
        simpler: The posterior without each part that is in doubt, and the probability of that part.
        absent: For columns that it lacks, the prior variance and the probability.
        shrink: Whether a link that is too weak to tell from none moves the mean, or only the band.
    """
    mean, doubts = posterior.mean.copy(), []
    for rest, chance in simpler:
        difference = posterior.mean.copy()
        for key, part in rest.slices.items():
            difference[posterior.slices[key]][: part.stop - part.start] -= rest.mean[part]
        mean -= (1 - chance) * difference
        doubts.append(np.sqrt(chance * (1 - chance)) * difference[:, None])
    columns, (slab, chance) = np.array(list(absent), int), np.array(list(absent.values())).reshape(-1, 2).T
    information, score = (each[columns] for each in posterior.constants)
    variances = 1 / (information + np.array([1 / slab, np.maximum(information / SPIKE_SD**2, 1 / slab)]))
    means, shares = variances * score, np.array([chance, 1 - chance])
    centre = (shares * means).sum(0) if shrink else chance * means[0]
    sd = np.sqrt((shares * (variances + (means - centre) ** 2)).sum(0))
    # The other weights make way for an absent column's, so that their sum fits the rows as before.
    moves = -posterior.overlaps[:, columns]
    upper = np.concatenate([posterior.cov_factor, *doubts, moves * sd], axis=1)
    lower = np.eye(len(sd), upper.shape[1], upper.shape[1] - len(sd)) * sd[:, None]
    return np.concatenate([mean + moves @ centre, centre]), np.concatenate([upper, lower])

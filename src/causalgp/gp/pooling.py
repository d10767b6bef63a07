"""Letting curves share what they know of how smooth and how large curves are."""

import numpy as np

from causalgp.gp.linalg import log_sum
from causalgp.gp.priors import ALIKE, CURVE_GRID


def _blur(size: int, sd: float) -> np.ndarray:
    """The matrix of a Gaussian filter that ends at four standard deviations and is mirrored at the edges."""
    shifts = np.arange(-round(4 * sd), round(4 * sd) + 1)
    weights, places = np.exp(-((shifts / sd) ** 2) / 2), (np.arange(size)[:, None] + shifts) % (2 * size)
    return weights / weights.sum() @ np.eye(size)[np.minimum(places, 2 * size - 1 - places)]


_KERNELS, _RUNGS, _AMPLITUDES = map(_blur, CURVE_GRID.shape, (0.45, 0.6, 1.0))
_UNLIKE = (1 - ALIKE) * np.exp(CURVE_GRID)


def _near(log_mass: np.ndarray) -> np.ndarray:
    """The mass, spread to nearby cells. The least is raised, because exp is slow where it underflows."""
    mass = _RUNGS @ np.exp(np.maximum(log_mass, -100.0)) @ _AMPLITUDES
    return _KERNELS.dot(mass.reshape(len(mass), -1)).reshape(mass.shape)


def pooled_priors(tables: list[np.ndarray], varying_odds: list[float]) -> list[tuple[np.ndarray, float]]:
    """For each curve, the log prior over the grid and the log odds of varying that the others imply.

    Curves' hyperparameters scatter round an unknown centre, which is averaged over. A curve is left
    out of its own prior, so none of its evidence counts twice.
    """
    votes, chances = [], []
    for table, odds in zip(tables, varying_odds):
        total = log_sum(table + CURVE_GRID)
        chance = float(np.exp(-np.logaddexp(0, -odds - total)))
        votes.append(np.log1p(ALIKE * chance * (_near(table - total) - 1)))
        chances.append(chance)
    priors, everyone = [], CURVE_GRID + sum(votes)
    for vote, chance, odds in zip(votes, chances, varying_odds):
        centre = everyone - vote
        others, prior = sum(chances) - chance, 1 / (1 + np.exp(-odds))
        # The default counts as four curves.
        share = (others + 4 * prior) / (len(tables) - 1 + 4)
        near = _near(centre - log_sum(centre))
        priors.append((np.log(ALIKE * near + _UNLIKE), float(np.log(share / (1 - share)))))
    return priors


def shared_priors(tables: list[np.ndarray], varying_odds: list[float]) -> list[tuple[np.ndarray, float]]:
    """The same, where all curves that vary have the one cell of greatest marginal likelihood."""
    total = CURVE_GRID + sum(np.logaddexp(0, table + odds) for table, odds in zip(tables, varying_odds))
    return [(np.where(total == total.max(), 0.0, -np.inf), odds) for odds in varying_odds]


def separate_priors(tables: list[np.ndarray], varying_odds: list[float]) -> list[tuple[np.ndarray, float]]:
    """The same, where curves learn nothing from each other."""
    return [(CURVE_GRID, odds) for odds in varying_odds]


SMOOTHNESS = {"pooled": pooled_priors, "shared": shared_priors, "separate": separate_priors}

"""Letting curves share what they know of how smooth and how large curves are."""

import numpy as np
from scipy.special import expit, logit

from causalgp.gp.priors import ALIKE, CURVE_GRID, NEGLIGIBLE


def _blur(size: int, sd: float) -> np.ndarray:
    """The matrix of a Gaussian filter that ends at four standard deviations and is mirrored at the edges."""
    shifts = np.arange(-round(4 * sd), round(4 * sd) + 1)
    weights, places = np.exp(-((shifts / sd) ** 2) / 2), (np.arange(size)[:, None] + shifts) % (2 * size)
    return weights / weights.sum() @ np.eye(size)[np.minimum(places, 2 * size - 1 - places)]


_KERNELS, _RUNGS, _AMPLITUDES = map(_blur, CURVE_GRID.shape, (0.45, 0.6, 1.0))
_USUAL = np.exp(CURVE_GRID)
Learned = tuple[np.ndarray, np.ndarray]  # by curve: a log prior over the grid, and log odds of varying


def _near(mass: np.ndarray) -> np.ndarray:
    """Each curve's mass, spread to nearby cells."""
    mass = _RUNGS @ (mass.reshape(-1, len(_AMPLITUDES)) @ _AMPLITUDES).reshape(mass.shape)
    return (_KERNELS @ mass.reshape(-1, len(_KERNELS), CURVE_GRID[0].size)).reshape(mass.shape)


def _scaled(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's values as shares of its largest, and the log of that. exp is slow where it underflows."""
    top = logs.max((1, 2, 3), keepdims=True)
    return np.exp(np.maximum(logs - top, -100.0)), top


def pooled_priors(tables: np.ndarray, varying_odds: np.ndarray) -> Learned:
    """For each curve, the log prior over the grid and the log odds of varying that the others imply.

    Curves' hyperparameters scatter round an unknown centre, which is averaged over. A curve is left
    out of its own prior, so none of its evidence counts twice.
    """
    factors, top = _scaled(tables)
    totals = (factors * _USUAL).sum((1, 2, 3), keepdims=True)
    chances = expit(varying_odds + (top + np.log(totals)).ravel())
    votes = np.log1p(ALIKE * chances[:, None, None, None] * (_near(factors) / totals - 1))
    centres = _scaled(CURVE_GRID + votes.sum(0) - votes)[0]
    near = _near(centres) * (ALIKE / centres.sum((1, 2, 3), keepdims=True))
    # The default counts as four curves.
    shares = (chances.sum() - chances + 4 * expit(varying_odds)) / (len(tables) - 1 + 4)
    return np.log(near + (1 - ALIKE) * _USUAL), logit(shares)


def shared_priors(tables: np.ndarray, varying_odds: np.ndarray) -> Learned:
    """The same, where all curves that vary have the one cell of greatest marginal likelihood."""
    total = CURVE_GRID + np.logaddexp(0, tables + varying_odds[:, None, None, None]).sum(0)
    return np.broadcast_to(np.where(total == total.max(), 0.0, NEGLIGIBLE), tables.shape), varying_odds


def separate_priors(tables: np.ndarray, varying_odds: np.ndarray) -> Learned:
    """The same, where curves learn nothing from each other."""
    return np.broadcast_to(CURVE_GRID, tables.shape), varying_odds


SMOOTHNESS = {"pooled": pooled_priors, "shared": shared_priors, "separate": separate_priors}

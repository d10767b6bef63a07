"""What one more trial is expected to be worth, in closed form."""

import numpy as np
from scipy.special import ndtr, ndtri

from causalgp.decision.levers import Limit
from causalgp.decision.surrogate.belief import Belief
from causalgp.decision.surrogate.hyperpriors import LENGTH_SCALE
from causalgp.decision.surrogate.kernel import LEVER, squared_gaps

Array = np.ndarray

_NUGGET = 0.01


def overtaking(behind: Array, speed: Array) -> Array:
    """E[max(0, speed * Z - behind)] for a standard normal Z."""
    speed = np.maximum(np.abs(speed), 1e-100)
    z = np.maximum(-behind / speed, -30)
    return speed * np.maximum(z * ndtr(z) + np.exp(-0.5 * np.minimum(z, 30) ** 2) / np.sqrt(2 * np.pi), 0)


def improvement(behind: Array, moves: Array) -> Array:
    """Expected gain of the recommendation. Column 0 is today's, and the others are `behind` it.

    A good and a bad surprise each count their best challenger. That bounds the gain from below, and
    stays exact in the tails, where quadrature gives 0.

    The surprise is Student-t with 4 degrees of freedom, as the model's variances are themselves in doubt.
    Under normal tails a study polishes its leader, and never tries what an extrapolation has ruled out.
    """
    speed = moves - moves[:, :1]
    z = behind / np.maximum(np.abs(speed), 1e-50 * behind + 1e-300)
    root = np.sqrt(4 + z * z)
    gains = 2 * np.abs(speed) / (root * (2 + z * (z + root)))  # E[max(0, |speed| T - behind)]
    return np.where(speed > 0, gains, 0).max(1) + np.where(speed < 0, gains, 0).max(1)


def expected_improvement(belief: Belief, best: float, sign: int, noise_variance: float) -> Array:
    """Of each setting's mean over the outcome `best`, as far as the outcome's bounds allow.

    It is taken on the model's scale, and converted at `best`. A noisy result reveals only part of an
    improvement, so it is discounted: the augmented expected improvement.
    """
    warp, bound = belief.scale.warp, belief.scale.bounds[sign > 0]
    gains = overtaking(sign * (warp(best) - belief.centres), belief.widths)
    if np.isfinite(bound):
        gains -= overtaking(sign * (warp(bound) - belief.centres), belief.widths)
    revealed = 1 - np.sqrt(noise_variance / (noise_variance + belief.width**2))
    return np.maximum(gains.mean(1), 0) * revealed / warp.slope(best)


def variance_reduction(tried: Array, watched: Array, run: Array, weights: Array) -> Array:
    """The weighted share of variance at the `watched` places that a trial at each of `tried` removes.

    It assumes the prior's length scale and the trials `run`, so it needs no results and fills the space.
    """

    def kernel(a: Array, b: Array) -> Array:
        squares = np.minimum([squared_gaps(left, right, LEVER) for left, right in zip(a.T, b.T)], 1)
        # Each lever's own curve makes the design fill each range, and go through the names.
        own = np.exp(-0.5 * squares / LENGTH_SCALE.median**2).mean(0)
        return (np.exp(-0.5 * squares.mean(0) / LENGTH_SCALE.median**2) + own) / 2

    whiten = np.linalg.inv(np.linalg.cholesky(kernel(run, run) + _NUGGET * np.eye(len(run)))).T
    left, right = kernel(tried, run) @ whiten, kernel(watched, run) @ whiten
    covariance = kernel(tried, watched) - left @ right.T
    variances = (1 + _NUGGET - (left**2).sum(1))[:, None] * (1 + _NUGGET - (right**2).sum(1))
    return (covariance**2 / variances) @ weights / len(weights)


def chance_of_assurance(limit: Limit, mean: Array, variance: Array, moves: Array) -> Array:
    """The chance that, after a trial, a setting meets the limit with its stated probability."""
    slack = ndtri(limit.probability) * np.sqrt(np.maximum(variance - moves**2, 0))
    speed = np.maximum(np.abs(moves), 1e-100)
    above = 1.0 if limit.high is None else ndtr((limit.high - slack - mean) / speed)
    below = 0.0 if limit.low is None else ndtr((limit.low + slack - mean) / speed)
    return np.asarray(above - below).clip(0)

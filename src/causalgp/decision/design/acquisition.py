"""What one more trial is expected to be worth.

A noisy result is never the answer itself: it moves the posterior mean. So the improvement that is valued
here is that of the recommendation (the knowledge gradient of Frazier, Powell and Dayanik, 2009), which
without noise or transfer is ordinary expected improvement.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from causalgp.decision.levers import Limit
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.residual import Belief, Posterior

Array = np.ndarray


class Outlook:
    """How the posterior mean would move with a new result, once the pending trials are in."""

    def __init__(self, posterior: Posterior, pending: Sequence[Do]) -> None:
        self.posterior = posterior
        self._pending = posterior.at(pending) if pending else None
        if self._pending is not None:
            total = posterior.covariance(
                self._pending, self._pending, typical=True
            ) + posterior.noise_variance * np.eye(len(pending))
            values, vectors = np.linalg.eigh(total)
            self._whiten = vectors / np.sqrt(np.maximum(values, posterior.noise_variance))

    def moves(self, tried: Belief, watched: Belief) -> tuple[Array, Array]:
        """Per sd of surprise in a trial: the move at each watched setting, and at its own."""
        covariance = self.posterior.covariance(tried, watched, typical=True)
        variance = self.posterior.typical_variance(tried)
        if self._pending is not None:
            left, right = (
                self.posterior.covariance(b, self._pending, typical=True) @ self._whiten
                for b in (tried, watched)
            )
            covariance, variance = covariance - left @ right.T, np.maximum(variance - (left**2).sum(1), 0)
        surprise = np.sqrt(variance + self.posterior.noise_variance)
        return covariance / surprise[:, None], variance / surprise


def overtaking(behind: Array, speed: Array) -> Array:
    """E[max(0, speed * Z - behind)] for a standard normal Z."""
    speed = np.maximum(np.abs(speed), 1e-100)
    z = np.maximum(-behind / speed, -30)
    return speed * np.maximum(z * ndtr(z) + np.exp(-0.5 * np.minimum(z, 30) ** 2) / np.sqrt(2 * np.pi), 0)


def improvement(behind: Array, moves: Array) -> Array:
    """Expected gain of the recommendation. Column 0 is today's, and the others are `behind` it.

    A good and a bad surprise each count their best challenger. That bounds the gain from below, and
    stays exact in the tails, where quadrature gives 0.
    """
    speed = moves - moves[:, :1]
    gains = overtaking(behind, speed)
    return np.where(speed > 0, gains, 0).max(1) + np.where(speed < 0, gains, 0).max(1)


def chance_within(limit: Limit, mean: Array, sd: Array) -> Array:
    above = 1.0 if limit.high is None else ndtr((limit.high - mean) / sd)
    below = 0.0 if limit.low is None else ndtr((limit.low - mean) / sd)
    return np.asarray(above - below)


def chance_of_assurance(limit: Limit, mean: Array, variance: Array, moves: Array) -> Array:
    """The chance that, after a trial, a setting meets the limit with its stated probability."""
    slack = ndtri(limit.probability) * np.sqrt(np.maximum(variance - moves**2, 0))
    speed = np.maximum(np.abs(moves), 1e-100)
    above = 1.0 if limit.high is None else ndtr((limit.high - slack - mean) / speed)
    below = 0.0 if limit.low is None else ndtr((limit.low + slack - mean) / speed)
    return np.maximum(above - below, 0)

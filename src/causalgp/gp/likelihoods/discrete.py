"""Yes/no series and counts: the regression gives their log odds or the log of their mean."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy.special import betainc, expit, gammaln, ndtri

FARTHEST = 8.0  # in log odds or log rate: how far one row may ask the regression to move
DISPERSIONS = np.array([1e-6, *2.0 ** np.arange(-5, 4)])  # of a count; the first is Poisson's


def _log_negative_binomial(counts: np.ndarray, mean: np.ndarray, dispersion: float) -> np.ndarray:
    size = 1 / dispersion
    ways = gammaln(counts + size) - gammaln(size) - gammaln(counts + 1)
    return ways + counts * np.log(mean / (mean + size)) - size * np.log1p(mean / size)


@dataclass(frozen=True)
class Discrete:
    """Bernoulli or negative binomial values round `mean`. Residuals and `scale` are in standard units."""

    likelihood: str  # "bernoulli" or "poisson"
    mean: np.ndarray
    unit: float
    dispersion: float = 0.0  # a count's variance is mean + dispersion * mean²
    memory: float = np.inf
    inflation: float = 1.0

    @classmethod
    def fit(cls, likelihood: str, values: np.ndarray, predictor: np.ndarray, unit: float) -> Discrete:
        if likelihood == "bernoulli":
            return cls(likelihood, expit(predictor.clip(-12, 12)), unit)
        mean = np.exp(predictor.clip(-12, np.log(10 * values.max() + 1)))
        fits = [_log_negative_binomial(values, mean, each).sum() - (each > 1e-3) for each in DISPERSIONS]
        return cls(likelihood, mean, unit, float(DISPERSIONS[np.argmax(fits)]))

    @property
    def slope(self) -> np.ndarray:
        """How the mean, in standard units, moves with the regression."""
        return (self.mean * (1 - self.mean) if self.likelihood == "bernoulli" else self.mean) / self.unit

    @property
    def scale(self) -> np.ndarray:
        return np.sqrt(self.slope * (1 + self.dispersion * self.mean) / self.unit)

    def working(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights and residuals of iteratively reweighted least squares (McCullagh and Nelder, 1989).

        A row that was all but ruled out would pull with next to no weight, and the steps would diverge. It
        gets more weight for the same pull, which leaves the solution where it is.
        """
        weights, working = (self.slope / self.scale) ** 2, residual / self.slope
        excess = np.maximum(np.abs(working) / FARTHEST, 1)
        return weights * excess, working / excess

    def quantile_residuals(self, residual: np.ndarray) -> np.ndarray:
        """Standard normal, whatever the mean, if the model is right (Dunn and Smyth, 1996)."""
        values = np.rint(self.mean + self.unit * residual)
        if self.likelihood == "bernoulli":
            below = values * (1 - self.mean)
        else:
            size = 1 / self.dispersion
            below = np.where(values > 0, betainc(size, values.clip(1), size / (size + self.mean)), 0)
        # Seeded by the series itself: with the same random numbers, unrelated series would look dependent.
        rng = np.random.default_rng(crc32((values + 0.0).tobytes()))
        within = np.exp(self.log_density(residual)[0]) * rng.random(len(values))
        return ndtri((below + within).clip(1e-9, 1 - 1e-9))

    def log_density(self, residual: np.ndarray) -> tuple[np.ndarray, float]:
        values = np.rint(self.mean + self.unit * residual)
        if self.likelihood == "bernoulli":
            return np.log(np.where(values > 0, self.mean, 1 - self.mean)), 0.0
        return _log_negative_binomial(values, self.mean, self.dispersion), 0.0

"""Noise whose level drifts and whose tails may be heavy.

Without both, a shared burst of volatility or a few shared spikes pass for causal links.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, log

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg.lapack import dtbtrs
from scipy.special import gammaln

# Student-t degrees of freedom; the last is Gaussian. With fewer, a fit would follow the commonest rows and
# take all events, such as floods, for noise. Wild values are discounted apart from that.
TAILS = np.array([4.5, 7, 12, 25, 1e6])
_LOG_NORM = gammaln((TAILS + 1) / 2) - gammaln(TAILS / 2) - np.log(TAILS * np.pi) / 2
_TAIL_COST = np.where(TAILS < 1e3, 1.5, 0.0)
MEMORY = 7.0  # rows; the shortest memory of the noise level
FLOOR = 1e-5  # the least noise, as a share of a series' spread
MODEL_ERROR = 0.5  # what an equation may be off by however calm the noise is, as a share of its mean level


@dataclass(frozen=True)
class Noise:
    """Student-t noise with a scale for each row."""

    scale: np.ndarray
    tail: int  # index into TAILS
    memory: float  # rows over which the level is averaged; infinite if it is constant
    inflation: float  # how much larger new errors are than the residuals of the fit

    def working(self, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights and residuals for a Gaussian regression that takes one Fisher-scoring step.

        The usual EM weights would overstate what a fitted term knows, and with it the evidence. Where the
        level drifts, the model's own error is added to it. Otherwise calm rows, such as nights and dry
        spells, would outweigh those on which anything happens, and their slightest flaws pass for links.
        """
        scale = self.scale
        if np.isfinite(self.memory):
            scale = np.sqrt(scale**2 + (MODEL_ERROR * scale.mean()) ** 2)
        squares, scale = (residual / scale) ** 2, scale * self.inflation
        # A few wild values among mild noise fit a mild tail, under which they would still pull hard.
        nu = TAILS[self.tail]
        nu = nu if nu > 1e3 else np.minimum(nu, 2.5 + nu / (1 + (squares / 36) ** 2))
        pull = (nu + 1) / (nu + squares)
        curvature = (pull * (nu - squares) / (nu + squares)).mean()
        weights = np.minimum(max((pull**2 * squares).mean(), curvature), 2 * pull)
        return weights / scale**2, residual * pull / weights

    def log_density(self, residual: np.ndarray) -> tuple[np.ndarray, float]:
        """Each residual's log density, and the Occam penalty of the density's shape.

        The direction of a same-time link shows in the noise's shape, so where the evidence allows
        it the Student-t is tilted to fit skewed and light-tailed noise too. Its level is constant here:
        a drifting one would have the calm rows decide, on which the link does least.
        """
        tail, scale = self.tail, self.scale[0]
        if np.isfinite(self.memory):
            tail, scale = _student(np.abs(residual) / self.scale.mean())
            scale *= self.scale.mean()
        z = residual / scale
        tilt, penalty = _tilt(z, tail)
        return _log_student(z**2, tail) - log(scale) + tilt, penalty + _TAIL_COST[tail]


def fit_noise(residual: np.ndarray, freedom: float = 0.0, robust: bool = True, least: float = 0.0) -> Noise:
    """The noise behind residuals of a fit that spent `freedom` parameters.

    It is constant and Gaussian unless `robust`. A residual counts as no smaller than `least`: where rounded
    readings repeat, the level would otherwise collapse, and each move would be an outlier.
    """
    n, sizes = len(residual), np.maximum(np.abs(residual), least)
    inflation = float(np.sqrt(n / max(n - freedom, n / 4)))
    if not robust:
        return Noise(np.full(n, max(np.sqrt(sizes @ sizes / n), FLOOR)), len(TAILS) - 1, np.inf, inflation)
    cut = n - 1 - max(3, n // 200)
    ceiling = 2 * np.partition(sizes, cut)[cut]
    usual = np.maximum(np.minimum(sizes, ceiling), FLOOR)
    memory = _memory(usual)
    level = _local_mean(usual, memory) if np.isfinite(memory) else np.full(n, usual.mean())
    tail, scale = _student(sizes / level)
    return Noise(level * scale, tail, memory, inflation)


def _local_mean(values: np.ndarray, memory: float) -> np.ndarray:
    """An exponentially weighted mean of each value's neighbours, without the value itself."""
    band, both = np.empty((2, len(values)), order="F"), np.array([values, values[::-1]])
    band[1] = -exp(-1 / memory)  # the recursion s[t] = x[t] + decay s[t - 1], as a bidiagonal system
    sides, overall = dtbtrs(band, both.T, uplo="L", diag="U", overwrite_b=1)[0], values.sum() / len(values)
    total = sides[:, 0] + sides[::-1, 1] - 2 * values
    return np.maximum((total + overall) / _neighbours(len(values), memory), 0.02 * overall)


@lru_cache(maxsize=16)
def _neighbours(rows: int, memory: float) -> np.ndarray:
    """Their total weight on each row, and one for the overall mean."""
    before = -np.expm1(-np.arange(rows) / memory)
    return (before + before[::-1]) / np.expm1(1 / memory) + 1


def _memory(sizes: np.ndarray) -> float:
    """The memory that predicts the sizes best. Longer ones are tried on means of 3, 9, ... rows."""
    best, most, means, rows = np.inf, 2.0, sizes, 1
    while len(means) >= 6 * MEMORY:
        level, overall = _local_mean(means, MEMORY), means.sum() / len(means)
        gain = rows * (len(means) * (log(overall) + 1) - (np.log(level) + means / level).sum())
        if gain > most:
            best, most = MEMORY * rows, gain
        whole = len(means) // 3 * 3
        means, rows = (means[:whole:3] + means[1:whole:3] + means[2:whole:3]) / 3, 3 * rows
    return best


def _log_student(squares: np.ndarray, tail: int) -> np.ndarray:
    return _LOG_NORM[tail] - (TAILS[tail] + 1) / 2 * np.log1p(squares / TAILS[tail])


def _student(z: np.ndarray) -> tuple[int, float]:
    """The likeliest tail and scale, from a histogram of the sizes."""
    squares = z**2
    cells = (8 * np.log1p(4 * squares)).astype(int)
    counts = np.bincount(cells)
    filled = counts.nonzero()
    share, squares = counts[filled] / len(z), np.bincount(cells, squares)[filled] / counts[filled]
    nu, variance, both = TAILS[:, None], np.ones((len(TAILS), 1)), np.array([share * squares, share]).T
    for _ in range(5):
        sums = np.reciprocal(nu * variance + squares) @ both
        variance = np.maximum(sums[:, :1] / sums[:, 1:], 0.01)
    fit = (
        _LOG_NORM
        - (TAILS + 1) / 2 * (np.log1p(squares / (nu * variance)) @ share)
        - np.log(variance[:, 0]) / 2
    )
    tail = int((len(z) * fit - _TAIL_COST).argmax())
    return tail, float(np.sqrt(variance[tail, 0]))


_DEGREE = 6
_NODES, _WIDTHS = legendre.leggauss(64)
_AT_NODES = legendre.legvander(_NODES, _DEGREE)[:, 1:]
_TILT_VARIANCE = 4.0


def _tilt(z: np.ndarray, tail: int) -> tuple[np.ndarray | float, float]:
    """A log-polynomial correction to the Student-t density (Neyman's smooth alternatives)."""
    powers = legendre.legvander(z / np.sqrt(z**2 + 4), _DEGREE)[:, 1:]
    n, observed = len(z), powers.mean(0)
    base = np.exp(_log_student(4 * _NODES**2 / (1 - _NODES**2), tail)) * _WIDTHS / (1 - _NODES**2) ** 1.5
    base /= base.sum()

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        mass = base * np.exp(np.clip(_AT_NODES @ theta, -200, 200))
        return n * (observed @ theta - np.log(mass.sum())) - theta @ theta / (2 * _TILT_VARIANCE), mass

    theta, value, mass = np.zeros(_DEGREE), 0.0, base
    for _ in range(20):
        share = mass / mass.sum()
        expected = share @ _AT_NODES
        curvature = n * ((_AT_NODES.T * share) @ _AT_NODES - np.outer(expected, expected))
        curvature += np.eye(_DEGREE) / _TILT_VARIANCE
        slope = n * (observed - expected) - theta / _TILT_VARIANCE
        step = np.linalg.solve(curvature, slope)
        if step @ slope < 0.05:
            break
        while (trial := objective(theta + step))[0] < value and step @ step > 1e-12:
            step /= 2
        theta, (value, mass) = theta + step, trial
    occam = np.linalg.slogdet(curvature * _TILT_VARIANCE)[1] / 2
    if value <= occam:
        return 0.0, 0.0
    return powers @ theta - np.log(mass.sum()), float(occam + theta @ theta / (2 * _TILT_VARIANCE))

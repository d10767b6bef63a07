"""Noise whose level drifts and whose tails may be heavy.

Without both, a shared burst of volatility or a few shared spikes pass for causal links.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import exp, inf, log, sqrt

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg.lapack import dposv, dpttrs
from scipy.special import gammaln

# Student-t degrees of freedom; the last is Gaussian. With fewer, a fit would follow the commonest rows and
# take all events, such as floods, for noise. Wild values are discounted apart from that.
TAILS = np.array([4.5, 7, 12, 25, 1e6])
_POWERS = (TAILS + 1) / 2
_LOG_NORM = gammaln(_POWERS) - gammaln(TAILS / 2) - np.log(TAILS * np.pi) / 2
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
        rows, nu = len(residual), TAILS[self.tail]
        if self.memory < inf:
            precision = 1 / (self.scale**2 + (MODEL_ERROR * self.scale.sum() / rows) ** 2)
        else:
            precision = self.scale[0] ** -2
        squares = residual * residual * precision
        if nu < 1e3:  # a few wild values among mild noise fit a mild tail, under which they would pull hard
            nu = np.minimum(nu, 2.5 + nu * 36**2 / (36**2 + squares * squares))
        spread = nu + squares
        pull = (nu + 1) / spread
        variance, curvature = pull.dot(pull * squares), pull.dot((nu - squares) / spread)
        weights = np.minimum(max(variance, curvature) / rows, 2 * pull)
        return weights * (precision / self.inflation**2), residual * pull / weights

    def log_density(self, residual: np.ndarray) -> tuple[np.ndarray, float]:
        """Each residual's log density, and the Occam penalty of the density's shape.

        The direction of a same-time link shows in the noise's shape, so where the evidence allows
        it the Student-t is tilted to fit skewed and light-tailed noise too. Its level is constant here:
        a drifting one would have the calm rows decide, on which the link does least.
        """
        tail, scale = self.tail, self.scale[0]
        if self.memory < inf:
            level = self.scale.sum() / len(residual)
            tail, scale = _student(residual / level)
            scale *= level
        z = residual / scale
        tilt, penalty = _tilt(z, tail)
        return _log_student(z**2, tail) - log(scale) + tilt, penalty + _TAIL_COST[tail]


def fit_noise(residual: np.ndarray, freedom: float = 0.0, robust: bool = True, least: float = 0.0) -> Noise:
    """The noise behind residuals of a fit that spent `freedom` parameters.

    It is constant and Gaussian unless `robust`. A residual counts as no smaller than `least`: where rounded
    readings repeat, the level would otherwise collapse, and each move would be an outlier.
    """
    n, sizes = len(residual), np.maximum(np.abs(residual), least)
    inflation = sqrt(n / max(n - freedom, n / 4))
    if not robust:
        return Noise(np.full(n, max(sqrt(sizes.dot(sizes) / n), FLOOR)), len(TAILS) - 1, inf, inflation)
    cut, usual = n - 1 - max(3, n // 200), sizes.copy()
    usual.partition(cut)
    np.maximum(np.minimum(sizes, 2 * usual[cut]), FLOOR, out=usual)
    if (memory := _memory(usual)) < inf:
        level = _smoother((n,), memory).local_means(usual)[0]
    else:
        level = usual.sum(keepdims=True).repeat(n) / n
    tail, scale = _student(sizes / level)
    return Noise(level * scale, tail, memory, inflation)


class _Smoother:
    """Exponentially weighted means in several series of these lengths, which stand one after another."""

    def __init__(self, lengths: tuple[int, ...], memory: float) -> None:
        self.lengths, self.decay = np.array(lengths), exp(-1 / memory)
        self.last = self.lengths.cumsum() - 1
        self.first = self.last + 1 - self.lengths
        self.weights = self._around(np.ones(sum(lengths))) + 1  # the plain mean counts as one neighbour

    def _around(self, values: np.ndarray) -> np.ndarray:
        # The matrix decay^|i - j| has a tridiagonal inverse, whose factors these are.
        pivots, beside = np.empty(len(values)), np.empty(len(values))
        pivots.fill(1 / (1 - self.decay**2))
        beside.fill(-self.decay)
        pivots[self.last], beside[self.last] = 1, 0
        return dpttrs(pivots, beside[:-1], values)[0] - values

    def local_means(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each value's neighbours, without the value itself; and each series' plain mean."""
        means = np.add.reduceat(values, self.first) / self.lengths
        overall = means.repeat(self.lengths)
        return np.maximum((self._around(values) + overall) / self.weights, 0.02 * overall), means


_smoother = lru_cache(maxsize=6)(_Smoother)
_THIRDS = np.full(3, 1 / 3)


def _memory(sizes: np.ndarray) -> float:
    """The memory that predicts the sizes best. Longer ones are tried on means of 3, 9, ... rows."""
    if len(sizes) < 6 * MEMORY:
        return inf
    series = [sizes]
    while (count := len(series[-1]) // 3) >= 6 * MEMORY:
        series.append(series[-1][: 3 * count].reshape(count, 3).dot(_THIRDS))
    smoother, values = _smoother(tuple(map(len, series)), MEMORY), np.concatenate(series)
    level, means = smoother.local_means(values)
    losses = np.add.reduceat(np.log(level) + values / level, smoother.first).tolist()
    gains = [3**k * (len(series[k]) * (log(mean) + 1) - losses[k]) for k, mean in enumerate(means.tolist())]
    return MEMORY * 3 ** gains.index(max(gains)) if max(gains) > 2 else inf


def _log_student(squares: np.ndarray, tail: int) -> np.ndarray:
    return _LOG_NORM[tail] - _POWERS[tail] * np.log1p(squares / TAILS[tail])


def _student(z: np.ndarray) -> tuple[int, float]:
    """The likeliest tail and scale, from a histogram of the sizes."""
    squares = z * z
    cells = (8 * np.log(1 + 4 * squares)).astype(int)
    counts = np.bincount(cells)
    filled = counts.nonzero()[0]
    counts, sums = counts[filled].astype(float), np.bincount(cells, squares)[filled]
    squares, variance = (sums / counts)[:, None] / TAILS, np.ones(len(TAILS))
    for _ in range(5):
        weights = np.reciprocal(squares + variance)
        variance = np.maximum(sums.dot(weights) / counts.dot(weights), 0.01)
    fit = len(z) * (_LOG_NORM - np.log(variance) / 2) - _POWERS * counts.dot(np.log1p(squares / variance))
    tail = int((fit - _TAIL_COST).argmax())
    return tail, sqrt(variance[tail])


_DEGREE = 6
_NODES, _WIDTHS = legendre.leggauss(64)
_AT_NODES = legendre.legvander(_NODES, _DEGREE)[:, 1:]
# The same polynomials' coefficients, by power and degree.
_COEFFICIENTS = np.linalg.lstsq(_NODES[:, None] ** np.arange(_DEGREE + 1), _AT_NODES)[0]
_MASSES = [
    np.exp(_log_student(4 * _NODES**2 / (1 - _NODES**2), tail)) * _WIDTHS / (1 - _NODES**2) ** 1.5
    for tail in range(len(TAILS))
]
_TILT_VARIANCE = 4.0
_TILT_PRECISION = np.eye(_DEGREE) / _TILT_VARIANCE


def _tilt(z: np.ndarray, tail: int) -> tuple[np.ndarray | float, float]:
    """A log-polynomial correction to the Student-t density (Neyman's smooth alternatives)."""
    n, base = len(z), _MASSES[tail] / _MASSES[tail].sum()
    powers, squeezed = np.ones((_DEGREE + 1, n)), z / np.sqrt(z * z + 4)
    for k in range(_DEGREE):
        np.multiply(powers[k], squeezed, out=powers[k + 1])
    observed = powers.dot(powers[0]).dot(_COEFFICIENTS)

    def objective(theta: np.ndarray) -> tuple[float, np.ndarray, float]:
        mass = base * np.exp(np.maximum(np.minimum(_AT_NODES.dot(theta), 200.0), -200.0))
        total = mass.sum()
        return (observed - theta / (2 * _TILT_VARIANCE)).dot(theta) - n * log(total), mass, total

    theta, value, mass, total = np.zeros(_DEGREE), 0.0, base, 1.0
    for _ in range(20):
        counts = mass * (n / total)
        expected = counts.dot(_AT_NODES)
        centred = _AT_NODES - expected / n
        slope = observed - expected - theta / _TILT_VARIANCE
        factor, step, _ = dposv((centred.T * counts).dot(centred) + _TILT_PRECISION, slope)
        if step.dot(slope) < 0.05:
            break
        while (trial := objective(theta + step))[0] < value and step.dot(step) > 1e-12:
            step /= 2
        theta, (value, mass, total) = theta + step, trial
    occam = log(factor.diagonal().prod()) + _DEGREE / 2 * log(_TILT_VARIANCE)
    if value <= occam:
        return 0.0, 0.0
    return _COEFFICIENTS.dot(theta).dot(powers) - log(total), occam + theta.dot(theta) / (2 * _TILT_VARIANCE)

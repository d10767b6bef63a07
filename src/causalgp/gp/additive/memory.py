"""Serial correlation in a series, and what it does to the variance of a weighted sum of its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.fft import irfft, rfft
from scipy.special import ndtri, stdtrit

Array = np.ndarray

_FEWEST = 30  # values from which memory can be told from chance
_FEWEST_EFFECTIVE = 8


@dataclass(frozen=True, eq=False)
class Memory:
    """The autocorrelations of a fitted autoregression, at every lag of the series.

    They are estimates, so `allowance` widens a variance as Student's t widens a normal interval.
    """

    correlations: Array
    allowance: float

    @classmethod
    def of(cls, series: Array, fitted: float = 1) -> "Memory | None":
        """None unless BIC finds memory. `fitted` slow parameters were taken out of the series before."""
        count = len(series)
        if count < _FEWEST or not np.ptp(series):
            return None
        fits = _yule_walker(autocorrelations(series)[: 1 + min(int(10 * np.log10(count)), count // 10)])
        misfit = count * np.log([variance for _, variance in fits])
        if not np.argmin(misfit + np.log(count) * np.arange(len(fits))):
            return None
        # A slow part under quick noise needs many small weights, which AIC keeps and BIC would drop.
        weights = fits[int(np.argmin(misfit + 2 * np.arange(len(fits))))][0]
        total = weights.sum()
        if total > 0:
            # Fitted weights are too small (Kendall, 1954), and more so for each parameter taken out.
            unbiased = min(total + (1 + total) * (1 + fitted) / count, max(total, 1 - 2 / count))
            weights, total = weights * unbiased / total, unbiased
        size = 4 << count.bit_length()
        covariances = irfft(np.abs(rfft(np.append(1, -weights), size)) ** -2, size)[:count]
        # By the delta method, the long-run variance is as sure as a chi-squared with so many degrees.
        degrees = max(count * (1 - total) / (2 * (abs(1 + total) + (len(weights) - 1) * (1 - total))), 3)
        return cls(covariances / covariances[0], float(stdtrit(degrees, 0.975) / ndtri(0.975)) ** 2)

    def inflation(self, inputs: Sequence[Array] = ()) -> float:
        """How many rows are worth one independent row: for slopes on these inputs, or for a plain mean."""
        count = len(self.correlations)
        theirs = np.mean([autocorrelations(x) for x in inputs] or [1 - np.arange(count) / count], axis=0)
        return float(np.clip(2 * self.correlations @ theirs - 1, 1, count / _FEWEST_EFFECTIVE))

    def covariance(self, weights: Array) -> Array:
        """W' R W: the covariance of sums of neighbouring values of unit variance, one sum to a column."""
        # R is a corner of a circulant matrix, which the Fourier transform makes diagonal.
        size, own = 1 << (2 * len(weights) - 1).bit_length(), self.correlations[: len(weights)]
        spectrum = (2 * rfft(own, size).real - own[0]) * 2 / size
        spectrum[[0, -1]] /= 2
        waves = rfft(np.ascontiguousarray(weights.T), size).view(float)
        return self.allowance * (waves * np.repeat(spectrum, 2)) @ waves.T


def autocorrelations(series: Array) -> Array:
    """The sample autocorrelations at every lag. A constant has none."""
    size = 2 << len(series).bit_length()
    sums = irfft(np.abs(rfft(series - series.mean(), size)) ** 2, size)[: len(series)]
    return sums / sums[0] if sums[0] > 0 else np.eye(1, len(series))[0]


def _yule_walker(correlations: Array) -> list[tuple[Array, float]]:
    """The weights and the share of variance left, for each order, by the Levinson-Durbin recursion."""
    fits = [(np.zeros(0), 1.0)]
    for order in range(1, len(correlations)):
        weights, left = fits[-1]
        partial = (correlations[order] - weights @ correlations[order - 1 : 0 : -1]) / left
        fits.append((np.append(weights - partial * weights[::-1], partial), left * (1 - partial**2)))
    return fits

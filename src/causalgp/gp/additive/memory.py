"""Serial correlation in a series, and what it does to the variance of a weighted sum of its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.fft import irfft, rfft
from scipy.special import ndtri, stdtrit
lazy from scipy import fft

Array = np.ndarray

_FEWEST = 30  # values from which memory can be told from chance
_FEWEST_EFFECTIVE = 8
_FADED = 15  # time constants after which no correlation is left


@dataclass(frozen=True, eq=False)
class Memory:
    """The autocorrelations of a fitted autoregression, at the lags where they have not yet faded.

    They are estimates, so `allowance` widens a variance as Student's t widens a normal interval.
    """

    correlations: Array
    allowance: float
    count: int  # of the series' values

    @classmethod
    def of(cls, series: Array, fitted: float = 1) -> Memory | None:
        """None unless BIC finds memory. `fitted` slow parameters were taken out of the series before."""
        count = len(series)
        if count < _FEWEST or not np.ptp(series):
            return None
        fits = _yule_walker(autocorrelations(series, 1 + min(int(10 * np.log10(count)), count // 10)))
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
        polynomial = np.append(1, -weights)
        rate = np.abs(np.log(np.abs(np.roots(polynomial)))).min()
        lags = min(len(polynomial) + int(_FADED / max(rate, 1 / count)), count)
        size = 4 << lags.bit_length()
        covariances = irfft(np.abs(rfft(polynomial, size)) ** -2, size)[:lags]
        # By the delta method, the long-run variance is as sure as a chi-squared with so many degrees.
        degrees = max(count * (1 - total) / (2 * (abs(1 + total) + (len(weights) - 1) * (1 - total))), 3)
        return cls(covariances / covariances[0], float(stdtrit(degrees, 0.975) / ndtri(0.975)) ** 2, count)

    def inflation(self, inputs: Sequence[Array] = ()) -> float:
        """How many rows are worth one independent row: for slopes on these inputs, or for a plain mean."""
        count, lags = self.count, len(self.correlations)
        theirs = np.mean([autocorrelations(x, lags) for x in inputs] or [1 - np.arange(lags) / count], axis=0)
        return float(np.clip(2 * self.correlations @ theirs - 1, 1, count / _FEWEST_EFFECTIVE))

    def covariance(self, weights: Array) -> Array:
        """W' R W: the covariance of sums of neighbouring values of unit variance, one sum to a column."""
        # R is a corner of a circulant matrix, which the Fourier transform makes diagonal.
        own = self.correlations[: len(weights)]
        size = 2 * fft.next_fast_len((len(weights) + len(own)) // 2, real=True)
        spectrum = (2 * rfft(own, size).real - own[0]) * 2 / size
        spectrum[[0, -1]] /= 2
        waves = np.ascontiguousarray(fft.rfft(weights.T, size)).view(weights.dtype)
        return self.allowance * ((waves * np.repeat(spectrum.astype(weights.dtype), 2)) @ waves.T)


def autocorrelations(series: Array, lags: int) -> Array:
    """The first so many sample autocorrelations, from lag 0. A constant has none."""
    size = 1 << (len(series) + lags).bit_length()
    sums = irfft(np.abs(rfft(series - series.mean(), size)) ** 2, size)[:lags]
    return sums / sums[0] if sums[0] > 0 else np.eye(1, lags)[0]


def _yule_walker(correlations: Array) -> list[tuple[Array, float]]:
    """The weights and the share of variance left, for each order, by the Levinson-Durbin recursion."""
    fits = [(np.zeros(0), 1.0)]
    for order in range(1, len(correlations)):
        weights, left = fits[-1]
        partial = (correlations[order] - weights @ correlations[order - 1 : 0 : -1]) / left
        fits.append((np.append(weights - partial * weights[::-1], partial), left * (1 - partial**2)))
    return fits

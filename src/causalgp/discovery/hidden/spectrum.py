"""The cross-spectrum of all series, without their trends, cycles, drift, bursts and gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.fft import rfft

BANDS = 12  # the residuals' spectrum is nearly flat, so few do
MOST_WORTH = 5000  # rows; past this, the slightest flaw of a model would count as evidence for more parts
BURST = 2.0  # rows whose neighbourhood has more than this times the usual variance count for less


def shifts_at(frequencies: np.ndarray, lags: int) -> np.ndarray:
    """(frequencies, lags): the powers of z = exp(-iω)."""
    return np.exp(-1j * np.outer(frequencies, range(lags)))


def polynomial(coefficients: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Σ_p coefficients[p] z^p at each frequency."""
    return (shifts @ coefficients.reshape(len(coefficients), -1)).reshape(-1, *coefficients.shape[1:])


def adjoint(matrices: np.ndarray) -> np.ndarray:
    return matrices.conj().swapaxes(-1, -2)


@dataclass(frozen=True)
class Spectrum:
    """S(ω) = H P H*: the lags' average transfer function around their residuals' cross-periodogram."""

    lagged: np.ndarray  # the average coefficients by lag, effect and cause
    frequencies: np.ndarray  # the middle of each band, in radians a step
    counts: np.ndarray  # the independent Fourier frequencies that each band is worth
    periodogram: np.ndarray  # P, by band
    units: np.ndarray  # the spread of each residual, in which all of this is measured

    @classmethod
    def of(cls, lagged: np.ndarray, residuals: np.ndarray, scales: np.ndarray, slowest: int) -> Spectrum:
        """From residuals and their scales by step and series, NaN where blank.

        The `slowest` lowest frequencies are left out, since fitted trends have emptied them.
        """
        present = ~np.isnan(residuals)
        transform = rfft(_steadied(residuals, scales, present), axis=0)
        edges = np.linspace(0, 1, max(BANDS, len(lagged) + 3) + 1)
        # Series with a long memory have their detail at the low end.
        edges = np.concatenate([edges[1] * np.array([0.15, 0.45]), edges[1:]]) * len(transform)
        edges = np.unique(np.maximum([0, *edges.astype(int)], slowest + 1))
        bands = (transform[start:stop] for start, stop in pairwise(edges.tolist()))
        periodogram = np.array([band.T @ band.conj() / len(band) for band in bands])
        shared = (seen := present.astype(float)).T @ seen
        periodogram /= np.maximum(shared, 0.25 * np.sqrt(np.outer(shared.diagonal(), shared.diagonal())))
        if not present.all():  # pairs have different rows, which need not add up to a covariance
            values, vectors = np.linalg.eigh(periodogram)
            periodogram = (vectors * np.abs(values)[:, None]) @ adjoint(vectors)
        frequencies = np.pi * (edges[:-1] + edges[1:] - 1) / len(residuals)
        counts = np.diff(edges) * shared.mean() / len(residuals)
        counts *= min(1, MOST_WORTH / 2 / counts.sum())
        units = np.sqrt(np.einsum("b,bii->i", counts / counts.sum(), periodogram).real).clip(1e-9)
        return cls(
            lagged * units / units[:, None], frequencies, counts, periodogram / np.outer(units, units), units
        )

    @property
    def size(self) -> int:
        return self.lagged.shape[1]

    @property
    def rows(self) -> float:
        return 2 * float(self.counts.sum())

    @cached_property
    def shifts(self) -> np.ndarray:
        return shifts_at(self.frequencies, len(self.lagged))

    @cached_property
    def density(self) -> np.ndarray:
        transfer = np.linalg.inv(np.eye(self.size) - polynomial(self.lagged, self.shifts))
        return transfer @ self.periodogram @ adjoint(transfer)

    def unsmoothed(self, memory: np.ndarray) -> tuple[Spectrum, float]:
        """That of the series less these weights of their own lags, and the log Jacobian of that filter."""
        gains = abs(1 - self.shifts @ memory) ** 2
        spectrum = replace(self, lagged=0 * self.lagged, periodogram=self.density * gains[:, None, None])
        return spectrum, self.size * float(self.counts @ np.log(gains))

    def stacked(self, density: np.ndarray, steps: int) -> np.ndarray:
        """The covariance of [x(t), x(t + 1), ...] for series with this density in the bands."""
        weights = self.counts / self.counts.sum() * shifts_at(self.frequencies, steps).T.conj()
        lagged, times = polynomial(density, weights).real, np.arange(steps)
        blocks = np.concatenate([lagged, lagged[:0:-1].swapaxes(1, 2)])[times[:, None] - times]
        return blocks.swapaxes(1, 2).reshape(steps * self.size, -1)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the residuals."""
        return self.stacked(self.periodogram, 1)

    def misfit(self, among: np.ndarray, ratio: np.ndarray | None = None) -> float:
        """A low bound on the misfit of a model for these series, as a multiple of what chance gives.

        `ratio` is the model's S⁻¹Ŝ by band. By default the model is that the residuals are white.
        """
        ratio = np.linalg.pinv(self.covariance, hermitian=True) @ self.periodogram if ratio is None else ratio
        excess, freedom = (
            ratio[:, among][:, :, among] - np.eye(among.sum()),
            len(self.counts) * max(among.sum(), 1) ** 2,
        )
        return float(
            self.counts @ np.einsum("bij,bji->b", excess, excess).real / freedom - np.sqrt(8 / freedom)
        )


def _steadied(residuals: np.ndarray, scales: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The residuals under one smooth weight a row, zero where blank.

    A weight for each series would change their ratios, which are what a hidden cause is known by.
    """
    values, count = np.where(present, residuals, 0), np.maximum(present.sum(1), 1)
    levels, rows = np.log(np.where(present, scales, 1)), present.sum(0)
    values /= np.exp((levels.sum(1) - present @ (levels.sum(0) / rows)) / count)[:, None]
    typical = np.pi / 2 * (np.abs(values).sum(0) / rows) ** 2
    squares = values**2 @ (1 / np.maximum(typical, 1e-20)) / count
    around = np.convolve(squares, np.bartlett(11) / 5, "same")
    return values / np.sqrt(np.maximum(around / BURST, 1))[:, None]

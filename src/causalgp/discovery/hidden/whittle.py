"""Whittle's likelihood of a linear system with hidden causes and noisy sensors.

    S(ω) = H (D + L L*) H* + R,    H = (I - Σ A_p z^p)⁻¹,    L_k = (l_k0 + l_k1 z) / (1 - r_k z)

Every derivative of S is z^p u v* plus its adjoint, with u and v among a few vectors. So the score and
Fisher's information are entries of two small matrices a band, and their cost doesn't grow with the rows.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgesv

from causalgp.discovery.hidden.spectrum import Spectrum, adjoint, polynomial

AT_A_TIME = 600  # entries of the information, so that the work stays in the cache
SQUARINGS = 13  # which give a system's growth to about a thousandth


@dataclass(frozen=True)
class System:
    """All parameters in one vector, and views of its parts."""

    size: int  # series
    hidden: int  # hidden causes
    values: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, noises: np.ndarray, sensors: np.ndarray, memory: np.ndarray) -> System:
        return cls(len(noises), len(memory), np.concatenate([noises, sensors, memory, weights.ravel()]))

    def like(self, values: np.ndarray) -> System:
        return System(self.size, self.hidden, values)

    @property
    def noises(self) -> np.ndarray:
        """D: the variance of each series' own noise."""
        return self.values[: self.size]

    @property
    def sensors(self) -> np.ndarray:
        """R: the variance of each reading's error."""
        return self.values[self.size : 2 * self.size]

    @property
    def persistence(self) -> np.ndarray:
        """r of each hidden cause."""
        return self.values[2 * self.size : self.first_weight]

    @property
    def first_weight(self) -> int:
        return 2 * self.size + self.hidden

    @property
    def weights(self) -> np.ndarray:
        """By lag, effect and cause. The hidden causes follow the series."""
        return self.values[self.first_weight :].reshape(-1, self.size, self.size + self.hidden)

    @property
    def edges(self) -> np.ndarray:
        return self.weights[:, :, : self.size]

    @property
    def loadings(self) -> np.ndarray:
        return self.weights[:2, :, self.size :]

    @property
    def misread(self) -> np.ndarray:
        """Whether each series, or a cause of it, has a noisy sensor."""
        return (self.sensors > 0) | self.edges.any(0) @ (self.sensors > 0)

    @property
    def confounded(self) -> np.ndarray:
        """Whether each two series share a hidden cause."""
        reached = np.logical_or.reduce(self.loadings != 0)
        return reached @ reached.T

    def growth(self) -> float:
        """The largest factor by which a disturbance can grow in a step."""
        size, edges = self.size, self.edges
        needed = np.logical_or.accumulate(edges[:0:-1].any(1))[::-1].ravel()
        needed[:size] = True
        places = needed.nonzero()[0]
        companion = (places[:, None] == places + size).astype(float)
        companion[:size] = dgesv(_unit(size) - edges[0], edges[1 + places // size, :, places % size].T)[2]
        # Gelfand's formula, from ever higher powers. With long lags, eigenvalues take ten times as long.
        growth = 1.0
        for turn in range(SQUARINGS):
            norm = sqrt(np.vdot(companion, companion)) + 1e-100
            growth *= norm ** (0.5**turn)
            companion = companion.dot(companion) / norm**2
        return growth

    def filters(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """I - A(z), L, and the spectrum of the readings after the filter I - A(z), given the powers of z."""
        response, size = polynomial(self.weights, shifts), self.size
        whitener, loadings = _unit(size) - response[:, :, :size], response[:, :, size:]
        noise = np.zeros_like(whitener) + _unit(size) * self.noises
        if self.hidden:
            loadings = loadings / (1 - shifts[:, 1, None, None] * self.persistence)
            noise += loadings @ adjoint(loadings)
        if self.sensors.any():
            noise += (whitener * self.sensors) @ adjoint(whitener)
        return whitener, loadings, noise


_unit = lru_cache(maxsize=16)(np.eye)


class Derivatives(NamedTuple):
    """For each parameter, dS = z^lag u v* plus its adjoint. u and v are numbers of a band's vectors."""

    lag: np.ndarray
    u: np.ndarray
    v: np.ndarray
    factor: np.ndarray  # a half for a variance, whose derivative is its own adjoint


@lru_cache(maxsize=16)
def _derivatives(size: int, hidden: int, lags: int) -> Derivatives:
    lag, effect, cause = np.indices((lags, size, size + hidden)).reshape(3, -1)
    variances, memories = np.arange(2 * size), 2 * size + np.arange(hidden)
    return Derivatives(
        np.concatenate([np.zeros(2 * size, int), np.ones(hidden, int), lag]),
        np.concatenate([variances, memories, effect]),
        np.concatenate([variances, memories + size + hidden, 2 * size + hidden + cause]),
        np.repeat([0.5, 1], [2 * size, hidden + len(lag)]),
    )


class Likelihood:
    """Of one system. It works with the filtered readings, whose spectrum is far better conditioned."""

    def __init__(self, spectrum: Spectrum, system: System) -> None:
        self.spectrum, self.system = spectrum, system
        self.whitener, self.loadings, noise = system.filters(spectrum.shifts)
        if system.hidden or system.sensors.any():
            self.precision, volume = np.linalg.inv(noise), np.linalg.slogdet(noise)[1]
        else:
            self.precision, volume = noise / system.noises**2, np.log(system.noises).sum()
        self.ratio = self.precision @ self.whitener @ spectrum.density @ adjoint(self.whitener)
        volume -= 2 * np.linalg.slogdet(self.whitener)[1]
        self.value = -float(spectrum.counts @ (volume + self.ratio.trace(0, 1, 2).real))
        self._derivatives = _derivatives(system.size, system.hidden, len(system.weights))

    @cached_property
    def _vectors(self) -> np.ndarray:
        """By band, as columns: own noises, sensors, loadings, series and hidden causes."""
        system, loadings, transfer = self.system, self.loadings, adjoint(np.linalg.inv(self.whitener))
        series, faded = system.noises[:, None] * transfer, loadings
        if system.hidden:
            series += loadings @ (adjoint(loadings) @ transfer)
            faded = loadings / (1 - self.spectrum.shifts[:, 1, None, None].conj() * system.persistence)
        noises = np.zeros_like(series) + _unit(system.size)
        return np.concatenate([noises, self.whitener, loadings, series, faded], axis=2)

    def _under(self, metric: np.ndarray) -> np.ndarray:
        """v* metric u by band, for all vectors v and all that serve as u."""
        return adjoint(self._vectors) @ (metric @ self._vectors[:, :, : self.system.first_weight])

    @cached_property
    def score(self) -> np.ndarray:
        """Of every parameter."""
        (lag, u, v, factor), spectrum = self._derivatives, self.spectrum
        terms = self._under(self.ratio @ self.precision - self.precision)
        sums = (spectrum.shifts.T * spectrum.counts) @ terms.reshape(len(terms), -1)
        return 2 * factor * sums.real[lag, v * terms.shape[2] + u]

    def own_information(self, places: np.ndarray) -> np.ndarray:
        """The diagonal of `information`."""
        (lag, u, v, factor), vectors = (each[places] for each in self._derivatives), self._vectors
        squares = (vectors.conj() * (self.precision @ vectors)).real.sum(1)
        across = self.spectrum.shifts[:, lag] * self._under(self.precision)[:, v, u]
        return 2 * factor**2 * (self.spectrum.counts @ ((across**2).real + squares[:, u] * squares[:, v]))

    def information(self, places: np.ndarray) -> np.ndarray:
        """With w = z^-lag v and <a, b> = a* S⁻¹ b, the entry of two parameters is, summed over frequencies,

        2 Re [ <w, u'> <w', u> + <w, w'> <u', u> ]
        """
        (lag, u, v, factor), spectrum = (each[places] for each in self._derivatives), self.spectrum
        (bands, _, width), count = self._vectors.shape, len(places)
        ends = np.array([lag * width + v, u])
        needed = np.bincount(ends.ravel()).nonzero()[0]
        phases = spectrum.shifts.conj() * (2 * spectrum.counts[:, None]) ** 0.25
        vectors = self._vectors.take(needed % width, 2) * phases[:, None, needed // width]
        # A row of real numbers for each two vectors, so that the sum over bands is a dot product.
        gram = (adjoint(vectors) @ (self.precision @ vectors)).reshape(bands, -1).T.copy().view(float)
        ends = needed.searchsorted(ends)
        rows, columns = len(needed) * ends[:, None, :, None], np.array([ends[::-1], ends])[:, :, None]
        total, start = np.empty((count, count)), 0
        while start < count:
            part = slice(start, start + 1 + AT_A_TIME // (count - start))
            first, second = gram.take(rows[:, :, part] + columns[..., start:], 0)
            total[part, start:] = sums = np.einsum("tpqb,tpqb->pq", first, second)
            total[start:, part], start = sums.T, part.stop
        return total * factor * factor[:, None]

"""Whittle's likelihood of a linear system with hidden causes and noisy sensors.

    S(ω) = H (D + L L*) H* + R,    H = (I - Σ A_p z^p)⁻¹,    L_k = (l_k0 + l_k1 z) / (1 - r_k z)

Every derivative of S is z^p u v* plus its adjoint, with u and v among a few vectors. So the score and
Fisher's information are entries of two small matrices a band, and their cost doesn't grow with the rows.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from causalgp.discovery.hidden.spectrum import Spectrum, adjoint, polynomial


@dataclass(frozen=True)
class System:
    """All parameters in one vector, and views of its parts."""

    size: int  # series
    hidden: int  # hidden causes
    values: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, noises: np.ndarray, sensors: np.ndarray, memory: np.ndarray) -> "System":
        return cls(len(noises), len(memory), np.concatenate([noises, sensors, memory, weights.ravel()]))

    def like(self, values: np.ndarray) -> "System":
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
        size = self.size
        reduced = np.linalg.solve(np.eye(size) - self.edges[0], np.hstack(list(self.edges[1:])))
        needed = np.logical_or.accumulate(self.edges[:0:-1].any(1))[::-1].ravel()
        needed[:size] = True
        places = np.flatnonzero(needed)
        companion = (places[:, None] == places + size).astype(float)
        companion[:size] = reduced[:, places]
        return float(abs(np.linalg.eigvals(companion)).max())

    def filters(self, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """I - A(z), L, and the spectrum of the readings after the filter I - A(z), given the powers of z."""
        response, size = polynomial(self.weights, shifts), self.size
        whitener = np.eye(size) - response[:, :, :size]
        loadings = response[:, :, size:] / (1 - shifts[:, 1, None, None] * self.persistence)
        noise = np.diag(self.noises) + loadings @ adjoint(loadings)
        if self.sensors.any():
            noise += (whitener * self.sensors) @ adjoint(whitener)
        return whitener, loadings, noise


class Derivatives(NamedTuple):
    """For each parameter, dS = z^lag u v* plus its adjoint. u and v are numbers of a band's vectors."""

    lag: np.ndarray
    u: np.ndarray
    v: np.ndarray


@lru_cache(maxsize=16)
def _derivatives(size: int, hidden: int, lags: int) -> Derivatives:
    lag, effect, cause = np.indices((lags, size, size + hidden)).reshape(3, -1)
    noises, memories = np.arange(size), 2 * size + np.arange(hidden)
    sensors = 2 * size + hidden + noises
    return Derivatives(
        np.concatenate([np.zeros(2 * size, int), np.ones(hidden, int), lag]),
        np.concatenate([noises, sensors, memories + size + hidden, effect]),
        np.concatenate([noises, sensors, memories, size + cause]),
    )


class Likelihood:
    """Of one system. It works with the filtered readings, whose spectrum is far better conditioned."""

    def __init__(self, spectrum: Spectrum, system: System) -> None:
        self.spectrum, self.system = spectrum, system
        self.whitener, self.loadings, noise = system.filters(spectrum.shifts)
        self.precision = np.linalg.inv(noise)
        self.ratio = self.precision @ self.whitener @ spectrum.density @ adjoint(self.whitener)
        volume = np.linalg.slogdet(noise)[1] - 2 * np.linalg.slogdet(self.whitener)[1]
        self.value = -float(spectrum.counts @ (volume + np.einsum("bii->b", self.ratio).real))

    @cached_property
    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        """By band, the vectors' Gram matrix under S⁻¹, and under S⁻¹ (Ŝ - S) S⁻¹."""
        system, loadings, unit = self.system, self.loadings, np.eye(self.system.size)
        shocks = unit * system.noises + loadings @ adjoint(loadings)
        faded = loadings / (1 - self.spectrum.shifts[:, 1, None, None].conj() * system.persistence)
        series = shocks @ adjoint(np.linalg.inv(self.whitener))
        # As columns: each series' noise, each series, each hidden cause, each sensor, and the loadings.
        vectors = np.concatenate(
            [np.broadcast_to(unit, series.shape), series, faded, self.whitener, loadings], axis=2
        )
        weighted, rows = self.precision @ vectors, adjoint(vectors)
        return rows @ weighted, rows @ (self.ratio @ weighted - weighted)

    def _among(self, places: np.ndarray) -> tuple[Derivatives, np.ndarray]:
        """These parameters' derivatives, and their factors: a variance's derivative is its own adjoint."""
        system = self.system
        every = _derivatives(system.size, system.hidden, len(system.weights))
        return Derivatives(*(each[places] for each in every)), np.where(places < 2 * system.size, 0.5, 1)

    def score(self, places: np.ndarray) -> np.ndarray:
        (lag, u, v), factor = self._among(places)
        terms = self.spectrum.shifts[:, lag] * self._products[1][:, v, u]
        return 2 * factor * (self.spectrum.counts @ terms.real)

    def own_information(self, places: np.ndarray) -> np.ndarray:
        """The diagonal of `information`."""
        ((lag, u, v), factor), gram = self._among(places), self._products[0]
        terms = (self.spectrum.shifts[:, lag] * gram[:, v, u]) ** 2 + gram[:, u, u] * gram[:, v, v]
        return 2 * factor**2 * (self.spectrum.counts @ terms.real)

    def information(self, places: np.ndarray) -> np.ndarray:
        """The lags of a link differ only in their phase, so products are formed once for each two links."""
        ((lag, u, v), factor), spectrum = self._among(places), self.spectrum
        gram = np.ascontiguousarray(self._products[0].transpose(1, 2, 0))
        pairs, pair = np.unique(u * len(gram) + v, return_inverse=True)
        (u, v), top, bands = np.divmod(pairs, len(gram)), lag.max(), len(spectrum.counts)
        rows, mirrored, total = gram[v], gram[u].conj(), np.zeros((len(places),) * 2)
        together = max(1, 1500 // len(pairs))  # rows at a time, so that the work stays in the cache
        for sign, first, second in ((1, u, v), (-1, v, u)):
            delays = lag[:, None] + sign * lag + top
            occurs = np.bincount(delays.ravel()) > 0
            phases = np.exp(1j * np.outer(np.flatnonzero(occurs) - top, spectrum.frequencies))
            weights, sums = (phases * spectrum.counts).view(float).T.copy(), []
            for start in range(0, len(pairs), together):
                products = rows[start : start + together].take(first, 1)
                products *= mirrored[start : start + together].take(second, 1)
                sums.append(products.reshape(-1, bands).view(float) @ weights)
            cells = (pair[:, None] * len(pairs) + pair) * len(phases) + (np.cumsum(occurs) - 1)[delays]
            total += np.concatenate(sums).take(cells)
        return 2 * factor[:, None] * total * factor

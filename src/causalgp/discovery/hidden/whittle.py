"""Whittle's likelihood of a linear system with hidden causes and noisy sensors.

    S(ω) = H (D + L L*) H* + R,    H = (I - Σ A_p z^p)⁻¹,    L_k = (l_k0 + l_k1 z) / (1 - r_k z)

Every derivative of S is c u v* plus its adjoint, with u and v among a few vectors. So the score and
Fisher's information are entries of two small matrices a band, and their cost doesn't grow with the rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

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
        return replace(self, values=values)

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

    def filters(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """I - A(z), L, and the spectrum of the readings after the filter I - A(z)."""
        response, size = polynomial(self.weights, frequencies), self.size
        whitener = np.eye(size) - response[:, :, :size]
        loadings = response[:, :, size:] / (1 - np.exp(-1j * frequencies)[:, None, None] * self.persistence)
        noise = np.diag(self.noises) + loadings @ adjoint(loadings)
        if self.sensors.any():
            noise += (whitener * self.sensors) @ adjoint(whitener)
        return whitener, loadings, noise


class Likelihood:
    """Of one system. It works with the filtered readings, whose spectrum is far better conditioned."""

    def __init__(self, spectrum: Spectrum, system: System) -> None:
        self.spectrum, self.system = spectrum, system
        self.whitener, self.loadings, noise = system.filters(spectrum.frequencies)
        self.precision = np.linalg.inv(noise)
        self.ratio = self.precision @ self.whitener @ spectrum.density @ adjoint(self.whitener)
        volume = np.linalg.slogdet(noise)[1] - 2 * np.linalg.slogdet(self.whitener)[1]
        self.value = -float(spectrum.counts @ (volume + np.einsum("bii->b", self.ratio).real))

    @cached_property
    def _vectors(self) -> np.ndarray:
        """By band, as columns: each series' noise, each series, each hidden cause, and each sensor."""
        shocks = np.diag(self.system.noises) + self.loadings @ adjoint(self.loadings)
        series = shocks @ adjoint(np.linalg.inv(self.whitener))
        unit = np.broadcast_to(np.eye(self.system.size), series.shape)
        return np.concatenate([unit, series, self.loadings, self.whitener], axis=2)

    @cached_property
    def _gram(self) -> np.ndarray:
        return adjoint(self._vectors) @ self.precision @ self._vectors

    @cached_property
    def _misfit(self) -> np.ndarray:
        return adjoint(self._vectors) @ (self.ratio @ self.precision - self.precision) @ self._vectors

    def _derivatives(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For these parameters: c by band, and which vectors u and v are."""
        system, size = self.system, self.system.size
        weight = places >= system.first_weight
        lag, effect, cause = np.unravel_index((places - system.first_weight) * weight, system.weights.shape)
        own = np.where(
            places < size, places, np.where(places < 2 * size, places + size + system.hidden, places)
        )
        u, v = np.where(weight, effect, own), np.where(weight, size + cause, own)
        memory = ~weight & (places >= 2 * size)
        z = np.exp(-1j * self.spectrum.frequencies)[:, None]
        persistence = np.concatenate([np.zeros(2 * size), system.persistence, np.zeros(size)])
        c = z ** (lag + memory) / (1 - z * persistence[v])
        return np.where(weight | memory, c, 0.5), u, v

    def score(self, places: np.ndarray) -> np.ndarray:
        c, u, v = self._derivatives(places)
        return 2 * self.spectrum.counts @ (c * self._misfit[:, v, u]).real

    def own_information(self, places: np.ndarray) -> np.ndarray:
        """The diagonal of `information`."""
        (c, u, v), gram = self._derivatives(places), self._gram
        return (
            2
            * self.spectrum.counts
            @ ((c * gram[:, v, u]) ** 2 + abs(c) ** 2 * gram[:, u, u] * gram[:, v, v]).real
        )

    def information(self, places: np.ndarray) -> np.ndarray:
        c, u, v = self._derivatives(places)
        c = c * np.sqrt(2 * self.spectrum.counts)[:, None]
        total = np.zeros((len(places), len(places)))
        together = max(1, 20_000 // len(places) ** 2)  # bands at a time, so that the work stays in the cache
        for first in range(0, len(c), together):
            gram, factor = self._gram[first : first + together], c[first : first + together, :, None]
            rows = factor * gram[:, v]
            across = rows.take(u, 2)
            both = (rows.take(v, 2) * adjoint(factor)) * gram[:, u].conj().take(u, 2)
            total += (across * across.swapaxes(1, 2) + both).real.sum(0)
        return total

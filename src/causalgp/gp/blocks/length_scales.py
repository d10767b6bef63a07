"""The evidence that a coefficient varies, over a grid of kernels, length scales and amplitudes.

The hyperparameters are averaged over the grid, so there is no local optimum to fall into.
"""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft

from causalgp.gp.basis import PADDING, Bins
from causalgp.gp.linalg import grid_evidence
from causalgp.gp.posterior import Posterior
from causalgp.gp.priors import AMPLITUDES, CURVE_GRID, KERNELS, NEGLIGIBLE, SCALES, SHORTEST

# Cosines that a rung needs: the squared exponential's spectrum is spent at 4 / scale.
WAVES = np.ceil(4 * PADDING / (np.pi * SCALES)).astype(int).clip(max=1800)
REACH = (1, 3, 1)  # by kernel, how many times that many; the Matérn spectrum has a long tail
SLOW = 11  # the finest rung that is cheap
_FINER, _WAVES = (-SCALES).tolist(), WAVES.tolist()


def affordable_rung(rest: Posterior) -> int:
    """The finest rung that one more curve may have; -1 for none.

    Where the model fits badly, every coefficient would vary as quickly as it can to make up for it. That
    costs cubic time, and says nothing about change.
    """
    budget = min(max(len(rest.sums.weights) // 3, 300), 2500)
    return bisect_right(_WAVES, budget - len(rest.roots)) - 1


def rungs_up_to(top: int) -> range:
    """The grid up to `top`; of the costly rungs, only the last few."""
    return range(0 if top <= SLOW + 1 else top - 2, top + 1)


@dataclass(frozen=True)
class LengthScaleGrid:
    """The length scales that a record can resolve."""

    bins: Bins

    def rung_of(self, steps: float) -> int:
        """The finest rung that it resolves whose length scale is at least `steps`."""
        steps = max(steps, SHORTEST, 3 * self.bins.width)
        return max(0, bisect_right(_FINER, -steps / self.bins.span) - 1)

    @cached_property
    def top(self) -> int:
        return self.rung_of(0)

    @cached_property
    def roots(self) -> list[list[np.ndarray]]:
        """By kernel and rung, the prior standard deviations of the cosines at unit amplitude."""
        interval, most = self.bins.interval, (self.bins.padded - 1) // 2
        return [
            [
                np.sqrt(interval.spectrum(kernel, scale * self.bins.span, min(most, waves * REACH[kernel])))
                for scale, waves in zip(SCALES[: self.top + 1], WAVES)
            ]
            for kernel in range(len(KERNELS))
        ]

    @cached_property
    def spectra(self) -> np.ndarray:
        """(kernels, rungs, cosines): the squares of `roots`, as far as a curve can have cosines."""
        spectra = np.zeros((len(KERNELS), self.top + 1, len(self.roots[0][-1])))
        for kernel, rung in np.ndindex(spectra.shape[:2]):
            roots = self.roots[kernel][rung][: spectra.shape[2]]
            spectra[kernel, rung, : len(roots)] = roots**2
        return spectra

    def table(
        self, information: np.ndarray, score: np.ndarray, unit: float, rungs: range, kernels: int
    ) -> np.ndarray:
        """Log Bayes factors of varying against constant, shaped like `CURVE_GRID`."""
        profiles = [self.roots[kernel][rung][: len(score)] for kernel in range(kernels) for rung in rungs]
        found = grid_evidence(information, score, profiles, unit * AMPLITUDES)
        table = np.full(CURVE_GRID.shape, NEGLIGIBLE)
        table[:kernels, rungs.start : rungs.stop] = found.reshape(kernels, len(rungs), -1)
        return table

    @cached_property
    def _screened(self) -> int:
        """The number of bins, rounded up to one whose DCT is quick."""
        return int(fft.next_fast_len(self.bins.count, real=True))

    @cached_property
    def _filters(self) -> tuple[np.ndarray, np.ndarray]:
        """Wiener filters for each rung at a few signal-to-noise ratios, and their Occam terms."""
        frequency = np.pi * np.arange(1, max(2, int(WAVES[self.top] / PADDING)))
        frequency *= self.bins.count / self._screened
        shape = np.exp(-((frequency[:, None] * SCALES[: self.top + 1]) ** 2) / 2)
        ratio = shape[:, :, None] * np.array([0.5, 2, 8, 32, 256])
        prior = np.log(np.exp(CURVE_GRID).sum((0, 2)))[: self.top + 1, None] - np.log(ratio.shape[2])
        filters = (ratio / (1 + ratio) / 2).T.reshape(-1, len(ratio))
        occam = prior - np.log1p(ratio).sum(0) / 2
        # Tiny numbers would be subnormal in single precision, which is slow.
        return np.where(filters > 1e-9, filters, 0).astype(np.float32, "C"), occam.T.astype(np.float32, "C")

    def screen(self, scores: np.ndarray, information: np.ndarray) -> np.ndarray:
        """(rungs, columns): `table` roughly, with the prior, for all regressors at once.

        It takes the information to be spread evenly over time, which makes the cosines independent.
        """
        filters, occam = self._filters
        standard = (scores * (2 * information + 1e-60) ** -0.5).astype(np.float32)
        spectrum = fft.dct(standard, n=self._screened, axis=0, overwrite_x=True)[1 : filters.shape[1] + 1]
        fits = filters.dot(spectrum * spectrum)
        fits += occam.reshape(-1, 1)
        return fits.reshape(*occam.shape, -1).max(0).astype(float)


grid_for = lru_cache(maxsize=8)(LengthScaleGrid)

"""The evidence that a coefficient varies, over a grid of kernels, length scales and amplitudes.

One eigendecomposition per length scale gives the marginal likelihood of every amplitude, so the
hyperparameters are averaged over a grid and there is no local optimum to fall into.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import fft
from scipy.linalg.lapack import dsyevd

from causalgp.gp.basis import KERNELS, PADDING, Bins
from causalgp.gp.posterior import cholesky, solve_lower

AMPLITUDES = 2.0 ** np.arange(-7, 6.1, 0.5)  # a curve's standard deviation, in its term's unit
RUNGS = 22  # length scales: half the record, then shorter by a factor of sqrt 2 each
SCALES = 0.5 * 2.0 ** (-np.arange(RUNGS) / 2)
# Cosines that a rung needs: the squared exponential's spectrum is spent at 4 / scale.
WAVES = np.ceil(4 * PADDING / (np.pi * SCALES)).astype(int).clip(max=1800)
REACH = (1, 3, 1)  # by kernel, how many times that many; the Matérn spectrum has a long tail
SHORTEST = 6  # grid steps; anything quicker can't be told from noise
NEGLIGIBLE = -1e9


def log_sum(values: np.ndarray) -> float:
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


def _default_prior() -> np.ndarray:
    rung = -0.25 * np.maximum(np.arange(RUNGS) - 5, 0)
    amplitude = -2.5 * np.log1p((np.log(AMPLITUDES / 0.25) / 0.8) ** 2 / 4)
    prior = np.zeros((len(KERNELS), 1, 1)) + rung[:, None] + amplitude
    return prior - log_sum(prior)


LOG_PRIOR = _default_prior()  # (kernels, rungs, amplitudes)


def constant_evidence(information: np.ndarray, score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Log Bayes factor of a constant coefficient against none."""
    ratio = variance * information
    return (variance * score**2 / (1 + ratio) - np.log1p(ratio)) / 2


def split_fixed(
    information: np.ndarray, score: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The evidence of the leading weights, and the information and score left for the others."""
    n, roots = len(variances), np.sqrt(variances)
    factor = cholesky(information[:n, :n], roots)
    own = solve_lower(factor, roots * score[:n])
    shared = solve_lower(factor, roots[:, None] * information[:n])[:, n:]
    evidence = own @ own / 2 - np.log(factor.diagonal()).sum()
    return float(evidence), information[n:, n:] - shared.T @ shared, score[n:] - own @ shared


@dataclass(frozen=True)
class Ladder:
    """The length scales that a record can resolve."""

    bins: Bins

    def rung_of(self, steps: float) -> int:
        """The finest rung whose length scale is at least `steps`."""
        return max(0, int((SCALES * self.bins.span >= steps).sum()) - 1)

    @cached_property
    def top(self) -> int:
        return self.rung_of(max(SHORTEST, 3 * self.bins.width))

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

    def table(
        self, information: np.ndarray, score: np.ndarray, unit: float, rungs: range, kernels: int
    ) -> np.ndarray:
        """Log Bayes factors of varying against constant, shaped like `LOG_PRIOR`."""
        cells = [(kernel, rung) for kernel in range(kernels) for rung in rungs]
        values, squares = np.zeros((2, len(cells), 1, len(score)))
        for i, (kernel, rung) in enumerate(cells):
            roots = self.roots[kernel][rung][: len(score)]
            n = len(roots)
            values[i, 0, :n], vectors, _ = dsyevd(information[:n, :n] * roots * roots[:, None])
            squares[i, 0, :n] = ((roots * score[:n]) @ vectors) ** 2
        variance = (unit * AMPLITUDES[:, None]) ** 2
        ratio = variance * np.maximum(values, 0)
        table = np.full(LOG_PRIOR.shape, NEGLIGIBLE)
        found = (variance * squares / (1 + ratio) - np.log1p(ratio)).sum(-1) / 2
        table[:kernels, rungs.start : rungs.stop] = found.reshape(kernels, len(rungs), -1)
        return table

    @cached_property
    def _filters(self) -> tuple[np.ndarray, np.ndarray]:
        """Wiener filters for each rung at a few signal-to-noise ratios, and their Occam terms."""
        frequency = np.pi * np.arange(1, max(2, int(WAVES[self.top] / PADDING)))
        shape = np.exp(-((frequency[:, None] * SCALES[: self.top + 1]) ** 2) / 2)
        ratio = shape[:, :, None] * np.array([0.5, 2, 8, 32, 256])
        prior = np.log(np.exp(LOG_PRIOR).sum((0, 2)))[: self.top + 1, None] - np.log(ratio.shape[2])
        return (ratio / (1 + ratio) / 2).reshape(len(ratio), -1), prior - np.log1p(ratio).sum(0) / 2

    def screen(self, scores: np.ndarray, information: np.ndarray) -> np.ndarray:
        """(columns, rungs): `table` roughly, with the prior, for all regressors at once.

        It takes the information to be spread evenly over time, which makes the cosines independent.
        """
        filters, occam = self._filters
        spectrum = fft.dct(scores, axis=0, norm="ortho")[1 : len(filters) + 1]
        squares = spectrum**2 * (self.bins.count / np.maximum(information, 1e-300))
        return ((squares.T @ filters).reshape(-1, *occam.shape) + occam).max(-1)


ladder_for = lru_cache(maxsize=8)(Ladder)

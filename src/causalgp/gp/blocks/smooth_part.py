"""What a term would be if its regressor had only its smooth part.

Two series that share a smooth hidden cause predict each other, and a curve times a slow regressor can mimic
any confounder term. This block is that explanation. A term must beat it, which it does only if the cause's
departures from its trend and season act too.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.component import ModalRegressors
from causalgp.gp.posterior import BlockPrior
from causalgp.gp.priors import SCALES

MOST_NUMBERS = 5_000_000  # in its features


class SmoothPart(NamedTuple):
    column: int
    layout: Layout
    timescale: float  # rows over which the coefficient changes
    inputs: tuple[int, ...] = ()

    @classmethod
    def of(cls, regressors: ModalRegressors, j: int, prior: BlockPrior) -> "SmoothPart | None":
        """None where there is too little of it to matter."""
        rows, column = len(regressors.steps), regressors.priors[j]
        share = min(SCALES[prior.rung] if prior.rung >= 0 else 1, 1 / prior.layout.fixed)
        part = cls(j, prior.layout, np.inf if prior.constant else rows * share)
        if column.smooth is None or rows * prior.layout.size > MOST_NUMBERS:
            return None
        smooth = part._regressor(regressors)
        return part if smooth @ smooth > 0.2 * column.values @ column.values else None

    def _regressor(self, regressors: ModalRegressors) -> np.ndarray:
        """Its series' own trend and cycles, and whatever else moves as slowly as the coefficient."""
        column = regressors.priors[self.column]
        assert column.smooth is not None
        own = column.smooth()
        if self.timescale == np.inf:
            return own
        gain = np.exp(-((np.pi * np.arange(len(own)) / len(own) * self.timescale / 3) ** 2) / 2)
        return own + fft.idct(gain * fft.dct(column.values - own))

    def features(self, regressors: ModalRegressors) -> np.ndarray:
        return self._regressor(regressors)[:, None] * regressors.bins.interval.features(
            self.layout, regressors.steps
        )

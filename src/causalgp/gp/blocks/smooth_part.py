"""What a term would be if its regressor had only its smooth part.

Two series that share a smooth hidden cause predict each other, and a curve times a slow regressor can mimic
any confounder term. This block is that explanation. A term must beat it, which it does only if the cause's
departures from its trend and season act too.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.component import ModalRegressors
from causalgp.gp.posterior import BlockPrior
from causalgp.gp.priors import SCALES

MOST_NUMBERS = 5_000_000  # in its features


@dataclass(frozen=True)
class SmoothPart:
    column: int
    layout: Layout
    timescale: float  # rows over which the coefficient changes
    regressor: np.ndarray = field(compare=False)
    inputs: tuple[int, ...] = ()

    @classmethod
    def of(cls, regressors: ModalRegressors, j: int, prior: BlockPrior) -> SmoothPart | None:
        """With the series' trend and cycles, and whatever else moves as slowly as the coefficient.

        None where there is too little of that to matter.
        """
        rows, column = len(regressors.steps), regressors.priors[j]
        if column.smooth is None or rows * prior.layout.size > MOST_NUMBERS:
            return None
        smooth, timescale = column.smooth(), np.inf
        if not prior.constant:
            timescale = rows * min(SCALES[prior.rung] if prior.rung >= 0 else 1, 1 / prior.layout.fixed)
            exponents = (np.pi * np.arange(rows) / rows * timescale / 3) ** 2 / 2
            gain = np.exp(-exponents.clip(max=60))  # exp is slow where it underflows
            smooth = smooth + fft.idct(gain * fft.dct(column.values - smooth))
        matters = smooth @ smooth > 0.2 * column.values @ column.values
        return cls(j, prior.layout, timescale, smooth) if matters else None

    def features(self, regressors: ModalRegressors) -> np.ndarray:
        return self.regressor[:, None] * regressors.bins.interval.features(self.layout, regressors.steps)

"""What a regressor would be if its series were only its trend and its cycles.

Two series that share a smooth hidden cause predict each other. This block is that explanation: a link must
beat it, which it does only if the cause's departures from its trend and season act too.
"""

from typing import NamedTuple

import numpy as np

from causalgp.gp.blocks.component import ModalRegressors


class SmoothPart(NamedTuple):
    column: int
    inputs: tuple[int, ...] = ()

    def features(self, regressors: ModalRegressors) -> np.ndarray:
        smooth = regressors.priors[self.column].smooth
        assert smooth is not None
        return smooth()[:, None]

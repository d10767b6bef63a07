"""What the selection asks of each kind of block."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from causalgp.gp.blocks.curve import Assessment
from causalgp.gp.posterior import Posterior
from causalgp.gp.sums import Key


class Belief(NamedTuple):
    """What the data say of one term, given the others."""

    log_odds: float  # of being present
    varying_odds: float  # log odds of varying, if present
    estimate: float = 0.0  # as a constant
    error: float = np.inf


class TermEvidence(Protocol):
    """The odds of the blocks of one kind, given the others."""

    def due(self, posterior: Posterior, weighed: Collection[Key]) -> list[Key]:
        """The blocks to weigh exactly next: promising absent ones, and present ones that are in doubt."""

    def weigh(self, posterior: Posterior, key: Key) -> tuple[Assessment, Posterior]:
        """One block's evidence, and the regression with it at its best prior or, if that pays, without it."""

    def stand_ins(self, posterior: Posterior, j: int) -> dict[int, Posterior]:
        """The regression with each look-alike of column `j` in its place."""

    def odds(self, posterior: Posterior, weighed: Mapping[Key, Assessment]) -> tuple[np.ndarray, np.ndarray]:
        """By column, the log odds of an absent one's entering by such a block, and of its changing by one."""

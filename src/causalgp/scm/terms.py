"""Terms of an equation, and how the same-time ones point."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Term(NamedTuple):
    """A possible cause in one variable's equation."""

    cause: str
    lag: int


Order = tuple[str, ...]  # of causes within one step
# For a same-time (cause, effect) that turns round: the [start, stop) grid steps in which it points this way.
Windows = Mapping[tuple[str, str], tuple[tuple[float, float], ...]]


@dataclass(frozen=True)
class Structure:
    """How the same-time edges point, and on what grounds."""

    order: Order
    # "given", "decided", or why it is a guess: "undecided", "misfit" or "hidden cause"
    directions: dict[tuple[str, str], str]
    plausible: dict[Order, float] = field(default_factory=dict)  # other orders, and their log odds
    windows: Windows = field(default_factory=dict)
    confounded: bool = False  # a quick hidden cause links most series, so only links that stand out are kept


def in_force(windows: Windows, term: Term, effect: str, steps: np.ndarray) -> np.ndarray:
    """Whether the term acts at each step."""
    if term.lag or (term.cause, effect) not in windows:
        return np.ones(len(steps), dtype=bool)
    return np.any([(start <= steps) & (steps < stop) for start, stop in windows[term.cause, effect]], axis=0)


class Gaussian(NamedTuple):
    """Jointly normal values: `mean + cov_factor @ z` for standard normal z."""

    mean: np.ndarray
    cov_factor: np.ndarray

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(np.einsum("ij,ij->i", self.cov_factor, self.cov_factor))

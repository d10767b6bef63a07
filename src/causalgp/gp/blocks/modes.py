"""Functions of one input, from the straight line up to ever wigglier ones, uncorrelated over its values.

Beyond the line and the parabola they are the eigenfunctions of a Matérn kernel under the input's own
distribution, so a few of them carry a smooth function wherever the data are. They are held at knots.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

ORDERS = 24
CORE = 4.0  # standard units; values farther out are drawn in, so that a spike can't dominate a product
_DENSEST = 0.6  # per standard unit; where values crowd more than this, the kernel's ruler stretches


def _drawn_in(values: np.ndarray) -> np.ndarray:
    core = values.clip(-CORE, CORE)
    return core + np.arcsinh(values - core)


@dataclass(frozen=True, eq=False)
class Modes:
    """Mode 0 is the line. All have mean 0 and variance 1, and hold their last value beyond the knots."""

    knots: np.ndarray
    table: np.ndarray  # (knots, ORDERS); zero from the order on that an input with few values lacks

    @classmethod
    def of(cls, values: np.ndarray) -> Modes:
        """For values in standard units."""
        knots = _knots(values)
        places, below, share = _drawn_in(knots), *_locate(knots, values)
        mass = (np.bincount(below, 1 - share, len(knots)) + np.bincount(below + 1, share)) / len(values)
        ruler = np.cumsum([0, *np.maximum(np.diff(places), (mass[1:] + mass[:-1]) / 2 / _DENSEST)])
        # A little mass everywhere keeps the modes moderate where values are rare.
        root = np.sqrt(0.97 * mass + 0.03 * np.gradient(places) / np.gradient(places).sum())[:, None]
        fixed = np.linalg.qr(root * np.vander(places - mass @ places, 3, increasing=True))[0]
        free = np.eye(len(knots)) - fixed @ fixed.T
        distance = np.abs(ruler[:, None] - ruler) * np.sqrt(5) / 2
        kernel = (1 + distance + distance**2 / 3) * np.exp(-distance) * root * root.T
        powers, vectors = np.linalg.eigh(free @ kernel @ free)
        found = np.hstack([fixed[:, 1:], vectors[:, powers > 1e-14][:, ::-1]])[:, :ORDERS] / root
        found = (found - mass @ found) * np.where(found[-1] < 0, -1, 1)
        return cls(knots, np.pad(found, ((0, 0), (0, ORDERS - found.shape[1]))))

    def at(self, values: np.ndarray, orders: int = ORDERS) -> np.ndarray:
        """(values, orders)"""
        below, share = _locate(self.knots, values)
        table = self.table[:, :orders]
        modes = np.diff(table, axis=0).take(below, axis=0)
        modes *= share[:, None]
        modes += table.take(below, axis=0)
        return modes

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """(values, ORDERS): each mode's slope, over a tenth of a unit to either side."""
        inside = values.clip(self.knots[0], self.knots[-1])
        low, high = np.maximum(inside - 0.1, self.knots[0]), np.minimum(inside + 0.1, self.knots[-1])
        return (self.at(high) - self.at(low)) / (high - low)[:, None]


@lru_cache(maxsize=8)
def clock(last: int) -> Modes:
    """The modes of time, from grid step 0 to `last`."""
    even = Modes.of(np.linspace(-1.7, 1.7, 1000))
    return Modes((even.knots / 3.4 + 0.5) * last, even.table)


def _knots(values: np.ndarray) -> np.ndarray:
    """The values themselves if they are few; else knots that are even in rank, and even in value."""
    levels = np.unique(values.round(9))
    if len(levels) <= ORDERS:
        return levels
    low, high = _drawn_in(levels[[0, -1]])
    even = np.linspace(low, high, 100)
    core = even.clip(-CORE, CORE)
    knots = np.sort([*(core + np.sinh(even - core)), *np.quantile(values, np.linspace(0, 1, 50))])
    return knots[np.diff(knots, prepend=-np.inf) > 1e-6]


def _locate(knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot below each value, and the share of the way to the next."""
    below = np.searchsorted(knots[1:-1], values, side="right")
    return below, ((values - knots[below]) / np.diff(knots)[below]).clip(0, 1)

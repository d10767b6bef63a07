"""Monotone changes of scale, for outcomes that span decades."""

from dataclasses import dataclass, replace

import numpy as np

from causalgp.decision.surrogate.hyperpriors import GENTLE_WIDTH, WARP_WIDTHS

Array = np.ndarray

_FEWEST = 6  # distinct results from which a warp is considered
_DIGITS = 1e-15  # share of the range below which a result can't be told from 0
_FURTHEST = 50.0  # a prediction may exceed a warp's width by e to this power


@dataclass(frozen=True)
class Warp:
    """Logarithmic from `anchor` towards the side `tail` (1 or -1), and linear on the other side.

    So it is unbounded both ways. With a `tail` of 0 it is linear throughout. `centre` and `spread`
    standardise the result.
    """

    tail: int = 0
    anchor: float = 0.0
    width: float = 1.0
    centre: float = 0.0
    spread: float = 1.0

    def __call__(self, y: Array | float) -> Array:
        u = (np.asarray(y, float) - self.anchor) / self.width
        if self.tail:
            u = np.where(self.tail * u > 0, self.tail * np.log1p(np.abs(u)), u)
        return (u - self.centre) / self.spread

    def inverse(self, z: Array) -> Array:
        u = self.centre + self.spread * z
        if self.tail:
            u = np.where(self.tail * u > 0, self.tail * np.expm1(np.minimum(np.abs(u), _FURTHEST)), u)
        return self.anchor + self.width * u

    def slope(self, y: Array | float) -> Array:
        return 1 / (self.spread * (self.width + np.maximum(self.tail * (np.asarray(y) - self.anchor), 0)))


def warps_for(y: Array, sign: int) -> list[Warp]:
    """The warps to choose among, the linear one first. `sign` is the side on which results are good."""
    distinct = np.unique(y)
    if len(distinct) < 2:
        # Equal results say nothing of the scale but their size.
        return [Warp(anchor=float(distinct.sum()), width=float(np.abs(distinct).sum()) or 1.0)]
    extent = float(np.ptp(y))
    warps = [Warp(anchor=float(y.mean()), width=extent)]
    for tail in (1, -1) if len(distinct) >= _FEWEST else ():
        anchor, _, third = distinct[::tail][:3].tolist()
        # A bend among the first few results would raise their density without explaining anything.
        least = max(abs(third - anchor) / 3, GENTLE_WIDTH * extent * (tail == sign))
        widths = [width for width in (extent * WARP_WIDTHS).tolist() if width > least]
        widths += [abs(anchor)] * (_DIGITS * extent < tail * anchor < extent)  # the plain logarithm
        warps += [Warp(tail, anchor, width) for width in widths]
    return [replace(warp, centre=float(warp(y).mean()), spread=float(warp(y).std())) for warp in warps]

"""Trade-offs between targets. Values are (settings, targets), and more is better.

The hypervolume of a set is the mean, over directions, of its greatest reach to the power of the number of
targets (Zhang and Golovin, 2020). That form works for any number of targets.
"""

import numpy as np
from scipy.special import ndtri

Array = np.ndarray

_DIRECTIONS = 64
_MARGIN = 0.1  # the reference point lies this share of the front's extent behind it, so that its ends count


def undominated(values: Array) -> Array:
    """The rows that no other row matches or beats in every target."""
    left, kept = np.lexsort(-values.T), []
    while len(left):
        kept.append(left[0])
        left = left[(values[left] > values[left[0]]).any(1)]
    return np.array(kept, int)


class Hypervolume:
    """Measured in units of the extent of `front`, or of `least` where that is more."""

    def __init__(self, front: Array, least: Array, rng: np.random.Generator) -> None:
        self.extent = np.maximum(np.ptp(front, axis=0), least)
        self._reference = front.max(0) - (1 + _MARGIN) * self.extent
        strata = rng.permuted(np.tile(np.arange(_DIRECTIONS), (front.shape[1], 1)), axis=1).T
        directions = ndtri(0.5 + (strata + 0.5) / _DIRECTIONS / 2)
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def standard(self, values: Array) -> Array:
        return (values - self._reference) / self.extent

    def reach(self, values: Array) -> Array:
        """The last axis of `values` gives way to one of directions."""
        shares = np.maximum(self.standard(values), 0) ** len(self.extent)
        each = (shares[..., j, None] / way ** len(self.extent) for j, way in enumerate(self._directions.T))
        return np.minimum.reduce(list(each))

    def improvement(self, draws: Array, known: Array) -> Array:
        """The mean gain over the `known` values, for draws of (settings, draws, targets)."""
        gains, reached = np.zeros(len(draws)), self.reach(known).max(0, initial=0)
        hopeful = (self.reach(draws.max(1)) > reached).any(1)
        gains[hopeful] = np.maximum(self.reach(draws[hopeful]) - reached, 0).mean((1, 2))
        return gains

    def subset(self, front: Array, most: int) -> Array:
        """Up to `most` rows: the best in each target, then greedily those that add most hypervolume."""
        reach, rows = self.reach(front), list(dict.fromkeys(front.argmax(0).tolist()))
        while len(rows) < min(most, len(front)):
            gains = np.maximum(reach - reach[rows].max(0), 0).sum(1)
            gains[rows] = -1
            rows.append(int(gains.argmax()))
        return np.array(rows)

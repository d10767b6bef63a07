"""Responses that are spread over lags, each as one regressor: a filter of the cause.

One coefficient, the gain, then scales the whole response, and may vary over time like any other. The shapes
are those of transfer-function models (Box and Jenkins, 1970): a tank, a chain of tanks, and a difference.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from causalgp.gp.priors import CHANGE_RESPONSE, SPREAD_RESPONSE

DECAYS = (0.5, 0.7, 0.83, 0.92)  # of a geometric response; a sum of neighbours fits those between
DELAYS = (4, 8, 16, 32)  # the mean lag of a hump, which is a gamma density of shape 4


class _Taps(tuple[float, ...]):
    """They name a regressor, and hashing dozens of numbers for each look-up would be slow."""

    @cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


class LagResponse(NamedTuple):
    taps: tuple[float, ...]  # the weight of lag 0, 1, 2, ...
    log_odds: float  # against lag 1 alone

    @property
    def decays(self) -> bool:
        """Is it largest at lag 1, and never negative?"""
        return self.taps[1] == max(self.taps) and min(self.taps) >= 0


def _log_odds(shape: np.ndarray) -> float:
    """Slow responses are less likely, as long lags are."""
    return SPREAD_RESPONSE - float(np.log(max(1, shape @ np.arange(len(shape)) / 4))) / 2


@cache
def lag_responses(longest: int) -> tuple[LagResponse, ...]:
    """The shapes that have died away by that lag. Differences come first."""
    changes = [LagResponse((1, -1), CHANGE_RESPONSE), LagResponse((0, 1, -1), SPREAD_RESPONSE)]
    lags = np.arange(longest + 1.0)
    shapes = [(lags > 0) * decay**lags for decay in DECAYS]
    shapes += [lags**3 * np.exp(-4 * lags / delay) for delay in DELAYS]
    kept = (shape / shape.sum() for shape in shapes if longest > 3 and shape[-1] < 0.45 * shape.max())
    spread = [shape[: np.flatnonzero(shape > 0.02 * shape.max())[-1] + 1] for shape in kept]
    return (*changes[:longest], *(LagResponse(_Taps(shape.tolist()), _log_odds(shape)) for shape in spread))


def neighbours(taps: tuple[float, ...], longest: int) -> list[tuple[float, ...]]:
    """The next quicker and the next slower shape of the same family. A difference has none."""
    shapes = {each.taps: each.decays for each in lag_responses(longest) if min(each.taps) >= 0}
    if taps not in shapes:
        return []
    family = [each for each in shapes if shapes[each] == shapes[taps]]
    return [each for i, each in enumerate(family) if abs(i - family.index(taps)) == 1]

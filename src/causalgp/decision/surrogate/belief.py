"""What a surrogate believes of an outcome's mean at some settings."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import ndtr, ndtri

from causalgp.decision.prior import Do
from causalgp.decision.surrogate.warp import Warp

Array = np.ndarray
Bounds = tuple[float, float]

UNBOUNDED = (-np.inf, np.inf)
DRAWS = 16


@cache
def normal_scores(number: int) -> Array:
    """Equally likely values of a standard normal, with exactly its mean and variance."""
    scores = ndtri((np.arange(number) + 0.5) / number)
    return scores / scores.std()


@cache
def joint_scores(number: int) -> Array:
    """Rows of normal scores in mirrored pairs, each ordered to be least correlated with the earlier."""
    rng, rows = np.random.default_rng(0), [normal_scores(DRAWS)]
    for _ in range(number - 1):
        halves = rng.permuted(np.tile(rows[0][: DRAWS // 2], (500, 1)), axis=1)
        halves *= rng.choice([-1, 1], halves.shape)
        options = np.hstack([halves, -halves[:, ::-1]])
        rows.append(options[((options @ np.transpose(rows)) ** 2).sum(1).argmin()])
    return np.array(rows)


@dataclass(frozen=True)
class Scale:
    """How a model's normal variable becomes the outcome: unwarped, then held within the bounds."""

    warp: Warp = Warp()  # noqa: RUF009  (frozen)
    bounds: Bounds = UNBOUNDED

    def outcome(self, z: Array) -> Array:
        return np.clip(self.warp.inverse(z), *self.bounds)


@dataclass(frozen=True)
class Belief:
    """The first axis of every array runs over the settings.

    Attributes:
        mean, sd: In the outcome's units.
        centres, widths: (settings, draws): an equal mixture of normals on the model's scale.
        centre, width: The one normal with that mixture's mean, and its variance times the fit's `optimism`.
    """

    scale: Scale
    mean: Array
    sd: Array
    centres: Array
    widths: Array
    centre: Array
    width: Array

    @classmethod
    def of(cls, scale: Scale, centres: Array, widths: Array, optimism: float = 1.0, **more: Any) -> Self:
        centre, width = centres.mean(1), np.sqrt(optimism * (centres.var(1) + (widths**2).mean(1)))
        values = scale.outcome(centre[:, None] + width[:, None] * normal_scores(24))
        # Beyond a bound all values are the same, but doubt remains.
        sd = np.maximum(values.std(1), 1e-3 * width / scale.warp.slope(values.mean(1)))
        return cls(scale, values.mean(1), sd, centres, widths, centre, width, **more)

    def quantile(self, probability: float) -> Array:
        return self.scale.outcome(self.centre + ndtri(probability) * self.width)

    def interval(self) -> tuple[Array, Array]:
        """The ends of the 95% interval. It holds the mean, however skewed the belief."""
        return np.minimum(self.quantile(0.025), self.mean), np.maximum(self.quantile(0.975), self.mean)

    def chance_within(self, low: float | None, high: float | None) -> Array:
        least, most = self.scale.bounds
        below = [
            ndtr((self.scale.warp(end) - self.centre) / self.width)
            for end in (
                -np.inf if low is None or low <= least else low,
                np.inf if high is None or high >= most else high,
            )
        ]
        return below[1] - below[0]

    def take(self, rows: Any) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._columns()})

    def extended(self, other: Self) -> Self:
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in self._columns()}
        joined: dict[str, Any] = {
            name: np.concatenate(pair) if isinstance(pair[0], np.ndarray) else pair[0].join(pair)
            for name, pair in pairs.items()
        }
        return replace(self, **joined)

    def _columns(self) -> list[str]:
        return [field.name for field in fields(self)[1:]]


class Posterior(Protocol):
    """E[outcome | do] for every intervention, given the trials."""

    @property
    def spread(self) -> float:
        """The outcome's usual variation, in its units."""

    @property
    def noise_variance(self) -> float:
        """Of a result about its mean, on the model's scale."""

    @property
    def effort(self) -> float:
        """How many settings a search can afford, where 1 is the most that it needs."""

    def at(self, dos: Sequence[Do], pending: Sequence[Do] = ()) -> Belief:
        """The belief about these settings, once the `pending` ones have come out as predicted."""

    def difference_sd(self, a: Do, b: Do) -> float:
        """The sd of the difference between two settings' means."""

    def leave_one_out(self, results: Array) -> Array:
        """The log density of each of these results, as predicted from its setting and the other trials."""

    def doubts(self, do: Do) -> list[str]:
        """Sentences on where this setting goes beyond the data."""


def log_score(error: Array, variance: Array) -> Array:
    """Up to a constant, under a Student-t of four degrees, so that no one result decides."""
    return -2.5 * np.log1p(error**2 / variance / 4) - np.log(variance) / 2

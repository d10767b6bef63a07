"""The parts of a function that straight lines miss, each a Gaussian process on products of modes.

A component is the bend of one input or the interaction of two, or the way in which either drifts over
time. The variance of a mode's weight falls with its order as a Matérn spectrum does; how quickly, and
the component's size, are averaged over a grid.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from causalgp.gp.evidence import log_sum
from causalgp.gp.modes import ORDERS

SIZES = 2.0 ** np.arange(-11, 2.1, 0.5)  # a component's standard deviation


def size_prior(unit: float) -> np.ndarray:
    """The log prior of `SIZES`, for a target whose unforeseen part has spread `unit`."""
    prior = -2.5 * np.log1p(np.log(SIZES / (0.3 * unit)) ** 2 / 3)
    return prior - log_sum(prior)


def _decay(orders: np.ndarray, reach: float) -> np.ndarray:
    return (1 + (orders / reach) ** 2 / 3) ** -4.0


@dataclass(frozen=True, eq=False)
class Kind:
    """The features and the prior that all components of one kind share."""

    orders: np.ndarray  # (features, inputs): the mode of each input
    times: np.ndarray | None  # the mode of time in each feature, if it drifts
    log_odds: float  # of being there, if its inputs are

    @cached_property
    def profiles(self) -> np.ndarray:
        """(profiles, features): ways to share out a variance of one, from smooth to rough."""
        rank = np.linalg.norm(self.orders - self.orders.min(), axis=1)
        if self.times is None:
            shares = np.array([_decay(rank, reach) for reach in (0.4, 1, 2.5, 6)])
        else:
            reaches = product((0.4, 1.2, 3), (1.2, 3.5, 9))
            shares = np.array([_decay(rank, a) * _decay(self.times, b) for a, b in reaches])
        return shares / shares.sum(1, keepdims=True)

    def features(self, inputs: list[np.ndarray], time: np.ndarray | None) -> np.ndarray:
        """(rows, features) from the modes of each input on each row; without `time`, less that factor."""
        result = inputs[0].take(self.orders[:, 0], axis=1)
        for modes, orders in zip(inputs[1:], self.orders.T[1:]):
            result *= modes.take(orders, axis=1)
        if self.times is not None and time is not None:
            result *= time.take(self.times, axis=1)
        return result


def _kinds() -> dict[tuple[int, bool], Kind]:
    # Of the products of modes, those are kept in which not all are wiggly at once.
    every = range(ORDERS)
    pairs = [(a, b) for a, b in product(every, every) if a + b < 9]
    bends = np.array([(a, t) for a, t in product(range(1, 9), every) if a * (t + 1) <= 40])
    both = np.array([(a, b, t) for (a, b), t in product(pairs, every) if 2 ** (a + b) * (t + 1) <= 20])
    return {
        (1, False): Kind(np.arange(1, ORDERS)[:, None], None, -1.5),
        (2, False): Kind(np.array(pairs), None, -3.0),
        (1, True): Kind(bends[:, :1], bends[:, 1], -3.0),
        (2, True): Kind(both[:, :2], both[:, 2], -4.0),
    }


KINDS = _kinds()  # by the number of inputs, and whether it drifts


class Component(NamedTuple):
    inputs: tuple[Any, ...]  # one or two keys of regressors, sorted
    drifts: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS[len(self.inputs), self.drifts]


class Weighing(NamedTuple):
    """What the data say of one component."""

    evidence: float  # log Bayes factor against leaving it out
    best: np.ndarray  # its weights' prior variances at the likeliest point of the grid
    occam: float  # `evidence` less the log Bayes factor at that point
    averaged: np.ndarray  # the posterior mean of those variances


class Unexplained(NamedTuple):
    """A regression's weighted sum of squares, its prior's share included."""

    squares: float
    rows: int

    def log_likelihood(self, explained: np.ndarray | float = 0.0) -> np.ndarray:
        """With the noise's scale integrated out: a component may explain most of what passed for noise."""
        return -self.rows / 2 * np.log(np.maximum(self.squares - explained, 0) / self.rows + 0.01)


def log_factors(values: np.ndarray, squares: np.ndarray, sizes: np.ndarray, left: Unexplained) -> np.ndarray:
    """(..., sizes): log Bayes factors of independent weights, from their information and squared scores."""
    variance = sizes[:, None] ** 2
    ratio = variance * values[..., None, :]
    explained = (variance * squares[..., None, :] / (1 + ratio)).sum(-1)
    return left.log_likelihood(explained) - left.log_likelihood() - np.log1p(ratio).sum(-1) / 2


def weigh(kind: Kind, information: np.ndarray, score: np.ndarray, left: Unexplained, unit: float) -> Weighing:
    """Average over the grid. One eigendecomposition for each profile serves every size."""
    values, squares = np.zeros((2, *kind.profiles.shape))
    for i, profile in enumerate(kind.profiles):
        used = np.flatnonzero(profile * information.diagonal() > 0.01)  # the others can't move
        roots = np.sqrt(profile[used])
        found, vectors = np.linalg.eigh(information[np.ix_(used, used)] * roots * roots[:, None])
        values[i, used], squares[i, used] = found.clip(0), ((roots * score[used]) @ vectors) ** 2
    table = log_factors(values, squares, SIZES, left)
    weighted = table + size_prior(unit) - np.log(len(table))
    evidence, (profile, size) = log_sum(weighted), np.unravel_index(weighted.argmax(), table.shape)
    averaged = np.exp(weighted - evidence) @ SIZES**2 @ kind.profiles
    best = SIZES[size] ** 2 * kind.profiles[profile]
    return Weighing(evidence, best, evidence - float(table[profile, size]), averaged)

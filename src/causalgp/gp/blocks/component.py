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

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.curve import Assessment, Column
from causalgp.gp.blocks.modes import ORDERS, clock
from causalgp.gp.linalg import grid_evidence, log_sum
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import COMPONENT_ODDS, COMPONENT_SIZES, component_size_prior
from causalgp.gp.sums import Regressors


def _decay(orders: np.ndarray, reach: float) -> np.ndarray:
    return (1 + (orders / reach) ** 2 / 3) ** -4.0


@dataclass(frozen=True, eq=False)
class Kind:
    """The features and the prior that all components of one kind share."""

    orders: np.ndarray  # (features, inputs): the mode of each input
    times: np.ndarray | None  # the mode of time in each feature, if it drifts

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
        (1, False): Kind(np.arange(1, ORDERS)[:, None], None),
        (2, False): Kind(np.array(pairs), None),
        (1, True): Kind(bends[:, :1], bends[:, 1]),
        (2, True): Kind(both[:, :2], both[:, 2]),
    }


# By the number of inputs, and whether it drifts. Stored weights are in the order of these features.
KINDS = _kinds()


class Component(NamedTuple):
    inputs: tuple[Any, ...]  # one or two regressors
    drifts: bool = False

    @property
    def kind(self) -> Kind:
        return KINDS[len(self.inputs), self.drifts]

    @property
    def log_odds(self) -> float:
        """Of being there, if its inputs are."""
        return COMPONENT_ODDS[len(self.inputs), self.drifts]

    def features(self, regressors: ModalRegressors) -> np.ndarray:
        orders = self.kind.orders.max() + 1
        return self.kind.features([regressors.modes_of(j, orders) for j in self.inputs], regressors.time)


class ModalRegressors(Regressors):
    """Regressors of which those with modes may enter components."""

    priors: list[Column]

    @cached_property
    def time(self) -> np.ndarray:
        return clock(int(self.steps[-1])).at(self.steps)

    def modes_of(self, j: int, orders: int) -> np.ndarray:
        """(rows, orders); at their mean, zero, where the regressor is blank."""
        column = self.priors[j]
        assert column.modes is not None
        modes = column.modes.at(column.values, orders)
        return modes if column.present is None else modes * column.present[:, None]


def assess_component(rest: Posterior, component: Component, innovation: float) -> Assessment:
    """Weigh a component exactly. The `table` is the log posterior of each profile and size."""
    profiles, (information, score) = component.kind.profiles, rest.conditional(component, Layout())
    table = grid_evidence(information, score, list(np.sqrt(profiles)), COMPONENT_SIZES)
    weighted = table + component_size_prior(innovation) - np.log(len(table))
    evidence, (profile, size) = log_sum(weighted), np.unravel_index(weighted.argmax(), table.shape)
    gain = evidence + component.log_odds
    prior = BlockPrior(
        Layout(), COMPONENT_SIZES[size] ** 2 * profiles[profile], -1, gain - table[profile, size]
    )
    return Assessment(prior, gain, table=weighted - evidence)

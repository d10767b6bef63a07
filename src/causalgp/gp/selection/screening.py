"""Rough odds of every nonlinear component at once, from its smoothest features taken as independent."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from causalgp.gp.blocks.component import Component, ModalRegressors
from causalgp.gp.linalg import log_bayes_factor
from causalgp.gp.priors import COMPONENT_SIZES, component_size_prior

ALONE, PAIRED, TIMES = 10, 3, 12  # how many modes are looked at: of one input, in products, and of time
ALIKE = 0.5  # the share of one input's variance that another must explain to pass for it
FEW = 20  # inputs
MOST_PAIRS = 40  # the strongest, of which the odds are worked out


class ComponentScreen:
    def __init__(self, inputs: ModalRegressors, innovation: float) -> None:
        self.inputs, self.innovation = inputs, innovation
        self.keys = [j for j, column in enumerate(inputs.priors) if column.modes]
        self.prior = component_size_prior(innovation)[::2] + np.log(2)  # of every other size

    @cached_property
    def _modes(self) -> np.ndarray:
        """(inputs, orders, rows)"""
        return np.array([self.inputs.modes_of(key, ALONE).T for key in self.keys], dtype=np.float32)

    @cached_property
    def _likeness(self) -> np.ndarray:
        """For each two inputs, the share of one that a smooth function of the other explains."""
        count, _, rows = self._modes.shape
        products = self._modes[:, :PAIRED].reshape(-1, rows) @ self._modes[:, 0].T / rows
        shares = (products.reshape(count, PAIRED, count) ** 2).sum(1)
        return np.maximum(shares, shares.T) * (1 - np.eye(count))

    def look_alikes(self, key: Any) -> list[Any]:
        """Up to two inputs that might stand in for this one."""
        likeness = self._likeness[self.keys.index(key)]
        return [self.keys[i] for i in np.argsort(-likeness)[:2] if likeness[i] > ALIKE]

    def factors(
        self, weights: np.ndarray, residual: np.ndarray, anchors: Collection[Any]
    ) -> dict[Component, float]:
        """Log Bayes factors. Among many inputs, drifting pairs are only sought with those in `anchors`."""
        places = [i for i, key in enumerate(self.keys) if key in anchors or len(self.keys) <= FEW]
        time = self.inputs.time[:, :TIMES].astype(np.float32)
        scores = _sums(self._modes, time, (weights * residual).astype(np.float32), places)
        informations = _sums(self._modes**2, time**2, weights.astype(np.float32), places)
        found: dict[Component, float] = {}
        for (members, drifts, score), (_, _, information) in zip(scores, informations):
            found |= self._weigh(members, drifts, score.astype(float) ** 2, information.astype(float))
        return found

    def _weigh(
        self,
        members: np.ndarray,
        drifts: bool,
        squares: np.ndarray,
        information: np.ndarray,
    ) -> dict[Component, float]:
        if not len(members):
            return {}
        kind = Component(tuple(members[0]), drifts).kind
        orders = kind.orders if kind.times is None else np.column_stack([kind.orders, kind.times])
        seen = (orders < squares.shape[1:]).all(1)
        squares, information = (each[(slice(None), *orders[seen].T)] for each in (squares, information))
        profiles = kind.profiles[:, seen]
        strength = squares / (information + 1e-9) @ profiles.mean(0) ** 0.5
        best = np.argsort(-strength)[: MOST_PAIRS if members.shape[1] == 2 else None]
        variances = profiles[:, None] * COMPONENT_SIZES[::2, None] ** 2
        table = log_bayes_factor(information[best, None, None], squares[best, None, None], variances).sum(-1)
        table = (table + self.prior).reshape(len(best), -1)
        factors = np.log(np.exp(table - table.max(1, keepdims=True)).sum(1) / len(profiles)) + table.max(1)
        return {
            Component(tuple(self.keys[i] for i in sorted(row)), drifts): float(factor)
            for row, factor in zip(members[best], factors)
        }


def _sums(
    modes: np.ndarray, time: np.ndarray, by_row: np.ndarray, anchors: list[int]
) -> Iterator[tuple[np.ndarray, bool, np.ndarray]]:
    """By kind: the components' inputs, whether they drift, and the sums of `by_row` times each feature."""
    count, timed = len(modes), time * by_row[:, None]
    each, low = np.arange(count)[:, None], modes[:, :PAIRED].reshape(count * PAIRED, -1)
    yield each, False, modes @ by_row
    yield each, True, (modes.reshape(count * ALONE, -1) @ timed).reshape(count, ALONE, -1)
    pairs = np.triu_indices(count, 1)
    yield (
        np.transpose(pairs),
        False,
        ((low * by_row) @ low.T).reshape(count, PAIRED, count, PAIRED)[pairs[0], :, pairs[1]],
    )
    if anchors:
        members = np.array([(a, b) for a in anchors for b in range(count)])
        sums = np.concatenate([modes[:, 0] @ (timed * modes[a, 0][:, None]) for a in anchors])
        distinct = members[:, 0] != members[:, 1]
        yield members[distinct], True, sums[distinct, None, None]

"""Stepwise selection under a quadratic log likelihood, by the sweep operator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEAST_GAIN = 0.05


class Prices(NamedTuple):
    """What parameters cost. Those in one group, numbered from 0, also owe `opening` once."""

    each: np.ndarray
    groups: np.ndarray  # -1 for none
    opening: float

    def of(self, chosen: np.ndarray) -> float:
        return float(self.each[chosen].sum() + self.opening * len(set(self.groups[chosen].tolist()) - {-1}))

    def among(self, places: np.ndarray) -> "Prices":
        return Prices(self.each[places], self.groups[places], self.opening)


def stepwise(
    information: np.ndarray,
    score: np.ndarray,
    chosen: np.ndarray,
    prices: Prices,
    blocked: Callable[[np.ndarray], np.ndarray],
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The choices on the way from `chosen` to a local optimum, each with its estimates.

    The log likelihood is score'θ - θ' information θ / 2. `blocked` says what may not come or go next.
    """
    table, chosen, path = _swept(information, score, chosen), chosen.copy(), []
    grouped, groups = prices.groups >= 0, np.unique(prices.groups, return_inverse=True)[1]
    siblings = np.triu((groups == groups[:, None]) & grouped, 1)
    for _ in score:
        sign, members = np.where(chosen, -1, 1), np.bincount(groups, chosen)[groups]
        opening = prices.opening * grouped * (np.sign(members + sign) - np.sign(members))
        price = np.where(blocked(chosen), np.inf, sign * prices.each + opening)
        pivots, last = table.diagonal()[:-1], table[-1, :-1]
        gains, moves = last**2 / (2 * pivots) - price, np.arange(len(score))[None]
        if gains.max() < LEAST_GAIN:
            # Two at once: a swap of look-alikes, or two lags that only matter together.
            alike = chosen[:, None] & (table[:-1, :-1] ** 2 > 0.1 * abs(np.outer(pivots, pivots)))
            np.fill_diagonal(alike, False)
            a, b = moves = np.array(np.nonzero(alike | siblings))
            shared, after = table[a, b], np.sign(members[a] + sign[a] + sign[b])
            squares = last[a] ** 2 * pivots[b] + last[b] ** 2 * pivots[a] - 2 * shared * last[a] * last[b]
            once = prices.opening * (after - np.sign(members[a])) - opening[a] - opening[b]
            gains = squares / (2 * (pivots[a] * pivots[b] - shared**2)) - price[a] - price[b]
            gains -= once * (siblings[a, b] | siblings[b, a])
        if not gains.max(initial=0) >= LEAST_GAIN:
            break
        for k in moves[:, gains.argmax()]:
            column, pivot = table[k].copy(), table[k, k]
            table -= np.outer(column, column / pivot)
            table[k] = table[:, k] = column / abs(pivot)
            table[k, k], chosen[k] = -1 / pivot, not chosen[k]
        path.append((chosen.copy(), table[-1, :-1] * chosen))
    return path


def _swept(information: np.ndarray, score: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Chosen rows get minus the covariance, and the estimates; others, the information and score left."""
    table, inside = np.block([[information, score[:, None]], [score, 0.0]]), np.flatnonzero(chosen)
    covariance = np.linalg.inv(information[np.ix_(inside, inside)])
    solved = covariance @ table[inside]
    table -= table[:, inside] @ solved
    table[inside], table[:, inside] = solved, solved.T
    table[np.ix_(inside, inside)] = -covariance
    return table

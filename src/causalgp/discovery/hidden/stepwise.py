"""Stepwise selection under a quadratic log likelihood, by the sweep operator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger
from scipy.linalg.lapack import dgesv

LEAST_GAIN = 0.05


class Prices(NamedTuple):
    """What parameters cost. Those in one group, numbered from 0, also owe `opening` once."""

    each: np.ndarray
    groups: np.ndarray  # -1 for none
    opening: float

    def of(self, chosen: np.ndarray) -> float:
        return float(self.each[chosen].sum() + self.opening * len(set(self.groups[chosen].tolist()) - {-1}))

    def among(self, places: np.ndarray) -> Prices:
        return Prices(self.each[places], self.groups[places], self.opening)


def stepwise(
    table: np.ndarray, chosen: np.ndarray, prices: Prices, blocked: Callable[[np.ndarray], np.ndarray]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The choices on the way from `chosen` to a local optimum, each with its estimates.

    `table` comes from `swept`. `blocked` says what may not come or go next.
    """
    table, chosen, path, groups = table.copy(), chosen.copy(), [], prices.groups + 1
    pivots, last, openings = table.diagonal()[:-1], table[-1, :-1], prices.opening * (groups > 0)
    for _ in groups:
        sign, members = np.where(chosen, -1.0, 1.0), np.bincount(groups, chosen)[groups]
        opening = openings * (members == chosen)  # owed by a group's first member, and repaid by its last
        price = sign * (prices.each + opening)
        price[blocked(chosen)] = np.inf
        gains = last * last / (2 * pivots) - price
        moves = [gains.argmax()]
        if (gain := gains[moves[0]]) < LEAST_GAIN:
            # Two at once: a swap of look-alikes, or two lags that only matter together.
            siblings = (groups == groups[:, None]) & (groups > 0)
            inside, pairs = chosen.nonzero()[0], siblings & ~np.tri(len(groups), dtype=bool)
            pairs[inside] |= table[inside, :-1] ** 2 > 0.1 * abs(pivots[inside, None] * pivots)
            pairs[inside, inside] = False
            a, b = np.divmod(pairs.ravel().nonzero()[0], len(groups))
            if not len(a):
                break
            shared, after = table[a, b], np.sign(members[a] + sign[a] + sign[b])
            squares = last[a] ** 2 * pivots[b] + last[b] ** 2 * pivots[a] - 2 * shared * last[a] * last[b]
            opening *= sign
            once = prices.opening * (after - np.sign(members[a])) - opening[a] - opening[b]
            gains = squares / (2 * (pivots[a] * pivots[b] - shared**2)) - price[a] - price[b]
            gains -= once * siblings[a, b]
            best = gains.argmax()
            moves, gain = [a[best], b[best]], gains[best]
        if not gain >= LEAST_GAIN:
            break
        for k in moves:
            column, pivot = table[k].copy(), table[k, k]
            dger(-1 / pivot, column, column, a=table.T, overwrite_a=1)
            table[k] = table[:, k] = column / abs(pivot)
            table[k, k], chosen[k] = -1 / pivot, not chosen[k]
        path.append((chosen.copy(), last * chosen))
    return path


def swept(information: np.ndarray, score: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The table of the log likelihood score'θ - θ' information θ / 2, with the score as its last row.

    Chosen rows get minus the covariance, and the estimates; others, the information and score left.
    """
    table, inside = np.zeros((len(score) + 1,) * 2), chosen.nonzero()[0]
    table[:-1, :-1], table[-1, :-1], table[:-1, -1] = information, score, score
    rows = table[inside]
    covariance = dgesv(rows[:, inside], np.eye(len(inside)))[2]
    solved = covariance @ rows
    table -= rows.T @ solved
    solved[:, inside] = -covariance
    table[inside], table[:, inside] = solved, solved.T
    return table

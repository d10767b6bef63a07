"""The knowledge gradient (Frazier, Powell and Dayanik, 2009), for a jointly Gaussian surrogate.

A noisy result is never the answer itself: it moves the posterior mean, under its own set of levers and under
others. So what is valued is the improvement of the recommendation.
"""

from typing import cast

import numpy as np

from causalgp.decision.design.acquisition import chance_of_assurance, improvement
from causalgp.decision.design.pool import Pool
from causalgp.decision.surrogate.residual import JointBelief, ResidualGP

Array = np.ndarray

_WATCHED = 40  # settings that a trial's result is allowed to promote


class KnowledgeGradient:
    """For a pool whose posteriors are all a `ResidualGP`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        waiting = [{**trial.do, **trial.context} for trial in pool.pending]
        self._pending = {name: each.at(waiting) for name, each in pool.posteriors.items() if waiting}

    def gains(self) -> Array:
        pool = self._pool
        value, assured = pool.aim.sign * pool.target.mean, pool.shortfall() == 0
        best, variance = int(pool.merit().argmax()), pool.target.sd**2
        hope = np.where(assured, value + 2 * pool.target.sd, -np.inf)
        watched = np.array([best, *(row for row in _spaced(hope) if assured[row])])
        gains = np.zeros(len(value))
        if assured[best]:
            moves, own = self._moves(pool.aim.target, watched)
            # A setting that would still be in doubt after the trial is that much harder to promote.
            others = value[watched] - pool.caution(variance[watched] - moves**2)
            itself = value - pool.caution(variance - own**2)
            merits = np.column_stack([others, np.where(assured, itself, -1e100)])
            gains = improvement(np.abs(merits[:, :1] - merits), np.column_stack([moves, own]))
        return gains if assured.all() else gains + self._assuring(value, best, assured)

    def learning(self) -> Array:
        """The fall in the root mean variance of all intervention functions."""
        pool = self._pool
        watched = np.unique(np.linspace(0, pool.spread_out - 1, 3 * _WATCHED).astype(int))
        moves, before = self._moves(pool.aim.target, watched)[0], np.mean(pool.target.sd[watched] ** 2)
        return np.sqrt(before) - np.sqrt(np.maximum(before - (moves**2).mean(1), 0))

    def _assuring(self, value: Array, best: int, assured: Array) -> Array:
        """The gain from showing that a better setting, which is still in doubt, meets the limits."""
        pool = self._pool
        spread = pool.posteriors[pool.aim.target].spread
        prize = np.maximum(value - value[best] + 0.4 * pool.target.sd, 0) if assured[best] else spread
        prize = prize * ~assured
        watched = _spaced(prize * np.prod(list(pool.chances().values()), axis=0))
        prizes = np.column_stack([np.tile(prize[watched], (len(value), 1)), prize])
        for name, limit in pool.aim.limits.items():
            mean, variance = pool.beliefs[name].mean, pool.beliefs[name].sd ** 2
            moves, own = self._moves(name, watched)
            prizes[:, :-1] *= chance_of_assurance(limit, mean[watched], variance[watched], moves)
            prizes[:, -1] *= chance_of_assurance(limit, mean, variance, own)
        return prizes.max(1)

    def _moves(self, name: str, rows: Array) -> tuple[Array, Array]:
        """Per sd of surprise in a trial after the pending: the move at each of `rows`, and at its own."""
        posterior, tried = (
            cast(ResidualGP, self._pool.posteriors[name]),
            cast(JointBelief, self._pool.beliefs[name]),
        )
        covariance = posterior.covariance(tried, tried.take(rows), typical=True)
        variance = posterior.typical_variance(tried)
        if self._pending:
            taught = posterior.taught(tried, cast(JointBelief, self._pending[name]))
            covariance, variance = (
                covariance - taught @ taught[rows].T,
                np.maximum(variance - (taught**2).sum(1), 0),
            )
        # Against a bound, the outcome moves less than the model's variable.
        surprise, give = np.sqrt(variance + posterior.noise_variance), tried.sd / tried.width
        return covariance / surprise[:, None] * give[rows], variance / surprise * give


def _spaced(score: Array) -> Array:
    """Rows of high score, thinning out down the ranking so that they aren't all neighbours."""
    ranks = np.arange(_WATCHED) + np.linspace(0, 1, _WATCHED) ** 2 * 0.5 * max(len(score) - _WATCHED, 0)
    return np.argsort(-score, kind="stable")[ranks[ranks < len(score)].astype(int)]

"""One variable given its inputs: an exact GP on a warped scale."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from causalgp.decision.surrogate.conditioning import MANY, condition
from causalgp.decision.surrogate.hyperpriors import NOISE
from causalgp.decision.surrogate.kernel import fit_kernel
from causalgp.decision.surrogate.warp import warps_for

Array = np.ndarray

_MOST_FITTED = 128  # rows from which the hyperparameters are learned
_LEVELS = np.geomspace(NOISE.least, 30, 36)


class Mechanism:
    """Predictions are on the scale of `warp`.

    Args:
        x: (inputs, rows), from 0 to 1, of the `kinds` that `kernel` defines.
        sign: The side on which results are good, or 0.
        noise: The sd of a result about its mean, if it is known.
    """

    def __init__(self, kinds: tuple[int, ...], x: Array, y: Array, sign: int = 0, noise: float | None = None):
        some = np.unique(np.linspace(0, len(y) - 1, min(len(y), _MOST_FITTED)).astype(int))
        # A known noise is the same at every level, and a warp would deny that.
        warps = warps_for(y, sign)[: 1 if noise else None]
        log_weights = np.array([np.log(warp.slope(y[some])).sum() for warp in warps])
        log_weights[1:] -= np.log(max(len(warps) - 1, 1))
        z = np.column_stack([warp(y[some]) for warp in warps])
        self.kernel, chosen = fit_kernel(kinds, x[:, some], z, log_weights)
        self.warp, self._x, self._z = warps[chosen], x, warps[chosen](y)
        self._condition(None if noise is None else float(noise * self.warp.slope(0.0)) ** 2)

    @property
    def noise(self) -> float:
        """The variance of a result about its mean."""
        return self._fit.noise * self._fit.scale

    def predict(self, x: Sequence[Array], without: Array | None = None) -> tuple[Array, Array]:
        """The mean and sd at inputs that broadcast to (settings, draws).

        `without` gives for each setting a row to leave out, or -1.
        """
        fit = self._fit
        links = self.kernel(x, list(self._x)) + np.zeros((1, 1, len(self._z)))
        projected = (links.reshape(-1, len(self._z)) @ fit.basis).reshape(links.shape)
        mean, variance = fit.moments(projected, self.kernel.diagonal(x))
        if without is not None:
            errors, variances = fit.leave_one_out()
            pull = (projected * (fit.basis * fit.precision)[without, None]).sum(2) * (without >= 0)[:, None]
            mean, variance = (
                mean - pull * errors[without, None],
                variance + pull**2 * variances[without, None],
            )
        return mean, self._widening * np.sqrt(variance)

    def believing(self, x: Array) -> "Mechanism":
        """As if rows at these inputs had come out as predicted (Ginsbourger's kriging believer)."""
        other, fit = copy.copy(self), self._fit
        means = np.broadcast_to(self.predict(list(x[:, :, None]))[0][:, 0], x.shape[1])
        other._x, other._z = np.hstack([self._x, x]), np.append(self._z, means)
        known = condition(other._matrix(), other._z, np.array([fit.noise]), np.zeros(1))
        other._fit = replace(known, shrink=fit.scale * known.shrink, scale=fit.scale)
        return other

    def _matrix(self) -> Array:
        rows = len(self._z)
        return np.broadcast_to(self.kernel(list(self._x), list(self._x)), (rows, rows))

    def _condition(self, noise: float | None) -> None:
        freedom, matrix = (len(self._z) - 1) * bool(self._z.any()), self._matrix()
        levels = _LEVELS if len(self._z) <= MANY else np.array([self.kernel.noise])
        log_prior = -0.5 * (np.log(levels / NOISE.median) / NOISE.width) ** 2
        self._fit = condition(matrix, self._z, levels, log_prior, freedom)
        # The noise is a share of the scale, which depends on that share in turn.
        for _ in range(0 if noise is None else 3):
            share = np.clip((noise or 0) / self._fit.scale, NOISE.least, _LEVELS[-1])
            self._fit = condition(matrix, self._z, np.array([share]), np.zeros(1), freedom)
        # An unknown scale makes predictions Student-t. This normal has the same 95% interval.
        self._widening = float(stdtrit(max(freedom, 1), 0.975) / ndtri(0.975))

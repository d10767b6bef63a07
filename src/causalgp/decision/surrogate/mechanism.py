"""One variable given its inputs: an exact GP on a warped scale."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri, stdtrit

from causalgp.decision.surrogate.conditioning import MANY, condition, condition_through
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
        start: Hyperparameters that suit nearly the same rows, from `logs` of their mechanism.
    """

    def __init__(
        self,
        kinds: tuple[int, ...],
        x: Array,
        y: Array,
        sign: int = 0,
        noise: float | None = None,
        start: Array | None = None,
    ) -> None:
        some = np.unique(np.linspace(0, len(y) - 1, min(len(y), _MOST_FITTED)).astype(int))
        # A known noise is the same at every level, and a warp would deny that.
        warps = warps_for(y, sign)[: 1 if noise else None]
        log_weights = np.array([np.log(warp.slope(y[some])).sum() for warp in warps])
        log_weights[1:] -= np.log(max(len(warps) - 1, 1))
        z = np.column_stack([warp(y[some]) for warp in warps])
        self.kernel, self.logs, chosen = fit_kernel(kinds, x[:, some], z, log_weights, start)
        self.warp, self._x, self._z, self._sign = warps[chosen], x, warps[chosen](y), sign
        freedom = (len(y) - 1) * bool(self._z.any())
        self._condition(_LEVELS if len(y) <= MANY else np.array([self.kernel.noise]), freedom)
        # A known noise is a share of the scale, which depends on that share in turn. The rest is detail.
        unexplained = self.kernel.detail + self.kernel.noise
        for _ in range(0 if noise is None else 3):
            share = np.clip(
                ((noise or 0) * self.warp.slope(0.0)) ** 2 / self._fit.scale, NOISE.least, _LEVELS[-1]
            )
            self.kernel = replace(self.kernel, detail=max(unexplained - share, 0), noise=share)
            self._condition(np.array([share]), freedom)
        # An unknown scale makes predictions Student-t. This normal has the same 95% interval.
        self._widening = float(stdtrit(max(freedom, 1), 0.975) / ndtri(0.975))
        # Fitted hyperparameters flatter the fit: a length scale an input, a shape and a noise. To first
        # order, variances are too small by this factor, as in Akaike's final prediction error.
        self.optimism = 1 + min(2 * (len(kinds) + 2) / len(y), 1) * (len(y) > 2)

    @property
    def noise(self) -> float:
        """The variance of a result about its mean."""
        return self._fit.noise * self._fit.scale

    def predict(self, x: Sequence[Array], without: Array | None = None) -> tuple[Array, Array]:
        """The mean and sd at inputs that broadcast to (settings, draws).

        `without` gives for each setting a row to leave out, or -1.
        """
        fit, links = self._fit, self._links(x, self._anchors, (1, 1))
        projected = (links.reshape(-1, links.shape[2]) @ fit.basis).reshape(*links.shape[:2], -1)
        mean, variance = fit.moments(projected, self.kernel.diagonal(x))
        if without is not None:
            pull = (projected * fit.influence[without, None]).sum(2) * (without >= 0)[:, None]
            mean = mean - pull * fit.errors[without, None]
            variance = variance + pull**2 * fit.variances[without, None]
        return mean, self._widening * np.sqrt(variance)

    def believing(self, x: Array) -> Mechanism:
        """As if rows at these inputs had come out as predicted: the kriging believer."""
        other, fit = copy.copy(self), self._fit
        means = np.broadcast_to(self.predict(list(x[:, :, None]))[0][:, 0], x.shape[1])
        other._x, other._z = np.hstack([self._x, x]), np.append(self._z, means)
        other._condition(np.array([fit.noise]), 0)
        other._fit = replace(
            other._fit, shrink=fit.scale * other._fit.precision, scale=fit.scale, mean_scale=fit.scale
        )
        return other

    def _links(self, x: Sequence[Array], rows: Array, least: tuple[int, ...]) -> Array:
        """A mechanism without inputs has one covariance for all, so the shape is spelt out."""
        links = self.kernel(x, list(rows))
        return np.broadcast_to(links, np.broadcast_shapes(links.shape, (*least, rows.shape[1])))

    def _condition(self, levels: Array, freedom: int) -> None:
        x, z = self._x, self._z
        if len(z) <= MANY:
            log_prior = -0.5 * (np.log(levels / NOISE.median) / NOISE.width) ** 2
            self._anchors, self._fit = (
                x,
                condition(self._links(list(x), x, z.shape), z, levels, log_prior, freedom),
            )
            return
        # Detail matters at the best results and the latest, and the others are thinned.
        third, order = MANY // 3, np.arange(len(z))
        rows = np.unique(
            np.r_[np.argsort(-self._sign * z)[:third], order[-third:], order[:: len(z) // third]]
        )
        self._anchors = x[:, rows]
        links = self._links(list(x), self._anchors, z.shape)
        self._fit = condition_through(links[rows], links, self.kernel.diagonal(list(x)), z, float(levels[0]))

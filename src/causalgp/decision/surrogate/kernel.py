"""The covariance of a mechanism that is learned from trials, and its most probable hyperparameters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack
lazy from scipy.optimize import minimize

from causalgp.decision.surrogate.hyperpriors import (
    DETAIL_ODDS,
    DETAIL_SCALE,
    KERNEL_PARTS,
    LENGTH_SCALE,
    LEVEL,
    MISMATCH,
    NAME_SCALE,
    NOISE,
)

Array = np.ndarray

LEVER, NAME, INTERMEDIATE = range(3)  # the kinds of input
_FOLLOWED = 3  # evaluations of the evidence, from a start that is near its maximum
_FAR = 40.0  # exponents beyond this give 0 for every purpose, and denormal numbers are slow


def squared_gaps(a: Array, b: Array, kind: int) -> Array:
    """Between each of `a` and each of `b`. NaN stands for no value, and lies beside the range's middle."""
    blank_a, blank_b = np.isnan(a), np.isnan(b)
    if blank_a.any() or blank_b.any():
        gaps = squared_gaps(np.where(blank_a, 0.5, a), np.where(blank_b, 0.5, b), kind)
        return gaps if kind == NAME else gaps + MISMATCH * (blank_a[..., None] != blank_b)
    gaps = a[..., None] - b
    return MISMATCH * (gaps != 0) if kind == NAME else np.square(gaps, out=gaps)


def _centred(column: Array) -> Array:
    return np.where(np.isnan(column), 0, 2 * column - 1)


def _shapes(squared: Array) -> tuple[Array, Array, Array, Array]:
    """The squared exponential and Matérn 5/2 at distances r, then √5 r and its exponential decay."""
    squared = np.minimum(squared, 2 * _FAR)
    root = np.sqrt(5 * squared)
    decay, matern = np.exp(-root), 5 / 3 * squared
    matern += root
    matern += 1
    matern *= decay
    squared *= -0.5
    return np.exp(squared, out=squared), matern, root, decay


def _detail(squared: Array) -> Array:
    return np.exp(np.maximum(np.sqrt(squared) / -DETAIL_SCALE, -_FAR))


@dataclass(frozen=True, eq=False)
class Kernel:
    """`rates` are inverse squared length scales, and `parts` the variances of `KERNEL_PARTS`."""

    kinds: tuple[int, ...]
    rates: Array
    parts: Array
    detail: float
    noise: float

    def __call__(self, a: Sequence[Array], b: Sequence[Array]) -> Array:
        """Each input is a column. Those of `a` broadcast, and the rows of `b` make the last axis."""
        smooth, rough, additive, product, linear = self.parts
        levers = [j for j, kind in enumerate(self.kinds) if kind != INTERMEDIATE]
        plain = squared = main = line = np.zeros(1)
        for j in levers:
            gaps = squared_gaps(a[j], b[j], self.kinds[j])
            plain, gaps = plain + gaps, self.rates[j] * gaps
            squared, main = squared + gaps, main + np.exp(-0.5 * np.minimum(gaps, _FAR))
        for j in range(len(self.kinds)):
            if j not in levers:
                gaps = squared_gaps(a[j], b[j], INTERMEDIATE)
                plain, squared = plain + gaps, squared + self.rates[j] * gaps
                line = line + _centred(a[j])[..., None] * _centred(b[j])
        bell, matern, _, _ = _shapes(squared)
        rest = LEVEL + additive / max(len(levers), 1) * main
        return (
            bell * (smooth + product * line)
            + rough * matern
            + linear * line
            + self.detail * _detail(plain)
            + rest
        )

    def diagonal(self, a: Sequence[Array]) -> Array:
        smooth, rough, additive, product, linear = self.parts
        line = sum(_centred(column) ** 2 for column, kind in zip(a, self.kinds) if kind == INTERMEDIATE)
        levers = any(kind != INTERMEDIATE for kind in self.kinds)
        return np.asarray(
            LEVEL + self.detail + smooth + rough + additive * levers + (product + linear) * line
        )


class Evidence:
    """The posterior of the log hyperparameters: a rate an input, the parts, the detail's odds, the noise.

    Args:
        x: (inputs, rows).
        z: (rows, warps): the results under each warp.
        log_weights: Each warp's log prior plus its log Jacobian.
    """

    def __init__(self, kinds: tuple[int, ...], x: Array, z: Array, log_weights: Array) -> None:
        self._kinds, self._z, self._log_weights, rows = kinds, z, log_weights, len(z)
        # The matrices are symmetric, so only their lower triangles are held, as LAPACK orders them.
        column, row = np.triu_indices(rows)
        self._lower, self._own = column * rows + row, np.flatnonzero(row == column)
        gaps = [squared_gaps(c, c, kind).take(self._lower) for c, kind in zip(x, kinds)]
        self._gaps = np.reshape(gaps, (-1, len(row)))
        self._levers = np.array(kinds, int) != INTERMEDIATE
        self._lever_gaps = self._gaps[self._levers]
        middles = _centred(x[~self._levers])
        self._line = (middles.T @ middles).take(self._lower)
        self._detail = _detail(self._gaps.sum(0))
        scales = [NAME_SCALE if kind == NAME else LENGTH_SCALE for kind in kinds]
        parts = [*KERNEL_PARTS.values(), DETAIL_ODDS, NOISE]
        self.centre = np.log([1 / (s.median**2 * len(kinds)) for s in scales] + [p.median for p in parts])
        self._width = np.array([2 * scale.width for scale in scales] + [part.width for part in parts])

    def kernel(self, logs: Array) -> Kernel:
        values, inputs = np.exp(logs), len(self._kinds)
        odds, noise = values[-2], values[-1] / (1 + values[-2])
        return Kernel(self._kinds, values[:inputs], values[inputs:-2], odds * noise, noise + NOISE.least)

    def of_warps(self, logs: Array) -> Array:
        """Each warp's log posterior, up to a constant."""
        return self._evaluate(logs, None)[0]

    def loss(self, logs: Array, warps: slice) -> tuple[float, Array]:
        """The negative log posterior, summed over some of the warps, and its gradient."""
        each, slope = self._evaluate(logs, warps)
        return -float(np.logaddexp.reduce(each[warps])), slope

    def maximum(self, start: Array, warps: slice, most: int = 40) -> Array:
        low, high = self.centre - 7 * self._width, self.centre + 4 * self._width
        low[-1], high[len(self._kinds) : -2] = np.log(NOISE.least), np.log(30)
        # The noise has far to go, and little curvature on the way.
        unit = np.append(np.ones(len(start) - 1), 3)

        def scaled(point: Array) -> tuple[float, Array]:
            value, slope = self.loss(point * unit, warps)
            return value, slope * unit

        bounds, options = (
            np.column_stack([low, high]) / unit[:, None],
            {"maxfun": most, "gtol": 0.1, "ftol": 1e-4},
        )
        return (
            minimize(scaled, start / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
            * unit
        )

    def _evaluate(self, logs: Array, warps: slice | None) -> tuple[Array, Array]:
        kernel, rows = self.kernel(logs), len(self._z)
        smooth, rough, additive, product, _ = kernel.parts
        bell, matern, root, decay = _shapes(kernel.rates @ self._gaps)
        mains = np.exp(np.maximum(-0.5 * kernel.rates[self._levers, None] * self._lever_gaps, -_FAR))
        mains /= max(len(mains), 1)
        terms = np.array([bell, matern, mains.sum(0), bell * self._line, self._line])
        entries, matrix = LEVEL + kernel.parts @ terms + kernel.detail * self._detail, np.zeros(rows * rows)
        entries[self._own] += kernel.noise
        matrix[self._lower] = entries
        factor, failed = lapack.dpotrf(matrix.reshape(rows, rows).T, lower=True, overwrite_a=True)
        if failed:
            return np.full(len(self._log_weights), -1e10), np.zeros(len(logs))
        whiten = lapack.dtrtri(factor, lower=True)[0]
        white = whiten @ self._z
        squares, pull = np.einsum("ij,ij->j", white, white) + 1e-12, (logs - self.centre) / self._width
        # The level takes one degree of freedom, and the scale is integrated out.
        each = self._log_weights - (rows - 1) / 2 * np.log(squares) - np.log(factor.diagonal()).sum()
        each -= pull @ pull / 2
        if warps is None:
            return each, np.empty(0)
        shares = np.exp(each[warps] - np.logaddexp.reduce(each[warps]))
        alpha = whiten.T @ (white[:, warps] * np.sqrt(shares * (rows - 1) / squares[warps]))
        inverse = lapack.dlauum(whiten, lower=True, overwrite_c=True)[0]
        excess = blas.dsyrk(-1.0, alpha, 1.0, inverse, lower=True, overwrite_c=True).T.take(self._lower)
        excess[self._own] /= 2
        matern_slope = -5 / 6 * (1 + root) * decay
        along = self._gaps @ (excess * (rough * matern_slope - (smooth * bell + product * terms[3]) / 2))
        along[self._levers] -= additive / 2 * ((mains * self._lever_gaps) @ excess)
        detail, noise, odds = self._detail @ excess, excess[self._own].sum(), np.exp(logs[-2])
        last = [(detail - noise) * np.exp(logs[-1]) / (1 + odds) ** 2, (odds * detail + noise) / (1 + odds)]
        slope = np.concatenate([along, terms @ excess, last])
        return each, slope * np.exp(logs) + pull / self._width


def fit_kernel(
    kinds: tuple[int, ...], x: Array, z: Array, log_weights: Array, start: Array | None = None
) -> tuple[Kernel, Array, int]:
    """The most probable kernel, its log hyperparameters and the warp. The arguments are those of `Evidence`.

    A `start` is known to lie near the maximum, which is then only followed for a few steps.
    """
    evidence = Evidence(kinds, x, z, log_weights)
    if len(z) < 3 or not z.any():
        return evidence.kernel(evidence.centre), evidence.centre, 0
    if start is not None:
        logs = evidence.maximum(start, slice(None), _FOLLOWED)
        return evidence.kernel(logs), logs, int(evidence.of_warps(logs).argmax())
    # The posterior has modes for noise and for ripples, with and without a warp.
    starts = [
        evidence.centre + np.r_[np.full(len(kinds), rate), np.zeros(len(KERNEL_PARTS) + 1), noise]
        for rate, noise in ((0, 0), (2, -2), (0, 3.5), (-1, -6))
    ]
    scores = np.array([evidence.of_warps(start) for start in starts])
    found = [evidence.maximum(starts[scores[:, 0].argmax()], slice(1))]
    final = [evidence.of_warps(found[0])]
    if scores.max(0).argmax() or final[0].argmax():
        best = [*starts, *found][np.vstack([scores, final])[:, 1:].max(1).argmax()]
        found.append(evidence.maximum(best, slice(1, None)))
        final.append(evidence.of_warps(found[1]))
    fit, warp = divmod(int(np.argmax(final)), len(log_weights))
    return evidence.kernel(found[fit]), found[fit], warp

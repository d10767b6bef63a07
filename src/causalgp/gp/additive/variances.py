"""The most probable variances of the parts of a Gaussian model, under log-normal priors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from causalgp.gp.additive.weights import Design, Weights, exceeds, on_both_sides

Array = np.ndarray

FEW = 60  # values under which the posterior may have several modes
_LONGEST_STEP = 3.0  # in a log variance
_FLATTEST = 0.02  # curvature that a step assumes at least
_TOLERANCE = 2e-4  # log evidence left to gain, for each variance


@dataclass(frozen=True)
class Part:
    """The prior of one variance: its median, the sd of its logarithm, and its least value.

    The logarithms of a `family` of parts also move together, each by its `kinship` times one standard normal.
    """

    median: float
    width: float
    least: float = 1e-8
    kinship: float = 0.0
    family: str = ""


def square_root(kernel: Array, least: float) -> Array:
    """F with F F' = kernel, without the directions whose variance is under `least`."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > least
    return vectors[:, kept] * np.sqrt(values[kept])


def fit_variances(factors: list[Array], y: Array, parts: list[Part]) -> Array:
    """Fit y ~ N(0, sum_k v_k F_k F_k' + v_noise I), as `most_probable` does."""
    design = Design([np.hstack(factors)], y, len(y))
    return most_probable(design, [factor.shape[1] for factor in factors], parts)[0]


def most_probable(
    design: Design, widths: Sequence[int], parts: Sequence[Part], start: Array | None = None
) -> tuple[Array, float, Weights]:
    """The variances of groups of `widths` features and, last, of the noise; the log evidence less the priors'
    penalty; and the weights' posterior there.

    `start` has variances for the first groups and the noise, from a fit with fewer groups.
    """
    objective = _Objective(design, widths, parts)
    centre, width = objective.centre, np.array([part.width for part in parts])
    # A curve costs time by its size, and many of them can't all be large. Together they start no larger
    # than the whole.
    kin = np.array([part.kinship > 0 for part in parts])
    logs = centre - kin * np.log(max(np.exp(centre[kin]).sum(), 1))
    if start is not None:
        logs[: len(start) - 1], logs[-1] = np.log(start[:-1]), np.log(start[-1])
    value, logs, weights = objective.minimum(logs)
    if design.count < FEW and start is None and logs[-1] > centre[-1] - 0.5 * width[-1]:
        # With few values, noise may be hiding a part that started too small to feel any pull.
        quiet = np.append(centre[:-1] + 1.5 * width[:-1], centre[-1] - width[-1])
        value, logs, weights = min(
            (value, logs, weights), objective.minimum(quiet), key=lambda found: found[0]
        )
    return np.exp(logs), -value, weights


def _descent(gradient: Array, hessian: Array) -> Array:
    """Newton's step, with negative curvature reflected."""
    if exceeds(hessian, _FLATTEST):
        return -lapack.dposv(hessian, gradient)[1]
    curvatures, axes = np.linalg.eigh(hessian)
    return -axes @ (gradient @ axes / np.maximum(np.abs(curvatures), _FLATTEST))


class _Objective:
    """Minus the log posterior of the log variances, with its gradient, its Hessian and the weights."""

    def __init__(self, design: Design, widths: Sequence[int], parts: Sequence[Part]) -> None:
        self._design, self._owner = design, np.repeat(np.arange(len(widths)), widths)
        # For each block, its groups, and which of its features belongs to which.
        ends = np.searchsorted(np.cumsum(widths), [span.stop for span in design.spans], "right").tolist()
        self._groups = list(map(slice, [0, *ends], ends))
        self._members = [
            1.0 * (self._owner[span, None] == np.arange(own.start, own.stop))
            for span, own in zip(design.spans, self._groups)
        ]
        self.centre, width, self._least, kinship = np.array(
            [(np.log(part.median), part.width, np.log(part.least), part.kinship) for part in parts]
        ).T
        families = np.unique([part.family for part in parts], return_inverse=True)[1]
        related = families == families[:, None]
        self._penalty = np.linalg.inv(np.diag(width**2) + related * np.outer(kinship, kinship))
        self._most = np.maximum(self.centre + 6 * np.hypot(width, kinship), self._least)

    def minimum(self, logs: Array) -> tuple[float, Array, Weights]:
        """Newton's method, with steps shortened until they gain."""
        logs = logs.clip(self._least, self._most)
        value, gradient, hessian, weights = self(logs)
        for _ in range(50):
            free = ~((logs <= self._least) & (gradient > 0) | (logs >= self._most) & (gradient < 0))
            step = np.zeros(len(logs))
            step[free] = _descent(gradient[free], hessian[np.ix_(free, free)])
            step *= min(1, _LONGEST_STEP / np.abs(step).max(initial=1e-9))
            for share in 0.4 ** np.arange(6):
                if -share * step @ gradient < 2 * _TOLERANCE * max(len(logs), 15):
                    return value, logs, weights
                moved = (logs + share * step).clip(self._least, self._most)
                if (there := self(moved))[0] < value:
                    logs, (value, gradient, hessian, weights) = moved, there
                    break
            else:
                break
        return value, logs, weights

    def __call__(self, logs: Array) -> tuple[float, Array, Array, Weights]:
        design, noise, groups = self._design, np.exp(logs[-1]), len(logs) - 1
        scale = np.exp((logs[:-1] - logs[-1]) / 2)[self._owner]
        found = Weights(design, scale)
        misfit = (found.residuals @ found.residuals + found.mean @ found.mean) / noise
        learned = found.learned()
        # How each block's axes divide among its groups, and each group's weights along them.
        portions, shares = [], []
        (degrees, sizes), within = np.zeros((2, groups)), np.zeros((groups, groups))
        between = learned**2
        for block, span, axes, at, own, members in zip(
            design.blocks, design.spans, found.axes, found.spans, self._groups, self._members
        ):
            weights, score = axes @ found.mean[at], scale[span] * (found.residuals @ block)
            # The axes turn as the variances change, towards what the residuals have across them.
            sizes[own] = (weights * (weights + 2 * (score - axes @ (score @ axes)))) @ members / noise
            portions.append(members.T @ axes**2)
            shares.append((members.T * weights) @ axes)
            inner, between[at, at] = axes @ learned[at, at] @ axes.T, 0
            degrees[own], within[own, own] = inner.diagonal() @ members, members.T @ inner**2 @ members
        gradient = np.append(degrees - sizes, design.count - misfit)
        # Between blocks, where it is small, the trace is taken as if each group had axes of its own.
        traces = within + on_both_sides(portions, between)
        among = np.diag(gradient[:-1]) - traces + 2 / noise * on_both_sides(shares, learned)
        hessian = np.block([[among, sizes[:, None]], [sizes, misfit]])
        pull = self._penalty @ (logs - self.centre)
        value = design.count * logs[-1] + found.log_det + misfit + pull @ (logs - self.centre)
        # So far the derivatives are along each group's log ratio to the noise, and the log noise.
        for derivative in (gradient, hessian, hessian.T):
            derivative[-1] -= derivative[:-1].sum(0)
        return value / 2, gradient / 2 + pull, hessian / 2 + self._penalty, found

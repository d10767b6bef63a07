"""The most probable variances of the parts of a Gaussian model, under log-normal priors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from causalgp.gp import linalg

Array = np.ndarray

_FEW = 60
_UNREACHED = 1e-3  # a direction's sum of squares over the rows
_LONGEST_STEP = 3.0  # in a log variance
_TOLERANCE = 0.003  # log evidence left to gain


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


@dataclass(frozen=True)
class Sums:
    """All that a Gaussian linear model needs of features F and values y: F'F, F'y, y'y and their number."""

    gram: Array
    cross: Array
    squares: float
    count: float


def fit_variances(factors: list[Array], y: Array, parts: list[Part]) -> tuple[Array, float]:
    """Fit y ~ N(0, sum_k v_k F_k F_k' + v_noise I), as `most_probable` does from the sums."""
    features = np.hstack(factors)
    sums = Sums(features.T @ features, features.T @ y, float(y @ y), len(y))
    return most_probable(sums, [factor.shape[1] for factor in factors], parts)


def most_probable(
    sums: Sums, widths: Sequence[int], parts: Sequence[Part], start: Array | None = None
) -> tuple[Array, float]:
    """The variances of groups of `widths` features and, last, of the noise; and the log evidence less the
    priors' penalty. `start` has variances for the first groups and the noise, from a fit with fewer groups.
    """
    objective = _Objective(*_seen_by_rows(sums, widths), parts)
    centre, width = objective.centre, np.array([part.width for part in parts])
    logs = centre.copy()
    if start is not None:
        logs[: len(start) - 1], logs[-1] = np.log(start[:-1]), np.log(start[-1])
    value, logs = objective.minimum(logs)
    if sums.count < _FEW and start is None and logs[-1] > centre[-1] - 0.5 * width[-1]:
        # With few values, noise may be hiding a part that started too small to feel any pull.
        quiet = np.append(centre[:-1] + 1.5 * width[:-1], centre[-1] - width[-1])
        value, logs = min((value, logs), objective.minimum(quiet), key=lambda found: found[0])
    return np.exp(logs), -value


def _seen_by_rows(sums: Sums, widths: Sequence[int]) -> tuple[Sums, list[int]]:
    """The sums without each group's directions that no row reaches, which add nothing to the evidence."""
    ends, rotations = np.cumsum(widths), []
    for start, end in zip(ends - widths, ends):
        values, vectors = np.linalg.eigh(sums.gram[start:end, start:end])
        rotations.append(vectors[:, values >= min(_UNREACHED, np.max(values, initial=0) * _UNREACHED)])

    def rotated(matrix: Array) -> Array:
        return np.concatenate([r.T @ part for r, part in zip(rotations, np.split(matrix, ends[:-1]))])

    smaller = replace(sums, gram=rotated(rotated(sums.gram).T), cross=rotated(sums.cross))
    return smaller, [rotation.shape[1] for rotation in rotations]


class _Objective:
    """Minus the log posterior of the log variances, with its exact gradient and Hessian."""

    def __init__(self, sums: Sums, widths: Sequence[int], parts: Sequence[Part]) -> None:
        self._sums, self._owner = sums, np.repeat(np.arange(len(widths)), widths)
        self._members = np.eye(len(widths))[self._owner]
        self.centre, width, self._least, kinship = np.array(
            [(np.log(part.median), part.width, np.log(part.least), part.kinship) for part in parts]
        ).T
        related = np.array([[a.family == b.family for a in parts] for b in parts])
        self._penalty = np.linalg.inv(np.diag(width**2) + related * np.outer(kinship, kinship))
        self._most = np.maximum(self.centre + 6 * np.hypot(width, kinship), self._least)
        # The evidence is simplest in each group's log ratio to the noise, and the log noise.
        self._ratios = np.eye(len(parts))
        self._ratios[:-1, -1] = -1

    def minimum(self, logs: Array) -> tuple[float, Array]:
        """Newton's method, with negative curvature reflected and steps halved until they gain."""
        logs = logs.clip(self._least, self._most)
        value, gradient, hessian = self(logs)
        for _ in range(50):
            free = ~((logs <= self._least) & (gradient > 0) | (logs >= self._most) & (gradient < 0))
            curvatures, axes = np.linalg.eigh(hessian[np.ix_(free, free)])
            along = (gradient[free] @ axes) / np.maximum(np.abs(curvatures), 0.02)
            step = np.zeros(len(logs))
            step[free] = -axes @ along
            if -step @ gradient < 2 * _TOLERANCE:
                break
            step *= min(1, _LONGEST_STEP / np.abs(step).max())
            for share in 0.4 ** np.arange(6):
                moved = (logs + share * step).clip(self._least, self._most)
                if (there := self(moved))[0] < value:
                    logs, (value, gradient, hessian) = moved, there
                    break
            else:
                break
        return value, logs

    def __call__(self, logs: Array) -> tuple[float, Array, Array]:
        sums, members, noise = self._sums, self._members, np.exp(logs[-1])
        scale = np.exp((logs[:-1] - logs[-1]) / 2)[self._owner]
        root = linalg.factorise(linalg.precision(sums.gram, scale))
        factor, log_det = linalg.cov_factor(root, np.ones(len(scale))), 2 * np.log(root.diagonal()).sum()
        covariance = factor @ factor.T
        weights = covariance @ (scale * sums.cross)
        misfit = max(sums.squares - weights @ (scale * sums.cross), 0.0) / noise
        learned = -covariance
        learned[np.diag_indices(len(scale))] += 1
        shares = members * weights[:, None] / np.sqrt(noise)
        sizes = (shares**2).sum(0)
        gradient = np.append(np.diag(learned) @ members - sizes, sums.count - misfit)
        among = np.diag(gradient[:-1]) - members.T @ learned**2 @ members + 2 * shares.T @ learned @ shares
        hessian = np.block([[among, sizes[:, None]], [sizes, misfit]])
        pull = self._penalty @ (logs - self.centre)
        value = sums.count * logs[-1] + log_det + misfit + pull @ (logs - self.centre)
        ratios = self._ratios
        return value / 2, gradient @ ratios / 2 + pull, ratios.T @ hessian @ ratios / 2 + self._penalty

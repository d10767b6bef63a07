"""Linear constraints on the levers: testing them, meeting them, and finding their corners."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import block_diag
lazy from scipy.optimize import Bounds, LinearConstraint, milp

from causalgp.decision.levers import Constraint, Lever
from causalgp.errors import InputError, unknown_name

Array = np.ndarray


class Polytope:
    """Settings are rows from `low` to `high`. A `mask` marks the levers that are set."""

    def __init__(
        self, levers: Mapping[str, Lever], constraints: Sequence[Constraint], low: Array, high: Array
    ) -> None:
        for name in (name for constraint in constraints for name in constraint.weights):
            if name not in levers:
                raise unknown_name(name, levers, "the levers of a constraint")
            if levers[name].categorical:
                raise InputError(
                    f"A constraint adds up numbers, but {name!r} has named choices. Leave it out."
                )
        self._levers, self._constraints = levers, constraints
        self._low, self._high, self._span = low, high, high - low
        self._weights = np.array([[c.weights.get(name, 0) for name in levers] for c in constraints], float)
        self._weights = self._weights.reshape(len(constraints), len(levers))
        self._least = np.array([-np.inf if c.low is None else c.low for c in constraints])
        self._most = np.array([np.inf if c.high is None else c.high for c in constraints])
        self._size = np.abs(self._weights) @ np.maximum(np.abs(low), np.abs(high))
        self.tied = self._weights.any(0)
        self.corners = self._find_corners()

    def _excess(self, rows: Array, mask: Array, margin: Array | float = 0.0) -> Array:
        totals = rows @ self._weights.T
        return (totals - np.clip(totals, self._least + margin, self._most - margin)) * self._weights[
            :, mask
        ].any(1)

    def feasible(self, rows: Array, mask: Array) -> Array:
        return (np.abs(self._excess(rows, mask)) <= 1e-12 * self._size).all(1)

    def project(self, rows: Array, free: Array, mask: Array) -> Array:
        """Move the free levers until every rule holds, aiming just inside so that rounding can't break it."""
        margin = np.minimum(1e-10 * self._size, (self._most - self._least) / 2)
        for _ in range(25 if free.any() else 0):
            if not self._excess(rows, mask).any():
                break
            for k, weights in enumerate(self._weights):
                excess = self._excess(rows, mask, margin)[:, k, None]
                room = np.where(excess * weights > 0, rows > self._low, rows < self._high)
                way = weights * self._span**2 * free * room
                move = excess * way / np.maximum(way @ weights, 1e-300)[:, None]
                rows = np.clip(rows - move, self._low, self._high)
        return rows

    def _find_corners(self) -> Array:
        """Legal settings at the extremes of the constraints, or an error if there are none."""
        if not self._constraints:
            return np.empty((0, len(self._levers)))
        # Each lever is low + block @ z, for z a share of the range, a count of steps, or one flag a choice.
        blocks, upper, whole, flags = [], [], [], []
        for lever, low, span in zip(self._levers.values(), self._low, self._span):
            if lever.choices is not None and not lever.categorical:
                block, top = np.array(lever.choices, float) - low, 1
            else:
                block, top = (
                    np.array([lever.spacing or span]),
                    round(span / lever.spacing) if lever.spacing else 1,
                )
            blocks.append(block)
            flags.append(np.full(len(block), lever.choices is not None))
            upper += [top] * len(block)
            whole += [bool(lever.spacing) or lever.choices is not None] * len(block)
        build, base = block_diag(*blocks), self._weights @ self._low
        size = np.where(self._size > 0, self._size, 1)
        rules = [
            LinearConstraint(
                self._weights @ build / size[:, None], (self._least - base) / size, (self._most - base) / size
            ),
            LinearConstraint(block_diag(*flags).astype(float), 0, 1),
        ]
        corners = []
        ends = build[self.tied] / np.maximum(self._span[self.tied, None], 1e-300)
        for aim in np.vstack([ends, -ends]) + 1e-2 * np.random.default_rng(0).standard_normal(
            (2 * len(ends), len(upper))
        ) / np.maximum(upper, 1):
            found = milp(aim, constraints=rules, integrality=whole, bounds=Bounds(0, upper))
            if found.x is None:
                rule = " and ".join(map(str, self._constraints))
                raise InputError(
                    f"No legal setting of the levers meets {rule}. Relax it or widen the levers."
                )
            corners.append(self._low + build @ found.x)
        return np.unique(corners, axis=0)

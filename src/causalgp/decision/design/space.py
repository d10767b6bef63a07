"""Legal settings of the levers: drawing them, varying them and pricing them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp

from causalgp.decision.levers import Constraint, Lever, Value, non_negative
from causalgp.decision.prior import Do
from causalgp.errors import InputError, unknown_name

Array = np.ndarray
Setting = dict[str, Value]


class Space:
    """Inside, settings are rows with a column for each lever; a named choice is its place in the list."""

    def __init__(
        self, levers: Mapping[str, Lever], constraints: Sequence[Constraint], run_cost: float
    ) -> None:
        self.levers, self._constraints = levers, constraints
        self._run_cost = non_negative(run_cost, "run_cost")
        for name in (name for constraint in constraints for name in constraint.weights):
            if name not in levers:
                raise unknown_name(name, levers, "the levers of a constraint")
            if levers[name].categorical:
                raise InputError(
                    f"A constraint adds up numbers, but {name!r} has named choices. Leave it out."
                )
        self._low, self._high = np.transpose(
            [
                (0, len(lever.landmarks) - 1) if lever.categorical else lever.bounds
                for lever in levers.values()
            ]
        ).astype(float)
        self._span = self._high - self._low
        self._weights = np.array([[c.weights.get(name, 0) for name in levers] for c in constraints], float)
        self._weights = self._weights.reshape(len(constraints), len(levers))
        self._least = np.array([-np.inf if c.low is None else c.low for c in constraints])
        self._most = np.array([np.inf if c.high is None else c.high for c in constraints])
        self._tied = self._weights.any(0)
        self._size = np.abs(self._weights) @ np.maximum(np.abs(self._low), np.abs(self._high))
        self._corners = self._find_corners()
        prices = [min(map(lever.cost_at, lever.landmarks)) for lever in levers.values()]
        dearest = max(max(map(lever.cost_at, lever.landmarks)) for lever in levers.values())
        self._idle_cost = self._run_cost or min(prices)
        # Even a free run takes a turn, and a gain per cost needs a cost.
        self.least_cost = 0.1 * (self._run_cost or min(filter(None, prices), default=dearest)) or 1.0

    def cost(self, do: Do) -> float:
        """A run that sets nothing costs `run_cost` or, without one, as much as the cheapest lever."""
        costs = [self.levers[name].cost_at(value) for name, value in do.items() if name in self.levers]
        return float(self._run_cost + sum(costs) if costs else self._idle_cost)

    def allows(self, do: Do) -> bool:
        if not all(name in self.levers and self.levers[name].allows(value) for name, value in do.items()):
            return False
        return bool(self._feasible(self._row(do)[None], self._mask(frozenset(do)))[0])

    def sample(self, names: frozenset[str], size: int, rng: np.random.Generator) -> list[Setting]:
        """A Latin hypercube with extra weight on bounds and corners, where optima often lie."""
        strata = np.tile(np.arange(size), (len(self.levers), 1))
        unit = ((rng.permuted(strata, axis=1) if len(names) > 1 else strata).T + 0.5) / size
        margin = 0.04 * min(len(names), 4)
        rows = self._low + self._span * ((1 + 2 * margin) * unit - margin)
        if len(names) > 1:
            rows[-size // 5 :] = np.where(unit[-size // 5 :] < 0.5, self._low, self._high)
        if self._constraints:
            inside = rng.dirichlet(np.full(len(self._corners), 0.3), size) @ self._corners
            inside[: len(self._corners)] = self._corners[:size]
            rows = np.vstack([rows[: size // 2], np.where(self._tied, inside, rows)])
        return self._settings(rows, names)

    def near(
        self, do: Do, names: frozenset[str], size: int, radius: float, rng: np.random.Generator
    ) -> list[Setting]:
        """Variations of a setting in a few levers at a time. Levers that it lacks take any value."""
        shape = (size, len(self.levers))
        anywhere = rng.uniform(self._low - 0.2 * self._span, self._high + 0.2 * self._span, shape)
        stride = np.maximum(radius * self._span, [0.6 * lever.spacing for lever in self.levers.values()])
        moved = self._row(do) + stride * rng.standard_normal(shape)
        listed = np.array([lever.choices is not None for lever in self.levers.values()])
        moved = np.where(rng.random(shape) < np.where(listed, 0.7, 0.15), anywhere, moved)
        rows = np.where(rng.random(shape) < 1.5 / max(len(names), 1), moved, self._row(do))
        rows[0] = self._row(do)
        return self._settings(np.where(self._mask(frozenset(do)), rows, anywhere), names)

    def distance(self, do: Do, others: Sequence[Do]) -> Array:
        """From a setting to each other that sets its levers too, in shares of their ranges."""
        squares = np.array(
            [0.0 if do.keys() <= other.keys() and (do or not other) else np.inf for other in others]
        )
        rows = np.flatnonzero(squares == 0).tolist()
        for name in filter(do.__contains__, self.levers):
            places = self.levers[name].places([do[name], *(others[row][name] for row in rows)])
            squares[rows] += np.minimum((places[1:] - places[0]) ** 2, 1)
        return np.sqrt(squares)

    def _mask(self, names: frozenset[str]) -> Array:
        return np.array([name in names for name in self.levers])

    def _row(self, do: Do) -> Array:
        row = self._low.copy()
        for j, (name, lever) in enumerate(self.levers.items()):
            if name in do:
                row[j] = lever.landmarks.index(do[name]) if lever.categorical else do[name]
        return row

    def _settings(self, rows: Array, names: frozenset[str]) -> list[Setting]:
        """The nearest legal settings. Stepped levers are rounded in turn, and the rest make up for it."""
        mask, levers = self._mask(names), list(self.levers.values())
        rows, free = np.clip(rows, self._low, self._high), self._tied & mask
        rows = self._project(rows, free, mask)
        for j in np.flatnonzero(mask).tolist():
            if not free[j] or levers[j].spacing or levers[j].choices is not None:
                rows[:, j] = self._round(rows[:, j], j, levers[j])
                if free[j]:
                    free[j] = False
                    rows = self._project(rows, free, mask)
        rows = rows[self._feasible(rows, mask)]
        columns = {
            name: self._values(rows[:, j], lever)
            for j, (name, lever) in enumerate(self.levers.items())
            if mask[j]
        }
        return [dict(zip(columns, values)) for values in zip(*columns.values())] if columns else [{}]

    def _round(self, values: Array, j: int, lever: Lever) -> Array:
        if lever.categorical:
            return np.round(values)
        if lever.choices is not None:
            choices = np.array(lever.choices, float)
            return choices[np.abs(values[:, None] - choices).argmin(1)]
        low, high = self._low[j], self._high[j]
        if lever.spacing:
            tidy = [
                float(f"{v:.13g}") for v in low + np.round((values - low) / lever.spacing) * lever.spacing
            ]
            return np.clip(np.round(tidy, 12 - math.floor(math.log10(lever.spacing))), low, high) + 0.0
        # Nobody can set a dial to sixteen digits.
        digits = -math.floor(math.log10((high - low or 1) / 300))
        on_bound = (values == low) | (values == high)
        return np.where(on_bound, values, np.clip(np.round(values, digits), low, high)) + 0.0

    @staticmethod
    def _values(column: Array, lever: Lever) -> list[Value]:
        if lever.choices is not None:
            own = dict(enumerate(lever.choices)) if lever.categorical else {c: c for c in lever.choices}
            return [own[value] for value in column.tolist()]
        return column.astype(int).tolist() if lever.integer else column.tolist()

    def _excess(self, rows: Array, mask: Array, margin: Array | float = 0.0) -> Array:
        totals = rows @ self._weights.T
        return (totals - np.clip(totals, self._least + margin, self._most - margin)) * self._weights[
            :, mask
        ].any(1)

    def _feasible(self, rows: Array, mask: Array) -> Array:
        return (np.abs(self._excess(rows, mask)) <= 1e-12 * self._size).all(1)

    def _project(self, rows: Array, free: Array, mask: Array) -> Array:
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
            return np.empty((0, len(self.levers)))
        # Each lever is low + block @ z, for z a share of the range, a count of steps, or one flag a choice.
        blocks, upper, whole, flags = [], [], [], []
        for lever, low, span in zip(self.levers.values(), self._low, self._span):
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
        for aim in np.random.default_rng(0).standard_normal((2 * self._tied.sum() + 2, len(upper))):
            found = milp(aim, constraints=rules, integrality=whole, bounds=Bounds(0, upper))
            if found.x is None:
                rule = " and ".join(map(str, self._constraints))
                raise InputError(
                    f"No legal setting of the levers meets {rule}. Relax it or widen the levers."
                )
            corners.append(self._low + build @ found.x)
        return np.unique(corners, axis=0)

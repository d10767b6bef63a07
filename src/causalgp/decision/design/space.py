"""Legal settings of the levers: drawing them, varying them and pricing them."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from causalgp.decision.design.forbidden import Forbidden
from causalgp.decision.design.polytope import Polytope
from causalgp.decision.levers import Constraint, Lever, Value, non_negative
from causalgp.decision.prior import Do

Array = np.ndarray
Setting = dict[str, Value]
Names = frozenset[str]

_RARE = 20_000  # settings that are drawn before it is said that none is legal
_DIAL = 1000  # nobody can set a dial to sixteen digits, so a range has at least this many stops


class Space:
    """Inside, settings are rows with a column for each lever; a named choice is its place in the list.

    Moves are made in shares of each range, in which a log lever's decades and all choices are equally wide.
    """

    def __init__(
        self,
        levers: Mapping[str, Lever],
        constraints: Sequence[Constraint] = (),
        run_cost: float = 0.0,
        forbidden: Sequence[Forbidden] = (),
        candidates: pd.DataFrame | None = None,
    ) -> None:
        self.levers, self._forbidden = levers, forbidden
        self._run_cost = non_negative(run_cost, "run_cost")
        self._choices = {
            j: np.arange(len(lever.choices)) if lever.categorical else np.sort(lever.choices)
            for j, lever in enumerate(levers.values())
            if lever.choices is not None
        }
        ends = [
            self._choices[j][[0, -1]] if j in self._choices else lever.bounds
            for j, lever in enumerate(levers.values())
        ]
        self._low, self._high = np.array(ends, float).T
        self._polytope = Polytope(levers, constraints, self._low, self._high)
        self._held: Do = {}
        self._listed = self._mask(frozenset(() if candidates is None else candidates.columns))
        self._table = self._rows([] if candidates is None else candidates.to_dict("records"))
        # A lever that is left alone could take any value, so those of one rule are set together.
        self.ties = [frozenset(constraint.weights) for constraint in constraints]
        self.ties += [rule.names.intersection(levers) for rule in forbidden]
        self.required = frozenset(
            n for (n, lever), listed in zip(levers.items(), self._listed) if listed or lever.shared
        )
        prices = [min(map(lever.cost_at, lever.landmarks)) for lever in levers.values()]
        dearest = max(max(map(lever.cost_at, lever.landmarks)) for lever in levers.values())
        self._idle_cost = self._run_cost or min(prices)
        # Even a free run takes a turn, and a gain per cost needs a cost.
        self.least_cost = 0.1 * (self._run_cost or min(filter(None, prices), default=dearest)) or 1.0

    def holding(self, values: Do) -> Space:
        """The settings that agree with these values, of levers or of the context."""
        other = copy.copy(self)
        other._held, fixed = values, self._mask(frozenset(values)) & self._listed
        other._table = self._table[(self._table == self._rows([values]))[:, fixed].all(1)]
        return other

    def cost(self, do: Do) -> float:
        """A run that sets nothing costs `run_cost` or, without one, as much as the cheapest lever."""
        costs = [self.levers[name].cost_at(value) for name, value in do.items() if name in self.levers]
        return float(self._run_cost + sum(costs) if costs else self._idle_cost)

    def costs(self, dos: Sequence[Do]) -> list[float]:
        if any(lever.unit_cost or not isinstance(lever.cost, Real) for lever in self.levers.values()):
            return list(map(self.cost, dos))
        by_names = {names: self.cost(do) for names, do in {tuple(do): do for do in dos}.items()}
        return [by_names[tuple(do)] for do in dos]

    def allowed(self, dos: Iterable[Do]) -> list[Setting]:
        """Those of these settings that may be run."""
        groups: dict[Names, list[Do]] = {}
        for do in dos:
            if all(
                name in self.levers
                and self.levers[name].allows(value)
                and self._held.get(name, value) == value
                for name, value in do.items()
            ):
                groups.setdefault(frozenset(do), []).append(do)
        found = []
        for names, group in groups.items():
            rows = self._rows(group)
            listed = [
                (self._table == row)[:, self._listed].all(1).any() for row in rows if self._listed.any()
            ]
            found += self._legal(rows[listed] if listed else rows, self._mask(names))
        return found

    def sample(self, names: Names, size: int, rng: np.random.Generator) -> list[Setting]:
        """A Latin hypercube with extra weight on bounds and corners, where optima often lie."""
        strata = np.tile(np.arange(size), (len(self.levers), 1))
        shares = ((rng.permuted(strata, axis=1) if len(names) > 1 else strata).T + 0.5) / size
        margin = (
            0.04 * min(len(names), 4) * np.array([j not in self._choices for j in range(len(self.levers))])
        )
        if len(names) > 1:
            shares[-size // 5 :] = np.where(margin > 0, shares[-size // 5 :].round(), shares[-size // 5 :])
        rows, corners = self._at((1 + 2 * margin) * shares - margin), self._polytope.corners
        if len(corners):
            inside = rng.dirichlet(np.full(len(corners), 0.3), size) @ corners
            inside[: len(corners)] = corners[:size]
            rows = np.vstack([rows[: size // 2], np.where(self._polytope.tied, inside, rows)])
        if len(self._table):
            rows = np.where(
                self._listed, self._table[np.resize(rng.permutation(len(self._table)), len(rows))], rows
            )
        return self._settings(rows, names)

    def sample_legal(self, names: Names, size: int, rng: np.random.Generator) -> list[Setting]:
        """A sample, drawn again at length if the rules leave little of it."""
        legal = self.sample(names, size, rng)
        if len(legal) > size / 10 or not names:
            return legal
        legal += self.sample(names, max(_RARE, len(self._table)), rng)
        return [legal[row] for row in rng.permutation(len(legal))[:size]]

    def near(self, do: Do, names: Names, size: int, radius: float, rng: np.random.Generator) -> list[Setting]:
        """Variations of a setting in a few levers at a time. Levers that it lacks take any value."""
        shape, row = (size, len(self.levers)), self._rows([do])
        listed = np.array([j in self._choices for j in range(len(self.levers))])
        anywhere = rng.uniform(-0.2 * ~listed, 1 + 0.2 * ~listed, shape)
        steps = np.array([lever.spacing for lever in self.levers.values()]) / np.maximum(
            self._high - self._low, 1e-300
        )
        moved = self._shares(row) + np.clip(0.6 * steps, radius, 1) * rng.standard_normal(shape)
        moved = np.where(rng.random(shape) < np.where(listed, 0.7, 0.15), anywhere, moved)
        rows = np.where(rng.random(shape) < 1.5 / max(len(names), 1), self._at(moved), row)
        rows[0] = row
        return self._settings(
            self._snapped(np.where(self._mask(frozenset(do)), rows, self._at(anywhere))), names
        )

    def crossed(self, dos: Sequence[Do], size: int, rng: np.random.Generator) -> list[Setting]:
        """Differential evolution: steps like the differences between good settings, the best first.

        They follow a slanted ridge, which steps in one lever at a time fall off.
        """
        shares = self._shares(self._rows(dos))
        start, a, b = shares[rng.integers(len(dos), size=(3, size))]
        pull, stride = rng.uniform(0, 1.5, (2, size, 1))
        moved = start + pull * (shares[0] - start) + 0.7 * stride * (a - b)
        return self._settings(self._snapped(self._at(moved)), frozenset(dos[0]))

    def places(self, dos: Sequence[Do]) -> Array:
        """(settings, levers), as `Lever.places` gives them, and NaN for a lever that is left alone."""
        places = np.full((len(dos), len(self.levers)), np.nan)
        for j, (name, lever) in enumerate(self.levers.items()):
            rows = [row for row, do in enumerate(dos) if name in do]
            places[rows, j] = lever.places([dos[row][name] for row in rows])
        return places

    def _mask(self, names: Names) -> Array:
        return np.array([name in names for name in self.levers])

    def _rows(self, dos: Sequence[Do]) -> Array:
        rows = np.empty((len(dos), len(self.levers)))
        for j, (name, lever) in enumerate(self.levers.items()):
            codes = {choice: k for k, choice in enumerate(lever.landmarks)} if lever.categorical else None
            first = lever.landmarks[0]
            values = [do.get(name, first) for do in dos]
            rows[:, j] = [codes[value] for value in values] if codes else values
        return rows

    def _shares(self, rows: Array) -> Array:
        return np.column_stack(
            [
                (np.searchsorted(self._choices[j], rows[:, j]) + 0.5) / len(self._choices[j])
                if j in self._choices
                else lever.places(rows[:, j])
                for j, lever in enumerate(self.levers.values())
            ]
        )

    def _at(self, shares: Array) -> Array:
        shares = np.clip(shares, 0, 1)
        rows = np.where(shares == 1, self._high, self._low + shares * (self._high - self._low))
        for j, lever in enumerate(self.levers.values()):
            if j in self._choices:
                rows[:, j] = self._choices[j][(shares[:, j] * (len(self._choices[j]) - 1e-9)).astype(int)]
            elif lever.log:
                rows[:, j] = self._low[j] ** (1 - shares[:, j]) * self._high[j] ** shares[:, j]
        return rows

    def _snapped(self, rows: Array) -> Array:
        """With the listed levers at the nearest candidate."""
        if not len(self._table):
            return rows
        squares, (mine, theirs) = (
            np.zeros((len(rows), len(self._table))),
            map(self._shares, (rows, self._table)),
        )
        for j, lever in enumerate(self.levers.values()):
            if self._listed[j]:
                gaps = np.subtract.outer(mine[:, j], theirs[:, j])
                squares += gaps != 0 if lever.categorical else gaps**2
        return np.where(self._listed, self._table[squares.argmin(1)], rows)

    def _settings(self, rows: Array, names: Names) -> list[Setting]:
        """The nearest legal settings. Tied levers are rounded in turn, and the rest make up for it."""
        mask, held, levers = self._mask(names), self._mask(frozenset(self._held)), list(self.levers.values())
        rows, loose = np.where(held, self._rows([self._held]), rows), mask & ~held & ~self._listed
        free = self._polytope.tied & loose
        exact = rows = self._polytope.project(np.clip(rows, self._low, self._high), free, mask)
        smooth = np.array([not lever.spacing and lever.choices is None for lever in levers])
        for j in sorted(np.flatnonzero(loose).tolist(), key=lambda j: smooth[j]):
            rows = rows.copy()
            rows[:, j] = self._round(rows[:, j], j, levers[j])
            if free[j]:
                free[j] = False
                rows = self._polytope.project(rows, free, mask)
            exact = exact if smooth[j] else rows
        # Where no round figures meet the constraints, the exact ones stand.
        return self._legal(np.where(self._polytope.feasible(rows, mask)[:, None], rows, exact), mask)

    def _legal(self, rows: Array, mask: Array) -> list[Setting]:
        rows = rows[self._polytope.feasible(rows, mask)]
        columns = {
            name: self._values(rows[:, j], lever)
            for j, (name, lever) in enumerate(self.levers.items())
            if mask[j]
        }
        if not columns:
            return [{}]
        known, legal = (
            {name: [value] for name, value in self._held.items()} | columns,
            np.ones(len(rows), bool),
        )
        for rule in self._forbidden if len(rows) else ():
            legal &= ~rule.holds(known)
        return [dict(zip(columns, values)) for ok, *values in zip(legal, *columns.values()) if ok]

    def _round(self, values: Array, j: int, lever: Lever) -> Array:
        if j in self._choices:
            return self._choices[j][np.abs(values[:, None] - self._choices[j]).argmin(1)]
        low, high = self._low[j], self._high[j]
        if lever.spacing:
            tidy = [
                float(f"{v:.13g}") for v in low + np.round((values - low) / lever.spacing) * lever.spacing
            ]
            return np.clip(np.round(tidy, 12 - math.floor(math.log10(lever.spacing))), low, high) + 0.0
        if lever.log and high > 10 * low:
            dial = np.array([float(f"{v:.3g}") for v in values])
        else:
            dial = np.round(values, -math.floor(math.log10((high - low or 1) / _DIAL) + 1e-9))
        return np.where((values == low) | (values == high), values, np.clip(dial, low, high)) + 0.0

    @staticmethod
    def _values(column: Array, lever: Lever) -> list[Value]:
        if lever.choices is not None:
            own = dict(enumerate(lever.choices)) if lever.categorical else {c: c for c in lever.choices}
            return [own[value] for value in column.tolist()]
        return column.astype(int).tolist() if lever.integer else column.tolist()


def distances(a: Array, b: Array, exact: bool = True) -> Array:
    """Between each of the places `a` and each of `b`, in shares of the ranges.

    It is infinite unless both set the same levers or, if not `exact`, `a` sets all those of `b`.
    """
    squares = np.zeros((len(a), len(b)))
    if not squares.size:
        return squares
    for left, right in zip(a.T, b.T):
        squares += np.fmax(np.minimum(np.subtract.outer(left, right) ** 2, 1), 0)  # 0 for NaN
    set_a, set_b = ~np.isnan(a), ~np.isnan(b).T
    squares[~set_a @ set_b | set_a @ (~set_b if exact else ~set_b & ~set_b.any(0))] = np.inf
    return np.sqrt(squares)

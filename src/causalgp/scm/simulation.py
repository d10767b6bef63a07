"""Running a fitted model forward from a point in its record, under many draws of its posterior."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from causalgp.scm.drivers import siblings, states
from causalgp.scm.model import SCM
from causalgp.scm.noise import FutureJump, Shocks, future_jumps, spread_evenly
from causalgp.scm.terms import Term, in_force
from causalgp.scm.unoriented import Chances, Reading, UnorientedEdge, unoriented_edges

Draws = dict[str, np.ndarray]  # each series' value in each draw
LONGEST_LEAD = 1000  # steps over which blanks before the start are simulated
_STRAY = 25.0  # standard units from the median draw, beyond which a value is not fed back
_BOUND = 1e9  # standard units; keeps a model that explodes in most draws finite


@dataclass(frozen=True)
class Action:
    """What is done to the series in one step, or known of them, in the user's units."""

    held: Mapping[str, float] = field(default_factory=dict)
    pushed: Mapping[str, float] = field(default_factory=dict)  # added to the noise
    seen: Mapping[str, float | np.ndarray] = field(default_factory=dict)  # known, so not simulated
    expected: Mapping[str, float] = field(default_factory=dict)  # the draws are moved to this mean


@dataclass(frozen=True)
class _Drawn:
    """The draws of one equation."""

    terms: tuple[Term, ...]
    function: Callable[[int, np.ndarray], np.ndarray]
    future_jumps: list[FutureJump]
    shocks: Shocks


def is_linear(model: SCM) -> bool:
    """Whether no term bends, so that noise has no bearing on an expected path."""
    mechanisms = [equation.mechanism for equation in model.equations.values()]
    return not any(mechanism.partners(term) for mechanism in mechanisms for term in mechanism.terms)


def _reined(now: Draws) -> Draws:
    """Far ahead, a few draws of a strength that varies are unstable, and would swamp all the others."""
    values = np.array(list(now.values()))
    middle = np.median(values, axis=1, keepdims=True).clip(-_BOUND, _BOUND)
    return dict(zip(now, values.clip(middle - _STRAY, middle + _STRAY)))


class Simulation:
    """Paths from the grid step `start`. All runs share their random numbers, so they compare closely.

    Args:
        layers: With none, each draw has random noise. Otherwise the noise is cut into this many equally
            likely slices, and a draw meets each slice's mean in one layer. The mean over the layers is
            then that draw's expected path, exactly so for a linear model with one layer.
        frozen: Keep the strengths of the first step throughout.
        earlier: Actions, by step, that replace the record from the first of them up to `start`.
        chances: Of the readings of unsettled edges, by (cause, effect), in place of the model's own.
    """

    def __init__(
        self,
        model: SCM,
        start: int,
        count: int,
        seed: int,
        *,
        layers: int = 0,
        frozen: bool = False,
        earlier: Mapping[int, Action] | None = None,
        chances: Mapping[tuple[str, str], Chances] | None = None,
    ) -> None:
        self.model, self.start, self.count, self.layers = model, start, count, layers
        self._seed, self._frozen, self._earlier = seed, frozen, earlier or {}
        self._known = min(start, min(self._earlier, default=start + 1) - 1, int(model.steps[-1]))
        self._drawn = {name: self._draw(name) for name in self.model.names}
        self._lags = max((term.lag for drawn in self._drawn.values() for term in drawn.terms), default=0)
        self._readings = {
            doubt: self._read(doubt, (chances or {}).get(doubt.edge, doubt.chances))
            for doubt in unoriented_edges(model, start + 1)
        }
        self._states = {name: states(model, name) for name in model.panel.drivers}
        self._orders: dict[tuple[bool, ...], list[str]] = {}
        self._pasts: dict[int, deque[Draws]] = {}

    def run(self, actions: Sequence[Action], layer: int = 0) -> Iterator[Draws]:
        """The draws in each of the steps after the start, one action a step, in the user's units."""
        if layer not in self._pasts:
            self._pasts[layer] = self._lead_in(layer)
        past, scales = self._pasts[layer].copy(), self.model.scales
        for step, action in enumerate(actions, self.start + 1):
            now = self._step(step, past, action, layer)
            past.append(_reined(now))
            yield {name: scales[name][0] + scales[name][1] * now[name] for name in self.model.names}

    def expected(self, actions: Sequence[Action]) -> Iterator[Draws]:
        """As `run`, averaged over the layers."""
        for layers in zip(*(self.run(actions, layer) for layer in range(self.layers))):
            yield {name: np.mean([draws[name] for draws in layers], axis=0) for name in self.model.names}

    def _rng(self, name: str, *purpose: int) -> np.random.Generator:
        # Keyed by the series' place in the causal order, which the order of the columns can't change.
        return np.random.default_rng([self._seed, self.model.structure.order.index(name), *purpose])

    def _draw(self, name: str) -> _Drawn:
        equation, count = self.model.equations[name], self.count
        row = max(int(np.searchsorted(self.model.steps, self._known, side="right")) - 1, 0)
        return _Drawn(
            equation.mechanism.terms,
            equation.mechanism.sampler(self._rng(name, 1), count),
            [] if self._frozen else future_jumps(self.model, name, self._rng(name, 2), count),
            Shocks(equation, row, self._rng(name, 3), count),
        )

    def _read(self, doubt: UnorientedEdge, chances: Chances) -> np.ndarray:
        rng = self._rng(doubt.effect, 4, self.model.structure.order.index(doubt.cause))
        return np.searchsorted(np.cumsum(chances[:-1]), (rng.permutation(self.count) + 0.5) / self.count)

    def _lead_in(self, layer: int) -> deque[Draws]:
        """The steps up to the start. Blanks are simulated from the last stretch without any."""
        model, lags = self.model, self._lags
        steps = np.arange(min(self.start - LONGEST_LEAD, *self._earlier, self.start) - lags, self.start + 1)
        rows = np.searchsorted(model.steps, steps).clip(max=len(model.steps) - 1)
        recorded = (model.steps[rows] == steps) & (steps <= self._known)
        values = np.where(recorded[:, None], model.panel.values[rows], np.nan)
        blanks = np.concatenate([[0], np.cumsum(np.isnan(values).any(axis=1))])
        whole = np.flatnonzero(blanks[lags:] == blanks[: len(blanks) - lags])
        first = whole[-1] if len(whole) else max(-steps[0] - lags, 0)
        past: deque[Draws] = deque(maxlen=lags)
        for step, row in zip(steps[first:].tolist(), values[first:]):
            seen = {name: value for name, value in zip(self.model.names, row) if not np.isnan(value)}
            if len(past) < lags:
                past.append({name: self._first(name, seen) for name in self.model.names})
            else:
                past.append(
                    _reined(self._step(step, past, self._earlier.get(step, Action(seen=seen)), layer))
                )
        return past

    def _first(self, name: str, seen: Mapping[str, float]) -> np.ndarray:
        """A value that nothing precedes. If it is blank, it may be any in the record."""
        if name in seen:
            return self._standard(name, seen[name])
        column = self.model.panel.values[:, self.model.names.index(name)]
        column = column[~np.isnan(column)]
        return self._standard(
            name, column.mean() if self.layers else self._rng(name, 5).choice(column, self.count)
        )

    def _standard(self, name: str, value: float | np.ndarray) -> np.ndarray:
        centre, unit = self.model.scales[name]
        return np.full(self.count, (value - centre) / unit)

    def _step(self, step: int, past: deque[Draws], action: Action, layer: int) -> Draws:
        pushes = {
            name: np.full(self.count, by / self.model.scales[name][1]) for name, by in action.pushed.items()
        }
        now, moved = self._solve(step, past, action, pushes, layer)
        if pulls := self._pulls(step, moved, action):
            both = pushes | {name: pull + pushes.get(name, 0.0) for name, pull in pulls.items()}
            now, _ = self._solve(step, past, action, both, layer)
        return now

    def _solve(
        self, step: int, past: deque[Draws], action: Action, pushes: Mapping[str, np.ndarray], layer: int
    ) -> tuple[Draws, Draws]:
        """One step's values, and how far the action moved each from what its equation gave."""
        time = self._time(step)
        now: Draws = {}
        moved: Draws = {}
        taken: Draws = {}
        for name in self._order(time):
            if name in action.seen:
                now[name] = self._standard(name, action.seen[name])
                continue
            drawn, causes = self._drawn[name], self._causes(name, time, past, now, moved)
            value = drawn.function(time, causes) + sum(each.at(time, causes) for each in drawn.future_jumps)
            if name in self.model.panel.drivers:
                value = self._switch(name, value, step, layer, taken)
            else:
                level = drawn.shocks.level(step - self._known)
                shocks = drawn.shocks.between(*self._quantiles(name, step, layer))
                value = value + shocks * (np.sqrt(np.mean(level**2)) if self.layers else level)
            if name in action.held:
                moved[name] = self._standard(name, action.held[name]) - value
            elif name in pushes:
                moved[name] = pushes[name]
            value = value + moved.get(name, 0.0)
            if name in action.expected:
                value += self._standard(name, action.expected[name]) - value.mean()
            now[name] = value
        return now, moved

    def _time(self, step: int) -> int:
        """The step whose strengths apply."""
        return min(step, self.start + 1) if self._frozen else step

    def _acts(self, term: Term, effect: str, time: int) -> bool:
        return bool(in_force(self.model.structure.windows, term, effect, np.array([time]))[0])

    def _order(self, time: int) -> list[str]:
        regime = tuple(
            self._acts(Term(cause, 0), effect, time) for cause, effect in self.model.structure.windows
        )
        if regime not in self._orders:
            self._orders[regime] = [name for name in self.model.order_at(time) if name in self._drawn]
        return self._orders[regime]

    def _causes(self, name: str, time: int, past: deque[Draws], now: Draws, moved: Draws) -> np.ndarray:
        terms = self._drawn[name].terms
        causes = np.zeros((self.count, len(terms)))
        for column, term in enumerate(terms):
            if self._acts(term, name, time):
                causes[:, column] = (past[-term.lag] if term.lag else now)[term.cause]
        for doubt, readings in self._readings.items():
            # Unless the edge points as fitted, its effect follows what the cause would have been.
            if doubt.effect == name and doubt.cause in moved and self._acts(Term(doubt.cause, 0), name, time):
                causes[:, terms.index(Term(doubt.cause, 0))] -= moved[doubt.cause] * (
                    readings != Reading.FITTED
                )
        return causes

    def _pulls(self, step: int, moved: Draws, action: Action) -> Draws:
        """How moving an edge's effect moves its cause, in the draws in which the edge is reversed."""
        time, pulls = self._time(step), dict[str, np.ndarray]()
        order = self._order(time)
        for doubt in sorted(self._readings, key=lambda doubt: -order.index(doubt.effect)) if moved else ():
            cause, effect, term = doubt.cause, doubt.effect, Term(doubt.cause, 0)
            if (
                cause in action.held
                or effect not in chain(moved, pulls)
                or not self._acts(term, effect, time)
            ):
                continue
            slope = self.model.equations[effect].mechanism.slope(term, np.array([time])).mean[0]
            own, other = (self._drawn[name].shocks.variance(step - self._known) for name in (cause, effect))
            backwards = slope * own / (slope**2 * own + other)  # the regression the other way round
            shift = (moved.get(effect, 0.0) + pulls.get(effect, 0.0)) * backwards
            pulls[cause] = pulls.get(cause, 0.0) + shift * (self._readings[doubt] == Reading.REVERSED)
        return pulls

    def _quantiles(self, name: str, step: int, layer: int) -> tuple[np.ndarray, float]:
        """Where each draw's slice of the noise begins, and its width."""
        rng = self._rng(name, 6, abs(step))
        if not self.layers:
            return spread_evenly(rng, self.count), 0.0
        slices = rng.permuted(np.tile(np.arange(self.layers), (self.count, 1)), axis=1)
        return slices[:, layer] / self.layers, 1 / self.layers

    def _switch(self, name: str, value: np.ndarray, step: int, layer: int, taken: Draws) -> np.ndarray:
        """A two-valued driver, whose equation gives its chance. A column's categories exclude each other."""
        low, high = (self._standard(name, state) for state in self._states[name])
        first = siblings(self.model, name)[0]
        begin = taken.get(first, np.zeros(self.count))
        taken[first] = end = begin + ((value - low) / (high - low)).clip(0, 1)
        where, width = self._quantiles(first, step, layer)
        if not width:
            return np.where((begin <= where) & (where < end), high, low)
        return (
            low + (high - low) * (np.minimum(end, where + width) - np.maximum(begin, where)).clip(0) / width
        )

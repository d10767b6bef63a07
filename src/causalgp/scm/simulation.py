"""Running a fitted model forward from a point in its record, under many draws of its posterior."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache

import numpy as np

from causalgp.scm.draws import BLOCK, DrawnMechanism, coarse, stream
from causalgp.scm.drivers import siblings
from causalgp.scm.likelihoods import count_quantiles, expectation, fitted_means
from causalgp.scm.linearised import average_slope
from causalgp.scm.model import SCM
from causalgp.scm.noise import Shocks, normal_between, shuffled, spread_evenly
from causalgp.scm.start import starting_state
from causalgp.scm.terms import Term, in_force
from causalgp.scm.unoriented import ONLY_PREDICTS, Chances, Reading, rivalled_links, unoriented_edges

Draws = dict[str, np.ndarray]
_STRAY = 25.0  # standard units from the median draw, beyond which a value is not fed back
_BOUND = 1e9  # standard units; keeps a model that explodes in most draws finite


@dataclass(frozen=True)
class Action:
    """What is done to the true values of the series in one step, or known of them, in the user's units."""

    held: Mapping[str, float] = field(default_factory=dict)
    pushed: Mapping[str, float] = field(default_factory=dict)  # added to the noise
    seen: Mapping[str, float | np.ndarray] = field(default_factory=dict)  # known, so not simulated
    expected: Mapping[str, float] = field(default_factory=dict)  # the draws are moved to this mean
    redrawn: int | None = None  # this series, or hidden cause after them, gets other random numbers


class Simulation:
    """Paths from the grid step `start`. All runs share their random numbers, so they compare closely.

    The state is a ring of the latest steps, of shape (steps, series and hidden causes, worlds, layers, draws)
    and in standard units. There is a second world, in which nothing is done, if some link may only predict
    its effect: in the draws that read it so, the effect follows the cause of that world.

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
        row = max(int(np.searchsorted(model.steps, self._known, side="right")) - 1, 0)
        self._column = {name: i for i, name in enumerate(model.names)}
        self._places = {name: model.places(name) for name in model.names}
        self._mechanisms = {
            name: DrawnMechanism(model, name, seed, count, not frozen) for name in model.names
        }
        self._shocks = {n: Shocks(model.equations[n], row, self._rng(n, 3), count) for n in model.names}
        self._readings = {
            edge.edge: self._read(*edge.edge, (chances or {}).get(edge.edge, edge.chances))
            for edge in unoriented_edges(model, start + 1)
        }
        self._predicting = {
            link: self._read(*link, (ONLY_PREDICTS, 1 - ONLY_PREDICTS), 7) == 0
            for link in rivalled_links(model)
        }
        self._orders: dict[tuple[bool, ...], list[str]] = {}
        self._noise: Callable[[int, int, bool], np.ndarray] = lru_cache(4 * len(model.names))(self._noise_in)
        self._backwards: Callable[[str, str, int], float] = cache(self._reverse_slope)
        self._highest: Callable[[str], float] = cache(self._highest_rate)

    def true_values(self, actions: Sequence[Action]) -> Iterator[np.ndarray]:
        """(series, layers, draws) in each step after the start, one action a step, in the user's units."""
        return (values for values, _ in self._run(actions))

    def readings(self, actions: Sequence[Action]) -> Iterator[np.ndarray]:
        """(series, draws) as they would be measured. A series that is held reads as it was set."""
        for (step, action), values in zip(enumerate(actions, self.start + 1), self.true_values(actions)):
            for name, row in zip(self.model.names, values):
                if name not in action.held:
                    row[0] = self.reading(name, step, row[0])
            yield values[:, 0]

    def reading(self, name: str, step: int, values: np.ndarray) -> np.ndarray:
        """True values of one series as they would be measured."""
        idle = self.model.panel.idle_at(step)[self._column[name]]  # then it might read anything that it has
        if variance := self.model.equations[name].sensor + idle:
            noise = normal_between(spread_evenly(self._rng(name, 8, abs(step)), self.count), 0)
            values = values + self.model.scales[name][1] * np.sqrt(variance) * noise
        return np.rint(values).clip(0) + 0.0 if self.model.counts(name) else values

    def expected(self, actions: Sequence[Action]) -> Iterator[np.ndarray]:
        """(series, draws): the true values, averaged over the layers."""
        return (values.mean(axis=1) - luck for values, luck in self._run(actions))

    def _run(self, actions: Sequence[Action]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each step's values, and by how much chance put a yes/no series or a count above its mean."""
        units = self.model.units[:, None, None]
        centres = np.array([self.model.scales[name][0] for name in self.model.names])[:, None, None]
        ring = self._with_worlds(self._lead_in, actions)
        for step, action in enumerate(actions, self.start + 1):
            luck, now = self._step(step, ring, action), ring[step % len(ring), : len(units)]
            values = centres + units * now[:, 0]
            _rein(now)
            yield values, units[:, 0] * luck

    def _with_worlds(self, ring: np.ndarray, actions: Iterable[Action]) -> np.ndarray:
        split = self._predicting and ring.shape[2] == 1 and any(each.held or each.pushed for each in actions)
        return np.repeat(ring, 2 if split else 1, axis=2)

    @cached_property
    def _lead_in(self) -> np.ndarray:
        """The ring at the start. What the record lacks before then is simulated."""
        model, rng = self.model, self._rng(self.model.structure.order[0], 5)
        last, state, seen = starting_state(model, self._known, rng, self.count, bool(self.layers))
        ring = np.zeros((len(state) + 1, state.shape[1], 1, max(self.layers, 1), self.count))
        ring[np.arange(last - len(state) + 1, last + 1) % len(ring)] = state[:, :, None, None]
        ring = self._with_worlds(ring, self._earlier.values())
        for step in range(last + 1, self.start + 1):
            self._step(step, ring, self._earlier.get(step, Action(seen=seen.get(step, {}))))
            _rein(ring[step % len(ring)])
        return ring

    def _rng(self, name: str, *purpose: int) -> np.random.Generator:
        return stream(self.model, self._seed, name, *purpose)

    def _read(self, cause: str, effect: str, chances: Chances, purpose: int = 4) -> np.ndarray:
        rng = self._rng(effect, purpose, self.model.structure.order.index(cause))
        return np.searchsorted(np.cumsum(chances[:-1]), (rng.permutation(self.count) + 0.5) / self.count)

    def _standard(self, name: str, value: float | np.ndarray) -> float | np.ndarray:
        centre, unit = self.model.scales[name]
        return (value - centre) / unit

    def _step(self, step: int, ring: np.ndarray, action: Action) -> np.ndarray:
        """Fill one step of the ring."""
        for column, cause in enumerate(self.model.hidden, len(self.model.names)):
            before = ring[(step - 1) % len(ring), column]
            ring[step % len(ring), column] = cause.persistence * before + self._random(column, step, action)
        pushes = {name: np.array(by / self.model.scales[name][1]) for name, by in action.pushed.items()}
        moved, luck = self._solve(step, ring, action, pushes)
        if moved and (pulls := self._pulls(step, moved, action)):
            both = pushes | {name: pull + pushes.get(name, 0.0) for name, pull in pulls.items()}
            _, luck = self._solve(step, ring, action, both)
        return luck

    def _solve(self, step: int, ring: np.ndarray, action: Action, pushes: Draws) -> tuple[Draws, np.ndarray]:
        """Solve the equations in order. `moved` is how far the action took each from what it gave."""
        model, time, now = self.model, self._time(step), ring[step % len(ring)]
        moved: Draws = {}
        taken: Draws = {}
        luck, idle = np.zeros((len(model.names), self.count)), model.panel.idle_at(time)
        for name in self._order(time):
            column = self._column[name]
            if name in action.seen:
                now[column] = self._standard(name, action.seen[name])
                continue
            output = self._mechanisms[name](time, self._causes(name, step, ring, moved))
            for place, cause in enumerate(model.hidden, len(model.names)):
                for lag, loading in enumerate(cause.loadings.get(name, ())):
                    output += loading * ring[(step - lag) % len(ring), place]
            now[column], mean = (0, None) if idle[column] else self._draw(name, step, output, action, taken)
            if name in action.held:
                moved[name] = self._standard(name, action.held[name]) - now[column, 0]
                now[column, 0] = self._standard(name, action.held[name])
                continue
            if mean is not None and self.layers:
                luck[column] = (now[column, 0] - mean[0]).mean(axis=0)
            if name in pushes:
                moved[name] = pushes[name]
                now[column, 0] += pushes[name]
            if name in action.expected:
                now[column] += self._standard(name, action.expected[name]) - now[column, 0].mean()
        return moved, luck

    def _time(self, step: int) -> int:
        """The step whose strengths apply."""
        return min(step, self.start + 1) if self._frozen else step

    def _acts(self, cause: str, effect: str, time: int) -> bool:
        return bool(in_force(self.model.structure.windows, Term(cause, 0), effect, np.array([time]))[0])

    def _order(self, time: int) -> list[str]:
        regime = tuple(self._acts(*edge, time) for edge in self.model.structure.windows)
        if regime not in self._orders:
            self._orders[regime] = self.model.order_at(time)
        return self._orders[regime]

    def _causes(self, name: str, step: int, ring: np.ndarray, moved: Draws) -> np.ndarray:
        """(terms, worlds, layers, draws)."""
        columns, lags = self._places[name]
        causes = ring[(step - lags) % len(ring), columns]
        for (cause, effect), readings in self._readings.items() if moved else ():
            if effect == name and cause in moved:
                # Unless the edge points as fitted, its effect follows what the cause would have been.
                own = (columns == self._column[cause]) & (lags == 0)
                causes[own, 0] -= moved[cause] * (readings != Reading.FITTED)
        for (cause, effect), predicts in self._predicting.items() if ring.shape[2] > 1 else ():
            if effect == name:
                own = (columns == self._column[cause]) & (lags > 0)
                causes[own, 0] = np.where(predicts, causes[own, 1], causes[own, 0])
        if self.model.structure.windows:
            causes[~self.model.acting(name, np.array([self._time(step)]))[0]] = 0
        return causes

    def _pulls(self, step: int, moved: Draws, action: Action) -> Draws:
        """How moving an edge's effect moves its cause, in the draws in which the edge is reversed."""
        time, pulls = self._time(step), dict[str, np.ndarray]()
        order = self._order(time)
        for cause, effect in sorted(self._readings, key=lambda edge: -order.index(edge[1])):
            if cause not in action.held and effect in moved | pulls and self._acts(cause, effect, time):
                slope = self._backwards(cause, effect, coarse(self.model, time))
                shift = (moved.get(effect, 0.0) + pulls.get(effect, 0.0)) * slope
                pulls[cause] = pulls.get(cause, 0.0) + shift * (
                    self._readings[cause, effect] == Reading.REVERSED
                )
        return pulls

    def _reverse_slope(self, cause: str, effect: str, time: int) -> float:
        """The regression of a same-time edge the other way round."""
        slope = average_slope(self.model, Term(cause, 0), effect, np.array([time]))[0]
        own, other = (self._shocks[name].variance(time - self._known) for name in (cause, effect))
        return slope * own / (slope**2 * own + other)

    def _draw(
        self, name: str, step: int, output: np.ndarray, action: Action, taken: Draws
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The series given its mechanism's output and, unless the noise is just added, its mean."""
        model, equation = self.model, self.model.equations[name]
        # The categories of one column share a random number, so exclude each other.
        if model.two_valued(name):
            (low, high), first = (
                (self._standard(name, end) for end in model.ranges[name]),
                siblings(model, name)[0],
            )
            begin, where = taken.get(first, np.zeros(1)), self._random(self._column[first], step, action)
            chance = np.minimum(((expectation(model, name, output) - low) / (high - low)).clip(0), 1 - begin)
            taken[first] = end = begin + chance
            if self.layers:
                share = (np.minimum(end, where + 1 / self.layers) - np.maximum(begin, where)).clip(
                    0
                ) * self.layers
            else:
                share = (begin <= where) & (where < end)
            return low + (high - low) * share, low + (high - low) * chance
        random = self._random(self._column[name], step, action)
        if equation.likelihood == "gaussian":
            return output + random, None
        rate = np.exp(np.minimum(output, self._highest(name)))
        counts = count_quantiles(rate, equation.dispersion, random)
        return np.asarray(self._standard(name, counts)), np.asarray(self._standard(name, rate))

    def _highest_rate(self, name: str) -> float:
        """Its log. A count that feeds a log rate would explode, unless that rate stays near those seen."""
        fed = any(self.model.counts(term.cause) for term in self.model.equations[name].listed)
        return float(np.log((2 if fed else 100) * fitted_means(self.model, name).max()))

    def _random(self, column: int, step: int, action: Action) -> np.ndarray:
        return self._noise(column, step // BLOCK, action.redrawn == column)[step % BLOCK]

    def _noise_in(self, column: int, block: int, other: bool) -> np.ndarray:
        """(steps, layers, draws): added noise or, for a two-valued series or a count, its quantile."""
        model, layers = self.model, self.layers
        name, cause = model.names[column] if column < len(model.names) else None, column - len(model.names)
        rng = self._rng(name or model.structure.order[0], 6 if name else 9 + cause, abs(block), other)
        if layers:
            low, width = shuffled(rng, BLOCK, self.count, layers).swapaxes(1, 2) / layers, 1 / layers
        else:
            low, width = spread_evenly(rng, BLOCK, 1, self.count), 0.0
        if name is None:
            return normal_between(low, width)
        if model.two_valued(name):
            return low
        if model.equations[name].likelihood == "poisson":
            return low + width * rng.random(low.shape)
        level = self._shocks[name].level(block * BLOCK + np.arange(BLOCK) - self._known)[:, None]
        level = np.sqrt((level**2).mean(axis=2, keepdims=True)) if layers else level
        return self._shocks[name].between(low, width) * level


def _rein(now: np.ndarray) -> None:
    """Far ahead, a few draws of a strength that varies are unstable, and would swamp all the others."""
    if max(now.max(), -now.min()) > _STRAY / 2:
        middle = np.sort(now, axis=-1)[..., now.shape[-1] // 2, None].clip(-_BOUND, _BOUND)
        np.clip(now, middle - _STRAY, middle + _STRAY, out=now)

"""A function network (Astudillo and Frazier, 2021): a GP for each variable that the trials measure.

A trial is a row for every mechanism that it didn't cut. With no intermediates, this is one GP on the levers.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import DRAWS, Belief, Bounds, Scale, joint_scores, log_score
from causalgp.decision.surrogate.conditioning import CELLS, MANY
from causalgp.decision.surrogate.kernel import INTERMEDIATE, LEVER, NAME
from causalgp.decision.surrogate.mechanism import Mechanism
from causalgp.decision.trial import Trial
from causalgp.graph.causal_graph import CausalGraph
from causalgp.graph.walks import reach

Array = np.ndarray
Names = frozenset[str]

_FEWEST = 4  # measurements from which an intermediate gets a mechanism
_MOST_OBSERVED = 300
_QUIET = 1e-4  # share of an intermediate's variance below which its noise can't shift a mean
_TINY = 1e-100  # smaller results count as 0, since their ratios overflow
_AFFORDED = 5000  # kernel entries a setting, up to which a search is thorough


@dataclass(frozen=True)
class Outcome:
    """`sign` is the side on which it is good, or 0. `noise` is its sd between repeats, if that is known."""

    name: str
    sign: int
    noise: float | None
    bounds: Bounds


def intermediates(
    graph: CausalGraph, outcome: str, settable: Collection[str], trials: Sequence[Trial]
) -> Names:
    """The outcome's numeric causes that at least half of the trials measured, where they didn't set them."""
    found = set()
    for name in graph.ancestors([outcome]) - {outcome}:
        values = [trial.outcomes.get(name) for trial in trials if name not in trial.do]
        if sum(isinstance(value, int | float) for value in values) >= max(_FEWEST, len(values) / 2):
            found.add(name)
    # A confounded lever acts differently when it is set, so its own values would mislead.
    seen = graph.project({outcome, *found, *settable})
    return frozenset(name for name in found if name not in settable or not seen.siblings(name))


class Network:
    """A `Posterior`.

    Args:
        levers: The range or choices of every variable that a setting may name.
        measured: The intermediates that get a mechanism.
        observations: Further rows for the mechanisms that have no hidden cause.
        like: A fit to the earlier of these trials, from whose hyperparameters the search starts.
    """

    def __init__(
        self,
        graph: CausalGraph,
        outcome: Outcome,
        levers: Mapping[str, Lever],
        measured: Names,
        trials: Sequence[Trial],
        observations: pd.DataFrame,
        like: Network | None = None,
    ) -> None:
        self._graph = graph.project({outcome.name, *measured, *levers})
        self._outcome, self._levers = outcome, levers
        self._nodes = self._graph.ordered({outcome.name, *measured})
        self._reads: dict[Names, dict[str, Names]] = {}
        self._ranges: dict[str, tuple[float, float]] = {}
        self._inputs: dict[str, tuple[str, ...]] = {}
        self._rows: dict[str, Array] = {}
        self._mechanisms: dict[str, Mechanism] = {}
        self._believer: tuple[list[Do], Network] | None = None
        self._dos = [trial.do for trial in trials]
        self._results = np.array([trial.outcomes.get(outcome.name, np.nan) for trial in trials], float)
        self._fit(trials, observations.iloc[:: -(-len(observations) // _MOST_OBSERVED) or 1], like)
        results = self._results[~np.isnan(self._results)]
        # Quartiles, since a few dreadful results say nothing of the differences that matter.
        quartiles = np.ptp(np.quantile(results, [0.25, 0.75])) / 1.35 if len(results) else 0.0
        self.spread = float(quartiles or 1 / self._last.warp.slope(0.0))
        self.scale = Scale(self._last.warp, outcome.bounds)
        self.noise_variance = self._last.noise
        self._noisy = any(self._mechanisms[name].noise > _QUIET for name in self._nodes[:-1])
        self._size = (
            (1 + self._noisy) * (DRAWS if measured else 1) * min(len(trials) + len(observations) + 1, MANY)
        )
        self.effort = float(np.clip(_AFFORDED / (self._size * len(self._nodes)), 0.2, 1))

    @property
    def intermediates(self) -> tuple[str, ...]:
        return self._nodes[:-1]

    def at(self, dos: Sequence[Do], pending: Sequence[Do] = ()) -> Belief:
        centres, widths, _ = (self._believing(pending) if pending else self)._predict(dos)
        return Belief.of(
            self.scale, centres, widths, max(each.optimism for each in self._mechanisms.values())
        )

    def difference_sd(self, a: Do, b: Do) -> float:
        """As if the two were independent, which errs on the wide side."""
        return float(np.hypot(*self.at([a, b]).sd)) * (a != b)

    def leave_one_out(self, results: Array) -> Array:
        rows = np.flatnonzero(~np.isnan(self._results))[results]
        centres, widths, scatter = self._predict([self._dos[row] for row in rows], rows)
        variance = centres.var(1) + (widths**2).mean(1) + scatter + self.noise_variance
        y, warp = self._results[rows], self.scale.warp
        return log_score(warp(y) - centres.mean(1), variance) + np.log(warp.slope(y))

    def doubts(self, do: Do) -> list[str]:
        return ["Its figures come from results at other settings."]

    @property
    def _last(self) -> Mechanism:
        return self._mechanisms[self._outcome.name]

    def _read(self, names: Names) -> dict[str, Names]:
        """What each variable depends on when these are set: its district so far, and their parents."""
        if names not in self._reads:
            graph, self._reads[names] = self._graph.project({*self._nodes, *names}).do(names), {}
            for place, node in enumerate(self._nodes):
                district = reach([node], graph.siblings, frozenset(self._nodes[: place + 1]))
                self._reads[names][node] = district.union(*map(graph.parents, district)) - {node}
        return self._reads[names]

    def _fit(self, trials: Sequence[Trial], observations: pd.DataFrame, like: Network | None) -> None:
        reads = [self._read(frozenset(trial.do)) for trial in trials]
        causes, everything = self._graph.ancestors(self._nodes[-1:]), frozenset(self._levers) - {*self._nodes}
        table = pd.DataFrame([{**trial.outcomes, **trial.do} for trial in trials], columns=self._graph.nodes)
        table = (
            pd.concat([table, observations.reindex(columns=table.columns)]) if len(observations) else table
        )
        values = {name: self._column(name, table[name].to_numpy()) for name in causes}
        for node in self._nodes:
            parents = self._read(everything)[node]
            used = [each[node] for each in reads] + [parents] * len(observations)
            self._inputs[node] = inputs = self._graph.ordered(parents.union(*used, self._read(Names())[node]))
            masks = np.array([[name in each for each in used] for name in inputs], bool).reshape(
                len(inputs), len(used)
            )
            x = np.where(masks, np.reshape([self._placed(n, values[n]) for n in inputs], masks.shape), np.nan)
            usable = np.array(
                [node not in do for do in self._dos] + [not self._graph.siblings(node)] * len(observations),
                bool,
            )
            usable &= ~(masks & np.isnan(x)).any(0)
            rows, y = usable & ~np.isnan(values[node]), values[node]
            kinds = tuple(map(self._kind, inputs))
            known = (self._outcome.sign, self._outcome.noise) if node == self._outcome.name else (0, None)
            self._rows[node] = np.where(rows, np.cumsum(rows) - 1, -1)
            if not rows.any():  # one made-up row, infinitely far from every setting, leaves the prior
                self._mechanisms[node] = Mechanism(kinds, np.full((len(inputs), 1), -1e3), np.zeros(1))
                self._ranges[node] = 0.0, 1.0
                continue
            start = like._mechanisms[node].logs if like and like._inputs[node] == inputs else None
            self._mechanisms[node] = mechanism = Mechanism(kinds, x[:, rows], y[rows], *known, start)
            self._ranges[node] = float(np.nanmin(y)), float(np.nanmax(y) - np.nanmin(y)) or 1.0
            # A trial that missed an intermediate still teaches the later mechanisms.
            if node != self._outcome.name and (missed := usable & ~rows).any():
                y[missed] = mechanism.warp.inverse(mechanism.predict(list(x[:, missed, None]))[0][:, 0])

    def _kind(self, name: str) -> int:
        return INTERMEDIATE if name in self._nodes else NAME if self._levers[name].categorical else LEVER

    def _column(self, name: str, values: Array) -> Array:
        """A lever's places, or the values of a variable that has a mechanism. NaN for a blank."""
        if name in self._nodes:
            numbers = np.array(values, float)
            return np.where(np.abs(numbers) < _TINY, 0, numbers)
        column, known = np.full(len(values), np.nan), pd.notna(values)
        column[known] = self._levers[name].places(values[known].tolist())
        return column

    def _placed(self, name: str, column: Array) -> Array:
        low, extent = self._ranges.get(name, (0.0, 1.0))
        return (column - low) / extent

    def _set_values(self, dos: Sequence[Do]) -> dict[str, Array]:
        return {
            name: np.array([do[name] for do in dos], float)[:, None]
            if name in self._nodes
            else self._levers[name].places([do[name] for do in dos])[:, None]
            for name in dos[0]
        }

    def _x(self, node: str, names: Names, values: Mapping[str, Array]) -> list[Array]:
        reads, blank = self._read(names)[node], np.full((1, 1), np.nan)
        return [self._placed(name, values[name]) if name in reads else blank for name in self._inputs[node]]

    def _predict(self, dos: Sequence[Do], without: Array | None = None) -> tuple[Array, Array, Array]:
        """Each draw's mean and sd, and the variance that the intermediates' noise adds to a result."""
        groups: dict[Names, list[int]] = {}
        for row, do in enumerate(dos):
            groups.setdefault(frozenset(do), []).append(row)
        draws = DRAWS if self.intermediates else 1
        (centres, widths), scatter = np.empty((2, len(dos), draws)), np.empty(len(dos))
        step = max(CELLS // self._size, 4)
        for group in groups.values():
            for rows in (group[start : start + step] for start in range(0, len(group), step)):
                left_out = None if without is None else without[rows]
                centres[rows], widths[rows], scatter[rows] = self._push([dos[row] for row in rows], left_out)
        return centres, widths, scatter

    def _push(self, dos: Sequence[Do], without: Array | None) -> tuple[Array, Array, Array]:
        """Draws through the graph. With noise, each draw is run twice, with opposite noises."""
        names, values = frozenset(dos[0]), self._set_values(dos)
        scores, copies = joint_scores(2 * len(self._nodes)), 1 + self._noisy
        for place, node in enumerate(self._nodes):
            if node in names:
                continue
            mechanism = self._mechanisms[node]
            mean, sd = mechanism.predict(
                self._x(node, names, values), None if without is None else self._rows[node][without]
            )
            noise = np.sqrt(mechanism.noise)
            if node != self._outcome.name:
                luck = np.concatenate([scores[-1 - place], -scores[-1 - place]]) if self._noisy else 0
                values[node] = mechanism.warp.inverse(
                    mean + sd * np.tile(scores[place], copies) + noise * luck
                )
        shape = (len(dos), copies, DRAWS if self.intermediates else 1)
        mean, sd = (np.broadcast_to(a, (len(dos), shape[1] * shape[2])).reshape(shape) for a in (mean, sd))
        # The mean of a warped outcome lies off its median, by as much as its noise says.
        warp = mechanism.warp
        expected = (warp.inverse(mean - noise) + warp.inverse(mean + noise)).mean(1) / 2
        return warp(expected), sd.mean(1), mean.var(1).mean(1)

    def _believing(self, pending: Sequence[Do]) -> Network:
        if self._believer is None or self._believer[0] != list(pending):
            other, rows = copy.copy(self), {node: list[list[float]]() for node in self._nodes}
            for do in pending:
                values = self._set_values([do])
                for node in (node for node in self._nodes if node not in do):
                    x, mechanism = self._x(node, frozenset(do), values), self._mechanisms[node]
                    values[node] = mechanism.warp.inverse(mechanism.predict(x)[0])
                    rows[node].append([column.item() for column in x])
            other._mechanisms = {
                node: mechanism.believing(np.array(rows[node]).T) if rows[node] else mechanism
                for node, mechanism in self._mechanisms.items()
            }
            self._believer = list(pending), other
        return self._believer[1]

"""Simulating interventions by pushing particles through the fitted mechanisms.

A particle starts as an observed row. Variables that an intervention can't reach keep that row's values;
the others are drawn afresh, each particle with its own draw of the mechanism and of a residual.
"""

import copy
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from causalgp.decision.effects.columns import Coding, sorted_by
from causalgp.decision.effects.mechanism import DRAWS, Evaluation, Mechanism
from causalgp.decision.effects.plan import NATURAL, SET, Chain, Conditional, Plan, Planner, Slot
from causalgp.decision.levers import Value
from causalgp.decision.trial import Trial
from causalgp.gp.additive import regression
from causalgp.gp.additive.knots import Input, Term
from causalgp.gp.additive.scale import location_and_scale
from causalgp.gp.additive.support import Support

Array = np.ndarray
Columns = list[Array]

_REPLICATES = 16  # simulated data sets behind a conditional that the observations don't show directly
_MOST_SIMULATED = 12_000
_MOST_MODIFIERS = 150
_MOST_PROPENSITIES = 12


class Simulator:
    """The mechanisms behind one outcome, fitted when they are first needed."""

    def __init__(
        self,
        planner: Planner,
        codings: Mapping[str, Coding],
        observations: pd.DataFrame,
        particles: tuple[int, int],
        seed: int,
        *,
        treatments: Mapping[str, Sequence[Value]] | None = None,
        subgroups: Collection[str] = (),
        memory: bool = True,
    ) -> None:
        """`particles` gives the least and the most to use; between them, there is one for each row.

        `treatments` has the values that will be set. Their effect may differ a little with every other
        cause, and in any way with the variables of `subgroups`. With `memory`, neighbouring rows may be
        alike.
        """
        self._treatments, self._subgroups = treatments or {}, subgroups
        self._treated = planner.graph.descendants(self._treatments)
        keys = sorted_by(observations, codings)
        # Sorting puts like rows together, and like noise too for whatever has a part in the sorted column.
        self.in_order = memory and not keys
        self.ordered = set(codings) - planner.graph.ancestors(keys) if memory else set()
        self.planner, self.codings, self.rows, self._seed = planner, codings, len(observations), seed
        self.data = {
            name: coding.encode(observations[name] if name in observations else [np.nan] * self.rows)
            for name, coding in codings.items()
        }
        least, most = particles
        self.particles = min(most, self.rows * -(-least // self.rows)) if self.rows else DRAWS
        # Even steps through the rows in order of their outcome make a sample that is like the whole.
        places = ((np.arange(self.particles) + 0.5) * self.rows / self.particles).astype(int)
        self.starts = np.argsort(self.data[planner.outcome][0], kind="stable")[places] if self.rows else None
        self._knots: dict[str, list[Input]] = {}
        self._supports: dict[str, Support] = {}
        self._plans: dict[tuple[frozenset[str], str], Plan] = {}
        self._draws: dict[Slot, tuple[Array, Array]] = {}
        self._base: Simulator | None = None
        self._trials: Sequence[Trial] = ()
        self._mechanisms: dict[Conditional, Mechanism] = {}
        self._natural: dict[str, tuple[Columns, Array]] = {}

    def informed(self, trials: Sequence[Trial]) -> Simulator:
        """A copy whose mechanisms, other than the outcome's, also learn from what these trials measured."""
        other = copy.copy(self)
        other._base, other._trials, other._mechanisms, other._natural = self, trials, {}, {}
        return other

    def plan(self, do: frozenset[str], goal: str | None = None) -> Plan:
        key = do, goal or self.planner.outcome
        if key not in self._plans:
            self._plans[key] = self.planner.plan(*key)
        return self._plans[key]

    def run(self, plan: Plan, dos: Sequence[Mapping[str, Value]]) -> list[Evaluation]:
        """Each step at each of these settings of the same variables: arrays of (settings, particles)."""
        values: dict[Slot, Columns] = {}
        evaluations = []
        for step in plan.steps:
            x = []
            for name, kind in step.reads:
                if kind == SET:
                    x += list(self.codings[name].encode([do[name] for do in dos])[:, :, None])
                else:
                    x += self.natural(name)[0] if kind == NATURAL else values[name, kind]
            mechanism = self.mechanism(step.conditional)
            if step is plan.steps[-1]:
                evaluations.append(Evaluation(mechanism, x))
            else:
                uniform, picks = self._random(step.slot)
                evaluations.append(Evaluation(mechanism, x, picks))
                values[step.slot] = evaluations[-1].draw(uniform)
        return evaluations

    def natural(self, name: str) -> tuple[Columns, Array]:
        """A variable's undisturbed value in each particle, and where it had to be drawn.

        It is drawn where the row has a blank, and then so is everything that depends on it.
        """
        if name not in self._natural:
            conditional, data = self.planner.natural[name], self.data[name]
            seen = (
                np.full((len(data), self.particles), np.nan) if self.starts is None else data[:, self.starts]
            )
            inputs = [self.natural(other) for other in conditional.inputs]
            fresh = np.any([np.isnan(seen[0]), *(drawn for _, drawn in inputs)], axis=0)
            columns = list(seen[:, None])
            if fresh.any():
                mechanism, (uniform, picks) = self.mechanism(conditional), self._random((name, NATURAL))
                evaluation = Evaluation(mechanism, [c for columns, _ in inputs for c in columns], picks)
                columns = [np.where(fresh, *pair) for pair in zip(evaluation.draw(uniform), columns)]
            self._natural[name] = columns, fresh
        return self._natural[name]

    def hold(self, name: str, value: Value) -> None:
        """Give every particle this natural value of a variable. What depends on it keeps its row's value."""
        self._natural[name] = (
            list(self.codings[name].encode([value] * self.particles)[:, None]),
            self.natural(name)[1],
        )

    def seen(self, name: str) -> Array:
        """A variable's observed values, one to a row."""
        return self.data[name].T[~np.isnan(self.data[name][0])]

    def support(self, name: str) -> Support:
        if name not in self._supports:
            self._supports[name] = Support(self.seen(name))
        return self._supports[name]

    def mechanism(self, conditional: Conditional) -> Mechanism:
        if conditional not in self._mechanisms:
            if self._base is not None:
                found = self._updated(conditional, self._base.mechanism(conditional))
            else:
                found = self._refitted(conditional) if conditional.source else self._observed(conditional)
            self._mechanisms[conditional] = found
        return self._mechanisms[conditional]

    def _observed(self, conditional: Conditional) -> Mechanism:
        x, y = self._stack(conditional.inputs, self.data, self.rows), self.data[conditional.name]
        whole = ~np.isnan(x).any(0) & ~np.isnan(y[0])
        return self._fitted(conditional, x[:, whole], y[:, whole])

    def _fitted(self, conditional: Conditional, x: Array, y: Array) -> Mechanism:
        inputs = [knots for name in conditional.inputs for knots in self.inputs(name)]
        name, columns, key = conditional.name, list(x), self._key(conditional)
        names = [other for other in conditional.inputs for _ in self.inputs(other)]
        moved = [each for other in conditional.inputs for each in self._moved(other)]
        required = self._modifiers(names, inputs, moved)
        causes = sorted(
            (i for i, other in enumerate(names) if other in self._treated), key=lambda i: not moved[i]
        )
        ordered = name in self.ordered and not conditional.source
        fit = partial(
            regression.fit,
            inputs,
            columns,
            required=required,
            causes=causes[:_MOST_PROPENSITIES],
            confounders=set(range(len(names))) - set(causes),
            ordered=ordered,
        )
        discrete = bool(self.codings[name].levels)
        if discrete or name == self.planner.outcome:  # of which only the mean is needed
            return Mechanism(tuple(map(fit, y)), discrete, x, y, key)
        model, scale = location_and_scale(partial(fit, y[0]), inputs, columns)
        return Mechanism((model,), False, x, y, key, scale)

    def _moved(self, name: str) -> list[bool]:
        """Which of a variable's columns the treatments move. Of many names, only those that are set count."""
        coding = self.codings[name]
        if coding.width > 1 and name in self._treatments:
            return [level in self._treatments[name] for level in coding.levels]
        return [name in self._treated] * coding.width

    def _modifiers(self, names: Sequence[str], inputs: Sequence[Input], moved: Sequence[bool]) -> list[Term]:
        """Interactions of what a treatment moves with the other inputs.

        Left to selection, one that is only likely would be dropped, and with it the doubt that it raises.
        """
        pairs = [
            (i, j)
            for i, name in enumerate(names)
            for j, other in enumerate(names)
            if moved[i] and other != name and (not moved[j] or i < j)
        ]
        pairs.sort(key=lambda pair: names[pair[1]] not in self._subgroups)
        del pairs[_MOST_MODIFIERS:]
        free = [Term.of((min(i, j), max(i, j)), inputs) for i, j in pairs if names[j] in self._subgroups]
        return [*(Term.modifying(i, j, inputs) for i, j in pairs), *free]

    def _refitted(self, conditional: Conditional) -> Mechanism:
        """Fit to simulations of the source chain. Their scatter carries that chain's own uncertainty."""
        rng, sets = np.random.default_rng(self._key(conditional, "source")), []
        rows = min(3 * self.rows, _MOST_SIMULATED) or DRAWS
        for replicate in range(_REPLICATES):
            values = self._simulate(conditional.source, conditional.name, rows, replicate, rng)
            sets.append((self._stack(conditional.inputs, values, rows), values[conditional.name]))
        first = self._fitted(conditional, *sets[0])
        models = tuple(
            regression.pool([model, *(regression.refit(model, list(x), y[k]) for x, y in sets[1:])])
            for k, model in enumerate(first.models)
        )
        seen = self._stack(conditional.inputs, self.data, self.rows)
        return replace(first, models=models, x=seen[:, ~np.isnan(seen).any(0)])

    def _simulate(
        self, chain: Chain, last: str, rows: int, pick: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Rows from a chain, whose outside causes take observed values that are unrelated to its own."""
        borrowed = rng.integers(self.particles, size=rows)
        values: dict[str, Array] = {}
        for link in chain:
            for name in link.inputs:
                if name not in values:
                    values[name] = np.vstack(self.natural(name)[0])[:, borrowed]
            x = list(self._stack(link.inputs, values, rows))
            evaluation = Evaluation(self.mechanism(link), x, np.array([pick]))
            values[link.name] = np.vstack(evaluation.draw(rng.random(rows)))
            if link.name == last:
                break
        return values

    def _updated(self, conditional: Conditional, mechanism: Mechanism) -> Mechanism:
        """Each trial that measured the variable shows its mean under that intervention, with noise."""
        name, alike = conditional.name, dict[frozenset[str], list[Trial]]()
        for trial in self._trials if name != self.planner.outcome and not conditional.source else ():
            if name in trial.outcomes:
                alike.setdefault(frozenset(trial.do), []).append(trial)
        inputs, measured, spreads = [], [], []
        for names, trials in alike.items():
            plan, shape = self.plan(names, name), (len(trials), self.particles)
            if plan.identified and plan.steps[-1].conditional == conditional:
                # The last step would ask for the very mechanism that is being built.
                self._mechanisms[conditional] = mechanism
                last = self.run(plan, [trial.do for trial in trials])[-1]
                inputs.append([np.broadcast_to(column, shape) for column in last.x])
                spreads.append([np.broadcast_to(mean.var(1), len(trials)) for mean in last.means])
                measured += [trial.outcomes[name] for trial in trials]
        if not measured:
            return mechanism
        x = [np.vstack(column) for column in zip(*inputs)]
        models = tuple(
            regression.refit(
                model,
                list(mechanism.x),
                seen,
                regression.Averages(x, y, 1 / (1 + spread / model.noise)),
            )
            for model, seen, y, spread in zip(
                mechanism.models, mechanism.y, self.codings[name].encode(measured), np.hstack(spreads)
            )
        )
        return replace(mechanism, models=models)

    def inputs(self, name: str) -> list[Input]:
        """The knots of each of a variable's columns."""
        if name not in self._knots:
            coding, values = self.codings[name], self.data[name][0]
            self._knots[name] = (
                [Input.two_valued(-1, 1)] * coding.width
                if coding.levels
                else [Input.spanning(values[~np.isnan(values)], coding.span, coding.reach)]
            )
        return self._knots[name]

    def _random(self, slot: Slot) -> tuple[Array, Array]:
        """Stratified uniforms and posterior draws: the same for every intervention, so that they compare."""
        if slot not in self._draws:
            rng, size = np.random.default_rng(self._key(slot)), self.particles
            self._draws[slot] = (rng.permutation(size) + 0.5) / size, rng.permutation(size) % DRAWS
        return self._draws[slot]

    def _key(self, *what: object) -> tuple[int, int]:
        return self._seed, zlib.crc32(repr(what).encode())

    @staticmethod
    def _stack(names: Sequence[str], columns: Mapping[str, Array], rows: int) -> Array:
        return np.vstack([np.empty((0, rows)), *(columns[name] for name in names)])

"""A study's prior from a discovered model, and how it ages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causalgp.analysis.what_if import beyond_the_record
from causalgp.decision.dynamic.directions import tested_chances
from causalgp.decision.dynamic.rollout import DRAWS, Rollout
from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do, Drift, Embedding
from causalgp.decision.trial import Trial

_MOST_NOVELTY = 2.5
_SAME = 0.1  # sds within which a logged value is the one that a trial states
_JUMP = 2.0  # what a jump adds to a trial's age: it keeps a seventh of its bearing on today


class DynamicPrior:
    """Each draw of the model's posterior is one possible set of intervention functions."""

    shared = True

    def __init__(self, rollout: Rollout, levers: Mapping[str, Lever]) -> None:
        self.rollout, self._model = rollout, rollout.model
        self._levers = [
            column for name in levers for column in self._model.panel.columns_of(name, "the levers")
        ]
        marks = [{name: value} for name, lever in levers.items() for value in lever.landmarks]
        expected, noise = rollout.expected([{}, *marks]), rollout.noisy({}).var()
        self.centre = float(expected[0].mean())
        self.spread = float(np.sqrt(noise + expected.mean(axis=1).var()))
        self.run_variance = float(noise / self.spread**2)
        self._bulk = np.nanquantile(self._model.panel.values, [0.005, 0.995], axis=0).T
        self._thens: dict[tuple[int, frozenset], np.ndarray] = {}
        self._effective: dict[frozenset[str], frozenset[str]] = {}

    def embed(self, dos: Sequence[Do]) -> Embedding:
        draws = self.rollout.expected(dos)
        mean, factors = (draws.mean(axis=1) - self.centre) / self.spread, self._factors(draws)
        if not self.rollout.linear:  # the mean is itself that of a sample of noisy runs
            runs = np.array([self.rollout.noisy(do) for do in dos])
            factors["sample"] = (runs - runs.mean(axis=1, keepdims=True)) / (DRAWS * self.spread)
        levers = {name: self._novelty(name, dos) for name in self.effective(frozenset(dos[0]))}
        return Embedding(mean, factors, np.max([np.zeros(len(dos)), *levers.values()], axis=0), levers)

    def _novelty(self, name: str, dos: Sequence[Do]) -> np.ndarray:
        """The standard deviations by which a lever lies beyond the bulk of its record."""
        if name not in self._model.names or name in self._model.panel.codings:
            return np.zeros(len(dos))
        values, bulk = (
            np.array([do[name] for do in dos], dtype=float),
            self._bulk[self._model.names.index(name)],
        )
        return (np.abs(values - values.clip(*bulk)) / self._model.scales[name][1]).clip(max=_MOST_NOVELTY)

    def effective(self, names: frozenset[str]) -> frozenset[str]:
        if names not in self._effective:
            columns = {name: self._model.panel.columns_of(name, "what is set") for name in names}
            held = [column for each in columns.values() for column in each]
            self._effective[names] = frozenset(n for n in names if self.rollout.carriers(columns[n], held))
        return self._effective[names]

    def doubts(self, do: Do) -> list[str]:
        held = self.rollout.columns({name: do[name] for name in sorted(self.effective(frozenset(do)))})
        return [
            note for name, value in held.items() for note in beyond_the_record(self._model, name, [value])
        ]

    def drift(self, trials: Sequence[Trial]) -> Drift:
        """A trial is judged against what the model expected at its own time, and that surprise fades."""
        steps = [self.rollout.step_of(trial) for trial in trials]
        clock = self._clock(np.array([self.rollout.start, *steps]))
        then = np.reshape([self._then(step, trial.do) for step, trial in zip(steps, trials)], (-1, DRAWS))
        now = self.rollout.expected([trial.do for trial in trials]).reshape(-1, DRAWS)
        # The model has learned from the logged trials already, so they speak only of what it gets wrong.
        fresh = np.array([not self._logged(step, trial) for step, trial in zip(steps, trials)])
        factors = {"model": self._factors(then)["model"] * fresh[:, None]}
        return Drift((then - now).mean(axis=1), clock[1:] - clock[0], factors)

    def _logged(self, step: int, trial: Trial) -> bool:
        """Whether the record holds this very run: its setting in every step or, with none, its results."""
        model, ahead = self._model, step + 1 + np.arange(self.rollout.horizon)
        rows = np.flatnonzero(np.isin(model.steps, ahead))
        if len(rows) < len(ahead):
            return False
        held = self.rollout.columns(trial.do)
        expected = [(name, rows, value) for name, value in held.items()] or [
            (name, rows[-1:], value) for name, value in self.rollout.columns(trial.outcomes).items()
        ]
        return all(
            (
                np.abs(model.panel.values[at, model.names.index(name)] - value)
                <= _SAME * model.scales[name][1]
            ).all()
            for name, at, value in expected
        )

    def _then(self, step: int, do: Do) -> np.ndarray:
        key = step, frozenset(do.items())
        if key not in self._thens:
            then = self.rollout.moved_to(step)
            self._thens[key] = then.expected([do])[0] if then is self.rollout else then.once(do)
        return self._thens[key]

    def _factors(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        return {"model": (draws - draws.mean(axis=1, keepdims=True)) / (self.spread * np.sqrt(DRAWS))}

    def _clock(self, steps: np.ndarray) -> np.ndarray:
        """Time in units of the quickest change between the levers and the outcome."""
        carriers, equations = self.rollout.carriers(self._levers), self._model.equations
        edges = [
            (equations[name].mechanism, term)
            for name in carriers.difference(self._levers)
            for term in equations[name].listed
            if term.cause in carriers
        ]
        quickest = min((mechanism.timescale(term) for mechanism, term in edges), default=np.inf)
        jumps: list[float] = [step for mechanism, term in edges for step in mechanism.jumps(term)]
        jumps += [np.mean(ramp).item() for mechanism, term in edges for ramp in mechanism.ramps(term)]
        jumps += [
            start
            for edge, spans in self._model.structure.windows.items()
            if edge[1] in carriers
            for start, _ in spans
        ]
        # Within the record the model follows the outcome's level. Outside it, that drifts unseen too.
        unseen = steps - steps.clip(0, self._model.steps[-1])
        level = equations[self.rollout.outcome].mechanism.timescale(None)
        return (
            steps / quickest
            + unseen / level
            + _JUMP * np.searchsorted(np.unique(jumps), steps + 1, side="right")
        )


class DynamicSurrogate:
    """A `Surrogate` whose priors come from one rollout."""

    def __init__(self, rollout: Rollout, levers: Mapping[str, Lever]) -> None:
        self._rollout, self._levers = rollout, levers
        self._priors: dict[str, DynamicPrior] = {}

    def prior(self, outcome: str, observations: pd.DataFrame, trials: Sequence[Trial]) -> DynamicPrior:
        rollout = replace(self._rollout, outcome=self._rollout.model.name(outcome, "the outcome"))
        chances = tested_chances(rollout, trials)
        if outcome not in self._priors or self._priors[outcome].rollout.chances != chances:
            self._priors[outcome] = DynamicPrior(replace(rollout, chances=chances), self._levers)
        return self._priors[outcome]

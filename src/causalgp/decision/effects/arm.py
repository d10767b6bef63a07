"""One intervention's simulated mean, and the variance of it or of the difference of two."""

from collections.abc import Mapping, Sequence

import numpy as np

from causalgp.decision.effects import overlap
from causalgp.decision.effects.propagation import loadings
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Value
from causalgp.decision.trial import describe
from causalgp.gp.additive.memory import Memory

Array = np.ndarray

_UNKNOWN_FORM = 0.5  # sd for each unit of novelty: beyond the data, the form of a mechanism is itself a guess
_MANY = 0.1  # the share of unmatched units that is worth a sentence


class Arm:
    """The outcome under one intervention, in standard units. The particles' `weights` have a mean of 1."""

    def __init__(self, simulator: Simulator, do: Mapping[str, Value], weights: Array) -> None:
        planner, self.weights = simulator.planner, weights[None]
        self.do = {name: do[name] for name in planner.graph.effective(planner.outcome, do)}
        self.plan = simulator.plan(frozenset(self.do))
        self.evaluations = simulator.run(self.plan, [do])
        self.outcomes = np.broadcast_to(self.evaluations[-1].means[0][0], weights.shape)
        self.mean = float(np.mean(weights * self.outcomes))
        self.loadings = loadings(simulator, self.plan, self.evaluations, self.weights)
        self.strains = overlap.strains(simulator, self.plan, self.evaluations, np.flatnonzero(weights > 0))
        self.outside = overlap.sentences(simulator, self.do, self.strains)
        self.unmatched = overlap.unmatched(simulator, self.plan, self.evaluations, weights)
        if self.unmatched >= _MANY and not self.outside:
            self.outside.append(
                f"About {self.unmatched:.0%} of the units are unlike any that had {describe(self.do)}, "
                "so their part is extrapolated."
            )
        self.novelty = overlap.beyond_chance(max(self.unmatched, *self.strains.values()))


def combined(simulator: Simulator, arms: Sequence[Arm]) -> tuple[float, float, bool]:
    """The mean and sd of one arm, or of the first less the second; and whether memory was allowed for."""
    signed = list(zip((1, -1), arms))
    mean = sum(sign * arm.mean for sign, arm in signed)
    variance = sum(
        float(np.sum(sum(sign * arm.loadings.get(key, 0.0) for sign, arm in signed) ** 2))
        for key in sorted({key for arm in arms for key in arm.loadings})
    )
    departures = arms[0].weights[0] * (sum(sign * arm.outcomes for sign, arm in signed) - mean)
    sampling, memory = _sampling_variance(simulator, departures)
    # Two arms that are far from the data but close to each other err alike.
    guess = _UNKNOWN_FORM * np.hypot.reduce([arm.novelty for arm in arms], initial=0)
    guess *= _distance(simulator, *(arm.do for arm in arms)) if len(arms) > 1 else 1
    outcome = simulator.planner.outcome
    trend = sum(sign * arm.mean * overlap.doubted_share(arm.strains[outcome]) for sign, arm in signed)
    models = (model for arm in arms for step in arm.evaluations for model in step.mechanism.models)
    memory |= any(model.memory for model in models)
    return mean, float(np.sqrt(variance + sampling + guess**2 + trend**2)), memory


def _sampling_variance(simulator: Simulator, departures: Array) -> tuple[float, bool]:
    """The rows are themselves a sample of the causes that are left alone."""
    assert simulator.starts is not None
    size = min(simulator.rows, simulator.particles)
    variance, counts = float(np.mean(departures**2)) / size, np.bincount(simulator.starts)
    by_row = np.bincount(simulator.starts, departures)[counts > 0] / counts[counts > 0]
    if not simulator.in_order or np.ptp(by_row) < 1e-9 or (memory := Memory.of(by_row)) is None:
        return variance, False
    whole = float(memory.covariance(np.full((size, 1), 1 / size))[0, 0])
    # Values about their own mean lack the variance of that mean.
    return variance + by_row.var() * (whole / (1 - min(whole / memory.allowance, 0.5)) - 1 / size), True


def _distance(simulator: Simulator, do: Mapping[str, Value], other: Mapping[str, Value]) -> float:
    """Between two settings, in standard units, up to 1."""
    if do.keys() != other.keys():
        return 1.0
    gaps = [np.ptp(simulator.codings[name].encode([do[name], other[name]]), axis=1).max() for name in do]
    return min(float(np.linalg.norm(gaps)), 1.0)

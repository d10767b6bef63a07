"""How far an intervention takes the mechanisms from the observed rows, and what that adds to the doubt."""

from collections.abc import Iterable, Mapping

import numpy as np

from causalgp.decision.effects.mechanism import Evaluation
from causalgp.decision.effects.plan import NATURAL, SET, Plan, Step
from causalgp.decision.effects.simulator import Simulator
from causalgp.decision.levers import Value
from causalgp.gp.additive.support import STRAYS, beyond_common_support

Array = np.ndarray

MOST_NOVELTY = 2.5
_NOTABLE = 0.25  # novelty from which a setting is said to lie outside the data
_PROBES = 400


def novelty(
    simulator: Simulator, step: Step, evaluation: Evaluation, probes: int, among: Array | None = None
) -> Array:
    """For each setting, the mean novelty of a step's inputs in some particles, or in some `among` these."""
    if not evaluation.x:
        return np.zeros(1)
    among = np.arange(simulator.particles) if among is None else among
    probes = min(probes, len(among))
    some = among[((np.arange(probes) + 0.5) * len(among) / probes).astype(int)]
    columns = [column[:, some] if column.shape[1] > 1 else column for column in evaluation.x]
    moved = tuple(kind != NATURAL for name, kind in step.reads for _ in range(simulator.codings[name].width))
    found = evaluation.mechanism.support(moved).novelty(np.stack(np.broadcast_arrays(*columns), axis=-1))
    return np.minimum(found.mean(1), MOST_NOVELTY)


def strains(
    simulator: Simulator, plan: Plan, evaluations: list[Evaluation], among: Array | None = None
) -> dict[str, float]:
    """For each variable that one setting goes through, how far its inputs are from the data."""
    found: dict[str, float] = {}
    for step, evaluation in zip(plan.steps, evaluations):
        name = step.slot[0]
        found[name] = max(found.get(name, 0), float(novelty(simulator, step, evaluation, _PROBES, among)[0]))
    return found


def unmatched(simulator: Simulator, plan: Plan, evaluations: list[Evaluation], weights: Array) -> float:
    """The share of the units that are unlike all those that had the levels being set, beyond chance."""
    shares = [0.0]
    for step, evaluation in zip(plan.steps, evaluations):
        codings, x = simulator.codings, evaluation.mechanism.x
        reads = [(codings[name], kind) for name, kind in step.reads for _ in range(codings[name].width)]
        levels = [i for i, (coding, kind) in enumerate(reads) if kind == SET and coding.levels]
        fixed = [i for i, (_, kind) in enumerate(reads) if kind == NATURAL]
        had = np.all([np.isclose(x[i], evaluation.x[i].item()) for i in levels], axis=0)
        if levels and fixed and had.any():
            beyond = beyond_common_support(x[fixed].T, had, np.vstack([evaluation.x[i] for i in fixed]).T)
            shares.append(float(np.average(beyond, weights=np.abs(weights))) - (STRAYS + 1) / had.sum())
    return max(shares)


def beyond_chance(apart: float) -> float:
    """Novelty without the little that any sample's tails have, which would put a floor under every sd."""
    return apart**2 / float(np.hypot(apart, _NOTABLE))


def doubted_share(apart: Array | float) -> Array | float:
    """Far from the data a trend may well have ended: the share of a predicted change that counts as an sd."""
    return 0.75 * apart**2 / (1 + apart**2)


def beyond_range(name: str, values: Iterable[Value], low: float, high: float) -> list[str]:
    """A sentence for each of a number's values that lies outside those observed."""
    slack = 1e-12 * max(abs(high), abs(low))
    return [
        f"{name} = {value:.4g} is outside its observed range, {low:.4g} to {high:.4g}."
        for value in map(float, values)
        if not low - slack <= value <= high + slack
    ]


def sentences(simulator: Simulator, do: Mapping[str, Value], strained: Mapping[str, float]) -> list[str]:
    """One for each way in which a setting goes beyond the observations."""
    found = []
    for name in sorted(do):
        coding, seen = simulator.codings[name], simulator.seen(name)
        if not len(seen):
            found.append(f"{name} was never observed.")
        elif coding.named:
            if not (seen == coding.encode([do[name]]).T).all(1).any():
                found.append(f"{name} was never observed at {do[name]!r}.")
        else:
            low, high = coding.centre + coding.spread * np.array([seen.min(), seen.max()])
            found += beyond_range(name, [do[name]], low, high)
    if names := [name for name, strain in strained.items() if strain > _NOTABLE]:
        found.append(f"Under it, the causes of {', '.join(names)} are unlike any observed row.")
    return found

"""How the uncertainty of each mechanism reaches the outcome's mean: the delta method, in reverse mode."""

from collections.abc import Iterator

import numpy as np

from causalgp.decision.effects.mechanism import Evaluation, chances
from causalgp.decision.effects.plan import NATURAL, SET, Plan, Slot, Step
from causalgp.decision.effects.simulator import Simulator

Array = np.ndarray


def derivatives(
    simulator: Simulator, plan: Plan, evaluations: list[Evaluation], weights: Array | None = None
) -> Iterator[tuple[Step, Evaluation, list[Array]]]:
    """Each step, last first, with each particle's weighted derivative of the outcome along its means."""
    pulls: dict[Slot, list[Array]] = {plan.steps[-1].slot: [np.ones((1, 1)) if weights is None else weights]}
    for step, evaluation in zip(reversed(plan.steps), reversed(evaluations)):
        along = pulls[step.slot]
        if len(along) > 1:
            # One level can only gain what the others lose.
            usual = sum(chance * each for chance, each in zip(chances(evaluation.means), along))
            along = [each - usual for each in along]
        yield step, evaluation, along
        start = 0
        for name, kind in step.reads:
            width = simulator.codings[name].width
            if kind not in (SET, NATURAL):
                pull = pulls.setdefault((name, kind), [np.zeros((1, 1))] * width)
                for k in range(width):
                    pull[k] = pull[k] + evaluation.slope(along, start + k)
            start += width


def loadings(
    simulator: Simulator, plan: Plan, evaluations: list[Evaluation], weights: Array | None = None
) -> dict[str, Array]:
    """For each regression, how the outcome's mean at each setting depends on its standard normals."""
    factors: dict[str, Array] = {}
    for step, evaluation, along in derivatives(simulator, plan, evaluations, weights):
        found = dict(enumerate(evaluation.loadings(along)))
        if scale := evaluation.mechanism.scale:
            found[-1] = scale.logarithm.loadings(
                scale.logarithm.cells(evaluation.x), along[0] * evaluation.noise
            )
        for column, loading in found.items():
            key = f"{step.conditional} {column}"
            factors[key] = factors.get(key, 0) + loading
    return factors

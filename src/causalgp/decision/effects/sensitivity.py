"""The robustness value of Cinelli and Hazlett (2020), for each mechanism that a contrast goes through.

An omitted cause that explains the share a of a variable's residual variance, and b of that of its moved
inputs, changes the slopes on those inputs. The contrast is then biased by at most sqrt(a b / (1 - b)) times
the mechanism's exposure. The robustness value is the a = b at which that bound reaches the estimate.
"""

from collections.abc import Sequence

import numpy as np

from causalgp.decision.effects.arm import Arm
from causalgp.decision.effects.mechanism import Mechanism
from causalgp.decision.effects.plan import NATURAL, Conditional
from causalgp.decision.effects.propagation import derivatives
from causalgp.decision.effects.result import Sensitivity
from causalgp.decision.effects.simulator import Simulator
from causalgp.stats.intervals import Z95

Array = np.ndarray


def weakest_link(simulator: Simulator, arms: Sequence[Arm], mean: float, sd: float) -> Sensitivity | None:
    """The sensitivity of the first arm less the second, whose `mean` and `sd` are in standard units."""
    shifts: dict[Conditional, Array] = {}
    moved: dict[Conditional, set[str]] = {}
    for sign, arm in zip((1, -1), arms):
        for step, evaluation, along in derivatives(simulator, arm.plan, arm.evaluations, arm.weights):
            shift = np.array([[np.mean(pull * x) for x in (1, *evaluation.x)] for pull in along])
            shifts[step.conditional] = shifts.get(step.conditional, 0.0) + sign * shift
            moved.setdefault(step.conditional, set()).update(n for n, kind in step.reads if kind != NATURAL)
    exposure = {
        link: _exposure(simulator.mechanism(link), shift) for link, shift in shifts.items() if moved[link]
    }
    if not any(exposure.values()):
        return None
    link = max(exposure, key=exposure.__getitem__)
    sizes = np.maximum([abs(mean), abs(mean) - Z95 * sd], 0) / exposure[link]
    to_zero, to_doubt = (2 * sizes / (sizes + np.hypot(sizes, 2))).tolist()
    causes = [name for name in link.inputs if name in moved[link]]
    return Sensitivity((link.name, *causes), to_zero, to_doubt, _benchmark(simulator, link, causes))


def _exposure(mechanism: Mechanism, shifts: Array) -> float:
    """Residual sd x sqrt(g' E[x x']⁻¹ g), where g is the contrast's derivative along a line's weights."""
    x = np.vstack([np.ones(mechanism.x.shape[1]), mechanism.x])
    precision = np.linalg.pinv(x @ x.T / max(x.shape[1], 1), hermitian=True, rtol=1e-10)
    return float(np.sqrt(sum(m.noise * max(g @ precision @ g, 0) for m, g in zip(mechanism.models, shifts))))


def _benchmark(simulator: Simulator, link: Conditional, causes: list[str]) -> tuple[str, float, float] | None:
    """The measured input whose omission would bias a linear fit most, with its two partial R²."""
    mechanism = simulator.mechanism(link)
    names = np.array([name for name in link.inputs for _ in range(simulator.codings[name].width)])
    moved = np.isin(names, causes)
    if link.source or moved.sum() > 1 or moved.all() or len(mechanism.y) > 1:
        return None
    covariance = np.cov(np.vstack([mechanism.x, mechanism.y]))
    covariance += 1e-9 * np.eye(len(covariance))  # the indicators of a named variable add up to a constant

    def share(of: int, among: Array, name: str) -> float:
        def left(used: Array) -> float:
            at = np.flatnonzero(used)
            cross = covariance[at, of]
            return covariance[of, of] - cross @ np.linalg.solve(covariance[np.ix_(at, at)], cross)

        return float(np.clip(1 - left(among) / left(among & (names != name)), 0, 1 - 1e-9))

    shares = [
        (str(name), share(int(moved.argmax()), ~moved, name), share(len(names), np.ones_like(moved), name))
        for name in dict.fromkeys(names[~moved])
    ]
    return max(shares, key=lambda each: each[1] * each[2] / (1 - each[1]))

"""Unsettled directions in a study: what trials say of them, and whether the best setting hangs on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from causalgp.analysis.words import number
from causalgp.decision.dynamic.rollout import Rollout
from causalgp.decision.levers import Lever
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.residual import ResidualGP
from causalgp.decision.trial import Trial, describe
from causalgp.scm.unoriented import (
    Chances,
    Reading,
    UnorientedEdge,
    rival_sentence,
    rivalled_links,
    unoriented_edges,
)

_RULED_OUT = 0.02  # chance below which a reading is no longer mentioned
_NOTABLE = 0.05  # a loss worth a sentence, as a share of the outcome's spread


def _read_as(rollout: Rollout, doubt: UnorientedEdge, reading: Reading) -> Rollout:
    certain = tuple(float(each == reading) for each in Reading)
    return replace(rollout, chances={**rollout.chances, doubt.edge: certain})


def tested_chances(rollout: Rollout, trials: Sequence[Trial]) -> dict[tuple[str, str], Chances]:
    """The chances of each reading, given the trials that set one end of an edge and measured the other.

    Measurements of the outcome itself are left to the study's posterior.
    """
    found = {}
    for doubt in unoriented_edges(rollout.model, rollout.start + 1):
        log_odds, tested = np.zeros(len(Reading)), False
        for moved, measured in (doubt.edge, doubt.edge[::-1]):
            tests = [
                t for t in trials if moved in t.do and measured in t.outcomes and measured != rollout.outcome
            ]
            for reading in doubt.readings if tests else ():
                world = replace(_read_as(rollout, doubt, reading), outcome=measured)
                log_odds[reading] += sum(_log_density(world, trial) for trial in tests)
                tested = True
        if tested:
            weights = np.exp(np.minimum(log_odds - log_odds[doubt.readings].max(), 0)) * doubt.chances
            found[doubt.edge] = tuple((weights / weights.sum()).tolist())
    return found


def _log_density(rollout: Rollout, trial: Trial) -> float:
    """Under a Student-t, so that no one run decides."""
    runs = rollout.moved_to(rollout.step_of(trial)).noisy(trial.do)
    surprise = (float(trial.outcomes[rollout.outcome]) - runs.mean()) / runs.std()
    return float(-2.5 * np.log1p(surprise**2 / 4) - np.log(runs.std()))


def direction_notes(
    rollout: Rollout, posterior: ResidualGP, levers: Mapping[str, Lever], dos: Sequence[Do], sign: int
) -> Iterator[str]:
    """A paragraph for each unsettled edge on which the advice depends.

    `dos` are settings to weigh: the recommended one, then doing nothing, then others.
    """
    notable = _NOTABLE * posterior.prior.spread
    carriers = rollout.carriers(rollout.columns(dos[0]))
    for (cause, effect), grounds in rivalled_links(rollout.model).items():
        if {cause, effect} <= carriers and posterior.at([dos[0]]).sd[0] > rollout.expected(
            [dos[0]]
        ).std() / 2:
            yield (
                f"{rival_sentence(cause, effect, grounds)} The gain depends on it, and counts the link "
                "in half of the draws. Trials of this setting will settle it."
            )
    for doubt in unoriented_edges(rollout.model, rollout.start + 1):
        if levers.keys().isdisjoint(doubt.edge):
            continue
        cases, readings = [], _open_readings(rollout, posterior, doubt, dos)
        gains = {reading: sign * (means - means[1]) for reading, means in readings.items()}
        for reading, gain in gains.items():
            if gain.max() - gain[0] > notable:
                rival = int(np.argmax(gain > gain.max() - notable / 10))
                what = f"{describe(dos[rival])} is better by {number(gain[rival] - gain[0])}"
            elif gain[0] < notable < max(each[0] for each in gains.values()):
                what = "this setting gains nothing"
            else:
                continue
            cases.append(f"If {doubt.words(reading)}, {what}.")
        if cases and len(readings) > 1:
            yield " ".join(
                [f"{doubt} The best setting depends on it.", *cases, _experiment(rollout, doubt, levers)]
            )


def _open_readings(
    rollout: Rollout, posterior: ResidualGP, doubt: UnorientedEdge, dos: Sequence[Do]
) -> dict[Reading, np.ndarray]:
    """The outcome's mean at each setting, under each reading that the trials have not ruled out."""
    chances = rollout.chances.get(doubt.edge, doubt.chances)
    draws = {
        each: _read_as(rollout, doubt, each).expected(dos) for each in Reading if chances[each] > _RULED_OUT
    }
    means = {reading: each.mean(axis=1) for reading, each in draws.items()}
    telling = int(np.ptp(list(means.values()), axis=0).argmax())
    belief, before = posterior.at([dos[telling]]), rollout.expected([dos[telling]])

    def ruled_out(reading: Reading) -> bool:
        gap, sd = (
            abs(means[reading][telling] - belief.mean[0]),
            np.hypot(belief.sd[0], draws[reading][telling].std()),
        )
        return bool(gap > 3 * sd and belief.sd[0] < before.std())

    return {reading: each for reading, each in means.items() if not ruled_out(reading)}


def _experiment(rollout: Rollout, doubt: UnorientedEdge, levers: Mapping[str, Lever]) -> str:
    forwards = doubt.cause in levers
    lever, measured = doubt.edge if forwards else doubt.edge[::-1]
    reading = Reading.FITTED if forwards else Reading.REVERSED
    world, values = replace(_read_as(rollout, doubt, reading), outcome=measured), levers[lever].grid(9)
    means = world.expected([{lever: value} for value in values]).mean(axis=1)
    low, high = sorted(values[i] for i in (means.argmin(), means.argmax()))
    # Enough runs for the difference between two equal groups to be four standard errors.
    each = math.ceil(max(2, 32 * world.noisy({lever: low}).var() / max(np.ptp(means), 1e-9) ** 2))
    return (
        f"One run is too few. To settle it, set {lever} to {low:g} in {each:,} runs "
        f"and to {high:g} in {each:,}, "
        f"in random order, and record {measured}: it follows only if {doubt.words(reading)}."
    )

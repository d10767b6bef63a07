"""What a finished search recommends, and why, in words and numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from causalgp.decision.design.choice import Choice
from causalgp.decision.design.pool import Pool
from causalgp.decision.effects.api import Effect
from causalgp.decision.effects.estimates import Z95, figure, plain, with_interval
from causalgp.decision.levers import Value
from causalgp.decision.prior import Do
from causalgp.decision.surrogate.belief import Belief
from causalgp.decision.surrogate.residual import JointBelief
from causalgp.decision.trial import Trial, describe

_WORTHWHILE = 0.005  # without a stated worth, the least gain that earns a run, in sds of the target


@dataclass(frozen=True)
class Recommendation:
    """The best setting by the posterior, among those that meet the limits.

    Attributes:
        mean, sd, lower, upper: The target's mean there, with a 95% interval.
        gain, gain_sd: How much better that is than doing nothing; NaN where that is no option.
        outside: Sentences on how the setting goes beyond the data. Empty once a trial has been near it.
        limits: The probability that it meets each limit.
        meets_limits: False if no setting does so with the stated probabilities; this one then comes closest.
        next_gain, next_cost: The expected improvement from the best further trial, and its cost.
        unmeasured: Outcomes of which there is no value yet. Their figures here mean nothing.
        notes: Anything else that bears on the choice.
        context: The conditions for which it is the best.
        others: The prediction of each further target. The setting is then the balanced trade-off.
        confirmation: If it rests on a log alone, that fact and the runs that would confirm it.
    """

    target: str
    do: dict[str, Value]
    mean: float
    sd: float
    lower: float
    upper: float
    gain: float
    gain_sd: float
    outside: list[str]
    limits: dict[str, float]
    meets_limits: bool
    next_gain: float
    next_cost: float
    worth_another_run: bool
    unmeasured: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    context: dict[str, Value] = field(default_factory=dict)
    others: dict[str, Effect] = field(default_factory=dict)
    confirmation: str = ""

    def __str__(self) -> str:
        if self.target in self.unmeasured:
            return f"{_unknown([self.target])} Run a trial first."
        given = f" given {describe(self.context)}" if self.context else ""
        lines = [
            f"{'Balanced' if self.others else 'Best'} setting{given}: {describe(self.do)}.",
            f"Expected {self.target}: {with_interval(self.mean, self.sd, self.lower, self.upper)}.",
        ]
        for name, other in self.others.items():
            lines.append(_unknown([name]) if name in self.unmeasured else f"Expected {name}: {other}")
        if self.do and not np.isnan(self.gain):
            low, high = self.gain - Z95 * self.gain_sd, self.gain + Z95 * self.gain_sd
            doubt = " It may be no better." if low < 0 else ""
            gain, least, most = (figure(value, self.gain_sd, 3) for value in (self.gain, low, high))
            lines.append(f"Gain over doing nothing: {gain} ({least} to {most}).{doubt}")
        if self.outside:
            lines.append(" ".join(["It lies outside the data, and no trial has tested it.", *self.outside]))
        if not self.meets_limits:
            lines.append("No setting is yet known to meet the limits; this one comes closest.")
        for name, chance in self.limits.items():
            lines.append(_unknown([name]) if name in self.unmeasured else _meets(name, chance))
        gain = _amount(self.next_gain, self.sd)
        verdict = "is worth" if self.worth_another_run else "is probably not worth"
        another = f"Another run {verdict} its cost of {self.next_cost:g}: it should gain {gain}."
        return "\n".join([*lines, self.confirmation or another, *self.notes])


def effect_at(belief: Belief, row: int, outside: Iterable[str] = ()) -> Effect:
    one = belief.take([row])
    lower, upper = one.interval()
    return Effect(one.mean.item(), one.sd.item(), lower.item(), upper.item(), tuple(outside))


def recommended(pool: Pool) -> int:
    """The row of the best setting. Levers that the graph calls idle stay only if trials show they help."""
    if pool.aim.target in pool.unmeasured:
        return 0
    best = int(pool.merit().argmax())
    do = pool.dos[best]
    names = pool.sets.reduced(frozenset(do))
    if names >= do.keys() or not pool.sets.allows(names):
        return best
    simpler = pool.row({name: value for name, value in do.items() if name in names})
    gain, sd = _lead(pool, do, pool.dos[simpler])
    shortfall = pool.shortfall()
    return best if gain > Z95 * sd or shortfall[simpler] > shortfall[best] else simpler


def recommendation(
    pool: Pool, row: int, outside: list[str], worth: float | None, baseline: bool
) -> Recommendation:
    choice, target = Choice(pool), pool.aim.target
    following = int(choice.priority(patient=False).argmax())
    next_gain, cost = (
        max(float(choice.gains()[following]), choice.recent_gain()),
        float(pool.costs[following]),
    )
    pays = (
        next_gain > _WORTHWHILE * pool.posteriors[target].spread
        if worth is None
        else next_gain * worth > cost
    )
    gain, gain_sd = _lead(pool, pool.dos[row], {}) if baseline else (np.nan, np.nan)
    effects = {name: effect_at(pool.beliefs[name], row) for name in pool.aim.signs}
    first = effects.pop(target)
    return Recommendation(
        target,
        dict(pool.dos[row]),
        mean=first.mean,
        sd=first.sd,
        lower=first.lower,
        upper=first.upper,
        gain=gain,
        gain_sd=gain_sd,
        outside=outside,
        limits={name: float(chance[row]) for name, chance in pool.chances().items()},
        meets_limits=bool(pool.shortfall()[row] == 0),
        next_gain=next_gain,
        next_cost=cost,
        worth_another_run=bool(pays or choice.filling),
        unmeasured=list(pool.unmeasured),
        context=dict(pool.context),
        others=effects,
    )


def _lead(pool: Pool, do: Do, other: Do) -> tuple[float, float]:
    """How much better one setting is than another: mean and sd."""
    first, second = pool.believe(pool.aim.target, [do, other]).mean
    sd = pool.posteriors[pool.aim.target].difference_sd({**do, **pool.context}, {**other, **pool.context})
    return float(pool.aim.sign * (first - second)) * (do != other) + 0.0, sd


def reason(pool: Pool, choice: Choice, row: int, trials: Sequence[Trial]) -> str:
    """Why this setting is the one to try."""
    belief, sentences = pool.target, []
    if same := [t for t in trials if (t.do, t.context) == (pool.dos[row], pool.context) and not t.observe]:
        again = " It failed then." if same[-1].status == "failed" else ""
        sentences.append(f"Replicate of trial {same[-1].id}.{again}")
    if pool.unmeasured:
        return " ".join([*sentences, _unknown(pool.unmeasured), "This setting should teach the most."])
    if choice.filling:
        return " ".join(
            [*sentences, "Results are still too few to steer by. This setting should teach the most."]
        )
    sd, gain = belief.sd[row], _amount(choice.gains()[row], belief.sd[row])
    expected = ", and ".join(
        f"{name} should be {figure(each.mean[row], each.sd[row])} (sd {plain(each.sd[row], 2)})"
        for name, each in pool.beliefs.items()
        if name in pool.aim.signs
    )
    if len(pool.aim.signs) > 1:
        sentences.append(f"Looks for a better trade-off: {expected}.")
    elif pool.aim.sign:
        best = belief.mean[pool.merit().argmax()]
        if sd > abs(belief.mean[row] - best) * 4:
            sentences.append(f"Tests a setting that looks as good as any: {expected}.")
        else:
            sentences.append(f"Explores: {expected}, against {figure(best, sd)} at the best setting.")
        sentences.append(f"It is expected to gain {gain}.")
    else:
        sentences.append(f"{expected}. Its result should cut the typical sd of all effects by {gain}.")
    if isinstance(belief, JointBelief) and belief.points.joint[row, -1, 1] > 0.1:
        sentences.append("Observations say little about it.")
    return " ".join([*sentences, *(_meets(name, chance[row]) for name, chance in pool.chances().items())])


def _amount(gain: float, sd: float) -> str:
    return plain(gain, 2) if gain > 1e-3 * sd else "next to nothing"


def _unknown(names: Iterable[str]) -> str:
    return f"Nothing is known of {', '.join(names)} yet."


def _meets(name: str, chance: float) -> str:
    return f"It meets the limit on {name} with probability {np.floor(100 * chance) / 100:.2f}."

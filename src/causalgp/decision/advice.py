"""What a finished search recommends, and why, in words and numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from causalgp.decision.design.search import Search
from causalgp.decision.design.sets import Sets
from causalgp.decision.effects.estimates import Z95, figure, interval, plain, with_interval
from causalgp.decision.levers import Value
from causalgp.decision.trial import Trial, describe

_WORTHWHILE = 0.005  # without a stated worth, the least gain that earns a run, in sds of the target


@dataclass(frozen=True)
class Recommendation:
    """The best setting by the posterior, among those that meet the limits.

    Attributes:
        mean, sd, lower, upper: The target's mean there, with a 95% interval.
        gain, gain_sd: How much better that is than doing nothing.
        outside: Sentences on how the setting goes beyond the data. Empty once a trial has been near it.
        limits: The probability that it meets each limit.
        meets_limits: False if no setting does so with the stated probabilities; this one then comes closest.
        next_gain, next_cost: The expected improvement from the best further trial, and its cost.
        unmeasured: Outcomes of which there is no value yet. Their figures here mean nothing.
        notes: Anything else that bears on the choice.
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

    def __str__(self) -> str:
        if self.target in self.unmeasured:
            return f"{_unknown([self.target])} Run a trial first."
        lines = [
            f"Best setting: {describe(self.do)}.",
            f"Expected {self.target}: {with_interval(self.mean, self.sd, self.lower, self.upper)}.",
        ]
        if self.do:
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
        lines.append(f"Another run {verdict} its cost of {self.next_cost:g}: it should gain {gain}.")
        return "\n".join(lines + self.notes)


def recommended(search: Search, sets: Sets) -> int:
    """The row of the best setting. Levers that the graph calls idle stay only if trials show they help."""
    if search.aim.target in search.unmeasured:
        return 0
    best = int(search.merit().argmax())
    do = search.dos[best]
    names = sets.reduced(frozenset(do))
    if names == do.keys() or not sets.allows(names):
        return best
    simpler = search.row({name: value for name, value in do.items() if name in names})
    gain, sd = difference(search, best, simpler)
    shortfall = search.shortfall()
    return best if gain > Z95 * sd or shortfall[simpler] > shortfall[best] else simpler


def recommendation(
    search: Search, row: int, outside: list[str], worth: float | None, probability: bool
) -> Recommendation:
    (idle, mean), (_, lower), (_, upper) = interval(
        search.target.mean[[0, row]], search.target.sd[[0, row]], probability
    )
    gains = search.gains()
    following = int(search.priority(gains, np.inf, patient=False).argmax())
    gain, cost = float(gains[following]), search.costs[following]
    spread = search.posteriors[search.aim.target].prior.spread
    pays = gain > _WORTHWHILE * spread if worth is None else gain * worth > cost
    return Recommendation(
        search.aim.target,
        dict(search.dos[row]),
        mean=float(mean),
        sd=float(search.target.sd[row]),
        lower=float(lower),
        upper=float(upper),
        gain=float(search.aim.sign * (mean - idle)) + 0.0,
        gain_sd=difference(search, row, 0)[1],
        outside=outside,
        limits={name: float(chance[row]) for name, chance in search.chances().items()},
        meets_limits=bool(search.shortfall()[row] == 0),
        next_gain=gain,
        next_cost=cost,
        worth_another_run=bool(pays or search.unmeasured),
        unmeasured=list(search.unmeasured),
    )


def difference(search: Search, row: int, other: int) -> tuple[float, float]:
    """How much better one setting is than another: mean and sd."""
    pair, contrast = search.target.take([row, other]), np.array([1.0, -1.0])
    variance = contrast @ search.posteriors[search.aim.target].covariance(pair, pair) @ contrast
    return float(search.aim.sign * contrast @ pair.mean) + 0.0, float(np.sqrt(max(variance, 0)))


def reason(search: Search, row: int, gain: float, trials: Sequence[Trial], probability: bool) -> str:
    """Why this setting is the one to try."""
    belief, target, sentences = search.target, search.aim.target, []
    if same := [trial for trial in trials if trial.do == search.dos[row] and not trial.observe]:
        again = " It failed then." if same[-1].status == "failed" else ""
        sentences.append(f"Replicate of trial {same[-1].id}.{again}")
    if search.unmeasured:
        return " ".join([*sentences, _unknown(search.unmeasured), "This setting should teach the most."])
    means, sd = interval(belief.mean, belief.sd, probability)[0], belief.sd[row]
    expected = f"{target} should be {figure(means[row], sd)} (sd {plain(sd, 2)})"
    if search.aim.sign:
        best = int(search.merit().argmax())
        if sd > abs(belief.mean[row] - belief.mean[best]) * 4:
            sentences.append(f"Tests a setting that looks as good as any: {expected}.")
        else:
            sentences.append(f"Explores: {expected}, against {figure(means[best], sd)} at the best setting.")
        sentences.append(f"Its result should improve the recommendation by {_amount(gain, sd)}.")
    else:
        cut = _amount(gain, sd)
        sentences.append(f"{expected}. Its result should cut the typical sd of all effects by {cut}.")
    if belief.points.joint[row, -1, 1] > 0.1:
        sentences.append("Observations say little about it.")
    return " ".join([*sentences, *(_meets(name, chance[row]) for name, chance in search.chances().items())])


def _amount(gain: float, sd: float) -> str:
    return plain(gain, 2) if gain > 1e-3 * sd else "next to nothing"


def _unknown(names: Iterable[str]) -> str:
    return f"Nothing is known of {', '.join(names)} yet."


def _meets(name: str, chance: float) -> str:
    return f"It meets the limit on {name} with probability {np.floor(100 * chance) / 100:.2f}."

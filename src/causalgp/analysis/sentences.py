"""Links, changes, upsets and explanations in sentences."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalgp.analysis.links import LinkEffect
from causalgp.analysis.words import bare, figures, listing, name_and_unit, number, percent, signed, stamp
from causalgp.scm.drivers import siblings
from causalgp.scm.model import SCM

GUESSES = {
    "undecided": "The direction is a guess: the data fit either one.",
    "misfit": "The direction is a guess: the model doesn't fit well enough to tell.",
    "hidden cause": "The link is a guess: a hidden cause of both would look the same.",
    "sensor noise": "The link is a guess: noise in the readings would look the same.",
    "guessed same-time edge": "The link is a guess: it rests on a same-time direction that isn't settled.",
    "derived series": "The link is a guess: one series follows from another, and it may belong to either.",
}
MOST_CHANGES = 4  # of one link that are told one by one
_WORTH_TELLING = 0.05  # of the largest contribution


def link_sentence(link: LinkEffect) -> str:
    """Its sign, size and delay, how it has changed, and how sure it is."""
    what = _bent(link) if link.nonlinear else _straight(link)
    guess = GUESSES.get(link.direction, f"The link is a guess ({link.direction}).")
    doubt = "." if link.settled else f". {guess}"
    return f"{what}. Probability {percent(link.probability)}{doubt}"


def when(model: SCM, lag: int) -> str:
    return f"after {model.panel.timeline.phrase(lag)}" if lag else "in the same step"


def _straight(link: LinkEffect) -> str:
    model, (cause, per), phrase = link.model, name_and_unit(link.cause), link.model.panel.timeline.phrase
    switch = model.two_valued(link.cause) and np.ptp(model.ranges[link.cause]) == 1
    at_once = link.course == "settles" and link.horizon == link.delay
    subject = (
        _switching(model, link.cause)
        if switch
        else f"A {'lasting ' * (not at_once)}rise of 1{per} in {cause}"
    )
    start = when(model, link.delay)
    if at_once:
        timing = f" {start}"
    elif link.course == "settles":
        timing = f", starting {start} and settling within {phrase(link.horizon)}"
    else:
        timing = f" {when(model, link.horizon)}" + f", starting {start}" * (link.horizon > link.delay)
        timing += ", after which it fades" if link.course == "fades" else ", with no end in sight"
    if not link.drifts:
        return f"{subject} {_moves(link, link.headline)}{timing}"
    low, high = figures(*link.span)
    turned = (link.cause, link.effect) in model.structure.windows and not link.history[-1].any()
    now = (
        f"no longer moves {bare(link.effect)}, as the link has turned round"
        if turned
        else f"now {_moves(link, link.history[-1])}{timing}"
    )
    return f"{subject} {now}; over time this has run from {low} to {high}"


def _switching(model: SCM, cause: str) -> str:
    codings = model.panel.codings
    if model.panel.kinds[cause] != "category":
        return f"Switching {bare(cause)} on"
    source = codings[cause].source
    reference = " or ".join(
        sorted(set.intersection(*(set(codings[n].zeros) for n in siblings(model, cause))))
    )
    return f"Switching {bare(source)} from {reference} to {cause.removeprefix(f'{source}=')}"


def _moves(link: LinkEffect, band: np.ndarray) -> str:
    return moves(link.effect, link.measure, band)


def moves(name: str, measure: str, band: np.ndarray) -> str:
    """What is done to a series, from a figure and its interval."""
    (effect, unit), middle = name_and_unit(name), band[0]
    if measure == "rate ratio":
        return "multiplies the rate of {} by {:.3g} ({:.3g} to {:.3g})".format(effect, *band)
    if measure == "probability":
        effect, unit = f"the probability of {effect}", ""
    if band[1] <= 0 <= band[2]:
        return "changes {} by {}{} ({} to {})".format(effect, (shown := figures(*band))[0], unit, *shown[1:])
    size, low, high = figures(abs(middle), *sorted(np.abs(band[1:])))
    return f"{'raises' if middle > 0 else 'lowers'} {effect} by {size}{unit} ({low} to {high})"


def _bent(link: LinkEffect) -> str:
    """What to say of a link that no one slope describes."""
    model, mechanism = link.model, link.model.equations[link.effect].mechanism
    levels = listing(
        list(dict.fromkeys(bare(p.cause) for term in link.terms for p in mechanism.partners(term)))
    )
    what = (
        f"The effect of {bare(link.cause)} on {bare(link.effect)}, {when(model, link.delay)}, is nonlinear: "
        f"it depends on the level of {levels}{', and varies over time' * link.varying}"
    )
    probes = model.knots(link.effect, 64)
    slope, bend = (
        max(np.abs(part(t, probes).mean).max() for t in link.terms)
        for part in (mechanism.slope, mechanism.bend)
    )
    if slope < bend:
        return f"{what}, and a straight line misses most of it"
    return f"{what}; on average, a lasting rise of 1 {_moves(link, link.headline)}"


class _Dated(NamedTuple):
    change: Any
    before: float
    after: float


def change_sentences(link: LinkEffect, changes: pd.DataFrame) -> list[str]:
    """The dated changes of a link, from those of the lag that changes most, in the figure of its sentence."""
    own = changes[(changes.cause == link.cause) & (changes.effect == link.effect)]
    if own.empty:
        return []
    own = own[own.lag == (own.after - own.before).abs().groupby(own.lag).sum().idxmax()]
    cause, effect = bare(link.cause), bare(link.effect)
    if len(own) > MOST_CHANGES:
        first = stamp(own.time.iloc[0])
        return [f"The effect of {cause} on {effect} changes {len(own)} times, first around {first}."]
    sentences = []
    for change, *sides in _sides(link, own):
        before, after = figures(*sides)
        what = f"the effect of {cause} on {effect}" + (
            f" {change.change}"  # its average slope would not tell its size
            if link.nonlinear
            else {
                "appears": f" appears, and reaches {after}",
                "vanishes": f", {before} until then, vanishes",
                "changes sign": f" changes sign, from {before} to {after}",
                "ramps": f" moves gradually from {before} to {after}",
            }.get(change.change, f" jumps from {before} to {after}")
        )
        if change.change == "turns round":
            what = f"a link turns round: {effect} drove {cause}, and from then on {cause} drives {effect}"
        between = f"(between {stamp(change.earliest)} and {stamp(change.latest)})"
        date = (
            f"At {stamp(change.time)}"
            if change.earliest == change.latest
            else f"Around {stamp(change.time)} {between}"
        )
        if change.change == "ramps":
            date = f"From {stamp(change.earliest)} to {stamp(change.latest)}"
        sentences.append(f"{date}, {what}.")
    return sentences


def _sides(link: LinkEffect, changes: pd.DataFrame) -> Iterator[_Dated]:
    """A jump or a ramp is read at its ends, and any other change in the stretches on either side."""
    model, index = link.model, link.model.panel.timeline.index
    jumps = {step for term in link.terms for step in model.equations[link.effect].mechanism.jumps(term)}
    cuts = [0, *index.get_indexer(changes.time), len(model.steps) - 1]
    for change, first, row, last in zip(changes.itertuples(), cuts, cuts[1:], cuts[2:]):
        rows = [row - 1, row] if model.steps[row] in jumps else [(first + row) / 2, (row + last) / 2]
        if change.change == "ramps":
            rows = index.get_indexer([change.earliest, change.latest])
        yield _Dated(change, *np.interp(rows, link.rows, link.history[:, 0]))


def hidden_sentences(model: SCM, hidden: pd.DataFrame) -> list[str]:
    """On the quick hidden causes, from their table, and on noisy sensors."""
    sentences = []
    for label, rows in hidden.groupby("hidden", sort=False):
        shares = listing([f"{bare(row.series)} ({row.share:.0%})" for row in rows.itertuples()], 12)
        sentences.append(f"Something quick and unmeasured, the {label}, makes part of the noise of {shares}.")
    noisy = [
        f"{bare(name)} (sd {number(model.scales[name][1] * equation.sensor**0.5)}{name_and_unit(name)[1]})"
        for name, equation in model.equations.items()
        if equation.sensor
    ]
    return [
        *sentences,
        *([f"Readings are noisy for {listing(noisy)}. Links are between the true values."] if noisy else []),
    ]


def upset_sentence(upset: Any) -> str:
    """One row of the table of anomalies."""
    (series, unit), size = name_and_unit(upset.series), signed(upset.size)
    if upset.kind == "change":
        what = (
            f"the direct effect of {bare(upset.cause)} on {series}"
            if upset.cause
            else f"the input to {series}"
        )
        return f"From about {stamp(upset.time)}, a mechanism has changed: {what} is {size} off the model's."
    what = (
        f"had a shock of {size}{unit}"
        if upset.kind == "shock"
        else f"was read {size}{unit} off, and nothing followed"
    )
    return f"At {stamp(upset.time)}, {series} {what}" + (
        f" (probability {upset.probability:.0%})." if upset.probability < 0.99 else "."
    )


def explanation(table: pd.DataFrame, most: int = 6) -> tuple[str, list[str]]:
    """The opening of an explanation, and a line for each source that matters."""
    facts, (series, unit) = table.attrs, name_and_unit(table.attrs["series"])
    away = facts["value"] - facts["usual"]
    opening = (
        f"At {stamp(facts['time'])}, {series} was {facts['value']:.5g}{unit}: {number(abs(away))} "
        f"{'above' if away >= 0 else 'below'} its usual {facts['usual']:.5g}."
    )
    told = table[table.contribution.abs() > _WORTH_TELLING * table.contribution.abs().max()].head(most)
    return opening, [*map(_source_line, told.itertuples()), *facts["notes"]]


def _source_line(row: Any) -> str:
    size, low, high = figures(row.contribution, row.lower, row.upper)
    source = {
        "shock": f"shocks to {bare(row.Index)}",
        "rest": "the rest (what went before, and the gap between a usual value and that of usual causes)",
        "change": f"the {row.Index} (not a shock: the mechanism differs from its usual one)",
    }.get(row.kind, f"the {row.Index}")
    largest = f", the largest at {stamp(row.time)}" if row.kind in ("shock", "hidden cause") else ""
    path = f", by way of {' -> '.join(map(bare, row.path))}" if len(row.path) > 1 else ""
    return f"{'+' * (row.contribution > 0)}{size} ({low} to {high}) from {source}{largest}{path}."

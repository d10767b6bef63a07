"""A group's discovery in sentences."""

from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.sentences import GUESSES, moves
from causalgp.analysis.words import bare, listing, name_and_unit, number
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.group.fitting import PAIR, Pooled
from causalgp.discovery.summary import MOST_SENTENCES
from causalgp.scm.unoriented import AS_DRAWN

DOUBTS = GUESSES | {"subjects differ": "The direction is a guess: some subjects show the opposite one."}
SCALES = {"gaussian": "", "bernoulli": "the log odds of ", "poisson": "the log rate of "}


def headline(found: Pooled) -> str:
    least, *_, most = sorted(len(model.steps) for model, _, _ in found.models.values())
    rows = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return (
        f"A {found.settings.model} model of {len(found.names)} series in {len(found.models)} subjects, with "
        f"{rows} rows each, in steps of {_phrase(found, 1)}. False discovery rate {found.settings.fdr:.3g}."
    )


def findings(found: Pooled, links: pd.DataFrame, edges: pd.DataFrame) -> dict[str, list[str]]:
    """Sentences, under their headings. `edges` has the columns of the term table too."""
    linked = links.probability / [AS_DRAWN.get(grounds, 1.0) for grounds in links.direction]
    likely, lags = links[linked >= 0.5], edges.groupby(PAIR)
    ranked = likely.sort_values(["shown_by", "probability"], ascending=False).head(MOST_SENTENCES)
    causes = [
        _link_sentence(found, link, lags.get_group((link.cause, link.effect))) for link in ranked.itertuples()
    ]
    if more := len(links) - len(ranked):
        causes += [] if causes else ["No series was found to cause another."]
        causes.append(
            f"The table of links has {more} more{', less probable than not' * (len(likely) == len(ranked))}."
        )
    own = list(edges.cause[(edges.cause == edges.effect) & (edges.probability >= 0.5)].unique())
    sections = {
        "Causes in the group": causes or ["No series was found to cause another."],
        "Own past": [f"Their own past matters for {listing(own)}."] if own else [],
        "Model checks": _checks(found),
        "How the data were read": _notes(found),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def differences(found: Pooled, contrast: pd.DataFrame) -> list[str]:
    """The rows of a contrast that differ, in words."""
    return [
        f"The effect of {name_and_unit(row.cause)[0]} on {_scale(found, row.effect)} "
        f"{_when(found, row.lag)} is {number(row.first_mean)} for {row.first} and {number(row.second_mean)} "
        f"for {row.second} (the difference is {number(row.lower)} to {number(row.upper)})."
        for row in contrast[contrast.differs].head(MOST_SENTENCES).itertuples()
    ] or ["No effect was found to differ."]


def _phrase(found: Pooled, steps: int) -> str:
    return next(iter(found.models.values())).model.panel.timeline.phrase(steps)


def _when(found: Pooled, lag: int) -> str:
    return f"{_phrase(found, lag)} later" if lag else "in the same step"


def _scale(found: Pooled, effect: str) -> str:
    """What a single lag's strength moves."""
    return SCALES[found.likelihoods[effect]] + bare(effect)


def _agreed(row: Any, none: float = 0.0) -> bool:
    return bool((row.lower - none) * (row.upper - none) > 0 or row.same_sign == row.subjects)


def _link_sentence(found: Pooled, link: Any, lags: pd.DataFrame) -> str:
    """Its gain if that is clear, or else its strongest lag."""
    (cause, per), unit = name_and_unit(link.cause), name_and_unit(link.effect)[1] * (link.measure == "change")
    switch = any(link.cause in model.panel.codings for model, _, _ in found.models.values())
    builds = len(lags) > 1 or bool((found.links[PAIR] == link.effect).all(axis=1).any())
    edge: Any = max(lags.itertuples(), key=lambda each: abs(each.mean))
    gain, scale = np.array([link.gain, link.lower, link.upper]), _scale(found, link.effect)
    clear = bool(np.isfinite(gain).all()) and _agreed(link, link.measure == "rate ratio")
    rise = f"A {'lasting ' * (clear and builds)}rise of 1{per} in {cause}"
    rise, when = f"Switching {cause} on" if switch else rise, _when(found, link.delay if clear else edge.lag)
    if clear:
        moved = moves(link.effect, link.measure, gain)
        what = f"{rise} {moved} on average, {'starting ' * builds}{when}. It has that sign in"
    elif _agreed(edge):
        moved = moves(link.effect if unit else scale, "change", np.array([edge.mean, edge.lower, edge.upper]))
        what = f"{rise} {moved} on average, {when}; its lasting effect is unclear. It has that sign in"
    else:
        what = (
            f"The effect of {cause} on {scale} {when} has no common sign: it runs from {number(edge.min)} "
            f"to {number(edge.max)}{unit}. It is {'positive' if edge.mean > 0 else 'negative'} in"
        )
    parts = [
        f"{what} {(link if clear else edge).same_sign} of {link.subjects} subjects, and "
        f"{link.shown_by or 'none'} show{'s' * (link.shown_by <= 1)} the link alone.",
        "Its strength changes over time." * link.varying,
        "It is not a straight line." * link.nonlinear,
        f"Probability {link.probability:.0%}." * (link.probability < 0.99),
        DOUBTS.get(link.direction, ""),
    ]
    return " ".join(filter(None, parts))


def _checks(found: Pooled) -> list[str]:
    failing = [
        name
        for name, (model, _, checks) in found.models.items()
        if checks.drop(index=list(filter(model.switched, model.names))).filter(like="_p").min(axis=None)
        < LEVEL / len(model.names)
    ]
    sentences = [
        f"A check fails in {len(failing)} of {len(found.models)} subjects: {listing(failing)}."
        if failing
        else "All checks hold in every subject."
    ]
    if found.leak > 0.1:
        sentences.append(
            "Faint links run alongside the strong ones, as they do where series are measured with noise. "
            "Links that this would explain are left out."
        )
    return sentences


def _notes(found: Pooled) -> list[str]:
    owners: dict[str, list[str]] = {}
    for name, (model, _, _) in found.models.items():
        for note in model.panel.notes:
            owners.setdefault(note, []).append(name)
    notes = [
        f"{name!r} never changes within a subject, so it serves only for contrasts." for name in found.traits
    ]
    notes += [
        note if len(names) == len(found.models) else f"In {found.group} {listing(names)}: {note}"
        for note, names in owners.items()
    ]
    return notes[:MOST_SENTENCES]

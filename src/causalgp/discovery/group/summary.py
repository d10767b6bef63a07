"""A group's discovery in sentences."""

from typing import Any

import numpy as np
import pandas as pd

from causalgp.analysis.sentences import GUESSES
from causalgp.analysis.words import listing, name_and_unit, number
from causalgp.discovery.diagnostics import LEVEL
from causalgp.discovery.group.fitting import Pooled
from causalgp.discovery.summary import MOST_SENTENCES

DOUBTS = GUESSES | {"subjects differ": "The direction is a guess: some subjects show the opposite one."}


def headline(found: Pooled) -> str:
    least, *_, most = sorted(len(model.steps) for model, _, _ in found.models.values())
    rows = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return (
        f"A {found.settings.model} model of {len(found.names)} series in {len(found.models)} subjects, with "
        f"{rows} rows each, in steps of {_phrase(found, 1)}. False discovery rate {found.settings.fdr:.3g}."
    )


def findings(found: Pooled, edges: pd.DataFrame) -> dict[str, list[str]]:
    """Sentences, under their headings. `edges` has the columns of the term table too."""
    cross = edges[edges.cause != edges.effect].sort_values(["shown_by", "probability"], ascending=False)
    causes = [_edge_sentence(found, edge) for edge in cross.head(MOST_SENTENCES).itertuples()]
    if len(cross) > MOST_SENTENCES:
        causes.append(f"{len(cross) - MOST_SENTENCES} more edges are in the edge table.")
    own = list(edges.cause[edges.cause == edges.effect].unique())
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
        f"The effect of {name_and_unit(row.cause)[0]} on {name_and_unit(row.effect)[0]} "
        f"{_when(found, row.lag)} is {number(row.first_mean)} for {row.first} and {number(row.second_mean)} "
        f"for {row.second} (the difference is {number(row.lower)} to {number(row.upper)})."
        for row in contrast[contrast.differs].head(MOST_SENTENCES).itertuples()
    ] or ["No effect was found to differ."]


def _phrase(found: Pooled, steps: int) -> str:
    return next(iter(found.models.values())).model.panel.timeline.phrase(steps)


def _when(found: Pooled, lag: int) -> str:
    return f"{_phrase(found, lag)} later" if lag else "in the same step"


def _edge_sentence(found: Pooled, edge: Any) -> str:
    (cause, per), (effect, unit) = name_and_unit(edge.cause), name_and_unit(edge.effect)
    switch = any(edge.cause in model.panel.codings for model, _, _ in found.models.values())
    when, agree = _when(found, edge.lag), f"{edge.same_sign} of {edge.subjects} subjects"
    if edge.lower * edge.upper > 0 or edge.same_sign == edge.subjects:
        subject = f"Switching {cause} on" if switch else f"A rise of 1{per} in {cause}"
        low, high = (
            number(value) for value in sorted(np.sign(edge.mean) * np.array([edge.lower, edge.upper]))
        )
        what = (
            f"{subject} {'raises' if edge.mean > 0 else 'lowers'} {effect} by {number(abs(edge.mean))}{unit} "
            f"({low} to {high}) {when}, on average. It has that sign in {agree}"
        )
    else:
        what = (
            f"The effect of {cause} on {effect} {when} has no common sign: it runs from {number(edge.min)} "
            f"to {number(edge.max)}{unit}. It is {'positive' if edge.mean > 0 else 'negative'} in {agree}"
        )
    parts = [
        f"{what}, and {edge.shown_by or 'none'} show{'s' * (edge.shown_by <= 1)} the edge alone.",
        "Its strength changes over time." * edge.varying,
        "It is not a straight line." * edge.nonlinear,
        f"Probability {edge.probability:.0%}." * (edge.probability < 0.99),
        DOUBTS.get(edge.direction, ""),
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

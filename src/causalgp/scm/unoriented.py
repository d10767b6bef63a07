"""Same-time edges whose direction is a guess, and how likely each reading of them is.

All readings fit the record alike, so they give one forecast. They differ once either end is set.
The same holds for a lagged link that may only predict its effect.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from causalgp.scm.model import SCM
from causalgp.scm.terms import Term, in_force

LEAST_CHANCE = 0.15  # odds that did not decide a direction must not all but decide it here

# The grounds on which a lagged link may only predict its effect, and the chance that it does no more.
RIVALS, ONLY_PREDICTS = ("hidden cause", "sensor noise"), 0.5
# By the grounds of a guess, the chance that it is right where no odds say more. These are about the shares
# that were right on simulated systems and real series.
AS_DRAWN = {
    **dict.fromkeys(RIVALS, 1 - ONLY_PREDICTS),
    **dict.fromkeys(("misfit", "subjects differ"), 0.5),
    "undecided": 0.7,
    "derived series": 0.7,  # by convention, as for any choice that the data leave open
    "guessed same-time edge": 0.85,
}


class Reading(IntEnum):
    FITTED = 0
    REVERSED = 1
    HIDDEN = 2  # neither causes the other


Chances = tuple[float, ...]  # of each Reading


class UnorientedEdge(NamedTuple):
    cause: str
    effect: str
    chances: Chances

    @property
    def edge(self) -> tuple[str, str]:
        return self.cause, self.effect

    @property
    def readings(self) -> list[Reading]:
        return [reading for reading in Reading if self.chances[reading]]

    def words(self, reading: Reading) -> str:
        return (
            f"{self.cause} drives {self.effect}",
            f"{self.effect} drives {self.cause}",
            "a hidden cause drives both",
        )[reading]

    def __str__(self) -> str:
        *first, last = map(self.words, self.readings)
        return f"The record doesn't settle whether, within one step, {', '.join(first)} or {last}."


def unoriented_edges(model: SCM, step: int) -> list[UnorientedEdge]:
    """The unsettled edges that are in force at a step."""
    structure, found = model.structure, []
    for effect, equation in model.equations.items():
        for term in equation.listed:
            acts = term.lag == 0 and in_force(structure.windows, term, effect, np.array([step]))[0]
            grounds = structure.directions.get((term.cause, effect), "undecided")
            if acts and grounds not in ("given", "decided"):
                found.append(UnorientedEdge(term.cause, effect, _chances(model, term, effect, grounds)))
    return found


def as_drawn(model: SCM, term: Term, effect: str, grounds: str) -> float:
    """The chance that the term is a cause of the effect, given that the two are linked somehow."""
    if grounds in AS_DRAWN and not term.lag:
        return _chances(model, term, effect, grounds)[Reading.FITTED]
    return AS_DRAWN.get(grounds, 1.0)


def rivalled_links(model: SCM) -> dict[tuple[str, str], str]:
    """The lagged links that a hidden cause or sensor noise explains as well, and which of the two."""
    return {
        (cause, effect): link.grounds
        for effect, equation in model.equations.items()
        for cause, link in equation.links.items()
        if link.listed and link.grounds in RIVALS and cause != effect
    }


def rival_sentence(cause: str, effect: str, grounds: str) -> str:
    rival = "a hidden cause" if grounds == "hidden cause" else grounds
    return f"The record doesn't settle whether {cause} drives {effect} or, through {rival}, only predicts it."


def _chances(model: SCM, term: Term, effect: str, grounds: str) -> Chances:
    if grounds == "hidden cause":
        return 0.5, 0.2, 0.3
    if grounds == "misfit":  # the score of a model that doesn't fit says nothing
        return 0.5, 0.5, 0.0
    rivals = model.structure.plausible.items()
    odds = max((odds for order, odds in rivals if order.index(effect) < order.index(term.cause)), default=0)
    reverse = float(np.clip(expit(odds), LEAST_CHANCE, 0.5))
    return 1 - reverse, reverse, 0.0

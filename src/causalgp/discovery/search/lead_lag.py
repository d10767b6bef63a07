"""Which of two series comes first within a step, by their timing."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from causalgp.discovery.design import Design
from causalgp.scm.terms import Term

MOST_ROWS = 200_000
CLEAR_LEAD = 4.0  # standard errors


def _now_and_past(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The centred series, and their first lags followed by their second."""
    columns = [
        design.regressor(Term(name, lag), "")[0][-MOST_ROWS:] for lag in range(3) for name in design.names
    ]
    values = np.array(columns).T[2:]
    values -= values.mean(0)
    return values[:, : len(design.names)], values[:, len(design.names) :]


class Lead(NamedTuple):
    strength: float = 0.0  # in standard errors
    staggered: bool = False


def leads(design: Design) -> dict[tuple[str, str], Lead]:
    """The pairs (a, b) whose timing says that a comes first within a step.

    A cause that is slower than the sampling spills into the next step, so the series whose news is
    echoed a step later comes first. The exception is increments read at staggered times, such as returns
    up to different closing hours: there the echo is in the series read first. They are told apart by
    memory, since a real delay makes the follower correlate with its own past, and staggering doesn't.
    """
    (now, past), size = _now_and_past(design), len(design.names)
    own = past.T.reshape(2, size, -1).swapaxes(0, 1)  # by series, lag and row
    slopes = np.linalg.pinv(own @ own.swapaxes(1, 2), hermitian=True) @ (own @ now.T[:, :, None])
    news = now.T - (slopes.swapaxes(1, 2) @ own)[:, 0]
    news = (news / news.std(1, keepdims=True).clip(1e-12)).clip(-4, 4)
    news = (news - news.mean(1, keepdims=True)) / news.std(1, keepdims=True).clip(1e-12)
    rows, memory = len(now), (now * past[:, :size]).sum(0) / (now**2).sum(0).clip(1e-12)
    together, echo = news @ news.T / rows, news[:, :-1] @ news[:, 1:].T / rows
    strength, found = np.sign(together) * (echo - echo.T) * np.sqrt(rows / 2), {}
    for a, b in permutations(range(size), 2):
        if strength[a, b] > 0:
            expected = together[a, b] * echo[a, b]  # the follower's autocorrelation, were it a delay
            white = max(abs(memory[a]), abs(memory[b])) < 0.15
            staggered = white and expected > 2 / np.sqrt(rows) and memory[b] < expected / 2
            first, second = (b, a) if staggered else (a, b)
            found[design.names[first], design.names[second]] = Lead(float(strength[a, b]), bool(staggered))
    return found


def staggered(design: Design) -> list[tuple[str, str]]:
    """The pairs (a, b) of which a is clearly read first, clearest first."""
    timing = leads(design)
    clear = (pair for pair, lead in timing.items() if lead.staggered and lead.strength > CLEAR_LEAD)
    return sorted(clear, key=timing.__getitem__, reverse=True)

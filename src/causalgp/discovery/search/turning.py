"""Same-time edges that turn round during the record."""

from collections.abc import Callable, Mapping
from itertools import pairwise

import numpy as np

from causalgp.discovery.search.order import Rival, edges_of, same_time_causes
from causalgp.discovery.search.precedence import nearest_order
from causalgp.discovery.terms import DECISIVE, Fit, compare
from causalgp.scm.terms import Windows

CELLS = 2000  # a turn is dated to this share of the record


def stretches(by_row: np.ndarray) -> tuple[list[int], int]:
    """Cut rows where the evidence for an edge's direction changes sides (Viterbi, two states).

    Gives the first row of each stretch after the first, and the sign of the first. There are no cuts
    unless every stretch is decisive on its own.
    """
    evidence, penalty = by_row.clip(-3, 3), np.log(len(by_row)) + 2
    totals = np.cumsum([evidence, -evidence], axis=1)
    if (np.maximum.accumulate(totals, axis=1).clip(0) - totals).max(1).min() < penalty:
        return [], int(np.sign(totals[0, -1]))  # one side never gains enough to pay for a cut
    starts = np.unique(np.linspace(0, len(by_row), CELLS, endpoint=False).astype(int))
    lead, leads = 0.0, []  # how far the best path that ends forwards is ahead of the one that ends backwards
    for value in np.add.reduceat(evidence, starts).tolist():
        lead = min(max(lead, -penalty), penalty) + value
        leads.append(lead)
    side = 1 if lead > 0 else -1
    cuts: list[int] = []
    for i in range(len(leads) - 2, -1, -1):
        if side * leads[i] < -penalty:
            side, cuts = -side, [int(starts[i + 1]), *cuts]
    parts = np.split(evidence, cuts)
    sure = all(abs(part.sum()) > max(penalty, 3 * np.sqrt(part @ part)) for part in parts)
    return (cuts if sure else []), side


def find_turns(
    steps: np.ndarray,
    fits: dict[str, Fit],
    rivals: Mapping[tuple[str, str], Rival],
    refit: Callable[[Windows, str, frozenset[str], Fit], Fit],
) -> Windows:
    """The windows of the edges that turn round. `fits` gets the equations that go with them."""
    windows: dict[tuple[str, str], tuple[tuple[float, float], ...]] = {}
    for (cause, effect), rival in rivals.items():
        cuts, side = stretches(rival.margin.by_row)
        if not cuts:
            continue
        spans = tuple(pairwise([-np.inf, *map(float, steps[cuts]), np.inf]))
        trial = windows | {(cause, effect): spans[side < 0 :: 2], (effect, cause): spans[side > 0 :: 2]}
        if not _acyclic([*edges_of(fits), (effect, cause)], trial):
            continue
        pair = {
            a: refit(trial, a, same_time_causes(fits[a]) | {b}, fits[a])
            for a, b in ((cause, effect), (effect, cause))
        }
        gain = compare(pair.values(), (fits[cause], fits[effect])).log_odds
        both = effect in same_time_causes(pair[cause]) and cause in same_time_causes(pair[effect])
        if both and gain > DECISIVE + len(cuts) * np.log(len(steps)):
            windows = trial
            fits.update(pair)
    return windows


def _acyclic(edges: list[tuple[str, str]], windows: Windows) -> bool:
    def holds(edge: tuple[str, str], step: float) -> bool:
        return edge not in windows or any(start <= step < stop for start, stop in windows[edge])

    starts = {start for spans in windows.values() for start, _ in spans}
    names = tuple({name for edge in edges for name in edge})
    return all(nearest_order([edge for edge in edges if holds(edge, step)], names) for step in starts)

"""Finding the times at which a coefficient jumps, or moves to a new level along a ramp."""

from dataclasses import replace
from itertools import groupby
from math import lgamma, log
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.curve import Assessment, Column, assess
from causalgp.gp.linalg import log_sum
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import RAMP

MOST_JUMPS = 120
MOST_RAMPS = 12  # breaks among which ramps are looked for
ENDS = 50  # of segments that are tried at a time, in bounded memory
_FORWARDS = np.where(np.tri(ENDS, k=-1), 0, -np.inf)  # by end and start: no segment runs backwards


class Break(NamedTuple):
    start: int  # a bin
    leeway: float  # the log of the number of places that fit about as well
    size: float
    width: int = 0  # in bins


def partition(
    score: np.ndarray, information: np.ndarray, cells: int, penalty: float
) -> list[tuple[int, float]]:
    """The bins at which the best piecewise-constant curve breaks, each with the log of its leeway.

    Optimal partitioning on about `cells` coarse cells finds the breaks; each is then placed to the bin.
    """
    scores, weights = np.zeros((2, len(score) + 1))  # cumulative; a gain is score² / (2 information)
    scores[1:], weights[1:] = score.cumsum(), 2 * information.cumsum()
    ridged = weights + (1e-9 * weights[-1] + 1e-300)

    def gain(start: Any, stop: Any) -> np.ndarray:
        pull = scores[stop] - scores[start]
        return pull * pull / (ridged[stop] - weights[start])

    cells = min(cells, len(score))
    edges = (np.arange(cells + 1) * (len(score) / cells)).astype(int)
    edges[-1] = len(score)
    best, previous = np.zeros(cells + 1), np.zeros(cells + 1, dtype=int)
    for first in range(1, cells + 1, ENDS):
        ends = slice(first, first + ENDS)
        gains = gain(edges[: ends.stop], edges[ends, None])
        each, totals = np.arange(len(gains)), gains[:, :first] + best[:first]
        previous[ends] = totals.argmax(1)
        best[ends] = totals[each, previous[ends]] - penalty
        among, reached = gains[:, first:] + _FORWARDS[: len(each), : len(each)], best[ends]
        while True:  # each round allows one more break among these ends
            totals = among + reached
            starts = totals.argmax(1)
            through = totals[each, starts] - penalty
            if not len(better := (through > reached).nonzero()[0]):
                break
            reached[better], previous[first + better] = through[better], first + starts[better]
    cuts, i = [len(score)], cells
    while i:
        i = previous[i]
        cuts.insert(0, int(edges[i]))
    found = []
    while len(cuts) > 2:
        places = slice(cuts[0] + 1, cuts[2])
        profile = gain(cuts[0], places) + gain(places, cuts[2])
        top = profile[place := int(profile.argmax())]
        # A jump inside a coarse cell is fenced in by two breaks, and one is idle once the other has moved.
        if top - gain(cuts[0], cuts[2]) < penalty:
            del cuts[1]
            continue
        cuts[:2] = [places.start + place]
        found.append((cuts[0], log(np.exp(np.maximum(profile - top, -60)).sum())))
    return found


def level_shifts(values: np.ndarray) -> list[int]:
    """The rows at which a series seems to move to a new level, as a place for the search to start.

    A few memories are tried, each with its best shifts, against the best memory with none.
    """
    n, ones = len(values) - 1, np.ones(len(values) - 1)
    now, last = values[1:] - values[1:].sum() / n, values[:-1] - values[:-1].sum() / n
    memories = np.array([[0.0], [0.5], [0.8]])

    def loss(squares: Any) -> Any:
        return n / 2 * np.log(np.maximum(squares / n, 0) + 1e-12)

    options = []
    for news in (filtered := now - memories * last):
        moves = news[1:] - news[:-1]
        variance = moves.dot(moves) / (2 * len(moves)) + 1e-12
        cuts = [cut for cut, _ in partition(news / variance, ones / variance, 100, 2 * log(n))]
        if 0 < len(cuts) <= 30:
            bounds = np.array([0, *cuts, n])
            lengths = bounds[1:] - bounds[:-1]
            left = news - (np.add.reduceat(news, bounds[:-1]) / lengths).repeat(lengths)
            options.append((loss(left.dot(left)) + 1.5 * log(n) * len(cuts), cuts))
    if not options:
        return []
    least, cuts = min(options)
    news = now - last * (now @ last) / (last @ last + 1e-12)
    if loss(news.dot(news)) <= least:
        return []
    # Stairs fit a smooth trend too, but a few cosines fit it better.
    cosines = fft.dct(filtered, norm="ortho")[:, 1 : min(n // 4, 60)]
    lefts = (filtered**2).sum(1, keepdims=True) - (cosines**2).cumsum(1)
    smooth = (loss(lefts) + log(n) / 2 * np.arange(1, lefts.shape[1] + 1)).min()
    return [cut + 1 for cut in cuts] if least < smooth else []


def _ramp(score: np.ndarray, information: np.ndarray, step: float) -> tuple[Break, float] | None:
    """The best ramp between two levels, and its gain in log likelihood. `step` is roughly its size."""
    count, total = len(score), information.sum()
    # A narrower one would fit as a jump does.
    narrowest = max(3, 36 * count / max(step**2 * total, 1e-300))
    widths = [int(width) for k in range(24) if (width := narrowest * 2 ** (k / 2)) < 0.6 * count]
    if not widths:
        return None
    # A ramp is the difference of two hinges. Counted from the end, sums along a hinge are cumulative sums.
    hinged = np.zeros((2, count))
    hinged[:, 1:] = score[:0:-1] - information[:0:-1] * (score.sum() / total), information[:0:-1]
    pulls, masses = hinged.cumsum(1).cumsum(1)
    squares, spans = 2 * masses.cumsum() - masses, np.array(widths) + 1
    span = spans.repeat(count - spans)
    top = np.concatenate([np.arange(count - width - 2, -1, -1) for width in widths])
    foot = top + span  # of every ramp of every width
    pull, above = pulls[foot] - pulls[top], masses[top]
    left = squares[foot] - squares[top] - 2 * span * above - (masses[foot] - above) ** 2 / total
    left = np.maximum(left, 1e-9 * total * span**2)
    gains = pull * pull / (2 * left)
    best = gains.argmax()
    leeway = log_sum(gains) - log(len(widths)) - gains[best] + RAMP
    size = span[best] * pull[best] / left[best]
    return Break(int(count - foot[best]), leeway, size, int(span[best] - 1)), gains[best]


def _softened(breaks: list[Break], score: np.ndarray, information: np.ndarray) -> list[Break]:
    """With a ramp in the place of each jump, or run of jumps in one direction, that a ramp fits better."""
    result: list[Break] = []
    for _, group in groupby(enumerate(breaks), key=lambda item: item[1].size > 0):
        places, run = zip(*group)
        first = result[-1].start + result[-1].width if result else 0
        last = breaks[places[-1] + 1].start if places[-1] + 1 < len(breaks) else len(score)
        own, weights = score[first:last], information[first:last]
        cuts = [0, *(each.start - first for each in run)]
        pulls, masses = np.add.reduceat(own, cuts).tolist(), np.add.reduceat(weights, cuts).tolist()
        stairs = sum(pull**2 / max(mass, 1e-300) for pull, mass in zip(pulls, masses))
        gain = (stairs - sum(pulls) ** 2 / max(sum(masses), 1e-300)) / 2
        gain += sum(each.leeway for each in run) - (len(run) - 1) * (log(len(score)) + 2)
        ramp = _ramp(own, weights, sum(each.size for each in run))
        better = ramp and ramp[1] + ramp[0].leeway > gain
        result += [ramp[0]._replace(start=first + ramp[0].start)] if ramp and better else run
    return result


def with_jumps(
    rest: Posterior, j: int, column: Column, smooth: Assessment, rungs: range, known: int
) -> BlockPrior:
    """The part without cosines that suits term `j` best: a constant, or a constant and jumps or ramps.

    `known` is how many jumps an earlier look found.
    """
    bins, posterior = rest.sums.bins, rest.including({j: smooth.prior})
    information = rest.sums.products(j)[:, j]
    score = posterior.scores(j) + information * posterior.curves[j]
    found = partition(score, information, max(150, 2 * smooth.prior.layout.waves, 8 * known), log(bins.count))
    options = [(smooth.gain, column.constant())]
    if column.shared:
        common = replace(column, trend=False).first_guess(bins)
        common = replace(common, log_prior=column.cost - len(column.shared))
        options.append((assess(rest, j, column, range(0), fixed=common).gain, common))
    if not 0 < len(found) <= MOST_JUMPS:
        return max(options, key=lambda option: option[0])[1]
    starts = np.array([0] + [cut for cut, _ in found])
    levels = np.add.reduceat(score, starts) / np.maximum(np.add.reduceat(information, starts), 1e-300)

    breaks = [Break(*each, size) for each, size in zip(found, (levels[1:] - levels[:-1]).tolist())]

    def shape(chosen: list[Break]) -> BlockPrior:
        n = len(chosen)
        # Any number n of breaks has prior 1 / n(n + 1), and their places are uniform.
        cost = log(n * (n + 1)) - lgamma(n + 1) + sum(log(bins.count) - b.leeway for b in chosen) + 1
        starts, widths = (
            tuple(bins.width * each for each in part) for part in zip(*((b.start, b.width) for b in chosen))
        )
        variances = np.array([column.variance] + [sum(b.size**2 for b in chosen) / n] * n)
        return BlockPrior(
            Layout(0, starts, widths if any(widths) else ()), variances, log_prior=column.cost - cost
        )

    every = shape(breaks)
    options.append((assess(rest, j, column, range(0), fixed=every).gain, every))
    # Stairs that are far behind the smooth curve follow swings, and no ramp will do better.
    hopeful = len(breaks) <= MOST_RAMPS and options[-1][0] > smooth.gain - 12
    if hopeful and (softened := _softened(breaks, score, information)) != breaks:
        ramps = shape(softened)
        options.append((assess(rest, j, column, range(0), fixed=ramps).gain, ramps))
    # On a drifting curve most breaks are just stairs; the real ones stand out beside the smooth fit.
    left, pull = posterior.conditional(j, every.layout)
    sharpness = pull[1:] ** 2 / (2 * left.diagonal()[1:] + 2 / every.variances[1:])
    sharpest = [i for i in (-sharpness).argsort()[:6].tolist() if sharpness[i] > 3]
    for n in range(1, len(sharpest) + 1):
        fixed = shape([breaks[i] for i in sorted(sharpest[:n])])
        options.append((assess(rest, j, column, rungs, fixed=fixed).gain, fixed))
        if options[-1][0] < max(gain for gain, _ in options) - 4:
            break
    return max(options, key=lambda option: option[0])[1]

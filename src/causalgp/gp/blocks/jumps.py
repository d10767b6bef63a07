"""Finding the times at which a coefficient jumps, or moves to a new level along a ramp."""

from dataclasses import replace
from itertools import groupby
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy import fft

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.curve import Assessment, Column, assess
from causalgp.gp.linalg import log_sum
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import RAMP

MOST_JUMPS = 120
MOST_RAMPS = 12  # breaks among which ramps are looked for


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
    scores, weights = (np.concatenate([[0], np.cumsum(values)]) for values in (score, information))
    ridge = 1e-9 * weights[-1] + 1e-300

    def gain(start: np.ndarray | int, stop: np.ndarray | int) -> np.ndarray:
        return (scores[stop] - scores[start]) ** 2 / (2 * (weights[stop] - weights[start] + ridge))

    edges = np.unique(np.linspace(0, len(score), cells + 1).astype(int))
    best, previous = np.zeros(len(edges)), np.zeros(len(edges), dtype=int)
    for first in range(1, len(edges), 48):  # many ends of segments at a time, in bounded memory
        ends = slice(first, first + 48)
        starts, stops = edges[: ends.stop], edges[ends, None]
        gains = np.where(starts < stops, gain(np.minimum(starts, stops), stops) - penalty, -np.inf)
        best[ends], last, each = -np.inf, None, np.arange(len(stops))
        while (key := best[ends].tobytes()) != last:  # each round allows one more break among these ends
            totals, last = best[: ends.stop] + gains, key
            previous[ends] = totals.argmax(1)
            best[ends] = totals[each, previous[ends]]
    cuts, i = [len(score)], len(edges) - 1
    while i:
        i = previous[i]
        cuts.insert(0, int(edges[i]))
    found = []
    while len(cuts) > 2:
        places = np.arange(cuts[0] + 1, cuts[2])
        profile = gain(cuts[0], places) + gain(places, cuts[2])
        # A jump inside a coarse cell is fenced in by two breaks, and one is idle once the other has moved.
        if profile.max() - gain(cuts[0], cuts[2]) < penalty:
            del cuts[1]
            continue
        cuts[:2] = [int(places[profile.argmax()])]
        found.append((cuts[0], log_sum(profile) - profile.max()))
    return found


def level_shifts(values: np.ndarray) -> list[int]:
    """The rows at which a series seems to move to a new level, as a place for the search to start.

    A few memories are tried, each with its best shifts, against the best memory with none.
    """
    n, ones = len(values) - 1, np.ones(len(values) - 1)
    now, last = values[1:] - values[1:].mean(), values[:-1] - values[:-1].mean()
    options: list[tuple[float, list[int]]] = [(np.inf, [])]
    news = now - last * (now @ last) / (last @ last + 1e-12)
    least = n / 2 * np.log(news.var() + 1e-12)
    for memory in (0.0, 0.5, 0.8):
        news = now - memory * last
        # Stairs fit a smooth trend too, but a few cosines fit it better.
        left = news.var() - np.cumsum(fft.dct(news, norm="ortho")[1 : min(n // 4, 60)] ** 2) / n
        least = min(
            least, (n / 2 * np.log(left.clip(1e-12)) + np.log(n) / 2 * np.arange(1, len(left) + 1)).min()
        )
        variance = np.mean(np.diff(news) ** 2) / 2 + 1e-12
        cuts = [cut for cut, _ in partition(news / variance, ones / variance, 100, 2 * np.log(n))]
        if 0 < len(cuts) <= 30:
            lengths = np.diff([0, *cuts, n])
            left = news - np.repeat(np.add.reduceat(news, [0, *cuts]) / lengths, lengths)
            options.append((n / 2 * np.log(left.var() + 1e-12) + 1.5 * np.log(n) * len(cuts), cuts))
    loss, cuts = min(options)
    return [cut + 1 for cut in cuts] if loss < least else []


def _ramp(score: np.ndarray, information: np.ndarray, step: float) -> tuple[Break, float] | None:
    """The best ramp between two levels, and its gain in log likelihood. `step` is roughly its size."""
    count, total = len(score), information.sum()
    # A narrower one would fit as a jump does.
    narrowest = max(3, 36 * count / max(step**2 * total, 1e-300))
    widths = [int(width) for width in narrowest * 2 ** np.arange(0, 12, 0.5) if width < 0.6 * count]
    if not widths:
        return None
    centred, bins = score - information * score.sum() / total, np.arange(count)
    sums = np.cumsum([centred, centred * bins, *(information * bins**k for k in (0.0, 1.0, 2.0))], axis=1)
    sums, options = np.pad(sums, ((0, 0), (1, 0))), []
    for width in widths:
        starts = np.arange(1, count - width)
        inside, after = sums[:, starts + width] - sums[:, starts], sums[:, -1:] - sums[:, starts + width]
        zero, slope = starts - 1.0, 1 / (width + 1)
        pull = slope * (inside[1] - zero * inside[0]) + after[0]
        mass = slope * (inside[3] - zero * inside[2]) + after[2]
        square = slope**2 * (inside[4] - 2 * zero * inside[3] + zero**2 * inside[2]) + after[2]
        left = np.maximum(square - mass**2 / total, 1e-9 * total)
        gains = pull**2 / left / 2
        best = int(gains.argmax())
        options.append((gains[best], log_sum(gains), best + 1, pull[best] / left[best], width))
    gain, _, start, size, width = max(options)
    leeway = log_sum(np.array([option[1] for option in options])) - np.log(len(widths)) - gain + RAMP
    return Break(start, leeway, size, width), gain


def _softened(breaks: list[Break], score: np.ndarray, information: np.ndarray) -> list[Break]:
    """With a ramp in the place of each jump, or run of jumps in one direction, that a ramp fits better."""
    result: list[Break] = []
    for _, group in groupby(enumerate(breaks), key=lambda item: item[1].size > 0):
        places, run = zip(*group)
        first = result[-1].start + result[-1].width if result else 0
        last = breaks[places[-1] + 1].start if places[-1] + 1 < len(breaks) else len(score)
        own, weights = score[first:last], information[first:last]
        cuts = [0, *(each.start - first for each in run)]
        stairs = np.add.reduceat(own, cuts) ** 2 / np.add.reduceat(weights, cuts).clip(1e-300)
        gain = (stairs.sum() - own.sum() ** 2 / max(weights.sum(), 1e-300)) / 2
        gain += sum(each.leeway for each in run) - (len(run) - 1) * (np.log(len(score)) + 2)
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
    score = posterior.scores()[:, j] + information * posterior.curves[j]
    found = partition(
        score, information, max(150, 2 * smooth.prior.layout.waves, 8 * known), np.log(bins.count)
    )
    options = [(smooth.gain, column.constant())]
    if column.shared:
        common = replace(column, trend=False).first_guess(bins)
        common = replace(common, log_prior=column.cost - len(column.shared))
        options.append((assess(rest, j, column, range(0), fixed=common).gain, common))
    if not 0 < len(found) <= MOST_JUMPS:
        return max(options, key=lambda option: option[0])[1]
    starts = np.array([0] + [cut for cut, _ in found])
    levels = np.add.reduceat(score, starts) / np.maximum(np.add.reduceat(information, starts), 1e-300)

    breaks = [Break(*each, size) for each, size in zip(found, np.diff(levels))]

    def shape(chosen: list[Break]) -> BlockPrior:
        n = len(chosen)
        # Any number n of breaks has prior 1 / n(n + 1), and their places are uniform.
        cost = np.log(n * (n + 1)) - lgamma(n + 1) + sum(np.log(bins.count) - b.leeway for b in chosen) + 1
        starts, widths = (
            tuple(bins.width * each for each in part) for part in zip(*((b.start, b.width) for b in chosen))
        )
        variances = np.array([column.variance] + [np.mean([b.size**2 for b in chosen])] * n)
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
    sharpest = [int(i) for i in np.argsort(-sharpness)[:6] if sharpness[i] > 3]
    for n in range(1, len(sharpest) + 1):
        fixed = shape([breaks[i] for i in sorted(sharpest[:n])])
        options.append((assess(rest, j, column, rungs, fixed=fixed).gain, fixed))
        if options[-1][0] < max(gain for gain, _ in options) - 4:
            break
    return max(options, key=lambda option: option[0])[1]

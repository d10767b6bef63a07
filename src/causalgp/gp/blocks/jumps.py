"""Finding the times at which a coefficient jumps."""

from dataclasses import replace
from math import lgamma

import numpy as np
from scipy import fft

from causalgp.gp.basis import Layout
from causalgp.gp.blocks.curve import Assessment, Column, assess
from causalgp.gp.linalg import log_sum
from causalgp.gp.posterior import BlockPrior, Posterior

MOST_JUMPS = 120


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
    for first in range(1, len(edges), 64):  # the gains of many segments at a time, in bounded memory
        stops = edges[first : first + 64, None]
        for i, gains in enumerate(gain(np.minimum(edges[: first + 63], stops), stops), first):
            totals = best[:i] + gains[:i]
            previous[i] = start = totals.argmax()
            best[i] = totals[start] - penalty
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


def with_jumps(
    rest: Posterior, j: int, column: Column, smooth: Assessment, rungs: range, known: int
) -> BlockPrior:
    """The part without cosines that suits term `j` best: a constant, or a constant and jumps.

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

    def shape(chosen: list[int]) -> BlockPrior:
        n = len(chosen)
        # Any number n of jumps has prior 1 / n(n + 1), and their places are uniform.
        cost = np.log(n * (n + 1)) - lgamma(n + 1) + sum(np.log(bins.count) - found[i][1] for i in chosen) + 1
        size = np.mean(np.diff(levels)[chosen] ** 2)
        layout = Layout(0, tuple(found[i][0] * bins.width for i in chosen))
        return BlockPrior(layout, np.array([column.variance] + [size] * n), log_prior=column.cost - cost)

    every = shape(list(range(len(found))))
    options.append((assess(rest, j, column, range(0), fixed=every).gain, every))
    # On a drifting curve most breaks are just stairs; the real ones stand out beside the smooth fit.
    left, pull = posterior.conditional(j, every.layout)
    sharpness = pull[1:] ** 2 / (2 * left.diagonal()[1:] + 2 / every.variances[1:])
    sharpest = [int(i) for i in np.argsort(-sharpness)[:6] if sharpness[i] > 2.5]
    for n in range(1, len(sharpest) + 1):
        fixed = shape(sorted(sharpest[:n]))
        options.append((assess(rest, j, column, rungs, fixed=fixed).gain, fixed))
        if options[-1][0] < max(gain for gain, _ in options) - 10:
            break
    return max(options, key=lambda option: option[0])[1]

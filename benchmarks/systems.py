"""Simulated systems with a known truth, for the benchmarks. An edge is (cause, effect, lag)."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Simulated(NamedTuple):
    data: pd.DataFrame
    coefficients: dict  # edge: its strength on each row
    hidden: pd.DataFrame  # the confounder terms

    @property
    def cross_edges(self):
        return {edge for edge in self.coefficients if edge[0] != edge[1]}


def simulate(names, coefficients, noise, hidden=0.0):
    """Solve x(t) = B(t) x(t) + sum of A_p(t) x(t - p) + hidden(t) + noise(t)."""
    rows, size = noise.shape
    depth, place = max([1, *(lag for *_, lag in coefficients)]), {name: i for i, name in enumerate(names)}
    hidden = np.broadcast_to(hidden, noise.shape)
    paths = {edge: np.broadcast_to(path, rows) for edge, path in coefficients.items()}
    x = np.zeros((depth + rows, size))
    for start in range(0, rows, 1000):
        chunk = slice(start, min(start + 1000, rows))
        weights = np.zeros((chunk.stop - start, size, depth + 1, size))
        for (cause, effect, lag), path in paths.items():
            weights[:, place[effect], depth - lag, place[cause]] = path[chunk]
        mixing = np.linalg.inv(np.eye(size) - weights[:, :, -1])
        past = mixing @ weights[:, :, :-1].reshape(-1, size, depth * size)
        news = np.einsum("tij,tj->ti", mixing, noise[chunk] + hidden[chunk])
        for t, (matrix, new) in enumerate(zip(past, news), start):
            x[depth + t] = matrix @ x[t : depth + t].ravel() + new
    return Simulated(pd.DataFrame(x[depth:], columns=names), paths, pd.DataFrame(hidden, columns=names))


def simulation_1(seed, c=1.0, rows=1500):
    """Simulations 1 to 3 are those of Huang, Zhang and Schölkopf (2015), with t = row / 100."""
    sine, cosine = np.sin(c * np.arange(rows) / 100), np.cos(c * np.arange(rows) / 100)
    lagged = [[0.3 * sine + 0.33, 0.2 * cosine + 0.05], [0.2 * sine + 0.1, 0.5 * cosine + 0.025]]
    paths = {(f"x{j + 1}", f"x{i + 1}", 1): lagged[i][j] for i in range(2) for j in range(2)}
    noise = 0.1 * np.random.default_rng(seed).standard_normal((rows, 2))
    return simulate(["x1", "x2"], paths | {("x1", "x2", 0): 0.2 * cosine}, noise)


def simulation_2(seed, rows=2000):
    t = np.arange(rows) / 100
    paths = {("x1", "x1", 1): np.sin(t) / 2, ("x2", "x2", 1): 0.35 * np.cos(t) + 0.35}
    hidden = [0.3, 0.2] * np.cos(2 * (t[:, None] - [0.01, 0]) + 0.5)
    return simulate(["x1", "x2"], paths, 0.1 * np.random.default_rng(seed).standard_normal((rows, 2)), hidden)


SHAPES = ("Laplace", "sinc and polynomial", "step", "noisy square wave")


def simulation_3(seed, shape, rows=1500):
    """The paper names these shapes without their formulas, so the formulas are ours."""
    rng, t = np.random.default_rng(seed), np.arange(rows) / 100
    paths = (
        np.exp(-np.abs(t - 7.5) / 1.5),
        0.8 * np.sinc(t / 1.5 - 3) + 0.004 * (t - 5) ** 2,
        np.where(t < 6.17, 0.2, 0.9),
        0.5 * np.sign(np.sin(1.7 * t + 1)) + 0.05 * rng.standard_normal(rows),
    )
    noise = [1, 0.5] * rng.standard_normal((rows, 2))
    return simulate(["x1", "x2"], {("x1", "x2", 0): paths[SHAPES.index(shape)]}, noise)


def network(seed, size=5, rows=1000, varying=0.5, degree=1.0, noise="laplace", hidden=0.5):
    """A random stable network with about `degree` lagged and `degree` same-time causes a series.

    A share `varying` of the edges swings through zero, and a share `hidden` of the series has a trend.
    """
    rng, time = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, rows)
    names, count = [f"s{i:02}" for i in range(size)], round(degree * size)
    rank, off_diagonal = rng.permutation(size), np.argwhere(~np.eye(size, dtype=bool))
    forward = off_diagonal[rank[off_diagonal[:, 0]] < rank[off_diagonal[:, 1]]]
    paths = {(name, name, 1): np.full(rows, rng.uniform(0.15, 0.4)) for name in names}
    for lag, pairs in ((0, forward), (1, off_diagonal)):
        for cause, effect in rng.permutation(pairs)[:count]:
            swing = np.cos(rng.uniform(0.7, 3) * time + rng.uniform(0, 2 * np.pi))
            level = np.full(rows, 0.75 * rng.choice([-1, 1]))
            paths[names[cause], names[effect], lag] = rng.uniform(0.35, 0.6) * (
                swing if rng.random() < varying else level
            )
    while _radius(names, paths) > 0.95:
        paths = {edge: path * (0.9 if edge[2] else 1) for edge, path in paths.items()}
    shocks = (
        rng.laplace(0, 0.5**0.5, (rows, size)) if noise == "laplace" else rng.standard_normal((rows, size))
    )
    trend = np.outer(np.sin(1.5 * time + rng.uniform(0, 2 * np.pi)), rng.random(size) < hidden)
    return simulate(names, paths, shocks * rng.uniform(0.7, 1.3, size), trend)


def _radius(names, paths):
    """The largest spectral radius of a one-lag system, at 30 times."""
    weights = np.zeros((2, 30, len(names), len(names)))
    for (cause, effect, lag), path in paths.items():
        weights[lag, :, names.index(effect), names.index(cause)] = path[
            np.linspace(0, len(path) - 1, 30).astype(int)
        ]
    return np.abs(np.linalg.eigvals(np.linalg.solve(np.eye(len(names)) - weights[0], weights[1]))).max()


def cross_edges(table):
    """The edges between different series in an edge table."""
    return {edge for edge in zip(table.cause, table.effect, table.lag) if edge[0] != edge[1]}


def f1(found, truth):
    return 1 - len(found ^ truth) / max(len(found) + len(truth), 1)

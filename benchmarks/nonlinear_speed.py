"""Time and recovery of the nonlinear model on simulated networks of growing length, on one core.

Each series remembers its last value. There are 1.4 edges a series, at lags 0 to 2, each along one of six
curves; 40% of them change in size over time.
"""

import argparse
import time

import numpy as np
import pandas as pd

import causalgp as cg

CURVES = (
    lambda x: np.tanh(2 * x),
    lambda x: np.cos(1.7 * x),
    lambda x: np.sin(2 * x),
    lambda x: 2 * np.exp(-x * x) - 1,
    lambda x: max(x, 0) - 0.4,
    lambda x: 0.6 * x,
)


def simulate(seed, size, rows):
    rng, edges = np.random.default_rng(seed), {}
    while len(edges) < round(1.4 * size):
        pair, lag = rng.choice(size, 2, replace=False).tolist(), int(rng.choice([0, 0, 1, 1, 2]))
        wave = np.sin(2 * np.pi * (np.linspace(0, rng.uniform(0.5, 2), rows) + rng.random()))
        path = (
            rng.choice([-1, 1]) * rng.uniform(0.6, 1) * (np.ones(rows) if rng.random() < 0.6 else 0.5 + wave)
        )
        edges[*(pair if lag else sorted(pair)), lag] = CURVES[rng.integers(len(CURVES))], path
    memory, x = rng.uniform(0.1, 0.6, size), 0.9 * rng.normal(size=(rows, size))
    in_order = sorted(edges.items(), key=lambda item: item[0][1])
    for t in range(2, rows):
        x[t] += memory * x[t - 1]
        for (cause, effect, lag), (curve, path) in in_order:
            x[t, effect] += path[t] * curve(x[t - lag, cause])
    return pd.DataFrame(x).add_prefix("x"), {(f"x{a}", f"x{b}", lag) for a, b, lag in edges}


def measure(model, data, truth):
    started = time.process_time()
    edges = cg.discover(data, model=model, n_jobs=1).edges.query("cause != effect")
    found = set(zip(edges.cause, edges.effect, edges.lag))
    return time.process_time() - started, 2 * len(found & truth) / (len(found) + len(truth))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=5)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 4000, 15000])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print(f"{'rows':>7} {'model':>10} {'CPU s':>7} {'slowest':>8} {'F1':>5}")
    for rows in args.rows:
        systems = [simulate(seed, args.series, rows) for seed in range(args.seeds)]
        for model in ("nonlinear", "linear"):
            seconds, f1 = np.transpose([measure(model, *system) for system in systems])
            print(
                f"{rows:7} {model:>10} {seconds.mean():7.1f} {seconds.max():8.1f} {f1.mean():5.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()

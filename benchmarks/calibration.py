"""The share of true links by their stated probability, on simulated systems and on real tables.

FOLDER holds CSV tables and a truth.csv with the columns dataset, cause, effect and status. A status of "true"
is a link, "unknown" is not scored, and every other ordered pair is false.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from systems import f1, network

import causalgp as cg

BINS = [0, 0.05, 0.2, 0.5, 0.8, 0.95, 1]


def troubled(data, seed):
    """Read through sluggish, noisy sensors that share a quick disturbance."""
    rng = np.random.default_rng(seed)
    disturbance = np.outer(lfilter([0.5], [1, -0.5], rng.laplace(size=len(data))), rng.random(data.shape[1]))
    return data.ewm(alpha=0.7).mean() + data.std().to_numpy() * 0.5 * (
        disturbance + 0.5 * rng.normal(size=data.shape)
    )


def simulated(seeds, rows, trouble):
    for seed in range(seeds):
        system = network(seed, 6, rows, varying=0.3, degree=0.7)
        data = troubled(system.data, seed) if trouble else system.data
        yield "", data, {edge[:2] for edge in system.cross_edges}, set()


def real(folder):
    for name, rows in pd.read_csv(folder / "truth.csv", dtype=str).groupby("dataset"):
        true, unknown = (
            {(r.cause, r.effect) for r in rows.itertuples() if r.status == s} for s in ("true", "unknown")
        )
        data = pd.read_csv(folder / f"{name}.csv", index_col=0)
        yield (
            name,
            data.set_axis(pd.to_datetime(data.index)) if data.index.name == "time" else data,
            true,
            unknown,
        )


def show(title, cases):
    rows, scores = [], []
    for name, data, true, unknown in cases:
        start = time.perf_counter()
        found = cg.discover(data)
        seconds = time.perf_counter() - start
        links = found.links.set_index(["cause", "effect"])
        scores.append(f1(set(links.index) - unknown, true))
        if name:
            print(f"  {name}: F1 {scores[-1]:.2f}, {seconds:.1f} s", flush=True)
        for effect, equation in found.model.equations.items():
            for cause, link in equation.links.items():
                if cause != effect and (pair := (cause, effect)) not in unknown:
                    stated = links.probability.get(pair, link.probability)
                    rows.append((stated, pair in true, links.settled.get(pair, False)))
    table = pd.DataFrame(rows, columns=["probability", "true", "settled"])
    groups = pd.cut(table.probability, BINS, include_lowest=True).cat.add_categories("settled, over 0.95")
    groups[table.settled & (table.probability > 0.95)] = "settled, over 0.95"
    print(f"{title}: mean F1 {np.mean(scores):.3f}")
    print(
        table.groupby(groups, observed=True).true.agg(links="size", true="sum", share="mean").round(2),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    if options.seeds:
        show("Clean, 6 x 150", simulated(options.seeds, 150, False))
        show("Clean, 6 x 1,000", simulated(options.seeds, 1000, False))
        show("Troubled, 6 x 1,000", simulated(options.seeds, 1000, True))
    if options.folder:
        show("Real", real(options.folder))


if __name__ == "__main__":
    main()

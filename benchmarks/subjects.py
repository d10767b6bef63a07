"""False discoveries and power of the group graph, on simulated subjects.

    python benchmarks/subjects.py [--seeds 10] [--scheduler ADDRESS] [CASE ...]

Each replication draws a graph on 4 series with two same-time and two lagged edges; all series remember
their last value, and records have 150 to 300 rows. A listed link is false if its cause doesn't act on its
effect, unless it is a guess at the direction of a same-time edge. The haemodynamic case has only the
same-time edges. The hidden cause and the season reach three of the series.
"""

import argparse
from contextlib import nullcontext
from itertools import permutations

import numpy as np
import pandas as pd
from scipy.signal import fftconvolve, lfilter
from scipy.stats import gamma
from systems import simulate

import causalgp as cg
from causalgp.discovery.progress import progress_for
from causalgp.discovery.workers import cluster_workers, local_workers

NAMES = list("abcd")
# The subjects, and an edge's strength in subject i at times t from 0 to 1, given the edge's own phase.
CASES = {
    "no edges": (20, None),
    "strong": (12, lambda rng, i, t, phase: rng.normal(0.4, 0.1)),
    "weak": (20, lambda rng, i, t, phase: rng.normal(0.08, 0.02)),
    "differing signs": (12, lambda rng, i, t, phase: rng.choice([-0.35, 0.35])),
    "half of the subjects": (16, lambda rng, i, t, phase: 0.4 * (i % 2)),
    "three subjects": (3, lambda rng, i, t, phase: rng.normal(0.25, 0.08)),
    "changing, with trends": (12, lambda rng, i, t, phase: 0.5 * np.cos(2 * np.pi * t + phase)),
    "Gaussian noise": (12, lambda rng, i, t, phase: rng.normal(0.4, 0.1)),
    "noisy sensors": (20, lambda rng, i, t, phase: rng.normal(0.5, 0.1)),
    "quick hidden cause": (12, lambda rng, i, t, phase: rng.normal(0.4, 0.1)),
    "season": (12, lambda rng, i, t, phase: rng.normal(0.4, 0.1)),
    "haemodynamic": (20, lambda rng, i, t, phase: rng.normal(0.4, 0.1)),
}


def graph(rng):
    order = rng.permutation(NAMES).tolist()
    pairs = list(permutations(order, 2))
    forward = [pair for pair in pairs if order.index(pair[0]) < order.index(pair[1])]
    return [
        (*each[i], lag) for lag, each in ((0, forward), (1, pairs)) for i in rng.permutation(len(each))[:2]
    ]


def haemodynamic(rng, strengths, rows, step=0.25):
    """Bursts of activity that spread at once, seen every 2 s through a response with a regional delay."""
    fine = rows * 8 + 200
    activity = lfilter([0.3], [1, -0.7], np.repeat(rng.random((fine // 8, 4)) < 0.2, 8, axis=0), axis=0)
    flicker = {edge: 1 + np.repeat(rng.choice([-0.8, 0.8], fine), 120)[:fine] for edge in strengths}
    paths = {edge: strength * flicker[edge] for edge, strength in strengths.items()}
    activity = simulate(NAMES, paths, activity - activity.mean(0)).data.to_numpy()
    seconds = np.arange(0, 30, step)[:, None] - rng.normal(0, 0.5, 4)
    response = gamma.pdf(seconds, 5) - gamma.pdf(seconds, 13) / 5
    signal = fftconvolve(activity, response, axes=0)[200:fine:8]
    return pd.DataFrame(signal + 0.1 * signal.std(0) * rng.standard_normal(signal.shape), columns=NAMES)


def subjects(case, seed):
    rng, (count, strength) = np.random.default_rng(seed), CASES[case]
    edges = [edge for edge in graph(rng) if strength and not (case == "haemodynamic" and edge[2])]
    phases, records = rng.uniform(0, 2 * np.pi, 4), []
    for i in range(count):
        t = np.linspace(0, 1, rng.integers(150, 301))
        paths = {edge: strength(rng, i, t, phase) for edge, phase in zip(edges, phases)}
        noise = rng.normal(size=(len(t), 4)) if case == "Gaussian noise" else rng.laplace(0, 0.7, (len(t), 4))
        hidden = np.outer(np.sin(9 * t), [1, 0.5, 0.2, 0]) * (case in ("no edges", "changing, with trends"))
        if case == "quick hidden cause":
            noise += np.outer(lfilter([1], [1, -0.6], rng.laplace(0, 0.7, len(t))), [1, 0.8, -0.8, 0])
        if case == "season":
            noise[:, :3] += 0.7 * np.sin(
                2 * np.pi * (np.arange(len(t))[:, None] / 40 + rng.random()) + phases[:3]
            )
        if case == "haemodynamic":
            data = haemodynamic(rng, paths, len(t))
        else:
            data = simulate(NAMES, paths | {(n, n, 1): 0.3 for n in NAMES}, noise, hidden).data
        data += 0.5 * rng.standard_normal(data.shape) * (case == "noisy sensors")
        records.append(data.assign(subject=i))
    return pd.concat(records), set(edges)


def _pairs(links):
    return set(zip(links.cause, links.effect))


def replicate(case, seed):
    data, truth = subjects(case, seed)
    found = cg.discover(data, group="subject", n_jobs=1, progress=False)
    listed, settled = _pairs(found.links), _pairs(found.links.query("settled"))
    true, same = {edge[:2] for edge in truth}, {edge[:2] for edge in truth if edge[2] == 0}
    turned = {(b, a) for a, b in listed - settled} & same
    false = {(a, b) for a, b in listed - true if (b, a) not in turned}
    alone = [len(_pairs(each.links) & true) for each in found.subjects.values()]
    same &= listed | turned
    return {
        "false discovery rate": len(false) / max(len(listed), 1),
        "false and settled": len(false & settled) / max(len(listed), 1),
        "found": len(true & (listed | turned)) / len(true) if truth else np.nan,
        "found by one subject": np.mean(alone) / len(true) if truth else np.nan,
        "direction right": len(same & listed) / len(same) if same else np.nan,
        "direction settled": len(same & settled) / len(same) if same else np.nan,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(map(repr, CASES)))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--scheduler")
    arguments = parser.parse_args()
    jobs = [(case, seed) for case in arguments.cases or CASES for seed in range(arguments.seeds)]
    progress = progress_for(None)
    here = nullcontext(local_workers(arguments.jobs, progress, [0], len(jobs)))
    with cluster_workers(arguments.scheduler, progress) if arguments.scheduler else here as workers:
        table = pd.DataFrame(workers.map(replicate, jobs, "Replications"), [case for case, _ in jobs])
    print(table.groupby(level=0, sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()

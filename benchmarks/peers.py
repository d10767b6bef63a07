# /// script
# requires-python = ">=3.15"
# dependencies = ["causalgp", "botorch", "lingam", "optuna", "statsmodels", "tigramite"]
#
# [tool.uv.sources]
# causalgp = { path = "..", editable = true }
# ///
"""causalgp and its peers on the same inputs: accuracy, time and peak memory, as Markdown.

    uv run benchmarks/peers.py [--only WORD ...] [--seeds N] [--limit SECONDS] [--known FOLDER]

Each method runs each case in a process of its own, after a small run that is not timed and takes up
imports and compilation. Time is the median wall time with all cores on offer; memory is the process's
peak, its libraries included but not causalgp's helper processes.
Accuracy is the mean over the seeds.

Graphs: causalgp has its defaults and finds the lags itself; the peers are given the true lag order. F1 is
over (cause, effect, lag) between different series, and a direction left open counts half. Link F1
ignores the direction of same-time edges.
Known causes: the tables of a folder like that of `calibration.py`. The peers are given 3 lags, and blanks
interpolated. F1 is over ordered pairs, and the time is that of all tables together.
Coefficients: both methods are given the order and the lag. The error is the coefficients' summed MSE.
Decisions: a trial costs 1 a lever and returns the true mean with noise of sd 0.1. causalgp has the graph
and 100 observations. The peers can use neither, and set every lever in every trial.
"""

import argparse
import json
import os
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers_methods as methods
from calibration import real
from systems import network, simulate, simulation_1


class Case(NamedTuple):
    kind: str
    title: str
    seeds: int
    make: Callable[[int], Any]  # the input, from a seed


def random_walks(seed, rows=500):
    """Coefficients that wander as a TVP-VAR assumes."""
    rng = np.random.default_rng(seed)
    edges = [(cause, effect, 1) for cause in ("x1", "x2") for effect in ("x1", "x2")] + [("x1", "x2", 0)]
    paths = {edge: rng.normal(0, 0.01, rows).cumsum().clip(-0.45, 0.45) for edge in edges}
    return simulate(["x1", "x2"], paths, rng.standard_normal((rows, 2)))


def decision(name, budget, seed):
    from causalgp.examples.problems import PROBLEMS

    return PROBLEMS[name], budget, seed


stationary = partial(network, varying=0, hidden=0)
CASES = {
    "changing": Case("graphs", "changing, 5 x 1,000", 10, network),
    "wide": Case("graphs", "changing, 30 x 2,000", 1, partial(network, size=30, rows=2000)),
    "stationary": Case("graphs", "stationary, 10 x 1,000", 5, partial(stationary, size=10)),
    "gaussian": Case(
        "graphs", "stationary and Gaussian, 10 x 1,000", 5, partial(stationary, size=10, noise="normal")
    ),
    "dense": Case("graphs", "stationary and dense, 8 x 1,000", 3, partial(stationary, size=8, degree=2.5)),
    "short": Case("graphs", "stationary and short, 5 x 100", 20, partial(stationary, rows=100)),
    "simulation-1": Case("coefficients", "Simulation 1, 2 x 1,500", 10, simulation_1),
    "random-walks": Case("coefficients", "random walks, 2 x 500", 10, random_walks),
    "toy": Case("decisions", "toy, cost 10", 10, partial(decision, "toy", 10)),
    "synthetic": Case("decisions", "synthetic, cost 21", 10, partial(decision, "synthetic", 21)),
    "psa": Case("decisions", "psa, cost 10", 10, partial(decision, "psa", 10)),
}


def timed(method, *arguments):
    start = time.perf_counter()
    return method(*arguments), time.perf_counter() - start


def f1(weights, truth):
    """Of edges that each count with a weight."""
    return 2 * sum(weights.get(edge, 0) for edge in truth) / (sum(weights.values()) + len(truth))


def score_graph(method, system):
    def link(edge):
        return edge if edge[2] else (*sorted(edge[:2]), 0)

    found, seconds = timed(method, system.data)
    cross, truth = {edge: w for edge, w in found.items() if edge[0] != edge[1]}, system.cross_edges
    links = f1(dict.fromkeys(map(link, cross), 1), set(map(link, truth)))
    return {"F1": f1(cross, truth), "link F1": links, "seconds": seconds}


def score_known(method, tables):
    scores, seconds = [], 0
    for _, data, true, unknown in tables:
        found, spell = timed(method, data, 3)
        scores.append(f1({e[:2]: 1 for e in found if e[0] != e[1] and e[:2] not in unknown}, true))
        seconds += spell
    return {"F1": np.mean(scores), "seconds": seconds}


def score_coefficients(method, system):
    paths, seconds = timed(method, system.data, list(system.coefficients))
    error = sum(np.mean((paths[edge] - path[1:]) ** 2) for edge, path in system.coefficients.items())
    return {"error": error, "seconds": seconds}


def score_decisions(method, task):
    problem, budget, seed = task
    experiment, spells, last = problem.experiment(seed=seed), [], time.perf_counter()

    def trial(do):
        nonlocal last
        spells.append(time.perf_counter() - last)
        outcome, last = experiment(do), time.perf_counter()
        return outcome

    do = method(problem, trial, budget, seed)
    # The peers' first trials are random and take no time, and causalgp's first fits the observations.
    return {"regret": problem.regret(do), "seconds a suggestion": np.median(spells[methods.RANDOM_TRIALS :])}


KINDS = {  # the methods, their scoring, and a small input to warm up on
    "graphs": (methods.GRAPHS, score_graph, lambda: network(99, size=3, rows=200)),
    "known": (methods.GRAPHS, score_known, lambda: [("", network(99, 3, 200).data, {("s00", "s01")}, set())]),
    "coefficients": (methods.COEFFICIENTS, score_coefficients, lambda: simulation_1(99, rows=200)),
    "decisions": (methods.DECISIONS, score_decisions, lambda: decision("toy", 8, 99)),
}


def measure(case, method, seeds):
    """In the child process: one method's figures on one case."""
    known, score, small = KINDS[case.kind]
    score(known[method], small())
    runs = [score(known[method], case.make(seed)) for seed in range(seeds)]
    figures = {
        name: (np.median if name.startswith("seconds") else np.mean)([run[name] for run in runs])
        for name in runs[0]
    }
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {name: f"{value:.3g}" for name, value in figures.items()} | {"peak MB": f"{peak / 1e6:.0f}"}


def launch(name, method, seeds, limit, folder):
    """The figures from a process of their own, or a note on why there are none."""
    print(f"{name}: {method}", file=sys.stderr, flush=True)
    command = [sys.executable, __file__, "--child", name, method, "--seeds", str(seeds)]
    command += ["--known", folder] if folder else []
    try:
        child = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=True)
    except subprocess.TimeoutExpired:
        return {"note": f"stopped after {limit:g} s"}
    except subprocess.CalledProcessError as error:
        print(error.stderr, file=sys.stderr)
        return {"note": f"failed: {(error.stderr.splitlines() or [error.returncode])[-1]}"}
    return json.loads(child.stdout.splitlines()[-1])


def markdown(rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(c, "")) for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def setting():
    def installed(package):
        try:
            return f"{package} {version(package)}"
        except PackageNotFoundError:
            return f"no {package}"

    packages = ["causalgp", "tigramite", "lingam", "statsmodels", "botorch", "optuna", "numpy", "scipy"]
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    return f"{machine}; {', '.join(map(installed, packages))}."


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    words = [*KINDS, *CASES]
    parser.add_argument(
        "--only", nargs="+", choices=words, default=words, metavar="WORD", help=", ".join(words)
    )
    parser.add_argument("--seeds", type=int, help="in place of each case's own number")
    parser.add_argument("--limit", type=float, default=90, help="the seconds that a method has for a case")
    parser.add_argument("--known", type=Path, metavar="FOLDER", help="of real tables with known causes")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.known:
        CASES["known"] = Case("known", arguments.known.name, 1, lambda _: real(arguments.known))
    if arguments.child:
        name, method = arguments.child
        print(json.dumps(measure(CASES[name], method, arguments.seeds)))
        return
    for kind, (known, *_) in KINDS.items():
        rows = [
            {kind: case.title, "seeds": seeds, "method": method}
            | launch(name, method, seeds, arguments.limit, arguments.known)
            for name, case in CASES.items()
            if case.kind == kind and {kind, name} & set(arguments.only)
            for seeds in [arguments.seeds or case.seeds]
            for method in known
        ]
        if rows:
            print(markdown(rows), end="\n\n", flush=True)
    print(setting())


if __name__ == "__main__":
    main()

"""CPU seconds of a study's calls, by the number of levers and of trials.

    python benchmarks/suggestions.py

With observations, the first suggestion also fits the mechanisms, so it is shown apart.
"""

import time

import numpy as np
import pandas as pd
from optimization_problems import hartmann6, running

import causalgp as cg
from causalgp.examples.problems import SYNTHETIC, Problem

KINDS = ("plain", "stages", "noisy stages", "observed", "observed noisy stages")


def random_problem(variables: int, levers: int) -> Problem:
    """Each variable has two earlier causes, and the last one has five. Three pairs share a hidden cause."""
    rng, names = np.random.default_rng(0), [f"V{i:02}" for i in range(variables)]
    ties = [(names[i], names[i + 5]) for i in (2, 9, 16)]
    equations = {f"U{a}": lambda v, e: e for a, _ in ties}
    edges = []
    for i, name in enumerate(names):
        pool = names[max(0, i - 8) : i]
        causes = rng.permutation(pool)[: 5 if name == names[-1] else 2].tolist()
        edges += [(cause, name) for cause in causes]
        causes += [f"U{a}" for a, b in ties if name in (a, b)]
        weights = {cause: rng.choice([-0.6, 0.6]) for cause in causes}
        equations[name] = lambda v, e, weights=weights: (
            e / 2 + sum(w * (v[cause] + np.sin(v[cause])) / 1.5 for cause, w in weights.items())
        )
    graph = cg.CausalGraph(edges, ties)
    causes = graph.ordered(graph.ancestors([names[-1]]))[:-1]
    chosen = {causes[i]: cg.Lever(-2, 2) for i in np.linspace(0, len(causes) - 1, levers).astype(int)}
    return Problem(graph, names[-1], "minimize", chosen, equations, best={})


def time_study(problem: Problem, rows: int, trials: int) -> dict[str, float]:
    study, experiment, times = problem.study(rows), problem.experiment(), []
    for _ in range(trials):
        start = time.process_time()
        trial = study.ask()
        times.append(time.process_time() - start)
        study.tell(trial, experiment(trial.do))
    return {"first": times[0], "median": np.median(times[1:]), "slowest": max(times[1:])}


def seconds(call) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def filled(kind: str, trials: int, levers: int = 6) -> cg.Study:
    """A study with that many results, at random settings."""
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(levers)]
    stages = ["x0", *(f"m{i}" for i in range(levers - 1)), "y"]
    chain = "; ".join(f"{{{a}, {x}}} -> {b}" for a, x, b in zip(stages, names, stages[1:]))
    chain = chain.replace("{x0, x0}", "x0")

    def measure(x):
        if "stages" in kind:
            return running(np.sin(5 * x) + 0.02 * rng.normal(size=levers) * ("noisy" in kind))
        return {"y": hartmann6(x[:6]) + 0.05 * rng.normal()}

    log = (
        [dict(zip(names, x)) | measure(x) for x in rng.random((100, levers))] if "observed" in kind else None
    )
    graph = chain if "stages" in kind else f"{{{', '.join(names)}}} -> y"
    study = cg.Study(graph, "y", dict.fromkeys(names, cg.Lever(0, 1)), observations=log, sets=[names])
    for x in rng.random((trials, levers)):
        study.add(dict(zip(names, x)), measure(x))
    return study


def time_calls(kind: str) -> dict[str, float]:
    times = {}
    for trials in (50, 200, 2000):
        study = filled(kind, trials - 2)
        study.tell(study.ask(), 0.0)
        times[f"ask at {trials}"] = seconds(study.ask)
    times["best at 50"] = seconds(filled(kind, 50).best)
    return times | {"progress at 100": seconds(filled(kind, 100).progress)}


def main() -> None:
    rows = {"synthetic": time_study(SYNTHETIC, 100, 15)}
    for levers in (5, 10, 20, 30):
        rows[f"40 variables, {levers} levers"] = time_study(random_problem(40, levers), 200, 6)
    print(pd.DataFrame(rows).T.round(2))
    for levers in (20, 30):
        first, later = (seconds(filled("plain", trials, levers).ask) for trials in (0, 50))
        print(f"{levers} levers and no observations: {first:.2f} at first, {later:.2f} at 50 trials")
    print(pd.DataFrame({kind: time_calls(kind) for kind in KINDS}).T.round(2).to_string())


if __name__ == "__main__":
    main()

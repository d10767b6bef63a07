"""CPU time of a suggestion, and of an effect from 100,000 observations.

    python benchmarks/suggestions.py

The first suggestion also fits the mechanisms, so it is shown apart.
"""

import time

import numpy as np
import pandas as pd

import causalgp as cg
from causalgp.examples.problems import SYNTHETIC, Problem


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


def main() -> None:
    rows = {"synthetic": time_study(SYNTHETIC, 100, 15)}
    for levers in (5, 10, 20):
        rows[f"30 variables, {levers} levers"] = time_study(random_problem(30, levers), 200, 8)
    print(pd.DataFrame(rows).T.round(3))
    observations = SYNTHETIC.sample(100_000)
    start = time.process_time()
    cg.effect(SYNTHETIC.graph, observations, "Y", {"B": -1.0})
    print(f"An effect on the synthetic problem from 100,000 rows: {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    main()

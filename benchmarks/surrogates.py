"""Regret against cost, for the four surrogates and for plain Bayesian optimization.

    python benchmarks/surrogates.py [--seeds 10] [PROBLEM ...]

Each study starts from 100 observations. A trial costs 1 a lever and returns the true mean with noise of
sd 0.1. Plain BO sets every lever in every trial, and takes only the target's scale from the observations.
"""

import argparse

import numpy as np
import pandas as pd

from causalgp.examples.problems import PROBLEMS, Problem

BUDGETS = {"toy": 10, "synthetic": 24, "psa": 10, "crop": 6}
METHODS = {
    "DAG-GP+": "dag-gp",
    "GP+": "causal-gp",
    "DAG-GP": "plain-dag-gp",
    "GP": "plain-gp",
    "BO": "plain-gp",
}


def regrets(problem: Problem, method: str, costs: list[int], seed: int) -> list[float]:
    sets = [list(problem.levers)] if method == "BO" else "minimal"
    study = problem.study(seed=seed, surrogate=METHODS[method], sets=sets)
    experiment = problem.experiment(seed=seed)
    return [problem.regret(study.run(experiment, cost - study.spent).do) for cost in costs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=", ".join(PROBLEMS))
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    for name in args.problems or PROBLEMS:
        costs = np.linspace(0, BUDGETS[name], 5).round().astype(int).tolist()[1:]
        means = {
            method: np.mean(
                [regrets(PROBLEMS[name], method, costs, seed) for seed in range(args.seeds)], axis=0
            )
            for method in METHODS
        }
        print(f"{name}: mean regret over {args.seeds} seeds")
        print(pd.DataFrame(means, pd.Index(costs, name="cost")).T.round(3), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

"""Regret on published test functions with no observations, beside Optuna's GP sampler and BoTorch.

    python benchmarks/optimization.py METHOD... [--held-out] [--seeds 10] [--only NAME...] [--keep FILE]

The methods are causalgp, optuna, botorch and random. The peers need `pip install optuna botorch`, and may
run in another environment: with --keep, runs are stored in that file, and those in it are not repeated.
Regret is the true value of the run with the best result, less the function's least value.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from optimization_problems import DEVELOPMENT, HELD_OUT


def causalgp(problem, experiment, seed):
    import causalgp as cg

    levers = {f"x{i}": cg.Lever(*span) for i, span in enumerate(problem.ranges)}
    study = cg.Study(problem.graph, "y", levers, seed=seed)
    for _ in range(problem.trials):
        trial = study.ask()
        study.tell(trial, experiment([trial.do[name] for name in levers]))


def optuna(problem, experiment, seed):
    import optuna

    def objective(trial):
        return experiment([trial.suggest_float(f"x{i}", *span) for i, span in enumerate(problem.ranges)])["y"]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed)).optimize(objective, problem.trials)


def botorch(problem, experiment, seed):
    """The default SingleTaskGP with log expected improvement, after max(5, 2 x levers) Sobol points."""
    import torch
    from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    low, high = np.transpose(problem.ranges)
    cube = torch.tensor([[0.0], [1.0]]).double().expand(2, len(low))

    def results(points):
        return torch.tensor(
            [[-experiment(low + (high - low) * p)["y"]] for p in points.numpy()], dtype=x.dtype
        )

    x = torch.quasirandom.SobolEngine(len(low), scramble=True, seed=seed).draw(max(5, 2 * len(low))).double()
    y = results(x)
    while len(x) < problem.trials:
        model = SingleTaskGP(x, y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        gain = (
            qLogNoisyExpectedImprovement(model, x)
            if problem.noise
            else LogExpectedImprovement(model, y.max())
        )
        point, _ = optimize_acqf(gain, cube, q=1, num_restarts=10, raw_samples=512)
        x, y = torch.cat([x, point]), torch.cat([y, results(point)])


def random(problem, experiment, seed):
    rng = np.random.default_rng(seed)
    for _ in range(problem.trials):
        experiment(rng.uniform(*np.transpose(problem.ranges)))


METHODS = {method.__name__: method for method in (causalgp, optuna, botorch, random)}


def run(method, problem, seed):
    rng, runs = np.random.default_rng([seed, 7]), []

    def experiment(x):
        true = problem.true(x)
        runs.append((true["y"] + problem.noise * rng.normal(), true["y"]))
        return true | {"y": runs[-1][0]}

    start = time.process_time()
    METHODS[method](problem, experiment, seed)
    return {"regret": min(runs)[1] - problem.least, "seconds": (time.process_time() - start) / len(runs)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("methods", nargs="*", metavar="METHOD")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    problems = {
        k: v for k, v in (HELD_OUT if args.held_out else DEVELOPMENT).items() if k in (args.only or [k])
    }
    rows = (
        list(map(json.loads, args.keep.read_text().splitlines())) if args.keep and args.keep.exists() else []
    )
    done = {(row["method"], row["problem"], row["seed"]) for row in rows}
    for method in args.methods:
        for name, problem in problems.items():
            for seed in (seed for seed in range(args.seeds) if (method, name, seed) not in done):
                rows.append({"method": method, "problem": name, "seed": seed} | run(method, problem, seed))
                if args.keep:
                    with args.keep.open("a") as file:
                        print(json.dumps(rows[-1]), file=file)
    table = pd.DataFrame([row for row in rows if row["problem"] in problems and row["seed"] < args.seeds])
    for figure in ("mean", "sem", "median"):
        regrets = table.pivot_table("regret", "problem", "method", figure, sort=False)
        print(
            f"Regret, {figure} over {args.seeds} seeds\n{regrets.to_string(float_format='{:.3g}'.format)}\n"
        )
    print("CPU seconds a suggestion:", table.groupby("method").seconds.median().round(3).to_dict())


if __name__ == "__main__":
    main()

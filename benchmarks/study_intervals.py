"""Whether a study's statements hold: its intervals, its limits, and its advice to stop.

    python benchmarks/study_intervals.py [--seeds 10]

Each development problem is run as it is, and with noise of a tenth of its interquartile range on every
measurement. The recommendation is checked after 12 trials and at the end. The advice to stop is wrong if
the recommendation's regret is over a tenth of that range.
"""

import argparse

import numpy as np
import pandas as pd
from optimization_problems import DEVELOPMENT

import causalgp as cg


def recommendations(problem, noisy, seed):
    rng, names = np.random.default_rng(seed), [f"x{i}" for i in range(len(problem.ranges))]
    anywhere = pd.DataFrame(map(problem.true, rng.uniform(*np.transpose(problem.ranges), (200, len(names)))))
    usual = anywhere.quantile(0.75) - anywhere.quantile(0.25)
    study = cg.Study(problem.graph, "y", {n: cg.Lever(*r) for n, r in zip(names, problem.ranges)}, seed=seed)

    def true(do):
        return problem.true([do[name] for name in names])

    def experiment(do):
        return {name: value + noisy * 0.1 * usual[name] * rng.normal() for name, value in true(do).items()}

    for trials in (12, problem.trials - 12):
        best = study.run(experiment, trials * len(names))
        value, stop = true(best.do)["y"], not best.worth_another_run
        wrong = stop and value - problem.least > 0.1 * usual["y"]
        yield {"covered": best.lower - 1e-9 <= value <= best.upper + 1e-9, "stop": stop, "wrong stop": wrong}


def limited(noise, seed):
    """The target pulls against a limit with ripples, so the recommendation lies on its edge."""
    rng, levers = np.random.default_rng(seed), dict.fromkeys("abc", cg.Lever(0, 1))
    weights, phase = rng.uniform(2, 6, 3), rng.uniform(0, 6, 3)

    def true(do):
        x = np.array([do[name] for name in levers])
        return {"y": x.sum(), "risk": x @ x + 0.2 * np.sin(weights * x + phase).sum()}

    study = cg.Study(None, "y", levers, "maximize", limits={"risk": cg.Limit(high=1)}, seed=seed)
    for trials in (8, 8, 14):
        best = study.run(lambda do: {k: v + noise * rng.normal() for k, v in true(do).items()}, 3 * trials)
        if best.meets_limits:
            yield {"noise": noise, "stated": best.limits["risk"], "met": true(best.do)["risk"] <= 1}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(parser.parse_args().seeds)
    table = pd.DataFrame(
        row | {"problem": name, "noisy": noisy, "trials": stage}
        for name, problem in DEVELOPMENT.items()
        for noisy in (False, True)
        for seed in seeds
        for stage, row in zip(("12", "all"), recommendations(problem, noisy, seed))
    )
    print(
        table.pivot_table(
            ["covered", "stop", "wrong stop"], "problem", ["noisy", "trials"], "sum"
        ).to_string()
    )
    print(table[["covered", "stop", "wrong stop"]].sum().to_dict(), "of", len(table))
    limits = pd.DataFrame(row for noise in (0, 0.1) for seed in seeds for row in limited(noise, seed))
    print(limits.groupby("noise").agg(said=("met", "size"), met=("met", "sum"), stated=("stated", "mean")))


if __name__ == "__main__":
    main()

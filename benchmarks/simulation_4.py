"""Simulation 4 of Huang, Zhang and Schölkopf (2015): two logistic maps, of which the first drives the second.

The paper compares four structures by cross-validated prediction error, and checks the winner's noise with
HSIC. It gives neither the noise nor the coupling's size, so the ranking can be compared and the errors can't.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

import causalgp as cg

FORWARD, BACKWARD = ("x1", "x2", 1), ("x2", "x1", 1)
STRUCTURES = {"x1 -> x2": [FORWARD], "x2 -> x1": [BACKWARD], "both": [FORWARD, BACKWARD], "neither": []}
PAPER = dict(zip(STRUCTURES, (0.0073, 0.0102, 0.0076, 0.0102)))


def simulate(seed, rows):
    """The series, and the true slope of x2 on x1 at each time, at x2's mean."""
    rng, coupling = np.random.default_rng(seed), 0.3 * expit(12 * (np.arange(rows) / rows - 0.5))
    x1, x2 = np.full((2, rows), 0.4)
    for t, (e1, e2) in enumerate(rng.uniform(-0.02, 0.02, (rows - 1, 2)), 1):
        x1[t] = x1[t - 1] * (3.8 - 3.8 * x1[t - 1]) + e1
        x2[t] = x2[t - 1] * (3.5 - 3.5 * x2[t - 1] - coupling[t] * x1[t - 1]) + e2
    return pd.DataFrame({"x1": x1, "x2": x2}), -coupling * x2.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    errors, runs = [], []
    for seed in range(args.seeds):
        data, slope = simulate(seed, args.rows)
        found = cg.discover(data, model="nonlinear", lags=1)
        edges = found.edges.query("cause != effect")
        errors.append(np.sqrt(found.cross_validate(STRUCTURES)[["x1", "x2"]].mean(axis=1)))
        runs.append(
            {
                "share of runs with exactly x1 -> x2": list(zip(edges.cause, edges.effect, edges.lag))
                == [FORWARD],
                "share in which HSIC holds for x2 at 1%": found.checks.hsic_p["x2"] > 0.01,
                "RMS error of the average slope": np.sqrt(
                    ((found.coefficient(*FORWARD)["mean"] - slope) ** 2).mean()
                ),
            }
        )
    errors = pd.DataFrame(errors)[list(STRUCTURES)]
    best = errors.idxmin(axis=1).value_counts().reindex(errors.columns, fill_value=0)
    table = pd.DataFrame(
        {"RMS prediction error": errors.mean(), "runs won": best, "the paper's error": PAPER}
    )
    print(table.round(5), pd.DataFrame(runs).mean().round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()

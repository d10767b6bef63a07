"""Ten-step forecasts of x2 in Simulation 1, as in Figure 3B of Huang, Zhang and Schölkopf (2015).

Every method sees only the rows up to the origin. Ten steps ahead these series are nearly all noise, so
beside the mean squared error this prints the excess over the true model's forecast, which is what a
method can change, for one step too.
"""

import argparse

import numpy as np
import pandas as pd
from systems import simulation_1

import causalgp as cg
from causalgp.discovery.backtest import Autoregression

STEPS = 10


def true_forecast(system, origin):
    """The mean of the next steps under the true coefficients."""
    names, state, rows = ["x1", "x2"], system.data.iloc[origin - 1].to_numpy(), []
    for t in range(origin, origin + STEPS):
        state = np.array([[system.coefficients[c, e, 1][t] for c in names] for e in names]) @ state
        state[1] += system.coefficients["x1", "x2", 0][t] * state[0]
        rows.append(state)
    return np.array(rows)[:, 1]


def cases(c, seeds, origins):
    for seed in range(seeds):
        system = simulation_1(seed, c)
        for origin in np.random.default_rng(seed).integers(750, 1500 - STEPS, origins):
            found, truth = (
                cg.discover(system.data[:origin]),
                system.data.x2[origin : origin + STEPS].to_numpy(),
            )
            ahead, rival, best = (
                found.forecast(STEPS).x2,
                Autoregression(found.model.panel, 1),
                true_forecast(system, origin),
            )
            means = {
                "true model": best,
                "causalgp": ahead["mean"].to_numpy(),
                "constant VAR": rival.forecast(STEPS)[:, 1],
            }
            means |= {f"window {rows}": rival.forecast(STEPS, rows)[:, 1] for rows in (50, 100)}
            covered = ((ahead.lower <= truth) & (truth <= ahead.upper)).mean()
            for method, mean in means.items():
                excess = (mean - best) ** 2
                inside = covered if method == "causalgp" else np.nan
                yield c, method, (mean[-1] - truth[-1]) ** 2, excess[-1], excess.mean(), excess[0], inside


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--origins", type=int, default=10)
    parser.add_argument("--speeds", type=float, nargs="+", default=[0.5, 1, 2, 4], help="the paper's c")
    args = parser.parse_args()
    columns = ["c", "method", "MSE at 10", "excess at 10", "excess 1 to 10", "excess at 1", "coverage"]
    rows = [row for c in args.speeds for row in cases(c, args.seeds, args.origins)]
    table = pd.DataFrame(rows, columns=columns).groupby(["c", "method"], sort=False).mean()
    print(table.to_string(float_format="{:.5f}".format, na_rep=""))


if __name__ == "__main__":
    main()

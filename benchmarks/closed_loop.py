"""Keeping a drifting simulated plant at its best: cumulative regret against an oracle.

The plant's output remembers its last value, has a hidden trend, and answers two levers a step later.
Their gains drift through zero; with --jumps the second flips at random times instead. After 600 logged
rows come the rounds. In each, a policy holds the levers for 3 steps and the output is read. Then 7 steps
of ordinary operation, with levers that wander, are logged. All policies get the same noise and may use
all rows. Regret is the expected output that the oracle, who knows the gains, would have had on top.
"""

import argparse
import time

import numpy as np
import pandas as pd

import causalgp as cg

LOGGED, HORIZON, ROUND, MEMORY = 600, 3, 10, 0.5
LEVERS = {"feed": cg.Lever(-1, 1), "heat": cg.Lever(-1, 1)}


class Plant:
    def __init__(self, seed, rounds, jumps):
        rng, t = np.random.default_rng(seed), np.arange(LOGGED + rounds * ROUND)[:, None]
        waves = np.sin(2 * np.pi * (t / rng.uniform(600, 1400, 3) + rng.random(3)))
        self.gains, self.trend = waves[:, :2] * [0.8, 0.5], 0.5 * waves[:, 2]
        if jumps:
            self.gains[:, 1] = 0.5 * (-1) ** np.cumsum(rng.random(len(t)) < 1 / 300)
        self.shocks = rng.laplace(size=(len(t), 3)) * [0.35, 0.35, 0.25]
        self.rows = [np.zeros(3)]
        self.run(LOGGED - 1)

    def run(self, steps, do=None):
        for t in range(len(self.rows), len(self.rows) + steps):
            last = self.rows[-1]
            row = self.shocks[t] + [0, 0, MEMORY * last[2] + self.gains[t] @ last[:2] + self.trend[t]]
            row[:2] = [(do or {}).get(name, usual) for name, usual in zip(LEVERS, row)]
            self.rows.append(row)
        return self.rows[-1][2]

    @property
    def log(self):
        return pd.DataFrame(self.rows, columns=[*LEVERS, "output"])

    def regret(self, do):
        end = len(self.rows) + HORIZON - 1
        effects = sum(MEMORY**back * self.gains[end - back] for back in range(HORIZON - 1))
        return np.abs(effects).sum() - effects @ [do.get(name, 0.0) for name in LEVERS]


def ours(plant):
    """Each policy is a generator: it yields a setting, and is sent the output."""
    study = cg.Study.from_discovery(cg.discover(plant.log), "output", LEVERS, "maximize", horizon=HORIZON)
    while True:
        do = study.best().do
        study.add(do, (yield do))
        study = study.update(plant.log)


def var(plant, window=None):
    """Levers at the bounds that the output's equation in a VAR(1) favours, refitted every round."""
    while True:
        rows = np.array(plant.rows[-(window or 0) :])
        weights = np.linalg.lstsq(np.column_stack([rows[:-1], np.ones(len(rows) - 1)]), rows[1:, 2])[0]
        yield dict(zip(LEVERS, np.sign(weights)))


def timeless_cbo(plant, explores):
    """A study with the right graph and the log as its observations, for which no trial ever ages."""
    table = plant.log.assign(output=plant.log.output.shift(-1))
    study = cg.Study("feed -> output; heat -> output", "output", LEVERS, "maximize", observations=table[:-1])
    while True:
        if explores:
            trial = study.ask()
            study.tell(trial, (yield trial.do))
        else:
            do = study.best().do
            study.add(do, (yield do))


def nothing(_):
    while True:
        yield {}


POLICIES = {
    "causalgp": ours,
    "constant VAR": var,
    "CBO without time, asking": lambda plant: timeless_cbo(plant, explores=True),
    "CBO without time, best so far": lambda plant: timeless_cbo(plant, explores=False),
    "VAR on the last 50 rows": lambda plant: var(plant, 50),
    "VAR on the last 100 rows": lambda plant: var(plant, 100),
    "nothing set": nothing,
}


def play(policy, plant, rounds):
    started, settings, output, total = time.process_time(), policy(plant), None, 0.0
    for _ in range(rounds):
        do = settings.send(output)
        total += plant.regret(do)
        output = plant.run(HORIZON, do)
        plant.run(ROUND - HORIZON)
    return total, (time.process_time() - started) / rounds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--jumps", action="store_true")
    args = parser.parse_args()
    print(f"{'policy':30} {'regret':>7} {'s.e.':>6} {'CPU s a round':>14}\n{'oracle':30} {0:7.1f}")
    for name, policy in POLICIES.items():
        runs = [play(policy, Plant(seed, args.rounds, args.jumps), args.rounds) for seed in range(args.seeds)]
        regret, seconds = pd.DataFrame(runs).T.to_numpy()
        print(
            f"{name:30} {regret.mean():7.1f} {pd.Series(regret).sem():6.1f} {seconds.mean():14.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

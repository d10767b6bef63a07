"""Simulated systems on which to try a study, each with its graph, levers and best intervention."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from causalgp.decision.levers import Lever
from causalgp.decision.study import Study
from causalgp.graph.causal_graph import CausalGraph

Do = Mapping[str, Any]
_UNITS = 50_000


@dataclass(frozen=True)
class Problem:
    """A structural causal model.

    Attributes:
        equations: Each variable's value, in causal order, from the earlier ones and a standard normal `e`
            of its own. Variables that the graph lacks are hidden.
        best: The optimal intervention.
    """

    graph: CausalGraph
    target: str
    goal: str
    levers: Mapping[str, Lever]
    equations: Mapping[str, Callable[[Mapping[str, np.ndarray], np.ndarray], np.ndarray]]
    best: Do

    def sample(self, rows: int, seed: int = 0, do: Do | None = None) -> pd.DataFrame:
        """Rows of the system, undisturbed or under an intervention."""
        rng, values = np.random.default_rng(seed), dict[str, np.ndarray]()
        for name, equation in self.equations.items():
            noise = rng.standard_normal(rows)
            values[name] = np.full(rows, float(do[name])) if do and name in do else equation(values, noise)
        return pd.DataFrame({name: values[name] for name in self.graph.nodes})

    def mean(self, do: Do) -> float:
        """The target's true mean under an intervention, by Monte Carlo on the same draws each time."""
        return float(self.sample(_UNITS, do=do)[self.target].mean())

    def regret(self, do: Do) -> float:
        """How much worse an intervention is than the best."""
        return (self.mean(do) - self.mean(self.best)) * (1 if self.goal == "minimize" else -1)

    def experiment(self, noise: float = 0.1, seed: int = 0) -> Callable[[Do], float]:
        """A function for `Study.run`: the target's true mean, measured with this sd."""
        rng = np.random.default_rng([seed, 1])
        return lambda do: self.mean(do) + noise * rng.standard_normal()

    def study(self, rows: int = 100, seed: int = 0, **options: Any) -> Study:
        """A study of this problem that starts from `rows` observations."""
        observations = self.sample(rows, seed)
        return Study(
            self.graph, self.target, self.levers, self.goal, observations=observations, seed=seed, **options
        )


# The first three are the benchmarks of causal Bayesian optimization (Aglietti and others, 2020).

TOY = Problem(
    CausalGraph.parse("X -> Z -> Y"),
    "Y",
    "minimize",
    {"X": Lever(-5, 5), "Z": Lever(-5, 20)},
    {
        "X": lambda v, e: e,
        "Z": lambda v, e: np.exp(-v["X"]) + e,
        "Y": lambda v, e: np.cos(v["Z"]) - np.exp(-v["Z"] / 20) + e,
    },
    {"Z": -3.2},
)

SYNTHETIC = Problem(
    CausalGraph.parse("F -> A -> E -> Y; B -> C -> D -> Y; C -> E; A <-> Y; B <-> Y"),
    "Y",
    "minimize",
    {"B": Lever(-5, 4), "D": Lever(-5, 5), "E": Lever(-6, 3)},
    {
        "U1": lambda v, e: e,
        "U2": lambda v, e: e,
        "F": lambda v, e: e,
        "A": lambda v, e: v["F"] ** 2 + v["U1"] + e,
        "B": lambda v, e: v["U2"] + e,
        "C": lambda v, e: np.exp(-v["B"]) + e,
        "D": lambda v, e: np.exp(-v["C"]) / 10 + e,
        "E": lambda v, e: np.cos(v["A"]) + v["C"] / 10 + e,
        "Y": lambda v, e: (
            np.cos(v["D"]) - v["D"] / 5 + np.sin(v["E"]) - v["E"] / 4 + v["U1"] + np.exp(-v["U2"]) + e
        ),
    },
    {"B": -5.0, "D": 3.343},
)

PSA = Problem(
    CausalGraph.parse(
        "age -> bmi -> aspirin -> cancer -> psa; bmi -> statin -> cancer; age -> aspirin -> psa;"
        "age -> statin -> psa; age -> cancer; bmi -> cancer; age -> psa; bmi -> psa"
    ),
    "psa",
    "minimize",
    {"aspirin": Lever(0, 1), "statin": Lever(0, 1)},
    {
        "age": lambda v, e: 55 + 20 * ndtr(e),
        "bmi": lambda v, e: 27 - 0.01 * v["age"] + 0.7 * e,
        "aspirin": lambda v, e: expit(-8 + 0.1 * v["age"] + 0.03 * v["bmi"]),
        "statin": lambda v, e: expit(-13 + 0.1 * v["age"] + 0.2 * v["bmi"]),
        "cancer": lambda v, e: expit(
            2.2 - 0.05 * v["age"] + 0.01 * v["bmi"] - 0.04 * v["statin"] + 0.02 * v["aspirin"]
        ),
        "psa": lambda v, e: (
            6.8
            + 0.04 * v["age"]
            - 0.15 * v["bmi"]
            - 0.6 * v["statin"]
            + 0.55 * v["aspirin"]
            + v["cancer"]
            + 0.4 * e
        ),
    },
    {"aspirin": 0.0, "statin": 1.0},
)

# Cochran's eelworms, with the graph of Pearl's Causality, section 3.1. No equations are published for it,
# so these are our own. Worms are log counts. Farmers fumigate more after a bad year, which also leaves
# more worms; fumigant kills worms, with diminishing returns, and in large doses harms the crop.
CROP = Problem(
    CausalGraph.parse(
        "fumigant -> worms_after -> worms_late -> crop; worms_before -> worms_after -> crop;"
        "fumigant -> crop;"
        "fumigant <-> worms_before; fumigant <-> worms_late; worms_before <-> worms_late"
    ),
    "crop",
    "maximize",
    {"fumigant": Lever(0, 6)},
    {
        "worms_last_year": lambda v, e: e,
        "birds": lambda v, e: 0.5 * v["worms_last_year"] + e,
        "fumigant": lambda v, e: np.clip(1.5 + 0.6 * v["worms_last_year"] + 0.5 * e, 0, None),
        "worms_before": lambda v, e: 4 + 0.8 * v["worms_last_year"] + 0.4 * e,
        "worms_after": lambda v, e: v["worms_before"] - 3 * (1 - np.exp(-v["fumigant"] / 2)) + 0.3 * e,
        "worms_late": lambda v, e: 1 + v["worms_after"] - 0.3 * v["birds"] + 0.3 * e,
        "crop": lambda v, e: (
            12 - 0.8 * v["worms_after"] - 0.5 * v["worms_late"] - 0.07 * v["fumigant"] ** 2 + 0.5 * e
        ),
    },
    {"fumigant": 3.04},
)

PROBLEMS = {"toy": TOY, "synthetic": SYNTHETIC, "psa": PSA, "crop": CROP}

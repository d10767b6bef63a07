"""Studies against simulated truth."""

import numpy as np
import pytest

from causalgp import Lever, Study
from causalgp.examples.problems import CROP, PROBLEMS, PSA, SYNTHETIC, TOY


@pytest.mark.parametrize(
    ("problem", "budget", "most"), [(TOY, 12, 0.35), (SYNTHETIC, 24, 0.5), (PSA, 10, 0.1), (CROP, 6, 0.1)]
)
def test_the_examples_are_solved(problem, budget, most):
    best = problem.study().run(problem.experiment(), budget)
    assert problem.regret(best.do) < most
    assert abs(best.mean - problem.mean(best.do)) < 3.5 * best.sd
    assert best.gain == pytest.approx(problem.regret({}), abs=4 * best.gain_sd + most)


@pytest.mark.parametrize("problem", PROBLEMS.values())
def test_no_nearby_setting_beats_an_examples_optimum(problem):
    for name, value in problem.best.items():
        for nudged in np.clip([value - 0.1, value + 0.1], *problem.levers[name].bounds):
            assert problem.regret({**problem.best, name: nudged}) >= 0


@pytest.mark.parametrize(
    ("surrogate", "shares"),
    [("dag-gp", True), ("plain-dag-gp", True), ("causal-gp", False), ("plain-gp", False)],
)
def test_only_dag_gps_carry_trials_to_other_sets(surrogate, shares):
    study, grid = TOY.study(surrogate=surrogate), np.linspace(-2, 1.5, 8)

    def error():
        return np.std([study.predict({"X": x}).mean - TOY.mean({"X": x}) for x in grid])

    before = error()
    for z in np.linspace(-3, 12, 16):
        study.add({"Z": z}, TOY.mean({"Z": z}))
    assert error() < 0.8 * before if shares else error() == pytest.approx(before, rel=0.05)


def test_a_measured_mediator_teaches_its_mechanism():
    x, e1, e2 = np.random.default_rng(0).normal(size=(3, 200))
    z = x + 1.5 * e1
    study = Study("X -> Z -> Y", "Y", {"X": Lever(-8, 8)}, observations={"X": x, "Z": z, "Y": z + 0.1 * e2})
    before = study.predict({"X": 7})
    for value in np.repeat([5, 6, 7, 8], 3):
        study.add({"X": value}, {"Z": 2.0})
    assert before.mean > 5
    assert study.predict({"X": 7}).mean < 3.5
    assert study.predict({"X": 7}, "Z").mean == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("graph", ["X -> Y; X <-> Y", "X -> Y"])
def test_trials_overrule_confounded_observations_whether_or_not_the_graph_knows(graph):
    hidden, e1, e2 = np.random.default_rng(0).normal(size=(3, 100))
    x = hidden + 0.3 * e1
    study = Study(graph, "Y", {"X": Lever(-2, 2)}, observations={"X": x, "Y": 2 * hidden - x + 0.3 * e2})
    assert study.best().do["X"] < 0
    assert study.run(lambda do: -do.get("X", 0), 8).do["X"] > 1.8


def test_trials_can_reveal_a_lever_that_the_graph_calls_idle():
    a, b, e = np.random.default_rng(0).normal(size=(3, 100))
    levers = dict.fromkeys("AB", Lever(-2, 2))
    for weight, names in ((0, {"A"}), (1, {"A", "B"})):
        study = Study("A -> Y; B", "Y", levers, observations={"A": a, "B": b, "Y": a + weight * b + 0.2 * e})
        for value, noise in zip([-2, -1, 0, 1, 2, -2], e):
            study.add({"A": -2, "B": value}, -2 + weight * value + 0.05 * noise)
        assert set(study.best().do) == names


def test_doing_nothing_can_be_best():
    hidden, e = np.random.default_rng(0).normal(size=(2, 200))
    seen = {"X": hidden, "Y": 0.1 * e}  # Y = (X - hidden)^2, and X follows the hidden cause when left alone
    study = Study("X -> Y; X <-> Y", "Y", {"X": Lever(-2, 2)}, observations=seen)
    best = study.run(lambda do: 1 + do["X"] ** 2 if do else 0.0, 8)
    assert (best.do, best.gain) == ({}, 0)


def test_a_set_that_is_not_possibly_optimal_stays_in_play():
    x, e1, e2 = np.random.default_rng(0).normal(size=(3, 100))
    seen, levers = {"X": x, "Z": 2 * x + e1, "Y": 2 * x + e1 + e2}, {"X": Lever(-2, 2), "Z": Lever(-1, 1)}
    assert set(Study("X -> Z -> Y", "Y", levers, observations=seen).best().do) == {"X"}
    assert set(Study("X -> Z -> Y", "Y", levers, observations=seen, sets="possibly-optimal").best().do) == {
        "Z"
    }


def test_learning_shrinks_the_error_of_every_function():
    study = Study(TOY.graph, "Y", TOY.levers, "learn", observations=TOY.sample(100))
    grids = [[{"Z": z} for z in range(-5, 21)], [{"X": x} for x in range(-3, 6)]]

    def errors():
        return np.array(
            [np.mean([(study.predict(do).mean - TOY.mean(do)) ** 2 for do in dos]) for dos in grids]
        )

    before = errors()
    study.run(TOY.experiment(), 20)
    assert np.all(errors() < 0.5 * before)


def test_many_levers_are_searched_without_listing_their_sets():
    names, rng = [f"L{i}" for i in range(12)], np.random.default_rng(0)
    seen = dict(zip(names, rng.normal(size=(12, 150))))
    seen["Y"] = 3 * seen["L3"] - 2 * seen["L7"] + 0.2 * seen["L9"] + 0.3 * rng.normal(size=150)
    graph, levers = "; ".join(f"{name} -> Y" for name in names), dict.fromkeys(names, Lever(-1, 1))
    best = Study(graph, "Y", levers, observations=seen, max_levers=2).best()
    assert best.do == pytest.approx({"L3": -1, "L7": 1}, abs=0.05)


def test_few_collinear_rows_give_a_wide_answer_that_says_so():
    base, e1, e2 = np.random.default_rng(0).normal(size=(3, 40))
    seen = {"A": base, "B": base + 0.01 * e1, "Y": base + e2}
    best = Study("A -> B -> Y; A -> Y", "Y", {"B": Lever(4, 8)}, "maximize", observations=seen).best()
    assert best.upper - best.lower > np.ptp(seen["Y"])
    assert "outside the data" in str(best)
    assert best.worth_another_run


def test_another_run_is_not_worth_it_once_the_answer_is_known_or_cheap():
    x, e = np.random.default_rng(0).normal(size=(2, 500))
    assert (
        not Study("X -> Y", "Y", {"X": Lever(-1, 1)}, observations={"X": x, "Y": x + 0.1 * e})
        .best()
        .worth_another_run
    )
    assert [TOY.study(worth=worth).best().worth_another_run for worth in (0.1, 1000)] == [False, True]


def test_intervals_hold_when_each_trial_is_one_noisy_unit():
    scores = []
    for seed in range(6):
        study, rng = TOY.study(seed=seed), np.random.default_rng(seed)
        for z in rng.uniform(-5, 20, 15):
            study.add({"Z": z}, TOY.mean({"Z": z}) + rng.normal())
        curve = study.curve("Z")
        scores.append((curve["mean"] - np.cos(curve.index) + np.exp(-curve.index / 20)) / curve.sd)
    assert np.mean(np.abs(scores) < 1.96) > 0.85


def test_intervals_hold_after_three_trials_and_no_observations():
    inside = []
    for seed in range(20):
        rng, study = np.random.default_rng(seed), Study("X -> Y", "Y", {"X": Lever(0, 1)})
        level, size, phase = rng.normal(size=3) * [30, 1, 3]
        for x in rng.random(3):
            study.add({"X": x}, level + size * np.sin(4 * x + phase) + 0.3 * rng.normal())
        curve = study.curve("X")
        inside.append(
            np.abs(curve["mean"] - level - size * np.sin(4 * curve.index + phase)) < 1.96 * curve.sd
        )
    assert np.mean(inside) > 0.88

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import causalgp as cg
from causalgp.decision.effects.plan import NATURAL, SET, Planner

BACK_DOOR = "C -> X -> Y; C -> Y"


def normals(rows, columns=6, seed=0):
    return np.random.default_rng(seed).normal(size=(columns, rows))


def confounded(rows, seed=0):
    c, e1, e2 = normals(rows, 3, seed)
    return pd.DataFrame({"C": c, "X": c + e1, "Y": np.sin(c + e1) + 2 * c + 0.5 * e2})


def covers(found, truth, widest):
    return abs(found.mean - truth) < 3 * found.sd < 3 * widest


def test_back_door_follows_a_curve():
    data = confounded(1500)
    for x in (-1.5, 0, 1):
        assert covers(cg.effect(BACK_DOOR, data, "Y", {"X": x}), np.sin(x), 0.15)


def test_front_door_uses_the_mediators_distribution_not_its_mean():
    u, e1, e2, e3 = normals(3000, 4)
    m = 0.5 * (u + e1) + e2
    data = {"X": u + e1, "M": m, "Y": m**2 + 2 * u + e3}
    assert covers(cg.effect("X -> M -> Y; X <-> Y", data, "Y", {"X": 1}), 1.25, 0.15)


def test_napkin():
    u1, u2, e1, e2, e3, e4 = normals(1500)
    w = u1 + u2 + 0.5 * e1
    x = 0.5 * (w + e2) + u1 + 0.5 * e3
    data = {"W": w, "Z": w + e2, "X": x, "Y": x + 2 * u2 + 0.5 * e4}
    assert covers(cg.effect("W -> Z -> X -> Y; W <-> X; W <-> Y", data, "Y", {"X": 2}), 2, 0.3)


def test_intervals_cover_at_about_their_level():
    found = [cg.effect(BACK_DOOR, confounded(120, seed), "Y", {"X": 1}) for seed in range(30)]
    scores = np.array([(f.mean - np.sin(1)) / f.sd for f in found])
    assert 0.6 < np.sqrt(np.mean(scores**2)) < 1.35


def test_a_small_noisy_group_widens_its_own_interval():
    treated = np.arange(2000) < 100
    data = {"T": treated, "Y": normals(2000)[0] * np.where(treated, 5, 1)}
    assert cg.effect("T -> Y", data, "Y", {"T": True}).sd == pytest.approx(0.5, rel=0.3)


def test_named_binary_and_interacting_variables():
    rng, rows = np.random.default_rng(1), 4000
    site = rng.choice(["north", "south", "west"], rows, p=[0.5, 0.3, 0.2])
    drug = rng.random(rows) < np.where(site == "north", 0.8, 0.3)
    grade = np.where(rng.random(rows) < 0.2 + 0.5 * drug, "good", rng.choice(["fair", "poor"], rows))
    cured = rng.random(rows) < 0.1 + 0.7 * (grade == "good") * (site != "north")
    data = {"site": site, "drug": np.where(drug, "on", "off"), "grade": grade, "cured": cured}
    graph = "site -> drug -> grade -> cured; site -> cured"
    assert covers(cg.effect(graph, data, "cured", {"drug": "on"}), 0.1 + 0.7 * 0.7 * 0.5, 0.03)
    with pytest.raises(cg.InputError, match="Did you mean 'off'"):
        cg.effect(graph, data, "cured", {"drug": "of"})
    with pytest.raises(cg.InputError, match="no mean"):
        cg.effect(graph, data, "grade", {"drug": "on"})


def test_uncertainty_grows_outside_the_data():
    inside, edge, far = (cg.effect(BACK_DOOR, confounded(300), "Y", {"X": x}) for x in (0, 5, 12))
    assert 2 * inside.sd < edge.sd < far.sd
    assert not inside.outside
    assert "outside its observed range" in far.outside[0]


def test_uncertainty_grows_without_overlap():
    c, e, luck = normals(1000, 3)
    found = [
        cg.effect(BACK_DOOR, {"C": c, "X": x, "Y": c + x + 0.3 * e}, "Y", {"X": 1}) for x in (luck > 0, c > 0)
    ]
    assert found[1].sd > 3 * found[0].sd
    assert "unlike any observed row" in found[1].outside[0]


def test_blanks_units_and_other_columns():
    data = confounded(1000)
    whole = cg.effect(BACK_DOOR, data, "Y", {"X": 1})
    moved = cg.effect(BACK_DOOR, (data * 1e4 + 1e7).assign(note="a"), "Y", {"X": 1e4 + 1e7})
    assert (moved.mean - 1e7) / 1e4 == pytest.approx(whole.mean, abs=0.01)
    holed = data.mask(np.random.default_rng(0).random(data.shape) < 0.15)
    assert covers(cg.effect(BACK_DOOR, holed, "Y", {"X": 1}), np.sin(1), 0.2)


def test_a_mostly_blank_variable_costs_rows_only_if_it_is_needed():
    data = confounded(1000)
    sparse = data.assign(K=normals(1000, seed=1)[0]).mask(np.outer(data.index >= 10, [0, 0, 0, 1]) > 0)
    assert cg.effect(BACK_DOOR + "; K -> Y", sparse, "Y", {"X": 1}) == cg.effect(
        BACK_DOOR, data, "Y", {"X": 1}
    )
    assert covers(cg.effect(BACK_DOOR, data.assign(C=data.C[:300]), "Y", {"X": 1}), np.sin(1), 0.25)


@pytest.mark.parametrize(
    ("graph", "change", "message"),
    [
        ("X -> Y; X <-> Y", lambda d: d, "identif"),
        (BACK_DOOR, lambda d: d.drop(columns="C"), "don't record C"),
        (BACK_DOOR, lambda d: d.rename(columns={"C": "c "}), "but have 'c '"),
        (BACK_DOOR, lambda d: d.head(3), "at least 5 rows"),
        (BACK_DOOR, lambda d: d.assign(C=["n/a", *d.C[1:]]), "row 1 has 'n/a'"),
        (BACK_DOOR, lambda d: d.assign(C=np.inf), "infinite"),
        (BACK_DOOR, lambda d: "log.csv", "must be a table"),
    ],
)
def test_refusals_name_their_cause(graph, change, message):
    with pytest.raises(cg.InputError, match=message):
        cg.effect(graph, change(confounded(50)), "Y", {"X": 0})


def binary_model(graph, rng):
    """The exact joint distribution of a random model, as a function of the intervention."""
    names = [*graph.bidirected, *graph.nodes]
    states = pd.DataFrame(
        itertools.product((0, 1), repeat=len(names)), columns=pd.Index(names, tupleize_cols=False)
    )
    ones = {}
    for name in graph.nodes:
        causes = [*graph.parents(name), *(tie for tie in graph.bidirected if name in tie)]
        codes = sum((states[cause] * 2**k for k, cause in enumerate(causes)), 0 * states[name])
        ones[name] = expit(1.5 * rng.normal(size=2 ** len(causes)))[codes]

    def joint(do):
        chance = {name: do.get(name, ones[name]) for name in graph.nodes}
        weights = np.prod([np.where(states[n], chance[n], 1 - chance[n]) for n in graph.nodes], axis=0)
        return {n: states[n].to_numpy() for n in graph.nodes}, weights / weights.sum()

    return joint


def branch(values, weights, key, ones):
    values = {name: np.tile(column, 2) for name, column in values.items()}
    values[key] = np.repeat([0, 1], len(weights))
    return values, np.concatenate([weights * (1 - ones), weights * ones])


def exact_chance(link, inputs, seen, size):
    """P(link.name = 1 | inputs), with exact tables where the library has fitted ones."""
    values, weights = {}, np.ones(1)
    for earlier in link.source:
        for name in earlier.inputs:
            if name not in values:
                values, weights = branch(values, weights, name, 0.5)
        ones = exact_chance(earlier, [values[name] for name in earlier.inputs], seen, len(weights))
        values, weights = branch(values, weights, earlier.name, ones)
    values, weights = (values, weights) if link.source else seen

    def code(columns, size):
        return sum((column * 2**k for k, column in enumerate(columns)), np.zeros(size, int))

    cells = code([values[name] for name in link.inputs], len(weights))
    return (np.bincount(cells, weights * values[link.name]) / np.bincount(cells, weights))[code(inputs, size)]


def test_plans_match_exact_enumeration_on_random_models():
    rng, names, refits = np.random.default_rng(0), "ABCDY", 0
    pairs = list(itertools.combinations(names, 2))
    for turn in range(1200):
        directed = [
            (a, b) for a, b in pairs if rng.random() < (0.85 if names.index(b) - names.index(a) == 1 else 0.2)
        ]
        graph = cg.CausalGraph(directed, [pair for pair in pairs if rng.random() < 0.25], names)
        do = {str(name): 1 for name in rng.choice(list("ABCD"), rng.integers(1, 3), replace=False)}
        plan = Planner(graph, "Y").plan(frozenset(do), "Y")
        assert plan.identified == graph.identifiable("Y", do)
        refitted = any(step.conditional.source for step in plan.steps)
        if not plan.identified or (turn > 60 and not refitted):
            continue
        joint = binary_model(graph, rng)
        seen = joint({})
        values, weights = {(name, NATURAL): column for name, column in seen[0].items()}, seen[1]
        values |= {(name, SET): np.ones(len(weights), int) for name in do}
        for step in plan.steps:
            ones = exact_chance(step.conditional, [values[slot] for slot in step.reads], seen, len(weights))
            values, weights = branch(values, weights, step.slot, ones)
        truth, chances = joint(do)
        assert weights @ values[plan.steps[-1].slot] == pytest.approx(chances @ truth["Y"])
        refits += refitted
    assert refits >= 10


def test_a_ladder_of_doses_is_resolved_at_its_crowded_end():
    rng = np.random.default_rng(0)
    dose = rng.choice([0, 1, 10, 100, 1000], 400)
    log = {"dose": dose, "y": np.log10(1 + 9 * dose) + 0.3 * rng.normal(size=400)}
    for value in (0, 1, 10):
        found = cg.effect("dose -> y", log, "y", {"dose": value})
        assert found.sd < 0.1
        assert abs(found.mean - np.log10(1 + 9 * value)) < 3 * found.sd


def test_a_probability_and_its_interval_stay_between_0_and_1():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    log = {"x": x, "y": x + rng.normal(size=300) > 0}
    study = cg.Study("x -> y", "y", {"x": cg.Lever(-9, 9)}, "maximize", observations=log)
    found = [cg.effect("x -> y", log, "y", {"x": value}) for value in (-9, 2, 9)]
    for each in (*found, study.predict({"x": 9}), study.best()):
        assert 0 <= each.lower <= each.mean <= each.upper <= 1
    assert study.curve("x")[["lower", "upper"]].stack().between(0, 1).all()


def test_an_event_that_was_never_seen_under_a_treatment_may_still_happen():
    log = {"x": np.arange(600) % 2, "y": np.arange(600) == 0}
    assert cg.effect("x -> y", log, "y", {"x": 1}).upper > 2 / 300

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import causalgp as cg
from causalgp.decision.effects import subgroup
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
        (BACK_DOOR, lambda d: d.assign(C=["high", *d.C[1:]]), "row 1 has 'high'"),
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

    def joint(do, given=None):
        """With `given`, among the units in which that variable is 1 when it is left alone."""
        chance = {name: do.get(name, ones[name]) for name in graph.nodes}
        weights = np.prod([np.where(states[n], chance[n], 1 - chance[n]) for n in graph.nodes], axis=0)
        if given:
            weights = weights * (ones[given] if given in do else states[given].to_numpy())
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


def treated_rows(rows=3000, seed=0):
    """The ill are treated more often, and gain 3 where the others gain 1."""
    rng = np.random.default_rng(seed)
    ill, age = rng.random(rows) < 0.3, rng.uniform(20, 80, rows)
    drug = rng.random(rows) < np.where(ill, 0.8, 0.1)
    y = drug * (1 + 2 * ill + (age - 50) / 30) - 2 * ill + age / 10 + rng.normal(size=rows)
    return pd.DataFrame({"ill": ill, "age": age, "drug": drug, "y": y})


def gain(rows, graph="ill -> drug -> y; {ill, age} -> y", **options):
    return cg.effect(graph, rows, "y", {"drug": True}, versus={"drug": False}, **options)


def test_a_contrast_agrees_with_least_squares_and_its_robustness_value():
    c, e1, e2 = normals(2000, 3)
    x = c + e1 > 0
    y = 0.5 * x + 3 * c + e2
    design = np.column_stack([x, c, np.ones(2000)])
    weights, (squares,), *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(squares / 1997 * np.linalg.inv(design.T @ design)[0, 0])
    found = cg.effect(BACK_DOOR, {"C": c, "X": x, "Y": y}, "Y", {"X": 1}, versus={"X": 0})
    assert found.mean == pytest.approx(weights[0], abs=0.3 * error)
    assert error < found.sd < 1.3 * error  # least squares takes the line for granted
    f = weights[0] / error / np.sqrt(1997)
    assert found.sensitivity.to_zero == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, rel=0.1)
    assert 0 < found.sensitivity.to_doubt < found.sensitivity.to_zero
    assert found.sensitivity.benchmark == (
        "C",
        pytest.approx(1 / np.pi, abs=0.04),
        pytest.approx(0.86, abs=0.03),
    )
    assert "hidden common cause of X and Y" in str(found)


def test_a_confounder_that_made_the_whole_effect_is_as_strong_as_the_robustness_value():
    u, e1, e2 = normals(5000, 3)  # u explains a fifth of each
    found = cg.effect("X -> Y", {"X": u + 2 * e1, "Y": u + 2 * e2}, "Y", {"X": 3}, versus={"X": -3})
    assert found.sensitivity.to_zero == pytest.approx(0.2, abs=0.03)


def test_contrasts_with_things_as_they_are_and_with_the_same_setting():
    data = confounded(1000)
    found = cg.effect(BACK_DOOR, data, "Y", {"X": 1}, versus={})
    assert covers(found, np.sin(1), 0.07)
    same = cg.effect(BACK_DOOR, data, "Y", {"X": 9}, versus={"X": 9})
    assert (same.mean, same.sd, same.sensitivity) == (0, 0, None)


@pytest.mark.parametrize(
    ("given", "truth"),
    [
        ({}, 1.6),
        ({"ill": True}, 3),
        ({"drug": True}, 1 + 2 * 0.24 / 0.31),
        ({"age": (65, None), "ill": [False]}, 1.75),
        ({"age": 21}, 1.6 - 29 / 30),
    ],
)
def test_subgroups(given, truth):
    assert covers(gain(treated_rows(), given=given), truth, 0.2)


def test_a_subgroup_may_differ_by_a_variable_that_the_graph_calls_idle():
    assert covers(
        gain(treated_rows(), "ill -> drug -> y; ill -> y; age", given={"age": (None, 35)}), 0.85, 0.2
    )


def test_the_effect_on_the_treated_through_a_front_door():
    u, e1, e2, e3 = normals(4000, 4)
    x = u + 0.5 * e1 > 0
    data = {"X": x, "M": x + e2, "Y": (x + e2) * (1 + u) + e3}
    found = cg.effect("X -> M -> Y; X <-> Y", data, "Y", {"X": 1}, versus={"X": 0}, given={"X": 1})
    assert covers(found, 1 + u[x].mean(), 0.12)


@pytest.mark.parametrize(
    ("graph", "given", "message"),
    [
        ("ill -> drug -> age -> y", {"age": 50}, "depends on 'drug'"),
        ("drug -> y", {"y": 1}, "depends on"),
        ("{drug, age} -> y", {"age": 200}, "No row has age near 200"),
        ("{drug, age} -> y", {"age": (90, 99)}, "has 0 rows"),
        ("{drug, age} -> y", {"agee": 50}, "Did you mean 'age'"),
        ("drug -> y; drug <-> ill; ill <-> y", {"ill": True}, "not identifiable"),
        ("age -> y; drug", {"drug": True}, "doesn't act"),
    ],
)
def test_subgroups_that_have_no_answer(graph, given, message):
    with pytest.raises(cg.InputError, match=message):
        gain(treated_rows(200), graph, given=given)


def test_subgroups_that_are_accepted_match_exact_enumeration():
    rng, names, accepted = np.random.default_rng(1), "ABCDY", {True: 0, False: 0}
    pairs = list(itertools.combinations(names, 2))
    for _ in range(250):
        directed = [pair for pair in pairs if rng.random() < 0.45]
        graph = cg.CausalGraph(directed, [pair for pair in pairs if rng.random() < 0.2], names)
        do = {str(name): 1 for name in rng.choice(list("ABCD"), rng.integers(1, 3), replace=False)}
        by = str(rng.choice([*do, *"ABCD"]))
        try:
            wider = subgroup.with_subgroup(graph, "Y", [by], do)
            wider.identify("Y", do)
            plan = Planner(wider, "Y").plan(wider.effective("Y", do), "Y")
            subgroup.check_identified(wider, "Y", [by], do, plan)
        except cg.InputError:
            continue
        joint = binary_model(graph, rng)
        seen = joint({})
        values, weights = {(name, NATURAL): column for name, column in seen[0].items()}, seen[1] * seen[0][by]
        values |= {(name, SET): np.ones(len(weights), int) for name in do}
        for step in plan.steps:
            ones = exact_chance(step.conditional, [values[slot] for slot in step.reads], seen, len(weights))
            values, weights = branch(values, weights, step.slot, ones)
        truth, chances = joint(do, by)
        assert np.average(values[plan.steps[-1].slot], weights=weights) == pytest.approx(chances @ truth["Y"])
        accepted[by in do] += 1
    assert min(accepted.values()) >= 30


def log_with_memory(seed, rows=500):
    c, a, b = lfilter([0.44], [1, -0.9], normals(rows + 100, 3, seed))[:, 100:]
    return pd.DataFrame({"C": c, "X": c + a, "Y": 2 * c + a + b})


@pytest.mark.parametrize("versus", [None, {"X": 0}])
def test_intervals_cover_on_rows_with_memory(versus):
    found = [cg.effect(BACK_DOOR, log_with_memory(seed), "Y", {"X": 1}, versus=versus) for seed in range(20)]
    assert 0.55 < np.sqrt(np.mean([((f.mean - 1) / f.sd) ** 2 for f in found])) < 1.3
    assert "time order" in str(found[0])


def test_time_stamps_give_the_order_and_sorting_is_not_memory():
    log = log_with_memory(0).set_axis(pd.date_range("2026-01-01", periods=500, freq="h"))
    ordered = cg.effect(BACK_DOOR, log, "Y", {"X": 1})
    assert cg.effect(BACK_DOOR, log.sample(frac=1, random_state=0), "Y", {"X": 1}) == ordered
    assert cg.effect(BACK_DOOR, log, "Y", {"X": 1}, memory=False).sd < ordered.sd / 2
    data = confounded(500)
    plain = cg.effect(BACK_DOOR, data, "Y", {"X": 1})
    for name in data:
        found = cg.effect(BACK_DOOR, data.sort_values(name), "Y", {"X": 1})
        assert (found.mean, found.sd) == pytest.approx((plain.mean, plain.sd), rel=0.02)


def test_a_mediator_with_multiplicative_noise():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 2000)
    m = np.exp(x + 0.5 * rng.normal(size=2000))
    data = {"X": x, "M": m, "Y": np.log(m) + 0.3 * rng.normal(size=2000)}
    for value in (0.5, 2.5):
        assert covers(cg.effect("X -> M -> Y", data, "Y", {"X": value}), value, 0.07)


def instrumented(strength, rows=2000):
    c, u, a, b, e, other = normals(rows)
    x = strength * (c**2 + a + other) + u + b
    return {"C": c, "Z": c**2 + a, "W": other, "X": x, "Y": 2 * x + 3 * np.cos(c) + 3 * u + e}


@pytest.mark.parametrize(("more", "names"), [("", ("Z",)), ("; W -> X", ("W", "Z"))])
def test_an_instrument_gives_a_contrast_and_names_its_assumption(more, names):
    graph = "C -> Z -> X -> Y; C -> Y; X <-> Y" + more
    found = cg.effect(graph, instrumented(1), "Y", {"X": 1}, versus={"X": 3})
    assert covers(found, -4, 0.2)
    assert found.instruments == names
    assert "each unit of X changes Y equally" in str(found)
    with pytest.raises(cg.InputError, match=r"not identifiable.*versus=.*instrument"):
        cg.effect(graph, instrumented(1), "Y", {"X": 1})


@pytest.mark.parametrize(
    ("graph", "strength", "message"),
    [("Z -> X -> Y; X <-> Y", 0, "too little"), ("Z -> X -> Y; X <-> Y; Z <-> Y", 1, "not identifiable")],
)
def test_a_weak_or_invalid_instrument_gives_no_estimate(graph, strength, message):
    with pytest.raises(cg.InputError, match=message):
        cg.effect(graph, instrumented(strength, 300), "Y", {"X": 1}, versus={"X": 0})


def test_units_of_a_kind_that_is_never_treated_are_named_and_widen_the_interval():
    c, e1, e2 = normals(1000, 3)
    x = c + 0.4 * e1 > 0
    data = {"C": c, "X": x, "Y": x * (1 + c**2 / 2) + c + e2}
    found = cg.effect(BACK_DOOR, data, "Y", {"X": 1}, versus={"X": 0})
    assert found.lower < 1.5 < found.upper
    assert "of the units are unlike any that had X = 1" in found.outside[0]


def test_a_bend_that_only_the_treated_show_is_not_lent_to_the_others():
    rng, errors = np.random.default_rng(0), []
    for c, chance, noise in rng.normal(size=(5, 3, 1000)):
        x = c + chance / 2 > 0
        table = {"C": c, "X": x, "Y": c + 2 * x * np.maximum(c, 0) + noise / 2}
        errors.append(cg.effect(BACK_DOOR, table, "Y", {"X": 1}, versus={"X": 0}).mean - np.sqrt(2 / np.pi))
    assert abs(np.mean(errors)) < 0.15


def test_the_interval_keeps_narrowing_with_many_rows():
    c, e1, e2 = normals(60_000, 3)
    found = cg.effect(BACK_DOOR, {"C": c, "X": c + e1 > 0, "Y": c + e2}, "Y", {"X": 1}, versus={"X": 0})
    assert covers(found, 0, 0.014)


def test_numbers_may_be_written_with_decimal_commas():
    data = confounded(100).round(2)
    texts = data.map(lambda value: f"{value:.2f}".replace(".", ","))
    assert cg.effect(BACK_DOOR, texts, "Y", {"X": 1}) == cg.effect(BACK_DOOR, data, "Y", {"X": 1})

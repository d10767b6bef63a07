"""Studies with no observations, and the rules of a laboratory."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp import Constraint, Lever, Study

UNIT = Lever(0, 1)
REACTION = {"Solvent": Lever(choices=["DCM", "salt and water", "1,4-dioxane"]), "Temp": Lever(20, 100)}


def stages(do):
    made = do["a"] * np.sin(9 * do["a"]) + 1
    return {"made": made, "y": made * (1 + np.sin(11 * do["b"]) * do["b"])}


def test_measured_intermediates_make_predictions_far_better():
    rng, errors = np.random.default_rng(0), []
    runs, fresh = ([dict(zip("ab", x)) for x in rng.random((n, 2))] for n in (24, 30))
    for kept in (["made", "y"], ["y"]):
        study = Study("a -> made -> y; b -> y", "y", dict.fromkeys("ab", UNIT))
        for number, do in enumerate(runs):  # some runs miss the intermediate
            study.add(do, {name: stages(do)[name] for name in kept[-1 if number % 8 == 7 else 0 :]})
        errors.append(np.median([abs(study.predict(do).mean - stages(do)["y"]) for do in fresh]))
    assert errors[0] < 0.2 * errors[1]


def test_a_wrong_graph_is_overruled_by_the_trials():
    study = Study("a -> made -> y; b -> made", "y", dict.fromkeys("ab", UNIT))
    for a, b in np.random.default_rng(0).random((20, 2)):
        study.add({"a": a, "b": b}, {"made": a + b, "y": a - b})
    assert study.predict({"a": 0.9, "b": 0.1}).mean == pytest.approx(0.8, abs=0.05)


def test_the_noise_of_an_intermediate_shifts_the_mean_after_it():
    rng, study = np.random.default_rng(0), Study("a -> m -> y", "y", {"a": Lever(-1, 1)})
    for a, e in zip(rng.uniform(-1, 1, 80), rng.normal(size=80)):
        study.add({"a": a}, {"m": a + 0.5 * e, "y": (a + 0.5 * e) ** 2})
    assert study.predict({"a": 0}).mean == pytest.approx(0.25, abs=0.1)


def test_trials_take_over_from_a_few_observations():
    rng = np.random.default_rng(0)
    log = pd.DataFrame([do | stages(do) for do in (dict(zip("ab", x)) for x in 0.3 * rng.random((10, 2)))])
    study = Study("a -> made -> y; b -> y", "y", dict.fromkeys("ab", UNIT), observations=log)
    for do in (dict(zip("ab", x)) for x in rng.random((25, 2))):
        study.add(do, stages(do))
    do = {"a": 0.87, "b": 0.72}
    assert study.predict(do).mean == pytest.approx(stages(do)["y"], abs=0.02)


def test_results_over_decades_give_a_recommendation_as_good_as_the_best_run():
    def waste(do):
        return 10 ** (12 * ((do["a"] - 0.3) ** 2 + (do["b"] - 0.6) ** 2))

    best = Study(target="y", levers=dict.fromkeys("ab", UNIT)).run(waste, 36)
    assert 0 < best.lower <= waste(best.do) <= min(best.upper, 1.1)


def test_ripples_are_not_taken_for_noise():
    study, rng = Study(target="y", levers={"a": UNIT}), np.random.default_rng(0)
    for a in rng.random(15):
        study.add({"a": a}, a + np.sin(300 * a))
    curve = study.curve("a")
    assert np.mean(np.abs(curve["mean"] - curve.index - np.sin(300 * curve.index)) < 1.96 * curve.sd) > 0.7


def test_a_lever_with_no_value_of_its_own_is_always_set_even_after_failures():
    study = Study("a -> m -> y; b -> y", "y", dict.fromkeys("abm", UNIT))
    for _ in range(6):
        study.fail(study.ask())
    assert study.always_set == ("a", "b") and set(study.sets.levers) == {("a", "b"), ("a", "b", "m")}
    assert all({"a", "b"} <= trial.do.keys() for trial in study.records)
    assert len({str(trial.do) for trial in study.records}) == 6


def test_listed_sets_are_obeyed_to_the_letter():
    log = dict(zip("aby", np.random.default_rng(0).normal(size=(3, 30))))
    study = Study("a -> y; b", "y", dict.fromkeys("ab", UNIT), observations=log, sets=[["b"], ["a", "b"]])
    assert all("b" in do for do in [study.best().do, *(trial.do for trial in study.ask(4))])


def test_a_log_lever_is_searched_by_decades_within_the_bounds():
    levers = {"dose": Lever(1e-6, 1, log=True)}
    study = Study(None, "y", levers, "maximize", bounds={"y": (0, 100)})
    best = study.run(lambda do: 100 * np.exp(-((np.log10(do["dose"]) + 4.3) ** 2)), 12)
    assert np.log10(best.do["dose"]) == pytest.approx(-4.3, abs=0.1)
    assert study.curve("dose")[["lower", "upper"]].stack().between(0, 100).all()
    with pytest.raises(cg.InputError, match="y = 1250 is outside its bounds, 0 to 100"):
        study.add({"dose": 0.1}, 1250)


def test_the_front_of_two_targets():
    study = Study(target={"cost": "minimize", "gain": "maximize"}, levers=dict.fromkeys("ab", UNIT))
    assert study.front().empty
    best = study.run(lambda do: {"cost": do["a"] ** 2 + (do["b"] - 0.3) ** 2, "gain": do["a"]}, 32)
    front = study.front()
    assert front.a.min() < 0.1 and front.a.max() > 0.9 and (front.b - 0.3).abs().median() < 0.03
    assert front.cost.is_monotonic_increasing and front.gain.is_monotonic_increasing
    assert 0.4 < best.do["a"] < 0.8 and best.others["gain"].mean == pytest.approx(best.do["a"], abs=0.02)


@pytest.mark.parametrize("observed", [False, True])
def test_the_best_setting_follows_the_context(observed):
    rng = np.random.default_rng(0)

    def result(run):
        return -4 * (run["heat"] - 0.2 - 0.6 * run["damp"]) ** 2

    log = pd.DataFrame(rng.random((80, 2)), columns=["heat", "damp"]).assign(y=result) if observed else None
    study = Study(None, "y", {"heat": UNIT}, "maximize", context=["damp"], observations=log)
    study.run(result, 4 if observed else 14, context=lambda: {"damp": rng.random()})
    for damp in (0.15, 0.85):
        best = study.best(context={"damp": damp})
        assert best.do == pytest.approx({"heat": 0.2 + 0.6 * damp}, abs=0.06)
    assert "given damp = " in str(study.best()) and study.trials.damp.notna().all()
    with pytest.raises(cg.InputError, match="depends on 'damp'"):
        study.ask()


def test_context_that_shares_a_cause_with_the_target_is_conditioned_on():
    hidden, x, e = np.random.default_rng(0).normal(size=(3, 300))
    log = {"x": x, "sign": hidden, "y": x + 2 * hidden + 0.1 * e}
    study = Study("x -> y; sign <-> y", "y", {"x": UNIT}, observations=log, context=["sign"])
    assert study.predict({"x": 0}, context={"sign": 1}).mean == pytest.approx(2, abs=0.1)


def test_forbidden_combinations_are_never_suggested():
    rules = ["Solvent=DCM and Temp>40", "Solvent = salt and water and Temp <= 60", "day=hot and Temp>90"]
    study = Study(None, "y", REACTION, "maximize", forbid=rules, context=["day"])
    best = study.run(
        lambda do: do["Temp"] + 70 * (do["Solvent"] == "DCM"), 24, context=lambda: {"day": "hot"}
    )
    assert not len(study.trials.query("Solvent == 'DCM' and Temp > 40 or Temp > 90"))
    assert not len(study.trials.query("Solvent == 'salt and water' and Temp <= 60"))
    assert best.do["Solvent"] == "DCM" and 37 < best.do["Temp"] <= 40


def test_only_candidates_are_suggested_and_a_batch_shares_its_lever():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"Solvent": rng.choice(REACTION["Solvent"].choices, 40), "Temp": rng.uniform(20, 100, 40)}
    )
    levers = REACTION | {"Solvent": Lever(choices=REACTION["Solvent"].choices, shared=True), "Time": UNIT}
    for study in (
        Study(None, "y", levers, candidates=table),
        Study(target="y", candidates=table.assign(y=0)),
    ):
        for batch in (study.ask(4) for _ in range(3)):
            assert len({str(trial.do) for trial in batch}) == 4
            assert "Time" not in study.levers or len({trial.do["Solvent"] for trial in batch}) == 1
            for trial in batch:
                study.tell(trial, abs(trial.do["Temp"] - 55))
        assert len(study.trials.merge(table)) == 12 and study.best().do["Temp"] in set(table.Temp)


def test_a_mixture_adds_up_in_round_figures():
    levers = dict.fromkeys("abcd", Lever(0, 100))
    study = Study(target="y", levers=levers, constraints=[Constraint.mixture(levers, 100)])
    best = study.run(lambda do: (do["a"] - 60) ** 2 + (do["b"] - 40) ** 2 + 30 * do["c"], 80)
    shares = study.trials[list(levers)]
    assert np.allclose(shares.sum(axis=1), 100) and (shares == shares.round(1)).all(axis=None)
    assert best.do == pytest.approx({"a": 60, "b": 40, "c": 0, "d": 0}, abs=3)


def test_a_limit_is_learned_from_trials_alone():
    study = Study(None, "y", dict.fromkeys("ab", UNIT), "maximize", limits={"risk": cg.Limit(high=0.5)})
    best = study.run(lambda do: {"y": do["a"] + do["b"], "risk": do["a"] ** 2 + do["b"] ** 2}, 36)
    assert best.meets_limits and best.do["a"] ** 2 + best.do["b"] ** 2 < 0.501 and best.mean > 0.95


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"forbid": ["Solvent=DMC"]}, "Did you mean 'DCM'"),
        ({"forbid": ["Solvent=DCM and Tmp>40"]}, "Did you mean 'Temp'"),
        ({"forbid": ["Solvent>DCM"]}, "compare it by = or !="),
        ({"forbid": ["Temp>40 or Solvent=DCM"]}, "must be a number"),
        ({"forbid": ["too hot"]}, "Can't read the rule"),
        ({"forbid": ["Temp>=20"]}, "No setting meets"),
        ({"forbid": ["Solvent=DCM and Temp>40"], "sets": [["Temp"]]}, "lacks 'Solvent'"),
        ({"candidates": {"Temp": [5, 6]}}, "No candidate has a legal value of 'Temp'"),
        ({"candidates": {"Temp": [25, None]}}, "Row 2 of the candidates"),
        ({"candidates": {"Heat": [25]}}, "one column for each"),
        ({"bounds": {"y": (100, 0)}}, "must be below"),
        ({"bounds": {"y": 100}}, r"as \(low, high\)"),
        ({"bounds": {"y": (0, 1)}, "observations": {"Solvent": ["DCM"], "Temp": [1], "y": [7]}}, "y = 7"),
        ({"target": {"y": "maximize", "z": "learn"}}, "Each of several"),
        ({"target": {"y": "maximize"}, "goal": "minimize"}, "Leave goal out"),
        ({"target": None}, "must be the name"),
        ({"target": "Temp"}, "is an outcome"),
        ({"noise": {"z": 1}}, "Unknown name 'z'"),
        ({"context": ["Temp"]}, "can't be context"),
        ({"graph": "Solvent -> y; Temp -> damp -> y", "context": ["damp"]}, "a lever moves 'damp'"),
    ],
)
def test_refusals_name_their_cause(options, words):
    with pytest.raises(cg.InputError, match=words):
        Study(**{"target": "y", "levers": REACTION} | options)


def test_the_first_batches_try_each_value_of_a_shared_lever():
    study = Study(None, "y", REACTION | {"Temp": Lever(choices=[90, 105, 120], shared=True), "Time": UNIT})
    assert sorted(study.ask(3)[0].do["Temp"] for _ in range(3)) == [90, 105, 120]


def test_a_measured_disturbance_is_taken_out_of_the_results():
    rng, study = np.random.default_rng(0), Study("{a, draught} -> y", "y", {"a": UNIT})
    for a, draught in zip(rng.random(20), rng.normal(size=20)):
        study.add({"a": a}, {"draught": draught, "y": (a - 0.3) ** 2 + draught})
    assert study.best().do["a"] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_results_of_any_size_give_finite_advice(seed):
    rng, study = np.random.default_rng(seed), Study("a -> m -> y; b -> y", "y", dict.fromkeys("ab", UNIT))
    decades = [(-320, 0), (-320, -305), (-30, 90), (0, 1e-14)][seed % 4]
    results = 10 ** rng.uniform(*decades, (11, 2)) * rng.choice([[1, 1], [-1, 0]][seed // 4], (11, 2))
    for (a, b), (m, y) in zip(rng.random((11, 2)).round(1), results):
        study.add({"a": a, "b": b}, {"m": m, "y": y})
    best = study.best()
    assert np.isfinite([best.sd, best.next_gain]).all() and best.lower <= best.mean <= best.upper
    assert "nan" not in study.ask(2)[1].reason


def test_each_stage_of_progress_agrees_with_a_study_that_stopped_there():
    rng, levers = np.random.default_rng(0), dict.fromkeys("ab", cg.Lever(0, 1))
    study, then = cg.Study(target="y", levers=levers), {}
    for a, b in rng.random((45, 2)):
        trial = study.add({"a": a, "b": b}, np.sin(5 * a) + (b - 0.4) ** 2 + 0.05 * rng.normal())
        then[trial.id] = study.best() if trial.id % 11 == 0 else None
    before, stages = study.best(), study.progress(45)
    for number in (22, 33, 44):
        assert stages["mean"][number] == pytest.approx(then[number].mean, abs=then[number].sd)
        assert stages.sd[number] == pytest.approx(then[number].sd, rel=0.4)
    assert study.best().do == before.do == stages.do.iloc[-1]

import dataclasses
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp import Constraint, Lever, Limit, Study
from causalgp.examples.problems import TOY


def bowl(**options):
    return Study("X -> Y", "Y", {"X": Lever(0, 1)}, **options)


def test_pending_trials_are_distinct():
    study = TOY.study()
    first = study.ask(3)
    study.tell(first[1], {"Y": -1.0})
    runs = first + study.ask(2)
    assert len({tuple(trial.do.items()) for trial in runs}) == 5
    assert list(study.trials.status).count("pending") == 4
    assert all("Y should be" in trial.reason for trial in runs)


def test_a_failure_costs_is_no_zero_and_is_avoided():
    study = TOY.study()
    trial = study.ask()
    before = study.predict(trial.do)
    study.fail(trial)
    assert study.predict(trial.do) == before
    assert study.spent == 1
    assert study.ask().do != trial.do


def test_corrections_take_effect():
    typo, clean = bowl(), bowl()
    for study, y in ((typo, 210), (clean, 2.1)):
        study.add({"X": 0.1}, 1.0)
        study.add({"X": 0.9}, y)
    assert typo.predict({"X": 0.9}).mean > 100
    typo.correct(2, outcomes={"Y": 2.1})
    assert typo.predict({"X": 0.9}) == clean.predict({"X": 0.9})
    with pytest.raises(cg.InputError, match="Use correct"):
        typo.tell(2, 3.0)


def test_the_table_tells_set_from_measured_from_not_recorded():
    study = TOY.study()
    study.tell(study.ask(), {"Y": 1.0, "Z": 2.5}, do={"X": -1.0})
    study.add({"Z": 3.0}, {"Y": -1.8, "X": None})
    assert list(study.trials["set"]) == ["X", "Z"]
    assert list(study.trials.Z) == [2.5, 3.0]
    assert np.isnan(study.trials.X[2])


def test_old_results_inform_from_outside_todays_ranges():
    study = Study("X -> Y; W -> Y; S -> Y", "Y", {"X": Lever(0, 1), "S": Lever(choices=["oil", "water"])})
    for x in (0, 0.2, 0.3, 0.5, 0.6):
        study.add({"X": x}, -x)
    before = study.predict({"X": 1})
    study.add({"X": 1.1}, -1.1)
    study.add({"X": 1.5}, -1.5)
    study.add({"X": 0.5, "W": 3, "S": "brine"}, -0.5)
    assert study.predict({"X": 1}).sd < before.sd
    for do in [study.best().do, *(trial.do for trial in study.ask(3))]:
        assert 0 <= do.get("X", 0) <= 1
        assert do.get("S") != "brine"
        assert "W" not in do


def test_steps_are_kept_and_repeats_are_labelled():
    study, rng = Study("X -> Y", "Y", {"X": Lever(0, 1, step=0.1)}, "maximize"), np.random.default_rng(0)
    assert study.run(lambda do: do.get("X", 0) + 0.02 * rng.normal(), 15).do == {"X": 1.0}
    seen = []
    for trial in study.records:
        assert trial.do.get("X", 0) in [k / 10 for k in range(11)]
        assert trial.reason.startswith("Replicate") == (trial.do in seen)
        seen.append(trial.do)
    assert len(seen) == 15


def test_integers_and_names():
    levers = {"n": Lever(1, 3, integer=True), "solvent": Lever(choices=["water", "ethanol", "acetone"])}
    study = Study("n -> Y; solvent -> Y", "Y", levers, "maximize")
    best = study.run(lambda do: -abs(do.get("n", 1) - 2) + 2 * (do.get("solvent") == "acetone"), 18)
    assert best.do == {"n": 2, "solvent": "acetone"}
    assert all(type(t.do.get("n", 1)) is int and 1 <= t.do.get("n", 1) <= 3 for t in study.records)
    with pytest.raises(cg.InputError, match="Did you mean 'ethanol'"):
        study.add({"solvent": "ethanl"}, 1.0)


@pytest.mark.parametrize("step", [None, 0.05])
@pytest.mark.parametrize("low", [None, 1])
def test_every_suggestion_obeys_the_constraints(step, low):
    levers = dict.fromkeys("abc", Lever(0, 1, step=step))
    rule = Constraint(dict.fromkeys("abc", 1), low=low, high=1)
    study = Study("a -> Y; b -> Y; c -> Y", "Y", levers, "maximize", constraints=[rule])
    best = study.run(lambda do: do.get("a", 0) + 3 * do.get("b", 0) + 0.5 * do.get("c", 0), 24)
    for do in filter(None, [best.do, *(trial.do for trial in study.records)]):
        assert len(do) == 3
        assert (low or 0) - 1e-9 <= sum(do.values()) <= 1 + 1e-9
    assert best.do["b"] > 0.9


def test_a_limit_is_met_with_its_probability():
    dose, e1, e2 = np.random.default_rng(0).normal(size=(3, 100))
    dose = 0.25 + 0.07 * dose
    seen = {"dose": dose, "psa": 5 - dose + 0.1 * e1, "risk": dose**2 + 0.03 * e2}
    limits = {"risk": Limit(high=0.36, probability=0.95)}
    study = Study("dose -> psa; dose -> risk", "psa", {"dose": Lever(0, 1)}, observations=seen, limits=limits)
    best = study.run(lambda do: {"psa": 5 - do.get("dose", 0.25), "risk": do.get("dose", 0.25) ** 2}, 10)
    assert best.meets_limits
    assert best.limits["risk"] >= 0.95
    assert 0.53 < best.do["dose"] <= 0.6
    assert sum(trial.outcomes["risk"] > 0.36 for trial in study.records) <= 1


def test_a_limit_that_nothing_meets_is_reported():
    study = Study("X -> Y; X -> R", "Y", {"X": Lever(0, 1)}, limits={"R": Limit(high=0)})
    best = study.run(lambda do: {"Y": -do.get("X", 1), "R": 5 + do.get("X", 1)}, 6)
    assert not best.meets_limits
    assert "No setting is yet known" in str(best)


def test_without_data_nothing_is_claimed():
    study = bowl()
    assert "Nothing is known of Y" in study.ask().reason
    assert str(study.best()).startswith("Nothing is known")


def test_a_study_without_observations_finds_the_optimum_in_any_units():
    best = bowl().run(lambda do: 1e6 + 1e3 * (do.get("X", 1) - 0.3) ** 2, 12)
    assert best.do["X"] == pytest.approx(0.3, abs=0.05)
    assert np.isnan(best.gain) and "doing nothing" not in str(best)
    json.dumps(dataclasses.asdict(best))


def test_a_rebuilt_study_goes_on_the_same_in_another_process():
    study = TOY.study(seed=3)
    study.run(TOY.experiment(), 3)
    study.add({"X": -3.0}, {"Y": -0.3, "Z": 20.5})
    study.best()
    study.fail(study.ask(2)[0])
    script = (
        "import json, sys; from causalgp import Trial; from causalgp.examples.problems import TOY;"
        "print(TOY.study(seed=3, trials=[Trial(**t) for t in json.load(sys.stdin)]).ask())"
    )
    records = json.dumps([dataclasses.asdict(trial) for trial in study.records[::-1]])
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    other = subprocess.run(
        [sys.executable, "-c", script], input=records, text=True, capture_output=True, env=env
    )
    assert other.stdout.strip() == str(study.ask())


def test_run_keeps_to_the_budget_and_records_failures():
    study = Study("X -> Y", "Y", {"X": Lever(0, 1, cost=1, unit_cost=2)})
    study.run(lambda do: None if do.get("X", 0) > 0.5 else do.get("X", 0.2), 7)
    assert 6 <= study.spent <= 7
    assert all((trial.status == "failed") == (trial.do.get("X", 0) > 0.5) for trial in study.records)
    with pytest.raises(ZeroDivisionError):
        study.run(lambda do: 1 / 0, 5)
    assert study.records[-1].status == "failed"


def test_observations_are_asked_for_only_when_on_offer():
    levers, offer = {"X": Lever(-1, 1)}, cg.Observing(cost=0.5, rows=10, most=100)
    study = Study(TOY.graph, "Y", levers, observations=TOY.sample(85), observing=offer)
    study.run(TOY.experiment(), 5, observe=lambda rows: TOY.sample(rows, seed=rows))
    assert [trial.observe for trial in study.records if trial.observe] == [10, 5]
    assert len(study.observations) == 100
    assert not Study(TOY.graph, "Y", levers, observations=TOY.sample(85)).ask().observe


def test_bad_results_change_nothing():
    study = TOY.study()
    trial = study.ask()
    for outcomes in ({"y": 1}, {"Y": "high"}, {"Y": np.inf}, {"Y": np.nan}, {}, [1, 2]):
        with pytest.raises(cg.InputError):
            study.tell(trial, outcomes)
    trial.do.clear()
    assert study.records[0].status == "pending"
    assert study.records[0].do


def test_what_a_report_reads():
    study = TOY.study()
    study.run(TOY.experiment(), 2)
    assert study.curve("Z").loc[5.0, "mean"] == pytest.approx(study.predict({"Z": 5}).mean)
    assert list(study.progress().cost) == [0, 1, 2]
    assert study.progress().do.iloc[-1] == study.best().do
    assert dict(zip(study.sets.levers, study.sets.possibly_optimal)) == {
        (): False,
        ("X",): False,
        ("Z",): True,
    }


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Lever(1, 0), "Swap"),
        (lambda: Lever(0.2, 0.8, integer=True), "No whole number"),
        (lambda: Lever(0, 1, cost=-1), "0 or more"),
        (lambda: Lever(choices="abc"), "list of names"),
        (lambda: bowl(goal="minimise"), "Did you mean 'minimize'"),
        (lambda: bowl(surrogate="dag_gp"), "Did you mean 'dag-gp'"),
        (lambda: bowl(constraints=[Constraint({"X": 1}, low=2)]), "No legal setting"),
        (lambda: bowl(observations=pd.DataFrame({"Y": [1.0]})), "no column 'X'"),
        (lambda: bowl(observations={"Y": [1, 2], "X": ["a", "b"]}), "its lever takes numbers"),
        (lambda: bowl(trials=[cg.Trial(1, {}), cg.Trial(1, {})]), "Two trials"),
        (lambda: bowl().add({"Y": 1}, 1), "can't be set"),
        (lambda: bowl().tell(4, 1), "no trial 4"),
        (lambda: bowl().ask(0), "1 or more"),
        (lambda: bowl(goal="learn").best(), "no best"),
        (lambda: Study("Y -> X", "Y", {"X": Lever(0, 1)}), "No lever has a path"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(cg.InputError, match=message):
        make()

import numpy as np
import pandas as pd
import pytest

from causalgp import Constraint, InputError, Lever, Limit, Observing, Study, StudyFolder
from causalgp.decision.folder import description

GRAPH = "Temp -> Purity -> Yield; Temp -> Yield"
LEVERS = {"Temp": Lever(20, 80)}


def observed(rows=30):
    rng = np.random.default_rng(0)
    temp = rng.uniform(30, 60, rows)
    purity = temp / 100 + rng.normal(0, 0.05, rows)
    return pd.DataFrame({"Temp": temp, "Purity": purity, "Yield": 50 * purity + rng.normal(0, 1, rows)})


def test_a_folder_goes_on_exactly_as_a_study_in_memory(new_lab):
    lab = new_lab(graph=GRAPH, levers=LEVERS, observations=observed(), seed=3)
    study = Study(GRAPH, target="Yield", goal="maximize", levers=LEVERS, observations=observed(), seed=3)
    for _ in range(4):
        trial = study.ask()
        assert lab.ask() == trial
        outcomes = {"Yield": float(np.sin(trial.do.get("Temp", 45) / 9)) + 20, "Purity": 1 / 3}
        study.tell(trial, outcomes)
        lab.tell(trial, outcomes)
    assert lab.best() == study.best()


def test_batches_and_pending_trials(new_lab):
    lab = new_lab()
    first = lab.ask(3)
    lab.tell(first[1], {"Yield": 50})
    asked = first + lab.ask(2)
    assert len({str(trial.do) for trial in asked}) == 5
    assert [row["status"] for row in lab.rows()] == ["pending", "done", "pending", "pending", "pending"]


def test_a_recorded_value_is_replaced_only_on_request(lab):
    for overwrite in (lambda: lab.tell(1, {"Yield": 45}), lambda: lab.fail(1)):
        with pytest.raises(InputError, match="already recorded"):
            overwrite()
    assert lab.replicate(1, {"Yield": 45}).do == {"Temp": 30, "Solvent": "water"}
    lab.correct(1, {"Yield": "42,5", "Purity": None})
    assert lab.tell(1, {"Purity": 0.7}).outcomes == {"Yield": 42.5, "Purity": 0.7}
    assert lab.results() == {1: 42.5, 4: 45}


def test_costs_follow_what_was_really_set(lab):
    lab.tell(3, {"Yield": 9}, do={"Solvent": None})
    lab.fail(2, cost=7.5)
    assert [trial.cost for trial in lab.study().records] == [3, 7.5, 1]
    assert lab.study().records[1].outcomes == {}


@pytest.mark.parametrize(
    ("trial", "outcomes", "message"),
    [
        (9, {"Yield": 1}, "no trial 9. Pending trials: 2, 3"),
        (2, {"yeild": 1}, "Did you mean 'Yield'"),
        (2, {"Yield": "7o"}, "finite number"),
        (2, {"Yield": float("inf")}, "finite number"),
        (2, {"Yield": float("nan")}, "no measurement"),
        (2, {"Yield": [1, 2]}, "one value"),
        (2, {"Yield": "1,234"}, "can be 1234 or 1.234"),
        (2, {"Purity": "o.8"}, "finite number"),
        (2, {"Yield": 1, "Temp": 52}, "both set"),
    ],
)
def test_a_bad_result_changes_nothing(lab, trial, outcomes, message):
    before = lab.sheet.read_bytes()
    with pytest.raises(InputError, match=message):
        lab.tell(trial, outcomes)
    assert lab.sheet.read_bytes() == before


def test_old_results_outside_ranges_that_changed(new_lab, tmp_path):
    temps = [10, 25, 35, 45, 45, 65, 75, 95]
    old = pd.DataFrame({"Trial": list("abcdefgh"), "Temp": temps, "Yield": temps, "Notes": "by hand"})
    old.to_excel(tmp_path / "old.xlsx", index=False)
    lab = new_lab(graph="Temp -> Yield", levers=LEVERS, trials=tmp_path / "old.xlsx")
    assert lab.add_trials(tmp_path / "old.xlsx") == []
    assert list(lab.results().values()) == temps
    assert (lab.rows()[7]["former trial"], lab.rows()[7]["notes"]) == ("h", "by hand")
    toml = lab.path / "study.toml"
    toml.write_text(toml.read_text().replace("high = 80", "high = 40"))
    assert all(20 <= trial.do.get("Temp", 20) <= 40 for trial in lab.ask(2))
    assert lab.study().predict({"Temp": 95}).mean == pytest.approx(95, abs=5)


def test_variables_may_be_called_time_and_cost(new_lab):
    old = pd.DataFrame({"time": [1, 2], "cost": [30, 20]})
    lab = new_lab(graph="time -> cost", target="cost", levers={"time": Lever(0, 5)}, trials=old)
    trial = lab.study().records[1]
    assert (trial.do, trial.outcomes, trial.cost, trial.time) == ({"time": 2}, {"cost": 20}, 1, None)


def test_observations_that_were_asked_for(new_lab):
    lab = new_lab(graph=GRAPH, levers=LEVERS, observations=observed(), observing=Observing(cost=1))
    lab.save([{"trial": 1, "status": "pending", "rows to observe": 20}])
    lab.observe(1, observed(20))
    assert len(lab.study().observations) == 50
    with pytest.raises(InputError, match="not waiting"):
        lab.observe(1, observed(20))


def test_observations_may_be_dropped_in_later(new_lab):
    lab = new_lab(graph=GRAPH, levers=LEVERS)
    table = observed().rename(columns=str.lower).assign(note="fine")
    table.to_csv(lab.path / "observations.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(lab.study().observations, observed(), check_exact=True)


def test_a_code_for_missing_is_not_fitted(new_lab):
    table = observed()
    table.loc[3, "Yield"] = -999
    with pytest.raises(InputError, match=r"-999.*line 5"):
        new_lab(graph=GRAPH, levers=LEVERS, observations=table)
    lab = new_lab(graph=GRAPH, levers=LEVERS, observations=table, missing=[-999])
    assert lab.study().observations["Yield"].isna().sum() == 1


def test_creating_checks_first_and_overwrites_nothing(new_lab, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'Temp'"):
        new_lab(levers={"temp": Lever(0, 1)})
    with pytest.raises(InputError, match="unit_cost"):
        new_lab(levers={"Temp": Lever(0, 1, cost=abs)})
    assert not (tmp_path / "study").exists()
    new_lab()
    with pytest.raises(InputError, match="already has"):
        new_lab()
    with pytest.raises(InputError, match=r"no study\.toml"):
        StudyFolder(tmp_path / "elsewhere").ask()


def test_the_description_keeps_every_option():
    arguments = description.loads('format = 2\ngraph = "A -> Y"\ntarget = "Y"\ngoal = "learn"\nlevers = {}')
    arguments |= {
        "graph": arguments["graph"].parse('{"a\\\\\\"\\"\\"", "b.c", d} -> Y'),
        "levers": {
            'a\\"""': Lever(np.float64(0), np.int64(1), step=0.1, unit_cost=2),
            "b.c": Lever(choices=[1, 2.5], cost={1: 3, 2.5: 4}),
            "d": Lever(1, 3, integer=True),
        },
        "constraints": [Constraint({"b.c": 1, "d": -2}, high=0)],
        "limits": {"Y": Limit(low=0, probability=0.99)},
        "observing": Observing(2, rows=5),
        "sets": [["d"], []],
        "noise": 0.5,
        "seed": 0,
    }
    assert description.loads(description.dumps(arguments)) == arguments


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 2", "format = 3", "format 3.*Upgrade"),
        ("format = 2", "", "format = 2"),
        ("high = 80", "hihg = 80", r"\[levers.Temp\].*Did you mean 'high'"),
        ("high = 80", "high = 80,5", "line 1[0-9].*decimals need a point"),
        ("high = 80", "high = 8", r"\[levers.Temp\].*above its high"),
        ("seed = 0", "sets = [1]", "lists of levers"),
        ("seed = 0", "sead = 0", "Did you mean 'seed'"),
        ("seed = 0", "seed = 'a'", "seed must be a whole number"),
        ('goal = "maximize"', "", "no 'goal'"),
    ],
)
def test_a_bad_description_is_explained(new_lab, old, new, message):
    lab = new_lab()
    toml = lab.path / "study.toml"
    toml.write_text(toml.read_text().replace(old, new), encoding="utf-8-sig")
    with pytest.raises(InputError, match=message):
        lab.study()


@pytest.mark.parametrize(("line", "message"), [('{"format": 3}', "Upgrade"), ('{"form', "line 4 is damaged")])
def test_a_history_that_cannot_be_read(lab, line, message):
    with (lab.path / "history.jsonl").open("a") as file:
        file.write(line)
    with pytest.raises(InputError, match=message):
        lab.study()

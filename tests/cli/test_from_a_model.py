import json
import shlex

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.cli import main

INIT = "study init lab --from model.nc --target room --goal maximize --lever valve=-1..1"


def fitted(rows=600, index=None):
    valve, noise = np.random.default_rng(0).laplace(size=(2, 900))[:, :rows]
    room = np.where(np.arange(rows) < 700, 0.8, -0.8) * np.roll(valve, 1) + 0.3 * noise
    index = (
        pd.date_range("2026-03-01", periods=rows, freq="h", tz="Europe/Berlin") if index is None else index
    )
    return cg.discover(pd.DataFrame({"valve": valve, "room": room}, index), lags=1, order=["valve", "room"])


@pytest.fixture(scope="module")
def found():
    return fitted()


@pytest.fixture
def run(found, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    found.save("model.nc")

    def run(line, status=0):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return run


def test_forecast(run, found):
    rows, ahead = run("forecast model.nc --steps 3 --json --out ahead.csv")["forecast"], found.forecast(3)
    assert len(rows) == 6 and pd.Timestamp(rows[-1].pop("time")) == ahead.index[-1]
    assert rows[-1] == {"variable": "room", **ahead["room"].iloc[-1]}
    assert pd.read_csv("ahead.csv")["mean"].to_list() == pytest.approx([row["mean"] for row in rows])
    assert len(run("forecast . --steps 3").splitlines()) == 5


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("forecast model.nc --steps 0", "whole number"),
        ("forecast other.nc --steps 1", "no model file"),
        ("forecast model.nc --steps 1 --subject a", "single record"),
        (INIT, "horizon of 2"),
        (INIT + " --graph 'valve -> room'", "either --graph"),
        (INIT + " --horizon 2 --observations model.nc", "no observations"),
        (INIT.replace("--from model.nc", "--graph 'valve -> room' --horizon 2"), "go with --from"),
    ],
)
def test_mistakes_get_one_line_and_write_nothing(run, line, words, tmp_path):
    assert words in run(line, status=2)
    assert not (tmp_path / "lab").exists()


def test_a_study_from_a_model_follows_a_newer_model(run, found):
    run(INIT + " --horizon 2")
    assert run("study best lab --json")["do"] == {"valve": 1}
    (trial,) = run("study next lab --json")
    run(f"study record lab 1 room={0.8 * trial['do'].get('valve', 0)}")
    assert "not a time" in run("study record lab 1 --correct --time 5", status=2)
    fitted(900).save("lab/model.nc")
    study = cg.StudyFolder("lab").study()
    assert study.found.model.panel.timeline.step_of(study.records[0].time) == 599
    assert run("study best lab --json")["do"] == {"valve": -1}


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(600),
        pd.period_range("1880Q1", periods=600, freq="Q"),
        pd.timedelta_range(0, periods=600, freq="2s"),
    ],
)
def test_a_folder_keeps_any_kind_of_time(tmp_path, index):
    found, levers = fitted(index=index), {"valve": cg.Lever(-1, 1)}
    arguments = {"target": "room", "goal": "maximize", "levers": levers, "horizon": 2, "at": index[300]}
    folder, study = (
        cg.StudyFolder.create(tmp_path, found, **arguments),
        cg.Study.from_discovery(found, **arguments),
    )
    for each in (folder, study):
        each.add({"valve": 1}, {"room": 1.5})
    assert folder.study().time == index[300] and folder.best() == study.best()


def test_respond(run, found):
    result = run("respond model.nc valve --at 2026-03-05 --at 2026-03-20 --steps 3 --json --out step.csv")
    assert (result["links"][0]["delay"], result["links"][0]["gain"]) == (1, pytest.approx(0.8, abs=0.05))
    last = found.step_response("valve", "2026-03-20", 3)["room"].iloc[-1]
    assert result["response"][-1] == {
        "time": "2026-03-20 00:00:00+01:00",
        "step": 2,
        "variable": "room",
        **last,
    }
    assert len(pd.read_csv("step.csv")) == 12
    assert "raises room by 0." in run("respond . valve")
    assert "Did you mean 'valve'" in run("respond . valv", 2)


def test_explain_a_new_file_with_an_exit_status(run, found, capsys):
    valve, noise = np.random.default_rng(1).laplace(size=(2, 49))
    valve[0] = found.data.valve.iloc[-1]
    index = pd.date_range(found.data.index[-1], periods=49, freq="h", name="time")
    for name, push in {"calm.csv": 0, "upset.csv": 40}.items():
        valve[20] += push
        pd.DataFrame({"valve": valve, "room": 0.8 * np.roll(valve, 1) + 0.3 * noise}, index)[1:].to_csv(name)
    assert run("explain model.nc --new calm.csv").startswith("No upsets in 48 new rows")
    assert main(["explain", "model.nc", "--new", "upset.csv", "--json"]) == 1
    (upset,) = json.loads(capsys.readouterr().out)["anomalies"]
    assert (pd.Timestamp(upset["time"]), upset["series"], upset["kind"]) == (index[20], "valve", "shock")
    why = run(f"explain model.nc room --at '{index[21]}' --new upset.csv --json")
    assert why["sources"][0]["path"] == ["valve", "room"]
    assert sum(each["contribution"] for each in why["sources"]) == pytest.approx(why["value"] - why["usual"])
    assert "from shocks to" in run("explain model.nc room")
    assert "needs the series" in run("explain model.nc --at 2026-03-05", 2)
    found.data.to_csv("old.csv")
    assert "within the record" in run("explain model.nc --new old.csv", 2)

"""What people bring, taken through the command line from file to answer. All data are simulated."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.cli import main

INIT = (
    "study init lab --graph 'Temp -> Yield; Temp -> Tar' --target Yield --goal maximize --lever Temp=20..80"
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Give a command's output, as strict JSON if it asks for that, or else its one line of complaint."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert code == status, err
        if status:
            assert len(err.splitlines()) == 1
            return err
        return json.loads(out, parse_constant=pytest.fail) if "--json" in line else " ".join(out.split())

    return run


def catchment(rows=300, seed=0):
    rain, noise = np.random.default_rng(seed).laplace(size=(2, rows))
    return pd.DataFrame({"rain": rain, "river": -0.8 * np.roll(rain, 2) + 0.5 * noise})


def test_columns_that_cannot_be_fitted_are_named_and_the_rest_is(run):
    data = catchment().assign(one=1, notes=["gauge cleaned"] + [""] * 299, lab=[1.5, 2.5, 7] + [None] * 297)
    data.assign(total=data.rain + 3 * data.river).round(2).to_csv("log.csv", index=False)
    assert [each["name"] for each in run("check log.csv --json")["table"]["series"]] == ["rain", "river"]
    found = run("discover log.csv --json")
    assert [(edge["cause"], edge["effect"], edge["lag"]) for edge in found["edges"]] == [("rain", "river", 2)]
    assert all(f"{name!r} is left out" in found["summary"] for name in ("one", "notes", "lab", "total"))


def test_one_weight_changes_sign_and_another_stays(run):
    a, b, noise = np.random.default_rng(1).laplace(size=(3, 600))
    y = np.where(np.arange(600) < 350, 0.8, -0.8) * np.roll(a, 1) + 0.5 * np.roll(b, 1) + 0.4 * noise
    days = pd.date_range("2020", periods=600, name="date")
    pd.DataFrame({"a": a, "b": b, "y": y}, days)[::-1].to_csv("log.csv", sep=";", decimal=",")
    found = run("discover log.csv --json")
    assert {edge["cause"]: edge["varying"] for edge in found["edges"]} == {"a": True, "b": False}
    assert re.search(r"2020-12-1\d[^.]* a on y changes sign", " ".join(found["summary"].split()))


def test_the_summary_says_what_was_fitted(run):
    np.exp(catchment().cumsum() / 100).to_csv("prices.csv", index=False)
    said = run("discover prices.csv --log-returns --columns river")
    assert "Taken as log returns" in said and "only one series" in said


def test_a_quick_common_cause_of_many_series_is_named(run):
    rng = np.random.default_rng(0)
    data = rng.laplace(size=(1500, 1)) + rng.laplace(size=(1500, 6))
    pd.DataFrame(data, columns=list("abcdef")).to_csv("log.csv", index=False)
    said = run("discover log.csv --lags 0 --out out")
    assert "No series was found to cause another" in said and "hidden cause" in said
    found = cg.load("out/model.nc")
    assert found.edges.empty
    assert found.hidden.share.tolist() == pytest.approx([0.5] * 6, abs=0.08)


def test_one_subject_of_a_group_gets_a_forecast_and_a_study(run):
    for at, name in enumerate(["ann", "bo", "cy"]):
        catchment(120, at).add([0, 100 * at]).to_csv(f"{name}.csv", index=False)
    run("discover ann.csv bo.csv cy.csv --group who --out all --json")
    assert "--subject ann" in run("forecast all --steps 1", 2)
    assert abs(run("forecast all --steps 1 --subject bo --json")["forecast"][1]["mean"] - 100) < 6
    run(
        "study init lab --from all --subject cy --horizon 3 --target river --goal minimize --lever rain=-1..1"
    )
    best = run("study best lab --json")
    assert best["do"] == {"rain": 1} and best["mean"] == pytest.approx(199.2, abs=0.5)
    before = Path("all/model.nc").read_bytes()
    assert ".csv" in run("forecast all --steps 1 --subject bo --out all/model.nc", 2)
    assert Path("all/model.nc").read_bytes() == before


def test_a_study_without_data_gives_a_script_no_numbers(run):
    run(f"{INIT} --limit 'Tar <= 2' --json")
    best = run("study best lab --json")
    assert (best["do"], best["mean"], best["limits"]) == (None, None, {"Tar": None})
    (trial,) = run("study next lab --json")
    run(f"study record lab {trial['id']} Yield=61.5 Tar=1 --json")
    assert run("study best lab --json")["mean"] == pytest.approx(61.5, rel=0.2)
    assert Path(run("study report lab --json")["report"]).is_file()


@pytest.mark.parametrize(("earlier", "code"), [(0, -999), (2, -9999), (7, 9999)])
def test_a_typed_code_for_missing_is_refused_and_the_study_goes_on(run, earlier, code):
    run(INIT)
    for at in range(earlier):
        run(f"study record lab new Yield={50 + at} --set Temp={30 + at}")
    before = Path("lab/trials.csv").read_bytes()
    assert "record a failure" in run(f"study record lab new Yield={code} --set Temp=60", 2)
    assert Path("lab/trials.csv").read_bytes() == before
    description = Path("lab/study.toml")
    description.write_text(f"keep = [{code}]\n" + description.read_text())
    assert str(code) in run(f"study record lab new Yield={code} --set Temp=60")


def test_a_declared_code_is_not_recorded(run):
    run(f"{INIT} --missing=-999")
    assert run("study record lab new Yield=50 Tar=-999 --set Temp=60 --json")[0]["outcomes"] == {"Yield": 50}


def test_an_earlier_runs_tables_do_not_stay_beside_new_results(run):
    parts = [catchment(80, at).assign(who=f"s{at}", arm=["drug", "none"][at % 2]) for at in range(6)]
    pd.concat(parts).to_csv("all.csv", index=False)
    catchment().to_csv("one.csv", index=False)
    assert (
        "contrast.csv"
        in run("discover all.csv --group who --contrast arm --lags 2 --out out --json")["files"]
    )
    Path("out/terms.csv").write_text("my own glossary")
    written = run("discover one.csv --out out --json")["files"]
    assert {path.name for path in Path("out").iterdir()} == {*written, "terms.csv"}

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from causalgp import Constraint, Lever, Limit
from causalgp.cli import main, study_options

INIT = """init lab --graph "{Water temp, Solvent} -> Yield; Water temp -> Impurity"
    --target Yield --goal maximize
    --lever "Water temp=20..80,step=0.5" --lever Solvent=water,ethanol,acetone --limit "Impurity <= 2" """


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        code = main(["study", *shlex.split(line)])
        out, err = capsys.readouterr()
        assert code == status, err
        return err if status else json.loads(out) if "--json" in line else out

    return run


def simulate(do):
    """The yield peaks at 65 degrees, but the impurity passes its limit at 55."""
    temp, solvent = do.get("Water temp", 25), do.get("Solvent", "water")
    return 70 - (temp - 65) ** 2 / 50 + 10 * (solvent == "ethanol"), 2 + (temp - 55) / 20


def test_a_whole_study(study):
    rng = np.random.default_rng(0)
    study(INIT)
    assert "Trial 2 (pending)" in study("next lab -n 2")
    study("record lab 1 --failed --note 'flask broke'")
    study("record lab 2 --ignore")
    study("record lab new Yield=5.2 Impurity=1 --set 'Water temp=35' --set Solvent=water --time 2027-01-01")
    assert "--correct" in study("record lab 3 Yield=52", status=2)
    study("record lab 3 Yield=52 --correct")
    assert "Trial 4 (done)" in study("record lab 3 Yield=52,3 --replicate")
    for _ in range(16):
        (trial,) = study("next lab --json")
        assert trial["do"].get("Water temp", 20) % 0.5 == 0
        product, impurity = simulate(trial["do"]) + rng.normal(0, [0.3, 0.02])
        study(f"record lab {trial['id']} Yield={product:.2f} Impurity={impurity:.2f}")
    best = study("best lab --json")
    product, impurity = simulate(best["do"])
    assert product > 74 and impurity <= 2  # the most within the limit is 78
    assert best["lower"] - 0.5 < product < best["upper"] + 0.5
    assert "ethanol" in study("best lab")
    assert "Water temp" in Path(study("report lab --json")["report"]).read_text("utf-8")


def test_a_new_process_suggests_the_same(study):
    study(INIT)
    for temp in (30, 50, 70):
        study(f"record lab new Yield={temp % 45} Impurity=1 --set 'Water temp={temp}' --set Solvent=water")
    shutil.copytree("lab", "twin")
    command = [sys.executable, "-c", "import causalgp.cli as c; c.main()", "study", "next", "twin", "-n", "2"]
    other = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert other.stdout == study("next lab -n 2")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("record lab Yield=1", "trial's number first"),
        ("record lab new Yield=1", "Say what was set"),
        ("record lab 1 Yield 1", "NAME=VALUE"),
        ("record lab 1 Yield=1 Yield=2", "twice"),
        ("record lab 1 Yield=0 --failed", "would not use"),
        ("record lab 1 --correct --replicate", "don't go together"),
        ("record lab --from nothing.csv", "no file"),
        ("next lab -n 0", "1 or more"),
        ("next nowhere", "no study.toml"),
        (INIT, "already has"),
        ("init b --graph g.txt --target Y --goal maximize --lever A=0..1", "no file"),
        ("init b --graph A->Y --target Y --goal maximize --lever A=0-1", "Can't read the lever"),
        ("init b --graph A->Y --target Y --goal maximize --lever A=0,5..1,5", "Can't read the lever"),
        ("init b --graph A->Y --target Y --goal maximize --lever A=0..1,stpe=1", "Did you mean 'step'"),
        ("init b --graph A->Y --target Y --goal maximize --lever A=0..1 --constraint A+B<=1", "read 'B'"),
        ("init b --graph A->Y --target Y --goal maximize --lever A=0..1 --constraint A>=2", "2 <= "),
    ],
)
def test_mistakes_get_one_line(study, line, message):
    study(INIT)
    error = study(line, status=2)
    assert message in error and error.count("\n") == 1


def test_typed_levers_constraints_and_limits():
    assert study_options.lever("pH value = -1.5..1e1, cost=2") == ("pH value", Lever(-1.5, 10, 2))
    assert study_options.lever("n=1..3,integer") == ("n", Lever(1, 3, integer=True))
    assert study_options.lever("n=1,2.5") == ("n", Lever(choices=[1, 2.5]))
    assert study_options.limit("8 >= pH >= 6", 0.8) == ("pH", Limit(low=6, high=8, probability=0.8))
    rule = study_options.constraint("-A + 0.5*2-propanol - 2 AB = 1", ["A", "AB", "2-propanol"])
    assert rule == Constraint({"A": -1, "2-propanol": 0.5, "AB": -2}, low=1, high=1)


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("S=THF,1,4-dioxane", ["THF", "1,4-dioxane"]),
        ("S=N,N-DMA, 2,2'-bpy,2-MeTHF", ["N,N-DMA", "2,2'-bpy", "2-MeTHF"]),
        ("""S="oil, hot",'a=b',"shared" """, ["oil, hot", "a=b", "shared"]),
        ("S=(R,R)-DIOP,none,1,2", ["(R,R)-DIOP", "none", "1", "2"]),
        ("S=log,linear", ["log", "linear"]),
        ("S=1,2,-3", [1, 2, -3]),
    ],
)
def test_choices_may_hold_commas(text, choices):
    assert study_options.lever(text) == ("S", Lever(choices=choices))


def test_a_comma_that_may_be_part_of_a_name_is_not_guessed(study):
    assert "in quotes" in study("init lab --target y=maximize --lever S=THF,trans-1,2-diol", status=2)


def test_a_study_without_a_graph_and_with_two_targets(study):
    said = study(
        """init lab --target Yield=maximize --target Waste=minimize --bounds Yield=0..100 --context Damp
        --lever Dose=0.001..10,log --lever Temp=20..80,step=20,shared --lever A=0..100 --lever B=0..100
        --mixture "A + B = 100" --forbid "Temp>60 and Dose>1" """
    )
    assert "Dose: 0.001 to 10, on a log scale" in said
    assert study("front lab --json") == []
    for _ in range(3):
        batch = study("next lab -n 3 --context Damp=0.4 --json")
        assert len({trial["do"]["Temp"] for trial in batch}) == 1
        for trial in batch:
            do = trial["do"]
            assert do["A"] + do["B"] == pytest.approx(100)
            assert not (do["Temp"] > 60 and do["Dose"] > 1)
            study(f"record lab {trial['id']} Yield={do['A']:.1f}% Waste={do['A'] ** 2 / 100:.2f}")
    front = study("front lab --json")
    assert front[0]["A"] > 80 > 20 > front[-1]["A"]
    best = study("best lab --context Damp=0.5 --json")
    assert (best["context"], best["gain"], list(best["others"])) == ({"Damp": 0.5}, None, ["Waste"])
    page = Path(study("report lab --json")["report"]).read_text("utf-8")
    assert all(words in page for words in ("Waste against Yield", "rest of the mixture", "Never Temp"))
    assert not any(words in page for words in ("Sets worth trying", "nothing set", "<h2>Graph"))


def test_levers_may_be_named_columns_of_the_candidates(study):
    Path("plate.csv").write_text("well,Base,Temp\nA1,KOH,20\nA2,NaH,20\nA3,KOH,40\nA4,NaH,40\n")
    said = study("init lab --target y=maximize --candidates plate.csv --lever Base --lever Temp,shared")
    assert said.startswith("Base: KOH | NaH\nTemp: 20 to 40, one value a batch\n")
    first, second = (trial["do"] for trial in study("next lab -n 2 --json"))
    assert first["Temp"] == second["Temp"] and first["Base"] != second["Base"]

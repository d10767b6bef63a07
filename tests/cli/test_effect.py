import json

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.cli import main

GRAPH = "age -> drug -> pain; {age, site} -> pain"


@pytest.fixture
def rows(tmp_path):
    rng = np.random.default_rng(0)
    age, site = rng.integers(20, 80, 400), rng.choice(["north", "south", "west"], 400)
    drug = rng.random(400) < age / 100
    pain = (age / 10 - drug * (1 + (site == "north")) + rng.normal(size=400)).round(2)
    table = pd.DataFrame({"age": age, "site": site, "drug": drug, "pain": pain})
    written = table.assign(drug=np.where(drug, "Yes", "No"), notes="seen; twice")
    written.to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    return table


def run(tmp_path, *words):
    return main(["effect", str(tmp_path / "rows.csv"), "--graph", GRAPH, "--target", "pain", *words])


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("--versus drug=", {"versus": {}}),
        ("--versus drug=0 --given drug=yes", {"versus": {"drug": 0}, "given": {"drug": 1}}),
        ("--given site=north --given site=west", {"given": {"site": ["north", "west"]}}),
        ("--given age>40 --given age<=60", {"given": {"age": (41, 60)}}),
        ("--given age=40..", {"given": {"age": (40, None)}}),
    ],
)
def test_the_command_answers_as_python_does(rows, tmp_path, capsys, words, options):
    assert run(tmp_path, "--do", "drug=yes", "--json", *words.split()) == 0
    found, expected = (
        json.loads(capsys.readouterr().out),
        cg.effect(GRAPH, rows, "pain", {"drug": 1}, **options),
    )
    assert (found["mean"], found["sd"]) == pytest.approx((expected.mean, expected.sd))


def test_the_answer_repeats_the_question(rows, tmp_path, capsys):
    assert run(tmp_path, "--do", "drug=yes", "--versus", "drug=no", "--given", "site=north") == 0
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith(
        "Change in the mean of pain with drug=yes in place of drug=no, where site=north: -"
    )
    assert "hidden common cause of drug and pain" in second


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--do drug=maybe", "must be a finite number"),
        ("--do drgu=1", "Did you mean 'drug'"),
        ("--do drug", "Write NAME=VALUE"),
        ("--do drug=1 --given site>north", "no order"),
        ("--do drug=1 --given age>99", "No row has"),
        ("--do drug=1 --given aeg>50", "Did you mean 'age'"),
    ],
)
def test_mistakes_get_one_line(rows, tmp_path, capsys, words, message):
    assert run(tmp_path, *words.split()) == 2
    assert message in capsys.readouterr().err


def test_a_code_for_missing_is_not_fitted(rows, tmp_path, capsys):
    rows.assign(pain=rows.pain.mask(rows.index < 9, -999)).to_csv(tmp_path / "rows.csv", index=False)
    assert run(tmp_path, "--do", "drug=1") == 2
    assert "--missing=-999" in capsys.readouterr().err
    assert run(tmp_path, "--do", "drug=1", "--missing=-999", "--json") == 0
    assert json.loads(capsys.readouterr().out)["mean"] == pytest.approx(3.65, abs=0.3)

"""A study folder of version 1 holds what it held, and its predictions agree with the first release's."""

import shutil
from pathlib import Path

import pytest

import causalgp as cg

# Solvent, Temp, and the mean and sd of Yield.
PREDICTED = [
    ("water", 20, 57.396, 15.927),
    ("water", 45, 58.091, 4.123),
    ("water", 60, 58.985, 10.254),
    ("water", 80, 60.15, 13.93),
    ("ethanol", 20, 58.674, 23.19),
    ("ethanol", 45, 59.379, 13.697),
    ("ethanol", 60, 60.268, 11.215),
    ("ethanol", 80, 61.435, 4.316),
]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "version-1" / "study", tmp_path / "study")


def test_the_description_trials_and_notes_are_kept_exactly(folder):
    described = (folder / "study.toml").read_bytes()
    cg.StudyFolder(folder).ask()
    study = cg.StudyFolder(folder).study()
    assert (study.target, study.goal, study.seed) == ("Yield", "maximize", 0)
    assert study.graph == cg.CausalGraph.parse("Solvent -> Yield; Temp -> Yield")
    assert study.levers == {
        "Solvent": cg.Lever(choices=["water", "ethanol"]),
        "Temp": cg.Lever(20, 80, step=0.5),
    }
    assert [(t.id, t.status, t.do, t.outcomes, t.cost) for t in study.records[:4]] == [
        (1, "done", {"Solvent": "water", "Temp": 45}, {"Yield": 58}, 2),
        (2, "done", {"Solvent": "ethanol", "Temp": 80}, {"Yield": 61.5}, 2),
        (3, "failed", {"Solvent": "ethanol", "Temp": 20.5}, {}, 2),
        (4, "pending", {"Solvent": "water", "Temp": 80}, {}, 2),
    ]
    assert "Yield should be 60.15 (sd 14)" in study.records[3].reason
    assert (folder / "study.toml").read_bytes() == described
    assert (folder / "trials.csv").read_text(encoding="utf-8").splitlines()[2].count("first try") == 1


def test_the_predictions_agree_with_the_first_release_within_their_uncertainty(folder):
    study = cg.StudyFolder(folder).study()
    for solvent, temp, mean, sd in PREDICTED:
        now = study.predict({"Solvent": solvent, "Temp": temp})
        assert now.mean == pytest.approx(mean, abs=0.25 * min(sd, now.sd))
        assert sd / 2 < now.sd < 2 * sd
    assert study.best().do == {"Solvent": "ethanol", "Temp": 80}


def test_a_folder_of_version_2_opens_whole(tmp_path):
    folder = cg.StudyFolder(shutil.copytree(Path(__file__).parent / "study-2", tmp_path / "study"), print)
    for _ in range(2):
        study = folder.study()
        assert [(t.status, t.outcomes, t.context) for t in study.records] == [
            ("done", {"Yield": 62, "Impurity": 0}, {"Humidity": 40}),
            ("done", {"Yield": 2.5, "Impurity": 1.5}, {"Humidity": 55}),
            ("pending", {}, {"Humidity": 45}),
        ]
        (folder.path / "trials.csv").unlink()  # the history has the results, as they were written
        folder.correct(3)
    assert all(
        text in (folder.path / "trials.csv").read_text("utf-8") for text in ("62%,n.d.", "<5", "мутный")
    )
    assert study.targets == {"Yield": "maximize", "Impurity": "minimize"}
    assert study.bounds == {"Yield": (0, 100), "Impurity": (0, None)}
    assert (study.forbid, study.constraints) == (
        ("Solvent=THF and Temp>60",),
        (cg.Constraint.mixture(["A", "B"], 100),),
    )
    assert study.levers["Dose"].log and study.levers["Temp"].shared
    assert list(study.candidates.Dose) == [0.01, 0.1, 1, 10]
    assert folder.ask(context={"Humidity": 50}).id == 4

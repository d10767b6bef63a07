"""Files that earlier releases wrote still open whole. They hold simulated data; never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalgp as cg

VERSIONS = sorted(Path(__file__).parent.glob("version-*"))


@pytest.mark.parametrize("kind", ["linear", "nonlinear", "group"])
@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_model_gives_the_edges_that_it_gave(folder, kind):
    found, expected = cg.load(folder / f"{kind}.nc"), pd.read_csv(folder / f"{kind}-edges.csv")
    pd.testing.assert_frame_equal(found.edges[expected.columns], expected, check_dtype=False)
    cross = expected[expected.cause != expected.effect]
    assert set(zip(found.links.cause, found.links.effect)) == set(zip(cross.cause, cross.effect))
    record = found.subjects["a"] if kind == "group" else found
    assert np.isfinite(record.forecast(2)).all(axis=None)


def test_a_stored_study_keeps_its_trials_and_goes_on(tmp_path):
    study = cg.StudyFolder(shutil.copytree(VERSIONS[0] / "study", tmp_path / "study"))
    assert study.ask().id == 5
    trials = study.study().trials
    assert list(trials.status) == ["done", "done", "failed", "pending", "pending"]
    assert list(trials.Yield.dropna()) == [58, 61.5]
    assert "first try" in (tmp_path / "study" / "trials.csv").read_text(encoding="utf-8")

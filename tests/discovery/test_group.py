import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.discovery.group import alone


def record(rng, same=0.0, lagged=0.0, lag=1, rows=200, draw="laplace"):
    """x acts on y at once, and on z later."""
    x, y, z = getattr(rng, draw)(size=(3, rows))
    return pd.DataFrame({"x": x, "y": y + same * x, "z": z + lagged * np.roll(x, lag)})


def stacked(records):
    return pd.concat(each.assign(subject=f"s{i}") for i, each in enumerate(records))


def discover(records, **options):
    return cg.discover(stacked(records), group="subject", **{"n_jobs": 1} | options)


def keys(edges):
    return set(zip(edges.cause, edges.effect, edges.lag))


@pytest.fixture(scope="module")
def trial():
    """Only the treated have x -> z."""
    rng = np.random.default_rng(0)
    return discover(
        record(rng, 0.5, 0.6 * (i % 2), 2).assign(arm=("control", "treated")[i % 2]) for i in range(10)
    )


def test_the_group_has_the_edges_and_columns_of_a_single_result(trial):
    edges, own = trial.edges, trial.subjects["s1"].edges
    assert keys(edges) == keys(own) == {("x", "y", 0), ("x", "z", 2)}
    assert edges.dtypes.equals(own.dtypes)
    assert list(edges.columns) == list(own.columns)
    assert trial.links.dtypes[:-3].equals(trial.subjects["s1"].links.dtypes)
    assert edges.settled.all()
    assert edges["mean"].tolist() == pytest.approx([0.5, 0.3], abs=0.06)
    assert set(trial.to_networkx().edges) == keys(edges)
    assert "A rise of 1 in x raises y by 0." in str(trial)


def test_subjects_bands_hold_their_true_strengths(trial):
    bands = trial.strengths
    truth = np.where(bands.effect == "y", 0.5, 0.6 * (bands.subject.str[1:].astype(int) % 2))
    assert len(bands) == 20
    assert ((bands.lower < truth) & (truth < bands.upper)).sum() >= 17
    assert bands.shown.tolist() == (truth > 0).tolist()


def test_a_contrast_finds_the_one_difference(trial):
    table = trial.contrast("arm")
    (row,) = table[table.differs].itertuples()
    assert (row.cause, row.effect, row.lag, row.first, row.second) == ("x", "z", 2, "control", "treated")
    assert row.difference == pytest.approx(0.6, abs=0.12)
    assert not trial.contrast({f"s{i}": i < 4 for i in range(10)}).differs.any()


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("x", "'arm'"),
        ({"S0": "a"}, "Did you mean 's0'"),
        ({"s0": "a", "s1": "a", "s2": "b"}, "'b' has 1"),
        ({"a": ["s0", "s1"], "b": ["s2", "s3"]}, "each subject's label"),
        (pd.Series(["a", "b"], ["s0", "s0"]), "2 labels"),
    ],
)
def test_a_bad_contrast_is_refused(trial, by, cause):
    with pytest.raises(cg.InputError, match=cause):
        trial.contrast(by)


def test_saving_loses_nothing(trial, tmp_path):
    trial.save(tmp_path / "group.nc")
    loaded = cg.load(tmp_path / "group.nc")
    assert isinstance(loaded, cg.GroupDiscovery)
    assert str(loaded) == str(trial)
    for table in ("links", "edges", "terms", "strengths", "checks"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(trial, table))
    pd.testing.assert_frame_equal(loaded.contrast("arm"), trial.contrast("arm"))
    pd.testing.assert_frame_equal(loaded.subjects["s3"].forecast(2), trial.subjects["s3"].forecast(2))


def test_a_weak_far_lag_is_found_that_hardly_any_subject_shows():
    rng = np.random.default_rng(1)
    found = discover(record(rng, 0, 0.08, 5)[["x", "z"]] for _ in range(24))
    assert keys(found.edges) == {("x", "z", 5)}
    assert sum(("x", "z", 5) in keys(each.edges) for each in found.subjects.values()) <= 2
    assert found.edges["mean"][0] == pytest.approx(0.08, abs=0.03)


def test_signs_may_differ_but_one_subject_makes_no_edge():
    rng = np.random.default_rng(2)
    found = discover(record(rng, 2.0 * (i == 0), 0.5 * (-1) ** i) for i in range(6))
    assert keys(found.edges) == {("x", "z", 1)}
    assert "no common sign" in str(found)


def test_a_direction_that_few_subjects_settle_is_settled_by_all():
    rng = np.random.default_rng(3)
    found = discover((record(rng, 0.35, rows=150)[["y", "x"]] for _ in range(20)), lags=0)
    assert keys(found.edges[found.edges.settled]) == {("x", "y", 0)}
    assert sum(each.edges.settled.sum() for each in found.subjects.values()) < 10


def test_gaussian_noise_settles_no_direction():
    rng = np.random.default_rng(4)
    found = discover((record(rng, 0.6, draw="normal")[["x", "y"]] for _ in range(12)), lags=0)
    assert found.edges.direction.tolist() == ["undecided"]


def test_subjects_that_disagree_settle_no_direction():
    rng = np.random.default_rng(5)
    records = [record(rng, 0.8, rows=500)[["x", "y"]] for _ in range(6)]
    found = discover([*records[:4], *(each.set_axis(["y", "x"], axis=1) for each in records[4:])], lags=0)
    assert found.edges[["cause", "settled", "direction"]].to_numpy().tolist() == [
        ["x", False, "subjects differ"]
    ]


def test_rules_hold_though_a_subject_lacks_a_series():
    rng = np.random.default_rng(6)
    records = [record(rng, 0.6, 0.6) for _ in range(4)]
    records[0]["x"] = 1.0
    found = discover(records, lags=1, exogenous=["x"], forbid=[("x", "z")], require=[("y", "z", 1)])
    assert keys(found.edges) == {("x", "y", 0), ("y", "z", 1)}
    assert set(found.edges.direction) == {"given", "time order"}
    assert set(found.strengths.query("cause == 'x'").subject) == {"s1", "s2", "s3"}
    assert "In subject s0: 'x' is left out" in str(found)


def test_a_bend_without_a_slope_is_a_group_edge():
    rng = np.random.default_rng(7)
    records = (record(rng, rows=120, draw="normal")[["x", "z"]] for _ in range(3))
    bent = (each.assign(z=each.z / 2 + np.roll(each.x, 1) ** 2) for each in records)
    edges = discover(bent, model="nonlinear", lags=1, order=["x", "z"]).edges
    assert keys(edges[edges.nonlinear]) == keys(edges) == {("x", "z", 1)}


def test_bad_groups_are_refused():
    rng = np.random.default_rng(8)
    with pytest.raises(cg.InputError, match="only one subject"):
        discover([record(rng)])
    with pytest.raises(cg.InputError, match=r"In subject s1: .* usable rows"):
        discover([record(rng), record(rng, rows=12)])
    with pytest.raises(cg.InputError, match="Did you mean 'subject'"):
        cg.discover(stacked([record(rng)] * 2), group="subjects")


def test_a_rerun_fits_only_what_is_missing_changed_or_damaged(tmp_path, monkeypatch):
    rng, fitted, fit_panel = np.random.default_rng(9), [], alone.fit_panel
    records = [record(rng, 0, 0.5, rows=80)[["x", "z"]] for _ in range(4)]
    monkeypatch.setattr(alone, "fit_panel", lambda *job: fitted.append(job) or fit_panel(*job))

    def interrupt(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    def fits_needed(**options):
        fitted.clear()
        return discover(records, resume=tmp_path, **options), len(fitted)

    with pytest.raises(KeyboardInterrupt):
        discover(records, resume=tmp_path, progress=interrupt)
    resumed, count = fits_needed()
    assert count == 1
    pd.testing.assert_frame_equal(resumed.terms, discover(records).terms, check_exact=True)
    damaged = next(tmp_path.iterdir())
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert fits_needed()[1] == 1
    records[2].loc[40, "x"] += 1e-6
    assert fits_needed()[1] == 1
    assert fits_needed(lags=1)[1] == 4

"""The user's rules, bad input, and the model file."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg


@pytest.fixture(scope="module")
def data():
    rain, dam, e = np.random.default_rng(0).laplace(size=(3, 500))
    return pd.DataFrame({"rain": rain, "dam": dam, "river": 0.8 * rain + 0.6 * np.roll(rain, 1) + e})


def edges(found):
    return {(e.cause, e.effect, e.lag): e for e in found.edges.itertuples() if e.cause != e.effect}


@pytest.mark.parametrize("model", ["linear", "nonlinear"])
def test_forbidden_and_required_edges_hold(data, model):
    found = edges(cg.discover(data, model, forbid=[("rain", "river")], require=[("dam", "river", 2)]))
    assert not [edge for edge in found if edge[:2] == ("rain", "river")]
    assert found["dam", "river", 2].probability == 1


def test_a_rule_without_a_lag_covers_every_lag(data):
    found = edges(cg.discover(data, lags=2, require=[("dam", "river")], forbid=[("rain", "river", 1)]))
    assert {lag for cause, _, lag in found if cause == "dam"} == {0, 1, 2}
    assert ("rain", "river", 1) not in found


@pytest.mark.parametrize("rule", [{"order": ["river", ["rain", "dam"]]}, {"exogenous": "river"}])
def test_a_given_direction_overrules_the_data_and_is_settled(data, rule):
    found = edges(cg.discover(data, **rule))
    assert found["river", "rain", 0].direction == "given"
    assert found["river", "rain", 0].settled
    assert (("rain", "river", 1) in found) == ("order" in rule)


def test_lags_of_zero_leave_only_same_time_edges(data):
    assert set(cg.discover(data, lags=0).edges.lag) == {0}


def test_a_stricter_rate_never_adds_edges():
    x = np.random.default_rng(1).normal(size=(600, 6))
    x[1:, 1:] += np.outer(x[:-1, 0], [0.13, 0.14, 0.15, 0.16, 0.17])
    strict, loose = (edges(cg.discover(x, fdr=rate)) for rate in (1e-4, 0.2))
    assert set(strict) < set(loose)
    assert np.mean([1 - edge.probability for edge in loose.values()]) <= 0.2


def test_one_series_alone_is_fitted(data):
    assert list(cg.discover(data[["river"]]).edges.lag) == [1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid": [("rian", "river")]}, "Did you mean 'rain'"),
        ({"require": [("rain", "river")], "forbid": [("rain", "river")]}, "forbidden too"),
        ({"require": [("rain", "river", 1)], "exogenous": ["river"]}, "exogenous"),
        ({"require": [("rain", "river", 0)], "order": ["river", "rain"]}, "comes first"),
        ({"require": [("rain", "river", 0), ("river", "rain", 0)]}, "make a loop"),
        ({"require": [("rain", "river", 3)], "lags": 1}, "lags is 1"),
        ({"require": [("rain", "rain", 0)]}, "nothing causes itself"),
        ({"require": ["rain"]}, r"\(cause, effect\)"),
        ({"order": ["rain", "dam", "rain"]}, "more than once"),
        ({"lags": -1}, "whole number"),
        ({"lags": 10**9}, "0 to 200"),
        ({"fdr": 5}, "between 0 and 1"),
        ({"model": "neural"}, "'linear' or 'nonlinear'"),
    ],
)
def test_bad_options_get_a_message(data, options, message):
    with pytest.raises(cg.InputError, match=message):
        cg.discover(data, **options)


def test_too_few_rows_are_counted_against_the_terms():
    with pytest.raises(cg.InputError, match="30 usable rows for 111 terms"):
        cg.discover(np.random.default_rng(2).normal(size=(40, 11)), lags=10)


def test_a_column_that_others_add_up_to_is_left_out(data):
    found = cg.discover(data.assign(total=data.rain + 2 * data.dam))
    assert len(found.names) == 3
    assert "left out" in str(found)


@pytest.mark.parametrize("seed", range(12))
def test_odd_series_give_finite_results(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([25, 60, 300]))
    t = np.arange(rows)
    kinds = [
        rng.standard_cauchy(rows),
        np.sin(t),
        1.05**t,
        rng.poisson(0.2, rows),
        t // 7,
        (t == 11) * 5.0 + (t == 3),
        1e12 + rng.normal(size=rows),
        1e-20 * rng.normal(size=rows).cumsum(),
        np.cos(t / 5) + 1e-9 * rng.normal(size=rows),
    ]
    found = cg.discover(np.array([kinds[i] for i in rng.choice(len(kinds), 3, replace=False)]).T)
    assert np.isfinite(found.edges[["probability", "mean", "min", "max"]]).all(axis=None)
    assert all(np.isfinite(found.confounder(name)).all(axis=None) for name in found.names)


def test_a_saved_model_opens_whole(data, tmp_path):
    stamps = pd.date_range("2024-10-20", periods=len(data), freq="h", tz="Europe/Berlin")
    found = cg.discover(
        data.set_axis(stamps).rename(columns={"dam": "=dam/ü"}), forbid=[("river", "rain", 1)]
    )
    found.save(tmp_path / "model.nc")
    loaded = cg.load(tmp_path / "model.nc")
    assert str(loaded) == str(found)
    assert loaded.settings == found.settings
    for table in (
        lambda f: f.terms,
        lambda f: f.checks,
        lambda f: f.confounder("river"),
        lambda f: f.forecast(3),
    ):
        pd.testing.assert_frame_equal(table(loaded), table(found), check_freq=False)

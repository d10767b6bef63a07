import numpy as np
import pandas as pd
import pytest
from scipy import stats

import causalgp as cg
from causalgp.analysis.sentences import explanation
from causalgp.stats.tails import upper_tail


def plant(shocks, gain=0.6):
    values = shocks.copy()
    for t, strength in list(enumerate(np.broadcast_to(gain, len(values))))[1:]:
        values[t] += [0.5 * values[t - 1, 0], 0.7 * values[t - 1, 1] + strength * values[t - 1, 0]]
    return pd.DataFrame(values, pd.date_range("2026-01-01", periods=len(values), freq="h"), ["feed", "tank"])


@pytest.fixture
def shocks():
    return np.random.default_rng(0).normal(size=(1400, 2))


@pytest.fixture(scope="module")
def found():
    return cg.discover(plant(np.random.default_rng(0).normal(size=(1400, 2)))[:1000], lags=1)


def sure(table, data):
    table = table[table.probability > 0.9]
    return list(zip(data.index.get_indexer(table.time), table.series, table.kind))


def test_an_upset_is_placed_at_its_source_and_told_from_a_bad_reading(found, shocks):
    shocks[1100, 0] += 12
    data = plant(shocks)
    data.iloc[1200, 0] -= 15
    data.iloc[1300:1304, 0] = np.nan
    table = found.anomalies(data[1000:])
    assert sure(table, data) == [(1100, "feed", "shock"), (1200, "feed", "bad reading")]
    assert table["size"][table.probability > 0.9].to_list() == pytest.approx([12, -15], abs=2.5)
    why = found.explain("tank", data.index[1102], data[1000:]).iloc[0]
    assert (why.name, why.time, why.path) == ("feed", data.index[1100], ("feed", "tank"))
    assert why.lower < why.contribution < why.upper and why.contribution == pytest.approx(12 * 0.72, abs=2.5)
    assert sure(cg.discover(data, lags=1).anomalies(), data) == sure(table, data)


@pytest.mark.parametrize(("cause", "size"), [("feed", -1.2), ("", 2.0)])
def test_a_mechanism_that_changes_in_new_rows_is_one_change_and_not_many_shocks(found, shocks, cause, size):
    later = np.arange(1400) >= 1250
    shocks[:, 1] += size * later * (not cause)
    data = plant(shocks, 0.6 + size * later * bool(cause))
    table = found.anomalies(data[1000:]).query("probability > 0.9")
    assert table[["series", "kind", "cause"]].to_numpy().tolist() == [["tank", "change", cause]]
    assert abs(data.index.get_loc(table.time.item()) - 1250) <= 10
    assert table["size"].item() == pytest.approx(size, abs=0.3)
    worst = data.tank[1270:].abs().idxmax()
    assert found.explain("tank", worst, data[1000:]).kind.iloc[0] == "change"


def test_rows_that_are_already_in_the_record_raise_no_alarm(found):
    assert found.anomalies(found.data[-50:]).empty


def test_an_upset_across_a_guessed_edge_has_one_source(build):
    found = build({("a", "b", 0): 1.0}, guessed=[("a", "b")])
    later = pd.DataFrame({"a": [0.1, 20, 0.3, 0.2], "b": [0.2, 0.4, -0.1, 0.0]}, range(600, 604))
    assert found.anomalies(later).series.to_list() == ["a"]


@pytest.mark.parametrize("noise", [stats.norm(), stats.laplace(), stats.t(3)], ids=["normal", "laplace", "t"])
def test_the_tail_keeps_false_alarms_near_the_stated_rate(noise):
    rng, grid = np.random.default_rng(0), np.linspace(0, 100, 4001)
    tails = (upper_tail(noise.rvs(1500, random_state=rng), grid) for _ in range(40))
    rates = [noise.sf(grid[np.argmax(tail < 2e-4)]) for tail in tails]
    assert 0.1 < np.mean(rates) / 2e-4 < 2


@pytest.mark.parametrize(
    ("index", "asked", "told"),
    [
        (pd.Index(np.arange(160) * 0.1, name="t"), 15.1, "At 15.1,"),
        (pd.date_range("2020", periods=160, freq="20ms"), "2020-01-01 00:00:03.02", "00:00:03.02,"),
    ],
)
def test_an_explanation_is_of_the_time_asked_for(index, asked, told):
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(size=160)}, index)
    why = cg.discover(data, lags=1).explain("x", asked)
    assert why.attrs["value"] == data.x.iloc[151]
    assert told in explanation(why)[0]


def test_a_file_continues_a_record_of_periods(tmp_path):
    quarters = pd.period_range("1950Q1", periods=250, freq="Q", name="time")
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(size=250)}, quarters)
    data.iloc[245] += 40
    data[240:].to_csv(tmp_path / "new.csv")
    upsets = cg.discover(data[:240], lags=0).anomalies(cg.read_table(tmp_path / "new.csv"))
    assert upsets.time.to_list() == [quarters[245]]


def test_new_rows_must_be_transformed_as_the_record_was(tmp_path):
    days, path = pd.date_range("2020", periods=120, name="day"), tmp_path / "prices.csv"
    pd.DataFrame({"x": np.exp(np.random.default_rng(0).normal(0, 0.01, 120).cumsum())}, days).to_csv(path)
    returns = cg.read_table(path, log_returns=True)
    found = cg.discover(returns[:100], lags=1)
    assert found.anomalies(returns).empty
    with pytest.raises(cg.InputError, match="taken as log returns"):
        found.anomalies(cg.read_table(path))

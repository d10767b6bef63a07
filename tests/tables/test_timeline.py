import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from causalgp.errors import InputError
from causalgp.tables.panel import Panel, to_panel

BERLIN = "Europe/Berlin"
GRIDS = {
    "1 row": pd.RangeIndex(60),
    "9 time units": pd.Index(np.arange(60) * 9, name="s"),
    "9 seconds": pd.Index(np.arange(60) * 9, name="Time [seconds]"),
    "0.1 time units": pd.Index((np.arange(60) * 0.1).round(1)),
    "4 milliseconds": pd.timedelta_range(0, periods=60, freq="4ms"),
    "15 minutes": pd.date_range("2024-01-01", periods=60, freq="15min", tz="UTC+05:30"),
    "1 hour": pd.date_range("2024-10-25", periods=60, freq="h", tz=BERLIN),
    "2 hours": pd.date_range("2024-10-23", periods=60, freq="2h", tz="dateutil/Europe/London"),
    "6 hours": pd.date_range("2024-03-20", periods=60, freq="6h").tz_localize(BERLIN),
    "1 day": pd.date_range("2024-02-05", periods=60, tz=BERLIN),
    "1 trading day": pd.bdate_range("2024-01-01", periods=60),
    "1 week": pd.date_range("2024-01-05", periods=60, freq="W-FRI"),
    "4 weeks": pd.date_range("2024-01-05", periods=60, freq="28D"),
    "1 month": pd.date_range("2000-01-31", periods=60, freq="ME"),
    "1 quarter": pd.period_range("1990Q1", periods=60, freq="Q"),
    "1 year": pd.date_range("1950-01-01", periods=60, freq="YS"),
}


@pytest.mark.parametrize("phrase", GRIDS)
def test_grids_with_an_outage_in_any_row_order(noise, phrase):
    index, kept = GRIDS[phrase], np.r_[0:20, 35:50]
    timeline = to_panel(noise(index[kept]).sample(frac=1, random_state=0)).timeline
    assert timeline.phrase() == phrase
    assert list(timeline.steps) == list(kept)
    assert list(timeline.after(len(kept) - 1, 10)) == list(index[50:])
    assert list(timeline.after(17, 6)) == list(index[18:24])
    assert timeline.row_at(index[25]) == 19
    assert timeline.row_at(str(index[35])) == 20
    with pytest.raises(InputError, match="outside the record"):
        timeline.row_at(index[51])


@pytest.mark.parametrize("phrase", GRIDS)
def test_storage_is_exact(noise, phrase):
    panel = to_panel(noise(GRIDS[phrase]).assign(mode=["a", "b", "c"] * 20, one=1))
    arrays, attributes = panel.stored()
    assert all(array.dtype.kind in "if" for array in arrays.values())
    back = Panel.restored(arrays, json.loads(json.dumps(attributes)))
    assert list(map(str, back.timeline.index)) == list(map(str, panel.timeline.index))
    assert list(back.timeline.after(59, 200)) == list(panel.timeline.after(59, 200))
    assert (back.timeline.step, back.codings, back.left_out) == (
        panel.timeline.step,
        panel.codings,
        panel.left_out,
    )


def test_absent_and_blank_rows_give_the_same_lags(noise):
    full = noise(pd.RangeIndex(1, 251))
    absent = full.drop(range(101, 151))
    pairs = []
    for data in absent, absent.reindex(full.index), absent.rename_axis("t").reset_index():
        panel = to_panel(data)
        both = np.c_[panel.values[:, 1], panel.lagged(0, 1)]
        pairs.append(both[~np.isnan(both).any(axis=1)])
    assert len(pairs[0]) == 198
    assert np.array_equal(pairs[0], pairs[1]) and np.array_equal(pairs[0], pairs[2])


@pytest.mark.parametrize("weekmask", ["Mon Tue Wed Thu Fri", "Sun Mon Tue Wed Thu"])
def test_holidays_are_one_step_whether_absent_or_blank(noise, weekmask):
    days = pd.bdate_range("2024-01-01", periods=80, freq="C", weekmask=weekmask)
    data = noise(days.delete([10, 11, 40]))
    for table in data, data.reindex(days), data.asfreq("D"):
        timeline = to_panel(table).timeline
        assert list(timeline.steps) == list(range(77))
        assert list(timeline.after(9, 2)) == list(days[12:14])


def test_random_missing_days_are_gaps_not_holidays(noise):
    kept = np.flatnonzero(np.random.default_rng(0).random(300) < 0.5)
    timeline = to_panel(noise(pd.date_range("2024", periods=300)[kept])).timeline
    assert list(timeline.steps) == list(kept - kept[0])


@pytest.mark.parametrize("jitter", [0.5, 3, 9])
def test_a_jittering_logger_keeps_its_rows(noise, jitter):
    kept = np.r_[0:200, 230:500]
    seconds = 60 * kept + np.random.default_rng(0).uniform(-jitter, jitter, len(kept))
    timeline = to_panel(noise(pd.to_datetime(1.7e9 + seconds, unit="s"))).timeline
    assert (timeline.phrase(3), list(timeline.steps)) == ("3 minutes", list(kept))


def test_irregular_times_are_averaged_to_a_stated_step(noise):
    data = noise(pd.to_datetime(1.7e9 + np.random.default_rng(0).exponential(200, 900).cumsum(), unit="s"))
    panel = to_panel(data)
    assert "steps of 5 minutes" in panel.notes[0]
    np.testing.assert_allclose(panel.values, data.resample("5min").mean().dropna())


def test_times_can_be_given_in_many_ways(noise):
    timeline = to_panel(noise(pd.date_range("2024-06-01 06:00", periods=60, freq="h", tz=BERLIN))).timeline
    times = ["2024-06-02", date(2024, 6, 2), np.datetime64("2024-06-02T00:30"), "2024-06-01 22:00Z"]
    assert [timeline.row_at(time) for time in times] == [18] * 4
    assert timeline.row_at("2024-06-01") == 0
    with pytest.raises(InputError, match="not a time"):
        timeline.row_at("soon")


def test_a_logger_that_changes_pace_keeps_its_slow_part(noise):
    seconds = np.r_[np.arange(300) * 600, 180_000 + np.arange(400) * 60]
    timeline = to_panel(noise(pd.to_datetime(seconds, unit="s"))).timeline
    assert (timeline.phrase(), list(timeline.steps)) == ("10 minutes", list(range(340)))


@pytest.mark.parametrize("phrase", GRIDS)
def test_steps_of_times_outside_the_record(noise, phrase):
    index = GRIDS[phrase]
    timeline = to_panel(noise(index[np.r_[8:20, 35:50]])).timeline
    assert [timeline.step_of(time) for time in index] == list(range(-8, 52))
    if isinstance(index, pd.DatetimeIndex):
        halfway = index[:-1] + (index[1:] - index[:-1]) / 2
        assert [timeline.step_of(time) for time in halfway] == list(range(-8, 51))

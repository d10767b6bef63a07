from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from causalgp.errors import InputError
from causalgp.tables.frames import split_groups
from causalgp.tables.panel import to_panel, to_panels


def test_anything_that_pandas_converts(noise):
    data = noise(30)
    for form in data.to_numpy(), data.to_dict("list"), data.astype("Float64"), data.astype(object):
        np.testing.assert_array_equal(to_panel(form).values, data)


def test_the_time_may_be_a_column_or_text(noise):
    data = noise(pd.date_range("2024-01-31", periods=30, freq="ME", name="when"))
    parts = data.reset_index(drop=True).assign(Year=data.index.year, Month=data.index.month)
    for form in (
        data.reset_index(),
        data.reset_index().astype(str),
        data.set_axis(data.index.astype(str)),
        parts,
    ):
        panel = to_panel(form[::-1])
        assert (panel.names, panel.timeline.phrase()) == (("x", "y"), "1 month")
        np.testing.assert_allclose(panel.values, data)


def test_measurements_with_timely_names_stay_measurements(noise):
    data = noise(96, ["T", "time"]).assign(hour=np.arange(96) % 24)
    assert to_panel(data).names == ("T", "time", "hour")


def test_states_and_categories_are_drivers(noise):
    data = noise(60, "x").assign(
        pump=["On", "off", None] * 20,
        lit=[True, False] * 30,
        valve=[0] * 50 + [40] * 10,
        mode=["none", "eco", "none", "Max", "none"] * 12,
        remarks=[f"run number {at}" for at in range(60)],
        seen=["checked"] * 4 + ["redo"] * 4 + [None] * 52,
    )
    panel = to_panel(data)
    assert panel.names == ("x", "pump", "lit", "valve", "mode=eco", "mode=Max")
    assert panel.drivers == set(panel.names[1:])
    np.testing.assert_array_equal(panel.values[:3, [1, 4]], [[1, 0], [0, 1], [np.nan, 0]])
    assert panel.columns_of("mode", "forbid") == ("mode=eco", "mode=Max")
    with pytest.raises(InputError, match="'seen' in forbid was left out, because it holds notes"):
        panel.columns_of("seen", "forbid")
    with pytest.raises(InputError, match="Did you mean 'mode'"):
        panel.columns_of("mdoe", "forbid")


def test_redundant_columns_are_named_alike_in_any_order(noise):
    data = noise(200, "ab").eval("total = a + b").eval("copy = b")
    data.iloc[5:9] = data.iloc[5:9].mask(np.eye(4, dtype=bool))
    data.loc[30, "copy"] = np.nan
    for order in permutations(data):
        assert to_panel(data[list(order)].assign(one=1, none=np.nan)).left_out == {
            "copy": "it is an exact linear function of 'b'",
            "none": "it is empty",
            "one": "it is always 1",
            "total": "it is an exact linear function of 'a', 'b'",
        }


def test_a_copy_is_found_among_columns_that_share_no_rows(noise):
    data = noise(200, "abc")
    data.loc[:120, "a"] = data.loc[110:, "b"] = np.nan
    assert list(to_panel(data.assign(twice=2 * data.a)).left_out) == ["twice"]


def test_curved_functions_are_named(noise):
    panel = to_panel(noise(200).eval("square = x ** 2"))
    assert panel.notes == ("'square' is an exact function of 'x'; keep only one.",)


@pytest.mark.parametrize("seed", range(5))
def test_no_false_alarms(seed):
    rng, rows = np.random.default_rng(seed), 400
    base = rng.normal(size=rows)
    data = pd.DataFrame(
        {
            "base": base,
            "close": base + 1e-3 * rng.normal(size=rows),
            "heavy": rng.standard_cauchy(rows),
            "counts": rng.poisson(970, rows),
            "wide": rng.integers(-999, 1000, rows),
            "signs": rng.integers(-1, 2, rows),
            "percent": rng.integers(0, 100, rows),
            "meter": rng.random(rows).cumsum(),
            "other meter": rng.random(rows).cumsum(),
            "clipped": np.maximum(rng.normal(size=rows) * 100, -100),
        }
    )
    assert to_panel(data).notes == ()
    data.loc[7] = 1e9
    assert to_panel(data).notes == ()


@pytest.mark.parametrize(
    ("code", "count"), [(-999, 1), (-200, 5), (9999, 1), (-99.9, 80), (-1, 9), (9.97e36, 1)]
)
def test_codes_for_missing_are_refused(noise, code, count):
    data = noise(100) + 20
    data.loc[3 : 2 + count, "y"] = code
    with pytest.raises(InputError, match=r"'y'.*the first at 3.*missing=\["):
        to_panel(data)
    data.attrs["keep"] = [code]
    assert to_panel(data).values[3, 1] == code


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"x": [1, np.inf, 2]}), "'x' is infinite at 1"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "Two columns are named 'x'"),
        (pd.DataFrame({"x": [1, 2, 3]}, [0.5, 1.5, 1.5]), "rows 2 and 3 with different values of 'x'"),
        (pd.DataFrame({"x": [1, 2, "oops", 4]}), "'oops' in 'x' is not a number"),
        (pd.DataFrame({"x": [1, 2]}, pd.to_datetime(["2020", None])), "Row 2 has no readable time"),
        (pd.DataFrame({"x": [1, 1]}), "no column of numbers that vary"),
        (pd.DataFrame(), "empty"),
        ("data.csv", "read_table"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.broadcast_to(0.0, (10**9, 2)), "limit is 5,000,000"),
        (np.broadcast_to(0.0, (10, 501)), "limit is 500"),
        (np.broadcast_to(0.0, (10**6, 400)), "cells"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(InputError, match=message):
        to_panel(data)


@pytest.mark.parametrize("index", [90, pd.date_range("2024", periods=90, freq="h", tz="Asia/Tokyo")])
def test_extending_equals_reading_it_all(noise, index):
    data = noise(index).assign(mode=["a", "b", "c"] * 20 + ["c"] * 30)
    start = to_panel(data[:60])
    later = data[60:].reset_index(drop=True) if isinstance(index, int) else data[60:].tz_convert("UTC")
    for new in data, data[55:], later[["mode", "y", "x"]]:
        panel = start.extended(new)
        assert list(panel.timeline.steps) == list(range(90))
        np.testing.assert_array_equal(
            panel.values, np.c_[data[["x", "y"]], data["mode"] == "b", data["mode"] == "c"]
        )
    assert start.extended(data[70:]).timeline.steps[60] == 70
    for new, message in (
        (data[50:].assign(x=0.5), "differs from the record"),
        (data[60:].drop(columns="y"), "no column 'y'"),
        (data[60:].assign(mode="d"), "new category 'd'"),
    ):
        with pytest.raises(InputError, match=message):
            start.extended(new)


def test_subjects_share_a_coding_and_no_lags(noise):
    data = noise(60).assign(who=np.repeat([7, 8], 30), t=[*range(30)] * 2, mode=list("aab" * 10 + "abb" * 10))
    assert [len(part) for part in split_groups(data, "who").values()] == [30, 30]
    panels = to_panels(data, "who")
    assert panels["7"].names == panels["8"].names == ("x", "y", "mode=b")
    assert np.isnan(panels["8"].lagged(0, 1)[0])
    with pytest.raises(InputError, match="pass group='who'"):
        to_panel(data)
    with pytest.raises(InputError, match="their lags differ"):
        to_panels(data.assign(t=data.t * data.who**2), "who")


def test_interleaved_subjects_without_times(noise):
    panels = to_panels(noise(60).assign(who=list("aab") * 20), "who")
    assert list(panels["a"].timeline.steps) == list(range(40))

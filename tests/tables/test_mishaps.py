"""Files that look readable, and would give a wrong table if they were taken at their word."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.tables.panel import to_panel, to_panels


@pytest.fixture
def log(noise):
    return (20 + 3 * noise(pd.date_range("2024-01-05", periods=120, freq="h", name="time"))).round(2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Ü", "€", "°C", "%", "encoding: utf-16"])
def test_a_first_name_of_any_kind_survives(save, encoding, name):
    assert list(cg.read_table(save(f"{name},é\n" + "1,2\n3,1\n2,7\n", encoding=encoding))) == [name, "é"]


def test_text_with_nulls_is_no_table(save, log):
    with pytest.raises(cg.InputError, match="not a text table"):
        cg.read_table(save(log.to_csv(), encoding="utf-16-le"))


@pytest.mark.parametrize("ending", ["2024-01-10 00:00:00,2", "2024-01-10 0", "2024-01-10 00:00:00,2\0\0\0"])
def test_a_last_line_cut_short_is_skipped_and_named(save, log, ending):
    table = cg.read_table(save(log.to_csv() + ending))
    np.testing.assert_array_equal(table, log)
    assert "stops in the middle of it: line 122" in to_panel(table).notes[0]


def test_whole_lines_are_kept_however_they_end(save, log):
    for text in (log.to_csv().rstrip(), log.to_csv() + "\x1a"):
        panel = to_panel(cg.read_table(save(text)))
        assert (len(panel.values), panel.notes) == (120, ())
    panel = to_panel(cg.read_table(save(log.to_csv() + "2024-01-10 00:00:00,21\n")))
    assert panel.values[-1, 0] == 21
    assert "filled up with blanks: line 122" in panel.notes[0]


def test_comment_signs(save, log, tmp_path):
    lines = log.to_csv().splitlines(keepends=True)
    table = cg.read_table(save("".join([*lines[:50], "# restarted\n", *lines[50:]])))
    np.testing.assert_array_equal(table, log)
    np.savetxt(tmp_path / "spaced.txt", log, header="x y")
    assert cg.read_table(tmp_path / "spaced.txt").to_dict("list") == log.to_dict("list")


@pytest.mark.parametrize("times", [range(1980, 2020), pd.date_range("2020", periods=40).strftime("%d.%m.%Y")])
def test_a_table_on_its_side_is_refused(save, noise, times):
    with pytest.raises(cg.InputError, match="Transpose"):
        cg.read_table(save(noise(pd.Index(times), "xyz").T.to_csv()))


@pytest.mark.parametrize("code", [99, 6999, -7999, -127, -273.15, -200, -9])
def test_codes_of_loggers_and_surveys(code):
    answers = np.random.default_rng(0).integers(1, 6, 100).astype(float)
    answers[[5, 50]] = code
    with pytest.raises(cg.InputError, match=f"missing=\\[{code}\\]"):
        to_panel(pd.DataFrame({"mood": answers}))


def test_a_column_that_is_nearly_all_code_is_no_driver(log):
    with pytest.raises(cg.InputError, match="-999"):
        to_panel(log.assign(z=[-999] * 118 + [3.2] * 2))


@pytest.mark.parametrize("stamp", ["1970-01-01", "2025-01-05 07:00", "2204-01-05"])
def test_a_stray_stamp_does_not_stretch_the_time_axis(log, stamp):
    panel = to_panel(log.rename(index={log.index[7]: pd.Timestamp(stamp)}))
    assert panel.timeline.steps[-1] == 119
    assert stamp in panel.notes[0]


def test_two_campaigns_far_apart_are_both_kept(log):
    assert len(to_panel(pd.concat([log, log[:20].shift(400, freq="D")])).values) == 140


@pytest.mark.parametrize("seed", range(10))
def test_a_rounded_total_is_collinear_but_a_measured_one_is_not(noise, seed):
    data = 9 + 2 * noise(200, "abcd", seed)
    total = data.a + data.b + data.c
    for columns in ("abcdt", "tdcba"):
        reason = to_panel(data.assign(t=total).round(1)[list(columns)]).left_out
        assert reason == {"t": "it is a linear function of 'a', 'b', 'c', but for rounding"}
    assert not to_panel(data.assign(t=total + 0.1 * noise(200, "e", 99).e).round(1)).left_out


def test_columns_that_only_tell_the_time_are_left_out(save, log):
    log = log.assign(epoch=log.index.astype("int64") // 10**6, hour=log.index.hour).reset_index()
    assert to_panel(cg.read_table(save(log[log.x > 16].to_csv()))).names == ("x", "y")


def test_a_rising_temperature_is_not_the_time(noise):
    data = noise(120, "Ty")
    assert to_panel(data.assign(T=np.linspace(20, 80, 120) + 0.05 * data["T"])).names == ("T", "y")


@pytest.mark.parametrize(
    ("spell", "freq"),
    [
        (lambda day: f"{day:%m.%Y}", "MS"),
        (lambda day: f"{day:%y%m%d}", "D"),
        (lambda day: f"{day.year}/{(day.year + 1) % 100:02}", "YS"),
        (lambda day: f"{day.year}-{day.year + 1}", "YS"),
    ],
)
def test_dates_that_look_like_something_else(save, noise, spell, freq):
    data = noise(pd.date_range("2011", periods=40, freq=freq))
    table = cg.read_table(save(data.rename(index=spell).to_csv(index_label="date")))
    assert list(table.index) == list(data.index)


def test_zone_abbreviations_tell_the_repeated_hour_apart(save, noise):
    data = noise(pd.date_range("2024-10-26", periods=60, freq="h", tz="Europe/Berlin"))
    table = cg.read_table(save(data.to_csv(index_label="time", date_format="%Y-%m-%d %H:%M %Z")))
    assert list(table.index) == list(data.index)


def test_irregular_amounts_are_summed_when_asked(save, noise):
    seconds = 1_700_000_000 + np.random.default_rng(0).integers(1, 900, 200).cumsum()
    rain = noise(pd.Index(seconds, name="time"), "x").abs()
    panel = to_panel(cg.read_table(save(rain.to_csv()), how="sum"))
    assert np.nansum(panel.values) == pytest.approx(rain.x.sum())


def test_a_table_knows_how_it_was_read_until_it_is_changed(save, log):
    table = cg.read_table(save(log.to_csv()), diff=True, missing=-1)
    assert to_panel(table).origin == "read_table('data.csv', missing=[-1], diff=True)"
    assert not any(to_panel(changed).origin for changed in (table[:50], table * 2, table[["x"]]))
    subjects = cg.read_table(save(log.to_csv(), "a.csv"), save(log.to_csv(), "b.csv"), group="who")
    assert to_panels(subjects, "who")["a"].origin == "read_table(files, group='who')"

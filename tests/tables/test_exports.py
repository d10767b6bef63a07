"""Files as historians, old loggers and spreadsheets export them give the same table as a clean one."""

import bz2
import gzip
import lzma
import sys
import zipfile
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest

import causalgp as cg
from causalgp import InputError, read_table
from causalgp.tables.options import Options
from causalgp.tables.panel import to_panel
from causalgp.tables.read import bulk, contents


@pytest.fixture
def log(noise):
    def make(start="2003-01-01", rows=400, step="D"):
        return noise(pd.date_range(start, periods=rows, freq=step, name="date")).round(4)

    return make


def same(got, want):
    assert list(got.columns) == list(want.columns)
    assert list(got.index) == list(want.index)
    np.testing.assert_array_equal(got.to_numpy(float), want.to_numpy(float))


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [
        *(
            (form, start, step)
            for form in ("%d%m%Y", "%m%d%Y", "%d%m%y", "%m%d%y", "%y%m%d", "%d/%m/%y", "%y/%m/%d")
            for start, step in (("2003-01-01", "D"), ("2020-01-01", "B"), ("1999-06-07", "W-MON"))
        ),
        *((form, "1990-01-01", "MS") for form in ("%Y%m", "%m%Y", "%d%m%Y", "%m%d%y", "%y%m%d")),
        ("%y%m", "2001-01-01", "MS"),
        ("%y%m%d", "1950-01-01", "MS"),
        ("%G%V", "2019-06-03", "W-MON"),
        ("%Y%j", "2019-06-03", "D"),
        ("%d%m%Y%H%M", "2020-01-01", "30min"),
        ("%y%m%d%H", "2020-01-20", "h"),
        ("%Y%m%d,%H%M", "2020-01-01", "10min"),
        ("%d%m%Y,%H:%M", "2020-01-01", "6h"),
        ("%Y-%m-%d,%H%M%S", "2020-01-01 22:00", "30s"),
    ],
)
def test_dates_in_digits(save, log, form, start, step):
    data = log(start, step=step)
    data = data.drop(data.index[50:53])
    for rows in (data, data[::-1]):
        text = rows.to_csv(date_format=form).replace('"', "")
        same(read_table(save(text.replace("date", "date,time") if "," in form else text)), data)


def test_dates_in_digits_in_a_dataframe_under_any_name(log):
    data = log()
    numbered = data.reset_index(names="when").assign(when=data.index.strftime("%d%m%y").astype(int))
    assert list(to_panel(numbered).timeline.index) == list(data.index)


@pytest.mark.parametrize(("form", "step"), [("%H%M", "10min"), ("%H%M", "h"), ("%H%M%S", "15s")])
def test_times_of_day_in_digits(save, log, form, step):
    data = log("2020-01-01 08:10", step=step).rename_axis("time")
    same(read_table(save(data.to_csv(date_format=form))), data.set_axis(data.index - pd.Timestamp("2020")))


@pytest.mark.parametrize(
    "times",
    [
        np.r_[:50],
        np.r_[1:51, 101:151],
        np.r_[:2000:50],
        np.r_[1900:2020],
        np.r_[240101:240130],
        np.r_[101:113, 115:300],
    ],
)
def test_counts_stay_numbers(save, noise, times):
    data = noise(pd.Index(times, name="t")).round(4)
    same(read_table(save(data.to_csv())), data)


def test_a_format_settles_what_the_spacing_does_not(save, log):
    data = log("2020-01-01", 12, "MS")
    path = save(data.to_csv(date_format="%d%m%Y"))
    with pytest.raises(InputError, match=r"01022020 can be 01 February 2020 or 02 January 2020.*'%d%m%Y'"):
        read_table(path)
    same(read_table(path, time_format="%d%m%Y"), data)
    same(read_table(path, dayfirst=True), data)
    with pytest.raises(InputError, match="line 2: '01012020' in 'date' is not a time"):
        read_table(path, time_format="%Y-%m")
    with pytest.raises(InputError, match="no time format"):
        read_table(path, time_format="%Q")
    weeks = log("2020-01-06", 9, "W-MON").rename_axis("when")
    same(read_table(save(weeks.to_csv(date_format="KW %V/%G")), time_format="KW %V/%Y"), weeks)


@pytest.mark.parametrize(
    ("header", "form", "start", "step"),
    [
        ("year,week", "%G,%V", "2019-06-03", "W-MON"),
        ("Jahr,Monat,Tag", "%Y,%m,%d", "2020-01-01", "D"),
        ("jour,mois,année,heure", "%d,%m,%Y,%H", "2020-01-01", "h"),
        ("YEAR,DOY", "%Y,%j", "2020-01-01", "D"),
        ("Year,Month", "%Y,%b", "1990-01-01", "MS"),
        ("year,month", "%Y,%m", "1659-01-01", "MS"),
    ],
)
def test_dates_in_several_columns(save, noise, header, form, start, step):
    data = noise(pd.date_range(start, periods=300, freq=step, name="date", unit="us")).round(4)
    same(read_table(save(data.to_csv(date_format=form).replace('"', "").replace("date", header))), data)


def test_quarters_written_as_q1(save, noise):
    data = noise(pd.date_range("1990", periods=40, freq="QS", name="date", unit="us")).round(4)
    stamps = pd.MultiIndex.from_arrays([data.index.year, "Q" + data.index.quarter.astype(str)])
    same(read_table(save(data.set_axis(stamps.rename(["Year", "Quarter"])).to_csv())), data)


def test_weeks_of_american_health_statistics(noise):
    data = noise(105).assign(year=[2014] * 53 + [2015] * 52, week=np.r_[1:54, 1:53])
    assert list(to_panel(data).timeline.index) == list(pd.date_range("2013-12-29", periods=105, freq="7D"))


@pytest.mark.parametrize("names", [("sensor", "value"), ("what", "amount")])
@pytest.mark.parametrize("offsets", [(0, 0), (0, 3), (-2, 2)])
def test_a_long_table_is_pivoted(save, log, names, offsets):
    data = log(step="10min")
    long = data.melt(var_name=names[0], value_name=names[1], ignore_index=False)
    long.index += pd.to_timedelta(np.repeat(offsets, len(data)), "s")
    for rows in (long, long.sort_index(kind="stable")):
        same(read_table(save(rows.to_csv())), data)
        np.testing.assert_array_equal(to_panel(rows.reset_index()).values, data)


def test_each_series_of_a_long_table_is_read_by_itself(save, log):
    data = log(rows=60).assign(pump=["on", "off", "off"] * 20)
    data.iloc[7, 1] = -999
    path = save(data.melt(var_name="TagName", ignore_index=False).assign(quality=192).to_csv())
    with pytest.raises(InputError, match=r"-999 lies far .* 'y' .* on line 69"):
        read_table(path)
    table = read_table(path, missing=[-999])
    same(table[["x", "y"]], data[["x", "y"]].replace(-999, np.nan))
    assert list(table.pump) == list(data.pump)
    assert "Not used: 'quality'" in table.attrs["notes"][0]
    same(read_table(path, columns=["x"]), data[["x"]])


def test_long_tables_of_subjects_or_with_several_values(save, log):
    data = log(rows=30)
    long = data.melt(var_name="sensor", ignore_index=False)
    table = read_table(save(pd.concat([long.assign(who="a"), long.assign(who="b")]).to_csv()), group="who")
    same(table[table.who == "b"].drop(columns="who"), data)
    path = save(pd.concat([data.assign(firm="A"), (2 * data).assign(firm="B")]).to_csv())
    assert list(read_table(path, pivot="firm")) == ["A.x", "A.y", "B.x", "B.y"]
    same(read_table(path, columns=["y"]), pd.DataFrame({"A": data.y, "B": 2 * data.y}))


@pytest.mark.parametrize("modes", [["a", "b"] * 30, ["a"] * 30 + ["b"] * 30])
def test_a_category_beside_one_series_is_not_a_long_table(log, modes):
    data = log(rows=60)[["x"]].assign(mode=modes)
    assert to_panel(data).names == ("x", "mode=b")
    assert to_panel(data.set_axis(["value", "mode"], axis=1)).names == ("value", "mode=b")


@pytest.mark.parametrize(
    ("encoding", "names"), [("cp1251", ["Температура", "Давление"]), ("cp932", ["温度", "、圧力"])]
)
def test_other_code_pages_are_named(save, log, encoding, names):
    data = log(rows=20).set_axis(names, axis=1)
    path = save(data.to_csv(), encoding=encoding)
    same(table := read_table(path, encoding=encoding), data)
    assert "notes" not in table.attrs
    try:
        said = " ".join(to_panel(read_table(path)).notes)
    except InputError as error:
        said = str(error)
    assert "Windows-1252" in said and "--encoding" in said
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(InputError, match=f"can't be read as '{wrong}'"):
            read_table(path, encoding=wrong)


def test_archives(tmp_path, log, monkeypatch):
    raw = log().to_csv().encode()
    for suffix, library in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        (path := tmp_path / f"log.csv.{suffix}").write_bytes(library.compress(raw))
        same(read_table(path), log())
        path.write_bytes(library.compress(raw)[:-30])
        with pytest.raises(InputError, match="can't be unpacked"):
            read_table(path)
    with zipfile.ZipFile(path := tmp_path / "log.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("export/log.csv", "__MACOSX/export/._log.csv", "README.txt"):
            archive.writestr(name, raw if name.startswith("export") else "")
    same(read_table(path), log())
    monkeypatch.setattr(contents, "MAX_BYTES", len(raw) - 1)
    with pytest.raises(InputError, match="over the limit"):
        read_table(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.csv", "")
    with pytest.raises(InputError, match=r"holds export/log\.csv, more\.csv"):
        read_table(path)


def test_wildcards_that_no_shell_expanded(save, log, tmp_path):
    for name in "xy":
        save(log()[[name]].to_csv(), f"run [1]/{name}.csv")
    same(read_table(tmp_path / "run [1]" / "*.csv"), log())
    with pytest.raises(InputError, match=r"no file .*\*\.tsv"):
        read_table(tmp_path / "*.tsv")


def test_hidden_sheets_and_notes_are_passed_over(tmp_path, log):
    data, book = log(rows=30), openpyxl.Workbook()
    book.active["A1"], book.active["F900"] = "Notes", "checked"
    hidden, sheet = book.create_sheet("codes"), book.create_sheet("data")
    hidden.sheet_state = "hidden"
    for row in range(200):
        hidden.append([row, row**2])
    for row in [("date", "x", "y"), *data.itertuples()]:
        sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    same(read_table(tmp_path / "log.xlsx"), data)
    assert len(read_table(tmp_path / "log.xlsx", sheet="codes", header=0)) == 200


@pytest.mark.parametrize("shown", ["[h]:mm:ss", "h:mm", None])
def test_durations_past_a_day(tmp_path, save, noise, shown):
    data = noise(
        pd.timedelta_range(0, periods=200 if shown != "h:mm" else 50, freq="6h", name="elapsed")
    ).round(4)
    book = openpyxl.Workbook()
    book.active.append(["elapsed", "x", "y"])
    for line, (span, *values) in enumerate(data.itertuples(), 2):
        book.active.append([span / timedelta(days=1), *values])
        book.active.cell(line, 1).number_format = shown or "General"
    book.save(tmp_path / "log.xlsx")
    same(read_table(tmp_path / "log.xlsx" if shown else save(data.to_csv())), data)


@pytest.mark.parametrize(("zone", "hours"), [("EDT", -4), ("CEST", 2)])
def test_a_footer_under_stamps_with_a_zone(save, log, zone, hours):
    data = log("2020-06-01", 30, "h")
    table = read_table(save(data.to_csv(date_format=f"%Y-%m-%d %H:%M {zone}") + "Exported by the plant\n"))
    same(table, data.set_axis((data.index - timedelta(hours=hours)).tz_localize("UTC")))


@pytest.mark.parametrize(
    ("change", "quick"),
    [
        (lambda text: text, True),
        (lambda text: "Plant °C\n\n" + text.replace("\n", "\r\n") + "\r\n", True),
        (lambda text: text.replace(",", ";").replace(".", ","), True),
        (lambda text: text.replace("7,", "7,NA,").replace("9,", "9,,"), False),
        (lambda text: text + "2010-01-01,N/A,, on \n", True),
        (lambda text: text + "Total,1,2,\n", False),
        (lambda text: text + "2010-01-01,1", False),
        (lambda text: text + ",,,\n2010-01-01,1,2,on\n", False),
        (lambda text: text + "\n2010-01-01,1,2,on\n", False),
        (lambda text: text + "2010-01-01,1,2,on,3\n2010-01-02,1,2\n", False),
        (lambda text: text + "2010-01-01,oops,2,on\n", False),
        (lambda text: text + "2010-01-01,True,2,on\n", False),
        (lambda text: text + "2010-01-01,inf,2,on\n", True),
        (lambda text: text + "someday,1,2,on\n2010-01-01,1,2,on\n", True),
        (lambda text: text + '2010-01-01,"1,234.5",2,on\n', False),
        (lambda text: text + text, False),
    ],
)
def test_the_quick_reader_agrees_with_the_careful_one(save, noise, monkeypatch, change, quick):
    data = noise(pd.date_range("2003", periods=300, name="date")).assign(pump=["on", "off"] * 150)
    path, outcomes = save(change(data.to_csv(lineterminator="\n"))), []
    for head in (10**6, 2000):
        monkeypatch.setattr(bulk, "HEAD", head)
        try:
            table = read_table(path)
            outcomes.append((table.to_csv(), table.attrs.get("notes")))
            assert bulk.table_cells(path, Options()).typed == (quick and head == 2000)
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_parquet_without_its_library_names_it(save, monkeypatch):
    for library in ("pyarrow", "fastparquet"):
        monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match="pip install pyarrow"):
        read_table(save("PAR1", "log.parquet"))


def test_with_pyarrow_parquet_is_read(tmp_path, log, save):
    pytest.importorskip("pyarrow")
    data = (
        log(step="h").tz_localize("Europe/Berlin").assign(recipe=pd.Categorical(["1", "1", "2", "3"] * 100))
    )
    data.to_parquet(tmp_path / "log.parquet")
    table = read_table(tmp_path / "log.parquet")
    same(table, data)
    assert to_panel(table).names == ("x", "y", "recipe=2", "recipe=3")
    with pytest.raises(InputError, match="not a readable Parquet"):
        read_table(save("PAR1", "cut.parquet"))


@pytest.mark.parametrize("kind", ["timestamp[ns]", "timestamp[us, tz=Europe/Berlin]", "date32"])
def test_with_pyarrow_its_times_can_be_fitted_saved_and_forecast(tmp_path, log, kind):
    pytest.importorskip("pyarrow")
    data = log(rows=60).tz_localize("Europe/Berlin" if "tz" in kind else None)
    arrow = data.reset_index().convert_dtypes(dtype_backend="pyarrow").astype({"date": f"{kind}[pyarrow]"})
    for table in (arrow, arrow.set_index("date")):
        cg.discover(table, lags=1).save(tmp_path / "model.nc")
        assert cg.load(tmp_path / "model.nc").forecast(1).index[0] == data.index[-1] + timedelta(days=1)
    assert isinstance(arrow.date.dtype, pd.ArrowDtype)  # the user's table is untouched


def test_with_polars_no_pyarrow_is_needed(log, monkeypatch):
    polars = pytest.importorskip("polars")
    monkeypatch.delattr(polars.DataFrame, "to_pandas")
    data = log(rows=60, step="h")
    table = polars.DataFrame(
        {"date": data.index.to_numpy(), "x": data.x.to_numpy(), "on": [True, None, False] * 20}
    )
    table = table.with_columns(polars.col("date").dt.replace_time_zone("Europe/Berlin"))
    for panel in (to_panel(table), to_panel(table.lazy())):
        assert list(panel.timeline.index) == list(data.index.tz_localize("Europe/Berlin"))
        np.testing.assert_array_equal(panel.values.T, [data.x, [1, np.nan, 0] * 20])


def test_a_rare_tag_does_not_set_the_step(save, log):
    data = log(step="10min")
    rare = pd.DataFrame({"sensor": "service", "value": [1.5, 2.5]}, data.index[[3, 300]])
    table = read_table(save(pd.concat([data.melt(var_name="sensor", ignore_index=False), rare]).to_csv()))
    same(table[["x", "y"]], data)
    assert list(table.service.dropna().index) == list(rare.index)


@pytest.mark.parametrize(
    ("form", "slip"), [("%d%m%Y", "42042003"), ("%Y%m%d", "20030442"), ("%d%m%y", "024003")]
)
def test_a_mistyped_date_in_digits_is_named(save, log, form, slip):
    text = log().to_csv(date_format=form).replace(f"\n{pd.Timestamp('2003-04-02'):{form}},", f"\n{slip},")
    with pytest.raises(InputError, match=f"line 93: '{slip}' in 'date' is not a time"):
        read_table(save(text))


def test_years_by_country_and_sensors_by_number(save, noise):
    data = noise(pd.Index(range(1980, 2020), name="year"), ["Chile", "Peru"]).round(4)
    same(read_table(save(data.melt(var_name="country", ignore_index=False).to_csv())), data)
    same(read_table(save(data.assign(mm=np.arange(40) % 12 + 1).to_csv()))[list(data)], data)
    data = data.set_axis(["101", "102"], axis=1).rename_axis("t")
    same(read_table(save(data.melt(var_name="device", ignore_index=False).to_csv())), data)


def test_weeks_from_zero(noise):
    days = pd.date_range("2020-01-01", periods=120, freq="7D")
    data = noise(120).assign(year=days.year, week=days.strftime("%W").astype(int))
    assert list(to_panel(data).timeline.index) == list(days - timedelta(days=2))


def test_months_with_many_holes_are_not_days_of_january(save, log):
    data = log("2008-01-01", 60, "MS").iloc[
        np.r_[4:7, 8, 9, 14:17, 18, 19, 22, 26, 27, 31, 33, 36, 42, 48, 49, 51, 52, 54, 56, 58, 59]
    ]
    same(read_table(save(data.to_csv(date_format="%d%m%y"))), data)

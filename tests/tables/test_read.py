import json

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.cli import main
from causalgp.tables.panel import to_panel, to_panels

CLEAN = "date,Höhe [cm],y\n2024-01-12,1.5,10\n2024-01-13,-2.25,\n2024-01-14,3,1200\n"
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
FORMS = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaced": CLEAN.replace(",", " , "),
    "old line ends": CLEAN.replace("\n", "\r"),
    "declared": "sep=|\n" + CLEAN.replace(",", "|"),
    "titles": "Export of 2024, page 1\nStation,17\n\n" + CLEAN,
    "units": HEADER + ",cm,kW\n" + "".join(ROWS),
    "empty rows and columns": CLEAN.replace("\n", ",\n,,,\n\n"),
    "newest first": HEADER + "".join(ROWS[::-1]),
    "repeats": CLEAN + HEADER + ROWS[1],
    "footer": CLEAN + "Total,2.25,1210\n\nSource: the works\n",
    "missing": CLEAN.replace(",\n", ",#N/A\n"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
}


def series(stamps, header="time"):
    return f"{header};x\n" + "".join(f"{stamp};{np.sin(at):.4f}\n" for at, stamp in enumerate(stamps))


def assert_clean(table):
    assert list(table) == ["Höhe [cm]", "y"]
    assert list(table.index) == list(pd.date_range("2024-01-12", periods=3))
    np.testing.assert_array_equal(table, [[1.5, 10], [-2.25, np.nan], [3, 1200]])


@pytest.mark.parametrize("form", FORMS)
def test_layouts(save, form):
    assert_clean(cg.read_table(save(FORMS[form])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(save, encoding):
    assert_clean(cg.read_table(save(CLEAN, encoding=encoding)))


def test_workbooks(save, tmp_path):
    table, path = cg.read_table(save(CLEAN)), tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["simulated"]}).to_excel(book, sheet_name="cover", index=False)
        table.to_excel(book, sheet_name="data", startrow=3, startcol=2)
    assert_clean(cg.read_table(path))
    with pd.ExcelWriter(path, mode="a") as book:
        table.to_excel(book, sheet_name="more")
    with pytest.raises(cg.InputError, match=r"'data', 'more'.*--sheet"):
        cg.read_table(path)
    assert_clean(cg.read_table(path, sheet="more"))
    with pytest.raises(cg.InputError, match="not a readable workbook"):
        cg.read_table(save(CLEAN, "text.xlsx"))


@pytest.mark.parametrize(
    ("pattern", "freq"),
    [
        *[
            (each, "D")
            for each in ("%d.%m.%Y", "%m/%d/%y", "%d/%m/%Y", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y")
        ],
        *[(each, "h") for each in ("%m/%d/%Y %I:%M %p", "%Y/%m/%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f")],
        *[(each, "MS") for each in ("%Y-%m", "%YM%m", "%b-%y", "%m/%Y", "%Y%m", "%d/%m/%Y", "%m/%d/%y")],
    ],
)
def test_spellings_of_dates(save, pattern, freq):
    stamps = pd.date_range("1967-03-01" if freq == "MS" else "2021-03-01", periods=40, freq=freq)
    assert list(cg.read_table(save(series(stamps.strftime(pattern)))).index) == list(stamps)


@pytest.mark.parametrize(
    ("header", "stamps", "last"),
    [
        ("quarter", ["2020Q3", "2020-Q4", "Q1 2021"], "2021-01-01"),
        ("Date;Time", ["13/03/2004;22.00.00", "13/03/2004;23.00.00", "13/03/2004;24.00.00"], "2004-03-14"),
        ("date;hour", ["2020-01-01;22", "2020-01-01;23", "2020-01-02;0"], "2020-01-02"),
        ("time", ["9/30/2020 23:00", "10/1/2020 0:00", "10/1/2020 1:00"], "2020-10-01 01:00"),
        ("year;month;day", ["2020;2;28", "2020;2;29", "2020;3;1"], "2020-03-01"),
        (
            "time",
            ["2024-10-27T01:00+02:00", "2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00"],
            "2024-10-27 01:00Z",
        ),
        ("date", [f"2024-03-{day} 00:00:00-0{4 + (day < 11)}:00" for day in (10, 11, 12)], "2024-03-12"),
        ("timestamp", [1_700_000_000_000 + 500 * at for at in range(3)], "2023-11-14 22:13:21"),
        ("date", [45000, 45001, 45002], "2023-03-17"),
        ("time", [round(45000 + at / 24, 6) for at in range(3)], "2023-03-15 02:00"),
    ],
)
def test_other_forms_of_time(save, header, stamps, last):
    table = cg.read_table(save(series(stamps, header)))
    assert (list(table), table.index[-1]) == (["x"], pd.Timestamp(last))


def test_times_of_day_run_past_midnight(save):
    table = cg.read_table(save(series(["23:58", "23:59", "00:00"])))
    assert list(np.diff(table.index.total_seconds())) == [60, 60]


def test_ambiguous_dates(save):
    path = save(series(f"03/{day:02}/2020" for day in range(1, 13)))
    with pytest.raises(cg.InputError, match=r"03 January 2020 or 01 March 2020.*dayfirst"):
        cg.read_table(path)
    assert cg.read_table(path, dayfirst=True).index[-1] == pd.Timestamp("2020-12-03")
    assert cg.read_table(path, dayfirst=False).index[-1] == pd.Timestamp("2020-03-12")


@pytest.mark.parametrize("direction", [1, -1])
def test_both_clock_changes(save, noise, direction):
    data = noise(pd.date_range("2024-03-30", "2024-10-28", freq="h", tz="Europe/Berlin"))
    path = save(data.tz_localize(None)[::direction].to_csv(index_label="time"))
    with pytest.raises(cg.InputError, match=r"2024-10-27 02:00:00 is on lines \d+ and \d+.*--timezone"):
        cg.read_table(path)
    table = cg.read_table(path, timezone="Europe/Berlin")
    assert list(table.index) == list(data.index)
    np.testing.assert_array_equal(table, data)
    assert len(cg.read_table(path, timezone="Europe/Berlin", resample="1h")) == len(data)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "2024-01-13,7,\n", {}, "lines 3 and 5 with different values of 'Höhe"),
        (CLEAN.replace("01-13", "01-43"), {}, "line 3: '2024-01-43' in 'date' is not a time"),
        (CLEAN.replace("2024-01-13", ""), {}, "line 3: 'date' is blank"),
        (CLEAN.replace("-2.25", "ERR"), {}, r"line 3: 'ERR'.*missing=\['ERR'\]"),
        (CLEAN.replace("-2.25", "inf"), {}, "infinite on line 3"),
        (HEADER, {}, "no rows"),
        (CLEAN, {"columns": ["Hohe [cm]"]}, "Did you mean 'Höhe"),
        (CLEAN, {"time": "dat"}, "Did you mean 'date'"),
        (CLEAN, {"group": "who"}, "Unknown name 'who'"),
        (CLEAN, {"log": True}, "-2.25 at 2024-01-13"),
        (CLEAN, {"resample": "1m"}, "Can't resample"),
        (CLEAN, {"timezone": "Mars/Base"}, "Unknown time zone"),
    ],
)
def test_faults_are_named(save, text, options, message):
    with pytest.raises(cg.InputError, match=message):
        cg.read_table(save(text), **options)


def test_codes_for_missing(save, noise):
    data = noise(30)
    data.loc[4, "x"] = -999
    path = save(data.to_csv(index=False))
    with pytest.raises(cg.InputError, match=r"-999 .*line 6.*--missing=-999"):
        cg.read_table(path)
    assert cg.read_table(path, missing=[-999]).x.count() == 29
    assert to_panel(cg.read_table(path, keep=[-999])).values[4, 0] == -999
    assert list(cg.read_table(path, columns="y")) == ["y"]


def test_without_times_an_empty_row_is_a_gap(save):
    assert list(cg.read_table(save("x,y\n1,5\n4,3\n,\n2,8\n")).index) == [0, 1, 3]


def test_arrays_saved_by_numpy_and_pandas(save, noise, tmp_path):
    data = noise(20, range(3))
    np.savetxt(tmp_path / "array.txt", data)
    for path in tmp_path / "array.txt", save(data.to_csv()), save(data.to_csv(index=False), "bare.csv"):
        np.testing.assert_array_equal(cg.read_table(path), data)


def test_prices_become_returns_between_shared_days(save, noise):
    prices = np.exp(
        noise(pd.bdate_range("2024-01-01", periods=40, name="Date"), ["east", "west"]).cumsum() / 50
    )
    prices.iloc[[5, 6], 0] = prices.iloc[12, 1] = np.nan
    east = save(prices.east.to_frame("Close").assign(Volume=0).to_csv(na_rep="null"), "east.csv")
    west = save(prices.west.dropna().to_frame("Close").assign(Volume=0).to_csv(), "west.csv")
    table = cg.read_table([east, west], columns=["Close"], log_returns=True)
    pd.testing.assert_frame_equal(table, np.log(prices.dropna()).diff()[1:], check_index_type=False)
    assert list(to_panel(table).timeline.steps) == list(range(36))
    assert list(cg.read_table(east, west, columns=["east.Close", "west.Volume"])) == ["Close", "Volume"]


def test_differences_never_span_a_gap(save):
    table = cg.read_table(save("t,x,y\n1,1,9\n2,3,7\n3,6,8\n7,20,5\n8,25,4\n"), diff=["x"])
    np.testing.assert_array_equal(table, [[2, 7], [3, 8], [np.nan, 5], [5, 4]])


@pytest.mark.parametrize(("step", "rule"), [("1 day", "D"), ("6h", "6h"), ("month", "MS"), ("1w", "W-MON")])
@pytest.mark.parametrize("how", ["mean", "sum", "last"])
def test_resampling_agrees_with_pandas(save, noise, step, rule, how):
    data = noise(pd.date_range("2024-01-03", periods=400, freq="5h"))
    table = cg.read_table(save(data.to_csv()), resample=step, how=how)
    expected = data.resample(rule, closed="left", label="left").agg(how)
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected)


def test_irregular_logs_without_headers_are_joined(save):
    rng, paths = np.random.default_rng(0), []
    for name in "hall", "attic":
        seconds = 1_700_000_000 + rng.exponential(400, 300).cumsum().astype(int) + np.arange(300)
        paths.append(save("".join(f"{second}\t{rng.normal():.2f}\n" for second in seconds), f"{name}.tsv"))
    panel = to_panel(cg.read_table(paths))
    assert (panel.names, panel.timeline.phrase()) == (("hall", "attic"), "15 minutes")
    assert "resampled to 15 minutes" in panel.notes[0]
    assert to_panel(cg.read_table(paths, resample="1h")).timeline.phrase() == "1 hour"


def test_files_that_continue_each_other(save):
    assert_clean(cg.read_table(save(HEADER + ROWS[2], "b.csv"), save(HEADER + ROWS[0] + ROWS[1], "a.csv")))


def test_one_file_per_subject(save, noise):
    tables = {f"s{at}": noise(20 + at, "xyz", at) + at for at in range(3)}
    paths = [
        save(tables[name][list(order)].to_csv(index=False), f"{name}/data.csv")
        for name, order in zip(tables, ["xyz", "zxy", "yzx"])
    ]
    panels = to_panels(cg.read_table(paths, group="subject"), "subject")
    for name, table in tables.items():
        np.testing.assert_array_equal(panels[name].values, table)
    with pytest.raises(cg.InputError, match=r"no time column.*group="):
        cg.read_table(paths)
    with pytest.raises(cg.InputError, match="'z' in odd"):
        cg.read_table([*paths, save(noise(9).to_csv(index=False), "odd/data.csv")], group="subject")


def test_subjects_in_one_file(save):
    path = save("who,t,x\na,1,1\nb,1,10\na,2,3\nb,2,15\na,3,7\nb,3,22\n")
    assert list(to_panels(cg.read_table(path), "who")["b"].values[:, 0]) == [10, 15, 22]
    assert list(cg.read_table(path, group="who", diff=True).x) == [2, 4, 5, 7]


def test_check_says_how_a_file_was_read(save, capsys):
    path = str(save("A title\n" + FORMS["semicolons"]))
    assert main(["check", path]) == 0
    assert "semicolons, decimal commas, header on line 2, time from 'date'" in capsys.readouterr().out
    assert main(["check", path, "--json", "--missing", "-2.25", "--columns", "Höhe [cm]"]) == 0
    assert [each["mean"] for each in json.loads(capsys.readouterr().out)["table"]["series"]] == [2.25]


def test_check_says_what_is_wrong(save, capsys):
    assert main(["check", str(save(CLEAN + "2024-01-13,7,\n")), "--json"]) == 2
    out, error = capsys.readouterr()
    assert json.loads(out)["files"][0]["separator"] == ","
    assert "lines 3 and 5" in json.loads(out)["problem"]
    assert error.count("\n") == 1


@pytest.mark.parametrize(
    ("stamps", "phrase"),
    [
        ([f"{1990 + at // 12}.{at % 12 + 1:02}" for at in range(30)], "1 month"),
        ([f"{1990 + at // 4}:{at % 4 + 1}" for at in range(30)], "1 quarter"),
        (pd.date_range("2020", periods=30, freq="10min").strftime("%Y%m%d%H%M"), "10 minutes"),
        (pd.date_range("2020", periods=30, freq="h").strftime("%Y%m%d%H"), "1 hour"),
        ([f"{at}:00:00" for at in range(30)], "1 hour"),
    ],
)
def test_packed_times_have_no_false_gaps(save, stamps, phrase):
    timeline = to_panel(cg.read_table(save(series(stamps)))).timeline
    assert (timeline.phrase(), timeline.steps[-1]) == (phrase, 29)


def test_unreadable_times_are_not_passed_over(save):
    path = save(series((f"{day} März 2020" for day in range(1, 20)), "Tag"))
    with pytest.raises(cg.InputError, match=r"'1 März 2020' in 'Tag' is not a time.*--no-time"):
        cg.read_table(path)
    assert to_panel(cg.read_table(path, time=[])).timeline.phrase() == "1 row"


def test_true_minus_signs(save, noise):
    data = noise(40).round(2)
    np.testing.assert_array_equal(cg.read_table(save(data.to_csv(index=False).replace("-", "\u2212"))), data)

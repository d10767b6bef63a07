import html
import re

import numpy as np
import pandas as pd
import pytest

import causalgp as cg


@pytest.fixture
def text_of(tmp_path):
    def read(result):
        page = cg.report(result, tmp_path / "new folder" / "report.html").read_text("utf-8")
        return html.unescape(page[page.index("<main>") : page.index("</main>")])

    return read


def headings(page):
    return re.findall("<h2>(.*?)</h2>", page)


def pair(index=None, rows=200):
    values = np.random.default_rng(0).normal(size=(rows, 2))
    values[2:, 1] -= 0.8 * values[:-2, 0]
    return pd.DataFrame(values, index, ["rain [mm]", "river [m]"])


def test_a_discovery_has_every_section(heated, text_of):
    page = text_of(heated)
    assert [heading for heading in headings(page) if heading != "Upsets"] == [
        "Graph",
        "Links",
        "Changes",
        "What drives what",
        "Hidden influences and noise",
        "Model checks",
        "Run it again",
    ]
    assert re.search(r"lasting rise of 1 °C in living room raises bedroom by 0\.[67]\d? °C", page)
    assert "Period 2" in page and re.search(r"valve → living room</td><td>not seen</td><td>\+0\.0[56]", page)


def test_the_printed_settings_give_the_same_result(text_of):
    data = pair()
    found = cg.discover(data, lags=2, fdr=0.2, require=[("river [m]", "rain [mm]", 1)], order=list(data))
    again = {"data": data}
    exec(re.search("<pre>(.*?)</pre>", text_of(found), re.S)[1], again)
    assert again["found"].settings == found.settings
    pd.testing.assert_frame_equal(again["found"].edges, found.edges)


def test_the_printed_calls_read_the_file_the_same_way(text_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pair().cumsum().to_csv(tmp_path / "log.csv")
    found, again = cg.discover(cg.read_table(tmp_path / "log.csv", diff=True), lags=2), {}
    found.save("model.nc")
    exec(re.search("<pre>(.*?)</pre>", text_of(cg.load("model.nc")), re.S)[1], again)
    pd.testing.assert_frame_equal(again["found"].edges, found.edges)


@pytest.mark.parametrize(
    ("index", "start"),
    [
        (pd.date_range("2024-03-29 05:00", periods=200, freq="h", tz="Asia/Tokyo"), '"2024-03-29T05:00'),
        (pd.period_range("1990-01", periods=200, freq="M"), '"1990-01-01'),
        (pd.timedelta_range("1min", periods=200, freq="s"), "60"),
        (pd.Index(1.5 + np.arange(200) / 4), "1.5"),
    ],
)
def test_charts_run_on_the_users_clock(index, start, text_of):
    assert f'"x":[{start}' in text_of(cg.discover(pair(index), lags=2))


def test_nothing_found_is_still_a_report(text_of):
    page = text_of(cg.discover(pair(), lags=0))
    assert "No series was found to cause another." in page
    assert "What drives what" not in headings(page)
    assert 'type="range"' not in page


def test_a_curved_edge_gets_its_response_curve_and_a_linear_fit_is_flagged(text_of):
    data = pair(rows=300)
    data["river [m]"] = data["rain [mm]"].shift(1) ** 2 + np.random.default_rng(1).normal(0, 0.3, 300)
    page = text_of(cg.discover(data, model="nonlinear", lags=1))
    assert "1 row later · other causes held" in page
    assert "along a curve</text>" in page
    assert "<mark>" in text_of(cg.discover(data, lags=1)).split("<h2>Model checks")[1]


def test_an_upset_is_shown_with_what_followed(text_of):
    data = pair(rows=600)
    data.iloc[300, 0] += 25
    data.iloc[302, 1] -= 20
    page = text_of(cg.discover(data, lags=2)).split("<h2>Upsets")[1]
    assert re.search(r"At 300, rain had a shock of \+2\d", page) and "At 302, river was" in page
    assert "from shocks to rain, the largest at 300, by way of rain -> river" in page


def test_a_group_is_shown_subject_by_subject(text_of):
    rng, weights, parts = np.random.default_rng(0), {"ann": 0.9, "bo": 0.5, "<cy>": 0.7, "di": 0.6}, []
    for name, weight in weights.items():
        x, noise = rng.normal(size=(2, 200))
        parts.append(pd.DataFrame({"who": name, "x": x, "y": weight * np.roll(x, 1) + 0.3 * noise}))
    group = cg.discover(pd.concat(parts), lags=1, group="who", n_jobs=1)
    page = text_of(group)
    assert headings(page) == [
        "Findings",
        "Graph",
        "Links",
        "Strengths by subject",
        "Model checks",
        "Run it again",
    ]
    assert "x → y, 1 row later: +0." in page
    assert "group='who'" in page
    ((chart,),) = cg.plot.by_subject(group, "x", "y", 1).rows
    assert dict(zip(chart.categories, chart.marks[1].y)) == pytest.approx(weights, abs=0.07)
    with pytest.raises(cg.InputError, match="no edge"):
        cg.plot.by_subject(group, "y", "x", 1)


def test_a_study_has_the_sections_that_say_something_and_is_left_as_it_was(study, text_of):
    before, page = study.records, text_of(study)
    assert headings(page) == [
        "Recommendation",
        "Intervention functions",
        "Progress",
        "Trials",
    ]
    assert all(line in page for line in str(study.best()).splitlines())
    assert "3 done, 1 failed and 1 pending" in page
    assert study.records == before


@pytest.mark.parametrize("goal", ["maximize", "learn"])
def test_a_study_with_no_data(goal, text_of):
    page = text_of(cg.Study("X -> Y; X <-> Y", "Y", {"X": cg.Lever(1, 3, integer=True)}, goal))
    assert ("Recommendation" in headings(page)) == (goal != "learn")
    assert "Progress" not in headings(page)
    assert "hidden common cause" in page


def test_a_study_from_a_discovery_shows_what_would_follow(heated, text_of):
    levers = {"valve [%]": cg.Lever(20, 80)}
    made = cg.Study.from_discovery(heated, target="bedroom [°C]", goal="maximize", levers=levers, horizon=3)
    page = text_of(made)
    assert "3 hours after 2026-11-29 23:00" in page
    assert "With valve [%] at 80" in page
    assert "What would follow" not in headings(text_of(made.advance()))


def test_bad_arguments_are_named_and_nothing_is_overwritten(heated, tmp_path):
    data = tmp_path / "house.csv"
    data.write_text("a,b")
    with pytest.raises(cg.InputError, match=r"must end in \.html"):
        cg.report(heated, data)
    with pytest.raises(cg.InputError, match="Can't write"):
        cg.report(heated, data / "report.html")
    with pytest.raises(cg.InputError, match="not a DataFrame"):
        cg.report(heated.edges, tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == [data]
    assert data.read_text() == "a,b"

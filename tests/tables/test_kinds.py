"""Kinds of column, cycles of the calendar, and gaps that dwarf the rows."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from causalgp import InputError
from causalgp.tables.panel import Panel, to_panel, to_panels


def columns(seed, rows=600):
    rng = np.random.default_rng(seed)
    drift = np.sin(np.arange(rows) / 40)
    return {
        "count": {
            "rare": rng.poisson(0.2, rows),
            "cases": rng.poisson(5 * np.exp(drift)),
            "bursts": rng.negative_binomial(0.3, 0.1, rows),
        },
        "continuous": {
            "room": np.rint(12 + 4 * drift + 0.5 * rng.normal(size=rows)),
            "set-point": np.repeat(rng.integers(0, 9, rows // 20), 20),
            "dose": 5 * rng.poisson(2, rows),
            "rating": rng.integers(0, 6, rows),
            "lux": np.rint(400 * np.maximum(0, drift + rng.normal(0, 0.3, rows))),
            "rain [mm]": rng.poisson(2, rows),
            "change": rng.poisson(3, rows) - 3,
        },
        "binary": {"alarm": rng.random(rows) < 0.1, "pump": rng.choice(["on", "off"], rows)},
    }


@pytest.mark.parametrize("seed", range(5))
def test_kinds_are_inferred_and_stored(seed):
    made = columns(seed)
    panel = to_panel(pd.DataFrame({name: each for group in made.values() for name, each in group.items()}))
    assert panel.kinds == {name: kind for kind, group in made.items() for name in group}
    np.testing.assert_array_equal(panel.values[:, 0], made["count"]["rare"])
    arrays, attributes = panel.stored()
    assert Panel.restored(arrays, attributes).kinds == panel.kinds
    del attributes["kinds"]  # version 1 fitted counts as continuous
    assert Panel.restored(arrays, attributes).kinds == panel.kinds | dict.fromkeys(
        made["count"], "continuous"
    )


def test_numbers_can_be_categories(noise):
    recipe = np.resize([1, 1, 2, 3, 99, 1, 3], 100)
    data = noise(100).assign(recipe=recipe)
    typed = data.astype({"recipe": "category"})
    for panel in (
        to_panel(typed),
        to_panel(data.astype(float), {"recipe": "category"}),
        to_panel(typed[:60]).extended(data[60:]),
        to_panels(pd.concat([typed.assign(who="a"), typed.assign(who="b")]), "who")["b"],
    ):
        assert list(panel.kinds.items())[2:] == [(f"recipe={code}", "category") for code in (2, 3, 99)]
        assert panel.columns_of("recipe", "") == panel.names[2:]
        np.testing.assert_array_equal(panel.values[:, 2:], recipe[:, None] == [2, 3, 99])


def test_the_user_overrules(noise):
    rng = np.random.default_rng(0)
    data = noise(200).assign(a=rng.poisson(2, 200), b=rng.integers(0, 2, 200), c=rng.poisson(300, 200))
    kinds = {"a": "continuous", "b": "count", "c": "count"}
    panel = to_panel(data.astype({"a": "category"}), kinds)
    assert (panel.kinds, panel.drivers) == (dict.fromkeys("xy", "continuous") | kinds, set())


def test_counts_at_irregular_times_are_summed():
    rng = np.random.default_rng(0)
    times = pd.to_datetime(np.cumsum(rng.exponential(60, 300)), unit="s")
    data = pd.DataFrame({"n": rng.poisson(2, 300), "x": rng.normal(size=300)}, times)
    assert to_panel(data, {"n": "count"}).values[:, 0].sum() == data.n.sum()


def test_subjects_agree_on_kinds(noise):
    rng = np.random.default_rng(0)
    data = noise(400).assign(
        who=np.repeat(["a", "b"], 200), n=np.r_[rng.random(200) < 0.1, rng.poisson(1, 200)]
    )
    assert [panel.kinds["n"] for panel in to_panels(data, "who").values()] == ["count", "count"]


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"mood": "count"}, "Did you mean 'mode'"),
        ({"x": "poisson"}, "no kind for 'x'"),
        (["x"], "for each name"),
        ({"x": "count"}, "at 0, which is no count"),
        ({"x": "binary"}, "90 different values"),
        ({"x": "category"}, "too few of its values repeat"),
        ({"mode": "continuous"}, "holds the words"),
        ({"mode": "binary"}, "holds the words"),
    ],
)
def test_kinds_that_do_not_fit(noise, kinds, message):
    with pytest.raises(InputError, match=message):
        to_panel(noise(90).assign(mode=["a", "b", "c"] * 30), kinds)


@pytest.mark.parametrize(
    ("step", "rows", "cycles"),
    [
        ("h", 400, {"day": 24, "week": 168}),
        ("h", 47, {}),
        ("D", 800, {"week": 7, "year": 365.25}),
        ("B", 600, {"week": 5, "year": 365.25 * 5 / 7}),
        ("MS", 24, {"year": 12}),
        ("QS", 40, {"year": 4}),
        ("YS", 40, {}),
    ],
)
def test_calendar_cycles(noise, step, rows, cycles):
    timeline = to_panel(noise(pd.date_range("2001-01-01", periods=rows, freq=step))).timeline
    assert timeline.calendar_cycles() == pytest.approx(cycles)


def test_holidays_shorten_the_trading_year(noise):
    days = pd.bdate_range("2001-01-01", "2010-12-31")
    days = days[np.arange(len(days)) % 29 > 0]
    cycles = to_panel(noise(days)).timeline.calendar_cycles()
    assert cycles == pytest.approx({"year": len(days) / 10}, abs=0.2)


def test_periods_in_steps(noise):
    timeline = to_panel(noise(pd.date_range("2024", periods=50, freq="30min"))).timeline
    periods = [12, "12.5", "7D", "1 day", timedelta(hours=2), np.timedelta64(3, "h"), "1year"]
    assert list(map(timeline.period_in_steps, periods)) == [12, 12.5, 336, 48, 4, 6, 17532]
    for period in ("soon", True, None, float("inf"), -3, "30min"):
        with pytest.raises(InputError, match="Give a"):
            timeline.period_in_steps(period)
    with pytest.raises(InputError, match="plain numbers"):
        to_panel(noise(50)).timeline.period_in_steps("7D")


@pytest.mark.parametrize(("step", "periods"), [("s", [60]), ("s", [17, "50s"]), ("h", [24, 168])])
def test_a_long_gap_is_shortened_by_whole_cycles(noise, step, periods):
    true = np.r_[:500, 1_000_003:1_000_503, 2_000_017:2_000_117]
    data = noise(pd.Timestamp("1800") + pd.to_timedelta(true, unit=step))
    panel = to_panel(data, periods=periods if len(periods) == 2 and step == "s" else ())
    timeline = panel.timeline
    assert timeline.steps[-1] < 6 * len(data)
    assert timeline.index.equals(data.index)
    assert np.isnan(panel.lagged(0, 200)).sum() == 500
    for period in map(timeline.period_in_steps, periods):
        np.testing.assert_array_equal(timeline.steps % period, true % period)
    assert timeline.step_of(data.index[600]) == timeline.steps[600]
    assert timeline.after(499, 1)[0] == data.index[499] + pd.Timedelta(1, step)
    early = to_panel(data[:600])
    later = early.extended(data[600:]).timeline.steps
    assert later[-1] < 10 * len(data)
    np.testing.assert_array_equal(later[:600], early.timeline.steps)

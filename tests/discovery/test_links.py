"""Links as wholes, their doubt, seasons and discrete series, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import causalgp as cg
from causalgp.discovery.misfit import flaw_probabilities


def pairs(found):
    return set(zip(found.links.cause, found.links.effect))


def persistent(rng, memory, rows):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 200))[200:]


@pytest.mark.parametrize("response", [0.3 * 0.82 ** np.arange(25), np.hanning(15) / 4])
def test_a_spread_response_keeps_its_total_effect(response):
    x, e = np.random.default_rng(0).normal(size=(2, 800))
    found = cg.discover(pd.DataFrame({"x": x, "y": lfilter([0, *response], 1, x) + 0.7 * e}))
    assert pairs(found) == {("x", "y")}
    total = found.step_response("x", steps=60)["y"].iloc[-1]
    assert total["mean"] == pytest.approx(response.sum(), rel=0.15)
    assert total.lower < response.sum() < total.upper


def test_the_gain_of_a_spread_response_may_vary():
    x, e = np.random.default_rng(1).normal(size=(2, 2000))
    gain = np.cos(np.linspace(0, np.pi, 2000))
    found = cg.discover(pd.DataFrame({"x": x, "y": gain * lfilter([0, 0.5], [1, -0.75], x) + 0.5 * e}))
    assert found.links.varying.all()
    for at in (200, 1800):
        assert found.step_response("x", at, 40)["y", "mean"].iloc[-1] == pytest.approx(2 * gain[at], abs=0.35)


def test_lags_that_cancel_are_one_link():
    rng = np.random.default_rng(2)
    x = 5 * persistent(rng, 0.98, 401)
    y = lfilter([1], [1, -0.9], 0.3 * np.diff(x) + rng.normal(size=400))
    edges = cg.discover(pd.DataFrame({"x": x[1:], "y": y}), order=["x", "y"]).edges
    assert edges.query("cause == 'x' and effect == 'y'")["mean"].to_list() == pytest.approx(
        [0.3, -0.3], abs=0.1
    )


def test_a_link_too_weak_to_list_has_a_band_that_covers_it():
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, weight = rng.normal(size=150), rng.uniform(-0.2, 0.2)
        found = cg.discover(
            pd.DataFrame({"x": x, "y": weight * np.roll(x, 1) + rng.normal(size=150)}), order=["x", "y"]
        )
        band = found.coefficient("x", "y", 1).iloc[75]
        covered.append(band.lower < weight < band.upper and band.upper - band.lower < 0.7)
    assert np.mean(covered) >= 0.85


def test_without_selection_every_allowed_link_is_kept_and_shrunk():
    x, z, e = np.random.default_rng(3).normal(size=(3, 400))
    data = pd.DataFrame({"x": x, "z": z, "y": 0.6 * np.roll(x, 1) + e})
    found = cg.discover(data, select=False, exogenous="x", forbid=[("y", "z")])
    assert pairs(found) == {("x", "y"), ("z", "y"), ("x", "z")}
    least_squares = np.linalg.lstsq(data.shift()[1:] - data.mean(), data.y[1:] - data.y.mean())[0]
    assert 0.3 < found.coefficient("z", "y", 1)["mean"].mean() / least_squares[1] < 1
    assert found.coefficient("x", "y", 1)["mean"].mean() == pytest.approx(least_squares[0], abs=0.03)


def test_targets_keep_only_what_leads_to_them():
    a, b, c, d, e = np.random.default_rng(4).laplace(size=(5, 800))
    b += 0.7 * np.roll(a, 9)
    c += 0.7 * np.roll(b, 1)
    data = pd.DataFrame({"a": a, "b": b, "c": c, "after": d + 0.8 * c, "apart": e})
    found = cg.discover(data, targets=["c"], exogenous=["apart"])
    assert found.names == ("a", "b", "c")
    assert pairs(found) == {("a", "b"), ("b", "c")}
    with pytest.raises(cg.InputError, match="doesn't lead to a target"):
        found.coefficient("apart", "c", 1)
    with pytest.raises(cg.InputError, match="Did you mean 'after'"):
        cg.discover(data, targets="aftr")


@pytest.mark.parametrize("width", [0, 120])
def test_a_ramp_is_told_from_a_jump(width):
    x, e = np.random.default_rng(1).normal(size=(2, 1000))
    truth = 0.2 + 0.8 * np.clip((np.arange(1000) - 450) / (width + 1e-9), 0, 1)
    found = cg.discover(pd.DataFrame({"x": x, "y": truth * np.roll(x, 1) + 0.4 * e}), order=["x", "y"])
    assert ("jumps" in set(found.changes.change)) == (width == 0)
    assert np.abs(found.coefficient("x", "y", 1)["mean"] - truth).mean() < 0.04


def season(rows, period, phase=0.0):
    return np.sin(2 * np.pi * np.arange(rows) / period - phase)


@pytest.mark.parametrize("stamped", [True, False])
def test_three_years_of_a_shared_season_make_no_link_and_are_forecast(stamped):
    noise = np.random.default_rng(5).normal(0, 0.3, (2, 36))
    data = pd.DataFrame({"a": season(36, 12) + noise[0], "b": season(36, 12, 1) + noise[1]})
    if stamped:
        data.index = pd.date_range("2020", periods=36, freq="MS")
    found = cg.discover(data, cycles=True if stamped else [12])
    assert not pairs(found)
    assert found.forecast(12)["a", "mean"].to_list() == pytest.approx(season(12, 12), abs=0.35)


@pytest.mark.parametrize("acts", [True, False])
def test_a_seasonal_cause_beats_a_cycle_only_if_its_departures_act(acts):
    departures, e = np.random.default_rng(6).normal(size=(2, 600))
    sun = 2 * season(600, 24) + 0.3 * departures
    warmth = 0.5 * np.roll(sun if acts else 2 * season(600, 24), 1) + 0.6 * e
    found = cg.discover(pd.DataFrame({"sun": sun, "warmth": warmth}))
    assert pairs(found) == ({("sun", "warmth")} if acts else set())


def test_an_alarm_is_an_effect_with_a_probability():
    rng = np.random.default_rng(7)
    heat, switch = persistent(rng, 0.8, 1500), np.cumsum(rng.random(1500) < 0.1) % 2
    alarm = rng.random(1500) < expit(1.5 * np.roll(heat, 1) + np.roll(switch, 1) - 1.5)
    found = cg.discover(pd.DataFrame({"heat": heat, "switch": switch, "alarm": alarm}))
    assert pairs(found) == {("heat", "alarm"), ("switch", "alarm")}
    assert found.checks.hsic_p["alarm"] > 0.01
    held = found.what_if({"heat": 1, "switch": 1}, 2).held["alarm", "mean"].iloc[-1]
    assert held == pytest.approx(expit(1), abs=0.07)


def test_rare_counts_are_an_effect_with_a_rate():
    rng = np.random.default_rng(8)
    x = rng.normal(size=2000)
    found = cg.discover(pd.DataFrame({"x": x, "cases": rng.poisson(np.exp(0.7 * np.roll(x, 2) - 2.5))}))
    assert [(e.cause, e.effect, e.lag) for e in found.edges.itertuples()] == [("x", "cases", 2)]
    held = found.what_if({"x": 2}, 3).held["cases"]
    assert held["mean"].iloc[-1] == pytest.approx(np.exp(-1.1), rel=0.25)
    assert (held.lower >= 0).all()
    assert (found.checks[["hsic_p", "nonlinearity_p"]] > 0.01).all(axis=None)


@pytest.mark.parametrize("size", [0, 0.8])
def test_one_large_upset_neither_makes_a_link_nor_hides_one(size):
    x, y = np.random.default_rng(0).normal(size=(2, 600))
    y[2:] -= size * x[:-2]
    x[300], y[302] = 25, -20
    assert pairs(cg.discover(pd.DataFrame({"x": x, "y": y}))) == ({("x", "y")} if size else set())


def test_a_sensor_and_its_replacement_are_both_causes():
    x, e = np.random.default_rng(9).laplace(size=(2, 600))
    early = np.arange(600) < 300
    data = pd.DataFrame(
        {"old": np.where(early, x, np.nan), "new": np.where(early, np.nan, x), "y": np.roll(x, 1) + e}
    )
    found = cg.discover(data)
    assert pairs(found) == {("old", "y"), ("new", "y")}
    assert found.checks.rows["y"] > 590


def test_rounded_readings_in_a_shared_storm_make_no_link():
    for seed in range(3):
        walks = (
            np.random.default_rng(seed).normal(size=(1200, 3))
            * (0.1 + 2 * (abs(np.arange(1200) - 500) < 60))[:, None]
        )
        assert not pairs(cg.discover(np.round(walks.cumsum(0))))


def test_flaws_are_inferred_from_all_checks_together():
    columns = ["hsic_p", "autocorrelation_p", "nonlinearity_p"]
    clean, flawed = (pd.DataFrame([[0.3, 0.5, 0.8]] * 6, columns=columns) for _ in range(2))
    clean.iloc[0, 0], flawed.iloc[:3, 0] = 0.01, 1e-6
    assert flaw_probabilities(clean).max() < 0.2
    assert flaw_probabilities(flawed)[:3].min() > 0.99 > flaw_probabilities(flawed)[5] > 0.5


def test_a_flaw_lowers_weak_links_but_not_strong_ones_or_those_of_an_input(monkeypatch):
    z, u, x, y = np.random.default_rng(10).normal(size=(4, 4000))
    x += 0.8 * np.roll(z, 1)
    y += 0.06 * np.roll(x, 1) + 0.1 * np.roll(u, 1) + 0.5 * np.roll(z, 1)
    data, chances = pd.DataFrame({"z": z, "u": u, "x": x, "y": y}), []
    for flaw in (0.0, 1.0):
        monkeypatch.setattr(
            "causalgp.discovery.misfit.flaw_probabilities", lambda c, p=flaw: pd.Series(p, c.index)
        )
        links = cg.discover(data, order=list(data)).model.equations["y"].links
        chances.append({cause: links[cause].probability for cause in "zux"})
    assert min(chances[0].values()) > 0.99
    assert min(chances[1]["z"], chances[1]["u"]) > 0.99 and chances[1]["x"] < 0.9


def test_inputs_that_step_at_the_same_times_are_not_linked():
    for seed in range(3):
        assert not pairs(cg.discover(np.repeat(np.random.default_rng(seed).random((30, 2)), 50, axis=0)))


def test_a_faint_cycle_is_not_stated_as_a_finding():
    hours = pd.date_range("2020", periods=600, freq="h")
    noise = np.random.default_rng(0).normal(size=600)
    noise -= season(600, 24) * (noise @ season(600, 24)) / 300
    for size, stated in ((0.22, False), (0.5, True)):
        mechanism = (
            cg.discover(pd.DataFrame({"x": noise + size * season(600, 24)}, hours))
            .model.equations["x"]
            .mechanism
        )
        assert len(mechanism.waves) > 1
        assert mechanism.periods == ((24,) if stated else ())


def test_a_guess_is_only_as_probable_as_its_direction():
    x, e = np.random.default_rng(3).normal(size=(2, 600))
    data = pd.DataFrame({"x": x, "y": 0.8 * x + e})
    guessed, given = (cg.discover(data, order=order).links.iloc[0] for order in (None, ["x", "y"]))
    assert not guessed.settled and 0.45 < guessed.probability < 0.86
    assert given.probability > 0.99


def test_one_spread_response_among_many_series_is_found():
    values = np.random.default_rng(1).normal(size=(900, 20))
    values[:, 7] += lfilter([0, *np.hanning(25) / 7], 1, values[:, 3])
    assert pairs(cg.discover(values)) == {("3", "7")}

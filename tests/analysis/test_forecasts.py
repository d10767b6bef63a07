import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.discovery.backtest import Autoregression
from causalgp.tables.panel import to_panel

LAGGED, MIXING = np.array([[0.6, 0.0], [0.3, 0.5]]), np.array([[1.0, 0], [0.7, 1]])
STEP = MIXING @ LAGGED


def var(rows=3000, seed=0):
    """x -> y within the step and a step later, around (10, -5)."""
    values = np.random.default_rng(seed).laplace(0, 0.5**0.5, (rows, 2)) @ MIXING.T
    for t in range(1, rows):
        values[t] += STEP @ values[t - 1]
    return pd.DataFrame(
        values + np.array([10, -5]), pd.date_range("2025-01-01", periods=rows, freq="h"), ["x", "y"]
    )


def fit(data, **options):
    return cg.discover(data, lags=1, order=list(data), **options)


def part(table, which):
    return table.xs(which, axis=1, level=1).to_numpy()


def width(table):
    return part(table, "upper") - part(table, "lower")


@pytest.fixture(scope="module")
def found():
    return fit(var())


def test_a_forecast_matches_the_true_var(found):
    ahead, state, covariance = found.forecast(8), found.data.iloc[-1].to_numpy() - [10, -5], np.zeros((2, 2))
    assert ahead.index.equals(pd.date_range(found.data.index[-1], periods=9, freq="h")[1:])
    for mean, band in zip(part(ahead, "mean"), width(ahead)):
        state, covariance = STEP @ state, STEP @ covariance @ STEP.T + MIXING @ MIXING.T
        sd = np.sqrt(covariance.diagonal())
        assert (np.abs(mean - [10, -5] - state) < 0.15 * sd).all()
        assert band == pytest.approx(4.05 * sd, rel=0.13)


def test_an_impulse_response_matches_the_true_var(found):
    response = found.impulse_response("x", "2025-02-01", 6)
    truth = np.array([np.linalg.matrix_power(STEP, k) @ MIXING[:, 0] for k in range(6)])
    assert part(response, "mean") == pytest.approx(truth, abs=0.08)
    assert (width(response)[1:] > 0).all() and width(response).max() < 0.3
    assert part(found.impulse_response("x", "2025-02-01", 6, size=-3), "mean") == pytest.approx(
        -3 * part(response, "mean")
    )


def test_an_impulse_response_is_that_of_its_date():
    x, noise = np.random.default_rng(0).laplace(size=(2, 1000))
    found = fit(pd.DataFrame({"x": x, "y": np.linspace(1, -1, 1000) * np.roll(x, 1) + 0.3 * noise}))
    for at, truth in ((100, 0.8), (None, -1)):
        assert found.impulse_response("x", at, 2)["y", "mean"].to_list() == pytest.approx(
            [0, truth], abs=0.15
        )


def test_the_same_seed_gives_the_same_forecast_in_any_column_order_and_after_saving(found, tmp_path):
    found.save(tmp_path / "model.nc")
    pd.testing.assert_frame_equal(
        cg.load(tmp_path / "model.nc").forecast(5), found.forecast(9)[:5], check_freq=False
    )
    swapped = cg.discover(var()[["y", "x"]], lags=1, order=["x", "y"]).forecast(5)
    assert swapped[["x", "y"]].to_numpy() == pytest.approx(found.forecast(5).to_numpy())
    assert not fit(var(), seed=1).forecast(5).equals(found.forecast(5))


def test_a_short_record_widens_the_band_by_its_coefficients():
    def band(rows):
        return width(fit(var()[-rows:]).impulse_response("x", None, 3))[2, 1]

    assert band(100) > 3 * band(3000)


def test_skewed_noise_gives_a_skewed_band():
    ahead = fit(
        pd.DataFrame(np.random.default_rng(0).exponential(size=(2000, 2)), columns=["a", "b"])
    ).forecast(1)
    assert ahead["a"].iloc[0].to_list() == pytest.approx([1, 0.025, 3.69], abs=0.1, rel=0.12)


def test_a_burst_of_noise_at_the_end_widens_the_first_steps_and_fades():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 2)), columns=["a", "b"])
    data.loc[1450:, "a"] *= 5
    bands = width(fit(data).forecast(400))[:, 0]
    assert bands[0] > 13 and bands[-1] < 7


def test_a_strength_that_has_jumped_often_may_jump_again():
    rng = np.random.default_rng(0)
    x, noise = rng.laplace(size=(2, 1500))
    strength = (-1.0) ** np.searchsorted([170, 390, 520, 800, 1010, 1130, 1400], np.arange(1500))
    found = fit(pd.DataFrame({"x": x, "y": strength * np.roll(x, 1) + 0.2 * noise}))
    held = found.what_if({"x": 3}, 60).held["y"]
    assert held.upper.iloc[1] < -1.5 and held.upper.iloc[-1] > 1.5


def test_blanks_at_the_end_are_simulated_and_not_carried_forward():
    data = var(1000)
    whole, earlier = fit(data).forecast(1), fit(data[:-5]).forecast(6)
    data.iloc[-5:, 0] = np.nan
    ragged = fit(data).forecast(1)
    assert ragged["x"].iloc[0].to_list() == pytest.approx(earlier["x"].iloc[-1].to_list(), abs=0.3)
    assert width(ragged)[0, 1] > 1.1 * width(whole)[0, 1]


def test_a_gap_before_the_last_row_leaves_a_longer_lag_unknown():
    x, noise = np.random.default_rng(0).laplace(size=(2, 800))
    data = pd.DataFrame({"x": x, "y": np.roll(x, 3) + 0.1 * noise})
    whole, gapped = (cg.discover(d, lags=3).forecast(3)["y"] for d in (data, data.drop([797, 798])))
    assert (whole.upper - whole.lower).max() < 1
    assert ((gapped.upper - gapped.lower) > 4).to_list() == [True, True, False]


@pytest.fixture(scope="module")
def machine():
    rng = np.random.default_rng(0)
    on, mode = (
        np.cumsum(rng.random(1500) < 0.1) % 2,
        rng.choice(["idle", "eco", "boost"], 1500, p=[0.4, 0.3, 0.3]),
    )
    heat = 2 * np.roll(on, 1) + 3 * (mode == "boost") - (mode == "eco") + 0.2 * rng.laplace(size=1500)
    return cg.discover(
        pd.DataFrame({"pump": np.where(on, "on", "off"), "mode": mode, "heat": heat}),
        lags=1,
    )


def test_drivers_stay_two_valued_and_categories_exclusive(machine):
    ahead, last = machine.forecast(30), machine.data.pump.iloc[-1]
    assert set(ahead["pump"][["lower", "upper"]].to_numpy().ravel()) == {0, 1}
    assert ahead["pump", "mean"].iloc[[0, -1]].to_list() == pytest.approx([0.1 + 0.8 * last, 0.5], abs=0.08)
    assert ahead["heat"].iloc[-1].to_list() == pytest.approx([1.6, -1.2, 5.2], abs=0.3)
    response = machine.impulse_response("pump", None, 3)["heat"]
    assert response["mean"].to_list() == pytest.approx([0, 2, 1.6], abs=0.1)
    assert (response.upper - response.lower).max() < 0.6


def test_what_if_takes_the_users_words(machine):
    assert machine.what_if({"pump": "On", "mode": "eco"}, 2).held["heat", "mean"].iloc[1] == pytest.approx(
        1, abs=0.1
    )
    with pytest.raises(cg.InputError, match="Did you mean 'boost'"):
        machine.what_if({"mode": "bost"}, 2)


def test_what_if_beside_doing_nothing(found):
    answer = found.what_if({"x": 12}, 3)
    pd.testing.assert_frame_equal(answer.left_alone, found.forecast(3))
    x, y, truth = *(found.data.iloc[-1] - [10, -5]), []
    for _ in range(3):
        x, y = 2, 0.7 * 2 + 0.3 * x + 0.5 * y
        truth.append(y - 5)
    assert answer.held["y", "mean"].to_list() == pytest.approx(truth, abs=0.15)
    assert part(answer.difference, "mean") == pytest.approx(
        part(answer.held - answer.left_alone, "mean"), abs=0.03
    )
    assert (width(answer.difference) < 0.2 * width(answer.left_alone)).all()
    assert not answer.notes and "if left alone" in str(answer)
    assert "extrapolation" in found.what_if({"x": 50}, 1).notes[0]


def test_what_if_follows_a_schedule_from_a_time_in_the_record(found):
    answer = found.what_if({"x": [None, 14]}, 3, at="2025-01-10 06:00")
    assert answer.held.index[0] == pd.Timestamp("2025-01-10 07:00")
    assert answer.held["x", "mean"].to_list()[1:] == pytest.approx([14, 12.4], abs=0.15)
    assert not answer.difference.iloc[0].any()
    assert found.what_if({"y": 0}, 3).difference["x", "mean"].to_numpy() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("flip", [1, -1])
def test_an_unsettled_direction_widens_the_answer_to_both_readings(flip):
    x, noise = np.random.default_rng(0).normal(size=(2, 1500))
    found = cg.discover(pd.DataFrame({"x": x, "y": 0.8 * x + 0.6 * noise}), lags=0)
    cause, effect = ("x", "y")[::flip]  # both regressions have the slope 0.8
    answer = found.what_if({cause: 2}, 1)
    assert answer.difference[effect].iloc[0].to_list()[1:] == pytest.approx([0, 1.6], abs=0.15)
    assert "doesn't settle" in answer.notes[0]
    assert found.impulse_response(cause, None, 1)[effect].iloc[0].to_list()[1:] == pytest.approx(
        [0, 0.8], abs=0.1
    )


def test_a_nonlinear_forecast_averages_over_the_noise():
    x, noise = np.random.default_rng(0).normal(size=(2, 1200))
    found = fit(pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + 0.2 * noise}), model="nonlinear")
    assert found.forecast(2)["y", "mean"].to_list() == pytest.approx([x[-1] ** 2, 1], abs=0.15)
    change = found.what_if({"x": 1.5}, 2).difference["y"].iloc[1]
    assert change["mean"] == pytest.approx(1.25, abs=0.2) and change.upper - change.lower < 0.5
    assert found.impulse_response("x", None, 2, size=1)["y", "mean"][1] == pytest.approx(1, abs=0.2)


def test_a_few_unstable_draws_do_not_swamp_a_long_forecast():
    values = np.random.default_rng(0).normal(size=(400, 2))
    for t, memory in enumerate(np.linspace(0, 0.9, 399), 1):
        values[t, 0] += memory * values[t - 1, 0]
    far = fit(pd.DataFrame(values, columns=["a", "b"])).forecast(300)["a"].iloc[-1]
    assert abs(far["mean"]) < 1.5 and 5 < far.upper - far.lower < 150


def test_a_random_walk_stays_finite_far_ahead():
    data = pd.DataFrame(np.random.default_rng(3).normal(size=(60, 2)).cumsum(0), columns=["a", "b"])
    ahead = fit(data).forecast(1000)
    assert np.isfinite(ahead.to_numpy()).all() and (width(ahead)[-1] > width(ahead)[0]).all()


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda found: found.forecast(0), "whole number"),
        (lambda found: found.forecast(2.5), "whole number"),
        (lambda found: found.forecast(10**9), "2,000"),
        (lambda found: found.impulse_response("X"), "Did you mean 'x'"),
        (lambda found: found.impulse_response("x", "1999"), "outside the record"),
        (lambda found: found.impulse_response("x", size=np.nan), "finite"),
        (lambda found: found.what_if({}, 2), "at least one"),
        (lambda found: found.what_if({"x": "high"}, 2), "finite number"),
        (lambda found: found.what_if({"x": [1, 2, 3]}, 2), "3 values for 2 steps"),
        (lambda found: found.backtest(2000), "too short"),
        (lambda found: found.backtest(origins=0), "origins"),
    ],
)
def test_bad_questions_get_a_message(found, ask, words):
    with pytest.raises(cg.InputError, match=words):
        ask(found)


def test_the_rival_var_is_least_squares(found):
    values = found.data.to_numpy()
    for window, rows in ((None, values), (50, values[-51:])):
        weights = np.linalg.lstsq(np.column_stack([rows[:-1], np.ones(len(rows) - 1)]), rows[1:])[0]
        first = np.append(rows[-1], 1) @ weights
        expected = np.array([first, np.append(first, 1) @ weights])
        assert Autoregression(found.model.panel, "auto").forecast(2, window) == pytest.approx(expected)


def test_a_backtest_sees_no_future_rows():
    data = var(300)
    table, ahead = fit(data).backtest(steps=2, origins=1), fit(data[:-2]).forecast(2)
    assert table.loc["y", "causalgp"].to_list() == pytest.approx(
        (ahead["y", "mean"] - data.y[-2:]).abs().to_list(), abs=0.05 * data.y.std()
    )
    data.iloc[-1] += 100
    pd.testing.assert_frame_equal(fit(data).backtest(steps=2, origins=1).xs(1, level=1), table.xs(1, level=1))


def test_origins_between_two_searches_see_no_future_rows_either():
    data = var(200)
    before = fit(data).backtest(steps=2, origins=6)
    data.iloc[-1] += 100
    after = fit(data).backtest(steps=2, origins=6)
    pd.testing.assert_frame_equal(after.xs(1, level=1), before.xs(1, level=1))


def test_a_backtest_shows_the_gain_where_a_strength_drifts():
    x, noise = np.random.default_rng(0).laplace(size=(2, 800))
    data = pd.DataFrame({"x": x, "y": np.cos(np.linspace(0, 5, 800)) * np.roll(x, 1) + 0.2 * noise})
    row = fit(data).backtest(steps=1, origins=10).loc["y", 1]
    assert row.causalgp < 0.6 * row["constant VAR"] and row.forecasts == 10 and row.coverage >= 0.8


def test_the_rival_s_window_is_the_one_with_the_least_error_so_far():
    x, noise = np.random.default_rng(0).normal(size=(2, 900))
    for turns in (0, 4, 15):
        y = np.cos(np.linspace(0, turns, 900)) * np.roll(x, 1) + 0.3 * noise
        values = (np.c_[x, y] - [x.mean(), y.mean()]) / [x.std(), y.std()]
        causes, effects, errors = np.c_[np.ones(899), values[:-1]], values[1:], {}
        for window in (25, 50, 100, 200, 400):
            rows = np.linspace(449, 894, 60).astype(int)
            fits = [np.linalg.lstsq(causes[r - window : r], effects[r - window : r])[0] for r in rows]
            errors[window] = np.square(
                [effects[r : r + 5] - causes[r : r + 5] @ w for r, w in zip(rows, fits)]
            ).sum()
        assert Autoregression(to_panel(np.c_[x, y]), 1).best_window() == min(errors, key=errors.get)


def test_a_backtest_names_a_series_that_starts_too_late():
    data = var(300).assign(valve=1.0 * (np.arange(300) > 295))
    with pytest.raises(cg.InputError, match="'valve' first varies"):
        fit(data).backtest()

import itertools

import numpy as np
import pandas as pd
import pytest

import causalgp as cg

VALVE = {"valve": cg.Lever(-1, 1)}


def log(gain, rows=1200, seed=0, thermostat=0.0, delay=1):
    values = np.random.default_rng(seed).laplace(size=(rows, 2)) * [0.7, 0.2]
    for t, strength in list(enumerate(np.broadcast_to(gain, rows)))[delay:]:
        values[t] += [
            -thermostat * values[t - 1, 1],
            0.5 * values[t - 1, 1] + strength * values[t - delay, 0],
        ]
    return pd.DataFrame(values, pd.date_range("2026-01-01", periods=rows, freq="h"), ["valve", "room"])


def study_of(found, **options):
    return cg.Study.from_discovery(found, "room", VALVE, "maximize", **{"horizon": 3} | options)


def rise(study):
    return study.predict({"valve": 1}).mean - study.predict({"valve": -1}).mean


@pytest.fixture(scope="module")
def reversing():
    return cg.discover(log(0.8 * np.cos(np.linspace(0, np.pi, 1200))))


@pytest.fixture(scope="module")
def steady():
    return cg.discover(log(0.6, thermostat=0.6))


def test_the_advice_is_for_the_chosen_time(reversing):
    now, then = study_of(reversing), study_of(reversing, at="2026-01-03")
    assert (now.best().do, then.best().do) == ({"valve": -1}, {"valve": 1})
    assert [rise(now), rise(then)] == pytest.approx([-2.4, 2.4], abs=0.3)
    assert now.time == reversing.data.index[-1] and not now.best().notes


def test_feedback_is_unrolled_from_the_last_state(steady):
    study, (valve, room) = study_of(steady, horizon=4), steady.data.iloc[-1]
    assert study.graph == cg.CausalGraph.parse("valve -> room")
    levels = [steady.confounder(name)["mean"].iloc[-1] for name in ("valve", "room")]
    for do in ({}, {"valve": 0.5}):
        state = valve, room
        for _ in range(4):
            state = do.get("valve", levels[0] - 0.6 * state[1]), levels[1] + 0.5 * state[1] + 0.6 * state[0]
        assert study.predict(do).mean == pytest.approx(state[1], abs=0.05)
    assert study.predict(do).mean == pytest.approx(
        steady.what_if(do, 4).held["room", "mean"].iloc[-1], abs=0.02
    )


def test_a_lever_stays_in_play_whatever_cycle_it_acts_through():
    rng = np.random.default_rng(0)
    weights = np.array([[0, 0.5, 0, 0], [0.5, 0, 0, -0.4], [0.6, 0, 0, 0], [0, 0, 0.6, 0]])
    values = rng.laplace(size=(1500, 4))
    for t in range(1, 1500):
        values[t] += weights @ values[t - 1]
    found = cg.discover(pd.DataFrame(values, columns=list("abcd")), lags=1)
    for target, *levers in itertools.permutations("abcd", 3):
        study = cg.Study.from_discovery(found, target, dict.fromkeys(levers, cg.Lever(-1, 1)), horizon=5)
        for held in ([levers[0]], levers):
            low, high = (study.predict(dict.fromkeys(held, 0) | {held[0]: value}).mean for value in (-1, 1))
            assert abs(high - low) < 0.1 or held[0] in study.graph.effective(target, held)


def test_a_limit_on_another_series_holds():
    data = log(0.6)
    data["bill"] = 2 * data.valve + 0.2 * np.random.default_rng(1).laplace(size=len(data))
    best = study_of(cg.discover(data), limits={"bill": cg.Limit(high=1)}).best()
    assert best.meets_limits and 0.2 < best.do["valve"] <= 0.5


def test_a_lever_with_named_states():
    rng = np.random.default_rng(0)
    mode = rng.choice(["idle", "eco", "boost"], 600)
    data = pd.DataFrame(
        {"mode": mode, "room": 2 * (mode == "boost") - (mode == "eco") + rng.laplace(0, 0.3, 600)}
    )
    found = cg.discover(data, lags=1)
    study = cg.Study.from_discovery(found, "room", {"mode": cg.Lever(choices=["idle", "eco", "boost"])})
    assert study.best().do == {"mode": "eco"}
    assert study.predict({"mode": "boost"}).mean == pytest.approx(2, abs=0.1)
    with pytest.raises(cg.InputError, match="named states"):
        cg.Study.from_discovery(found, "room", {"mode": cg.Lever(0, 1)})


def test_a_nonlinear_model_gives_an_optimum_inside_the_range():
    valve, noise = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 1000))
    room = -((np.roll(valve, 1) - np.linspace(-0.5, 0.5, 1000)) ** 2) + 0.2 * noise
    found = cg.discover(pd.DataFrame({"valve": valve, "room": room}), model="nonlinear", lags=1)
    assert study_of(found, horizon=2).best().do["valve"] == pytest.approx(0.5, abs=0.15)


def test_old_trials_count_for_less_only_if_the_system_changes(reversing, steady):
    def pull(found, hours_ago):
        """How far five trials, each 1 above what the model expected at its time, move today's prediction."""
        time, study = found.data.index[-1 - hours_ago], study_of(found, noise=0.2)
        before, expected = (
            study.predict({"valve": 1}).mean,
            study_of(found, at=time).predict({"valve": 1}).mean,
        )
        for _ in range(5):
            study.add({"valve": 1}, expected + 1, time=time)
        return study.predict({"valve": 1}).mean - before

    assert pull(reversing, 0) > 0.8 and pull(steady, 1100) == pytest.approx(pull(steady, 0), abs=0.02)
    assert pull(reversing, 0) > pull(reversing, 200) > pull(reversing, 1100) > 0
    assert pull(reversing, 1100) < 0.35


def test_true_results_from_before_a_reversal_do_not_mislead(reversing):
    study = study_of(reversing)
    for hour, valve in enumerate([1, -1] * 5):
        study.add({"valve": valve}, 1.2 * valve, time=f"2026-01-02 {hour}:00")
    assert study.best().do == {"valve": -1}


def test_an_update_follows_a_change_and_keeps_the_trials():
    data = log(np.where(np.arange(900) < 800, 0.7, -0.7), rows=900)
    study = study_of(cg.discover(data[:780]))
    study.add({"valve": 1}, 1.0)
    later = study.update(data[780:])
    assert (study.best().do, later.best().do) == ({"valve": 1}, {"valve": -1})
    assert later.time == data.index[-1] and later.records[0].time == data.index[779]


def test_held_rows_are_not_learned_as_the_levers_own_habit():
    data, trials = log(0.0, rows=900), []
    for row in range(299, 899, 10):
        data.iloc[row + 1 : row + 4, 0] = 1.0
    data["room"] += 0.8 * data.valve.shift(1, fill_value=0)
    for number, row in enumerate(range(299, 899, 10), 1):
        outcomes = {"room": data.room.iloc[row + 3]}
        trials.append(cg.Trial(number, {"valve": 1}, status="done", outcomes=outcomes, time=data.index[row]))
    study = study_of(cg.discover(data[:300]), trials=trials).update(data[300:])
    assert study.found.forecast(3)["valve", "mean"].abs().max() < 0.3
    assert study.best().do == {"valve": 1}


def test_trials_long_after_the_record_ask_for_an_update(reversing):
    study = study_of(reversing)
    study.add({"valve": -1}, 1.0, time="2026-06-01")
    assert "Update the model" in str(study.best())


def test_advancing_starts_from_the_earlier_choice(steady):
    first = study_of(steady, horizon=2)
    second = first.advance({"valve": 1})
    whole = steady.what_if({"valve": [1, 1, -1, -1]}, 4).held["room", "mean"]
    assert second.time == whole.index[1]
    assert second.predict({"valve": -1}).mean == pytest.approx(whole.iloc[-1], abs=0.02)
    warmer = first.advance({"valve": 1}, {"room": whole.iloc[1] + 2})
    assert warmer.predict({"valve": -1}).mean == pytest.approx(whole.iloc[-1] + 2 * 0.25, abs=0.08)


def toy_step(last, do, noise):
    """The stationary toy of dynamic CBO (Aglietti, Dhir, González and Damoulas, 2021)."""
    x = do.get("X", last[0] + noise[0])
    z = do.get("Z", np.exp(-x) + last[1] + noise[1])
    return x, z, np.cos(z) - np.exp(-z / 20) + last[2] + noise[2]


def test_step_after_step_on_the_dynamic_toy():
    rng, rows = np.random.default_rng(0), {}
    for start in range(0, 600, 6):  # short runs from rest, with gaps between them
        rows[start] = (0.0, 0.0, 0.0)
        for t in range(start + 1, start + 4):
            rows[t] = toy_step(rows[t - 1], {}, rng.normal(size=3))
    data = pd.DataFrame([*rows.values(), (0, 0, 0)], [*rows, 600], ["X", "Z", "Y"])
    found = cg.discover(data, model="nonlinear", lags=1, order=["X", "Z", "Y"])
    study, state = (
        cg.Study.from_discovery(found, "Y", {"X": cg.Lever(-4, 1), "Z": cg.Lever(-3, 3)}),
        (0, 0, 0),
    )

    def mean(do):
        return np.mean(toy_step(state, do, rng.normal(size=(3, 20_000)))[2])

    for budget, optimum in ((15, -2.152), (3, -4.304), (3, -6.455)):
        best = study.run(mean, budget)
        assert best.do["Z"] < -2.7 and best.mean == pytest.approx(optimum, abs=0.25)
        study, state = study.advance(), (0, best.do["Z"], mean(best.do))


@pytest.fixture(scope="module")
def tied():
    valve, noise = np.random.default_rng(0).normal(size=(2, 1500))
    return pd.DataFrame({"valve": valve, "room": 0.8 * valve + 0.6 * noise})


@pytest.mark.parametrize("effect", [0.0, 0.8])
def test_an_unsettled_direction_is_named_until_trials_settle_it(tied, effect):
    study = study_of(cg.discover(tied, lags=0), horizon=1)
    best, known = study.best(), study_of(cg.discover(tied, lags=0, order=["valve", "room"]), horizon=1).best()
    assert best.gain_sd > 1.5 * known.gain_sd and not known.notes
    assert "If room drives valve, this setting gains nothing" in str(best)
    assert "To settle it, set valve to -1" in str(best)
    for valve, noise in zip([-1, 1] * 20, np.random.default_rng(1).normal(size=40)):
        study.add({"valve": valve}, effect * valve + 0.6 * noise)
    assert rise(study) == pytest.approx(2 * effect, abs=0.45) and not study.best().notes


def test_measuring_the_other_end_settles_a_direction(tied):
    rng = np.random.default_rng(1)
    bill = tied.room.shift(1) - 0.4 * tied.valve.shift(1) + 0.2 * rng.normal(size=len(tied))
    study = cg.Study.from_discovery(cg.discover(tied.assign(bill=bill), lags=1), "bill", VALVE, horizon=2)
    assert "is better by" in study.best().notes[0] and "record room" in study.best().notes[0]
    for valve in [-1, 1] * 15:
        study.add({"valve": valve}, {"room": rng.normal()})
    assert study.best().do == {"valve": 1} and not study.best().notes


def test_a_hidden_cause_reaches_the_graph():
    hidden, first, second = np.random.default_rng(0).uniform(-1, 1, (3, 2000)) ** [[1], [3], [3]]
    found = cg.discover(pd.DataFrame({"valve": hidden + first, "room": hidden + second}), lags=0)
    assert list(found.edges.direction) == ["hidden cause"]
    study = study_of(found, horizon=1)
    assert study.graph == cg.CausalGraph.parse("valve -> room; valve <-> room")
    assert "a hidden cause drives both" in str(study.best())
    assert study.best().gain < 1.96 * study.best().gain_sd


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"horizon": 1}, "horizon of 2 or more"),
        ({"horizon": 0}, "whole number"),
        ({"at": "2031-01-01"}, "outside the record"),
        ({"observations": pd.DataFrame()}, "takes no observations"),
        ({"target": "Room"}, "Did you mean 'room'"),
        ({"levers": {"vale": cg.Lever(0, 1)}}, "Did you mean 'valve'"),
        ({"levers": {"room": cg.Lever(0, 1)}}, "can't be a lever"),
        ({"levers": {"valve": cg.Lever(choices=["a", "b"])}}, "finite number"),
        ({"found": "model.nc"}, "result of discover"),
    ],
)
def test_bad_arguments_get_a_message(reversing, options, words):
    with pytest.raises(cg.InputError, match=words):
        cg.Study.from_discovery(
            **{"found": reversing, "target": "room", "levers": VALVE, "horizon": 3} | options
        )


def test_a_trial_with_a_bad_time_is_not_kept(reversing):
    study = study_of(reversing)
    with pytest.raises(cg.InputError, match=r"Trial 1.*not a time"):
        study.add({"valve": 1}, 0.5, time="last week")
    assert not study.records


def test_a_lever_without_an_edge_promises_nothing_until_trials_show_an_effect(reversing):
    study = cg.Study.from_discovery(reversing, "valve", {"room": cg.Lever(0, 1)}, "maximize", horizon=3)
    best = study.best()
    assert best.gain <= 2 * best.gain_sd and "shows no lever moving valve" in str(best)
    for room, noise in zip([0, 0.5, 1] * 6, np.random.default_rng(0).normal(size=18)):
        study.add({"room": room}, 4 * room + 0.3 * noise)
    assert study.best().do["room"] > 0.8


def test_a_gain_that_rests_on_the_log_says_so_and_names_the_run(steady):
    study = study_of(steady)
    assert "rests on the log alone. To confirm it, hold valve = 1 for 3 hours and record room" in str(
        study.best()
    )
    assert study.best().worth_another_run and study.ask().do == {"valve": 1}
    study.tell(1, study.best().mean)
    assert "rests on the log" not in str(study.best())


def test_a_trial_that_is_in_the_log_does_not_count_twice():
    data = log(0.0, rows=100)
    data.iloc[-2:, 0] = 1.0
    data["room"] += 0.8 * data.valve.shift(1, fill_value=0)
    found, shares = cg.discover(data, lags=1), {}
    for valve in (1.0, 0.5):  # the log shows the first, so only the second is news
        study = study_of(found, horizon=2, at=data.index[-3], noise=0.01)
        before = study.predict({"valve": valve})
        study.add({"valve": valve}, before.mean)
        shares[valve] = study.predict({"valve": valve}).sd / before.sd
    assert shares[1.0] > 0.85 and shares[0.5] < 0.4


def test_trials_that_agree_against_the_log_are_not_written_off_as_noise(steady):
    study = study_of(steady)
    promised = study.predict({"valve": 1}).mean
    sd = study.predict({"valve": 1}).sd
    study.add({"valve": 1}, promised - 2)
    assert study.predict({"valve": 1}).sd > 3 * sd
    study.add({"valve": 0.8}, promised - 2.9)
    assert study.predict({"valve": 1}).mean < promised - 1.5


def test_the_chance_of_an_alarm_stays_a_probability():
    rng = np.random.default_rng(0)
    heat = rng.normal(size=600)
    alarm = rng.random(600) < 1 / (1 + np.exp(2.5 - 2 * np.roll(heat, 1)))
    found = cg.discover(pd.DataFrame({"heat": heat, "alarm": alarm}), lags=1)
    study = cg.Study.from_discovery(found, "alarm", {"heat": cg.Lever(-4, 4)}, horizon=2)
    assert study.curve("heat")[["lower", "upper"]].stack().between(0, 1).all()
    assert study.best().do["heat"] < -1 and "About 3 such" not in study.best().confirmation

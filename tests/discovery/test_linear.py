"""The linear model against simulated truth."""

import numpy as np
import pandas as pd
import pytest

import causalgp as cg
from causalgp.examples.house import COLUMNS, house

OUTDOOR, VALVE, LIVING, BEDROOM = COLUMNS


def cross(edges):
    return {edge for edge in zip(edges.cause, edges.effect, edges.lag) if edge[0] != edge[1]}


def delayed(x, lag=1):
    return np.concatenate([np.zeros(lag), x[:-lag]])


def remembering(x, memory):
    y = np.array(x, dtype=float)
    for t in range(1, len(y)):
        y[t] += memory * y[t - 1]
    return y


def noises(seed, series, rows=1000, law="laplace"):
    return getattr(np.random.default_rng(seed), law)(size=(series, rows))


@pytest.fixture(scope="module")
def found():
    return cg.discover(house())


def test_the_house_is_recovered(found):
    edges = found.edges.set_index(["cause", "effect", "lag"])
    truth = {
        (OUTDOOR, LIVING, 1): True,
        (VALVE, LIVING, 1): True,
        (OUTDOOR, BEDROOM, 1): False,
        (LIVING, BEDROOM, 0): False,
    }
    assert {edge: edges.varying[edge] for edge in cross(found.edges)} == truth
    assert edges.settled.all()
    assert edges["mean"][LIVING, BEDROOM, 0] == pytest.approx(0.35, abs=0.02)
    assert found.lags == 1
    assert found.model.equations[OUTDOOR].mechanism.periods == pytest.approx([24], rel=0.002)
    assert (found.checks.hsic_p > 0.001).all()
    np.testing.assert_allclose(found.terms[["absent", "constant", "varying"]].sum(axis=1), 1)


def test_an_edge_is_in_force_only_once_it_acts(found):
    assert (VALVE, LIVING, 1) not in cross(found.edges_at("2026-10-10"))
    assert (VALVE, LIVING, 1) in cross(found.edges_at("2026-11-10"))


def test_units_offsets_and_column_order_change_nothing(found):
    other = cg.discover((house() * [1e5, -1, 1e-3, 1.8] + [3, 0, 273, 32])[COLUMNS[::-1]])
    assert cross(other.edges) == cross(found.edges)
    pd.testing.assert_frame_equal(
        other.coefficient(OUTDOOR, LIVING, 1) * 1e8, found.coefficient(OUTDOOR, LIVING, 1), atol=1e-4
    )
    pd.testing.assert_frame_equal(cg.discover(house()).edges, found.edges, check_exact=True)


@pytest.mark.parametrize(
    "options", [{}, {"smoothness": "shared"}, {"smoothness": "separate"}, {"estimator": "two-step"}]
)
def test_curves_are_close_and_their_bands_cover(options):
    errors, covered, t = [], [], np.arange(1200) / 100
    for seed in range(3):
        x, e = noises(seed, 2, 1200, "normal")
        x, truth = remembering(x, 0.4), {0: 0.5 * np.cos(t), 1: 0.2 + 0.3 * np.sin(t)}
        data = pd.DataFrame({"x": x, "y": truth[0] * x + truth[1] * delayed(x) + e})
        fit = cg.discover(data, lags=1, order=["x", "y"], **options)
        for lag, path in truth.items():
            curve = fit.coefficient("x", "y", lag)
            errors.append(((curve["mean"] - path) ** 2).mean())
            covered.append(((curve.lower < path) & (path < curve.upper)).mean())
    assert np.mean(errors) < 0.009
    assert np.mean(covered) > 0.88


def test_the_confounder_is_the_level_at_causes_of_zero():
    x, e = noises(0, 2, 2000)
    t = np.arange(2000) / 200
    data = pd.DataFrame({"x": x + 3, "y": np.sin(t) * delayed(x + 3) + 2 * np.cos(2 * t) + 0.3 * e})
    fit = cg.discover(data)
    assert np.abs(fit.confounder("y")["mean"] - 2 * np.cos(2 * t)).mean() < 0.15
    assert np.abs(fit.confounder("y", centred=True)["mean"] - 2 * np.cos(2 * t) - 3 * np.sin(t)).mean() < 0.15


def unrelated(kind, seed):
    x, t = noises(seed, 4, 800, "normal").T, np.arange(800)[:, None]
    return {
        "burst": x * (1 + 4 * (abs(t - 300) < 60)),
        "spikes": x + 40 * np.isin(t, [100, 433, 610]),
        "cycle": x + 2 * (t % 21 < 8),
        "trend": x + 3 * np.cos(t / 70),
        "walks": x.cumsum(0),
        "level shift": x + 3 * (t > 500),
        "steep trend": x + t,
        "switch": x + 3 * (np.searchsorted([70, 200, 245, 410, 560, 701], t) % 2),
        "showers": np.exp(x) * (np.random.default_rng(seed + 50).random(x.shape) < 0.15),
        "rounded": np.round(0.3 * x.cumsum(0)),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "burst",
        "spikes",
        "cycle",
        "trend",
        "walks",
        "level shift",
        "steep trend",
        "switch",
        "showers",
        "rounded",
    ],
)
def test_unrelated_series_get_no_edges(kind):
    assert sum(bool(cross(cg.discover(unrelated(kind, seed)).edges)) for seed in range(3)) == 0


def test_the_papers_model_is_fooled_where_the_default_is_not():
    x, e = noises(0, 2, law="normal")
    spikes = 30 * np.isin(np.arange(1000), [90, 400, 777])
    data = pd.DataFrame({"x": x, "y": 0.5 * delayed(x) + 0.5 * e + spikes})
    robust, plain = (
        cg.discover(data, noise=noise).coefficient("x", "y", 1) for noise in ("robust", "gaussian")
    )
    assert (plain.upper - plain.lower).mean() > 2 * (robust.upper - robust.lower).mean()
    assert cross(cg.discover(unrelated("cycle", 0), cycles=False, lags=1).edges)


@pytest.mark.parametrize("lag", [2, 5, 17])
def test_a_delay_is_found_with_its_sign(lag):
    rain, e = noises(lag, 2)
    fit = cg.discover(pd.DataFrame({"river": remembering(-0.8 * delayed(rain, lag) + e, 0.5), "rain": rain}))
    assert cross(fit.edges) == {("rain", "river", lag)}
    assert fit.lags == lag
    assert f"Lag order {lag}" in str(fit)
    assert fit.to_networkx()["rain"]["river"][lag]["mean"] == pytest.approx(-0.8, abs=0.08)
    labelled = fit.to_xarray()
    assert labelled.coefficient[labelled.cause == "rain"].sel(band="upper").max() < -0.6


def test_a_jump_is_placed_and_beats_every_sliding_window():
    x, e = noises(1, 2, 1500, "normal")
    truth = np.where(np.arange(1500) % 500 < 230, 0.6, -0.3)
    data = pd.DataFrame({"x": x, "y": truth * x + 0.5 * e})
    curve = cg.discover(data, lags=0, order=["x", "y"]).coefficient("x", "y", 0)["mean"]
    sums = [
        data.mul(x, axis=0).rolling(width, center=True, min_periods=1).sum() for width in range(10, 200, 10)
    ]
    assert ((curve - truth) ** 2).mean() < 0.5 * min(((s.y / s.x - truth) ** 2).mean() for s in sums)


def test_a_jump_on_a_drift_is_one_jump():
    x, e = noises(2, 2, 3000)
    truth = np.sin(np.arange(3000) / 300) + 0.8 * (np.arange(3000) >= 1700)
    fit = cg.discover(pd.DataFrame({"x": x, "y": truth * x + 0.5 * e}), lags=0, order=["x", "y"])
    assert fit.model.equations["y"].mechanism.jumps(("x", 0)) == pytest.approx([1700], abs=8)


def test_quick_swings_are_followed():
    x, e = noises(3, 2, 8000)
    truth = 0.7 * np.sin(np.arange(8000) / 18)
    fit = cg.discover(pd.DataFrame({"x": x, "y": truth * x + 0.5 * e}), lags=0, order=["x", "y"])
    assert np.sqrt(((fit.coefficient("x", "y", 0)["mean"] - truth) ** 2).mean()) < 0.11


def test_a_valves_band_is_wide_where_it_was_shut():
    valve, e = noises(4, 2, 300, "normal")
    valve[:250] = 0
    fit = cg.discover(pd.DataFrame({"valve": valve, "one": 1.0, "flow": delayed(valve) + 0.2 * e}))
    band = fit.coefficient("valve", "flow", 1)
    width = band.upper - band.lower
    assert width[:200].mean() > 2 * width[255:].mean()
    assert "'one' is left out" in str(fit)


def test_a_blank_costs_only_the_equations_that_need_it():
    x, z, e = noises(5, 3)
    data = pd.DataFrame({"x": x, "z": z, "y": 0.7 * delayed(x) + e})
    data.loc[np.random.default_rng(0).random(1000) < 0.6, "z"] = np.nan
    for forbid in ([("z", "y")], []):
        fit = cg.discover(data, forbid=forbid)
        assert cross(fit.edges) == {("x", "y", 1)}
        assert fit.checks.rows.to_dict() == {"x": 1000, "z": data.z.count(), "y": 999}


def test_a_series_that_is_measured_every_third_row_takes_part():
    x, e = noises(12, 2, 600)
    fit = cg.discover(pd.DataFrame({"x": x, "z": np.where(np.arange(600) % 3, np.nan, delayed(x) + e)}))
    assert cross(fit.edges) == {("x", "z", 1)}
    assert np.isfinite(fit.forecast(3)).all(axis=None)


def test_absent_rows_and_blank_rows_give_the_same_fit():
    x, e = noises(6, 2, 250)
    data = pd.DataFrame({"x": x, "y": 0.8 * delayed(x) + e}, index=np.arange(1, 251))
    absent = data.drop(range(101, 151))
    first, second = cg.discover(absent), cg.discover(absent.reindex(data.index))
    assert first.checks.rows["y"] == second.checks.rows["y"] == 198
    pd.testing.assert_frame_equal(
        first.coefficient("x", "y", 1), second.coefficient("x", "y", 1).loc[absent.index], atol=1e-6
    )


def test_an_on_off_driver_has_its_effect_in_the_outcomes_units():
    on = np.sin(remembering(noises(7, 1)[0], 0.9)) > 0
    data = pd.DataFrame({"pump": np.where(on, "on", "off"), "level": 40 + 6 * delayed(on) + noises(8, 1)[0]})
    fit = cg.discover(data)
    assert cross(fit.edges) == {("pump", "level", 1)}
    assert fit.coefficient("pump", "level", 1)["mean"].mean() == pytest.approx(6, abs=0.25)


def test_of_two_look_alike_causes_neither_is_called_certain():
    x, jitter, e = noises(9, 3, law="normal")
    data = pd.DataFrame({"a": x, "b": x + 0.02 * jitter, "y": 0.5 * delayed(x) + e})
    terms = cg.discover(data).terms.query("effect == 'y' and lag == 1 and cause != 'y'")
    assert terms.absent.between(0.1, 0.9).all()


def test_an_absent_term_has_a_band_round_zero(found):
    band = found.coefficient(BEDROOM, OUTDOOR, 1).iloc[0]
    assert band.lower < 0 < band.upper and abs(band["mean"]) < 0.1 * band.upper


def test_leftover_nonlinearity_is_reported():
    a, e = noises(10, 2, law="normal")
    assert 'model="nonlinear"' in str(cg.discover(pd.DataFrame({"a": a, "b": delayed(a) ** 2 + 0.5 * e})))


def test_cross_validation_prefers_the_true_structure():
    x, e = noises(11, 2, 600)
    fit = cg.discover(pd.DataFrame({"x": x, "y": np.cos(np.arange(600) / 60) * delayed(x) + e}))
    table = fit.cross_validate({"none": [], "back": [("y", "x", 1)], "forth": [("x", "y", 1)]})
    assert table.index[0] == "forth"
    assert table.y["forth"] == pytest.approx(e.var(), rel=0.08)
    assert table.error["none"] - table.error["forth"] > 2 * table.standard_error["none"]


def test_an_update_agrees_with_a_full_fit_and_sees_a_new_edge(found):
    early = cg.discover(house()[:500])
    later = early.update(house()[500:])
    assert (VALVE, LIVING, 1) not in cross(early.edges)
    assert cross(later.edges) == cross(found.edges)
    # Within a day of the boiler's lighting, a jump and a short ramp fit alike.
    away = abs(np.arange(len(house())) - 576) > 24
    pd.testing.assert_frame_equal(
        later.coefficient(VALVE, LIVING, 1)[away], found.coefficient(VALVE, LIVING, 1)[away], atol=2e-3
    )


def test_progress_is_reported():
    stages = []
    cg.discover(house(days=8), progress=lambda stage, done, total: stages.append((stage, done, total)))
    assert ("Fitting the equations", 4, 4) in stages


def test_a_regular_swing_keeps_its_frequency_under_the_oscillating_kernel():
    x, e = noises(0, 2, 1500, "normal")
    truth = 0.25 * np.sin(np.arange(1500) / 25)
    fit = cg.discover(
        pd.DataFrame({"x": x, "y": truth * x + e}), lags=0, require=[("x", "y", 0)], smoothness="shared"
    )
    assert ((fit.coefficient("x", "y", 0)["mean"] - truth) ** 2).mean() < 0.25 * truth.var()

"""The nonlinear model's algebra, against dense Gaussian processes and finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import causalgp as cg
from causalgp.gp.assessment import Column
from causalgp.gp.basis import Layout
from causalgp.gp.bending import Bending
from causalgp.gp.components import SIZES, Component, size_prior, weigh
from causalgp.gp.joint import Grams, Inputs, Joint
from causalgp.gp.locality import typical
from causalgp.gp.modes import Modes
from causalgp.gp.posterior import Shape
from causalgp.gp.screening import Screen
from causalgp.gp.sums import Sums
from causalgp.gp.varying import Target
from causalgp.scm.terms import Term

ROWS = 150
BEND, PAIR = Component(("a",)), Component(("a", "b"), drifts=True)


@pytest.fixture(scope="module")
def joint():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, ROWS))
    columns = {"level": Column(np.ones(ROWS)), "a": Column(a), "b": Column(b)}
    inputs = Inputs(columns, {"a": Modes.of(a), "b": Modes.of(b)}, np.arange(ROWS))
    y = np.cos(2 * a) + np.linspace(-1, 1, ROWS) * a * b + 0.5 * noise
    shapes = {
        "level": Shape(Layout(), np.array([2.0])),
        "a": Shape(Layout(4), np.array([0.36, 0.1, 0.05, 0.02, 0.01]), 2, -3.0),
        "b": Shape(Layout(), np.array([0.4]), log_prior=-1.0),
        BEND: Shape(Layout(), 0.5 * BEND.kind.profiles[2], log_prior=-2.0),
        PAIR: Shape(Layout(), 0.3 * PAIR.kind.profiles[1], log_prior=-4.0),
    }
    return Joint(Grams(inputs, Sums(inputs.regressors, rng.uniform(2, 5, ROWS), y)), shapes)


def dense(joint, shapes):
    """Log evidence and fitted values from the rows-by-rows kernel matrix."""
    inputs, sums, kernel = joint.grams.inputs, joint.grams.sums, 0
    for key, shape in shapes.items():
        if isinstance(key, Component):
            features = inputs.features(key)
        else:
            features = inputs.columns[key].values[:, None] * sums.bins.interval.features(
                shape.layout, inputs.steps
            )
        kernel = kernel + features * shape.variances @ features.T
    covariance = kernel + np.diag(1 / sums.weights)
    solved = np.linalg.solve(covariance, sums.target)
    volume = np.linalg.slogdet(covariance * sums.weights)[1] / 2
    fit = -ROWS / 2 * np.log(sums.target @ solved / ROWS + 0.01)
    return fit - volume + sum(shape.log_prior for shape in shapes.values()), kernel @ solved


def test_evidence_and_mean_match_the_kernel_form(joint):
    evidence, fitted = dense(joint, joint.shapes)
    assert joint.log_evidence == pytest.approx(evidence, abs=1e-6)
    np.testing.assert_allclose(joint.fitted, fitted, atol=1e-7)


def test_losses_match_refitting(joint):
    full, constant = dense(joint, joint.shapes)[0], joint.grams.inputs.columns["a"].constant()
    rest = {key: shape for key, shape in joint.shapes.items() if key not in ("b", PAIR)}
    assert joint.loss(["b", PAIR]) == pytest.approx(full - dense(joint, rest)[0], abs=1e-6)
    assert joint.without("b", PAIR).log_evidence == pytest.approx(dense(joint, rest)[0], abs=1e-6)
    stiff = dense(joint, joint.shapes | {"a": constant})[0]
    assert joint.loss(["a"], constant) == pytest.approx(full - stiff, abs=1e-6)
    assert joint.including({"a": constant}).log_evidence == pytest.approx(stiff, abs=1e-6)


def test_a_components_evidence_is_the_average_over_its_grid(joint):
    rest = joint.without(BEND)
    cells = [
        dense(joint, rest.shapes | {BEND: Shape(Layout(), size**2 * profile)})[0] + prior
        for profile in BEND.kind.profiles
        for size, prior in zip(SIZES, size_prior(1.0))
    ]
    expected = logsumexp(cells) - np.log(len(BEND.kind.profiles)) - dense(joint, rest.shapes)[0]
    found = weigh(BEND.kind, *rest.conditional(BEND), rest.unexplained, 1.0)
    assert found.evidence == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal", "standard_cauchy"])
def test_modes_are_centred_and_bounded(draw):
    values = getattr(np.random.default_rng(1), draw)(size=2000)
    values = (values - np.median(values)) / values.clip(*np.quantile(values, [0.01, 0.99])).std()
    modes = Modes.of(values)
    np.testing.assert_allclose(modes.at(values).mean(0), 0, atol=1e-6)
    assert np.linalg.eigvalsh(np.cov(modes.at(values).T)).max() < 1.2
    np.testing.assert_allclose(modes.at(np.array([1e9])), modes.at(values.max(keepdims=True)), atol=1e-3)


def test_an_input_with_few_values_has_few_modes():
    for levels in (2, 3, 5):
        table = Modes.of(np.arange(100.0) % levels).table
        assert np.abs(table).any(0).sum() == levels - 1


def test_typical_values_follow_a_drift_and_ignore_noise():
    steps, noise = np.arange(2000), np.random.default_rng(0).normal(size=2000)
    assert typical(steps, noise, 100) == typical(steps, noise, 1900) == pytest.approx(0, abs=0.1)
    assert typical(steps, noise + steps / 200, 1500) == pytest.approx(7.5, abs=0.4)


def test_the_response_matches_a_textbook_gp():
    rng = np.random.default_rng(2)
    x = rng.normal(size=400)
    y = np.sin(2 * x) + 0.3 * x**2 + 0.3 * rng.normal(size=400)
    found = cg.discover(pd.DataFrame({"x": x, "y": y}), model="nonlinear", lags=0, order=["x", "y"])
    curve = found.response("x", "y", 0, at=200).loc[-2:2]

    def kernel(first, second, theta):
        return np.exp(theta[0] - (first[:, None] - second) ** 2 / (2 * np.exp(2 * theta[1])))

    def covariance(theta):
        return kernel(x, x, theta) + np.exp(theta[2]) * np.eye(len(x))

    def loss(theta):
        return y @ np.linalg.solve(covariance(theta), y) + np.linalg.slogdet(covariance(theta))[1]

    theta = minimize(loss, [0, 0, -2], method="L-BFGS-B", options={"maxiter": 12}).x
    cross = kernel(curve.index.to_numpy(), x, theta)
    gain = np.linalg.solve(covariance(theta), cross.T).T
    sd = np.sqrt(np.exp(theta[0]) - (gain * cross).sum(1))
    # The textbook's curve is one for all times, so it is compared with the average over time.
    curves = [found.response("x", "y", 0, at=at)["mean"] for at in range(10, 400, 20)]
    mean = np.mean([np.interp(curve.index, each.index, each) for each in curves], axis=0)
    assert np.sqrt((((mean - gain @ y) / sd) ** 2).mean()) < 0.7
    # Wider than the textbook's, which is told that nothing changes over time.
    assert ((curve.upper - curve.lower) / 3.92 / sd).between(0.9, 1.7).all()


@pytest.fixture(scope="module")
def mechanism():
    a, b, noise = np.random.default_rng(3).normal(size=(3, 600))
    y = np.linspace(0, 2, 600) * np.tanh(2 * a) + a * (1 + b) + 0.2 * noise
    found = cg.discover(
        pd.DataFrame({"a": a, "b": b, "y": y}), model="nonlinear", lags=0, order=["a", "b", "y"]
    )
    return found.model.equations["y"].mechanism, found.model.standard_causes(
        "y", found.model.steps, np.column_stack([a, b])
    )


def test_the_slope_is_the_mean_finite_difference(mechanism):
    mechanism, causes = mechanism
    for step in (50, 550):
        above, below = (
            mechanism.evaluate(np.full(600, step), causes + shift) for shift in ([0.1, 0], [-0.1, 0])
        )
        slope = mechanism.slope(Term("a", 0), np.array([step]))
        assert slope.mean[0] == pytest.approx((above.mean - below.mean).mean() / 0.2, abs=0.01)
        assert slope.sd[0] == pytest.approx(
            np.linalg.norm((above.cov_factor - below.cov_factor).mean(0)) / 0.2, rel=0.1
        )


@pytest.mark.parametrize("point", [(0.5, -1.0), (30.0, 0.2)])
def test_draws_have_the_posterior_mean_and_spread(mechanism, point):
    mechanism, _ = mechanism
    draws = mechanism.sampler(np.random.default_rng(0), 4000)(300, np.tile(point, (4000, 1)))
    value = mechanism.evaluate(np.array([300]), np.array([point]))
    assert draws.mean() == pytest.approx(value.mean[0], abs=0.1 * value.sd[0])
    assert draws.std() == pytest.approx(value.sd[0], rel=0.05)


def test_beyond_the_data_it_levels_off_and_admits_doubt(mechanism):
    value = mechanism[0].evaluate(np.full(3, 300), np.array([[1.0, 0], [20, 0], [1e6, 0]]))
    assert value.mean[1] == pytest.approx(value.mean[2])
    assert value.sd[1] > 10 * value.sd[0]


@pytest.mark.parametrize("size", [0, 1])
def test_a_bend_must_show_beyond_a_few_shared_spikes(size):
    a, noise = np.random.default_rng(5).normal(size=(2, ROWS))
    spikes, steps = 15 * (np.arange(ROWS) % 50 == 0), np.arange(ROWS)
    columns, y = (
        {"level": Column(np.ones(ROWS)), "a": Column(a + spikes, log_odds=-1)},
        size * a**2 + noise + spikes,
    )
    inputs = Inputs(columns, {"a": Modes.of(a + spikes)}, steps)
    joint = Joint(
        Grams(inputs, Sums(inputs.regressors, np.ones(ROWS), y)), {"level": columns["level"].constant()}
    )
    search = Bending(joint, Screen(inputs, 1.0), Target(y, np.ones(ROWS, dtype=bool), steps))
    search.run(entering=True, thorough=False)
    assert (BEND in search.joint.shapes) == bool(size)

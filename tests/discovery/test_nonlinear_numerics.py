"""The nonlinear model's algebra, against dense Gaussian processes and finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import causalgp as cg
from causalgp.gp.basis import Bins, Layout
from causalgp.gp.blocks.component import Component, assess_component
from causalgp.gp.blocks.curve import Column
from causalgp.gp.blocks.locality import typical
from causalgp.gp.blocks.modes import Modes
from causalgp.gp.likelihoods.target import Target
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import COMPONENT_SIZES, component_size_prior
from causalgp.gp.regression import regress, regressors_of
from causalgp.gp.sums import Sums
from causalgp.scm.terms import Term

ROWS = 150
BEND, PAIR = Component((1,)), Component((1, 2), drifts=True)


@pytest.fixture(scope="module")
def posterior():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, ROWS))
    columns = [Column(np.ones(ROWS)), Column(a, modes=Modes.of(a)), Column(b, modes=Modes.of(b))]
    y = np.cos(2 * a) + np.linspace(-1, 1, ROWS) * a * b + 0.5 * noise
    blocks = {
        BEND: BlockPrior(Layout(), 0.5 * BEND.kind.profiles[2], log_prior=-2.0),
        0: BlockPrior(Layout(), np.array([2.0])),
        1: BlockPrior(Layout(4), np.array([0.36, 0.1, 0.05, 0.02, 0.01]), 2, -3.0),
        2: BlockPrior(Layout(), np.array([0.4]), log_prior=-1.0),
        PAIR: BlockPrior(Layout(), 0.3 * PAIR.kind.profiles[1], log_prior=-4.0),
    }
    regressors = regressors_of(columns, np.arange(ROWS), Bins(ROWS, 1))
    return Posterior(Sums(regressors, rng.uniform(2, 5, ROWS), y), blocks)


def dense(sums, blocks):
    """Log evidence and fitted values from the rows-by-rows kernel matrix."""
    regressors, kernel = sums.regressors, 0
    for key, prior in blocks.items():
        if isinstance(key, Component):
            features = key.features(regressors)
        else:
            features = regressors.columns[key][:, None] * sums.bins.interval.features(
                prior.layout, regressors.steps
            )
        kernel = kernel + features * prior.variances @ features.T
    covariance = kernel + np.diag(1 / sums.weights)
    solved = np.linalg.solve(covariance, sums.target)
    fit = (
        sums.target @ (sums.weights * sums.target - solved) - np.linalg.slogdet(covariance * sums.weights)[1]
    )
    return fit / 2 + sum(prior.log_prior for prior in blocks.values()), kernel @ solved


def test_evidence_and_mean_match_the_kernel_form(posterior):
    for each in (posterior, posterior.without(2, PAIR), posterior.including({1: Column(None).constant()})):
        evidence, fitted = dense(each.sums, each.blocks)
        assert each.log_evidence == pytest.approx(evidence, abs=1e-6)
        np.testing.assert_allclose(each.fitted, fitted, atol=1e-7)


def test_a_components_evidence_is_the_average_over_its_grid(posterior):
    rest = posterior.without(BEND)
    cells = [
        dense(rest.sums, rest.blocks | {BEND: BlockPrior(Layout(), size**2 * profile)})[0] + prior
        for profile in BEND.kind.profiles
        for size, prior in zip(COMPONENT_SIZES, component_size_prior(1.0))
    ]
    expected = logsumexp(cells) - np.log(len(BEND.kind.profiles)) - dense(rest.sums, rest.blocks)[0]
    assert assess_component(rest, BEND, 1.0).gain == pytest.approx(expected + BEND.log_odds, abs=1e-5)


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
    assert np.sqrt((((curve["mean"] - gain @ y) / sd) ** 2).mean()) < 0.7
    assert not found.edges.varying.any()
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
    columns = {
        "level": Column(np.ones(ROWS)),
        "a": Column(a + spikes, log_odds=-1, modes=Modes.of(a + spikes)),
    }
    target = Target(2 * size * a**2 + noise + spikes, np.ones(ROWS, dtype=bool), steps, robust=False)
    assert (Component(("a",)) in regress(target, columns, thorough=True).blocks) == bool(size)

"""Model averaging, the sandwich correction and discrete likelihoods, against enumeration and plain fits."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import kstest, nbinom

from causalgp.gp.averaging import model_average
from causalgp.gp.basis import Bins
from causalgp.gp.blocks.curve import Column
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.target import Target
from causalgp.gp.posterior import Posterior
from causalgp.gp.priors import SPIKE_SD
from causalgp.gp.regression import regress, regressors_of
from causalgp.gp.selection.sandwich import sandwich_correction
from causalgp.gp.sums import Sums


def posterior_of(columns, y, kept):
    priors = [Column(values) for values in columns]
    regressors = regressors_of(priors, np.arange(len(y)), Bins(len(y), 1))
    return Posterior(Sums(regressors, np.ones(len(y)), y), {j: priors[j].constant() for j in kept})


def ridge(x, y, variances):
    covariance = np.linalg.inv(x @ x.T + np.diag(1 / np.array(variances)))
    return covariance @ x @ y, covariance


@pytest.fixture
def correlated():
    a, b, e = np.random.default_rng(0).normal(size=(3, 80))
    return np.array([a, b + 0.7 * a]), 0.5 * a + 0.25 * b + e


def test_a_doubtful_term_has_the_mean_of_the_mixture_and_no_less_variance(correlated):
    x, y = correlated
    full = posterior_of(x, y, [0, 1])
    mean, factor = model_average(full, [(full.without(1), 0.7)], {})
    (on, on_cov), (off, _) = ridge(x, y, [0.36, 0.36]), ridge(x, y, [0.36, 1e-14])
    np.testing.assert_allclose(mean, 0.7 * on + 0.3 * off, atol=1e-8)
    np.testing.assert_allclose(factor @ factor.T, on_cov + 0.21 * np.outer(on - off, on - off), atol=1e-8)


def test_an_absent_term_has_the_moments_of_its_spike_and_slab(correlated):
    x, y = correlated
    rest = posterior_of(x, y, [0])
    mean, factor = model_average(rest, [], {1: (0.36, 0.2)}, shrink=True)
    spike = SPIKE_SD**2 / rest.constants[0][1]
    cases = [(0.2, *ridge(x, y, [0.36, 0.36])), (0.8, *ridge(x, y, [0.36, spike]))]
    np.testing.assert_allclose(mean, sum(share * m for share, m, _ in cases), atol=1e-8)
    expected = sum(share * (cov + np.outer(m - mean, m - mean)) for share, m, cov in cases)
    np.testing.assert_allclose(factor @ factor.T, expected, atol=1e-8)


@pytest.mark.parametrize(("memory", "low", "high"), [(0, 0.9, 1), (0.8, 0.15, 0.45)])
def test_the_sandwich_discounts_correlated_errors_only(memory, low, high):
    shares = []
    for seed in range(10):
        x, e = lfilter(
            [np.sqrt(1 - memory**2)], [1, -memory], np.random.default_rng(seed).normal(size=(2, 4000))
        )
        full = posterior_of([x, np.ones(4000)], 0.15 * x + e, [0, 1])
        shares.append(sandwich_correction(full.without(0), full))
    assert low < np.mean(shares) <= high  # in theory (1 - memory²) / (1 + memory²)


@pytest.mark.parametrize("likelihood", ["bernoulli", "poisson"])
def test_a_discrete_regression_finds_the_mode_of_the_posterior(likelihood):
    rng = np.random.default_rng(1)
    x = rng.normal(size=600)
    y = rng.random(600) < expit(x - 1) if likelihood == "bernoulli" else rng.poisson(np.exp(x - 1))
    columns = {j: Column(values, variance=4.0, varying_odds=-np.inf) for j, values in enumerate([x, x**0])}
    fit = regress(Target(1.0 * y, np.ones(600, dtype=bool), np.arange(600), False, likelihood), columns)

    def loss(w):
        eta = w[0] * x + w[1]
        return (
            (np.logaddexp(0, eta) if likelihood == "bernoulli" else np.exp(eta)).sum() - y @ eta + w @ w / 8
        )

    assert [fit.averages[0], fit.averages[1]] == pytest.approx(minimize(loss, [0, 0]).x, abs=2e-3)


def test_overdispersed_counts_have_their_density_and_normal_residuals():
    rng = np.random.default_rng(2)
    mean = np.exp(rng.normal(size=3000))
    counts = rng.negative_binomial(2, 2 / (2 + mean))
    noise = Discrete.fit("poisson", counts, np.log(mean), 1.0)
    assert noise.dispersion == 0.5
    np.testing.assert_allclose(noise.log_density(counts - mean)[0], nbinom.logpmf(counts, 2, 2 / (2 + mean)))
    assert kstest(noise.quantile_residuals(counts - mean), "norm").pvalue > 0.01


@pytest.mark.parametrize("seed", range(4))
def test_a_search_that_keeps_a_curve_s_tuning_reaches_the_evidence_of_a_fresh_one(seed):
    steps, (x, z, noise) = np.arange(800), np.random.default_rng(seed).normal(size=(3, 800))
    target = Target(np.cos(steps / 90) * x + 0.4 * z + noise, np.ones(800, dtype=bool), steps)
    columns = {"x": Column(x, log_odds=-2), "z": Column(z, log_odds=-2)}
    start = regress(target, {"x": Column(x, log_odds=-5)})
    fresh, warm = regress(target, columns), regress(target, columns, ["z"], start)

    def evidence(fit):
        return fit.scatter.noise.log_density(fit.scatter.residual)[0].sum() - fit.complexity

    assert warm.blocks.keys() == {"x", "z"}
    assert warm.blocks["x"].variances is start.blocks["x"].variances
    assert evidence(warm) == pytest.approx(evidence(fresh), abs=0.5)

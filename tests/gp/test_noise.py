"""The noise model, the search for cycles and the independence test."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import curve_fit
from scipy.spatial.distance import cdist

from causalgp.gp.blocks.cycle import find_cycles
from causalgp.gp.likelihoods.discrete import Discrete
from causalgp.gp.likelihoods.student import MEMORY, TAILS, fit_noise
from causalgp.stats.hsic import hsic, kernel_features, normal_scores


def test_plain_gaussian_noise_is_left_plain():
    residual = 3 * np.random.default_rng(0).normal(size=3000)
    noise = fit_noise(residual)
    weights, working = noise.working(residual)
    assert noise.memory == np.inf
    np.testing.assert_allclose(weights, 1 / residual.var(), rtol=0.01)
    np.testing.assert_allclose(working, residual, rtol=0.01)


def test_tails_and_a_drifting_level_are_recovered():
    level = np.exp(np.sin(np.arange(6000) / 500))
    noise = fit_noise(level * np.random.default_rng(1).standard_t(4.5, 6000))
    assert TAILS[noise.tail] == 4.5
    assert np.abs(np.log(noise.scale / level)).mean() < 0.12


def test_the_level_is_the_weighted_mean_of_the_neighbours_that_predicts_best():
    rng, memories = np.random.default_rng(7), set()

    def local_mean(values, memory):
        weights = np.exp(-abs(np.subtract.outer(*[np.arange(len(values))] * 2)) / memory) - np.eye(
            len(values)
        )
        return (weights @ values + values.mean()) / (weights.sum(1) + 1)

    def gain(values, rows):
        means = values[: len(values) // rows * rows].reshape(-1, rows).mean(1)
        local, plain = (
            stats.expon.logpdf(means, scale=s).sum() for s in (local_mean(means, MEMORY), means.mean())
        )
        return rows * (local - plain)

    for period in (10, 30, 100):
        sizes = (1.5 + np.sin(np.arange(500) / period)) * rng.uniform(0, 1, 500)
        noise = fit_noise(sizes)
        assert noise.memory == MEMORY * max((1, 3, 9), key=lambda rows: gain(sizes, rows))
        ratio = noise.scale / local_mean(sizes, noise.memory)
        np.testing.assert_allclose(ratio, ratio[0])
        memories.add(noise.memory)
    assert len(memories) > 1


def test_working_weights_match_the_variance_of_the_score():
    residual = np.random.default_rng(2).standard_t(3, 20_000)
    weights, working = fit_noise(residual).working(residual)
    assert np.mean((weights * working) ** 2) == pytest.approx(weights.mean(), rel=0.08)


@pytest.mark.parametrize(
    "law", [stats.norm(), stats.laplace(), stats.uniform(-1, 2), stats.gamma(4, -4), stats.t(3)]
)
def test_the_log_density_comes_close_to_the_true_one(law):
    residual = law.rvs(5000, random_state=3)
    density, _ = fit_noise(residual).log_density(residual)
    reach = 0.06 if law.dist.name == "uniform" else 0.015  # no smooth density has its corners
    assert density.mean() == pytest.approx(law.logpdf(residual).mean(), abs=reach)


def test_periods_are_found_across_gaps_and_not_invented():
    rng = np.random.default_rng(4)
    steps = np.flatnonzero(rng.random(3000) < 0.9)
    values = (
        np.sin(2 * np.pi * steps / 24) + 0.4 * np.cos(2 * np.pi * steps / 7.3) + rng.normal(size=len(steps))
    )
    assert [1 / f for f, _ in find_cycles(steps, values)] == pytest.approx([24, 7.3], rel=1e-3)
    assert sum(bool(find_cycles(steps, rng.normal(size=len(steps)))) for _ in range(40)) <= 4


@pytest.mark.parametrize("period", [3.3, 11.17, 52.18])
def test_a_clear_line_gets_its_least_squares_frequency(period):
    steps = np.arange(1000)
    values = np.sin(2 * np.pi * steps / period + 1) + 0.3 * np.random.default_rng(9).normal(size=1000)

    def wave(t, frequency, size, phase):
        return size * np.sin(2 * np.pi * frequency * t + phase)

    best = curve_fit(wave, steps, values, [1 / period, 1, 1])[0][0]
    assert find_cycles(steps, values)[0][0] == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(("dimensions", "tolerance"), [(1, 0.01), (2, 0.05)])
def test_hsic_equals_the_exact_statistic(dimensions, tolerance):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(400, dimensions))
    y = normal_scores(x[:, 0] ** 2 + rng.normal(size=400))[:, None]
    centring = np.eye(400) - 1 / 400
    first, second = (centring @ np.exp(-cdist(v, v, "sqeuclidean") / (2 * v.shape[1])) for v in (x, y))
    statistic, p = hsic(kernel_features(x), kernel_features(y))
    assert statistic == pytest.approx(np.trace(first @ second) / 400**2, rel=tolerance)
    assert p < 1e-6


def test_normal_scores_are_the_quantiles_of_mean_ranks():
    values = np.random.default_rng(8).normal(size=200).round(1)
    np.testing.assert_allclose(normal_scores(values), stats.norm.ppf((stats.rankdata(values) - 0.5) / 200))


def test_hsic_holds_its_level():
    rng = np.random.default_rng(6)
    samples = rng.standard_t(2, (400, 2, 200))
    p = np.array([hsic(*(kernel_features(normal_scores(v)[:, None]) for v in pair))[1] for pair in samples])
    assert 0.025 <= (p < 0.05).mean() <= 0.08
    assert (p < 0.01).mean() <= 0.025


def test_a_surprising_yes_or_no_pulls_as_the_likelihood_does_but_by_a_bounded_step():
    predictor, values = np.array([-11.0, -1, 0.5, 9]), np.array([1.0, 0, 1, 0])
    noise = Discrete.fit("bernoulli", values, predictor, 0.5)
    weights, working = noise.working((values - noise.mean) / 0.5)

    def log_likelihood(eta):
        return values * eta - np.logaddexp(0, eta)

    slopes = (log_likelihood(predictor + 1e-5) - log_likelihood(predictor - 1e-5)) / 2e-5
    np.testing.assert_allclose(weights * working, slopes, rtol=1e-6)
    assert np.abs(working).max() < 10


def test_calm_rows_do_not_outweigh_the_rest():
    loud = np.arange(3000) % 600 < 300
    residual = np.where(loud, 1, 0.001) * np.random.default_rng(3).normal(size=3000)
    noise = fit_noise(residual)
    weights = noise.working(residual)[0]
    assert np.median(noise.scale[loud]) > 20 * np.median(noise.scale[~loud])
    assert 3 < np.median(weights[~loud]) / np.median(weights[loud]) < 25

"""The spectral likelihood and its search, against dense formulas, differences and enumeration."""

from itertools import product

import numpy as np
import pytest

from causalgp.discovery.hidden.correction import white_noises
from causalgp.discovery.hidden.spectrum import Spectrum
from causalgp.discovery.hidden.starts import sparsest_order
from causalgp.discovery.hidden.stepwise import Prices, stepwise, swept
from causalgp.discovery.hidden.whittle import Likelihood, System


@pytest.fixture
def system():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.15, (3, 3, 4))
    weights[0, :, :3] = np.tril(rng.uniform(0.3, 0.6, (3, 3)), -1)
    weights[1, :, :3] += 0.4 * np.eye(3)
    weights[:, :, 3] = [[0.8, 0.1, 0.6], [0.2, -0.9, 0.3], [0, 0, 0]]
    return System.of(weights, np.array([0.6, 1, 0.8]), np.array([0.5, 0.2, 0.3]), np.array([0.5]))


def readings(system, rows):
    rng = np.random.default_rng(1)
    state, mixing = np.zeros((rows, 4)), np.linalg.inv(np.eye(3) - system.edges[0])
    for t, shocks in enumerate(rng.normal(size=(rows, 4)) * np.sqrt([*system.noises, 1])):
        state[t, 3] = system.persistence[0] * state[t - 1, 3] + shocks[3]
        state[t, :3] = mixing @ (shocks[:3] + sum(system.weights[p] @ state[t - p] for p in range(3)))
    return state[:, :3] + rng.normal(size=(rows, 3)) * np.sqrt(system.sensors)


def density(system, frequencies):
    found = []
    for z in np.exp(-1j * frequencies):
        transfer = np.linalg.inv(np.eye(3) - sum(a * z**p for p, a in enumerate(system.edges)))
        loading = (system.loadings[0] + z * system.loadings[1]) / (1 - system.persistence * z)
        shocks = np.diag(system.noises) + loading @ loading.conj().T
        found.append(transfer @ shocks @ transfer.conj().T + np.diag(system.sensors))
    return np.array(found)


def spectrum_of(values):
    return Spectrum.of(np.zeros((3, *[values.shape[1]] * 2)), values, np.ones(values.shape), 0)


def test_likelihood_score_and_information_match_the_dense_formulas(system):
    spectrum = spectrum_of(readings(system, 300))
    places = np.arange(len(system.values))

    def dense(values):
        model = density(system.like(values), spectrum.frequencies)
        trace = np.einsum("bii->b", np.linalg.solve(model, spectrum.density)).real
        return -spectrum.counts @ (np.linalg.slogdet(model)[1] + trace), model

    system.weights[2, :, 3] = 0
    places = places[system.like(np.isin(places, system.like(places).weights[2, :, 3])).values == 0]
    moves = [
        (dense(system.values + d), dense(system.values - d))
        for d in 1e-6 * np.eye(len(system.values))[places]
    ]
    value, model = dense(system.values)
    changes = np.array([np.linalg.solve(model, up[1] - down[1]) / 2e-6 for up, down in moves])
    information = np.einsum("b,pbij,qbji->pq", spectrum.counts, changes, changes).real
    likelihood = Likelihood(spectrum, system)
    assert likelihood.value == pytest.approx(value)
    assert likelihood.score[places] == pytest.approx(
        [(up[0] - down[0]) / 2e-6 for up, down in moves], abs=1e-3
    )
    assert likelihood.information(places) == pytest.approx(information, abs=1e-3)
    assert likelihood.own_information(places) == pytest.approx(information.diagonal(), abs=1e-3)


def test_the_corrected_noise_is_white_and_unrelated_to_what_may_cause_it(system):
    values = readings(system, 20_000)
    left = values - sum(np.roll(values, p, 0) @ a.T for p, a in enumerate(system.edges))
    noises, _ = white_noises(system, left)

    def correlation(first, second, lag):
        return np.corrcoef(first.T, np.roll(second, lag, 0).T)[:3, 3:]

    assert abs(correlation(left, values, 1)).max() > 0.15
    assert noises.std(0) == pytest.approx(1, abs=0.03)
    assert abs(np.tril(correlation(noises, values, 0), -1)).max() < 0.025
    for lag in (1, 2, 3):
        assert abs(correlation(noises, values, lag)).max() < 0.025
        assert abs(correlation(noises, noises, lag).diagonal()).max() < 0.025


def test_growth_is_the_largest_root():
    weights = np.zeros((4, 2, 2))
    weights[0, 1, 0], weights[3, 0, 1] = 2.0, 0.864  # a loop of three steps
    assert System.of(weights, np.ones(2), np.zeros(2), np.zeros(0)).growth() == pytest.approx(1.2, 1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_growth_agrees_with_the_eigenvalues_of_the_companion_matrix(seed):
    weights = np.random.default_rng(seed).normal(0, 0.06 * seed, (8, 4, 4))
    weights[0] = np.tril(weights[0], -1)
    companion = np.eye(28, k=-4)
    companion[:4] = np.linalg.solve(np.eye(4) - weights[0], np.hstack(weights[1:]))
    growth = System.of(weights, np.ones(4), np.zeros(4), np.zeros(0)).growth()
    assert growth == pytest.approx(abs(np.linalg.eigvals(companion)).max(), abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_stepwise_selection_finds_the_best_subset(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, 8)) + 0.7 * rng.normal(size=(100, 1))
    information, score = x.T @ x, x.T @ (x[:, :3] @ [0.6, -0.5, 0.4] + rng.normal(size=100))
    prices = Prices(np.full(8, 1.5), np.array([0, 0, -1, 1, 1, 2, 2, -1]), 2.0)

    def value(chosen):
        return score[chosen] @ np.linalg.solve(information[chosen][:, chosen], score[chosen]) / 2 - prices.of(
            chosen
        )

    start = np.arange(8) > 4
    chosen, estimates = stepwise(swept(information, score, start), start, prices, np.zeros_like)[-1]
    assert value(chosen) == pytest.approx(
        max(value(np.array(c)) for c in product([False, True], repeat=8)), abs=0.05
    )
    assert information[chosen] @ estimates == pytest.approx(score[chosen])


def test_the_sparsest_order_puts_a_collider_after_its_causes():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 2000))
    spectrum = spectrum_of(np.transpose([a + b + c + noise, a, b, c]))
    assert sparsest_order(spectrum, np.full((3, 4, 4), 5.0))[-1] == 0


def test_a_filter_on_all_series_changes_the_likelihood_by_its_jacobian():
    spectrum, memory = spectrum_of(np.random.default_rng(2).normal(size=(500, 3))), np.array([0, 1.1, -0.4])
    same_time, noises, none = np.tril(np.full((3, 3), 0.4), -1), np.array([0.6, 1, 0.8]), np.zeros(3)
    inner = System.of(np.array([same_time, 0 * same_time, 0 * same_time]), noises, none, none[:0])
    outer = System.of(inner.edges + memory[:, None, None] * (np.eye(3) - same_time), noises, none, none[:0])
    unsmoothed, jacobian = spectrum.unsmoothed(memory)
    assert Likelihood(unsmoothed, inner).value + jacobian == pytest.approx(Likelihood(spectrum, outer).value)

import numpy as np
import pytest
from scipy.linalg import block_diag, toeplitz
from scipy.signal import lfilter

from causalgp.gp.additive import regression
from causalgp.gp.additive.interactions import slope_by_neighbours
from causalgp.gp.additive.knots import Cells, Input, Term, features_of, interpolation, weighted_gram
from causalgp.gp.additive.memory import Memory
from causalgp.gp.additive.scale import NoiseScale
from causalgp.gp.additive.variances import Part, _Objective
from causalgp.gp.additive.weights import Design, Weights, by_block


def test_the_gradient_and_hessian_of_the_evidence_match_finite_differences():
    rng = np.random.default_rng(0)
    features, y, logs = rng.normal(size=(40, 9)), rng.normal(size=40), rng.normal(size=4)
    parts = [
        Part(1, 1, kinship=1),
        Part(0.1, 2, kinship=1),
        Part(0.1, 1, kinship=2, family="b"),
        Part(0.5, 2),
    ]
    objective = _Objective(Design([features], y, 40), [2, 4, 3], parts)
    _, gradient, hessian, _ = objective(logs)
    for k, step in enumerate(1e-5 * np.eye(4)):
        above, below = objective(logs + step), objective(logs - step)
        assert (above[0] - below[0]) / 2e-5 == pytest.approx(gradient[k], abs=1e-5)
        assert (above[1] - below[1]) / 2e-5 == pytest.approx(hessian[k], abs=1e-5)


@pytest.mark.parametrize("noise", [1.0, 1e-4])
def test_leaving_out_faint_directions_keeps_the_dense_evidence_and_mean(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, 200))
    terms = regression.additive([Input.spanning(column, (-4, 4)) for column in x])
    blocks = [features_of([Cells(term, x)], 200) for term in terms]
    features = np.hstack(blocks)
    scale = np.full(features.shape[1], np.sqrt(0.01 / noise))
    y = features @ (scale * rng.normal(size=len(scale))) + rng.normal(size=200)
    found = Weights(Design(blocks, y, 200), scale)
    assert len(found.mean) < len(scale) / 2
    dense = np.eye(200) + (features * scale**2) @ features.T
    assert found.residuals == pytest.approx(np.linalg.solve(dense, y), abs=0.03)
    exact = np.linalg.slogdet(dense)[1] + y @ np.linalg.solve(dense, y)
    assert found.log_det + y @ found.residuals == pytest.approx(exact, abs=0.3)
    assert features @ (scale * by_block(found.axes, found.mean)) == pytest.approx(
        y - found.residuals, abs=1e-6
    )


def test_many_rows_are_summed_as_a_dense_product_would():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(2, 3000)), rng.normal(size=3000)
    inputs = [Input.spanning(column, (-4, 4)) for column in x]
    cells = [Cells(term, x) for term in (*regression.additive(inputs), Term.modifying(1, 0, inputs))]
    features = features_of(cells, 3000)
    gram = (features.T * weights) @ features
    assert weighted_gram(cells, weights) == pytest.approx(gram, abs=1e-6)
    functions = block_diag(*(each.term.basis for each in cells))
    assert weighted_gram(cells, weights, functions) == pytest.approx(gram, abs=1e-6)


def test_memory_recovers_an_autoregression_and_finds_none_in_noise():
    noise = np.random.default_rng(0).normal(size=20_000)
    assert Memory.of(noise) is None
    memory = Memory.of(lfilter([1], [1, -0.8], noise))
    assert memory.correlations[:10] == pytest.approx(0.8 ** np.arange(10), abs=0.03)
    assert memory.inflation() == pytest.approx(1.8 / 0.2, rel=0.15)
    weights = noise[:100].reshape(50, 2) + 1
    assert memory.covariance(weights) == pytest.approx(
        weights.T @ toeplitz(0.8 ** np.arange(50)) @ weights, rel=0.12
    )


@pytest.mark.parametrize("lags", [4, 70])
@pytest.mark.parametrize("rows", [1, 2, 33, 64])
def test_the_covariance_of_sums_is_that_of_the_dense_matrix(rows, lags):
    correlations, weights = (-0.7) ** np.arange(lags), np.random.default_rng(0).normal(size=(rows, 3))
    dense = weights.T @ toeplitz(np.pad(correlations, (0, rows))[:rows]) @ weights
    assert Memory(correlations, 1.0, 70).covariance(weights) == pytest.approx(dense)


def test_detail_enters_where_an_interaction_is_fine_among_skewed_inputs():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 1200))
    x = [(column - column.mean()) / column.std() for column in (np.exp(a), b**3)]
    inputs = [Input.spanning(column, (column.min(), column.max())) for column in x]
    for truth, wanted in ((x[0] * x[1] / 3, False), (a * b / 2 + np.sin(3 * a) * np.sin(3 * b), True)):
        model = regression.fit(inputs, [column[:800] for column in x], (truth + 0.2 * noise)[:800])
        assert any(term.detail for term in model.terms) == wanted
        assert np.median(np.abs(model.predict([column[800:] for column in x]) - truth[800:])) < 0.12


def test_neighbours_show_the_slope_that_a_fine_pattern_lends_but_not_a_true_one():
    a, b, own, noise = np.random.default_rng(0).normal(size=(4, 20_000))
    detail = Term.detailing((0, 1), [Input.spanning(column, (-5, 5)) for column in (a, b)])
    pattern = 2 * np.sin(5 * a) * np.sin(5 * b)  # of variance 1
    lent, _ = slope_by_neighbours(detail, [a, b], pattern + own, pattern + noise)
    true, sd = slope_by_neighbours(detail, [a, b], own, own + noise)
    assert lent == pytest.approx(0.5, abs=0.04)
    assert abs(true) < 3 * sd < 0.04


def test_a_fine_pattern_is_found_though_it_has_no_smooth_part():
    *x, noise = np.random.default_rng(0).uniform(-1.7, 1.7, (5, 1000))
    truth = np.sin(4 * (x[1] + x[3]))
    model = regression.fit([Input.spanning(column, (-2, 2)) for column in x], x, truth + noise / 3)
    assert [term.uses for term in model.terms if term.detail] == [(1, 3)]
    assert np.std(model.predict(x) - truth) < 0.25


def test_draws_of_the_function_have_the_covariance_of_its_loadings():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 50))
    model = regression.fit(
        [Input.spanning(x, (-3, 3)) for x in (a, b)], [a, b], np.sin(2 * a) + b + noise / 3
    )
    grid = [np.linspace(-5, 5, 9), np.linspace(3, -1, 9)]
    loadings = model.loadings(model.cells([column[:, None] for column in grid]))
    draws = interpolation(model.cells(grid), 9) @ model.departures(20_000, np.random.default_rng(1)).T
    assert np.cov(draws) == pytest.approx(loadings @ loadings.T, abs=0.05 * (loadings**2).sum(1).max())


def test_the_size_of_the_noise_is_learned_only_where_it_changes():
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    inputs, grid = [Input.spanning(x, (-4, 4))], np.linspace(-1.5, 1.5, 7)
    assert NoiseScale.of(inputs, [x], noise) is None
    scale = NoiseScale.of(inputs, [x], np.exp(x / 2) * noise)
    assert scale.at([grid]) * scale.residuals.std() == pytest.approx(np.exp(grid / 2), rel=0.15)

"""The numerics of the function network, against finite differences, dense algebra and simulation."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm

from causalgp.decision.design.acquisition import expected_improvement
from causalgp.decision.design.pareto import Hypervolume, undominated
from causalgp.decision.surrogate.belief import Belief, Scale
from causalgp.decision.surrogate.conditioning import condition, condition_through
from causalgp.decision.surrogate.kernel import INTERMEDIATE, LEVER, NAME, Evidence
from causalgp.decision.surrogate.mechanism import Mechanism
from causalgp.decision.surrogate.warp import Warp, warps_for

KINDS = (LEVER, LEVER, NAME, INTERMEDIATE)


def mixed_rows(rows):
    rng = np.random.default_rng(0)
    x = rng.random((4, rows))
    x[2], x[1, ::4], x[:, 1] = rng.integers(3, size=rows) * 7, np.nan, x[:, 2] + [0.01, 0, 0, 0]
    x[2, 1] = x[2, 2]
    evidence = Evidence(KINDS, x, z := rng.normal(size=(rows, 3)), np.array([0, -1, 0.5]))
    return x, z, evidence, evidence.centre + rng.normal(size=len(evidence.centre)) + 1


def test_the_evidence_has_the_gradient_of_finite_differences():
    _, _, evidence, logs = mixed_rows(14)
    steps = 1e-5 * np.eye(len(logs))
    slopes = [evidence.loss(logs + h, slice(3))[0] - evidence.loss(logs - h, slice(3))[0] for h in steps]
    assert evidence.loss(logs, slice(3))[1] == pytest.approx(np.array(slopes) / 2e-5, abs=1e-5)


def test_the_kernel_that_predicts_is_the_one_that_was_fitted():
    x, z, evidence, logs = mixed_rows(14)
    kernel = evidence.kernel(logs)
    matrix = kernel(list(x), list(x))
    assert np.linalg.eigvalsh(matrix).min() > 0
    assert kernel.diagonal(list(x)) == pytest.approx(matrix.diagonal())
    squares = (z * np.linalg.solve(matrix + kernel.noise * np.eye(14), z)).sum(0)
    dense = [0, -1, 0.5] - 13 / 2 * np.log(squares)
    assert np.diff(evidence.of_warps(logs)) == pytest.approx(np.diff(dense))


def test_conditioning_matches_a_mixture_of_dense_gps():
    x, z, evidence, logs = mixed_rows(14)
    whole, y, levels = evidence.kernel(logs)(list(x), list(x)), z[:10, 0], np.array([0.01, 0.3, 2.0])
    known, links, own, each = whole[:10, :10], whole[10:, :10], whole.diagonal()[10:], []
    for level in levels:
        inverse = np.linalg.inv(known + level * np.eye(10))
        scale = y @ inverse @ y / 9
        variance = scale * (own - (links @ inverse * links).sum(1))
        each.append((np.sqrt(np.linalg.det(inverse) / scale**9), links @ inverse @ y, variance))
    shares, means, variances = map(np.array, zip(*each))
    shares /= shares.sum()
    fit = condition(known, y, levels, np.zeros(3), 9)
    mean, variance = fit.moments(links @ fit.basis, own)
    assert mean == pytest.approx(shares @ means)
    assert variance == pytest.approx(shares @ (variances + (means - mean) ** 2))


def test_inducing_points_at_every_row_give_the_exact_gp_and_its_left_out_errors():
    x, z, evidence, logs = mixed_rows(14)
    whole, y = evidence.kernel(logs)(list(x), list(x)), z[:10, 0]
    known, links, own = whole[:10, :10], whole[10:, :10], whole.diagonal()
    exact = condition(known, y, np.array([0.2]), np.zeros(1), 10)
    sparse = condition_through(known, known, own[:10], y, 0.2)
    expected = exact.moments(links @ exact.basis, own[10:])
    assert np.allclose(sparse.moments(links @ sparse.basis, own[10:]), expected)
    weights = np.linalg.solve(known[1:, 1:] + 0.2 * np.eye(9), y[1:])
    for fit in (exact, sparse):
        assert fit.errors[0] == pytest.approx(y[0] - known[0, 1:] @ weights)
        without = links @ fit.basis @ (fit.weights - fit.influence[0] * fit.errors[0])
        assert without == pytest.approx(links[:, 1:] @ weights)


def test_a_warp_has_its_inverse_and_its_slope():
    y = np.exp(3 * np.random.default_rng(0).normal(size=20))
    grid = np.linspace(-3, 60, 41)
    for warp in warps_for(y, 0):
        assert warp.inverse(warp(grid)) == pytest.approx(grid, abs=1e-6)
        assert (warp(grid + 1e-6) - warp(grid - 1e-6)) / 2e-6 == pytest.approx(warp.slope(grid), rel=1e-3)


@pytest.mark.parametrize(("rows", "noise"), [(40, 0), (60, 0.2), (700, 0.2)])
def test_a_mechanism_learns_a_product_and_the_size_of_the_noise(rows, noise):
    rng = np.random.default_rng(0)
    x, fresh = rng.random((2, rows)), rng.random((2, 200))
    y, truth = (4 * (b - 0.5) * np.sin(5 * a) for a, b in (x, fresh))
    model = Mechanism((LEVER, INTERMEDIATE), x, y + noise * rng.normal(size=rows))
    mean, sd = (part[:, 0] for part in model.predict(list(fresh[:, :, None])))
    assert np.std(model.warp.inverse(mean) - truth) < 1e-3 + 5 * noise / np.sqrt(rows)
    assert np.mean(np.abs(mean - model.warp(truth)) < 1.96 * sd) > 0.88
    assert 0.5 * noise <= np.sqrt(model.noise) / model.warp.slope(0) < 1e-3 + 1.3 * noise


def test_improvement_stops_at_a_bound():
    belief = Belief.of(Scale(Warp(), (0, 100)), np.array([[90.0, 98]]), np.array([[8.0, 3]]))
    each = [
        quad(lambda y, at=at: (min(y, 100) - 95) * norm.pdf(y, *at), 95, 200)[0] for at in ((90, 8), (98, 3))
    ]
    assert expected_improvement(belief, 95, 1, 0) == pytest.approx(np.mean(each), rel=1e-4)
    assert belief.interval()[1] == 100 and belief.chance_within(None, 100) == 1


def test_trade_offs_against_enumeration_and_areas():
    values = np.random.default_rng(0).integers(8, size=(60, 3))
    beaten = [((values >= row).all(1) & (values > row).any(1)).any() for row in values]
    assert sorted(map(tuple, values[undominated(values)])) == sorted(
        set(map(tuple, values[~np.array(beaten)]))
    )
    front = np.array([[1.0, 0], [0, 1]])
    volume = Hypervolume(front, np.zeros(2), np.random.default_rng(0))
    gains = volume.improvement(np.array([[[0.5, 0.5]], [[0.9, 0.3]], [[0, 0.9]]]), front)
    assert np.pi / 4 * gains == pytest.approx([0.25, 0.27, 0], rel=0.15)  # by 64 directions

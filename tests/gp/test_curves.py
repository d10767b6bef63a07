"""The fast solver against the dense GP of the paper's eq. 9, and against plain design matrices."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_normal

from causalgp.gp.basis import Bins, Layout
from causalgp.gp.blocks.curve import Column, assess
from causalgp.gp.blocks.jumps import _ramp, partition
from causalgp.gp.linalg import grid_evidence, log_sum
from causalgp.gp.pooling import _near, pooled_priors, shared_priors
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import AMPLITUDES, CURVE_GRID, SCALES
from causalgp.gp.sums import Regressors, Sums

ROWS = 300


def kernel(kind, scale, steps):
    r = np.abs(steps[:, None] - steps) / scale
    return np.exp(-(r**2) / 2) if kind == 0 else (1 + np.sqrt(3) * r) * np.exp(-np.sqrt(3) * r)


def zero_frequency(kind, scale, bins):
    """The part of a stationary kernel that the cosine series leaves to its constant."""
    return scale / bins.interval.length * (np.sqrt(2 * np.pi) if kind == 0 else 4 / np.sqrt(3))


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    steps = np.sort(rng.choice(np.arange(1, 399), ROWS - 2, replace=False))
    steps = np.concatenate([[0], steps, [399]])
    columns = [rng.normal(size=ROWS), rng.normal(size=ROWS) + 1, np.ones(ROWS)]
    weights = rng.uniform(2, 8, ROWS)
    target = np.sin(steps / 40) * columns[0] + 0.5 * columns[1] + rng.normal(size=ROWS) / np.sqrt(weights)
    return steps, columns, weights, target, Sums(Regressors(columns, steps, Bins(400, 1)), weights, target)


@pytest.mark.parametrize(("kind", "tolerance"), [(0, 1e-6), (1, 3e-3)])
def test_posterior_and_evidence_equal_the_dense_gp(problem, kind, tolerance):
    steps, columns, weights, target, sums = problem
    scales, amplitudes, layout = (30, 22, 26), (0.7, 0.2, 0.4), Layout(290)
    shapes, kernels = {}, []
    for j, (scale, amplitude) in enumerate(zip(scales, amplitudes)):
        spectrum = [zero_frequency(kind, scale, sums.bins), *sums.bins.interval.spectrum(kind, scale, 290)]
        shapes[j] = BlockPrior(layout, amplitude**2 * np.array(spectrum))
        kernels.append(amplitude**2 * kernel(kind, scale, steps))
    covariance = sum(np.outer(x, x) * k for x, k in zip(columns, kernels)) + np.diag(1 / weights)
    posterior, features = Posterior(sums, shapes), sums.bins.interval.features(layout, steps)

    for j, (x, k) in enumerate(zip(columns, kernels)):
        gain = np.linalg.solve(covariance, x[:, None] * k).T
        spread = features @ posterior.cov_factor[posterior.slices[j]]
        np.testing.assert_allclose(
            features @ posterior.mean[posterior.slices[j]], gain @ target, atol=tolerance
        )
        np.testing.assert_allclose(spread @ spread.T, k - gain @ (x[:, None] * k), atol=tolerance)
    dense = multivariate_normal(cov=covariance).logpdf(target)
    nothing = multivariate_normal(cov=np.diag(1 / weights)).logpdf(target)
    assert posterior.log_evidence == pytest.approx(dense - nothing, abs=30 * tolerance)


def test_the_oscillating_kernel_is_a_damped_cosine():
    interval, steps = Bins(400, 1).interval, np.arange(400)
    features = interval.features(Layout(100), steps)[:, 1:]
    r = (steps[:, None] - steps) / 12
    dense = np.cos(1.6 * r) * np.exp(-((0.35 * r) ** 2) / 2)
    np.testing.assert_allclose(features * interval.spectrum(2, 12, 100) @ features.T, dense, atol=1e-4)


def test_the_evidence_table_equals_dense_marginal_likelihoods(problem):
    steps, columns, weights, target, sums = problem
    others = {j: Column(columns[j]).constant() for j in (1, 2)}
    found = assess(Posterior(sums, others), 0, Column(columns[0]), range(9))
    constant = sum(0.36 * np.outer(x, x) for x in columns) + np.diag(1 / weights)
    for rung, amplitude in [(5, 12), (6, 9), (7, 14)]:
        scale = SCALES[rung] * 400
        varying = AMPLITUDES[amplitude] ** 2 * (kernel(0, scale, steps) - zero_frequency(0, scale, sums.bins))
        dense = multivariate_normal(cov=constant + np.outer(columns[0], columns[0]) * varying).logpdf(target)
        expected = dense - multivariate_normal(cov=constant).logpdf(target)
        assert found.table[0, rung, amplitude] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("seed", range(8))
def test_moments_give_the_gram_matrix_of_any_layouts(seed):
    rng = np.random.default_rng(seed)
    width, steps = int(rng.integers(1, 5)), np.flatnonzero(rng.random(500) < 0.8)
    bins, (target, *columns) = Bins(500, width), rng.normal(size=(5, len(steps)))
    weights, shapes = rng.random(len(steps)), {}
    for j in map(int, rng.permutation(4)):
        breaks = np.sort(rng.choice(np.arange(1, 100), rng.integers(0, 3), replace=False)) * width
        layout = Layout(
            int(rng.choice([0, 3, 20])), tuple(breaks.tolist()), tuple(rng.choice([0, 30], len(breaks)))
        )
        shapes[j] = BlockPrior(layout, rng.random(layout.size))
    centres = steps // width * width + (width - 1) / 2
    design = np.hstack(
        [columns[j][:, None] * bins.interval.features(s.layout, centres) for j, s in shapes.items()]
    )
    posterior = Posterior(Sums(Regressors(columns, steps, bins), weights, target), shapes)

    gram = design.T * weights @ design
    mean = np.linalg.solve(gram + np.diag(posterior.roots**-2), design.T @ (weights * target))
    covariance = np.linalg.inv(gram + np.diag(posterior.roots**-2))
    np.testing.assert_allclose(posterior.cov_factor @ posterior.cov_factor.T, covariance, atol=1e-9)
    np.testing.assert_allclose(posterior.fitted, design @ mean, atol=1e-8)
    pulls = rng.normal(size=len(steps))
    score, slope = design.T @ pulls, design.T @ pulls - mean / posterior.roots**2
    assert posterior.explained(pulls) == pytest.approx(score @ covariance @ score)
    assert posterior.decrement(pulls) == pytest.approx(slope @ covariance @ slope)
    assert posterior.decrement(weights * (target - design @ mean)) == pytest.approx(0, abs=1e-9)
    for gone in itertools.combinations(shapes, 2):  # an updated factor equals a fresh one
        rest = posterior.without(*gone)
        fresh = Posterior(posterior.sums, rest.blocks)
        np.testing.assert_allclose(np.abs(rest.cov_factor), np.abs(fresh.cov_factor), atol=1e-8)
        np.testing.assert_allclose(rest.overlaps, fresh.overlaps, atol=1e-8)
        again = rest.including({j: shapes[j] for j in gone})
        assert again.log_evidence == pytest.approx(posterior.log_evidence)
        np.testing.assert_allclose(again.fitted, design @ mean, atol=1e-8)


@pytest.mark.parametrize("seed", range(5))
def test_partition_is_the_best_of_all_partitions(seed):
    rng = np.random.default_rng(seed)
    information = rng.uniform(1, 3, 11)
    score = information * np.repeat(rng.normal(0, 3, 4), [3, 2, 4, 2]) + np.sqrt(information) * rng.normal(
        size=11
    )

    def value(cuts):
        starts = [0, *cuts]
        return (
            np.add.reduceat(score, starts) ** 2 / np.add.reduceat(information, starts)
        ).sum() / 2 - 2 * len(cuts)

    best = max((cuts for n in range(11) for cuts in itertools.combinations(range(1, 11), n)), key=value)
    assert tuple(cut for cut, _ in partition(score, information, 11, 2.0)) == best


def test_partition_finds_many_breaks_among_many_cells():
    rng = np.random.default_rng(0)
    cuts, information = np.sort(rng.choice(np.arange(1, 170), 25, replace=False)), rng.uniform(50, 90, 170)
    levels = np.repeat(np.arange(26) % 2, np.diff([0, *cuts, 170]))
    assert [cut for cut, _ in partition(information * levels, information, 170, 2.0)] == list(cuts)


def test_the_best_ramp_is_that_of_weighted_least_squares():
    rng, bins = np.random.default_rng(0), np.arange(60)
    weights = rng.uniform(20, 60, 60)
    values = np.interp(bins, [20, 37], [1, 3]) + rng.normal(size=60) / np.sqrt(weights)

    def fitted(start, width):
        shape = np.interp(bins, [start - 1, start + width], [0, 1])
        (size, _), [left], *_ = np.polyfit(shape, values, 1, w=np.sqrt(weights), full=True)
        return (weights @ (values - np.average(values, weights=weights)) ** 2 - left) / 2, start, size, width

    ramp, gain = _ramp(weights * values, weights, 2.0)
    best = max(
        fitted(start, width) for width in (3, 4, 6, 8, 12, 16, 24, 33) for start in range(1, 60 - width)
    )
    assert (gain, ramp.start, ramp.size, ramp.width) == pytest.approx(best)


def test_pooling_blurs_as_a_gaussian_filter_does():
    table = np.random.default_rng(0).random(CURVE_GRID.shape)
    np.testing.assert_allclose(_near(table[None])[0], gaussian_filter(table, (0.45, 0.6, 1.0)))


def test_pooling_moves_a_vague_curve_towards_the_others_but_not_towards_itself():
    sharp = np.zeros(CURVE_GRID.shape)
    sharp[0, 7, 10] = 40
    (*_, prior), (*_, odds) = pooled_priors(np.array([sharp, sharp, sharp, 0 * sharp]), np.zeros(4))
    assert np.unravel_index(prior.argmax(), prior.shape) == (0, 7, 10)
    assert odds > 0.5
    assert log_sum(prior) == pytest.approx(0, abs=1e-9)
    [alone], [odds] = pooled_priors(sharp[None], np.zeros(1))
    np.testing.assert_allclose(alone, CURVE_GRID, atol=0.3)
    assert odds == pytest.approx(0)


def test_a_curve_that_was_not_weighed_at_the_shared_length_scale_is_constant():
    sharp = np.zeros(CURVE_GRID.shape)
    sharp[0, 7, 10] = 40
    [prior], _ = shared_priors(sharp[None], np.zeros(1))
    assert log_sum(prior) == pytest.approx(0, abs=1e-9)
    assert -np.inf < log_sum(prior[:, :6]) < -1000


@pytest.mark.parametrize("size", [1.0, 1e13])
def test_grid_evidence_of_a_singular_information_equals_its_eigendecomposition(size):
    rng = np.random.default_rng(0)
    features, roots, amplitudes = rng.normal(size=(5, 12)), rng.random(12), np.array([0.1, 1, 30])
    information, score = size * features.T @ features, size * features.T @ rng.normal(size=5)
    table = grid_evidence(information, score, [roots[:3], roots], amplitudes)
    for row, n in zip(table, (3, 12)):
        vectors, singular, _ = np.linalg.svd((features[:, :n] * roots[:n]).T, full_matrices=False)
        ratios = size * np.outer(amplitudes, singular) ** 2
        fit = amplitudes[:, None] ** 2 * ((roots * score)[:n] @ vectors) ** 2 / (1 + ratios)
        np.testing.assert_allclose(row, (fit - np.log1p(ratios)).sum(1) / 2, rtol=1e-8)


def test_a_present_constant_is_screened_by_what_the_other_columns_leave_of_it(problem):
    steps, columns, weights, target, sums = problem
    blocks = {j: BlockPrior(Layout(waves), np.full(waves + 1, 0.3)) for j, waves in enumerate((0, 0, 8))}
    posterior = Posterior(sums, blocks)
    others = np.column_stack([columns[0], sums.bins.interval.features(Layout(8), steps)])
    gram = others.T * weights @ others + np.eye(10) / 0.3
    left = columns[1] - others @ np.linalg.solve(gram, others.T @ (weights * columns[1]))
    scores, information = posterior.apart(posterior.scores(), 1)
    np.testing.assert_allclose(scores[steps], left * weights * (target - posterior.fitted), atol=1e-8)
    assert information == pytest.approx(left @ (weights * columns[1]))

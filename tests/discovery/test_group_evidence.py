import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, logsumexp

from causalgp.discovery.group import evidence
from causalgp.discovery.group.contrast import _adjusted
from causalgp.discovery.group.selection import LEAK_PRIOR, LEAKS, Selection, conditional
from causalgp.scm.terms import Term


def test_the_evidence_for_a_mean_equals_a_dense_gaussian():
    rng = np.random.default_rng(0)
    estimates, variances = rng.normal(0.1, 0.1, 6), rng.uniform(0.002, 0.01, 6)

    def dense(shared):
        covariances = (np.diag(variances + (1.5 * spread) ** 2) + shared for spread in evidence.SPREADS)
        densities = [stats.multivariate_normal(cov=each).logpdf(estimates) for each in covariances]
        return logsumexp(densities + evidence._SPREAD_PRIOR)

    absent, present = evidence.mean_evidence(estimates[:, None], variances[:, None], np.array([1.5]), 0.02)
    expected = logsumexp([dense(0.02**2 + (1.5 * size) ** 2) for size in evidence.SIZES], b=1 / 3)
    assert present - absent == pytest.approx(expected - dense(0.02**2))


def test_the_odds_of_being_common_match_quadrature():
    factors, chance = np.array([30, 8, 2, 0.3, 0.1]), 0.2

    def likelihood(share):
        return np.prod(share * factors[1:] + 1 - share)

    rare, common = (integrate.quad(likelihood, *ends)[0] for ends in ((0, 0.25), (0.25, 1)))
    expected = chance * (common + likelihood(1)) / 2 / (1 - chance + chance * rare / 2)
    odds = evidence.common_odds(np.log(factors)[:, None], np.log([chance / (1 - chance)]))
    assert np.exp(odds) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("subjects", [2, 3, 8, 50])
def test_absent_terms_rarely_look_likely(subjects):
    """Even where the subjects differ by more than their errors."""
    estimates = np.random.default_rng(subjects).normal(0, np.repeat([0.06, 0.15], 1000), (subjects, 2000))
    absent, present = evidence.mean_evidence(estimates, np.full_like(estimates, 0.06**2), np.ones(2000), 0)
    assert (expit(np.log(0.25) + present - absent) > 0.9).mean() < 0.005


def test_the_average_is_students_where_errors_are_equal_and_small():
    values = np.random.default_rng(1).normal(size=7)
    pooled = evidence.average(np.append(values, np.nan), np.full(8, 0.01))
    interval = stats.ttest_1samp(values, 0).confidence_interval()
    assert (pooled.mean - pooled.reach, pooled.mean + pooled.reach) == pytest.approx(tuple(interval))


def test_adjusted_p_values_equal_scipys():
    p = np.random.default_rng(2).random(30) ** 3
    np.testing.assert_allclose(_adjusted(p), stats.false_discovery_control(p))


def chains(subjects, sensor_noise, direct=0.0, rows=400):
    """Columns a, b, c of a -> b -> c, with noise in the measured b, and unit noise left in c."""
    a, b, c, noise = np.random.default_rng(3).normal(size=(4, subjects, rows))
    b = b + a
    columns = np.stack([a, b + sensor_noise * noise, c + 0.6 * b + direct * a], axis=2)
    return columns, columns.mT @ columns


def test_conditional_estimates_equal_least_squares():
    columns, grams = chains(2, 0.5)
    exact = np.array([np.linalg.lstsq(each[:, :2], each[:, 2])[0] for each in columns])
    both, one = (conditional(grams, np.full(2, 1e9), np.array([flag, True])) for flag in (True, False))
    np.testing.assert_allclose(both.values, exact, atol=1e-4)
    np.testing.assert_allclose(one.values[:, 0], exact[:, 0], atol=1e-4)
    assert one.variances[:, 0] == pytest.approx(np.linalg.inv(grams[:, :2, :2])[:, 0, 0], rel=1e-3)
    assert one.shadow[0] == pytest.approx(both.shadow[0], rel=1e-3)


@pytest.mark.parametrize(("sensor_noise", "direct"), [(0.5, 0), (0, 0.12)])
def test_other_equations_tell_a_noisy_mediator_from_a_faint_direct_cause(sensor_noise, direct):
    rows, none = np.full(50, 400), np.zeros(2)
    keys, common = [Term("a", 0), Term("b", 0)], np.array([-9, np.inf])
    doubtful, *others = (
        Selection(
            keys, chains(50, sensor_noise, each)[1], rows, rows, none, none - 1.4, common, {"a": -9, "b": 9}
        )
        for each in (direct, 0, 0)
    )
    support = sum(each.support(each.choose(0).estimates) for each in (doubtful, *others))
    leak = LEAKS[np.argmax(LEAK_PRIOR + support)]
    assert doubtful.choose(0).log_odds[0] > 10
    assert (doubtful.choose(leak).log_odds[0] > 0) == bool(direct)

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from scipy.stats import t as student

import causalgp as cg
from causalgp import Lever
from causalgp.decision.design.acquisition import improvement
from causalgp.decision.design.observing import hull_share
from causalgp.decision.surrogate import residual
from causalgp.decision.surrogate.residual import ResidualGP
from causalgp.examples.problems import SYNTHETIC
from causalgp.gp.additive import priors, regression
from causalgp.gp.additive.knots import Cells, Input, Term
from causalgp.gp.additive.variances import Part, fit_variances
from causalgp.gp.additive.weights import Weights


def test_fitted_variances_maximise_the_dense_posterior():
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=(30, 4)), rng.normal(size=(30, 7))]
    y = factors[0] @ rng.normal(size=4) + 0.3 * rng.normal(size=30)
    parts = [Part(1, 1, kinship=1), Part(0.1, 2, kinship=1), Part(0.5, 2)]

    def score(v):
        dense = v[0] * factors[0] @ factors[0].T + v[1] * factors[1] @ factors[1].T + v[2] * np.eye(30)
        prior = multivariate_normal(np.log([1, 0.1, 0.5]), [[2, 1, 0], [1, 5, 0], [0, 0, 4]])
        return multivariate_normal(cov=dense).logpdf(y) + prior.logpdf(np.log(v))

    found = fit_variances(factors, y, parts)
    assert all(
        score(found) > score(found * np.exp(step)) for step in 0.1 * np.vstack([np.eye(3), -np.eye(3)])
    )


@pytest.mark.parametrize("rows", [18, 400])
def test_regression_agrees_with_a_dense_gp(rows, monkeypatch):
    variances = np.array([1.0, 0.3, 0.2, 0.3, 0.02, 0.05])

    def given(design, widths, *_):
        return variances, 0.0, Weights(design, np.repeat(np.sqrt(variances[:-1] / variances[-1]), widths))

    monkeypatch.setattr(regression, "most_probable", given)
    monkeypatch.setattr(priors, "UNSEEN", 0)
    rng, grid = np.random.default_rng(0), np.linspace(-2, 2, 9)
    x = rng.uniform(-2, 2, rows)
    y = 0.8 * np.sin(2 * x) + np.sqrt(0.05) * rng.choice([-1, 1], rows)

    def kernel(a, b):
        curves = [
            v * np.exp(-0.5 * (np.subtract.outer(a, b) / s) ** 2)
            for v, (s, _) in zip(variances[2:], priors.SCALES)
        ]
        return variances[0] + variances[1] * np.outer(a, b) + sum(curves)

    gain = np.linalg.solve(kernel(x, x) + 0.05 * np.eye(rows), kernel(x, grid)).T
    model = regression.fit([Input.spanning(x, (-2, 2))], [x], y)
    assert model.predict([grid]) == pytest.approx(gain @ y, abs=0.02)
    sd = np.linalg.norm(model.loadings(model.cells([grid[:, None]])), axis=1)
    assert sd == pytest.approx(np.sqrt(np.diag(kernel(grid, grid) - gain @ kernel(x, grid))), rel=0.12)


def test_interactions_enter_only_by_evidence():
    x = np.random.default_rng(0).normal(size=(4, 400))
    inputs = [Input.spanning(column, (-4, 4)) for column in x[:3]]
    for y, wanted in ((np.sin(x[0]) + x[1], []), (x[0] * x[2] + x[1], [(0, 2)])):
        model = regression.fit(inputs, list(x[:3]), y + 0.3 * x[3])
        assert [term.uses for term in model.terms if len(term.uses) > 1] == wanted


def test_slopes_and_averages_of_a_term():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 3, 50))
    for uses in ((1,), (0, 1)):
        term = Term.of(uses, [Input.spanning(column.ravel(), (-4, 4)) for column in x])
        table, cells = rng.normal(size=term.size), Cells(term, x)
        nudged = Cells(term, [x[0], x[1] + 1e-9]).read(table)
        slope = cells.read(table, along=len(uses) - 1)
        assert np.median(np.abs(slope - (nudged - cells.read(table)) / 1e-9)) < 1e-4
        assert cells.average(x[0]) @ table == pytest.approx((cells.read(table) * x[0]).mean(1))


def test_the_joint_posterior_is_the_textbook_one():
    study = SYNTHETIC.study(60)
    prior = study._posterior("Y").prior
    tried = [{"B": -3.0}, {"D": 2.0, "E": 1.0}, {}, {"B": 1.0, "D": 2.0, "E": 0.0}]
    asked, y = [{"B": -2.0, "D": 2.0}, {"E": 1.0}, {"B": -3.0}], np.array([0.5, 1.0, 2.0, 0.3])
    posterior = ResidualGP(prior, study.levers, tried, y, noise=0.2)
    every = posterior.at(tried + asked).points
    kernel, mean = prior.spread**2 * posterior._kernel(every, every), prior.centre + prior.spread * every.mean
    assert np.linalg.eigvalsh(kernel).min() > -1e-9
    gain = np.linalg.solve(kernel[:4, :4] + 0.04 * np.eye(4), kernel[:4, 4:]).T
    belief = posterior.at(asked)
    assert belief.mean == pytest.approx(mean[4:] + gain @ (y - mean[:4]))
    assert posterior.covariance(belief, belief) == pytest.approx(kernel[4:, 4:] - gain @ kernel[:4, 4:])
    assert belief.sd**2 == pytest.approx(np.diag(posterior.covariance(belief, belief)))


def test_improvement_is_the_student_t_integral_for_one_challenger_and_bounds_the_simulated_gain():
    for behind in (0, 0.5, 40):
        integral = student(4, -behind, 2).expect(lb=0)
        assert improvement(np.array([[0, behind]]), np.array([[0, 2.0]])) == pytest.approx(integral, rel=1e-5)
    assert improvement(np.array([[0, 1e100, 0]]), np.zeros((1, 3))) == 0
    rng, z = np.random.default_rng(0), student.ppf((np.arange(100_000) + 0.5) / 100_000, 4)
    behind, moves = rng.random((20, 6)) * (np.arange(6) > 0), rng.normal(size=(20, 6))
    simulated = (moves[..., None] * z - behind[..., None]).max(1).mean(1)
    assert np.all(
        (0.75 * simulated < improvement(behind, moves)) & (improvement(behind, moves) < simulated + 1e-3)
    )


def test_hull_share_is_a_volume_even_for_awkward_data():
    rng = np.random.default_rng(0)
    assert hull_share(np.array([[0, 0], [1, 0], [0, 1.0]])) == pytest.approx(0.5, abs=0.07)
    assert hull_share(rng.uniform(-1, 2, (5000, 3))) == 1
    assert hull_share(np.repeat(rng.random((50, 1)), 2, axis=1) * [1, 0.9]) == 0
    assert hull_share(rng.random((100, 25))) == 0


def test_costs_can_depend_on_the_value():
    assert Lever(0, 10, cost=2, unit_cost=0.5, baseline=4).cost_at(1) == 3.5
    assert Lever(0, 10, cost=lambda value: value**2).cost_at(3) == 9
    assert Lever(choices=["a", "b"], cost={"a": 1, "b": 4}).cost_at("b") == 4


def test_the_trials_kernel_is_the_same_in_blocks_of_rows(monkeypatch):
    rng, levers = np.random.default_rng(0), dict.fromkeys("ab", cg.Lever(0, 1))
    log, settings = dict(zip("aby", rng.random((3, 40)))), rng.random((40, 2)).tolist()

    def prediction():
        study = cg.Study("{a, b} -> y", "y", levers, observations=log, surrogate="causal-gp")
        for k, (a, b) in enumerate(settings):
            study.add({"a": a, "b": b} if k % 3 else {"a": a}, np.sin(4 * a) + b)
        found = study.predict({"a": 0.3, "b": 0.6})
        return found.mean, found.sd

    whole = prediction()
    monkeypatch.setattr(residual, "CELLS", 1)
    assert prediction() == pytest.approx(whole, rel=1e-6)

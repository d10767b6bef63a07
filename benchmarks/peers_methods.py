"""How peers.py calls each method. Each imports its own library, so no other adds to its memory."""

import numpy as np

import causalgp as cg

RANDOM_TRIALS = 3  # with which the peers begin; Optuna's default of 10 would spend the whole budget


# Graphs: from a table to {(cause, effect, lag): 1, or a half for each way of an open direction}.


def filled(data):
    return data.astype(float).interpolate(limit_direction="both").to_numpy(copy=True)


def causalgp_graph(data, lags=None):
    edges = cg.discover(data, progress=False).edges
    return dict.fromkeys(zip(edges.cause, edges.effect, edges.lag), 1)


def pcmci_plus(data, lags=1):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    marks = PCMCI(DataFrame(filled(data)), ParCorr()).run_pcmciplus(tau_max=lags)["graph"]
    weights, names = {"-->": 1, "o-o": 0.5, "x-x": 0.5}, data.columns
    return {(names[i], names[j], lag): weights[m] for (i, j, lag), m in np.ndenumerate(marks) if m in weights}


def var_lingam(data, lags=1):
    from lingam import VARLiNGAM

    matrices = VARLiNGAM(lags=lags, criterion=None, random_state=0).fit(filled(data)).adjacency_matrices_
    return {(data.columns[j], data.columns[i], lag): 1 for lag, i, j in np.argwhere(matrices).tolist()}


# Coefficients: from a table and its edges to each edge's path, from the second row on.


def causalgp_coefficients(data, edges):
    found = cg.discover(data, order=list(data), lags=1, progress=False)
    return {edge: found.coefficient(*edge)["mean"].to_numpy()[1:] for edge in edges}


def tvp_var(data, edges):
    """An equation at a time: random-walk coefficients, variances by maximum likelihood, Kalman smoothing."""
    from statsmodels.tsa.statespace.mlemodel import MLEModel

    class Wandering(MLEModel):
        def __init__(self, target, regressors):
            size = len(regressors)
            super().__init__(
                target, k_states=size, initialization="approximate_diffuse", loglikelihood_burn=size
            )
            self["design"] = regressors[None]
            self["transition"] = self["selection"] = np.eye(size)

        @property
        def start_params(self):  # log variances
            return np.log([self.endog.var() / 2, *[1e-4] * self.k_states])

        def update(self, params, **options):
            variances = np.exp(super().update(params, **options))
            self["obs_cov", 0, 0], self["state_cov"] = variances[0], np.diag(variances[1:])

    paths = {}
    for effect in data:
        own = [edge for edge in edges if edge[1] == effect]
        regressors = np.array([data[cause].shift(lag).to_numpy()[1:] for cause, _, lag in own])
        fit = Wandering(data[effect].to_numpy()[1:], regressors).fit(disp=False, cov_type="none")
        paths |= dict(zip(own, fit.smoothed_state))
    return paths


# Decisions: from a problem, its experiment, a budget and a seed to the recommended setting.


def causalgp_study(problem, experiment, budget, seed):
    return problem.study(seed=seed).run(experiment, budget).do


def botorch_loop(problem, experiment, budget, seed):
    """Noisy log expected improvement; it recommends the trial with the best posterior mean."""
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    levers, sign = problem.levers, -1 if problem.goal == "minimize" else 1
    cube = torch.tensor([[0.0], [1.0]], dtype=torch.double).expand(2, len(levers))

    def setting(point):
        return {name: v.low + (v.high - v.low) * u for (name, v), u in zip(levers.items(), point.tolist())}

    def fitted():
        model = SingleTaskGP(points, torch.tensor(outcomes, dtype=torch.double)[:, None])
        return fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model)).model

    points = torch.quasirandom.SobolEngine(len(levers), True, seed).draw(RANDOM_TRIALS, dtype=torch.double)
    outcomes = [sign * experiment(setting(point)) for point in points]
    while len(points) < budget // len(levers):
        acquisition = qLogNoisyExpectedImprovement(fitted(), points)
        point, _ = optimize_acqf(acquisition, cube, q=1, num_restarts=5, raw_samples=256)
        points, outcomes = torch.cat([points, point]), [*outcomes, sign * experiment(setting(point[0]))]
    return setting(points[fitted().posterior(points).mean.argmax()])


def optuna_gp(problem, experiment, budget, seed):
    import optuna

    def objective(trial):
        return experiment(
            {name: trial.suggest_float(name, v.low, v.high) for name, v in problem.levers.items()}
        )

    sampler = optuna.samplers.GPSampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(sampler=sampler, direction=problem.goal)
    study.optimize(objective, n_trials=budget // len(problem.levers))
    return study.best_params


GRAPHS = {"causalgp": causalgp_graph, "PCMCI+ (ParCorr)": pcmci_plus, "VARLiNGAM": var_lingam}
COEFFICIENTS = {"causalgp": causalgp_coefficients, "statsmodels TVP-VAR": tvp_var}
DECISIONS = {"causalgp": causalgp_study, "BoTorch": botorch_loop, "Optuna (GP)": optuna_gp}

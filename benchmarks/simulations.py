"""Simulations 1 to 3 of Huang, Zhang and Schölkopf (2015), beside sliding-window least squares."""

import argparse

import numpy as np
from scipy.ndimage import uniform_filter1d
from systems import SHAPES, cross_edges, simulation_1, simulation_2, simulation_3

import causalgp as cg

WIDTHS = (10, 15, 20, 30, 50, 70, 100, 150, 200, 300)
ORDER = ["x1", "x2"]


def window_error(system, width, level=False):
    """The squared error, summed over the true edges, of least squares in a centred window."""
    total = 0.0
    for effect in system.data:
        edges = [edge for edge in system.coefficients if edge[1] == effect]
        columns = [system.data[cause].shift(lag, fill_value=0) for cause, _, lag in edges]
        x = np.array([*columns, *[np.ones(len(system.data))] * level, system.data[effect]]).T
        moments = uniform_filter1d(x[:, :, None] * x[:, None], width, axis=0, mode="constant")
        curves = np.linalg.solve(moments[:, :-1, :-1], moments[:, :-1, -1:])[:, :, 0].T
        total += sum(np.mean((curve - system.coefficients[edge]) ** 2) for edge, curve in zip(edges, curves))
    return total


def windows(systems, level=False):
    """Widths 50 and 100, as in the paper, and the best width chosen with hindsight for each data set."""
    errors = np.array([[window_error(system, width, level) for width in WIDTHS] for system in systems])
    return errors[:, WIDTHS.index(50)].mean(), errors[:, WIDTHS.index(100)].mean(), errors.min(1).mean()


def scores(systems, fits):
    """The summed squared error, and how much of the truth the 95% bands cover."""
    errors, covered = [], []
    for system, found in zip(systems, fits):
        for edge, truth in system.coefficients.items():
            band = found.coefficient(*edge)
            errors.append(np.mean((band["mean"] - truth) ** 2))
            covered.append(np.mean((band.lower <= truth) & (truth <= band.upper)))
    return np.sum(errors) / len(systems), np.mean(covered)


def row(name, systems, fits, level=False):
    error, covered = scores(systems, fits)
    print(
        f"| {name} | {error:.4f} | {covered:.2f} |",
        *(f"{each:.4f} |" for each in windows(systems, level)),
        flush=True,
    )


def given(systems, lags, **options):
    return [
        cg.discover(s.data, lags=lags, order=ORDER, require=list(s.coefficients), **options) for s in systems
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    print("| simulation | causalgp | bands cover | window 50 | window 100 | best window |")
    print("|---|---|---|---|---|---|")
    systems = [simulation_1(seed) for seed in seeds]
    row("1", systems, given(systems, 1))
    for option, value in (("smoothness", "shared"), ("smoothness", "separate"), ("estimator", "two-step")):
        row(f'1, `{option}="{value}"`', systems, given(systems, 1, **{option: value}))
    for c in (0.5, 2, 4):
        systems = [simulation_1(seed, c) for seed in seeds]
        row(f"1, c = {c}", systems, given(systems, 1))
    confounded = [simulation_2(seed) for seed in seeds]
    fits = [cg.discover(system.data) for system in confounded]
    row("2, nothing given", confounded, fits, level=True)
    for shape in SHAPES:
        systems = [simulation_3(seed, shape) for seed in seeds]
        row(f"3, {shape}", systems, given(systems, 0))
    clean = np.mean([not cross_edges(found.edges) for found in fits])
    match = np.mean(
        [f.confounder(n)["mean"].corr(s.hidden[n]) for s, f in zip(confounded, fits) for n in ORDER]
    )
    print(
        f"\nSimulation 2: no false edge in {clean:.0%} of runs; correlation with the hidden terms {match:.3f}"
    )


if __name__ == "__main__":
    main()

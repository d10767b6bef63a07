"""Bias, error and coverage of `effect` on simulated systems.

uv run python benchmarks/effects.py [--seeds 100] [--first 0] [SYSTEM ...]
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import causalgp as cg

BACK_DOOR = "c -> x -> y; c -> y"
INSTRUMENT = "{z, c} -> x -> y; c -> y; x <-> y"
ONE, CONTRAST = {"do": {"x": 1}}, {"do": {"x": 1}, "versus": {"x": 0}}


def slow(rng, memory, rows):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows + 500))[500:]


def log(memories, query, rows=600, quick=0.0):
    """A log in which the confounder, the cause's noise and the outcome's noise have these memories."""

    def system(rng):
        c, a, b = (slow(rng, memory, rows) for memory in memories)
        x = c + a
        table = {"c": c, "x": x, "y": x + c + b + quick * rng.normal(size=rows)}
        return BACK_DOOR, table, query, 1.0

    return system


def mediator(kind):
    """The size of the mediator's noise depends on the cause, and the outcome is curved in the mediator."""

    def system(rng):
        x = rng.uniform(0.2, 3, 1000)
        e, many = rng.normal(size=1000), np.random.default_rng(0).normal(size=1_000_000)
        m, outcome, at = {
            "square": (lambda x, e: x * (1 + 0.5 * e), np.square, 2.5),
            "logarithm": (lambda x, e: np.exp(x + 0.5 * e), np.log, 0.5),
            "saturating": (lambda x, e: x * np.exp(0.6 * e), lambda m: 4 * m / (1 + m), 0.5),
        }[kind]
        table = {"x": x, "m": m(x, e), "y": outcome(m(x, e)) + 0.3 * rng.normal(size=1000)}
        return "x -> m -> y", table, {"do": {"x": at}}, outcome(m(at, many)).mean()

    return system


def adjusted(covariates, x, y):
    names = [f"c{k}" for k in range(len(covariates))]
    return f"{{{', '.join(names)}}} -> {{x, y}}; x -> y", dict(zip(names, covariates)) | {"x": x, "y": y}


def many_covariates(treated, number=25):
    """747 rows and up to 25 covariates, with an exponential response like surface B of Hill (2011)."""

    def system(rng):
        def draw(rows):
            c = np.vstack([rng.normal(size=(6, rows)), rng.random((19, rows)) < 0.4])
            x = rng.random(rows) < expit(-1.6 + c[0] * 0.6 - 0.5 * c[1] + 0.7 * c[6] - 0.7 * c[7])
            c = c[:number]
            return c, x, np.exp(weights @ (c + 0.5) - 0.5), weights @ c + 6

        weights = rng.choice([0, 0.1, 0.2, 0.3, 0.4], number, p=[0.6, 0.1, 0.1, 0.1, 0.1])
        (c, x, without, with_), (_, chosen, low, high) = draw(747), draw(200_000)
        query = CONTRAST | ({"given": {"x": 1}} if treated else {})
        truth = np.mean((high - low)[chosen if treated else slice(None)])
        return *adjusted(c, x, np.where(x, with_, without) + rng.normal(size=747)), query, truth

    return system


def distorted(rng):
    """Kang and Schafer (2007): only distorted versions of the confounders are recorded."""
    a, b, c, d = rng.normal(size=(4, 1000))
    x = rng.random(1000) < expit(-a + 0.5 * b - 0.25 * c - 0.1 * d)
    seen = [np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2]
    return *adjusted(seen, x, 10 * x + 27.4 * a + 13.7 * (b + c + d) + rng.normal(size=1000)), CONTRAST, 10


def targeted(rng):
    """Those with a poor outlook are treated, and the outlook is a sum of many small curves and products."""
    c = rng.normal(size=(8, 500))
    outlook = 0.35 * (np.abs(c) - 0.8).sum(0) + 0.3 * (c[:4] * c[4:]).sum(0)
    x = rng.random(500) < expit(1.5 * outlook)
    return *adjusted(c, x, x - outlook + rng.normal(size=500)), CONTRAST, 1


def ten_levels(rng):
    """Ten treatments, given by outlook. Each has its own slopes, and two of them are compared."""
    c, slopes = rng.normal(size=(6, 1500)), 0.3 * rng.normal(size=(10, 6))
    x = (np.linspace(-1, 1, 10) * (c[0] + c[1] ** 2 / 2)[:, None] + rng.gumbel(size=(1500, 10))).argmax(1)
    y = 0.2 * x + (slopes[x] * c.T).sum(1) + c[0] + c[1] ** 2 / 2 + rng.normal(size=1500)
    return *adjusted(c, np.array(list("ABCDEFGHIJ"))[x], y), {"do": {"x": "I"}, "versus": {"x": "D"}}, 1


def subgroup(given, truth):
    def system(rng):
        c, sex = rng.normal(size=600), rng.random(600) < 0.3
        x = rng.random(600) < expit(c)
        y = x * (1 + 0.4 * sex + 0.5 * np.sin(1.5 * c)) + c + rng.normal(size=600)
        table = {"c": c, "sex": sex, "x": x, "y": y}
        return BACK_DOOR + "; sex -> y", table, CONTRAST | {"given": given}, truth

    return system


def blanks(rng):
    graph, table, query, truth = subgroup({"sex": True}, 1.4)(rng)
    return graph, pd.DataFrame(table, dtype=float).mask(rng.random((600, 4)) < 0.15), query, truth


def little_overlap(rng):
    c = rng.normal(size=1000)
    x = rng.random(1000) < expit(4 * c)
    return (
        BACK_DOOR,
        {"c": c, "x": x, "y": x * (1 + np.sin(2 * c) + c**2 / 2) + c + rng.normal(size=1000)},
        CONTRAST,
        1.5,
    )


def some_overlap(rng):
    c, d = rng.normal(size=(2, 1000))
    x = rng.random(1000) < expit(2 * c)
    return *adjusted([c, d], x, x * (1 + c**2 / 2) + c + d / 2 + rng.normal(size=1000)), CONTRAST, 1.5


def patches(rng):
    """Treatment and outcome both follow a chequered pattern of two covariates, which has a step too."""
    a, b, c = rng.normal(size=(3, 1000))
    pattern = np.sin(3 * a) * np.sin(3 * b) + ((a > 0) & (b > 0.3))
    x = rng.random(1000) < expit(1.5 * pattern - 0.3)
    return *adjusted([a, b, c], x, x + 2 * pattern + a * b + rng.normal(size=1000) / 2), CONTRAST, 1


def fine_pattern(pattern):
    """Treatment and outcome both follow a pattern of two evenly spread covariates."""

    def system(rng):
        a, b, c = rng.uniform(-1.7, 1.7, (3, 1000))
        x = rng.random(1000) < expit(1.5 * pattern(a, b) - 0.3)
        return *adjusted([a, b, c], x, x + 2 * pattern(a, b) + rng.normal(size=1000) / 2), CONTRAST, 1

    return system


def rare_event(rng):
    def chance(x, c):
        return expit(-3 + x + c)

    c, many = rng.normal(size=1500), rng.normal(size=500_000)
    x = rng.random(1500) < expit(c)
    table = {"c": c, "x": x, "y": rng.random(1500) < chance(x, c)}
    return BACK_DOOR, table, CONTRAST, np.mean(chance(1, many) - chance(0, many))


def front_door(rng):
    u, a, b, e = rng.normal(size=(4, 500))
    m = 0.5 * (u + a) + b
    return "x -> m -> y; x <-> y", {"x": u + a, "m": m, "y": m**2 + 2 * u + e}, CONTRAST, 0.25


def instrument(strength, memory=0.0, rows=800):
    def system(rng):
        c, u, a, b, e = (slow(rng, memory, rows) for _ in range(5))
        z = np.sin(c) + a
        x = strength * z + c + u + b
        table = {"c": c, "z": z, "x": x, "y": x + np.cos(2 * c) + 2 * u + e}
        return INSTRUMENT + "; c -> z", table, CONTRAST, 1

    return system


SYSTEMS = {
    "independent": log((0, 0, 0), CONTRAST),
    "independent-60": log((0, 0, 0), CONTRAST, 60),
    "memory-mean": log((0.9, 0.9, 0.9), ONE),
    "memory": log((0.9, 0.9, 0.9), CONTRAST),
    "memory-short": log((0.6, 0.6, 0.6), CONTRAST, 150),
    "memory-long": log((0.98, 0.98, 0.98), CONTRAST, 1000),
    "memory-under-noise": log((0.95, 0.95, 0.95), CONTRAST, 1000, 1.5),
    "memory-quick-cause": log((0.9, 0, 0.9), CONTRAST),
    "mediator-square": mediator("square"),
    "mediator-logarithm": mediator("logarithm"),
    "mediator-saturating": mediator("saturating"),
    "covariates": many_covariates(False),
    "covariates-treated": many_covariates(True),
    "distorted": distorted,
    "patches": patches,
    "ripples": fine_pattern(lambda a, b: np.sin(4 * (a + b))),
    "chessboard": fine_pattern(lambda a, b: (np.floor(1.2 * a) + np.floor(1.2 * b)) % 2),
    "targeted": targeted,
    "ten-levels": ten_levels,
    "subgroup": subgroup({"sex": True}, 1.4),
    "subgroup-at-value": subgroup({"c": 1.0}, 1.12 + 0.5 * np.sin(1.5)),
    "blanks": blanks,
    "little-overlap": little_overlap,
    "some-overlap": some_overlap,
    "rare-event": rare_event,
    "front-door": front_door,
    "instrument": instrument(0.7),
    "instrument-weak": instrument(0.2),
    "instrument-memory": instrument(1, 0.8),
}


def measure(system, seeds):
    rows = []
    for seed in seeds:
        graph, table, query, truth = system(np.random.default_rng(seed))
        start = time.process_time()
        try:
            found = cg.effect(graph, table, "y", **query)
        except cg.InputError:
            continue
        rows.append(
            (found.mean - truth, found.sd, found.lower <= truth <= found.upper, time.process_time() - start)
        )
    error, sd, covered, seconds = np.transpose(rows)
    return {
        "answered": len(rows),
        "bias": error.mean(),
        "rmse": np.sqrt(np.mean(error**2)),
        "sd": np.median(sd),
        "coverage": covered.mean(),
        "seconds": np.median(seconds),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("systems", nargs="*")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    table = {name: measure(SYSTEMS[name], seeds) for name in options.systems or SYSTEMS}
    print(pd.DataFrame(table).T.to_string(float_format="{:.3f}".format))

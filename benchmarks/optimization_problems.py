"""Published test functions, each to be minimised. It needs only numpy, so that the peers can run it too.

A problem with a graph also reports the stages of its formula, as a laboratory reports intermediates.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Problem:
    """`measure` gives y, or {name: value} with y among them. `noise` is the sd of y's measurement."""

    measure: Callable
    ranges: list[tuple[float, float]]
    least: float
    graph: str | None = None
    noise: float = 0.0

    @property
    def trials(self) -> int:
        return 30 if len(self.ranges) <= 3 else 40

    def true(self, x) -> dict[str, float]:
        found = self.measure(np.asarray(x, float))
        return {name: float(v) for name, v in (found if self.graph else {"y": found}).items()}


def running(terms):
    *stages, total = np.cumsum(terms)
    return {f"m{i}": value for i, value in enumerate(stages)} | {"y": total}


def hartmann(weights, centres):
    return lambda x: (
        -np.exp(-(np.array(weights) * (x - 1e-4 * np.array(centres)) ** 2).sum(1)) @ [1, 1.2, 3, 3.2]
    )


hartmann3 = hartmann(
    [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
)
hartmann6 = hartmann(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ],
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
)


def ackley(x):
    square, wave = np.mean(x**2), np.mean(np.cos(2 * np.pi * x))
    return {"square": square, "wave": wave, "y": 20 + np.e - 20 * np.exp(-0.2 * square**0.5) - np.exp(wave)}


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def levy(x):
    w = 1 + (x - 1) / 4
    middle = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return np.sin(np.pi * w[0]) ** 2 + middle.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


def drop_wave(x):
    radius = np.hypot(*x)
    return {"radius": radius, "y": -(1 + np.cos(12 * radius)) / (2 + radius**2 / 2)}


def beale(x):
    return sum((c - x[0] + x[0] * x[1] ** k) ** 2 for k, c in enumerate((1.5, 2.25, 2.625), 1))


def rastrigin(x):
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum()


def zakharov(x):
    weighted = np.arange(1, len(x) + 1) @ x / 2
    return x @ x + weighted**2 + weighted**4


def eggholder(x):
    a, b = x[0], x[1] + 47
    return -b * np.sin(np.sqrt(abs(b + a / 2))) - a * np.sin(np.sqrt(abs(a - b)))


def styblinski_tang(x):
    return (x**4 - 16 * x**2 + 5 * x) / 2


def michalewicz(x):
    return -np.sin(x) * np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20


def dixon_price(x):
    terms = np.arange(2, len(x) + 1) * (2 * x[1:] ** 2 - x[:-1]) ** 2
    terms[0] += (x[0] - 1) ** 2
    return running(terms)


def himmelblau(x):
    first, second = x[0] ** 2 + x[1] - 11, x[0] + x[1] ** 2 - 7
    return {"first": first, "second": second, "y": first**2 + second**2}


def griewank(x):
    bowl, ripple = x @ x / 4000, np.cos(x / np.sqrt(np.arange(1, len(x) + 1))).prod()
    return {"bowl": bowl, "ripple": ripple, "y": 1 + bowl - ripple}


def powell(x):
    a, b, c, d = x
    return running([(a + 10 * b) ** 2, 5 * (c - d) ** 2, (b - 2 * c) ** 4, 10 * (a - d) ** 4])


# The ranges of functions whose least value is at the origin are moved, so that the centre is no help.
DEVELOPMENT = {
    "camel": Problem(camel, [(-3, 3), (-2, 2)], -1.0316285),
    "ackley": Problem(lambda x: ackley(x)["y"], [(-15, 30)] * 3, 0),
    "levy": Problem(levy, [(-10, 10)] * 4, 0),
    "hartmann-6": Problem(hartmann6, [(0, 1)] * 6, -3.322368),
    "hartmann-3, noisy": Problem(hartmann3, [(0, 1)] * 3, -3.86278, noise=0.2),
    "drop-wave": Problem(drop_wave, [(-3, 5.12)] * 2, -1, "{x0, x1} -> radius -> y"),
    "ackley in stages": Problem(ackley, [(-1.5, 2.5)] * 4, 0, "{x0, x1, x2, x3} -> {square, wave} -> y"),
}

# No result on these was seen until the method was final.
HELD_OUT = {
    "beale": Problem(beale, [(-4.5, 4.5)] * 2, 0),
    "eggholder": Problem(eggholder, [(-512, 512)] * 2, -959.6407),
    "rastrigin": Problem(rastrigin, [(-3, 5.12)] * 3, 0),
    "zakharov": Problem(zakharov, [(-5, 10)] * 4, 0),
    "styblinski-tang, noisy": Problem(lambda x: styblinski_tang(x).sum(), [(-5, 5)] * 3, -117.4985, noise=5),
    "himmelblau": Problem(himmelblau, [(-5, 5)] * 2, 0, "{x0, x1} -> {first, second} -> y"),
    "griewank": Problem(griewank, [(-6, 10)] * 3, 0, "{x0, x1, x2} -> {bowl, ripple} -> y"),
    "dixon-price": Problem(
        dixon_price, [(-10, 10)] * 4, 0, "{x0, x1} -> m0; {m0, x1, x2} -> m1; {m1, x2, x3} -> y"
    ),
    "powell": Problem(
        powell, [(-4, 5)] * 4, 0, "{x0, x1} -> m0; {m0, x2, x3} -> m1; {m1, x1, x2} -> m2; {m2, x0, x3} -> y"
    ),
    "michalewicz": Problem(
        lambda x: running(michalewicz(x)),
        [(0, np.pi)] * 5,
        -4.687658,
        "x0 -> m0; {m0, x1} -> m1; {m1, x2} -> m2; {m2, x3} -> m3; {m3, x4} -> y",
    ),
}

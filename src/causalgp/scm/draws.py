"""Draws of the equations from their posterior, as a simulation needs them step by step."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from causalgp.scm.model import SCM
from causalgp.scm.noise import future_jumps

BLOCK = 16  # steps whose levels and random numbers are made at once
_KEPT = 2e7  # coefficients that all equations keep, for later runs over the same steps


def stream(model: SCM, seed: int, name: str, *purpose: int) -> np.random.Generator:
    """Keyed by the series' place in the causal order, which the order of the columns can't change."""
    return np.random.default_rng([seed, model.structure.order.index(name), *purpose])


def term_count(model: SCM) -> int:
    return sum(len(equation.mechanism.terms) + 1 for equation in model.equations.values())


class DrawnMechanism:
    """`count` draws of one mechanism. With `jumps`, strengths that have jumped may do so again."""

    def __init__(self, model: SCM, name: str, seed: int, count: int, jumps: bool) -> None:
        self._model, self._name, self._count = model, name, count
        equation, rng = model.equations[name], stream(model, seed, name, 1)
        self._jumps = future_jumps(model, name, stream(model, seed, name, 2), count) if jumps else []
        self._bent = equation.mechanism.sampler(rng, count) if equation.bends else None
        self._straight = None if equation.bends else equation.mechanism.coefficients(rng, count)
        kept = max(int(_KEPT / (term_count(model) * count)), 1)
        self._slopes: Callable[[int], np.ndarray] = lru_cache(kept)(self._slopes_at)
        self._levels: Callable[[int], np.ndarray] = lru_cache(2)(self._levels_in)

    def __call__(self, step: int, causes: np.ndarray) -> np.ndarray:
        """Its output, for causes of shape (terms, ..., draws)."""
        output = self._levels(step // BLOCK)[step % BLOCK]
        output = output + np.einsum("j...d,jd->...d", causes, self._slopes(coarse(self._model, step)))
        return output + self._bent(step, np.moveaxis(causes, 0, -1)) if self._bent else output

    def _slopes_at(self, step: int) -> np.ndarray:
        steps, terms = np.array([step]), self._model.equations[self._name].mechanism.terms
        slopes = self._straight.slopes(steps)[0] if self._straight else np.zeros((len(terms), self._count))
        for jump in self._jumps:
            if jump.column is not None:
                slopes[jump.column] += jump.at(steps)[0]
        return slopes

    def _levels_in(self, block: int) -> np.ndarray:
        steps = block * BLOCK + np.arange(BLOCK)
        levels = self._straight.level(steps) if self._straight else np.zeros((BLOCK, 1))
        return sum((jump.at(steps) for jump in self._jumps if jump.column is None), levels)


def coarse(model: SCM, step: int) -> int:
    """The step whose strengths stand for this one. Far past the record they are renewed less often."""
    ahead = step - int(model.steps[-1])
    return step - ahead % 2 ** max(max(ahead, 0).bit_length() - 4, 0)

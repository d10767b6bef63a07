"""The Bayesian false discovery rate (Newton and others, 2004)."""

import numpy as np


def discoveries(probabilities: np.ndarray, fdr: float) -> np.ndarray:
    """The longest list, surest first, whose expected share of false ones is within `fdr`.

    Nothing in it is less probable than not.
    """
    ranked = np.argsort(-probabilities, kind="stable")
    chosen = np.zeros(len(ranked), dtype=bool)
    chosen[ranked] = np.cumsum(1 - probabilities[ranked]) <= fdr * np.arange(1, len(ranked) + 1)
    return chosen & (probabilities >= 0.5)

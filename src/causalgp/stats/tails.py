"""How rare a large value is, beyond what a sample has shown: peaks over a threshold (Pickands, 1975)."""

import numpy as np

_SHARE, _FEWEST, _MOST = 0.05, 8, 400  # of a sample's largest values, from which its tail is learned
# Shapes of the generalised Pareto tail, from about a normal's to a Cauchy's. Most noise is near exponential.
_SHAPES = np.linspace(-0.15, 1.05, 13)[:, None, None]
_SHAPE_PRIOR = -np.abs(_SHAPES[..., 0]) / 0.25
_SCALES = np.geomspace(0.2, 5, 21)[:, None]  # over the median excess
_UPSETS = 0.01  # the share of those values that may be upsets, and so no part of the tail


def upper_tail(sample: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The chance that a new value from the sample's source is at least each of `values`.

    It is averaged over the tails that the sample allows, so a short sample finds little surprising.
    """
    ranked = np.sort(sample[~np.isnan(sample)])
    chances = 1 - np.searchsorted(ranked, values) / (len(ranked) + 1)
    count = int(np.clip(_SHARE * len(ranked), _FEWEST, _MOST))
    if len(ranked) < 2 * count:
        return chances
    threshold = ranked[-count - 1]
    unit = max(float(np.median(ranked[-count:] - threshold)), 1e-9)
    excess = (ranked[-count:] - threshold) / unit
    density = _survival(excess) / (_SCALES + _SHAPES * excess).clip(1e-9)
    wide = 0.2 / (1 + excess) ** 1.2
    weights = _SHAPE_PRIOR + np.log((1 - _UPSETS) * density + _UPSETS * wide).sum(axis=-1)
    weights = np.exp(weights - weights.max())
    grid = np.append(0, np.geomspace(0.01, 1e4, 200))
    tail = np.einsum("ij,ijk->k", weights / weights.sum(), _survival(grid)) * count / len(ranked)
    beyond = np.exp(np.interp((values - threshold) / unit, grid, np.log(tail.clip(1e-300))))
    return np.where(values > threshold, beyond, np.where(np.isnan(values), 1.0, chances))


def _survival(excess: np.ndarray) -> np.ndarray:
    return (1 + _SHAPES * excess / _SCALES).clip(1e-30) ** (-1 / _SHAPES)

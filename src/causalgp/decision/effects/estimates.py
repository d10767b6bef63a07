"""Intervals, and how many digits of an estimate are worth showing."""

import math
from typing import Any

import numpy as np

from causalgp.stats.intervals import Z95


def interval(mean: Any, sd: Any, probability: bool = False) -> tuple[Any, Any, Any]:
    """The mean and the ends of its 95% interval; those of a `probability` stay between 0 and 1."""
    if not probability:
        return mean, mean - Z95 * sd, mean + Z95 * sd
    mean = np.clip(mean, 0, 1)
    return mean, np.maximum(mean - Z95 * sd, 0), np.minimum(mean + Z95 * sd, 1)


def figure(value: float, sd: float, digits: int = 4) -> str:
    """With more than `digits` digits where the sd needs them, and as 0 if it is lost in the sd."""
    if abs(value) <= 1e-3 * sd:
        return "0"
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(sd)) + 2 if sd else digits
    return plain(value, min(max(digits, needed), 15))


def plain(value: float, digits: int) -> str:
    """Rounded to `digits`, and without an exponent unless it is tiny or huge."""
    return f"{float(f'{value:.{digits}g}'):.15g}"


def with_interval(mean: float, sd: float, lower: float, upper: float) -> str:
    return f"{figure(mean, sd)} (95% interval {figure(lower, sd)} to {figure(upper, sd)})"

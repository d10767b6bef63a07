"""Columns that say nothing of their own."""

from collections.abc import Collection
from math import remainder

import numpy as np
import pandas as pd

from causalgp.tables.time.steps import spacings

_EXACT = 1e-5  # relative to a column's spread; leaves room for single precision
_FEWEST = 20  # values that an equation needs
_ROUNDED = 0.05  # the most that rounding may leave of a column's spread
_CALENDAR = ("year", "quarter", "month", "day", "weekday", "dayofweek", "dayofyear", "hour", "minute")


def clocks(columns: dict[str, np.ndarray], index: pd.Index) -> dict[str, str]:
    """Why each column that only tells the time, or numbers the rows, is left out."""
    reasons, gaps = {}, spacings(index)
    for name, column in columns.items() if len(index) > 10 else ():
        moves = np.diff(column)
        if not (np.abs(moves) > 0).any():
            continue
        if (np.abs(moves) == 1).all() and np.ptp(moves) == 0:
            reasons[name] = "it only counts the rows"
        elif name in ("column 1", "Unnamed: 0") and (moves > 0).all() and not (column % 1).any():
            reasons[name] = "it only counts the rows"  # an index that pandas saved after a filter
        elif np.ptp(moves / gaps) < 1e-3 * abs(moves[0] / gaps[0]):
            reasons[name] = "it only follows the time, in a straight line"
        elif name.casefold() in _CALENDAR and np.array_equal(column, getattr(index, name.casefold(), ())):
            reasons[name] = "it is a part of the time"
    return reasons


def unusable(columns: dict[str, np.ndarray], drivers: Collection[str]) -> dict[str, str]:
    """Why each (nearly) empty, constant or collinear column is left out, whatever their order."""
    reasons, ranks = {}, {}
    most = max((np.count_nonzero(~np.isnan(column)) for column in columns.values()), default=0)
    for name, column in columns.items():
        values = column[~np.isnan(column)]
        if not len(values):
            reasons[name] = "it is empty"
        elif np.ptp(values) <= 1e-14 * abs(values[0]):
            reasons[name] = f"it is always {values[0]:g}"
        elif len(values) < min(_FEWEST, most / 5):
            reasons[name] = f"it has only {len(values)} values"
        else:
            # Of a collinear set the last goes: the emptiest, or else the widest, which a total usually is.
            ranks[name] = (
                -len(values),
                name not in drivers,
                float(f"{np.abs(values - values.mean()).mean():.9g}"),
                name,
            )
    ranked = {name: columns[name] for name in sorted(ranks, key=lambda name: ranks[name])}
    return reasons | _collinear(ranked)


def _collinear(columns: dict[str, np.ndarray]) -> dict[str, str]:
    """Search sets of columns that have rows in common, until each column has been in one."""
    present = {name: ~np.isnan(column) for name, column in columns.items()}
    reasons: dict[str, str] = {}
    seen: set[str] = set()
    for seed in columns:
        if seed in seen:
            continue
        shared = present[seed]
        chosen: dict[str, np.ndarray] = {}
        for name in columns:
            if name not in reasons and np.count_nonzero(both := shared & present[name]) >= len(chosen) + 6:
                chosen[name], shared = columns[name], both
        seen.update(chosen)
        if len(chosen) > 1:
            reasons |= _relations(chosen, np.flatnonzero(shared))
    return reasons


def _relations(columns: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, str]:
    """Propose relations from a sample of the rows by Gram-Schmidt, and confirm them on all rows."""
    if len(rows) > 2000:
        rows = np.random.default_rng(0).choice(rows, 2000)
    names, sample = list(columns), np.array([column[rows] for column in columns.values()])
    grains = np.array([_grain(values) for values in sample])
    sample -= sample.mean(axis=1, keepdims=True)
    blurs = grains / np.maximum(np.abs(sample).mean(axis=1), 1e-300)
    sample /= np.maximum(np.abs(sample).max(axis=1, keepdims=True), 1e-300)  # squares must not overflow
    sample /= np.maximum(np.linalg.norm(sample, axis=1, keepdims=True), 1e-300)
    basis, reasons = np.empty_like(sample), {}
    kept: list[int] = []
    for at, name in enumerate(names):
        known = basis[: len(kept)]
        rest = sample[at] - (known @ sample[at]) @ known
        rest -= (known @ rest) @ known
        if (size := np.linalg.norm(rest)) > _EXACT:
            if size < min(_ROUNDED, 3 * blurs[[*kept, at]].max()) and len(rows) > 30 + 3 * len(kept):
                inverse = np.linalg.inv(known @ sample[kept].T)
                errors = size * np.linalg.norm(inverse, axis=1) / np.sqrt(len(rows) - len(kept))
                clear = np.abs(inverse @ known @ sample[at]) > 5 * errors
                parts = sorted(names[other] for other in np.array(kept)[clear])
                if parts and _is_rounded(columns[name], [columns[part] for part in parts]):
                    reasons[name] = (
                        f"it is a linear function of {', '.join(map(repr, parts))}, but for rounding"
                    )
                    continue
            basis[len(kept)] = rest / size
            kept.append(at)
        elif kept:
            weights = np.linalg.solve(known @ sample[kept].T, known @ sample[at])
            parts = sorted(names[other] for other, weight in zip(kept, weights) if abs(weight) > _EXACT)
            if parts and _is_exact(columns[name], [columns[part] for part in parts]):
                reasons[name] = f"it is an exact linear function of {', '.join(map(repr, parts))}"
    return reasons


def _is_exact(column: np.ndarray, parts: list[np.ndarray]) -> bool:
    table = np.column_stack([column, *parts])
    table = table[~np.isnan(table).any(axis=1)]
    # A typical deviation, not the variance: one shared spike must not pass for a relation.
    deviations = np.abs(table[:, 0] - np.median(table[:, 0]))
    table -= table.mean(axis=0)
    causes = table[:, 1:] / np.abs(table[:, 1:]).max(axis=0)
    errors = table[:, 0] - causes @ np.linalg.lstsq(causes, table[:, 0], rcond=None)[0]
    return bool(np.sqrt(np.mean(errors**2)) < 2 * _EXACT * np.median(deviations[deviations > 0]))


def _grain(values: np.ndarray) -> float:
    """The last decimal place that these numbers use; 0 if they are not rounded."""
    if (largest := np.abs(values).max()) < 1e15:
        for scale in (10**places for places in range(7)):
            # One value usually shows that a place is not the last.
            if (
                largest * scale >= 0.5
                and abs(remainder(values[0] * scale, 1)) < 1e-4
                and np.abs(values * scale - np.rint(values * scale)).max() < 1e-4
            ):
                return 1 / scale
    return 0.0


def _is_rounded(column: np.ndarray, parts: list[np.ndarray]) -> bool:
    """Whether the errors of a linear relation are no larger than rounding makes them, in every row."""
    table = np.column_stack([column, *parts])
    table = table[~np.isnan(table).any(axis=1)]
    # A column with a handful of values is a setting or a state, and was not rounded.
    grains = np.array([_grain(values) * (len(np.unique(values[:2000])) > 12) for values in table.T])
    deviations = np.abs(table[:, 0] - np.median(table[:, 0]))
    table -= table.mean(axis=0)
    weights = np.concatenate([[1], -np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=None)[0]])
    errors, shares = table @ weights, np.abs(weights) * grains
    limit = min(1.2 * np.sqrt(np.sum(shares**2) / 12), 2 * _ROUNDED * np.median(deviations))
    return bool(errors.std() <= limit and np.abs(errors).max() <= 0.65 * shares.sum())


def curved_twins(columns: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """Pairs in which the first column is a curved function of the second, such as its log or its square."""
    names = sorted(columns)
    rows = np.unique(np.linspace(0, len(columns[names[0]]) - 1, 200).astype(int))
    sample = np.column_stack([columns[name][rows] for name in names])
    jumpy = _turns(sample) >= 10  # series that only trend are functions of each other by accident
    pairs: list[tuple[str, str]] = []
    for at in np.flatnonzero(jumpy):
        order = np.argsort(sample[:, at])
        order = order[~np.isnan(sample[order, at])]
        signs = np.sign(np.diff(sample[order], axis=0))
        few = np.flatnonzero(jumpy & ((signs[1:] * signs[:-1] < 0).sum(axis=0) <= 1))  # a quick bound
        found = (
            names[other]
            for other in few
            if other != at
            and _turns(sample[order, other, None])[0] <= 1
            and np.nansum(signs[:, other] ** 2) >= 30
        )
        pairs += [(name, names[at]) for name in found if (names[at], name) not in pairs]
    return pairs


def _turns(table: np.ndarray) -> np.ndarray:
    """How often each column changes direction, passing over ties and blanks."""
    signs = np.sign(np.nan_to_num(np.diff(table, axis=0)))
    latest = np.maximum.accumulate(np.where(signs != 0, np.arange(len(signs))[:, None], 0), axis=0)
    signs = np.take_along_axis(signs, latest, axis=0)
    return (signs[1:] * signs[:-1] < 0).sum(axis=0)

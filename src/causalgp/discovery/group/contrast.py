"""Differences between sets of subjects, such as patients and controls."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from causalgp.discovery.group.cohort import as_text
from causalgp.discovery.group.evidence import average
from causalgp.discovery.group.fitting import KEYS, Pooled
from causalgp.errors import InputError, unknown_name

type Labels = str | Mapping[Any, Any] | pd.Series


def labels_of(by: Labels, traits: pd.DataFrame) -> dict[str, str]:
    """The label of each subject that has one."""
    if isinstance(by, str):
        if by not in traits:
            usable = ", ".join(map(repr, traits)) or "there is none"
            raise InputError(
                f"Can't contrast by {by!r}. Name a column that differs between subjects but not within "
                f"one ({usable}), or give each subject's label."
            )
        by = traits[by]
    if not isinstance(by, Mapping | pd.Series) or not all(pd.api.types.is_scalar(v) for _, v in by.items()):
        raise InputError("Give a column's name, or each subject's label: {'s1': 'control', 's2': 'patient'}.")
    pairs = {(as_text(subject), as_text(label)): None for subject, label in by.items() if pd.notna(label)}
    for subject, count in Counter(subject for subject, _ in pairs).items():
        if subject not in traits.index:
            raise unknown_name(subject, traits.index, "the contrast's subjects")
        if count > 1:
            raise InputError(f"Subject {subject!r} has {count} labels in the contrast. Give it one.")
    return dict(list(pairs))


def sides(by: Labels, traits: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each label in order of appearance, which subjects have it. Those without one take no part."""
    labels = labels_of(by, traits)
    found = {
        label: traits.index.map(labels.get).to_numpy() == label for label in dict.fromkeys(labels.values())
    }
    if len(found) < 2 or min(members.sum() for members in found.values()) < 2:
        sizes = ", ".join(f"{label!r} has {members.sum()}" for label, members in list(found.items())[:6])
        raise InputError(f"A contrast needs two or more labels with two or more subjects each ({sizes}).")
    return found


def contrast(
    pooled: Pooled,
    members: Mapping[str, np.ndarray],
    edges: np.ndarray,
    pairs: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Each term between each two labels: Welch's test or, with each subject's pair, a paired one."""
    tables = []
    for first, second in combinations(members, 2):
        places = [np.flatnonzero(members[label]) for label in (first, second)]
        if pairs is not None:
            places = _matched(list(pooled.models), places, pairs)
        means, errors = ([pooled.measure(name)[:, each] for each in places] for name in ("mean", "error"))
        one, other = map(_averages, means, errors)
        if pairs is None:
            difference, variance = other["mean"] - one["mean"], one.error**2 + other.error**2
            freedom = variance**2 / sum(side.error**4 / (side.subjects - 1) for side in (one, other))
        else:
            within = _averages(means[1] - means[0], np.hypot(errors[0], errors[1]))
            difference, variance, freedom = within["mean"], within.error**2, within.subjects - 1
        reach = stdtrit(freedom, 0.975) * variance**0.5
        table = pooled.tried[KEYS].assign(
            first=first,
            second=second,
            first_mean=one["mean"],
            second_mean=other["mean"],
            difference=difference,
            lower=difference - reach,
            upper=difference + reach,
            p=2 * stdtr(freedom, -difference.abs() / variance**0.5),
            edge=pooled.tried.index.isin(edges),
        )
        tables.append(table.dropna())
    table = pd.concat(tables, ignore_index=True)
    # Half of the error rate goes to the group's few edges, and half to all other terms.
    weights = 1 / table.groupby("edge").p.transform("size") / table.edge.nunique()
    table["q"] = _adjusted((table.p / (weights * len(table))).to_numpy(float))
    return table.assign(differs=table.q <= pooled.settings.fdr).sort_values(["q", "p"], ignore_index=True)


def _matched(subjects: list[str], places: list[np.ndarray], pairs: Mapping[str, str]) -> list[np.ndarray]:
    """The places of the subjects that have a partner on the other side, pair by pair."""
    keys = [[(pairs[subjects[i]], i) for i in each if subjects[i] in pairs] for each in places]
    for pair, count in (item for each in keys for item in Counter(pair for pair, _ in each).items()):
        if count > 1:
            raise InputError(f"The pair {pair!r} has {count} records with one label. Give it one of each.")
    first, second = map(dict, keys)
    if len(both := [pair for pair in first if pair in second]) < 2:
        raise InputError(f"A paired contrast needs two or more pairs with both labels, and has {len(both)}.")
    return [np.array([side[pair] for pair in both]) for side in (first, second)]


def _averages(means: np.ndarray, errors: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        map(average, means, errors), columns=["mean", "error", "spread", "subjects"], dtype=float
    )


def _adjusted(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjustment. Weighted p-values may exceed 1."""
    descending, q = np.argsort(-p), np.empty(len(p))
    q[descending] = np.minimum.accumulate(p[descending] * len(p) / np.arange(len(p), 0, -1))
    return q.clip(max=1)

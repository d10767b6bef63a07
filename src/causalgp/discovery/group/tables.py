"""A group's tables of terms, edges and strengths."""

import numpy as np
import pandas as pd
from scipy.special import expit

from causalgp.analysis.edges import SETTLED
from causalgp.discovery.group.evidence import average
from causalgp.discovery.group.fitting import KEYS, MEASURES, Pooled
from causalgp.discovery.listing import listed
from causalgp.stats.intervals import Z95


def term_table(pooled: Pooled) -> pd.DataFrame:
    rows = []
    for means, errors, shown in zip(*map(pooled.measure, ("mean", "error", "shown"))):
        each = average(means, errors)
        band = each.mean, each.mean - each.reach, each.mean + each.reach
        rows.append((*band, each.spread, each.subjects, np.nansum(shown), (means * each.mean > 0).sum()))
    columns: dict[str, type] = dict.fromkeys(["mean", "lower", "upper", "sd"], float)
    columns |= dict.fromkeys(["subjects", "shown_by", "same_sign"], int)
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    return pooled.tried[KEYS].assign(probability=expit(pooled.tried.log_odds)).join(table)


def chosen(pooled: Pooled) -> np.ndarray:
    """The places of the edges among the terms."""
    likely = pooled.tried.assign(probability=expit(pooled.tried.log_odds))[pooled.tried.log_odds > 0]
    return likely.index[listed(likely, (likely.log_odds == np.inf).tolist(), pooled.settings.fdr)].to_numpy()


def edge_table(pooled: Pooled, terms: pd.DataFrame, places: np.ndarray) -> pd.DataFrame:
    terms, direction = terms.iloc[places], pooled.tried.direction.iloc[places]

    def mostly(name: str) -> np.ndarray:
        return np.nansum(pooled.measure(name)[places], axis=1) > terms.shown_by.clip(2).to_numpy() / 2

    table = terms[[*KEYS, "probability"]].assign(
        varying=mostly("varying"),
        settled=direction.isin(SETTLED),
        mean=terms["mean"],
        min=np.fmin.reduce(pooled.measure("min")[places], axis=1),
        max=np.fmax.reduce(pooled.measure("max")[places], axis=1),
        direction=direction,
        nonlinear=mostly("nonlinear"),
    )
    return table.reset_index(drop=True)


def strength_table(pooled: Pooled, places: np.ndarray) -> pd.DataFrame:
    keys = pooled.tried[KEYS].iloc[np.repeat(places, len(pooled.models))].reset_index(drop=True)
    keys.insert(0, "subject", list(pooled.models) * len(places))
    table = keys.assign(**{name: pooled.measure(name)[places].ravel() for name in MEASURES}).dropna()
    table = table.assign(lower=table["mean"] - Z95 * table.error, upper=table["mean"] + Z95 * table.error)
    flags = dict.fromkeys(["shown", "varying", "nonlinear"], bool)
    columns = [*keys, "mean", "lower", "upper", "min", "max", *flags]
    return table[columns].astype(flags).reset_index(drop=True)

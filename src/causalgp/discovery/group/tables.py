"""A group's tables of links, terms, edges and strengths."""

import numpy as np
import pandas as pd
from scipy.special import expit

from causalgp.analysis.edges import SETTLED
from causalgp.analysis.links import MEASURES as GAIN_MEASURES
from causalgp.discovery.group.evidence import average, shrunk
from causalgp.discovery.group.fitting import KEYS, PAIR, Pooled
from causalgp.discovery.group.measuring import MEASURES
from causalgp.scm.unoriented import AS_DRAWN
from causalgp.stats.intervals import Z95


def term_table(pooled: Pooled) -> pd.DataFrame:
    rows, probabilities = [], expit(pooled.tried.log_odds)
    for means, errors, shown, p in zip(*map(pooled.measure, ("mean", "error", "shown")), probabilities):
        each = shrunk(average(means, errors), 1.0 if pooled.settings.select else p)
        band = each.mean, each.mean - each.reach, each.mean + each.reach
        rows.append((*band, each.spread, each.subjects, np.nansum(shown), (means * each.mean > 0).sum()))
    columns: dict[str, type] = dict.fromkeys(["mean", "lower", "upper", "sd"], float)
    columns |= dict.fromkeys(["subjects", "shown_by", "same_sign"], int)
    table = pd.DataFrame(rows, columns=list(columns)).astype(columns)
    return pooled.tried[KEYS].assign(probability=probabilities).join(table)


def link_table(pooled: Pooled, edges: pd.DataFrame) -> pd.DataFrame:
    """A link is as settled as its least settled lag."""
    edges = edges.assign(as_drawn=[AS_DRAWN.get(grounds, 1.0) for grounds in edges.direction])
    lags = edges[edges.cause != edges.effect].sort_values(["settled", "lag"]).groupby(PAIR)
    flags = {"as_drawn": ("as_drawn", "max")} | {name: (name, "any") for name in ("varying", "nonlinear")}
    told = lags.agg(
        settled=("settled", "all"), direction=("direction", "first"), delay=("lag", "min"), **flags
    )
    table = pooled.links.join(told, on=PAIR, how="inner").reset_index(drop=True)
    table["probability"] = expit(table.log_odds) * table.as_drawn
    table["measure"] = table.effect.map(lambda name: GAIN_MEASURES[pooled.likelihoods[name]]).astype(str)
    belief, size = ["probability", "settled", "direction", "varying"], ["delay", "gain", "lower", "upper"]
    return table[[*PAIR, *belief, *size, "measure", "nonlinear", "subjects", "shown_by", "same_sign"]]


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

"""The tables of terms and edges."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit

from causalgp.discovery.model import Z95, Model
from causalgp.discovery.terms import Term, in_force

SETTLED = ("time order", "given", "decided")
_KEYS = {"cause": str, "effect": str, "lag": int}
_COLUMNS = _KEYS | {"probability": float, "varying": bool, "settled": bool}
_COLUMNS |= {"mean": float, "min": float, "max": float, "direction": str, "nonlinear": bool}


def term_table(model: Model) -> pd.DataFrame:
    rows = []
    for effect, equation in model.equations.items():
        for term, belief in sorted(equation.beliefs.items()):
            present, varying = expit(belief.log_odds), expit(belief.varying_odds)
            rows.append(
                (term.cause, effect, term.lag, 1 - present, present * (1 - varying), present * varying)
            )
    return pd.DataFrame(rows, columns=[*_KEYS, "absent", "constant", "varying"])


def discoveries(probabilities: np.ndarray, fdr: float) -> np.ndarray:
    """The longest list, surest first, in which the expected share of false ones is within `fdr`."""
    ranked = np.argsort(-probabilities, kind="stable")
    chosen = np.zeros(len(ranked), dtype=bool)
    chosen[ranked] = np.cumsum(1 - probabilities[ranked]) <= fdr * np.arange(1, len(ranked) + 1)
    return chosen


def edge_table(model: Model) -> pd.DataFrame:
    rows = []
    for effect, equation in model.equations.items():
        knots = model.knots(effect, 2048)
        for term in sorted(
            equation.mechanism.terms, key=lambda term: (model.names.index(term.cause), term.lag)
        ):
            belief, pair = equation.beliefs[term], (term.cause, effect)
            direction = "time order" if term.lag else model.structure.directions.get(pair, "undecided")
            varying = belief.varying_odds > 0 or (term.lag == 0 and pair in model.structure.windows)
            curve = model.strength(term, effect, knots).mean
            strengths = curve.mean(), curve.min(), curve.max()
            labels = expit(belief.log_odds), varying, direction in SETTLED
            rows.append(
                (*pair, term.lag, *labels, *strengths, direction, bool(equation.mechanism.partners(term)))
            )
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    required = [model.equations[e].beliefs[Term(c, lag)].log_odds == np.inf for c, e, lag, *_ in rows]
    return table[listed(table, required, model.settings.fdr)].reset_index(drop=True)


def listed(table: pd.DataFrame, required: Sequence[bool], fdr: float) -> np.ndarray:
    """Which rows of an edge table pass.

    Own lags and required edges are judged apart: they are all but certain, and would buy room for
    doubtful edges between series.
    """
    kind, chosen = np.where(required, 2, table.cause == table.effect), np.zeros(len(table), dtype=bool)
    for each in range(3):
        chosen[kind == each] = discoveries(table.probability.to_numpy()[kind == each], fdr)
    return chosen


def as_graph(names: Sequence[str], edges: pd.DataFrame) -> nx.MultiDiGraph:
    """The edges as a graph, keyed by lag, with the table's other columns as attributes."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(names)
    for edge in edges.to_dict("records"):
        graph.add_edge(edge.pop("cause"), edge.pop("effect"), key=edge["lag"], **edge)
    return graph


def acts(model: Model, term: Term, effect: str, steps: np.ndarray) -> np.ndarray:
    """At which steps the band of a term's slope, or of its bend, excludes zero."""
    mechanism = model.equations[effect].mechanism
    slope, bend = (
        abs(part.mean) > Z95 * part.sd for part in (mechanism.slope(term, steps), mechanism.bend(term, steps))
    )
    return (slope | bend) & in_force(model.structure.windows, term, effect, steps)


def edges_at(model: Model, edges: pd.DataFrame, step: int) -> pd.DataFrame:
    """Those edges that are in force at a step: the constant ones, and the others where they act."""
    now, rows = np.array([step]), []
    for edge in edges.itertuples():
        term = Term(edge.cause, edge.lag)
        if not edge.varying or acts(model, term, edge.effect, now)[0]:
            strength = model.strength(term, edge.effect, now)
            mean, reach = strength.mean[0], Z95 * strength.sd[0]
            rows.append((edge.cause, edge.effect, edge.lag, mean, mean - reach, mean + reach, edge.settled))
    columns = _KEYS | {"strength": float, "lower": float, "upper": float, "settled": bool}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)

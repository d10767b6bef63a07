"""The tables of terms and edges."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import expit
lazy import networkx as nx

from causalgp.scm.equation import Equation
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term, in_force
from causalgp.stats.intervals import Z95

SETTLED = ("time order", "given", "decided")
_FEW_LAGS = 3
_KEYS = {"cause": str, "effect": str, "lag": int}
_COLUMNS = _KEYS | {"probability": float, "varying": bool, "settled": bool}
_COLUMNS |= {"mean": float, "min": float, "max": float, "direction": str, "nonlinear": bool}


def chances(equation: Equation, term: Term) -> tuple[float, float]:
    """The probability that a term is present, and that it varies if it is."""
    if belief := equation.beliefs.get(term):
        return expit(belief.log_odds), expit(belief.varying_odds)
    return equation.links[term.cause].probability, equation.links[term.cause].varying


def term_table(model: SCM) -> pd.DataFrame:
    rows = []
    for effect, equation in model.equations.items():
        for term in sorted({*equation.beliefs, *equation.mechanism.terms}):
            present, varying = chances(equation, term)
            rows.append(
                (term.cause, effect, term.lag, 1 - present, present * (1 - varying), present * varying)
            )
    return pd.DataFrame(rows, columns=[*_KEYS, "absent", "constant", "varying"])


def direction_of(model: SCM, term: Term, effect: str) -> str:
    """Why an edge is taken to point this way: one of `SETTLED`, or why that is a guess."""
    if term.lag:
        return model.equations[effect].links[term.cause].grounds or "time order"
    return model.structure.directions.get((term.cause, effect), "undecided")


def edge_table(model: SCM) -> pd.DataFrame:
    rows = []
    for effect, equation in model.equations.items():
        curves = model.mean_strengths(effect, model.knots(effect, 2048))
        for term in sorted(equation.listed, key=lambda term: (model.names.index(term.cause), term.lag)):
            (probability, varying), direction = chances(equation, term), direction_of(model, term, effect)
            turns = term.lag == 0 and (term.cause, effect) in model.structure.windows
            curve, bends = curves[term], bool(equation.mechanism.partners(term))
            labels = probability, varying > 0.5 or turns, direction in SETTLED
            strengths = curve.mean(), curve.min(), curve.max()
            rows.append((term.cause, effect, term.lag, *labels, *strengths, direction, bends))
    table = pd.DataFrame(rows, columns=list(_COLUMNS))
    return table if rows else table.astype(_COLUMNS)


def leading(edges: pd.DataFrame) -> pd.DataFrame:
    """The varying edges. The many lags of a spread response change together, so one stands for them."""
    varying = edges[edges.varying]
    ranges = (varying["max"] - varying["min"]).groupby([varying.cause, varying.effect])
    return varying[
        (ranges.transform("size") <= _FEW_LAGS) | (ranges.rank(method="first", ascending=False) == 1)
    ]


def as_graph(names: Sequence[str], edges: pd.DataFrame) -> nx.MultiDiGraph:
    """The edges as a graph, keyed by lag, with the table's other columns as attributes."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(names)
    for edge in edges.to_dict("records"):
        graph.add_edge(edge.pop("cause"), edge.pop("effect"), key=edge["lag"], **edge)
    return graph


def acts(model: SCM, term: Term, effect: str, steps: np.ndarray) -> np.ndarray:
    """At which steps the band of a term's slope, or of its bend, excludes zero."""
    mechanism = model.equations[effect].mechanism
    slope, bend = (
        abs(part.mean) > Z95 * part.sd for part in (mechanism.slope(term, steps), mechanism.bend(term, steps))
    )
    return (slope | bend) & in_force(model.structure.windows, term, effect, steps)


def edges_at(model: SCM, edges: pd.DataFrame, step: int) -> pd.DataFrame:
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

"""The record as a few periods with a graph each, and the differences between two periods."""

from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from causalgp.analysis.changes import curves
from causalgp.analysis.edges import acts, leading
from causalgp.errors import InputError
from causalgp.scm.linearised import link_slope
from causalgp.scm.model import SCM
from causalgp.scm.terms import Gaussian, Term, in_force
from causalgp.stats.intervals import Z95

NOTABLE = 0.03  # share of all variation in the strengths that a cut must explain
_POINTS = 2048  # at which a curve is read, for its average
_KEYS = {"cause": str, "effect": str, "lag": int}


@dataclass(frozen=True, eq=False)
class Period:
    """A stretch of the record, both ends included, and the edges in force with their average strength."""

    start: Any
    end: Any
    edges: pd.DataFrame

    def __repr__(self) -> str:
        edges = (
            self.edges.to_string(index=False, float_format="{:.3g}".format)
            if len(self.edges)
            else "No edges."
        )
        return f"{self.start} to {self.end}\n{edges}"


def periods(model: SCM, edges: pd.DataFrame, changes: pd.DataFrame, most: int) -> list[Period]:
    """Cut the record at those dated changes that explain most of how the strengths vary."""
    index = model.panel.timeline.index
    return [
        Period(index[rows.start], index[rows.stop - 1], _in_force(model, edges, changes, rows))
        for rows in period_rows(model, edges, changes, most)
    ]


def period_rows(model: SCM, edges: pd.DataFrame, changes: pd.DataFrame, most: int) -> list[slice]:
    if not isinstance(most, Integral) or most < 1:
        raise InputError(f"most is {most!r}. Give a number of periods, 1 or more.")
    index = model.panel.timeline.index
    cuts = np.unique([0, *index.get_indexer(changes.time), len(index)])
    if len(cuts) > 2:
        cuts = _thinned(_sums(model, leading(edges), cuts), cuts, most)
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _sums(model: SCM, edges: pd.DataFrame, cuts: np.ndarray) -> np.ndarray:
    """Each strength's running total at each cut, scaled so that their joint variation is 1."""
    totals, variation = [], 0.0
    for edge in edges.itertuples():
        knots = model.knots(edge.effect, _POINTS)
        term = Term(edge.cause, edge.lag)
        for each in curves(model, term, edge.effect, knots):
            curve = np.interp(
                model.steps, knots, each.mean * in_force(model.structure.windows, term, edge.effect, knots)
            )
            totals.append(np.append(0, np.cumsum(curve))[cuts])
            variation += len(curve) * curve.var()
    return np.transpose(totals) / np.sqrt(variation)


def _thinned(sums: np.ndarray, cuts: np.ndarray, most: int) -> np.ndarray:
    """Merge the two most alike neighbours until few periods are left and all differ notably."""
    while len(cuts) > 2:
        sizes = np.diff(cuts)
        means = np.diff(sums, axis=0) / sizes[:, None]
        losses = (np.diff(means, axis=0) ** 2).sum(axis=1) / (1 / sizes[1:] + 1 / sizes[:-1])
        if len(sizes) <= most and losses.min() >= NOTABLE:
            break
        sums, cuts = (np.delete(values, losses.argmin() + 1, axis=0) for values in (sums, cuts))
    return cuts


def _average(model: SCM, term: Term, effect: str, rows: slice, varying: bool) -> Gaussian:
    """A strength's average over some rows, as one value."""
    steps, points = model.steps[rows], _POINTS if varying else 64
    if len(steps) > points:  # the golden ratio's multiples keep in step with no swing
        steps = steps[np.sort(np.arange(points) * 0.6180339887 % 1 * len(steps)).astype(int)]
    curve = model.strength(term, effect, steps)
    return Gaussian(curve.mean.mean(keepdims=True), curve.cov_factor.mean(axis=0, keepdims=True))


def _in_force(model: SCM, edges: pd.DataFrame, changes: pd.DataFrame, rows: slice) -> pd.DataFrame:
    """The edges that act in most of these rows. One that swings through zero acts, whatever its average."""
    steps, found = model.steps[rows], []
    probes = steps[np.linspace(0, len(steps) - 1, min(len(steps), 257)).astype(int)]
    for edge in edges.itertuples():
        term = Term(edge.cause, edge.lag)
        own = changes[
            (changes.cause == edge.cause) & (changes.effect == edge.effect) & (changes.lag == edge.lag)
        ]
        holds = in_force(model.structure.windows, term, edge.effect, probes) & ~_absent(model, own, probes)
        average = _average(model, term, edge.effect, rows, edge.varying)
        mean, reach = average.mean[0], Z95 * average.sd[0]
        shows = not edge.varying or abs(mean) > reach or acts(model, term, edge.effect, probes).mean() > 0.25
        if holds.mean() >= 0.5 and shows:
            found.append((edge.cause, edge.effect, edge.lag, mean, mean - reach, mean + reach, edge.settled))
    columns = _KEYS | {"strength": float, "lower": float, "upper": float, "settled": bool}
    return pd.DataFrame(found, columns=list(columns)).astype(columns)


def _absent(model: SCM, changes: pd.DataFrame, steps: np.ndarray) -> np.ndarray:
    """Whether one edge has vanished, or is yet to appear, at each step."""
    dates = model.steps[model.panel.timeline.index.get_indexer(changes.time)]
    kinds = changes.change.to_list()
    absent = [last == "vanishes" or coming == "appears" for last, coming in pairwise([None, *kinds, None])]
    return np.array(absent)[np.searchsorted(dates, steps, side="right")]


def compare(model: SCM, edges: pd.DataFrame, first: Any, second: Any) -> pd.DataFrame:
    """Each edge's average strength in two periods, and the second less the first with a 95% interval.

    The prior pulls a small difference towards none, and a constant edge has none by construction. So the
    interval also covers what a plain regression of the residuals in each period allows.
    `differs` is stricter than the interval: it allows for the number of edges that are compared.
    """
    spans, found = [_rows(model, period) for period in (first, second)], []
    for effect, own in edges.groupby("effect", sort=False):
        terms, leftovers = (
            model.equations[effect].listed,
            [_leftover(model, effect, s) for s in spans],
        )
        for edge in own.itertuples():
            term, ratio = Term(edge.cause, edge.lag), model.ratio(edge.cause, effect)
            a, b = (_average(model, term, effect, rows, edge.varying) for rows in spans)
            (bias_a, sd_a), (bias_b, sd_b) = (ratio * each[:, terms.index(term)] for each in leftovers)
            change = b.mean[0] - a.mean[0]
            centres = np.array([change, change + bias_b - bias_a])
            sds = np.array([np.linalg.norm(b.cov_factor - a.cov_factor), np.hypot(sd_a, sd_b)])
            lower, upper = (centres - Z95 * sds).min(), (centres + Z95 * sds).max()
            differs = (centres * np.sign(change) > ndtri(1 - 0.025 / len(edges)) * sds).all()
            found.append((edge.cause, effect, edge.lag, *a.mean, *b.mean, change, lower, upper, differs))
    columns = (
        _KEYS | dict.fromkeys(["first", "second", "difference", "lower", "upper"], float) | {"differs": bool}
    )
    return pd.DataFrame(found, columns=list(columns)).astype(columns)


def _leftover(model: SCM, effect: str, rows: slice) -> np.ndarray:
    """The residuals' slopes on the equation's terms in these rows, and below them their standard errors."""
    equation, steps, terms = (
        model.equations[effect],
        model.steps[rows],
        model.equations[effect].listed,
    )
    columns = []
    for term in terms:
        (centre, unit), acts_then = (
            model.scales[term.cause],
            in_force(model.structure.windows, term, effect, steps),
        )
        cause = (model.panel.lagged(model.names.index(term.cause), term.lag)[rows] - centre) / unit
        columns.append(np.nan_to_num(cause) * acts_then * link_slope(model, term, effect))
    causes = np.column_stack([*columns, np.ones(len(steps))])
    used = ~np.isnan(equation.residual[rows])
    causes = causes[used] / equation.scale[rows][used, None]
    variance = np.nanvar(equation.shocks) * equation.inflation**2
    # The unit prior only matters where the period has too few rows to say anything.
    covariance = np.linalg.inv(causes.T @ causes / variance + np.eye(len(terms) + 1))
    slopes = covariance @ causes.T @ equation.shocks[rows][used] / variance
    share = [in_force(model.structure.windows, term, effect, steps).mean() for term in terms]
    return np.array([slopes, np.sqrt(covariance.diagonal())])[:, :-1] * share


def _rows(model: SCM, period: Any) -> slice:
    """The rows of a Period, a (start, end) pair, a slice, or a partial date such as "2008"."""
    index = model.panel.timeline.index
    if isinstance(period, Period | slice):
        period = period.start, period.end if isinstance(period, Period) else period.stop
    ends = (period, period) if isinstance(period, str | pd.Period) else period
    try:
        start, end = ends
        rows = index.slice_indexer(_label(start, index, "start"), _label(end, index, "end"))
    except TypeError, ValueError, KeyError:
        raise InputError(
            f"{period!r} is not a period. Give (start, end), each like {index[-1]} or None."
        ) from None
    if not len(index[rows]):
        raise InputError(
            f"The period {period!r} has no rows. The record runs from {index[0]} to {index[-1]}."
        )
    return rows


def _label(time: Any, index: pd.Index, side: str) -> Any:
    """A time as pandas slices by it. As text, a year or a day stands for all of it."""
    if time is None or index.dtype.kind in "iuf":
        return None if time is None else float(time)
    if isinstance(time, pd.Period) and not isinstance(index, pd.PeriodIndex):
        time = getattr(time, f"{side}_time")
    return time if getattr(time, "tzinfo", None) or isinstance(time, pd.Period) else str(time)

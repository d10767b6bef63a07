"""Dating the changes of edges: those that the joint posterior is sure of, not its wiggles."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalgp.analysis.edges import leading
from causalgp.scm.linearised import link_slope
from causalgp.scm.model import SCM
from causalgp.scm.terms import Gaussian, Term, in_force
from causalgp.stats.intervals import Z95

COLUMNS = ["time", "cause", "effect", "lag", "change", "before", "after", "earliest", "latest"]
FAINT = 0.25  # share of an edge's peak below which it may be absent
SURE = 3.0  # standard deviations that make a jump, or a strength beside one


class Change(NamedTuple):
    """Its times are grid steps."""

    step: int
    kind: str
    before: float
    after: float
    earliest: int
    latest: int


def change_table(model: SCM, edges: pd.DataFrame) -> pd.DataFrame:
    """One row for each change of these edges, in time order."""
    rows = []
    for edge in leading(edges).itertuples():
        for change in _changes(model, Term(edge.cause, edge.lag), edge.effect):
            rows.append((change.step, edge.cause, edge.effect, edge.lag, *change[1:]))
    table = pd.DataFrame(sorted(rows, key=lambda row: (row[0], -abs(row[6] - row[5]))), columns=COLUMNS)
    table = table.drop_duplicates(["time", "cause", "effect"], ignore_index=True)  # lags that change as one
    for column in ("time", "earliest", "latest"):
        table[column] = model.panel.timeline.index[np.searchsorted(model.steps, table[column].to_numpy(int))]
    return table.astype(
        {"cause": str, "effect": str, "lag": int, "change": str, "before": float, "after": float}
    )


def _changes(model: SCM, term: Term, effect: str) -> Iterator[Change]:
    windows, mechanism = model.structure.windows, model.equations[effect].mechanism
    spans = () if term.lag else windows.get((term.cause, effect), ())
    jumps = [
        step
        for step in mechanism.jumps(term)
        if 0 < step <= model.steps[-1] and in_force(windows, term, effect, np.array([step - 1, step])).all()
    ]
    turns = [int(end) for span in spans for end in span if np.isfinite(end)]
    cuts = sorted({0, *jumps, *turns, int(model.steps[-1]) + 1})
    for before, step, after in zip(cuts, cuts[1:], cuts[2:]):
        if step in jumps:
            yield from _jump(model, term, effect, step, (before, after))
        elif any(step == start for start, _ in spans):
            yield _turn(model, term, effect, step, (before, after))
    ramps = list(_ramps(model, term, effect))
    yield from ramps
    knots = model.knots(effect, 4096)
    curve, *others = curves(model, term, effect, knots)
    threshold = simultaneous(curve)
    for start, stop in pairwise(np.searchsorted(knots, cuts)):
        if stop - start > 1 and in_force(windows, term, effect, knots[start : start + 1])[0]:
            part = Gaussian(curve.mean[start:stop], curve.cov_factor[start:stop])
            lesser = [other.mean[start:stop] for other in others]
            for kind, ends, dates in _Stretch(knots[start:stop], part, threshold, lesser).changes():
                before, after = model.strength(term, effect, ends).mean
                if not any(ramp.earliest <= dates[1] <= ramp.latest for ramp in ramps):
                    yield Change(dates[1], kind, before, after, dates[0], dates[2])


def curves(model: SCM, term: Term, effect: str, steps: np.ndarray) -> list[Gaussian]:
    """A term's slope in standard units and, if it bends, its bend too; the greater first."""
    mechanism = model.equations[effect].mechanism
    both = [
        mechanism.slope(term, steps),
        *([mechanism.bend(term, steps)] if mechanism.partners(term) else []),
    ]
    return sorted(both, key=lambda curve: -np.abs(curve.mean).max())


def simultaneous(curve: Gaussian) -> float:
    """The standard deviations that a curve's error exceeds anywhere with chance 5%, by Rice's formula."""
    directions = curve.cov_factor / curve.sd.clip(1e-300)[:, None]
    length = np.linalg.norm(np.diff(directions, axis=0), axis=1).sum()
    return float(np.sqrt(2 * np.log((length / np.pi + 0.35) / 0.05)))


def _jump(model: SCM, term: Term, effect: str, step: int, within: tuple[int, int]) -> Iterator[Change]:
    for kind, before, after in _between(model, term, effect, (step - 1, step), "jumps"):
        yield Change(step, kind, before, after, *_leeway(model, [(term, effect)], step, within))


def _ramps(model: SCM, term: Term, effect: str) -> Iterator[Change]:
    for ramp in model.equations[effect].mechanism.ramps(term):
        first, last = np.clip(ramp, 0, model.steps[-1]).tolist()
        if in_force(model.structure.windows, term, effect, np.array(ramp)).all():
            for kind, before, after in _between(model, term, effect, (first, last), "ramps"):
                yield Change((first + last) // 2, kind, before, after, first, last)


def _between(
    model: SCM, term: Term, effect: str, steps: tuple[int, int], plain: str
) -> Iterator[tuple[str, float, float]]:
    """If the strength surely differs between two steps, the name of that change and both strengths."""
    sides = model.strength(term, effect, np.array(steps))
    (before, after), sizes = sides.mean, np.abs(sides.mean)
    if abs(after - before) < SURE * np.linalg.norm(sides.cov_factor[1] - sides.cov_factor[0]):
        return
    present = sizes > SURE * sides.sd
    absent = ~present & present[::-1] & (sizes + Z95 * sides.sd < 2 * FAINT * sizes[::-1])
    kind = "changes sign" if present.all() and before * after < 0 else plain
    absent &= not model.equations[effect].mechanism.partners(term)  # its bend goes on
    yield "appears" if absent[0] else "vanishes" if absent[1] else kind, before, after


def _turn(model: SCM, term: Term, effect: str, step: int, within: tuple[int, int]) -> Change:
    edges = [(Term(effect, 0), term.cause), (term, effect)]
    before, after = (
        model.strength(*edge, np.array([step + side])).mean[0]
        if edge[0] in model.equations[edge[1]].mechanism.terms
        else 0.0
        for edge, side in zip(edges, (-1, 0))
    )
    return Change(step, "turns round", before, after, *_leeway(model, edges, step, within))


def _leeway(model: SCM, edges: list[tuple[Term, str]], step: int, within: tuple[int, int]) -> tuple[int, int]:
    """A 95% interval for a break, from how well each row near it would fit on the other side."""
    first, cut, last = np.searchsorted(model.steps, [within[0], step, within[1]])
    rows = np.arange(first, last)
    gain = np.zeros(len(rows))  # of being before the break
    for term, effect in edges:
        equation, (centre, unit) = model.equations[effect], model.scales[term.cause]
        if term in equation.mechanism.terms:
            before, after = model.strength(term, effect, np.array([step - 1, step])).mean
            cause = model.panel.lagged(model.names.index(term.cause), term.lag)[rows]
            shift = (after - before) / model.ratio(term.cause, effect) * (cause - centre) / unit
            shift *= link_slope(model, term, effect)
            early = equation.residual[rows] + shift * (rows >= cut)
            fits = -3 * np.log1p((np.array([early, early - shift]) / equation.scale[rows]) ** 2 / 5)  # t(5)
            gain += np.nan_to_num(fits[0] - fits[1])
    profile = np.cumsum(gain) - gain
    chances = np.cumsum(np.exp(profile - profile.max())) if len(rows) else np.ones(1)
    low, high = model.steps[first + np.searchsorted(chances, chances[-1] * np.array([0.025, 0.975]))]
    return min(int(low), step), max(int(high), step)


def _runs(flags: np.ndarray) -> list[slice]:
    ends = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in zip(ends[::2], ends[1::2])]


@dataclass(frozen=True)
class _Stretch:
    """Part of a strength's curve, without jumps."""

    steps: np.ndarray
    curve: Gaussian
    threshold: float
    others: list[np.ndarray]  # the lesser ways in which the edge acts

    def changes(self) -> Iterator[tuple[str, np.ndarray, list[int]]]:
        """Each change's kind, the steps that stand for before and after, and its date between bounds."""
        mean, sd = self.curve.mean, self.curve.sd
        sure = np.abs(mean) > self.threshold * sd
        if not sure.any():
            return
        peak = np.abs(mean[sure]).max()
        rests = [run for run in _runs(np.abs(mean) < FAINT * peak) if self._at_rest(run, peak)]
        states = np.where(sure, np.sign(mean), np.nan)
        for run in rests:
            states[run] = 0
        known = np.flatnonzero(~np.isnan(states))
        phases = np.split(known, np.flatnonzero(np.diff(states[known])) + 1)
        for first, second in pairwise(phases):
            signs = states[first[0]], states[second[0]]
            start, stop = self._typical(first, signs[0]), self._typical(second, signs[1])
            kind = "appears" if not signs[0] else "changes sign" if signs[1] else "vanishes"
            yield kind, self.steps[[start, stop]], self._crossing(kind, start, stop, sd)

    def _at_rest(self, run: slice, peak: float) -> bool:
        """Whether the edge is absent here: known to be near zero, for longer than it takes to rise."""
        strong = np.flatnonzero(np.abs(self.curve.mean) > (1 - FAINT) * peak)
        start, stop = self.steps[run.start], self.steps[run.stop - 1]
        rise = np.minimum(np.abs(self.steps[strong] - start), np.abs(self.steps[strong] - stop)).min()
        margin = (run.stop - run.start) // 5
        core = slice(run.start + margin, run.stop - margin)
        size, sd = abs(self.curve.mean[core].mean()), np.linalg.norm(self.curve.cov_factor[core].mean(axis=0))
        nothing = size < max(Z95 * sd, FAINT * peak / 3) and size + Z95 * sd < 1.5 * FAINT * peak
        quiet = all(abs(other[core].mean()) < FAINT * peak for other in self.others)
        return bool(nothing and quiet and stop - start > 1.5 * rise)

    def _typical(self, phase: np.ndarray, sign: float) -> int:
        """The place that stands for a phase: a strong one, or the middle of a rest."""
        if not sign:
            return int(phase[len(phase) // 2])
        return int(phase[np.argsort(np.abs(self.curve.mean[phase]))[3 * len(phase) // 4]])

    def _crossing(self, kind: str, start: int, stop: int, sd: np.ndarray) -> list[int]:
        """Where the curve passes zero between two places or, from or to a rest, half of its strength."""
        steps, mean, reach = (values[start : stop + 1] for values in (self.steps, self.curve.mean, Z95 * sd))
        level = 0.0 if kind == "changes sign" else (mean[0] + mean[-1]) / 2
        past = (mean - level) * np.sign(mean[-1] - mean[0])
        crossed = np.argmin(np.cumsum(past) - past)
        clear_before = np.flatnonzero((past < -reach)[:crossed])
        clear_after = np.flatnonzero((past > reach)[crossed:]) + crossed
        earliest, latest = steps[max(clear_before, default=0)], steps[min(clear_after, default=-1)]
        return [int(earliest), int(steps[crossed]), int(latest)]

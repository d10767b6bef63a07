"""Weighing one term exactly, given the others: constant, or varying and how."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from causalgp.gp.basis import Bins, Layout
from causalgp.gp.evidence import AMPLITUDES, LOG_PRIOR, ladder_for, log_sum, split_fixed
from causalgp.gp.posterior import Posterior, Shape

SLOW = 11  # the finest rung that is cheap


@dataclass(frozen=True)
class Column:
    """A regressor and the prior of its coefficient."""

    values: np.ndarray
    present: np.ndarray | None = None  # rows with a measured value; None for all
    log_odds: float = np.inf  # of being in the model at all
    variance: float = 0.36  # of the constant part
    unit: float = 1.0  # of the varying part's amplitude
    varying_odds: float = -0.4  # log odds of varying, if present
    shortest: float = 0.0  # the least length scale, in grid steps
    may_jump: bool = True
    pooled: bool = True  # is its smoothness likely to resemble that of other pooled terms?
    trend: bool = False  # suspect from the start that it varies
    breaks: tuple[int, ...] = ()  # steps at which to suspect jumps from the start
    shared: tuple[int, ...] = ()  # steps at which many series jump, so that one more costs little

    def constant(self) -> Shape:
        return Shape(Layout(), np.array([self.variance]), log_prior=self.cost)

    def first_guess(self, bins: Bins) -> Shape:
        """The shape with which a fresh search begins.

        A trend or a jump looks much like a long memory, and a search that begins with the memory
        alone goes on to explain the rest by other series.
        """
        breaks, ladder = (
            tuple(sorted({step - step % bins.width for step in self.shared or self.breaks} - {0})),
            ladder_for(bins),
        )
        rung = min(4, ladder.top, ladder.rung_of(self.shortest)) if self.trend else -1
        waves = ladder.roots[0][rung] ** 2 if self.trend else []
        variances = np.array([self.variance, *[1.0] * len(breaks), *waves])
        return Shape(Layout(len(waves), breaks), variances, rung, self.cost)

    @cached_property
    def cost(self) -> float:
        """The log prior of being constant, against being absent."""
        return (self.log_odds if np.isfinite(self.log_odds) else 0.0) - float(
            np.logaddexp(0, self.varying_odds)
        )


@dataclass(frozen=True)
class Assessment:
    """A term's best shape given the others, and the evidence for it."""

    shape: Shape
    gain: float  # log odds against leaving it out, as if that were allowed
    varying_odds: float
    table: np.ndarray | None = None


def assess(
    rest: Posterior,
    j: int,
    column: Column,
    rungs: range,
    kernels: int = 1,
    fixed: Shape | None = None,
    grid_prior: np.ndarray = LOG_PRIOR,
) -> Assessment:
    """Weigh term `j` exactly. `fixed` is its part that has no cosines: by default, a constant."""
    fixed, ladder = fixed or column.constant(), ladder_for(rest.sums.bins)
    waves = len(ladder.roots[0][rungs[-1]]) if rungs else 0
    information, score = rest.conditional(j, Layout(waves, fixed.layout.breaks))
    evidence, information, score = split_fixed(information, score, fixed.variances)
    if not rungs:
        return Assessment(fixed, evidence + fixed.log_prior, -np.inf)
    table = ladder.table(information, score, column.unit, rungs, kernels)
    weighted = table + grid_prior
    odds = column.varying_odds + log_sum(weighted) + np.log(len(table) / kernels)
    log_prior = fixed.log_prior + float(np.logaddexp(0, odds))
    shape = replace(fixed, log_prior=log_prior)
    if odds > 0:
        kernel, rung, amplitude = cell = np.unravel_index(weighted.argmax(), table.shape)
        variances = (column.unit * AMPLITUDES[amplitude] * ladder.roots[kernel][rung][:waves]) ** 2
        layout = Layout(len(variances), fixed.layout.breaks)
        shape = Shape(
            layout, np.concatenate([fixed.variances, variances]), int(rung), log_prior - table[cell]
        )
    return Assessment(shape, evidence + log_prior, odds, table)


def rungs_up_to(top: int) -> range:
    """The ladder up to `top`; of the costly rungs, only the last few."""
    return range(0 if top <= SLOW + 1 else top - 2, top + 1)

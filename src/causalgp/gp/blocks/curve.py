"""A regressor whose coefficient is a constant, or a curve over time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from math import exp, inf, log, log1p

import numpy as np

from causalgp.gp.basis import Bins, Layout
from causalgp.gp.blocks.length_scales import grid_for
from causalgp.gp.blocks.modes import Modes
from causalgp.gp.linalg import integrate_out, log_bayes_factor, log_sum
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import AMPLITUDES, CURVE_GRID, SLAB_SD, VARYING
from causalgp.gp.sums import PLAIN


@dataclass(slots=True)
class Column:
    """A regressor and the prior of its coefficient."""

    values: np.ndarray
    present: np.ndarray | None = None  # rows with a measured value; None for all
    log_odds: float = np.inf  # of being in the model, if its link is
    variance: float = SLAB_SD**2  # of the constant part
    unit: float = 1.0  # of the varying part's amplitude
    varying_odds: float = VARYING  # log odds of varying, if present
    shortest: float = 0.0  # the least length scale, in grid steps
    link: Hashable = None  # columns of one link are weighed together; None for a link of its own
    link_odds: float = 0.0
    spread: bool = False  # a sum of several lags
    trending: bool = False  # the target's own past, where that is mostly a trend or a cycle
    may_jump: bool = True
    pooled: bool = True  # is its smoothness likely to resemble that of other pooled terms?
    nuisance: bool = False  # a function of time, which stands in for whatever was not measured
    trend: bool = False  # suspect from the start that it varies
    breaks: tuple[int, ...] = ()  # steps at which to suspect jumps from the start
    shared: tuple[int, ...] = ()  # steps at which many series jump, so that one more costs little
    smooth: Callable[[], np.ndarray] | None = None  # gives the part that is a trend or a cycle
    modes: Modes | None = None  # with these it may enter nonlinear components

    @property
    def required(self) -> bool:
        return self.log_odds == inf

    @property
    def cost(self) -> float:
        """The log prior of being constant, against being absent."""
        return (0.0 if self.required else self.log_odds) - log1p(exp(self.varying_odds))

    def constant(self) -> BlockPrior:
        return BlockPrior(PLAIN, np.array([self.variance]), log_prior=self.cost)

    def first_guess(self, bins: Bins) -> BlockPrior:
        """The prior with which a fresh search begins.

        A trend or a jump looks much like a long memory, and a search that begins with the memory
        alone goes on to explain the rest by other series.
        """
        if not (self.trend or self.shared or self.breaks):
            return self.constant()
        breaks = tuple(sorted({step - step % bins.width for step in self.shared or self.breaks} - {0}))
        grid = grid_for(bins)
        rung = min(4, grid.rung_of(self.shortest)) if self.trend else -1
        waves = grid.roots[0][rung] ** 2 if self.trend else []
        variances = np.array([self.variance, *[1.0] * len(breaks), *waves])
        return BlockPrior(Layout(len(waves), breaks), variances, rung, self.cost)


@dataclass(slots=True)
class Assessment:
    """A block's best prior given the others, and the evidence for it."""

    prior: BlockPrior
    gain: float  # log odds against leaving it out, as if that were allowed
    varying_odds: float = -np.inf
    table: np.ndarray | None = None  # the log Bayes factor at each point of its grid


def assess(
    rest: Posterior,
    j: int,
    column: Column,
    rungs: range,
    kernels: int = 1,
    fixed: BlockPrior | None = None,
    grid_prior: np.ndarray = CURVE_GRID,
) -> Assessment:
    """Weigh column `j` exactly. `fixed` is its part that has no cosines: by default, a constant."""
    if not (rungs or fixed):
        information, score = (each.item(j) for each in rest.constants)
        evidence = log_bayes_factor(information, score**2, column.variance) + rest.entry_odds[j]
        return Assessment(constant := column.constant(), float(evidence) + constant.log_prior)
    fixed, grid = fixed or column.constant(), grid_for(rest.sums.bins)
    waves = len(grid.roots[0][rungs[-1]]) if rungs else 0
    information, score = rest.conditional(j, Layout(waves, *fixed.layout[1:]))
    evidence, information, score = integrate_out(information, score, fixed.variances)
    evidence += rest.entry_odds[j]
    if not rungs:
        return Assessment(fixed, evidence + fixed.log_prior)
    table = grid.table(information, score, column.unit, rungs, kernels)
    weighted = table + grid_prior
    odds = column.varying_odds + log_sum(weighted[:kernels, : rungs.stop]) + log(len(table) / kernels)
    log_prior = fixed.log_prior + max(odds, 0) + log1p(exp(-abs(odds)))
    prior = BlockPrior(fixed.layout, fixed.variances, fixed.rung, log_prior)
    if odds > 0:
        kernel, rung, amplitude = cell = np.unravel_index(weighted.argmax(), table.shape)
        variances = (column.unit * AMPLITUDES[amplitude] * grid.roots[kernel][rung][:waves]) ** 2
        layout = Layout(len(variances), *fixed.layout[1:])
        prior = BlockPrior(
            layout, np.concatenate([fixed.variances, variances]), int(rung), log_prior - table[cell]
        )
    return Assessment(prior, evidence + log_prior, odds, table)

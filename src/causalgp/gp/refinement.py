"""The final posterior of a regression whose blocks are chosen: finer bins, jumps, rougher kernels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from causalgp.gp.averaging import model_average
from causalgp.gp.basis import Bins, Curves, Layout
from causalgp.gp.blocks.component import Component, assess_component
from causalgp.gp.blocks.curve import Column, assess
from causalgp.gp.blocks.jumps import with_jumps
from causalgp.gp.blocks.length_scales import SLOW, affordable_rung, grid_for, rungs_up_to
from causalgp.gp.likelihoods.target import Scatter, Target
from causalgp.gp.linalg import log_sum
from causalgp.gp.pooling import SMOOTHNESS
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.priors import AMPLITUDES, COMPONENT_SIZES, CURVE_GRID, KERNELS, NEGLIGIBLE, SCALES
from causalgp.gp.regression import MOST_BINS, Regression, numbered, regressors_of, rekeyed

Priors = Mapping[Any, tuple[np.ndarray, float]]  # by key: a log prior over the grid, and log odds of varying


@dataclass(frozen=True)
class Refined:
    """By column: its curve, its log odds of varying, and the grid steps over which it changes."""

    keys: list[Any]
    curves: Curves
    varying_odds: list[float]
    timescales: list[float]
    scatter: Scatter
    components: tuple[Component, ...]
    weights: tuple[np.ndarray, np.ndarray]  # the components' mean, and their rows of the covariance factor


class Tabulated(NamedTuple):
    """One curve's evidence."""

    fixed: BlockPrior  # its part without cosines
    table: np.ndarray  # log Bayes factors of varying, over the grid as far as the rungs that were tried
    waves: int  # the cosines that the grid reaches


@dataclass(frozen=True)
class Draft:
    """The evidence of a regression's curves. It is small, as all equations wait for their priors together."""

    curves: dict[Any, Tabulated]  # by key
    pooled: dict[Any, float]  # the prior log odds of varying, of the curves that resemble others
    components: dict[Component, BlockPrior]
    scatter: Scatter


class Refinement:
    """`draft` tabulates each curve's evidence, and `finish` averages over it, under priors from outside."""

    def __init__(self, target: Target, columns: Mapping[Any, Column], fit: Regression) -> None:
        """`columns` are those that `fit` kept and, to finish it, absent ones whose doubt is to be carried."""
        self.target, self.fit = target, fit
        self.keys, self.columns = list(columns), list(columns.values())
        span = int(target.steps[-1]) + 1
        self.grid = grid_for(Bins(span, -(-span // MOST_BINS)))
        self.regressors = regressors_of(self.columns, target.steps, self.grid.bins)
        self.numbers = numbered(columns)
        self.blocks = rekeyed(fit.blocks, self.numbers)
        self.kept = sorted(j for j in self.blocks if isinstance(j, int))

    def draft(self, reach: int = 0) -> Draft:
        """Pooled terms are weighed at least to the rung `reach`."""
        posterior, before = Posterior(self.fit.scatter.sums(self.regressors), self.blocks), self.fit.scatter
        curves: dict[int, Tabulated] = {}
        # Terms that vary go first, so that the others are judged beside their best priors.
        for j in sorted(self.kept, key=lambda j: -self.blocks[j].rung):
            curves[j], posterior = self._tabulate(posterior, j, reach)
        # A level often jumps with a coefficient, and the first was placed beside a smooth guess at the other.
        broken = [j for j in self.kept if curves[j].fixed.layout.breaks]
        for j in broken if len(broken) > 1 else ():
            curves[j], posterior = self._tabulate(posterior, j, reach)
        components = {k: self._average_component(posterior, k) for k in self.blocks if k not in curves}
        return Draft(
            {self.keys[j]: each for j, each in curves.items()},
            {self.keys[j]: self.columns[j].varying_odds for j in self.kept if self.columns[j].pooled},
            rekeyed(components, dict(enumerate(self.keys))),
            self.target.rescored(posterior, before.rows, before.fitted),
        )

    def _tabulate(self, posterior: Posterior, j: int, reach: int) -> tuple[Tabulated, Posterior]:
        column, rest, old = self.columns[j], posterior.without(j), posterior.blocks[j]
        rung, jumps = old.rung, len(old.layout.breaks)
        belief = self.fit.beliefs.get(self.keys[j])
        least = 5 if old.constant and belief and belief.varying_odds < -1 else 7  # the search saw no change
        top = max(reach if column.pooled else 0, least, min(rung + 2, SLOW + 1), rung + 1)
        top = max(min(top, affordable_rung(rest)), rung, 2)
        rungs = rungs_up_to(min(top, self.grid.rung_of(column.shortest)))
        kernels = 1 if rungs.start else len(KERNELS)
        fixed, found = column.constant(), assess(rest, j, column, rungs, kernels)
        if jumps or (found.varying_odds > 0 and column.may_jump and self.keys[j] not in self.fit.jumpless):
            fixed = with_jumps(rest, j, column, found, rungs, jumps)
        if fixed.layout.breaks:
            rungs = rungs_up_to(min(rungs[-1], SLOW))
            found = assess(rest, j, column, rungs, kernels, fixed)
        assert found.table is not None
        waves = len(self.grid.roots[0][rungs[-1]])
        if not (old.constant and found.prior.constant):
            posterior = rest.including({j: found.prior})
        return Tabulated(fixed, found.table[:, : rungs.stop].copy(), waves), posterior

    def finish(self, draft: Draft, priors: Priors, doubt: str = "") -> Refined:
        """`doubt` is "" to take the chosen links as certain, or else "select" or "shrink"."""
        sums, components = draft.scatter.sums(self.regressors), rekeyed(draft.components, self.numbers)
        blocks: dict[Any, BlockPrior] = {}
        odds, timescales = [-np.inf] * len(self.keys), [np.inf] * len(self.keys)
        for j in self.kept:
            prior = priors.get(self.keys[j], (CURVE_GRID, self.columns[j].varying_odds))
            blocks[j], odds[j], timescales[j] = self._average(draft, j, sums.squares[j], *prior)
        posterior = Posterior(sums, {**blocks, **components})
        absent = [j for j in range(len(self.keys)) if j not in blocks]
        slabs = {j: self._slab(j) for j in absent}
        mean, factor = model_average(
            posterior, self._simpler(draft, posterior, odds, doubt), slabs, doubt == "shrink"
        )
        # The weights in the order of the columns, then the components'.
        places = {key: np.arange(part.start, part.stop) for key, part in posterior.slices.items()}
        places |= {j: np.array([len(posterior.mean) + i]) for i, j in enumerate(absent)}
        lines = np.concatenate([places[j] for j in range(len(self.keys))])
        bends = np.concatenate([lines[:0], *(places[key] for key in components)])
        layouts = [blocks[j].layout if j in blocks else Layout() for j in range(len(self.keys))]
        scatter = self.target.rescored(posterior, draft.scatter.rows, draft.scatter.fitted)
        return Refined(
            self.keys,
            Curves(self.grid.bins.interval, layouts, mean[lines], factor[lines]),
            odds,
            timescales,
            scatter,
            tuple(draft.components),
            (mean[bends], factor[bends]),
        )

    def _chance(self, j: int) -> float:
        return float(expit(self.fit.links[self.keys[j]].given_others))

    def _slab(self, j: int) -> tuple[float, float]:
        """An absent column's prior variance and probability.

        Beside a link that is there, it lets the response take a shape between those on offer.
        """
        gains = [
            self.fit.averages[self.keys[k]] for k in self.kept if self.columns[k].link == self.columns[j].link
        ]
        return (
            ((max(map(abs, gains)) / 2) ** 2 + 1e-12, 1.0)
            if gains
            else (self.columns[j].variance, self._chance(j))
        )

    def _simpler(
        self, draft: Draft, posterior: Posterior, odds: list[float], doubt: str
    ) -> Iterator[tuple[Posterior, float]]:
        """The posterior without each part that is in doubt, and the probability of that part."""
        links: dict[int, list[int]] = {}
        for j in self.kept:
            prior = posterior.blocks[j]
            if odds[j] < 0 and not prior.constant:  # so that what is called constant looks it
                yield posterior.including({j: draft.curves[self.keys[j]].fixed}), 2 * expit(odds[j])
            if doubt and not self.columns[j].nuisance:
                links.setdefault(posterior.sums.regressors.links.item(j), []).append(j)
        for terms in links.values():
            # The surest term stands for the link. Each further one has a doubt of its own.
            own = {j: expit(self.fit.beliefs[self.keys[j]].log_odds) for j in terms}
            further = [([j], own[j]) for j in sorted(terms, key=own.__getitem__)[:-1]]
            for part, chance in [(terms, self._chance(terms[0])), *further]:
                if chance < 0.999:
                    yield posterior.without(*posterior.with_dependants(part)), chance

    def _average(
        self, draft: Draft, j: int, information: float, log_prior: np.ndarray, prior_odds: float
    ) -> tuple[BlockPrior, float, float]:
        """Term `j`'s prior with each variance at its posterior mean, "constant" being one of the cases."""
        (fixed, table, waves), span = draft.curves[self.keys[j]], self.grid.bins.span
        total = log_sum(joint := table + log_prior[:, : table.shape[1]])
        mass, odds = np.exp(joint - total), prior_odds + total
        power = mass @ (self.columns[j].unit * AMPLITUDES) ** 2 * expit(odds)
        variances = power.ravel() @ self.grid.spectra[:, : table.shape[1], :waves].reshape(-1, waves)
        # Cosines after the last that can move are left out. An oscillating kernel has idle ones first.
        moving = np.flatnonzero(variances * information > 0.03)
        variances = variances[: moving[-1] + 1 if len(moving) else 0].clip(1e-14)
        layout = fixed.layout._replace(waves=len(variances))
        prior = BlockPrior(layout, np.concatenate([fixed.variances, variances]))
        timescale = (
            span * float(np.exp(mass.sum((0, 2)) @ np.log(SCALES[: table.shape[1]]))) if odds > 0 else np.inf
        )
        if fixed.layout.breaks:
            return prior, np.inf, min(timescale, span / fixed.layout.fixed)
        return prior, odds, timescale

    def _average_component(self, posterior: Posterior, component: Component) -> BlockPrior:
        """The same for a component, so that its band allows for not knowing how smooth it is."""
        found = assess_component(posterior.without(component), component, self.target.innovation)
        assert found.table is not None
        return replace(
            found.prior, variances=np.exp(found.table) @ COMPONENT_SIZES**2 @ component.kind.profiles
        )


def priors_together(drafts: list[Draft], smoothness: str) -> list[Priors]:
    """For several regressions, whose curves share hyperparameters in one of the ways of `SMOOTHNESS`."""
    members = [(draft.curves[key].table, odds) for draft in drafts for key, odds in draft.pooled.items()]
    tables = np.full((len(members), *CURVE_GRID.shape), NEGLIGIBLE)
    for whole, (table, _) in zip(tables, members):
        whole[:, : table.shape[1]] = table
    found = zip(*SMOOTHNESS[smoothness](tables, np.array([odds for _, odds in members])), members)
    # Cut to their tables, they are quicker to send.
    priors = ((prior[:, : table.shape[1]].copy(), float(odds)) for prior, odds, (table, _) in found)
    return [{key: next(priors) for key in draft.pooled} for draft in drafts]

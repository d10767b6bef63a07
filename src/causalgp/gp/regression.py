"""Regression with coefficients that vary over time: choosing its blocks and its noise in turn."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from causalgp.gp.basis import Bins
from causalgp.gp.blocks.component import Component, ModalRegressors
from causalgp.gp.blocks.curve import Column
from causalgp.gp.blocks.length_scales import grid_for
from causalgp.gp.likelihoods.target import Scatter, Target
from causalgp.gp.posterior import BlockPrior, Posterior
from causalgp.gp.selection.components import ComponentEvidence
from causalgp.gp.selection.curves import Clear, CurveEvidence
from causalgp.gp.selection.evidence import Belief
from causalgp.gp.selection.search import LinkOdds, Selection

MOST_BINS = 8192
LEAST_ROWS = 12
SLIGHT = 0.03  # a change in the noise's variance, or in the rows, that leaves a choice of terms as it is
FEW = 24  # columns, up to which a first fit may as well carry the absent ones


@lru_cache(maxsize=8)
def search_bins(span: int, widest: int = 4) -> Bins:
    """Bins that are fine enough to choose terms by."""
    return Bins(span, max(min(widest, span // 200), -(-span // MOST_BINS), 1))


@dataclass(frozen=True)
class Regression:
    """A fit: the blocks that it kept, by the keys of their columns, and what they leave."""

    blocks: dict[Any, BlockPrior]
    scatter: Scatter
    complexity: float
    averages: dict[Any, float]  # each column's coefficient, averaged over time
    clear: dict[Any, Clear]  # the curves that a search which starts from here need not tune again
    # After a thorough fit:
    beliefs: dict[Any, Belief] = field(default_factory=dict)
    links: dict[Any, LinkOdds] = field(default_factory=dict)
    jumpless: frozenset[Any] = frozenset()  # the curves that it searched for jumps in vain

    @property
    def size(self) -> int:
        """The number of weights."""
        return sum(len(prior.variances) for prior in self.blocks.values())


def regressors_of(columns: list[Column], steps: np.ndarray, bins: Bins) -> ModalRegressors:
    first: dict[Hashable, int] = {}
    links = [j if c.link is None else first.setdefault(c.link, j) for j, c in enumerate(columns)]
    regressors = ModalRegressors(
        [c.values for c in columns], steps, bins, links, [c.link_odds for c in columns]
    )
    regressors.priors = columns
    return regressors


def numbered(keys: Iterable[Any]) -> dict[Any, int]:
    return {key: j for j, key in enumerate(keys)}


def rekeyed[T](blocks: Mapping[Any, T], keys: Mapping[Any, Any]) -> dict[Any, T]:
    """The blocks whose columns are all among `keys`, under the names that it gives those."""
    found: dict[Any, T] = {}
    for key, prior in blocks.items():
        if not isinstance(key, Component):
            found |= {keys[key]: prior} if key in keys else {}
        elif all(each in keys for each in key.inputs):
            found[key._replace(inputs=tuple(keys[each] for each in key.inputs))] = prior
    return found


def regress(
    target: Target,
    columns: Mapping[Any, Column],
    first: Iterable[Hashable] = (),
    start: Regression | None = None,
    thorough: bool = False,
    guess: Mapping[Any, BlockPrior] | None = None,
    further: Callable[[Scatter], Mapping[Any, Column]] | None = None,
) -> Regression:
    """Choose among `columns`, beginning with the blocks of `start` and the columns named in `first`.

    Without a start, it may begin with the blocks in `guess`, which a sample of the rows chose. `further`
    gives more columns to choose among, in view of what those first blocks leave.

    A blank costs only the rows of terms that are in the model: an absent term is tried on its
    filled-in values, and once it is in it has to hold on the rows where it was measured.
    """
    span = int(target.steps[-1]) + 1
    widest = (
        1 if any(c.shared for c in columns.values()) else 4 if thorough else max(8, 2 * span // MOST_BINS)
    )
    bins = search_bins(span, min(widest, target.widest_bin))
    # A series that is measured every third row has no lag 1 of its own to try.
    if not all(c.spread or _measured(target, c) for c in columns.values()):
        columns = {key: c for key, c in columns.items() if _measured(target, c)}
    begun = _first_blocks(target, columns, bins, set(first), start.blocks if start else guess or {})
    scatter = None
    if further or len(columns) > FEW:  # a first fit is much quicker without the absent columns
        scatter = scatter_of(target, {k: c for k, c in columns.items() if k in begun}, bins, begun, start)
        columns = {**columns, **further(scatter)} if further else columns
    keys, numbers, priors = dict(enumerate(columns)), numbered(columns), list(columns.values())
    regressors, blocks = regressors_of(priors, target.steps, bins), rekeyed(begun, numbers)
    scatter = scatter or _first_scatter(target, regressors, blocks, start)
    curves, searching = CurveEvidence(regressors, thorough), True
    bends = any(column.modes for column in priors)
    others = [ComponentEvidence(regressors, curves, target.innovation, thorough)] if bends else []
    selection, visited = Selection(curves, others), []
    if start and not thorough:
        blocks = curves.resumed(blocks, rekeyed(start.clear, numbers))
    for turn in range(10):
        posterior, changed = Posterior(scatter.sums(regressors), blocks), False
        if searching:
            # A term at the margin can come and go for ever, as the noise makes way for it.
            visited.append(posterior.structure)
            selection.run(posterior, thorough, start is None)
            if thorough or bends or start is None or not target.robust:
                selection.drop_coincidences()
            selection.posterior = posterior = _affordable(selection.posterior, target, priors)
            changed = posterior.structure not in visited
        blocks, last, rows = posterior.blocks, scatter, target.rows(priors[j] for j in posterior.columns)
        scatter, moved = target.followed(posterior, rows, last)
        count = len(scatter.residual)
        # The search has settled for these weights. A quick one is only repeated if they, or the rows, change.
        changed &= thorough or bends or abs(count - len(last.residual)) >= SLIGHT * count
        if not changed and moved < max(2, 1e-4 * count):
            break
        if moved > 0.3 * count:  # the noise is about to shrink
            selection.forget()
        searching = (changed or moved > SLIGHT * count) and turn < 6
        if not searching and target.settled(posterior, scatter):
            break
    averages = {keys[j]: float(curve.sum()) / len(curve) for j, curve in posterior.curves.items()}
    found = (
        rekeyed(blocks, keys),
        scatter,
        posterior.complexity,
        averages,
        rekeyed(curves.clear(blocks), keys),
    )
    if not thorough:
        return Regression(*found)
    beliefs, links = selection.beliefs()
    jumpless = frozenset(keys[j] for j in posterior.columns if curves.jumpless.get(j) == blocks[j].rung)
    return Regression(*found, dict(zip(columns, beliefs)), dict(zip(columns, links)), jumpless)


def _measured(target: Target, column: Column) -> bool:
    return column.required or target.count(column) > LEAST_ROWS


def scatter_of(
    target: Target,
    columns: Mapping[Any, Column],
    bins: Bins,
    blocks: Mapping[Any, BlockPrior],
    start: Regression | None = None,
) -> Scatter:
    """Round a first fit of these blocks, near that of `start` if there is one."""
    regressors = regressors_of(list(columns.values()), target.steps, bins)
    return _first_scatter(target, regressors, rekeyed(blocks, numbered(columns)), start)


def _first_scatter(
    target: Target, regressors: ModalRegressors, blocks: dict[Any, BlockPrior], start: Regression | None
) -> Scatter:
    rows = target.rows(regressors.priors[j] for j in blocks if isinstance(j, int))
    return target.first_scatter(regressors, blocks, rows, start.scatter if start else None)


def _first_blocks(
    target: Target,
    columns: Mapping[Any, Column],
    bins: Bins,
    first: set[Hashable],
    earlier: Mapping[Any, BlockPrior],
) -> dict[Any, BlockPrior]:
    blocks: dict[Any, BlockPrior] = {}
    wanted = {key: c for key, c in columns.items() if key in earlier or key in first or c.required}
    rows = target.rows(column for column in wanted.values() if column.required)
    for key, column in wanted.items():
        left = rows if column.present is None else rows & column.present
        if not column.required and np.count_nonzero(left) < LEAST_ROWS + len(blocks):
            continue  # such as a sensor that replaced another
        rows, known = left, earlier.get(key)
        if known and known.rung <= grid_for(bins).top:
            blocks[key] = BlockPrior(known.layout, known.variances, known.rung, column.cost)
        else:
            blocks[key] = column.first_guess(bins)
    return blocks | {
        key: prior
        for key, prior in earlier.items()
        if isinstance(key, Component) and blocks.keys() >= {*key.inputs}
    }


def _affordable(posterior: Posterior, target: Target, columns: list[Column]) -> Posterior:
    """Drop the emptiest optional terms until enough rows hold all the others."""
    while target.rows(columns[j] for j in posterior.columns).sum() < LEAST_ROWS + len(posterior.blocks):
        optional = [j for j in posterior.columns if not columns[j].required]
        if not optional:
            break
        emptiest = min(optional, key=lambda j: target.count(columns[j]))
        posterior = posterior.without(*posterior.with_dependants([emptiest]))
    return posterior

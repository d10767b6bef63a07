"""Comparing candidate structures by cross-validated prediction error."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from causalgp.discovery.design import Design
from causalgp.discovery.families import Family, family_of
from causalgp.discovery.fitting import LEAST_ROWS, design_of
from causalgp.discovery.rules import rules_for
from causalgp.discovery.settings import Settings
from causalgp.errors import InputError
from causalgp.gp.threads import one_thread
from causalgp.scm.model import SCM
from causalgp.scm.terms import Term

BLOCKS_PER_FOLD = 10


def cross_validate(
    model: SCM, settings: Settings, structures: Mapping[str, Iterable[Any]], folds: int = 5
) -> pd.DataFrame:
    """One-step prediction error of each structure, best first.

    A structure is a list of (cause, effect, lag); the own lags of the fitted model are always added.
    Folds are blocks of consecutive rows, and rows whose lags reach into a block are left out with it.
    Columns: each variable's mean squared error, then `error`, their mean in units of each variable's
    variance, and `standard_error`, that of the difference from the best.
    """
    if not isinstance(structures, Mapping) or not structures:
        raise InputError('Give the structures by name, as in {"x drives y": [("x", "y", 1)], "none": []}.')
    if not isinstance(folds, int) or not 2 <= folds <= 50:
        raise InputError(f"folds is {folds!r}. Give a whole number from 2 to 50.")
    terms = [_terms(model, edges) for edges in structures.values()]
    reach = max((term.lag for each in terms for own in each.values() for term in own), default=0)
    blocks = model.steps // max(4 * reach, 1, int(model.steps[-1]) // (BLOCKS_PER_FOLD * folds))
    family = family_of(settings.model, "separate" if settings.model == "linear" else "pooled")
    design, known = replace(design_of(model.panel, settings), longest=0), {}
    with one_thread():
        for name, own in {(name, own) for each in terms for name, own in each.items()}:
            known[name, own] = _errors(family, design, name, own, blocks % folds, reach) ** 2
    squares = np.array([[known[item] for item in each.items()] for each in terms])  # structure, variable, row
    shared = ~np.isnan(squares).any(axis=0)
    shares = np.nan_to_num(squares) * shared / shared.sum(1, keepdims=True).clip(1)
    by_block = np.array([np.bincount(blocks, each) for each in shares.mean(1)])
    error = by_block.sum(1)
    standard_error = (by_block - by_block[error.argmin()]).std(1) * np.sqrt(by_block.shape[1])
    errors = shares.sum(2) * [model.scales[name][1] ** 2 for name in model.names]
    index, columns = pd.Index(structures, name="structure"), [*model.names, "error", "standard_error"]
    return pd.DataFrame(np.column_stack([errors, error, standard_error]), index, columns).iloc[
        error.argsort()
    ]


def _terms(model: SCM, edges: Iterable[Any]) -> dict[str, tuple[Term, ...]]:
    rules = rules_for(Settings(require=edges), model.panel)
    own = {n: {term for term in model.equations[n].listed if term.cause == n} for n in model.names}
    return {name: tuple(sorted(rules.requires(name, 1) | own[name])) for name in model.names}


def _errors(
    family: Family, design: Design, effect: str, terms: tuple[Term, ...], fold: np.ndarray, reach: int
) -> np.ndarray:
    """Each row's error when its fold was left out; NaN where a value is blank."""
    steps, target = design.steps, design.target(effect)
    regressors = [design.regressor(term, effect) for term in terms]
    causes = np.array([values for values, _ in regressors]).reshape(len(terms), len(steps)).T
    usable = np.logical_and.reduce([target.present, *(present for _, present in regressors)])
    errors = np.full(len(steps), np.nan)
    for each in np.unique(fold):
        hidden = steps - np.maximum.accumulate(np.where(fold == each, steps, -np.inf)) <= reach
        if (usable & ~hidden).sum() < LEAST_ROWS // 2 + len(terms):
            raise InputError(
                f"Too few rows are left to fit {effect!r} in a fold. Use more folds or fewer edges."
            )
        fitter = family(replace(design, hidden=hidden))
        fit = fitter.fit(effect, dict.fromkeys(terms, np.inf), None, True)
        mechanism, rows = (
            fitter.finish({effect: fit})[effect].mechanism,
            np.flatnonzero(usable & (fold == each)),
        )
        columns = [terms.index(term) for term in mechanism.terms]
        for part in np.array_split(rows, 1 + len(rows) // 4096):
            errors[part] = (
                target.values[part] - mechanism.evaluate(steps[part], causes[part][:, columns]).mean
            )
    return errors

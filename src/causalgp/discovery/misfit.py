"""Lowering the probabilities of links where the model doesn't fit.

A flaw in the model that touches two series makes each a slight help in predicting the other, and with enough
rows that help is significant. So where the checks point to a flaw, the likelihood is raised to a power
below one (the coarsened posterior of Miller and Dunson, 2019). Strong links survive that.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit

from causalgp.discovery.design import Design
from causalgp.discovery.diagnostics import LEVEL, independence
from causalgp.discovery.terms import Fit, on_rows
from causalgp.gp.priors import FLAWED_EQUATIONS, FLAWED_SYSTEM, TRUSTED_ROWS
from causalgp.gp.regression import Regression
from causalgp.gp.selection.sandwich import tempered
from causalgp.gp.selection.search import LinkOdds


def flaw_probabilities(checks: pd.DataFrame) -> pd.Series:
    """Of each equation. Flaws come in numbers, so the others' checks count too."""
    tests = "hsic_p", "autocorrelation_p", "nonlinearity_p"
    p = np.maximum([checks[test].to_numpy() for test in tests], 1e-12)
    factors = (p**-0.5 / 2).mean(0)  # Bayes factors from p-values (Vovk, 1993)
    shares = np.array(FLAWED_EQUATIONS)[:, None]
    likelihoods = 1 - shares + shares * factors
    system = expit(logit(FLAWED_SYSTEM) + np.diff(np.log(likelihoods).sum(1)).item())
    return pd.Series([1 - system, system] @ (shares * factors / likelihoods), checks.index)


def with_misfit(
    design: Design, fits: Mapping[str, Fit], checks: pd.DataFrame, guesses: Collection[tuple[str, str]] = ()
) -> dict[str, Fit]:
    """The thorough fits, with each link's odds averaged over its equation's having a flaw or not.

    `guesses` are the same-time edges that may point the other way, so that their cause may be no input.
    """
    flaws, prior, result = flaw_probabilities(checks).to_dict(), -np.log(len(fits)), dict(fits)
    for effect, fit in fits.items():
        if (flaw := min(flaws[effect], 1 - 1e-9)) <= LEVEL:
            continue
        power = (1 + len(fit.residual) / TRUSTED_ROWS) ** -0.5
        present = {t.cause for t in fit.terms if t.lag or (t.cause, effect) not in guesses} - {effect}
        exposed = {
            c for c in fits.keys() - {effect} if c not in present or _entangled(design, c, fits[c], fit)
        }
        state: Regression = fit.state
        keys = [
            key
            for key, odds in state.links.items()
            if getattr(key, "cause", None) in exposed and odds.overall < np.inf
        ]
        odds = np.reshape([(*state.links[key], state.beliefs[key].log_odds) for key in keys], (-1, 3))
        both = np.array([odds, prior + tempered(odds - prior, power)])
        shares = np.log([1 - flaw, flaw])[:, None, None]
        lowered = (
            np.logaddexp(*shares + log_expit(both)) - np.logaddexp(*shares + log_expit(-both))
        ).tolist()
        links = {key: LinkOdds(*row[:2]) for key, row in zip(keys, lowered)}
        terms = {key: state.beliefs[key]._replace(log_odds=row[2]) for key, row in zip(keys, lowered)}
        result[effect] = replace(
            fit, state=replace(state, links=state.links | links, beliefs=state.beliefs | terms)
        )
    return result


def _entangled(design: Design, name: str, cause: Fit, effect: Fit) -> bool:
    """No flaw links a series with an independent input, which has no cause and noise of its own."""
    if any(
        term.cause != name and cause.state.links[term].overall > 0
        for term in cause.terms & cause.state.links.keys()
    ):
        return True
    moves = cause.residual * (np.abs(cause.residual) > design.series[name].resolution)
    return independence(on_rows(effect.residual, effect.rows), [on_rows(moves, cause.rows)]) < LEVEL

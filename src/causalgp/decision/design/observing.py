"""Whether to observe or to intervene: the rule of Aglietti and others (2020)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
lazy from scipy.optimize import nnls

from causalgp.decision.levers import Lever, Observing
from causalgp.decision.trial import Trial

_POINTS = 200
_MOST_ROWS = 400


def batch_wanted(
    offer: Observing, observations: pd.DataFrame, levers: Mapping[str, Lever], number: int, luck: float
) -> Trial | None:
    """A trial that asks for observations, if the uniform `luck` falls that way."""
    if luck >= chance_of_observing(observations, levers, offer.most):
        return None
    rows = int(min(offer.rows, offer.most - len(observations)))
    reason = f"Observe {rows} more rows: observations cover enough of the levers' ranges to be of use."
    return Trial(number, {}, offer.cost, reason, observe=rows)


def chance_of_observing(observations: pd.DataFrame, levers: Mapping[str, Lever], most: int) -> float:
    """The share of the levers' domain inside the observations' convex hull, times N / N_max."""
    if not 0 < len(observations) < most:
        return 0.0
    seen, share, columns = observations[list(levers)].dropna(), len(observations) / most, []
    for name, lever in levers.items():
        if lever.categorical:
            share *= len(set(lever.landmarks) & set(seen[name])) / len(lever.landmarks)
        elif lever.bounds[0] < lever.bounds[1]:
            columns.append(lever.places(seen[name].tolist()))
    return share * hull_share(np.transpose(columns)) if columns else share


def hull_share(rows: np.ndarray) -> float:
    """The share of the unit cube that the rows' convex hull covers.

    Points are tested one by one, since the hull itself has too many faces in high dimensions and none
    for flat data.
    """
    rng, (size, width) = np.random.default_rng(0), rows.shape
    if size <= width:
        return 0.0
    if size > _MOST_ROWS:
        rows = rows[np.unique([(rows @ way).argmax() for way in rng.standard_normal((_MOST_ROWS, width))])]
    points = (rng.permuted(np.tile(np.arange(_POINTS), (width, 1)), axis=1).T + 0.5) / _POINTS
    mixtures = np.vstack([rows.T, np.ones(len(rows))])
    return float(np.mean([nnls(mixtures, np.append(point, 1), maxiter=10_000)[1] < 1e-7 for point in points]))

"""Links that stand out from the typical pair's, which is taken to be unlinked (Efron, 2004).

Rain over a river basin is no few hidden series: every stretch of land has its own. Every pair is then
significantly dependent under any of our models, and significance says nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from causalgp.discovery.hidden.spectrum import Spectrum

LEAST_SERIES = 8  # fewer have too few pairs to show what an unlinked pair looks like
LEAST_WORTH = 600  # the rows that a record counts as, however badly the model fits
LEVEL = 0.01  # for all pairs together


class StandingOut(NamedTuple):
    """By effect and cause."""

    same_time: np.ndarray
    lagged: np.ndarray


def standing_out(spectrum: Spectrum, among: np.ndarray) -> StandingOut | None:
    """None unless nearly all these series move together, and the typical pair is linked given the others."""
    size, pairs = spectrum.size, np.outer(among, among) & ~np.eye(spectrum.size, dtype=bool)
    if among.sum() < LEAST_SERIES:
        return None

    def inflation(statistic: np.ndarray, freedom: int) -> float:
        return float(np.median(statistic[pairs]) / chdtri(freedom, 0.5))

    def clear(statistic: np.ndarray, freedom: int) -> np.ndarray:
        factor = np.clip(inflation(statistic, freedom), 1, max(1, spectrum.rows / LEAST_WORTH))
        return pairs & (statistic > factor * chdtri(freedom, LEVEL / pairs.sum()))

    precision = np.linalg.pinv(spectrum.covariance, hermitian=True)
    together = spectrum.rows * precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    leading = np.linalg.eigh(spectrum.covariance)[1][:, -1]
    common = spectrum.covariance * np.sign(np.outer(leading, leading)) * np.sqrt(spectrum.rows) > 3
    if inflation(together, 1) < 2 or common[pairs].mean() < 0.9:
        return None
    # Two causes of one effect are dependent given it, with the opposite sign to their correlation.
    same_time = clear(together, 1) & (precision * spectrum.covariance < 0)

    (past, across), (_, now) = (
        np.hsplit(rows, [2 * size]) for rows in np.vsplit(spectrum.stacked(spectrum.density, 3), [2 * size])
    )
    inverse, lags = np.linalg.pinv(past, hermitian=True), np.arange(2 * size).reshape(2, size).T
    weights, information = inverse @ across, np.linalg.pinv(inverse[lags[:, :, None], lags[:, None]])
    left = now - across.T @ weights
    precision = np.linalg.pinv(left, hermitian=True)

    def wald(coefficients: np.ndarray, variances: np.ndarray) -> np.ndarray:
        squares = np.einsum("cae,cab,cbe->ec", coefficients[lags], information, coefficients[lags])
        return spectrum.rows * squares / variances[:, None]

    # A lagged cause both foretells its effect and matters given the present of all the others.
    foretells, matters = wald(weights, left.diagonal()), wald(weights @ precision, precision.diagonal())
    return StandingOut(same_time, clear(foretells, 2) & clear(matters, 2))

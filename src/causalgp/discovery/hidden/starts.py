"""Where the searches start: from the sparsest same-time order, or from one more hidden cause."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from causalgp.discovery.hidden.spectrum import Spectrum, adjoint
from causalgp.discovery.hidden.whittle import Likelihood, System


def sparsest_order(spectrum: Spectrum, costs: np.ndarray) -> list[int]:
    """The order whose regressions on the last two steps and on the series before them need fewest terms.

    All orders fit equally well with every term in. A term then owes its cost or what dropping it would
    lose, whichever is less. Each series in turn moves to its best place (Andrews et al., 2023).
    """
    size, past = spectrum.size, list(range(2 * spectrum.size))
    covariance = spectrum.stacked(spectrum.density, 3)
    covariance += 1e-9 * np.diag(covariance.diagonal())
    costs = np.hstack([*costs[2::-1]])  # by effect, and by place in the stack
    earlier, half = np.tri(size, 3 * size, 2 * size - 1), spectrum.rows / 2  # what comes before each series

    def moved(one: int, rest: list[int]) -> np.ndarray:
        """What all owe with `one` in each place among the rest, up to a constant."""
        orders = np.array([[*rest, one], [one, *rest]])
        # The regressions of all series in each of the two orders, and then those of `one` in each place.
        weights, variances, cost = np.empty((3, 3, size, 3 * size))
        for k in (1, 0):
            places = np.concatenate([past, len(past) + orders[k]])
            factor = dpotrf(covariance.take(places, 0).take(places, 1), lower=1)[0]
            inverse, cost[k] = dtrtri(factor, lower=1)[0], costs.take(orders[k], 0).take(places, 1)
            weights[k], variances[k] = inverse[-size:] * earlier, earlier @ (inverse * inverse)
        # With `one` last, the factor also holds its regression in every other place.
        last = factor[-1]
        weights[2], cost[2] = (earlier * last) @ inverse, cost[0, -1]
        variances[2] = variances[0] * ((1 - earlier) @ (last * last))[:, None]
        without, beside, own = np.minimum(half * np.log1p(weights**2 / (variances + 1e-300)), cost).sum(2)
        own[1:] += (without[:-1] - beside[1:]).cumsum()
        return own

    order, placed = list(range(size)), set[int]()
    for _ in range(min(max(200 // size, 2), 10)):  # a sweep costs the fourth power of the size
        for one in order:
            if one not in placed:
                rest = [other for other in order if other != one]
                best = (totals := moved(one, rest)).argmin()
                if totals[best] < totals[order.index(one)] - 0.1:
                    order, placed = [*rest[:best], one, *rest[best:]], set()
                placed.add(one)
    return order


def in_order(spectrum: Spectrum, order: list[int]) -> tuple[System, np.ndarray]:
    """The reduced form with its residuals' covariance as edges in this order, and which terms are clear."""
    size, back = spectrum.size, np.argsort(order)
    factor = np.linalg.cholesky(spectrum.covariance[np.ix_(order, order)] + 1e-9 * np.eye(size))
    unmixing = (dtrtri(factor, lower=1)[0] * factor.diagonal()[:, None])[np.ix_(back, back)]
    noises, weights = factor.diagonal()[back] ** 2, unmixing @ spectrum.lagged
    weights[0] = np.eye(size) - unmixing
    clear = weights**2 * spectrum.rows / noises[:, None] > 6
    clear[1] |= clear[0]
    clear[1:] &= (clear[0] + np.eye(size)) @ (spectrum.lagged[1:] != 0) > 0
    system = System.of(weights, noises, np.zeros(size), np.zeros(0))
    has = system.like(system.values != 0)
    has.edges[:] = clear | (spectrum.lagged != 0)
    return system, has.values


def apart(spectrum: Spectrum, hidden: int = 0) -> System:
    """Series that follow only their own past."""
    size = spectrum.size
    weights = np.zeros((len(spectrum.lagged), size, size + hidden))
    weights[1] = 0.6 * np.eye(size, size + hidden)
    return System.of(weights, np.ones(size), np.zeros(size), np.zeros(hidden))


def unlinked(system: System) -> System:
    """The system's hidden causes on such series, read through noisy sensors."""
    start = system.like(system.values.copy())
    start.edges[:], start.noises[:], start.sensors[:] = 0, 0.4, 0.2
    start.edges[1] = 0.6 * np.eye(start.size)
    return start


def principal(spectrum: Spectrum) -> System:
    """The reduced form's first lag, with its residuals' first principal component as a hidden cause."""
    values, vectors = np.linalg.eigh(spectrum.covariance)
    system, loadings = apart(spectrum, 1), 0.8 * vectors[:, -1] * np.sqrt(values[-1])
    system.edges[1], system.loadings[:, :, 0] = spectrum.lagged[1], np.outer([0.8, 0.4], loadings)
    system.noises[:], system.persistence[:] = 1 - loadings**2, 0.2
    return system


def halfway(plain: Likelihood) -> System:
    """That hidden cause beside the edges of a system without one, those between series at half strength."""
    system = principal(plain.spectrum)
    system.edges[:] = plain.system.edges * (1 + np.eye(system.size)) / 2
    return system


def with_one_more(likelihood: Likelihood) -> System:
    """The system with a hidden cause added where its filtered readings move together too much."""
    spectrum, system, size = likelihood.spectrum, likelihood.system, likelihood.system.size
    seen = likelihood.whitener @ spectrum.density @ adjoint(likelihood.whitener)
    sd = np.tile(np.sqrt(spectrum.stacked(seen, 1).diagonal()), 2)
    excess = spectrum.stacked((seen - np.linalg.inv(likelihood.precision)) * (1 - np.eye(size)), 2)
    values, vectors = np.linalg.eigh(excess / np.outer(sd, sd))
    loadings = (0.8 * sd * vectors[:, -1] * np.sqrt(max(values[-1], 0.01))).reshape(2, size)
    weights = np.pad(system.weights, [(0, 0), (0, 0), (0, 1)])
    weights[:2, :, -1] = loadings
    noises = np.maximum(system.noises - (loadings**2).sum(0), 0.3 * system.noises)
    return System.of(weights, noises, system.sensors, np.append(system.persistence, 0.2))

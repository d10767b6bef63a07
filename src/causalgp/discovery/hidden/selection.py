"""Choosing the edges, loadings and noisy sensors of a system with a given number of hidden causes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dgesv

from causalgp.discovery.hidden import priors
from causalgp.discovery.hidden.spectrum import Spectrum
from causalgp.discovery.hidden.stepwise import Prices, stepwise, swept
from causalgp.discovery.hidden.whittle import Likelihood, System

LARGEST = 100.0  # keeps a wild trial step computable
LENGTHS = (1, 0.4, 0.1, 0.02, 4e-3, 8e-4, 1e-4)  # of a step; among random walks a start can be very far off
TRUSTED = 1.5  # how far the quadratic approximation may move a parameter


@dataclass(frozen=True)
class Allowed:
    """What a system may have."""

    edges: np.ndarray  # by lag, effect and cause
    required: np.ndarray  # likewise
    loadings: np.ndarray  # by series
    sensors: np.ndarray


@dataclass(frozen=True)
class Choice:
    """A fitted system."""

    likelihood: Likelihood
    free: np.ndarray  # which parameters it has
    score: float  # its log posterior probability, roughly and up to a constant

    @property
    def system(self) -> System:
        return self.likelihood.system

    @property
    def has(self) -> System:
        """A copy of `free`, by part."""
        return self.system.like(self.free.copy())


class Selection:
    def __init__(self, spectrum: Spectrum, allowed: Allowed, hidden: int) -> None:
        self.spectrum, size, lags = spectrum, spectrum.size, np.arange(len(allowed.edges))[:, None, None]
        self.occam = max(np.log(spectrum.rows) / 2 - 1, 1)

        def each(*values: float | np.ndarray, kind: type = float) -> np.ndarray:
            """A value for every edge, loading, noise, sensor and persistence."""
            table = System.of(
                np.zeros((len(lags), size, size + hidden)), np.zeros(size), np.zeros(size), np.zeros(hidden)
            )
            parts = table.edges, table.weights[:, :, size:], table.noises, table.sensors, table.persistence
            for part, value in zip(parts, values):
                part[:] = value
            return table.values.astype(kind)

        reached = (lags < 2) & allowed.loadings[:, None]
        self.allowed = each(allowed.edges, reached, True, allowed.sensors, True, kind=bool)
        self.fixed = each(allowed.required, False, True, False, True, kind=bool)
        terms = priors.TERM_COST + priors.LAG_COST * np.log(lags.clip(1))
        pairs = np.where(np.eye(size), -1, np.arange(size**2).reshape(size, size))
        self.prices = Prices(
            self.occam + each(terms, priors.LOADING_COST, 0, priors.SENSOR_COST, priors.HIDDEN_COST),
            each(pairs, -1, -1, -1, -1, kind=int),
            np.log(size + 1) + priors.LINK_COST * bool(hidden),
        )
        weight, variance = priors.WEIGHT_PRECISION, priors.VARIANCE_PRECISION
        self.ridge = each(weight, weight, variance, variance, weight)
        self.low = each(-LARGEST, -LARGEST, priors.LEAST_NOISE, 0, priors.PERSISTENCE[0])
        self.high = each(LARGEST, LARGEST, LARGEST, LARGEST, priors.PERSISTENCE[1])

    def fit(
        self,
        start: System,
        free: np.ndarray,
        steps: int = 20,
        ridge: np.ndarray | None = None,
        beat: float = -np.inf,
    ) -> Choice:
        """Fisher scoring. It gives up once the score can't be expected to `beat` that value."""
        precision, free = self.ridge if ridge is None else ridge, free & self.allowed | self.fixed
        cost = self.prices.of(free)

        def at(values: np.ndarray, far: bool) -> Choice:
            system = start.like(values.clip(self.low, self.high))
            # An explosive system has the same spectrum as its stable mirror image, and must not pass for it.
            if far and (growth := system.growth()) > priors.MOST_GROWTH:
                system.edges[:] /= (1.01 * growth) ** np.arange(len(system.edges))[:, None, None]
            likelihood = Likelihood(self.spectrum, system)
            return Choice(likelihood, free, likelihood.value - precision @ system.values**2 / 2 - cost)

        best = at(start.values * free, True)
        for done in range(steps):
            step, expected = self._step(best, precision)
            if expected < 0.05 or (done and best.score + 3 * expected < beat):
                break
            before, far = best, abs(start.like(step).edges).max()
            for length in LENGTHS:
                if (trial := at(best.system.values + length * step, length * far > 0.05)).score > best.score:
                    best = trial
                    break
            if best.score < before.score + 0.2:
                break
        return best

    def _step(self, choice: Choice, ridge: np.ndarray) -> tuple[np.ndarray, float]:
        """One step within the bounds, and the gain that it promises."""
        values, step = choice.system.values, np.zeros(len(ridge))
        slope = choice.likelihood.score - ridge * values
        places = (choice.free & np.where(slope < 0, values > self.low, values < self.high)).nonzero()[0]
        slope, room = slope[places], (self.low - values)[places]
        curvature = _curvature(choice, places, ridge)
        moves = dgesv(curvature, slope)[2]
        # A variance that would pass its bound stops there, and the others make up for it.
        if (stopped := moves < room).any():
            curvature[stopped] = np.eye(len(places))[stopped]
            moves = np.where(stopped, room, dgesv(curvature, np.where(stopped, room, slope))[2])
        step[places] = moves
        return step, abs(moves @ slope) / 2

    def shrink(self, system: System, free: np.ndarray) -> Choice:
        """From many terms to few by reweighted ridge, which gets past the optima that stop a greedy search.

        Same-time edges may point both ways meanwhile, and a link's lags shrink together.
        """
        free, links, error = (
            free & self.allowed | self.fixed,
            self.prices.groups + 1,
            0.3 / self.spectrum.rows,
        )
        soft = ~self.fixed & (self.low == -LARGEST)
        ridge = np.where(soft & (links > 0), 30, self.ridge)
        for turn in range(8):
            system = self.fit(system, free, 2, ridge).system
            squares, blur = system.values**2, max(0.02 * 0.4**turn, error)
            whole = np.bincount(links, squares)[links]
            ridge = self.ridge + soft * (2 / (squares + blur) + 4 * (links > 0) / (whole + blur))
            if turn > 1:
                free &= ~soft | (squares > error)
        same = system.like(free).edges[0]
        strengths = abs(system.like(np.where(soft, system.values, 1e9)).edges[0])
        while (looped := same & descendants(same).T).any():
            same.flat[np.where(looped, strengths, np.inf).argmin()] = False
        return self.fit(system, free, 4)

    def improve(self, best: Choice) -> Choice:
        """Add and drop terms by the quadratic approximation, as far as the likelihood itself agrees."""
        barred, failures, nearby = self.fixed.copy(), 0, None
        for _ in range(20):
            if failures > 3:
                break
            places, table = nearby = nearby or self._quadratic(best)
            if not (path := self._path(best, places, table, barred)):
                break
            for chosen, estimates in (path[(len(path) >> k) - 1] for k in range(len(path).bit_length())):
                free, system = best.free.copy(), best.system.like(best.system.values.copy())
                free[places] = chosen
                if abs(estimates - system.values[places]).max() < TRUSTED:
                    system.values[places] = estimates
                # The likelihood of a variance is far from quadratic.
                system.noises[:] = system.noises.clip(best.system.noises / 2)
                trial = self.fit(system, free & (system.values > self.low), beat=best.score)
                if trial.score > best.score + 0.01 and not descendants(trial.has.edges[0]).diagonal().any():
                    best, nearby = trial, None
                    break
            else:
                barred[places] |= chosen != best.free[places]
                failures += 1
        return best

    def narrowed(self, choice: Choice) -> Choice:
        """Without the faint loadings of a hidden cause that reaches few of the series."""
        has, variances = choice.has, np.ones(len(choice.free))
        variances[choice.free] = self.covariance(choice).diagonal()
        gains = has.like(choice.system.values**2 / variances / 2).loadings
        reached = has.loadings.any(0).sum(0).clip(1)
        has.loadings[:] &= gains > self.occam + 2 * np.log(has.size / reached)
        return self.fit(choice.system, has.values) if (has.values != choice.free).any() else choice

    def _worth_a_look(self, best: Choice) -> np.ndarray:
        """Its parameters, the sensors that would gain, and the absent weights with the largest scores."""
        absent = (self.allowed & ~best.free).nonzero()[0]
        score = best.likelihood.score[absent]
        merit = score**2 / (best.likelihood.own_information(absent) + 1e-9)
        merit /= self.prices.each[absent] + self.prices.opening
        merit = np.where(self.low[absent] == 0, np.where(score > 0, np.inf, -1), merit)
        order, wanted = (-merit).argsort()[: 40 + 4 * self.spectrum.size], best.free.copy()
        wanted[absent[order]] = merit[order] >= 0
        return wanted.nonzero()[0]

    def _quadratic(self, best: Choice) -> tuple[np.ndarray, np.ndarray]:
        """The parameters that are worth a look, and the swept table of the log posterior around `best`."""
        places, values = self._worth_a_look(best), best.system.values
        slope = best.likelihood.score - self.ridge * values
        slope[best.free & ((values <= self.low) | (values >= self.high))] = 0
        curvature = _curvature(best, places, self.ridge)
        return places, swept(curvature, slope[places] + curvature @ values[places], best.free[places])

    def _path(
        self, best: Choice, places: np.ndarray, table: np.ndarray, barred: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        has, closed = best.has, best.system.like(barred.copy())
        same, looping, ruled_out = has.edges[0], closed.edges[0], barred[places]

        def blocked(chosen: np.ndarray) -> np.ndarray:
            has.values[places] = chosen
            looping[:] = descendants(same).T
            return closed.values[places] | ruled_out

        return stepwise(table, best.free[places], self.prices.among(places), blocked)

    def covariance(self, choice: Choice) -> np.ndarray:
        """Of the parameters that it has."""
        return np.linalg.inv(_curvature(choice, choice.free.nonzero()[0], self.ridge))

    def link_odds(self, choice: Choice) -> np.ndarray:
        """By effect and cause: the log odds of each link that it has, by Wald's test; -inf for the others."""
        places, covariance = np.flatnonzero(choice.free), self.covariance(choice)
        links, odds = self.prices.groups[places], np.full((self.spectrum.size,) * 2, -np.inf)
        for link in np.unique(links[links >= 0]):
            own = places[links == link]
            values, spread = choice.system.values[own], covariance[np.ix_(links == link, links == link)]
            gain = values @ np.linalg.solve(spread, values) / 2
            gain += priors.LINK_COST * bool(choice.system.hidden) - self.prices.of(own)
            odds.flat[link] = np.inf if self.fixed[own].any() else gain
        return odds


def _curvature(choice: Choice, places: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    curvature = choice.likelihood.information(places)
    curvature.ravel()[:: len(places) + 1] += ridge[places]
    return curvature


def descendants(graph: np.ndarray) -> np.ndarray:
    """Whether a path leads from each column to each row."""
    reach, known = graph.astype(np.float32), 0
    while (count := int(np.count_nonzero(reach))) > known:
        reach, known = np.sign(reach + reach.dot(reach)), count
    return reach > 0

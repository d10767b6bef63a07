"""The structural causal model: its equations, and the conversions between standard units and the user's."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from causalgp.errors import InputError
from causalgp.graph.walks import reach
from causalgp.scm.equation import Equation, HiddenCause
from causalgp.scm.terms import Gaussian, Structure, Term, in_force
from causalgp.tables.panel import Panel


@dataclass(frozen=True, repr=False, eq=False)
class SCM:
    panel: Panel
    scales: dict[str, tuple[float, float]]  # centre and unit: standard = (value - centre) / unit
    equations: dict[str, Equation]
    structure: Structure
    hidden: tuple[HiddenCause, ...] = ()
    seed: int = 0  # of the draws behind every answer

    @property
    def names(self) -> tuple[str, ...]:
        return self.panel.names

    @property
    def steps(self) -> np.ndarray:
        """Each row's place on the time grid."""
        return self.panel.timeline.steps

    def step_at(self, time: object) -> int:
        """The grid step of the last row at or before `time`; of the last row for None."""
        return int(self.steps[-1 if time is None else self.panel.timeline.row_at(time)])

    def name(self, name: object, where: str) -> str:
        """The one column that a user's name stands for."""
        first, *others = columns = self.panel.columns_of(name, where)
        if others:
            raise InputError(f"{name!r} has several categories. Name one of {', '.join(map(repr, columns))}.")
        return first

    def term(self, cause: object, lag: int) -> Term:
        if not isinstance(lag, Integral) or lag < 0:
            raise InputError(f"The lag is {lag!r}. Give a whole number from 0 up.")
        return Term(self.name(cause, "the cause"), int(lag))

    def ratio(self, cause: str, effect: str) -> float:
        """What turns a standard coefficient into units of the effect per unit of the cause."""
        return self.output_scale(effect)[1] / self.scales[cause][1]

    def output_scale(self, name: str) -> tuple[float, float]:
        """The centre and unit of what a mechanism gives. Log odds and log rates are not scaled."""
        return self.scales[name] if self.equations[name].likelihood == "gaussian" else (0.0, 1.0)

    def standard(self, values: np.ndarray) -> np.ndarray:
        """Rows of all series, in standard units."""
        centres, units = np.transpose([self.scales[name] for name in self.names])
        return (values - centres) / units

    @cached_property
    def units(self) -> np.ndarray:
        return np.array([self.scales[name][1] for name in self.names])

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and greatest value of each series: of a two-valued one, its states."""
        ends = np.nanmin(self.panel.values, axis=0).tolist(), np.nanmax(self.panel.values, axis=0).tolist()
        return dict(zip(self.names, zip(*ends)))

    def two_valued(self, name: str) -> bool:
        return name in self.panel.drivers or self.equations[name].likelihood == "bernoulli"

    def switched(self, name: str) -> bool:
        """Whether it is a driver: a two-valued series whose equation only describes how often it switches."""
        return self.two_valued(name) and self.equations[name].likelihood == "gaussian"

    def counts(self, name: str) -> bool:
        return self.equations[name].likelihood == "poisson" or self.panel.kinds.get(name) == "count"

    @cached_property
    def linear(self) -> bool:
        """Whether every series is linear in its causes, so that noise has no bearing on an expected path."""
        return all(each.likelihood == "gaussian" and not each.bends for each in self.equations.values())

    @cached_property
    def latent(self) -> bool:
        """Whether the model has series that the record doesn't hold: hidden causes, or true values."""
        return bool(self.hidden) or any(equation.sensor for equation in self.equations.values())

    @cached_property
    def hidden_names(self) -> list[str]:
        several = len(self.hidden) > 1
        return [self.label("hidden cause" + f" {i + 1}" * several) for i in range(len(self.hidden))]

    def label(self, words: str) -> str:
        """A name for something that stands beside the series in a table, and that none of them has."""
        return self.label(f"({words})") if words in self.names else words

    @cached_property
    def longest_lag(self) -> int:
        return max((t.lag for each in self.equations.values() for t in each.mechanism.terms), default=0)

    @cached_property
    def longest_listed_lag(self) -> int:
        return max((term.lag for equation in self.equations.values() for term in equation.listed), default=0)

    def reached_from(self, name: str) -> frozenset[str]:
        """The series itself, and all that its listed links lead to."""
        return reach([name], self.effects_of)

    def effects_of(self, cause: str) -> list[str]:
        return [e for e, each in self.equations.items() if cause in each.links and each.links[cause].listed]

    def places(self, effect: str) -> tuple[np.ndarray, np.ndarray]:
        """The column and the lag of each of an equation's terms."""
        column = {name: i for i, name in enumerate(self.names)}
        terms = self.equations[effect].mechanism.terms
        return np.array([column[t.cause] for t in terms], int), np.array([t.lag for t in terms], int)

    def acting(self, effect: str, steps: np.ndarray) -> np.ndarray:
        """(steps, terms): false where a same-time edge points the other way."""
        terms, windows = self.equations[effect].mechanism.terms, self.structure.windows
        acts = np.ones((len(steps), len(terms)), dtype=bool)
        for cause, other in windows:
            if other == effect and Term(cause, 0) in terms:
                acts[:, terms.index(Term(cause, 0))] = in_force(windows, Term(cause, 0), effect, steps)
        return acts

    def noise_sd(self, name: str, steps: np.ndarray) -> np.ndarray:
        """The standard deviation of a series' own noise at these steps, in standard units."""
        equation = self.equations[name]
        used = ~np.isnan(equation.residual)
        level = np.interp(steps, self.steps[used], equation.scale[used])
        return (level * np.nanstd(equation.shocks) * equation.inflation).clip(1e-9)

    def knots(self, effect: str, most: int = 8192) -> np.ndarray:
        """Steps between which the curves of one equation can be interpolated: all of them, if few."""
        if len(self.steps) <= most:
            return self.steps
        mechanism = self.equations[effect].mechanism
        jumps = [step for term in (*self.equations[effect].listed, None) for step in mechanism.jumps(term)]
        jumps += [int(start) for spans in self.structure.windows.values() for start, _ in spans if start > 0]
        jumps += [
            end for term in self.equations[effect].listed for ramp in mechanism.ramps(term) for end in ramp
        ]
        jumps = [step for step in jumps if 0 < step <= self.steps[-1]]
        even = self.steps[np.linspace(0, len(self.steps) - 1, most).astype(int)]
        return np.union1d(even, np.array([step - back for step in jumps for back in (0, 1)], dtype=int))

    def strength(self, term: Term, effect: str, steps: np.ndarray) -> Gaussian:
        """A term's coefficient at these steps, in the user's units; zero where it points the other way."""
        slope = self.equations[effect].mechanism.slope(term, steps)
        factor = self.ratio(term.cause, effect) * in_force(self.structure.windows, term, effect, steps)
        return Gaussian(slope.mean * factor, slope.cov_factor * factor[:, None])

    def mean_strengths(self, effect: str, steps: np.ndarray) -> dict[Term, np.ndarray]:
        """The mean of `strength` for every listed term of an equation."""
        equation = self.equations[effect]
        if equation.bends:
            return {term: self.strength(term, effect, steps).mean for term in equation.listed}
        slopes = equation.mechanism.coefficients(None, 1).slopes(steps)[..., 0] * self.acting(effect, steps)
        every = dict(zip(equation.mechanism.terms, slopes.T))
        return {term: every[term] * self.ratio(term.cause, effect) for term in equation.listed}

    def standard_causes(self, effect: str, steps: np.ndarray, causes: np.ndarray) -> np.ndarray:
        """Causes in the user's units, a column for each of the equation's terms, put in standard units."""
        terms = self.equations[effect].mechanism.terms
        standard = np.array(np.broadcast_to(causes, (len(steps), len(terms))), dtype=float)
        for column, term in zip(standard.T, terms):
            centre, unit = self.scales[term.cause]
            column[:] = (column - centre) / unit * in_force(self.structure.windows, term, effect, steps)
        return standard

    def expected(self, effect: str, steps: np.ndarray, causes: np.ndarray) -> Gaussian:
        """What the mechanism gives at these steps and causes, all in the user's units."""
        value = self.equations[effect].mechanism.evaluate(steps, self.standard_causes(effect, steps, causes))
        centre, unit = self.output_scale(effect)
        return Gaussian(centre + unit * value.mean, unit * value.cov_factor)

    def order_at(self, step: int) -> list[str]:
        """An order in which the equations can be solved at that step."""
        waiting, order = {name: set[str]() for name in self.structure.order if name in self.equations}, []
        for name, causes in waiting.items():
            terms = zip(self.equations[name].mechanism.terms, self.acting(name, np.array([step]))[0])
            causes.update(term.cause for term, acts in terms if acts and not term.lag)
        while waiting:
            order.append(next(name for name, causes in waiting.items() if causes.isdisjoint(waiting)))
            del waiting[order[-1]]
        return order

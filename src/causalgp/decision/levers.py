"""What a study may set, what that costs, and the rules that settings and outcomes must obey."""

import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from causalgp.errors import InputError

Value = float | int | str

MOST_LEVERS = 40


def finite(value: Any, what: str) -> float:
    """`value` as a float, or an error that names `what`."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number, not {value!r}.")
    return float(value)


def non_negative(value: Any, what: str) -> float:
    if finite(value, what) < 0:
        raise InputError(f"{what} must be 0 or more, not {value!r}.")
    return float(value)


def count(value: Any, what: str) -> int:
    if finite(value, what) < 1 or value != int(value):
        raise InputError(f"{what} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def check_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


@dataclass(frozen=True)
class Lever:
    """A variable that can be set: to a value from `low` to `high`, or to one of `choices`.

    Args:
        cost: The cost of setting it in one run: a number, a function of the value, or a mapping
            from each choice to its cost.
        step: Only `low`, `low + step`, ... can be set.
        integer: Only whole numbers can be set.
        choices: Names or numbers, in place of a range.
        unit_cost: Added to the cost for each unit between the value and `baseline`.
        log: Its effect goes by ratios, so that the range is searched decade by decade.
        shared: All trials of one batch get the same value, as with the temperature of a plate.
    """

    low: float | None = None
    high: float | None = None
    cost: float | Mapping[Any, float] | Callable[[Any], float] = 1.0
    _: KW_ONLY
    step: float | None = None
    integer: bool = False
    choices: Sequence[Value] | None = None
    unit_cost: float = 0.0
    baseline: float = 0.0
    log: bool = False
    shared: bool = False

    def __post_init__(self) -> None:
        if self.choices is None:
            self._check_range()
        else:
            self._check_choices(self.choices)
        self._check_cost()
        if not isinstance(self.log, bool) or not isinstance(self.shared, bool):
            raise InputError("A lever's log and shared must be true or false.")
        if self.log and (self.categorical or self.bounds[0] <= 0):
            raise InputError("A lever on a log scale needs numbers above 0. Raise its low, or drop log.")

    @property
    def categorical(self) -> bool:
        """Whether its values are names, not numbers."""
        return self.choices is not None and isinstance(self.choices[0], str)

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and greatest legal value of a numeric lever."""
        if self.choices is not None:
            return float(min(self.choices)), float(max(self.choices))
        assert self.low is not None and self.high is not None
        low = math.ceil(self.low) if self.integer else self.low
        if not self.spacing:
            return float(low), float(self.high)
        steps = math.floor((self.high - low) / self.spacing + 1e-9)
        return float(low), min(float(self.high), float(f"{low + steps * self.spacing:.13g}"))

    @property
    def spacing(self) -> float:
        """The gap between legal values of a range; 0 if it is continuous."""
        return self.step or float(self.integer)

    @property
    def landmarks(self) -> Sequence[Value]:
        """Legal values that mark out its range."""
        if self.choices is not None:
            return self.choices
        low, high = self.bounds
        return (low, high) if high - low <= self.spacing else (low, (low + high) / 2, high)

    def places(self, values: Sequence[Any] | np.ndarray) -> np.ndarray:
        """Where values lie, from 0 to 1 across the range. Each name gets a whole number of its own."""
        if self.categorical:
            return np.array([zlib.crc32(value.encode()) for value in values], float)
        (low, high), numbers = self.bounds, np.array(values, float)
        if self.log:
            # An old trial at 0 counts as a decade below the range.
            return np.log(np.where(numbers > 0, numbers / low, 0.1)) / (math.log(high / low) or 1.0)
        return (numbers - low) / (high - low or abs(high) or 1.0)

    def grid(self, most: int) -> Sequence[Value]:
        """Its choices, or up to `most` legal values that are evenly spread."""
        if self.choices is not None:
            return self.choices
        low, high = self.bounds
        values = np.geomspace(low, high, most) if self.log else np.linspace(low, high, most)
        if self.spacing:
            values = np.minimum(low + np.round((values - low) / self.spacing) * self.spacing, high)
        return np.unique(values).astype(int if self.integer else float).tolist()

    def covers(self, value: Any) -> bool:
        """Whether a value is within its range, legal or not."""
        return value in self.landmarks if self.categorical else self.bounds[0] <= value <= self.bounds[1]

    def allows(self, value: Any) -> bool:
        if self.choices is not None:
            return value in self.choices
        steps = (value - self.bounds[0]) / self.spacing if self.spacing else 0
        return self.covers(value) and abs(steps - round(steps)) < 1e-6

    def cost_at(self, value: Value) -> float:
        """The cost of setting it to `value` in one run."""
        cost: Any = self.cost
        if callable(cost):
            cost = non_negative(cost(value), f"The cost of a lever at {value!r}")
        elif self.choices is not None and isinstance(cost, Mapping):
            # An old trial may have used a choice that is no longer on offer.
            cost = cost.get(value, max(cost.values()))
        return cost if isinstance(value, str) else cost + self.unit_cost * abs(value - self.baseline)

    def _check_range(self) -> None:
        if self.low is None or self.high is None:
            raise InputError("A lever needs both low and high, or choices.")
        if finite(self.low, "A lever's low") > finite(self.high, "A lever's high"):
            raise InputError(f"A lever's low ({self.low}) is above its high ({self.high}). Swap them.")
        if self.step is not None and finite(self.step, "A lever's step") <= 0:
            raise InputError(f"A lever's step must be above 0, not {self.step}.")
        if self.integer and self.spacing != int(self.spacing):
            raise InputError(f"An integer lever needs a whole step, not {self.step}.")
        if self.integer and math.ceil(self.low) > self.high:
            raise InputError(f"No whole number lies between {self.low} and {self.high}. Widen the lever.")

    def _check_choices(self, given: Sequence[Value]) -> None:
        if self.low is not None or self.high is not None or self.spacing:
            raise InputError("A lever with choices takes no low, high, step or integer. Leave those out.")
        choices = () if isinstance(given, str) else tuple(dict.fromkeys(given))
        if not choices:
            raise InputError(f"A lever's choices must be a list of names or numbers, not {given!r}.")
        if not all(isinstance(choice, str) for choice in choices):
            for choice in choices:
                finite(choice, "Unless all are names, each of a lever's choices")
        object.__setattr__(self, "choices", choices)

    def _check_cost(self) -> None:
        finite(self.baseline, "A lever's baseline")
        if non_negative(self.unit_cost, "A lever's unit_cost") and self.categorical:
            raise InputError("Named choices have no unit_cost. Give cost as {choice: cost} instead.")
        if isinstance(self.cost, Mapping):
            if set(self.cost) != set(self.choices or ()) or not self.cost:
                raise InputError("A lever's table of costs needs one entry for each of its choices.")
            for choice, cost in self.cost.items():
                non_negative(cost, f"The cost of {choice!r}")
        elif not callable(self.cost):
            non_negative(self.cost, "A lever's cost")


def _check_bounds(low: float | None, high: float | None, what: str) -> None:
    given = [finite(bound, f"A bound of {what}") for bound in (low, high) if bound is not None]
    if not given:
        raise InputError(f"Give {what} a low, a high or both.")
    if given[0] > given[-1]:
        raise InputError(f"The low of {what} ({low}) is above its high ({high}). Swap them.")


@dataclass(frozen=True)
class Constraint:
    """A rule on levers: `low <= sum(weight * value) <= high`.

    A lever that is left alone could take any value, so the levers of a rule are set together or not at all.
    """

    weights: Mapping[str, float]
    _: KW_ONLY
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping) or not self.weights:
            raise InputError("A constraint needs weights, such as {'water': 1, 'ethanol': 1}.")
        for name, weight in self.weights.items():
            finite(weight, f"The weight of {name!r} in a constraint")
        _check_bounds(self.low, self.high, "a constraint")

    @classmethod
    def mixture(cls, levers: Iterable[str], total: float = 1.0) -> Constraint:
        """The rule that these levers add up to `total`."""
        if isinstance(levers, str) or not isinstance(levers, Iterable):
            raise InputError(f"Give a mixture's levers as a list of names, not {levers!r}.")
        return cls(dict.fromkeys(levers, 1), low=total, high=total)

    def __str__(self) -> str:
        total = " + ".join(f"{weight:g} * {name}" for name, weight in self.weights.items())
        parts = [None if self.low is None else f"{self.low:g}", total]
        return " <= ".join(filter(None, [*parts, None if self.high is None else f"{self.high:g}"]))


@dataclass(frozen=True)
class Limit:
    """Bounds on the mean of another outcome, to be met with at least this `probability`."""

    _: KW_ONLY
    low: float | None = None
    high: float | None = None
    probability: float = 0.9

    def __post_init__(self) -> None:
        _check_bounds(self.low, self.high, "a limit")
        if not 0 < finite(self.probability, "A limit's probability") < 1:
            raise InputError(f"A limit's probability must lie between 0 and 1, not {self.probability}.")


@dataclass(frozen=True)
class Observing:
    """Further observations can be had: `rows` at a time, at `cost` a batch, until there are `most`."""

    cost: float
    rows: int = 20
    most: int = 200

    def __post_init__(self) -> None:
        non_negative(self.cost, "The cost of observing")
        count(self.rows, "The rows in a batch of observations")
        count(self.most, "The most observations")


def check_levers(levers: Any) -> None:
    if (
        not isinstance(levers, Mapping)
        or not levers
        or not all(isinstance(v, Lever) for v in levers.values())
    ):
        raise InputError("Give the levers as {name: Lever(low, high)}, with at least one.")
    if len(levers) > MOST_LEVERS:
        raise InputError(f"A study takes at most {MOST_LEVERS} levers, not {len(levers)}. Fix some of them.")


def check_rules(levers: Any, constraints: Sequence[Any], limits: Any, observing: Any) -> None:
    check_levers(levers)
    if not all(isinstance(constraint, Constraint) for constraint in constraints):
        raise InputError("Give the constraints as [Constraint({name: weight}, high=...)].")
    if not isinstance(observing, Observing | None):
        raise InputError(f"Give observing as Observing(cost), not {observing!r}.")
    if not isinstance(limits, Mapping) or not all(isinstance(limit, Limit) for limit in limits.values()):
        raise InputError("Give the limits as {name: Limit(high=...)}.")
    for name in limits:
        if name in levers:
            raise InputError(f"{name!r} is a lever, so it takes a range, not a limit.")

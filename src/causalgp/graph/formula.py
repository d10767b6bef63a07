"""Formulas in the observed distribution, as trees of Probability, Sum, Product and Ratio.

A Sum binds its variables: inside it they hide any outer variable of the same name, and print with a prime.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from causalgp.graph.formats.arrows import quote


class Formula:
    """A function of its `free` variables."""

    @cached_property
    def free(self) -> frozenset[str]:
        match self:
            case Probability(variable, given):
                return frozenset([variable, *given])
            case Sum(over, term):
                return term.free.difference(over)
            case _:
                above, below = _factors(self) if isinstance(self, Product | Ratio) else ([], [])
                return frozenset().union(*(factor.free for factor in above + below))

    def __str__(self) -> str:
        return _written(self, dict.fromkeys(self.free, 0))


@dataclass(frozen=True)
class Probability(Formula):
    """P(variable | given)."""

    variable: str
    given: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sum(Formula):
    """The sum, or for continuous variables the integral, of `term` over the values of `over`."""

    over: tuple[str, ...]
    term: Formula


@dataclass(frozen=True)
class Product(Formula):
    """The product of `factors`, which is 1 if there are none."""

    factors: tuple[Formula, ...]


@dataclass(frozen=True)
class Ratio(Formula):
    """`numerator` divided by `denominator`."""

    numerator: Formula
    denominator: Formula


def product(factors: Iterable[Formula], divisors: Iterable[Formula] = ()) -> Formula:
    """Multiply and divide, cancelling what stands both above and below the line."""
    count: Counter[Formula] = Counter()
    for sign, formulas in ((1, factors), (-1, divisors)):
        for formula in formulas:
            above, below = _factors(formula)
            for factor in above:
                count[factor] += sign
            for factor in below:
                count[factor] -= sign
    numerator, denominator = _joined(list(count.elements())), list((-count).elements())
    return Ratio(numerator, _joined(denominator)) if denominator else numerator


def summed(over: Iterable[str], term: Formula) -> Formula:
    """Sum over variables, dropping probabilities that sum to 1 and moving constant factors out."""
    names = list(over)
    while step := next(filter(None, (_sum_out(name, term) for name in reversed(names))), None):
        names.remove(step[0])
        term = step[1]
    if not names:
        return term
    above, below = _factors(term)

    def part(factors: list[Formula], constant: bool) -> list[Formula]:
        return [factor for factor in factors if factor.free.isdisjoint(names) == constant]

    varying = Sum(tuple(names), product(part(above, False), part(below, False)))
    return product([*part(above, True), varying], part(below, True))


def _sum_out(name: str, term: Formula) -> tuple[str, Formula] | None:
    """The name and the term summed over it, where a single factor can absorb the sum."""
    above, below = _factors(term)
    holders = [factor for factor in above if name in factor.free]
    if len(holders) != 1 or any(name in factor.free for factor in below):
        return None
    above.remove(holders[0])
    match holders[0]:
        case Probability(variable) if variable == name:
            return name, product(above, below)
        case Sum(over, inner):
            return name, product([*above, summed([*over, name], inner)], below)
    return None


def _factors(formula: Formula) -> tuple[list[Formula], list[Formula]]:
    """The factors above and below the line. `product` keeps both flat."""
    match formula:
        case Product(factors):
            return list(factors), []
        case Ratio(numerator, denominator):
            return _factors(numerator)[0], _factors(denominator)[0]
    return [formula], []


def _joined(factors: list[Formula]) -> Formula:
    return factors[0] if len(factors) == 1 else Product(tuple(factors))


def _written(formula: Formula, primes: dict[str, int]) -> str:
    def names(variables: Iterable[str]) -> str:
        return ", ".join(quote(name) + "'" * primes[name] for name in variables)

    def operand(part: Formula) -> str:
        return _written(part, primes) if isinstance(part, Probability) else f"[{_written(part, primes)}]"

    match formula:
        case Probability(variable, given):
            return f"P({names([variable])} | {names(given)})" if given else f"P({names([variable])})"
        case Sum(over, term):
            primes = primes | {name: primes.get(name, -1) + 1 for name in over}
            return f"Σ_{{{names(over)}}} {_written(term, primes)}"
        case Ratio(numerator, denominator):
            return f"{operand(numerator)} / {operand(denominator)}"
    return " ".join(map(operand, _factors(formula)[0])) or "1"

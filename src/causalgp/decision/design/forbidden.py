"""Combinations that must not be run, such as "Solvent=DCM and Temp>40"."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalgp.decision.levers import Lever, Value
from causalgp.errors import InputError, unknown_name
from causalgp.tables.read.numbers import read_number

_TESTS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_SIGN = "|".join(_TESTS)
_EQUALITIES = ("=", "==", "!=")


@dataclass(frozen=True)
class Forbidden:
    """It forbids settings that meet every condition: a name, a comparison and a value as written."""

    text: str
    conditions: tuple[tuple[str, str, str], ...]

    @classmethod
    def parse(cls, text: Any, levers: Mapping[str, Lever], context: Collection[str]) -> Forbidden:
        if not isinstance(text, str):
            raise InputError(f"Give forbid as a list of texts like 'Solvent=DCM and Temp>40', not {text!r}.")
        known = [*levers, *context]
        names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        conditions = []
        # An "and" that no comparison follows belongs to a name or a choice.
        rest = text.strip()
        while rest:
            found = re.match(
                rf"({names})\s*({_SIGN})\s*(.+?)(?:\s+and\s+(?=({names}|(?:(?!\sand\s).)+?)\s*(?:{_SIGN}))|$)",
                rest,
                re.I,
            )
            if not found or found[1] not in known:
                if re.search(rf"(?:{_SIGN}).", rest):
                    raise unknown_name(re.split(_SIGN, rest)[0].strip(), known, f"the rule {text!r}")
                break
            conditions.append((found[1], found[2], found[3]))
            rest = rest[found.end() :]
        if rest or not conditions:
            raise InputError(f"Can't read the rule {text!r}. Write it like 'Solvent=DCM and Temp>40'.")
        rule = cls(text, tuple(conditions))
        if rule.names.isdisjoint(levers):
            raise InputError(f"The rule {text!r} names no lever. Add the setting that it forbids.")
        for name, sign, value in (condition for condition in conditions if condition[0] in levers):
            if levers[name].categorical and value not in levers[name].landmarks:
                raise unknown_name(value, map(str, levers[name].landmarks), f"the choices of {name!r}")
            rule._operand(name, sign, value, levers[name].categorical)
        return rule

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for name, _, _ in self.conditions)

    def holds(self, columns: Mapping[str, list[Value]]) -> np.ndarray:
        """For settings given by column. It never holds where one of its variables has no value."""
        broken = np.array(self.names <= columns.keys())
        for name, sign, value in self.conditions if broken else ():
            column = np.array(columns[name])
            broken = broken & _TESTS[sign](column, self._operand(name, sign, value, column.dtype.kind == "U"))
        return broken

    def _operand(self, name: str, sign: str, value: str, named: bool) -> Value:
        if named and sign not in _EQUALITIES:
            raise InputError(f"In the rule {self.text!r}, {name!r} has names, so compare it by = or !=.")
        number = value if named else read_number(value)
        if number is None:
            raise InputError(
                f"In the rule {self.text!r}, {value!r} must be a number. Join conditions by 'and'."
            )
        return number

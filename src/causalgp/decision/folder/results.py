"""Results as laboratories write them: `<5`, `>99`, `~40`, `12%`, `trace` and `n.d.`."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from causalgp.errors import InputError

_QUALIFIED = re.compile(
    r"(?P<sign>[<>]=?|[≤≥~≈]|ca\.?|approx\.?)?\s*(?P<number>.*?\d)\s*(?P<percent>%)?", re.I
)
# Words are compared in lower case, without points and spaces.
_UNDETECTED = {"notdetected", "undetected", "trace", "traces", "noreaction", "bdl", "<dl", "<lod", "<loq"}
_UNDETERMINED = {"notdetermined", "notmeasured", "notrecorded"}
_EITHER = {"nd", "n/d", "nr"}
_COMPLETE = {"quant", "quantitative"}


class Written(float):
    """The number that stands for a result, which remembers how that was written."""

    text: str

    @classmethod
    def of(cls, value: float, text: str) -> Written:
        number = cls(value)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text


def bare(text: str) -> str:
    """A cell without the signs around its number. A word for a result leaves nothing."""
    if _word(text) in _UNDETECTED | _UNDETERMINED | _EITHER | _COMPLETE:
        return ""
    parts = _QUALIFIED.fullmatch(text)
    return parts["number"] if parts else text


def _word(text: str) -> str:
    return re.sub(r"[.\s]", "", text.casefold())


@dataclass(frozen=True)
class Scale:
    """What a measured variable can be, and whether its `n.d.` means not detected (None if nobody said)."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    undetected: bool | None = None

    def value(self, text: str, number: float | None, others: Collection[float]) -> Written | None:
        """For a cell that isn't `bare`, whose bare part is `number`. None if it says "not measured".

        A result under a limit counts as halfway from the least possible value to that limit.
        """
        word = _word(text)
        least = self.low if math.isfinite(self.low) else 0 if min(others, default=0) >= 0 else None
        if word in _EITHER and self.undetected is None:
            raise InputError(
                f"{text!r} for {self.name} can mean 'not detected' or 'not determined'. Write one of those, "
                f'or add undetected = ["{self.name}"] or undetermined = ["{self.name}"] to the top of '
                "study.toml."
            )
        if word in _UNDETERMINED or (word in _EITHER and not self.undetected):
            return None
        if number is None:
            end = self.high if word in _COMPLETE else least
            if end is None or math.isinf(end):
                raise InputError(
                    f"{text!r} for {self.name} is no number. Give one, or give {self.name} bounds."
                )
            return Written.of(end, text)
        if text[0] in "<≤" and least is not None and least < number:
            return Written.of((least + min(number, self.high)) / 2, text)
        if text[0] in ">≥" and number < self.high < math.inf:
            return Written.of((max(number, self.low) + self.high) / 2, text)
        return Written.of(number, text)


def check_percentages(name: str, values: Collection[float]) -> None:
    """Refuse 0.4 beside 12%: a spreadsheet program means 40% by it, and a person may mean 0.4%."""
    marked = [value for value in values if str(value).endswith("%")]
    plain = [value for value in values if not isinstance(value, Written)]
    if marked and max(marked) > 1 and plain and min(plain) >= 0 and 0 < max(plain) < 1:
        raise InputError(
            f"{name} has {marked[0]} and {max(plain):g}, which can be {max(plain):g}% or "
            f"{100 * max(plain):g}%. Write both with a % sign."
        )

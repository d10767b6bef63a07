"""What `effect` and a study's predictions return."""

from collections.abc import Iterable
from dataclasses import dataclass

from causalgp.decision.effects.estimates import interval, with_interval


@dataclass(frozen=True)
class Sensitivity:
    """How strong a hidden common cause of `between` would have to be to explain a contrast away.

    A strength is the share of the otherwise unexplained variance that the cause explains, on both sides.

    Attributes:
        between: A variable, and those of its causes that the intervention moves.
        to_zero: The least strength that could bring the estimate to 0.
        to_doubt: The least that could bring its 95% interval to 0. It is 0 if the interval holds 0 already.
        benchmark: The strongest measured common cause, and its shares for the cause and for the variable.
    """

    between: tuple[str, ...]
    to_zero: float
    to_doubt: float
    benchmark: tuple[str, float, float] | None = None

    def __str__(self) -> str:
        name, causes = self.between[0], ", ".join(self.between[1:])
        text = (
            f"To erase it, a hidden common cause of {causes} and {name} would have to explain "
            f"{_percent(self.to_zero)} of what is unexplained in each"
        )
        text += f" ({_percent(self.to_doubt)} to bring the interval to 0)." if self.to_doubt else "."
        if self.benchmark:
            other, first, second = self.benchmark
            text += (
                f" The strongest measured one, {other}, explains {_percent(first)} and {_percent(second)}."
            )
        return text


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.095 < share < 0.99 else f"{share:.1%}"


@dataclass(frozen=True)
class Effect:
    """The mean of an outcome under an intervention, or the difference of two, with a 95% interval.

    Attributes:
        outside: A sentence for each way in which the intervention goes beyond the observations.
        assumptions: A sentence for each thing that was assumed beyond the graph and independent rows.
        instruments: The instruments that the estimate rests on, if the graph doesn't identify it.
        sensitivity: For a difference, how strong a hidden confounder would have to be to erase it.
    """

    mean: float
    sd: float
    lower: float
    upper: float
    outside: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()
    sensitivity: Sensitivity | None = None

    @classmethod
    def of(cls, mean: float, sd: float, outside: Iterable[str], probability: bool) -> Effect:
        centre, lower, upper = map(float, interval(mean, sd, probability))
        return cls(centre, float(sd), lower, upper, tuple(outside))

    def sentences(self) -> list[str]:
        """The estimate, and then all that qualifies it."""
        estimate = f"{with_interval(self.mean, self.sd, self.lower, self.upper)}."
        decided = self.sensitivity and self.sensitivity.to_doubt
        return [estimate, *self.outside, *self.assumptions, *([str(self.sensitivity)] if decided else [])]

    def __str__(self) -> str:
        return " ".join(self.sentences())

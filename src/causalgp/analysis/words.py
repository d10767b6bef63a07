"""Numbers, times and names as a sentence shows them."""

import math
import re
from typing import Any

import pandas as pd


def number(value: float) -> str:
    """Two or three digits, without an exponent where a reader would not expect one."""
    return (
        f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}" if abs(value) >= 1 else f"{value:.2g}"
    )


def stamp(time: Any) -> str:
    if not isinstance(time, pd.Timestamp):
        return f"{time:.15g}" if isinstance(time, float) else str(time)
    if time.microsecond:
        return f"{time:%Y-%m-%d %H:%M:%S.%f}".rstrip("0")
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00").removesuffix(" 00:00")


def name_and_unit(name: str) -> tuple[str, str]:
    """Split a header such as "Level [cm]"; the unit comes with a leading space, or is empty."""
    match = re.fullmatch(r"(.+?)\s*\[([^\[\]]+)\]", name)
    return (match[1], f" {match[2]}") if match else (name, "")


def listing(items: list[str], most: int = 8) -> str:
    shown = items if len(items) <= most else [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def figures(*values: float) -> list[str]:
    """Numbers that stand together, with no more decimals than the greatest of them needs."""
    greatest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    digits = 2 - math.floor(math.log10(greatest or 1))
    return [number(round(float(value), digits) + 0.0) for value in values]


def percent(share: float) -> str:
    return "over 99%" if share > 0.99 else f"{share:.0%}"


def bare(name: str) -> str:
    """A name without its unit."""
    return name_and_unit(name)[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

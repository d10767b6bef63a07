"""The error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""


def unknown_name(name: object, known: Iterable[str], where: str) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = list(known)
    folded = {other.casefold(): other for other in names}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return InputError(f"Unknown name {name!r} in {where}. Did you mean {folded[nearest[0]]!r}?")
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return InputError(f"Unknown name {name!r} in {where}. Use one of {listed}.")

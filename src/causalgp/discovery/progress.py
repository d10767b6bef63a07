"""Telling the user how far a long fit has come."""

import sys
import time
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and out of what
PATIENCE = 3.0  # seconds before a fit counts as long


def progress_for(choice: bool | Progress | None) -> Progress:
    """None shows progress on stderr where someone is watching; True always; a function gets it instead."""
    if callable(choice):
        return choice
    watched = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    due = time.monotonic() + PATIENCE if choice or (choice is None and watched) else float("inf")

    def show(stage: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + PATIENCE
            print(f"{stage}: {done} of {total}", file=sys.stderr, flush=True)

    return show

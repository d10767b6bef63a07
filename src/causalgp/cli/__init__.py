"""The `causalgp` command. Commands import the heavy modules themselves, so that help is instant."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from causalgp.errors import InputError

app = App(
    name="causalgp",
    help="Find what causes what, how that changes, and what to do about it.",
    help_format="plaintext",  # Markdown takes a while to import
    default_parameter=Parameter(negative=(), json_list=False),
)
for name, purpose in {
    "discover": "Find the causes in time series, and how they change.",
    "check": "Show how files are read, and what is wrong with them.",
    "forecast": "Forecast from a saved model.",
    "respond": "Show how late and how much a cause acts, from a saved model.",
    "explain": "Find upsets and where they came from, from a saved model.",
    "effect": "Estimate what an intervention would do, from a table and a graph.",
    "study": "Choose experiments, one after another, from a folder.",
}.items():
    app.command(f"causalgp.cli.{name}:{name}", name=name, help=purpose)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's error is one line on stderr and status 2."""
    for stream in (sys.stdout, sys.stderr):
        # Windows gives redirected output a code page that lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper) and stream.encoding.lower() != "utf-8":
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return command(*bound.args, **bound.kwargs) or 0
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 141
    except (InputError, CycloptsError, OSError) as error:
        print("causalgp:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("causalgp: interrupted", file=sys.stderr)
        return 130


def run() -> int:
    """`main` as a process of its own."""
    # Imports make a million lasting objects. By default the collector searches them again and again, and
    # once more at exit, which is a fifth of a short run.
    gc.set_threshold(300_000)
    # Fits use one BLAS thread, and the idle ones would spin for a while after each library is loaded.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return main()
    finally:
        gc.freeze()

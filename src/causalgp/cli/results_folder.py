"""The folder of results: it never mixes two runs, loses a fit, or replaces a file of the user's."""

import os
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import Any

from causalgp.errors import InputError
from causalgp.files import destination

# Every file that a run may write: how it starts, and what else shows that a run of any release wrote it.
_MARKS: dict[str, tuple[Any, ...]] = {
    "edges.csv": (BOM_UTF8, b"cause,effect,lag,", b"probability"),
    "links.csv": (BOM_UTF8, b"cause,effect,", b"probability", b"settled"),
    "hidden.csv": (BOM_UTF8, b"series", b"share"),
    "anomalies.csv": (BOM_UTF8, b"time,series,size,probability"),
    "coefficients.csv": (BOM_UTF8, b"cause,effect,lag,time,mean,lower,upper"),
    "confounders.csv": (BOM_UTF8, b"variable,time,mean,lower,upper"),
    "checks.csv": (BOM_UTF8, b"variable,rows,"),
    "subject_edges.csv": (BOM_UTF8, b"subject,cause,effect,lag,", b"probability"),
    "subject_links.csv": (BOM_UTF8, b"subject,cause,effect,", b"probability", b"settled"),
    "strengths.csv": (BOM_UTF8, b"cause,effect,lag,"),
    "terms.csv": (BOM_UTF8, b"cause,effect,lag,"),
    "contrast.csv": (BOM_UTF8, b"cause,effect,lag,"),
    "report.html": (b"<!doctype html>", b"default-src 'none'", b"causalgp"),
    "model.nc": ((b"CDF", b"\x89HDF"), b"causalgp-model"),
}
_ALWAYS = (
    "edges.csv",
    "links.csv",
    "coefficients.csv",
    "confounders.csv",
    "checks.csv",
    "report.html",
    "model.nc",
)


def _is_result(path: Path) -> bool:
    if not path.is_file():
        return False
    start, *marks = _MARKS[path.name]
    with path.open("rb") as file:
        text = file.readline(5000) if path.suffix == ".csv" else file.read()
    return text.startswith(start) and all(mark in text for mark in marks)


def refuse_unusable(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that the results could not, or must not, be written to. Nothing is made yet."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        why = error.strerror if nearest.is_dir() else f"{nearest} is a file"
        raise InputError(f"Can't write results to {out} ({why}). Name another folder with --out.") from None
    read = set(map(destination, inputs))
    for path in (out / name for name in _MARKS):
        if destination(path) in read:
            what = "an input file"
        elif path.name in _ALWAYS and path.exists() and not _is_result(path):
            what = "a folder" if path.is_dir() else "which causalgp did not write or which was changed"
        else:
            continue
        raise InputError(f"The results would replace {path}, {what}. Name another folder with --out.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a folder to write results to. When the block finishes, they replace those in `out`."""
    out.mkdir(parents=True, exist_ok=True)
    scratch = Path(mkdtemp(prefix=".unfinished-", dir=out))
    try:
        (new := scratch / "new").mkdir()
        yield new
        try:
            _swap(new, out, scratch.name)
        except OSError as error:
            kept = next(path for number in count(1) if not (path := out / f"new-results-{number}").exists())
            new.rename(kept)
            raise InputError(
                f"Can't replace the results in {out} ({error}), so the new ones are in {kept}. "
                "If a program such as Excel has a file open, close it before the next run."
            ) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap(new: Path, out: Path, prefix: str) -> None:
    """All old results leave before a new one arrives, so even a kill leaves files of one run only."""
    old = [destination(out / name) for name in reversed(_MARKS) if _is_result(out / name)]
    aside = {path: path.with_name(f"{prefix}.{path.name}") for path in old}
    arriving = {new / name: destination(out / name) for name in _MARKS if (new / name).exists()}
    for source, target in arriving.items():
        if target in aside:
            with suppress(OSError):
                shutil.copymode(target, source)
        elif target.exists():
            raise FileExistsError(f"{target.name} is a file of yours")
    done = []
    try:
        for source, target in (aside | arriving).items():
            # Only a link can lead to another disk. Elsewhere a refusal must not be answered by copying.
            move = os.replace if source.stat().st_dev == target.parent.stat().st_dev else shutil.move
            move(source, target)
            done.append((target, source))
    except BaseException:
        for source, target in reversed(done):
            shutil.move(source, target)
        raise
    for path in aside.values():
        with suppress(OSError):
            path.unlink()

"""The folder of results that `causalgp discover` writes."""

import json
import shutil
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

import causalgp
from causalgp.discovery.group.result import GroupDiscovery
from causalgp.discovery.group.summary import differences
from causalgp.discovery.result import Discovery
from causalgp.discovery.summary import laid_out
from causalgp.errors import InputError
from causalgp.examples.house import house
from causalgp.scm.terms import Term
from causalgp.stats.intervals import Z95
from causalgp.tables.write import write_csv

FILES = ("edges.csv", "coefficients.csv", "confounders.csv", "checks.csv", "model.nc", "report.html")
GROUP_FILES = ("strengths.csv", "subject_edges.csv", "terms.csv", "contrast.csv")
UNFINISHED = ".finished-subjects"  # holds their fits until the whole run is done
MOST_LINES = 300_000  # in a table of curves, so that a spreadsheet opens it
BAND = ["mean", "lower", "upper"]


def refuse_unusable(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse a folder that the results could not, or must not, be written to. Nothing is made yet."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        why = error.strerror if nearest.is_dir() else f"{nearest} is a file"
        raise InputError(f"Can't write results to {out} ({why}). Name another folder with --out.") from None
    read = {file.expanduser().resolve() for file in inputs}
    for path in (out / name for name in FILES + GROUP_FILES):
        if path.is_dir() or path.resolve() in read:
            what = "a folder" if path.is_dir() else "an input file"
            raise InputError(f"The results would replace {path}, {what}. Name another folder with --out.")


def example_file(out: Path) -> Path:
    """Save the simulated house in the folder, unless a file of the user's has its name."""
    path = out / "house.csv"
    with TemporaryDirectory() as scratch:
        write_csv(house().reset_index(), fresh := Path(scratch, path.name))
        if path.exists() and path.read_bytes() != fresh.read_bytes():
            raise InputError(f"The example would replace {path}. Name another folder with --out.")
    write_csv(house().reset_index(), path)
    return path


def write(found: Discovery | GroupDiscovery, contrast: pd.DataFrame | None, out: Path) -> list[Path]:
    """Write every file, and only then move them in, so that an interruption leaves the last results whole."""
    tables = _tables(found, MOST_LINES) if isinstance(found, Discovery) else _group_tables(found)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=out) as scratch:
        for name, table in (tables | ({} if contrast is None else {"contrast": contrast})).items():
            write_csv(table, Path(scratch, f"{name}.csv"))
        found.save(Path(scratch, "model.nc"))
        causalgp.report(found, Path(scratch, "report.html"))
        written = [path.replace(out / path.name) for path in sorted(Path(scratch).iterdir())]
    for path in (out / name for name in GROUP_FILES):
        if path not in written and _is_result(path):
            path.unlink()  # an earlier run's table would pass for this one's
    if isinstance(found, GroupDiscovery):
        shutil.rmtree(out / UNFINISHED)
    return written


def _is_result(path: Path) -> bool:
    """Whether a file is one of our tables of edges, and not a file of the user's with the same name."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(1000)
    return header.startswith(BOM_UTF8) and b"cause,effect,lag" in header


def account(
    found: Discovery | GroupDiscovery, contrast: pd.DataFrame | None, written: list[Path]
) -> dict[str, Any]:
    """The result as JSON values."""
    tables, summary = {"edges": found.edges, "checks": found.checks.reset_index()}, str(found)
    if isinstance(found, GroupDiscovery):
        tables["strengths"] = found.strengths
        if contrast is not None:
            tables["contrast"] = contrast
            summary = summary + laid_out("", {"Contrast": differences(found.model, contrast)})
    return {
        "variables": found.names,
        **{
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in tables.items()
        },
        "settings": asdict(found.settings),
        "summary": summary,
        "files": {path.name: str(path) for path in written},
    }


def _group_tables(found: GroupDiscovery) -> dict[str, pd.DataFrame]:
    """The group's tables, and the subjects' own one under another."""
    own = {name: _tables(each, MOST_LINES // len(found.subjects)) for name, each in found.subjects.items()}
    stacked = {
        kind: pd.concat({name: tables[kind] for name, tables in own.items()}, names=["subject"]).reset_index(
            0
        )
        for kind in next(iter(own.values()))
    }
    pooled = {"edges": found.edges, "strengths": found.strengths, "terms": found.terms}
    return stacked | pooled | {"subject_edges": stacked["edges"]}


def _tables(found: Discovery, lines: int) -> dict[str, pd.DataFrame]:
    return {
        "edges": found.edges,
        "coefficients": _stacked(_coefficients(found, lines), ["cause", "effect", "lag", "time", *BAND]),
        "confounders": _stacked(_confounders(found, lines), ["variable", "time", *BAND]),
        "checks": found.checks.reset_index(),
    }


def _stacked(parts: Iterator[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(list(parts) or [pd.DataFrame(columns=columns)])[columns]


def _rows(found: Discovery, effect: str, most: int) -> np.ndarray:
    """All rows or, of too many, evenly spaced ones and those on both sides of each jump."""
    return np.unique(np.searchsorted(found.model.steps, found.model.knots(effect, max(most, 50))))


def _coefficients(found: Discovery, lines: int) -> Iterator[pd.DataFrame]:
    edges = found.edges
    for cause, effect, lag in zip(edges.cause, edges.effect, edges.lag):
        rows = _rows(found, effect, lines // len(edges))
        parts = np.array_split(found.model.steps[rows], 1 + len(rows) // 4096)
        curves = (found.model.strength(Term(cause, lag), effect, steps) for steps in parts)
        mean, sd = np.hstack([(curve.mean, curve.sd) for curve in curves])
        band = pd.DataFrame(dict(zip(BAND, (mean, mean - Z95 * sd, mean + Z95 * sd))))
        yield band.assign(cause=cause, effect=effect, lag=lag, time=found.model.panel.timeline.index[rows])


def _confounders(found: Discovery, lines: int) -> Iterator[pd.DataFrame]:
    for name in found.names:
        band = found.confounder(name).iloc[_rows(found, name, lines // len(found.names))]
        yield band.rename_axis("time").reset_index().assign(variable=name)

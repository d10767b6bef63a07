"""The results that `causalgp discover` writes and prints."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import causalgp
from causalgp.cli.results_folder import staged
from causalgp.discovery.group.result import GroupDiscovery
from causalgp.discovery.group.summary import differences
from causalgp.discovery.result import Discovery
from causalgp.discovery.summary import laid_out
from causalgp.errors import InputError
from causalgp.examples.house import house
from causalgp.scm.terms import Term
from causalgp.stats.intervals import Z95
from causalgp.tables.write import write_csv

UNFINISHED = ".finished-subjects"  # holds their fits until the whole run is done
MOST_LINES = 25_000  # in a table of curves: about 2 MB, so that the folder fits in an e-mail
BAND = ["mean", "lower", "upper"]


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
    """Write the tables, the model and the report, in place of the last run's."""
    tables = _tables(found, MOST_LINES) if isinstance(found, Discovery) else _group_tables(found)
    with staged(out) as folder:
        found.save(folder / "model.nc")
        for name, table in (tables | ({} if contrast is None else {"contrast": contrast})).items():
            if len(table) or name not in ("hidden", "anomalies"):
                write_csv(table, folder / f"{name}.csv")
        causalgp.report(found, folder / "report.html")
        written = [out / path.name for path in sorted(folder.iterdir())]
    if isinstance(found, GroupDiscovery):
        shutil.rmtree(out / UNFINISHED, ignore_errors=True)
    return written


def account(
    found: Discovery | GroupDiscovery, contrast: pd.DataFrame | None, written: list[Path]
) -> dict[str, Any]:
    """The result as JSON values."""
    tables = {"links": found.links, "edges": found.edges, "checks": found.checks.reset_index()}
    summary = str(found)
    if isinstance(found, Discovery):
        tables["hidden"] = found.hidden
    else:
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
        kind: pd.concat({name: own[name][kind] for name in own}, names=["subject"]).reset_index(0)
        for kind in next(iter(own.values()))
    }
    pooled = {"links": found.links, "edges": found.edges, "strengths": found.strengths, "terms": found.terms}
    return {
        f"subject_{kind}" if kind in ("edges", "links") else kind: table for kind, table in stacked.items()
    } | pooled


def _tables(found: Discovery, lines: int) -> dict[str, pd.DataFrame]:
    return {
        "links": found.links,
        "edges": found.edges,
        "coefficients": _stacked(_coefficients(found, lines), ["cause", "effect", "lag", "time", *BAND]),
        "confounders": _stacked(_confounders(found, lines), ["variable", "time", *BAND]),
        "checks": found.checks.reset_index(),
        "anomalies": found.anomalies(),
        "hidden": found.hidden,
    }


def _stacked(parts: Iterator[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    table = pd.concat(list(parts) or [pd.DataFrame(columns=columns)])[columns]
    # Further digits of an estimate say nothing, and are a third of the file.
    return table.assign(**{name: [float(f"{value:.8g}") for value in table[name].tolist()] for name in BAND})


def _rows(found: Discovery, effect: str, most: int) -> np.ndarray:
    """All rows or, of too many, evenly spaced ones and those on both sides of each jump."""
    return np.unique(np.searchsorted(found.model.steps, found.model.knots(effect, max(most, 50))))


def _coefficients(found: Discovery, lines: int) -> Iterator[pd.DataFrame]:
    edges = found.edges
    crowded = len(edges) * len(found.model.steps) > lines
    for cause, effect, lag, varying in zip(edges.cause, edges.effect, edges.lag, edges.varying):
        # Where there are too few lines for all, they go to the strengths that vary.
        rows = _rows(found, effect, lines if not crowded else lines // edges.varying.sum() if varying else 0)
        parts = np.array_split(found.model.steps[rows], 1 + len(rows) // 4096)
        curves = (found.model.strength(Term(cause, lag), effect, steps) for steps in parts)
        mean, sd = np.hstack([(curve.mean, curve.sd) for curve in curves])
        band = pd.DataFrame(dict(zip(BAND, (mean, mean - Z95 * sd, mean + Z95 * sd))))
        yield band.assign(cause=cause, effect=effect, lag=lag, time=found.model.panel.timeline.index[rows])


def _confounders(found: Discovery, lines: int) -> Iterator[pd.DataFrame]:
    for name in found.names:
        band = found.confounder(name).iloc[_rows(found, name, lines // len(found.names))]
        yield band.rename_axis("time").reset_index().assign(variable=name)

"""An account of how files were read, and of what is wrong with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from causalgp.errors import InputError
from causalgp.tables.loading.source import Source
from causalgp.tables.loading.table import File, read_files
from causalgp.tables.options import Options
from causalgp.tables.panel import Panel, to_panel, to_panels
from causalgp.tables.read.cells import Cells

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}


def review(paths: Sequence[File], options: Options) -> dict[str, Any]:
    """What discovery would be given, as plain data. `problem` says why reading stopped, if it did."""
    files: list[dict[str, Any]] = []

    def watch(stage: Cells | Source) -> None:
        if isinstance(stage, Cells):
            facts = {
                key: getattr(stage, key)
                for key in ("name", "separator", "decimal", "sheet", "header", "encoding")
            }
            files.append(facts | {"columns": list(stage.frame), "time": None, "notes": list(stage.notes)})
        else:
            files[-1] |= {"time": list(stage.time), "rows": len(stage.frame)}

    try:
        table = read_files(paths, options, watch)
        panels = to_panels(table, options.group) if options.group else {"": to_panel(table)}
    except InputError as error:
        return {"files": files, "table": None, "problem": str(error)}
    return {"files": files, "table": _table(panels), "problem": None}


def _table(panels: dict[str, Panel]) -> dict[str, Any]:
    timelines = [panel.timeline for panel in panels.values()]
    filled = [panel.timeline.index[~np.isnan(panel.values).all(axis=1)] for panel in panels.values()]
    counts = [timeline.step.between(index) for timeline, index in zip(timelines, filled)]
    rows, jumps = sum(map(len, filled)), np.rint(np.concatenate(counts)) - 1
    series = []
    for name in dict.fromkeys(name for panel in panels.values() for name in panel.names):
        owners = [panel for panel in panels.values() if name in panel.names]
        values = np.concatenate([panel.values[:, panel.names.index(name)] for panel in owners])
        values = values[~np.isnan(values)]
        series.append(
            {"name": name, "driver": all(name in panel.drivers for panel in owners)}
            | {"kind": owners[0].kinds[name]}
            | {"values": len(values), "blank": rows - len(values)}
            | {"min": float(values.min()), "mean": float(values.mean()), "max": float(values.max())}
        )
    notes: dict[str, list[str]] = {}
    for subject, panel in panels.items():
        for note in panel.notes:
            notes.setdefault(note, []).append(subject)
    return {
        "subjects": [subject for subject in panels if subject],
        "rows": rows,
        "first": str(min(timeline.index[0] for timeline in timelines)).removesuffix(" 00:00:00"),
        "last": str(max(timeline.index[-1] for timeline in timelines)).removesuffix(" 00:00:00"),
        "step": timelines[0].phrase(),
        "gaps": int(np.count_nonzero(jumps)),
        "missing_steps": int(jumps.sum()),
        "series": series,
        "notes": [
            note if len(who) == len(panels) else f"{', '.join(who)}: {note}" for note, who in notes.items()
        ],
    }


def as_text(account: dict[str, Any]) -> str:
    """A review for people to read."""
    lines = []
    for file in account["files"]:
        separator = _SEPARATORS.get(file["separator"], repr(file["separator"]))
        facts = [f"sheet {file['sheet']!r}" if file["sheet"] else f"separated by {separator}"]
        facts = facts if file["sheet"] or file["separator"] else ["Parquet"]
        facts += ["decimal commas"] if file["decimal"] == "," else []
        if facts != ["Parquet"]:
            facts += [f"header on line {file['header']}" if file["header"] else "no header"]
        if file["time"] is not None:
            facts += [
                f"time from {' and '.join(map(repr, file['time']))}" if file["time"] else "no time column"
            ]
            facts += [f"{file['rows']:,} rows"]
        lines += [f"{file['name']}: {', '.join(facts)}", *(f"  {note}" for note in file["notes"])]
    if table := account["table"]:
        subjects = f" of {len(table['subjects'])} subjects" if table["subjects"] else ""
        gaps = (
            f"Gaps: {table['gaps']:,} (steps missing: {table['missing_steps']:,})."
            if table["gaps"]
            else "No gaps."
        )
        span = f"from {table['first']} to {table['last']}. Lag 1 is {table['step']}."
        lines += ["", f"{table['rows']:,} rows{subjects} {span} {gaps}", "", *_series_lines(table["series"])]
        told = {f"{file['name']}: {note}" for file in account["files"] for note in file["notes"]}
        if notes := [note for note in table["notes"] if note not in told]:
            lines += ["", *notes]
    return "\n".join(lines)


def _series_lines(series: list[dict[str, Any]]) -> list[str]:
    width = max(len("series"), *(len(each["name"]) for each in series))
    lines = [f"{'series':{width}}{'values':>11}{'blank':>11}{'min':>13}{'mean':>13}{'max':>13}"]
    for each in series:
        figures = "".join(f"{each[key]:13.6g}" for key in ("min", "mean", "max"))
        kind = "" if each["kind"] == "continuous" else f"  {each['kind']}"
        lines.append(f"{each['name']:{width}}{each['values']:11,}{each['blank']:11,}{figures}{kind}")
    return lines

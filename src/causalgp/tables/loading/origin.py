"""The call that read a table, kept with it for as long as the table is unchanged."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from causalgp.tables.options import Options


def record_origin(table: pd.DataFrame, files: Sequence[Path], options: Options) -> None:
    """Note the call in the table's `attrs`. Folders stay out of it, because reports are passed on."""
    names = [file.name for file in files]
    # Subjects' files are not listed, so that one more subject leaves the others' saved fits valid.
    listed = len(names) == 1 or (options.group is None and len(set(names)) == len(names))
    defaults = asdict(Options())
    given = [
        f"{name}={value!r}"
        for name, value in asdict(options).items()
        if value != defaults[name] and (value != [] or name == "time")
    ]
    arguments = ", ".join([*(map(repr, names) if listed else ["files"]), *given])
    table.attrs["origin"] = [f"read_table({arguments})", _digest(table)]


def origin_of(data: Any) -> str:
    """The call that gives this very table, or "". pandas hands `attrs` on to slices and changed copies."""
    if not isinstance(data, pd.DataFrame) or "origin" not in data.attrs:
        return ""
    call, digest = data.attrs["origin"]
    return str(call) if digest == _digest(data) else ""


def _digest(table: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(table, categorize=False).to_numpy()
    return hashlib.sha256(repr(list(table)).encode() + rows.tobytes()).hexdigest()[:16]

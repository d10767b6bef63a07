"""What the commands that start from a saved model share."""

import math
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd

from causalgp.errors import InputError, unknown_name
lazy from causalgp.discovery.api import load
lazy from causalgp.discovery.result import Discovery


def open_model(path: Path, subject: str | None) -> Discovery:
    """The model in a file or in discover's folder; of a group's, that of one subject."""
    found = load(path / "model.nc" if path.is_dir() else path)
    if isinstance(found, Discovery):
        if subject is not None:
            raise InputError(f"{path} is the model of a single record. Leave out --subject.")
        return found
    subjects = {str(name): each for name, each in found.subjects.items()}
    if subject is None:
        raise InputError(
            f"{path} holds several subjects. Choose one, such as --subject {next(iter(subjects))}."
        )
    if subject not in subjects:
        raise unknown_name(subject, subjects, "--subject")
    return subjects[subject]


def plain(value: Any) -> Any:
    """As JSON can hold it. Times are text, and what is not finite is null."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, np.generic):
        return plain(value.item())
    return value if isinstance(value, int | str | tuple | list) else None if value != value else str(value)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(map(plain, table.to_dict("records")))


def refuse_other_than_csv(out: Path | None) -> None:
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so {str(out)!r} must end in .csv.")

"""Opening a saved model, for the commands that start from one."""

from pathlib import Path
from typing import TYPE_CHECKING

from causalgp.errors import InputError, unknown_name

if TYPE_CHECKING:
    from causalgp.discovery.result import Discovery


def open_model(path: Path, subject: str | None) -> "Discovery":
    """The model in a file or in discover's folder; of a group's, that of one subject."""
    from causalgp.discovery.api import load
    from causalgp.discovery.result import Discovery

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

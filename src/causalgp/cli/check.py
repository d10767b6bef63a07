"""`causalgp check`."""

from json import dumps
from pathlib import Path

from causalgp.cli.reading import Reading
from causalgp.errors import InputError
lazy from causalgp.tables.review import as_text, review


def check(*files: Path, reading: Reading | None = None, json: bool = False) -> None:
    """Show how files are read, and what is wrong with them.

    Parameters
    ----------
    files
        CSV, TSV, xlsx or Parquet files. Several are joined on time.
    json
        Print the result as JSON.
    """
    account = review(files, (reading or Reading()).options())
    if text := dumps(account, indent=2) if json else as_text(account):
        print(text)
    if account["problem"]:
        raise InputError(account["problem"])

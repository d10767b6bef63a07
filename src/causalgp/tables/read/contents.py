"""A file's bytes, out of their archive, and its text."""

import bz2
import codecs
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path, PurePath
from typing import Any

import charset_normalizer

from causalgp.errors import InputError
from causalgp.tables.limits import MAX_BYTES

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def stem(path: Path) -> str:
    """The file's name without its format: "log" for log.csv.gz."""
    return PurePath(path.stem).stem if path.suffix.lower() in (*_OPENERS, ".zip") else path.stem


def contents(path: Path) -> tuple[bytes, str]:
    """The bytes of the table in a file, and the suffix that tells their format."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    large = InputError(f"{path.name} is over the limit of {MAX_BYTES // 10**6:,} MB. Export a part of it.")
    if path.stat().st_size > MAX_BYTES:
        raise large
    if (suffix := path.suffix.lower()) not in (*_OPENERS, ".zip"):
        return path.read_bytes(), suffix
    with path.open("rb") as file:
        try:
            if suffix == ".zip":
                member = _member(archive := zipfile.ZipFile(file), path)
                name, unpacked = member.filename, archive.open(member)
            else:
                name, unpacked = path.stem, _OPENERS[suffix](file)
            raw = b"".join(unpacked.read(MAX_BYTES // 100 + 1) for _ in range(100))
        # RuntimeError is zipfile's word for a password or an unknown method.
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            raise InputError(f"{path.name} can't be unpacked ({error}). Unpack or fetch it again.") from None
    if len(raw) > MAX_BYTES:
        raise large
    return raw, PurePath(name).suffix.lower()


def _member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    """The one table in an archive, which may also hold a read-me and the hidden files of macOS."""
    files = [
        each for each in archive.infolist() if not (each.is_dir() or PurePath(each.filename).name[0] == ".")
    ]
    suffixes = (".csv", ".tsv", *WORKBOOKS, *PARQUET)
    tables = [each for each in files if each.filename.lower().endswith(suffixes)] or files
    if len(tables) != 1:
        listed = ", ".join(each.filename for each in tables[:5]) or "no file"
        raise InputError(f"{path.name} holds {listed}. Unpack it, and name the files to read.")
    return tables[0]


def decoded(raw: bytes, encoding: str | None, name: str) -> tuple[str, str]:
    """The text and its encoding, which is UTF-8, UTF-16 or Windows-1252 unless it is given."""
    if encoding:
        try:
            text = raw.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(
                f"{name} can't be read as {encoding!r} ({error}). Name its encoding, such as 'cp1251'."
            ) from None
    # With no sample to rank by, the first encoding that fits is taken. Its ranking is made for prose.
    elif best := charset_normalizer.from_bytes(
        raw, steps=1, chunk_size=0, cp_isolation=["utf_8", "utf_16", "cp1252"], preemptive_behaviour=False
    ).best():
        text, encoding = str(best), best.encoding
    else:
        raise InputError(
            f"{name} is not a text table in UTF-8, UTF-16 or Windows-1252. Name its encoding, such as cp932 "
            "for Japanese (encoding=, --encoding), or save it as CSV (UTF-8) or xlsx."
        )
    if "\0" in (text := text.rstrip("\0\x1a"))[:1000]:  # loggers pad a file with these, or end it
        raise InputError(
            f"{name} is not a text table: it has NUL characters. Save it as CSV (UTF-8) or xlsx."
        )
    return text, codecs.lookup(encoding).name

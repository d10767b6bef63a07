"""Writing files so that an interruption never leaves half of one."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def destination(path: str | os.PathLike[str]) -> Path:
    """The file that writing to `path` changes: `~` is the home folder, and a link stays a link."""
    return Path(os.path.realpath(os.path.expanduser(path)))


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write to; it replaces `path`, in its mode, only if the block finishes."""
    target = destination(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}.{target.name}")
    try:
        scratch.touch(0o600 if target.exists() else 0o666)  # what was private is never readable, even briefly
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(OSError):  # there is no old file, or the file system has no modes
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # name the file that the user knows
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()
    # The rename only survives a power cut once the folder is flushed. Windows and some network drives
    # refuse that, but the file is in place by now, so the write has not failed.
    with suppress(OSError):
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

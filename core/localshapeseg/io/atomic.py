"""Atomic file writes: the destination is either replaced completely or left unchanged."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from ..errors import OutputError
from .filenames import AnyPath, get_extension

_TEMPORARY_PREFIX = ".partial-"
_MAX_TEMPORARY_AGE_SECONDS = 3600


@contextmanager
def atomic_path(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path in the directory of `path`, and rename it to `path` if the block succeeds.

    Missing directories are created. The temporary name keeps the extension but not the case name, which may identify
    a patient. An OSError is raised as OutputError.
    """
    path = Path(path)
    temporary_path = path.parent / f"{_TEMPORARY_PREFIX}{secrets.token_hex(8)}{get_extension(path) or path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_stale_files(path.parent.absolute())
        temporary_path.touch(exist_ok=False)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {_describe_error(error, path)}.") from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@lru_cache
def _remove_stale_files(directory: Path) -> None:
    """Remove the temporary files of killed processes. Cached, so that a large batch lists `directory` once."""
    for path in directory.glob(_TEMPORARY_PREFIX + "[0-9a-f]" * 16 + "*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _MAX_TEMPORARY_AGE_SECONDS:
                path.unlink()


def _describe_error(error: OSError, path: Path) -> str:
    if isinstance(error, FileExistsError | NotADirectoryError):
        return "there is a file where a folder should be"
    if isinstance(error, PermissionError) and error.filename2 is not None and not path.is_dir():
        return "it is read-only, or open in another program"
    return error.strerror or str(error)

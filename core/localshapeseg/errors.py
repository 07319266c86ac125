"""Errors and warnings that a user can act on. Messages are complete sentences, shown without a traceback."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_WARNINGS_LOCK = threading.RLock()  # warning filters are process-wide, and a Dask worker runs cases on threads


class LocalShapeSegError(Exception):
    """Base class of all errors that do not indicate a bug."""


class InputError(LocalShapeSegError):
    """A file or image cannot be used. The message names the input and the cause."""


class OutputError(LocalShapeSegError):
    """A file cannot be written. The message names the path and the cause."""


class UsageError(LocalShapeSegError, ValueError):
    """An option or argument is invalid."""


class Cancelled(LocalShapeSegError):
    """The progress callback returned False."""


class InputWarning(UserWarning):
    """An input was repaired or partly ignored. The message names the input and the change."""


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Suppress the block's warnings. Blocks on different threads run one at a time.

    Yields:
        A list that is filled on exit with the distinct `InputWarning` messages, in order of first occurrence.
    """
    messages: list[str] = []
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True, action="always", category=InputWarning) as records:
        yield messages
    messages += dict.fromkeys(str(record.message) for record in records if issubclass(record.category, InputWarning))


@contextmanager
def translate_write_errors(subject: object) -> Iterator[None]:
    """Convert the block's OSError to an OutputError that names `subject`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{subject} cannot be written: {error.strerror}.") from error

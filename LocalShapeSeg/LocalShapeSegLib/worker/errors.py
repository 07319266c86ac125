"""Conversion of exceptions into errors that can be shown to the user."""

import logging
import traceback

from localshapeseg.errors import LocalShapeSegError


def to_user_error(error: Exception) -> LocalShapeSegError:
    """An unexpected `error` is logged without its message, which may contain a patient's name or directory."""
    if isinstance(error, LocalShapeSegError):
        return error
    if isinstance(error, MemoryError):
        return LocalShapeSegError("There is not enough memory. Close other programs, or crop the volume.")
    if isinstance(error, OSError) and error.strerror:
        return LocalShapeSegError(f"A file could not be read or written: {error.strerror}.")
    name = type(error).__name__
    logging.error("LocalShapeSeg: %s\n%s", name, "".join(traceback.format_tb(error.__traceback__)))
    return LocalShapeSegError(f"LocalShapeSeg failed unexpectedly ({name}: {error}). Slicer's log has the details.")

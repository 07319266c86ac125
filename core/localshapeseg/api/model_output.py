"""Saving a newly trained model without losing the file that it replaces."""

import hashlib
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from ..errors import InputWarning, translate_write_errors
from ..io import atomic_path, pack_record
from ..model.schema import MODEL_FORMAT
from .model import Model


def check_writable(path: Path) -> None:
    """Create the directory of `path`, and raise OutputError unless a file can be written to `path`."""
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
        with suppress(FileNotFoundError):
            path.open("rb").close()  # fails for a directory, and for a file that cannot be backed up


def save_with_backup(model: Model, path: Path) -> None:
    """Save `model`. A different file at `path` is first copied to a name with its digest, and a warning says so."""
    with translate_write_errors(path):
        content = path.read_bytes() if path.exists() else None
    if content is not None and content != pack_record(model, MODEL_FORMAT):
        backup_path = path.with_stem(f"{path.stem}-{hashlib.sha256(content).hexdigest()[:8]}")
        with atomic_path(backup_path) as temporary_path:
            temporary_path.write_bytes(content)
        model.save(path)  # before the warning, which a filter may turn into an error
        warnings.warn(f"The existing {path.name} is kept as {backup_path.name}.", InputWarning, stacklevel=3)
    else:
        model.save(path)

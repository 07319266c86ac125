"""Unpacking a model archive, and repacking it with modifications."""

import json
from io import BytesIO

import numpy as np


def unpack_archive(content):
    """Return the manifest and the arrays by name, from the bytes of an archive."""
    arrays = dict(np.load(BytesIO(content), allow_pickle=False))
    return json.loads(arrays.pop("manifest").item()), arrays


def repack_archive(path, manifest, arrays):
    with path.open("wb") as file:
        np.savez(file, manifest=json.dumps(manifest).encode(), **arrays)
    return path

"""The common result of the format readers, and streaming voxel I/O with bounded memory."""

import gzip
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...images.grid import Grid
from ..error_context import warn_input

_CHUNK_BYTES = 1 << 20
_MAX_COMPRESSION_RATIOS: dict[type, int] = {BufferedReader: 1, gzip.GzipFile: 1032}
_TRUNCATED_MESSAGE = "The file is cut short: it holds fewer voxels than its header says. Copy it again."
_MAX_CHANNEL_COUNT = 4  # up to this count, components could also be undeclared color channels
_MIN_CYCLE_MS, _MAX_CYCLE_MS, _MAX_STEP_MS = 200, 3000, 500


@dataclass(frozen=True, eq=False)
class RawImage:
    """An image as stored in a file, before it is interpreted as a scan or a label map.

    Attributes:
        voxels: (layer, phase, z, y, x) values. Layers are declared color channels, or those of a segmentation.
        grid: Geometry of the (z, y, x) axes.
        times_ms: Trigger time of each phase, if the header gives plausible ones.
        fields: Text fields of the header, by key.
    """

    voxels: np.ndarray
    grid: Grid
    times_ms: tuple[float, ...] | None = None
    fields: Mapping[str, str] = field(default_factory=dict)


def move_components_to_phases(voxels: np.ndarray) -> np.ndarray:
    """Convert (component, phase, z, y, x) `voxels` whose components are not declared as color to one layer.

    Converters store a cine as one vector per voxel, and a grayscale image as three equal components.
    """
    component_count, phase_count = voxels.shape[:2]
    if component_count == 1 or (component_count == 3 and (voxels[1:] == voxels[0]).all()):
        return voxels[:1]
    if phase_count > 1:
        raise InputError(
            f"Each voxel holds {component_count} values in each of {phase_count} phases. Export one value."
        )
    if component_count <= _MAX_CHANNEL_COUNT:
        warn_input(
            f"Each voxel holds {component_count} values, which are read as phases. "
            "If they are colours or contrasts, export one of them."
        )
    return voxels.swapaxes(0, 1)


def has_layers(fields: Mapping[str, object]) -> bool:
    """Return whether a list on axis 0 holds the layers of a segmentation, rather than the phases of a sequence."""
    return any(key.startswith("Segment") for key in fields) and "axis 0 index values" not in fields


def validate_trigger_times(times_ms: Sequence[float] | np.ndarray) -> tuple[float, ...] | None:
    """Return `times_ms` if they can span one cardiac cycle, else None. Most writers store a default interval of 1 s."""
    times = np.asarray(times_ms, float)
    steps_ms = np.diff(times)
    if not (steps_ms.size and np.isfinite(times).all() and 0 < steps_ms.min() <= steps_ms.max() < _MAX_STEP_MS):
        return None
    return tuple(times.tolist()) if _MIN_CYCLE_MS <= steps_ms.mean() * times.size <= _MAX_CYCLE_MS else None


def read_voxels(stream: BufferedIOBase, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Read an array of `shape` and `dtype` from `stream`, in native byte order and without an intermediate copy.

    A file too small for `shape` is refused before allocation, and data beyond `shape` is never decompressed.
    """
    byte_count = math.prod(shape) * dtype.itemsize
    if byte_count > os.fstat(stream.fileno()).st_size * _MAX_COMPRESSION_RATIOS.get(type(stream), math.inf):
        raise InputError(_TRUNCATED_MESSAGE)
    buffer = np.empty(byte_count, np.uint8)
    for start in range(0, byte_count, _CHUNK_BYTES):
        chunk = buffer[start : start + _CHUNK_BYTES]
        if stream.readinto(chunk.data) < chunk.size:
            raise InputError(_TRUNCATED_MESSAGE)
    stream.read(1)  # a compressed stream verifies its checksum at EOF
    voxels = buffer.view(dtype).reshape(shape)
    return voxels if dtype.isnative else voxels.byteswap(inplace=True).view(dtype.newbyteorder())


def write_voxels(path: Path, voxels: np.ndarray, *, header: bytes = b"", gzip_prefix: bytes | None = None) -> None:
    """Write `header` and little-endian `voxels`. A `gzip_prefix` shares one deterministic gzip stream with `voxels`."""
    with path.open("wb") as file:
        file.write(header)
        with file if gzip_prefix is None else gzip.GzipFile("", "wb", 1, file, mtime=0) as stream:
            stream.write(gzip_prefix or b"")
            for index in np.ndindex(voxels.shape[:-2]):
                stream.write(np.ascontiguousarray(voxels[index], voxels.dtype.newbyteorder("<")).tobytes())

"""NRRD images, Slicer sequences, and the container format of Slicer segmentations."""

import bz2
import gzip
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from io import BufferedReader, BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ...errors import InputError
from ...images.grid import Grid
from ...limits import MAX_HEADER_BYTES, check_size
from .raw_image import (
    RawImage,
    has_layers,
    move_components_to_phases,
    read_voxels,
    validate_trigger_times,
    write_voxels,
)

type Header = Mapping[str, Any]

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {"gzip": gzip.open, "gz": gzip.open, "bzip2": bz2.open, "bz2": bz2.open}
_FLOAT_TYPE_NAMES = {"float32": "float", "float64": "double"}  # integer types have NumPy's names
_MM_PER_UNIT = {"m": 1000, "cm": 10, "um": 0.001, "µm": 0.001, "μm": 0.001, "micron": 0.001, "microns": 0.001}
_SPATIAL_KINDS = ("domain", "space", "none", "???")
_PHASE_KINDS = ("list", "time", *_SPATIAL_KINDS)
_COLOR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
_VECTOR_KINDS = ("vector", "2-vector", "3-vector", "4-vector", "point")


def read_nrrd(path: Path) -> RawImage:
    """Read a .nrrd file, or a .nhdr header with its detached data file."""
    with path.open("rb") as file:
        if not file.peek(4).startswith(b"NRRD"):
            raise InputError("The content is not a NRRD file, despite the extension.")
        try:
            header, fields = _read_header(file)
            sizes = header["sizes"].tolist()
            spatial_axes, phase_axes, layer_axes = _classify_axes(header, fields)
            layer_count, phase_count = (sizes[axes[0]] if axes else 1 for axes in (layer_axes, phase_axes))
            is_vector = (
                bool(layer_axes) and not has_layers(fields) and _get_kinds(header)[layer_axes[0]] in _VECTOR_KINDS
            )
            check_size([sizes[axis] for axis in spatial_axes + layer_axes], phase_count)
            grid = _get_grid(header, spatial_axes)
            voxels = _read_data(file, header, path)
        except (nrrd.NRRDError, ValueError, LookupError, TypeError, OverflowError) as error:
            raise InputError(f"The NRRD header is damaged ({type(error).__name__}: {str(error)[:100]}).") from error
    voxels = voxels.T.transpose(layer_axes + phase_axes + spatial_axes[::-1]).reshape(
        layer_count, phase_count, *grid.shape
    )
    voxels = move_components_to_phases(voxels) if is_vector else voxels
    return RawImage(voxels, grid, _get_times(header, fields, voxels.shape[1]), fields)


def write_nrrd(
    path: Path, voxels: np.ndarray, grid: Grid, times_ms: tuple[float, ...] | None, fields: Mapping[str, str]
) -> None:
    """Write a gzip-encoded NRRD file. `nrrd.write` is not used: it embeds a timestamp and rejects non-ASCII names.

    Args:
        path: Output file.
        voxels: (phase, z, y, x) values. Several phases are written as a Slicer sequence.
        grid: Geometry of the (z, y, x) axes.
        times_ms: Trigger time of each phase.
        fields: Key/value pairs of a segmentation. If not empty, phases go on axis 0, the only order slicerio reads.
    """
    phase_count, phase_axis = len(voxels), 0 if fields else 3
    is_cine = phase_count > 1
    voxels = np.moveaxis(voxels, 0, 3 - phase_axis) if is_cine else voxels
    is_planar = grid.is_2d and not (is_cine or fields or grid.steps[1:, 2].any() or grid.origin[2])
    ndim = 2 if is_planar else 3

    def join_axes(spatial_values: list[str], phase_value: str) -> str:
        return " ".join(spatial_values[:phase_axis] + [phase_value] * is_cine + spatial_values[phase_axis:])

    directions = [nrrd.format_vector(step) for step in grid.steps[::-1][:ndim, :ndim]]
    lines = [
        "NRRD0005",
        f"type: {_FLOAT_TYPE_NAMES.get(voxels.dtype.name, voxels.dtype.name)}",
        f"dimension: {ndim + is_cine}",
        "space dimension: 2" if is_planar else "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, voxels.shape[::-1][: ndim + is_cine]))}",
        f"space directions: {join_axes(directions, 'none')}",
        f"kinds: {join_axes(['domain'] * ndim, 'list')}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(grid.origin[:ndim])}",
    ]
    if is_cine:
        lines.append("labels: " + join_axes(['""'] * 3, '"time"' if times_ms else '"frame"'))
        lines += ["units: " + join_axes(['""'] * 3, '"ms"')] if times_ms else []
        values = " ".join(f"{value:g}" for value in times_ms or range(phase_count))
        fields = {f"axis {phase_axis} index type": "numeric", f"axis {phase_axis} index values": values, **fields}
    lines += [f"{key}:={_escape(value)}" for key, value in fields.items()]
    write_voxels(path, voxels, header="\n".join([*lines, "", ""]).encode(errors="replace"), gzip_prefix=b"")


def _read_header(file: BufferedReader) -> tuple[Header, dict[str, str]]:
    """Return the `field: value` lines and the `key:=value` pairs, which pynrrd would merge and take for duplicates."""
    field_lines, pairs = [], {}
    for line in takewhile(bool, map(str.rstrip, _iter_header_lines(file))):
        key, separator, value = line.partition(":=")
        if separator and ": " not in key and not line.startswith("#"):
            pairs[key.strip()] = _unescape(value.strip())
        else:
            field_lines.append(line)
    return nrrd.read_header(list(dict.fromkeys(field_lines))), pairs


def _iter_header_lines(file: BufferedReader) -> Iterator[str]:
    """Yield decoded lines, because pynrrd drops non-ASCII characters from bytes."""
    while line := file.readline(MAX_HEADER_BYTES):
        if file.tell() > MAX_HEADER_BYTES:
            raise InputError(f"The header is longer than the limit of {MAX_HEADER_BYTES:,} bytes.")
        yield line.decode(errors="replace")


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", " ")


def _unescape(text: str) -> str:
    return re.sub(r"\\([\\n])", lambda match: match[1].replace("n", "\n"), text)


def _get_kinds(header: Header) -> list[str]:
    return [kind.lower() for kind in header.get("kinds", ["domain"] * len(header["sizes"]))]


def _classify_axes(header: Header, fields: Mapping[str, str]) -> tuple[list[int], list[int], list[int]]:
    """Return the spatial axes (two or three), the phase axes (at most one) and the component axes (at most one)."""
    ndim, kinds = len(header["sizes"]), _get_kinds(header)
    if not ndim == len(kinds) == header["dimension"]:
        raise ValueError(f"dimension is {header['dimension']}, with {ndim} sizes and {len(kinds)} kinds")
    directions = header.get("space directions", np.ones((ndim, 1)))
    spatial_axes = [a for a in range(ndim) if kinds[a] in _SPATIAL_KINDS and not np.isnan(directions[a]).all()][:3]
    other_axes = [axis for axis in range(ndim) if axis not in spatial_axes]
    layer_axes = [axis for axis in other_axes if (axis == 0 and has_layers(fields)) or kinds[axis] not in _PHASE_KINDS]
    for axis in () if has_layers(fields) else layer_axes:
        size = header["sizes"][axis]
        if size > 1 and kinds[axis] not in _VECTOR_KINDS and not (kinds[axis] in _COLOR_KINDS and size in (3, 4)):
            raise InputError(f"Each voxel holds {size} values of the kind {kinds[axis][:40]}. Export one value.")
    phase_axes = [axis for axis in other_axes if axis not in layer_axes]
    if len(spatial_axes) < 2 or len(phase_axes) > 1 or len(layer_axes) > 1:
        raise InputError(f"The axes ({' '.join(kinds)}) are not two or three of space and at most one of time.")
    return spatial_axes, phase_axes, layer_axes


def _get_grid(header: Header, spatial_axes: list[int]) -> Grid:
    steps, origin, ndim = np.eye(3), np.zeros(3), len(spatial_axes)
    if "space directions" in header:
        directions = header["space directions"][spatial_axes, :3]
        steps[:ndim, : directions.shape[1]] = directions
    elif "spacings" in header:
        steps[:ndim] *= np.nan_to_num(header["spacings"][spatial_axes], nan=1.0)[:, None]
    header_origin = header.get("space origin", origin)[:3]
    origin[: len(header_origin)] = np.nan_to_num(header_origin)
    units = header.get("space units") or [header.get("units", [""] * len(header["sizes"]))[spatial_axes[0]]]
    space = header.get("space", "").lower()
    signs = np.array([-1 if space.startswith("r") else 1, -1 if re.match(r".a|.*anterior", space) else 1, 1])
    to_lps = signs * _MM_PER_UNIT.get(units[0].lower(), 1)
    steps, origin = steps * to_lps, origin * to_lps
    if ndim == 2:
        normal = np.cross(steps[0], steps[1])
        steps[2] = normal / (np.linalg.norm(normal) or 1)
    return Grid((*header["sizes"][spatial_axes].tolist(), 1)[2::-1], steps[::-1], origin, is_2d=ndim == 2)


def _read_data(file: BufferedReader, header: Header, path: Path) -> np.ndarray:
    """Read the voxels in C order.

    pynrrd decodes text encodings and resolves the dtype. Binary data goes through `read_voxels`, because
    `nrrd.read_data` loads and decompresses the whole file, whatever its size, before comparing it with `sizes`.
    """
    data_file, encoding = header.get("data file") or header.get("datafile"), header["encoding"].lower()
    if data_file and not (path.parent / data_file).is_file():
        raise InputError(f"The voxel file {data_file[:100]} does not exist.")
    if encoding not in ("raw", *_DECOMPRESSORS):
        return nrrd.read_data(dict(header), file, str(path), index_order="C")
    voxel_header = {"type": header["type"].lower(), "endian": header.get("endian", "little"), "encoding": "raw"}
    dtype = nrrd.read_data(voxel_header | {"dimension": 1, "sizes": np.array([1])}, BytesIO(bytes(8))).dtype
    shape = header["sizes"][::-1].tolist()
    line_skip, byte_skip = (header.get(f"{unit} skip") or header.get(f"{unit}skip", 0) for unit in ("line", "byte"))
    if not (0 <= line_skip <= MAX_HEADER_BYTES and -1 <= byte_skip <= MAX_HEADER_BYTES):
        raise ValueError(f"line skip {line_skip} or byte skip {byte_skip} is out of range")
    with (path.parent / data_file).open("rb") if data_file else file as source:
        for _ in range(line_skip):
            source.readline(MAX_HEADER_BYTES)
        stream = source if encoding == "raw" else _DECOMPRESSORS[encoding](source)
        if byte_skip == -1:  # the data is at the end of the file
            source.seek(-math.prod(shape) * dtype.itemsize, os.SEEK_END)
        else:
            stream.read(byte_skip)
        return read_voxels(stream, shape, dtype)


def _get_times(header: Header, fields: Mapping[str, str], phase_count: int) -> tuple[float, ...] | None:
    """Return the index values in ms if the index is time. Slicer also indexes by instance number or flip angle."""
    index_names = {
        "MultiVolume.FrameLabels": fields.get("MultiVolume.FrameIdentifyingDICOMTagName", "time"),
        **dict.fromkeys(["axis 0 index values", "axis 3 index values"], " ".join(header.get("labels", []))),
    }
    for key, index_name in index_names.items():
        values = re.findall(r"\d+\.?\d*", fields.get(key, ""))
        if len(values) == phase_count and "time" in index_name.lower():
            times = np.array(values, float)
            return validate_trigger_times(times) or validate_trigger_times(1000 * times)
    return None

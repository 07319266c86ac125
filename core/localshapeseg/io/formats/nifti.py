"""NIfTI-1 and NIfTI-2 through nibabel's headers, with the geometry that ITK and Slicer assign.

ITK's reader silently replaces NaN with 0, pads truncated files and cannot open sheared ones. `nibabel.load` detects
compression by extension, skips the gzip checksum, and chooses between qform and sform by other rules.
"""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path

import numpy as np
from nibabel import Nifti1Header, Nifti2Header
from nibabel.quaternions import quat2mat

from ...errors import InputError
from ...images.grid import Grid
from ...limits import check_size
from ..error_context import warn_input
from ..filenames import get_extension
from .raw_image import RawImage, move_components_to_phases, read_voxels, validate_trigger_times, write_voxels

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
# By bit mask of xyzt_units. Header.get_xyzt_units raises on the undefined codes that some writers store.
_SPACE_UNIT_MASK, _MM_PER_UNIT = 0x07, {1: 1000, 3: 0.001}
_TIME_UNIT_MASK, _MS_PER_UNIT = 0x38, {8: 1000, 16: 1, 24: 0.001}
_SCANNER_XFORM_CODE = 1
_COLOR_INTENT_CODES = (2003, 2004)  # RGB and RGBA vectors
_PHASE_INTENT_CODES = (0, 1007, 2001)  # none, vector and time series; others declare tensors, displacements and so on


def read_nifti(path: Path) -> RawImage:
    """Read a .nii file or a .hdr/.img pair, either of which may be gzip-compressed."""
    header = _read_header(path)
    ndim, dtype = int(header["dim"][0]), _get_dtype(header)
    if not 2 <= ndim <= 7:
        raise InputError(f"The file is not an image: its header gives {ndim} dimensions.")
    x, y, z, phase_count, component_count, *extra_sizes = header["dim"][1 : ndim + 1].tolist() + [1] * (7 - ndim)
    if extra_sizes != [1, 1]:
        raise InputError(f"The image has {ndim} dimensions, and at most three of space and one of time can be read.")
    check_size((x, y, z, component_count) if component_count != 1 else (x, y, z), phase_count)
    intent_code = int(header["intent_code"])
    is_color = component_count == 1 if dtype.names else intent_code in _COLOR_INTENT_CODES and component_count in (3, 4)
    if component_count > 1 and not is_color and (dtype.names or intent_code not in _PHASE_INTENT_CODES):
        raise InputError(f"Each voxel holds {component_count} values with intent_code {intent_code}. Export one value.")
    grid = _get_grid(header, (z, y, x), is_2d=ndim == 2)
    is_pair = get_extension(path).startswith(".hdr")
    if not 0 <= header["vox_offset"] < 2**31:
        raise InputError(f"The header is damaged: vox_offset is {header['vox_offset']}.")
    with _open_stream(_find_data_file(path) if is_pair else path) as stream:
        stream.seek(max(header.get_data_offset(), 0 if is_pair else header.single_vox_offset))
        shape = (component_count, phase_count, z, y, x, len(dtype.names) if dtype.names else 1)
        voxels = read_voxels(stream, shape, dtype[0] if dtype.names else dtype)
    voxels = np.moveaxis(voxels, -1, 0).reshape(-1, phase_count, z, y, x)
    ms_per_unit = _MS_PER_UNIT.get(int(header["xyzt_units"]) & _TIME_UNIT_MASK, np.nan)
    times_ms = validate_trigger_times(np.arange(phase_count) * float(header["pixdim"][4]) * ms_per_unit)
    voxels = _rescale(voxels, header)
    return RawImage(voxels if is_color else move_components_to_phases(voxels), grid, times_ms)


def write_nifti(path: Path, voxels: np.ndarray, grid: Grid, times_ms: tuple[float, ...] | None) -> None:
    """Write (phase, z, y, x) `voxels` as NIfTI-1, with `grid` as both qform and sform."""
    affine = np.eye(4)
    affine[:3] = (np.vstack([grid.steps[::-1], grid.origin]) * _RAS_TO_LPS).T
    phase_ms = float(np.diff(times_ms).mean()) if times_ms and len(times_ms) > 1 else 0.0
    header = Nifti1Header(endianness="<")
    header.set_data_shape(voxels.shape[::-1][: 4 if len(voxels) > 1 else 2 if grid.is_2d else 3])
    header.set_data_dtype(voxels.dtype)
    header.set_data_offset(header.single_vox_offset)
    header.set_qform(affine, _SCANNER_XFORM_CODE)
    header.set_sform(affine, _SCANNER_XFORM_CODE)
    header.set_xyzt_units("mm", "sec" if phase_ms else None)
    header["pixdim"][4] = phase_ms / 1000 or 1
    header_bytes = header.binaryblock + bytes(4)  # no extensions
    if get_extension(path).endswith(".gz"):
        write_voxels(path, voxels, gzip_prefix=header_bytes)
    else:
        write_voxels(path, voxels, header=header_bytes)


@contextmanager
def _open_stream(path: Path) -> Iterator[BufferedIOBase]:
    """Detect gzip by its magic number, because browsers and mail clients decompress files without renaming them."""
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(3).startswith(b"\x1f\x8b\x08") else file


def _find_data_file(header_path: Path) -> Path:
    stem = header_path.name[: -len(get_extension(header_path))]
    candidates = [header_path.with_name(stem + extension) for extension in (".img", ".IMG", ".img.gz", ".IMG.GZ")]
    return next((path for path in candidates if path.exists()), candidates[0])


def _read_header(path: Path) -> Nifti1Header:
    with _open_stream(path) as stream:
        block = stream.read(Nifti2Header.sizeof_hdr)
    for header_class in (Nifti1Header, Nifti2Header):
        if len(block) < header_class.sizeof_hdr:
            break
        header = header_class(block[: header_class.sizeof_hdr], check=False)  # the checks alter fields and log
        if header["sizeof_hdr"] == header_class.sizeof_hdr:
            if header["magic"] not in (header_class.single_magic, header_class.pair_magic):
                raise InputError("The Analyze format does not tell left from right. Convert the file to NIfTI.")
            return header
    raise InputError("The content is not a NIfTI file, despite the extension.")


def _get_dtype(header: Nifti1Header) -> np.dtype:
    """Return an integer or floating-point dtype, or the structured dtype of RGB or RGBA voxels."""
    with suppress(KeyError):
        dtype = header.get_data_dtype()
        if dtype.names or (dtype.kind in "iuf" and dtype.itemsize <= 8):
            return dtype
    raise InputError(f"The voxels are not real numbers (NIfTI type {header['datatype']}). Export a magnitude image.")


def _rescale(voxels: np.ndarray, header: Nifti1Header) -> np.ndarray:
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if slope == 0 or not np.isfinite([slope, intercept]).all() or (slope, intercept) == (1, 0):
        return voxels
    scaled = voxels.astype(np.float32, copy=False)
    scaled *= slope
    scaled += intercept
    return scaled


def _get_grid(header: Nifti1Header, shape: tuple[int, ...], is_2d: bool) -> Grid:
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    is_unset = ~(np.isfinite(pixdim) & (pixdim > 0))
    spacing = np.where(is_unset, 1.0, pixdim)
    has_qform = header["qform_code"] > 0
    affine = _get_unit_qform(header) if has_qform else np.diag([*_RAS_TO_LPS, 1.0])[:3]
    affine[:, :3] *= spacing
    if (sform := _get_sform(header, spacing)) is not None:
        is_consistent = np.allclose(sform, affine, atol=0.02 * spacing.min())
        use_sform = is_consistent or not has_qform or header["sform_code"] == _SCANNER_XFORM_CODE
        if has_qform and not is_consistent:
            warn_input(f"The qform and sform disagree. The {'sform' if use_sform else 'qform'} is used, as in Slicer.")
        affine = sform if use_sform else affine
    elif (is_unset & (np.array(shape[::-1]) > 1)).any():
        raise InputError("The header gives no voxel size. Convert the image again.")
    affine *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & _SPACE_UNIT_MASK, 1)
    return Grid(shape, affine[:, 2::-1].T * _RAS_TO_LPS, affine[:, 3] * _RAS_TO_LPS, is_2d)


def _get_unit_qform(header: Nifti1Header) -> np.ndarray:
    """Return the (3, 4) qform at unit spacing. Like ITK, accept a qfac of 0 and a quaternion norm above 1."""
    vector = np.array([header[f"quatern_{name}"] for name in "bcd"], float)
    scalar_squared = 1 - vector @ vector
    rotation = quat2mat([np.sqrt(scalar_squared) if scalar_squared > 1e-7 else 0.0, *vector])
    qfac = -1 if header["pixdim"][0] < 0 else 1
    return np.column_stack([rotation * [1, 1, qfac], [header[f"qoffset_{axis}"] for axis in "xyz"]])


def _get_sform(header: Nifti1Header, spacing: np.ndarray) -> np.ndarray | None:
    """Return the (3, 4) sform if it is valid. If its spacing differs from `spacing`, all ones counts as unset."""
    sform = header.get_sform()[:3]
    if header["sform_code"] <= 0 or not np.isfinite(sform).all() or np.linalg.det(sform[:, :3]) == 0:
        return None
    sform_spacing = np.linalg.norm(sform[:, :3], axis=0)
    if np.allclose(sform_spacing, spacing, rtol=0.02) or np.allclose(spacing, 1):
        return sform
    if not np.allclose(sform_spacing, 1):
        sizes = [" x ".join(f"{mm:.4g}" for mm in size) for size in (spacing, sform_spacing)]
        warn_input(f"The header gives two voxel sizes, {sizes[0]} and {sizes[1]}. The first is used, as in Slicer.")
    return sform * [*(spacing / sform_spacing), 1]

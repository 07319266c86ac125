"""Input size limits. Readers check a header against them before allocating memory."""

import math
from collections.abc import Sequence

from .errors import InputError

MAX_VOXELS = 2_000_000_000  # over all phases: a 512 x 512 x 380 CT in 20 phases
MAX_AXIS_LENGTH = 10_000
MAX_PHASES = 1000
MAX_STRUCTURES = 128
MAX_LABEL_VALUE = 65535
MIN_EXTENT_MM, MAX_EXTENT_MM = 0.9, 5000
MAX_FIELD_LITRES = 2000  # the field of view of a whole-body scan in the widest CT is 1,400 L
MAX_HEADER_BYTES = 4_000_000
MAX_TABLE_BYTES = 200_000_000
MAX_WORKING_VOXELS, MAX_WORKING_SIDE = 100_000_000, 2048  # of one phase, at a model's resolution
MAX_UPSAMPLING_FACTOR = 4  # to a model's resolution, as the geometric mean over the resampled axes
MIN_UPSAMPLING_CHECK_VOXELS = 1_000_000  # a smaller working image is cheap at any factor
MAX_MODEL_BYTES = 25_000_000
MAX_UNPACKED_MODEL_BYTES = 250_000_000
MAX_ARCHIVE_MEMBERS = 500_000
MAX_UNPACKED_SCAN_BYTES = 2 * MAX_VOXELS + 1_000_000_000  # 16-bit voxels and their headers
MAX_COMPRESSION_RATIO = 100  # real scans reach 2 to 10
MIN_RATIO_CHECK_BYTES = 100_000_000  # smaller content may compress better, as label maps do


def check_size(sizes: Sequence[int], phase_count: int = 1) -> None:
    """Raise InputError if an image with axis lengths `sizes` and `phase_count` phases is empty or exceeds a limit."""
    size_text = " x ".join(map(str, [*sizes, phase_count] if phase_count != 1 else sizes))
    if min(*sizes, phase_count) < 1:
        raise InputError(f"The image holds no voxels: its size is {size_text}.")
    if phase_count > MAX_PHASES:
        raise InputError(f"The image has {phase_count:,} phases, and the limit is {MAX_PHASES:,}.")
    if math.prod(map(int, sizes)) * phase_count > MAX_VOXELS:
        raise InputError(f"The image size is {size_text}, and the limit is {MAX_VOXELS:,} voxels.")
    if max(sizes) > MAX_AXIS_LENGTH:
        raise InputError(f"The image size is {size_text}, and the limit is {MAX_AXIS_LENGTH:,} voxels along one axis.")


def check_working_size(name: str, shape: Sequence[int], voxel_mm: Sequence[float], pixel_mm: float) -> None:
    """Raise InputError if a scan would be too large, or upsampled too far, at a model's resolution.

    Args:
        name: The case name, for the message.
        shape: (z, y, x) shape at the model's resolution.
        voxel_mm: The scan's spacing along the resampled axes: two for a stack, three for a volume.
        pixel_mm: The model's resolution.
    """
    voxel_count, spacing_text = math.prod(shape), " x ".join(f"{mm:.3g}" for mm in voxel_mm[::-1])
    if voxel_count > MAX_WORKING_VOXELS or max(shape[1:]) > MAX_WORKING_SIDE:
        raise InputError(
            f"{name}: The scan has voxels of {spacing_text} mm. At the model's resolution of {pixel_mm:g} mm its size "
            f"is {' x '.join(map(str, shape[::-1]))}, which is more than the limit of {MAX_WORKING_VOXELS:,} voxels or "
            f"{MAX_WORKING_SIDE:,} a side. Check its voxel size, or crop it."
        )
    factor = math.prod(max(mm / pixel_mm, 1) for mm in voxel_mm) ** (1 / len(voxel_mm))
    if factor > MAX_UPSAMPLING_FACTOR and voxel_count > MIN_UPSAMPLING_CHECK_VOXELS:
        raise InputError(
            f"{name}: The scan has voxels of {spacing_text} mm, {factor:.1f} times the model's resolution of "
            f"{pixel_mm:g} mm, and the limit is {MAX_UPSAMPLING_FACTOR} times. Check its voxel size."
        )


def check_unpacked_size(byte_count: int) -> None:
    """Raise InputError if the archive members of one scan, of `byte_count` bytes in all, exceed the limit."""
    if byte_count > MAX_UNPACKED_SCAN_BYTES:
        limit_mb = MAX_UNPACKED_SCAN_BYTES / 1e6
        raise InputError(f"The scan unpacks to {byte_count / 1e6:,.0f} MB, and the limit is {limit_mb:,.0f} MB.")


def check_compression_ratio(byte_count: int, compressed_byte_count: int) -> None:
    """Raise InputError if an archive or one of its members expands like a decompression bomb."""
    if byte_count > max(MIN_RATIO_CHECK_BYTES, MAX_COMPRESSION_RATIO * compressed_byte_count):
        raise InputError(
            f"The archive unpacks {compressed_byte_count / 1e6:,.1f} MB to {byte_count / 1e6:,.0f} MB, and the limit "
            f"is {MAX_COMPRESSION_RATIO} times the packed size. If you trust it, unpack it and give the directory."
        )


def check_structure_count(structure_count: int) -> None:
    if structure_count > MAX_STRUCTURES:
        raise InputError(f"The segmentation has {structure_count:,} segments, and the limit is {MAX_STRUCTURES}.")

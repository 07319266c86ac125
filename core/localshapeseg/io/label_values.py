"""Distinguishing label maps from intensity images, and listing and remapping label values."""

from collections.abc import Mapping

import numpy as np

from ..errors import InputError
from ..limits import MAX_LABEL_VALUE, MAX_STRUCTURES
from .error_context import warn_input

_MAX_ROUNDING_ERROR = 0.02
_MAX_RIM_FRACTION, _MAX_TOTAL_RIM_FRACTION = 0.08, 0.2  # of the outline; at most 0.04 in ACDC's label maps
_MIN_INTERIOR_FRACTION = 0.3
_MAX_UNCHECKED_VALUE_COUNT = 16
_MIN_UNIT_RUN_FRACTION = 0.6
_MIN_CONSTANT_FRACTION = 0.8  # of voxels equal their neighbor in a label map, even a blurred one; almost none in a scan
_NOT_LABELS = "The image is not a label map"
_LINEAR_HINT = "It was probably resampled with linear interpolation, or smoothed. Use nearest-neighbour resampling."


def to_integer_labels(voxels: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """Return (..., z, y, x) `voxels` in the smallest unsigned dtype, and their sorted nonzero values.

    Raises:
        InputError: `voxels` is not a label map, or exceeds the limits on structures.
    """
    if voxels.dtype.kind not in "biuf":
        raise InputError(f"{_NOT_LABELS}: its voxels are not real numbers.")
    values: set[float] = set()
    for index in np.ndindex(voxels.shape[:-2]):
        pixels = voxels[index].ravel()
        slice_values = np.unique(np.append(pixels[1:][pixels[1:] != pixels[:-1]], pixels[0])).astype(float)
        if not np.isfinite(slice_values).all():
            raise InputError(f"{_NOT_LABELS}: some voxels are NaN or infinite. The background must be 0.")
        if np.abs(slice_values - np.rint(slice_values)).max() > _MAX_ROUNDING_ERROR:
            raise InputError(f"{_NOT_LABELS}: its values are not whole numbers. {_infer_cause(voxels)}")
        values.update(np.rint(slice_values).tolist())
        if len(values - {0}) > MAX_STRUCTURES:
            break
    if len(values) > _MAX_UNCHECKED_VALUE_COUNT and _is_noisy(voxels):
        raise InputError(f"{_NOT_LABELS}: it has many values, which change from voxel to voxel. {_infer_cause(voxels)}")
    if len(values - {0}) > MAX_STRUCTURES:
        raise InputError(
            f"{_NOT_LABELS} that can be used: it has more than {MAX_STRUCTURES} different values, the limit "
            "on structures. If it is a scan, it may be swapped with its labels."
        )
    if min(values) < 0 or max(values) > MAX_LABEL_VALUE:
        raise InputError(
            f"{_NOT_LABELS}: its values run from {min(values):.0f} to {max(values):.0f}. "
            f"The background must be 0, and structures 1 to {MAX_LABEL_VALUE}."
        )
    rounded = np.rint(voxels) if voxels.dtype.kind == "f" else voxels
    return np.ascontiguousarray(rounded, np.min_scalar_type(int(max(values)))), sorted(map(int, values - {0}))


def remap_labels(voxels: np.ndarray, value_map: Mapping[int, int]) -> np.ndarray:
    """Replace the label values in `voxels` by `value_map`, which must have a key for each nonzero value."""
    if all(old == new for old, new in value_map.items()):
        return voxels
    lookup_table = np.zeros(MAX_LABEL_VALUE + 1, np.min_scalar_type(max(value_map.values())))
    lookup_table[list(value_map)] = list(value_map.values())
    return lookup_table[voxels]


def check_interpolation_artifacts(voxels: np.ndarray) -> None:
    """Raise InputError, or warn, if integer label values were interpolated linearly and then rounded.

    Interpolation leaves a one-voxel rim of a lower value between the background and a structure. A thin wall with a
    lower value than its cavity looks the same, but its value has no interior voxels elsewhere.
    """
    rows = _sample_foreground_rows(voxels)
    rim_fractions = max(map(_compute_rim_fractions, (rows, rows[:, ::-1])), key=np.max)
    if rim_fractions.max() <= _MAX_RIM_FRACTION:
        return
    from scipy import ndimage

    value = rim_fractions.argmax()
    mask = voxels[voxels.any(axis=(-2, -1))] == value
    if np.count_nonzero(ndimage.minimum_filter(mask, (1, 5, 5))) > _MIN_INTERIOR_FRACTION * np.count_nonzero(mask):
        raise InputError(f"{_NOT_LABELS}: value {value} forms thin rims around higher ones. {_LINEAR_HINT}")
    if rim_fractions.sum() > _MAX_TOTAL_RIM_FRACTION:
        warn_input("The structures have thin rims of lower values, as linear interpolation leaves them. Check them.")


def _compute_rim_fractions(rows: np.ndarray) -> np.ndarray:
    """Return, for each value, the fraction of leading edges at which it is a one-voxel rim before a higher value."""
    previous, current, following = rows[:, :-2], rows[:, 1:-1], rows[:, 2:]
    is_boundary = (previous == 0) & (current > 0)
    return np.bincount(current[is_boundary & (following > current)], minlength=1) / (is_boundary.sum() or 1)


def _sample_foreground_rows(voxels: np.ndarray) -> np.ndarray:
    """Return up to 4,000 evenly spaced rows among those that contain foreground."""
    row_indices = np.argwhere(voxels.any(axis=-1))
    return voxels[*row_indices[:: 1 + len(row_indices) // 4000].T]


def _is_noisy(voxels: np.ndarray) -> bool:
    """Return whether most runs of equal nonzero values have length 1."""
    rows = _sample_foreground_rows(voxels)
    is_run_start = (rows[:, 1:-1] != rows[:, :-2]) & (rows[:, 1:-1] != 0)
    return bool((is_run_start & (rows[:, 1:-1] != rows[:, 2:])).sum() > _MIN_UNIT_RUN_FRACTION * is_run_start.sum())


def _infer_cause(voxels: np.ndarray) -> str:
    """Return a sentence that identifies invalid labels as either an interpolated label map or an intensity image."""
    slices = voxels[(0,) * (voxels.ndim - 3)][:: max(1, voxels.shape[-3] // 8)]
    is_constant = (slices[..., 1:] == slices[..., :-1]) | (slices[..., 1:] == 0)
    is_foreground = slices[..., 1:] != 0
    if is_constant.mean() > _MIN_CONSTANT_FRACTION and is_constant[is_foreground].sum() > 0.1 * is_foreground.sum():
        return _LINEAR_HINT
    return "It looks like a grey-value image. Are the image and its labels swapped?"

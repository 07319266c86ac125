"""Assembly of a scan from a stack of frames."""

import numpy as np

from ...errors import InputError
from ...images.grid import Grid
from ...images.volumes import Scan, Vitals
from ...limits import check_size
from ..error_context import format_list, warn_input
from .frames import Frame, Plane
from .grouping import group_by
from .phases import build_frame_table
from .pixels import read_rescaled_frames
from .stacks import SPACING_TOLERANCE, Stack

_MAX_IN_PLANE_SHIFT_PIXELS = 0.25  # slices with a larger shift are resampled


def assemble_scan(stack: Stack, name: str) -> Scan:
    """Decode the frames of `stack` into the scan `name`, resampling with a warning if they form no regular grid."""
    table = build_frame_table(stack)
    plane = table[0][0].plane
    check_size((*plane.shape[::-1], len(table)), len(table[0]))
    if not stack.is_evenly_spaced:
        _check_missing_slices(stack)
    positions = np.array([frames[0].plane.position for frames in table])
    step = (positions[-1] - positions[0]) / (len(table) - 1) if len(table) > 1 else plane.normal * plane.thickness_mm
    grid = Grid((len(table), *plane.shape), np.vstack([step, plane.steps]), positions[0])
    voxels = _read_voxels(table)
    sources = tuple(tuple((frame.path, frame.index) for frame in phase) for phase in zip(*table, strict=True))
    if resampled_slices := [number for number, frames in enumerate(table, 1) if frames[0].stored_plane]:
        warn_input(f"Slice {format_list(resampled_slices)} has another field of view than the rest, and is resampled.")
    is_regular = stack.is_evenly_spaced and np.abs(grid.to_index(positions)[:, 1:]).max() <= _MAX_IN_PLANE_SHIFT_PIXELS
    if not is_regular:
        voxels, grid = _resample_to_regular_grid(voxels, grid, positions, stack)
    modality = stack.series[0].modality if stack.series[0].modality in ("CT", "MR") else None
    vitals = _compute_median_vitals([frames[0].vitals for frames in table])
    dicom_frames = sources if is_regular and not resampled_slices else None
    return Scan(voxels, grid, name, modality, _compute_phase_times_ms(table), vitals, dicom_frames)


def _check_missing_slices(stack: Stack) -> None:
    """Reject isolated gaps that are multiples of the slice spacing. Three consecutive gaps are a change of protocol."""
    gaps_mm = np.diff(stack.slice_positions_mm)
    spacing_mm = np.percentile(gaps_mm, 50, method="lower")
    ratios = gaps_mm / spacing_mm
    is_wide = ratios > 1.5
    is_integral = np.abs(ratios - np.rint(ratios)).max() <= 2 * SPACING_TOLERANCE and ratios.min() > 0.5
    if is_integral and is_wide.any() and not (is_wide[2:] & is_wide[1:-1] & is_wide[:-2]).any():
        slice_indices = np.append(0, np.rint(ratios).cumsum()).astype(int)
        missing_slices = [f"{slice_indices[i] + 2} (a gap of {gaps_mm[i]:.3g} mm)" for i in np.flatnonzero(is_wide)]
        raise InputError(
            f"Images are missing from {stack}: its slices are {spacing_mm:.3g} mm apart, but there is no "
            f"slice {format_list(missing_slices)}. Export the series again."
        )


def _read_voxels(table: list[list[Frame]]) -> np.ndarray:
    """Return (phase, z, y, x) intensities: int16 if that represents every value, or else float32."""
    voxels = np.empty((len(table[0]), len(table), *table[0][0].plane.shape), np.int16)
    entries = [(frame, (phase, z)) for z, frames in enumerate(table) for phase, frame in enumerate(frames)]
    for file_entries in group_by(entries, lambda entry: entry[0].path):
        images = read_rescaled_frames(file_entries[0][0].path, [frame.index for frame, _ in file_entries])
        for (frame, index), image in zip(file_entries, images, strict=True):
            pixels = _resample_plane(image, frame.stored_plane, frame.plane) if frame.stored_plane else image
            if voxels.dtype == np.int16 and pixels.dtype != np.int16 and (pixels.astype(np.int16) != pixels).any():
                voxels = voxels.astype(np.float32)
            voxels[index] = pixels
    return voxels


def _resample_plane(pixels: np.ndarray, source: Plane, target: Plane) -> np.ndarray:
    from scipy import ndimage

    to_index = np.linalg.pinv(source.steps)
    matrix, offset = (target.steps @ to_index).T, (target.position - source.position) @ to_index
    return ndimage.affine_transform(pixels, matrix, offset, target.shape, order=1, mode="grid-constant")


def _resample_to_regular_grid(
    voxels: np.ndarray, grid: Grid, positions: np.ndarray, stack: Stack
) -> tuple[np.ndarray, Grid]:
    """Align the slices at (z, 3) `positions` in-plane with the first, then interpolate evenly spaced slices."""
    from scipy import ndimage

    offsets_mm = stack.slice_positions_mm - stack.slice_positions_mm[0]
    gaps_mm = np.diff(offsets_mm)
    slice_count = len(offsets_mm) if stack.is_evenly_spaced else round(offsets_mm[-1] / np.median(gaps_mm)) + 1
    target_offsets_mm, spacing_mm = np.linspace(0, offsets_mm[-1], slice_count, retstep=True)
    steps = np.vstack([stack.plane.normal * spacing_mm, grid.steps[1:]])
    target_grid = Grid((slice_count, *grid.shape[1:]), steps, grid.origin)
    check_size(target_grid.shape[::-1], len(voxels))
    for z, shift in enumerate(target_grid.to_index(positions)[:, 1:]):
        if np.abs(shift).max() > _MAX_IN_PLANE_SHIFT_PIXELS:
            voxels[:, z] = [ndimage.shift(pixels, shift, order=1, mode="nearest") for pixels in voxels[:, z]]
    if stack.is_evenly_spaced:
        warn_input("The slices are shifted against each other in their plane, and are resampled to line them up.")
        return voxels, target_grid
    warn_input(f"The slices are unevenly spaced, {gaps_mm.min():.3g} to {gaps_mm.max():.3g} mm, and are resampled.")
    resampled = np.empty((len(voxels), *target_grid.shape), voxels.dtype)
    for z, source_z in enumerate(np.interp(target_offsets_mm, offsets_mm, np.arange(len(offsets_mm)))):
        lower = min(int(source_z), len(offsets_mm) - 2)
        resampled[:, z] = (lower + 1 - source_z) * voxels[:, lower] + (source_z - lower) * voxels[:, lower + 1]
    return resampled, target_grid


def _compute_phase_times_ms(table: list[list[Frame]]) -> tuple[float, ...] | None:
    slice_times_ms = [[frame.coordinates.trigger_time_ms for frame in frames] for frames in table]
    times_ms = np.median(np.array(slice_times_ms, float), axis=0)
    return tuple(times_ms.tolist()) if len(times_ms) > 1 and (np.diff(times_ms) > 0).all() else None


def _compute_median_vitals(slice_vitals: list[Vitals]) -> Vitals:
    return Vitals(
        _compute_median([vitals.heart_rate_bpm for vitals in slice_vitals]),
        _compute_median([vitals.height_cm for vitals in slice_vitals]),
        _compute_median([vitals.weight_kg for vitals in slice_vitals]),
    )


def _compute_median(values: list[float | None]) -> float | None:
    known_values = [value for value in values if value is not None]
    return float(np.median(known_values)) if known_values else None

"""Degradations of a labeled short-axis stack with ACDC's label values, for measuring robustness and quality checks.

Each function returns a new Case. Those that change intensities share the signature (case, rng, ...), even if they draw
no random number.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

_LV_WALL_RADIUS_MM = 27


def _replace_voxels(case, voxels):
    return replace(case, scan=replace(case.scan, voxels=voxels.astype(np.float32)))


def _estimate_blood_intensity(case):
    return float(np.percentile(case.scan.voxels[case.labels.voxels > 0], 80))


def _compute_lv_offsets_mm(case):
    """Return the (y, x, 2) offset of each pixel from the LV's centroid."""
    centroid = ndimage.center_of_mass((case.labels.voxels >= 2).any(axis=(0, 1)))
    return (np.moveaxis(np.indices(case.scan.grid.shape[1:]), 0, -1) - centroid) * case.scan.grid.spacing[1:]


def _sample_direction(rng):
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def occlude_wall(case, rng, radius_mm=12):
    """Cover one side of the LV wall, in every slice, with a disk of constant intensity."""
    offsets_mm = _compute_lv_offsets_mm(case) - _LV_WALL_RADIUS_MM * _sample_direction(rng)
    disk_mask = np.linalg.norm(offsets_mm, axis=-1) < radius_mm
    return _replace_voxels(case, np.where(disk_mask, 0.6 * _estimate_blood_intensity(case), case.scan.voxels))


def add_rician_noise(case, rng, noise_fraction=0.2):
    """Add noise whose standard deviation is `noise_fraction` times the blood intensity."""
    real, imaginary = rng.normal(0, noise_fraction * _estimate_blood_intensity(case), (2, *case.scan.voxels.shape))
    return _replace_voxels(case, np.hypot(case.scan.voxels + real, imaginary))


def apply_bias_field(case, rng, gain_ratio=3.0):
    """Multiply by a gain that changes by the factor `gain_ratio` over the 100 mm around the LV."""
    ramp = np.clip(_compute_lv_offsets_mm(case) @ _sample_direction(rng) / 100, -0.75, 0.75)
    return _replace_voxels(case, case.scan.voxels * gain_ratio**ramp)


def blur_scan(case, rng, sigma_mm=5.0):
    """Apply an in-plane Gaussian filter."""
    sigmas = (0, 0, *(sigma_mm / case.scan.grid.spacing[1:]))
    return _replace_voxels(case, ndimage.gaussian_filter(case.scan.voxels.astype(np.float32), sigmas))


def erase_heart(case, rng):
    """Replace the heart and a 15 mm margin by the scan's median intensity."""
    distances_mm = ndimage.distance_transform_edt(~case.labels.voxels.any(axis=(0, 1)), case.scan.grid.spacing[1:])
    return _replace_voxels(case, np.where(distances_mm < 15, np.median(case.scan.voxels), case.scan.voxels))


def crop_stack(case, slice_range):
    """Keep the labeled slices that the slice object `slice_range` selects; index 0 is the first labeled slice."""
    indices = np.flatnonzero(case.labels.voxels.any(axis=(0, 2, 3)))[slice_range]
    grid = case.scan.grid
    grid = replace(grid, shape=(len(indices), *grid.shape[1:]), origin=grid.to_patient([indices[0], 0, 0]))
    scan, labels = (replace(volume, voxels=volume.voxels[:, indices], grid=grid) for volume in (case.scan, case.labels))
    return replace(case, scan=scan, labels=labels)

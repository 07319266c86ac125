"""Modifying scans, and comparing label maps with a reference."""

from dataclasses import replace

import numpy as np

from .shapes import compute_dice


def replace_voxels(scan, voxels):
    """Return `scan` with `voxels` of any shape, keeping its origin and spacing."""
    return replace(scan, voxels=voxels, grid=replace(scan.grid, shape=voxels.shape[1:]))


def compute_mean_dice(labels, reference):
    return np.mean([compute_dice(labels == value, reference == value) for value in np.unique(reference)[1:]])

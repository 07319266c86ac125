"""Signed distances, boundaries and moments of regions."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

MAX_DISTANCE_MM = 1000.0


def compute_signed_distance(mask: np.ndarray, spacing: ArrayLike = 1.0) -> np.ndarray:
    """Compute the distance to the boundary, which runs between pixel centers.

    Args:
        mask: Boolean array of any dimension.
        spacing: Pixel spacing in mm, scalar or per axis.

    Returns:
        float32 distances in mm, positive inside. The magnitude is MAX_DISTANCE_MM if `mask` is empty or full.
    """
    if not mask.any() or mask.all():
        return np.where(mask, MAX_DISTANCE_MM, -MAX_DISTANCE_MM).astype(np.float32)
    half_pixel = np.asarray(spacing).min() / 2
    inside, outside = (ndimage.distance_transform_edt(region, spacing) for region in (mask, ~mask))
    return np.where(mask, inside - half_pixel, half_pixel - outside).astype(np.float32)


def find_boundary(mask: np.ndarray) -> np.ndarray:
    """Return the pixels of `mask` that share a face with the background or the array's border."""
    return mask & ~ndimage.binary_erosion(mask)


def compute_sizes_and_centroids(regions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n,) sizes and (n, ndim) centroids, in index units, of (*space, n) soft masks with values in [0, 1]."""
    axes = "zyx"[4 - regions.ndim :]
    profiles = [np.einsum(f"{axes}c->{axis}c", regions) for axis in axes]
    sizes = profiles[0].sum(axis=0)
    return sizes, np.array([np.arange(len(profile)) @ profile / (sizes + 1e-6) for profile in profiles]).T

"""Procrustes alignment. Shapes are (..., landmarks) complex; a pose maps z to `rotation * z + translation`.

A rotation is a complex number, whose modulus is the scale.
"""

import numpy as np

_ITERATION_COUNT = 4


def center_shapes(shapes: np.ndarray) -> np.ndarray:
    return shapes - shapes.mean(axis=-1, keepdims=True)


def compute_size(shapes: np.ndarray) -> np.ndarray:
    """Return the root mean square distance of the landmarks from their centroid."""
    return shapes.std(axis=-1)


def estimate_pose(reference: np.ndarray, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least-squares rotation and translation from the centered `reference` to each of `shapes`."""
    return shapes @ reference.conj() / np.vdot(reference, reference).real, shapes.mean(axis=-1)


def align_shapes(reference: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Remove the poses of `shapes`. The result is in the tangent space of `reference`, orthogonal to pose changes."""
    return center_shapes(shapes) / estimate_pose(reference, shapes)[0][..., None]


def compute_correlation(reference: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Return values in [0, 1], where 1 means that a shape differs from the centered `reference` only by its pose."""
    return np.abs(estimate_pose(reference, shapes)[0]) * compute_size(reference) / compute_size(shapes)


def compute_mean_shape(shapes: np.ndarray) -> np.ndarray:
    """Return the generalized Procrustes mean of (n, landmarks) `shapes`: centered, of size 1, oriented as the first."""
    normalized = center_shapes(shapes) / compute_size(shapes)[:, None]
    mean = normalized[0]
    for _ in range(_ITERATION_COUNT):
        mean = estimate_pose(mean, normalized)[0].conj() @ normalized
        mean /= compute_size(mean)
    return mean

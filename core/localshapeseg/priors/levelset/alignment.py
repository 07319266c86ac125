"""Joint binary alignment of the training shapes (equation 1)."""

from collections.abc import Sequence

import numpy as np

from .heaviside import compute_heaviside
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform, compute_pose_jacobian

_ITERATION_COUNT = 6


def resample_to_atlas(shape: np.ndarray, pixel_mm: float, pose: SimilarityTransform, grid: RegularGrid) -> np.ndarray:
    """Resample a section's signed distances onto an atlas grid. They keep decreasing beyond the section's border.

    Args:
        shape: (*spatial, channels) signed distances in mm.
        pixel_mm: The section's pixel size.
        pose: From atlas mm to the section's pixel indices.
        grid: The atlas grid.

    Returns:
        (nodes, channels) signed distances in atlas mm.
    """
    pixel_grid = RegularGrid(shape.shape[:-1], 1.0, np.zeros(shape.ndim - 1))
    pixels = pose(grid.points)
    outside_px = np.linalg.norm(pixels - np.clip(pixels, 0, np.array(pixel_grid.shape, np.float32) - 1), axis=1)
    distances = pixel_grid.create_interpolator(pixels)(shape) - pixel_mm * outside_px[:, None]
    return distances / np.float32(pose.scale * pixel_mm)


def compute_alignment_energy(images: np.ndarray, is_present: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Evaluate equation 1. Each pair of shapes is compared on the structures that both have.

    Args:
        images: (shapes, nodes, structures) soft binary images in [0, 1]; zero for an absent structure.
        is_present: (shapes, structures) bool.

    Returns:
        The energy, its gradient with respect to `images`, and the (shapes,) Gauss-Newton curvatures.
    """
    flat = images.reshape(len(images), -1)
    products = flat @ flat.T
    norms = np.square(images).sum(axis=1) @ is_present.T
    norms = norms + norms.T
    unions = norms + 2 * products
    inverse = np.divide(1 - np.eye(len(images), dtype=images.dtype), unions, where=unions > 0, out=0 * unions)
    d_norms, d_products = 4 * products * inverse**2, -4 * norms * inverse**2
    gradient = 4 * (d_norms @ is_present)[:, None] * images + 2 * (d_products @ flat).reshape(images.shape)
    return float(((norms - 2 * products) * inverse).sum()), gradient, 4 * inverse.sum(axis=1)


def compute_image_jacobian(image: np.ndarray, grid: RegularGrid) -> np.ndarray:
    """Return the (nodes * structures, pose parameters) derivatives of a (nodes, structures) `image` on `grid`."""
    nodes, channels = np.divmod(np.arange(image.size), image.shape[1])
    is_interior = grid.is_interior[nodes]
    gradients = np.zeros((image.size, grid.ndim), image.dtype)
    gradients[is_interior] = grid.compute_gradients(image, nodes[is_interior], channels[is_interior])
    return compute_pose_jacobian(grid.points[nodes], gradients)


def align_shapes(
    shapes: Sequence[np.ndarray],
    pixel_mm: float,
    is_present: np.ndarray,
    poses: list[SimilarityTransform],
    grid: RegularGrid,
) -> list[SimilarityTransform]:
    """Minimize equation 1 over the poses, by damped Gauss-Newton steps.

    Args:
        shapes: For each sample, (*spatial, structures) signed distances in mm.
        pixel_mm: Pixel size of `shapes`.
        is_present: (shapes, structures) bool.
        poses: Initial transforms from atlas mm to each shape's pixel indices.
        grid: The atlas grid on which the energy is integrated.

    Returns:
        The optimized poses.
    """
    for _ in range(_ITERATION_COUNT * (len(shapes) > 1)):
        pairs = zip(shapes, poses, strict=True)
        level_sets = np.array([resample_to_atlas(shape, pixel_mm, pose, grid) for shape, pose in pairs])
        images = compute_heaviside(level_sets, 1.5 * grid.spacing_mm) * is_present[:, None]
        steps = []
        for image, gradient, curvature in zip(images, *compute_alignment_energy(images, is_present)[1:], strict=True):
            jacobian = compute_image_jacobian(image, grid)
            hessian = curvature * jacobian.T @ jacobian
            damping = np.diag(0.05 * hessian.diagonal() + 1e-9)
            damping[-1, -1] += 0.02 * hessian[grid.ndim, grid.ndim]  # the rotation of a disk is undetermined
            steps.append(-np.linalg.solve(hessian + damping, gradient.ravel() @ jacobian))
        # The energy is invariant to a motion of all shapes together, so the mean step is subtracted.
        poses = [pose.compose_step(step) for pose, step in zip(poses, steps - np.mean(steps, axis=0), strict=True)]
    return poses

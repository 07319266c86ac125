"""Refitting one structure so that its boundary passes through given points.

The structure's targets are first fitted to the current boundary. Their modes and pose define a covariance of boundary
displacements, tapered to be local, and Gaussian-process regression gives the most probable displacement toward the
points. A radial-basis warp applies it and interpolates the points exactly. A large displacement is divided into steps,
because a single warp would tear the structure.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...images.interpolation import resample
from ...images.morphology import find_boundary
from .evolution import FitContext
from .initialization import Moments
from .region_terms import MaskTerms
from .shape_prior import LevelSetPrior
from .similarity_transform import compute_pose_jacobian

# Lengths in working pixels.
_MIN_RADIUS = 16.0
_FREE_FORM_STD = 1.0
_MAX_STEP_LENGTH = 3.0
_SHARED_FREE_RADIUS = 8.0  # a boundary shared with another structure may move this far around a point that displaces it
_TOUCHING_FREE_RADIUS = 3.0  # and this far around any other point

_RADIUS_PER_DISPLACEMENT = 2.0
_NORMAL_KERNEL_EXPONENT = 2  # decorrelates opposite sides, or a small structure would expand in all directions
_POSE_STD = 0.03  # log scale and radians
_MAX_CONTROL_POINTS = {2: 60, 3: 250}
_WARP_SPACING_PIXELS = 3


@dataclass(frozen=True, eq=False)
class RefitResult:
    """A refitted structure. Both arrays have the shape of the input mask.

    Attributes:
        signed_distance: The new level set in mm, positive inside.
        displacement: The outward displacement of the level set in mm.
        moves_shared_boundary: Whether a point displaces a boundary that is shared with another structure.
    """

    signed_distance: np.ndarray
    displacement: np.ndarray
    moves_shared_boundary: bool


def refit_to_points(
    prior: LevelSetPrior | None,
    structure: int,
    mask: np.ndarray,
    other_mask: np.ndarray,
    points: np.ndarray,
    pixel_mm: float,
    working_pixel_mm: float,
) -> RefitResult:
    """Deform the boundary of `mask` so that it passes through `points`.

    Args:
        prior: Supplies the shape modes. With None, the deformation is only smooth.
        structure: Index of the structure's level set in `prior`.
        mask: (y, x) or (z, y, x) bool: the structure and its descendants. Must not be empty.
        other_mask: The other structures. The boundary stays fixed where it touches them, except near a point.
        points: (n, ndim) pixel indices.
        pixel_mm: Isotropic pixel size of the masks.
        working_pixel_mm: The model's working pixel size, which scales the radius and the step length.
    """
    unit = working_pixel_mm / pixel_mm
    max_distance = _compute_distances(points, np.argwhere(find_boundary(mask))).min(axis=1).max()
    radius = _MIN_RADIUS * unit + _RADIUS_PER_DISPLACEMENT * max_distance
    displacement, moves_shared_boundary = np.zeros(mask.shape, np.float32), False
    for remaining_steps in range(int(max_distance / (_MAX_STEP_LENGTH * unit)) + 1, 0, -1):
        boundary = np.argwhere(find_boundary(mask))
        nearest = boundary[_compute_distances(points, boundary).argmin(axis=1)]
        waypoints = nearest + (points - nearest) / remaining_steps
        step = _refit_step(prior, structure, mask, other_mask, waypoints, unit, radius)
        displacement, mask = displacement + step.displacement, step.signed_distance > 0
        moves_shared_boundary |= step.moves_shared_boundary
        if not mask.any():
            break
    return RefitResult(step.signed_distance * pixel_mm, displacement * pixel_mm, moves_shared_boundary)


def _refit_step(
    prior: LevelSetPrior | None,
    structure: int,
    mask: np.ndarray,
    other_mask: np.ndarray,
    points: np.ndarray,
    unit: float,
    radius: float,
) -> RefitResult:
    """Apply one small deformation. All lengths are in mask pixels; a working pixel is `unit` of them."""
    is_boundary = find_boundary(mask)
    unsigned = ndimage.distance_transform_edt(~is_boundary)
    level_set = ndimage.gaussian_filter((np.where(mask, unsigned, -unsigned) + 0.5).astype(np.float32), 0.7)
    level_set += max(0.5 - level_set.max(), 0)  # smoothing must not erase a thin structure
    normals = -np.array([axis[is_boundary] for axis in np.gradient(ndimage.gaussian_filter(level_set, 1.5))]).T
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-6
    pixels = np.argwhere(is_boundary)
    contour = pixels + normals * level_set[is_boundary][:, None]

    nearest = _compute_distances(points, contour).argmin(axis=1)
    offsets = -ndimage.map_coordinates(level_set, points.T, order=1, mode="nearest")
    max_offset, distances = np.abs(offsets).max(), _compute_distances(contour, contour[nearest])
    is_touching = ndimage.binary_dilation(other_mask)[is_boundary]
    paths = np.linspace(points, contour[nearest], 3, endpoint=False).T
    is_shared = ndimage.map_coordinates(other_mask, paths, order=0).any(axis=1) | (is_touching[nearest] & (offsets < 0))
    free_radii = np.where(is_shared, _SHARED_FREE_RADIUS, _TOUCHING_FREE_RADIUS) * unit
    is_fixed = is_touching & (distances > free_radii).all(axis=1)

    basis = np.full((len(contour), 1), _FREE_FORM_STD * unit)
    if prior:
        basis = np.hstack([basis, _compute_displacement_basis(prior, structure, mask, pixels)])
    controls = np.flatnonzero(distances.min(axis=1) < 1.2 * radius)
    controls = np.random.default_rng(0).permutation(controls)[: _MAX_CONTROL_POINTS[mask.ndim]]
    observed = np.concatenate([nearest, controls[is_fixed[controls]]])
    covariance = _compute_taper(_compute_distances(contour, contour[observed]) / radius) * (basis @ basis[observed].T)
    covariance *= ((1 + normals @ normals[observed].T) / 2) ** _NORMAL_KERNEL_EXPONENT
    noise, observations = 0.3 * unit**2 * np.eye(len(observed)), np.pad(offsets, (0, is_fixed[controls].sum()))
    displacements = covariance[controls] @ np.linalg.solve(covariance[observed] + noise, observations)
    displacements = np.clip(displacements, -max_offset, max_offset) * ~is_fixed[controls]

    sources = contour[np.concatenate([nearest, controls])]
    destinations = np.vstack([points, contour[controls] + normals[controls] * displacements[:, None]])
    regularization = np.concatenate([np.full(len(points), 1e-5), 0.05 * (1 + np.abs(displacements) / unit)])
    warped = _warp_field(level_set, sources, destinations, regularization, radius)
    return RefitResult(warped, warped - level_set, bool(is_shared.any()))


def _warp_field(
    field: np.ndarray, sources: np.ndarray, destinations: np.ndarray, regularization: np.ndarray, radius: float
) -> np.ndarray:
    """Warp `field` so that (n, ndim) `sources` move to `destinations`; exactly where `regularization` is zero."""

    def compute_kernel(points: np.ndarray) -> np.ndarray:
        distances = _compute_distances(points, destinations) / radius
        return _compute_taper(distances) + 0.1 * _compute_taper(2.5 * distances)

    coefficients = np.linalg.solve(compute_kernel(destinations) + np.diag(regularization), sources - destinations)
    spacing = _WARP_SPACING_PIXELS
    nodes = np.moveaxis(np.mgrid[tuple(slice(0, size + spacing, spacing) for size in field.shape)], 0, -1)
    offsets = (compute_kernel(nodes.reshape(-1, field.ndim)) @ coefficients).reshape(nodes.shape)
    offsets = np.moveaxis(resample(offsets, [np.arange(size) / spacing for size in field.shape]), -1, 0)
    return ndimage.map_coordinates(field, offsets + np.indices(field.shape, np.float32), order=1, mode="nearest")


def _compute_displacement_basis(prior: LevelSetPrior, index: int, mask: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Return (contour points, parameters) outward pixel displacements of structure `index` per standard deviation."""
    is_present = np.arange(prior.structure_count) == index
    single = Moments.from_regions(mask[..., None].astype(np.float32))
    moments = Moments(single.sizes.repeat(len(is_present)), single.centroids.repeat(len(is_present), axis=0))
    regions = np.broadcast_to(mask[..., None], (*mask.shape, len(is_present)))
    rotation = prior.template.find_best_rotation([regions], [moments], is_present[None])
    pose = prior.template.moments.estimate_pose(moments, is_present, rotation)
    context, columns = FitContext(MaskTerms(mask), mask.shape, is_present), []
    for target in [target for target in prior.local_priors if index in target.structures] or prior.local_priors:
        fit, grid = target.fit(pose, np.zeros(target.mode_count), context), target.grid
        points = fit.pose.inverse(contour.astype(np.float32))
        interpolator, fields = grid.create_interpolator(points), target.compute_fields(fit.weights)
        gradients = np.stack(np.gradient(fields[:, index].reshape(grid.shape), grid.spacing_mm), axis=-1)
        pose_basis = compute_pose_jacobian(points - points.mean(axis=0), interpolator(gradients)) * _POSE_STD
        pose_basis[:, : mask.ndim] *= 2 * target.band_mm
        mode_basis = interpolator.sample_channels(target.modes_mm, np.full(len(contour), index))
        columns.append(np.hstack([mode_basis, pose_basis]) * (interpolator(fields[:, -1]) >= 0) * fit.pose.scale)
    return np.hstack(columns)


def _compute_taper(distance: np.ndarray) -> np.ndarray:
    """Evaluate Wendland's C2 kernel, which is positive definite and exactly zero for `distance >= 1`."""
    return np.square(np.square(np.maximum(1 - distance, 0))) * (4 * distance + 1)


def _compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return cdist(first, second).astype(np.float32)

"""Gauss-Newton minimization of the region energy (equations 5 to 9) over shape parameters and pose.

Both the local fits and the hybrid fit use it. The energy is summed over the nodes of the level sets' grid, with a
smoothed Heaviside function in place of the contour; its gradient is then the line integral of equation 9, taken over a
narrow band. As in the paper, the mask and the region terms are constant within a step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .heaviside import compute_dirac
from .region_terms import RegionTerms
from .regular_grid import RegularGrid
from .similarity_transform import SimilarityTransform, compute_pose_jacobian, count_pose_parameters

_IMAGE_WEIGHT = 6.0  # independent observations in a square (or cube) with sides of band_mm
_EDGE_CURVATURE = 1.5  # second derivative of the energy across a sharp edge, times the Heaviside width
_POSE_STEP_STD = 0.2  # radians and log scale: a pose step of this size costs as much as one std of a mode


@dataclass(frozen=True, eq=False)
class ShapeEvaluation:
    """A parametric shape, evaluated for one parameter vector.

    Attributes:
        level_sets: (nodes, structures) in mm.
        domain: (nodes,) bool: where the energy is integrated.
        compute_jacobian: Maps (n,) node and structure indices to (n, parameters) derivatives of `level_sets`.
    """

    level_sets: np.ndarray
    domain: np.ndarray
    compute_jacobian: Callable[[np.ndarray, np.ndarray], np.ndarray]


class ParametricShape(Protocol):
    @property
    def grid(self) -> RegularGrid: ...

    @property
    def band_mm(self) -> float: ...

    def evaluate(self, parameters: np.ndarray) -> ShapeEvaluation: ...


@dataclass(frozen=True, eq=False)
class FitContext:
    """The region terms of a section of `image_shape` pixels, and (structures,) bool `is_present`."""

    terms: RegionTerms
    image_shape: tuple[int, ...]
    is_present: np.ndarray


def linearize_energy(
    shape: ParametricShape, parameters: np.ndarray, pose: SimilarityTransform, context: FitContext, width_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the gradient (equation 9) and the Gauss-Newton Hessian of the region energy.

    Args:
        shape: A local prior or the hybrid level set.
        parameters: (k,) current shape parameters.
        pose: From `shape.grid` (mm) to the section's pixel indices.
        context: The section's region terms. Nodes outside the image do not contribute.
        width_mm: Half-width of the narrow band.

    Returns:
        The (k + p,) gradient and the (k + p, k + p) Hessian; the last p parameters are those of `pose.compose_step`.
    """
    grid, evaluation = shape.grid, shape.evaluate(parameters)
    level_sets, pixels = evaluation.level_sets, pose(grid.points)
    domain = evaluation.domain & grid.is_interior
    for coordinates, size in zip(pixels.T, context.image_shape, strict=True):
        domain &= np.abs(coordinates - (size - 1) / 2) <= size / 2
    nodes, channels = np.divmod(np.flatnonzero(np.abs(level_sets) < width_mm), level_sets.shape[1])
    is_active = domain.take(nodes) & context.is_present.take(channels)
    nodes, channels = nodes[is_active], channels[is_active]

    d_pose = compute_pose_jacobian(grid.points.take(nodes, axis=0), grid.compute_gradients(level_sets, nodes, channels))
    jacobian = np.concatenate([evaluation.compute_jacobian(nodes, channels), -d_pose], axis=1)
    log_odds = context.terms.compute_log_odds(pixels, level_sets, domain, nodes, channels)
    force = log_odds * compute_dirac(level_sets[nodes, channels], width_mm) * compute_node_weight(shape)
    curvature = np.abs(force) * (_EDGE_CURVATURE / width_mm)
    return -force @ jacobian, jacobian.T @ (jacobian * curvature[:, None])


def compute_node_weight(shape: ParametricShape) -> float:
    return _IMAGE_WEIGHT * (shape.grid.spacing_mm / shape.band_mm) ** shape.grid.ndim


def evolve_shape(
    shape: ParametricShape,
    parameters: np.ndarray,
    prior_mean: np.ndarray,
    pose: SimilarityTransform,
    context: FitContext,
    widths: Sequence[float],
) -> tuple[np.ndarray, SimilarityTransform]:
    """Minimize the region energy (equation 5) plus a unit-variance Gaussian prior on the shape parameters.

    Args:
        shape: A local prior or the hybrid level set.
        parameters: (k,) initial shape parameters, in standard deviations.
        prior_mean: (k,) mean of the Gaussian prior.
        pose: Initial transform from `shape.grid` (mm) to the section's pixel indices.
        context: The section's region terms.
        widths: For each Gauss-Newton step, the half-width of the narrow band as a fraction of `shape.band_mm`.

    Returns:
        The final parameters and pose.
    """
    parameter_count, ndim = len(parameters), shape.grid.ndim
    precision = np.concatenate([np.ones(parameter_count), np.full(count_pose_parameters(ndim), _POSE_STEP_STD**-2)])
    precision[parameter_count : parameter_count + ndim] = shape.band_mm**-2
    for width in widths:
        width_mm = max(width * shape.band_mm, shape.grid.spacing_mm)
        gradient, hessian = linearize_energy(shape, parameters, pose, context, width_mm)
        gradient[:parameter_count] += parameters - prior_mean
        step = -np.linalg.solve(hessian + np.diag(precision), gradient)
        parameters, pose = parameters + step[:parameter_count], pose.compose_step(step[parameter_count:])
    return parameters, pose

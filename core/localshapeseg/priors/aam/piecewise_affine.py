"""The texture's sample points in the mean shape, and their piecewise-affine warp to any shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import check_indices, check_shapes, to_pairs, to_points
from .contours import compute_polygon_distances, create_square_grid

INTENSITY_CHANNEL = 0
"""Channel 1 + i holds the probability of lying inside outline i."""

_OUTER_VERTEX_COUNT = 48
_MAX_SAMPLES = 2600
_MAX_RADIUS_SAMPLES = 400
_MAX_SPACING = 10


@dataclass(frozen=True, eq=False)
class PiecewiseAffineWarp:
    """Sample points, each in one channel and one triangle of landmarks. They are sorted by channel.

    Attributes:
        pairs: (2 samples,) the points in the model frame.
        channels: (samples,).
        vertices: (samples, 3) landmark indices of each point's triangle.
        barycentric: (samples, 3) coordinates of each point in its triangle.
        spacing: Distance between samples in the model frame.
    """

    pairs: np.ndarray
    channels: np.ndarray
    vertices: np.ndarray
    barycentric: np.ndarray
    landmark_count: int
    spacing: float

    def __post_init__(self) -> None:
        count = len(self.channels)
        check_shapes(self, pairs=(2 * count,), channels=(count,), vertices=(count, 3), barycentric=(count, 3))
        check_indices(self.vertices, self.landmark_count, "vertices")
        if self.channels[0] != INTENSITY_CHANNEL or (np.diff(self.channels) < 0).any():
            raise ValueError(f"channels must be sorted and start with {INTENSITY_CHANNEL}, got {self.channels}.")
        if not (min_spacing := (np.abs(self.points).max() + 1) / _MAX_RADIUS_SAMPLES) < self.spacing < _MAX_SPACING:
            raise ValueError(f"spacing must be in ({min_spacing:.3g}, {_MAX_SPACING}), got {self.spacing}.")

    @property
    def points(self) -> np.ndarray:
        return to_points(self.pairs)

    @cached_property
    def intensity_count(self) -> int:
        return int(np.count_nonzero(self.channels == INTENSITY_CHANNEL))

    @cached_property
    def _jacobian(self) -> np.ndarray:
        """(landmarks, samples) derivatives of the points with respect to the landmarks."""
        jacobian = np.zeros((self.landmark_count, len(self.channels)), np.float32)
        np.add.at(jacobian, (self.vertices, np.arange(len(self.channels))[:, None]), self.barycentric)
        return jacobian

    def transform_points(self, deviations: np.ndarray) -> np.ndarray:
        """Return the (..., samples) points in shapes with (..., landmarks) `deviations` from the mean."""
        return self.points + deviations.real @ self._jacobian + 1j * (deviations.imag @ self._jacobian)


def create_warp(
    mean: np.ndarray, outlines: Sequence[np.ndarray], spacing: float, margin: float, use_probabilities: bool
) -> PiecewiseAffineWarp:
    """Sample the mean shape on a square grid, and locate the samples in its Delaunay triangulation.

    Args:
        mean: (landmarks,) complex mean shape. All lengths are in the model frame.
        outlines: For each structure, the indices of its landmarks in contour order.
        spacing: Distance between samples. It is increased until there are at most 2,600 samples.
        margin: Intensities are sampled up to this distance outside the shape, and probabilities within this distance
            of their outline.
        use_probabilities: Whether to sample the probability channels.
    """
    from scipy.spatial import Delaunay

    nodes = create_square_grid(np.abs(mean).max() + margin, spacing)
    distances = np.array([compute_polygon_distances(mean[outline], nodes) for outline in outlines])
    is_sampled = np.vstack([distances.max(axis=0) > -margin, (np.abs(distances) < margin) & use_probabilities])
    channels, node_indices = np.nonzero(is_sampled)
    if len(node_indices) > _MAX_SAMPLES:
        return create_warp(mean, outlines, 1.1 * spacing, margin, use_probabilities)

    # A ring of outer vertices extends the warp beyond the outlines. Each moves with the landmark it is offset from.
    directions = np.exp(2j * np.pi * np.arange(_OUTER_VERTEX_COUNT) / _OUTER_VERTEX_COUNT)
    hull_indices = (mean * directions.conj()[:, None]).real.argmax(axis=1)
    mesh = Delaunay(to_pairs(np.concatenate([mean, mean[hull_indices] + 1.5 * margin * directions])).reshape(-1, 2))
    points = to_pairs(nodes[node_indices]).reshape(-1, 2)
    triangles = mesh.find_simplex(points)
    transforms = mesh.transform[triangles]
    barycentric = np.einsum("nij,nj->ni", transforms[:, :2], points - transforms[:, 2])
    barycentric = np.column_stack([barycentric, 1 - barycentric.sum(axis=1)]).astype(np.float32)
    vertices = np.concatenate([np.arange(len(mean)), hull_indices])[mesh.simplices[triangles]].astype(np.int32)
    return PiecewiseAffineWarp(points.ravel(), channels.astype(np.int32), vertices, barycentric, len(mean), spacing)

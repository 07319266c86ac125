"""Similarity transforms in 2-D and 3-D. The paper calls one a *pose*."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class SimilarityTransform:
    """Maps (n, ndim) points to `points @ matrix + offset`. `matrix` is a scaled rotation, and may be a reflection."""

    matrix: np.ndarray
    offset: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix.astype(points.dtype) + self.offset.astype(points.dtype)

    @property
    def scale(self) -> float:
        return float(np.linalg.norm(self.matrix[0]))

    @property
    def inverse(self) -> Self:
        matrix = self.matrix.T / self.scale**2
        return type(self)(matrix, -self.offset @ matrix)

    def compose_step(self, step: np.ndarray) -> Self:
        """Return the transform that applies the incremental motion `step`, and then this transform.

        Args:
            step: A translation along each axis, the log scale, then an angle in radians for each pair of axes.
        """
        ndim = len(self.offset)
        skew = np.zeros((ndim, ndim))
        for angle, (i, j) in zip(step[ndim + 1 :], combinations(range(ndim), 2), strict=True):
            skew[i, j], skew[j, i] = angle / 2, -angle / 2
        rotation = np.linalg.solve(np.eye(ndim) - skew, np.eye(ndim) + skew)  # the Cayley transform is orthogonal
        return type(self)(np.exp(step[ndim]) * rotation @ self.matrix, step[:ndim] @ self.matrix + self.offset)


def count_pose_parameters(ndim: int) -> int:
    return ndim + 1 + ndim * (ndim - 1) // 2


def compute_pose_jacobian(points: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """Differentiate a field's values at moving points with respect to the `step` of `compose_step`.

    Args:
        points: (n, ndim) coordinates.
        gradients: (n, ndim) spatial gradients of the field at `points`.

    Returns:
        (n, pose parameters) derivatives.
    """
    u, g = points.T, gradients.T
    rotation_terms = [u[i] * g[j] - u[j] * g[i] for i, j in combinations(range(len(u)), 2)]
    return np.array([*g, (u * g).sum(axis=0), *rotation_terms]).T

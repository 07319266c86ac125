"""The isotropic grids on which level sets are stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...images.interpolation import LinearInterpolator, get_grid_indices


@dataclass(frozen=True, eq=False)
class RegularGrid:
    """Nodes that are `spacing_mm` apart, the first at `origin` (mm). Arrays on it have one row per node, in C order."""

    shape: tuple[int, ...]
    spacing_mm: float
    origin: np.ndarray

    def __post_init__(self) -> None:
        if self.origin.shape != (self.ndim,) or self.ndim not in (2, 3) or not self.spacing_mm > 0:
            raise ValueError(f"A grid needs 2 or 3 axes in both shape and origin, and spacing_mm > 0, got {self}.")

    @classmethod
    def from_bounds(cls, low: np.ndarray, high: np.ndarray, spacing_mm: float) -> Self:
        """Create the smallest grid that starts at `low` and covers `high`, both (ndim,) in mm."""
        return cls(tuple(int(size) for size in np.ceil((high - low) / spacing_mm - 1e-3) + 1), float(spacing_mm), low)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def node_count(self) -> int:
        return int(np.prod(self.shape))

    @cached_property
    def points(self) -> np.ndarray:
        """(nodes, ndim) coordinates in mm."""
        return np.ascontiguousarray(get_grid_indices(self.shape) * self.spacing_mm + self.origin, np.float32)

    @cached_property
    def is_interior(self) -> np.ndarray:
        """(nodes,) bool: whether a node has neighbors on all sides."""
        is_interior = np.zeros(self.shape, bool)
        is_interior[(slice(1, -1),) * self.ndim] = True
        return is_interior.ravel()

    @cached_property
    def _strides(self) -> np.ndarray:
        return np.cumprod((1, *self.shape[:0:-1]))[::-1]

    def create_interpolator(self, points: np.ndarray) -> LinearInterpolator:
        """Create an interpolator of arrays on this grid at (n, ndim) `points` in mm."""
        return LinearInterpolator((points - self.origin.astype(points.dtype)) / self.spacing_mm, self.shape)

    def compute_gradients(self, values: np.ndarray, nodes: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """Return (n, ndim) central differences of (nodes, channels) `values` at n interior `nodes` and `channels`."""
        flat, indices = values.ravel(), nodes * values.shape[1] + channels
        offsets = self._strides[:, None] * values.shape[1]
        return ((flat.take(indices + offsets) - flat.take(indices - offsets)) / (2 * self.spacing_mm)).T

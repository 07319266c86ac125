"""Axis-aligned boxes in index space."""

from collections.abc import Sequence
from typing import Self

import numpy as np

type _Indices = Sequence[int] | np.ndarray


class BoundingBox(tuple[slice, ...]):
    """One `slice(start, stop)` per axis, so that `array[box]` is a view of the region. `stop` is exclusive."""

    @classmethod
    def from_shape(cls, shape: _Indices) -> Self:
        """Return the box that covers a whole array of `shape`."""
        return cls(slice(0, int(size)) for size in shape)

    @classmethod
    def from_bounds(cls, start: _Indices, stop: _Indices, shape: _Indices) -> Self:
        """Return the box from `start` to `stop`, clipped to an array of `shape`."""
        return cls(slice(int(max(a, 0)), int(min(b, size))) for a, b, size in zip(start, stop, shape, strict=True))

    @classmethod
    def from_mask(cls, mask: np.ndarray, margin: np.ndarray | int = 0) -> Self:
        """Return the box of a non-empty `mask`, padded by `margin` voxels (scalar or per axis) within the array."""
        other_axes = [tuple(other for other in range(mask.ndim) if other != axis) for axis in range(mask.ndim)]
        first, last = np.array([np.flatnonzero(mask.any(axis=axes))[[0, -1]] for axes in other_axes]).T
        return cls.from_bounds(first - margin, last + 1 + margin, mask.shape)

    @property
    def start(self) -> np.ndarray:
        return np.array([interval.start for interval in self])

    @property
    def stop(self) -> np.ndarray:
        return np.array([interval.stop for interval in self])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(interval.stop - interval.start for interval in self)

    def translate(self, offset: _Indices) -> "BoundingBox":
        """Return the box shifted by `offset` voxels along each axis, without clipping."""
        return BoundingBox(map(slice, (self.start + offset).tolist(), (self.stop + offset).tolist()))

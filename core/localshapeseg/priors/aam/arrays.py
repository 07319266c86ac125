"""Conversion between complex points and real pairs, and validation of the arrays in a model file."""

import numpy as np


def to_pairs(points: np.ndarray) -> np.ndarray:
    """Convert (..., n) complex points to (..., 2 n) float32 with x and y interleaved."""
    return np.ascontiguousarray(points, np.complex64).view(np.float32)


def to_points(pairs: np.ndarray) -> np.ndarray:
    """Invert `to_pairs`."""
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)


def check_shapes(record: object, **shapes: tuple[int, ...]) -> None:
    """Raise ValueError unless each named field of `record` is finite and has the given shape."""
    for name, shape in shapes.items():
        array = getattr(record, name)
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{type(record).__name__}.{name} must be finite with shape {shape}, got {array.shape}.")


def check_indices(indices: np.ndarray, stop: int, name: str) -> None:
    if indices.dtype.kind not in "iu" or not indices.size or indices.min() < 0 or indices.max() >= stop:
        raise ValueError(f"{name} must be one or more integers in [0, {stop}), got {np.unique(indices)}.")

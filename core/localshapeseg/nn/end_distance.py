"""A slice's end distance: its distance from the nearer end of the structures, along the slice axis.

The network regresses it from the slice's appearance. A large estimate in a stack's last slices indicates truncation.
"""

import numpy as np

_MAX_END_DISTANCE = 4  # in output units: the middle of structures of median length. Larger targets are clipped.
_LOSS_WEIGHT = 0.15


def get_end_distance_unit_mm(median_length_mm: float) -> float:
    return median_length_mm / 2 / _MAX_END_DISTANCE


def compute_end_distances_mm(mask: np.ndarray, slice_mm: float) -> np.ndarray:
    """Return (z,) distances to the outer face of the first or last slice of a non-empty `mask`; negative outside."""
    first, last = np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]]
    slice_indices = np.arange(len(mask))
    return (np.minimum(slice_indices - first, last - slice_indices) + 0.5) * slice_mm


def compute_truncation_fractions(estimates_mm: np.ndarray, slice_mm: float, median_length_mm: float) -> np.ndarray:
    """Estimate how far the structures extend past each end of a stack.

    Args:
        estimates_mm: (z,) predicted end distances.
        slice_mm: Slice spacing.
        median_length_mm: Median length of the structures in the training set.

    Returns:
        (2,) lengths before the first slice and after the last, as fractions of `median_length_mm`.
    """
    slice_count = min(max(1, round(median_length_mm / 4 / slice_mm)), len(estimates_mm))
    means_mm = np.array([estimates_mm[:slice_count].mean(), estimates_mm[-slice_count:].mean()])
    return (means_mm - slice_count * slice_mm / 2) / median_length_mm


def compute_end_distance_loss(predicted: np.ndarray, mask: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Compute the Huber loss of the end distances within the foreground.

    Args:
        predicted: (batch, y, x) end distances, in output units.
        mask: (batch, y, x) foreground.
        targets: (batch,) end distances in the same unit; NaN where unknown.

    Returns:
        The loss, and its gradient with respect to `predicted`.
    """
    errors = np.nan_to_num(predicted - np.minimum(targets, _MAX_END_DISTANCE)[:, None, None]) * mask
    clipped, weight = np.clip(errors, -1, 1), _LOSS_WEIGHT / (np.count_nonzero(mask) + mask[0].size / 10)
    return float(weight * np.vdot(clipped, errors - clipped / 2)), clipped * predicted.dtype.type(weight)

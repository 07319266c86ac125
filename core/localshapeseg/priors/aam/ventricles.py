"""The 105 landmarks of a short-axis slice, anchored at the two RV insertion points."""

import numpy as np

from .contours import CONTOUR_POINT_COUNT, interpolate_contour

ROLES = ("lv", "myocardium", "rv")

_POINT_COUNT = 35  # landmarks per contour
_SEPTAL_STEPS = 12  # intervals between the two insertion points
_MAX_CONTACT_DISTANCE_MM = 2.0

OUTLINES = {
    "lv": np.arange(_POINT_COUNT),
    "myocardium": _POINT_COUNT + np.arange(_POINT_COUNT),
    # The RV's landmarks are on its free wall. The septal landmarks close it, which prevents gaps and overlaps.
    "rv": np.concatenate([2 * _POINT_COUNT + np.arange(_POINT_COUNT), _POINT_COUNT + np.arange(_SEPTAL_STEPS, -1, -1)]),
}


def compute_landmarks(endocardium: np.ndarray, epicardium: np.ndarray, rv: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Return (105,) landmarks in pixels: 35 on each of the three traced contours, in the order of the arguments."""
    first, last = _find_free_wall(rv, epicardium, _MAX_CONTACT_DISTANCE_MM / pixel_mm)
    free_wall = interpolate_contour(rv, np.linspace(first, last, _POINT_COUNT + 2))
    start, end = np.abs(epicardium - free_wall[[0, -1], None]).argmin(axis=1)
    outer = _sample_ring(epicardium, start, end)
    center = endocardium.mean()
    angles = np.angle((endocardium - center) * (outer[[0, _SEPTAL_STEPS], None] - center).conj())
    return np.concatenate([_sample_ring(endocardium, *np.abs(angles).argmin(axis=1)), outer, free_wall[1:-1]])


def _find_free_wall(rv: np.ndarray, epicardium: np.ndarray, tolerance_px: float) -> tuple[int, int]:
    """Return the first and last index of the longest arc of `rv` that is not in contact with `epicardium`."""
    distances = np.abs(rv[:, None] - epicardium).min(axis=1)
    contact_indices = np.flatnonzero(distances <= distances.min() + min(tolerance_px, np.ptp(distances) / 2))
    arc_lengths = np.diff(contact_indices, append=contact_indices[0] + len(rv))
    first = contact_indices[arc_lengths.argmax()]
    return int(first), int(first + arc_lengths.max())


def _sample_ring(contour: np.ndarray, start: int, end: int) -> np.ndarray:
    """Sample `contour` uniformly along the septum from index `start` to `end`, and then along the remainder."""
    tolerance = CONTOUR_POINT_COUNT // 8  # insertion points that nearly coincide may be in reverse order
    knots = [0, max((end - start + tolerance) % CONTOUR_POINT_COUNT - tolerance, 1), CONTOUR_POINT_COUNT]
    offsets = np.interp(np.arange(_POINT_COUNT), [0, _SEPTAL_STEPS, _POINT_COUNT], knots)
    return interpolate_contour(contour, start + offsets)

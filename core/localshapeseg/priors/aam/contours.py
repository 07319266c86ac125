"""Closed contours as arrays of complex points, and their conversion from and to level sets."""

import numpy as np

CONTOUR_POINT_COUNT = 210


def trace_contour(level_set: np.ndarray) -> np.ndarray:
    """Return 210 equidistant points, by increasing angle, around the largest component of a nonempty (y, x) shape."""
    from skimage.measure import find_contours

    padded = np.pad(level_set, 1, constant_values=-np.abs(level_set).max())
    contours = ((rows_columns - 1) @ [1j, 1] for rows_columns in find_contours(padded, 0))
    contour = max(contours, key=lambda points: abs(compute_signed_area(points)))
    contour = contour if compute_signed_area(contour) > 0 else contour[::-1]
    arc_lengths = np.concatenate([[0], np.cumsum(np.abs(np.diff(contour)))])
    return np.interp(np.linspace(0, arc_lengths[-1], CONTOUR_POINT_COUNT, endpoint=False), arc_lengths, contour)


def flip_contours(contours: np.ndarray) -> np.ndarray:
    """Reflect (..., n) `contours`, keeping their points in order of increasing angle."""
    return contours[..., ::-1].conj()


def compute_signed_area(contour: np.ndarray) -> float:
    """Return the enclosed area, positive if the points are in order of increasing angle."""
    return float((contour.conj() * np.roll(contour, -1)).imag.sum() / 2)


def interpolate_contour(contour: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the points at fractional `indices`, which are periodic."""
    return np.interp(indices, np.arange(len(contour)), contour, period=len(contour))


def create_square_grid(half_width: float, spacing: float) -> np.ndarray:
    """Return points that are `spacing` apart, within `half_width` of zero along both axes."""
    axis = np.arange(-half_width, half_width, spacing)
    return (axis + 1j * axis[:, None]).ravel().astype(np.complex64)


def compute_polygon_distances(polygon: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the exact signed distances from `points` to a closed `polygon`, positive inside."""
    edges = (np.roll(polygon, -1) - polygon).astype(np.complex64)[:, None]
    x = points.real.astype(np.float32).ravel() - polygon.real.astype(np.float32)[:, None]
    y = points.imag.astype(np.float32).ravel() - polygon.imag.astype(np.float32)[:, None]
    is_below = y >= 0
    crossings = (is_below != np.roll(is_below, -1, axis=0)) & ((x * edges.imag < y * edges.real) == is_below)
    fractions = np.clip((x * edges.real + y * edges.imag) / (np.abs(edges) ** 2 + 1e-12), 0, 1)
    distances = np.sqrt(((x - fractions * edges.real) ** 2 + (y - fractions * edges.imag) ** 2).min(axis=0))
    return np.where(np.logical_xor.reduce(crossings), distances, -distances).reshape(points.shape)


def rasterize_level_set(polygon: np.ndarray, shape: tuple[int, ...], band_px: float) -> np.ndarray:
    """Return the signed distances of `polygon` in pixels on an image of `shape`, clipped to +-`band_px`."""
    rows, columns = (
        np.flatnonzero((np.arange(size) > values.min() - band_px) & (np.arange(size) < values.max() + band_px))
        for size, values in zip(shape, (polygon.imag, polygon.real), strict=True)
    )
    level_set = np.full(shape, -band_px, np.float32)
    distances = compute_polygon_distances(polygon, columns + 1j * rows[:, None])
    level_set[np.ix_(rows, columns)] = np.clip(distances, -band_px, band_px)
    return level_set

"""Signed distances and smooth weights. Points are (3, n) float32 in mm; distances are negative inside."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

type Field = np.ndarray | float
"""A value for each point, or one value for all."""

type Tube = Sequence[tuple[ArrayLike, float]]
"""The (center, radius) nodes of a polyline with thickness."""


def to_column(vector: ArrayLike) -> np.ndarray:
    """Return `vector` as (3, 1) float32, to broadcast against points."""
    return np.asarray(vector, np.float32)[:, None]


def compute_norm(*components: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of `components`; several times as fast as `np.hypot`."""
    return np.sqrt(reduce(np.add, (np.square(component) for component in components)))


def compute_ramp(values: np.ndarray, start: Field, end: Field) -> np.ndarray:
    """Return a linear weight that is 0 at `start` and 1 at `end`, and constant beyond them."""
    return ((values - start) / (end - start)).clip(0, 1)


def compute_bump(values: np.ndarray, center: float, width: float) -> np.ndarray:
    """Return a Gaussian weight with peak 1 and standard deviation `width`."""
    return np.exp(-0.5 * np.minimum(np.square((values - center) / width), 50))


def compute_sector(azimuth: np.ndarray, center: float, width: float) -> np.ndarray:
    """Return the periodic (von Mises) counterpart of `compute_bump`. All arguments are radians."""
    return np.exp((np.cos(azimuth - center) - 1) / width**2)


def unite(first: np.ndarray, second: np.ndarray, rounding_mm: float) -> np.ndarray:
    """Return the distance to the union of two solids, with a fillet of about `rounding_mm`."""
    overlap = np.maximum(rounding_mm - np.abs(first - second), 0)
    return np.minimum(first, second) - np.square(overlap) / (4 * rounding_mm)


def intersect(first: np.ndarray, second: np.ndarray, rounding_mm: float) -> np.ndarray:
    """Return the distance to the intersection of two solids, with edges rounded by about `rounding_mm`."""
    return -unite(-first, -second, rounding_mm)


def compute_ellipsoid_distance(points: np.ndarray, center: ArrayLike, radii: ArrayLike) -> np.ndarray:
    """Return the approximate distance to an axis-aligned ellipsoid."""
    return (compute_norm(*(points - to_column(center)) / to_column(radii)) - 1) * float(to_column(radii).min())


def compute_tube_distance(points: np.ndarray, nodes: Tube) -> np.ndarray:
    """Return the distance to a tube with round ends through `nodes`."""
    distances = []
    for (start, start_radius), (end, end_radius) in pairwise(nodes):
        offsets, axis = points - to_column(start), to_column(end) - to_column(start)
        fraction = ((axis[:, 0] / np.square(axis).sum()) @ offsets).clip(0, 1)
        radius = float(start_radius) + float(end_radius - start_radius) * fraction
        distances.append(compute_norm(*offsets - axis * fraction) - radius)
    return reduce(np.minimum, distances)

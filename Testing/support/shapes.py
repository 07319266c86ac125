"""Small synthetic shapes, in 2-D and 3-D."""

import numpy as np

from localshapeseg.images.topology import LabelTopology
from localshapeseg.priors.protocol import FitInput, ShapeTrainingSample

ELLIPSOID_PAIR_TOPOLOGY = LabelTopology((-1, -1), (False, False), max_component_counts=(1, 1), has_holes=False)


def draw_ellipsoid(shape, center, radii):
    """Return the approximate signed distance in pixels, positive inside."""
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - center) / radii
    return ((1 - np.linalg.norm(offsets, axis=-1)) * np.min(radii)).astype(np.float32)


def create_ellipsoid_pair(ndim, first_radii=(9, 9), second_radii=(6, 6), distance=20, shift=0.0):
    """Return a sample with two ellipsoids whose centers are `distance` apart in x. Radii are (x, other axes)."""
    shape = (36,) * (ndim - 1) + (60,)
    center = np.array([18.0] * (ndim - 1) + [20.0]) + shift
    x_axis = np.eye(ndim)[-1]
    first = draw_ellipsoid(shape, center, np.where(x_axis, *first_radii))
    second = draw_ellipsoid(shape, center + distance * x_axis, np.where(x_axis, *second_radii))
    level_sets = np.stack([first, second], axis=-1)
    foreground = (1 + np.tanh(level_sets)) / 2
    probabilities = np.concatenate([np.maximum(1 - foreground.sum(axis=-1, keepdims=True), 0), foreground], axis=-1)
    image = 0.1 + foreground @ np.float32([0.8, 0.5])
    return ShapeTrainingSample(FitInput(image, probabilities, np.ones(2, bool), 1.0), level_sets)


def create_ellipsoid_pairs(ndim, sample_count=8):
    """Return `sample_count` samples with random radii."""
    rng = np.random.default_rng(0)
    return [create_ellipsoid_pair(ndim, rng.uniform(7, 11, 2), rng.uniform(4.5, 7.5, 2)) for _ in range(sample_count)]


def draw_disk_pair(angle, center=(50, 60), shifts=(0, 0)):
    """Return a class map: disk 1, 24 pixels from ring 2 and its interior 3. Slice i is shifted by `shifts[i]` in x."""
    y, x = np.indices((100, 120)) - np.reshape(center, (2, 1, 1))
    slices = []
    for shift in shifts:
        ring_radii = np.hypot(y + 12 * np.sin(angle), x - shift + 12 * np.cos(angle))
        disk_radii = np.hypot(y - 12 * np.sin(angle), x - shift - 12 * np.cos(angle))
        slices.append(np.select([ring_radii < 6, ring_radii < 10, disk_radii < 10], [3, 2, 1]))
    return np.array(slices, np.uint8)


def compute_dice(mask, reference):
    return 2 * (mask & reference).sum() / (mask.sum() + reference.sum())

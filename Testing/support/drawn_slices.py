"""Synthetic slices with known shapes, for testing appearance models without a network. Points are complex: x + iy."""

import numpy as np
from scipy import ndimage

from localshapeseg.images.structures import Structure
from localshapeseg.images.topology import LabelTopology
from localshapeseg.priors.protocol import FitInput, ShapeTrainingSample

PIXEL_MM = 2.0
PIXEL_COORDINATES = np.arange(64) + 1j * np.arange(64)[:, None]
HEART_STRUCTURES = (Structure(1, "rv"), Structure(2, "myocardium"), Structure(3, "lv"))
HEART_TOPOLOGY = LabelTopology((-1, -1, 1), (False, False, True), (1, 1, 1), False)


def draw_disk(center, radius, points=PIXEL_COORDINATES):
    """Return the signed distance in pixels, positive inside."""
    return radius - np.abs(points - center)


def create_shape_sample(level_sets, topology, intensities, rng):
    """Render `level_sets` (in pixels) with one of `intensities` for the background and for each structure."""
    level_sets = (PIXEL_MM * np.stack(level_sets, axis=-1)).astype(np.float32)
    class_map = topology.compute_class_distances(level_sets).argmax(axis=-1)
    probabilities = ndimage.gaussian_filter(np.eye(len(intensities), dtype=np.float32)[class_map], (0.6, 0.6, 0))
    image = (probabilities @ intensities + rng.normal(0, 0.03, class_map.shape)).astype(np.float32)
    return ShapeTrainingSample(FitInput(image, probabilities, (level_sets > 0).any(axis=(0, 1)), PIXEL_MM), level_sets)


def get_local_coordinates(angle, is_mirrored, center=32 + 32j):
    """Return each pixel's position in the coordinate system of a shape at `center`, rotated by `angle`."""
    points = (PIXEL_COORDINATES - center) * np.exp(-1j * angle)
    return points.conj() if is_mirrored else points


def create_heart_slice(seed, angle=0.0, is_mirrored=False, absent_structures=()):
    """Return an LV with an asymmetric RV, so that the slice differs from its mirror image."""
    rng = np.random.default_rng(seed)
    center = 32 + 32j + complex(*rng.uniform(-2, 2, 2))
    points = get_local_coordinates(angle, is_mirrored, center) / rng.uniform(0.85, 1.1)
    wall = draw_disk(5, 12, points)
    lv = draw_disk(5 + complex(*rng.uniform(-0.7, 0.7, 2)), rng.uniform(6.5, 9.5), points)
    rv_body = draw_disk(rng.uniform(-8, -4), rng.uniform(10, 12), points)
    rv = np.minimum(np.maximum(rv_body, draw_disk(-12 + 7j, rng.uniform(6.5, 8), points)), -wall)
    level_sets = [rv, wall, lv]
    for index in absent_structures:
        level_sets[index] = np.full(points.shape, -9.0)
    return create_shape_sample(level_sets, HEART_TOPOLOGY, [0.45, 0.8, 0.15, 0.9], rng)


def create_heart_stacks(scan_count):
    """Return stacks at different rotations, every third one mirrored. The last slice of each has no RV."""
    return [
        [
            create_heart_slice(10 * scan_index + slice_index, scan_index, scan_index % 3 == 2, absent_structures)
            for slice_index, absent_structures in enumerate([(), (), (), (0,)])
        ]
        for scan_index in range(scan_count)
    ]


def compute_level_set_dice(level_sets, reference):
    """Return the Dice coefficient of each structure, given two (y, x, structures) arrays of level sets."""
    first, second = level_sets > 0, reference > 0
    return 2 * (first & second).sum(axis=(0, 1)) / (first.sum(axis=(0, 1)) + second.sum(axis=(0, 1)))

import numpy as np
import pytest

from localshapeseg.images.metrics import Overlap, compare_masks


def draw_disk(radius):
    return np.hypot(*np.ogrid[-40:41, -40:41])[None] <= radius


def test_concentric_disks_on_one_slice():
    overlap = compare_masks(draw_disk(20), draw_disk(30), (10, 0.5, 0.5))
    assert overlap.dice == pytest.approx(2 * 400 / 1300, abs=0.01)
    assert (overlap.hd95_mm, overlap.mean_distance_mm) == pytest.approx((5, 5), abs=0.3)


def test_distances_use_the_spacing_of_each_axis():
    first, second = np.zeros((2, 5, 5, 5), bool)
    first[0, 2, 1], second[1, 2, 3] = True, True
    assert compare_masks(first, second, (3, 1, 2)) == Overlap(0, 5, 5)


def test_equal_and_empty_masks():
    disk, empty = draw_disk(9), draw_disk(-1)
    assert compare_masks(disk, disk, 1) == compare_masks(empty, empty, 1) == Overlap(1, 0, 0)
    overlap = compare_masks(empty, disk, 1)
    assert overlap.dice == 0 and np.isnan(overlap.hd95_mm)

import numpy as np
import pytest

from localshapeseg.images.orientation import OrientedBox, select_orientation_class_pair
from support.shapes import draw_disk_pair


@pytest.mark.parametrize("angle", [0, 1, 3, -2])
def test_box_is_aligned_with_the_line_between_the_class_pair(angle):
    box = OrientedBox.from_class_pair(draw_disk_pair(angle), (1, 2))
    assert box.angle == pytest.approx(angle, abs=0.02)
    np.testing.assert_allclose(box.center, (50, 60), atol=0.3)
    np.testing.assert_allclose(box.half_extent, (10, 22), atol=1)


def test_shifted_slice_with_only_one_class_does_not_change_the_angle():
    class_map = draw_disk_pair(np.pi / 2, shifts=(0, 20))
    class_map[1][class_map[1] == 1] = 0
    assert OrientedBox.from_class_pair(class_map, (1, 2)).angle == pytest.approx(np.pi / 2, abs=0.02)
    assert OrientedBox.from_class_pair(class_map[1:], (1, 2)) is None


def test_class_pair_needs_separate_centroids_in_every_stack():
    class_map = draw_disk_pair(1)
    concentric = np.maximum(class_map, 1) - 1
    assert select_orientation_class_pair([class_map, draw_disk_pair(2)]) == (1, 2)
    assert select_orientation_class_pair([concentric]) is None
    assert select_orientation_class_pair([class_map, np.where(class_map == 1, 0, class_map)]) is None

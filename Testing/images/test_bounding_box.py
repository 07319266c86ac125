import pickle

import numpy as np

from localshapeseg.images.bounding_box import BoundingBox


def test_box_indexes_an_array_as_a_view():
    array, box = np.zeros((4, 5)), BoundingBox(np.s_[1:3, 2:5])
    array[box] += 1
    assert (box.start.tolist(), box.stop.tolist(), box.shape) == ([1, 2], [3, 5], (2, 3))
    assert np.shares_memory(array[box], array) and array.sum() == 6
    assert BoundingBox.from_shape(array.shape) == np.s_[0:4, 0:5]


def test_bounds_are_truncated_to_integers_and_clipped_to_the_shape():
    assert BoundingBox.from_bounds(np.array([-3, 1.7]), np.array([2.9, 99]), (4, 5)) == np.s_[0:2, 1:5]


def test_mask_margin_is_per_axis_and_clipped_to_the_array():
    mask = np.zeros((6, 10), bool)
    mask[1, 4] = mask[2, 6] = True
    assert BoundingBox.from_mask(mask) == np.s_[1:3, 4:7]
    assert BoundingBox.from_mask(mask, np.array([2, 1])) == np.s_[0:5, 3:8]


def test_translation_converts_a_nested_box_to_array_coordinates():
    array, outer, inner = np.arange(80).reshape(8, 10), BoundingBox(np.s_[2:7, 3:9]), BoundingBox(np.s_[1:3, 0:4])
    np.testing.assert_array_equal(array[inner.translate(outer.start)], array[outer][inner])


def test_box_survives_pickling():
    box = pickle.loads(pickle.dumps(BoundingBox(np.s_[1:3, 2:5])))
    assert box == np.s_[1:3, 2:5] and box.shape == (2, 3)

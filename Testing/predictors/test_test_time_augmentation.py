import numpy as np

from localshapeseg.images.orientation import OrientedBox
from localshapeseg.predictors.test_time_augmentation import TTA_COUNT, Orienter
from support.shapes import draw_disk_pair


def test_patches_are_in_canonical_orientation_and_blend_back_to_the_input():
    class_map, tta_indices = draw_disk_pair(2.0), range(TTA_COUNT)
    roi = Orienter((1, 2), (32, 32), 16).create_roi(OrientedBox.from_class_pair(class_map, (1, 2)), class_map.shape)
    expected = class_map[roi.box]
    assert roi.size == (32, 64)
    assert np.count_nonzero(expected) == np.count_nonzero(class_map)
    masks, blended = [(class_map == index).astype(np.float32) for index in range(4)], 0
    for tta_index, weights in zip(tta_indices, roi.compute_blend_weights(tta_indices), strict=True):
        patch = np.stack([roi.extract_patch(mask, tta_index) for mask in masks], axis=-1)
        assert abs(OrientedBox.from_class_pair(patch.argmax(axis=-1), (1, 2)).angle) < 0.4
        blended += roi.resample_to_image(patch, tta_index) * weights[..., None]
    assert (blended.argmax(axis=-1) == expected).mean() > 0.995
    assert blended[expected == 0][:, 0].mean() > 0.985
    assert roi.outside_mask.any() and not expected[:, roi.outside_mask].any()

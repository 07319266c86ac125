import numpy as np
import pytest

from localshapeseg.augmentation.patch_sampler import PatchSampler
from localshapeseg.augmentation.training_sample import TrainingSample
from localshapeseg.images.orientation import OrientedBox
from localshapeseg.nn.input_config import InputConfig
from support.shapes import draw_disk_pair, draw_ellipsoid


def create_sample(class_map, is_labeled=None, end_distances_mm=None):
    is_labeled = np.ones(len(class_map), bool) if is_labeled is None else is_labeled
    image = 0.2 + 0.6 * (class_map > 0).astype(np.float32)
    return TrainingSample(image, class_map.astype(np.uint8), np.ones(3), is_labeled, end_distances_mm=end_distances_mm)


def sample_batch(samples, patch_size, patch_count=24, allow_rotation_and_flip=False, **config):
    input_config = InputConfig(1.0, patch_size, 0.0, allow_rotation_and_flip, **({"is_hounsfield": True} | config))
    return PatchSampler(samples, input_config).sample_batch(patch_count, np.random.default_rng(0))


@pytest.mark.parametrize("patch_size", [(32, 32), (16, 16, 16)])
def test_images_and_class_maps_get_the_same_deformation(patch_size):
    mask = draw_ellipsoid((20, 40, 40), np.array([10, 20, 20]), np.array([14, 9, 6])) > 0
    images, class_maps, _ = sample_batch([create_sample(mask)], patch_size)
    assert images.shape == (24, *patch_size, 1)
    assert 0.05 < class_maps.mean() < 0.6
    assert ((images[..., 0] > 0.5) == (class_maps > 0)).mean() > 0.97


@pytest.mark.parametrize("allow_rotation_and_flip", [False, True])
def test_left_and_right_are_swapped_only_if_allowed(allow_rotation_and_flip):
    class_map = np.zeros((1, 40, 40), int)
    class_map[:, 15:25, 12:19], class_map[:, 15:25, 21:28] = 1, 2
    batch = sample_batch([create_sample(class_map)], (32, 32), allow_rotation_and_flip=allow_rotation_and_flip)
    patches = [patch for patch in batch.class_maps if {1, 2} <= set(patch.ravel())]
    is_in_order = [np.nonzero(patch == 1)[1].mean() < np.nonzero(patch == 2)[1].mean() for patch in patches]
    assert len(is_in_order) > 10
    assert all(is_in_order) != allow_rotation_and_flip


def test_unlabeled_slices_are_never_sampled():
    class_map = np.zeros((5, 20, 20), int)
    class_map[2] = 1
    assert sample_batch([create_sample(class_map, is_labeled=np.arange(5) == 2)], (16, 16)).class_maps.all()


def test_stack_with_small_structures_is_oversampled():
    samples = []
    for index, width in enumerate((10, 20)):
        class_map = np.pad(np.ones((1, width, width), np.uint8), [(0, 0), (0, 40 - width), (0, 40 - width)])
        samples.append(create_sample(class_map, end_distances_mm=np.array([index])))
    sample_indices = sample_batch(samples, (16, 16), 400).end_distances_mm
    assert 0.15 < sample_indices.mean() < 0.3


def test_each_patch_has_the_end_distance_of_its_slice():
    first, second = np.array([[1, 2], [3, 3]])[..., None, None] * np.ones((20, 20), int)
    samples = [create_sample(first, end_distances_mm=np.array([10, 20])), create_sample(second)]
    batch = sample_batch(samples, (16, 16), 60)
    assert set(batch.class_maps.ravel()) == {1, 2, 3}
    np.testing.assert_array_equal(batch.end_distances_mm, np.array([0, 10, 20, np.nan])[batch.class_maps[:, 0, 0]])


def test_most_patches_are_centered_and_in_canonical_orientation():
    samples = [create_sample(draw_disk_pair(2.0))]
    batch = sample_batch(samples, (64, 64), 100, True, is_hounsfield=False, orientation_class_pair=(1, 2))
    boxes = filter(None, (OrientedBox.from_class_pair(patch[None], (1, 2)) for patch in batch.class_maps))
    oriented_count = sum(abs(box.angle) < 0.9 and np.abs(box.center - 31.5).max() < 12 for box in boxes)
    assert 60 < oriented_count < 90

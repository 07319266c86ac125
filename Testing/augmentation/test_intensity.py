import numpy as np
import pytest

from localshapeseg.augmentation.intensity import RandomIntensityTransform
from localshapeseg.nn.input_config import InputConfig


def create_transform(sample_count=2):
    return RandomIntensityTransform(
        InputConfig(1.0, (64, 64), 0.0, False, False), sample_count, np.random.default_rng(0)
    )


@pytest.mark.parametrize(("sample_count", "has_structure_gain"), [(2, True), (10, False)])
def test_structure_gain_applies_only_to_small_training_sets(sample_count, has_structure_gain):
    class_maps = np.ones((200, 64, 64), np.uint8)
    class_maps[:, :, 32:] = 2
    images = np.full((1, *class_maps.shape), 0.5, np.float32)
    images = create_transform(sample_count)(images, class_maps, np.random.default_rng(1))[0]
    log_contrasts = np.log(images[:, :, 24:26].mean(axis=(1, 2)) / images[:, :, 38:40].mean(axis=(1, 2)))
    assert (log_contrasts.std() > 0.2) == has_structure_gain


def test_blur_weight_of_one_third_is_a_box_filter():
    images = np.zeros((1, 1, 7, 7), np.float32)
    images[..., 3, 3] = 9
    create_transform().apply_blur(images, np.random.default_rng(0), std=1, limits=(1 / 3, 1 / 3))
    np.testing.assert_allclose(images[0, 0], np.pad(np.ones((3, 3)), 2), atol=1e-5)


def test_log_gamma_has_the_given_standard_deviation():
    log_images = np.full((1, 2000, 2, 2), -1, np.float32)
    create_transform().apply_gamma(log_images, np.random.default_rng(0), std=0.3)
    assert np.log(-log_images).std() == pytest.approx(0.3, rel=0.05)

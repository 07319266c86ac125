import numpy as np

from localshapeseg.images.morphology import compute_signed_distance


def test_signed_distance_is_in_mm_and_positive_inside():
    mask = np.array([0, 0, 1, 1, 1, 0], bool)
    np.testing.assert_allclose(compute_signed_distance(mask, 2.0), [-3, -1, 1, 3, 1, -1])

import numpy as np

from localshapeseg.images.topology import LabelTopology
from localshapeseg.inference.slice_range import find_slice_ranges, impute_missing_slices

HEART_TOPOLOGY = LabelTopology((-1, -1, 1), (False, False, True), (1, 1, 1), has_holes=False)


def test_slice_range_is_contiguous_and_excludes_a_distant_detection():
    areas = np.array([[[area] * 3 for area in (20, 0, 0, 300, 0, 400, 350, 100, 0)]])
    assert np.flatnonzero(find_slice_ranges(areas, HEART_TOPOLOGY)[0, :, 0]).tolist() == [3, 4, 5, 6, 7]


def test_slice_range_ignores_a_single_phase_outlier():
    areas = np.full((20, 4, 3), 200)
    areas[:, 0] = 0
    areas[7, 0] = 200
    assert not find_slice_ranges(areas, HEART_TOPOLOGY)[:, 0].any()


def test_missing_slice_is_imputed_from_its_neighbor():
    probabilities = np.eye(4, dtype=np.float32)[np.array([1, 0, 1]).reshape(3, 1, 1)]
    areas, is_present = np.array([[9, 0, 0], [0, 0, 0], [9, 0, 0]]), np.array([[True, False, False]] * 3)
    assert impute_missing_slices(probabilities, areas, is_present, HEART_TOPOLOGY) == [1]
    assert probabilities[1, 0, 0].tolist() == [0, 1, 0, 0]

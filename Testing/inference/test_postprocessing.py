import numpy as np
import pytest
from scipy import ndimage

from localshapeseg import phantoms
from localshapeseg.images.geometry import Geometry
from localshapeseg.images.topology import LabelTopology
from localshapeseg.inference.postprocessing import enforce_topology
from support.anatomy_errors import find_anatomical_errors

HEART_TOPOLOGY = LabelTopology((-1, -1, 1), (False, False, True), (1, 1, 1), has_holes=False)


@pytest.mark.parametrize("seed", range(12))
def test_corrupted_labels_regain_valid_topology(seed):
    rng = np.random.default_rng(seed)
    reference = phantoms.generate_mr_stack(seed, shape=(10, 80, 80), cycle_fraction=0).labels.voxels[0]
    corrupted = reference.copy()
    for value in range(4):
        noise_mask = ndimage.binary_dilation(rng.random(reference.shape) < 0.001, np.ones((1, 3, 3)))
        corrupted[noise_mask & (reference > 0)] = value
    corrupted[5, 2:5, 2:5] = 1
    assert find_anatomical_errors(corrupted)
    enforce_topology(corrupted, HEART_TOPOLOGY, Geometry.STACK)
    assert find_anatomical_errors(corrupted) == set()
    assert (corrupted == reference)[reference > 0].mean() > 0.95


def test_nested_structure_is_not_filled_as_a_hole():
    class_map = np.zeros((1, 12, 12), np.uint8)
    class_map[:, 1:11, 1:11], class_map[:, 3:5, 3:5], class_map[:, 7, 7] = 1, 2, 0
    enforce_topology(class_map, LabelTopology((-1, -1), (False, False), (1, 1), has_holes=False), Geometry.STACK)
    assert np.bincount(class_map.ravel()).tolist() == [44, 96, 4]

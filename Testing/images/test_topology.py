import numpy as np
import pytest

from localshapeseg import phantoms
from localshapeseg.images.topology import LabelTopology, learn_topology


def test_myocardium_fully_encloses_the_cavity_for_any_class_order():
    slices = [class_map for class_map in phantoms.generate_mr_stack(0).labels.voxels[0] if class_map.any()]
    assert learn_topology(slices, 3) == LabelTopology((-1, -1, 1), (False, False, True), (1, 1, 1), has_holes=False)
    swapped = np.uint8([0, 3, 2, 1])
    assert learn_topology([swapped[class_map] for class_map in slices], 3).parents == (1, -1, -1)


def test_component_counts_and_holes_are_learned_and_ignore_outliers():
    ring, pair, single = np.zeros((3, 20, 20), np.uint8)
    ring[2:18, 2:18], ring[6:14, 6:14] = 1, 0
    pair[2:6, 2:6] = pair[12:16, 12:16] = single[2:6, 2:6] = 1
    assert learn_topology([ring], 1).has_holes
    assert learn_topology([pair, pair, single], 1).max_component_counts == (2,)
    assert learn_topology([pair, ring] + [single] * 20, 1) == LabelTopology((-1,), (False,), (1,), has_holes=False)


def test_small_second_component_and_many_equal_components_are_allowed():
    unequal_pair, dots = np.zeros((2, 40, 40), np.uint8)
    unequal_pair[2:22, 2:22] = unequal_pair[30:34, 30:34] = dots[::8, ::8] = 1
    assert learn_topology([unequal_pair], 1).max_component_counts == (2,)
    assert learn_topology([dots], 1).max_component_counts[0] > 25


def test_cyclic_parents_are_rejected():
    with pytest.raises(ValueError, match="encloses itself"):
        LabelTopology((1, 0), (False, False), (1, 1), has_holes=False)
